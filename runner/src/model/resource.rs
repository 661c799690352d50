//! The record of one resource: what was declared, and how far its last write got.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use wirebay_library::{Change, Key, Map, Value, ValuePath};

use super::stored_spec::StoredSpec;
use crate::{Binding, Object, Part, PluginBinding};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ResourceRecord {
    pub spec: Spec,
    pub phase: Phase,
}

/// A resource as it was declared, with every expression worked out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", try_from = "StoredSpec")]
pub struct Spec {
    #[serde(rename = "type")]
    pub resource_type: String,
    pub binding: Binding,
    pub settings: Map,
    pub mark: String,
    /// It was taken over and has not been written since, so it may still bear another mark.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub adopted: bool,
    /// It was there before this record took it over or wrote over it, so another record may stand for it too.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub imported: bool,
    /// Its create failed, and its provider cannot verify what that left. It is to be replaced.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub tainted: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub identity: Option<Identity>,
    /// The resources of its unit that must outlive it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub needs: Vec<String>,
    #[serde(skip_serializing_if = "Guard::is_none")]
    pub guard: Guard,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ignored: Vec<ValuePath>,
    /// One value, in a list so that null differs from none.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub replace_on: Vec<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retirement: Option<Retirement>,
}

impl Spec {
    /// Each name of the state that a program keeps of its own, with its identity first.
    pub fn state_names(&self) -> Vec<Value> {
        let (Some(identity), Some(program)) = (&self.identity, self.binding.program()) else { return Vec::new() };
        [identity.text.clone()].into_iter().chain(program.resolved_state_name.clone()).collect()
    }
}

/// What a retired record keeps of the unit as it was.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Retirement {
    /// The units that its object may use.
    pub stood_on: BTreeSet<Key>,
    /// Its settings with the newest secrets that the unit has seen, if those differ.
    pub settings: Option<Map>,
    /// With `settings`, for a plugin's object: its binding with those secrets.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plugin: Option<Box<PluginBinding>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub left_on: Option<FormerPlace>,
}

/// Where a retired object stands, if its unit has moved away from there.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum FormerPlace {
    /// The server that its own settings lead to.
    Server,
    /// A remote runner, or with no name Wirebay's own machine.
    Runner { name: Option<String> },
}

/// What tells that two resources stand for one object.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    /// Secret if it is made from a secret.
    pub text: Value,
    /// Whether no two resources may share it. If not, it is only a [likeness](crate::Provider::likeness).
    pub exclusive: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Guard {
    pub protect: bool,
    pub retain: bool,
}

/// Every phase but `Standing` is an intent. One that outlasts its run is in doubt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Phase {
    Creating {
        partial: Option<Object>,
    },
    Standing {
        object: Object,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        drift: Vec<Change>,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        unverified: bool,
    },
    Updating {
        object: Object,
        to: Box<Spec>,
    },
    Deleting {
        object: Option<Object>,
    },
}

impl ResourceRecord {
    pub fn object(&self) -> Option<&Object> {
        match &self.phase {
            Phase::Standing { object, .. } | Phase::Updating { object, .. } => Some(object),
            Phase::Creating { partial: object } | Phase::Deleting { object } => object.as_ref(),
        }
    }

    /// The resources of the program that it stands for, if it stands for one.
    pub fn parts(&self) -> Option<&[Part]> {
        self.spec.binding.program().map(|_| self.object().map_or(&[][..], |object| &object.parts))
    }

    pub fn is_in_doubt(&self) -> bool {
        !matches!(self.phase, Phase::Standing { .. })
    }

    pub fn drift(&self) -> &[Change] {
        if let Phase::Standing { drift, .. } = &self.phase { drift } else { &[] }
    }

    pub fn left_on(&self) -> Option<&FormerPlace> {
        self.spec.retirement.as_ref()?.left_on.as_ref()
    }

    pub fn id(&self) -> Option<&str> {
        self.object()?.id()
    }

    pub fn identity(&self) -> Option<&str> {
        self.spec.identity.as_ref()?.text.as_str()
    }
}

impl Guard {
    fn is_none(&self) -> bool {
        *self == Guard::default()
    }
}
