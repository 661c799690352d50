//! The resource engine: runs one job on one unit.

mod adopt;
mod annotate;
mod binding;
mod converge;
mod create;
pub(crate) mod evaluate;
mod offline;
mod plugin;
mod program;
mod program_home;
mod refresh;
mod relocate;
mod remove;
mod rename;
mod replace;
mod resource;
mod secret_rotation;
mod update;
mod write;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::{Arc, atomic::AtomicBool},
};

pub use offline::OfflineEngine;
use parking_lot::Mutex;
pub use program::PROGRAM;
pub(crate) use program::program_outputs;
use wirebay_library::{Definition, Key, Map, Value};

use crate::{
    Cancel, End, Entry, Environment, Event, Host, Identity, Job, JobOptions, Log, Mode, Objection, Obstacle, Occasion,
    OwnerScope, Progress, Provider, ProviderError, Providers, Report, ResolvedInputs, ResourceRecord, ResourceStep,
    RunKind, Slot, Task, UnitRecord, Wait, Wire,
    contract::provider::UNSPOKEN,
    drivers::plugin::{PluginResource, settings::PLUGIN},
};

/// How many resources of one unit are worked on at once.
const PARALLEL_RESOURCES: usize = 32;

pub struct Engine {
    environment: Environment,
    providers: Providers,
    /// See [`OfflineEngine`].
    is_offline: bool,
}

/// Why a resource, or a run, went no further.
#[derive(Debug, thiserror::Error)]
enum Stop {
    #[error("{0}")]
    Failed(String),
    /// A provider could not say how things stand or what a write would do.
    #[error("{0}")]
    Unanswered(String),
    #[error("cancelled")]
    Cancelled,
    #[error("it waits for other steps")]
    Waiting(Wait),
}

impl From<ProviderError> for Stop {
    fn from(error: ProviderError) -> Stop {
        match error {
            ProviderError::Cancelled => Stop::Cancelled,
            ProviderError::Unanswered(cause) | ProviderError::Obstructed(_, cause) => Stop::Unanswered(cause),
            error => Stop::Failed(error.to_string()),
        }
    }
}

impl Stop {
    /// For the failure of a read.
    fn unanswered(self) -> Stop {
        if let Stop::Failed(cause) = self { Stop::Unanswered(cause) } else { self }
    }
}

impl From<String> for Stop {
    fn from(message: String) -> Stop {
        Stop::Failed(message)
    }
}

/// One job in progress.
struct Run<'a> {
    engine: &'a Engine,
    host: &'a dyn Host,
    cancel: &'a Cancel,
    owner_scope: &'a OwnerScope,
    id: &'a str,
    key: &'a str,
    mode: Mode,
    occasion: Occasion,
    options: &'a JobOptions,
    definitions: &'a [Arc<Definition>],
    wires: &'a [Wire],
    log: Log,
    /// By resource name: its settings with the recorded secrets, and with today's.
    rotated: HashMap<String, Vec<(Map, Map)>>,
    /// Each recorded secret that has changed, with today's.
    swaps: Vec<(Value, Value)>,
    /// The units that it stood on when the job began.
    stood_on: BTreeSet<Key>,
    /// An object that the unit depends on may have been made anew, so each of its own is read before it is kept.
    rechecks: bool,
    /// An old half that cannot be reached where it was left waits there, and fails nothing.
    spares_unreachable: bool,
    state: Mutex<State>,
}

struct State {
    record: UnitRecord,
    /// Each slot that has held a retired record, by its identity.
    retired: HashMap<String, Vec<Slot>>,
    /// For each record that has moved in this job, or has been made in it: where it was at the start.
    origins: HashMap<Slot, Option<Slot>>,
    /// The declared resources whose objects this job has made anew, or that depend on such a one.
    anew: HashSet<String>,
    /// In a preview: the declared resources that would be written, or that depend on such a one.
    pending: HashSet<String>,
    /// The resources whose objects this job has left on the unit's former runner.
    relocated: HashMap<String, relocate::Relocated>,
    /// Written ahead of the first entry that changes anything, so that a run which changes nothing leaves no trace.
    opening: Option<Entry>,
    has_journaled: bool,
    report: Report,
    errors: Vec<String>,
    obstacles: BTreeMap<String, Obstacle>,
    cancelled: bool,
}

