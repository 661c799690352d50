//! What every [`ProjectBackend`] must do, and then what only files need.

use std::{fs, os::unix::fs::PermissionsExt, time::Duration};
use wirebay_library::Digest;

use futures::StreamExt;
use serde_json::json;
use tempfile::TempDir;
use wirebay_library::Instance;

use crate::{
    Error, ErrorCode,
    adapters::{
        postgres::{Database, PostgresProjects},
        yaml::LocalProjects,
    },
    ports::project::*,
    test_servers::Postgres,
};
use futures::stream::BoxStream;
use std::sync::Arc;
use wirebay_library::Blueprint;

fn instance(id: &str) -> Instance {
    Instance::from_json(id, &json!({"type": "t.part", "args": {"text": "no", "lines": "a\nb\n"}})).unwrap()
}

async fn edit(backend: &dyn ProjectBackend, edits: &[InstanceEdit]) -> Result<Arc<Blueprint>, Error> {
    backend.edit("p", &backend.blueprint("p").await?.revision, edits).await
}

async fn add(backend: &dyn ProjectBackend, id: &str) -> Result<Arc<Blueprint>, Error> {
    edit(backend, &[InstanceEdit::Add(instance(id))]).await
}

async fn wakes(watch: &mut BoxStream<'static, ()>) {
    assert_eq!(tokio::time::timeout(Duration::from_secs(60), watch.next()).await, Ok(Some(())));
}

/// Each case gets two backends over one empty store, as two processes would have.
mod suite {
    use super::*;

    type Backend<'a> = &'a dyn ProjectBackend;

    pub(super) async fn projects_are_made_once_listed_in_order_and_removed(one: Backend<'_>, two: Backend<'_>) {
        assert_eq!(one.list().await, Ok(Vec::new()));
        assert_eq!((one.create("q").await, one.create("p").await), (Ok(true), Ok(true)));
        add(one, "a").await.unwrap();
        assert_eq!(two.create("p").await, Ok(false));
        assert_eq!(two.list().await.unwrap(), ["p", "q"]);
        assert_eq!(two.blueprint("p").await.unwrap().instances["a"], instance("a"));
        two.remove("p").await.unwrap();
        assert_eq!(one.blueprint("p").await.unwrap_err().code, ErrorCode::NotFound);
        assert_eq!(one.remove("p").await.unwrap_err().code, ErrorCode::NotFound);
    }

    pub(super) async fn a_name_that_is_no_id_names_nothing(one: Backend<'_>, _: Backend<'_>) {
        one.create("p").await.unwrap();
        for name in ["", "../projects/p", "./p", "a b", &"a".repeat(65)] {
            assert_eq!(one.create(name).await.unwrap_err().code, ErrorCode::Invalid);
            assert_eq!(one.blueprint(name).await.unwrap_err().code, ErrorCode::NotFound);
            assert_eq!(one.remove(name).await.unwrap_err().code, ErrorCode::NotFound);
        }
    }

    pub(super) async fn an_unchanged_blueprint_is_the_same_one(one: Backend<'_>, _: Backend<'_>) {
        one.create("p").await.unwrap();
        let edited = add(one, "a").await.unwrap();
        assert!(Arc::ptr_eq(&edited, &one.blueprint("p").await.unwrap()));
    }

    pub(super) async fn edits_are_made_together_and_only_at_their_revision(one: Backend<'_>, two: Backend<'_>) {
        one.create("p").await.unwrap();
        let stale = add(one, "a").await.unwrap().revision.clone();
        add(two, "b").await.unwrap();
        let renamed = Instance { name: "A".into(), ..instance("a") };
        let change = InstanceEdit::Change { before: Box::new(instance("a")), after: Box::new(renamed.clone()) };
        let edits = [change, InstanceEdit::Remove { id: "b".into() }, InstanceEdit::Add(instance("c"))];
        assert_eq!(one.edit("p", &stale, &edits).await.unwrap_err().code, ErrorCode::StaleEdit);
        let clash = [edits[0].clone(), InstanceEdit::Add(instance("b"))];
        assert_eq!(edit(one, &clash).await.unwrap_err().code, ErrorCode::StaleEdit);
        edit(one, &edits).await.unwrap();
        assert!(two.blueprint("p").await.unwrap().instances.values().eq([&renamed, &instance("c")]));
    }

