//! The last phase of an update: deletes retired objects and removed units, once nothing uses them.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use wirebay_library::Key;
use wirebay_runner::{End, FormerPlace, Mode, Report, RunKind, Slot, Task, UnitRecord};

use super::{Run, Section, schedule::StepResult};
use crate::{
    ledger::Ledger,
    model::Outcome,
    planner::{GraphStep, Order, StepGraph, received, record_reasons, resolve, rollout},
    util::text::listed,
};

pub(super) type Users = HashMap<Key, Vec<Key>>;

impl Run {
    /// A last step for each unit that has no outcome yet, dependents first.
    pub(super) fn sweep_steps(&self) -> StepGraph {
        if self.state.lock().units.values().all(|run| run.outcome.is_some()) {
            return StepGraph::default();
        }
        let (keys, users) = {
            let ledger = &self.writer.pending().ledger;
            let keys: BTreeSet<_> =
                ledger.deployed().map(|(key, _)| key).chain(&self.selection.remove).cloned().collect();
            let mut users = ledger.users();
            for (key, record) in ledger.deployed() {
                record
                    .head
                    .handed_on
                    .iter()
                    .for_each(|former| users.entry(former.clone()).or_default().push(key.clone()));
            }
            (Vec::from_iter(keys), Arc::new(users))
        };
        let edges = users.iter().flat_map(|(key, users)| users.iter().map(move |user| (user, key)));
        // A dependent's sweep has to come first only if it deletes something or passes values on.
        let goes_first = |(user, key): &(&Key, &Key)| {
            let record = self.record(user);
            self.selection.remove.contains(*user) || record.resources.is_empty() || has_retired_on(&record, key)
        };
        let mut edges: Vec<_> = edges.filter(goes_first).collect();
        edges.sort_unstable();
        let order = Order::new(&keys, edges);
        let is_due = |key: &Key| self.state.lock().units.get(key).is_some_and(|run| run.outcome.is_none());
        // Recorded wires can join copies in a circle. The old objects must go all the same.
        let rollouts = rollout::batches(&self.declared.graph, &order, is_due).unwrap_or_default();
        let (steps, wanted) = (StepGraph::of(&order, GraphStep::Sweep).in_batches(&rollouts), self.wanted());
        let state = &mut *self.state.lock();
        state.in_use = Arc::default();
        (state.users, state.wanted, state.findings.sweep_order) = (users, wanted, order.keys);
        steps
    }

    pub(super) async fn execute_sweep(self: Arc<Self>, key: Key, before: StepResult) -> StepResult {
        let is_due = self.state.lock().units.get(&key).is_some_and(|run| run.outcome.is_none());
        if !is_due {
            return StepResult::Done;
        }
        let is_removed = self.selection.remove.contains(&key);
        let stopped = (is_removed && self.mode == Mode::Apply).then(|| self.stopped_in_rollout(&key)).flatten();
        // Only a rollout's gate stops a sweep, and then the later batches stop too.
        if self.skip_if_blocked(&key, stopped.map_or(before.clone(), StepResult::Stopped)).is_some() {
            return before;
        }
        let record = self.record(&key);
        if !is_removed && (record.head.attempted.is_some() || record.head.applied.is_none()) {
            return StepResult::Done;
        }
        let taker = self.state.lock().wanted.get(&key).cloned();
        if let Some(taker) = taker.filter(|_| !record.resources.is_empty()) {
            let cause = format!("{taker}, which did not finish, may want one of its objects");
            self.state.lock().notes.push(format!("Nothing of {key} is deleted yet: {cause}."));
            self.end(&key, if is_removed { Outcome::Blocked } else { Outcome::Unchanged }, is_removed.then_some(cause));
            return StepResult::Done;
        }
        let users = self.state.lock().users.clone();
        let mut remaining_users = remaining_users(&self.writer.pending().ledger, &users, &key, is_removed);
        match Box::pin(self.remaining_consumers(&key, is_removed)).await {
            Ok(consumers) => remaining_users.extend(consumers),
            Err(error) => {
                self.end(&key, Outcome::Failed, Some(error.message));
                return StepResult::Done;
            }
        }
        let ended = match (remaining_users.as_slice(), is_removed) {
            ([], true) => self.destroy(Section::Sweep, &key).await,
            // Its objects were all deleted early for a replacement, so its dependents have nothing of it left to use.
            (remaining_users, true)
                if record.resources.is_empty()
                    && !record.head.missing.is_empty()
                    && !remaining_users.iter().any(|user| self.has_stopped(user)) =>
            {
                self.destroy(Section::Sweep, &key).await
            }
            ([], false) => self.delete_retired(&key, &record).await,
            (remaining_users, true) => {
                let cause = format!("it is still used by {}", listed(remaining_users));
                self.state.lock().notes.push(format!("{key} is not deleted yet: {cause}."));
                self.end(&key, Outcome::Blocked, Some(cause));
                return StepResult::Done;
            }
            (remaining_users, false) => {
                let names: BTreeSet<_> = record.retired().map(|(slot, _)| &slot.name).collect();
                let (names, remaining_users) = (listed(&Vec::from_iter(names)), listed(remaining_users));
                self.state
                    .lock()
                    .notes
                    .push(format!("The old {names} of {key} is not deleted until {remaining_users} has moved off."));
                Ok(())
            }
        };
        if ended.is_ok() {
            self.state.lock().findings.swept.extend(remaining_users.is_empty().then(|| key.clone()));
            self.end(&key, Outcome::Unchanged, None);
        }
        StepResult::Done
    }

