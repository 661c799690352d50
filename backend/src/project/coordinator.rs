//! The coordinator has a project's lease, and is its only writer, for as long as anything runs or waits in this process.

use std::{
    collections::HashMap,
    sync::{Arc, Once},
    time::Duration,
};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use wirebay_runner::{Cancel, random_text};

use super::{
    ProjectOperator,
    snapshot::{ProjectSnapshot, StoredState},
};
use crate::{
    Error, ErrorCode,
    executor::{Claimant, LedgerWriter, Obstacle, SharedLedger},
    ledger::{DataKey, Ledger, MoveIntent},
    model::Operation,
    ports::state::ProjectLease,
};

pub(super) struct Coordinator {
    /// Tells one holding of the lease from the next.
    pub id: String,
    pub ledger: Arc<SharedLedger>,
    /// Cancelled once the lease is lost.
    pub lost: CancellationToken,
    pub closed: CancellationToken,
    /// Done once it takes requests from other servers.
    pub serving: Once,
    /// By id, the forwarded launches that are being checked. Their senders may withdraw them.
    pub forwarded: Mutex<HashMap<String, CancellationToken>>,
}

impl Drop for Coordinator {
    fn drop(&mut self) {
        self.closed.cancel();
        self.ledger.close();
    }
}

/// One launch, operation or change of records. It keeps the coordinator, and releases its own locks when it is dropped.
pub(super) struct Task {
    pub coordinator: Arc<Coordinator>,
    pub writer: Arc<LedgerWriter>,
    pub cancel: Cancel,
}

impl Drop for Task {
    fn drop(&mut self) {
        self.writer.end();
    }
}

/// Whether all that is in the way is cancelled for a person.
pub(super) fn gives_way(obstacles: &[Obstacle]) -> bool {
    obstacles.iter().all(|it| it.claimant.gives_way.is_some())
}

impl ProjectOperator {
    pub(super) fn coordinator(&self) -> Option<Arc<Coordinator>> {
        self.live.lock().coordinator.upgrade()
    }

    /// Joins the coordinator, or takes the lease and becomes one. Fails with `Busy` if another process has the lease.
    pub(super) async fn begin_task(&self) -> Result<Task, Error> {
        let _turn = self.admitting.lock().await;
        let coordinator = match self.coordinator() {
            Some(known) if known.lost.is_cancelled() || known.ledger.failure().is_some() => {
                let message =
                    format!("{} is busy with ending its operations, since state could not be written", self.name);
                return Err(Error::new(ErrorCode::Busy, message));
            }
            Some(known) => known,
            None => {
                let lease = self.lease().await?;
                let StoredState { revision, key, ledger, .. } = self.sync().await?.stored;
                let (lost, closed) = (lease.lost(), CancellationToken::new());
                let ledger = Arc::new(SharedLedger::durable(Ledger::clone(&ledger), revision, lease));
                // Without the key, the records lack their secrets and must not be written back.
                if let Some(key) = key? {
                    ledger.use_key(key, None).await;
                }
                let (id, serving, forwarded) = (random_text(12), Once::new(), Mutex::default());
                let coordinator = Arc::new(Coordinator { id, ledger, lost, closed, serving, forwarded });
                self.live.lock().coordinator = Arc::downgrade(&coordinator);
                coordinator
            }
        };
        let writer = Arc::new(LedgerWriter::new(coordinator.ledger.clone()));
        Ok(Task { coordinator, writer, cancel: Cancel::default() })
    }

    /// Like `sync`, but with the records that this process's operations have written so far.
    pub(super) async fn current(&self) -> Result<ProjectSnapshot, Error> {
        let mut snapshot = self.sync().await?;
        let is_behind = self.live.lock().is_own() && snapshot.stored.key.is_ok();
        if let Some(coordinator) = self.coordinator().filter(|_| is_behind) {
            snapshot.stored.ledger = Arc::new(coordinator.ledger.records());
        }
        Ok(snapshot)
    }

