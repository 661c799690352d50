//! Who holds each object that has an identity, such as a path. No two records may hold one.

use std::collections::{BTreeSet, HashMap, HashSet};

use wirebay_library::Key;
use wirebay_runner::{BadTransition, Claim, Entry, Event, Slot};

use super::{Run, book::Pages};
use crate::{
    ledger::Ledger,
    planner::{Given, is_runnable},
};

#[derive(Default)]
pub(super) struct Claims {
    /// Every resource that has held each identity. The ledger says which still do.
    holders: HashMap<String, BTreeSet<(Key, String)>>,
    /// The resource that has declared each identity in this run.
    declared: HashMap<String, (Key, String)>,
    /// Units whose records are in a runner's hands, and those of them that wait for another.
    pub running: HashSet<Key>,
    waiting: HashSet<Key>,
}

impl Claims {
    pub(super) fn new(ledger: &Ledger) -> Claims {
        let mut claims = Claims::default();
        for (key, record) in ledger.records() {
            for (slot, identity) in record.resources.iter().filter_map(|(slot, it)| Some((slot, it.identity()?))) {
                claims.note(identity, key, slot);
            }
        }
        claims
    }

    fn note(&mut self, identity: &str, key: &Key, slot: &Slot) {
        self.holders.entry(identity.to_owned()).or_default().insert((key.clone(), slot.name.clone()));
    }
}

impl Pages {
    fn holders(&self, identity: &str) -> Vec<(Key, Slot)> {
        let mut holders = Vec::new();
        for (key, name) in self.claims.holders.get(identity).into_iter().flatten() {
            let Some(record) = self.ledger.record(key) else { continue };
            let current = record.resources.get_key_value(&Slot::current(name));
            let slots = current.into_iter().chain(record.retired().filter(|(slot, _)| slot.name == *name));
            let holding = slots.filter(|(_, resource)| resource.identity() == Some(identity));
            holders.extend(holding.map(|(slot, _)| (key.clone(), slot.clone())));
        }
        holders
    }

    /// Folds an entry in. One that records a claimed object releases it, in the same commit, from any other unit.
    pub(super) fn apply(&mut self, key: &Key, entry: Entry) -> Result<(), BadTransition> {
        let slot = entry.slots().last().map(|slot| (*slot).clone());
        let takes = matches!(entry, Entry::Resource(_, Event::Taken(..) | Event::IntendCreate(_)));
        self.ledger.apply(key, entry)?;
        let resource = slot.as_ref().and_then(|slot| self.ledger.record(key)?.resources.get(slot));
        let (Some(slot), Some(identity)) = (&slot, resource.and_then(|it| it.identity()).map(str::to_owned)) else {
            return Ok(());
        };
        self.claims.note(&identity, key, slot);
        for (holder, slot) in if takes { self.holders(&identity) } else { Vec::new() } {
            if holder != *key {
                self.ledger.apply(&holder, Entry::Resource(slot, Event::Released))?;
            }
        }
        Ok(())
    }
}

impl Run {
    pub(super) async fn claim(&self, key: &Key, resource: &str, identity: &str) -> Claim {
        loop {
            let a_turn_ends = self.turn_ended.notified();
            if let Some(claim) = self.try_claim(key, resource, identity) {
                return claim;
            }
            a_turn_ends.await;
        }
    }

    /// `None` while the holder is running: it may be about to let go.
    fn try_claim(&self, key: &Key, resource: &str, identity: &str) -> Option<Claim> {
        let mut pages = self.book.pages();
        pages.claims.waiting.remove(key);
        let is_me = |other: &Key, name: &str| other == key && name == resource;
        if let Some((other, name)) = pages.claims.declared.get(identity).filter(|(other, name)| !is_me(other, name)) {
            return Some(Claim::Declared(format!("{name} of {other}")));
        }
        let mut holders = pages.holders(identity);
        // A record that holds it already needs nobody's leave, and a unit takes back what it has retired by itself.
        if holders.iter().any(|(other, slot)| is_me(other, &slot.name) && !slot.is_retired()) {
            holders.clear();
        }
        let holder = holders.into_iter().find(|(other, slot)| other != key || !slot.is_retired());
        let claim = match holder {
            None => Claim::Free,
            Some((other, slot)) => {
                let name = format!("{} of {other}", slot.name);
                if other == *key || pages.claims.waiting.contains(&other) {
                    Claim::InUse(name)
                } else if pages.claims.running.contains(&other) {
                    pages.claims.waiting.insert(key.clone());
                    return None;
                } else if slot.is_retired() || self.selection.remove.contains(&other) {
                    Claim::Leaving(name)
                } else if self.is_current(&pages.ledger, &other) {
                    Claim::Declared(name)
                } else {
                    Claim::Held(name)
                }
            }
        };
        if !matches!(claim, Claim::InUse(_) | Claim::Declared(_)) {
            pages.claims.declared.insert(identity.to_owned(), (key.clone(), resource.to_owned()));
        }
        Some(claim)
    }

    fn is_current(&self, ledger: &Ledger, key: &Key) -> bool {
        let node = self.declared.graph.nodes.get(key);
        node.and_then(|node| Some((node, node.unit()?)))
            .is_some_and(|(node, unit)| !is_runnable(&self.declared.assess(ledger, node, unit, &Given::new()).0))
    }
}
