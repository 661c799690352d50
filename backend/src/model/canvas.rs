//! What an editor sends and gets beside instances.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use wirebay_library::Instance;

use super::EditResult;

/// A merge patch for each instance, by id. `None` deletes the instance.
pub type InstancePatches = IndexMap<String, Option<serde_json::Value>>;

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Orphan {
    /// As it was when an edit removed it, or else at its last update.
    pub instance: Instance,
    /// The merge patch over the instances that puts it back, with the wires to and from it that still fit.
    #[schema(value_type = IndexMap<String, Value>)]
    pub restore: IndexMap<String, serde_json::Value>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema, garde::Validate)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[garde(allow_unvalidated)]
pub struct Composition {
    /// The instances that become its children.
    #[garde(length(min = 1))]
    pub instance_ids: Vec<String>,
    /// The new component's type, such as `my.site`.
    #[serde(rename = "type")]
    pub component: String,
    pub title: Option<String>,
    /// The id of the instance that takes their place.
    pub id: String,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Composed {
    /// The new module.
    pub file: String,
    /// What was done. Its `undo` takes that back to the byte.
    pub edit: EditResult,
    /// A merge patch over the instances that does it again.
    #[schema(value_type = IndexMap<String, Value>)]
    pub redo: InstancePatches,
    /// The one that takes it back. The module stays.
    #[schema(value_type = IndexMap<String, Value>)]
    pub undo: InstancePatches,
}
