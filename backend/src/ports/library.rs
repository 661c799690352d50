//! Where components come from.

use std::sync::Arc;

use async_trait::async_trait;
use futures::stream::BoxStream;
use wirebay_library::{Blueprint, Graph, Library};

use crate::{
    Error, ErrorCode,
    model::{FetchedLibrary, LibraryPin},
};

fn unpinned() -> Error {
    Error::new(ErrorCode::Invalid, "the library is not a git repository, so it has no pin; see WIREBAY_LIBRARY_TYPE")
}

#[async_trait]
pub trait LibraryBackend: Send + Sync {
    /// The library as it is at this moment. While nothing has changed this is quick, and gives the same `Arc`.
    async fn load(&self) -> Result<Arc<Library>, Error>;

    /// Yields soon after the library may have changed.
    fn watch(&self) -> BoxStream<'static, ()>;

    /// The commit that `load` reads.
    async fn pin(&self) -> Result<LibraryPin, Error> {
        Err(unpinned())
    }

    /// Moves the pin to where its ref is now. An error leaves it where it was.
    async fn fetch(&self) -> Result<FetchedLibrary, Error> {
        Err(unpinned())
    }

    /// Adds a module under a name that is safe for a folder, and never overwrites one. Returns its file, as problems name it.
    async fn add_module(&self, _name: &str, _text: &str) -> Result<String, Error> {
        Err(Error::new(ErrorCode::Invalid, "this library cannot be written to"))
    }

    /// Undoes an `add_module`.
    async fn remove_module(&self, _name: &str) -> Result<(), Error> {
        Ok(())
    }

    /// Evaluates a blueprint's instances into units.
    fn evaluate(&self, project: &str, blueprint: &Blueprint, library: &Library) -> Graph {
        Graph::expand(project, blueprint, library)
    }

    /// Whether the files that the args of a graph from `evaluate` name are surely as they were then. It may block.
    fn is_current(&self, graph: &Graph) -> bool {
        graph.consulted.is_none()
    }
}
