//! The five backends, as one value.

use std::sync::Arc;

use wirebay_runner::Environment;

use crate::{
    Error, Settings,
    backends::{
        library::LibraryBackend, project::ProjectBackend, runner::RunnerBackend, secret::SecretBackend,
        state::StateBackend,
    },
};

/// Build it from settings, then put a backend of your own in any field.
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
}

impl Services {
    /// Touches no file: what is missing is made on first use.
    pub async fn new(_settings: &Settings) -> Result<Services, Error> {
        todo!()
    }

    /// The workspace's owner id, from `wirebay.lock`. Made on first use, once, however many processes ask.
    pub(crate) async fn owner(&self) -> Result<String, Error> {
        todo!()
    }
}
