//! What moving a card costs, and who hears of it.

use std::{
    fs,
    sync::atomic::{AtomicUsize, Ordering},
    time::Duration,
};

use futures::{StreamExt, stream::BoxStream};
use serde_json::json;
use wirebay_library::Graph;

use super::*;
use crate::{
    OperatorManager, Services, Settings,
    model::{Event, Frame},
};

struct Counting(Arc<Library>, AtomicUsize);

#[async_trait::async_trait]
impl LibraryBackend for Counting {
    async fn load(&self) -> Result<Arc<Library>, Error> {
        Ok(self.0.clone())
    }

    fn watch(&self) -> BoxStream<'static, ()> {
        Box::pin(futures::stream::pending())
    }

    fn evaluate(&self, project: &str, blueprint: &Blueprint, library: &Library) -> Graph {
        self.1.fetch_add(1, Ordering::SeqCst);
        Graph::expand(project, blueprint, library)
    }
}

const BLUEPRINT: &str = "instances:
  a:
    type: random.password
  wrong:
    type: t.gone
    position: {x: 0, y: 0}
  c:
    type: random.password
";

#[tokio::test]
async fn a_move_is_told_to_watchers_and_evaluates_nothing_unless_it_shifts_a_problem() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("projects/p.yaml");
    fs::create_dir(folder.path().join("projects")).unwrap();
    fs::write(&path, BLUEPRINT).unwrap();
    let mut services = Services::new(&Settings::from_variables(folder.path(), []).unwrap()).await.unwrap();
    let library = Arc::new(Counting(services.library.load().await.unwrap(), AtomicUsize::new(0)));
    services.library = library.clone();
    let manager = OperatorManager::new(services);
    let operator = manager.project("p").await.unwrap();
    let mut frames = operator.watch().await.unwrap();
    let evaluations = || library.1.swap(0, Ordering::SeqCst);
    let shift = async |id: &str, x: u32| {
        operator.edit_instances([(id.to_owned(), Some(json!({"position": {"x": x, "y": 1}})))].into()).await.unwrap();
        operator.state().await.unwrap().instances["wrong"].problems[0].place.clone().unwrap().line
    };
    assert_eq!(evaluations(), 1);

    assert_eq!([shift("c", 1).await, shift("c", 200).await, shift("wrong", 300).await], [5; 3]);
    assert_eq!(evaluations(), 0);
    let tells = |frame: &Frame| matches!(frame, Frame::Events { events, .. } if events.iter().any(|it| matches!(it, Event::Blueprint { .. })));
    while !tells(&tokio::time::timeout(Duration::from_secs(60), frames.next()).await.unwrap().unwrap()) {}

    assert_eq!((shift("a", 1).await, evaluations()), (6, 1));
    assert_eq!((shift("a", 2).await, evaluations()), (6, 0));

    operator.patch_instance("c", json!({"name": "C"}), None).await.unwrap();
    assert_eq!((operator.state().await.unwrap().instances["c"].name.as_str(), evaluations()), ("C", 1));

    let saved = fs::read_to_string(&path).unwrap().replace("name: C", "name: D");
    fs::write(&path, &saved).unwrap();
    shift("a", 3).await;
    assert_eq!(fs::read_to_string(&path).unwrap(), saved.replace("{x: 2,", "{x: 3,"));
    assert_eq!(operator.state().await.unwrap().instances["c"].name, "D");
}
