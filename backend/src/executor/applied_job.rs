//! Jobs on a unit as it was last applied, which change no record and so need no operation.

use std::collections::HashMap;

use async_trait::async_trait;
use wirebay_library::{Key, Source, Value};
use wirebay_runner::{
    Ask, Claim, Entry, Host, Identity, Job, JobOptions, JournalError, Line, Mode, OwnerScope, Progress, Prompt,
    ProviderError, RemoteJob, Task, UnitRecord, random_text,
};

use super::{secret_rotation::TodaysSecrets, wires::wires};
use crate::{ledger::Ledger, planner::Declared, ports::runner::RunnerBackend};

/// A job with the unit's record, its applied definition and today's secrets, for the runner that it was applied on.
pub(crate) fn applied_job(
    declared: &Declared,
    ledger: &Ledger,
    owner_scope: &OwnerScope,
    runner: &dyn RunnerBackend,
    key: &Key,
    task: Task,
) -> Job {
    let record = ledger.record(key).map(|record| UnitRecord::clone(record)).unwrap_or_default();
    let (secrets, applied) = (TodaysSecrets { declared, owner_scope }, record.in_effect());
    let on_wire = |source: &Source, value: &Value| secrets.wire_with_todays_secrets(ledger, source, value);
    let runner = runner.place(applied.and_then(|it| it.runner.as_deref())).map(str::to_owned);
    let id = random_text(24);
    Job {
        owner_scope: owner_scope.clone(),
        key: key.clone(),
        mode: Mode::Apply,
        options: JobOptions { runner: runner.clone(), ..JobOptions::default() },
        rotated: secrets.rotated_inputs(ledger, &record, &mut HashMap::new()),
        definitions: applied.and_then(|it| ledger.definition(&it.definition)).cloned().into_iter().collect(),
        wires: wires(ledger, &declared.shared, &record, &task, Mode::Apply, on_wire),
        remote_job: runner.map(|runner| RemoteJob { runner, id: id.clone(), entries: 0 }),
        run: id,
        record,
        task,
    }
}

/// The host of a job that changes no record. It holds the function that gets the job's log.
pub(crate) struct NoJournal(pub Box<dyn Fn(Line) + Send + Sync>);

impl NoJournal {
    pub(crate) fn silent() -> NoJournal {
        NoJournal(Box::new(drop))
    }
}

#[async_trait]
impl Ask for NoJournal {
    async fn ask(&self, _: Prompt) -> Result<Option<Value>, ProviderError> {
        Ok(None)
    }
}

#[async_trait]
impl Host for NoJournal {
    fn append(&self, _: Entry) {}

    async fn sync(&self) -> Result<(), JournalError> {
        Ok(())
    }

    async fn claim(&self, _: &str, _: &Identity) -> Claim {
        Claim::Free
    }

    fn progress(&self, _: Progress) {}

    fn log(&self, line: Line) {
        (self.0)(line);
    }
}
