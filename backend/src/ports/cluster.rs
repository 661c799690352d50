//! What servers that share one state backend tell one another, beside state itself.

use std::time::Duration;

use async_trait::async_trait;
use futures::stream::BoxStream;
use serde_json::Value as Json;

use crate::Error;

#[async_trait]
pub(crate) trait Cluster: Send + Sync {
    /// Shows an operation's progress to the other servers, if this one has the project's lease. It ends with the lease.
    async fn publish_progress(&self, project: &str, progress: &str) -> Result<(), Error>;

    /// The address of the server that has the project's lease, and the progress that it has published.
    async fn progress(&self, project: &str) -> Result<Option<(String, String)>, Error>;

    fn watch_progress(&self, project: &str) -> BoxStream<'static, ()>;

    /// Records that someone watches the project on this server, so that another server keeps its questions open.
    async fn note_watcher(&self, project: &str) -> Result<(), Error>;

    async fn was_watched(&self, project: &str, within: Duration) -> Result<bool, Error>;

    /// Sends an encrypted request to the server at `address`, and waits for its result with no time limit.
    async fn request(&self, address: &str, project: &str, request: &Json) -> Result<Json, Error>;

    /// The requests that other servers send to this one. A project has one reader of them at a time.
    fn requests(&self, project: &str) -> BoxStream<'static, (ReplyTo, Json)>;

    async fn reply(&self, to: &ReplyTo, result: Result<Json, Error>) -> Result<(), Error>;

    /// The owner id that all servers put in their ownership marks.
    async fn owner(&self) -> Result<Option<String>, Error>;

    /// Stores `owner` unless there is one already. Returns the one that is stored.
    async fn init_owner(&self, owner: &str) -> Result<String, Error>;

    /// Replaces the owner id, unless a project that is not in `replaced` may have objects that bear the present one.
    async fn adopt_owner(&self, owner: &str, replaced: &[String]) -> Result<(), Error>;

    /// The types of the project backend and the secret backend that go with this state.
    async fn backend_types(&self) -> Result<Option<[String; 2]>, Error>;

    /// Types that are recorded already stay, unless `overwrite`. The owner id must be stored first.
    async fn record_backend_types(&self, types: [&str; 2], overwrite: bool) -> Result<(), Error>;
}

/// The way back to a server that waits for its request's result.
pub(crate) struct ReplyTo {
    pub address: String,
    pub topic: String,
}
