//! What every runner backend must do.

use crate::{
    adapters::remote::{Agent, Hub, RemoteRunners},
    ports::remote::{Pipe, RemoteJobLedger},
};
use std::{path::Path, time::Duration};

use parking_lot::Mutex;
use wirebay_library::{Blueprint, Graph, Library, Value, sealed};
use wirebay_runner::{
    Action, Ask, Claim, End, Entry, Environment, Event, Identity, JobOptions, JournalError, Line, OwnerScope, Progress,
    Prompt, ProviderError, Providers, Recipe, RemoteJob, Task, UnitRecord,
};

use crate::{
    Error, ErrorCode, Settings,
    adapters::local_runner::LocalRunner,
    adapters::registry::Store,
    ledger::{DataKey, Ledger},
    model::RunnerGrant,
    planner::Declared,
    ports::runner::*,
};
use async_trait::async_trait;
use std::sync::Arc;
use wirebay_library::Key;
use wirebay_runner::{Cancel, Host, Job, Mode, Report};

fn grant(name: &str) -> RunnerGrant {
    RunnerGrant { name: name.to_owned(), projects: [].into() }
}

/// Makes a test of each case. `$open` gives a runner from an environment and how many units may run at once.
macro_rules! runner_suite {
    ($name:ident, $open:expr) => {
        runner_suite!($name, $open;
            an_update_makes_its_intent_durable_before_it_writes
            a_job_and_its_journal_can_travel_with_their_secrets_sealed
            a_preview_writes_nothing
            nothing_starts_if_the_journal_cannot_be_written
            the_same_task_joins_a_busy_unit_and_another_is_refused
            destroy_and_refresh_of_what_is_not_created_return_at_once
            only_so_many_units_are_admitted
        );
    };
    ($name:ident, $open:expr; $($case:ident)*) => {
        mod $name {$(
            #[tokio::test]
            async fn $case() {
                use super::*;
                let folder = tempfile::tempdir().unwrap();
                let environment = Environment { workspace: folder.path().into(), variables: std::env::vars_os().collect(), ..Environment::default() };
                super::$case(&$open(environment, 1), folder.path()).await;
            }
        )*}
    };
}

runner_suite!(local, |environment, places| LocalRunner::new(environment, Providers::built_in(), places));

runner_suite!(remote, remote);

/// Sends every job through a hub to an agent, as JSON.
struct ThroughHub(RemoteRunners);

struct NoState;

#[async_trait]
impl RemoteJobLedger for NoState {
    async fn abandoned(&self, _runner: &str) -> Result<Vec<(String, String)>, Error> {
        Ok(Vec::new())
    }

    async fn record_late(&self, _runner: &str, _project: &str, _id: &str, _entries: &[Entry]) -> Result<(), Error> {
        Ok(())
    }
}

#[async_trait]
impl RunnerBackend for ThroughHub {
    async fn admit(&self, key: &Key, mode: Mode) -> Admission {
        self.0.admit(key, mode).await
    }

    async fn run(&self, job: Job, host: Arc<dyn Host>, cancel: Cancel) -> Result<Report, Error> {
        let remote_job = RemoteJob { runner: "far".to_owned(), id: rand::random::<u64>().to_string(), entries: 0 };
        self.0.run(Job { remote_job: Some(remote_job), ..job }, host, cancel).await
    }
}

fn store(folder: &Path) -> Arc<Store> {
    Arc::new(Store::new(&Settings::from_variables(folder, []).unwrap()))
}

/// Connects a new agent. Its task ends with the reason why the connection did.
fn connect(hub: &Arc<Hub>, environment: Environment) -> tokio::task::JoinHandle<String> {
    let (store, (near, far), hub) = (store(&environment.workspace), Pipe::pair(), hub.clone());
    let jobs = environment.workspace.join(".wirebay/jobs");
    let agent =
        Agent::new(LocalRunner::new(environment, Providers::built_in(), 4), store, jobs, Duration::from_secs(15));
    tokio::spawn(async move { hub.serve(&grant("far"), near, Arc::new(NoState)).await });
    tokio::spawn(async move { agent.serve(Agent::ENTRY_SERVER, far, |_| ()).await })
}

