//! Claims on identities, such as a file's path. No two records may hold the same identity.

use std::collections::{BTreeSet, HashMap, HashSet};

use wirebay_library::Key;
use wirebay_runner::{BadTransition, Claim, Entry, Event, Identity, Mode, Slot};

use super::{PendingState, Run};
use crate::{
    ledger::Ledger,
    planner::{Answers, is_runnable},
};

#[derive(Default)]
pub(super) struct Claims {
    /// Every resource that has held each identity. The ledger says which still do.
    holders: HashMap<String, BTreeSet<(Key, String)>>,
    /// The resource that has declared each identity in a running operation.
    declared: HashMap<String, (Key, String)>,
    /// For each resource that has claimed what another unit holds: that unit, and when it gives it up.
    handovers: HashMap<(Key, String), (Key, Handover)>,
    /// Each record that has been taken over: its unit and its identity, with the unit and the resource that have it now.
    pub handed_over: Vec<((Key, String), (Key, String))>,
    /// The units that hold an identity which some resource has claimed.
    pub met: BTreeSet<Key>,
    /// Units that have a job running.
    pub running: HashSet<Key>,
    /// Resources whose claim waits for a running unit.
    waiting: HashSet<(Key, String)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Handover {
    Always,
    ToAdoption,
}

impl Claims {
    pub(super) fn new(ledger: &Ledger) -> Claims {
        let mut claims = Claims::default();
        claims.index(ledger);
        claims
    }

    pub(super) fn index(&mut self, ledger: &Ledger) {
        for (key, record) in ledger.records() {
            let resources = record.resources.iter().chain(&record.head.gone);
            for (slot, identity) in resources.filter_map(|(slot, it)| Some((slot, it.identity()?))) {
                self.note(identity, key, slot);
            }
        }
    }

    fn note(&mut self, identity: &str, key: &Key, slot: &Slot) {
        self.holders.entry(identity.to_owned()).or_default().insert((key.clone(), slot.name.clone()));
    }
}

impl PendingState {
    /// Drops the claims of all units that no other run holds.
    pub(super) fn forget_claims(&mut self) {
        let PendingState { claims, locks, run, .. } = self;
        let is_kept = |key: &Key| locks.is_held_by_another(*run, key);
        claims.declared.retain(|_, (key, _)| is_kept(key));
        claims.handovers.retain(|(key, _), _| is_kept(key));
        claims.waiting.retain(|(key, _)| is_kept(key));
        claims.running.retain(is_kept);
        claims.handed_over.clear();
        claims.met.clear();
    }

    fn holders(&self, identity: &str) -> Vec<(Key, Slot)> {
        let mut holders = Vec::new();
        for (key, name) in self.claims.holders.get(identity).into_iter().flatten() {
            let slots = self.ledger.record(key).into_iter().flat_map(|record| record.named(name));
            let holding = slots.filter(|(_, resource)| resource.identity() == Some(identity));
            holders.extend(holding.map(|(slot, _)| (key.clone(), slot.clone())));
        }
        holders
    }

    /// Applies a journal entry. If it records a claimed object, the former holder's record is released in the same commit.
    pub(super) fn apply(&mut self, key: &Key, entry: Entry) -> Result<(), BadTransition> {
        let slot = entry.slots().last().map(|slot| (*slot).clone());
        let taking = match &entry {
            Entry::Resource(_, Event::Taken(..)) => Some(Handover::ToAdoption),
            Entry::Resource(_, Event::IntendCreate(_)) => Some(Handover::Always),
            _ => None,
        };
        if let Entry::Resource(slot, Event::Deleted) = &entry {
            let deleted = self.ledger.record(key).and_then(|record| record.resources.get(slot)?.identity());
            self.touched.vacated.extend(deleted.map(str::to_owned));
        }
        self.note_rechecks(key, &entry);
        super::sharing::keep_former_uses(&mut self.ledger, key, &entry);
        self.hand_over(key, &entry)?;
        self.track_planned_deletes(key, &entry);
        self.track_ids(key, &entry);
        self.ledger.apply(key, entry)?;
        let resource = slot.as_ref().and_then(|slot| self.ledger.record(key)?.resources.get(slot));
        let (Some(slot), Some(identity)) = (slot, resource.and_then(|it| it.identity()).map(str::to_owned)) else {
            return Ok(());
        };
        self.claims.note(&identity, key, &slot);
        if taking.is_some() {
            self.forget_gone(&identity, key, &slot)?;
        }
        if let Some(taking) = taking
            && let Some((holder, when)) = self.claims.handovers.remove(&(key.clone(), slot.name.clone()))
            && (when == Handover::Always || when == taking)
        {
            for (_, old) in self.holders(&identity).into_iter().filter(|(other, _)| *other == holder) {
                if taking == Handover::ToAdoption {
                    self.planned_deletes.hand_over((&holder, &old), (key, &slot));
                    self.claims
                        .handed_over
                        .push(((holder.clone(), identity.clone()), (key.clone(), slot.name.clone())));
                }
                self.ledger.hand_over((&holder, old), key)?;
            }
        }
        Ok(())
    }

