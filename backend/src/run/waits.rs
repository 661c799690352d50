//! An update that cannot go on until something else is deleted or renamed: which steps run first, and when it is tried again.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use wirebay_library::Key;
use wirebay_runner::{BadTransition, Collision, Entry, Event, LossKind, Report, Slot, Task, Twin, Wait};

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
    /// By today's unit and slot: where each was at the launch.
    slots: HashMap<Key, BTreeMap<Slot, RecordId>>,
    /// By resource type: how many writes may have freed a name.
    freed: HashMap<String, u64>,
    /// For each unit's next try. See [`wirebay_runner::Policy::offered`].
    pub offered: HashMap<Key, BTreeMap<String, Twin>>,
}

/// What the tries of one unit's update so far leave to the next.
#[derive(Default)]
pub(super) struct Tries {
    count: usize,
    /// The records whose dependents have been dealt with.
    cleared: BTreeSet<RecordId>,
    pub written: BTreeSet<String>,
    /// The old halves in other places whose delete has been tried.
    pub left_waiting: BTreeSet<Slot>,
    /// [`Doomed::freed`] when the last one began.
    freed: HashMap<String, u64>,
    collisions: Vec<Collision>,
    /// The units that had a record with one of those names when the last try ended.
    holders: BTreeSet<Key>,
    /// The records whose objects it has been offered.
    offered: BTreeSet<RecordId>,
    /// No name will come free, so the next try only fails the unit.
    is_given_up: bool,
}

impl Doomed {
    pub(super) fn of(replacements: &Replacements) -> Doomed {
        let mut doomed = Doomed::default();
        for (key, slot) in replacements.losses().keys() {
            doomed.slots.entry(key.clone()).or_default().insert(slot.clone(), (key.clone(), slot.clone()));
        }
        doomed
    }

    pub(super) fn id(&self, key: &Key, slot: &Slot) -> Option<RecordId> {
        self.slots.get(key)?.get(slot).cloned()
    }

    pub(super) fn hand_over(&mut self, from: (&Key, &Slot), to: (&Key, &Slot)) {
        if let Some(id) = self.slots.get_mut(from.0).and_then(|slots| slots.remove(from.1)) {
            self.slots.entry(to.0.clone()).or_default().insert(to.1.clone(), id);
        }
    }

    /// Today's slots of those of a unit's records that `picks` takes by where they were at the launch.
    fn among(&self, key: &Key, picks: impl Fn(&RecordId) -> bool) -> BTreeSet<Slot> {
        self.slots.get(key).into_iter().flatten().filter(|(_, was)| picks(was)).map(|(slot, _)| slot.clone()).collect()
    }
}

impl Pages {
    /// Releases the record of another unit whose object this entry takes over.
    pub(super) fn hand_over(&mut self, key: &Key, entry: &Entry) -> Result<(), BadTransition> {
        let Entry::Resource(slot, Event::Taken(_, object)) = entry else { return Ok(()) };
        let offered = self.doomed.offered.get_mut(key).and_then(|offered| offered.remove(&slot.name));
        let Some(old) = offered.filter(|old| old.key != *key && old.record.id() == object.id()) else { return Ok(()) };
        match self.ledger.record(&old.key).is_some_and(|record| record.resources.contains_key(&old.slot)) {
            true => self.apply(&old.key, Entry::Resource(old.slot, Event::Released)),
            false => Ok(()),
        }
    }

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

impl Run {
    /// Why a unit fails whose names do not come free.
    fn error_of(&self, key: &Key) -> String {
        let error = |collision: &Collision| {
            let holders = self.holders_of(key, collision);
            let hint = match holders.iter().find(|(other, _)| other != key).filter(|_| !collision.cause.is_empty()) {
                Some((other, slot)) if self.declared.graph.unit(other).is_none() => {
                    format!(". It may be {} of the orphan {other}, which `movedFrom: {other}` keeps", slot.name)
                }
                Some((other, slot)) => format!(". It may be {} of {other}", slot.name),
                None => String::new(),
            };
            format!("{}: {}{hint}", collision.resource, collision.error)
        };
        self.collisions(key).iter().map(error).collect::<Vec<_>>().join("\n")
    }

