//! The states that watchers see. A composite's is summed from its children, at a cost that does not grow with them.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use indexmap::IndexMap;
use tokio::sync::broadcast::Receiver;
use wirebay_library::{Key, Problem};

use super::event_log::EventLog;
use crate::{
    model::{
        Event, Frame, InstanceState, Operation, OperationStatus, ProjectState, Question, Reason, ReasonKind, Status,
        UnitRun,
    },
    util::text::listed,
};

#[derive(Default)]
pub(super) struct StatusProjection {
    pub problems: Vec<Problem>,
    pub questions: Vec<Question>,
    pub locked: bool,
    /// Those that run or wait, oldest first.
    operations: IndexMap<String, Operation>,
    states: BTreeMap<Key, InstanceState>,
    child_totals: HashMap<Key, ChildTotals>,
    event_log: EventLog,
}

/// Totals over all the units below a composite.
#[derive(Default)]
struct ChildTotals {
    statuses: HashMap<Status, usize>,
    resources: usize,
    total_resources: usize,
    queued: usize,
    errors: BTreeMap<Key, String>,
    /// The runner that blocks each of those in `errors` that are blocked.
    blockers: HashMap<Key, String>,
    outdated: BTreeSet<Key>,
    drifted: BTreeSet<Key>,
    may_be_outdated: usize,
    health: super::health::ChildHealth,
}

/// Names the first few `units`, with the verb for one of them or for several.
fn reason_about(units: &BTreeSet<Key>, kind: ReasonKind, [one, several]: [&str; 2]) -> Option<Reason> {
    let first = units.first()?;
    let mut names: Vec<_> = units.iter().take(3).map(ToString::to_string).collect();
    names.extend((units.len() > 3).then(|| format!("{} more", units.len() - 3)));
    let verb = if names.len() == 1 { one } else { several };
    Some(Reason::new(kind, format!("{} {verb}", listed(&names))).involving(first))
}

impl ChildTotals {
    fn add(&mut self, unit: &InstanceState) {
        *self.statuses.entry(unit.status).or_default() += 1;
        self.resources += unit.resources;
        self.total_resources += unit.total_resources;
        self.queued += usize::from(unit.queued);
        self.errors.extend(unit.error.clone().map(|error| (unit.key.clone(), error)));
        self.outdated.extend((!unit.outdated.is_empty()).then(|| unit.key.clone()));
        self.blockers.extend(unit.blocked_by.clone().map(|runner| (unit.key.clone(), runner)));
        let has_drifted = unit.outdated.iter().any(|reason| reason.kind == ReasonKind::Drifted);
        self.drifted.extend(has_drifted.then(|| unit.key.clone()));
        self.may_be_outdated += usize::from(unit.may_be_outdated);
        self.health.add(unit);
    }

    fn remove(&mut self, unit: &InstanceState) {
        self.statuses.entry(unit.status).and_modify(|count| *count -= 1);
        self.resources -= unit.resources;
        self.total_resources -= unit.total_resources;
        self.queued -= usize::from(unit.queued);
        self.errors.remove(&unit.key);
        self.outdated.remove(&unit.key);
        self.blockers.remove(&unit.key);
        self.drifted.remove(&unit.key);
        self.may_be_outdated -= usize::from(unit.may_be_outdated);
        self.health.remove(unit);
    }

    fn apply_to(&self, composite: &InstanceState, before: Option<Status>) -> InstanceState {
        const BUSY: [Status; 3] = [Status::Destroying, Status::Updating, Status::Refreshing];
        let has = |status: &Status| self.statuses.get(status).is_some_and(|count| *count > 0);
        // A composite stays busy between one child's step and the next.
        let busy = BUSY.into_iter().find(has).or(before.filter(|before| self.queued > 0 && BUSY.contains(before)));
        let status = busy.or([Status::Error, Status::Created].into_iter().find(has)).unwrap_or(Status::NotCreated);
        let outdated = if status == Status::NotCreated && !self.outdated.is_empty() {
            vec![Reason::new(ReasonKind::NotCreated, "it is not created")]
        } else {
            let outdated = reason_about(&self.outdated, ReasonKind::ChildOutdated, ["is outdated", "are outdated"]);
            let drifted = reason_about(&self.drifted, ReasonKind::ChildDrifted, ["has drifted", "have drifted"]);
            outdated.into_iter().chain(drifted).collect()
        };
        // A failure needs someone to act, and a blocked child may only need its runner to come back.
        let failure = self.errors.iter().find(|(key, _)| !self.blockers.contains_key(*key));
        let error = failure.or(self.errors.first_key_value()).filter(|_| busy.is_none());
        InstanceState {
            status,
            resources: self.resources,
            total_resources: self.total_resources,
            error: error.map(|(key, error)| format!("{key}: {error}")),
            blocked_by: error.and_then(|(key, _)| self.blockers.get(key)).cloned(),
            may_be_outdated: outdated.is_empty() && self.may_be_outdated > 0,
            outdated,
            queued: busy.is_none() && self.queued > 0,
            health: self.health.sum(),
            ..composite.clone()
        }
    }
}

