//! Where records, operations and logs are kept. A backend stores rows, and knows nothing of what is in them.

use std::collections::BTreeMap;

use async_trait::async_trait;
use futures::stream::BoxStream;
use jiff::Timestamp;
use tokio_util::sync::CancellationToken;
use wirebay_library::Key;

use crate::{
    Error, ErrorCode,
    model::{LogLine, Operation, OperationPage, UnitRun},
};

/// Reading makes nothing: state that does not exist is empty.
#[async_trait]
pub trait StateBackend: Send + Sync {
    /// The projects that have any row, sorted.
    async fn projects(&self) -> Result<Vec<String>, Error>;

    /// The projects that have this row, sorted. The default loads every project.
    async fn projects_with(&self, row: &RowId) -> Result<Vec<String>, Error> {
        let mut found = Vec::new();
        for project in self.projects().await? {
            if self.load(&project).await?.rows.contains_key(row) {
                found.push(project);
            }
        }
        Ok(found)
    }

    /// Each project's wrapped data key.
    async fn data_keys(&self) -> Result<BTreeMap<String, String>, Error>;

    /// All of a project's rows, as of one moment.
    async fn load(&self, project: &str) -> Result<Snapshot, Error>;

    /// The rows of one kind that batches wrote as `deployments`: those with one of `keys`, or all. The default has
    /// none, so nothing can be rolled back.
    async fn deployment_rows(
        &self,
        _project: &str,
        _kind: &str,
        _keys: Option<&[String]>,
    ) -> Result<BTreeMap<RowId, String>, Error> {
        Ok(BTreeMap::new())
    }

    /// Takes the sole right to write to a project, across processes too; fails with `Busy` if someone has it. It ends
    /// when the value is dropped or the process dies. Each operation still recorded as active becomes `interrupted`.
    async fn lease(&self, project: &str) -> Result<Box<dyn ProjectLease>, Error>;

    /// Newest first. Here and in `operation`, one recorded as active whose holder has gone reads `interrupted`.
    async fn operations(&self, project: &str, limit: u32, before: Option<&str>) -> Result<OperationPage, Error>;

    /// Like `operations`, but only those that ran the instance `key` or a unit below it, or that are running and have
    /// yet to. To run a unit is to change it, to fail on it, or to be stopped halfway through it; of refreshes, only a
    /// failure counts. The default lists every operation.
    async fn runs(&self, project: &str, _key: &str, limit: u32, before: Option<&str>) -> Result<OperationPage, Error> {
        self.operations(project, limit, before).await
    }

    async fn operation(&self, project: &str, id: &str) -> Result<Option<Operation>, Error>;

    /// Up to `limit` lines from `offset` on, of the instance `key` and those below it, or of all.
    async fn logs(
        &self,
        project: &str,
        id: &str,
        key: Option<&str>,
        offset: u64,
        limit: u32,
    ) -> Result<Vec<LogLine>, Error>;

    /// Drops the logs of every operation that ended before `before`, and counts their lines. One that was interrupted
    /// counts from its start. The operations stay in history, and each unit that has a record keeps the lines of its
    /// last [run](Self::runs). Needs no lease. The default keeps all logs.
    async fn drop_logs(&self, _before: Timestamp) -> Result<u64, Error> {
        Ok(0)
    }

    /// The operations that ended before `before`, newest first and without their units, but for the last
    /// [run](Self::runs) of each unit that has a record. With `launched_by`, only that launcher's. The default has
    /// none, and so keeps all history.
    async fn old_operations(
        &self,
        _project: &str,
        _before: Timestamp,
        _launched_by: Option<&str>,
    ) -> Result<Vec<Operation>, Error> {
        Ok(Vec::new())
    }

    /// Drops some of the [old operations](Self::old_operations), with their logs. Needs no lease.
    async fn drop_operations(&self, _project: &str, _ids: &[String]) -> Result<(), Error> {
        Ok(())
    }