    /// Before a try: the records that must wait for their dependents. The error is why there is no further try.
    pub(super) fn begin_try(&self, key: &Key) -> Result<BTreeSet<Slot>, String> {
        if self.tries.lock().get(key).is_some_and(|tries| tries.is_given_up) {
            return Err(self.error_of(key));
        }
        let pages = self.book.pages();
        let mut all = self.tries.lock();
        let tries = all.entry(key.clone()).or_default();
        let most = MOST_TRIES + 2 * pages.ledger.record(key).map_or(0, |record| record.resources.len());
        if tries.count > most {
            return Err("it keeps waiting for other steps, so it was given up".to_owned());
        }
        tries.count += 1;
        tries.freed.clone_from(&pages.doomed.freed);
        Ok(pages.doomed.among(key, |id| !tries.cleared.contains(id) && self.clearance.with_dependents.contains(id)))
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
            tries.cleared.extend(roots.iter().cloned());
            tries.collisions.clone_from(&collisions);
        }
        let everyone: Vec<_> =
            self.book.pages().ledger.records().filter(|_| !collisions.is_empty()).map(|it| it.0.clone()).collect();
        let holders =
            collisions.iter().flat_map(|it| self.holders_among(&everyone, key, it)).map(|(key, _)| key).collect();
        self.tries.lock().entry(key.clone()).or_default().holders = holders;
        if !old_halves.is_empty() && self.delete_left(key, |slot| old_halves.contains(slot)).await.is_err() {
            return Ok(Next::Ended(Turn::Stopped(key.clone())));
        }
        if !roots.is_empty() {
            self.show_waiting(key, "it waits for what depends on it to be deleted");
            let Cascade { steps, refusal } = self.clearance.replacements.cascade(&roots, &[]);
            return refusal.map_or(Ok(Next::RetryAfter(steps)), Err);
        }
        if waiting.len() > collisions.len() || self.may_be_free(key) {
            return Ok(Next::RetryAfter(StepGraph::default()));
        }
        if !collisions.iter().flat_map(|it| self.holders_of(key, it)).any(|holder| self.may_give_way(&holder)) {
            return Err(self.error_of(key));
        }
        self.show_waiting(key, "it waits for a name to come free");
        Ok(Next::Parked)
    }

    /// The records whose objects may have the name, by today's slots.
    fn holders_of(&self, key: &Key, collision: &Collision) -> Vec<(Key, Slot)> {
        let units = self.tries.lock().get(key).map(|tries| tries.holders.clone()).unwrap_or_default();
        self.holders_among(&units, key, collision)
    }

