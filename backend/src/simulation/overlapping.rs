//! Several operations and actions at once on one project, with cancels and crashes, and without them against the same ones in turn.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use parking_lot::Mutex;
use serde_json::{Value as Json, json};
use wirebay_library::Key;

use super::{Simulation, Storage, simulations};
use crate::{
    ErrorCode,
    model::{Operation, OperationRequest, OperationStatus, OperationType},
    test_servers::Postgres,
};

const ROUNDS: usize = 6;

/// The blueprint of a round, the requests that ran in the order of their starts, and how things stood after them.
struct Round {
    blueprint: String,
    requests: Vec<OperationRequest>,
    after: Json,
}

impl Simulation {
    /// All that does not hang on the order in which objects got their ids.
    async fn standing(&self) -> Json {
        let states = self.operator.state().await.unwrap().instances.into_values();
        let states: Vec<_> =
            states.map(|it| json!([it.key, it.status, it.outdated.is_empty(), it.resources])).collect();
        let objects = self.world.lock().objects.clone().into_iter();
        json!({"states": states, "objects": Vec::from_iter(objects.map(|(name, it)| json!([name, it.mark.as_ref().and_then(|it| it.split_once("/p/")).map(|it| it.1), it.inside])))})
    }

    fn random_requests(&mut self) -> Vec<(OperationRequest, usize)> {
        let request = |_| {
            let mut request = self.random_request();
            if request.instance_ids.is_empty() && self.rng.percent(70) {
                request.instance_ids.extend(self.blueprint.any_id(&mut self.rng).map(Key::from));
            }
            if let Some(id) = self.blueprint.any_id(&mut self.rng).filter(|_| self.rng.percent(25)) {
                let action = json!({"name": if self.rng.percent(70) { "poke" } else { "peek" }});
                request =
                    serde_json::from_value(json!({"type": "action", "instanceIds": [id], "action": action})).unwrap();
            }
            request.options.queue = self.rng.percent(75);
            (request, self.rng.below(60))
        };
        (0..5).map(request).collect()
    }

    /// Each starts after some turns of other tasks. Returns those that were launched, once all have ended.
    async fn operate_together(
        &mut self,
        requests: Vec<(OperationRequest, usize)>,
    ) -> Vec<(OperationRequest, Operation)> {
        let (operator, world, ids) = (&self.operator, &self.world, Arc::new(Mutex::new(Vec::<String>::new())));
        let (cancelled, launched) = (operator.clone(), ids.clone());
        world.lock().cancel = Some(Box::new(move || {
            launched.lock().pop().into_iter().for_each(|id| drop(cancelled.cancel_own(Some(&id))));
        }));
        let operate = async |(request, delay): (OperationRequest, usize)| {
            for _ in 0..delay {
                tokio::task::yield_now().await;
            }
            let launched = operator.launch(request.clone()).await;
            let said = launched.as_ref().map(|it| (&it.id, it.status));
            world
                .lock()
                .trace
                .push(format!("{} {:?} {:?}: {said:?}", request.kind, request.instance_ids, request.options));
            let is_busy = launched.as_ref().is_err_and(|error| error.code == ErrorCode::Busy);
            assert!(!(is_busy && request.options.queue) || world.lock().dead, "one that may wait is refused as busy");
            let launched = launched.ok()?;
            world.lock().seen.extend((launched.status == OperationStatus::Queued).then_some("queued"));
            ids.lock().push(launched.id.clone());
            let ended = operator.wait(&launched.id).await.unwrap();
            let has_acted = ended.kind == OperationType::Action && ended.status == OperationStatus::Succeeded;
            world.lock().seen.extend(has_acted.then_some("action"));
            let errors = Vec::from_iter(ended.units.values().filter_map(|run| run.error.as_ref()).chain(&ended.error));
            world.lock().trace.push(format!("{} is {:?}: {errors:?}", ended.id, ended.status));
            Some((request, ended))
        };
        let all = futures::future::join_all(requests.into_iter().map(operate));
        let ended = tokio::time::timeout(Duration::from_secs(600), all).await;
        self.require(ended.is_ok(), || "the operations wait for one another".to_owned());
        world.lock().cancel = None;
        let mut ended: Vec<_> = ended.unwrap().into_iter().flatten().collect();
        ended.sort_by_key(|(_, operation)| operation.started_at);
        ended
    }

