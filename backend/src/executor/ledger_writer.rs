//! The ledger of a run, and the writer that makes it durable. Units that wait for a commit share one.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::{Notify, watch};
use wirebay_library::Key;
use wirebay_runner::{Cancel, JournalError, Line};

use super::{claims::Claims, planned_deletes::PlannedDeletes, recheck::Rechecks, shared_objects::Writes};
use crate::{
    Error, ErrorCode,
    ledger::{DataKey, Ledger},
    model::{LogLine, Operation, UnitRun},
    ports::state::{Batch, History, ProjectLease},
};

/// How long logs, and other changes that nothing waits for, may stay unwritten.
const IDLE_COMMIT: Duration = Duration::from_millis(100);

/// How long a unit's commit may wait for those of other units. Each commit costs processor time, however little it holds.
const GATHER: Duration = Duration::from_millis(5);

pub(crate) struct LedgerWriter {
    pending: Mutex<PendingState>,
    /// `None` in a preview, which keeps nothing.
    store: Option<Store>,
}

pub(crate) struct PendingState {
    pub ledger: Ledger,
    pub(super) claims: Claims,
    pub(super) rechecks: Rechecks,
    pub(super) planned_deletes: PlannedDeletes,
    pub(super) writes: Writes,
    history: History,
    next_line: u64,
    /// The number of the commit that will hold what is changed now.
    commit: u64,
    /// How many wait for that commit.
    waiting: usize,
}

struct Store {
    /// `None` once the writer is closed.
    lease: Mutex<Option<Arc<dyn ProjectLease>>>,
    key: Arc<DataKey>,
    wanted: Notify,
    /// The number of the last commit, or why one failed.
    committed: watch::Sender<Result<u64, Error>>,
    /// The batch of a failed commit. The next commit retries it, so that results in flight are not lost.
    unwritten: tokio::sync::Mutex<Batch>,
}

impl LedgerWriter {
    pub(crate) fn scratch(ledger: Ledger) -> LedgerWriter {
        let claims = Claims::new(&ledger);
        let (rechecks, planned_deletes, writes, history) = Default::default();
        let pending = PendingState {
            claims,
            ledger,
            rechecks,
            planned_deletes,
            writes,
            history,
            next_line: 0,
            commit: 1,
            waiting: 0,
        };
        LedgerWriter { pending: Mutex::new(pending), store: None }
    }

    /// `wrapped_key` is the data key, if state does not have it yet.
    pub(crate) fn durable(
        ledger: Ledger,
        lease: Box<dyn ProjectLease>,
        key: Arc<DataKey>,
        wrapped_key: Option<String>,
    ) -> LedgerWriter {
        let unwritten = Batch { data_key: wrapped_key, ..Batch::default() }.into();
        let lease = Mutex::new(Some(lease.into()));
        let store = Store { lease, key, wanted: Notify::new(), committed: watch::Sender::new(Ok(0)), unwritten };
        LedgerWriter { store: Some(store), ..LedgerWriter::scratch(ledger) }
    }

