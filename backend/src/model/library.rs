//! The commit that a git library is pinned to.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct LibraryPin {
    /// The repository's URL, without its credentials.
    pub url: String,
    /// `HEAD` is the repository's default branch.
    #[serde(rename = "ref")]
    pub reference: String,
    pub commit: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct FetchedLibrary {
    #[serde(flatten)]
    pub pin: LibraryPin,
    /// The commit that was pinned before, if any. It may be the same.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
}
