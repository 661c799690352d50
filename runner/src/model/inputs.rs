//! The args, inputs and secrets that a unit was made from.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use wirebay_library::{Digest, Key, Map, Value, Wiring};

/// What a unit is made from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ResolvedInputs {
    /// Its key at the time, which its marks bear.
    pub key: Key,
    pub component: String,
    /// The composites above it, nearest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ancestors: Vec<Ancestor>,
    /// The definition's id, under which state keeps it.
    pub definition: Digest,
    /// The definition's digest, which leaves its files out.
    pub behaviour: Digest,
    pub args: Map,
    /// See [`wirebay_library::Unit::null_args`].
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub null_args: BTreeSet<String>,
    pub inputs: Map,
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub secrets: Map,
    /// Where to look for today's value of each secret that people set.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub secret_homes: BTreeMap<String, SecretHome>,
    /// The secrets of units upstream that its wires brought, whole or inside other text.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub credentials: Vec<Credential>,
    pub wiring: Wiring,
    /// What `argsFrom` and `secretsFrom` brought, before it was read by any schema: by `args.PATH` or `secrets.NAME`.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub wired: Map,
    /// See [`wirebay_library::Graph::provider_limits`].
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub provider_limits: BTreeMap<String, u32>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub protect: bool,
    /// The runner that its instance named.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub runner: Option<String>,
    #[serde(default, skip_serializing_if = "Origin::is_none")]
    pub origin: Origin,
}

/// What a unit keeps of the projects that it was in before a move or a rename. It ends with the unit's destroy.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Origin {
    /// What `self.project` gives, since one of the unit's values is made from it.
    pub project: Option<String>,
    /// The project that its ownership marks name.
    pub marks: Option<String>,
    /// One of its values is derived from a mark, so no update rewrites the marks.
    pub keeps_marks: bool,
}

impl Origin {
    pub fn is_none(&self) -> bool {
        *self == Origin::default()
    }

    /// The origin that the unit's next update runs with.
    pub fn for_update(&self) -> Origin {
        Origin { marks: self.marks.clone().filter(|_| self.keeps_marks), ..self.clone() }
    }
}

/// One of a unit's declared secrets, as it once was.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Credential {
    /// The unit is in another project, and `key` is the [id](crate::Sharing::id) of its record.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub shared: bool,
    pub key: Key,
    pub name: String,
    pub value: Value,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ancestor {
    pub key: Key,
    pub component: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum SecretHome {
    Instance { key: Key, name: String },
    Env(String),
}
