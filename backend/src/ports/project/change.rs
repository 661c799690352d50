//! What a backend is asked to write, and what it has written.

use std::sync::Arc;

use indexmap::IndexMap;
use wirebay_library::{Annotations, Blueprint, Instance, MovedFrom, SecretRef, Value, ValuePath, Wires, decode};

use super::{Hunk, hunks};
use crate::{Error, ErrorCode};

#[derive(Clone, Debug, PartialEq)]
#[expect(clippy::large_enum_variant, reason = "edits are few and short-lived")]
pub enum InstanceEdit {
    Add(Instance),
    /// Only the fields in which the two differ are written.
    Change {
        before: Box<Instance>,
        after: Box<Instance>,
    },
    Remove {
        id: String,
    },
}

impl InstanceEdit {
    /// What the edits make of a blueprint's instances. Fails with `StaleEdit` if they were meant for others.
    pub fn apply_all(edits: &[InstanceEdit], blueprint: &Blueprint) -> Result<IndexMap<String, Instance>, Error> {
        let mut instances: IndexMap<&String, Option<&Instance>> =
            blueprint.instances.iter().map(|(id, instance)| (id, Some(instance))).collect();
        for edit in edits {
            let (id, fits) = match edit {
                InstanceEdit::Add(new) => (&new.id, instances.insert(&new.id, Some(new)).flatten().is_none()),
                InstanceEdit::Change { before, after } => {
                    (&after.id, instances.insert(&after.id, Some(after)).flatten() == Some(before))
                }
                InstanceEdit::Remove { id } => (id, instances.insert(id, None).flatten().is_some()),
            };
            if !fits {
                return Err(Error::new(ErrorCode::StaleEdit, format!("instance `{id}` is not as the edit expects it")));
            }
        }
        Ok(instances.into_iter().filter_map(|(id, instance)| Some((id.clone(), instance?.clone()))).collect())
    }
}

/// Edits, with hints on how to write them so that comments and layout survive.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct BlueprintChange {
    pub edits: Vec<InstanceEdit>,
    /// All frames and notes, if any has changed.
    pub annotations: Option<Annotations>,
    /// The ids of a removed instance and of an added one that is the same, and keeps its lines.
    pub renamed: Option<(String, String)>,
    /// Lines that the text once had, to be put back where they still fit.
    pub hunks: Vec<Hunk>,
    /// The value that the whole file is to have, in place of what `edits` and `annotations` would make of it. A file with
    /// `extends` is always changed so.
    pub document: Option<Value>,
    /// Paths from the top of the file that stay in it even where the base has the same value.
    pub(crate) pinned: Vec<ValuePath>,
    /// The instances that leave without being deleted: they are cut, become a composite's children, or were a former base's.
    pub(crate) carried_off: Vec<String>,
    /// By name, for the projects that extend this one.
    pub(crate) environments: IndexMap<String, EnvironmentChange>,
}

/// What an edit of a base needs in an environment's file, and that file alone cannot tell.
#[derive(Clone, Debug, Default)]
pub(crate) struct EnvironmentChange {
    /// By id.
    pub moved_from: IndexMap<String, MovedFrom>,
    /// The lines that it had before the edit that is being undone.
    pub hunks: Vec<Hunk>,
}

impl From<&[InstanceEdit]> for BlueprintChange {
    fn from(edits: &[InstanceEdit]) -> BlueprintChange {
        BlueprintChange { edits: edits.to_vec(), ..BlueprintChange::default() }
    }
}

pub struct ChangedBlueprint {
    pub blueprint: Arc<Blueprint>,
    /// The file before and after.
    pub(crate) files: Option<[Arc<Vec<u8>>; 2]>,
    /// By project, the hunks that take back what was written to the files that extend this one.
    pub(crate) environments: IndexMap<String, Vec<Hunk>>,
}

impl From<Arc<Blueprint>> for ChangedBlueprint {
    fn from(blueprint: Arc<Blueprint>) -> ChangedBlueprint {
        ChangedBlueprint { blueprint, files: None, environments: IndexMap::new() }
    }
}

impl ChangedBlueprint {
    /// The hunks that restore the text as it was before the change.
    pub(crate) fn undo_hunks(&self) -> Vec<Hunk> {
        let text = |bytes| decode(bytes).map(|(text, _)| text).unwrap_or_default();
        self.files.as_ref().map(|[old, new]| hunks::between(&text(new), &text(old))).unwrap_or_default()
    }
}

/// Each wire into an instance from its own project, as the id and the output that it comes from.
pub(crate) fn sources(instance: &mut Instance) -> Vec<(&mut String, &mut String)> {
    let own = wire_starts(instance).into_iter().filter(|(project, ..)| project.is_none());
    own.map(|(_, id, output)| (id, output)).collect()
}

/// Each wire into an instance, as the other project, the id and the output that it comes from.
pub(crate) fn wire_starts(instance: &mut Instance) -> Vec<(&mut Option<String>, &mut String, &mut String)> {
    let inputs = instance.inputs.values_mut().flat_map(|wires| match wires {
        Wires::One(wire) => std::slice::from_mut(wire),
        Wires::Many(wires) => wires,
    });
    let secrets = instance
        .secrets_from
        .values_mut()
        .filter_map(|it| if let SecretRef::Output(from) = it { Some(from) } else { None });
    let values = instance
        .args_from
        .values_mut()
        .chain(secrets)
        .map(|from| (&mut from.project, &mut from.instance_id, &mut from.output));
    inputs.map(|wire| (&mut wire.project, &mut wire.instance_id, &mut wire.output)).chain(values).collect()
}

/// Points the instance's references to the instance `from` at `to`.
pub(crate) fn rename_source(instance: &mut Instance, from: &str, to: &str) {
    rename_sources(instance, |id| (id == from).then(|| to.to_owned()));
}

/// Gives each of the instance's sources the id that `renamed` has for it, if any. Two may swap.
pub(crate) fn rename_sources(instance: &mut Instance, renamed: impl Fn(&str) -> Option<String>) {
    let rename = |id: &mut String| {
        if let Some(to) = renamed(id) {
            *id = to;
        }
    };
    sources(instance).into_iter().for_each(|(id, _)| rename(id));
    instance.depends_on.iter_mut().for_each(rename);
}
