//! Making a unit's job, and handing it to the runner.

use std::{
    collections::{BTreeMap, BTreeSet},
    hash::{BuildHasher, RandomState},
    sync::Arc,
};

use wirebay_library::{Key, Unit};
use wirebay_runner::{
    End, FormerPlace, Guard, Job, JobOptions, Mode, OwnerScope, RemoteJob, Report, RunKind, Slot, Task, UnitRecord,
};

use super::{Run, host::UnitHost};
use crate::{Error, model::Status, planner::Declared, ports::runner::Admission, util::text::listed};

/// The `protect` and `retain` of each resource, from today's definition. Empty if the instance's type has changed.
pub(super) fn guards(
    owner_scope: &OwnerScope,
    declared: &Declared,
    key: &Key,
    record: &UnitRecord,
    task: &Task,
) -> BTreeMap<String, Guard> {
    let same_type = |unit: &&Unit| {
        record.resolved().is_none_or(|resolved| declared.library.continues(&unit.component.name, &resolved.component))
    };
    let Some(unit) = declared.graph.unit(key).filter(same_type).filter(|_| !record.resources.is_empty()) else {
        return BTreeMap::new();
    };
    let args = if let Task::Update { recipe, .. } = task { &recipe.resolved.args } else { &unit.args };
    let named = record.resolved().and_then(|resolved| resolved.origin.project.as_deref());
    owner_scope.or_in(named).guards(key, &unit.definition, args)
}

impl Run {
    /// Waits for a concurrency slot. `None` if the run is cancelled first.
    pub(super) async fn admit(&self, key: &Key, runner: Option<&str>) -> Option<Admission> {
        let admitted = match runner {
            Some(runner) => self.runner.admit_remote(runner, key, self.mode),
            None => self.runner.admit(key, self.mode),
        };
        tokio::select! {
            biased;
            () = self.cancel.requested() => None,
            admission = admitted => Some(admission),
        }
    }

    pub(super) async fn dispatch(self: &Arc<Self>, key: &Key, task: Task) -> Report {
        self.dispatch_update(key, task, BTreeSet::new()).await
    }

    /// See [`JobOptions::has_dependents`].
    pub(super) async fn dispatch_update(
        self: &Arc<Self>,
        key: &Key,
        task: Task,
        has_dependents: BTreeSet<Slot>,
    ) -> Report {
        let (kind, runner) = (task.kind(), self.runner_of(key, &task));
        let watched = self.watched_job(key, &task);
        if let Some(watched) = &watched
            && let Err(end) = Box::pin(self.run_before_actions(watched, &task)).await
        {
            return Report { end, ..Report::default() };
        }
        match self.dispatch_to(runner, key, task, has_dependents).await {
            Ok(report) => {
                watched.iter().for_each(|watched| self.plan_before_actions(watched, &report));
                report
            }
            Err(error) => {
                self.record_failure(key, kind, &error.message);
                _ = self.writer.sync().await;
                Report { end: End::Failed(error.message), ..Report::default() }
            }
        }
    }

    /// Runs a job once a concurrency slot is free. An error means that the runner did not finish the job.
    pub(super) async fn dispatch_to(
        self: &Arc<Self>,
        runner: Option<String>,
        key: &Key,
        task: Task,
        has_dependents: BTreeSet<Slot>,
    ) -> Result<Report, Error> {
        if let Err(blocked) = self.writer.pending().ledger.require_unblocked(key) {
            return Ok(Report { end: End::Failed(blocked.message), ..Report::default() });
        }
        if !self.writer.pending().hold(key) {
            let error = format!("{key} has come to need a write while another operation uses it; run this one again");
            return Ok(Report { end: End::Failed(error), ..Report::default() });
        }
        let Some(admission) = self.admit(key, runner.as_deref()).await else {
            return Ok(Report { end: End::Cancelled, ..Report::default() });
        };
        let kind = task.kind();
        match task {
            // The unit has had its outcome, which stands unless something is found gone.
            Task::Verify | Task::Annotate(_) | Task::Check(_) | Task::Script(_) => {}
            Task::Update { .. } | Task::Delete(_) | Task::Rename(_) | Task::Sweep => self.begin(key, Status::Updating),
            Task::Destroy => self.begin(key, Status::Destroying),
            Task::Refresh { .. } => self.begin(key, Status::Refreshing),
        }
        let reads = matches!(task, Task::Update { .. }) || (kind == RunKind::Refresh && !self.is_upstream_pending(key));
        {
            let mut pending = self.writer.pending();
            pending.claims.running.insert(key.clone());
            // An earlier remote job has left no write open, and what it may yet report would not fit the record any more.
            pending.ledger.set_remote_job(key, None);
            if reads {
                pending.begin_recheck(key);
            }
        }
        let mut job = self.job(key, task, runner.clone());
        job.options.has_dependents = has_dependents;
        job.options.just_read = self.state.lock().just_read.remove(key);
        let remote_job = job.remote_job.clone().filter(|_| self.mode == Mode::Apply && kind != RunKind::Refresh);
        let host = Arc::new(UnitHost::new(self, key, runner, admission, remote_job));
        let ran = self.runner.run(job, host.clone(), self.cancel.clone()).await;
        host.leave();
        self.unreserve(key, None, &[]);
        self.writer.pending().claims.running.remove(key);
        self.writer.pending().planned_deletes.offered.remove(key);
        self.writer.shared.job_ended.notify_waiters();
        Box::pin(self.annotate_guests(Some(key))).await;
        let report = ran?;
        if kind == RunKind::Refresh && report.end == End::Done {
            self.state.lock().just_read.insert(key.clone());
        }
        let mut pending = self.writer.pending();
        pending.ledger.set_remote_job(key, None);
        if reads && report.end == End::Done {
            pending.end_recheck(key);
        }
        Ok(report)
    }

