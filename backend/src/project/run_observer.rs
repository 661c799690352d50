//! Applies a run's progress to the live state.

use std::sync::Arc;

use async_trait::async_trait;
use wirebay_library::{Key, Map, Value};
use wirebay_runner::{Cancel, Progress, Prompt, ProviderError};

use super::{ProjectOperator, live::LiveState, view::Activity};
use crate::{
    Error,
    executor::RunObserver,
    ledger::{Ledger, Moves},
    model::{Status, UnitRun},
};

impl LiveState {
    /// Shows what a unit is doing, without working the rest of its state out again.
    pub(super) fn show_activity(&mut self, key: &Key) {
        let state = self.projection.instance(self.view.renamed.current_key(key));
        if let (Some(activity), Some(state)) = (self.view.activities.get(key), state) {
            let mut state = state.clone();
            activity.show_in(&mut state);
            self.projection.set(state);
        }
    }
}

pub(super) struct OperationObserver {
    pub operator: Arc<ProjectOperator>,
    pub id: String,
    /// See [`crate::model::Operation::holds_units`].
    pub holds_units: bool,
}

#[async_trait]
impl RunObserver for OperationObserver {
    fn started(&self, key: &Key, status: Status, run: &UnitRun) {
        let mut live = self.operator.live.lock();
        if self.holds_units {
            live.view.activities.insert(key.clone(), Activity::new(status));
            live.show_activity(key);
        }
        live.projection.note_unit(&self.id, key, run);
    }

    fn progress(&self, key: &Key, progress: Progress) {
        let mut live = self.operator.live.lock();
        let Some(activity) = live.view.activities.get_mut(key).filter(|_| self.holds_units) else { return };
        match progress {
            Progress::Count { done, total } => activity.count = Some((done, total)),
            Progress::Message(message) if message == activity.message => return,
            Progress::Message(message) => activity.message = message,
        }
        live.show_activity(key);
    }

    fn unit_idle(&self, key: &Key, ledger: &Ledger, run: &UnitRun) {
        let mut live = self.operator.live.lock();
        if self.holds_units {
            Arc::make_mut(&mut live.view.ledger).copy_unit_from(ledger, key);
            live.view.activities.remove(key);
            live.recompute_state(key, run);
        }
        live.projection.note_unit(&self.id, key, run);
    }

    async fn ask(&self, key: &Key, prompt: Prompt, cancel: &Cancel) -> Result<Value, ProviderError> {
        self.operator.ask_watchers(&self.id, key, prompt, cancel).await
    }

    async fn health_observed(&self, observed: Vec<crate::executor::HealthObservation>) {
        self.operator.record_observed_health(observed).await;
    }

    async fn save(&self, key: &Key, field: &str, value: &Value) -> Result<(), Error> {
        // The instance may have been renamed while its question was open.
        let graph = self.operator.sync().await?.graph;
        let moved_to = Moves::of(&graph, &self.operator.live.lock().view.ledger).target(key);
        let key = moved_to.filter(|_| !graph.nodes.contains_key(key)).unwrap_or_else(|| key.clone());
        self.operator.save([(key, Map::from_iter([(field.to_owned(), value.clone())]))].into()).await
    }
}
