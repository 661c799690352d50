//! A runner for a plan in which some units have code that the caller may not have run.

use std::{
    collections::{BTreeSet, HashSet},
    sync::Arc,
};

use async_trait::async_trait;
use parking_lot::Mutex;
use wirebay_library::Key;
use wirebay_runner::{Action, BUILT_IN, Cancel, Entry, Host, Job, Mode, OfflineEngine, Report, ResourceStep, Task};

use super::RunInput;
use crate::{
    Error,
    ledger::Ledger,
    ports::runner::{Admission, RunnerBackend},
};

struct OfflineUnits {
    runner: Arc<dyn RunnerBackend>,
    engine: OfflineEngine,
    ledger: Arc<Ledger>,
    units: BTreeSet<Key>,
    /// Those of `units` whose scratch records may hold the new code. Until then, a record has only what was deployed.
    updated: Mutex<HashSet<Key>>,
}

impl RunInput {
    /// Has the updates of `units` previewed offline: with no script, program, playbook or plugin. Only for a preview.
    pub(crate) fn preview_offline(&mut self, units: BTreeSet<Key>, ledger: Arc<Ledger>) {
        let engine = OfflineEngine::new((*self.declared.environment).clone(), BUILT_IN.clone());
        let runner = self.runner.clone();
        self.runner = Arc::new(OfflineUnits { runner, engine, ledger, units, updated: Mutex::default() });
    }
}

impl OfflineUnits {
    fn is_offline(&self, job: &Job) -> bool {
        let mut updated = self.updated.lock();
        if self.units.contains(&job.key) && matches!(job.task, Task::Update { .. } | Task::Rename(_)) {
            updated.insert(job.key.clone());
        }
        updated.contains(&job.key)
    }
}

#[async_trait]
impl RunnerBackend for OfflineUnits {
    fn place<'a>(&self, named: Option<&'a str>) -> Option<&'a str> {
        self.runner.place(named)
    }

    async fn admit(&self, key: &Key, mode: Mode) -> Admission {
        self.runner.admit(key, mode).await
    }

    async fn admit_remote(&self, runner: &str, key: &Key, mode: Mode) -> Admission {
        self.runner.admit_remote(runner, key, mode).await
    }

    async fn run(&self, mut job: Job, host: Arc<dyn Host>, cancel: Cancel) -> Result<Report, Error> {
        if !self.is_offline(&job) {
            return self.runner.run(job, host, cancel).await;
        }
        job.definitions = job.record.definitions().filter_map(|id| self.ledger.definition(id)).cloned().collect();
        Ok(self.engine.preview_in(job, host.clone(), &cancel).await.unwrap_or_else(|| defer_program(&*host)))
    }
}

/// Only its tool can tell what a program would do, so its outputs become unknown.
fn defer_program(host: &dyn Host) -> Report {
    host.append(Entry::Refreshed { outputs: Some(Default::default()) });
    let mut step = ResourceStep::new("(all)", "program", Action::Deferred);
    step.notes.push("only its tool can tell what it changes or deletes, and that was not run".to_owned());
    Report { steps: vec![step], writes: true, ..Report::default() }
}
