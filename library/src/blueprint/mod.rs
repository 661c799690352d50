//! Blueprints: the files that hold a project's instances.

mod annotations;
mod inherit;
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
    Digest, Graph, Place, Problem, ProblemKind, Segment, Value, ValuePath, is_id,
    yaml::{self, Node, Reader},
};

#[derive(Clone, Debug, Default)]
pub struct Blueprint {
    /// The name that problems give the file.
    pub file: String,
    /// A digest of the file's bytes, and of its bases' once they are merged in.
    pub revision: Digest,
    /// The project whose blueprint this file is a patch over. It has no instances until [`Blueprint::over`] merges the two.
    pub extends: Option<String>,
    /// It is only to be extended. This is not inherited.
    pub is_abstract: bool,
    /// In the order written. Args are as spelled: [`crate::Library::typed`] reads them by their schemas.
    pub instances: Instances,
    pub annotations: Arc<Annotations>,
    /// The file as it is written.
    root: Option<Node>,
    inherited: Option<inherit::Inherited>,
}

impl Blueprint {
    /// The largest blueprint or module, in bytes.
    pub const MAX_BYTES: u64 = 32 << 20;

    /// Parses a blueprint, and reports every problem in it.
    pub fn parse(file: &str, bytes: &[u8]) -> Result<Blueprint, Vec<Problem>> {
        let root = yaml::parse(file, bytes).map_err(|problem| vec![*problem])?;
        Ok(Blueprint { revision: Digest::of(bytes), ..Blueprint::read(file, root)? })
    }

    /// What a file with this value would parse as. It has no revision, and its problems have no lines.
    pub fn from_document(file: &str, document: &Value) -> Result<Blueprint, Vec<Problem>> {
        Blueprint::read(file, Node::from_value(document))
    }

    fn read(file: &str, root: Node) -> Result<Blueprint, Vec<Problem>> {
        let mut reader = Reader::new(file, "the blueprint", &root, ProblemKind::Syntax);
        reader.keys(&root, &["version", "extends", "abstract", "instances", "frames", "notes"]);
        let (extends, is_abstract) = (reader.text(root.get("extends")), reader.flag(root.get("abstract")));
        let mut blueprint = Blueprint { file: file.to_owned(), extends, is_abstract, ..Blueprint::default() };
        if let Some(node) = root.get("extends") {
            if blueprint.extends.as_deref().is_some_and(|name| !is_id(name)) {
                reader.fail(node, "a project's name is 1 to 64 of A-Z a-z 0-9 _ -");
            }
            for section in Blueprint::SECTIONS {
                reader.members(root.get(section));
            }
        } else {
            reader.problems.extend(blueprint.read_sections(&root));
        }
        let problems = reader.problems;
        if problems.is_empty() { Ok(Blueprint { root: Some(root), ..blueprint }) } else { Err(problems) }
    }

    /// Takes its instances, frames and notes from `root`, and returns their problems.
    fn read_sections(&mut self, root: &Node) -> Vec<Problem> {
        let mut reader = Reader::new(&self.file, "the blueprint", root, ProblemKind::Syntax);
        let members = reader.members(root.get("instances"));
        if let Some((_, excess)) = members.get(Graph::MAX_INSTANCES) {
            return vec![Graph::too_many_instances().at(excess.location.in_file(&self.file))];
        }
        self.annotations = Arc::new(Annotations::read(&mut reader, root));
        let mut problems = reader.problems;
        let mut instances = IndexMap::with_capacity(members.len());
        for (id, node) in members {
            match read_instance(&self.file, id, node, &read::KEYS) {
                Ok(instance) => drop(instances.insert(id.clone(), instance)),
                Err(found) => problems.extend(found),
            }
        }
        self.instances = instances.into();
        problems
    }

    /// Where an instance's field (`args.names`) is written, here or in a base, or the nearest thing above it that is.
    pub fn place(&self, id: &str, field: &str) -> Place {
        let path = Blueprint::path_of(id).then(field.parse::<ValuePath>().unwrap_or_default().segments().to_vec());
        let found = self.locate(&path).filter(|(depth, _)| *depth > 1);
        found.map_or_else(|| Place { file: self.file.clone(), ..Place::default() }, |(_, place)| place)
    }

    /// Whether `graph`, which was expanded from `earlier`, is surely this one's too: only cards have moved since, and
    /// no problem has come to lie elsewhere in the file.
    pub fn keeps_graph(&self, earlier: &Blueprint, graph: &Graph) -> bool {
        let stays = |problem: &Problem| {
            let is_elsewhere = |place: &Place| earlier.layers().all(|it| it.file != place.file) || place.line == 0;
            if problem.place.as_ref().is_none_or(is_elsewhere) {
                return true;
            }
            let Some(id) = problem.key.as_ref().and_then(|key| key.as_str().split('.').next()) else { return false };
            let is_there = |field: &&str| problem.place.as_ref() == Some(&earlier.place(id, field));
            let field = [problem.field.as_deref().unwrap_or_default(), ""].into_iter().find(is_there);
            field.is_some_and(|field| problem.place.as_ref() == Some(&self.place(id, field)))
        };
        self.is_abstract == earlier.is_abstract
            && self.instances.differ_only_in_positions(&earlier.instances)
            && graph.all_problems().all(stays)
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
