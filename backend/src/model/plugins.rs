//! A workspace's provider plugins.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct PluginList {
    /// All that `wirebay.lock` pins.
    pub plugins: Vec<Plugin>,
    /// The downloads in progress.
    pub downloads: Vec<PluginDownload>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Plugin {
    /// `[HOST/]NAMESPACE/NAME`.
    pub plugin: String,
    pub version: String,
    /// The prefix of its components' types. A plugin that only modules use has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// Whether a mirror or the cache has it.
    pub installed: bool,
    /// A warning about its signature, if this process verified the signature.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct PluginDownload {
    pub plugin: String,
    /// In bytes.
    pub done: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub total: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PluginRequest {
    /// `[HOST/]NAMESPACE/NAME`.
    pub plugin: String,
    /// A constraint, such as `~> 3.9`.
    pub version: Option<String>,
    /// The plugin's own by default.
    pub name: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct AddedPlugin {
    #[serde(flatten)]
    pub entry: Plugin,
    /// How many resource types it has.
    pub types: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PluginUpgrade {
    /// A constraint. It may lead to an older version.
    pub version: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct UpgradedPlugin {
    #[serde(flatten)]
    pub entry: Plugin,
    /// The version that was pinned before, which may be the same.
    pub from: String,
}
