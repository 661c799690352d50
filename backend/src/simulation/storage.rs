//! Two servers over one state, in memory or real, whose commits the world may lose and checks.

use std::{collections::BTreeMap, path::Path, sync::Arc, time::Duration};

use async_trait::async_trait;
use futures::stream::BoxStream;
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

use super::{monitor::MemoryMonitor, world::SharedWorld};
use crate::{
    Error, Services, Settings,
    model::{LogLine, Operation, OperationPage},
    ports::state::{Batch, ProjectLease, RowId, Snapshot, StateBackend, StateVersion},
    test_servers::Postgres,
};

#[derive(Clone, Copy)]
pub(super) enum Storage<'a> {
    Memory,
    Sqlite,
    Postgres(&'a Postgres),
}

/// With a database, it holds blueprints and secrets too.
pub(super) fn settings(folder: &Path, url: Option<&str>) -> Settings {
    let mut variables = vec![("XDG_CONFIG_HOME", folder.to_str().unwrap())];
    let types = ["WIREBAY_STATE_TYPE", "WIREBAY_PROJECT_TYPE", "WIREBAY_SECRET_TYPE"].map(|name| (name, "postgres"));
    variables.extend(url.into_iter().flat_map(|url| types.into_iter().chain([("WIREBAY_DATABASE_URL", url)])));
    Settings::from_variables(folder, variables.into_iter().map(|(name, value)| (name.into(), value.into()))).unwrap()
}

pub(super) struct Servers {
    pub both: [Services; 2],
    projects: &'static [&'static str],
    _folder: TempDir,
}

impl Servers {
    pub(super) async fn new(
        storage: Storage<'_>,
        in_memory: Arc<dyn StateBackend>,
        projects: &'static [&'static str],
        world: &SharedWorld,
    ) -> Servers {
        let folder = tempfile::tempdir().unwrap();
        let url = if let Storage::Postgres(postgres) = storage { Some(postgres.database()) } else { None };
        let (settings, turn) = (settings(folder.path(), url.as_deref()), Arc::<tokio::sync::Mutex<()>>::default());
        let monitor = Arc::new(MemoryMonitor::default());
        let start = async || {
            let mut services = match storage {
                Storage::Memory => {
                    let mut services = Services::with_state(&settings, in_memory.clone()).await.unwrap();
                    services.monitor_store = monitor.clone();
                    services
                }
                _ => Services::new(&settings).await.unwrap(),
            };
            let (state, world, turn) = (services.state.clone(), world.clone(), turn.clone());
            services.state = Arc::new(Checked { state, projects, world, turn });
            services
        };
        Servers { both: [start().await, start().await], projects, _folder: folder }
    }

    /// The other server takes over, once the leases of the first have ended.
    pub(super) async fn fail_over(&mut self) {
        self.both.swap(0, 1);
        for project in self.projects {
            while !self.both[0].state.version(project).await.unwrap().active.is_empty() {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
        }
    }
}

#[derive(Clone)]
struct Checked {
    state: Arc<dyn StateBackend>,
    projects: &'static [&'static str],
    world: SharedWorld,
    /// Held over a commit and its check, so that the check sees all projects at one moment.
    turn: Arc<tokio::sync::Mutex<()>>,
}

struct CheckedLease(Box<dyn ProjectLease>, Checked);

#[async_trait]
impl ProjectLease for CheckedLease {
    async fn commit(&self, batch: Batch) -> Result<u64, Error> {
        let Checked { state, projects, world, turn } = &self.1;
        let _turn = turn.lock().await;
        world.lock().before_commit()?;
        let (revision, mut rows) = (self.0.commit(batch).await?, Vec::new());
        for project in *projects {
            rows.extend(state.load(project).await?.rows);
        }
        world.lock().after_commit(&rows);
        Ok(revision)
    }

    async fn erase(&self) -> Result<(), Error> {
        self.0.erase().await
    }

    fn lost(&self) -> CancellationToken {
        self.0.lost()
    }
}

#[async_trait]
impl StateBackend for Checked {
    async fn projects(&self) -> Result<Vec<String>, Error> {
        self.state.projects().await
    }

    async fn projects_with(&self, row: &RowId) -> Result<Vec<String>, Error> {
        self.state.projects_with(row).await
    }

    async fn data_keys(&self) -> Result<BTreeMap<String, String>, Error> {
        self.state.data_keys().await
    }

    async fn load(&self, project: &str) -> Result<Snapshot, Error> {
        self.state.load(project).await
    }

    async fn deployment_rows(
        &self,
        project: &str,
        kind: &str,
        keys: Option<&[String]>,
    ) -> Result<BTreeMap<RowId, String>, Error> {
        self.state.deployment_rows(project, kind, keys).await
    }

    async fn lease(&self, project: &str) -> Result<Box<dyn ProjectLease>, Error> {
        Ok(Box::new(CheckedLease(self.state.lease(project).await?, self.clone())))
    }

    async fn operations(&self, project: &str, limit: u32, before: Option<&str>) -> Result<OperationPage, Error> {
        self.state.operations(project, limit, before).await
    }

    async fn operation(&self, project: &str, id: &str) -> Result<Option<Operation>, Error> {
        self.state.operation(project, id).await
    }

    async fn logs(
        &self,
        project: &str,
        id: &str,
        key: Option<&str>,
        offset: u64,
        limit: u32,
    ) -> Result<Vec<LogLine>, Error> {
        self.state.logs(project, id, key, offset, limit).await
    }

    async fn request_cancel(&self, project: &str, id: &str) -> Result<(), Error> {
        self.state.request_cancel(project, id).await
    }

    async fn version(&self, project: &str) -> Result<StateVersion, Error> {
        self.state.version(project).await
    }

    fn watch(&self, project: &str) -> BoxStream<'static, StateVersion> {
        self.state.watch(project)
    }
}