    fn holders_among<'a>(
        &self,
        units: impl IntoIterator<Item = &'a Key>,
        key: &Key,
        collision: &Collision,
    ) -> Vec<(Key, Slot)> {
        let ledger = &self.book.pages().ledger;
        let records = units
            .into_iter()
            .filter_map(|unit| Some((unit, ledger.record(unit)?)))
            .flat_map(|(other, it)| it.resources.iter().map(move |it| (other, it)));
        let is_own = |other: &Key, slot: &Slot| {
            other == key && slot.name == collision.resource && (collision.keeps_old_half || !slot.is_retired())
        };
        let has_name = collision.matcher();
        let holders = records.filter(|(other, (slot, it))| has_name(&it.spec, it.id()) && !is_own(other, slot));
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

    /// Those of a name's holders that the operation may delete in any case, with no successor under the same name.
    fn doomed_holders(&self, key: &Key, collision: &Collision) -> Vec<(RecordId, Slot)> {
        let (losses, has_name) = (self.clearance.replacements.losses(), collision.matcher());
        let holders = self.holders_of(key, collision).into_iter();
        let is_in_the_way = |(key, slot): &(Key, Slot)| {
            self.record(key).resources.get(slot).is_some_and(|it| it.spec.shares_place_with(&collision.wanted))
        };
        let doomed = holders
            .filter(is_in_the_way)
            .filter_map(|(key, slot)| Some((self.book.pages().doomed.id(&key, &slot)?, slot)));
        let mut doomed: Vec<_> = doomed.collect();
        doomed.retain(|(id, _)| {
            let is_own = id.0 == *key && losses[id].resource == collision.resource;
            is_own || losses[id].successor.as_ref().is_none_or(|successor| !has_name(successor, None))
        });
        doomed
    }

    fn collisions(&self, key: &Key) -> Vec<Collision> {
        self.tries.lock().get(key).map(|tries| tries.collisions.clone()).unwrap_or_default()
    }

    /// Offers a unit the objects that have its names and would only be deleted, each once. `is_free` picks their units.
    fn offer(&self, key: &Key, is_free: impl Fn(&Key) -> bool) -> bool {
        let mut offered = BTreeMap::new();
        for collision in self.collisions(key) {
            let Ok([(id, slot)]) = <[_; 1]>::try_from(self.doomed_holders(key, &collision)) else { continue };
            let loss = &self.clearance.replacements.losses()[&id];
            // The old half of a replacement holds another resource's data.
            let is_left =
                loss.kind == LossKind::Retired && loss.successor.is_none() && (id.0 == *key || is_free(&id.0));
            if let Some(record) = self.record(&id.0).resources.get(&slot).filter(|_| is_left)
                && self.runner_of(&id.0, &Task::Sweep) == self.runner_of(key, &Task::Sweep)
                && self.tries.lock().entry(key.clone()).or_default().offered.insert(id.clone())
            {
                offered.insert(collision.resource, Twin { key: id.0, slot, record: record.clone() });
            }
        }
        let is_offered = !offered.is_empty();
        self.book.pages().doomed.offered.insert(key.clone(), offered);
        is_offered
    }

    /// The deletes that free one of the names that a unit waits for. `certain` leaves out what is only possibly replaced.
    fn early_deletes(&self, key: &Key, certain: bool) -> Option<StepGraph> {
        let replacements = &self.clearance.replacements;
        self.collisions(key).iter().find_map(|collision| {
            let ids = self.doomed_holders(key, collision).into_iter().map(|(id, _)| id);
            let ids: Vec<_> = ids.filter(|id| replacements.losses()[id].certain || !certain).collect();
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
        // A record changes hands only while its unit has no job.
        let at_rest: Vec<_> =
            parked.iter().filter(|key| self.offer(key, |it| !self.awaits_update(it))).map(at_once).collect();
        if !at_rest.is_empty() {
            return at_rest;
        }
        if let Some(key) = parked.iter().find(|key| self.offer(key, |_| true)) {
            return vec![at_once(key)];
        }
        for certain in [true, false] {
            let freed: Vec<_> =
                parked.iter().filter_map(|key| Some((key.clone(), self.early_deletes(key, certain)?))).collect();
            if !freed.is_empty() {
                return freed;
            }
        }
        parked.iter().for_each(|key| self.tries.lock().entry(key.clone()).or_default().is_given_up = true);
        parked.iter().map(at_once).collect()
    }

    /// A unit that has not finished, and that was to take over one of this one's objects or has found its name taken by one.
    pub(super) fn wanted_by(&self, key: &Key) -> Option<Key> {
        let takers = self.clearance.takers.get(key).into_iter().flatten().cloned();
        let has_failed = self.tally.lock().has_failed;
        let tries = has_failed.then(|| self.tries.lock());
        let colliding: Vec<_> = tries
            .iter()
            .flat_map(|all| all.iter())
            .filter(|(_, it)| it.holders.contains(key))
            .map(|it| it.0.clone())
            .collect();
        drop(tries);
        takers.chain(colliding).filter(|taker| taker != key && self.has_stopped(taker)).min()
    }

    fn has_stopped(&self, key: &Key) -> bool {
        matches!(self.outcome(key), Some(Outcome::Failed | Outcome::Blocked | Outcome::Cancelled))
    }

    /// The unit itself if it has stopped, or else one that it depends on and that has.
    fn stopped_upstream(&self, key: &Key) -> Option<Key> {
        let (mut stack, mut seen) = (vec![key], HashSet::new());
        while let Some(key) = stack.pop().filter(|_| self.tally.lock().has_failed) {
            if self.has_stopped(key) {
                return Some(key.clone());
            }
            let upstream = self.declared.graph.unit(key).into_iter().flat_map(|unit| unit.wiring.upstream());
            stack.extend(upstream.filter(|used| seen.insert(*used)));
        }
        None
    }

    pub(super) async fn delete_turn(self: Arc<Self>, key: Key, slots: BTreeSet<Slot>, before: Turn) -> Turn {
        let slots = self.book.pages().doomed.among(&key, |(unit, was)| *unit == key && slots.contains(was));
        if slots.is_empty() || before != Turn::Done {
            return before;
        }
        // A unit that has failed, or follows one that has, could not make them again.
        if let Some(root) = self.stopped_upstream(&key).or(self.cancel.is_requested().then(|| key.clone())) {
            return Turn::Stopped(root);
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
