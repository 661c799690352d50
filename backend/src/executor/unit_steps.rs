//! The refresh, destroy and update steps of one unit.

use std::sync::Arc;

use wirebay_library::{Key, MaskedText, Node, Unit, Value};
use wirebay_runner::{
    Action, End, FormerPlace, Mode, Recipe, Report, ResolvedInputs, ResourceStep, RunKind, Task, UnitRecord,
};

use super::{
    Run, Section,
    schedule::{Continuation, StepResult},
    secret_rotation::credentials,
};
use crate::{
    model::{OperationType, Outcome, Reason, ReasonKind},
    planner::{changes, is_runnable, renewal},
};

impl Run {
    pub(super) async fn execute_refresh(self: Arc<Self>, key: Key) -> StepResult {
        if let Some(result) = self.skip_if_blocked(&key, StepResult::Done) {
            return result;
        }
        if self.mode != Mode::Apply {
            self.plan_refresh(&key);
        } else if let Err(result) = self.refresh(&key, None).await {
            return result;
        }
        self.end(&key, Outcome::Unchanged, None);
        StepResult::Done
    }

    /// `ahead_of` is the node that is about to be updated. The read then runs on that node's runner.
    async fn refresh(self: &Arc<Self>, key: &Key, ahead_of: Option<&Node>) -> Result<(), StepResult> {
        let applied = {
            let ledger = &self.writer.pending().ledger;
            let Some(record) = ledger.record(key).filter(|record| record.is_deployed()) else { return Ok(()) };
            record.head.applied.as_ref().and_then(|resolved| {
                let definition = ledger.definition(&resolved.definition)?.clone();
                let runner = ahead_of.map_or(&resolved.runner, |node| &node.runner).clone();
                Some(Box::new(Recipe { definition, resolved: ResolvedInputs { runner, ..resolved.clone() } }))
            })
        };
        let mut report = self.dispatch(key, Task::Refresh { applied }).await;
        if let (End::Failed(cause), true) = (&report.end, self.is_upstream_pending(key)) {
            let mut step = ResourceStep::new("(all)", "refresh", Action::Deferred);
            step.notes.push(format!("it is read once what it needs is done; for now, {cause}"));
            report = Report { steps: vec![step], ..Report::default() };
            self.plan_step(Section::Update, key, Vec::new(), &report);
        }
        if !report.steps.is_empty() {
            self.state.lock().changed.insert(key.clone());
        }
        let section = if self.request.kind == OperationType::Refresh { Section::Refresh } else { Section::Update };
        if report.end != End::Done {
            self.plan_step(section, key, Vec::new(), &report);
        } else if self.mode != Mode::Apply {
            self.state.lock().notes.append(&mut report.notes);
        }
        self.end_unless_done(key, report)
    }

    pub(super) async fn execute_destroy(self: Arc<Self>, key: Key, before: StepResult) -> StepResult {
        if let Some(result) = self.skip_if_blocked(&key, before) {
            return result;
        }
        if let Err(result) = self.destroy(Section::Destroy, &key).await {
            return result;
        }
        if self.request.kind == OperationType::Recreate && self.declared.graph.unit(&key).is_some() {
            self.report_idle(&key);
        } else {
            self.writer.pending().ledger.set_recreation(&key, None);
            self.end(&key, Outcome::Unchanged, None);
        }
        StepResult::Done
    }

    pub(super) async fn destroy(self: &Arc<Self>, section: Section, key: &Key) -> Result<(), StepResult> {
        if !self.writer.pending().ledger.is_deployed(key) {
            // The error of a first update that made nothing goes too.
            self.writer.pending().ledger.replace(key, None);
            return Ok(());
        }
        self.delete_left_behind(key, |_| true).await?;
        let record = self.record(key);
        let mut runners = record.retired().filter_map(|(slot, it)| match it.left_on()? {
            FormerPlace::Runner { .. } if self.mode == Mode::Apply => Some(&slot.name),
            _ => None,
        });
        let report = match runners.next() {
            Some(name) => {
                let error =
                    format!("its old {name} cannot be deleted on its former runner; {}", self.release_hint(key));
                self.record_failure(key, RunKind::Destroy, &error);
                Report { end: End::Failed(error), ..Report::default() }
            }
            None => self.dispatch(key, Task::Destroy).await,
        };
        self.state.lock().changed.insert(key.clone());
        self.state.lock().destroyed.insert(key.clone());
        self.plan_step(section, key, self.selection.reasons.get(key).into_iter().cloned().collect(), &report);
        self.end_unless_done(key, report)
    }

