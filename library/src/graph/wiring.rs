//! Where a unit's values come from, with every composite in between resolved away.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{Key, ValuePath};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Source {
    /// An optional wire that is not there, or one from a child whose `if` is false: null.
    Absent,
    Output {
        key: Key,
        output: String,
        #[serde(default, skip_serializing_if = "ValuePath::is_empty")]
        path: ValuePath,
    },
    List(Vec<Source>),
}

impl Source {
    /// The keys that it takes outputs of.
    pub fn keys(&self) -> Vec<&Key> {
        match self {
            Source::Absent => Vec::new(),
            Source::Output { key, .. } => vec![key],
            Source::List(sources) => sources.iter().flat_map(Source::keys).collect(),
        }
    }

    fn rename(&mut self, renamed: &impl Fn(&mut Key)) {
        match self {
            Source::Absent => {}
            Source::Output { key, .. } => renamed(key),
            Source::List(sources) => sources.iter_mut().for_each(|source| source.rename(renamed)),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Wiring {
    /// Every input of the component. A multiple one is always a flat list.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub inputs: BTreeMap<String, Source>,
    /// By a path that starts with the arg's name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub args: BTreeMap<ValuePath, Source>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub secrets: BTreeMap<String, Source>,
    /// From `dependsOn`, its own and that of the composites above it.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub after: BTreeSet<Key>,
}

impl Wiring {
    /// Every key that the unit depends on directly.
    pub fn upstream(&self) -> BTreeSet<&Key> {
        let sources = self.inputs.values().chain(self.args.values()).chain(self.secrets.values());
        sources.flat_map(Source::keys).chain(&self.after).collect()
    }

    /// Follows instances to their new keys.
    pub fn rename(&mut self, moves: &BTreeMap<Key, Key>) {
        let renamed = |key: &Key| moves.get(key).unwrap_or(key).clone();
        for source in self.inputs.values_mut().chain(self.args.values_mut()).chain(self.secrets.values_mut()) {
            source.rename(&|key| *key = renamed(key));
        }
        self.after = self.after.iter().map(renamed).collect();
    }
}
