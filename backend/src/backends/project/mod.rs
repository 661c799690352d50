//! Where blueprints are kept.

use std::sync::Arc;

use async_trait::async_trait;
use futures::stream::BoxStream;
use wirebay_library::{Blueprint, Digest, Instance};

use crate::Error;

/// Project names are spelled like ids.
#[async_trait]
pub trait ProjectBackend: Send + Sync {
    /// Sorted by name.
    async fn list(&self) -> Result<Vec<String>, Error>;

    /// Makes an empty project. False if there is one already, which is left as it is.
    async fn create(&self, project: &str) -> Result<bool, Error>;

    async fn remove(&self, project: &str) -> Result<(), Error>;

    /// The blueprint as it is at this moment. While nothing has changed this is quick, and gives the same `Arc`.
    /// Fails with `NotFound`, or with `BrokenBlueprint` and its problems.
    async fn blueprint(&self, project: &str) -> Result<Arc<Blueprint>, Error>;

    /// Makes all the edits in one write, or none. Fails with `StaleEdit` unless the blueprint is still at `revision`.
    async fn edit(&self, project: &str, revision: &Digest, edits: &[InstanceEdit]) -> Result<Arc<Blueprint>, Error>;

    /// Yields soon after the project's blueprint may have changed, appeared or gone.
    fn watch(&self, project: &str) -> BoxStream<'static, ()>;
}

#[derive(Clone, Debug, PartialEq)]
pub enum InstanceEdit {
    Add(Instance),
    /// Only the fields in which the two differ are written.
    Change {
        before: Box<Instance>,
        after: Box<Instance>,
    },
    Remove {
        id: String,
    },
}