    /// Commits what `change` does, and gives a project its data key with its first commit. The caller holds `admitting` and
    /// `syncing`.
    pub(super) async fn commit(&self, task: &Task, change: impl FnOnce()) -> Result<u64, Error> {
        let (ledger, mut new) = (&task.coordinator.ledger, None);
        if ledger.data_key().is_none() {
            let key = Arc::new(DataKey::generate());
            let wrapped = Some(self.services.secrets.wrap(&self.name, key.bytes()).await?);
            ledger.use_key(key.clone(), wrapped.clone()).await;
            new = Some((key, wrapped));
        }
        change();
        let revision = task.writer.commit().await?;
        // Only now: the next coordinator takes a key in the snapshot for one that state has.
        if let Some((snapshot, (key, wrapped))) = self.live.lock().snapshot.as_mut().zip(new) {
            (snapshot.stored.key, snapshot.stored.wrapped_key) = (Ok(Some(key)), wrapped);
        }
        Ok(revision)
    }

    /// Changes records in one commit. Fails with `Busy` if an operation needs a unit that would change. The instances' states
    /// are not recomputed.
    pub(super) async fn write_ledger(
        &self,
        mut change: impl FnMut(&ProjectSnapshot, &Ledger) -> Result<Ledger, Error>,
    ) -> Result<(), Error> {
        let task = self.begin_task().await?;
        let claimant = Claimant { name: "a change of its records".to_owned(), ..Claimant::default() };
        let _turn = loop {
            let turn = self.admitting.lock().await;
            let snapshot = self.sync().await?;
            match task.writer.change(claimant.clone(), |ledger| change(&snapshot, ledger))? {
                Ok(()) => break turn,
                Err(obstacles) if !gives_way(&obstacles) => return Err(self.busy(&obstacles, "")),
                Err(_) => drop(turn),
            }
            task.writer.until_free(gives_way).await;
        };
        let _syncing = self.syncing.lock().await;
        let revision = self.commit(&task, || {}).await?;
        let records = task.coordinator.ledger.records();
        self.live.lock().keep_records(revision, records);
        Ok(())
    }

    /// `or_else` is a further way out.
    pub(super) fn busy(&self, obstacles: &[Obstacle], or_else: &str) -> Error {
        let obstacle = obstacles.iter().min_by_key(|it| it.claimant.gives_way.is_some());
        let cause =
            obstacle.map(|it| format!(" with {}, which needs {}", it.claimant.name, it.key)).unwrap_or_default();
        Error::new(ErrorCode::Busy, format!("{} is busy{cause}; wait for its end, or cancel it{or_else}", self.name))
    }

    pub(super) fn require_open(&self) -> Result<(), Error> {
        match self.closing.is_cancelled() {
            true => Err(Error::new(ErrorCode::Unavailable, "the server is shutting down")),
            false => Ok(()),
        }
    }

    pub(super) fn require_idle(&self) -> Result<(), Error> {
        self.require_open()?;
        self.live.lock().projection.operations().next().map_or(Ok(()), |Operation { kind, id, .. }| {
            let message = format!("{} is busy with the {kind} {id}; wait for its end, or cancel it", self.name);
            Err(Error::new(ErrorCode::Busy, message))
        })
    }

    /// Takes the project's lease, unless the project is half moved.
    pub(crate) async fn lease(&self) -> Result<Box<dyn ProjectLease>, Error> {
        let lease = self.lease_for_move().await?;
        MoveIntent::require_none(&*self.services.state, &self.name).await.map(|()| lease)
    }

    /// A holder with no running operation is about to release the lease or to start one, so that case is retried.
    pub(crate) async fn lease_for_move(&self) -> Result<Box<dyn ProjectLease>, Error> {
        let mut tries = 0..40;
        loop {
            match self.services.state.lease(&self.name).await {
                Err(error) if error.code == ErrorCode::Busy && tries.next().is_some() => {
                    self.sync().await?;
                    self.require_idle()?;
                    tokio::time::sleep(Duration::from_millis(25)).await;
                }
                // This process's operations have lost their lease and are still winding down, so `sync` would give stale records.
                Ok(_) if self.live.lock().is_own() => {
                    self.sync().await?;
                    self.require_idle()?;
                }
                held => return held,
            }
        }
    }
}
