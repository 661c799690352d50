//! Executes the step graph. A plan is the same run over a scratch copy of the records, with no provider asked to write.

mod action;
mod annotate;
mod answers;
mod applied_job;
mod before;
mod claims;
mod collisions;
mod early_renames;
mod expand;
mod findings;
mod health;
mod host;
mod impact;
mod jobs;
mod ledger_writer;
mod locks;
mod mark_collisions;
mod missing_values;
mod notes;
mod offline_units;
mod plan;
mod planned_deletes;
mod program_states;
mod recheck;
mod retries;
mod rollback;
mod rollout;
mod schedule;
mod secret_rotation;
mod shared_ledger;
mod shared_objects;
mod sharing;
mod sweep;
mod terminal_job;
mod unit_steps;
mod wires;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    hash::{BuildHasher, RandomState},
    sync::Arc,
};

#[cfg(test)]
pub(crate) use self::host::AFTER_ENTRY;
use self::{findings::Findings, plan::Deletes, schedule::StepResult};
pub(crate) use self::{
    ledger_writer::LedgerWriter,
    locks::{Claimant, Obstacle},
    shared_ledger::{PendingState, SharedLedger},
};
use crate::{
    Error,
    ledger::{Ledger, LineId, Recreation, Stage},
    model::{Effect, OperationRequest, OperationType, Outcome, ReasonKind, Status, UnitRun},
    planner::{
        Answers, Declared, GraphStep, InUse, Milestone, RecordId, Replacements, Selection, StepGraph, record_reasons,
    },
    ports::{library::LibraryBackend, runner::RunnerBackend},
};
pub(crate) use answers::{ASK, unused_answer};
pub(crate) use applied_job::{NoJournal, applied_job};
use async_trait::async_trait;
pub(crate) use health::HealthObservation;
pub(crate) use impact::ImpactInput;
use jiff::Timestamp;
use parking_lot::Mutex;
pub(crate) use plan::Preview;
pub(crate) use program_states::OtherProjects;
pub(crate) use rollback::recorded_graph;
pub(crate) use sharing::shared_value;
pub(crate) use terminal_job::TerminalTargets;
use tokio::sync::{Notify, OnceCell};
use wirebay_library::{Key, Map, Node, Value};
use wirebay_runner::{Cancel, Entry, Line, Mode, OwnerScope, Progress, Prompt, ProviderError, RunKind};

/// Receives the progress of a real run, and answers its questions.
#[async_trait]
pub(crate) trait RunObserver: Send + Sync {
    fn started(&self, key: &Key, status: Status, run: &UnitRun);

    fn progress(&self, key: &Key, progress: Progress);

    /// The unit has no job running, and its record in `ledger` is durable. If `run` has no outcome, another step follows.
    fn unit_idle(&self, key: &Key, ledger: &Ledger, run: &UnitRun);

    async fn ask(&self, key: &Key, prompt: Prompt, cancel: &Cancel) -> Result<Value, ProviderError>;

    /// The run has ended. Its outcome does not depend on whether this can be stored.
    async fn health_observed(&self, observed: Vec<HealthObservation>);

    /// Keeps an answer to `args.NAME` or `secrets.NAME`.
    async fn save(&self, key: &Key, field: &str, value: &Value) -> Result<(), Error>;
}

/// What an operation works on, as it was at launch.
#[derive(Clone)]
pub(crate) struct RunInput {
    pub runner: Arc<dyn RunnerBackend>,
    pub library: Arc<dyn LibraryBackend>,
    pub other_projects: OtherProjects,
    pub owner_scope: OwnerScope,
    pub declared: Declared,
    pub request: Arc<OperationRequest>,
    pub selection: Arc<Selection>,
}

pub(crate) struct Run {
    id: String,
    runner: Arc<dyn RunnerBackend>,
    library: Arc<dyn LibraryBackend>,
    other_projects: OtherProjects,
    owner_scope: OwnerScope,
    declared: Declared,
    request: Arc<OperationRequest>,
    selection: Arc<Selection>,
    mode: Mode,
    cancel: Cancel,
    writer: Arc<LedgerWriter>,
    preflight: PreflightResult,
    /// In a preflight: the new units whose creates need no planning, since no check depends on their values.
    unchecked: BTreeSet<Key>,
    observer: Option<Arc<dyn RunObserver>>,
    state: Mutex<RunState>,
    given: Mutex<Answers>,
    /// One question for each missing value, however many units share it.
    asked: Mutex<HashMap<(Key, String), missing_values::Asked>>,
    /// Units' outputs as they are recorded, and as they would be with today's secrets.
    rotated: Mutex<HashMap<Key, [Map; 2]>>,
    had_records: bool,
    /// Set if this run puts units back after that one has failed.
    failed_run: Option<rollback::FailedRun>,
    /// See [`wirebay_runner::JobOptions::hides_replaced`].
    hides_replaced: bool,
    attempts: Mutex<HashMap<Key, retries::Attempts>>,
    renames: Mutex<HashMap<RecordId, early_renames::EarlyRename>>,
    /// The units that a destroy or a recreate takes, until the last of them has had its step.
    to_destroy: Mutex<HashSet<Key>>,
}

