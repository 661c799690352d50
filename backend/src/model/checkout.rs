//! A comparison of a checkout's files with a server's. Digests go to the server, and only names come back.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use wirebay_library::NamedPath;

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CheckoutFiles {
    /// Each digest by its file's path from the library folder. Without it, modules are not compared.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub modules: Option<BTreeMap<String, String>>,
    #[serde(default)]
    pub named: Vec<NamedFiles>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NamedFiles {
    pub named: NamedPath,
    /// Each digest by its file's path from the workspace.
    pub files: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct FileDifferences {
    pub modules: BTreeMap<String, FileDifference>,
    pub named: BTreeMap<String, FileDifference>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum FileDifference {
    Changed,
    OnlyInCheckout,
    OnlyOnServer,
}
