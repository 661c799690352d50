//! An update that cannot go on until something else is deleted or renamed: which steps run first, and when it is tried again.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use wirebay_library::Key;
use wirebay_runner::{Collision, Entry, Event, Report, Slot, Task, Wait};

use super::{
    Run,
    book::Pages,
    schedule::{Next, Turn},
};
use crate::{
    planner::{Cascade, GraphStep, RecordId, Replacements, StepGraph},
    wire::Outcome,
};

/// How often an update is tried, beyond twice for each of its records.
const MOST_TRIES: usize = 16;

/// Follows the records that the preflight found to be lost, until they are deleted or have turned out to stay.
#[derive(Default)]
pub(super) struct Doomed {
    /// By unit and by today's slot: the slot at the launch.
    slots: HashMap<Key, BTreeMap<Slot, Slot>>,
    /// By resource type: how many writes may have freed a name.
    freed: HashMap<String, u64>,
}

/// What the tries of one unit's update so far leave to the next.
#[derive(Default)]
pub(super) struct Tries {
    count: usize,
    /// The records whose dependents have been dealt with, by their slots at the launch.
    cleared: BTreeSet<Slot>,
    pub written: BTreeSet<String>,
    /// The old halves in other places whose delete has been tried.
    pub left_waiting: BTreeSet<Slot>,
    /// [`Doomed::freed`] when the last one began.
    freed: HashMap<String, u64>,
    collisions: Vec<Collision>,
    /// No name will come free, so the next try only fails the unit.
    is_given_up: bool,
}

impl Doomed {
    pub(super) fn of(replacements: &Replacements) -> Doomed {
        let mut doomed = Doomed::default();
        for (key, slot) in replacements.losses().keys() {
            doomed.slots.entry(key.clone()).or_default().insert(slot.clone(), slot.clone());
        }
        doomed
    }

    fn id(&self, key: &Key, slot: &Slot) -> Option<RecordId> {
        Some((key.clone(), self.slots.get(key)?.get(slot)?.clone()))
    }

    /// Today's slots of those of a unit's records that `picks` takes by their slots at the launch.
    fn among(&self, key: &Key, picks: impl Fn(&Slot) -> bool) -> BTreeSet<Slot> {
        self.slots.get(key).into_iter().flatten().filter(|(_, was)| picks(was)).map(|(slot, _)| slot.clone()).collect()
    }
}

impl Pages {
    /// Is told of each entry before it is folded in.
    pub(super) fn follow_doomed(&mut self, key: &Key, entry: &Entry) {
        if let Entry::Resource(slot, Event::Deleted | Event::Gone | Event::Written(_)) = entry
            && let Some(record) = self.ledger.record(key).and_then(|record| record.resources.get(slot))
            && record.object().is_some()
        {
            *self.doomed.freed.entry(record.spec.resource_type.clone()).or_default() += 1;
        }
        let Some(slots) = self.doomed.slots.get_mut(key) else { return };
        match entry {
            Entry::Moved { from, to } => drop(slots.remove(from).map(|was| slots.insert(to.clone(), was))),
            Entry::Resource(
                slot,
                Event::Deleted | Event::Gone | Event::Released | Event::Written(_) | Event::Recorded(..),
            ) => {
                slots.remove(slot);
            }
            Entry::Applied { .. } => slots.retain(|slot, _| slot.is_retired()),
            _ => {}
        }
    }
}

fn error_of(collisions: &[Collision]) -> String {
    collisions.iter().map(|it| format!("{}: {}", it.resource, it.error)).collect::<Vec<_>>().join("\n")
}

impl Run {
    /// Before a try: the records that must wait for their dependents. The error is why there is no further try.
    pub(super) fn begin_try(&self, key: &Key) -> Result<BTreeSet<Slot>, String> {
        let pages = self.book.pages();
        let mut all = self.tries.lock();
        let tries = all.entry(key.clone()).or_default();
        let most = MOST_TRIES + 2 * pages.ledger.record(key).map_or(0, |record| record.resources.len());
        if tries.is_given_up || tries.count > most {
            let error = Some(error_of(&tries.collisions)).filter(|error| !error.is_empty());
            return Err(error.unwrap_or_else(|| "it keeps waiting for other steps, so it was given up".to_owned()));
        }
        tries.count += 1;
        tries.freed.clone_from(&pages.doomed.freed);
        let waits = |was: &Slot| {
            !tries.cleared.contains(was) && self.clearance.with_dependents.contains(&(key.clone(), was.clone()))
        };
        Ok(pages.doomed.among(key, waits))
    }

