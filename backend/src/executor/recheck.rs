//! Whatever depends on an object that was deleted or made anew is read before it is kept, in any unit.
//!
//! The note that says so is in the same commit as the intent, so it outlasts a crash and an operation that does not take the unit.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use wirebay_library::Key;
use wirebay_runner::{BUILT_IN, End, Entry, Event, Mode, ResourceRecord, RunKind, Slot, Task};

use super::{PendingState, Run, schedule::StepResult};
use crate::{
    ledger::Ledger,
    planner::{GraphStep, Milestone, Order, StepGraph},
};

/// How often an operation makes objects again that its own deletes have taken along.
const MOST_REPAIRS: usize = 3;

#[derive(Default)]
pub(super) struct Rechecks {
    /// Each wire between units since the launch, from both ends. It is made before the first change.
    wires: Option<Wires>,
    /// The units of which all users, direct or not, are noted already.
    covered: HashSet<Key>,
    /// The units that were noted since their last job began.
    noted: HashSet<Key>,
    /// The resources whose objects this run has created or taken over, and the units among them that a sweep has yet to note.
    made: HashSet<(Key, String)>,
    unnoted: BTreeSet<Key>,
    /// The records whose objects were taken over, each with what names its object. It is made when first needed.
    imported: Option<Vec<(Key, String)>>,
}

#[derive(Default)]
struct Wires {
    users: HashMap<Key, BTreeSet<Key>>,
    used: HashMap<Key, BTreeSet<Key>>,
}

impl Wires {
    fn of(ledger: &Ledger) -> Wires {
        let mut wires = Wires::default();
        ledger.deployed().for_each(|(key, record)| wires.add(key, record.upstream()));
        wires
    }

    /// No unit upstream of `key` has all its users noted any more.
    fn uncover(&self, covered: &mut HashSet<Key>, key: &Key) {
        let mut stack = vec![key];
        while let Some(user) = stack.pop() {
            stack.extend(self.used.get(user).into_iter().flatten().filter(|used| covered.remove(*used)));
        }
    }

    fn add(&mut self, user: &Key, upstream: BTreeSet<&Key>) {
        for used in upstream {
            self.users.entry(used.clone()).or_default().insert(user.clone());
            self.used.entry(user.clone()).or_default().insert(used.clone());
        }
    }
}

impl PendingState {
    /// Is told of each entry before it is folded in.
    pub(super) fn note_rechecks(&mut self, key: &Key, entry: &Entry) {
        match entry {
            Entry::Resource(slot, Event::IntendCreate(_) | Event::Taken(..)) => {
                self.rechecks.made.insert((key.clone(), slot.name.clone()));
                self.rechecks.unnoted.insert(key.clone());
            }
            Entry::Resource(slot, Event::IntendDelete) => self.note_lookalikes(key, slot),
            _ => {}
        }
        if !matches!(entry, Entry::Attempting(_) | Entry::Replacing) {
            return;
        }
        let Rechecks { wires, covered, .. } = &mut self.rechecks;
        let wires = wires.get_or_insert_with(|| Wires::of(&self.ledger));
        if let Entry::Attempting(resolved) = entry {
            wires.add(key, resolved.wiring.upstream());
            return wires.uncover(covered, key);
        }
        let (mut stack, mut users) = (vec![key], Vec::new());
        while let Some(used) = stack.pop() {
            if let Some(direct) = wires.users.get(used).filter(|_| covered.insert(used.clone())) {
                stack.extend(direct);
                users.extend(direct.iter().filter(|user| *user != key).cloned());
            }
        }
        // An update reads the unit's own dependents itself.
        let unfinished = self.ledger.record(key).and_then(|record| record.head.unfinished.as_ref());
        users.extend(unfinished.is_some_and(|it| it.run == RunKind::Sweep).then(|| key.clone()));
        users.iter().for_each(|user| self.require_recheck(user, key));
    }