    pub(crate) fn pending(&self) -> MutexGuard<'_, PendingState> {
        self.pending.lock()
    }

    pub(crate) fn note_operation(&self, operation: &Operation) {
        let history = &mut self.pending().history;
        history.id.clone_from(&operation.id);
        history.operation = Some(operation.clone());
        history.units.clear();
    }

    pub(super) fn note_unit(&self, key: &Key, run: &UnitRun) {
        if self.store.is_some() {
            self.pending().history.units.insert(key.clone(), run.clone());
        }
    }

    pub(super) fn log(&self, key: &Key, Line { resource, text }: Line) {
        if self.store.is_some() {
            let pending = &mut *self.pending();
            let line = LogLine { offset: pending.next_line, time: Timestamp::now(), key: key.clone(), resource, text };
            pending.history.logs.push(line);
            pending.next_line += 1;
        }
    }

    /// Waits until all that has been changed so far is durable. Once a commit has failed, so does every call.
    pub(super) async fn sync(&self) -> Result<(), JournalError> {
        let Some(store) = &self.store else { return Ok(()) };
        let mut committed = store.committed.subscribe();
        let commit = {
            let mut pending = self.pending();
            pending.waiting += 1;
            pending.commit
        };
        store.wanted.notify_one();
        let last = committed.wait_for(|last| last.as_ref().map_or(true, |last| *last >= commit)).await;
        last.ok().and_then(|last| last.clone().err()).map_or(Ok(()), |error| Err(JournalError(error.message)))
    }

    /// `None` in a preview.
    pub(super) fn data_key(&self) -> Option<&Arc<DataKey>> {
        self.store.as_ref().map(|store| &store.key)
    }

    pub(crate) fn failure(&self) -> Option<Error> {
        self.store.as_ref().and_then(|store| store.committed.borrow().clone().err())
    }

    /// Commits whenever a unit waits, until `stop` ends. A failure stops the run, as a cancel would.
    pub(super) async fn keep_writing(&self, cancel: &Cancel, stop: impl Future<Output = ()>) {
        let Some(store) = &self.store else { return };
        let mut stop = std::pin::pin!(stop);
        loop {
            tokio::select! {
                () = &mut stop => return,
                () = store.wanted.notified() => self.gather(store).await,
                () = tokio::time::sleep(IDLE_COMMIT) => {}
            }
            if self.commit().await.is_err() {
                cancel.raise_to(1);
            }
        }
    }

    /// Delays the next commit until half of the running units wait for it, or `GATHER` has passed.
    async fn gather(&self, store: &Store) {
        let is_crowded = |pending: &PendingState| 2 * pending.waiting >= pending.claims.running.len();
        let crowded = async {
            while !is_crowded(&self.pending()) {
                store.wanted.notified().await;
            }
        };
        _ = tokio::time::timeout(GATHER, crowded).await;
        tokio::task::yield_now().await;
    }

    /// Writes all that has changed. Returns the project's new revision, if there was anything to write.
    pub(crate) async fn commit(&self) -> Result<Option<u64>, Error> {
        let Some(store) = &self.store else { return Ok(None) };
        let mut batch = store.unwritten.lock().await;
        let written = async {
            let commit = self.pending().add_to(&mut batch, &store.key)?;
            let empty = batch.rows.is_empty()
                && batch.deployments.is_empty()
                && batch.history.is_none()
                && batch.data_key.is_none();
            let lease =
                store.lease.lock().clone().ok_or_else(|| Error::new(ErrorCode::Busy, "the operation has ended"))?;
            let revision = if empty { None } else { Some(lease.commit(batch.clone()).await?) };
            *batch = Batch::default();
            Ok::<_, Error>((commit, revision))
        };
        let written = written.await;
        store.committed.send_modify(|last| {
            if last.is_ok() {
                *last = written.clone().map(|(commit, _)| commit);
            }
        });
        written.map(|(_, revision)| revision)
    }

    /// Releases the lease, and returns the ledger.
    pub(crate) fn close(&self) -> Ledger {
        self.store.iter().for_each(|store| *store.lease.lock() = None);
        std::mem::take(&mut self.pending().ledger)
    }
}

impl PendingState {
    /// Forgets what the last run knew beyond the ledger.
    pub(super) fn begin_next_run(&mut self) {
        self.claims = Claims::new(&self.ledger);
        (self.rechecks, self.planned_deletes, self.writes) = Default::default();
    }

    /// Adds the changes so far to `batch`, and returns the number of the commit that holds them.
    fn add_to(&mut self, batch: &mut Batch, key: &Arc<DataKey>) -> Result<u64, Error> {
        batch.rows.extend(self.ledger.take_rows(key.clone())?);
        self.ledger.take_deployments(key, batch)?;
        let news = &mut self.history;
        if news.operation.is_some() || !news.units.is_empty() || !news.logs.is_empty() {
            let history = batch.history.get_or_insert_with(|| History { id: news.id.clone(), ..History::default() });
            if let Some(operation) = news.operation.take() {
                history.operation = Some(operation);
                history.units.clear();
            }
            history.units.append(&mut news.units);
            history.logs.append(&mut news.logs);
        }
        (self.commit, self.waiting) = (self.commit + 1, 0);
        Ok(self.commit - 1)
    }
}
