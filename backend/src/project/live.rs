//! The operator's in-memory state of its project, and how it is synced with the backends.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use tokio_util::sync::CancellationToken;
use wirebay_library::Key;
use wirebay_runner::Cancel;

use super::{
    ProjectOperator,
    impact::SharedImpact,
    questions::PendingQuestion,
    snapshot::{MovedSnapshot, ProjectSnapshot, StoredState},
    status::StatusProjection,
    view::{Activity, View},
};
use crate::{
    Error, ErrorCode,
    model::{Event, InstanceState, Operation, OperationStatus, UnitRun},
};

#[derive(Default)]
pub(super) struct LiveState {
    pub snapshot: Option<ProjectSnapshot>,
    pub view: View,
    pub projection: StatusProjection,
    /// Computed on first use, and reset whenever the instances' states are recomputed.
    pub impact: SharedImpact,
    pub own: Option<OwnOperation>,
    /// The last operation, if it ended on a fault that may have kept its end out of history.
    pub unrecorded: Option<Operation>,
    /// The id of the newest operation that was announced to watchers.
    latest: Option<String>,
    /// Another process committed between the reading of that operation and that of the records.
    history_is_behind: bool,
    /// When the next renewal comes due, and the states have to be worked out again.
    expires: Option<Timestamp>,
}

/// The operation that this process is running.
pub(super) struct OwnOperation {
    pub id: String,
    pub cancel: Cancel,
    /// How many cancel requests came to this process directly, and how many through state.
    pub cancels: [u32; 2],
    pub ended: CancellationToken,
    pub questions: Vec<PendingQuestion>,
}

impl LiveState {
    /// Recomputes the state of a unit whose step has ended. A destroyed orphan stays listed until the operation ends.
    pub(super) fn recompute_state(&mut self, key: &Key, run: &UnitRun) {
        if !self.view.renamed.is_empty() {
            self.view.follow_renames(self.projection.operation());
        }
        let key = self.view.renamed.current_key(key);
        if let Some(state) =
            self.view.unit(key, Some(run)).or_else(|| self.projection.instance(key).map(View::destroyed))
        {
            self.projection.set(state);
        }
    }

    /// Recomputes every instance's state, and emits an event for each that has changed.
    pub(super) fn recompute_all_states(&mut self) {
        let Some(snapshot) = &self.snapshot else { return };
        let MovedSnapshot { declared, ledger, .. } = snapshot.moved();
        self.view.declared = declared;
        self.impact = SharedImpact::default();
        // While an operation of our own runs, it keeps the view's records up to date, and state is behind.
        if self.own.is_none() {
            self.view.ledger = ledger;
        }
        self.view.follow_renames(self.projection.operation());
        let now = Timestamp::now();
        let resources = self.view.ledger.records().flat_map(|(_, record)| record.current());
        self.expires = resources.filter_map(|(_, it)| it.object()?.renew_at).filter(|at| *at > now).min();
        let (composites, units) = self.view.all(self.projection.operation());
        self.projection.replace_all(composites, units);
    }

    /// Takes what this process has just committed, so that the next sync need not read it back.
    pub(super) fn keep_stored(&mut self, stored: StoredState) {
        if let Some(snapshot) = &mut self.snapshot {
            snapshot.stored = stored;
            self.view.ledger = snapshot.moved().ledger;
        }
    }

    /// Changes the counts of cancels, if `id` is this process's operation. Returns the token that fires at its end.
    pub(super) fn count_cancels(
        &mut self,
        id: Option<&str>,
        count: impl FnOnce(&mut [u32; 2]),
    ) -> Option<CancellationToken> {
        let own = self.own.as_mut().filter(|own| id.is_none_or(|id| id == own.id))?;
        count(&mut own.cancels);
        own.cancel.raise_to(own.cancels.iter().sum());
        if own.cancel.is_requested() {
            self.projection.note_cancel();
        }
        Some(own.ended.clone())
    }

    pub(super) fn follows_other(&self) -> bool {
        self.own.is_none() && self.projection.operation().is_some()
    }

