//! Moving instances to another project, and renaming a project.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct MoveRequest {
    pub instance_ids: Vec<String>,
    /// The project that takes them. It is created if there is none of that name.
    pub to: String,
    /// Check it and say what it would do, but change nothing.
    #[serde(default)]
    pub dry_run: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct RenameRequest {
    /// The new name.
    pub to: String,
    /// Check it and say what it would do, but change nothing.
    #[serde(default)]
    pub dry_run: bool,
}

/// What a move or a rename has done, or would do.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Moved {
    pub from: String,
    pub to: String,
    /// Empty for a rename.
    pub instance_ids: Vec<String>,
    /// The outputs that come to be shared, since their wires now cross.
    pub shared: Vec<ShareGrant>,
    /// The outputs of the target that are no longer shared with the source, since only the moved instances took them.
    pub unshared: Vec<ShareGrant>,
    /// The other projects whose blueprints or records follow.
    pub followers: Vec<String>,
    /// Sentences about all else that changes, and about what does not follow.
    pub notes: Vec<String>,
}

/// An output, and one project that it is shared with.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ShareGrant {
    pub project: String,
    pub instance_id: String,
    pub output: String,
    pub with: String,
}