/// The mutable state of a run: its results so far, and what later steps need to know of earlier ones.
#[derive(Default)]
pub(crate) struct RunState {
    pub units: BTreeMap<Key, UnitRun>,
    pub notes: Vec<String>,
    /// What went wrong, if no unit is to blame.
    pub error: Option<String>,
    /// Units that a step has changed so far.
    changed: BTreeSet<Key>,
    has_failed: bool,
    /// Units whose last job has read all their objects.
    just_read: HashSet<Key>,
    /// Units that had records, and have been destroyed.
    destroyed: HashSet<Key>,
    /// Units whose update step has ended, with any outcome.
    updated: HashSet<Key>,
    /// Units that have deleted or written something, and wait for other steps to finish the job.
    waiting: HashSet<Key>,
    /// Units whose objects were destroyed by a later delete. `repairs` counts the rounds of updating such units again.
    lost: BTreeSet<Key>,
    repairs: usize,
    /// Each unit's dependents when the sweeps began.
    users: Arc<sweep::Users>,
    /// What other projects stand on, read once for each round of sweeps.
    in_use: Arc<OnceCell<Result<InUse, Error>>>,
    /// See [`Run::wanted`].
    wanted: HashMap<Key, Key>,
    /// The lines in guests' notes that could not be written, each with the text that was tried.
    tried_lines: HashMap<LineId, Option<String>>,
    /// For the units of rollouts: how many gates ahead of their batches have not been passed.
    closed_gates: HashMap<Key, usize>,
    health: Vec<HealthObservation>,
    before: before::BeforeActions,
    findings: Findings,
}

/// The part of a plan that a step is listed in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Section {
    Refresh,
    Destroy,
    Update,
    Sweep,
}

/// What the preflight hands to the real run.
#[derive(Clone, Default)]
pub(crate) struct PreflightResult {
    /// What a reviewed plan showed as deleted or replaced.
    pub reviewed: Option<Arc<Deletes>>,
    /// The units that `refresh` need not read again: the checks have found them, and all upstream, as recorded and current.
    pub just_read: Arc<BTreeSet<Key>>,
    pub replacements: Arc<Replacements>,
    /// Pairs of a unit and another that is to adopt one of its objects.
    pub takers: Arc<Vec<(Key, Key)>>,
    /// The units that have an object whose place one of the operation's wants.
    pub holders: Arc<BTreeSet<Key>>,
    pub renames: Arc<HashMap<Key, Vec<wirebay_runner::Rename>>>,
    /// See [`Replacements::with_dependents`].
    pub with_dependents: Arc<BTreeSet<RecordId>>,
    pub in_use: Arc<InUse>,
}

/// What a real run needs beyond the input of a preview.
#[derive(Clone)]
pub(crate) struct ApplyContext {
    pub writer: Arc<LedgerWriter>,
    pub cancel: Cancel,
    pub preflight: PreflightResult,
    pub observer: Arc<dyn RunObserver>,
}

impl RunInput {
    fn start(self, mode: Mode, writer: Arc<LedgerWriter>) -> Run {
        let RunInput { runner, library, other_projects, owner_scope, declared, request, selection } = self;
        let units = selection.keys().into_iter().map(|key| (key.clone(), UnitRun::default())).collect();
        let state = Mutex::new(RunState { units, notes: selection.notes.clone(), ..RunState::default() });
        let had_records = writer.pending().ledger.deployed().next().is_some();
        let to_destroy = Mutex::new(selection.destroy.keys.iter().cloned().collect());
        Run {
            id: hex::encode(RandomState::new().hash_one(&owner_scope.project).to_be_bytes()),
            runner,
            library,
            other_projects,
            owner_scope,
            declared,
            request,
            selection,
            mode,
            cancel: Cancel::default(),
            writer,
            preflight: PreflightResult::default(),
            unchecked: BTreeSet::new(),
            observer: None,
            state,
            given: Mutex::default(),
            asked: Mutex::default(),
            rotated: Mutex::default(),
            had_records,
            failed_run: None,
            hides_replaced: false,
            attempts: Mutex::default(),
            renames: Mutex::default(),
            to_destroy,
        }
    }

