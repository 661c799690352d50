//! A blueprint expanded against a library: the whole graph, known before anything runs.

mod checks;
mod connect;
mod link;
mod moves;
mod resolve;
#[cfg(test)]
mod tests;
mod tree;
mod wiring;

use std::{
    collections::{BTreeMap, BTreeSet},
    mem::{replace, take},
    sync::Arc,
};

use indexmap::IndexMap;
pub use link::{Offer, Offers};
use tree::Tree;
pub use wiring::{SharedUnit, Source, Wiring};

use crate::{
    Blueprint, Component, Consulted, Definition, Key, Library, Map, Problem, ProblemKind, SecretSpec, attach::Attacher,
    plugin::instance_options::DefinitionCache, toposort,
};

#[derive(Clone, Debug, Default)]
pub struct Graph {
    /// Every instance at every level. A unit comes after all that it depends on, unless it is in or behind a cycle.
    pub nodes: IndexMap<Key, Node>,
    /// What is wrong with the graph as a whole, and stops every update.
    pub problems: Vec<Problem>,
    /// `None` if no arg names a file.
    pub consulted: Option<Arc<Consulted>>,
    /// The other projects that its wires name. Those wires are unchecked until [`Graph::link`].
    pub providers: BTreeSet<String>,
    /// The `schedule` of each instance that has one.
    pub schedules: BTreeMap<Key, IndexMap<String, String>>,
    /// See [`Offers::limits`].
    pub(crate) shared_limits: BTreeMap<crate::OutputRef, u32>,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub key: Key,
    /// The composite that made it. For `PARENT.CHILD.KEY` from a `forEach`, that is `PARENT`.
    pub parent: Option<Key>,
    pub name: String,
    pub component: String,
    /// Its own protection, or that of a composite above it.
    pub protect: bool,
    /// The runner that it names, or that the nearest composite above it does.
    pub runner: Option<String>,
    /// Set on each copy of a `forEach` child that has a `rollout`.
    pub rollout: Option<Rollout>,
    /// Its key before a `movedFrom`: its own, or one on a composite above it.
    pub moved_from: Option<Key>,
    /// Where several `movedFrom` apply to it, the keys that it had if only some of them are new.
    pub also_moved_from: Vec<Key>,
    /// A composite's problems also block all its descendants.
    pub problems: Vec<Problem>,
    pub kind: NodeKind,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rollout {
    /// `PARENT.CHILD`, which the keys of all the copies start with.
    pub child: Key,
    /// How many copies may be changed at once.
    pub batch: usize,
}

#[derive(Clone, Debug)]
pub enum NodeKind {
    Unit(Unit),
    Composite {
        outputs: IndexMap<String, Source>,
    },
    /// Its type is unknown, or its children cannot be evaluated. Wires from it name its own key.
    Unexpanded,
}

#[derive(Clone, Debug)]
pub struct Unit {
    pub component: Arc<Component>,
    pub definition: Arc<Definition>,
    /// Every arg of the component, read by its schema, with its default or null where none is given. One that
    /// `wiring.args` feeds is complete, and checked, only once the wire's value is put in.
    pub args: Map,
    /// The args that are written as null, and that its program gets as null.
    pub null_args: BTreeSet<String>,
    pub wiring: Wiring,
    /// Every secret of the component that `wiring.secrets` does not feed.
    pub secrets: BTreeMap<String, SecretOrigin>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SecretOrigin {
    /// Set on, or generated for, an instance: the unit itself, or a composite that hands it on. `spec.optional` holds
    /// only if every component on the way can do without it.
    Instance {
        key: Key,
        name: String,
        spec: SecretSpec,
    },
    Env {
        name: String,
        optional: bool,
    },
}

impl Node {
    pub fn is_unexpanded(&self) -> bool {
        matches!(self.kind, NodeKind::Unexpanded)
    }

    pub fn unit(&self) -> Option<&Unit> {
        if let NodeKind::Unit(unit) = &self.kind { Some(unit) } else { None }
    }
}

impl Graph {
    /// The most instances that a project may have, at all levels together.
    pub const MAX_INSTANCES: usize = 100_000;

    pub(crate) fn too_many_instances() -> Problem {
        Problem::error(ProblemKind::Limit, "the project has more instances than the limit of 100,000")
    }

    /// Never fails: what is wrong is in the problems of the graph and of its nodes.
    pub fn expand(project: &str, blueprint: &Blueprint, library: &Library) -> Graph {
        let mut graph = Graph { providers: blueprint.providers(), ..Graph::default() };
        let mut tree = Tree::new(project, blueprint, library);
        checks::check_instances(&mut tree);
        graph.problems.extend(tree.expand_all().err());
        let live = tree.walk(0..blueprint.instances.len());
        let (live, mut connected) = match connect::connect(&mut tree, &live) {
            Ok(connected) => (live, connected),
            Err(problem) => {
                graph.problems.push(problem);
                tree.collapse();
                (Vec::from_iter(0..tree.items.len()), connect::Connected::nothing(tree.items.len()))
            }
        };
        let mut former = moves::former_keys(&mut tree, &live);
        let (mut attacher, mut definitions) = (Attacher::new(library), DefinitionCache::default());
        graph.nodes.reserve(live.len());
        for group in toposort::sorted_groups(&connected.needs, live) {
            if group.is_cycle {
                checks::report_cycle(&mut tree, &connected, &group);
            }
            for index in group.members {
                if let NodeKind::Unit(unit) = &mut connected.kinds[index] {
                    let item = &tree.items[index];
                    if let Some(own) = definitions.get(&unit.component, item.instance, item.retain) {
                        unit.definition = own;
                    }
                    attacher.attach(unit).into_iter().for_each(|fault| tree.report(index, fault));
                }
                let parent = tree.items[index].parent().map(|parent| tree.items[parent].key.clone());
                let (item, mut former) = (&mut tree.items[index], take(&mut former[index]).into_iter());
                let node = Node {
                    key: item.key.clone(),
                    parent,
                    name: take(&mut item.name),
                    component: item.instance.component.clone(),
                    protect: item.protect,
                    runner: item.runner.map(str::to_owned),
                    rollout: item.rollout.take(),
                    moved_from: former.next(),
                    also_moved_from: former.collect(),
                    problems: take(&mut item.problems),
                    kind: replace(&mut connected.kinds[index], NodeKind::Unexpanded),
                };
                let schedule = &tree.items[index].instance.schedule;
                graph.schedules.extend((!schedule.is_empty()).then(|| (node.key.clone(), schedule.clone())));
                graph.nodes.insert(node.key.clone(), node);
            }
        }
        graph.consulted = attacher.finish();
        graph
    }

    pub fn unit(&self, key: &str) -> Option<&Unit> {
        self.nodes.get(key).and_then(Node::unit)
    }

    pub fn all_problems(&self) -> impl Iterator<Item = &Problem> {
        self.problems.iter().chain(self.nodes.values().flat_map(|node| &node.problems))
    }
}
