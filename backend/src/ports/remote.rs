//! How remote runners connect to a server.

use std::sync::Arc;

use async_trait::async_trait;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use wirebay_runner::Entry;

use crate::{
    Error,
    model::{Runner, RunnerGrant},
};

#[async_trait]
pub(crate) trait RunnerGateway: Send + Sync {
    /// The runners that have connected since this server started.
    fn list(&self) -> Vec<Runner>;

    /// Serves one connection of a runner until it ends. `server` is the server that it is meant for, where
    /// several share a database.
    async fn serve(&self, grant: &RunnerGrant, server: Option<&str>, pipe: Pipe, job_ledger: Arc<dyn RemoteJobLedger>);

    /// Serves the connections that other servers forward to this one, for as long as it is polled.
    async fn serve_forwarded(&self, job_ledger: Arc<dyn RemoteJobLedger>);
}

/// Access to the state of remote jobs that no operation waits for any more.
#[async_trait]
pub(crate) trait RemoteJobLedger: Send + Sync {
    /// The project and the id of each such job of a runner.
    async fn abandoned(&self, runner: &str) -> Result<Vec<(String, String)>, Error>;

    /// Records the rest of the job's journal, unless its unit has been released or has run since.
    async fn record_late(&self, runner: &str, project: &str, id: &str, entries: &[Entry]) -> Result<(), Error>;
}

/// One end of a connection. Dropping it closes the connection.
pub(crate) struct Pipe {
    pub sender: UnboundedSender<String>,
    pub receiver: UnboundedReceiver<String>,
}

impl Pipe {
    pub(crate) fn pair() -> (Pipe, Pipe) {
        let (there, back) = (unbounded_channel(), unbounded_channel());
        (Pipe { sender: there.0, receiver: back.1 }, Pipe { sender: back.0, receiver: there.1 })
    }
}
