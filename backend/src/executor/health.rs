//! Has an update wait for its unit's health, and gathers what a run learns of health.

use std::sync::Arc;

use jiff::Timestamp;
use wirebay_library::{HealthDef, Key};
use wirebay_runner::{CheckResult, End, Mode, Report, Task};

use super::Run;

/// What was learnt of a unit's health, and when.
#[derive(Clone, Debug)]
pub(crate) struct HealthObservation {
    pub key: Key,
    pub at: Timestamp,
    /// `None` if the unit was updated and not checked, so that an earlier failure says nothing of it any more.
    pub result: Option<CheckResult>,
}

impl HealthObservation {
    pub(crate) fn now(key: Key, result: Option<CheckResult>) -> HealthObservation {
        HealthObservation { key, at: Timestamp::now(), result }
    }
}

impl Run {
    /// The check that a job waits for. A run over a definition that the library no longer has, such as the way back from
    /// a failure, waits for none, since today's check may read resources that this definition lacks.
    pub(super) fn awaited_health(&self, key: &Key, task: &Task) -> Option<Arc<HealthDef>> {
        let Task::Update { recipe, .. } = task else { return None };
        let component = &self.declared.graph.unit(key)?.component;
        let is_todays = component.definition.as_ref()?.digest == recipe.definition.digest;
        component.health.clone().filter(|health| health.wait.is_some() && is_todays && self.mode == Mode::Apply)
    }

    pub(super) fn note_health(&self, key: &Key, report: &Report) {
        let has_check = self.declared.graph.unit(key).is_some_and(|unit| unit.component.health.is_some());
        let is_news = report.end != End::Cancelled && (report.health.is_some() || report.end == End::Done);
        if has_check && is_news && self.mode == Mode::Apply {
            self.state.lock().health.push(HealthObservation::now(key.clone(), report.health.clone()));
        }
    }

    /// One write for the whole run. A unit that it has destroyed loses its health and the history of that.
    pub(super) async fn report_health(&self) {
        let (destroyed, mut observed) = {
            let state = &mut *self.state.lock();
            (state.destroyed.clone(), std::mem::take(&mut state.health))
        };
        let gone = destroyed.into_iter().filter(|key| !self.record(key).is_deployed());
        observed.extend(gone.map(|key| HealthObservation::now(key, Some(CheckResult::Skipped))));
        if let Some(observer) = self.observer.as_ref().filter(|_| !observed.is_empty()) {
            observer.health_observed(observed).await;
        }
    }
}
