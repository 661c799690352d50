//! What a unit does, apart from how it is presented. State keeps a copy, so a record outlives its module.

use std::{collections::BTreeMap, sync::Arc};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Digest, Mark, PluginAddress, ProgramDef, Schema, Sources, Template, ValuePath};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Definition {
    /// Of the providers, the body, the outputs and `show`. Not of titles, schemas or files.
    pub digest: Digest,
    /// Of `digest`, the files, a program's sources and a card's options: the name under which state keeps this definition.
    pub id: Digest,
    pub providers: IndexMap<String, ProviderDef>,
    pub body: Body,
    pub outputs: IndexMap<String, OutputDef>,
    pub show: IndexMap<String, Template>,
    /// The `as` of the facts that have one. No digest counts it and state does not keep it.
    #[serde(skip)]
    pub show_as: IndexMap<String, FactFormat>,
    pub files: Files,
    /// The workspace's files that one instance's args name, by the path as the arg spells it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub attached: BTreeMap<String, Sources>,
    /// The options of one plugin's card, by their keys. The rest of the definition has them applied.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub options: BTreeMap<String, serde_json::Value>,
}

/// How a fact is presented, where that is not as plain text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FactFormat {
    Link,
    Qr,
    Code,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Body {
    /// The unit only computes its outputs.
    None,
    /// Each resource comes after those that it needs.
    Resources(IndexMap<String, ResourceDef>),
    Program(Box<ProgramDef>),
}

impl Definition {
    pub fn program(&self) -> Option<&ProgramDef> {
        if let Body::Program(program) = &self.body { Some(program) } else { None }
    }

    /// Each resource comes after those that it needs.
    pub fn resources(&self) -> impl Iterator<Item = (&String, &ResourceDef)> {
        let resources = if let Body::Resources(resources) = &self.body { Some(resources) } else { None };
        resources.into_iter().flatten()
    }

    /// The keys of a card's options that differ from those of `before`.
    pub fn changed_options<'a>(&'a self, before: &'a Definition) -> impl Iterator<Item = &'a String> {
        let dropped = before.options.keys().filter(|key| !self.options.contains_key(*key));
        self.options.keys().filter(|key| self.options.get(*key) != before.options.get(*key)).chain(dropped)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ProviderDef {
    pub plugin: PluginAddress,
    pub version: Option<String>,
    pub with: Template,
    /// How many writes it gets at once.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parallelism: Option<u32>,
    /// The settings that say where its objects are. With none, any of them may.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub located_by: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Verb {
    /// Written with `type`.
    Manage,
    /// Written with `data`.
    Read,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ReplaceOrder {
    DeleteFirst,
    CreateFirst,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ResourceDef {
    pub resource_type: String,
    pub verb: Verb,
    pub provider: Option<String>,
    /// The attributes. It evaluates to a map.
    pub with: Template,
    pub import: Option<Template>,
    pub find: Option<FindDef>,
    /// `None` puts the mark among the object's tags, where that is known to be safe.
    pub mark: Option<MarkDef>,
    pub moved_from: Option<String>,
    pub condition: Option<Template>,
    pub for_each: Option<Template>,
    /// The resources that it or its provider refers to, and those in `dependsOn`.
    pub needs: Vec<String>,
    /// `protect` and `retain` read only `args` and `self`, so that a destroy can evaluate them from the current files.
    pub protect: Option<Template>,
    pub retain: Option<Template>,
    pub ignore_changes: Vec<ValuePath>,
    pub replace_on: Option<Template>,
    pub replace: Option<ReplaceOrder>,
}

/// How to look for a plugin's object that has no record.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FindDef {
    /// A data source. Without one, `import` gives the id.
    pub data: Option<String>,
    pub with: Template,
    /// Gives the import id, and sees only `found`.
    pub id: Template,
    /// Substrings of the error messages that mean that the object does not exist.
    pub absent: Vec<String>,
    /// A read that says "gone" counts only if the data source can be asked too.
    #[serde(default)]
    pub confirm: bool,
}

/// Which of a plugin's maps holds the ownership mark.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum MarkDef {
    Nowhere,
    /// Among its tags, if it has those.
    Tags,
    /// It is a part of another of its unit's objects, and is ours if that is.
    Parent,
    At {
        write: ValuePath,
        read: ValuePath,
    },
}

impl From<Mark> for MarkDef {
    fn from(mark: Mark) -> MarkDef {
        match mark {
            Mark::Flag(true) => MarkDef::Tags,
            Mark::Flag(false) => MarkDef::Nowhere,
            Mark::Path(path) if path == ValuePath::default().field("parent") => MarkDef::Parent,
            Mark::Path(path) => MarkDef::At { write: path.clone(), read: path },
            Mark::Paths { write, read } => MarkDef::At { write, read },
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OutputDef {
    pub entity: String,
    pub schema: Option<Schema>,
    pub value: Template,
    /// Whether the value may be null, whatever the schema says.
    pub optional: bool,
}

/// The module's files that a definition may read, as they were when it was loaded.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Files(Arc<BTreeMap<String, Arc<str>>>);

impl Files {
    /// Takes each file's path from the module's folder, and its text.
    pub fn new(files: impl IntoIterator<Item = (String, Arc<str>)>) -> Files {
        Files(Arc::new(files.into_iter().map(|(path, text)| (Files::key(&path), text)).collect()))
    }

    /// One spelling of a path: `./a//b` is `a/b`.
    pub fn key(path: &str) -> String {
        let parts: Vec<_> = path.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
        format!("{}{}", if path.starts_with('/') { "/" } else { "" }, parts.join("/"))
    }

    pub fn get(&self, path: &str) -> Option<&Arc<str>> {
        self.0.get(&Files::key(path))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&String, &Arc<str>)> {
        self.0.iter()
    }
}
