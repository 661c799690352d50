//! Where servers keep what they observe and have yet to report. No call needs a project's lease or raises its revision.

use std::{collections::BTreeMap, time::Duration};

use async_trait::async_trait;
use futures::stream::BoxStream;

use crate::Error;

#[async_trait]
pub(crate) trait MonitorStore: Send + Sync {
    /// True if this process has the duty, or takes it now. Each call renews it for `term`. Another process can take it
    /// once it is released, and at the latest `term` after this one has died. `duty` must be fit for a file's name.
    async fn claim(&self, duty: &str, term: Duration) -> Result<bool, Error>;

    /// Does nothing unless this process has the duty.
    async fn release(&self, duty: &str) -> Result<(), Error>;

    /// Writes each row by its key, or deletes it for `None`. A key may appear only once.
    async fn put(&self, project: &str, kind: &str, rows: Vec<(String, Option<String>)>) -> Result<(), Error>;

    async fn get(&self, project: &str, kind: &str) -> Result<BTreeMap<String, String>, Error>;

    /// Yields at once, and soon after any process may have changed those rows. Never ends.
    fn watch(&self, project: &str, kind: &str) -> BoxStream<'static, ()>;

    async fn remove_project(&self, project: &str) -> Result<(), Error>;

    /// Where both projects have a row, that of `to` stays.
    async fn rename_project(&self, from: &str, to: &str) -> Result<(), Error>;

    /// Adds a notice to the end of the outbox, unless one with this id waits there.
    async fn enqueue(&self, id: &str, body: &str) -> Result<(), Error>;

    /// The id and the body of the notice that has waited longest.
    async fn oldest_notice(&self) -> Result<Option<(String, String)>, Error>;

    async fn dequeue(&self, id: &str) -> Result<(), Error>;

    /// Drops all notices but the newest `kept`, and counts them.
    async fn trim_outbox(&self, kept: u32) -> Result<u64, Error>;

    /// The last call of a process that ends cleanly. It releases every duty.
    async fn close(&self);
}
