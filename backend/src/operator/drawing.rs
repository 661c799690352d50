//! What an editor needs beside plain edits: pasted text, a composite's insides, and the way back for an orphan.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde_json::{Value as Json, json};
use wirebay_library::{
    Annotations, Blueprint, Instance, Key, Node, OutputRef, Problem, ProblemKind, SecretRef, Source, Unit, ValueRef,
    Wires,
};

use super::{
    OperatorManager, ProjectOperator,
    edits::{unwire, with_id},
};
use crate::{Error, ErrorCode, files::blocking, ledger::LostWire, wire::Orphan};

impl OperatorManager {
    /// Reads a blueprint, or a piece of one: with no `version`, or only what stands under `instances`.
    pub async fn parse_instances(&self, text: String) -> Result<IndexMap<String, Instance>, Error> {
        let library = self.library().await?;
        blocking(move || {
            Ok(parse_pasted(&text)?.instances.iter().map(|(id, it)| (id.clone(), library.typed(it))).collect())
        })
        .await
    }

    /// The frames and notes of the same text.
    pub async fn parse_annotations(&self, text: String) -> Result<Annotations, Error> {
        blocking(move || Ok(Annotations::clone(&parse_pasted(&text)?.annotations))).await
    }
}

fn parse_pasted(text: &str) -> Result<Blueprint, Error> {
    let text = text.trim_start_matches('\u{feff}');
    let has = |key: &str| text.lines().any(|line| line.starts_with(key));
    let parse = |whole: &str| Blueprint::parse("pasted text", whole.as_bytes());
    let as_sections = || if has("version:") { parse(text) } else { parse(&format!("{text}\nversion: 1\n")) };
    let as_instances = || {
        parse(&format!("version: 1\ninstances:\n {}", text.replace('\n', "\n "))).map_err(
            |mut problems: Vec<Problem>| {
                for place in problems.iter_mut().filter_map(|problem| problem.place.as_mut()) {
                    (place.line, place.column) = (place.line.saturating_sub(2), place.column.saturating_sub(1));
                }
                problems
            },
        )
    };
    let parsed = if has("instances:") {
        as_sections()
    } else if text.trim_start().starts_with('{') {
        parse(text)
    } else {
        // An instance may have the id `notes` or `frames`.
        as_instances().or_else(|problems| {
            if has("frames:") || has("notes:") { as_sections().or(Err(problems)) } else { Err(problems) }
        })
    };
    parsed.map_err(|problems| {
        let message = problems.first().map(ToString::to_string).unwrap_or_default();
        let is_limit = problems.iter().any(|problem| problem.kind == ProblemKind::Limit);
        Error::new(if is_limit { ErrorCode::TooLarge } else { ErrorCode::Invalid }, message).with_problems(problems)
    })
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
        let is_orphan = |id: &Key| live.board.instance(id).is_some_and(|state| state.orphaned);
        let updated: Vec<_> = ledger.instances().filter(|(id, _)| is_orphan(id)).collect();
        let mut wires =
            LostWire::between(updated.iter().map(|(id, _)| id.as_str()), ledger.instances().map(|(_, it)| it));
        let mut known = BTreeMap::new();
        for (id, instance) in updated {
            let wires = wires.remove(id.as_str()).unwrap_or_default();
            known.insert(id.clone(), (Instance { moved_from: None, ..instance.clone() }, wires));
        }
        for (id, removal) in self.edit_history.lock().removals(ledger).into_iter().rev().filter(|(id, _)| is_orphan(id))
        {
            // It may have been renamed before it went, to an id that another has taken since.
            let restorable = match declared.contains_key(&removal.instance.id) {
                true => (with_id(Instance { moved_from: None, ..removal.instance.clone() }, &id), Vec::new()),
                false => (removal.instance.clone(), removal.wires.clone()),
            };
            known.insert(id, restorable);
        }
        let orphan = |(id, (instance, wires)): (Key, (Instance, Vec<LostWire>))| {
            let mut alone = instance.clone();
            unwire(&mut alone, |from| !declared.contains_key(from));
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
