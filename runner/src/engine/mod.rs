//! The resource engine: runs one job on one unit.

mod adopt;
mod annotate;
mod applied_scope;
mod binding;
mod converge;
mod create;
mod diff;
mod evaluate;
mod health;
mod masking;
mod offline;
mod origin;
mod pending_write;
mod plugin;
mod program;
mod refresh;
mod relocate;
mod remove;
mod rename;
mod renew;
mod replace;
mod resource;
mod resource_op;
mod retire;
mod run;
mod script;
mod secret_rotation;
mod stop;
mod update;
mod write;

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use parking_lot::Mutex;

use self::{
    masking::conceal,
    resource::Resource,
    run::{Run, State},
    stop::Stop,
};
pub use self::{
    offline::{OfflineEngine, OfflinePreview},
    program::PROGRAM,
};
use crate::{
    CallPurpose, Cancel, Entry, Environment, Host, Job, Log, Mode, Providers, Report, RunKind, Task, UnitRecord,
};

/// How many resources of one unit are worked on at once.
const PARALLEL_RESOURCES: usize = 32;

pub struct Engine {
    environment: Environment,
    providers: Providers,
    /// See [`OfflineEngine`].
    is_offline: bool,
}

impl Engine {
    pub fn new(environment: Environment, providers: Providers) -> Engine {
        Engine { environment, providers, is_offline: false }
    }

    /// Runs a job to its end. Whatever happens is in the journal, and durable, by the time that this returns.
    pub async fn run(&self, job: Job, host: Arc<dyn Host>, cancel: &Cancel) -> Report {
        self.run_to_record(job, host, cancel).await.0
    }

    /// Also returns the unit's record as the job has left it.
    async fn run_to_record(&self, job: Job, host: Arc<dyn Host>, cancel: &Cancel) -> (Report, UnitRecord) {
        let Job { owner_scope, run, key, task, mode, record, options, rotated, mut definitions, wires, remote_job: _ } =
            job;
        if let Task::Update { recipe, .. } = &task {
            definitions.push(recipe.definition.clone());
        }
        let purpose = match (&task, mode) {
            (Task::Refresh { .. }, _) => CallPurpose::Refresh,
            (_, Mode::Apply) => CallPurpose::Apply,
            (_, Mode::Preview) => CallPurpose::Preview,
            (_, Mode::Preflight) => CallPurpose::Preflight,
        };
        let sink = host.clone();
        let log = Log::new(move |line| sink.log(line));
        let recipe = if let Task::Update { recipe, .. } = &task { Some(&recipe.resolved) } else { None };
        conceal(&log, &record, rotated.iter().map(|rotated| &rotated.today.resolved).chain(recipe));
        let opening = match &task {
            Task::Update { recipe, .. } => Some(Entry::Attempting(Box::new(recipe.resolved.clone()))),
            Task::Sweep | Task::Destroy => Some(Entry::Removing(task.kind())),
            Task::Delete(_) => record.head.unfinished.is_none().then_some(Entry::Removing(RunKind::Sweep)),
            Task::Rename(_) => {
                let applied = record.head.applied.clone().filter(|_| record.head.attempted.is_none());
                applied.map(|resolved| Entry::Attempting(Box::new(resolved)))
            }
            Task::Refresh { .. } | Task::Verify | Task::Annotate(_) | Task::Check(_) | Task::Script(_) => None,
        };
        // An update that did not finish may have made some objects anew, and not reached those that depend on them.
        // And a unit that it is newly wired to may have made one anew before.
        let is_rewired = recipe.is_some_and(|resolved| !resolved.wiring.upstream().is_subset(&record.upstream()));
        let rechecks = record.head.recheck.is_some() || record.head.attempted.is_some() || is_rewired;
        let stood_on = record.upstream().into_iter().cloned().collect();
        let slots: Vec<_> = record.retired().map(|(slot, _)| slot.clone()).collect();
        let (retired, report) = (HashMap::new(), Report::default());
        let mut state = State {
            record,
            retired,
            origins: HashMap::new(),
            recreated: HashSet::new(),
            pending: HashSet::new(),
            relocated: HashMap::new(),
            opening,
            has_journaled: false,
            report,
            errors: Vec::new(),
            obstacles: BTreeMap::new(),
            cancelled: false,
        };
        slots.iter().for_each(|slot| state.index(slot));
        let mut run = Run {
            engine: self,
            host: &*host,
            cancel,
            owner_scope: &owner_scope,
            id: &run,
            key: &key,
            mode,
            purpose,
            options: &options,
            definitions: &definitions,
            wires: &wires,
            log,
            rotated: HashMap::new(),
            swaps: rotated.iter().flat_map(|rotated| rotated.swaps.clone()).collect(),
            stood_on,
            rechecks,
            tolerates_unreachable: matches!(task, Task::Delete(_)),
            state: Mutex::new(state),
        };
        run.rotated = run.rotated_specs(&rotated).await;
        if self.is_offline {
            Box::pin(run.use_declared_plugin_settings()).await;
        }
        let last = match &task {
            Task::Update { recipe, force } => run.update(recipe, *force).await,
            Task::Delete(slots) => run.delete(slots).await,
            Task::Rename(renames) => Box::pin(run.rename(renames)).await,
            Task::Sweep | Task::Destroy => run.remove(task.kind()).await,
            Task::Refresh { applied } => run.refresh(applied.as_deref()).await,
            Task::Verify => run.refresh(None).await,
            Task::Annotate(annotation) => Box::pin(run.annotate(annotation)).await,
            Task::Check(health) => {
                let checked = Box::pin(run.check_health(health, &rotated)).await;
                let health = run.state.lock().report.health.take();
                let (report, record) = run.finish_unrecorded(checked);
                return (Report { health, ..report }, record);
            }
            Task::Script(script) => {
                let ran = Box::pin(run.script(script, &rotated)).await;
                return run.finish_unrecorded(ran);
            }
        };
        run.finish(task.kind(), last).await
    }
}
