//! Keeps a delete from removing an object that another live record also stands for.
//!
//! A plugin's objects have no identity to claim. So a delete is given the records that have its object's id, and never runs at
//! the same time as a write that may land on that object.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    path::PathBuf,
};

use wirebay_library::Key;
use wirebay_runner::{Entry, Event, Mode, Phase, Reservation, ResourceRecord, Slot, Spec, Twin};

use super::{PendingState, Run};
use crate::ledger::Ledger;

/// Some types give all their objects one id. Only the records that differ least are compared through the plugin.
const MAX_TWINS: usize = 4;

#[derive(Default)]
pub(super) struct Writes {
    /// Every unit that has held an object with each id. It is made when first needed.
    ids: Option<HashMap<String, BTreeSet<Key>>>,
    reserved: HashMap<Key, HashMap<Slot, Reservation>>,
}

impl Writes {
    pub(super) fn forget_ids(&mut self) {
        self.ids = None;
    }
}

/// What one run has done to objects.
#[derive(Default)]
pub(super) struct Touched {
    /// The identities whose objects it has deleted.
    pub vacated: HashSet<String>,
    /// By id: the objects that it has deleted, or changed and so perhaps renamed.
    ids: HashMap<String, Vec<Spec>>,
    /// The marks of the objects that it has deleted or changed.
    pub marks: HashSet<String>,
    /// The plugins' files whose records it has ended. A plugin leaves one standing that was edited by hand.
    given_up: HashSet<PathBuf>,
}

impl PendingState {
    /// The records that have any of these ids, and whose delete has not begun.
    fn with_ids(
        &mut self,
        ids: &BTreeSet<String>,
        picks: impl Fn(&Key) -> bool,
    ) -> Vec<(&Key, &Slot, &ResourceRecord)> {
        let PendingState { ledger, writes, .. } = self;
        let index = writes.ids.get_or_insert_with(|| {
            let mut index = HashMap::<_, BTreeSet<_>>::new();
            for (key, record) in ledger.records() {
                for id in record.resources.values().filter_map(ResourceRecord::id) {
                    index.entry(id.to_owned()).or_default().insert(key.clone());
                }
            }
            index
        });
        let units: BTreeSet<_> = ids.iter().filter_map(|id| index.get(id)).flatten().filter(|key| picks(key)).collect();
        let units = units.into_iter().filter_map(|key| Some((key, ledger.record(key)?)));
        let records = units.flat_map(|(key, record)| record.resources.iter().map(move |(slot, it)| (key, slot, it)));
        let is_deleted = |key: &Key, slot: &Slot, record: &ResourceRecord| {
            let reserved = writes.reserved.get(key).and_then(|slots| slots.get(slot));
            matches!(record.phase, Phase::Deleting { .. }) || reserved.is_some_and(|it| it.is_delete)
        };
        let fits = |it: &ResourceRecord| !it.spec.is_data() && it.id().is_some_and(|id| ids.contains(id));
        records.filter(|(key, slot, it)| fits(it) && !is_deleted(key, slot, it)).collect()
    }

    /// The records in use that have the id of `own`, through the same plugin.
    fn records_with_same_id(
        &mut self,
        own: &ResourceRecord,
        is_in_use: impl Fn(&Key) -> bool,
    ) -> Vec<(&Key, &Slot, &ResourceRecord)> {
        let ids = own.id().map(str::to_owned).into_iter().collect();
        let mut namesakes = self.with_ids(&ids, is_in_use);
        let plugin = |record: &ResourceRecord| record.spec.plugin().map(|(address, _)| address.clone());
        namesakes.retain(|(_, slot, it)| !slot.is_retired() && plugin(it) == plugin(own));
        namesakes
    }

    /// Call it with each journal entry before the entry is applied.
    pub(super) fn track_ids(&mut self, key: &Key, entry: &Entry) {
        let Entry::Resource(slot, event) = entry else { return };
        if let Event::IntendDelete | Event::Gone = event
            && let Some(record) = self.ledger.record(key).and_then(|record| record.resources.get(slot))
        {
            self.touched.given_up.extend(record.spec.overwritten_file());
        }
        if let Event::IntendDelete | Event::IntendUpdate(_) | Event::Released = event
            && let Some(record) = self.ledger.record(key).and_then(|record| record.resources.get(slot))
        {
            if !matches!(event, Event::Released) {
                self.touched.marks.insert(record.spec.mark.clone());
            }
            record.id().inspect(|id| self.touched.ids.entry((*id).to_owned()).or_default().push(record.spec.clone()));
        }
        let (Event::Written(object) | Event::Partial(object) | Event::Taken(_, object) | Event::Seen { object, .. }) =
            event
        else {
            return;
        };
        let Some(id) = object.id() else { return };
        self.writes.ids.iter_mut().for_each(|ids| _ = ids.entry(id.to_owned()).or_default().insert(key.clone()));
        // A rename takes the object away from any other record that stands for it.
        let before = self.ledger.record(key).and_then(|record| record.resources.get(slot));
        if let Some(before) = before.filter(|it| it.id().is_some_and(|old| old != id)).cloned() {
            let others =
                self.records_with_same_id(&before, |_| true).into_iter().filter(|it| (it.0, it.1) != (key, slot));
            let others: Vec<_> = others.map(|(other, ..)| other.clone()).collect();
            others.iter().for_each(|other| self.require_recheck(other, key));
        }
    }
}

