//! A blueprint expanded against a library: the whole graph, known before anything runs.

mod wiring;

use std::{collections::BTreeMap, sync::Arc};

use indexmap::IndexMap;
pub use wiring::{Source, Wiring};

use crate::{Blueprint, Component, Definition, Key, Library, Map, Problem, ProblemKind, SecretSpec};

#[derive(Clone, Debug, Default)]
pub struct Graph {
    /// Every instance at every level. A unit comes after all that it depends on, unless it is in or behind a cycle.
    pub nodes: IndexMap<Key, Node>,
    /// What is wrong with the graph as a whole, and stops every update.
    pub problems: Vec<Problem>,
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
    /// Its key before a `movedFrom`: its own, or one on a composite above it.
    pub moved_from: Option<Key>,
    /// Those of a composite hold back all that is below it too.
    pub problems: Vec<Problem>,
    pub kind: NodeKind,
}

#[derive(Clone, Debug)]
pub enum NodeKind {
    Unit(Unit),
    Composite {
        outputs: IndexMap<String, Source>,
    },
    /// Its type is unknown, or its children cannot be worked out. Wires from it name its own key.
    Unexpanded,
}

#[derive(Clone, Debug)]
pub struct Unit {
    pub component: Arc<Component>,
    pub definition: Arc<Definition>,
    /// Every arg of the component, read by its schema, with its default or null where none is given. One that
    /// `wiring.args` feeds is complete, and checked, only once the wire's value is put in.
    pub args: Map,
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
    pub fn expand(_project: &str, _blueprint: &Blueprint, _library: &Library) -> Graph {
        todo!()
    }

    pub fn unit(&self, key: &str) -> Option<&Unit> {
        self.nodes.get(key).and_then(Node::unit)
    }

    pub fn all_problems(&self) -> impl Iterator<Item = &Problem> {
        self.problems.iter().chain(self.nodes.values().flat_map(|node| &node.problems))
    }
}
