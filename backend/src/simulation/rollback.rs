//! A good release, a bad one with faults and kills, and the way back, which may be cut short too.

use std::collections::{BTreeMap, BTreeSet};

use wirebay_library::{Key, Map, ProblemKind};

use super::{Simulation, Storage, simulations};
use crate::model::{
    Operation, OperationOptions, OperationRequest, OperationStatus, OperationType, Outcome, Rollback, Status,
};
use crate::test_servers::Postgres;

const RELEASES: usize = 3;

fn update(options: OperationOptions) -> OperationRequest {
    OperationRequest { options, ..OperationRequest::new(OperationType::Update) }
}

fn thorough() -> OperationOptions {
    OperationOptions { refresh: true, prune: true, adopt: true, ..OperationOptions::default() }
}

fn rollback(to: Option<&str>) -> OperationRequest {
    OperationRequest { rollback: Some(Rollback { to: to.map(str::to_owned) }), ..update(thorough()) }
}

impl Simulation {
    /// The args that each unit was last applied with, by its key at the time.
    async fn applied(&self) -> BTreeMap<Key, Map> {
        let ledger = self.operator.sync().await.unwrap().stored.ledger;
        let applied = ledger.records().filter_map(|(_, record)| record.head.applied.as_ref());
        applied.map(|it| (it.key.clone(), it.args.clone())).collect()
    }

    /// The blueprint with no ids in it, since those stay through a rollback: by place, the type, the args and the sources.
    async fn declared(&self) -> BTreeMap<String, String> {
        let instances = self.operator.instances().await.unwrap();
        let place = |id: &String| instances[id].args["place"].to_string();
        let described = instances.values().map(|it| {
            let wires = it.inputs.values().flat_map(|wires| wires.as_slice()).map(|wire| &wire.instance_id);
            let sources: Vec<_> = wires.chain(&it.depends_on).map(place).collect();
            (place(&it.id), format!("{} {:?} {sources:?}", it.component, BTreeMap::from_iter(&it.args)))
        });
        described.collect()
    }

    /// Starts again if the process has died. However it ended, the last deployment of each unit is what its record says.
    async fn recover(&mut self) {
        self.world.lock().fault_percent = 0;
        self.restart().await;
        let stored = self.operator.sync().await.unwrap().stored;
        let Some(key) = stored.key.unwrap() else { return };
        let store = self.operator.deployments();
        let deployments = store.open(store.list(None).await.unwrap(), &key).await.unwrap();
        let last: BTreeMap<_, _> = deployments.into_iter().map(|it| (it.key, it.inputs.map(|it| it.args))).collect();
        for (key, args) in self.applied().await {
            let kept = last.get(&key).cloned().flatten();
            self.require(kept.as_ref() == Some(&args), || format!("{key} has {args:?}, and its deployment {kept:?}"));
        }
    }

    async fn destroy(&mut self, instance_ids: Vec<Key>) {
        if !instance_ids.is_empty() {
            self.must_succeed(OperationRequest { instance_ids, ..OperationRequest::new(OperationType::Destroy) }).await;
        }
    }

    async fn good_release(&mut self) -> Operation {
        self.workspace.set_blueprint(&self.blueprint.yaml());
        self.world.lock().trace.push(self.blueprint.yaml());
        let state = self.operator.state().await.unwrap();
        let conflicts =
            state.instances.values().flat_map(|it| &it.problems).filter(|it| it.kind == ProblemKind::Conflict);
        self.destroy(conflicts.filter_map(|problem| problem.key.clone()).collect()).await;
        let ended = self.operate(update(thorough())).await.filter(|it| it.status == OperationStatus::Succeeded);
        self.require(ended.is_some(), || "a clean release did not succeed".to_owned());
        ended.unwrap()
    }

    /// `None` if it is refused, or the process dies.
    async fn bad_release(&mut self) -> Option<Operation> {
        for _ in 0..1 + self.rng.below(4) {
            let edit = self.blueprint.edit(&mut self.rng);
            self.world.lock().trace.push(edit);
        }
        self.workspace.set_blueprint(&self.blueprint.yaml());
        let (before, rollback_on_failure) = (self.applied().await, self.rng.percent(50));
        self.world.lock().fault_percent = [0, 8, 20][self.rng.below(3)];
        let options =
            OperationOptions { prune: self.rng.percent(50), rollback_on_failure, ..OperationOptions::default() };
        let ended = self.operate(update(options)).await;
        let ended = ended.filter(|_| !self.world.lock().dead);
        self.recover().await;
        let after = self.applied().await;
        for (key, run) in ended.iter().flat_map(|ended| &ended.units) {
            let is_back =
                matches!(run.rollback.as_ref().and_then(|it| it.outcome), Some(Outcome::Changed | Outcome::Unchanged));
            if is_back && before.contains_key(key) {
                self.world.lock().seen.insert("rolled back on failure");
                self.require(after.get(key) == before.get(key), || {
                    format!("{key} is rolled back to {:?}", after.get(key))
                });
            }
        }
        ended
    }

