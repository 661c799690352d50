//! The operator's in-memory state of its project, and how it is synced with the backends.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Weak},
};

use jiff::Timestamp;
use tokio_util::sync::CancellationToken;
use wirebay_library::Key;
use wirebay_runner::Cancel;

use super::{
    ProjectOperator,
    coordinator::Coordinator,
    following::RecentOperations,
    impact::SharedImpact,
    questions::PendingQuestion,
    snapshot::{MovedSnapshot, ProjectSnapshot},
    status::StatusProjection,
    view::View,
};
use crate::{
    Error, ErrorCode,
    ledger::Ledger,
    model::{Event, InstanceState, Operation, OperationStatus, UnitRun},
};

#[derive(Default)]
pub(super) struct LiveState {
    pub snapshot: Option<ProjectSnapshot>,
    pub view: View,
    pub projection: StatusProjection,
    /// Computed on first use, and reset whenever the instances' states are recomputed.
    pub impact: SharedImpact,
    pub coordinator: Weak<Coordinator>,
    /// By id, the operations that this process runs or has queued.
    pub own: BTreeMap<String, OwnOperation>,
    pub questions: Vec<PendingQuestion>,
    /// The operations that ended on a fault that may have kept their ends out of history.
    pub unrecorded: Vec<Operation>,
    /// The id of the newest operation in history that was announced to watchers. A queued one has no final place there yet.
    pub newest: Option<String>,
    /// Another process committed between the reading of history and that of the records.
    history_is_behind: bool,
    /// When the next renewal comes due, and the states have to be worked out again.
    expires: Option<Timestamp>,
}

pub(super) struct OwnOperation {
    pub cancel: Cancel,
    /// How many cancel requests came to this process directly, and how many through state.
    pub cancels: [u32; 2],
    pub ended: CancellationToken,
}

impl LiveState {
    /// Whether this process runs operations, and so knows more than state does.
    pub(super) fn is_own(&self) -> bool {
        !self.own.is_empty()
    }

