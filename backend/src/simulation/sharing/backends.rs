//! Two projects in memory.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use async_trait::async_trait;
use futures::{StreamExt, stream::BoxStream};
use parking_lot::Mutex;
use wirebay_library::{Blueprint, Digest, Library};

use crate::{
    Error,
    model::{LogLine, Operation, OperationPage},
    ports::{
        project::{InstanceEdit, ProjectBackend},
        state::{Batch, ProjectLease, Snapshot, StateBackend, StateVersion},
    },
    simulation::backends::{MemoryState, MemoryWorkspace},
};

pub(super) const PROVIDER: &str = "p";
pub(super) const CONSUMER: &str = "q";

#[derive(Clone)]
pub(super) struct TwoProjects {
    states: BTreeMap<&'static str, MemoryState>,
    pub blueprints: BTreeMap<&'static str, Arc<MemoryWorkspace>>,
    leased: Arc<Mutex<BTreeSet<String>>>,
}

struct Lease {
    projects: TwoProjects,
    project: String,
}

impl TwoProjects {
    pub(super) fn new(library: &Arc<Library>) -> TwoProjects {
        TwoProjects {
            states: [PROVIDER, CONSUMER].map(|name| (name, MemoryState::default())).into(),
            blueprints: [PROVIDER, CONSUMER].map(|name| (name, Arc::new(MemoryWorkspace::new(library.clone())))).into(),
            leased: Arc::default(),
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.projects.leased.lock().remove(&self.project);
    }
}

#[async_trait]
impl ProjectLease for Lease {
    async fn commit(&self, batch: Batch) -> Result<u64, Error> {
        self.projects.states[self.project.as_str()].commit(batch).await
    }

    async fn erase(&self) -> Result<(), Error> {
        self.projects.states[self.project.as_str()].erase().await
    }
}

#[async_trait]
impl StateBackend for TwoProjects {
    async fn projects(&self) -> Result<Vec<String>, Error> {
        Ok(self.states.iter().filter(|(_, it)| it.revision() > 0).map(|(name, _)| (*name).to_owned()).collect())
    }

    async fn data_keys(&self) -> Result<BTreeMap<String, String>, Error> {
        Ok(BTreeMap::new())
    }

    async fn load(&self, project: &str) -> Result<Snapshot, Error> {
        tokio::task::yield_now().await;
        self.states[project].load(project).await
    }

    async fn lease(&self, project: &str) -> Result<Box<dyn ProjectLease>, Error> {
        self.leased.lock().insert(project.to_owned());
        Ok(Box::new(Lease { projects: self.clone(), project: project.to_owned() }))
    }

    async fn operations(&self, project: &str, limit: u32, before: Option<&str>) -> Result<OperationPage, Error> {
        self.states[project].operations(project, limit, before).await
    }

    async fn operation(&self, project: &str, id: &str) -> Result<Option<Operation>, Error> {
        self.states[project].operation(project, id).await
    }

    async fn logs(&self, _: &str, _: &str, _: Option<&str>, _: u64, _: u32) -> Result<Vec<LogLine>, Error> {
        Ok(Vec::new())
    }

    async fn request_cancel(&self, _: &str, _: &str) -> Result<(), Error> {
        Ok(())
    }

    async fn version(&self, project: &str) -> Result<StateVersion, Error> {
        let active = self.leased.lock().get(project).map(|id| (id.clone(), 0)).into_iter().collect();
        Ok(StateVersion { revision: self.states[project].revision(), active })
    }

    fn watch(&self, _: &str) -> BoxStream<'static, StateVersion> {
        futures::stream::pending().boxed()
    }
}

#[async_trait]
impl ProjectBackend for TwoProjects {
    async fn list(&self) -> Result<Vec<String>, Error> {
        Ok(vec![PROVIDER.to_owned(), CONSUMER.to_owned()])
    }

    async fn create(&self, project: &str) -> Result<bool, Error> {
        self.blueprints[project].create(project).await
    }

    async fn remove(&self, _: &str) -> Result<(), Error> {
        Ok(())
    }

    async fn blueprint(&self, project: &str) -> Result<Arc<Blueprint>, Error> {
        self.blueprints[project].blueprint(project).await
    }

    async fn edit(&self, project: &str, revision: &Digest, edits: &[InstanceEdit]) -> Result<Arc<Blueprint>, Error> {
        self.blueprints[project].edit(project, revision, edits).await
    }

    fn watch(&self, _: &str) -> BoxStream<'static, ()> {
        futures::stream::pending().boxed()
    }
}
