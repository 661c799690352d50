//! Delete-first replacements. The dependents that are replaced or removed too are deleted before them, last user first.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::OnceLock,
};

use wirebay_library::Key;
use wirebay_runner::{Loss, LossKind, Slot};

use super::{
    GraphStep, Order, StepGraph,
    dependencies::{Dependencies, Vertex},
};
use crate::ledger::Ledger;

/// A resource record's unit and slot at the launch.
pub(crate) type RecordId = (Key, Slot);

/// All that an update would delete, as its preview found.
#[derive(Debug, Default)]
pub(crate) struct Replacements {
    losses: BTreeMap<RecordId, Loss>,
    /// The ledger at the launch. Empty if there are no losses.
    ledger: Ledger,
    dependencies: OnceLock<Dependencies>,
}

/// The deletes that must precede a delete-first replacement.
pub(crate) struct Cascade {
    pub steps: StepGraph,
    /// Why one of the deletes is not allowed.
    pub refusal: Option<String>,
}

fn vertices<'a>(records: impl IntoIterator<Item = &'a RecordId>) -> Vec<Vertex> {
    records.into_iter().map(|(key, slot)| Vertex::Record(key.clone(), slot.clone())).collect()
}

impl Replacements {
    pub(crate) fn new(ledger: &Ledger, losses: BTreeMap<RecordId, Loss>) -> Replacements {
        let ledger = if losses.is_empty() { Ledger::default() } else { ledger.clone() };
        Replacements { losses, ledger, dependencies: OnceLock::new() }
    }

    pub(crate) fn losses(&self) -> &BTreeMap<RecordId, Loss> {
        &self.losses
    }

    fn dependencies(&self) -> &Dependencies {
        // A delete-first record is deleted before its users are updated anyway, so assuming more dependencies for it is
        // harmless.
        let goes_first =
            |key: &Key, slot: &Slot| self.losses.get(&(key.clone(), slot.clone())).is_some_and(Loss::surely_goes_first);
        self.dependencies.get_or_init(|| Dependencies::of(&self.ledger, goes_first))
    }

    fn loss_of(&self, vertex: &Vertex) -> Option<(&RecordId, &Loss)> {
        let Vertex::Record(key, slot) = vertex else { return None };
        self.losses.get_key_value(&(key.clone(), slot.clone()))
    }

    fn deleted_first(&self) -> impl Iterator<Item = (&RecordId, &Loss)> {
        self.losses.iter().filter(|(_, loss)| loss.kind == LossKind::DeleteFirst)
    }

    /// The delete-first records that have another loss among their dependents.
    pub(crate) fn with_dependents(&self) -> BTreeSet<RecordId> {
        if self.losses.len() < 2 || self.deleted_first().next().is_none() {
            return BTreeSet::new();
        }
        let used = self.dependencies().used_by(&vertices(self.losses.keys()));
        let used = used.into_iter().filter_map(|(vertex, _)| self.loss_of(vertex));
        used.filter(|(_, loss)| loss.kind == LossKind::DeleteFirst).map(|(id, _)| id.clone()).collect()
    }

    /// Each loss that is certain to be deleted early, paired with the delete-first replacement that causes it.
    pub(crate) fn early(&self) -> Vec<[(&RecordId, &Loss); 2]> {
        let roots: Vec<_> = self.losses.iter().filter(|(_, loss)| loss.surely_goes_first()).collect();
        if self.losses.len() < 2 || roots.is_empty() {
            return Vec::new();
        }
        let dependents = self.dependencies().dependents(&vertices(roots.iter().map(|(id, _)| *id)));
        let pairs = dependents.into_iter().filter_map(|(vertex, root)| Some([self.loss_of(vertex)?, roots[root]]));
        pairs.filter(|[dependent, root]| dependent.0 != root.0).collect()
    }

    /// Whether any record that `picks` takes depends on one that is sure to be deleted first.
    pub(crate) fn reaches(&self, picks: impl Fn(&Key, &Slot) -> bool) -> bool {
        let roots = vertices(self.losses.iter().filter(|(_, loss)| loss.surely_goes_first()).map(|(id, _)| id));
        let is_picked = |(it, _): &(&Vertex, usize)| matches!(it, Vertex::Record(key, slot) if picks(key, slot));
        !roots.is_empty() && self.dependencies().dependents(&roots).iter().any(is_picked)
    }

    /// The steps that delete the losses which depend on `roots` or `too`, and then those in `too`.
    pub(crate) fn cascade(&self, roots: &[RecordId], too: &[RecordId]) -> Cascade {
        let dependents = self.dependencies().dependents(&vertices(roots.iter().chain(too)));
        // A unit with nothing to delete gets an empty step, so that the units on either side of it stay ordered.
        let mut slots: BTreeMap<_, BTreeSet<Slot>> =
            dependents.iter().map(|(it, _)| (it.key(), BTreeSet::new())).collect();
        let lost = dependents.iter().filter_map(|(vertex, _)| self.loss_of(vertex));
        let lost: Vec<_> = lost.chain(too.iter().filter_map(|id| self.losses.get_key_value(id))).collect();
        lost.iter().for_each(|((key, slot), _)| _ = slots.entry(key).or_default().insert(slot.clone()));
        let keys: Vec<_> = slots.keys().map(|key| (*key).clone()).collect();
        let records = keys.iter().filter_map(|key| Some((key, self.ledger.record(key)?)));
        let edges = records.flat_map(|(key, record)| record.upstream().into_iter().map(move |used| (key, used)));
        let step = |key: Key| GraphStep::Delete(key.clone(), slots.remove(&key).unwrap_or_default());
        let refusal = lost.iter().find_map(|(_, loss)| loss.refusal.clone());
        Cascade { steps: StepGraph::of(&Order::new(&keys, edges), step), refusal }
    }
}