    /// Recomputes the state of a unit whose step has ended. A destroyed orphan stays listed until the operation ends.
    pub(super) fn recompute_state(&mut self, key: &Key, run: &UnitRun) {
        if !self.view.renamed.is_empty() {
            self.view.follow_renames(self.projection.running());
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
        if self.own.is_empty() {
            self.view.ledger = ledger;
        }
        self.view.follow_renames(self.projection.running());
        let now = Timestamp::now();
        let resources = self.view.ledger.records().flat_map(|(_, record)| record.current());
        self.expires = resources.filter_map(|(_, it)| it.object()?.renew_at).filter(|at| *at > now).min();
        let (composites, units) =
            self.view.all(&Vec::from_iter(self.projection.running().filter(|it| it.holds_units())));
        self.projection.replace_all(composites, units);
    }

    /// Takes what this process has just committed, so that the next sync need not read it back.
    pub(super) fn keep_records(&mut self, revision: u64, records: Ledger) {
        let is_own = self.is_own();
        if is_own {
            self.show_records(records.clone());
        }
        if let Some(snapshot) = &mut self.snapshot {
            (snapshot.stored.revision, snapshot.stored.ledger) = (revision, Arc::new(records));
            if !is_own {
                self.view.ledger = snapshot.moved().ledger;
            }
        }
    }

    /// A unit with a job running keeps the record from before that job.
    fn show_records(&mut self, mut records: Ledger) {
        self.view.activities.keys().for_each(|key| records.copy_unit_from(&self.view.ledger, key));
        self.view.ledger = Arc::new(records);
        self.view.follow_renames(self.projection.running());
    }

    /// Changes the counts of cancels, if `id` is this process's operation. Returns the token that fires at its end.
    pub(super) fn count_cancels(&mut self, id: &str, count: impl FnOnce(&mut [u32; 2])) -> Option<CancellationToken> {
        let own = self.own.get_mut(id)?;
        count(&mut own.cancels);
        own.cancel.raise_to(own.cancels.iter().sum());
        if own.cancel.is_requested() {
            self.projection.note_cancel(id);
        }
        Some(own.ended.clone())
    }

    pub(super) fn follows_other(&self) -> bool {
        !self.is_own() && self.projection.operations().next().is_some()
    }

    /// The states are current, and a launch changes no record, so all that is new is which units are queued.
    pub(super) fn begin_own(&mut self, operation: Operation, records: Ledger) {
        if operation.status == OperationStatus::Running {
            self.newest = Some(operation.id.clone());
        }
        self.impact = SharedImpact::default();
        let is_taken = |state: &&InstanceState| {
            operation.status == OperationStatus::Running
                && operation.holds_units()
                && operation.units.contains_key(&state.key)
                && !self.view.activities.contains_key(&state.key)
        };
        let taken = self.projection.units().filter(is_taken);
        let queued: Vec<_> = taken.map(|state| InstanceState { queued: true, ..state.clone() }).collect();
        self.projection.begin(operation);
        self.show_records(records);
        queued.into_iter().for_each(|state| self.projection.set(state));
        // An instance was renamed during the preflight.
        if !self.view.renamed.is_empty() {
            self.recompute_all_states();
        }
    }

    /// Recomputes every state, and then announces the ends.
    pub(super) fn end(&mut self, ended: Vec<Operation>) {
        ended.iter().for_each(|operation| self.projection.remove_operation(&operation.id));
        let running = self.projection.running();
        let has_it = |operation: &Operation, key: &Key| {
            operation.holds_units() && operation.units.get(key).is_some_and(|it| it.started_at.is_some())
        };
        self.view.activities.retain(|key, _| running.clone().any(|operation| has_it(operation, key)));
        let open = self.projection.questions.iter().filter(|it| self.projection.operation(&it.operation_id).is_some());
        let open = open.cloned().collect();
        drop(running);
        self.show_questions(open);
        self.recompute_all_states();
        ended.into_iter().for_each(|operation| self.projection.end(operation));
    }

    fn apply_snapshot(&mut self, new: ProjectSnapshot, locked: bool, recent: Option<RecentOperations>) {
        if let Some(recent) = recent.as_ref().filter(|_| self.snapshot.is_some()) {
            self.replay_starts(recent);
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
        let followed = recent.is_some_and(|recent| self.follow_others(recent, old.is_none()));
        // A new blueprint with the old graph has only moved cards, which no state shows.
        let fault = differs(&|old| old.blueprint.as_ref().err() == new.blueprint.as_ref().err());
        if let Ok(blueprint) = &new.blueprint {
            self.view.declared.blueprint = blueprint.clone();
        }
        if !followed && (library || fault || graph || secrets || records || due) {
            self.recompute_all_states();
        }
    }
}

impl ProjectOperator {
    /// Catches up with the blueprint, the library, the secrets and state, and tells watchers what changed.
    pub(crate) async fn sync(&self) -> Result<ProjectSnapshot, Error> {
        let _turn = self.syncing.lock().await;
        let (before, is_own, shown, is_behind) = {
            let live = self.live.lock();
            let shown = BTreeSet::from_iter(live.projection.operations().map(|it| it.id.clone()));
            (live.snapshot.clone(), live.is_own(), shown, live.history_is_behind)
        };
        let (state, known) = (&self.services.state, before.as_ref().map(|it| it.stored.revision));
        let first = if is_own { None } else { Some(state.version(&self.name).await?) };
        let changed =
            first.as_ref().filter(|it| is_behind || known != Some(it.revision) || !it.active.keys().eq(&shown));
        // Read ahead of the records, so that they are at least as new as the operations are said to be.
        let (mut recent, version) = match changed {
            Some(first) => (Some(self.recent_operations(first).await?), Some(state.version(&self.name).await?)),
            None => (None, first.clone()),
        };
        let snapshot = self.read(before.as_ref(), version.as_ref().map(|version| version.revision).or(known)).await?;
        let version = version.unwrap_or_default();
        let is_behind = first.is_some_and(|first| first.revision != snapshot.stored.revision);
        if is_behind {
            recent = Some(recent.unwrap_or_default().with_starts_of(self.recent_operations(&version).await?));
        }
        let progress = if version.active.is_empty() { None } else { self.others_progress().await? };
        let locked = snapshot.secrets_fault().is_some_and(|fault| fault.code == ErrorCode::Locked)
            || self.services.secrets.is_locked().await;
        let mut live = self.live.lock();
        live.history_is_behind = is_behind;
        live.apply_snapshot(snapshot.clone(), locked, recent);
        version.active.iter().filter(|(_, cancels)| **cancels > 0).for_each(|(id, _)| live.projection.note_cancel(id));
        if let Some((_, progress)) = progress {
            live.merge_progress(progress);
        }
        Ok(snapshot)
    }
}