    /// The states are current, and a launch changes no record, so all that is new is which units are queued.
    pub(super) fn begin_own(&mut self, operation: Operation) {
        self.latest = Some(operation.id.clone());
        self.impact = SharedImpact::default();
        let taken = self.projection.units().filter(|state| operation.units.contains_key(&state.key));
        let queued: Vec<_> = taken.map(|state| InstanceState { queued: true, ..state.clone() }).collect();
        self.view.follow_renames(Some(&operation));
        self.projection.begin(operation);
        queued.into_iter().for_each(|state| self.projection.set(state));
        // An instance was renamed during the preflight.
        if !self.view.renamed.is_empty() {
            self.recompute_all_states();
        }
    }

    fn begin(&mut self, operation: Operation) {
        self.latest = Some(operation.id.clone());
        self.projection.begin(operation);
        self.recompute_all_states();
    }

    pub(super) fn end(&mut self, operation: Operation) {
        self.view.activities.clear();
        self.show_questions(Vec::new());
        self.projection.clear_operation();
        self.recompute_all_states();
        self.projection.end(operation);
    }

    /// Ends the operation that is shown, when another has come after it, or an import has taken it out of history.
    fn end_superseded(&mut self, recorded: Option<Operation>) {
        let unrecorded = |shown: &Operation| Operation { status: OperationStatus::Interrupted, ..shown.clone() };
        if let Some(operation) = recorded.or_else(|| self.projection.operation().map(unrecorded)) {
            self.end(operation);
        }
    }

    /// Emits the starts of units that another process has run since the last sync, so that watchers see each start before its
    /// result.
    fn replay_starts(&mut self, latest: &Operation) {
        if self.latest.as_ref() != Some(&latest.id) {
            // An operation that ended long ago was imported, or ran while nobody watched, and is not replayed.
            let is_old = |end| Timestamp::now().duration_since(end) > SignedDuration::from_mins(1);
            if latest.status != OperationStatus::Running && latest.finished_at.is_none_or(is_old) {
                return;
            }
            self.projection.begin(at_its_start(latest));
        }
        let Some(shown) = self.projection.operation() else { return };
        let is_unseen = |key| shown.units.get(key).is_none_or(|run| run.started_at.is_none());
        let started = latest.units.iter().filter(|(key, _)| is_unseen(*key));
        let mut started: Vec<_> = started.filter_map(|(key, run)| Some((run.started_at?, key))).collect();
        started.sort();
        for (_, key) in started {
            self.view.activities.insert(key.clone(), Activity::of(latest));
            self.show_activity(key);
        }
        latest.units.iter().for_each(|(key, run)| self.projection.note_unit(key, run));
    }

    fn apply_snapshot(&mut self, new: ProjectSnapshot, locked: bool, latest: Option<Operation>) {
        if let Some(latest) = latest.as_ref().filter(|_| self.snapshot.is_some()) {
            self.replay_starts(latest);
        }
        let old = self.snapshot.replace(new.clone());
        let differs = |same: &dyn Fn(&ProjectSnapshot) -> bool| old.as_ref().is_none_or(|old| !same(old));
        let library = differs(&|old| old.library.revision == new.library.revision);
        let blueprint = differs(&|old| old.has_blueprint_of(&new));
        let secrets = differs(&|old| old.has_secrets_of(&new)) || locked != self.projection.locked;
        let records = differs(&|old| Arc::ptr_eq(&old.stored.ledger, &new.stored.ledger));
        let shared = differs(&|old| old.providers.shared == new.providers.shared);
        let graph = shared || differs(&|old| Arc::ptr_eq(&old.graph, &new.graph));
        let problems = new.problems();
        if library {
            self.projection.emit(Event::Library);
        }
        if blueprint || shared || problems != self.projection.problems {
            self.projection.problems.clone_from(&problems);
            self.projection.emit(Event::Blueprint { problems });
        }
        if secrets {
            self.projection.locked = locked;
            self.projection.emit(Event::Secrets { locked });
        }
        let due = self.expires.is_some_and(|at| at <= Timestamp::now());
        let followed = latest.is_some_and(|latest| self.follow_other(latest, old.is_none()));
        // A new blueprint with the old graph has only moved cards, which no state shows.
        let fault = differs(&|old| old.blueprint.as_ref().err() == new.blueprint.as_ref().err());
        if let Ok(blueprint) = &new.blueprint {
            self.view.declared.blueprint = blueprint.clone();
        }
        if !followed && (library || fault || graph || secrets || records || due) {
            self.recompute_all_states();
        }
    }

