//! A plugin resource's settings: its attributes and, under names that none of them can have, all that it takes to reach it.
//!
//! So a record is enough to read or delete it, and today's secrets reach a provider's settings as they do any other.

use std::path::{Component, Path, PathBuf};

use wirebay_library::{Map, PluginAddress, ProviderDef, Value};

use crate::Spec;

/// The plugin's address.
pub(crate) const PLUGIN: &str = "$plugin";
/// A constraint before the settings are checked, and the pinned version after.
pub(crate) const VERSION: &str = "$version";
/// The provider's configuration.
pub(crate) const PROVIDER: &str = "$provider";
pub(crate) const IMPORT: &str = "$import";
/// A map of `data`, `with`, `absent`, and the source of `id`.
pub(crate) const FIND: &str = "$find";
/// A flag, [`PARENT`], or a map of the paths `write` and `read`. With only `read`, a mark is kept and never added.
pub(crate) const MARK: &str = "$mark";
pub(crate) const PARENT: &str = "parent";
/// How many writes the provider gets at once, if it says so.
pub(crate) const PARALLELISM: &str = ProviderDef::PARALLELISM;
/// The names of the provider's settings that say where its objects are, if its module gives them.
pub(crate) const LOCATED_BY: &str = "$locatedBy";
/// The paths under `ignoreChanges`, for a plan to check.
pub(crate) const IGNORE: &str = "$ignore";

/// What starts the type of a record that holds what a data source gave.
pub(crate) const DATA: &str = "data.";

pub(crate) fn setting<'a>(settings: &'a Map, name: &str) -> &'a Value {
    settings.get(name).unwrap_or(&Value::Null)
}

pub(crate) fn attributes(settings: &Map) -> Map {
    let own = settings.iter().filter(|(name, _)| !name.starts_with('$'));
    own.map(|(name, value)| (name.clone(), value.clone())).collect()
}

pub(crate) fn plugin(settings: &Map) -> Result<PluginAddress, String> {
    setting(settings, PLUGIN).as_str().unwrap_or_default().parse()
}

/// `None` for no limit.
pub(crate) fn parallelism(settings: &Map) -> Option<usize> {
    let given = setting(settings, PARALLELISM).as_text().and_then(|text| text.parse().ok());
    given.filter(|count| *count > 0).or_else(|| plugin(settings).ok()?.default_parallelism())
}

/// Whether both go through the same plugin, configured alike.
pub(crate) fn share_provider(one: &Map, other: &Map) -> bool {
    [PLUGIN, PROVIDER].iter().all(|name| one.get(*name) == other.get(*name))
}

impl Spec {
    /// The settings that its module wrote under `with`.
    pub fn attributes(&self) -> Map {
        if self.settings.contains_key(PLUGIN) { attributes(&self.settings) } else { self.settings.clone() }
    }

    /// The plugin that it was last written through, and that one's version.
    pub fn plugin(&self) -> Option<(PluginAddress, &str)> {
        let version = self.settings.get(VERSION)?.as_str()?;
        Some((plugin(&self.settings).ok()?, version))
    }

    /// Whether [`Spec::plugin`] is surely this one.
    pub fn is_written_through(&self, plugin: &PluginAddress, version: &str) -> bool {
        setting(&self.settings, VERSION).as_str() == Some(version)
            && setting(&self.settings, PLUGIN).as_str().is_some_and(|text| plugin.is_spelled(text))
    }

    /// The file that its plugin's create writes with no look at what is there, from the workspace.
    pub fn overwritten_file(&self) -> Option<PathBuf> {
        let attribute = PluginAddress::overwritten_path(&self.resource_type, || plugin(&self.settings).ok())?;
        let path = Path::new(setting(&self.settings, attribute).as_str()?);
        Some(path.components().filter(|part| *part != Component::CurDir).collect())
    }

    /// It stands for no object, only for what a data source gave.
    pub fn is_data(&self) -> bool {
        self.settings.contains_key(PLUGIN) && self.resource_type.starts_with(DATA)
    }
}
