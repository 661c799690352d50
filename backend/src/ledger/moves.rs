//! `movedFrom`: records, secrets and applied wiring follow an instance to its new key.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use wirebay_library::{Graph, Key, Node};
use wirebay_runner::{Ancestor, ResolvedInputs, SecretHome, UnitRecord};

use super::Ledger;
use crate::ports::secret::{ProjectSecrets, SecretChanges};

pub(crate) struct Moves<'a> {
    graph: &'a Graph,
    ledger: &'a Ledger,
    by_old_key: HashMap<&'a str, &'a Node>,
}

impl<'a> Moves<'a> {
    pub(crate) fn of(graph: &'a Graph, ledger: &'a Ledger) -> Moves<'a> {
        let old_keys =
            |node: &'a Node| node.moved_from.iter().chain(&node.also_moved_from).map(move |old| (old.as_str(), node));
        let moved: HashMap<_, _> = graph.nodes.values().flat_map(old_keys).collect();
        // A move is final only once the unit has been updated. Until then, taking it out of the blueprint takes it back.
        let undone = ledger.deployed().filter_map(|(key, record)| Some((key, &record.head.applied.as_ref()?.key)));
        let undone = undone.filter(|(key, was)| key != was).flat_map(|(key, was)| key.lineage().zip(was.lineage()));
        let undone = undone.filter(|(key, _)| !graph.nodes.contains_key(*key));
        let undone = undone.filter_map(|(key, was)| Some((key, graph.nodes.get(was).or(moved.get(was).copied())?)));
        Moves { graph, ledger, by_old_key: undone.chain(moved.clone()).collect() }
    }

    /// The new key for the records and secrets under `old`. A composite's children move with it.
    pub(crate) fn target(&self, old: &Key) -> Option<Key> {
        if self.by_old_key.is_empty() || self.graph.unit(old).is_some() {
            return None;
        }
        old.lineage().find_map(|above| {
            let node = self.by_old_key.get(above)?;
            let below = &old[above.len()..];
            let fits = below.is_empty() || (node.unit().is_none() && !old.is_within(&node.key));
            fits.then(|| format!("{}{below}", node.key).into())
        })
    }

    /// The ledger with its records moved. `None` if no record moves.
    pub(crate) fn ledger(&self, ledger: &Ledger) -> Option<Ledger> {
        let targets = |old: &Key| Some((old.clone(), self.target(old)?));
        let records = ledger.deployed().filter_map(|(old, _)| targets(old)).filter(|(_, new)| !ledger.is_deployed(new));
        // Of two old keys with one target, one moves and the other is left an orphan.
        let mut taken = HashSet::new();
        let records: BTreeMap<_, _> = records.filter(|(_, new)| taken.insert(new.clone())).collect();
        let generated = ledger.generated.keys().filter_map(targets);
        let generated: Vec<_> = generated.filter(|(_, new)| !ledger.generated.contains_key(new)).collect();
        if records.is_empty() && generated.is_empty() {
            return None;
        }
        let mut moved = ledger.clone();
        generated.into_iter().for_each(|(old, new)| moved.move_generated(old, new));
        for (key, record) in ledger.records() {
            let new = records.get(key);
            let credentials = record.head.applied.iter().flat_map(|resolved| &resolved.credentials).map(|it| &it.key);
            let mut mentioned = record.upstream().into_iter().chain(&record.head.handed_on).chain(credentials);
            if new.is_some() || mentioned.any(|key| records.contains_key(key)) {
                let record = self.rewritten(record, new, &records);
                if let Some(new) = new {
                    moved.replace(key, None);
                    moved.set_recreation(key, None);
                    moved.replace(new, Some(Arc::new(record)));
                } else if record.is_deployed() {
                    moved.replace(key, Some(Arc::new(record)));
                }
            }
        }
        Some(moved)
    }

    /// The record with every key that it mentions moved. `applied.key` stays, which tells the next update to rewrite the marks.
    fn rewritten(&self, record: &UnitRecord, new: Option<&Key>, moves: &BTreeMap<Key, Key>) -> UnitRecord {
        let mut record = record.clone();
        let head = &mut record.head;
        let follow = |key: &Key| moves.get(key).unwrap_or(key).clone();
        for retirement in record.resources.values_mut().filter_map(|it| it.spec.retirement.as_mut()) {
            retirement.stood_on = retirement.stood_on.iter().map(follow).collect();
        }
        head.recheck = head.recheck.as_ref().map(follow);
        head.formerly = head.formerly.iter().map(follow).collect();
        head.handed_on = head.handed_on.iter().map(follow).collect();
        for ResolvedInputs { wiring, credentials, secret_homes, ancestors: above, .. } in
            head.applied.iter_mut().chain(&mut head.attempted)
        {
            wiring.rename(moves);
            credentials.iter_mut().for_each(|credential| credential.key = follow(&credential.key));
            for home in secret_homes.values_mut() {
                if let SecretHome::Instance { key, .. } = home {
                    *key = self.target(key).unwrap_or(key.clone());
                }
            }
            if let Some(new) = new {
                *above = ancestors(self.graph, new);
            }
        }
        record
    }

    /// Whether a unit was updated under its new key with this secret unset. A secret under the old key then belongs to another
    /// instance.
    fn has_moved_without(&self, key: &Key, name: &str) -> bool {
        let applied = self.ledger.record(key).and_then(|it| it.head.applied.as_ref()).filter(|it| it.key == *key);
        let used = applied.and_then(|it| it.secrets.get(name));
        used.is_some_and(|used| used.is_null() || Some(used) == self.ledger.generated(key, name))
    }

    /// The secrets under their new keys, and the changes that store them so. `None` if no secret moves.
    pub(crate) fn secrets(&self, secrets: &ProjectSecrets) -> Option<(ProjectSecrets, SecretChanges)> {
        let targets: Vec<_> = secrets.iter().filter_map(|(old, set)| Some((old, self.target(old)?, set))).collect();
        if targets.is_empty() {
            return None;
        }
        let (mut moved, mut changes) = (secrets.clone(), SecretChanges::new());
        for (old, new, set) in targets {
            // One that is set under the new key too stays where it is, so that neither is lost.
            let is_free = |name: &str| secrets.get(&new).is_none_or(|it| !it.contains_key(name));
            for (name, value) in set.iter().filter(|(name, _)| is_free(name) && !self.has_moved_without(&new, name)) {
                moved.entry(new.clone()).or_default().insert(name.clone(), value.clone());
                moved.entry(old.clone()).or_default().shift_remove(name);
                changes.entry(new.clone()).or_default().insert(name.clone(), value.as_str().map(str::to_owned));
                changes.entry(old.clone()).or_default().insert(name.clone(), None);
            }
        }
        Some((moved, changes))
    }
}

/// The composites above `key` today, nearest first.
pub(crate) fn ancestors(graph: &Graph, key: &Key) -> Vec<Ancestor> {
    let above = key.lineage().skip(1).filter_map(|key| graph.nodes.get(key));
    above.map(|node| Ancestor { key: node.key.clone(), component: node.component.clone() }).collect()
}
