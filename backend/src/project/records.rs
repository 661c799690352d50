//! What is recorded of an instance: its outputs and resources, and forgetting them.

use std::collections::BTreeSet;

use wirebay_library::{Change, Key, Map, NodeKind, Problem, Source, ValuePath, nearest};
use wirebay_runner::{Part, ResourceRecord, Slot};

use super::{ProjectOperator, live::LiveState};
use crate::{
    Error, ErrorCode,
    ledger::{Ledger, Moves},
    model::ResourceState,
    planner::{Declared, InUse},
};

impl LiveState {
    pub(super) fn require_instance(&self, project: &str, key: &str) -> Result<(), Error> {
        if self.projection.instance(key).is_some() {
            return Ok(());
        }
        if let Some(fault) = self.view.declared.fault.as_ref().filter(|fault| fault.code != ErrorCode::NotFound) {
            return Err(fault.clone());
        }
        let hint = nearest(key, self.projection.instances().map(|state| state.key.as_str()));
        Err(Error::new(ErrorCode::NotFound, format!("{project} has no instance `{key}`{hint}")))
    }
}

impl ProjectOperator {
    /// Every problem of the blueprint and its instances.
    pub(crate) async fn problems(&self) -> Result<Vec<Problem>, Error> {
        let snapshot = self.sync().await?;
        let live = self.live.lock();
        let nodes = snapshot.blueprint.iter().flat_map(|_| snapshot.graph.nodes.keys());
        let mut own: Vec<_> =
            nodes.filter_map(|key| live.projection.instance(key)).flat_map(|state| &state.problems).collect();
        own.sort_by_key(|problem| problem.place.as_ref().map(|place| (&place.file, place.line, place.column)));
        let mut seen = BTreeSet::new();
        Ok(live
            .projection
            .problems
            .iter()
            .chain(own)
            .filter(|problem| seen.insert(problem.to_string()))
            .cloned()
            .collect())
    }

    /// As of its last update that succeeded. Secrets in them are masked when they are serialized.
    pub async fn outputs(&self, key: &str) -> Result<Map, Error> {
        self.sync().await?;
        let live = self.live.lock();
        live.require_instance(&self.name, key)?;
        let ledger = live.view.records();
        let Some(NodeKind::Composite { outputs }) = live.view.declared.graph.nodes.get(key).map(|node| &node.kind)
        else {
            return Ok(ledger.record(key).map(|record| shown(&record.head.outputs)).unwrap_or_default());
        };
        let created = outputs.iter().filter(|(_, source)| source.keys().iter().all(|key| ledger.is_deployed(key)));
        let shared = &live.view.declared.shared;
        let has_value =
            |wire: &Source| wire.shared_wire().is_none() || shared.behind(wire).is_some_and(|it| it.value.is_some());
        let value =
            |source: &Source| shared.resolve(source, ledger).ok().filter(|_| source.wires().iter().all(has_value));
        Ok(shown(&created.filter_map(|(name, source)| Some((name.clone(), value(source)?))).collect()))
    }

    /// The outputs, for `Value::revealed` to show. Fails if the secrets cannot be opened.
    pub async fn outputs_to_reveal(&self, key: &str) -> Result<Map, Error> {
        self.sync().await?.stored.key?;
        self.outputs(key).await
    }

    /// A unit's recorded resources.
    pub async fn resources(&self, key: &str) -> Result<Vec<ResourceState>, Error> {
        self.sync().await?;
        let live = self.live.lock();
        live.require_instance(&self.name, key)?;
        let resources = live.view.records().record(key).into_iter().flat_map(|record| &record.resources);
        Ok(resources.flat_map(|(slot, resource)| states_of(slot, resource)).collect())
    }

    /// Drops the state of an instance and of all below it, and leaves their objects standing. False if it had none.
    pub async fn forget(&self, key: &str) -> Result<bool, Error> {
        let (mut had_state, uses) = (false, self.other_projects().uses_of(&self.name).await?);
        self.change_instance_records(key, |_, ledger| {
            let keys: Vec<Key> = ledger.records().map(|(it, _)| it).filter(|it| it.is_within(key)).cloned().collect();
            had_state = !keys.is_empty();
            InUse::new(ledger, &uses).require_unused(&keys, "forgotten")?;
            if had_state {
                ledger.note_forgotten(&keys);
            }
            for key in keys {
                ledger.require_unblocked(&key)?;
                ledger.replace(&key, None);
                ledger.set_recreation(&key, None);
            }
            ledger.drop_unused();
            Ok(())
        })
        .await?;
        Ok(had_state)
    }

    /// Changes the ledger of an instance outside any operation, in one commit.
    pub(super) async fn change_instance_records(
        &self,
        key: &str,
        change: impl FnMut(&Declared, &mut Ledger) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.sync().await?.require_secrets()?;
        self.live.lock().require_instance(&self.name, key)?;
        self.change_ledger(change).await
    }

    /// Changes the ledger in one commit, with every `movedFrom` carried out.
    pub(super) async fn change_ledger(
        &self,
        mut change: impl FnMut(&Declared, &mut Ledger) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.sync().await?.require_secrets()?;
        self.write_ledger(|snapshot, ledger| {
            let declared = snapshot.clone().without_stale_graph().moved().declared;
            let mut ledger = Moves::of(&declared.graph, ledger).ledger(ledger).unwrap_or_else(|| ledger.clone());
            change(&declared, &mut ledger).map(|()| ledger)
        })
        .await?;
        self.live.lock().recompute_all_states();
        Ok(())
    }
}

pub(super) fn shown(recorded: &Map) -> Map {
    recorded.iter().map(|(name, value)| (name.clone(), value.with_locked_secrets_hidden())).collect()
}

/// A program's record is shown as the resources that its tool manages.
fn states_of(slot: &Slot, resource: &ResourceRecord) -> Vec<ResourceState> {
    let of_part = |part: &Part| {
        let within = |change: &Change| {
            let path = ValuePath::default().then(change.path.segments().iter().skip(1).cloned());
            change.touches(&part.name).then(|| Change { path, ..change.clone() })
        };
        ResourceState {
            name: part.name.clone(),
            resource_type: part.part_type.clone(),
            settings: Map::default(),
            results: shown(&part.results),
            drift: resource.drift().iter().filter_map(within).collect(),
            in_doubt: part.doubt.is_some(),
            retired: slot.is_retired(),
        }
    };
    match resource.parts() {
        Some(parts) => parts.iter().map(of_part).collect(),
        None => vec![ResourceState {
            name: slot.name.clone(),
            resource_type: resource.spec.resource_type.clone(),
            settings: shown(&resource.spec.settings),
            results: resource.object().map(|object| shown(&object.results)).unwrap_or_default(),
            drift: resource.drift().to_vec(),
            in_doubt: resource.is_in_doubt(),
            retired: slot.is_retired(),
        }],
    }
}
