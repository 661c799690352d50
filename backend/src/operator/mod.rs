//! The operator of each project, and the manager that holds them.

mod edits;

use std::{collections::BTreeMap, sync::Arc};

use futures::stream::BoxStream;
use wirebay_library::{Library, Map, Problem, Value};

use crate::{Error, Services, wire::*};

#[derive(Clone)]
pub struct OperatorManager {}

impl OperatorManager {
    pub fn new(_services: Services) -> OperatorManager {
        todo!()
    }
    pub fn services(&self) -> &Services {
        todo!()
    }
    pub async fn library(&self) -> Result<Arc<Library>, Error> {
        todo!()
    }
    /// Those with a blueprint, and those that only state still knows.
    pub async fn projects(&self) -> Result<Vec<ProjectSummary>, Error> {
        todo!()
    }
    /// False if it was there already.
    pub async fn create_project(&self, _name: &str) -> Result<bool, Error> {
        todo!()
    }
    pub async fn delete_project(&self, _name: &str) -> Result<(), Error> {
        todo!()
    }
    pub async fn project(&self, _name: &str) -> Result<Arc<ProjectOperator>, Error> {
        todo!()
    }
    /// Every problem of the library and of one project, or of all.
    pub async fn validate(&self, _project: Option<&str>) -> Result<Vec<Problem>, Error> {
        todo!()
    }
    pub async fn unlock(&self, _passphrase: &str) -> Result<(), Error> {
        todo!()
    }
    /// Refuses new operations, cancels those that this process runs, and waits for their end. A second call kills them.
    pub async fn shutdown(&self) {
        todo!()
    }
}

pub struct ProjectOperator {
    name: String,
    services: Services,
    /// Edits to the blueprint take turns.
    editing: tokio::sync::Mutex<()>,
}

impl ProjectOperator {
    /// Catches up with the blueprint, the library, the secrets and state, and tells watchers what changed.
    async fn sync(&self) -> Result<(), Error> {
        todo!()
    }
    pub async fn state(&self) -> Result<ProjectState, Error> {
        todo!()
    }
    /// A snapshot, then events. Ends when the project is deleted.
    pub async fn watch(self: &Arc<Self>) -> Result<BoxStream<'static, Arc<Frame>>, Error> {
        todo!()
    }
    pub async fn plan(self: &Arc<Self>, _request: OperationRequest) -> Result<Plan, Error> {
        todo!()
    }
    /// Returns once the operation is recorded. It goes on whatever becomes of the caller.
    pub async fn launch(self: &Arc<Self>, _request: OperationRequest) -> Result<Operation, Error> {
        todo!()
    }
    /// Waits for an operation's end.
    pub async fn wait(&self, _id: &str) -> Result<Operation, Error> {
        todo!()
    }
    pub async fn cancel(&self, _id: &str) -> Result<Operation, Error> {
        todo!()
    }
    pub async fn operations(&self, _query: &PageQuery) -> Result<OperationPage, Error> {
        todo!()
    }
    pub async fn operation(&self, _id: &str) -> Result<Operation, Error> {
        todo!()
    }
    pub async fn logs(&self, _id: &str, _query: &LogQuery) -> Result<LogPage, Error> {
        todo!()
    }
    /// Secrets in it stay masked when it is serialized, unless the caller reveals them.
    pub async fn outputs(&self, _key: &str) -> Result<Map, Error> {
        todo!()
    }
    /// The same, with no secrecy left in it. Fails if the secrets cannot be opened.
    pub async fn revealed_outputs(&self, _key: &str) -> Result<Map, Error> {
        todo!()
    }
    pub async fn resources(&self, _key: &str) -> Result<Vec<ResourceState>, Error> {
        todo!()
    }
    /// Drops the state of an instance and of all below it, and leaves their objects standing.
    pub async fn forget(&self, _key: &str) -> Result<(), Error> {
        todo!()
    }
    /// The names of the secrets that are set.
    pub async fn secret_names(&self, _key: &str) -> Result<Vec<String>, Error> {
        todo!()
    }
    pub async fn set_secrets(&self, _key: &str, _changes: BTreeMap<String, Option<String>>) -> Result<(), Error> {
        todo!()
    }
    pub async fn rotate_secret(&self, _key: &str, _name: &str) -> Result<(), Error> {
        todo!()
    }
    /// Fails with `Invalid` and the reason, and the question stays open; or with `NotFound` if it is closed.
    pub async fn answer(&self, _question: &str, _value: Value) -> Result<(), Error> {
        todo!()
    }
    pub async fn dismiss(&self, _question: &str) -> Result<(), Error> {
        todo!()
    }
}
