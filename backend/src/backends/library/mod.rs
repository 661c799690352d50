//! Where components come from.

mod local;
#[cfg(test)]
mod suite;

use std::sync::Arc;

use async_trait::async_trait;
use futures::stream::BoxStream;
pub use local::LocalLibrary;
use wirebay_library::{Blueprint, Graph, Library};

use crate::Error;

#[async_trait]
pub trait LibraryBackend: Send + Sync {
    /// The library as it is at this moment. While nothing has changed this is quick, and gives the same `Arc`.
    async fn load(&self) -> Result<Arc<Library>, Error>;

    /// Yields soon after the library may have changed.
    fn watch(&self) -> BoxStream<'static, ()>;

    /// Evaluates a blueprint's instances into units.
    fn evaluate(&self, project: &str, blueprint: &Blueprint, library: &Library) -> Graph {
        Graph::expand(project, blueprint, library)
    }
}
