//! Whether what is deployed works, as its component's `health` finds.

use std::collections::BTreeMap;

use garde::Validate;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use wirebay_library::Key;

/// Ordered from the worst to the best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum HealthStatus {
    Unhealthy,
    /// The check cannot be made, as when the secrets are locked or the runner is away.
    Unknown,
    Healthy,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct InstanceHealth {
    pub status: HealthStatus,
    /// Why it is not healthy. Secrets are masked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// When it got this status.
    #[schema(value_type = String, format = DateTime)]
    pub since: Timestamp,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct HealthReport {
    /// By key, the units that have a result.
    #[schema(value_type = BTreeMap<String, UnitHealth>)]
    pub units: BTreeMap<Key, UnitHealth>,
    /// The secrets wait for a passphrase, so every unit reads unknown.
    pub locked: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct UnitHealth {
    #[serde(flatten)]
    pub health: InstanceHealth,
    /// Its last changes of status, newest first.
    pub history: Vec<InstanceHealth>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct HealthRequest {
    /// Instances or children. With none, the whole project.
    #[serde(default)]
    pub keys: Vec<String>,
}

#[derive(Clone, Debug, Default, Deserialize, IntoParams, Validate)]
#[garde(allow_unvalidated)]
#[into_params(parameter_in = Query)]
#[non_exhaustive]
pub struct HealthQuery {
    /// Only this instance, and the units below it.
    pub key: Option<String>,
}

/// How many units have each health.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct HealthTotals {
    pub healthy: usize,
    pub unhealthy: usize,
    pub unknown: usize,
}

impl HealthTotals {
    pub(crate) fn add(&mut self, status: HealthStatus) {
        *match status {
            HealthStatus::Healthy => &mut self.healthy,
            HealthStatus::Unhealthy => &mut self.unhealthy,
            HealthStatus::Unknown => &mut self.unknown,
        } += 1;
    }
}