    /// No operation works on a unit between another's start on it and that other's end.
    fn require_apart(&self, ended: &[(OperationRequest, Operation)]) {
        for (at, (_, earlier)) in ended.iter().enumerate() {
            for (_, later) in ended[at + 1..].iter().filter(|(_, it)| Some(it.started_at) < earlier.finished_at) {
                let worked = |it: &Operation| {
                    BTreeSet::from_iter(
                        it.units
                            .iter()
                            .filter(|(_, run)| it.holds_units() && run.started_at.is_some())
                            .map(|it| it.0.clone()),
                    )
                };
                let (one, other) = (worked(earlier), worked(later));
                self.require(one.is_disjoint(&other), || format!("{} and {} both ran one unit", earlier.id, later.id));
                self.world.lock().seen.extend((!one.is_empty() && !other.is_empty()).then_some("side by side"));
            }
        }
    }

    async fn round(&mut self, fault_percent: usize) -> Round {
        for _ in 0..1 + self.rng.below(4) {
            self.blueprint.edit(&mut self.rng);
        }
        let blueprint = self.blueprint.yaml();
        self.workspace.set_blueprint(&blueprint);
        self.world.lock().begin(blueprint.clone());
        self.world.lock().fault_percent = fault_percent;
        let requests = self.random_requests();
        let ended = self.operate_together(requests).await;
        self.require_apart(&ended);
        let is_dead = {
            let mut world = self.world.lock();
            (world.fault_percent, world.deleted_in_use) = Default::default();
            let is_dead = world.dead;
            world.seen.extend(is_dead.then_some("killed"));
            is_dead
        };
        if is_dead || self.rng.percent(20) {
            self.restart().await;
        }
        let state = self.operator.state().await.unwrap();
        let is_at_rest = state.operations.is_empty() && state.instances.values().all(|it| !it.queued);
        self.require(is_at_rest, || format!("not at rest: {:?}", state.operations));
        let ran = ended.into_iter().filter(|(_, operation)| !operation.units.is_empty() && operation.holds_units());
        Round { blueprint, requests: ran.map(|(request, _)| request).collect(), after: self.standing().await }
    }

    async fn repeat_in_turn(&mut self, rounds: Vec<Round>) {
        for Round { blueprint, requests, after } in rounds {
            self.workspace.set_blueprint(&blueprint);
            for request in requests {
                let ended = self.operate(request).await;
                self.require(ended.is_some(), || "it is refused when it runs alone".to_owned());
            }
            let in_turn = self.standing().await;
            self.require(in_turn == after, || format!("side by side:\n{after}\nin turn:\n{in_turn}"));
        }
    }
}

async fn simulate(storage: Storage<'_>, default_seeds: &str) -> BTreeSet<&'static str> {
    let (_folder, library, seeds) = simulations(default_seeds);
    let mut seen = BTreeSet::new();
    for seed in seeds {
        let (mut simulation, mut rounds) = (Simulation::new(seed, storage, library.clone()).await, Vec::new());
        simulation.world.lock().trace.push(format!("seed {seed}"));
        let fault_percent = if seed % 2 == 0 { 0 } else { 8 };
        for _ in 0..ROUNDS {
            rounds.push(simulation.round(fault_percent).await);
        }
        let trace = simulation.world.lock().trace.clone();
        simulation.end().await;
        seen.append(&mut simulation.world.lock().seen);
        if fault_percent == 0 {
            let mut twin = Simulation::new(seed, Storage::Memory, library.clone()).await;
            twin.world.lock().trace.extend(trace.into_iter().chain(["in turn:".to_owned()]));
            twin.repeat_in_turn(rounds).await;
        }
    }
    seen
}

#[tokio::test(start_paused = true)]
async fn overlapping_operations_never_share_a_unit_and_end_as_they_would_in_turn() {
    let seen = simulate(Storage::Memory, "0..40").await;
    assert!(["queued", "side by side", "action", "killed"].iter().all(|it| seen.contains(it)), "only {seen:?}");
}

#[tokio::test(start_paused = true)]
async fn a_project_whose_first_commit_is_lost_gets_a_key_that_state_has() {
    let (_folder, library, _) = simulations("0..1");
    let mut simulation = Simulation::new(0, Storage::Memory, library).await;
    simulation.world.lock().dead = true;
    simulation.operator.launch(OperationRequest::new(OperationType::Update)).await.unwrap_err();
    simulation.world.lock().dead = false;
    simulation.must_succeed(OperationRequest::new(OperationType::Update)).await;
    assert!(simulation.servers.both[0].state.load("p").await.unwrap().data_key.is_some());
}

#[tokio::test]
async fn overlapping_operations_never_share_a_unit_on_postgres() {
    assert!(simulate(Storage::Postgres(&Postgres::start()), "0..4").await.contains("queued"));
}
