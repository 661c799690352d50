//! Name collisions with recorded objects. The unit waits, adopts the object, has it renamed or deleted early, or fails.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use wirebay_library::Key;
use wirebay_runner::{Collision, LossKind, Slot, Task, Twin, UnitRecord};

use super::Run;
use crate::planner::{Cascade, GraphStep, RecordId, StepGraph};

impl Run {
    pub(super) fn note_collisions(&self, key: &Key, collisions: Vec<Collision>) {
        let holders = collisions.iter().flat_map(|it| self.holders_anywhere(key, it)).map(|(key, _)| key).collect();
        let mut all = self.attempts.lock();
        let attempts = all.entry(key.clone()).or_default();
        (attempts.collisions, attempts.holders) = (collisions, holders);
    }

    /// The error of a unit whose collisions cannot be resolved.
    pub(super) fn collision_error(&self, key: &Key) -> String {
        let error = |collision: &Collision| {
            let holders = self.holders_of(key, collision);
            let hint = match holders.iter().find(|(other, _)| other != key).filter(|_| !collision.is_claimed) {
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

    /// The records whose objects may have the name, by today's slots.
    pub(super) fn holders_of(&self, key: &Key, collision: &Collision) -> Vec<(Key, Slot)> {
        let units = self.attempts.lock().get(key).map(|attempts| attempts.holders.clone()).unwrap_or_default();
        let ledger = &self.writer.pending().ledger;
        holders_among(units.iter().filter_map(|unit| Some((unit, ledger.record(unit)?))), key, collision)
    }

    pub(super) fn holders_anywhere(&self, key: &Key, collision: &Collision) -> Vec<(Key, Slot)> {
        holders_among(self.writer.pending().ledger.records(), key, collision)
    }

    /// Whether the operation may yet delete or rename what has one of the unit's names.
    pub(super) fn may_come_free(&self, key: &Key) -> bool {
        self.collisions(key).iter().any(|collision| self.may_give_way(key, collision))
    }

    fn may_give_way(&self, key: &Key, collision: &Collision) -> bool {
        let may_go = |(unit, slot): &(Key, Slot)| {
            self.writer.pending().planned_deletes.id(unit, slot).is_some() || self.awaits_update(unit)
        };
        self.holders_of(key, collision).iter().any(may_go)
    }

    /// Whether some write since the last try may have freed a name that no record has now, or has retired its holder.
    pub(super) fn may_be_free(&self, key: &Key) -> bool {
        let Some((collisions, freed)) =
            self.attempts.lock().get(key).map(|it| (it.collisions.clone(), it.freed.clone()))
        else {
            return false;
        };
        collisions.iter().any(|collision| {
            // Only the provider can tell whether the holder has released the name, so the unit gets one more attempt.
            if let Some(mark) = &collision.held_by {
                return !self.may_give_way(key, collision)
                    && self.attempts.lock().entry(key.clone()).or_default().settled.insert(mark.clone());
            }
            let (holders, kind) = (self.holders_of(key, collision), &collision.wanted.resource_type);
            // A claim is refused before any provider is asked, and a retired record yields to it.
            match collision.is_claimed {
                true => holders.iter().all(|(other, slot)| slot.is_retired() || !self.awaits_update(other)),
                false => holders.is_empty() && self.writer.pending().planned_deletes.freed.get(kind) != freed.get(kind),
            }
        })
    }

    /// The holders of a name that the operation plans to delete, and whose replacement does not take the same name.
    fn deletable_holders(&self, key: &Key, collision: &Collision, holders: Vec<(Key, Slot)>) -> Vec<(RecordId, Slot)> {
        let (losses, has_name) = (self.preflight.replacements.losses(), collision.matcher());
        if collision.held_by.is_some() {
            return holders
                .into_iter()
                .filter_map(|(key, slot)| Some((self.deletable_id(&key, &slot)?, slot)))
                .collect();
        }
        let is_in_the_way = |(key, slot): &(Key, Slot)| {
            self.record(key).resources.get(slot).is_some_and(|it| it.spec.shares_place_with(&collision.wanted))
        };
        let deletable = holders
            .into_iter()
            .filter(is_in_the_way)
            .filter_map(|(key, slot)| Some((self.writer.pending().planned_deletes.id(&key, &slot)?, slot)));
        let mut deletable: Vec<_> = deletable.collect();
        deletable.retain(|(id, _)| {
            let is_own = id.0 == *key && losses[id].resource == collision.resource;
            is_own || losses[id].successor.as_ref().is_none_or(|successor| !has_name(successor, None))
        });
        deletable
    }

    pub(super) fn collisions(&self, key: &Key) -> Vec<Collision> {
        self.attempts.lock().get(key).map(|attempts| attempts.collisions.clone()).unwrap_or_default()
    }

    /// Offers a unit, for adoption, the objects that have its names and would only be deleted. Each is offered once, and only
    /// from a unit that `is_free` accepts.
    fn offer(&self, key: &Key, is_free: impl Fn(&Key) -> bool) -> bool {
        let mut offered = BTreeMap::new();
        for collision in self.collisions(key).into_iter().filter(|it| it.held_by.is_none()) {
            let Ok([(id, slot)]) =
                <[_; 1]>::try_from(self.deletable_holders(key, &collision, self.holders_of(key, &collision)))
            else {
                continue;
            };
            let loss = &self.preflight.replacements.losses()[&id];
            // The old half of a replacement holds another resource's data.
            let is_left =
                loss.kind == LossKind::Retired && loss.successor.is_none() && (id.0 == *key || is_free(&id.0));
            if let Some(record) = self.record(&id.0).resources.get(&slot).filter(|_| is_left)
                && self.runner_of(&id.0, &Task::Sweep) == self.runner_of(key, &Task::Sweep)
                && self.attempts.lock().entry(key.clone()).or_default().offered.insert(id.clone())
            {
                offered.insert(collision.resource, Twin { key: id.0, slot, record: record.clone() });
            }
        }
        let is_offered = !offered.is_empty();
        self.writer.pending().planned_deletes.offered.insert(key.clone(), offered);
        is_offered
    }

    /// The deletes that free one of the names that a unit waits for. `certain` leaves out what is only possibly replaced.
    fn early_deletes(&self, key: &Key, certain: bool) -> Option<StepGraph> {
        self.collisions(key).iter().find_map(|it| self.deletes_freeing(key, it, self.holders_of(key, it), certain))
    }

    pub(super) fn deletes_freeing(
        &self,
        key: &Key,
        collision: &Collision,
        holders: Vec<(Key, Slot)>,
        certain: bool,
    ) -> Option<StepGraph> {
        let replacements = &self.preflight.replacements;
        let ids = self.deletable_holders(key, collision, holders).into_iter().map(|(id, _)| id);
        let ids: Vec<_> = ids.filter(|id| replacements.losses()[id].certain || !certain).collect();
        let Cascade { steps, refusal } = replacements.cascade(&[], &ids);
        // A dependent that has failed may still use the object.
        let is_sound = !steps.steps.iter().filter_map(GraphStep::key).any(|key| self.has_stopped(key));
        let is_allowed = refusal.is_none() && self.deleted_too_early(&steps).is_none();
        (!ids.is_empty() && is_sound && is_allowed).then_some(steps)
    }

    /// Breaks a standstill in which every remaining step is parked. Returns at least one unit, each with the steps to run
    /// before its next attempt.
    pub(super) fn unpark(&self, parked: Vec<Key>) -> Vec<(Key, StepGraph)> {
        let released = self.release_postponed(&parked);
        if !released.is_empty() {
            return released;
        }
        let at_once = |key: &Key| (key.clone(), StepGraph::default());
        let free: Vec<_> =
            parked.iter().filter(|key| self.cancel.is_requested() || self.may_be_free(key)).map(at_once).collect();
        if !free.is_empty() {
            return free;
        }
        // A record moves to another unit only while its own unit has no job.
        let at_rest: Vec<_> =
            parked.iter().filter(|key| self.offer(key, |it| !self.awaits_update(it))).map(at_once).collect();
        if !at_rest.is_empty() {
            return at_rest;
        }
        if let Some(key) = parked.iter().find(|key| self.offer(key, |_| true)) {
            return vec![at_once(key)];
        }
        if let Some(renamed) = parked.iter().find_map(|key| Some((key.clone(), self.early_renames(key)?))) {
            return vec![renamed];
        }
        for certain in [true, false] {
            let freed: Vec<_> =
                parked.iter().filter_map(|key| Some((key.clone(), self.early_deletes(key, certain)?))).collect();
            if !freed.is_empty() {
                return freed;
            }
        }
        let trading = self.begin_trades(&parked);
        if !trading.is_empty() {
            return trading.into_iter().map(at_once).collect();
        }
        parked.iter().for_each(|key| self.attempts.lock().entry(key.clone()).or_default().is_given_up = true);
        parked.iter().map(at_once).collect()
    }

    /// Maps a unit to an unfinished one that was to adopt one of its objects or collided with it. Its deletes are put off.
    pub(super) fn wanted(&self) -> HashMap<Key, Key> {
        let takers = self.preflight.takers.iter().cloned();
        let colliding: Vec<_> = {
            let all = self.attempts.lock();
            all.iter()
                .flat_map(|(key, it)| it.holders.iter().map(move |holder| (holder.clone(), key.clone())))
                .collect()
        };
        takers.chain(colliding).filter(|(holder, taker)| holder != taker && self.has_stopped(taker)).collect()
    }
}

fn holders_among<'a>(
    units: impl Iterator<Item = (&'a Key, &'a Arc<UnitRecord>)>,
    key: &Key,
    collision: &Collision,
) -> Vec<(Key, Slot)> {
    let records = units.flat_map(|(other, it)| it.resources.iter().map(move |it| (other, it)));
    let is_own = |other: &Key, slot: &Slot| {
        other == key && slot.name == collision.resource && (collision.keeps_old_half || !slot.is_retired())
    };
    let has_name = collision.matcher();
    let holders = records.filter(|(other, (slot, it))| has_name(&it.spec, it.id()) && !is_own(other, slot));
    holders.map(|(other, (slot, _))| (other.clone(), slot.clone())).collect()
}