impl Run {
    /// See [`wirebay_runner::Host::is_leaving`].
    pub(super) fn is_leaving(&self, wanted: &Spec, id: &str) -> bool {
        let pending = &mut *self.writer.pending();
        let is_it = |spec: &Spec| spec.resource_type == wanted.resource_type && spec.shares_place_with(wanted);
        let (was_touched, holders): (_, Vec<_>) = match wanted.overwritten_file() {
            Some(file) if pending.touched.given_up.contains(&file) => return true,
            Some(file) => {
                let records = pending.ledger.records().flat_map(|(key, unit)| {
                    unit.resources.iter().chain(&unit.head.gone).map(move |(slot, it)| (key, slot, it))
                });
                let holders = records.filter(|(.., it)| it.spec.overwritten_file().as_ref() == Some(&file));
                (false, holders.map(|(key, slot, _)| (key.clone(), slot.is_retired())).collect())
            }
            None => {
                let was_touched = pending.touched.ids.get(id).is_some_and(|touched| touched.iter().any(is_it));
                let holders = pending.with_ids(&BTreeSet::from([id.to_owned()]), |_| true).into_iter();
                let holders = holders.filter(|(.., it)| is_it(&it.spec));
                (was_touched, holders.map(|(key, slot, _)| (key.clone(), slot.is_retired())).collect())
            }
        };
        was_touched || holders.iter().any(|(key, is_retired)| self.may_give_up(&pending.ledger, key, *is_retired))
    }

    /// Whether the operation may yet delete or change the object of one of a unit's records.
    pub(super) fn may_give_up(&self, ledger: &Ledger, key: &Key, is_retired: bool) -> bool {
        is_retired || self.selection.remove.contains(key) || (self.awaits_update(key) && !self.is_current(ledger, key))
    }

    /// Waits until no conflicting write runs. A delete is registered at once, so that new writes cannot starve it.
    pub(super) async fn reserve(&self, key: &Key, runner: Option<&str>, reservation: Reservation) -> Vec<Twin> {
        loop {
            let one_ends = self.writer.shared.reservation_ended.notified();
            {
                let pending = &mut *self.writer.pending();
                let reserved = &mut pending.writes.reserved;
                let mut others = reserved.values().flat_map(HashMap::values);
                let is_free = self.mode != Mode::Apply || !others.any(|other| other.conflicts_with(&reservation));
                if is_free || reservation.is_delete {
                    reserved.entry(key.clone()).or_default().insert(reservation.slot.clone(), reservation.clone());
                }
                if is_free {
                    return self.twins(pending, key, runner, &reservation);
                }
            }
            one_ends.await;
        }
    }

    /// Ends one reservation, or with no slot all of the unit's. The units in `lost` are marked to be read again.
    pub(super) fn unreserve(&self, key: &Key, slot: Option<&Slot>, lost: &[Key]) {
        let pending = &mut *self.writer.pending();
        let Some(slots) = pending.writes.reserved.get_mut(key) else { return };
        match slot {
            Some(slot) => drop(slots.remove(slot)),
            None => drop(pending.writes.reserved.remove(key)),
        }
        lost.iter().for_each(|other| pending.require_recheck(other, key));
        self.writer.shared.reservation_ended.notify_waiters();
    }

    fn twins(
        &self,
        pending: &mut PendingState,
        key: &Key,
        runner: Option<&str>,
        reservation: &Reservation,
    ) -> Vec<Twin> {
        let own = pending.ledger.record(key).and_then(|record| record.resources.get(&reservation.slot)).cloned();
        let to_destroy = self.to_destroy.lock();
        let twins = match own {
            Some(own) if reservation.is_delete => {
                let mut twins = pending.records_with_same_id(&own, |key| {
                    !to_destroy.contains(key) && !self.selection.remove.contains(key)
                });
                let differences = |other: &ResourceRecord| {
                    let results = own.object().zip(other.object()).map(|(own, other)| (&own.results, &other.results));
                    results
                        .map(|(own, other)| own.iter().filter(|(name, value)| other.get(*name) != Some(value)).count())
                };
                twins.sort_by_cached_key(|(_, _, other)| differences(other));
                twins
            }
            Some(own) if own.object().is_some() => Vec::new(),
            _ => {
                let mut named = pending.with_ids(&reservation.spec.texts(), |_| true);
                named.retain(|(_, _, it)| it.spec.resource_type == reservation.spec.resource_type);
                named
            }
        };
        let twin = |(key, slot, record): (&Key, &Slot, &ResourceRecord)| Twin {
            key: key.clone(),
            slot: slot.clone(),
            record: record.clone(),
        };
        let mut twins: Vec<_> = twins.into_iter().take(MAX_TWINS).map(twin).collect();
        // A record on another runner cannot be compared by a read from this one.
        let runner_of = |key: &Key| self.runner.place(pending.ledger.record(key)?.resolved()?.runner.as_deref());
        twins.retain(|twin| runner_of(&twin.key) == runner);
        twins
    }
}