    /// Notes in the ledger what has to be durable before the first write.
    pub(crate) fn prepare(&self, ledger: &mut Ledger) {
        let ids: BTreeSet<_> = self.selection.update.keys.iter().filter_map(|key| key.lineage().last()).collect();
        ids.into_iter()
            .filter_map(|id| self.declared.blueprint.instances.get(id))
            .for_each(|it| ledger.keep_instance(it));
        let Some((of, keys)) = &self.selection.recreation else { return };
        for key in keys {
            let stage = if ledger.is_deployed(key) { Stage::ToDestroy } else { Stage::ToCreate };
            ledger.set_recreation(key, Some(Recreation { of: of.clone(), stage }));
        }
    }

    async fn run(
        self,
        apply_context: ApplyContext,
        failed_run: Option<rollback::FailedRun>,
        before: before::BeforeActions,
    ) -> RunState {
        let ApplyContext { writer, cancel, preflight, observer } = apply_context;
        writer.pending().planned_deletes = planned_deletes::PlannedDeletes::of(&preflight.replacements);
        let run = Arc::new(Run {
            cancel,
            preflight,
            observer: Some(observer),
            failed_run,
            ..self.start(Mode::Apply, writer)
        });
        run.state.lock().before = before;
        let ended = Notify::new();
        let steps = async {
            let (mut run, mut may_write) = (run.clone(), Box::pin(run.announce()).await);
            if may_write && !run.selection.unexpanded.is_empty() {
                run = run.expand_composites().await;
                may_write = Box::pin(run.announce()).await;
            }
            if may_write {
                run.walk(run.steps()).await;
            }
            if !run.cancel.is_requested() {
                Box::pin(run.annotate_guests(None)).await;
            }
            run.note_outdated_users();
            Box::pin(run.report_health()).await;
            ended.notify_one();
            run
        };
        let (run, ()) = tokio::join!(steps, run.writer.keep_writing(&run.cancel, ended.notified()));
        let state = std::mem::take(&mut *run.state.lock());
        run.prune_ledger(&state);
        state
    }
}

impl Run {
    /// The steps that are known at the launch.
    fn steps(&self) -> StepGraph {
        let Selection { destroy, update, .. } = &*self.selection;
        let updates = self.update_steps(update).until(Milestone::Updated);
        match self.request.kind {
            OperationType::Refresh => StepGraph::of(&self.refresh_order(), GraphStep::Refresh),
            OperationType::Destroy => StepGraph::of(destroy, GraphStep::Destroy),
            OperationType::Update => updates,
            OperationType::Action => StepGraph { steps: vec![GraphStep::Action], followers: vec![Vec::new()] },
            OperationType::Recreate => {
                StepGraph::of(destroy, GraphStep::Destroy).until(Milestone::Destroyed).then(updates)
            }
        }
    }

    fn steps_after(&self, milestone: Milestone) -> StepGraph {
        match milestone {
            Milestone::Destroyed => {
                self.to_destroy.lock().clear();
                StepGraph::default()
            }
            Milestone::Updated => self.sweep_steps().until(Milestone::Swept),
            Milestone::Swept => self.verify_steps(),
            Milestone::Verified => self.repair_steps(),
        }
    }

    /// Drops finished recreates, stale errors and unused definitions from the ledger.
    fn prune_ledger(&self, state: &RunState) {
        let ledger = &mut self.writer.pending().ledger;
        let settled = |run: &UnitRun| matches!(run.outcome, Some(Outcome::Changed | Outcome::Unchanged));
        if self.request.kind.deploys() && self.selection.refresh.keys.is_empty() && state.units.values().all(settled) {
            state.units.keys().for_each(|key| ledger.set_recreation(key, None));
        }
        // A record that holds only the error of a first update is dropped once its unit is no longer declared.
        let gone = |key: &Key| {
            let is_composite = |node: &Node| node.key == *key && node.unit().is_none() && !node.is_unexpanded();
            self.declared.fault.is_none() && self.declared.nearest(key).is_none_or(is_composite)
        };
        let stale = ledger.records().filter(|(key, record)| !ledger.is_shared() && !record.is_deployed() && gone(key));
        for key in stale.map(|(key, _)| key.clone()).collect::<Vec<_>>() {
            ledger.replace(&key, None);
        }
        sharing::settle(ledger);
        ledger.drop_unused();
        if !self.selection.update.keys.is_empty() && !self.request.options.due {
            ledger.note_settled_edits(|key| state.units.get(key).is_some_and(settled));
        }
        ledger.end_deployments();
    }

    /// What history and watchers are told of a unit's run.
    fn reported(&self, key: &Key, run: &UnitRun) -> UnitRun {
        self.failed_run.as_ref().map_or_else(|| run.clone(), |failed| run.as_rollback_of(failed.get(key)))
    }

