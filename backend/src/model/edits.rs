//! Edits that say what they were based on, and can be undone.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use utoipa::ToSchema;
use wirebay_library::{Annotations, Instance};

#[derive(Clone, Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct EditRequest {
    /// New for each edit, and spelled like an id. A request that is sent again gets the answer that it got.
    pub id: String,
    pub edit: Edit,
    /// The instances that the edit's ids stand for. It follows one that has been renamed, and never reaches another.
    #[serde(default)]
    pub identities: IndexMap<String, InstanceIdentity>,
}

/// Stands for one instance, whatever its id becomes.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct InstanceIdentity {
    /// New each time that a server loads the project.
    pub epoch: String,
    /// Tells the instances of one epoch apart.
    pub serial: u32,
    /// Changes when the instance does. In another epoch, it is recognised by its id and this.
    pub version: String,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct BlueprintContents {
    /// By id, in the order written.
    pub instances: IndexMap<String, Instance>,
    pub annotations: Annotations,
    /// By id.
    pub identities: IndexMap<String, InstanceIdentity>,
}

#[derive(Clone, Debug, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub enum Edit {
    Change(Changes),
    /// Gives an instance another id. Its wires, its secrets and what is deployed follow.
    Rename(Rename),
    /// The `undo` of an earlier answer.
    Undo(String),
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Rename {
    pub from: String,
    pub to: String,
}

/// By id.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Changes {
    pub instances: IndexMap<String, Delta>,
    pub frames: IndexMap<String, Delta>,
    pub notes: IndexMap<String, Delta>,
    pub added: Added,
    /// A name for a removal. With `added: restored`, only instances whose last removal had this name come back, and others are new.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cut: Option<String>,
    pub on_clash: OnClash,
}

/// Fields as the sender saw them, and as it wants them. A field that neither has is left alone.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Delta {
    /// Null to add it.
    #[schema(value_type = Option<IndexMap<String, Value>>)]
    pub before: Option<serde_json::Map<String, Json>>,
    /// Null to remove it.
    #[schema(value_type = Option<IndexMap<String, Value>>)]
    pub after: Option<serde_json::Map<String, Json>>,
}

/// What the added instances are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub enum Added {
    /// One gets another id if its own is taken, or still has something of a removed instance's.
    #[default]
    New,
    /// The same, and a wire that does not fit is dropped.
    Pasted,
    /// Removed ones, which come back as they were, with their secrets and what is deployed.
    Restored,
}

/// What counts where someone else has changed the same thing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub enum OnClash {
    /// Nothing is written, and the problems name each clash.
    #[default]
    Refuse,
    Mine,
    Theirs,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct EditResult {
    /// Those that are new or changed.
    pub instances: IndexMap<String, Instance>,
    /// Of those instances.
    pub identities: IndexMap<String, InstanceIdentity>,
    pub removed: Vec<String>,
    /// All frames and notes, if any has changed.
    pub annotations: Option<Annotations>,
    /// The instances of the request that go by another id in the blueprint, with that id.
    pub ids: IndexMap<String, String>,
    /// Takes the edit back, on any server. Null if nothing has changed.
    pub undo: Option<String>,
}
