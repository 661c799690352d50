//! A blueprint's instances while an edit is worked out.

use indexmap::IndexMap;
use wirebay_library::{Blueprint, Instance};

use super::rules::{least_edits, wires};
use crate::ports::project::{InstanceEdit, rename_source};

pub(super) struct Draft<'a> {
    old: &'a Blueprint,
    /// `None` for one that is removed.
    changed: IndexMap<String, Option<Instance>>,
}

impl<'a> Draft<'a> {
    pub(super) fn of(old: &'a Blueprint) -> Draft<'a> {
        Draft { old, changed: IndexMap::new() }
    }

    pub(super) fn get(&self, id: &str) -> Option<&Instance> {
        self.changed.get(id).map_or_else(|| self.old.instances.get(id), Option::as_ref)
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &Instance> {
        let untouched = self.old.instances.values().filter(|it| !self.changed.contains_key(&it.id));
        untouched.chain(self.changed.values().flatten())
    }

    pub(super) fn touched(&self) -> impl Iterator<Item = &String> {
        self.changed.keys()
    }

    pub(super) fn put(&mut self, instance: Instance) {
        self.changed.insert(instance.id.clone(), Some(instance));
    }

    pub(super) fn remove(&mut self, id: &str) {
        self.changed.insert(id.to_owned(), None);
    }

    /// Copies of those with a wire from an instance for which `is_source` holds.
    pub(super) fn users(&self, is_source: impl Fn(&str) -> bool) -> Vec<Instance> {
        self.all().filter(|it| wires(it).any(|wire| is_source(wire.from))).cloned().collect()
    }

    pub(super) fn rename(&mut self, from: &str, to: &str) {
        let Some(instance) = self.get(from).cloned() else { return };
        self.remove(from);
        self.put(with_id(instance, to));
        for mut user in self.users(|id| id == from) {
            rename_source(&mut user, from, to);
            self.put(user);
        }
    }

    pub(super) fn edits(&self) -> Vec<InstanceEdit> {
        least_edits(self.old, self.changed.iter().map(|(id, after)| (id.as_str(), after.clone())))
    }
}

/// A name that is only the id follows it.
pub(in crate::project) fn with_id(instance: Instance, id: &str) -> Instance {
    let name = if instance.name == instance.id { id.to_owned() } else { instance.name };
    Instance { id: id.to_owned(), name, ..instance }
}
