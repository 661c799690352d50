//! A unit's last changes of health.

use wirebay_runner::CheckResult;

use crate::{
    executor::HealthObservation,
    model::{HealthStatus, InstanceHealth},
};

const KEPT_CHANGES: usize = 20;

/// Newest first, so the first is the unit's health.
pub(super) struct History(pub Vec<InstanceHealth>);

/// The status and the message that a result is shown with. `None` if the unit then has no health.
pub(super) fn parts(result: &CheckResult) -> Option<(HealthStatus, Option<&str>)> {
    match result {
        CheckResult::Skipped => None,
        CheckResult::Healthy => Some((HealthStatus::Healthy, None)),
        CheckResult::Unknown(cause) => Some((HealthStatus::Unknown, Some(cause))),
        CheckResult::Unhealthy(cause) => Some((HealthStatus::Unhealthy, Some(cause))),
    }
}

impl History {
    /// A row that cannot be read counts as none, and the next check replaces it.
    pub(super) fn of(row: Option<&String>) -> History {
        History(row.and_then(|row| serde_json::from_str(row).ok()).unwrap_or_default())
    }

    pub(super) fn row(&self) -> Option<String> {
        (!self.0.is_empty()).then(|| serde_json::json!(self.0).to_string())
    }

    /// An observation from before the last change is ignored: an operation reports at its end what it saw earlier.
    pub(super) fn after(mut self, HealthObservation { at, result, .. }: HealthObservation) -> History {
        let result = match (result, self.0.first()) {
            (_, Some(last)) if last.since > at => return self,
            (Some(result), _) => result,
            (None, Some(last)) if last.status == HealthStatus::Unhealthy => {
                CheckResult::Unknown("it has not been checked since its update".to_owned())
            }
            (None, _) => return self,
        };
        let Some((status, message)) = parts(&result) else { return History(Vec::new()) };
        let message = message.map(str::to_owned);
        match self.0.first_mut().filter(|last| last.status == status) {
            Some(last) => last.message = message,
            None => self.0.insert(0, InstanceHealth { status, message, since: at }),
        }
        self.0.truncate(KEPT_CHANGES);
        self
    }
}
