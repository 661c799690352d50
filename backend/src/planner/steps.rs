//! The step graph: all that an operation does, in any unit, and what each step waits for.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use wirebay_library::Key;
use wirebay_runner::{Renaming, Slot};

use super::{Order, rollout::Batches};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum GraphStep {
    Refresh(Key),
    Destroy(Key),
    Update(Key),
    /// Deletes records that are in the way of a replacement. They are named by their slots at the launch.
    Delete(Key, BTreeSet<Slot>),
    /// Gives objects the settings that free their names, ahead of the unit's update.
    Rename(Key, BTreeMap<Slot, Renaming>),
    /// Deletes what the unit has retired, or all of it if it is no longer declared.
    Sweep(Key),
    /// Reads an updated unit's objects again, since a later delete may have destroyed them too.
    Verify(Key),
    /// Runs the operation's action.
    Action,
    Gate(Gate),
    Milestone(Milestone),
}

/// The step between two batches of a rollout. It lets `next` start once `batch` is healthy.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Gate {
    pub batch: Vec<Key>,
    pub next: Vec<Key>,
}

/// A barrier in the graph. When it is reached, the executor adds the steps that depend on the results so far.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Milestone {
    Destroyed,
    /// No update can take a retired object over any more, so the sweeps follow.
    Updated,
    Swept,
    Verified,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct StepGraph {
    pub steps: Vec<GraphStep>,
    /// For each step, the positions of those that wait for it.
    pub followers: Vec<Vec<usize>>,
}

impl GraphStep {
    /// The unit that it works on. No two steps work on one unit at once.
    pub(crate) fn key(&self) -> Option<&Key> {
        use GraphStep::*;
        match self {
            Refresh(key) | Destroy(key) | Update(key) | Delete(key, _) | Rename(key, _) | Sweep(key) | Verify(key) => {
                Some(key)
            }
            Action | Gate(_) | Milestone(_) => None,
        }
    }
}

impl StepGraph {
    /// One step for each unit.
    pub(crate) fn of(order: &Order, step: impl FnMut(Key) -> GraphStep) -> StepGraph {
        StepGraph { steps: order.keys.iter().cloned().map(step).collect(), followers: order.followers.clone() }
    }

    /// Puts a gate between each two batches that have steps in the graph.
    pub(crate) fn in_batches(mut self, rollouts: &[Batches]) -> StepGraph {
        if rollouts.is_empty() {
            return self;
        }
        let index: HashMap<Key, usize> =
            self.steps.iter().zip(0..).filter_map(|(step, at)| Some((step.key()?.clone(), at))).collect();
        for Batches { units, .. } in rollouts {
            let present =
                units.iter().map(|it| Vec::from_iter(it.iter().filter(|key| index.contains_key(*key)).cloned()));
            let present: Vec<_> = present.filter(|batch| !batch.is_empty()).collect();
            for pair in present.windows(2) {
                let (gate, at) = (Gate { batch: pair[0].clone(), next: pair[1].clone() }, self.steps.len());
                gate.batch.iter().for_each(|key| self.followers[index[key]].push(at));
                self.followers.push(gate.next.iter().map(|key| index[key]).collect());
                self.steps.push(GraphStep::Gate(gate));
            }
        }
        self
    }

    /// Ends the graph with a milestone.
    pub(crate) fn until(mut self, milestone: Milestone) -> StepGraph {
        let at = self.steps.len();
        self.followers.iter_mut().filter(|followers| followers.is_empty()).for_each(|followers| followers.push(at));
        self.steps.push(GraphStep::Milestone(milestone));
        self.followers.push(Vec::new());
        self
    }

    /// Adds steps that wait for the last one.
    pub(crate) fn then(mut self, next: StepGraph) -> StepGraph {
        let start = self.steps.len();
        self.followers.last_mut().into_iter().for_each(|followers| followers.extend(start..start + next.steps.len()));
        self.steps.extend(next.steps);
        self.followers.extend(next.followers.into_iter().map(|it| it.into_iter().map(|at| start + at).collect()));
        self
    }
}
