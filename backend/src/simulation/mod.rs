//! Random graphs, edits, operations, faults, cancels and crashes over a fake world, through the real operator and engine.
//!
//! Each seed is one simulation. `SIMULATION_SEEDS=FIRST..LAST` overrides the default seeds.

pub(crate) mod backends;
mod blueprint;
pub(crate) mod monitor;
mod moves;
mod overlapping;
mod provider;
mod rng;
mod rollback;
mod sharing;
mod storage;
mod world;

use std::{collections::BTreeSet, ops::Range, sync::Arc};

use self::{
    backends::{MemoryState, MemoryWorkspace, PROJECT},
    blueprint::RandomBlueprint,
    rng::SeededRng,
    storage::{Servers, Storage},
    world::{SharedWorld, World},
};
use crate::{
    OperatorManager, ProjectOperator,
    adapters::local_runner::LocalRunner,
    executor::AFTER_ENTRY,
    model::{Action, Operation, OperationOptions, OperationRequest, OperationStatus, OperationType, Status},
};
use wirebay_library::{Key, Library, ProblemKind};
use wirebay_runner::Environment;

const DEFAULT_SEEDS: &str = "0..100";
const STEPS: usize = 14;

struct Simulation {
    rng: SeededRng,
    blueprint: RandomBlueprint,
    world: SharedWorld,
    store: Arc<MemoryState>,
    workspace: Arc<MemoryWorkspace>,
    servers: Servers,
    operator: Arc<ProjectOperator>,
}

impl Simulation {
    async fn new(seed: u64, storage: Storage<'_>, library: Arc<Library>) -> Simulation {
        let mut rng = SeededRng::new(seed);
        let world = World::shared(SeededRng::new(!seed));
        // The process could die after any entry, with the journal durable up to there.
        let checked = world.clone();
        AFTER_ENTRY.set(Some(Box::new(move |ledger| checked.lock().check_invariants(ledger))));
        let (store, workspace) = (Arc::<MemoryState>::default(), Arc::new(MemoryWorkspace::new(library)));
        let mut servers = Servers::new(storage, store.clone(), &[PROJECT], &world).await;
        let places = [1, 2, 32][rng.below(3)];
        for services in &mut servers.both {
            (services.library, services.projects, services.secrets) =
                (workspace.clone(), workspace.clone(), workspace.clone());
            services.runner = Arc::new(LocalRunner::new(Environment::default(), provider::providers(&world), places));
        }
        let blueprint = RandomBlueprint::random(&mut rng);
        workspace.set_blueprint(&blueprint.yaml());
        let operator = OperatorManager::new(servers.both[0].clone()).project("p").await.unwrap();
        Simulation { rng, blueprint, world, store, workspace, servers, operator }
    }

    /// A new process: all that it knows is what state holds.
    async fn restart(&mut self) {
        {
            let world = &mut *self.world.lock();
            // The process may have died before it could record that a create had failed.
            world.objects.values_mut().for_each(|object| object.is_half_made &= !world.dead);
            world.dead = false;
        }
        self.servers.fail_over().await;
        self.operator = OperatorManager::new(self.servers.both[0].clone()).project("p").await.unwrap();
    }

    #[track_caller]
    fn require(&self, holds: bool, what: impl FnOnce() -> String) {
        let mut world = self.world.lock();
        if !holds {
            world.report_violation(what());
        }
        assert!(world.violations.is_empty(), "{:#?}\nafter:\n{}", world.violations, world.trace.join("\n"));
    }

    fn random_request(&mut self) -> OperationRequest {
        use OperationType::{Destroy, Recreate, Refresh, Update};
        let rng = &mut self.rng;
        let mut request =
            OperationRequest::new([Update, Update, Update, Update, Destroy, Recreate, Refresh][rng.below(7)]);
        if rng.percent(50) {
            request.instance_ids.extend(self.blueprint.any_id(rng).map(Key::from));
        }
        request.options = OperationOptions {
            all: true,
            dependents: rng.percent(20),
            refresh: rng.percent(30),
            force: rng.percent(10),
            prune: rng.percent(40),
            no_delete: rng.percent(8),
            adopt: rng.percent(15),
            recover: rng.percent(20),
            ..OperationOptions::default()
        };
        request
    }