    pub(super) fn runner_of(&self, key: &Key, task: &Task) -> Option<String> {
        let record = self.record(key);
        let resolved = match task {
            Task::Update { recipe, .. } | Task::Refresh { applied: Some(recipe) } => Some(&recipe.resolved),
            _ => record.resolved(),
        };
        self.runner.place(resolved.and_then(|resolved| resolved.runner.as_deref())).map(str::to_owned)
    }

    pub(super) fn job(&self, key: &Key, task: Task, runner: Option<String>) -> Job {
        let record = UnitRecord::clone(&self.record(key));
        let options = self.request.options;
        let has_company = self.writer.has_company();
        let former = self.runner_of(key, &Task::Sweep);
        let is_renewal = self.attempts.lock().get(key).is_some_and(|attempts| attempts.is_renewal);
        let written = self.attempts.lock().get(key).map(|attempts| attempts.written.clone()).unwrap_or_default();
        let offered = self.writer.pending().planned_deletes.offered.get(key).cloned().unwrap_or_default();
        // An early delete takes only records from the preflight, which has already been compared with the reviewed plan.
        let is_early = matches!(&task, Task::Delete(slots) if slots.iter().all(|it| self.writer.pending().planned_deletes.id(key, it).is_some()));
        let moving =
            self.writer.pending().planned_deletes.among(key, |id| self.preflight.replacements.losses()[id].is_move);
        let reviewed = self.preflight.reviewed.as_ref().filter(|_| !is_early);
        let definitions: Vec<_> = {
            let ledger = &self.writer.pending().ledger;
            record
                .definitions()
                .filter_map(|id| ledger.definition(id))
                .filter(|it| it.program().is_some() || !it.attached.is_empty())
                .cloned()
                .collect()
        };
        let used = if let Task::Update { recipe, .. } = &task {
            std::slice::from_ref(&recipe.definition)
        } else {
            &definitions
        };
        let sources = used.iter().flat_map(|it| it.attached.values().chain(it.program().map(|it| &it.sources)));
        let options = JobOptions {
            left_out: runner.as_ref().map(|_| self.declared.library.left_out(sources)).unwrap_or_default(),
            offered,
            adopt: options.adopt,
            recover: options.recover,
            ask: options.ask,
            no_delete: options.no_delete,
            renew: self.selection.renew.contains(key),
            is_renewal,
            protect: self.declared.is_protected(key, Some(&record)),
            used_by: Some(listed(&self.preflight.in_use.users(key))).filter(|users| !users.is_empty()),
            guards: guards(&self.owner_scope, &self.declared, key, &record, &task),
            skip_create_plans: self.unchecked.contains(key),
            upstream_pending: self.is_upstream_pending(key),
            is_recreated: self.mode != Mode::Apply
                && self.selection.recreation.is_some()
                && self.state.lock().destroyed.contains(key),
            just_read: false,
            hides_replaced: self.hides_replaced,
            reserve_writes: (self.had_records || has_company) && self.mode == Mode::Apply,
            has_dependents: BTreeSet::new(),
            moving,
            health: self.awaited_health(key, &task),
            written,
            former_runner: (matches!(task, Task::Update { .. }) && !record.resources.is_empty() && former != runner)
                .then_some(FormerPlace::Runner { name: former }),
            runner: runner.clone(),
            reviewed: reviewed.map(|deletes| deletes.get(key).cloned().unwrap_or_default()),
        };
        let (owner_scope, mode, rotated) = (self.owner_scope.clone(), self.mode, self.rotated_inputs(&record));
        let wires = self.wires(&record, &task);
        let remote_job = runner.map(|runner| RemoteJob {
            runner,
            id: format!("{}-{:x}", self.id, RandomState::new().hash_one(key)),
            entries: 0,
        });
        Job {
            owner_scope,
            run: self.id.clone(),
            key: key.clone(),
            task,
            mode,
            rotated,
            definitions,
            wires,
            record,
            options,
            remote_job,
        }
    }
}