    /// Records of two types, or of two providers, can stand for one object with no id in common. That comes of a create that
    /// writes over what a later sweep deletes, or of an adoption.
    fn note_lookalikes(&mut self, key: &Key, slot: &Slot) {
        let Some(unit) = self.ledger.record(key).cloned() else { return };
        let Some(old) = unit.resources.get(slot).filter(|it| BUILT_IN.stands_for_object(&it.spec)) else { return };
        let is_update = unit.head.unfinished.as_ref().is_some_and(|it| it.run == RunKind::Update);
        let mut others = if is_update { BTreeSet::new() } else { std::mem::take(&mut self.rechecks.unnoted) };
        let imported = self.rechecks.imported.get_or_insert_with(|| {
            let records = self.ledger.records().flat_map(|(key, unit)| unit.current().map(move |(_, it)| (key, it)));
            let imported = records.filter(|(_, it)| it.spec.imported);
            let names =
                imported.flat_map(|(key, it)| [it.id(), it.identity()].into_iter().flatten().map(move |it| (key, it)));
            names.map(|(key, name)| (key.clone(), name.to_owned())).collect()
        });
        if !imported.is_empty() {
            let texts = old.spec.texts();
            let is_named = |name: &str| {
                texts.iter().any(|text| {
                    name.strip_suffix(text.as_str()).is_some_and(|it| it.is_empty() || it.ends_with(['/', ' ']))
                })
            };
            others
                .extend(imported.iter().filter(|(other, name)| other != key && is_named(name)).map(|it| it.0.clone()));
        }
        others.iter().for_each(|other| self.require_recheck(other, key));
    }

    pub(super) fn require_recheck(&mut self, key: &Key, cause: &Key) {
        if self.ledger.record(key).is_some_and(|record| record.current().any(|(_, it)| BUILT_IN.is_outside(&it.spec))) {
            self.ledger.set_recheck(key, Some(cause));
            self.rechecks.noted.insert(key.clone());
        }
    }

    /// A job begins that reads the unit's objects. From here on, a new note is a new reason to read them.
    pub(super) fn begin_recheck(&mut self, key: &Key) {
        let Rechecks { wires: Some(wires), covered, noted, .. } = &mut self.rechecks else { return };
        noted.remove(key);
        wires.uncover(covered, key);
    }

    pub(super) fn end_recheck(&mut self, key: &Key) {
        if !self.rechecks.noted.contains(key) {
            self.ledger.set_recheck(key, None);
        }
    }
}

impl Run {
    /// For the units that have had their update, and that a later delete may have reached.
    pub(super) fn verify_steps(&self) -> StepGraph {
        let is_due = |key: &&Key| self.record(key).head.recheck.is_some() && self.has_succeeded(key);
        let keys: Vec<_> = self.selection.update.keys.iter().filter(is_due).cloned().collect();
        match keys.is_empty() || self.mode != Mode::Apply || self.cancel.is_requested() {
            true => StepGraph::default(),
            false => StepGraph::of(&Order::new(&keys, []), GraphStep::Verify).until(Milestone::Verified),
        }
    }

    pub(super) async fn execute_verify(self: Arc<Self>, key: Key) -> StepResult {
        let report = self.dispatch(&key, Task::Verify).await;
        let record = self.record(&key);
        // Drift in any other object was there before, and is for a refreshing update to repair.
        let is_harmed = |(slot, it): (&Slot, &ResourceRecord)| {
            let is_new = || self.writer.pending().rechecks.made.contains(&(key.clone(), slot.name.clone()));
            !it.drift().is_empty() && (it.parts().is_some() || is_new())
        };
        let is_harmed = record.current().any(is_harmed);
        match report.end {
            End::Failed(_) => drop(self.end_unless_done(&key, report)),
            End::Done if is_harmed || !record.head.missing.is_empty() => drop(self.state.lock().lost.insert(key)),
            _ => {}
        }
        StepResult::Done
    }

    /// Updates the units whose objects were found gone or changed once more, with all that follows them.
    pub(super) fn repair_steps(&self) -> StepGraph {
        let (mut again, repairs) = {
            let state = &mut *self.state.lock();
            state.repairs += 1;
            (std::mem::take(&mut state.lost), state.repairs)
        };
        if repairs > MOST_REPAIRS {
            let error = "each delete of an old object harms its new one; try `replace: delete-first`".to_owned();
            again.iter().for_each(|key| self.fail(key, error.clone()));
            return StepGraph::default();
        }
        let Order { keys, followers } = &self.selection.update;
        let mut edges = Vec::new();
        for (key, followers) in keys.iter().zip(followers) {
            if again.contains(key) {
                let later = followers.iter().map(|at| &keys[*at]).filter(|later| self.has_succeeded(later));
                later.for_each(|later| {
                    again.insert(later.clone());
                    edges.push((key, later));
                });
            }
        }
        if again.is_empty() {
            return StepGraph::default();
        }
        for key in &again {
            let state = &mut *self.state.lock();
            state.units.entry(key.clone()).or_default().outcome = None;
            state.updated.remove(key);
        }
        self.update_steps(&Order::new(&Vec::from_iter(again), edges)).until(Milestone::Updated)
    }
}