    /// `None` if it is refused.
    async fn operate(&mut self, request: OperationRequest) -> Option<Operation> {
        let no_delete = request.options.no_delete;
        self.world.lock().begin(format!("{} {:?} {:?}", request.kind, request.instance_ids, request.options));
        self.world.lock().options = request.options;
        let launched = match self.operator.launch(request).await {
            Ok(launched) => launched,
            Err(error) => {
                self.world.lock().trace.push(format!("  refused: {error}"));
                let untouched = self.world.lock().written.is_empty();
                self.require(untouched, || "a refused operation wrote".to_owned());
                return None;
            }
        };
        let (operator, id) = (self.operator.clone(), launched.id.clone());
        self.world.lock().cancel = Some(Box::new(move || drop(operator.cancel_own(Some(&id)))));
        let ended = self.operator.wait(&launched.id).await.unwrap();
        let (deleted, dead) = {
            let mut world = self.world.lock();
            world.cancel = None;
            let errors = ended.units.iter().filter_map(|(key, run)| Some(format!("  {key}: {}", run.error.as_ref()?)));
            world.trace.extend(errors.chain([format!("  {:?} {:?}", ended.status, ended.error)]));
            (world.deleted, world.dead)
        };
        // Only what makes way for a delete-first replacement goes before its users have moved off, and the plan says so.
        let resources = || launched.plan.iter().flat_map(|plan| &plan.steps).flat_map(|step| &step.resources);
        let early = || resources().filter(|it| it.notes.iter().any(|note| note.contains("is deleted before")));
        let in_use = std::mem::take(&mut self.world.lock().deleted_in_use);
        // No plan shows the way back after a failure.
        let is_planned = ended.units.values().all(|run| run.rollback.is_none());
        for name in in_use.into_iter().filter(|_| is_planned) {
            let is_shown = early().flat_map(|it| &it.changes).any(|change| change.before.as_str() == Some(&name));
            self.require(is_shown, || format!("{name} is deleted while it is in use"));
        }
        self.require(!(no_delete && deleted), || "noDelete deleted".to_owned());
        self.require(dead || ended.error.is_none(), || "the operation itself failed".to_owned());
        if !dead && ended.status == OperationStatus::Succeeded {
            self.require_true_success(&ended).await;
        }
        Some(ended)
    }

    /// Each unit that an update took and that reads `created` has its objects. Any other that lacks one reads outdated.
    async fn require_true_success(&self, ended: &Operation) {
        let updates = matches!(ended.kind, OperationType::Update | OperationType::Recreate);
        let state = self.operator.state().await.unwrap();
        for (key, instance) in state.instances.iter().filter(|(_, it)| it.status == Status::Created && !it.orphaned) {
            if !(instance.outdated.is_empty() || (updates && ended.units.contains_key(key))) {
                continue;
            }
            let resources = self.operator.resources(key).await.unwrap();
            for name in resources.iter().filter(|it| !it.retired).filter_map(|it| it.settings.get("name")?.as_str()) {
                let has_it = {
                    let world = self.world.lock();
                    world.objects.get(name).map_or(world.removed.contains(name), |object| !object.is_half_made)
                };
                self.require(has_it, || format!("{key} reads created, and {name} is missing or half made"));
            }
        }
    }

