//! What a job and the operator tell each other so that writes in different units happen in the right order.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use wirebay_library::{Key, Map, Value};

use super::matching::{mentions, name_matcher, share_place, texts};
use crate::{Find, ResourceRecord, Slot, Spec};

/// A recorded object that an update would delete.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Loss {
    /// Where its record was when the job began.
    pub slot: Slot,
    /// The resource whose step shows it.
    pub resource: String,
    pub kind: LossKind,
    /// False if it depends on a value that is unknown.
    pub certain: bool,
    /// For one that is not certain: why the delete would be refused.
    pub refusal: Option<String>,
    /// Its unit is leaving the object's server, which may be out of reach.
    pub is_move: bool,
    /// What is to replace it.
    pub successor: Option<Box<Spec>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum LossKind {
    /// It goes before its replacement is made.
    DeleteFirst,
    /// It goes once its users have moved off.
    Retired,
}

/// A change in place that may give up a name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Rename {
    pub resource: String,
    /// The object's, before the change.
    pub id: String,
    /// What changes, as far as it is known.
    pub changed: Renaming,
}

/// New values for some of a plugin resource's settings, and for the ways to find its object, which may repeat its name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Renaming {
    pub settings: Map,
    pub import: Option<Value>,
    pub find: Option<Find>,
}

/// Why a resource's update cannot go on yet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Wait {
    /// This record's object is to be deleted for a replacement, after the dependents that are replaced with it.
    Dependents(Slot),
    /// This retired record's object is to be deleted first, where it was left, if that place can be reached.
    OldHalf(Slot),
    Name(Box<Collision>),
}

/// A write whose name is taken, perhaps by an object that the operation will delete or rename.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Collision {
    pub resource: String,
    pub wanted: Spec,
    /// The provider's words about what is in the way, masked.
    pub cause: String,
    /// Another record has the identity, so no provider was asked.
    pub is_claimed: bool,
    /// What the resource fails with if the name does not come free.
    pub error: String,
    /// It is replaced create-first, so its own old half does not give way to it.
    pub keeps_old_half: bool,
    /// The ownership mark of what is in the way, if the provider has read it. See [`crate::ProviderError::Held`].
    pub held_by: Option<String>,
}

/// What the operation does with an object that has something, such as an address, which another resource wants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Holder {
    /// It is not known to give way.
    Stays,
    /// It is to be deleted. In a preview, a change that is still to be planned counts too.
    Leaves,
    /// The two wait for each other, so both go ahead.
    Trades,
}

/// A create, update or delete of a plugin's object that is about to begin.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Reservation {
    pub slot: Slot,
    pub spec: Spec,
    pub is_delete: bool,
}

/// Another record, which may stand for the object that a resource deletes or wants.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Twin {
    pub key: Key,
    pub slot: Slot,
    pub record: ResourceRecord,
}

impl Wait {
    pub fn resource(&self) -> &str {
        match self {
            Wait::Dependents(slot) | Wait::OldHalf(slot) => &slot.name,
            Wait::Name(collision) => &collision.resource,
        }
    }
}

impl Loss {
    pub fn surely_goes_first(&self) -> bool {
        self.certain && self.kind == LossKind::DeleteFirst
    }
}

impl Rename {
    pub(crate) fn of(resource: &str, record: &ResourceRecord, desired: &Spec) -> Option<Rename> {
        let id = record.id().filter(|_| desired.plugin().is_some())?.to_owned();
        let plugin = desired.binding.plugin()?;
        let import = Some(plugin.import.clone()).filter(|it| !it.is_null());
        let all = Renaming { settings: desired.settings.clone(), import, find: plugin.find.clone() };
        let changed = all.filter(&record.spec, |before, after| !after.has_unknown() && before != Some(after))?;
        Some(Rename { resource: resource.to_owned(), id, changed })
    }

    /// The new values that take the place of a text in the object's id, or in the provider's message about the collision.
    pub fn freeing(&self, before: &Spec, collision: &Collision) -> Option<Renaming> {
        let is_name = |text: &String| [&self.id, &collision.cause].iter().any(|it| mentions(it, text));
        let frees = |before: Option<&Value>, after: &Value| {
            before.map(texts).unwrap_or_default().difference(&texts(after)).any(is_name)
        };
        self.changed.clone().filter(before, frees)
    }
}

impl Renaming {
    /// Keeps each new value that passes a test of the old value and the new. `None` if none does.
    fn filter(mut self, old: &Spec, keeps: impl Fn(Option<&Value>, &Value) -> bool) -> Option<Renaming> {
        let plugin = old.binding.plugin();
        self.settings.retain(|name, value| keeps(old.settings.get(name), value));
        self.import.take_if(|id| !keeps(plugin.map(|it| &it.import), id));
        self.find.take_if(|find| !keeps(plugin.map(|it| it.find_with()), &find.with));
        (self != Renaming::default()).then_some(self)
    }

    pub(crate) fn apply_to(&self, spec: &mut Spec) {
        spec.settings.extend(self.settings.clone());
        let Some(plugin) = spec.binding.plugin_mut() else { return };
        if let Some(import) = &self.import {
            plugin.import = import.clone();
        }
        if self.find.is_some() {
            plugin.find.clone_from(&self.find);
        }
    }
}

impl Collision {
    /// Tells whether the object with these settings, and this id, may be what has the name.
    pub fn matcher(&self) -> impl Fn(&Spec, Option<&str>) -> bool {
        fn claimed(spec: &Spec) -> Option<&str> {
            spec.identity.as_ref()?.text.as_str()
        }
        let (wanted, has_name) = (claimed(&self.wanted), name_matcher(&self.wanted, &self.cause));
        move |spec, id| match &self.held_by {
            Some(mark) => spec.mark == *mark,
            None => (wanted.is_some() && wanted == claimed(spec)) || has_name(spec, id),
        }
    }
}

impl Spec {
    /// Whether both are sure to lead to the same server, account or cluster, as far as they go through a plugin.
    pub fn shares_place_with(&self, newer: &Spec) -> bool {
        match (self.binding.plugin(), newer.binding.plugin()) {
            (Some(older), Some(newer)) => share_place(older, newer),
            (older, newer) => older.is_none() && newer.is_none(),
        }
    }

    /// Every text among its settings.
    pub fn texts(&self) -> BTreeSet<String> {
        texts(&Value::from(self.settings.clone()))
    }
}

impl Reservation {
    /// Whether one of the two deletes what the other may be writing. Settings with no text in common lead to two objects.
    pub fn conflicts_with(&self, other: &Reservation) -> bool {
        self.is_delete != other.is_delete
            && self.spec.resource_type == other.spec.resource_type
            && !self.spec.texts().is_disjoint(&other.spec.texts())
    }
}
