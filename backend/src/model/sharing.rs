//! What projects share with one another, and the workspace as a whole.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::OperationType;

/// An output of another project that this one may wire to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SharedOutput {
    pub project: String,
    pub instance_id: String,
    pub output: String,
    /// Absent if the instance's type is unknown.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub entity: Option<String>,
    pub multiple: bool,
    /// False until the other project has created the instance.
    pub has_value: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct WorkspaceOverview {
    pub projects: Vec<ProjectHealth>,
    /// Those whose two ends are among `projects`.
    pub wires: Vec<ProjectWire>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct ProjectHealth {
    pub name: String,
    /// It is only to be extended, so it has no units.
    #[serde(default, rename = "abstract", skip_serializing_if = "std::ops::Not::not")]
    pub is_abstract: bool,
    pub units: UnitTotals,
    /// Absent if no unit has a result.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub health: Option<super::HealthTotals>,
    /// How many errors its blueprint and its instances have.
    pub problems: usize,
    /// The type of the operation that is running.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub operation: Option<OperationType>,
    /// Why its state cannot be read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

/// How many units have each status.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct UnitTotals {
    pub not_created: usize,
    /// Being updated, destroyed or refreshed.
    pub busy: usize,
    pub created: usize,
    pub error: usize,
    /// Of those that are created.
    pub outdated: usize,
}

/// A shared output, and the instances of one project that take it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ProjectWire {
    pub provider: String,
    pub instance_id: String,
    pub output: String,
    pub consumer: String,
    pub users: BTreeSet<String>,
}
