//! What an update would do to what is deployed, as far as that can be told with no provider asked.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams, garde::Validate)]
#[into_params(parameter_in = Query)]
#[garde(allow_unvalidated)]
pub struct ImpactQuery {
    /// The unit that `arg` belongs to.
    pub key: Option<String>,
    /// Takes this arg of the unit to change too, to a value that is not known.
    pub arg: Option<String>,
}

/// Ordered by severity. "May" depends on a value that is not known yet, or on what only a plugin, a program or a service can
/// tell.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Consequence {
    #[default]
    MayRun,
    Runs,
    MayBeReplaced,
    Replaced,
    Deleted,
    MayLoseData,
    LosesData,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct UnitImpact {
    /// The most severe consequence among the unit's resources.
    pub consequence: Consequence,
    /// What happens to which resource, and why.
    pub notes: Vec<String>,
    /// It is an orphan, which only an update with `prune` touches.
    pub if_pruned: bool,
    /// Why the update would fail or be refused, as for a protected unit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}
