//! What the operator remembers of the latest edits.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque},
    sync::Arc,
};

use wirebay_library::{Blueprint, Key};

use super::{
    identities::Identities,
    lost_wires::with_all_wires,
    records_and_secrets::{Holdings, top},
    step::Step,
};
use crate::{
    Error,
    ledger::{Ledger, Removal},
    model::{EditResult, Rename},
    ports::project::{ChangedBlueprint, InstanceEdit},
    project::ProjectOperator,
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
    /// The keys of the removals in state whose instances are back. They are not written while an operation runs.
    returned: HashSet<Key>,
    pub(super) identities: Identities,
}

impl EditHistory {
    pub(super) fn answer_to(&self, id: &str) -> Option<EditResult> {
        self.answers.iter().find(|(known, _)| known == id).map(|(_, result)| result.clone())
    }

    pub(super) fn note_answer(&mut self, id: &str, result: &EditResult) {
        self.answers.truncate(REMEMBERED);
        self.answers.push_front((id.to_owned(), result.clone()));
    }

    pub(super) fn note_rename(&mut self, ledger: &Ledger, rename: Rename) {
        self.identities.note_rename(&rename.from, &rename.to);
        self.update_removals(ledger, |it| it.after_rename(&rename.from, &rename.to));
        self.renames.drain(..self.renames.len().saturating_sub(REMEMBERED));
        self.renames.push(rename);
    }

    /// Those that state does not hold come first.
    pub(in crate::project) fn removals(&self, ledger: &Ledger) -> Vec<(Key, Arc<Removal>)> {
        let unwritten = self.removals.iter().map(|(id, (removal, _))| (id, removal));
        let written =
            ledger.removals().filter(|(id, _)| !self.removals.contains_key(*id) && !self.returned.contains(*id));
        unwritten.chain(written).map(|(id, removal)| (id.clone(), removal.clone())).collect()
    }

    /// `update` gives `None` for one that stays as it is.
    fn update_removals(&mut self, ledger: &Ledger, update: impl Fn(&Removal) -> Option<Removal>) {
        for (id, removal) in self.removals(ledger) {
            if let Some(updated) = update(&removal) {
                let is_deployed = self.removals.get(&id).is_none_or(|it| it.1);
                self.removals.insert(id, (Arc::new(updated), is_deployed));
            }
        }
    }

    /// `returned` has the id of each removed instance that is back, by the one that it had.
    pub(super) fn note_returns(&mut self, ledger: &Ledger, returned: &HashMap<String, String>) {
        for (id, _) in self.removals(ledger).into_iter().filter(|(_, it)| returned.contains_key(&it.instance.id)) {
            self.removals.remove(&id);
            self.returned.insert(id);
        }
        self.update_removals(ledger, |it| it.after_return(returned));
    }

    /// An instance that `step` moves to another key is neither removed nor added.
    pub(super) fn note_removals(
        &mut self,
        (old, edits, changed): (&Blueprint, &[InstanceEdit], &ChangedBlueprint),
        holdings: &Holdings,
        step: &Step,
    ) {
        let moved: HashSet<_> = step.moves.iter().flat_map(|(from, to)| [top(from), top(to)]).collect();
        let mut removed = BTreeSet::new();
        for edit in edits {
            match edit {
                InstanceEdit::Remove { id } if !moved.contains(id.as_str()) => _ = removed.insert(id.as_str()),
                // One that was cut can still be pasted, under another id.
                InstanceEdit::Add(new)
                    if !moved.contains(new.id.as_str())
                        && self.removals.get(new.id.as_str()).is_some_and(|it| it.0.cut.is_none()) =>
                {
                    self.removals.remove(new.id.as_str());
                }
                _ => {}
            }
        }
        self.renames.retain(|it| !changed.blueprint.instances.contains_key(&it.from));
        if removed.is_empty() {
            return;
        }
        let (mut hunks, is_large) = (changed.undo_hunks(), removed.len() > REMOVED_WITH_LINES);
        let earlier: Vec<_> = self.removals(holdings.ledger).into_iter().map(|(_, it)| it).collect();
        self.update_removals(holdings.ledger, |it| it.after_removal(&removed));
        for (instance, wires) in with_all_wires(old, &removed, &earlier) {
            let id = &instance.id.clone();
            let hunks = if is_large { std::mem::take(&mut hunks) } else { hunks.clone() };
            let mut removal = Removal {
                instance,
                wires,
                absent: BTreeMap::new(),
                hunks,
                was_bare: holdings.secrets.is_some() && !holdings.belong_to(id),
                cut: step.changes.cut.clone(),
            };
            let absent = removal.neighbours().filter(|id| !changed.blueprint.instances.contains_key(id));
            removal.absent = absent.map(|id| (id.to_owned(), id.to_owned())).collect();
            let deployed = holdings.deployed_as(id);
            let key = deployed.unwrap_or(id);
            self.returned.remove(key);
            self.removals.insert(key.into(), (Arc::new(removal), deployed.is_some()));
        }
    }
}

impl ProjectOperator {
    /// Keeps in state the removals of today's orphans, and no others. While state cannot be written, they wait for a later call.
    pub(in crate::project) async fn write_removals(&self) {
        let due: Vec<_> = {
            let (live, mut history) = (self.live.lock(), self.edit_history.lock());
            if live.projection.operations().next().is_some() || live.view.declared.fault.is_some() {
                return;
            }
            let is_orphan = |id: &Key| live.projection.instance(id).is_some_and(|state| state.orphaned);
            history.removals.retain(|id, (_, is_deployed)| !*is_deployed || is_orphan(id));
            history.returned.retain(|id| live.view.ledger.removals().any(|(written, _)| written == id));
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

    /// Changes the ledger as it is stored, with no `movedFrom` carried out. The instances' states are not recomputed.
    pub(super) async fn write_stored(&self, change: impl Fn(&mut Ledger)) -> Result<(), Error> {
        self.write_ledger(|_, ledger| {
            let mut ledger = ledger.clone();
            change(&mut ledger);
            Ok(ledger)
        })
        .await
    }
}
