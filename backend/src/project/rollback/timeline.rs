//! A project's deployments in order: what was deployed at a point, and what each unit has been renamed to since.

use std::collections::{BTreeMap, HashMap, HashSet};

use jiff::Timestamp;
use wirebay_library::{Graph, Key};

use crate::{
    Error,
    ledger::{
        Ledger,
        deployments::{Checkpoint, Deployment, DeploymentEvent, DeploymentStore, StoredDeployment, instance_id},
    },
    model::Operation,
};

/// By the old name: when it changed, and to what. Oldest first.
#[derive(Default)]
struct Renames(HashMap<String, Vec<(Timestamp, String)>>);

impl Renames {
    fn add(&mut self, at: Timestamp, from: &str, to: &str) {
        self.0.entry(from.to_owned()).or_default().push((at, to.to_owned()));
    }

    fn follow(&self, name: &str, mut at: Timestamp) -> String {
        let mut name = name;
        while let Some((when, to)) = self.0.get(name).and_then(|all| all.iter().find(|(when, _)| *when > at)) {
            (name, at) = (to, *when);
        }
        name.to_owned()
    }
}

pub(super) struct Timeline {
    /// Nothing is known of what was deployed before.
    pub since: Checkpoint,
    /// Oldest first.
    all: Vec<StoredDeployment>,
    /// By operation, the time of its last deployment.
    ends: HashMap<String, Timestamp>,
    keys: Renames,
    ids: Renames,
}

/// One instance as it was deployed at some point.
#[derive(Default)]
pub(super) struct DeployedInstance<'a> {
    pub units: Vec<&'a StoredDeployment>,
    /// The last deployment until then that says how the blueprint had the instance.
    pub written: Option<&'a StoredDeployment>,
}

impl Timeline {
    /// `ledger` has followed every `movedFrom` of `graph`.
    pub(super) async fn read(store: DeploymentStore<'_>, graph: &Graph, ledger: &Ledger) -> Result<Timeline, Error> {
        let mut all = store.list(None).await?;
        let since = match ledger.deployments_since() {
            Some(since) => since.clone(),
            None => {
                let (since, baseline) = store.baseline(ledger).await?;
                all.extend(baseline.into_iter().map(StoredDeployment::from));
                all.sort_by_key(|stored| stored.deployment.at);
                since
            }
        };
        let deployments = || all.iter().map(|stored| &stored.deployment);
        let ends = deployments().filter_map(|it| Some((it.operation.clone()?, it.at))).collect();
        let applied = deployments().filter_map(|it| match &it.event {
            DeploymentEvent::MovedFrom(from) => Some((it.at, from, &it.key)),
            _ => None,
        });
        let waiting =
            ledger.records().filter_map(|(key, it)| Some((Timestamp::MAX, &it.head.applied.as_ref()?.key, key)));
        let mut renames: Vec<_> = applied.chain(waiting).filter(|(_, from, to)| from != to).collect();
        // Of a unit that was destroyed before its move was applied, only the blueprint still tells.
        let known: HashSet<_> = renames.iter().map(|(_, from, _)| *from).collect();
        let written =
            graph.nodes.values().filter_map(|node| Some((Timestamp::MAX, node.moved_from.as_ref()?, &node.key)));
        let is_left = |key: &Key| !known.contains(key) && !graph.nodes.contains_key(key) && !ledger.is_deployed(key);
        renames.extend(written.filter(|(_, from, to)| is_left(from) && graph.unit(to).is_some()));
        let (mut keys, mut ids) = (Renames::default(), Renames::default());
        for (at, from, to) in renames {
            keys.add(at, from, to);
            let (old, new) = (instance_id(from), instance_id(to));
            if from[old.len()..] == to[new.len()..] {
                ids.add(at, old, new);
            }
        }
        Ok(Timeline { since, all, ends, keys, ids })
    }

    pub(super) fn deployments(&self) -> impl DoubleEndedIterator<Item = &Deployment> {
        self.all.iter().map(|stored| &stored.deployment)
    }

    pub(super) fn has_deployed(&self, operation: &Operation) -> bool {
        self.ends.contains_key(&operation.id)
    }

    /// The point just after an operation.
    pub(super) fn after(&self, operation: &Operation) -> Checkpoint {
        let at = self.ends.get(&operation.id).copied().unwrap_or(operation.started_at);
        Checkpoint { at, operation: Some(operation.id.clone()) }
    }

    /// Today's key of the unit that had `key` at that time.
    pub(super) fn current_key(&self, key: &str, at: Timestamp) -> Key {
        self.keys.follow(key, at).into()
    }

    /// Today's id of the instance that `key` lay in at that time.
    pub(super) fn current_id(&self, key: &str, at: Timestamp) -> String {
        self.ids.follow(instance_id(key), at)
    }

    /// The instances with a deployed unit, by the ids that they had then.
    pub(super) fn deployed_at(&self, at: Timestamp) -> BTreeMap<&str, DeployedInstance<'_>> {
        let (mut units, mut written) = (BTreeMap::new(), HashMap::new());
        let until = &self.all[..self.all.partition_point(|stored| stored.deployment.at <= at)];
        for together in until.chunk_by(|one, other| one.deployment.at == other.deployment.at) {
            // A key that one unit leaves may be taken by another in the same operation.
            for stored in together {
                if let DeploymentEvent::MovedFrom(old) = &stored.deployment.event {
                    units.remove(old);
                }
            }
            for stored in together {
                let Deployment { key, inputs, instance, .. } = &stored.deployment;
                match inputs {
                    Some(_) => units.insert(key, stored),
                    None => units.remove(key),
                };
                if instance.is_some() {
                    written.insert(instance_id(key), stored);
                }
            }
        }
        let mut instances = BTreeMap::<_, DeployedInstance>::new();
        for (key, stored) in units {
            let instance = instances.entry(instance_id(key)).or_default();
            instance.written = written.get(instance_id(key)).copied();
            instance.units.push(stored);
        }
        instances
    }
}