/// One resource, bound to its provider.
struct Resource<'a> {
    run: &'a Run<'a>,
    slot: Slot,
    provider: Arc<dyn Provider>,
    log: Log,
    status: Box<dyn Fn(&str) + Send + Sync + 'a>,
    /// Its object was found with the recorded secrets, and not with today's.
    named_by_secret: AtomicBool,
}

impl Engine {
    pub fn new(environment: Environment, providers: Providers) -> Engine {
        Engine { environment, providers, is_offline: false }
    }

    /// Runs a job to its end. Whatever happens is in the journal, and durable, by the time that this returns.
    pub async fn run(&self, job: Job, host: Arc<dyn Host>, cancel: &Cancel) -> Report {
        let Job { owner_scope, run, key, task, mode, record, options, rotated, mut definitions, wires, remote_job: _ } =
            job;
        if let Task::Update { recipe, .. } = &task {
            definitions.push(recipe.definition.clone());
        }
        let occasion = match (&task, mode) {
            (Task::Refresh { .. }, _) => Occasion::Refresh,
            (_, Mode::Apply) => Occasion::Apply,
            (_, Mode::Preview) => Occasion::Preview,
            (_, Mode::Preflight) => Occasion::Preflight,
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
            Task::Refresh { .. } | Task::Verify | Task::Annotate(_) => None,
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
            anew: HashSet::new(),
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
            occasion,
            options: &options,
            definitions: &definitions,
            wires: &wires,
            log,
            rotated: HashMap::new(),
            swaps: rotated.iter().flat_map(|rotated| rotated.swaps.clone()).collect(),
            stood_on,
            rechecks,
            spares_unreachable: matches!(task, Task::Delete(_)),
            state: Mutex::new(state),
        };
        run.rotated = run.recall(&rotated).await;
        if self.is_offline {
            Box::pin(run.respell_plugin_records()).await;
        }
        let last = match &task {
            Task::Update { recipe, force } => run.update(recipe, *force).await,
            Task::Delete(slots) => run.delete(slots).await,
            Task::Rename(renames) => Box::pin(run.rename(renames)).await,
            Task::Sweep | Task::Destroy => run.remove(task.kind()).await,
            Task::Refresh { applied } => run.refresh(applied.as_deref()).await,
            Task::Verify => run.refresh(None).await,
            Task::Annotate(annotation) => Box::pin(run.annotate(annotation)).await,
        };
        run.finish(task.kind(), last).await
    }
}

impl State {
    /// Where a record was when the job began. `None` if the job has made it.
    fn origin(&self, slot: &Slot) -> Option<Slot> {
        self.origins.get(slot).cloned().unwrap_or_else(|| Some(slot.clone()))
    }

    fn follow(&mut self, entry: &Entry) {
        match entry {
            Entry::Moved { from, to } => {
                let origin = self.origin(from);
                self.origins.extend([(from.clone(), None), (to.clone(), origin)]);
                self.index(to);
            }
            Entry::Returned(slot) => self.index(slot),
            Entry::Resource(slot, Event::Taken(..)) => drop(self.origins.insert(slot.clone(), None)),
            _ => {}
        }
    }

    fn index(&mut self, slot: &Slot) {
        if let Some(identity) =
            self.record.resources.get(slot).filter(|_| slot.is_retired()).and_then(|it| it.identity())
        {
            self.retired.entry(identity.to_owned()).or_default().push(slot.clone());
        }
    }
}

