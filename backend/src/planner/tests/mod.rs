//! The planner's functions, called with values: a blueprint, and the records of an earlier one.

mod replacements;
mod selection;
mod steps;

use std::sync::{Arc, LazyLock};

use serde_json::{Value as Json, json};
use wirebay_library::{Blueprint, Graph, Key, Library, Map};
use wirebay_runner::{Entry, Providers};

use super::{Answers, Declared, GraphStep, StepGraph};
use crate::ledger::Ledger;

const MODULE: &str = "
version: 1
entities:
  t.token: {schema: {type: string}}
components:
  t.unit:
    args:
      text: {type: string, default: ''}
    inputs:
      after: {entity: t.token, multiple: true, optional: true}
    resources:
      id: {type: random.id, with: {bytes: 8}}
    outputs:
      token: {entity: t.token, value: '${{ resources.id.hex }}'}
  t.other:
    args:
      size: {type: integer}
    resources:
      id: {type: random.id, with: {bytes: '${{ args.size }}'}}
  t.group:
    args:
      names: {type: array, items: {type: string}}
    instances:
      member: {type: t.unit, forEach: '${{ args.names }}'}
";

static LIBRARY: LazyLock<Arc<Library>> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("module.yaml"), MODULE).unwrap();
    let library = Library::load(folder.path(), &[folder.path().to_owned()], &Providers::built_in().resource_types());
    assert_eq!(library.problems, []);
    Arc::new(library)
});

/// `graph` is chains of `t.unit` instances, such as `a -> b, c`. `fields` sets fields by id, and may add instances.
fn declared_with(graph: &str, fields: Json) -> Declared {
    let mut instances = crate::scenarios::instances(graph, "t.unit");
    for (id, fields) in fields.as_object().unwrap() {
        let instance = instances.entry(id.clone()).or_insert_with(|| json!({}));
        instance.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    }
    let text = json!({"version": 1, "instances": instances}).to_string();
    let blueprint = Arc::new(Blueprint::parse("p.yaml", text.as_bytes()).unwrap());
    let graph = Arc::new(Graph::expand("p", &blueprint, &LIBRARY));
    Declared { graph, blueprint, library: LIBRARY.clone(), secrets: Some(Arc::default()), ..Declared::default() }
}

fn declared(graph: &str) -> Declared {
    declared_with(graph, json!({}))
}

/// The records that an update of every unit leaves, without their resources.
fn deployed(declared: &Declared) -> Ledger {
    let mut ledger = Ledger::default();
    for (node, unit) in declared.graph.nodes.values().filter_map(|node| Some((node, node.unit()?))) {
        let resolved = declared.resolved(&ledger, node, unit, &Answers::new()).unwrap();
        let outputs = Map::from_iter([("token".to_owned(), node.key.as_str().into())]);
        ledger.keep_definition(&unit.definition);
        ledger.apply(&node.key, Entry::Attempting(Box::new(resolved))).unwrap();
        ledger.apply(&node.key, Entry::Applied { outputs, show: Map::default(), files: Default::default() }).unwrap();
    }
    ledger
}

fn names<'a>(keys: impl IntoIterator<Item = &'a Key>) -> Vec<&'a str> {
    keys.into_iter().map(Key::as_str).collect()
}

fn label(step: &GraphStep) -> String {
    match step {
        GraphStep::Update(key) => format!("update {key}"),
        GraphStep::Destroy(key) => format!("destroy {key}"),
        GraphStep::Delete(key, slots) if slots.is_empty() => format!("pass {key}"),
        GraphStep::Delete(key, _) => format!("delete {key}"),
        GraphStep::Milestone(milestone) => format!("{milestone:?}"),
        other => format!("{other:?}"),
    }
}

/// Each edge as `first < then`, sorted.
fn edges(graph: &StepGraph) -> Vec<String> {
    let pairs = graph.steps.iter().zip(&graph.followers);
    let pairs = pairs.flat_map(|(first, followers)| followers.iter().map(move |at| (first, &graph.steps[*at])));
    let mut edges: Vec<_> = pairs.map(|(first, then)| format!("{} < {}", label(first), label(then))).collect();
    edges.sort();
    edges
}
