//! What a record keeps for the wires between projects.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use wirebay_library::{SharedUnit, Value, ValuePath};

/// The operator keeps it up to date. It lasts until the unit is destroyed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Sharing {
    /// What other projects' records know the unit by, whatever its key. No two units of a workspace have the same.
    pub id: String,
    /// When it last deleted an object, or made one anew.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remade: Option<Timestamp>,
    /// By the id of each unit of another project that it is wired to: the last `remade` there that it has taken note of.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub seen: BTreeMap<String, Timestamp>,
    /// What it took from other projects before, and some object may still use.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub formerly: Vec<SharedUse>,
}

impl Sharing {
    pub(super) fn is_unset(&self) -> bool {
        *self == Sharing::default()
    }
}

/// A value that came over a wire from another project.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SharedUse {
    pub project: String,
    pub unit: SharedUnit,
    #[serde(default, skip_serializing_if = "ValuePath::is_empty")]
    pub path: ValuePath,
    pub value: Value,
}