impl StatusProjection {
    pub(super) fn state(&self) -> ProjectState {
        ProjectState {
            current_operation: self.running().min_by_key(|operation| operation.started_at).cloned(),
            operations: self.operations().cloned().collect(),
            instances: self.states.clone(),
            problems: self.problems.clone(),
            questions: self.questions.clone(),
            locked: self.locked,
        }
    }

    pub(super) fn instance(&self, key: &str) -> Option<&InstanceState> {
        self.states.get(key)
    }

    pub(super) fn instances(&self) -> impl Iterator<Item = &InstanceState> {
        self.states.values()
    }

    pub(super) fn units(&self) -> impl Iterator<Item = &InstanceState> {
        self.instances().filter(|state| !self.child_totals.contains_key(&state.key))
    }

    /// A snapshot, and the frames that follow it.
    pub(super) fn subscribe(&self) -> (Arc<Frame>, Receiver<Arc<Frame>>) {
        let (seq, frames) = self.event_log.subscribe();
        (Arc::new(Frame::Snapshot { seq, state: Box::new(self.state()) }), frames)
    }

    pub(super) fn is_watched(&self) -> bool {
        self.event_log.is_watched()
    }

    pub(super) fn emit(&self, event: Event) {
        self.event_log.push(|| event);
    }

    pub(super) fn operation(&self, id: &str) -> Option<&Operation> {
        self.operations.get(id)
    }

    pub(super) fn operations(&self) -> impl Iterator<Item = &Operation> + Clone {
        self.operations.values()
    }

    pub(super) fn running(&self) -> impl Iterator<Item = &Operation> + Clone {
        self.operations().filter(|operation| operation.status == OperationStatus::Running)
    }

    /// Shows an operation that is queued, or starts.
    pub(super) fn begin(&mut self, operation: Operation) {
        self.event_log.push(|| Event::Operation { operation: operation.clone() });
        self.operations.insert(operation.id.clone(), operation);
    }

    pub(super) fn note_cancel(&mut self, id: &str) {
        if self.operations.get_mut(id).is_some_and(|operation| !std::mem::replace(&mut operation.cancelling, true)) {
            self.emit(Event::Cancelling { operation_id: id.to_owned() });
        }
    }

    pub(super) fn remove_operation(&mut self, id: &str) {
        self.operations.shift_remove(id);
    }

    /// Emits the operation's end without delay, since a command or a shutdown is waiting for it.
    pub(super) fn end(&self, operation: Operation) {
        self.emit(Event::Operation { operation });
        self.event_log.flush();
    }

    /// Stores a unit's run, and emits its outcome once it has one.
    pub(super) fn note_unit(&mut self, id: &str, key: &Key, run: &UnitRun) {
        let Some(operation) = self.operations.get_mut(id) else { return };
        let before = operation.units.insert(key.clone(), run.clone()).and_then(|before| before.outcome);
        if let Some(outcome) = run.outcome.filter(|outcome| before != Some(*outcome)) {
            self.emit(Event::Unit { operation_id: id.to_owned(), key: key.clone(), outcome, effect: run.effect });
        }
    }

    /// Changes one unit's state, and those of the composites above it.
    pub(super) fn set(&mut self, state: InstanceState) {
        let Some(old) = self.states.get(&state.key).filter(|old| **old != state).cloned() else { return };
        self.put(state.clone());
        for above in state.key.lineage().skip(1) {
            let (Some(sum), Some(composite)) = (self.child_totals.get_mut(above), self.states.get(above)) else {
                continue;
            };
            sum.remove(&old);
            sum.add(&state);
            let composite = sum.apply_to(composite, Some(composite.status));
            self.put(composite);
        }
    }

    pub(super) fn replace_all(&mut self, composites: BTreeMap<Key, InstanceState>, units: Vec<InstanceState>) {
        self.child_totals = composites.keys().map(|key| (key.clone(), ChildTotals::default())).collect();
        for unit in &units {
            unit.key
                .lineage()
                .skip(1)
                .for_each(|above| self.child_totals.get_mut(above).into_iter().for_each(|sum| sum.add(unit)));
        }
        let summed = composites.values().map(|composite| {
            self.child_totals[&composite.key]
                .apply_to(composite, self.states.get(&composite.key).map(|before| before.status))
        });
        let states: BTreeMap<_, _> = units.into_iter().chain(summed).map(|state| (state.key.clone(), state)).collect();
        for (key, _) in self.states.extract_if(.., |key, _| !states.contains_key(key)) {
            self.event_log.push(|| Event::Removed { key });
        }
        states.into_values().for_each(|state| self.put(state));
    }

    fn put(&mut self, state: InstanceState) {
        if self.states.get(&state.key) != Some(&state) {
            self.event_log.push(|| Event::Instance { state: state.clone() });
            self.states.insert(state.key.clone(), state);
        }
    }
}
