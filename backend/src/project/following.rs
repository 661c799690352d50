//! Follows, through history, the operations that another process runs.

use jiff::{SignedDuration, Timestamp};

use super::{ProjectOperator, live::LiveState, view::Activity};
use crate::{
    Error,
    model::{Operation, OperationStatus, UnitRun},
    ports::state::StateVersion,
};

const PAGE: u32 = 20;

/// An operation that ended long ago was imported, or ran while nobody watched, and is not replayed.
fn is_old(operation: &Operation) -> bool {
    let is_long_ago = |end| Timestamp::now().duration_since(end) > SignedDuration::from_mins(1);
    !operation.status.is_active() && operation.finished_at.is_none_or(is_long_ago)
}

/// One that has ended in the queue never has.
fn has_started(operation: &Operation) -> bool {
    let has_run = || operation.units.values().any(|run| run.started_at.is_some() || run.outcome.is_some());
    matches!(operation.status, OperationStatus::Running | OperationStatus::Succeeded) || has_run()
}

fn at_its_start(operation: &Operation) -> Operation {
    let units = operation.units.keys().map(|key| (key.clone(), UnitRun::default())).collect();
    let status = if has_started(operation) { OperationStatus::Running } else { OperationStatus::Queued };
    Operation { status, finished_at: None, error: None, units, ..operation.clone() }
}

/// What history has to tell since the last sync.
#[derive(Default)]
pub(super) struct RecentOperations {
    /// Those that are new, shown or active, oldest first.
    operations: Vec<Operation>,
    newest: Option<String>,
}

impl RecentOperations {
    /// Merges two reads of history that were made before and after the records were read. The records reflect the results in
    /// the earlier one, and may hold an intent of any unit that the later one has started. Without its start, that intent would
    /// read as an interrupted write.
    pub(super) fn with_starts_of(mut self, later: RecentOperations) -> RecentOperations {
        for later in later.operations {
            let known = self.operations.iter().position(|earlier| earlier.id == later.id);
            let at = known.unwrap_or(self.operations.len());
            self.operations.extend(known.is_none().then(|| at_its_start(&later)));
            let operation = &mut self.operations[at];
            if operation.status == OperationStatus::Queued {
                *operation = at_its_start(&later);
            }
            for (key, run) in later.units {
                operation.units.entry(key).or_default().started_at = run.started_at;
            }
        }
        RecentOperations { newest: later.newest, ..self }
    }
}

impl ProjectOperator {
    pub(super) async fn recent_operations(&self, version: &StateVersion) -> Result<RecentOperations, Error> {
        let (state, mut operations) = (&self.services.state, Vec::new());
        let (known, at_start, shown) = {
            let live = self.live.lock();
            (live.newest.clone(), live.snapshot.is_none(), Vec::from_iter(live.projection.operations().cloned()))
        };
        let mut page = state.operations(&self.name, 1, None).await?;
        let mut newest = None;
        'history: loop {
            for operation in page.operations {
                let is_placed = operation.status != OperationStatus::Queued;
                newest = newest.or_else(|| is_placed.then(|| operation.id.clone()));
                let is_known = known.as_ref() == Some(&operation.id);
                let is_last = (at_start && is_placed) || is_known || is_old(&operation);
                let is_wanted = !is_known || shown.iter().any(|it| it.id == operation.id);
                // Of the old ones, only the newest tells watchers that history has changed.
                operations.extend((is_wanted && (operations.is_empty() || !is_old(&operation))).then_some(operation));
                if is_last {
                    break 'history;
                }
            }
            let Some(next) = page.next else { break };
            page = state.operations(&self.name, PAGE, Some(&next)).await?;
        }
        for id in shown.iter().map(|it| &it.id).chain(version.active.keys()).rev() {
            if operations.iter().all(|it| it.id != *id) {
                // An import may have taken it out of history.
                let lost = shown.iter().find(|it| it.id == *id);
                let lost = lost.map(|it| Operation { status: OperationStatus::Interrupted, ..it.clone() });
                operations.extend(state.operation(&self.name, id).await?.or(lost));
            }
        }
        operations.reverse();
        Ok(RecentOperations { operations, newest })
    }
}

impl LiveState {
    /// Emits the starts of units that another process has run since the last sync, so that watchers see each start before its
    /// result.
    pub(super) fn replay_starts(&mut self, recent: &RecentOperations) {
        for operation in &recent.operations {
            let shown = self.projection.operation(&operation.id).map(|shown| shown.status);
            let is_new = match shown {
                None => operation.status == OperationStatus::Queued || has_started(operation),
                Some(shown) => shown == OperationStatus::Queued && has_started(operation),
            };
            if is_new && !is_old(operation) {
                self.projection.begin(at_its_start(operation));
            }
            let Some(shown) = self.projection.operation(&operation.id) else { continue };
            let is_unseen = |key| shown.units.get(key).is_none_or(|run| run.started_at.is_none());
            let started = operation.units.iter().filter(|(key, _)| is_unseen(*key));
            let mut started: Vec<_> = started.filter_map(|(key, run)| Some((run.started_at?, key))).collect();
            started.sort();
            for (_, key) in started.into_iter().filter(|_| operation.holds_units()) {
                self.view.activities.insert(key.clone(), Activity::of(operation));
                self.show_activity(key);
            }
            operation.units.iter().for_each(|(key, run)| self.projection.note_unit(&operation.id, key, run));
        }
    }

    /// True if every state was recomputed.
    pub(super) fn follow_others(&mut self, recent: RecentOperations, at_start: bool) -> bool {
        self.newest = recent.newest;
        let (active, mut ended): (Vec<_>, Vec<_>) = recent.operations.into_iter().partition(|it| it.status.is_active());
        ended.retain(|_| !at_start);
        if active.is_empty() && ended.is_empty() {
            return false;
        }
        self.view.follow(&active);
        for operation in active {
            if self.projection.operation(&operation.id).is_none() {
                self.projection.begin(operation);
            }
        }
        self.end(ended);
        true
    }
}