    /// Drops the `gone` records with this identity, so that a later read cannot revive them for an object that has a new owner.
    fn forget_gone(&mut self, identity: &str, key: &Key, slot: &Slot) -> Result<(), BadTransition> {
        let units = self.claims.holders.get(identity).into_iter().flatten().map(|(other, _)| other);
        let units = units.filter_map(|other| Some((other, &self.ledger.record(other)?.head.gone)));
        let gone = units.flat_map(|(other, gone)| gone.iter().map(move |(slot, it)| (other, slot, it)));
        let gone = gone.filter(|(other, old, it)| it.identity() == Some(identity) && (*other, *old) != (key, slot));
        let gone: Vec<_> = gone.map(|(other, slot, _)| (other.clone(), slot.clone())).collect();
        gone.into_iter().try_for_each(|(other, slot)| self.ledger.apply(&other, Entry::Forgotten(slot)))
    }
}

impl Run {
    pub(super) async fn claim(&self, key: &Key, resource: &str, identity: &Identity) -> Claim {
        loop {
            let job_ended = self.writer.shared.job_ended.notified();
            if let Some(claim) = self.try_claim(key, resource, identity) {
                return claim;
            }
            job_ended.await;
        }
    }

    /// `None` if the claim has to wait for the holder's job, which may release the identity. No claim waits for a unit that
    /// itself waits, so there is no deadlock.
    fn try_claim(&self, key: &Key, resource: &str, identity: &Identity) -> Option<Claim> {
        let (Some(text), exclusive) = (identity.text.as_str(), identity.exclusive) else { return Some(Claim::Free) };
        let me = (key.clone(), resource.to_owned());
        let mut pending = self.writer.pending();
        pending.claims.waiting.remove(&me);
        let is_waiting =
            |pending: &PendingState, unit: &Key| pending.claims.waiting.iter().any(|(waiting, _)| waiting == unit);
        match pending.claims.declared.get(text).filter(|other| **other != me) {
            Some((other, name)) if exclusive => return Some(Claim::Declared(format!("{name} of {other}"))),
            // Resources with the same likeness run one after the other, so that the second finds what the first has made.
            Some((other, _))
                if other != key && pending.claims.running.contains(other) && !is_waiting(&pending, other) =>
            {
                pending.claims.waiting.insert(me);
                return None;
            }
            _ => {}
        }
        let mut holders = pending.holders(text);
        // There is no conflict if the resource already holds the identity, or if the holder is a retired record of its own
        // unit.
        if holders.contains(&(key.clone(), Slot::current(resource))) {
            holders.clear();
        }
        let holder = holders.into_iter().find(|(other, slot)| other != key || (exclusive && !slot.is_retired()));
        let recreated = self.selection.recreation.as_ref().is_some_and(|(_, keys)| keys.contains(key));
        let vacated = pending.touched.vacated.contains(text) || (self.mode != Mode::Apply && recreated && !exclusive);
        let mut claim = if vacated { Claim::Vacated } else { Claim::Free };
        if let Some((other, slot)) = holder {
            pending.claims.met.insert(other.clone());
            let name = format!("{} of {other}", slot.name);
            let leaving = slot.is_retired() || self.selection.remove.contains(&other);
            let running = !leaving && other != *key && pending.claims.running.contains(&other);
            let declared = !leaving && self.declared.graph.unit(&other).is_some();
            let guarded = self.is_guarded(&pending.ledger, &other, &slot);
            let is_current = declared && self.is_current(&pending.ledger, &other);
            // With `adopt` the object is wanted as it is, so there is no waiting for its holder to delete it.
            let may_move =
                !leaving && !guarded && !is_current && !self.request.options.adopt && self.awaits_update(&other);
            let tainted =
                pending.ledger.record(&other).and_then(|it| it.resources.get(&slot)).is_some_and(|it| it.spec.tainted);
            let is_foreign = || Claim::InUse(format!("{name}, which another operation needs"));
            claim = match () {
                () if pending.is_held_by_another(&other) => is_foreign(),
                () if running && !is_waiting(&pending, &other) => {
                    pending.claims.waiting.insert(me);
                    return None;
                }
                () if may_move => Claim::Pending(name),
                () if running || other == *key => Claim::InUse(name),
                () if is_current && exclusive => Claim::Declared(name),
                () if guarded => Claim::InUse(format!("the protected {name}")),
                () if !pending.hold(&other) => is_foreign(),
                () if leaving => Claim::Leaving { holder: name, tainted },
                () => Claim::Held { holder: name, tainted },
            };
            let when = if declared && !exclusive { Handover::ToAdoption } else { Handover::Always };
            pending
                .claims
                .handovers
                .extend((!may_move || self.mode == Mode::Apply).then(|| (me.clone(), (other, when))));
        }
        if !matches!(claim, Claim::InUse(_) | Claim::Declared(_)) {
            pending.claims.declared.insert(text.to_owned(), me);
        }
        Some(claim)
    }

    fn is_guarded(&self, ledger: &Ledger, key: &Key, slot: &Slot) -> bool {
        let Some(record) = ledger.record(key) else { return false };
        let protected = record.resources.get(slot).is_some_and(|resource| resource.spec.guard.protect);
        protected || self.declared.is_protected(key, Some(record))
    }

    pub(super) fn is_current(&self, ledger: &Ledger, key: &Key) -> bool {
        let node = self.declared.graph.nodes.get(key);
        node.and_then(|node| Some((node, node.unit()?))).is_some_and(|(node, unit)| {
            !is_runnable(&self.declared.check_outdated(ledger, node, unit, &Answers::new()).0)
        })
    }
}
