//! Retries of an update that has to wait for a delete or a rename: which steps run first, and when it is tried again.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use wirebay_library::Key;
use wirebay_runner::{Collision, Report, Slot, Task, Wait};

use super::{
    Run,
    schedule::{Continuation, StepResult},
};
use crate::planner::{Cascade, RecordId, StepGraph};

/// An update gets this many attempts, plus two for each of its records.
const MAX_ATTEMPTS: usize = 16;

/// The state that one unit's update carries from attempt to attempt.
#[derive(Default)]
pub(super) struct Attempts {
    count: usize,
    /// The delete-first records whose dependents have been deleted.
    cleared: BTreeSet<RecordId>,
    pub written: BTreeSet<String>,
    /// The old halves in other places whose delete has been tried.
    pub left_waiting: BTreeSet<Slot>,
    /// [`super::planned_deletes::PlannedDeletes::freed`] when the last attempt began.
    pub freed: HashMap<String, u64>,
    pub collisions: Vec<Collision>,
    /// The units that held a colliding name when the last attempt ended.
    pub holders: BTreeSet<Key>,
    /// The records whose objects it has been offered.
    pub offered: BTreeSet<RecordId>,
    /// The marks of the holders for which the unit has had its one further attempt.
    pub settled: BTreeSet<String>,
    /// The marks of the holders that it trades with.
    pub trades: BTreeSet<String>,
    /// See [`wirebay_runner::JobOptions::is_renewal`].
    pub is_renewal: bool,
    /// The deletes of its dependents, while they wait for their batch of a rollout.
    pub postponed: Option<StepGraph>,
    /// No name will come free, so the next try only fails the unit.
    pub is_given_up: bool,
}

impl Run {
    /// Counts an attempt, and returns the records that must wait for their dependents. An error means that no attempt is left.
    pub(super) fn begin_attempt(&self, key: &Key) -> Result<BTreeSet<Slot>, String> {
        if self.attempts.lock().get(key).is_some_and(|attempts| attempts.is_given_up) {
            return Err(self.postponed_error(key).unwrap_or_else(|| self.collision_error(key)));
        }
        let pending = self.writer.pending();
        let mut all = self.attempts.lock();
        let attempts = all.entry(key.clone()).or_default();
        let most = MAX_ATTEMPTS + 2 * pending.ledger.record(key).map_or(0, |record| record.resources.len());
        if attempts.count > most {
            return Err("it keeps waiting for other steps, so it was given up".to_owned());
        }
        attempts.count += 1;
        attempts.freed.clone_from(&pending.planned_deletes.freed);
        Ok(pending
            .planned_deletes
            .among(key, |id| !attempts.cleared.contains(id) && self.preflight.with_dependents.contains(id)))
    }

    /// Decides what runs before the next attempt of an update that reported waits. An error fails the unit.
    pub(super) async fn wait(self: &Arc<Self>, key: &Key, report: Report) -> Result<Continuation, String> {
        let (mut roots, mut old_halves, mut collisions) = (Vec::new(), BTreeSet::new(), Vec::new());
        let waiting: BTreeSet<_> = report.waits.iter().map(|wait| wait.resource().to_owned()).collect();
        for wait in report.waits {
            match wait {
                Wait::Dependents(slot) => roots.extend(self.writer.pending().planned_deletes.id(key, &slot)),
                Wait::OldHalf(slot) => drop(old_halves.insert(slot)),
                Wait::Name(collision) => collisions.push(*collision),
            }
        }
        {
            let mut all = self.attempts.lock();
            let attempts = all.entry(key.clone()).or_default();
            attempts.written.extend(report.steps.into_iter().map(|step| step.name).filter(|it| !waiting.contains(it)));
            attempts.cleared.extend(roots.iter().cloned());
        }
        let waits_for_more = waiting.len() > collisions.len();
        self.note_collisions(key, collisions);
        if !old_halves.is_empty() && self.delete_left_behind(key, |slot| old_halves.contains(slot)).await.is_err() {
            return Ok(Continuation::Ended(StepResult::Stopped(key.clone())));
        }
        if !roots.is_empty() {
            self.show_waiting(key, "it waits for what depends on it to be deleted");
            let Cascade { steps, refusal } = self.preflight.replacements.cascade(&roots, &[]);
            if refusal.is_none() && self.deleted_too_early(&steps).is_some() {
                self.attempts.lock().entry(key.clone()).or_default().postponed = Some(steps);
                return Ok(Continuation::Parked);
            }
            return refusal.map_or(Ok(Continuation::RetryAfter(steps)), Err);
        }
        if waits_for_more || self.may_be_free(key) {
            return Ok(Continuation::RetryAfter(StepGraph::default()));
        }
        if !self.may_come_free(key) {
            return Err(self.collision_error(key));
        }
        self.show_waiting(key, "it waits for a name to come free");
        Ok(Continuation::Parked)
    }

    /// The unit itself if it has stopped, or else one that it depends on and that has.
    pub(super) fn stopped_upstream(&self, key: &Key) -> Option<Key> {
        let (mut stack, mut seen) = (vec![key], HashSet::new());
        while let Some(key) = stack.pop().filter(|_| self.state.lock().has_failed) {
            if self.has_stopped(key) {
                return Some(key.clone());
            }
            let upstream = self.declared.graph.unit(key).into_iter().flat_map(|unit| unit.wiring.upstream());
            stack.extend(upstream.filter(|used| seen.insert(*used)));
        }
        None
    }

    pub(super) async fn execute_delete(
        self: Arc<Self>,
        key: Key,
        slots: BTreeSet<Slot>,
        before: StepResult,
    ) -> StepResult {
        let permit = |slot| super::sharing::permit_early_delete(&self.preflight.in_use, &key, slot);
        let permitted = slots.iter().try_for_each(permit);
        let slots =
            self.writer.pending().planned_deletes.among(&key, |(unit, was)| *unit == key && slots.contains(was));
        if slots.is_empty() || before != StepResult::Done {
            return before;
        }
        // A unit that has failed, or follows one that has, could not make them again.
        if let Some(root) = self.stopped_upstream(&key).or(self.cancel.is_requested().then(|| key.clone())) {
            return StepResult::Stopped(root);
        }
        if let Err(refusal) = permitted {
            self.fail(&key, refusal.message);
            return StepResult::Stopped(key);
        }
        let report = self.dispatch(&key, Task::Delete(slots)).await;
        self.state.lock().changed.insert(key.clone());
        if let Err(result) = self.end_unless_done(&key, report) {
            return result;
        }
        match self.awaits_update(&key) {
            true => self.show_waiting(&key, "it has made way for a replacement, and waits for its own update"),
            false => self.report_idle(&key),
        }
        StepResult::Done
    }
}
