//! The ledger that all running operations of a project share, and its commits. Units that wait for a commit share one.

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
    time::Duration,
};

use parking_lot::{Mutex, MutexGuard};
use tokio::sync::{Notify, watch};
use wirebay_library::Key;

use super::{
    claims::Claims,
    locks::{RunId, UnitLocks},
    planned_deletes::PlannedDeletes,
    recheck::Rechecks,
    shared_objects::{Touched, Writes},
};
use crate::{
    Error, ErrorCode,
    ledger::{DataKey, Ledger, RunContext},
    planner::Footprint,
    ports::state::{Batch, History, ProjectLease},
};

/// How long a unit's commit may wait for those of other units. Each commit costs processor time, however little it holds.
const GATHER: Duration = Duration::from_millis(5);

/// Stands for no run.
const NO_RUN: RunId = 0;

pub(crate) struct SharedLedger {
    pending: Mutex<PendingState>,
    /// `None` in a preview, which keeps nothing.
    pub(super) store: Option<Store>,
    pub(super) job_ended: Notify,
    pub(super) reservation_ended: Notify,
    /// Changes when a run releases its locks.
    pub(super) released: watch::Sender<()>,
}

/// `rechecks`, `planned_deletes`, `touched` and the ledger's [`RunContext`] are those of the run that has locked it.
#[derive(Default)]
pub(crate) struct PendingState {
    pub ledger: Ledger,
    pub(super) claims: Claims,
    pub(super) writes: Writes,
    pub(super) locks: UnitLocks,
    pub(super) rechecks: Rechecks,
    pub(super) planned_deletes: PlannedDeletes,
    pub(super) touched: Touched,
    pub(super) run: RunId,
    /// The same for the other runs.
    set_aside: BTreeMap<RunId, (Rechecks, PlannedDeletes, Touched, RunContext)>,
    last_run: RunId,
    /// What each run has for the next commit.
    pub(super) news: BTreeMap<RunId, News>,
    /// How many commits have been put together.
    pub(super) commits: u64,
}

#[derive(Default)]
pub(super) struct News {
    pub history: History,
    pub next_line: u64,
    /// How many of its units wait for the commit.
    pub waiting: usize,
}

pub(super) struct Store {
    /// `None` once it is closed.
    lease: Mutex<Option<Arc<dyn ProjectLease>>>,
    /// A project gets its key with its first commit.
    pub key: OnceLock<Arc<DataKey>>,
    pub wanted: Notify,
    /// The number of the last commit, or why one failed.
    pub committed: watch::Sender<Result<u64, Error>>,
    /// The project's revision, and the batch of a failed commit. The next commit retries that, so that results in flight are
    /// not lost.
    unwritten: tokio::sync::Mutex<(u64, Batch)>,
}

impl SharedLedger {
    pub(super) fn scratch(ledger: Ledger) -> SharedLedger {
        SharedLedger {
            pending: Mutex::new(PendingState { claims: Claims::new(&ledger), ledger, ..PendingState::default() }),
            store: None,
            job_ended: Notify::new(),
            reservation_ended: Notify::new(),
            released: watch::Sender::new(()),
        }
    }

    /// `ledger` is what state holds at `revision`.
    pub(crate) fn durable(ledger: Ledger, revision: u64, lease: Box<dyn ProjectLease>) -> SharedLedger {
        let (lease, unwritten) = (Mutex::new(Some(lease.into())), (revision, Batch::default()).into());
        let (key, wanted, committed) = (OnceLock::new(), Notify::new(), watch::Sender::new(Ok(0)));
        SharedLedger {
            store: Some(Store { lease, key, wanted, committed, unwritten }),
            ..SharedLedger::scratch(ledger)
        }
    }

    pub(crate) fn data_key(&self) -> Option<&Arc<DataKey>> {
        self.store.as_ref()?.key.get()
    }

    /// `wrapped` is the key for state, if that does not have it yet.
    pub(crate) async fn use_key(&self, key: Arc<DataKey>, wrapped: Option<String>) {
        if let Some(store) = self.store.as_ref().filter(|store| store.key.set(key).is_ok()) {
            store.unwritten.lock().await.1.data_key = wrapped;
        }
    }

    pub(super) fn begin_run(&self) -> RunId {
        let mut pending = self.pending.lock();
        pending.last_run += 1;
        pending.last_run
    }

    /// What the run has yet to commit is left for the next commit.
    pub(super) fn end_run(&self, run: RunId) {
        let mut pending = self.pending_of(NO_RUN);
        pending.set_aside.remove(&run);
        pending.locks.release(run);
        pending.forget_claims();
        if pending.news.get(&run).is_some_and(|news| news.history.is_empty()) {
            pending.news.remove(&run);
        }
        self.released.send_replace(());
    }