    /// With no faults, a plan changes nothing, and a run of it writes only where it said.
    async fn operate_as_planned(&mut self, mut request: OperationRequest) {
        request.options.refresh = true;
        let no_delete = request.options.no_delete;
        let before = (self.store.revision(), self.world.lock().objects.clone());
        let plan = self.operator.plan(request.clone()).await;
        let after = (self.store.revision(), self.world.lock().objects.clone());
        self.require(before == after, || "a plan changed something".to_owned());
        let Ok(plan) = plan else { return };
        if self.rng.percent(50) {
            self.restart().await;
        }
        request.plan_id = Some(plan.id.clone());
        let ended = self.operate(request).await;
        self.require(ended.is_some(), || "a plan that was just made is refused".to_owned());
        let shown =
            plan.steps.iter().flat_map(|step| step.resources.iter().map(|it| format!("{}/{}", step.key, it.name)));
        let changes = plan.steps.iter().flat_map(|step| &step.resources).flat_map(|resource| &resource.changes);
        let lost = changes.filter(|change| change.touches("name")).filter_map(|change| change.before.as_str());
        let shown: BTreeSet<_> = shown.chain(lost.map(str::to_owned)).collect();
        let may_be_refused = no_delete && plan.steps.iter().flat_map(|step| &step.resources).any(|it| it.possible);
        let is_sure = plan.steps.iter().all(|step| step.error.is_none()) && !may_be_refused;
        let succeeded = ended.is_some_and(|ended| ended.status == OperationStatus::Succeeded);
        self.require(succeeded || !is_sure, || format!("a plan with no error failed: {}", serde_json::json!(plan)));
        let mut unplanned: Vec<_> = self.world.lock().written.difference(&shown).cloned().collect();
        // A replacement under the same name shows no change of name. Its create is checked like any write.
        let replaces = plan.steps.iter().any(|step| step.action == Action::Replace);
        unplanned.retain(|name| !(replaces && self.world.lock().objects.contains_key(name)));
        self.require(unplanned.is_empty() || !is_sure, || {
            format!("the plan did not show {unplanned:?}: {}", serde_json::json!(plan))
        });
    }

    async fn step(&mut self) {
        for _ in 0..self.rng.below(3) {
            let edit = self.blueprint.edit(&mut self.rng);
            self.world.lock().trace.push(edit);
        }
        self.workspace.set_blueprint(&self.blueprint.yaml());
        if self.rng.percent(15) {
            self.world.lock().tamper();
        }
        if self.rng.percent(10) {
            self.world.lock().create_foreign_object(self.blueprint.names());
        }
        if self.rng.percent(3) {
            self.store.clear();
            self.world.lock().lose_state();
            self.restart().await;
        }
        let request = self.random_request();
        if self.rng.percent(35) {
            self.operate_as_planned(request).await;
        } else {
            self.world.lock().fault_percent = [0, 4, 15][self.rng.below(3)];
            self.operate(request).await;
            self.world.lock().fault_percent = 0;
        }
        if self.world.lock().dead || self.rng.percent(15) {
            self.restart().await;
        }
        let state = self.operator.state().await.unwrap();
        let at_rest = [Status::NotCreated, Status::Created, Status::Error];
        let busy = state.instances.values().find(|it| it.queued || !at_rest.contains(&it.status));
        self.require(state.current_operation.is_none() && busy.is_none(), || format!("not at rest: {busy:?}"));
    }

    async fn must_succeed(&mut self, request: OperationRequest) {
        let status = self.operate(request).await.map(|ended| ended.status);
        self.require(status == Some(OperationStatus::Succeeded), || "a clean operation did not succeed".to_owned());
    }

