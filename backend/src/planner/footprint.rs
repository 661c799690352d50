//! The units that an operation holds, and those that it only shares.

use std::{collections::BTreeSet, ops::Bound};

use wirebay_library::Key;

use super::{Answers, Declared, Selection};
use crate::{ledger::Ledger, model::OperationRequest};

#[derive(Clone, Debug, Default)]
pub(crate) struct Footprint {
    /// It may write these, and all below them.
    pub holds: BTreeSet<Key>,
    /// It reads these, so nobody else may write them.
    pub shares: BTreeSet<Key>,
}

/// Whether the set has `key`, a composite above it, or a unit below it.
fn overlaps(keys: &BTreeSet<Key>, key: &Key) -> bool {
    let later = keys.range::<Key, _>((Bound::Excluded(key), Bound::Unbounded));
    key.lineage().any(|above| keys.contains(above))
        || later.take_while(|it| it.starts_with(key.as_str())).any(|it| it.is_within(key))
}

impl Footprint {
    pub(crate) fn of(
        declared: &Declared,
        ledger: &Ledger,
        request: &OperationRequest,
        selection: &Selection,
    ) -> Footprint {
        let Selection { destroy, update, refresh, unexpanded, deferred, remove, .. } = selection;
        let written = [&destroy.keys, &refresh.keys, unexpanded, deferred].into_iter().flatten().chain(remove);
        let acted_on = selection.action.as_ref().filter(|action| !action.read_only).map(|action| &action.key);
        let mut holds: BTreeSet<_> = written.chain(acted_on).cloned().collect();
        let is_outdated = |key: &Key| {
            let unit = declared.graph.nodes.get(key).and_then(|node| Some((node, node.unit()?)));
            unit.is_none_or(|(node, unit)| !declared.check_outdated(ledger, node, unit, &Answers::new()).0.is_empty())
        };
        let mut follows_held = vec![false; update.keys.len()];
        for (at, key) in update.keys.iter().enumerate() {
            let is_taken = request.options.refresh || selection.reasons.contains_key(key) || holds.contains(key);
            if follows_held[at] || is_taken || selection.renew.contains(key) || is_outdated(key) {
                holds.insert(key.clone());
                update.followers[at].iter().for_each(|later| follows_held[*later] = true);
            }
        }
        // Another operation may be creating it under the id that it had.
        let new = holds.iter().filter(|key| !ledger.is_deployed(key)).flat_map(Key::lineage);
        let nodes = new.filter_map(|key| declared.graph.nodes.get(key));
        let former: Vec<_> =
            nodes.flat_map(|node| node.moved_from.iter().chain(&node.also_moved_from)).cloned().collect();
        holds.extend(former);
        let mut shares: BTreeSet<_> = update.keys.iter().filter(|key| !holds.contains(*key)).cloned().collect();
        let mut pending: Vec<_> = holds.iter().chain(&update.keys).collect();
        while let Some(key) = pending.pop() {
            let used = ledger.record(key).map(|record| record.upstream()).unwrap_or_default();
            pending.extend(used.into_iter().filter(|used| !holds.contains(*used) && shares.insert((*used).clone())));
        }
        Footprint { holds, shares }
    }

    pub(crate) fn may_write(&self, key: &Key) -> bool {
        overlaps(&self.holds, key)
    }

    pub(crate) fn uses(&self, key: &Key) -> bool {
        self.may_write(key) || overlaps(&self.shares, key)
    }

    /// A unit that one of the two holds, and the other holds or shares.
    pub(crate) fn conflict<'a>(&'a self, other: &'a Footprint) -> Option<&'a Key> {
        self.holds.iter().find(|key| other.uses(key)).or_else(|| other.holds.iter().find(|key| self.uses(key)))
    }
}
