//! One edit that says what it was based on, and the one that takes it back.

use std::collections::{BTreeSet, HashSet};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json, json};
use wirebay_library::{Blueprint, Digest};

use super::{
    draft::Draft,
    identities::Identities,
    records_and_secrets::{Move, top},
    rules::wires,
};
use crate::{
    Error, ErrorCode,
    model::{Added, Changes, Delta, Edit, EditRequest, InstanceIdentity, Rename},
    ports::project::{BlueprintChange, ChangedBlueprint, Hunk, InstanceEdit},
};

/// As JSON, it is the text that undoes an edit. A browser could change the numbers in anything but text.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(in crate::project) struct Step {
    /// It comes first, so the changes have the new id.
    pub rename: Option<Rename>,
    pub changes: Changes,
    /// The keys whose records and secrets go to others.
    pub moves: Vec<Move>,
    /// The instances that its ids stand for.
    #[serde(default)]
    pub identities: IndexMap<String, InstanceIdentity>,
    /// Present in an undo, whose values are as they are written.
    pub undoes: Option<Undone>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(in crate::project) struct Undone {
    /// Of the blueprint that the edit has left.
    pub revision: Digest,
    pub hunks: Vec<Hunk>,
    /// The instances that it has removed, and that had no records and no secrets.
    pub bare: BTreeSet<String>,
    /// By project, the hunks for the files that extend this one.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub environments: IndexMap<String, Vec<Hunk>>,
}

impl Undone {
    pub(super) fn of(changed: &ChangedBlueprint) -> Undone {
        Undone {
            revision: changed.blueprint.revision.clone(),
            hunks: changed.undo_hunks(),
            bare: BTreeSet::new(),
            environments: changed.environments.clone(),
        }
    }
}

impl TryFrom<EditRequest> for Step {
    type Error = Error;

    fn try_from(EditRequest { edit, identities, .. }: EditRequest) -> Result<Step, Error> {
        match edit {
            Edit::Change(changes) => Ok(Step { changes, identities, ..Step::default() }),
            Edit::Rename(rename) => {
                let moves = vec![(rename.from.as_str().into(), rename.to.as_str().into())];
                Ok(Step { rename: Some(rename), moves, identities, ..Step::default() })
            }
            Edit::Undo(text) => serde_json::from_str(&text).map_err(|_| {
                Error::new(ErrorCode::Invalid, "`undo` is not one that this version of Wirebay has given")
            }),
        }
    }
}

impl Step {
    /// Whether it has to do with records or secrets.
    pub(super) fn adds_or_moves(&self) -> bool {
        !self.moves.is_empty() || self.changes.instances.values().any(|it| it.before.is_none() || it.after.is_none())
    }

    pub(super) fn adds(&self, id: &str) -> bool {
        self.changes.instances.get(id).is_some_and(|it| it.before.is_none())
    }

    /// The step that leads from `new` back to `old`, after `change` has been written for `step`.
    pub(super) fn back(
        old: &Blueprint,
        new: &Blueprint,
        change: &BlueprintChange,
        step: &Step,
        undone: Undone,
        [before, after]: [&Identities; 2],
    ) -> Step {
        let rename = change.renamed.clone().map(|(to, from)| Rename { from, to });
        let mut draft = Draft::of(new);
        rename.iter().for_each(|Rename { from, to }| draft.rename(from, to));
        let ids = change.edits.iter().map(|edit| match edit {
            InstanceEdit::Add(instance) => &instance.id,
            InstanceEdit::Change { after, .. } => &after.id,
            InstanceEdit::Remove { id } => id,
        });
        let instances = ids
            .chain(draft.touched())
            .filter_map(|id| Some((id.clone(), delta(draft.get(id), old.instances.get(id))?)));
        let [frames, notes] = [0, 1].map(|at| {
            let [now, was] = [new, old].map(|it| it.annotations.sections()[at].1);
            let ids = now.keys().chain(was.keys()).filter(|_| change.annotations.is_some());
            ids.filter_map(|id| Some((id.clone(), delta(now.get(id), was.get(id))?))).collect::<IndexMap<_, _>>()
        });
        let changes = Changes {
            instances: instances.collect(),
            frames,
            notes,
            added: Added::Restored,
            cut: step.changes.cut.clone(),
            ..Changes::default()
        };
        let moves: Vec<Move> = step.moves.iter().map(|(from, to)| (to.clone(), from.clone())).collect();
        let mut named: HashSet<_> = moves.iter().map(|(from, _)| top(from)).collect();
        if moves.is_empty() {
            let sides = changes.instances.keys().flat_map(|id| [old, new].map(|it| it.instances.get(id))).flatten();
            named.extend(sides.flat_map(|it| wires(it).map(|wire| wire.from).chain([&*it.id])));
        }
        let comes_back = |id: &str| changes.instances.get(id).is_some_and(|it| it.before.is_none());
        let mut identities = before.of(old, comes_back);
        identities.extend(after.of(new, |id| named.contains(id)));
        Step { rename, changes, moves, identities, undoes: Some(undone) }
    }
}

/// With only the fields that differ. `None` if none does.
pub(in crate::project) fn delta<T: Serialize + PartialEq>(before: Option<&T>, after: Option<&T>) -> Option<Delta> {
    if before == after {
        return None;
    }
    let [mut before, mut after] = [before, after].map(|it| it.map(fields));
    if let Some((before, after)) = before.as_mut().zip(after.as_mut()) {
        before.retain(|name, value| after.get(name) != Some(value) || after.shift_remove(name).is_none());
    }
    Some(Delta { before, after })
}

pub(super) fn fields(entry: &impl Serialize) -> Map<String, Json> {
    let Json::Object(mut fields) = json!(entry) else { return Map::new() };
    fields.shift_remove("id");
    fields
}

impl Delta {
    /// What the sender saw and what it wants, with the fields that it says nothing of as they are in `current`.
    pub(super) fn sides(&self, current: &impl Serialize) -> [Json; 2] {
        let names = |name: &String| [&self.before, &self.after].into_iter().flatten().any(|it| it.contains_key(name));
        let mut rest = if self.after.is_some() { fields(current) } else { Map::new() };
        rest.retain(|name, _| !names(name));
        [&self.before, &self.after]
            .map(|side| rest.clone().into_iter().chain(side.clone().unwrap_or_default()).collect())
    }
}
