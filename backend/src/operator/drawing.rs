//! What an editor needs beside plain edits: pasted text, a composite's insides, and the way back for an orphan.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde_json::{Value as Json, json};
use wirebay_library::{
    Blueprint, Instance, Key, Node, OutputRef, ProblemKind, SecretRef, Source, Unit, Value, ValuePath, ValueRef, Wires,
};

use super::{OperatorManager, ProjectOperator};
use crate::{Error, ErrorCode, files::blocking, wire::Orphan};

impl OperatorManager {
    /// Reads a blueprint, or a piece of one: with no `version`, or only what stands under `instances`.
    pub async fn parse_instances(&self, text: String) -> Result<IndexMap<String, Instance>, Error> {
        let library = self.library().await?;
        blocking(move || {
            let text = text.trim_start_matches('\u{feff}');
            let has = |key: &str| text.lines().any(|line| line.starts_with(key));
            let (whole, added) = match (has("instances:") || text.trim_start().starts_with('{'), has("version:")) {
                (true, false) if has("instances:") => (format!("{text}\nversion: 1\n"), (0, 0)),
                (true, _) => (text.to_owned(), (0, 0)),
                (false, _) => (format!("version: 1\ninstances:\n {}", text.replace('\n', "\n ")), (2, 1)),
            };
            let blueprint = Blueprint::parse("pasted text", whole.as_bytes()).map_err(|mut problems| {
                for place in problems.iter_mut().filter_map(|problem| problem.place.as_mut()) {
                    (place.line, place.column) =
                        (place.line.saturating_sub(added.0), place.column.saturating_sub(added.1));
                }
                let message = problems.first().map(ToString::to_string).unwrap_or_default();
                let is_limit = problems.iter().any(|problem| problem.kind == ProblemKind::Limit);
                Error::new(if is_limit { ErrorCode::TooLarge } else { ErrorCode::Invalid }, message)
                    .with_problems(problems)
            })?;
            Ok(blueprint.instances.iter().map(|(id, instance)| (id.clone(), library.typed(instance))).collect())
        })
        .await
    }
}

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
        let mut known: BTreeMap<_, (_, Option<&[Instance]>)> =
            ledger.instances().map(|(id, it)| (id, (Instance { moved_from: None, ..it.clone() }, None))).collect();
        let removals = self.edit_history.lock().removals(ledger);
        for (id, removal) in removals.iter().rev().filter(|(_, it)| !declared.contains_key(&it.instance.id)) {
            known.insert(id, (removal.instance.clone(), Some(&removal.users)));
        }
        known.retain(|id, _| live.board.instance(id).is_some_and(|state| state.orphaned));
        let orphan = |(id, (instance, users)): (&Key, (Instance, Option<&[Instance]>))| {
            let mut alone = instance.clone();
            keep_wires(&mut alone, |from| declared.contains_key(from));
            let mut restore = IndexMap::from([(instance.id.clone(), json!(alone))]);
            let users: Vec<_> = users.map_or_else(|| ledger.instances().map(|(_, it)| it).collect(), Vec::from_iter);
            for (user, was) in users.into_iter().filter_map(|was| Some((declared.get(&was.id)?, was))) {
                restore.extend(rewired(user, was, &instance.id).map(|patch| (user.id.clone(), patch)));
            }
            (id.clone(), Orphan { instance, restore })
        };
        Ok(known.into_iter().map(orphan).collect())
    }
}

fn as_instance(node: &Node, unit: &Unit) -> Instance {
    fn outputs(source: &Source) -> Vec<ValueRef> {
        match source {
            Source::Absent => Vec::new(),
            Source::List(sources) => sources.iter().flat_map(outputs).collect(),
            Source::Output { key, output, path } => {
                vec![ValueRef { instance_id: key.to_string(), output: output.clone(), path: path.clone() }]
            }
        }
    }
    let wire = |ValueRef { instance_id, output, .. }| OutputRef { instance_id, output };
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

/// Drops each wire whose source is not `wanted`.
fn keep_wires(instance: &mut Instance, wanted: impl Fn(&str) -> bool) {
    for wires in instance.inputs.values_mut().filter(|wires| !wires.as_slice().iter().all(|it| wanted(&it.instance_id)))
    {
        *wires = Wires::Many(wires.as_slice().iter().filter(|wire| wanted(&wire.instance_id)).cloned().collect());
    }
    instance.inputs.retain(|_, wires| !wires.as_slice().is_empty());
    instance.depends_on.retain(|id| wanted(id));
    instance.args_from.retain(|_, from| wanted(&from.instance_id));
    instance.secrets_from.retain(|_, from| !matches!(from, SecretRef::Output(from) if !wanted(&from.instance_id)));
}

/// The patch that gives `user` back the wires that it had from `orphan`, wherever nothing else has taken their place.
pub(super) fn rewired(user: &Instance, was: &Instance, orphan: &str) -> Option<Json> {
    let mut lost = was.clone();
    keep_wires(&mut lost, |from| from == orphan);
    let mut without = was.clone();
    keep_wires(&mut without, |from| from != orphan);
    let wires = |instance: &Instance, name: &str| {
        instance.inputs.get(name).map(|it| it.as_slice().to_vec()).unwrap_or_default()
    };
    let inputs = lost.inputs.keys().filter(|name| wires(user, name) == wires(&without, name));
    let inputs: IndexMap<_, _> = inputs.map(|name| (name, &was.inputs[name])).collect();
    let args = Value::from(user.args.clone());
    let has_value = |path: &str| path.parse::<ValuePath>().is_ok_and(|path| path.get(&args).is_some());
    lost.args_from.retain(|path, _| !user.args_from.contains_key(path) && !has_value(path));
    lost.depends_on.retain(|id| !user.depends_on.contains(id));
    lost.secrets_from
        .retain(|name, from| matches!(from, SecretRef::Output(_)) && !user.secrets_from.contains_key(name));
    let is_same =
        inputs.is_empty() && lost.args_from.is_empty() && lost.secrets_from.is_empty() && lost.depends_on.is_empty();
    let depends_on: Vec<_> = user.depends_on.iter().chain(&lost.depends_on).collect();
    let patch = json!({"inputs": inputs, "argsFrom": lost.args_from, "secretsFrom": lost.secrets_from, "dependsOn": depends_on});
    (!is_same && user.component == was.component).then_some(patch)
}