    pub(super) async fn execute_update(self: Arc<Self>, key: Key, before: StepResult) -> Continuation {
        // It has had its update before the graph was expanded again.
        let has_run = self.state.lock().updated.contains(&key);
        if has_run && !self.has_stopped(&key) {
            return Continuation::Ended(StepResult::Done);
        }
        let graph = &self.declared.graph;
        let updated = match (self.skip_if_blocked(&key, before), graph.nodes.get(&key), graph.unit(&key)) {
            (Some(result), ..) => return Continuation::Ended(result),
            (None, Some(node), Some(unit)) => Box::pin(self.update(node, unit)).await,
            _ => Err(StepResult::Stopped(key.clone())),
        };
        if let Ok(Some(next)) = updated {
            return next;
        }
        self.state.lock().updated.insert(key.clone());
        if self.mode != Mode::Apply {
            self.pass_findings_on(&key, updated.is_err());
        }
        match updated {
            // A plan goes on behind a unit that would fail, so that it shows, and checks, the whole operation.
            Err(_) if self.mode != Mode::Apply => self.forget_outputs(&key),
            Err(result) => return Continuation::Ended(result),
            // The plan could not tell whether the question would be put again.
            Ok(_) if let Some(error) = self.unused_answer_of(&key).filter(|_| self.mode == Mode::Apply) => {
                self.end(&key, Outcome::Failed, Some(error));
                return Continuation::Ended(StepResult::Stopped(key));
            }
            // A due renewal deletes nothing, so it leaves the sweep to the next update.
            Ok(_) if !self.request.options.due && self.record(&key).retired().next().is_some() => {
                self.report_idle(&key)
            }
            Ok(_) => self.end(&key, Outcome::Unchanged, None),
        }
        Continuation::Ended(StepResult::Done)
    }

    /// In a preview: marks a unit as pending or blocked if a unit upstream is pending or would fail.
    fn pass_findings_on(&self, key: &Key, would_fail: bool) {
        let is_pending = would_fail || self.is_upstream_pending(key);
        let findings = &mut self.state.lock().findings;
        let mut upstream = self.declared.graph.unit(key).into_iter().flat_map(|unit| unit.wiring.upstream());
        if !findings.failing.is_empty()
            && upstream.any(|it| findings.failing.contains(it) || findings.blocked.contains(it))
        {
            findings.blocked.insert(key.clone());
        }
        findings.failing.extend(would_fail.then(|| key.clone()));
        findings.pending.extend(is_pending.then(|| key.clone()));
    }

    /// In an update's preview: whether something upstream has yet to be written. In a recreate's, the old objects are still
    /// there to read.
    pub(super) fn is_upstream_pending(&self, key: &Key) -> bool {
        let unit = self.declared.graph.unit(key).filter(|_| self.mode != Mode::Apply);
        let Some(unit) = unit.filter(|_| self.request.kind == OperationType::Update) else { return false };
        let pending = &self.state.lock().findings.pending;
        !pending.is_empty() && unit.wiring.upstream().into_iter().any(|used| pending.contains(used))
    }

