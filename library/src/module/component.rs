//! Components and entities, in the shape that the API shows.

use std::{ops::Not, sync::Arc};

use indexmap::IndexMap;
use serde::Serialize;
use utoipa::ToSchema;

use crate::{ActionDef, Definition, Schema, Value, attach::Reading, plugin::instance_options::PluginComponentKind};

#[derive(Clone, Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Entity {
    #[serde(rename = "type")]
    pub name: String,
    pub title: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub color: Option<String>,
    /// Every entity that it may stand in for, directly or not.
    pub extends: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema: Option<Schema>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ComponentKind {
    Unit,
    Composite,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Component {
    #[serde(rename = "type")]
    pub name: String,
    pub kind: ComponentKind,
    pub title: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub category: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub icon: Option<String>,
    /// The types whose deployed instances it takes over, once their blueprint names this type.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub formerly: Vec<String>,
    /// Whether it is built in.
    pub standard: bool,
    /// The plugin whose schema it is made from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plugin: Option<String>,
    /// It lacks its args, its secrets and most outputs, which `GET /library/components/{type}` has.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub stub: bool,
    pub args: IndexMap<String, ArgSpec>,
    pub secrets: IndexMap<String, SecretSpec>,
    pub inputs: IndexMap<String, InputSpec>,
    pub outputs: IndexMap<String, OutputSpec>,
    /// They are no part of the definition, so editing one makes no unit outdated.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub actions: IndexMap<String, ActionDef>,
    /// It is no part of the definition either.
    #[serde(skip)]
    pub health: Option<Arc<crate::HealthDef>>,
    /// `None` for a composite.
    #[serde(skip)]
    pub definition: Option<Arc<Definition>>,
    #[serde(skip)]
    pub(crate) plugin_kind: Option<PluginComponentKind>,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct ArgSpec {
    /// With its `title`, `description` and `default`.
    pub schema: Schema,
    pub required: bool,
    #[serde(skip)]
    pub default: Option<Value>,
    #[serde(skip)]
    pub(crate) reads: Option<Reading>,
}

impl ArgSpec {
    pub fn names_files(&self) -> bool {
        self.reads.is_some()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, ToSchema)]
pub struct SecretSpec {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    pub optional: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub generate: Option<Generate>,
}

/// A generated secret is made of letters and digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
pub struct Generate {
    pub length: usize,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct InputSpec {
    /// `any` takes every wire.
    pub entity: String,
    pub multiple: bool,
    pub optional: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct OutputSpec {
    pub entity: String,
    /// Whether it carries several values, as a composite's output does when it comes from a `forEach` child.
    pub multiple: bool,
    /// A card shows it only while it is wired.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub folded: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
}

/// The part of a built-in resource type's schema that modules are checked against when they load.
#[derive(Clone, Copy, Debug)]
pub struct ResourceType {
    pub name: &'static str,
    pub attributes: &'static [Attribute],
    pub results: &'static [&'static str],
    /// What an action's `call` may ask of one of its objects.
    pub verbs: &'static [&'static str],
}

#[derive(Clone, Copy, Debug)]
pub struct Attribute {
    pub name: &'static str,
    pub required: bool,
    /// Whether expressions are forbidden in it. In a script, one would let a value inject code.
    pub literal: bool,
}
