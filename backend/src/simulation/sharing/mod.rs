//! Two random projects, one wired to the other. Both are edited and operated at once, with faults and kills.
//!
//! The provider's instances and objects have names that start with `i`, and the consumer's with `c`.

mod backends;

use std::{collections::BTreeSet, sync::Arc};

use self::backends::{CONSUMER, PROVIDER, TwoProjects};
use super::{
    blueprint::RandomBlueprint,
    provider,
    rng::SeededRng,
    simulations,
    storage::{Servers, Storage},
    world::{SharedWorld, World},
};
use crate::{
    OperatorManager, ProjectOperator,
    adapters::local_runner::LocalRunner,
    model::{OperationOptions, OperationRequest, OperationStatus, OperationType, Status},
    test_servers::Postgres,
};
use wirebay_library::{Key, Library, ProblemKind};
use wirebay_runner::Environment;

const STEPS: usize = 12;

/// What a run of all seeds has to come across, by a part of its message.
const RARE_EVENTS: [&str; 5] = [
    "would be destroyed, and",
    "would be deleted before it is replaced",
    "has no value yet",
    "is not shared with q",
    "is not deleted until q/",
];

struct Simulation {
    rng: SeededRng,
    provider: RandomBlueprint,
    consumer: RandomBlueprint,
    /// By the place of a card of the consumer: the provider's card that it is wired to.
    wires: Vec<Option<String>>,
    is_shared: bool,
    world: SharedWorld,
    projects: TwoProjects,
    servers: Servers,
    /// Those of the provider's server and of the consumer's.
    managers: [OperatorManager; 2],
}

fn request(kind: OperationType, options: OperationOptions) -> OperationRequest {
    OperationRequest { options: OperationOptions { all: true, ..options }, ..OperationRequest::new(kind) }
}

fn cards(yaml: &str) -> impl Iterator<Item = (&str, &str)> {
    yaml.lines().filter_map(|line| line.strip_prefix("  ")?.split_once(": {"))
}

impl Simulation {
    async fn new(seed: u64, storage: Storage<'_>, library: &Arc<Library>) -> Simulation {
        let (mut rng, world) = (SeededRng::new(seed), World::shared(SeededRng::new(!seed)));
        world.lock().trace.push(format!("seed {seed}"));
        let projects = TwoProjects::new(library);
        let mut servers = Servers::new(storage, Arc::new(projects.clone()), &[PROVIDER, CONSUMER], &world).await;
        for services in &mut servers.both {
            let workspace = projects.blueprints[PROVIDER].clone();
            (services.library, services.secrets) = (workspace.clone(), workspace);
            services.projects = Arc::new(projects.clone());
            services.runner = Arc::new(LocalRunner::new(Environment::default(), provider::providers(&world), 8));
        }
        let (provider, consumer) = (RandomBlueprint::random(&mut rng), RandomBlueprint::random(&mut rng));
        let managers = servers.both.clone().map(OperatorManager::new);
        Simulation { rng, provider, consumer, wires: Vec::new(), is_shared: true, world, projects, servers, managers }
    }

    async fn operator(&self, project: &str) -> Arc<ProjectOperator> {
        self.managers[usize::from(project == CONSUMER)].project(project).await.unwrap()
    }

    fn rewire(&mut self) {
        let (yaml, rng) = (self.provider.yaml(), &mut self.rng);
        let mut wire = || rng.pick(cards(&yaml)).filter(|_| rng.percent(70)).map(|(id, _)| id.to_owned());
        self.wires = (0..4).map(|_| wire()).collect();
    }

    fn write_blueprints(&self) {
        let share = if self.is_shared { format!("share: {{token: {CONSUMER}}}, ") } else { String::new() };
        let provider: String =
            cards(&self.provider.yaml()).map(|(id, rest)| format!("  {id}: {{{share}{rest}\n")).collect();
        let wired = |(at, (id, rest)): (usize, (&str, &str))| {
            let line = (1..10).fold(format!("  c{}: {{{rest}\n", &id[1..]), |line, digit| {
                line.replace(&format!("\"i{digit}"), &format!("\"c{digit}"))
            });
            match self.wires.get(at) {
                Some(Some(from)) => line.replace("\"after\":[", &format!("\"after\":[{PROVIDER}/{from}.token, ")),
                _ => line,
            }
        };
        let consumer: String = cards(&self.consumer.yaml()).enumerate().map(wired).collect();
        for (project, instances) in [(PROVIDER, provider), (CONSUMER, consumer)] {
            self.projects.blueprints[project].set_blueprint(&format!("instances:\n{instances}"));
            self.world.lock().trace.push(format!("{project}:\n{instances}"));
        }
    }

