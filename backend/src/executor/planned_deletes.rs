//! Tracks the records that an operation plans to delete, as they move between slots and units.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use wirebay_library::Key;
use wirebay_runner::{BadTransition, Entry, Event, Slot, Twin};

use super::PendingState;
use crate::planner::{RecordId, Replacements};

/// A record is tracked from the preflight until it is deleted or turns out to be kept.
#[derive(Default)]
pub(super) struct PlannedDeletes {
    /// By current unit and slot: the record's unit and slot at the launch.
    slots: HashMap<Key, BTreeMap<Slot, RecordId>>,
    /// By resource type: how many writes may have freed a name.
    pub freed: HashMap<String, u64>,
    /// For each unit's next try. See [`wirebay_runner::JobOptions::offered`].
    pub offered: HashMap<Key, BTreeMap<String, Twin>>,
}

impl PlannedDeletes {
    pub(super) fn of(replacements: &Replacements) -> PlannedDeletes {
        let mut planned_deletes = PlannedDeletes::default();
        for (key, slot) in replacements.losses().keys() {
            planned_deletes.slots.entry(key.clone()).or_default().insert(slot.clone(), (key.clone(), slot.clone()));
        }
        planned_deletes
    }

    pub(super) fn id(&self, key: &Key, slot: &Slot) -> Option<RecordId> {
        self.slots.get(key)?.get(slot).cloned()
    }

    pub(super) fn hand_over(&mut self, from: (&Key, &Slot), to: (&Key, &Slot)) {
        if let Some(id) = self.slots.get_mut(from.0).and_then(|slots| slots.remove(from.1)) {
            self.slots.entry(to.0.clone()).or_default().insert(to.1.clone(), id);
        }
    }

    /// The current slots of the unit's records whose launch id `picks` accepts.
    pub(super) fn among(&self, key: &Key, picks: impl Fn(&RecordId) -> bool) -> BTreeSet<Slot> {
        self.slots.get(key).into_iter().flatten().filter(|(_, was)| picks(was)).map(|(slot, _)| slot.clone()).collect()
    }
}

impl PendingState {
    /// Releases the record of another unit whose object this entry takes over.
    pub(super) fn hand_over(&mut self, key: &Key, entry: &Entry) -> Result<(), BadTransition> {
        let Entry::Resource(slot, Event::Taken(_, object)) = entry else { return Ok(()) };
        let offered = self.planned_deletes.offered.get_mut(key).and_then(|offered| offered.remove(&slot.name));
        let Some(old) = offered.filter(|old| old.key != *key && old.record.id() == object.id()) else { return Ok(()) };
        if !self.ledger.record(&old.key).is_some_and(|record| record.resources.contains_key(&old.slot)) {
            return Ok(());
        }
        let released = Entry::Resource(old.slot.clone(), Event::Released);
        self.track_planned_deletes(&old.key, &released);
        self.track_ids(&old.key, &released);
        self.ledger.hand_over((&old.key, old.slot), key)
    }

    /// Call it with each journal entry before the entry is applied.
    pub(super) fn track_planned_deletes(&mut self, key: &Key, entry: &Entry) {
        if let Entry::Resource(slot, Event::Deleted | Event::Gone | Event::Written(_)) = entry
            && let Some(record) = self.ledger.record(key).and_then(|record| record.resources.get(slot))
            && record.object().is_some()
        {
            *self.planned_deletes.freed.entry(record.spec.resource_type.clone()).or_default() += 1;
        }
        let Some(slots) = self.planned_deletes.slots.get_mut(key) else { return };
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