    /// Returns `Some` if the update has to wait, with what to do before its next attempt.
    async fn update(self: &Arc<Self>, node: &Node, unit: &Unit) -> Result<Option<Continuation>, StepResult> {
        let key = &node.key;
        if self.request.options.due
            && !(self.selection.reasons.contains_key(key)
                && self.declared.is_ready_for_renewal(&self.writer.pending().ledger, key))
        {
            return Ok(None);
        }
        let is_first_attempt = !self.attempts.lock().contains_key(key);
        if self.request.options.refresh && is_first_attempt && !self.preflight.just_read.contains(key) {
            // The place that it leaves may be out of reach, so the update reads only what it keeps.
            match self.changes_place(node, unit) {
                true => self.writer.pending().require_recheck(key, key),
                false => self.refresh(key, Some(node)).await?,
            }
        }
        let unit = &*match self.supply_missing_values(node, unit).await {
            Ok(unit) => unit,
            Err(end) => return self.end_without_job(key, Vec::new(), end).await,
        };
        let (mut reasons, resolved) =
            self.declared.check_outdated(&self.writer.pending().ledger, node, unit, &self.given.lock());
        let forced = self.selection.reasons.get(key).filter(|reason| reason.kind == ReasonKind::Forced);
        reasons.extend(forced.cloned());
        let renews = self.selection.renew.contains(key);
        reasons.extend(renews.then(|| Reason::new(ReasonKind::Requested, "it is to be renewed")));
        if !is_runnable(&reasons) {
            return Ok(None);
        }
        let (resolved, has_dependents) = match resolved.and_then(|resolved| Ok((resolved, self.begin_attempt(key)?))) {
            Ok((resolved, slots)) => (
                ResolvedInputs {
                    credentials: credentials(&self.writer.pending().ledger, &self.declared.shared, &resolved),
                    ..resolved
                },
                slots,
            ),
            Err(cause) => return self.end_without_job(key, reasons, End::Failed(cause)).await,
        };
        self.writer.pending().ledger.keep_definition(&unit.definition);
        let is_renewal =
            renewal::is_renewal(&self.declared.shared, &self.writer.pending().ledger, &resolved, &reasons, renews);
        self.attempts.lock().entry(key.clone()).or_default().is_renewal = is_renewal;
        if is_renewal {
            self.writer.pending().ledger.begin_renewal(key);
        }
        let earlier_outputs = self.record(key).head.outputs.clone();
        if self.mode == Mode::Apply {
            self.note_changes(key, &resolved);
        }
        let recipe = Box::new(Recipe { definition: unit.definition.clone(), resolved });
        let task = Task::Update { recipe, force: forced.is_some() };
        let offered = self.writer.pending().planned_deletes.offered.get(key).cloned().unwrap_or_default();
        let report = self.dispatch_update(key, task, has_dependents).await;
        self.note_health(key, &report);
        if !is_renewal && self.record(key).head.outputs != earlier_outputs {
            self.writer.pending().ledger.forget_renewals(key);
        }
        let seen = self.declared.shared.remakes(&unit.wiring);
        if !seen.is_empty() {
            self.writer.pending().ledger.change_sharing(key, |sharing| sharing.seen.extend(seen));
        }
        for (step, old) in
            report.steps.iter().filter(|it| it.adopted).filter_map(|it| Some((it, offered.get(&it.name)?)))
        {
            let note = format!("{} of {key} took over the object of {} of {}", step.name, old.slot.name, old.key);
            self.state.lock().notes.push(format!("{note}, which had its name and was to be deleted."));
        }
        let is_only_read = |reason: &Reason| matches!(reason.kind, ReasonKind::Forced | ReasonKind::DependencyReplaced);
        if !report.steps.is_empty() || !reasons.iter().all(is_only_read) {
            self.state.lock().changed.insert(key.clone());
        }
        if report.end == End::Waiting {
            return match Box::pin(self.wait(key, report)).await {
                Ok(next) => Ok(Some(next)),
                Err(cause) => self.end_without_job(key, reasons, End::Failed(cause)).await,
            };
        }
        let is_idle = report.steps.is_empty() && report.end == End::Done;
        if !(is_idle && reasons.iter().all(|reason| reason.kind == ReasonKind::DependencyReplaced)) {
            self.plan_step(Section::Update, key, reasons, &report);
        } else if self.mode != Mode::Apply {
            self.state.lock().notes.extend(report.notes.iter().cloned());
        }
        self.end_unless_done(key, report).map(|()| None)
    }

    /// Keeps for history how the unit differs from what was applied. A later attempt that finds no difference leaves that.
    fn note_changes(&self, key: &Key, desired: &ResolvedInputs) {
        let mut changes = changes::between(self.writer.pending().ledger.last_applied(key), desired);
        if changes.is_empty() {
            return;
        }
        let masked = MaskedText::by_path(&changes);
        // An operation stays in memory after the secrets are locked.
        for value in changes.iter_mut().flat_map(|it| [&mut it.before, &mut it.after]).filter(|it| it.has_secret()) {
            *value = Value::from(value.shown());
        }
        let units = &mut self.state.lock().units;
        let run = units.entry(key.clone()).or_default();
        (run.changes, run.masked) = (changes, masked);
    }

    /// Ends an update that failed or was cancelled outside a job, and records the failure as a job would.
    async fn end_without_job(
        &self,
        key: &Key,
        reasons: Vec<Reason>,
        end: End,
    ) -> Result<Option<Continuation>, StepResult> {
        if let End::Failed(error) = &end {
            self.record_failure(key, RunKind::Update, error);
            _ = self.writer.sync().await;
        }
        let report = Report { end, ..Report::default() };
        self.plan_step(Section::Update, key, reasons, &report);
        self.end_unless_done(key, report).map(|()| None)
    }

    /// Collects a job's notes, and ends the unit if the job failed or was cancelled.
    pub(super) fn end_unless_done(&self, key: &Key, report: Report) -> Result<(), StepResult> {
        self.state.lock().notes.extend(report.notes.into_iter().filter(|_| self.mode == Mode::Apply));
        self.state.lock().findings.objections.extend(report.objections);
        match report.end {
            End::Done | End::Waiting => return Ok(()),
            End::Failed(error) => self.end(key, Outcome::Failed, Some(error)),
            End::Cancelled => self.end(key, Outcome::Cancelled, None),
        }
        Err(StepResult::Stopped(key.clone()))
    }

    pub(super) fn record(&self, key: &Key) -> Arc<UnitRecord> {
        self.writer.pending().ledger.record(key).cloned().unwrap_or_default()
    }

    fn forget_outputs(&self, key: &Key) {
        let mut record = self.record(key);
        Arc::make_mut(&mut record).head.outputs.clear();
        self.writer.pending().ledger.replace(key, Some(record));
    }
}