    #[track_caller]
    fn require(&self, holds: bool, what: impl FnOnce() -> String) {
        let mut world = self.world.lock();
        if !holds {
            world.report_violation(what());
        }
        assert!(world.violations.is_empty(), "{:#?}\nafter:\n{}", world.violations, world.trace.join("\n"));
    }

    /// Starts after `delay` turns of other tasks. An error says why it was refused or did not succeed.
    async fn operate(&self, project: &str, request: OperationRequest, delay: usize) -> Result<(), String> {
        for _ in 0..delay {
            tokio::task::yield_now().await;
        }
        let trace = |line: String| self.world.lock().trace.push(line);
        trace(format!("{} {project} {:?} {:?}", request.kind, request.instance_ids, request.options));
        let operator = self.operator(project).await;
        let launched = operator.launch(request).await.map_err(|error| error.message);
        let launched = launched.inspect_err(|error| trace(format!("  {project} is refused: {error}")))?;
        let ended = operator.wait(&launched.id).await.unwrap();
        let errors = ended.units.iter().filter_map(|(key, run)| Some(format!("{key}: {}", run.error.as_ref()?)));
        let said = Vec::from_iter(errors.chain(ended.notes.clone()).chain(ended.error.clone())).join("\n  ");
        trace(format!("  {project} {:?}\n  {said}", ended.status));
        if ended.status == OperationStatus::Succeeded { Ok(()) } else { Err(said) }
    }

    async fn must_succeed(&self, project: &str, request: OperationRequest) {
        let ended = self.operate(project, request, 0).await;
        self.require(ended.is_ok(), || format!("a clean operation on {project} did not succeed: {ended:?}"));
        self.require_no_dangling_use();
    }

    /// No object of the consumer holds the id of one that the provider has deleted.
    fn require_no_dangling_use(&self) {
        let (objects, past_names) = {
            let world = self.world.lock();
            (world.objects.clone(), world.past_names.clone())
        };
        let provided = past_names.into_iter().filter(|(_, name)| name.starts_with('i'));
        let mut deleted: BTreeSet<_> = provided.map(|(id, _)| id).collect();
        objects.values().for_each(|object| _ = deleted.remove(&object.id));
        let is_dangling = |uses: &str| deleted.iter().any(|id| uses.contains(&format!("{id}:")));
        let dangling = objects.iter().find(|(name, object)| name.starts_with('c') && is_dangling(&object.uses));
        self.require(dangling.is_none(), || format!("{dangling:?} uses what is deleted"));
    }

    fn random_request(&mut self, project: &str) -> OperationRequest {
        use OperationType::{Destroy, Recreate, Refresh, Update};
        let rng = &mut self.rng;
        let kind = [Update, Update, Update, Update, Update, Destroy, Recreate, Refresh][rng.below(8)];
        let options = OperationOptions { refresh: rng.percent(20), prune: rng.percent(40), ..Default::default() };
        let (blueprint, letter) = if project == PROVIDER { (&self.provider, "i") } else { (&self.consumer, "c") };
        let id = blueprint.any_id(rng).filter(|_| rng.percent(35)).map(|id| Key::from(id.replacen('i', letter, 1)));
        OperationRequest { instance_ids: id.into_iter().collect(), ..request(kind, options) }
    }

    async fn step(&mut self) {
        if self.rng.percent(60) {
            self.provider.edit(&mut self.rng);
        }
        if self.rng.percent(30) {
            self.consumer.edit(&mut self.rng);
        }
        if self.rng.percent(25) {
            self.rewire();
        }
        self.is_shared = self.rng.percent(90);
        self.write_blueprints();
        let [one, other] = [PROVIDER, CONSUMER].map(|project| self.random_request(project));
        let delays = [self.rng.below(40), self.rng.below(40)];
        self.world.lock().fault_percent = [0, 0, 4, 15][self.rng.below(4)];
        if self.rng.percent(50) {
            _ = tokio::join!(self.operate(PROVIDER, one, delays[0]), self.operate(CONSUMER, other, delays[1]));
        } else {
            _ = self.operate(PROVIDER, one, 0).await;
            _ = self.operate(CONSUMER, other, 0).await;
        }
        self.require_no_dangling_use();
        self.world.lock().fault_percent = 0;
        if self.world.lock().dead {
            self.world.lock().trace.push("killed".to_owned());
            self.servers.fail_over().await;
            self.world.lock().dead = false;
            self.managers = self.servers.both.clone().map(OperatorManager::new);
        }
    }

