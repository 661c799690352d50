//! What the operator remembers of the latest edits.

use std::{
    collections::{BTreeMap, HashSet, VecDeque},
    sync::Arc,
};

use wirebay_library::{Blueprint, Key};

use super::{
    holdings::{Holdings, top},
    step::Step,
};
use crate::{
    Error,
    ledger::{Ledger, LostWire, Removal},
    model::{EditResult, Rename},
    ports::project::{ChangedBlueprint, InstanceEdit},
    project::{ProjectOperator, snapshot::ProjectSnapshot},
};

/// How many answers and changes of id are remembered.
const REMEMBERED: usize = 64;
/// Each instance of one removal would keep the lines of all, so of a larger one only the first keeps them.
const REMOVED_WITH_LINES: usize = 20;

#[derive(Default)]
pub(in crate::project) struct EditHistory {
    answers: VecDeque<(String, EditResult)>,
    pub(super) renames: Vec<Rename>,
    /// Those that state does not hold, by the id under which each is deployed, with whether it is.
    removals: BTreeMap<Key, (Arc<Removal>, bool)>,
}

impl EditHistory {
    pub(super) fn answer_to(&self, id: &str) -> Option<EditResult> {
        self.answers.iter().find(|(known, _)| known == id).map(|(_, result)| result.clone())
    }

    pub(super) fn note_answer(&mut self, id: &str, result: &EditResult) {
        self.answers.truncate(REMEMBERED);
        self.answers.push_front((id.to_owned(), result.clone()));
    }

    pub(super) fn note_rename(&mut self, rename: Rename) {
        self.renames.drain(..self.renames.len().saturating_sub(REMEMBERED));
        self.renames.push(rename);
    }

    /// The newest first.
    pub(in crate::project) fn removals(&self, ledger: &Ledger) -> Vec<(Key, Arc<Removal>)> {
        let unwritten = self.removals.iter().map(|(id, (removal, _))| (id, removal));
        unwritten.chain(ledger.removals()).map(|(id, removal)| (id.clone(), removal.clone())).collect()
    }

    /// An instance that `step` moves to another key is neither removed nor added.
    pub(super) fn note_removals(
        &mut self,
        (old, edits, changed): (&Blueprint, &[InstanceEdit], &ChangedBlueprint),
        holdings: &Holdings,
        step: &Step,
    ) {
        let moved: HashSet<_> = step.moves.iter().flat_map(|(from, to)| [top(from), top(to)]).collect();
        let mut removed = Vec::new();
        for edit in edits {
            match edit {
                InstanceEdit::Remove { id } if !moved.contains(id.as_str()) => removed.push(id.as_str()),
                InstanceEdit::Add(new) if !moved.contains(new.id.as_str()) => _ = self.removals.remove(new.id.as_str()),
                _ => {}
            }
        }
        self.renames.retain(|it| !changed.blueprint.instances.contains_key(&it.from));
        if removed.is_empty() {
            return;
        }
        let (mut hunks, is_large) = (changed.undo_hunks(), removed.len() > REMOVED_WITH_LINES);
        for (id, wires) in LostWire::between(removed, old.instances.values()) {
            let hunks = if is_large { std::mem::take(&mut hunks) } else { hunks.clone() };
            let removal = Removal {
                instance: old.instances[id].clone(),
                wires,
                hunks,
                was_bare: holdings.secrets.is_some() && !holdings.belong_to(id),
                cut: step.changes.cut.clone(),
            };
            let deployed = holdings.deployed_as(id);
            self.removals.insert(deployed.unwrap_or(id).into(), (Arc::new(removal), deployed.is_some()));
        }
    }
}

impl ProjectOperator {
    /// Keeps in state the removals of today's orphans, and no others. While state cannot be written, they wait for a later call.
    pub(in crate::project) async fn write_removals(&self) {
        let due: Vec<_> = {
            let (live, mut history) = (self.live.lock(), self.edit_history.lock());
            if live.projection.operation().is_some() || live.view.declared.fault.is_some() {
                return;
            }
            let is_orphan = |id: &Key| live.projection.instance(id).is_some_and(|state| state.orphaned);
            history.removals.retain(|id, (_, is_deployed)| !*is_deployed || is_orphan(id));
            let new = history.removals.iter().filter(|(_, it)| it.1).map(|(id, it)| (id.clone(), Some(it.0.clone())));
            live.view
                .ledger
                .removals()
                .filter(|(id, _)| !is_orphan(id))
                .map(|(id, _)| (id.clone(), None))
                .chain(new)
                .collect()
        };
        let write = |ledger: &mut Ledger| due.iter().for_each(|(id, it)| ledger.set_removal(id.clone(), it.clone()));
        if !due.is_empty() && self.write_stored(write).await.is_ok() {
            let removals = &mut self.edit_history.lock().removals;
            for (id, written) in due {
                if removals.get(&id).zip(written).is_some_and(|(now, written)| Arc::ptr_eq(&now.0, &written)) {
                    removals.remove(&id);
                }
            }
        }
    }

    /// Changes the ledger as it is stored, with no `movedFrom` carried out.
    pub(super) async fn write_stored(&self, change: impl FnOnce(&mut Ledger)) -> Result<(), Error> {
        let lease = self.lease().await?;
        let ProjectSnapshot { mut stored, .. } = self.sync().await?;
        let mut ledger = Ledger::clone(&stored.ledger);
        change(&mut ledger);
        self.open_writer(lease, &mut stored, ledger).await?.commit().await?;
        self.sync().await.map(drop)
    }
}
