//! Keeps a rollout to its batches: the gates between them, and the early deletes that have to wait for a gate.

use wirebay_library::Key;
use wirebay_runner::Mode;

use super::{Run, schedule::StepResult};
use crate::{
    model::Outcome,
    planner::{Gate, GraphStep, Order, StepGraph, rollout},
};

impl Run {
    /// An update step for each unit, with the gates of the rollouts among them.
    pub(super) fn update_steps(&self, order: &Order) -> StepGraph {
        let graph = StepGraph::of(order, GraphStep::Update).in_batches(&self.selection.rollouts);
        let closed = &mut self.state.lock().closed_gates;
        for step in &graph.steps {
            let GraphStep::Gate(gate) = step else { continue };
            gate.next.iter().for_each(|key| *closed.entry(key.clone()).or_default() += 1);
        }
        graph
    }

    /// A batch is healthy once all its units have succeeded.
    pub(super) fn execute_gate(&self, gate: &Gate, before: StepResult) -> StepResult {
        // A plan goes on behind a unit that would fail.
        let has_failed = |key: &&Key| self.mode == Mode::Apply && self.outcome(key) == Some(Outcome::Failed);
        let result = gate.batch.iter().find(has_failed).map_or(before, |key| StepResult::Stopped(key.clone()));
        if result == StepResult::Done {
            let closed = &mut self.state.lock().closed_gates;
            gate.next.iter().for_each(|key| _ = closed.entry(key.clone()).and_modify(|it| *it = it.saturating_sub(1)));
        }
        result
    }

    /// Whether a batch ahead of the unit's has yet to be healthy.
    pub(super) fn is_gated(&self, key: &Key) -> bool {
        self.state.lock().closed_gates.get(key).is_some_and(|count| *count > 0)
    }

    /// A unit that `steps` would delete something of ahead of its batch.
    pub(super) fn deleted_too_early<'a>(&self, steps: &'a StepGraph) -> Option<&'a Key> {
        steps.steps.iter().find_map(|step| match step {
            GraphStep::Delete(key, slots) if !slots.is_empty() && self.is_gated(key) => Some(key),
            _ => None,
        })
    }

    /// The parked units whose dependents' batches have come, each with the deletes that it waited for.
    pub(super) fn release_postponed(&self, parked: &[Key]) -> Vec<(Key, StepGraph)> {
        let release = |key: &Key| {
            let deletes = self.attempts.lock().get(key)?.postponed.clone()?;
            if self.deleted_too_early(&deletes).is_some() {
                return None;
            }
            Some((key.clone(), self.attempts.lock().get_mut(key)?.postponed.take()?))
        };
        parked.iter().filter_map(release).collect()
    }

    /// The error of a unit whose dependents' batch never came.
    pub(super) fn postponed_error(&self, key: &Key) -> Option<String> {
        let deletes = self.attempts.lock().get(key)?.postponed.clone()?;
        let dependent = self.deleted_too_early(&deletes)?;
        let holds_it = |it: &&rollout::Batches| it.units.iter().skip(1).any(|batch| batch.contains(dependent));
        Some(self.selection.rollouts.iter().find(holds_it)?.refusal(key))
    }

    /// A unit that did not finish in the rollout that `key` was dropped from.
    pub(super) fn stopped_in_rollout(&self, key: &Key) -> Option<Key> {
        let is_in_rollout =
            |unit: &&Key| rollout::copies_above(&self.declared.graph, unit).any(|(_, it)| key.is_within(&it.child));
        self.selection.update.keys.iter().filter(|unit| self.has_stopped(unit)).find(is_in_rollout).cloned()
    }
}
