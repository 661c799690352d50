//! What a health check finds.

use serde::{Deserialize, Serialize};

/// Ordered from the best to the worst. Once it has left the engine, its message has no secret.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum CheckResult {
    /// The check's `if` is false, or there is nothing to check.
    Skipped,
    Healthy,
    /// The check itself could not be made.
    Unknown(String),
    Unhealthy(String),
}

impl From<Result<(), String>> for CheckResult {
    fn from(result: Result<(), String>) -> CheckResult {
        result.map_or_else(CheckResult::Unhealthy, |()| CheckResult::Healthy)
    }
}
