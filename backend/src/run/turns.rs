//! What happens in one unit's turn of a refresh, a destroy or an update.

use std::{
    hash::{BuildHasher, RandomState},
    sync::Arc,
};

use wirebay_library::{Key, Node, Unit};
use wirebay_runner::{Basis, End, Entry, Errand, Job, Line, Mode, Policy, Recipe, Report, RunKind, Task, UnitRecord};

use super::{Phase, Run, host::UnitHost, recall::credentials, schedule::Turn};
use crate::{
    backends::runner::Admission,
    planner::is_runnable,
    wire::{OperationType, Outcome, Reason, ReasonKind, Status},
};

impl Run {
    pub(super) async fn refresh_turn(self: Arc<Self>, key: Key) -> Turn {
        if let Some(turn) = self.held_back(&key, Turn::Done) {
            return turn;
        }
        if self.mode != Mode::Apply {
            self.plan_refresh(&key);
        } else if let Err(turn) = self.refresh(&key, None).await {
            return turn;
        }
        self.end(&key, Outcome::Unchanged, None);
        Turn::Done
    }

    /// `ahead_of` is the node that is about to be updated, whose runner then does the looking.
    async fn refresh(self: &Arc<Self>, key: &Key, ahead_of: Option<&Node>) -> Result<(), Turn> {
        let applied = {
            let ledger = &self.book.pages().ledger;
            let Some(record) = ledger.record(key).filter(|record| record.is_deployed()) else { return Ok(()) };
            record.head.applied.as_ref().and_then(|basis| {
                let definition = ledger.definition(&basis.definition)?.clone();
                let runner = ahead_of.map_or(&basis.runner, |node| &node.runner).clone();
                Some(Box::new(Recipe { definition, basis: Basis { runner, ..basis.clone() } }))
            })
        };
        let report = self.dispatch(key, Task::Refresh { applied }).await;
        if !report.steps.is_empty() {
            self.tally.lock().changed.insert(key.clone());
        }
        let phase = if self.request.kind == OperationType::Refresh { Phase::Refresh } else { Phase::Update };
        if report.end != End::Done {
            self.plan_step(phase, key, Vec::new(), &report);
        }
        self.settle(key, report)
    }

    pub(super) async fn destroy_turn(self: Arc<Self>, key: Key, before: Turn) -> Turn {
        if let Some(turn) = self.held_back(&key, before) {
            return turn;
        }
        if let Err(turn) = self.destroy(Phase::Destroy, &key).await {
            return turn;
        }
        if self.request.kind == OperationType::Recreate && self.declared.graph.unit(&key).is_some() {
            self.pause(&key);
        } else {
            self.book.pages().ledger.set_recreation(&key, None);
            self.end(&key, Outcome::Unchanged, None);
        }
        Turn::Done
    }

    pub(super) async fn destroy(self: &Arc<Self>, phase: Phase, key: &Key) -> Result<(), Turn> {
        if !self.book.pages().ledger.is_deployed(key) {
            // The error of a first update that made nothing goes too.
            self.book.pages().ledger.replace(key, None);
            return Ok(());
        }
        let report = self.dispatch(key, Task::Destroy).await;
        self.tally.lock().changed.insert(key.clone());
        self.plan_step(phase, key, self.selection.reasons.get(key).into_iter().cloned().collect(), &report);
        self.settle(key, report)
    }

    pub(super) async fn update_turn(self: Arc<Self>, key: Key, before: Turn) -> Turn {
        if self.updated.contains(&key)
            && matches!(self.outcome(&key), None | Some(Outcome::Changed | Outcome::Unchanged))
        {
            return Turn::Done;
        }
        if let Some(turn) = self.held_back(&key, before) {
            return turn;
        }
        let graph = &self.declared.graph;
        let (Some(node), Some(unit)) = (graph.nodes.get(&key), graph.unit(&key)) else { return Turn::Stopped(key) };
        match Box::pin(self.update(node, unit)).await {
            // A plan goes on behind a unit that would fail, so that it shows, and checks, the whole operation.
            Err(_) if self.mode != Mode::Apply => self.forget_outputs(&key),
            Err(turn) => return turn,
            Ok(()) if self.record(&key).retired().next().is_some() => self.pause(&key),
            Ok(()) => self.end(&key, Outcome::Unchanged, None),
        }
        Turn::Done
    }

