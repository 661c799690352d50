//! What the operator remembers of the latest edits.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
};

use wirebay_library::{Blueprint, Key};

use super::{holdings::Holdings, rules::wires};
use crate::{
    Error,
    backends::project::{ChangedBlueprint, InstanceEdit},
    ledger::{Ledger, Removal},
    operator::{ProjectOperator, situation::Situation},
    wire::{EditResult, Rename},
};

/// How many answers and changes of id are remembered.
const REMEMBERED: usize = 64;
/// Each instance of one removal would keep the lines of all, so those of a larger one keep none.
const REMOVED_WITH_LINES: usize = 20;

#[derive(Default)]
pub(in crate::operator) struct EditHistory {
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
    pub(in crate::operator) fn removals(&self, ledger: &Ledger) -> Vec<(Key, Arc<Removal>)> {
        let unwritten = self.removals.iter().map(|(id, (removal, _))| (id, removal));
        unwritten.chain(ledger.removals()).map(|(id, removal)| (id.clone(), removal.clone())).collect()
    }

    /// `moved` tells the instances that have only gone to another key.
    pub(super) fn note_removals(
        &mut self,
        (old, edits, changed): (&Blueprint, &[InstanceEdit], &ChangedBlueprint),
        holdings: &Holdings,
        moved: impl Fn(&str) -> bool,
    ) {
        self.removals.retain(|_, (removal, _)| !changed.blueprint.instances.contains_key(&removal.instance.id));
        self.renames.retain(|it| !changed.blueprint.instances.contains_key(&it.from));
        let mut removed = BTreeMap::new();
        for edit in edits {
            if let InstanceEdit::Remove { id } = edit
                && !moved(id)
            {
                removed.insert(id.as_str(), Vec::new());
            }
        }
        for user in old.instances.values().filter(|_| !removed.is_empty()).collect::<Vec<_>>() {
            for wire in wires(user) {
                removed
                    .get_mut(wire.from)
                    .filter(|users| users.last() != Some(user))
                    .into_iter()
                    .for_each(|it| it.push(user.clone()));
            }
        }
        let hunks = if (1..=REMOVED_WITH_LINES).contains(&removed.len()) { changed.way_back() } else { Vec::new() };
        for (id, users) in removed {
            let (removal, deployed) = (
                Removal { instance: old.instances[id].clone(), users, hunks: hunks.clone() },
                holdings.deployed_as(id),
            );
            self.removals.insert(deployed.unwrap_or(id).into(), (Arc::new(removal), deployed.is_some()));
        }
    }
}

impl ProjectOperator {
    /// Lets the removals of deployed instances outlast the process. While state cannot be written, they wait for a later call.
    pub(in crate::operator) async fn write_removals(&self) {
        let due = |history: &EditHistory| -> Vec<_> {
            history.removals.iter().filter(|(_, it)| it.1).map(|(id, it)| (id.clone(), it.0.clone())).collect()
        };
        let due = due(&self.edit_history.lock());
        if due.is_empty() || self.live.lock().board.operation().is_some() {
            return;
        }
        let keep = |ledger: &mut Ledger| due.iter().for_each(|(id, it)| ledger.keep_removal(id.clone(), it.clone()));
        if self.write_stored(keep).await.is_ok() {
            let removals = &mut self.edit_history.lock().removals;
            removals.retain(|_, (removal, _)| !due.iter().any(|(_, it)| Arc::ptr_eq(it, removal)));
        }
    }

    /// Changes the ledger as it is stored, with no `movedFrom` carried out.
    pub(super) async fn write_stored(&self, change: impl FnOnce(&mut Ledger)) -> Result<(), Error> {
        let hold = self.hold().await?;
        let Situation { mut stored, .. } = self.sync().await?;
        let mut ledger = Ledger::clone(&stored.ledger);
        change(&mut ledger);
        self.open_book(hold, &mut stored, ledger).await?.commit().await?;
        self.sync().await.map(drop)
    }
}