    /// After a try that has to wait. The error fails the unit.
    pub(super) async fn wait(self: &Arc<Self>, key: &Key, report: Report) -> Result<Next, String> {
        let (mut roots, mut old_halves, mut collisions) = (Vec::new(), BTreeSet::new(), Vec::new());
        let waiting: BTreeSet<_> = report.waits.iter().map(|wait| wait.resource().to_owned()).collect();
        for wait in report.waits {
            match wait {
                Wait::Dependents(slot) => roots.extend(self.book.pages().doomed.id(key, &slot)),
                Wait::OldHalf(slot) => drop(old_halves.insert(slot)),
                Wait::Name(collision) => collisions.push(*collision),
            }
        }
        {
            let mut all = self.tries.lock();
            let tries = all.entry(key.clone()).or_default();
            tries.written.extend(report.steps.into_iter().map(|step| step.name).filter(|it| !waiting.contains(it)));
            tries.cleared.extend(roots.iter().map(|(_, slot)| slot.clone()));
            tries.collisions.clone_from(&collisions);
        }
        if !old_halves.is_empty() && self.delete_left(key, |slot| old_halves.contains(slot)).await.is_err() {
            return Ok(Next::Ended(Turn::Stopped(key.clone())));
        }
        if !roots.is_empty() {
            self.show_waiting(key, "it waits for what depends on it to be deleted");
            let Cascade { steps, refusal } = self.clearance.replacements.cascade(&roots, &[]);
            return refusal.map_or(Ok(Next::RetryAfter(steps)), Err);
        }
        if !old_halves.is_empty() || self.may_be_free(key) {
            return Ok(Next::RetryAfter(StepGraph::default()));
        }
        if !collisions.iter().flat_map(|it| self.holders_of(key, it)).any(|holder| self.may_give_way(&holder)) {
            return Err(error_of(&collisions));
        }
        self.show_waiting(key, "it waits for a name to come free");
        Ok(Next::Parked)
    }

    /// The records whose objects may have the name, by today's slots.
    fn holders_of(&self, key: &Key, collision: &Collision) -> Vec<(Key, Slot)> {
        let ledger = &self.book.pages().ledger;
        let records = ledger.records().flat_map(|(other, it)| it.resources.iter().map(move |it| (other, it)));
        let is_own = |other: &Key, slot: &Slot| {
            other == key && slot.name == collision.resource && (collision.keeps_old_half || !slot.is_retired())
        };
        let holders = records.filter(|(other, (slot, it))| !is_own(other, slot) && collision.is_with(it));
        holders.map(|(other, (slot, _))| (other.clone(), slot.clone())).collect()
    }

    fn may_give_way(&self, (key, slot): &(Key, Slot)) -> bool {
        self.book.pages().doomed.id(key, slot).is_some() || self.awaits_update(key)
    }

    /// Whether some write since the last try may have freed a name that no record has now, or has retired its holder.
    fn may_be_free(&self, key: &Key) -> bool {
        let Some((collisions, freed)) = self.tries.lock().get(key).map(|it| (it.collisions.clone(), it.freed.clone()))
        else {
            return false;
        };
        collisions.iter().any(|collision| {
            let (holders, kind) = (self.holders_of(key, collision), &collision.wanted.resource_type);
            // A claim is refused before any provider is asked, and a retired record yields to it.
            match collision.cause.is_empty() {
                true => holders.iter().all(|(other, slot)| slot.is_retired() || !self.awaits_update(other)),
                false => holders.is_empty() && self.book.pages().doomed.freed.get(kind) != freed.get(kind),
            }
        })
    }

    /// The deletes that free one of the names that a unit waits for, if the operation would do them in any case.
    fn early_deletes(&self, key: &Key) -> Option<StepGraph> {
        let collisions = self.tries.lock().get(key)?.collisions.clone();
        let replacements = &self.clearance.replacements;
        collisions.iter().find_map(|collision| {
            let holders = self.holders_of(key, collision);
            let ids = holders.iter().filter_map(|(key, slot)| self.book.pages().doomed.id(key, slot));
            let ids: Vec<_> = ids.filter(|id| replacements.losses()[id].certain).collect();
            let Cascade { steps, refusal } = replacements.cascade(&[], &ids);
            // A user that has failed has not moved off.
            let is_sound = !steps.steps.iter().filter_map(GraphStep::key).any(|key| self.has_stopped(key));
            (!ids.is_empty() && is_sound && refusal.is_none()).then_some(steps)
        })
    }

    /// No step can run. Returns at least one of the parked units, each with the steps that come before its next try.
    pub(super) fn unpark(&self, parked: Vec<Key>) -> Vec<(Key, StepGraph)> {
        let at_once = |key: &Key| (key.clone(), StepGraph::default());
        let free: Vec<_> =
            parked.iter().filter(|key| self.cancel.is_requested() || self.may_be_free(key)).map(at_once).collect();
        if !free.is_empty() {
            return free;
        }
        let freed: Vec<_> = parked.iter().filter_map(|key| Some((key.clone(), self.early_deletes(key)?))).collect();
        if !freed.is_empty() {
            return freed;
        }
        parked.iter().for_each(|key| self.tries.lock().entry(key.clone()).or_default().is_given_up = true);
        parked.iter().map(at_once).collect()
    }

    fn has_stopped(&self, key: &Key) -> bool {
        matches!(self.outcome(key), Some(Outcome::Failed | Outcome::Blocked | Outcome::Cancelled))
    }

    pub(super) async fn delete_turn(self: Arc<Self>, key: Key, slots: BTreeSet<Slot>, before: Turn) -> Turn {
        let slots = self.book.pages().doomed.among(&key, |was| slots.contains(was));
        if slots.is_empty() || before != Turn::Done {
            return before;
        }
        // A unit that has failed could not make them again.
        if self.cancel.is_requested() || self.has_stopped(&key) {
            return Turn::Stopped(key);
        }
        let report = self.dispatch(&key, Task::Delete(slots)).await;
        self.tally.lock().changed.insert(key.clone());
        if let Err(turn) = self.settle(&key, report) {
            return turn;
        }
        match self.awaits_update(&key) {
            true => self.show_waiting(&key, "it has made way for a replacement, and waits for its own update"),
            false => self.pause(&key),
        }
        Turn::Done
    }
}
