//! Renames an object ahead of its unit's update, when another unit needs its old name first.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use wirebay_library::Key;
use wirebay_runner::{Collision, Renaming, Slot, Task, Wait};

use super::{Run, schedule::StepResult};
use crate::planner::{GraphStep, RecordId, StepGraph};

/// The second try is for a new name that has come free since the first.
const MAX_ATTEMPTS: usize = 2;

/// The tries to rename one object early.
#[derive(Clone, Default)]
pub(super) struct EarlyRename {
    count: usize,
    /// The collision that the last attempt ran into.
    collision: Option<Collision>,
}

impl Run {
    /// The next steps toward freeing a parked unit's names. If a holder's new name is taken too, that one is freed first.
    pub(super) fn early_renames(&self, key: &Key) -> Option<StepGraph> {
        let mut wanted: Vec<_> = self.collisions(key).into_iter().map(|it| (self.holders_of(key, &it), it)).collect();
        let (mut seen, mut renames) = (BTreeSet::new(), BTreeMap::<Key, BTreeMap<_, _>>::new());
        while let Some((holders, collision)) = wanted.pop() {
            for holder in holders.into_iter().filter(|holder| seen.insert(holder.clone())) {
                let Some(changed) = self.settings_that_free(&holder, &collision) else { continue };
                let tried = self.renames.lock().get(&holder).cloned().unwrap_or_default();
                let next = tried.collision.map(|it| (self.holders_anywhere(&holder.0, &it), it));
                match next.filter(|(holders, _)| !holders.is_empty()) {
                    Some((holders, next)) => match self.deletes_freeing(&holder.0, &next, holders.clone(), true) {
                        Some(deletes) => return Some(deletes),
                        None => wanted.push((holders, next)),
                    },
                    None if tried.count < MAX_ATTEMPTS => {
                        drop(renames.entry(holder.0).or_default().insert(holder.1, changed))
                    }
                    None => {}
                }
            }
        }
        let steps: Vec<_> = renames.into_iter().map(|(unit, renames)| GraphStep::Rename(unit, renames)).collect();
        (!steps.is_empty()).then(|| StepGraph { followers: vec![Vec::new(); steps.len()], steps })
    }

    /// The planned settings that make a holder release the name. `None` unless its own update is still to come.
    fn settings_that_free(&self, (unit, slot): &RecordId, collision: &Collision) -> Option<Renaming> {
        let has_tried = self.collisions(unit).iter().any(|it| it.resource == slot.name);
        let may_run = self.awaits_update(unit) && !self.is_gated(unit);
        if has_tried || slot.is_retired() || !may_run || self.stopped_upstream(unit).is_some() {
            return None;
        }
        let record = self.record(unit);
        let (holder, mut planned) = (record.resources.get(slot)?, self.preflight.renames.get(unit)?.iter());
        let rename = planned.find(|it| it.resource == slot.name && holder.id() == Some(&it.id))?;
        let is_in_the_way = holder.spec.shares_place_with(&collision.wanted);
        rename.freeing(&holder.spec, collision).filter(|_| is_in_the_way)
    }

    pub(super) async fn execute_rename(self: Arc<Self>, key: Key, renames: BTreeMap<Slot, Renaming>) -> StepResult {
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
        self.state.lock().changed.insert(key.clone());
        if let Err(result) = self.end_unless_done(&key, report) {
            return result;
        }
        self.show_waiting(&key, "it makes way for a name, and waits for its own update");
        StepResult::Done
    }
}
