//! What an editor needs beside plain edits: a composite's insides, and the way back for an orphan.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use indexmap::IndexMap;
use serde_json::{Value as Json, json};
use wirebay_library::{Instance, Key, MovedFrom, Node, OutputRef, SecretRef, Source, Unit, ValueRef, Wires};

use super::{ProjectOperator, edits::with_id};
use crate::{
    Error,
    ledger::{LostWire, Removal},
    model::Orphan,
};

impl ProjectOperator {
    /// The units below a composite, by key. Their wires name units, with every composite in between resolved away.
    pub async fn children(&self, key: &str) -> Result<IndexMap<Key, Instance>, Error> {
        let graph = self.sync().await?.graph;
        self.live.lock().require_instance(&self.name, key)?;
        let below = graph.nodes.values().filter(|node| node.key.is_within(key) && node.key.as_str() != key);
        Ok(below.filter_map(|node| Some((node.key.clone(), as_instance(node, node.unit()?)))).collect())
    }

    /// The instances that have left the blueprint and are still deployed, each as it was removed or last updated.
    pub async fn orphans(&self) -> Result<BTreeMap<Key, Orphan>, Error> {
        self.sync().await?;
        let live = self.live.lock();
        let (declared, ledger) = (&live.view.declared.blueprint.instances, &live.view.ledger);
        let is_orphan = |id: &Key| live.projection.instance(id).is_some_and(|state| state.orphaned);
        let updated: Vec<_> = ledger.instances().filter(|(id, _)| is_orphan(id)).collect();
        let mut wires =
            LostWire::between(updated.iter().map(|(id, _)| id.as_str()), ledger.instances().map(|(_, it)| it));
        let mut known = BTreeMap::new();
        for (id, instance) in updated {
            let wires = wires.remove(id.as_str()).unwrap_or_default();
            let instance = Instance { moved_from: None, ..instance.clone() };
            known.insert(id.clone(), Arc::new(Removal { instance, wires, ..Removal::default() }));
        }
        known.extend(self.edit_history.lock().removals(ledger).into_iter().filter(|(id, _)| is_orphan(id)));
        // The last update knows nothing of later renames, and a removal nothing of those made in a text editor.
        let renamed: HashMap<_, _> = declared
            .values()
            .filter_map(
                |it| if let Some(MovedFrom::Key(old)) = &it.moved_from { Some((&**old, &*it.id)) } else { None },
            )
            .filter(|(old, _)| !declared.contains_key(old))
            .collect();
        let orphan = |(id, removal): (Key, Arc<Removal>)| {
            let mut instance = removal.instance.clone();
            // It may have been renamed before it went, to an id that another has taken since.
            if declared.contains_key(&instance.id) {
                instance = with_id(Instance { moved_from: None, ..instance }, &id);
            }
            let Removal { instance: alone, wires, .. } = removal.rewired(&instance.id, |other| {
                let now = renamed.get(other).copied().unwrap_or(other);
                (declared.contains_key(now) && !removal.absent.contains_key(other)).then(|| now.to_owned())
            });
            let alone = Instance { moved_from: instance.moved_from.clone(), ..alone };
            let users = LostWire::put_back(&wires, |id| declared.get(id).cloned());
            let users = users.iter().map(|user| (user.id.clone(), wiring_patch(user)));
            (id, Orphan { restore: [(instance.id.clone(), json!(alone))].into_iter().chain(users).collect(), instance })
        };
        Ok(known.into_iter().map(orphan).collect())
    }
}

/// A merge patch that gives an instance all these wires.
pub(super) fn wiring_patch(it: &Instance) -> Json {
    json!({"inputs": it.inputs, "argsFrom": it.args_from, "secretsFrom": it.secrets_from, "dependsOn": it.depends_on})
}

fn as_instance(node: &Node, unit: &Unit) -> Instance {
    fn outputs(source: &Source) -> Vec<ValueRef> {
        match source {
            Source::Absent => Vec::new(),
            Source::List(sources) => sources.iter().flat_map(outputs).collect(),
            Source::Output { key, output, path } => {
                vec![ValueRef {
                    project: None,
                    instance_id: key.to_string(),
                    output: output.clone(),
                    path: path.clone(),
                }]
            }
            Source::Shared { project, instance, output, path, .. } => {
                let (project, instance_id) = (Some(project.clone()), instance.clone());
                vec![ValueRef { project, instance_id, output: output.clone(), path: path.clone() }]
            }
        }
    }
    let wire = |ValueRef { project, instance_id, output, .. }| OutputRef { project, instance_id, output };
    let wiring = &unit.wiring;
    let inputs =
        wiring.inputs.iter().map(|(name, it)| (name.clone(), Wires::Many(outputs(it).into_iter().map(wire).collect())));
    let secrets =
        wiring.secrets.iter().filter_map(|(name, it)| Some((name.clone(), SecretRef::Output(outputs(it).pop()?))));
    Instance {
        id: node.key.to_string(),
        component: node.component.clone(),
        name: node.name.clone(),
        protect: node.protect,
        runner: node.runner.clone(),
        args: unit
            .args
            .iter()
            .filter(|(_, value)| !value.is_null())
            .map(|(name, it)| (name.clone(), it.clone()))
            .collect(),
        inputs: inputs.collect(),
        depends_on: wiring.after.iter().map(ToString::to_string).collect(),
        args_from: wiring.args.iter().filter_map(|(path, it)| Some((path.to_string(), outputs(it).pop()?))).collect(),
        secrets_from: secrets.collect(),
        ..Instance::default()
    }
}
