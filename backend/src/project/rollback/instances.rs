//! The instances that a rollback puts back, and what it does with those that have come or gone since.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use jiff::Timestamp;
use wirebay_library::{Blueprint, Instance, Key, Library, Map, Problem, ProblemKind, Segment, Unit};
use wirebay_runner::ResolvedInputs;

use super::{
    Scope, refused,
    timeline::{DeployedInstance, Timeline},
};
use crate::{
    Error,
    ledger::{
        DataKey, Ledger,
        deployments::{Checkpoint, DeploymentEvent, DeploymentStore, instance_id},
    },
    model::OperationType,
    ports::project::rename_sources,
    util::text::listed,
};

/// An instance as it was deployed, with today's ids and keys throughout.
pub(super) struct PastInstance {
    /// `None` if state does not say how the blueprint had it.
    written: Option<Instance>,
    pub units: BTreeMap<Key, ResolvedInputs>,
}

pub(super) struct Past {
    /// Those to put back.
    pub instances: BTreeMap<String, PastInstance>,
    /// Those in scope that have a record, and were not deployed then.
    pub added: BTreeSet<String>,
    pub notes: Vec<String>,
}

pub(super) struct PastReader<'a> {
    pub store: DeploymentStore<'a>,
    pub key: &'a Arc<DataKey>,
    pub timeline: &'a Timeline,
    pub blueprint: &'a Blueprint,
    pub ledger: &'a Ledger,
}

impl<'a> PastReader<'a> {
    pub(super) async fn read(&self, target: &Checkpoint, scope: &Scope) -> Result<Past, Error> {
        let (timeline, at, mut notes) = (self.timeline, target.at, Vec::new());
        let mut then = self.by_current_id(at)?;
        let recorded = self.ledger.records().map(|(key, _)| instance_id(key));
        let mut added: BTreeSet<_> =
            recorded.filter(|id| scope.has(id) && !then.contains_key(*id)).map(str::to_owned).collect();

        let is_waiting = |id: &&String| scope.has(id) && !then.contains_key(*id) && !added.contains(*id);
        let waiting: Vec<_> = self.blueprint.instances.keys().filter(is_waiting).collect();
        if !waiting.is_empty() {
            notes.push(format!("These stay in the blueprint, and the next update creates them: {}.", listed(&waiting)));
        }

        let forgotten = timeline.deployments().filter(|it| it.at > at && it.event == DeploymentEvent::Forgotten);
        let forgotten = forgotten.filter(|it| !self.ledger.is_deployed(&timeline.current_key(&it.key, it.at)));
        for id in BTreeSet::from_iter(forgotten.map(|it| timeline.current_id(&it.key, it.at))) {
            if then.remove(&id).is_some() && scope.has(&id) {
                notes.push(format!("{id} is left as it is: it has been forgotten since."));
            }
        }
        then.retain(|id, instance| {
            let homes = instance.units.iter().map(|unit| timeline.current_key(&unit.deployment.key, at));
            let others: BTreeSet<_> = homes.map(|key| instance_id(&key).to_owned()).filter(|home| home != id).collect();
            added.retain(|id| !others.contains(id));
            if !others.is_empty() && scope.has(id) {
                notes.push(format!(
                    "{id} is left as it is: its units have moved to {}.",
                    listed(&Vec::from_iter(&others))
                ));
            }
            others.is_empty()
        });

        if scope.is_whole() {
            for id in self.moved_in_since(target).await? {
                if then.remove(&id).is_some() | added.remove(&id) {
                    notes.push(format!(
                        "{id} is left as it is: another project has deployed it since. Name it to go back."
                    ));
                }
            }
        }

        let declared = self.declared_at(target).await?;
        let was_orphan = |id: &str| {
            !self.blueprint.instances.contains_key(id) && declared.as_ref().is_some_and(|it| !it.contains(id))
        };
        let mut wanted: Vec<_> = then.keys().filter(|id| scope.has(id) && !was_orphan(id)).cloned().collect();
        let (mut ids, mut stored) = (Vec::new(), Vec::new());
        while let Some(id) = wanted.pop() {
            let Some(DeployedInstance { units, written }) = then.remove(&id) else { continue };
            for deployment in units.iter().map(|unit| &unit.deployment) {
                let upstream = deployment.inputs.iter().flat_map(|inputs| inputs.wiring.upstream());
                let upstream = upstream.map(|key| timeline.current_id(key, deployment.at));
                // An instance cannot go back without those that it was wired to.
                wanted.extend(upstream.filter(|id| !self.blueprint.instances.contains_key(id)));
            }
            ids.push((id, written.is_some(), units.len()));
            stored.extend(written.into_iter().chain(units).cloned());
        }
        let mut opened = self.store.open(stored, self.key).await?.into_iter();
        let mut instances = BTreeMap::new();
        for (id, is_written, units) in ids {
            let written = is_written.then(|| opened.next()).flatten().and_then(|deployment| {
                let mut instance = deployment.instance?;
                rename_sources(&mut instance, |source| Some(timeline.current_id(source, deployment.at)));
                Some(instance)
            });
            let units = opened.by_ref().take(units).filter_map(|deployment| {
                let (mut inputs, now) = (deployment.inputs?, |key: &Key| timeline.current_key(key, deployment.at));
                let moves = inputs.wiring.upstream().into_iter().map(|key| (key.clone(), now(key))).collect();
                inputs.wiring.rename(&moves);
                Some((now(&inputs.key), inputs))
            });
            let units = units.collect();
            if written.is_some() || self.blueprint.instances.contains_key(&id) {
                instances.insert(id, PastInstance { written, units });
            } else {
                notes.push(format!("{id} is not put back: state does not say how the blueprint had it."));
            }
        }
        Ok(Past { instances, added, notes })
    }

