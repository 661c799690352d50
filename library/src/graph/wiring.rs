//! Where a unit's values come from, with every composite in between resolved away.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{Key, OutputRef, ValuePath};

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
    /// An output that another project shares. [`Source::keys`] leaves it out.
    Shared {
        project: String,
        instance: String,
        output: String,
        #[serde(default, skip_serializing_if = "ValuePath::is_empty")]
        path: ValuePath,
        /// `None` before [`super::Graph::link`], and for a unit that is not deployed.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        unit: Option<SharedUnit>,
    },
    List(Vec<Source>),
}

/// The unit of another project that gives a shared value.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SharedUnit {
    /// The id of its record, which outlasts renames.
    pub id: String,
    /// Its own output. Behind a composite, that may have another name than the shared one.
    pub output: String,
}

impl Source {
    /// The keys that it takes outputs of.
    pub fn keys(&self) -> Vec<&Key> {
        match self {
            Source::Absent | Source::Shared { .. } => Vec::new(),
            Source::Output { key, .. } => vec![key],
            Source::List(sources) => sources.iter().flat_map(Source::keys).collect(),
        }
    }

    /// The instance that a single wire comes from: its key, or `PROJECT/ID` in another project.
    pub fn origin(&self) -> Option<Key> {
        match self {
            Source::Output { key, .. } => Some(key.clone()),
            Source::Shared { project, instance, .. } => Some(format!("{project}/{instance}").into()),
            Source::Absent | Source::List(_) => None,
        }
    }

    /// Where a single wire from another project starts.
    pub fn shared_wire(&self) -> Option<OutputRef> {
        let Source::Shared { project, instance, output, .. } = self else { return None };
        Some(OutputRef { project: Some(project.clone()), instance_id: instance.clone(), output: output.clone() })
    }

    /// Its single wires. A list is always flat.
    pub fn wires(&self) -> &[Source] {
        match self {
            Source::Absent => &[],
            Source::List(sources) => sources,
            Source::Output { .. } | Source::Shared { .. } => std::slice::from_ref(self),
        }
    }

    fn rename(&mut self, renamed: &impl Fn(&mut Key)) {
        match self {
            Source::Absent | Source::Shared { .. } => {}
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

    /// Each single wire from another project.
    pub fn shared(&self) -> impl Iterator<Item = &Source> {
        let sources = self.inputs.values().chain(self.args.values()).chain(self.secrets.values());
        sources.flat_map(Source::wires).filter(|source| matches!(source, Source::Shared { .. }))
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
