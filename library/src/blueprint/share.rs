//! `share`: which other projects may wire to an instance's outputs.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    is_id,
    yaml::{Node, Reader, Shape},
};

const EVERY_PROJECT: &str = "*";

/// A project's name or a list of them, as it was written. `*` stands for every project.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(untagged)]
pub enum SharedWith {
    One(String),
    Many(Vec<String>),
}

impl SharedWith {
    pub fn as_slice(&self) -> &[String] {
        match self {
            SharedWith::One(name) => std::slice::from_ref(name),
            SharedWith::Many(names) => names,
        }
    }

    pub fn includes(&self, project: &str) -> bool {
        self.as_slice().iter().any(|name| name == project || name == EVERY_PROJECT)
    }
}

pub(super) fn read(reader: &mut Reader, instance: &Node) -> IndexMap<String, SharedWith> {
    let mut share = IndexMap::new();
    for (output, node) in reader.members(instance.get("share")).into_iter().filter(|(_, node)| !node.is_null()) {
        let names = reader.texts(Some(node));
        for (name, at) in names.iter().filter(|(name, _)| !is_id(name) && name != EVERY_PROJECT) {
            reader.fail(at, format_args!("`{name}` cannot name a project; write names, or \"*\" for every project"));
        }
        let mut names = names.into_iter().map(|(name, _)| name);
        let with = match node.shape {
            Shape::List(_) => Some(SharedWith::Many(names.collect())),
            _ => names.next().map(SharedWith::One),
        };
        share.extend(with.map(|with| (output.clone(), with)));
    }
    share
}
