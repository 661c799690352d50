//! Where a deployment comes from, and the way back from one.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use wirebay_library::Change;

/// The git commit that a workspace has checked out.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, garde::Validate)]
#[serde(rename_all = "camelCase")]
#[garde(allow_unvalidated)]
pub struct GitSource {
    #[garde(alphanumeric, ascii, length(min = 7, max = 64))]
    pub commit: String,
    /// The workspace has files that differ from the commit's, or that it lacks.
    #[serde(default)]
    pub dirty: bool,
    /// The commit time, which says which of two commits is older.
    #[schema(value_type = String, format = DateTime)]
    pub committed_at: Timestamp,
}

impl GitSource {
    pub(crate) fn short(&self) -> &str {
        self.commit.get(..8).unwrap_or(&self.commit)
    }
}

/// Makes an update a rollback.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema, garde::Validate)]
#[serde(deny_unknown_fields)]
pub struct Rollback {
    /// The operation after which things were as they are to be again. In a request, it is by default the last success
    /// before the latest change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[garde(length(min = 1, max = 128))]
    pub to: Option<String>,
}

/// What a rollback would do to the blueprint.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct RollbackPlan {
    /// The operation that it goes back to. Absent if history has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub to: Option<String>,
    /// By instance, each field that it writes. An instance that is put back or removed has a change of its `type`.
    pub edits: BTreeMap<String, Vec<Change>>,
}
