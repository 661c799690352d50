//! The workspace's provider plugins, and `wirebay.lock`, which pins them.

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use semver::Version;
use serde::{Deserialize, Serialize};
use serde_json::Map;
use wirebay_library::PluginAddress;

use crate::{
    Error,
    model::{AddedPlugin, Plugin, PluginList, PluginRequest, UpgradedPlugin},
};

/// In each method, `which` is a plugin's name in the workspace, or its address.
#[async_trait]
pub(crate) trait PluginStore: Send + Sync {
    /// Catches up with what other servers have pinned.
    async fn refresh(&self) -> Result<(), Error>;

    /// The pins on disk or, where servers share them, those of the last `refresh`. It blocks, and so does `list`.
    fn pins(&self) -> Result<BTreeMap<PluginAddress, Pin>, Error>;

    fn list(&self) -> Result<PluginList, Error>;

    /// Makes a plugin's resource types components. A pin that it has already stays.
    async fn add(&self, request: PluginRequest, usage: &dyn PluginUsage) -> Result<AddedPlugin, Error>;

    async fn install(&self, which: &str) -> Result<Plugin, Error>;

    /// Moves a pin to the newest version that fits `version`, or else that fits every module that a blueprint uses.
    async fn upgrade(
        &self,
        which: &str,
        version: Option<&str>,
        usage: &dyn PluginUsage,
    ) -> Result<UpgradedPlugin, Error>;

    /// Takes a plugin's components away, and its pin unless modules still use it. The cache keeps its files.
    async fn remove(&self, which: &str, usage: &dyn PluginUsage) -> Result<(), Error>;
}

/// What `wirebay.lock` says beside its pins.
#[async_trait]
pub(crate) trait LockFile: Send + Sync {
    /// The owner id in the file. It is made on first use, once, however many processes ask.
    async fn owner(&self) -> Result<String, Error>;

    /// Whether the file was made here and no operation has run since. One that came with a clone has state elsewhere.
    fn is_new(&self) -> bool;

    fn note_operation(&self);
}

#[async_trait]
pub(crate) trait PluginUsage: Sync {
    /// `name` is what the plugin's components start with. Fails if a blueprint cannot be read, since it may be a user.
    async fn plugin_uses(&self, plugin: &PluginAddress, name: Option<&str>) -> Result<PluginUses, Error>;
}

/// Instances are named `PROJECT/KEY`.
#[derive(Default)]
pub(crate) struct PluginUses {
    /// Those whose type is one of the plugin's own components, in a blueprint or deployed.
    pub(crate) direct: BTreeSet<String>,
    /// Those of modules that have it among their providers.
    pub(crate) through_modules: BTreeSet<String>,
    /// What the modules in the blueprints ask of its version.
    pub(crate) constraints: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Pin {
    pub(crate) version: String,
    /// What its components start with, if it was added to the workspace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) name: Option<String>,
    /// The hashes of the registry's packages for every platform. Empty if the plugin came from a mirror.
    #[serde(default, skip_serializing_if = "Vec::is_empty", deserialize_with = "or_default")]
    pub(crate) hashes: Vec<String>,
    #[serde(flatten)]
    pub(crate) unknown: Map<String, serde_json::Value>,
}

impl Pin {
    pub(crate) fn new(version: &Version, hashes: Vec<String>) -> Pin {
        Pin { version: version.to_string(), name: None, hashes, unknown: Map::new() }
    }

    /// The parsed version. A lock file whose versions do not parse is refused when it is read.
    pub(crate) fn number(&self) -> Version {
        self.version.parse().unwrap_or(Version::new(0, 0, 0))
    }
}

fn or_default<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}