    /// One clean update leaves the records equal to the world, the next plan is empty, and a destroy leaves nothing.
    async fn end(&mut self) {
        let with = |kind, options| OperationRequest { options, ..OperationRequest::new(kind) };
        let state = self.operator.state().await.unwrap();
        let retyped =
            state.instances.values().flat_map(|it| &it.problems).filter(|it| it.kind == ProblemKind::Conflict);
        let instance_ids: Vec<_> = retyped.filter_map(|problem| problem.key.clone()).collect();
        if !instance_ids.is_empty() {
            self.must_succeed(OperationRequest { instance_ids, ..OperationRequest::new(OperationType::Destroy) }).await;
        }
        let clean = OperationOptions { refresh: true, prune: true, adopt: true, ..OperationOptions::default() };
        self.must_succeed(with(OperationType::Update, clean)).await;

        self.restart().await;
        let (mut recorded, state) = (BTreeSet::new(), self.operator.state().await.unwrap());
        for (key, instance) in &state.instances {
            let settled = instance.status == Status::Created && instance.outdated.is_empty() && !instance.orphaned;
            self.require(settled, || format!("not settled: {instance:?}"));
            for resource in
                self.operator.resources(key).await.unwrap().iter().filter(|it| it.resource_type != "random.id")
            {
                let fields = [&resource.settings["name"], &resource.settings["value"], &resource.results["id"]];
                recorded.insert(fields.map(|field| field.as_str().unwrap().to_owned()));
            }
        }
        let objects = self.world.lock().ours();
        let real: BTreeSet<_> = objects.into_iter().map(|(name, object)| [name, object.value, object.id]).collect();
        self.require(recorded == real, || format!("recorded {recorded:#?}, and real {real:#?}"));
        let names: BTreeSet<_> = real.into_iter().map(|[name, ..]| name).collect();
        self.require(names == self.blueprint.names(), || format!("{names:?} exist, not {:?}", self.blueprint.names()));
        let plan = self.operator.plan(with(OperationType::Update, clean)).await.unwrap();
        self.require(plan.steps.is_empty(), || format!("still to do: {}", serde_json::json!(plan)));

        self.must_succeed(with(OperationType::Destroy, OperationOptions { all: true, ..OperationOptions::default() }))
            .await;
        let left = self.world.lock().ours();
        self.require(left.is_empty(), || format!("left behind: {left:?}"));
        let deleted = OperatorManager::new(self.servers.both[0].clone()).delete_project("p").await;
        self.require(deleted.is_ok(), || format!("after a destroy: {deleted:?}"));
    }
}

/// A workspace with the simulation's module, and the seeds to run.
fn simulations(default_seeds: &str) -> (tempfile::TempDir, Arc<Library>, Range<u64>) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("module.yaml"), include_str!("module.yaml")).unwrap();
    let types = provider::providers(&World::shared(SeededRng::new(0))).resource_types();
    let library = Arc::new(Library::load(folder.path(), &[folder.path().to_owned()], &types));
    assert_eq!(library.problems, []);

    let seeds = std::env::var("SIMULATION_SEEDS").unwrap_or_else(|_| default_seeds.to_owned());
    let (first, last) = seeds.split_once("..").expect("SIMULATION_SEEDS is FIRST..LAST");
    (folder, library, first.parse().unwrap()..last.parse().unwrap())
}

#[tokio::test(start_paused = true)]
async fn no_simulation_loses_or_doubles_an_object_and_each_can_be_brought_to_rest() {
    let (_folder, library, range) = simulations(DEFAULT_SEEDS);
    let seeds = format!("{range:?}");
    let (mut faults_seen, mut seen) = (BTreeSet::new(), BTreeSet::new());
    for seed in range {
        let mut simulation = Simulation::new(seed, Storage::Memory, library.clone()).await;
        simulation.world.lock().trace.push(format!("seed {seed}\n{}", simulation.blueprint.yaml()));
        for _ in 0..STEPS {
            simulation.step().await;
        }
        simulation.end().await;
        faults_seen.append(&mut simulation.world.lock().faults_seen);
        seen.append(&mut simulation.world.lock().seen);
    }
    assert!(
        faults_seen.len() == world::Fault::ALL.len() || seeds != DEFAULT_SEEDS,
        "only {faults_seen:?} ever happened"
    );
    assert!(seen.iter().eq(&["adopted", "recovered", "vanished"]) || seeds != DEFAULT_SEEDS, "only {seen:?}");
}