    fn begin(&self, key: &Key, status: Status) {
        let run = {
            let mut state = self.state.lock();
            let run = state.units.entry(key.clone()).or_default();
            run.started_at.get_or_insert_with(Timestamp::now);
            self.reported(key, run)
        };
        self.writer.note_unit(key, &run);
        self.observer.iter().for_each(|observer| observer.started(key, status, &run));
    }

    /// Tells the observer that the unit has no job running.
    fn report_idle(&self, key: &Key) {
        let run = self.reported(key, self.state.lock().units.get(key).unwrap_or(&UnitRun::default()));
        self.observer.iter().for_each(|observer| observer.unit_idle(key, &self.writer.pending().ledger, &run));
    }

    fn end(&self, key: &Key, outcome: Outcome, error: Option<String>) {
        let effect = if outcome == Outcome::Unchanged { self.effect(key) } else { None };
        let run = {
            let state = &mut *self.state.lock();
            let changed = outcome == Outcome::Unchanged && state.changed.contains(key);
            state.has_failed |= outcome == Outcome::Failed;
            let run = state.units.entry(key.clone()).or_default();
            run.outcome = Some(if changed { Outcome::Changed } else { outcome });
            (run.effect, run.error) = (effect, error);
            run.finished_at = run.started_at.map(|_| Timestamp::now());
            self.reported(key, run)
        };
        self.writer.note_unit(key, &run);
        self.report_idle(key);
    }

    /// The effect on a unit that has ended without a failure.
    fn effect(&self, key: &Key) -> Option<Effect> {
        let record = self.record(key);
        let state = self.state.lock();
        if self.request.kind != OperationType::Refresh {
            (state.destroyed.contains(key) && !record.is_deployed()).then_some(Effect::Destroyed)
        } else if record_reasons(&record).iter().any(|reason| reason.kind == ReasonKind::Drifted) {
            Some(Effect::Drifted)
        } else {
            state.changed.contains(key).then_some(Effect::Refreshed)
        }
    }

    fn outcome(&self, key: &Key) -> Option<Outcome> {
        self.state.lock().units.get(key).and_then(|run| run.outcome)
    }

    fn has_succeeded(&self, key: &Key) -> bool {
        matches!(self.outcome(key), Some(Outcome::Changed | Outcome::Unchanged))
    }

    fn has_stopped(&self, key: &Key) -> bool {
        matches!(self.outcome(key), Some(Outcome::Failed | Outcome::Blocked | Outcome::Cancelled))
    }

    /// Whether the operation has yet to finish the unit's update.
    fn awaits_update(&self, key: &Key) -> bool {
        let state = self.state.lock();
        state.units.get(key).is_some_and(|run| run.outcome.is_none())
            && !state.updated.contains(key)
            && self.declared.graph.unit(key).is_some()
    }

    /// Shows why a unit waits. Its status stays busy, since at rest its unfinished record would read as an error.
    fn show_waiting(&self, key: &Key, message: &str) {
        self.state.lock().waiting.insert(key.clone());
        self.observer.iter().for_each(|observer| observer.progress(key, Progress::Message(Some(message.to_owned()))));
    }

    /// The unit fails whether or not this can be recorded, and a commit that fails is reported for the operation.
    fn record_failure(&self, key: &Key, run: RunKind, error: &str) {
        self.writer.log(key, Line { resource: None, text: format!("error: {error}") });
        _ = self
            .writer
            .pending()
            .apply(key, Entry::Failed { run, error: error.to_owned(), obstacles: Default::default() });
    }

    fn fail(&self, key: &Key, error: String) {
        self.record_failure(key, RunKind::Update, &error);
        self.end(key, Outcome::Failed, Some(error));
    }

    /// Ends a unit that is cancelled or blocked, and returns the result for its dependents. `None` if its step may run.
    fn skip_if_blocked(&self, key: &Key, before: StepResult) -> Option<StepResult> {
        let (outcome, error, root) = match before {
            _ if self.outcome(key).is_some() => return Some(StepResult::Stopped(key.clone())),
            _ if self.cancel.is_requested() => (Outcome::Cancelled, None, key.clone()),
            StepResult::Stopped(root) => {
                (Outcome::Blocked, Some(format!("it waits for {root}, which did not finish")), root)
            }
            StepResult::Done => return None,
        };
        let was_waiting = self.state.lock().waiting.contains(key);
        let record = self.record(key);
        if was_waiting && (record.head.attempted.is_some() || !record.head.missing.is_empty()) {
            self.record_failure(
                key,
                RunKind::Update,
                error.as_deref().unwrap_or("it was cancelled before it finished"),
            );
        }
        self.end(key, outcome, error);
        Some(StepResult::Stopped(root))
    }
}
