//! Blueprints: the files that hold a project's instances.

mod instance;
pub(crate) mod read;
#[cfg(test)]
mod tests;
mod wire;

use indexmap::IndexMap;
pub use instance::{Instance, MovedFrom, OutputRef, Position, SecretRef, ValueRef, Wires};
pub(crate) use wire::{Slot, Wire};

use crate::{
    Digest, Graph, Place, Problem, ProblemKind, Segment, ValuePath,
    yaml::{self, Node, Reader},
};

#[derive(Clone, Debug, Default)]
pub struct Blueprint {
    /// The name that problems give the file.
    pub file: String,
    /// A digest of the file's bytes.
    pub revision: Digest,
    /// In the order written. Args are as spelled: [`crate::Library::typed`] reads them by their schemas.
    pub instances: IndexMap<String, Instance>,
    written: Option<Node>,
}

impl Blueprint {
    /// The largest blueprint or module, in bytes.
    pub const MAX_BYTES: u64 = 32 << 20;

    /// Reads a file however it was saved, and reports all that is wrong with it.
    pub fn parse(file: &str, bytes: &[u8]) -> Result<Blueprint, Vec<Problem>> {
        let root = yaml::parse(file, bytes).map_err(|problem| vec![*problem])?;
        let mut reader = Reader::new(file, "the blueprint", &root, ProblemKind::Syntax);
        reader.keys(&root, &["version", "instances"]);
        let written = root.get("instances");
        let members = reader.members(written);
        if let Some((_, excess)) = members.get(Graph::MAX_INSTANCES) {
            return Err(vec![Graph::too_many_instances().at(excess.spot.in_file(file))]);
        }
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
        Ok(Blueprint { file: file.to_owned(), revision: Digest::of(bytes), instances, written: written.cloned() })
    }

    /// Where an instance's field (`args.names`) is written, or the nearest thing above it that is.
    pub fn place(&self, id: &str, field: &str) -> Place {
        let instance = self.written.as_ref().and_then(|instances| instances.get(id));
        let spot = instance.map(|node| node.closest(&field.parse().unwrap_or_default()).spot);
        spot.unwrap_or_default().in_file(&self.file)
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
