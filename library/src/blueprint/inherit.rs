//! `extends`: a file's instances, frames and notes as a JSON merge patch over those of another blueprint.

use std::sync::Arc;

use indexmap::IndexMap;

use super::Blueprint;
use crate::{
    Digest, Hasher, Place, Problem, ProblemKind, Segment, Value, ValuePath, nearest,
    yaml::{Node, Shape},
};

/// Each hint compares a name with every id, so only the first few mistakes get one.
const MAX_HINTS: usize = 20;

#[derive(Clone, Debug)]
pub(super) struct Inherited {
    base: Arc<Blueprint>,
    /// The file, with the base merged into each of its sections.
    root: Node,
    own_revision: Digest,
}

impl Blueprint {
    /// The parts of a file that are inherited.
    pub const SECTIONS: [&str; 3] = ["instances", "frames", "notes"];

    /// This file merged over `base`, which has its own base merged in.
    pub fn over(&self, base: Arc<Blueprint>) -> Result<Blueprint, Vec<Problem>> {
        let Some(own) = &self.root else { return Ok(self.clone()) };
        let strays = self.stray_patches(own, &base);
        if !strays.is_empty() {
            return Err(strays);
        }
        let mut members: IndexMap<_, _> = own.members().map(|(name, node)| (name.clone(), node.clone())).collect();
        for section in Blueprint::SECTIONS {
            let inherited = base.merged_root().and_then(|root| root.get(section));
            let merged = own.get(section).map(|patch| patched(inherited, patch)).or_else(|| inherited.cloned());
            members.extend(merged.map(|merged| (section.to_owned(), merged)));
        }
        let root = Node { location: own.location, shape: Shape::Map(Arc::new(members)) };
        let own_revision = self.own_revision().clone();
        let revision = Hasher::default().bytes(own_revision.as_str()).bytes(base.revision.as_str()).finish();
        let inherited = Some(Inherited { base, root: root.clone(), own_revision });
        let mut merged = Blueprint { revision, inherited, ..self.clone() };
        let mut problems = merged.read_sections(&root);
        for problem in &mut problems {
            if let Some(id) = &problem.key {
                problem.place = Some(merged.place(id, problem.field.as_deref().unwrap_or_default()));
            }
        }
        if problems.is_empty() { Ok(merged) } else { Err(problems) }
    }

    /// A misspelled id would leave the base's instance as it is, so a null for one that the base lacks is an error too.
    fn stray_patches(&self, own: &Node, base: &Blueprint) -> Vec<Problem> {
        let patches = own.get("instances").into_iter().flat_map(Node::members);
        let strays = patches.filter(|(id, patch)| !base.instances.contains_key(id) && patch.get("type").is_none());
        let name = self.extends.as_deref().unwrap_or_default();
        let problem = |(count, (id, patch)): (usize, (&String, &Node))| {
            let ids = base.instances.keys().map(String::as_str);
            let hint = if count < MAX_HINTS { nearest(id, ids) } else { String::new() };
            let cause = if patch.is_null() { "to remove" } else { "to patch, and a new one needs a `type`" };
            let message = format!("instance `{id}`: the base `{name}` has no such instance {cause}{hint}");
            Problem::error(ProblemKind::Syntax, message).at(patch.location.in_file(&self.file)).of(id.as_str().into())
        };
        strays.enumerate().map(problem).collect()
    }

    /// The blueprint that it has been merged over.
    pub fn base(&self) -> Option<&Arc<Blueprint>> {
        self.inherited.as_ref().map(|it| &it.base)
    }

    /// Itself, and then its bases from the nearest.
    pub fn layers(&self) -> impl Iterator<Item = &Blueprint> {
        std::iter::successors(Some(self), |it| it.base().map(AsRef::as_ref))
    }

    /// A digest of its own file's bytes.
    pub fn own_revision(&self) -> &Digest {
        self.inherited.as_ref().map_or(&self.revision, |it| &it.own_revision)
    }

    /// The value of its own file.
    pub fn document(&self) -> Value {
        self.root.as_ref().map(Node::value).unwrap_or_default()
    }

    /// The value of its own file, with its bases merged in.
    pub fn merged_document(&self) -> Value {
        self.merged_root().map(Node::value).unwrap_or_default()
    }

    /// Where `extends` is written.
    pub fn place_of_extends(&self) -> Place {
        let node = self.root.as_ref().and_then(|root| root.get("extends"));
        node.map(|it| it.location).unwrap_or_default().in_file(&self.file)
    }

    fn merged_root(&self) -> Option<&Node> {
        self.inherited.as_ref().map(|it| &it.root).or(self.root.as_ref())
    }

    /// The place in the file that says most of `path`, and how many of its segments that file has.
    pub(super) fn locate(&self, path: &ValuePath) -> Option<(usize, Place)> {
        let (mut here, mut depth) = (self.root.as_ref()?, 0);
        for below in path.segments() {
            let Some(node) = here.below(below) else { break };
            (here, depth) = (node, depth + 1);
        }
        // Within an instance, anything but a map takes the place of all that the base has there.
        let hides_base = depth > 1 && !here.is_map();
        let inherited = self.base().filter(|_| !hides_base).and_then(|base| base.locate(path));
        inherited.filter(|it| it.0 > depth).or_else(|| Some((depth, here.location.in_file(&self.file))))
    }

    /// The path of an instance in a document.
    pub fn path_of(id: &str) -> ValuePath {
        ValuePath::default().then(["instances", id].map(|name| Segment::Field(name.to_owned())))
    }
}

/// RFC 7396.
fn patched(base: Option<&Node>, patch: &Node) -> Node {
    if !patch.is_map() {
        return patch.clone();
    }
    let inherited = base.into_iter().flat_map(Node::members);
    let kept = inherited.filter(|(name, _)| !patch.has(name) || patch.get(name).is_some());
    let mut members: IndexMap<_, _> = kept.map(|(name, node)| (name.clone(), node.clone())).collect();
    for (name, member) in patch.members().filter(|(_, member)| !member.is_null()) {
        members.insert(name.clone(), patched(members.get(name), member));
    }
    Node { location: patch.location, shape: Shape::Map(Arc::new(members)) }
}