    async fn release_and_roll_back(&mut self) {
        let good = self.good_release().await;
        let (declared, names) = (self.declared().await, self.blueprint.names());
        if names.is_empty() {
            return drop(self.blueprint.edit(&mut self.rng));
        }
        let bad = self.bad_release().await;
        let has_changed = good.units.values().any(|run| run.outcome == Some(Outcome::Changed));
        let is_change = bad.is_some_and(|bad| bad.units.values().any(|run| !run.changes.is_empty()));
        if let Some(plan) = self.operator.plan(rollback(None)).await.ok().filter(|_| has_changed && is_change) {
            let to = plan.rollback.and_then(|it| it.to);
            self.require(to.as_ref() == Some(&good.id), || format!("it would go back to {to:?}, not to {}", good.id));
        }

        let before = self.declared().await;
        if let Err(refusal) = self.operator.plan(rollback(Some(&good.id))).await {
            self.world.lock().trace.push(format!("  the plan is refused: {refusal}"));
            let launched = self.operate(rollback(Some(&good.id))).await;
            let is_untouched = launched.is_none() && self.declared().await == before;
            self.require(is_untouched, || "a refused rollback has edited the blueprint".to_owned());
            let retyped = refusal.problems.iter().filter(|it| it.message.contains("destroy it first"));
            self.destroy(retyped.filter_map(|problem| problem.key.clone()).collect()).await;
        }
        for _ in 0..self.rng.below(3) {
            self.world.lock().fault_percent = 20;
            self.operate(rollback(Some(&good.id))).await;
            if self.world.lock().dead {
                self.world.lock().seen.insert("killed in a rollback");
            }
            self.recover().await;
        }
        self.must_succeed(rollback(Some(&good.id))).await;
        self.recover().await;

        // An instance that never ran is an edit that waits, and a rollback leaves those that it has no past for.
        let (mut now, state) = (self.declared().await, self.operator.state().await.unwrap());
        now.retain(|place, _| declared.contains_key(place));
        let real: BTreeSet<_> = self.world.lock().ours().into_keys().collect();
        self.require(real == names, || format!("{real:?} exist, not {names:?}"));
        let created = state.instances.values().filter(|it| it.status != Status::NotCreated);
        let unsettled: Vec<_> =
            created.filter(|it| it.status != Status::Created || !it.outdated.is_empty() || it.orphaned).collect();
        self.require(unsettled.is_empty(), || format!("not settled: {unsettled:?}"));
        // Such an instance may also have taken the place of one that is back.
        let is_shared = now.len() < self.operator.instances().await.unwrap().len();
        self.require(now == declared || is_shared, || format!("the blueprint has {now:#?}, not {declared:#?}"));
    }
}

async fn simulate(storage: Storage<'_>, default_seeds: &str) {
    let (_folder, library, seeds) = simulations(default_seeds);
    let mut seen = BTreeSet::new();
    for seed in seeds.clone() {
        let mut simulation = Simulation::new(seed, storage, library.clone()).await;
        simulation.world.lock().trace.push(format!("seed {seed}"));
        for _ in 0..RELEASES {
            simulation.release_and_roll_back().await;
        }
        seen.append(&mut simulation.world.lock().seen);
    }
    // Real state changes the order of events from run to run, so the rarer one may not come.
    let is_rare_seen = seen.contains("rolled back on failure") || !matches!(storage, Storage::Memory);
    let is_covered = seen.contains("killed in a rollback") && is_rare_seen;
    assert!(is_covered || format!("{seeds:?}") != default_seeds, "only {seen:?}");
}

#[tokio::test(start_paused = true)]
async fn a_rollback_brings_back_a_release_whatever_cut_the_next_one_or_itself_short() {
    simulate(Storage::Memory, "0..60").await;
}

#[tokio::test]
async fn a_rollback_brings_back_a_release_on_sqlite() {
    simulate(Storage::Sqlite, "0..10").await;
}

#[tokio::test]
async fn a_rollback_brings_back_a_release_with_two_servers_on_postgres() {
    simulate(Storage::Postgres(&Postgres::start()), "0..10").await;
}
