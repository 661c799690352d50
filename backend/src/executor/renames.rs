//! An object that is to be renamed in place, in a unit that cannot get to it before its old name is wanted.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use wirebay_library::Key;
use wirebay_runner::{Collision, Renaming, Slot, Task, Wait};

use super::{Run, schedule::Turn};
use crate::planner::{GraphStep, RecordId, StepGraph};

/// The second try is for a new name that has come free since the first.
const MOST_TRIES: usize = 2;

/// The tries to rename one object early.
#[derive(Clone, Default)]
pub(super) struct EarlyRename {
    count: usize,
    /// What the last one met.
    collision: Option<Collision>,
}

impl Run {
    /// The steps that bring a parked unit nearer to one of its names. Where a new name is taken in turn, that is freed first.
    pub(super) fn early_renames(&self, key: &Key) -> Option<StepGraph> {
        let mut wanted: Vec<_> = self.collisions(key).into_iter().map(|it| (self.holders_of(key, &it), it)).collect();
        let (mut seen, mut renames) = (BTreeSet::new(), BTreeMap::<Key, BTreeMap<_, _>>::new());
        while let Some((holders, collision)) = wanted.pop() {
            for holder in holders.into_iter().filter(|holder| seen.insert(holder.clone())) {
                let Some(changed) = self.freeing(&holder, &collision) else { continue };
                let tried = self.renames.lock().get(&holder).cloned().unwrap_or_default();
                let next = tried.collision.map(|it| (self.holders_anywhere(&holder.0, &it), it));
                match next.filter(|(holders, _)| !holders.is_empty()) {
                    Some((holders, next)) => match self.deletes_freeing(&holder.0, &next, holders.clone(), true) {
                        Some(deletes) => return Some(deletes),
                        None => wanted.push((holders, next)),
                    },
                    None if tried.count < MOST_TRIES => {
                        drop(renames.entry(holder.0).or_default().insert(holder.1, changed))
                    }
                    None => {}
                }
            }
        }
        let steps: Vec<_> = renames.into_iter().map(|(unit, renames)| GraphStep::Rename(unit, renames)).collect();
        (!steps.is_empty()).then(|| StepGraph { followers: vec![Vec::new(); steps.len()], steps })
    }

    /// The planned settings by which a holder gives up the name, if its own update is still to get to it.
    fn freeing(&self, (unit, slot): &RecordId, collision: &Collision) -> Option<Renaming> {
        let has_tried = self.collisions(unit).iter().any(|it| it.resource == slot.name);
        if has_tried || slot.is_retired() || !self.awaits_update(unit) || self.stopped_upstream(unit).is_some() {
            return None;
        }
        let record = self.record(unit);
        let (holder, mut planned) = (record.resources.get(slot)?, self.preflight.renames.get(unit)?.iter());
        let rename = planned.find(|it| it.resource == slot.name && holder.id() == Some(&it.id))?;
        let is_in_the_way = holder.spec.shares_place_with(&collision.wanted);
        rename.freeing(&holder.spec, collision).filter(|_| is_in_the_way)
    }

    pub(super) async fn rename_turn(self: Arc<Self>, key: Key, renames: BTreeMap<Slot, Renaming>) -> Turn {
        let slots: Vec<_> = renames.keys().cloned().collect();
        let report = self.dispatch(&key, Task::Rename(renames)).await;
        for slot in slots {
            let collision = report.waits.iter().find_map(|wait| match wait {
                Wait::Name(collision) if collision.resource == slot.name => Some((**collision).clone()),
                _ => None,
            });
            let mut all = self.renames.lock();
            let tried = all.entry((key.clone(), slot)).or_default();
            *tried = EarlyRename { count: tried.count + 1, collision };
        }
        self.tally.lock().changed.insert(key.clone());
        if let Err(turn) = self.settle(&key, report) {
            return turn;
        }
        self.show_waiting(&key, "it makes way for a name, and waits for its own update");
        Turn::Done
    }
}