    pub(super) async fn racing_edits_lose_nothing(one: Backend<'_>, two: Backend<'_>) {
        one.create("p").await.unwrap();
        let racers = [one, two].into_iter().cycle().zip(0..16).map(async |(backend, index)| {
            while let Err(error) = add(backend, &format!("i{index}")).await {
                assert_eq!(error.code, ErrorCode::StaleEdit);
            }
        });
        futures::future::join_all(racers).await;
        assert_eq!(one.blueprint("p").await.unwrap().instances.len(), 16);
    }

    pub(super) async fn a_text_is_kept_to_the_letter_and_replaced_at_its_revision(one: Backend<'_>, two: Backend<'_>) {
        let text = "# it's \\ é $1\r\ninstances:\r\n  b: {type: t} # why\r\n";
        assert_eq!(one.text("p").await.unwrap_err().code, ErrorCode::NotFound);
        assert_eq!(one.replace("p", Some("0"), text).await.unwrap_err().code, ErrorCode::NotFound);
        let first = one.replace("p", None, text).await.unwrap();
        assert_eq!((two.text("p").await.unwrap(), first.text.as_str()), (first.clone(), text));
        assert_eq!(two.blueprint("p").await.unwrap().revision.as_str(), first.revision);
        add(two, "a").await.unwrap();
        for stale in [None, Some(first.revision.as_str())] {
            assert_eq!(one.replace("p", stale, "").await.unwrap_err().code, ErrorCode::StaleEdit);
        }
        let edited = one.text("p").await.unwrap();
        assert!(edited.text.starts_with(&format!("{text}  a:\r\n")), "{edited:?}");

        let racers = [(one, "instances: ["), (two, "instances: {")];
        let racers = racers.map(|(backend, text)| backend.replace("p", Some(&edited.revision), text));
        let won: Vec<_> = futures::future::join_all(racers).await.into_iter().flatten().collect();
        assert_eq!(won, [two.text("p").await.unwrap()]);
        assert_eq!(add(two, "c").await.unwrap_err().code, ErrorCode::BrokenBlueprint);
    }

    pub(super) async fn a_watcher_hears_a_project_come_change_and_go(one: Backend<'_>, two: Backend<'_>) {
        let mut watch = one.watch("p");
        // What a backend yields as it starts to listen must not pass for news of the changes below.
        while tokio::time::timeout(Duration::from_millis(200), watch.next()).await.is_ok() {}
        two.create("p").await.unwrap();
        wakes(&mut watch).await;
        add(two, "a").await.unwrap();
        wakes(&mut watch).await;
        two.remove("p").await.unwrap();
        wakes(&mut watch).await;
    }
}

/// `$open` gives something that keeps the store alive, and the two backends.
macro_rules! suite {
    ($name:ident, $open:expr) => {
        suite!($name, $open, projects_are_made_once_listed_in_order_and_removed, a_name_that_is_no_id_names_nothing,
            an_unchanged_blueprint_is_the_same_one, edits_are_made_together_and_only_at_their_revision,
            racing_edits_lose_nothing, a_text_is_kept_to_the_letter_and_replaced_at_its_revision,
            a_watcher_hears_a_project_come_change_and_go);
    };
    ($name:ident, $open:expr, $($case:ident),+) => {
        mod $name {
            use super::*;
            $(#[tokio::test]
            async fn $case() {
                let (_store, [one, two]) = $open;
                suite::$case(&one, &two).await;
            })+
        }
    };
}