    /// Follows an operation that another process runs, or ran. True if every state was recomputed.
    fn follow_other(&mut self, latest: Operation, at_start: bool) -> bool {
        let is_new = self.latest.replace(latest.id.clone()).as_ref() != Some(&latest.id);
        let is_shown = self.projection.operation().is_some_and(|shown| shown.id == latest.id);
        match latest.status {
            OperationStatus::Running => {
                self.view.follow(&latest);
                if is_shown {
                    self.recompute_all_states();
                } else {
                    self.begin(latest);
                }
            }
            _ if is_shown || (is_new && !at_start) => self.end(latest),
            _ => return false,
        }
        true
    }
}

fn at_its_start(operation: &Operation) -> Operation {
    let units = operation.units.keys().map(|key| (key.clone(), UnitRun::default())).collect();
    Operation { status: OperationStatus::Running, finished_at: None, error: None, units, ..operation.clone() }
}

/// Merges two reads of history that were made before and after the records were read. The records reflect the results in the
/// earlier one, and may hold an intent of any unit that the later one has started. Without its start, that intent would read as
/// an interrupted write.
fn with_starts_of(earlier: Option<Operation>, later: Operation) -> Operation {
    let mut operation = earlier.filter(|earlier| earlier.id == later.id).unwrap_or_else(|| at_its_start(&later));
    for (key, run) in later.units {
        operation.units.entry(key).or_default().started_at = run.started_at;
    }
    operation
}

impl ProjectOperator {
    /// Catches up with the blueprint, the library, the secrets and state, and tells watchers what changed.
    pub(crate) async fn sync(&self) -> Result<ProjectSnapshot, Error> {
        let _turn = self.syncing.lock().await;
        let (before, is_own, shown, is_behind) = {
            let live = self.live.lock();
            let shown = live.projection.operation().map(|it| it.id.clone());
            (live.snapshot.clone(), live.own.is_some(), shown, live.history_is_behind)
        };
        let state = &self.services.state;
        let first = if is_own { None } else { Some(state.version(&self.name).await?) };
        let has_changed = first.as_ref().is_some_and(|version| {
            is_behind
                || before.as_ref().map(|it| it.stored.revision) != Some(version.revision)
                || version.running != shown
        });
        // Read ahead of the records, so that they are at least as new as the operation is said to be.
        let mut latest = if has_changed { state.operations(&self.name, 1, None).await?.operations.pop() } else { None };
        let version = if has_changed { Some(state.version(&self.name).await?) } else { first.clone() };
        let snapshot = self.read(before.as_ref(), version.as_ref().map(|version| version.revision)).await?;
        let is_behind = first.is_some_and(|first| first.revision != snapshot.stored.revision);
        if is_behind && let Some(later) = state.operations(&self.name, 1, None).await?.operations.pop() {
            latest = Some(with_starts_of(latest, later));
        }
        let superseded = match shown.filter(|id| has_changed && latest.as_ref().is_none_or(|latest| latest.id != *id)) {
            Some(id) => Some(state.operation(&self.name, &id).await?),
            None => None,
        };
        let running = version.filter(|version| version.running.is_some());
        let progress = if running.is_some() { self.others_progress().await? } else { None };
        let locked = snapshot.secrets_fault().is_some_and(|fault| fault.code == ErrorCode::Locked)
            || self.services.secrets.is_locked().await;
        let mut live = self.live.lock();
        live.history_is_behind = is_behind;
        if let Some(recorded) = superseded {
            live.end_superseded(recorded);
        }
        live.apply_snapshot(snapshot.clone(), locked, latest);
        if running
            .is_some_and(|it| it.cancels > 0 && it.running.as_ref() == live.projection.operation().map(|it| &it.id))
        {
            live.projection.note_cancel();
        }
        if let Some((_, progress)) = progress {
            live.merge_progress(progress);
        }
        Ok(snapshot)
    }
}