fn conceal<'a>(log: &Log, record: &'a UnitRecord, more: impl Iterator<Item = &'a ResolvedInputs>) {
    let bases = more.chain(&record.head.applied).chain(&record.head.attempted);
    let given = bases.flat_map(|resolved| [&resolved.args, &resolved.inputs, &resolved.secrets]);
    let resources = || record.resources.values().chain(record.head.gone.values());
    let settings = resources().map(|resource| &resource.spec.settings);
    let objects = resources().filter_map(ResourceRecord::object);
    let results = objects.flat_map(|object| object.parts.iter().map(|part| &part.results).chain([&object.results]));
    given.chain(settings).chain(results).for_each(|map| conceal_map(log, map));
}

fn conceal_map(log: &Log, map: &Map) {
    map.values().filter(|value| value.has_secret()).for_each(|value| log.conceal(value));
}

impl<'a> Run<'a> {
    /// `settings` tell whether the type is a plugin's.
    fn resource(&'a self, slot: Slot, resource_type: &str, settings: &Map) -> Result<Resource<'a>, Stop> {
        let providers = &self.engine.providers;
        let skips_plans = self.options.skip_create_plans && self.mode == Mode::Preflight;
        let of_plugin = |plugins| {
            Arc::new(PluginResource::new(plugins, &self.owner_scope.project, resource_type, skips_plans)) as _
        };
        let provider = match settings.contains_key(PLUGIN) {
            _ if self.engine.is_offline => Some(offline::provider(providers, resource_type, settings)),
            true => providers.plugins.clone().map(of_plugin),
            false => providers.get(resource_type).cloned(),
        };
        let provider = provider.ok_or_else(|| format!("this runner has no provider for `{resource_type}`"))?;
        let name = slot.name.clone();
        let status = move |text: &str| {
            self.host.progress(Progress::Message(Some(self.log.mask(&format!("{name}: {text}")))));
        };
        let log = self.log.for_resource(&slot.name);
        Ok(Resource { run: self, slot, provider, log, status: Box::new(status), named_by_secret: false.into() })
    }

    /// `None` if the slot is empty.
    fn recorded_resource(&'a self, slot: &Slot) -> Result<Option<Resource<'a>>, Stop> {
        let resource = |ResourceRecord { spec, .. }| self.resource(slot.clone(), &spec.resource_type, &spec.settings);
        self.recorded(slot).map(resource).transpose()
    }

    fn recorded(&self, slot: &Slot) -> Option<ResourceRecord> {
        self.state.lock().record.resources.get(slot).cloned()
    }

    fn is_program(&self, slot: &Slot) -> bool {
        self.state.lock().record.resources.get(slot).is_some_and(|record| record.spec.program.is_some())
    }

    fn append(&self, entry: Entry) -> Result<(), Stop> {
        let mut state = self.state.lock();
        // What a read found is true whether or not the run goes on to change anything.
        let observed = matches!(
            entry,
            Entry::Resource(_, Event::Seen { .. } | Event::Gone | Event::Tainted)
                | Entry::Returned(_)
                | Entry::Failed { .. }
        );
        let opening = if observed { None } else { state.opening.take() };
        for entry in opening.into_iter().chain([entry]) {
            state.record.apply(entry.clone()).map_err(|error| error.to_string())?;
            state.follow(&entry);
            state.has_journaled = true;
            self.host.append(entry);
        }
        Ok(())
    }

    async fn sync(&self) -> Result<(), Stop> {
        if self.mode != Mode::Apply {
            return Ok(());
        }
        self.host.sync().await.map_err(|error| Stop::Failed(error.to_string()))
    }

    fn check_cancel(&self) -> Result<(), Stop> {
        if self.cancel.is_requested() { Err(Stop::Cancelled) } else { Ok(()) }
    }

    /// Runs a call that writes nothing, until a cancel.
    async fn unless_cancelled<T>(&self, call: impl Future<Output = Result<T, ProviderError>>) -> Result<T, Stop> {
        tokio::select! {
            biased;
            () = self.cancel.requested() => Err(Stop::Cancelled),
            result = call => Ok(result?),
        }
    }

    fn step(&self, step: ResourceStep) {
        self.state.lock().report.steps.push(step);
    }

    /// In a preview the objection refuses the operation. At the unit's turn it fails the unit.
    fn object(&self, objection: Objection) -> Result<(), Stop> {
        match (self.mode, objection) {
            (Mode::Apply, Objection::Protected(message) | Objection::Duplicate(message)) => Err(Stop::Failed(message)),
            (_, objection) => {
                self.state.lock().report.objections.push(objection);
                Ok(())
            }
        }
    }

    /// Notes why a resource stopped. The others go on.
    fn note_stop(&self, resource: Option<&str>, stop: Stop) {
        let message = match stop {
            Stop::Failed(message) | Stop::Unanswered(message) => self.log.mask_error(&message),
            Stop::Cancelled => return self.state.lock().cancelled = true,
            Stop::Waiting(wait) => return self.state.lock().report.waits.push(wait),
        };
        match resource {
            Some(name) => self.log.for_resource(name).line(&format!("error: {message}")),
            None => self.log.line(&format!("error: {message}")),
        }
        self.state.lock().errors.push(resource.map(|name| format!("{name}: {message}")).unwrap_or(message));
    }

    fn has_stopped(&self) -> bool {
        let state = self.state.lock();
        state.cancelled || !state.errors.is_empty() || !state.report.waits.is_empty()
    }

    /// Writes the entry that ends the run: `last` if nothing stopped it.
    async fn finish(self, run: RunKind, last: Result<Option<Entry>, Stop>) -> Report {
        if let Err(stop) = last.and_then(|last| last.map_or(Ok(()), |entry| self.append(entry))) {
            self.note_stop(None, stop);
        }
        // A job that has failed is not given again, so no name will come free for it.
        if !self.state.lock().errors.is_empty() {
            let waits = std::mem::take(&mut self.state.lock().report.waits);
            for wait in waits {
                if let Wait::Name(collision) = wait {
                    self.note_stop(Some(&collision.resource), Stop::Failed(collision.error));
                }
            }
        }
        let (mut end, began) = {
            let state = self.state.lock();
            let end = match state.errors.as_slice() {
                [] if state.cancelled => End::Cancelled,
                [] if !state.report.waits.is_empty() => End::Waiting,
                [] => End::Done,
                errors if errors.len() <= 3 => End::Failed(errors.join("\n")),
                errors => End::Failed(format!("{}\nand {} more, in the log", errors[..3].join("\n"), errors.len() - 3)),
            };
            (end, state.opening.is_none() && run != RunKind::Refresh)
        };
        let error = match &end {
            End::Failed(error) => Some(error.clone()),
            End::Cancelled if began => Some("it was cancelled before it finished".to_owned()),
            End::Cancelled | End::Done | End::Waiting => None,
        };
        let obstacles = std::mem::take(&mut self.state.lock().obstacles);
        let recorded = error.map_or(Ok(()), |error| self.append(Entry::Failed { run, error, obstacles }));
        self.log.close();
        let has_journaled = self.state.lock().has_journaled;
        let synced = if has_journaled { self.sync().await } else { Ok(()) };
        if let (Err(Stop::Failed(error)), End::Done | End::Waiting) = (recorded.and(synced), &end) {
            end = End::Failed(error);
        }
        Report { end, ..self.state.into_inner().report }
    }
}

/// How to name an object in a message.
fn subject(identity: Option<&Identity>) -> &str {
    let readable = identity.filter(|identity| identity.exclusive && !identity.text.is_secret());
    readable.and_then(|identity| identity.text.as_str()?.split(UNSPOKEN).next()).unwrap_or("the object")
}