    async fn delete_retired(self: &Arc<Self>, key: &Key, record: &UnitRecord) -> Result<(), StepResult> {
        self.delete_left_behind(key, |_| true).await?;
        if !record.retired().any(|(_, old)| old.left_on().is_none()) {
            return Ok(());
        }
        let report = self.dispatch(key, Task::Sweep).await;
        self.state.lock().changed.insert(key.clone());
        self.plan_step(Section::Sweep, key, record_reasons(record), &report);
        self.end_unless_done(key, report)
    }

    pub(super) fn release_hint(&self, key: &Key) -> String {
        format!("`wirebay release {} {key}` gives it up", self.owner_scope.project)
    }

    /// Deletes the old halves that a unit has left on other servers and runners. One that is out of reach waits there.
    pub(super) async fn delete_left_behind(
        self: &Arc<Self>,
        key: &Key,
        picks: impl Fn(&Slot) -> bool,
    ) -> Result<(), StepResult> {
        let (record, mut by_runner) = (self.record(key), BTreeMap::<_, BTreeSet<_>>::new());
        // A server or runner that has just failed to answer is not tried again, since each timeout is slow.
        let is_tried = |slot: &Slot| self.attempts.lock().get(key).is_some_and(|it| it.left_waiting.contains(slot));
        for (slot, old) in record.retired().filter(|(slot, _)| picks(slot) && !is_tried(slot)) {
            let runner = match old.left_on() {
                None => continue,
                Some(FormerPlace::Server) => self.runner_of(key, &Task::Sweep),
                Some(FormerPlace::Runner { name }) => name.clone(),
            };
            by_runner.entry(runner).or_default().insert(slot.clone());
        }
        for (runner, slots) in by_runner {
            let before = self.record(key);
            let ran = self.dispatch_to(runner, key, Task::Delete(slots.clone()), BTreeSet::new()).await;
            let mut report = match ran {
                Ok(report) => report,
                Err(error) if self.record(key).resources == before.resources => {
                    let names = listed(&Vec::from_iter(slots.iter().map(|slot| &slot.name)));
                    let note = format!("The old {names} of {key} waits to be deleted where it was left: {error}");
                    Report { notes: vec![note], ..Report::default() }
                }
                Err(error) => {
                    self.record_failure(key, RunKind::Sweep, &error.message);
                    Report { end: End::Failed(error.message), ..Report::default() }
                }
            };
            let notes = report
                .notes
                .drain(..)
                .map(|note| format!("{note}. Each update tries again, and {}.", self.release_hint(key)));
            let notes: Vec<_> = notes.collect();
            self.attempts.lock().entry(key.clone()).or_default().left_waiting.extend(slots);
            self.state.lock().notes.extend(notes);
            if !report.steps.is_empty() {
                self.state.lock().changed.insert(key.clone());
                self.plan_step(Section::Sweep, key, record_reasons(&record), &report);
            }
            self.end_unless_done(key, report)?;
        }
        Ok(())
    }
}

/// The deployed units that may still use what `key` is to delete: all its objects if it is being removed, else its retired ones.
pub(super) fn remaining_users(ledger: &Ledger, users: &Users, key: &Key, is_removed: bool) -> Vec<Key> {
    let (mut remaining_users, mut stack, mut seen) = (Vec::new(), vec![key], HashSet::new());
    while let Some(used) = stack.pop() {
        for user in users.get(used).into_iter().flatten() {
            let Some(record) = ledger.record(user).filter(|record| record.is_deployed()) else { continue };
            let wired = record.upstream().contains(used);
            if wired && ((is_removed && used == key) || uses_old_outputs(ledger, record, used)) {
                remaining_users.push(user.clone());
            } else if (wired || record.head.handed_on.contains(used))
                && record.resources.is_empty()
                && seen.insert(user)
            {
                // A unit with no objects only hands values on, so its users count as well.
                stack.push(user);
            }
        }
    }
    remaining_users
}

fn has_retired_on(record: &UnitRecord, used: &Key) -> bool {
    record.retired().any(|(_, old)| old.spec.retirement.as_ref().is_none_or(|it| it.stood_on.contains(used)))
}

/// Whether some object of `record` may have been made from other outputs than `used` has now.
fn uses_old_outputs(ledger: &Ledger, record: &UnitRecord, used: &Key) -> bool {
    record.head.attempted.is_some()
        || has_retired_on(record, used)
        || record.head.applied.iter().flat_map(received).any(|(_, source, value)| {
            source.keys().contains(&used)
                && resolve(source, &|key, name| ledger.output(key, name)).as_ref() != Ok(value)
        })
}