    /// Today's ids of the instances that have a later deployment than `target` from the project that they have moved from.
    async fn moved_in_since(&self, target: &Checkpoint) -> Result<BTreeSet<String>, Error> {
        let is_foreign =
            async |id: &str| self.store.state.operation(self.store.project, id).await.map(|it| it.is_none());
        if let Some(id) = &target.operation
            && is_foreign(id).await?
        {
            return Ok(BTreeSet::new());
        }
        let mut by_operation = BTreeMap::<_, Vec<_>>::new();
        for deployment in self.timeline.deployments().filter(|it| it.at > target.at) {
            let Some(operation) = &deployment.operation else { continue };
            by_operation.entry(operation).or_default().push(self.timeline.current_id(&deployment.key, deployment.at));
        }
        let mut moved = BTreeSet::new();
        for (operation, ids) in by_operation {
            if is_foreign(operation).await? {
                moved.extend(ids);
            }
        }
        Ok(moved)
    }

    /// Today's ids of the instances that the blueprint had then. Only an update of the whole project tells.
    async fn declared_at(&self, target: &Checkpoint) -> Result<Option<BTreeSet<String>>, Error> {
        let Some(id) = &target.operation else { return Ok(None) };
        let operation = self.store.state.operation(self.store.project, id).await?;
        let whole =
            operation.filter(|it| it.kind == OperationType::Update && it.instance_ids.is_empty() && !it.options.due);
        Ok(whole.map(|it| it.units.keys().map(|key| self.timeline.current_id(key, target.at)).collect()))
    }

    fn by_current_id(&self, at: Timestamp) -> Result<BTreeMap<String, DeployedInstance<'a>>, Error> {
        let (mut instances, mut former_ids) = (BTreeMap::new(), BTreeMap::new());
        for (former, instance) in self.timeline.deployed_at(at) {
            let id = self.timeline.current_id(former, at);
            if let Some(other) = former_ids.insert(id.clone(), former) {
                let cause = format!("{other} and {former} were two instances then, and both would be `{id}` now");
                return Err(refused(format!("{cause}; give `{id}` another id first")));
            }
            instances.insert(id, instance);
        }
        Ok(instances)
    }
}

impl PastInstance {
    /// Keeps today's type if that has taken over the one of then, by `formerly`.
    pub(super) fn keep_successor(&mut self, today: &Instance, library: &Library) {
        if self.component().is_some_and(|then| library.continues(&today.component, then)) {
            for inputs in self.units.values_mut() {
                let top = inputs.ancestors.last_mut().map_or(&mut inputs.component, |ancestor| &mut ancestor.component);
                top.clone_from(&today.component);
            }
        }
    }

    /// Today's instance with the type, args, wires and options of then. Its name, position, protection and all else stay.
    pub(super) fn restored(&self, id: &str, blueprint: &Blueprint) -> Instance {
        let today = blueprint.instances.get(id).cloned();
        let Some(then) = self.written.clone() else { return today.unwrap_or_default() };
        let today = today.unwrap_or_else(|| Instance {
            id: id.to_owned(),
            name: if then.name == then.id { id.to_owned() } else { then.name.clone() },
            position: then.position,
            protect: then.protect,
            retain: then.retain,
            ..Instance::default()
        });
        Instance {
            component: self.component().map_or(then.component, str::to_owned),
            args: then.args,
            inputs: then.inputs,
            depends_on: then.depends_on,
            args_from: then.args_from,
            secrets_from: then.secrets_from,
            ignore_changes: then.ignore_changes,
            replace: then.replace,
            mark: then.mark,
            parallelism: then.parallelism,
            runner: then.runner,
            ..today
        }
    }

    fn component(&self) -> Option<&str> {
        self.units.values().next().map(top_component)
    }

    /// Why it cannot go back, with the place of its `type`.
    pub(super) fn obstacle(
        &self,
        id: &str,
        blueprint: &Blueprint,
        library: &Library,
        ledger: &Ledger,
    ) -> Option<Problem> {
        let then = self.component()?;
        let is_retyped = blueprint.instances.get(id).is_none_or(|today| today.component != then);
        let record = is_retyped.then(|| ledger.deployed().find(|(key, _)| key.is_within(id))).flatten();
        let deployed = record.and_then(|(_, it)| it.resolved()).map(top_component);
        let (kind, cause) = match deployed {
            _ if library.get(then).is_none() => {
                (ProblemKind::UnknownType, "which the library no longer has".to_owned())
            }
            Some(now) if now != then => (ProblemKind::Conflict, format!("and is a `{now}` now; destroy it first")),
            _ => return None,
        };
        let problem = Problem::error(kind, format!("{id} was deployed as a `{then}`, {cause}"));
        Some(problem.at(blueprint.place(id, "type")).of(id.into()).in_field("type"))
    }
}

/// The type of the blueprint's instance that a unit is, or lies in.
fn top_component(inputs: &ResolvedInputs) -> &str {
    inputs.ancestors.last().map_or(&inputs.component, |ancestor| &ancestor.component)
}

/// The args of then that `unit` has another value for. Those that a wire feeds are left out.
pub(super) fn differing_args(then: &ResolvedInputs, unit: &Unit) -> Map {
    let is_wired = |name: &String| {
        let mut paths = then.wiring.args.keys().chain(unit.wiring.args.keys());
        paths.any(|path| matches!(path.segments().first(), Some(Segment::Field(first)) if first == name))
    };
    let differing = then.args.iter().filter(|(name, value)| unit.args.get(*name).is_some_and(|now| now != *value));
    differing.filter(|(name, _)| !is_wired(name)).map(|(name, value)| (name.clone(), value.clone())).collect()
}
