//! What a project inherits and overrides, how two differ, and changes to args.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use wirebay_library::{Change, Value, ValuePath};

use super::EditResult;

#[derive(Clone, Debug, Default, Serialize, ToSchema)]
pub struct Inheritance {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extends: Option<String>,
    #[serde(rename = "abstract")]
    pub is_abstract: bool,
    /// With `extends`, the instances that the base lacks. All others are inherited.
    pub own: Vec<String>,
    /// The base's instances that the project leaves out.
    pub removed: Vec<String>,
    /// By the id of an inherited instance.
    pub overrides: IndexMap<String, Vec<Override>>,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Override {
    /// Within the instance, such as `args.env.MODE`.
    #[schema(value_type = String)]
    pub path: ValuePath,
    /// The base's value. Absent if it has none, or the caller has no role on the base.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base: Option<Value>,
}

#[derive(Clone, Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct InheritanceEdit {
    /// Absent for a project that extends none.
    pub extends: Option<String>,
    #[serde(default, rename = "abstract")]
    pub is_abstract: bool,
}

/// Each name is an arg, or a path inside one such as `env.MODE`.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub enum ArgsEdit {
    /// By name, text that is read by the arg's schema.
    Set(IndexMap<String, String>),
    /// Takes them out of the project's own file.
    Unset(Vec<String>),
    /// Takes the values that were last deployed with success in the project `from`.
    Promote { from: String, names: Vec<String> },
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct ArgsChanged {
    /// To the instance's args.
    pub changes: Vec<Change>,
    pub edit: EditResult,
}

#[derive(Clone, Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct OverrideTarget {
    /// Within the instance, such as `args.env.MODE`. By default, all of it.
    #[serde(default)]
    #[schema(value_type = String)]
    pub path: ValuePath,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct InstanceDifference {
    pub id: String,
    /// Present if only one of the two has the instance.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub only_in: Option<Side>,
    /// Each with the project's value as `before`, and the other's as `after`.
    pub changes: Vec<Change>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub enum Side {
    Project,
    Other,
}