    /// Drops the lists of units that only dropped operations had, in a backend that keeps such lists. Needs no lease.
    async fn drop_unit_lists(&self, _project: &str) -> Result<(), Error> {
        Ok(())
    }

    /// Counts one more request to cancel an active operation, which the lease holder sees in the [`StateVersion`].
    /// Needs no lease.
    async fn request_cancel(&self, project: &str, id: &str) -> Result<(), Error>;

    /// The project's current version.
    async fn version(&self, project: &str) -> Result<StateVersion, Error>;

    /// Yields the version at once, and soon after each change to it, whichever process made the change.
    fn watch(&self, project: &str) -> BoxStream<'static, StateVersion>;

    /// The last call of a process that ends cleanly. No commit depends on it.
    async fn close(&self) {}
}

#[async_trait]
pub trait ProjectLease: Send + Sync {
    /// Makes the whole batch durable, or none of it. Returns the project's new revision.
    async fn commit(&self, batch: Batch) -> Result<u64, Error>;

    /// Drops the project's rows, deployments, data key, operations and logs.
    async fn erase(&self) -> Result<(), Error>;

    /// Erases the project and writes `contents`, all of it or none. Without it, state cannot be imported.
    async fn replace(&self, _contents: Contents) -> Result<(), Error> {
        Err(Error::new(ErrorCode::Refused, "this state backend cannot import"))
    }

    /// Cancelled once the lease is lost, if it can be. From then on every write fails, and another process may take the
    /// lease.
    fn lost(&self) -> CancellationToken {
        CancellationToken::new()
    }
}

/// All that is kept of a project.
#[derive(Clone, Debug, Default)]
pub struct Contents {
    pub records: Batch,
    /// Oldest first.
    pub history: Vec<History>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StateVersion {
    /// Rises with every commit. 0 before the first.
    pub revision: u64,
    /// The operations that a live holder runs or has queued, by id, each with how often it has been asked to cancel.
    pub active: BTreeMap<String, u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Snapshot {
    pub revision: u64,
    /// Wrapped by the secret backend.
    pub data_key: Option<String>,
    pub rows: BTreeMap<RowId, String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RowId {
    /// Such as `unit` or `resource`.
    pub kind: String,
    pub key: String,
    pub name: String,
}

#[derive(Clone, Debug, Default)]
pub struct Batch {
    pub data_key: Option<String>,
    /// Each row's new JSON, or `None` to delete it.
    pub rows: BTreeMap<RowId, Option<String>>,
    /// Like `rows`, for those that `load` leaves out.
    pub deployments: BTreeMap<RowId, Option<String>>,
    /// At most one for each operation.
    pub history: Vec<History>,
}

impl Batch {
    pub(crate) fn is_empty(&self) -> bool {
        self.rows.is_empty() && self.deployments.is_empty() && self.history.is_empty() && self.data_key.is_none()
    }

    /// Adds `news` to what it has of that operation, and leaves only the id there.
    pub(crate) fn take_history(&mut self, news: &mut History) {
        if news.is_empty() {
            return;
        }
        let at = self.history.iter().position(|it| it.id == news.id).unwrap_or(self.history.len());
        self.history.extend((at == self.history.len()).then(|| History { id: news.id.clone(), ..History::default() }));
        let history = &mut self.history[at];
        if let Some(operation) = news.operation.take() {
            history.operation = Some(operation);
            history.units.clear();
        }
        history.units.append(&mut news.units);
        history.logs.append(&mut news.logs);
    }
}

/// An update to the history of one operation.
#[derive(Clone, Debug, Default)]
pub struct History {
    pub id: String,
    /// At its start and its end: the whole operation, units included.
    pub operation: Option<Operation>,
    /// In between: the units that changed. Written after `operation`.
    pub units: BTreeMap<Key, UnitRun>,
    pub logs: Vec<LogLine>,
}

impl History {
    pub(crate) fn is_empty(&self) -> bool {
        self.operation.is_none() && self.units.is_empty() && self.logs.is_empty()
    }
}
