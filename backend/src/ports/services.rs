//! The backends, as one value.

use std::sync::Arc;

use wirebay_runner::Environment;

use super::{
    access::AccessStore,
    cluster::Cluster,
    library::LibraryBackend,
    monitor::MonitorStore,
    plugins::{LockFile, PluginStore},
    project::ProjectBackend,
    remote::RunnerGateway,
    runner::RunnerBackend,
    secret::SecretBackend,
    state::StateBackend,
};
use crate::Error;

/// Build it from settings, then put a backend of your own in any field. For state, see [`Services::with_state`].
#[derive(Clone)]
#[non_exhaustive]
pub struct Services {
    pub library: Arc<dyn LibraryBackend>,
    pub projects: Arc<dyn ProjectBackend>,
    pub state: Arc<dyn StateBackend>,
    pub secrets: Arc<dyn SecretBackend>,
    pub runner: Arc<dyn RunnerBackend>,
    /// Where `secretsFrom: {env: NAME}` looks.
    pub(crate) environment: Environment,
    /// Present if other servers may share `state`.
    pub(crate) cluster: Option<Arc<dyn Cluster>>,
    /// The types of the project backend and the secret backend, as the settings name them.
    pub(crate) backend_types: [&'static str; 2],
    pub(crate) access: Arc<dyn AccessStore>,
    pub(crate) monitor_store: Arc<dyn MonitorStore>,
    pub(crate) runner_gateway: Arc<dyn RunnerGateway>,
    pub(crate) plugins: Arc<dyn PluginStore>,
    pub(crate) lock_file: Arc<dyn LockFile>,
}

impl Services {
    /// Call it last, once operations have ended. It leaves local state whole in `state.db`.
    pub async fn close(&self) {
        self.access.close().await;
        self.monitor_store.close().await;
        self.state.close().await;
    }

    /// The workspace's owner id: the cluster's, or else the one in `wirebay.lock`, which a new cluster takes over.
    pub(crate) async fn owner(&self) -> Result<String, Error> {
        let Some(cluster) = &self.cluster else { return self.lock_file.owner().await };
        match cluster.owner().await? {
            Some(owner) => Ok(owner),
            None => cluster.init_owner(&self.lock_file.owner().await?).await,
        }
    }
}
