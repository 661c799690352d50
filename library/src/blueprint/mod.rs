//! Blueprints: the files that hold a project's instances.

mod annotations;
mod instance;
mod instances;
pub(crate) mod options;
pub(crate) mod read;
mod share;
#[cfg(test)]
mod tests;
mod wire;

use std::sync::Arc;

pub use annotations::{Annotation, Annotations, Size};
use indexmap::IndexMap;
pub use instance::{Instance, Mark, MovedFrom, OutputRef, Position, SecretRef, ValueRef, Wires};
pub use instances::Instances;
pub use share::SharedWith;
pub(crate) use wire::{Slot, Wire};

use crate::{
    Digest, Graph, Place, Problem, ProblemKind, Segment, ValuePath,
    yaml::{self, LineColumn, Node, Reader, Shape},
};

#[derive(Clone, Debug, Default)]
pub struct Blueprint {
    /// The name that problems give the file.
    pub file: String,
    /// A digest of the file's bytes.
    pub revision: Digest,
    /// In the order written. Args are as spelled: [`crate::Library::typed`] reads them by their schemas.
    pub instances: Instances,
    pub annotations: Arc<Annotations>,
    written: Option<Node>,
}

impl Blueprint {
    /// The largest blueprint or module, in bytes.
    pub const MAX_BYTES: u64 = 32 << 20;

    /// Parses a blueprint, and reports every problem in it.
    pub fn parse(file: &str, bytes: &[u8]) -> Result<Blueprint, Vec<Problem>> {
        let root = yaml::parse(file, bytes).map_err(|problem| vec![*problem])?;
        let mut reader = Reader::new(file, "the blueprint", &root, ProblemKind::Syntax);
        reader.keys(&root, &["version", "instances", "frames", "notes"]);
        let written = root.get("instances");
        let members = reader.members(written);
        if let Some((_, excess)) = members.get(Graph::MAX_INSTANCES) {
            return Err(vec![Graph::too_many_instances().at(excess.location.in_file(file))]);
        }
        let annotations = Arc::new(Annotations::read(&mut reader, &root));
        let mut problems = reader.problems;
        let mut instances = IndexMap::with_capacity(members.len());
        for (id, node) in members {
            match read_instance(file, id, node, &read::KEYS) {
                Ok(instance) => drop(instances.insert(id.clone(), instance)),
                Err(found) => problems.extend(found),
            }
        }
        if !problems.is_empty() {
            return Err(problems);
        }
        Ok(Blueprint {
            file: file.to_owned(),
            revision: Digest::of(bytes),
            instances: instances.into(),
            annotations,
            written: written.cloned(),
        })
    }

    /// Where an instance's field (`args.names`) is written, or the nearest thing above it that is.
    pub fn place(&self, id: &str, field: &str) -> Place {
        self.location(id, field).unwrap_or_default().in_file(&self.file)
    }

    fn location(&self, id: &str, field: &str) -> Option<LineColumn> {
        let Shape::Map(written) = &self.written.as_ref()?.shape else { return None };
        Some(written.get(id)?.closest(&field.parse().unwrap_or_default()).location)
    }

    /// Whether `graph`, which was expanded from `earlier`, is surely this one's too: only cards have moved since, and
    /// no problem has come to lie elsewhere in the file.
    pub fn keeps_graph(&self, earlier: &Blueprint, graph: &Graph) -> bool {
        let stays = |problem: &Problem| {
            if problem.place.as_ref().is_none_or(|place| place.file != earlier.file || place.line == 0) {
                return true;
            }
            let Some(id) = problem.key.as_ref().and_then(|key| key.as_str().split('.').next()) else { return false };
            let is_there = |field: &&str| problem.place.as_ref() == Some(&earlier.place(id, field));
            let field = [problem.field.as_deref().unwrap_or_default(), ""].into_iter().find(is_there);
            field.is_some_and(|field| problem.place.as_ref() == Some(&self.place(id, field)))
        };
        self.instances.differ_only_in_positions(&earlier.instances) && graph.all_problems().all(stays)
    }
}

impl Instance {
    /// Reads an instance from a request, by the rules of a file. `id` and `name` may be left out.
    pub fn from_json(id: &str, json: &serde_json::Value) -> Result<Instance, Vec<Problem>> {
        let node = Node::from_json(json);
        if let Some(other) = node.get("id").map(Node::value).filter(|other| other.as_text().as_deref() != Some(id)) {
            let message = format!("instance `{id}`, `id`: is {other}; to rename an instance, use `movedFrom`");
            return Err(vec![Problem::error(ProblemKind::Syntax, message).of(id.into()).in_field("id")]);
        }
        read_instance("", id, &node, &[&read::KEYS[..], &["id"]].concat())
    }
}

fn read_instance(file: &str, id: &str, node: &Node, keys: &[&str]) -> Result<Instance, Vec<Problem>> {
    let mut reader = Reader::new(file, format!("instance `{id}`"), node, ProblemKind::Syntax);
    let instance = read::instance(&mut reader, id, node, keys);
    if reader.problems.is_empty() {
        return Ok(instance);
    }
    Err(reader.problems.into_iter().map(|problem| problem.of(id.into())).collect())
}

/// The path to a part of an instance, such as `args.names`.
pub(crate) fn field(names: &[&str]) -> ValuePath {
    ValuePath::default().then(names.iter().map(|name| Segment::Field((*name).to_owned())))
}