    async fn update(self: &Arc<Self>, node: &Node, unit: &Unit) -> Result<(), Turn> {
        let key = &node.key;
        let moves = self.record(key).basis().is_some_and(|basis| basis.runner != node.runner);
        let refreshes = self.request.options.refresh && !self.clearance.just_read.contains(key);
        if refreshes || (moves && self.mode != Mode::Estimate) {
            self.refresh(key, Some(node)).await?;
        }
        let unit = &*match self.supply(node, unit).await {
            Ok(unit) => unit,
            Err(end) => return self.stop(key, Vec::new(), end).await,
        };
        let (mut reasons, basis) = self.declared.assess(&self.book.pages().ledger, node, unit, &self.given.lock());
        let forced = self.selection.reasons.get(key).filter(|reason| reason.kind == ReasonKind::Forced);
        reasons.extend(forced.cloned());
        if !is_runnable(&reasons) {
            return Ok(());
        }
        let basis = match basis {
            Ok(basis) => Basis { credentials: credentials(&self.book.pages().ledger, &basis), ..basis },
            Err(cause) => return self.stop(key, reasons, End::Failed(cause)).await,
        };
        self.book.pages().ledger.keep_definition(&unit.definition);
        let recipe = Box::new(Recipe { definition: unit.definition.clone(), basis });
        let report = self.dispatch(key, Task::Update { recipe, force: forced.is_some() }).await;
        if !report.steps.is_empty() || reasons.iter().any(|reason| reason.kind != ReasonKind::Forced) {
            self.tally.lock().changed.insert(key.clone());
        }
        self.plan_step(Phase::Update, key, reasons, &report);
        self.settle(key, report)
    }

    /// Ends an update before any runner has had it.
    async fn stop(&self, key: &Key, reasons: Vec<Reason>, end: End) -> Result<(), Turn> {
        if let End::Failed(error) = &end {
            self.record_failure(key, RunKind::Update, error).await;
        }
        let report = Report { end, ..Report::default() };
        self.plan_step(Phase::Update, key, reasons, &report);
        self.settle(key, report)
    }

    async fn record_failure(&self, key: &Key, run: RunKind, error: &str) {
        self.book.log(key, Line { resource: None, text: format!("error: {error}") });
        // The unit fails whether or not this can be recorded, and a commit that fails is reported for the operation.
        let _ =
            self.book.pages().apply(key, Entry::Failed { run, error: error.to_owned(), obstacles: Default::default() });
        let _ = self.book.sync().await;
    }

    /// Ends the unit unless its job got done.
    pub(super) fn settle(&self, key: &Key, report: Report) -> Result<(), Turn> {
        self.tally.lock().objections.extend(report.objections);
        match report.end {
            End::Done => return Ok(()),
            End::Failed(error) => self.end(key, Outcome::Failed, Some(error)),
            End::Cancelled => self.end(key, Outcome::Cancelled, None),
        }
        Err(Turn::Stopped(key.clone()))
    }

    pub(super) fn record(&self, key: &Key) -> Arc<UnitRecord> {
        self.book.pages().ledger.record(key).cloned().unwrap_or_default()
    }

    fn forget_outputs(&self, key: &Key) {
        let mut record = self.record(key);
        Arc::make_mut(&mut record).head.outputs.clear();
        self.book.pages().ledger.replace(key, Some(record));
    }

    /// `None` if a cancel comes first.
    pub(super) async fn admit(&self, key: &Key, runner: Option<&str>) -> Option<Admission> {
        let admitted = match runner {
            Some(runner) => self.runner.admit_errand(runner, key, self.mode),
            None => self.runner.admit(key, self.mode),
        };
        tokio::select! {
            biased;
            () = self.cancel.requested() => None,
            admission = admitted => Some(admission),
        }
    }