    pub(super) fn pending_of(&self, run: RunId) -> MutexGuard<'_, PendingState> {
        let mut pending = self.pending.lock();
        pending.switch_to(run);
        pending
    }

    /// The records as they are now. Those of running jobs are unfinished.
    pub(crate) fn records(&self) -> Ledger {
        let pending = self.pending_of(NO_RUN);
        let mut ledger = pending.ledger.clone();
        // A job that is still running does not block its unit.
        pending.claims.running.iter().for_each(|key| ledger.set_remote_job(key, None));
        ledger.set_is_shared(false);
        ledger
    }

    /// Whether a run holds the unit.
    pub(crate) fn is_held(&self, key: &Key) -> bool {
        self.pending.lock().locks.is_held_by_another(NO_RUN, key)
    }

    pub(crate) fn failure(&self) -> Option<Error> {
        self.store.as_ref().and_then(|store| store.committed.borrow().clone().err())
    }

    /// Delays the next commit until half of the running units of some run wait for it, or `GATHER` has passed.
    pub(super) async fn gather(&self, store: &Store) {
        let is_crowded = |pending: &PendingState| {
            let running = |run: RunId| match pending.locks.has_others(run) {
                true => pending.claims.running.iter().filter(|key| pending.locks.holds(run, key)).count(),
                false => pending.claims.running.len(),
            };
            pending.news.iter().any(|(run, news)| news.waiting > 0 && 2 * news.waiting >= running(*run))
        };
        let crowded = async {
            while !is_crowded(&self.pending.lock()) {
                store.wanted.notified().await;
            }
        };
        _ = tokio::time::timeout(GATHER, crowded).await;
        tokio::task::yield_now().await;
    }

    /// Writes all that has changed, and returns the project's revision.
    pub(crate) async fn commit(&self) -> Result<u64, Error> {
        let Some((store, key)) = self.store.as_ref().zip(self.data_key()) else { return Ok(0) };
        let (revision, batch) = &mut *store.unwritten.lock().await;
        let written = async {
            let commit = self.pending.lock().add_to(batch, key)?;
            let lease = store.lease()?;
            if !batch.is_empty() {
                *revision = lease.commit(batch.clone()).await?;
            }
            *batch = Batch::default();
            Ok::<_, Error>(commit)
        };
        let written = written.await;
        store.committed.send_modify(|last| {
            if last.is_ok() {
                last.clone_from(&written);
            }
        });
        written.map(|_| *revision)
    }

    /// For a write to a backend that the lease does not fence: an empty commit proves that the lease still holds.
    pub(crate) async fn require_lease(&self) -> Result<(), Error> {
        let Some(store) = &self.store else { return Ok(()) };
        let (revision, _) = &mut *store.unwritten.lock().await;
        *revision = store.lease()?.commit(Batch::default()).await?;
        Ok(())
    }

    /// Releases the lease.
    pub(crate) fn close(&self) {
        drop(self.store.as_ref().and_then(|store| store.lease.lock().take()));
    }
}

impl Store {
    fn lease(&self) -> Result<Arc<dyn ProjectLease>, Error> {
        self.lease.lock().clone().ok_or_else(|| Error::new(ErrorCode::Busy, "the operation has ended"))
    }
}

impl PendingState {
    fn switch_to(&mut self, run: RunId) {
        if self.run != run {
            let mut other = self.set_aside.remove(&run).unwrap_or_default();
            std::mem::swap(&mut self.rechecks, &mut other.0);
            std::mem::swap(&mut self.planned_deletes, &mut other.1);
            std::mem::swap(&mut self.touched, &mut other.2);
            self.ledger.swap_run(&mut other.3);
            self.set_aside.insert(std::mem::replace(&mut self.run, run), other);
        }
        self.ledger.set_is_shared(self.locks.has_others(run));
    }

    /// Forgets what this run knew beyond the ledger.
    pub(super) fn begin_next_run(&mut self) {
        self.forget_claims();
        (self.rechecks, self.planned_deletes, self.touched) = Default::default();
    }

    /// Call it after records have changed by other means than journal entries.
    pub(crate) fn reindex(&mut self) {
        self.claims.index(&self.ledger);
        self.writes.forget_ids();
    }

    /// Holds a unit whose record this run is about to write. False if another operation holds or shares it.
    pub(super) fn hold(&mut self, key: &Key) -> bool {
        let more = || Footprint { holds: [key.clone()].into(), ..Footprint::default() };
        self.locks.holds(self.run, key) || self.locks.extend(self.run, more()).is_ok()
    }

    pub(super) fn is_held_by_another(&self, key: &Key) -> bool {
        self.locks.is_held_by_another(self.run, key)
    }

    /// Adds the changes so far to `batch`, and returns the number of the commit that holds them.
    fn add_to(&mut self, batch: &mut Batch, key: &Arc<DataKey>) -> Result<u64, Error> {
        batch.rows.extend(self.ledger.take_rows(key.clone())?);
        self.ledger.take_deployments(key, batch)?;
        for news in self.news.values_mut() {
            news.waiting = 0;
            batch.take_history(&mut news.history);
        }
        self.commits += 1;
        Ok(self.commits)
    }
}