suite!(local, open());
suite!(in_postgres, open_postgres());

fn open_postgres() -> ((), [PostgresProjects; 2]) {
    let url = Postgres::shared().database().into();
    ((), [(); 2].map(|()| PostgresProjects::new(Database::new(&url).unwrap())))
}

fn open() -> (TempDir, [LocalProjects; 2]) {
    let dir = tempfile::tempdir().unwrap();
    let backends = [(); 2].map(|()| LocalProjects::new(dir.path().into(), "projects".into()));
    (dir, backends)
}

fn with_file(name: &str, bytes: impl AsRef<[u8]>) -> (TempDir, LocalProjects, std::path::PathBuf) {
    let (dir, [backend, _]) = open();
    let path = dir.path().join("projects").join(name);
    fs::create_dir(path.parent().unwrap()).unwrap();
    fs::write(&path, bytes).unwrap();
    (dir, backend, path)
}

#[tokio::test]
async fn either_extension_will_do_but_not_both() {
    let (_dir, backend, path) = with_file("p.yml", "");
    for stray in ["my project.yaml", ".p.yaml", "p.yaml~", "notes.txt"] {
        fs::write(path.with_file_name(stray), "").unwrap();
    }
    fs::create_dir(path.with_file_name("folder.yaml")).unwrap();
    assert_eq!((backend.list().await.unwrap(), backend.create("p").await), (vec!["p".to_owned()], Ok(false)));
    assert_eq!(add(&backend, "a").await.unwrap().file, "projects/p.yml");
    fs::write(path.with_extension("yaml"), "").unwrap();
    let error = backend.blueprint("p").await.unwrap_err();
    assert!(error.message.starts_with("projects/p.yaml: projects/p.yml is there too"), "{error}");
}

#[tokio::test]
async fn quick_saves_of_the_same_size_are_all_seen() {
    let (_dir, backend, path) = with_file("p.yaml", "");
    for index in 100..300 {
        fs::write(&path, format!("instances: {{a: {{type: t{index}}}}}")).unwrap();
        assert_eq!(backend.blueprint("p").await.unwrap().instances["a"].component, format!("t{index}"));
    }
}

#[tokio::test]
async fn a_broken_or_oversized_file_is_reported_and_never_overwritten() {
    let (_dir, backend, path) = with_file("p.yaml", "instances: [");
    let edits = [InstanceEdit::Add(instance("a"))];
    let error = backend.edit("p", &Digest::of("instances: ["), &edits).await.unwrap_err();
    assert_eq!((error.code, error.problems.len()), (ErrorCode::BrokenBlueprint, 1));
    assert_eq!(backend.create("p").await, Ok(false));
    assert_eq!(fs::read_to_string(&path).unwrap(), "instances: [");
    fs::File::create(&path).unwrap().set_len(Blueprint::MAX_BYTES + 1).unwrap();
    assert!(backend.blueprint("p").await.unwrap_err().message.contains("limit of 32 MiB"));
}

#[tokio::test]
async fn an_edit_keeps_the_link_the_mode_the_encoding_and_the_line_endings() {
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let before = "\u{feff}instances: # é\r\n  b: {type: t}\r\n";
    let (dir, backend, path) = with_file("p.yaml", utf16(before));
    let real = dir.path().join("real");
    fs::rename(&path, &real).and_then(|()| std::os::unix::fs::symlink(&real, &path)).unwrap();
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    add(&backend, "a").await.unwrap();
    let added = "  a:\n    type: t.part\n    args:\n      text: \"no\"\n      lines: |\n        a\n        b\n";
    assert_eq!(fs::read(&real).unwrap(), utf16(&format!("{before}{}", added.replace('\n', "\r\n"))));
    assert!(path.is_symlink());
    assert_eq!(fs::metadata(&real).unwrap().permissions().mode() & 0o777, 0o640);
}