    /// Destroys what has changed its type, and updates the rest. It reads nothing that it is not told to.
    async fn update_all(&self, project: &str) -> Result<(), String> {
        let state = self.operator(project).await.state().await.unwrap();
        let problems = state.instances.values().flat_map(|it| &it.problems);
        let retyped = problems.filter(|it| it.kind == ProblemKind::Conflict).filter_map(|it| it.key.as_ref());
        let instance_ids: Vec<_> = retyped.cloned().collect();
        if !instance_ids.is_empty() {
            let destroy = OperationRequest { instance_ids, ..OperationRequest::new(OperationType::Destroy) };
            self.operate(project, destroy, 0).await?;
        }
        let options = OperationOptions { prune: true, adopt: true, ..OperationOptions::default() };
        self.operate(project, request(OperationType::Update, options), 0).await
    }

    /// Updates in turn bring both to rest with all their objects, and the consumer can be destroyed with no share left.
    async fn end(&mut self) {
        let destroy = || request(OperationType::Destroy, OperationOptions::default());
        let ids: BTreeSet<_> = cards(&self.provider.yaml()).map(|(id, _)| id.to_owned()).collect();
        self.wires.iter_mut().for_each(|wire| _ = wire.take_if(|id| !ids.contains(id)));
        self.is_shared = true;
        self.write_blueprints();
        if let Err(cause) = self.update_all(PROVIDER).await {
            self.require(cause.contains("q/c"), || format!("the provider cannot be updated: {cause}"));
            self.must_succeed(CONSUMER, destroy()).await;
        }
        for project in [PROVIDER, CONSUMER, PROVIDER, CONSUMER] {
            let ended = self.update_all(project).await;
            self.require(ended.is_ok(), || format!("{project} cannot be updated: {ended:?}"));
        }
        for project in [PROVIDER, CONSUMER] {
            for state in self.operator(project).await.state().await.unwrap().instances.values() {
                self.require(state.status == Status::Created && state.outdated.is_empty(), || format!("{state:?}"));
            }
        }
        let mut wanted = self.provider.names();
        wanted.extend(self.consumer.names().iter().map(|name| name.replacen('i', "c", 1)));
        let names: BTreeSet<_> = self.world.lock().objects.keys().cloned().collect();
        self.require(names == wanted, || format!("{names:?} exist, not {wanted:?}"));

        let count = cards(&self.consumer.yaml()).count();
        let is_wired = self.wires.iter().take(count).any(Option::is_some);
        self.projects.blueprints[PROVIDER].remove_blueprint();
        if !ids.is_empty() {
            let is_refused = self.operate(PROVIDER, destroy(), 0).await.is_err();
            self.require(is_refused == is_wired, || format!("wired: {is_wired}; its destroy is refused: {is_refused}"));
        }
        self.must_succeed(CONSUMER, destroy()).await;
        if is_wired {
            self.must_succeed(PROVIDER, destroy()).await;
        }
        let left = self.world.lock().ours();
        self.require(left.is_empty(), || format!("left behind: {left:?}"));
    }
}

/// Returns the rare events that never happened, or none if the seeds were overridden.
async fn simulate(storage: Storage<'_>, default_seeds: &str) -> Vec<&'static str> {
    let (_folder, library, seeds) = simulations(default_seeds);
    let mut unseen = Vec::from_iter(RARE_EVENTS.into_iter().chain(["killed"]));
    for seed in seeds.clone() {
        let mut simulation = Simulation::new(seed, storage, &library).await;
        simulation.rewire();
        for _ in 0..STEPS {
            simulation.step().await;
        }
        let trace = simulation.world.lock().trace.join("\n");
        unseen.retain(|event| !trace.contains(event));
        simulation.end().await;
    }
    if format!("{seeds:?}") == default_seeds { unseen } else { Vec::new() }
}

#[tokio::test(start_paused = true)]
async fn no_provider_deletes_what_a_consumer_uses_and_both_can_be_brought_to_rest() {
    assert_eq!(simulate(Storage::Memory, "0..40").await, [""; 0]);
}

#[tokio::test]
async fn no_provider_deletes_what_a_consumer_uses_on_sqlite() {
    assert!(!simulate(Storage::Sqlite, "0..8").await.contains(&"killed"));
}

#[tokio::test]
async fn no_provider_deletes_what_a_consumer_uses_with_two_servers_on_postgres() {
    assert!(!simulate(Storage::Postgres(&Postgres::start()), "0..8").await.contains(&"killed"));
}
