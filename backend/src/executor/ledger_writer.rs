//! One run's way to the shared ledger: its locks, its history and its commits.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use parking_lot::MutexGuard;
use wirebay_library::Key;
use wirebay_runner::{Cancel, JournalError, Line};

use super::{
    PendingState, SharedLedger,
    locks::{Claimant, Obstacle, RunId},
    shared_ledger::News,
};
use crate::{
    Error,
    ledger::{DataKey, Difference, Ledger},
    model::{LogLine, Operation, UnitRun},
    planner::Footprint,
};

/// How long logs, and other changes that nothing waits for, may stay unwritten.
const IDLE_COMMIT: Duration = Duration::from_millis(100);

pub(crate) struct LedgerWriter {
    pub(super) shared: Arc<SharedLedger>,
    run: RunId,
}

impl LedgerWriter {
    pub(crate) fn scratch(ledger: Ledger) -> LedgerWriter {
        // As the run that a new state starts with, so that the ledger keeps its context.
        LedgerWriter { shared: Arc::new(SharedLedger::scratch(ledger)), run: RunId::default() }
    }

    pub(crate) fn new(shared: Arc<SharedLedger>) -> LedgerWriter {
        LedgerWriter { run: shared.begin_run(), shared }
    }

    pub(crate) fn pending(&self) -> MutexGuard<'_, PendingState> {
        self.shared.pending_of(self.run)
    }

    fn with_news(&self, change: impl FnOnce(&mut News)) {
        if self.shared.store.is_some() {
            change(self.pending().news.entry(self.run).or_default());
        }
    }

    /// See [`super::locks::UnitLocks::request`].
    pub(crate) fn lock(&self, claimant: Claimant, footprint: Footprint, waits: bool) -> Result<(), Vec<Obstacle>> {
        let requested = self.pending().locks.request(self.run, claimant, footprint, waits);
        // A run that has come to need less may let a later one through.
        self.shared.released.send_replace(());
        requested
    }

    /// Waits for as long as there are obstacles that it `waits_for`, and meanwhile cancels them if all give way.
    pub(crate) async fn until_free(&self, waits_for: impl Fn(&[Obstacle]) -> bool) {
        let mut released = self.shared.released.subscribe();
        loop {
            let obstacles = self.pending().locks.still_in_the_way(self.run);
            if obstacles.is_empty() || !waits_for(&obstacles) {
                return;
            }
            let cancels: Option<Vec<_>> = obstacles.into_iter().map(|it| it.claimant.gives_way).collect();
            cancels.into_iter().flatten().for_each(|cancel| cancel.raise_to(1));
            _ = released.changed().await;
        }
    }

    pub(crate) fn has_company(&self) -> bool {
        self.pending().locks.has_others(self.run)
    }

    /// Changes records outside an operation, unless one needs a unit that would change.
    pub(crate) fn change(
        &self,
        claimant: Claimant,
        change: impl FnOnce(&Ledger) -> Result<Ledger, Error>,
    ) -> Result<Result<(), Vec<Obstacle>>, Error> {
        let mut pending = self.pending();
        let ledger = change(&pending.ledger)?;
        let footprint =
            Footprint { holds: Difference::between(&pending.ledger, &ledger).keys(), ..Footprint::default() };
        Ok(pending.locks.request(self.run, claimant, footprint, true).map(|()| {
            pending.ledger = ledger;
            pending.reindex();
        }))
    }

    /// Releases its locks.
    pub(crate) fn end(&self) {
        self.shared.end_run(self.run);
    }

    pub(crate) fn note_operation(&self, operation: &Operation) {
        self.with_news(|News { history, .. }| {
            history.id.clone_from(&operation.id);
            history.operation = Some(operation.clone());
            history.units.clear();
        });
    }

    pub(super) fn note_unit(&self, key: &Key, run: &UnitRun) {
        self.with_news(|news| drop(news.history.units.insert(key.clone(), run.clone())));
    }

    pub(super) fn log(&self, key: &Key, Line { resource, text }: Line) {
        self.with_news(|news| {
            let line = LogLine { offset: news.next_line, time: Timestamp::now(), key: key.clone(), resource, text };
            news.history.logs.push(line);
            news.next_line += 1;
        });
    }

    /// Waits until all that has been changed so far is durable. Once a commit has failed, so does every call.
    pub(super) async fn sync(&self) -> Result<(), JournalError> {
        let Some(store) = &self.shared.store else { return Ok(()) };
        let mut committed = store.committed.subscribe();
        let before = {
            let mut pending = self.pending();
            pending.news.entry(self.run).or_default().waiting += 1;
            pending.commits
        };
        store.wanted.notify_one();
        let last = committed.wait_for(|last| last.as_ref().map_or(true, |last| *last > before)).await;
        last.ok().and_then(|last| last.clone().err()).map_or(Ok(()), |error| Err(JournalError(error.message)))
    }

    /// `None` in a preview.
    pub(super) fn data_key(&self) -> Option<&Arc<DataKey>> {
        self.shared.data_key()
    }

    pub(crate) fn failure(&self) -> Option<Error> {
        self.shared.failure()
    }

    /// Commits whenever a unit waits, until `stop` ends. A failure stops the run, as a cancel would.
    pub(super) async fn keep_writing(&self, cancel: &Cancel, stop: impl Future<Output = ()>) {
        let Some(store) = &self.shared.store else { return };
        let mut stop = std::pin::pin!(stop);
        loop {
            tokio::select! {
                () = &mut stop => return,
                () = store.wanted.notified() => self.shared.gather(store).await,
                () = tokio::time::sleep(IDLE_COMMIT) => {}
            }
            if self.commit().await.is_err() || self.failure().is_some() {
                cancel.raise_to(1);
            }
        }
    }

    /// Writes all that has changed, and returns the project's revision.
    pub(crate) async fn commit(&self) -> Result<u64, Error> {
        self.shared.commit().await
    }
}
