//! Collisions over something other than a name, such as an address, which a provider has found on a marked object.

use std::collections::BTreeSet;

use wirebay_library::Key;
use wirebay_runner::{Collision, Holder, Mode, Slot};

use super::Run;
use crate::planner::RecordId;

impl Run {
    /// See [`wirebay_runner::Host::holder`].
    pub(super) fn holder(&self, taker: &Key, mark: &str) -> Holder {
        if self.mode != Mode::Apply {
            return if self.may_leave(mark) { Holder::Leaves } else { Holder::Stays };
        }
        let going: Vec<_> =
            self.records_with_mark(mark).into_iter().filter(|it| self.deletable_id(&it.0, &it.1).is_some()).collect();
        let mut all = self.attempts.lock();
        let attempts = all.entry(taker.clone()).or_default();
        if going.is_empty() {
            return if attempts.trades.contains(mark) { Holder::Trades } else { Holder::Stays };
        }
        // With the holder noted, its delete is put off if the taker fails.
        attempts.holders.extend(going.into_iter().map(|(key, _)| key));
        Holder::Leaves
    }

    /// The records with this mark, except those whose objects would be retained.
    fn records_with_mark(&self, mark: &str) -> Vec<(Key, Slot)> {
        let ledger = &self.writer.pending().ledger;
        let records = ledger.records().flat_map(|(key, unit)| unit.resources.iter().map(move |it| (key, it)));
        let bearers = records.filter(|(key, (slot, it))| {
            it.spec.mark == mark
                && !(it.spec.guard.retain && (slot.is_retired() || self.selection.remove.contains(*key)))
        });
        bearers.map(|(key, (slot, _))| (key.clone(), slot.clone())).collect()
    }

    /// In a preview: whether the holder may release what is wanted. If it does not, its own step reports the conflict.
    fn may_leave(&self, mark: &str) -> bool {
        let bearers = self.records_with_mark(mark);
        let pending = self.writer.pending();
        bearers.iter().any(|(key, slot)| self.may_give_up(&pending.ledger, key, slot.is_retired()))
            || pending.touched.marks.contains(mark)
    }

    /// The launch id of a record that can be deleted now: its delete is planned, and any replacement already exists.
    pub(super) fn deletable_id(&self, key: &Key, slot: &Slot) -> Option<RecordId> {
        let id = self.writer.pending().planned_deletes.id(key, slot)?;
        (slot.is_retired() || self.preflight.replacements.losses()[&id].successor.is_none()).then_some(id)
    }

    /// Finds the parked units that wait only for one another, and lets them swap what they hold.
    pub(super) fn begin_trades<'a>(&self, parked: &'a [Key]) -> BTreeSet<&'a Key> {
        let mut trading: BTreeSet<_> = parked.iter().collect();
        loop {
            let is_among = |key: &Key, collision: &Collision| {
                let holders = self.holders_of(key, collision);
                collision.held_by.is_some() && holders.iter().any(|(unit, _)| trading.contains(unit))
            };
            let is_outside = |key: &&Key| !self.collisions(key).iter().all(|it| is_among(key, it));
            let Some(outsider) = trading.iter().copied().find(is_outside) else { break };
            trading.remove(outsider);
        }
        for key in &trading {
            let marks = self.collisions(key).into_iter().filter_map(|it| it.held_by);
            self.attempts.lock().entry((*key).clone()).or_default().trades.extend(marks);
        }
        trading
    }
}