    /// Hands a unit to the runner, once there is a place for it.
    pub(super) async fn dispatch(self: &Arc<Self>, key: &Key, task: Task) -> Report {
        if let Err(blocked) = self.book.pages().ledger.require_unblocked(key) {
            return Report { end: End::Failed(blocked.message), ..Report::default() };
        }
        let runner = self.runner_of(key, &task);
        let Some(admission) = self.admit(key, runner.as_deref()).await else {
            return Report { end: End::Cancelled, ..Report::default() };
        };
        let kind = task.kind();
        let status = match kind {
            RunKind::Update | RunKind::Sweep => Status::Updating,
            RunKind::Destroy => Status::Destroying,
            RunKind::Refresh => Status::Refreshing,
        };
        self.begin(key, status);
        self.book.pages().claims.running.insert(key.clone());
        // An earlier remote job has left no write open, and what it may yet report would not fit the record any more.
        self.book.pages().ledger.set_errand(key, None);
        let job = self.job(key, task, runner.clone());
        let errand = job.errand.clone().filter(|_| self.mode == Mode::Apply && kind != RunKind::Refresh);
        let host = Arc::new(UnitHost::new(self, key, runner, admission, errand));
        let ran = self.runner.run(job, host.clone(), self.cancel.clone()).await;
        host.leave();
        self.book.pages().claims.running.remove(key);
        self.turn_ended.notify_waiters();
        match ran {
            Ok(report) => {
                self.book.pages().ledger.set_errand(key, None);
                report
            }
            Err(error) => {
                self.record_failure(key, kind, &error.message).await;
                Report { end: End::Failed(error.message), ..Report::default() }
            }
        }
    }

    fn runner_of(&self, key: &Key, task: &Task) -> Option<String> {
        let record = self.record(key);
        let basis = match task {
            Task::Update { recipe, .. } | Task::Refresh { applied: Some(recipe) } => Some(&recipe.basis),
            _ => record.basis(),
        };
        self.runner.place(basis.and_then(|basis| basis.runner.as_deref())).map(str::to_owned)
    }

    fn job(&self, key: &Key, task: Task, runner: Option<String>) -> Job {
        let record = UnitRecord::clone(&self.record(key));
        let options = self.request.options;
        // Today's guards speak for the recorded resources only while the instance is of the recorded type.
        let same_type = |unit: &&Unit| record.basis().is_none_or(|basis| basis.component == unit.component.name);
        let unit = self.declared.graph.unit(key).filter(same_type).filter(|_| !record.resources.is_empty());
        let args = |unit: &Unit| match &task {
            Task::Update { recipe, .. } => recipe.basis.args.clone(),
            _ => unit.args.clone(),
        };
        let policy = Policy {
            adopt: options.adopt,
            recover: options.recover,
            ask: options.ask,
            no_delete: options.no_delete,
            protect: self.declared.is_protected(key, Some(&record)),
            guards: unit.map(|unit| self.realm.guards(key, &unit.definition, &args(unit))).unwrap_or_default(),
            shared: if matches!(task, Task::Sweep | Task::Destroy) {
                self.shared(key, &record)
            } else {
                Default::default()
            },
            brief: self.brief.contains(key),
            reviewed: self.clearance.reviewed.as_ref().map(|deletes| deletes.get(key).cloned().unwrap_or_default()),
        };
        let definitions = {
            let ledger = &self.book.pages().ledger;
            record
                .definitions()
                .filter_map(|id| ledger.definition(id))
                .filter(|it| it.program().is_some() || !it.attached.is_empty())
                .cloned()
                .collect()
        };
        let (realm, mode, recalled) = (self.realm.clone(), self.mode, self.recall(&record));
        let wires = self.wires(&record, &task);
        let errand = runner.map(|runner| Errand {
            runner,
            id: format!("{}-{:x}", self.id, RandomState::new().hash_one(key)),
            entries: 0,
        });
        Job {
            realm,
            run: self.id.clone(),
            key: key.clone(),
            task,
            mode,
            recalled,
            definitions,
            wires,
            record,
            policy,
            errand,
        }
    }
}
