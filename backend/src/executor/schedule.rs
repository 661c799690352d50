//! Walks a step graph. Each step starts the moment that those it waits for are done, and its unit is free.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
};

use tokio::task::JoinSet;
use wirebay_library::Key;

use super::Run;
use crate::planner::{GraphStep, StepGraph};

/// How a step ended, for those that wait for it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum StepResult {
    Done,
    /// The key is the root cause: the step's own unit, or one that it waited for.
    Stopped(Key),
}

/// What follows when a step returns.
pub(super) enum Continuation {
    Ended(StepResult),
    /// It is done, and these steps join the graph.
    Adds(StepGraph),
    /// It runs again once these steps have.
    RetryAfter(StepGraph),
    /// It waits until no other step can run. [`Run::unpark`] then decides how it goes on.
    Parked,
}

struct Entry {
    step: GraphStep,
    followers: Vec<usize>,
    /// How many steps it still waits for.
    waits: usize,
    /// The result of the first predecessor that stopped, or `Done`.
    before: StepResult,
}

#[derive(Default)]
struct Walk {
    entries: Vec<Entry>,
    ready: VecDeque<usize>,
    /// For each unit that a step works on: the steps that wait for it to be free.
    busy: HashMap<Key, Vec<usize>>,
    parked: HashMap<Key, usize>,
}

impl Walk {
    /// `then` is a step that waits for all of them.
    fn add(&mut self, graph: StepGraph, then: Option<usize>) {
        let start = self.entries.len();
        for (step, followers) in graph.steps.into_iter().zip(graph.followers) {
            let followers = followers.into_iter().map(|at| start + at).chain(then).collect();
            self.entries.push(Entry { step, followers, waits: 0, before: StepResult::Done });
        }
        for at in start..self.entries.len() {
            self.entries[at].followers.clone().into_iter().for_each(|follower| self.entries[follower].waits += 1);
        }
        self.ready.extend((start..self.entries.len()).chain(then).filter(|at| self.entries[*at].waits == 0));
    }

    /// A step that may start now.
    fn take(&mut self) -> Option<usize> {
        loop {
            let at = self.ready.pop_front()?;
            let Some(key) = self.entries[at].step.key() else { return Some(at) };
            match self.busy.get_mut(key) {
                Some(waiting) => waiting.push(at),
                None => {
                    self.busy.insert(key.clone(), Vec::new());
                    return Some(at);
                }
            }
        }
    }

    fn returned(&mut self, at: usize, next: Continuation) {
        let key = self.entries[at].step.key().cloned();
        self.ready.extend(key.as_ref().and_then(|key| self.busy.remove(key)).unwrap_or_default());
        match next {
            Continuation::Ended(result) => self.end(at, result),
            Continuation::Adds(graph) => {
                self.end(at, StepResult::Done);
                self.add(graph, None);
            }
            Continuation::RetryAfter(graph) => self.add(graph, Some(at)),
            Continuation::Parked => self.parked.extend(key.map(|key| (key, at))),
        }
    }

    fn end(&mut self, at: usize, result: StepResult) {
        for at in std::mem::take(&mut self.entries[at].followers) {
            let follower = &mut self.entries[at];
            if follower.before == StepResult::Done {
                follower.before = result.clone();
            }
            follower.waits -= 1;
            if follower.waits == 0 {
                self.ready.push_back(at);
            }
        }
    }
}

impl Run {
    pub(super) async fn walk(self: &Arc<Self>, graph: StepGraph) {
        let (mut walk, mut running) = (Walk::default(), JoinSet::new());
        walk.add(graph, None);
        loop {
            while let Some(at) = walk.take() {
                let Entry { step, before, .. } = &walk.entries[at];
                let step = self.clone().step(step.clone(), before.clone());
                running.spawn(async move { (at, step.await) });
            }
            match running.join_next().await {
                Some(Ok((at, next))) => walk.returned(at, next),
                // A step that panicked leaves its unit with no outcome, and those behind it. That fails the operation.
                Some(Err(_)) => {}
                None if walk.parked.is_empty() => return,
                None => {
                    let mut parked: Vec<_> = walk.parked.keys().cloned().collect();
                    parked.sort_unstable();
                    for (key, first) in self.unpark(parked) {
                        let at = walk.parked.remove(&key);
                        walk.add(first, at);
                    }
                }
            }
        }
    }

    async fn step(self: Arc<Self>, step: GraphStep, before: StepResult) -> Continuation {
        Continuation::Ended(match step {
            GraphStep::Refresh(key) => self.execute_refresh(key).await,
            GraphStep::Destroy(key) => self.execute_destroy(key, before).await,
            GraphStep::Update(key) => return self.execute_update(key, before).await,
            GraphStep::Delete(key, slots) => Box::pin(self.execute_delete(key, slots, before)).await,
            GraphStep::Rename(key, renames) => Box::pin(self.execute_rename(key, renames)).await,
            GraphStep::Sweep(key) => Box::pin(self.execute_sweep(key, before)).await,
            GraphStep::Verify(key) => Box::pin(self.execute_verify(key)).await,
            GraphStep::Action => Box::pin(self.execute_action()).await,
            GraphStep::Gate(gate) => self.execute_gate(&gate, before),
            GraphStep::Milestone(milestone) => return Continuation::Adds(self.steps_after(milestone)),
        })
    }
}
