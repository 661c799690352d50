//! One instance of a blueprint, in the shape that the API shows.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::SharedWith;
use crate::{Map, ReplaceOrder, ValuePath};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Instance {
    pub id: String,
    #[serde(rename = "type")]
    pub component: String,
    pub name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub position: Option<Position>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub protect: bool,
    /// On the card of a plugin's resource: a delete forgets its object and leaves it standing.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub retain: bool,
    /// On the card of a plugin's resource: the attribute paths to leave alone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schema(value_type = Vec<String>)]
    pub ignore_changes: Vec<ValuePath>,
    /// On the card of a plugin's resource: the order of a replacement.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replace: Option<ReplaceOrder>,
    /// On the card of a plugin's resource: where its ownership mark goes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mark: Option<Mark>,
    /// On the card of a plugin's provider: how many writes it gets at once.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(minimum = 1)]
    pub parallelism: Option<u32>,
    /// The remote runner that it runs on. A composite's covers the children that name none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub runner: Option<String>,
    #[schema(value_type = IndexMap<String, Value>)]
    pub args: Map,
    pub inputs: IndexMap<String, Wires>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub depends_on: Vec<String>,
    /// By arg, or by a path inside one.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub args_from: IndexMap<String, ValueRef>,
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub secrets_from: IndexMap<String, SecretRef>,
    /// By action: the cron line on which a server runs it, in the server's time zone.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub schedule: IndexMap<String, String>,
    /// By output: the other projects that may wire to it.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub share: IndexMap<String, SharedWith>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub moved_from: Option<MovedFrom>,
}

/// A `mark`, as it is written.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(untagged)]
pub enum Mark {
    /// Whether it goes into `tags`.
    Flag(bool),
    /// The path of a map, or `parent`.
    #[schema(value_type = String)]
    Path(ValuePath),
    Paths {
        #[schema(value_type = String)]
        write: ValuePath,
        #[schema(value_type = String)]
        read: ValuePath,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Position {
    pub x: f64,
    pub y: f64,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct OutputRef {
    /// The other project that the instance is in, if it is in another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub project: Option<String>,
    pub instance_id: String,
    pub output: String,
}

/// `ID.OUTPUT`, or `PROJECT/ID.OUTPUT`.
impl std::fmt::Display for OutputRef {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.project.iter().try_for_each(|project| write!(f, "{project}/"))?;
        write!(f, "{}.{}", self.instance_id, self.output)
    }
}

/// One wire or a list of them, as it was written.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(untagged)]
pub enum Wires {
    One(OutputRef),
    Many(Vec<OutputRef>),
}

impl Wires {
    pub fn as_slice(&self) -> &[OutputRef] {
        match self {
            Wires::One(wire) => std::slice::from_ref(wire),
            Wires::Many(wires) => wires,
        }
    }
}

/// An output, or a part of one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ValueRef {
    /// The other project that the instance is in, if it is in another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub project: Option<String>,
    pub instance_id: String,
    pub output: String,
    #[serde(default, skip_serializing_if = "ValuePath::is_empty")]
    #[schema(value_type = String)]
    pub path: ValuePath,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(untagged)]
pub enum SecretRef {
    Output(ValueRef),
    Env { env: String },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(untagged)]
pub enum MovedFrom {
    Key(String),
    /// For a composite: each child's old key.
    Children(IndexMap<String, String>),
}
