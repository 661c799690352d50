//! What a resource goes through: a built-in provider, a plugin or a program.
//!
//! A binding holds all that it takes to reach the object, so a record is enough to read or delete it.

use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};
use wirebay_library::{Digest, Map, PluginAddress, Value, ValuePath};

use crate::Spec;

/// The prefix of the type of a record that holds a data source's results.
pub(crate) const DATA: &str = "data.";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Binding {
    /// The registry has a provider under the resource's type.
    #[default]
    BuiltIn,
    Plugin(Box<PluginBinding>),
    Program(ProgramRef),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PluginBinding {
    pub address: PluginAddress,
    /// A constraint until the binding is checked, and the pinned version after.
    pub version: Option<String>,
    /// The provider's configuration.
    pub provider: Value,
    /// The id to import the object by, or null.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub import: Value,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub find: Option<Find>,
    pub mark: MarkLocation,
    /// The provider's settings that say where its objects are. If it is empty, any of them may.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub located_by: Vec<String>,
    /// How many writes the provider gets at once, if its module or card says so.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parallelism: Option<usize>,
    /// The paths under `ignoreChanges`, which a plan checks against the plugin's schema.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ignored: Vec<ValuePath>,
}

/// A [`wirebay_library::FindDef`] with its `with` evaluated.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Find {
    pub data: Option<String>,
    pub with: Value,
    /// The source of the template that gives the import id.
    pub id: Value,
    pub absent: Vec<String>,
    pub confirm: bool,
}

/// Where a plugin's object carries the ownership mark.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum MarkLocation {
    Nowhere,
    /// Among its tags, if its type has any. A checked binding has `At` or `Nowhere` in place of this.
    Tags {
        /// The module says `mark: true`.
        requested: bool,
    },
    /// It carries none, and is a part of another of its unit's objects.
    Parent,
    /// In a map of text. With no `write`, a mark that is there is kept, and none is added.
    At {
        write: Option<ValuePath>,
        read: ValuePath,
    },
}

/// Where the files are of a record that stands for a program.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProgramRef {
    /// The id of the definition that holds its sources.
    pub definition: Digest,
    /// The name of its working copy.
    pub folder: String,
    /// It runs in its own folder while that has the recorded code. Paths in its state depend on this, so it never changes.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub in_place: bool,
    /// The name of its own state as its tool has resolved it, if that differs from its identity.
    #[serde(rename = "resolved_home", default, skip_serializing_if = "Option::is_none")]
    pub resolved_state_name: Option<Value>,
}

impl Binding {
    pub fn plugin(&self) -> Option<&PluginBinding> {
        if let Binding::Plugin(plugin) = self { Some(plugin) } else { None }
    }

    pub(crate) fn plugin_mut(&mut self) -> Option<&mut PluginBinding> {
        if let Binding::Plugin(plugin) = self { Some(plugin) } else { None }
    }

    pub fn program(&self) -> Option<&ProgramRef> {
        if let Binding::Program(program) = self { Some(program) } else { None }
    }

    /// Whether both go through the same plugin with the same configuration, or neither goes through one.
    pub(crate) fn shares_provider_with(&self, other: &Binding) -> bool {
        let [own, other] = [self, other].map(|binding| binding.plugin().map(|it| (&it.address, &it.provider)));
        own == other
    }

    /// The plugin and its configuration, under the names that a plan shows their changes by.
    pub(crate) fn shown(&self) -> Map {
        let Some(plugin) = self.plugin() else { return Map::default() };
        let address = plugin.address.to_string().into();
        Map::from_iter([("plugin".to_owned(), address), ("provider".to_owned(), plugin.provider.clone())])
    }
}

impl PluginBinding {
    /// With no version, no way to find the object, and no mark.
    pub(crate) fn new(address: PluginAddress, provider: Value) -> PluginBinding {
        PluginBinding {
            address,
            version: None,
            provider,
            import: Value::Null,
            find: None,
            mark: MarkLocation::Nowhere,
            located_by: Vec::new(),
            parallelism: None,
            ignored: Vec::new(),
        }
    }

    /// The arguments of the data source that finds the object, or null.
    pub(crate) fn find_with(&self) -> &Value {
        self.find.as_ref().map_or(&Value::Null, |find| &find.with)
    }

    /// Whether the object can be looked for without a record.
    pub(crate) fn can_find(&self) -> bool {
        !self.import.is_null() || self.find.as_ref().is_some_and(|find| find.data.is_some())
    }
}

impl From<PluginBinding> for Binding {
    fn from(plugin: PluginBinding) -> Binding {
        Binding::Plugin(Box::new(plugin))
    }
}

impl Spec {
    /// Every value that came from an expression, and so may be secret or unknown: the settings, and those of the binding.
    pub fn values(&self) -> impl Iterator<Item = &Value> {
        let bound = self.binding.plugin().into_iter().flat_map(|it| [&it.provider, &it.import, it.find_with()]);
        self.settings.values().chain(bound)
    }

    /// A copy in which each of [`Spec::values`] is changed.
    pub(crate) fn map_values(&self, change: impl Fn(&Value) -> Value) -> Spec {
        let mut spec = self.clone();
        let bound = spec.binding.plugin_mut().into_iter().flat_map(|it| {
            [&mut it.provider, &mut it.import].into_iter().chain(it.find.as_mut().map(|find| &mut find.with))
        });
        spec.settings.values_mut().chain(bound).for_each(|value| *value = change(value));
        spec
    }

    pub(crate) fn has_unknown(&self) -> bool {
        self.values().any(Value::has_unknown)
    }

    /// Whether a provider gets the same settings and binding from both.
    pub(crate) fn is_configured_as(&self, other: &Spec) -> bool {
        self.settings == other.settings && self.binding == other.binding
    }

    /// The plugin that it was last written through, and that one's version.
    pub fn plugin(&self) -> Option<(&PluginAddress, &str)> {
        let plugin = self.binding.plugin()?;
        Some((&plugin.address, plugin.version.as_deref()?))
    }

    /// The file that its plugin's create overwrites without checking, relative to the workspace.
    pub fn overwritten_file(&self) -> Option<PathBuf> {
        let address = || Some(self.binding.plugin()?.address.clone());
        let attribute = PluginAddress::overwritten_path(&self.resource_type, address)?;
        let path = Path::new(self.settings.get(attribute)?.as_str()?);
        Some(path.components().filter(|part| *part != Component::CurDir).collect())
    }

    /// Whether it stands for a data source's results, and for no object.
    pub fn is_data(&self) -> bool {
        self.binding.plugin().is_some() && self.resource_type.starts_with(DATA)
    }
}