fn remote(environment: Environment, places: usize) -> ThroughHub {
    let hub = Hub::new(store(&environment.workspace));
    connect(&hub, environment);
    let local = LocalRunner::new(Environment::default(), Providers::built_in(), places);
    ThroughHub(RemoteRunners { local, hub, relay: None, everything: true })
}

#[tokio::test]
async fn a_hub_refuses_another_protocol_and_a_second_runner_under_a_live_name() {
    let folder = tempfile::tempdir().unwrap();
    let environment = Environment { workspace: folder.path().into(), ..Environment::default() };
    let ThroughHub(runners) = remote(environment.clone(), 1);
    assert_eq!(connect(&runners.hub, environment).await.unwrap(), "another runner is connected as `far`");
    assert!(runners.hub.list()[0].connected);

    let (near, mut far) = Pipe::pair();
    far.sender.send(r#"{"protocol": 999}"#.to_owned()).unwrap();
    runners.hub.serve(&grant("new"), near, Arc::new(NoState)).await;
    assert!(far.receiver.recv().await.unwrap().contains("speaks protocol 999"));
}

#[derive(Default)]
struct RecordingHost {
    entries: Mutex<Vec<Entry>>,
    /// At each sync: the last entry, and whether the object existed.
    synced: Mutex<Vec<(Option<Entry>, bool)>>,
    object: std::path::PathBuf,
    broken: bool,
}

#[async_trait]
impl Ask for RecordingHost {
    async fn ask(&self, _prompt: Prompt) -> Result<Option<Value>, ProviderError> {
        Ok(None)
    }
}

#[async_trait]
impl Host for RecordingHost {
    fn append(&self, entry: Entry) {
        self.entries.lock().push(entry);
    }

    async fn sync(&self) -> Result<(), JournalError> {
        self.synced.lock().push((self.entries.lock().last().cloned(), self.object.exists()));
        if self.broken { Err(JournalError("the disk is full".to_owned())) } else { Ok(()) }
    }

    async fn claim(&self, _resource: &str, _identity: &Identity) -> Claim {
        Claim::Free
    }

    fn progress(&self, _progress: Progress) {}

    fn log(&self, _line: Line) {}
}

fn notebook(folder: &Path) -> Arc<RecordingHost> {
    Arc::new(RecordingHost { object: folder.join("world/a"), ..RecordingHost::default() })
}

/// The first update of a `lab.step` called `a`.
fn update(mode: Mode) -> Job {
    let lab = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/workspaces/lab");
    let library = Library::load(&lab, &[lab.join("library")], &Providers::built_in().resource_types());
    let blueprint = Blueprint::parse("p.yaml", b"version: 1\ninstances: {a: {type: lab.step}}").unwrap();
    let declared = Declared { graph: Arc::new(Graph::expand("p", &blueprint, &library)), ..Declared::default() };
    let node = &declared.graph.nodes["a"];
    let unit = node.unit().unwrap();
    let resolved = declared.resolved(&Ledger::default(), node, unit, &Default::default()).unwrap();
    Job {
        owner_scope: OwnerScope { owner: "us".to_owned(), project: "p".to_owned() },
        run: "r".to_owned(),
        key: node.key.clone(),
        task: Task::Update { recipe: Box::new(Recipe { definition: unit.definition.clone(), resolved }), force: false },
        mode,
        record: UnitRecord::default(),
        options: JobOptions::default(),
        rotated: Vec::new(),
        definitions: Vec::new(),
        wires: Vec::new(),
        remote_job: None,
    }
}

async fn an_update_makes_its_intent_durable_before_it_writes(runner: &dyn RunnerBackend, folder: &Path) {
    let host = notebook(folder);
    let report = runner.run(update(Mode::Apply), host.clone(), Cancel::default()).await.unwrap();
    assert_eq!(report.end, End::Done);
    let synced = host.synced.lock();
    let [(Some(Entry::Resource(_, Event::IntendCreate(_))), false), (Some(Entry::Applied { outputs, .. }), true)] =
        &synced[..]
    else {
        panic!("{synced:?}");
    };
    assert_eq!(outputs["token"], "a:".into());
}

async fn a_preview_writes_nothing(runner: &dyn RunnerBackend, folder: &Path) {
    let report = runner.run(update(Mode::Preview), notebook(folder), Cancel::default()).await.unwrap();
    assert_eq!(report.steps.iter().map(|step| step.action).collect::<Vec<_>>(), [Action::Create]);
    assert_eq!(std::fs::read_dir(folder).unwrap().count(), 0);
}

async fn nothing_starts_if_the_journal_cannot_be_written(runner: &dyn RunnerBackend, folder: &Path) {
    let host = Arc::new(RecordingHost { broken: true, ..RecordingHost::default() });
    let report = runner.run(update(Mode::Apply), host, Cancel::default()).await.unwrap();
    assert_eq!(report.end, End::Failed("object: state cannot be written: the disk is full".to_owned()));
    assert!(!folder.join("trace.log").exists());
}

async fn the_same_task_joins_a_busy_unit_and_another_is_refused(runner: &dyn RunnerBackend, folder: &Path) {
    let lease = folder.join("faults/hold-a");
    std::fs::create_dir(folder.join("faults")).unwrap();
    std::fs::write(&lease, "").unwrap();
    let run = |job| runner.run(job, notebook(folder), Cancel::default());
    let other = async {
        let refused = run(Job { task: Task::Destroy, ..update(Mode::Apply) }).await;
        std::fs::remove_file(&lease).unwrap();
        refused
    };
    let (first, second, other) = tokio::join!(biased; run(update(Mode::Apply)), run(update(Mode::Apply)), other);
    assert_eq!((first.unwrap(), other.unwrap_err().code), (second.unwrap(), ErrorCode::Busy));
    assert_eq!(std::fs::read_to_string(folder.join("trace.log")).unwrap(), "create a\n");
}

async fn destroy_and_refresh_of_what_is_not_created_return_at_once(runner: &dyn RunnerBackend, folder: &Path) {
    for task in [Task::Destroy, Task::Refresh { applied: None }] {
        let host = notebook(folder);
        let report = runner.run(Job { task, ..update(Mode::Apply) }, host.clone(), Cancel::default()).await;
        assert_eq!((report, host.entries.lock().len()), (Ok(Report::default()), 0));
    }
}

async fn only_so_many_units_are_admitted(runner: &dyn RunnerBackend, _folder: &Path) {
    let [a, b] = ["a", "b"].map(Key::from);
    let first = runner.admit(&a, Mode::Apply).await;
    runner.admit(&b, Mode::Preview).await;
    let mut second = runner.admit(&b, Mode::Apply);
    assert!(tokio::time::timeout(Duration::ZERO, &mut second).await.is_err());
    drop(first);
    second.await;
}

async fn a_job_and_its_journal_can_travel_with_their_secrets_sealed(runner: &dyn RunnerBackend, folder: &Path) {
    fn travelled<T: serde::Serialize + serde::de::DeserializeOwned>(value: &T) -> T {
        sealed(Arc::new(DataKey::generate()), || {
            let json = serde_json::to_string(value).unwrap();
            assert!(!json.contains("hunter2"), "{json}");
            serde_json::from_str(&json).unwrap()
        })
    }
    let mut job = update(Mode::Apply);
    let Task::Update { recipe, .. } = &mut job.task else { unreachable!() };
    recipe.resolved.args["text"] = Value::secret("hunter2");
    let host = notebook(folder);
    let report = runner.run(travelled(&job), host.clone(), Cancel::default()).await.unwrap();
    assert_eq!(travelled(&report).end, End::Done);

    let mut record = UnitRecord::default();
    travelled(&*host.entries.lock()).into_iter().for_each(|entry| record.apply(entry).unwrap());
    assert_eq!(record.head.outputs["token"], Value::secret("a:hunter2"));
}
