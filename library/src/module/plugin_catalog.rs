//! The components of a workspace's plugins. Each is generated on first use.

use std::{
    collections::BTreeMap,
    path::Path,
    sync::{Arc, OnceLock},
};

use indexmap::IndexMap;

use super::{
    Component, ComponentKind, Entity, InputSpec, Library, OutputSpec,
    draft::{self, BodyDraft},
    link,
    loader::{FileLoader, Origin},
};
use crate::{
    PluginAddress, PluginSchema, Problem, ProblemKind,
    plugin::{
        components::{ALL_ATTRIBUTES, ComponentGenerator, PROVIDER, RESOURCE_ICON},
        instance_options::PluginComponentKind,
    },
    yaml::{LineColumn, Node, Reader},
};

/// A plugin with more resource types than this is listed in stubs.
const MAX_LISTED_WHOLE: usize = 200;

/// A plugin that the workspace has pinned.
#[derive(Clone, Debug)]
pub struct PinnedPlugin {
    pub plugin: PluginAddress,
    pub version: String,
    /// Set if `plugin add` added it: the prefix of its component types, and its schema or the error from loading that.
    pub added: Option<(String, Result<Arc<PluginSchema>, String>)>,
}

type GeneratedComponent = Result<Arc<Component>, Problem>;

#[derive(Debug)]
pub(super) struct PluginCatalog {
    name: String,
    plugin: PluginAddress,
    schema: Arc<PluginSchema>,
    /// By full type name, such as `aws.aws_vpc`.
    components: BTreeMap<String, OnceLock<GeneratedComponent>>,
}

impl PluginCatalog {
    fn new(name: &str, plugin: &PluginAddress, schema: &Arc<PluginSchema>) -> PluginCatalog {
        let names = schema.resources.names().chain([PROVIDER]);
        let components = names.map(|last| (format!("{name}.{last}"), OnceLock::new())).collect();
        PluginCatalog { name: name.to_owned(), plugin: plugin.clone(), schema: schema.clone(), components }
    }

    fn generator(&self) -> ComponentGenerator<'_> {
        ComponentGenerator { name: &self.name, plugin: &self.plugin, schema: &self.schema }
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.components.keys().map(String::as_str)
    }

    pub(super) fn get(&self, name: &str, library: &Library) -> Option<&GeneratedComponent> {
        Some(self.components.get(name)?.get_or_init(|| self.build(name, library)))
    }

    fn unqualified<'a>(&self, name: &'a str) -> &'a str {
        &name[self.name.len() + 1..]
    }

    fn build(&self, name: &str, library: &Library) -> GeneratedComponent {
        let unusable = || Problem::error(ProblemKind::Module, format!("{} has no usable schema of it", self.plugin));
        let (card, written) = match self.unqualified(name) {
            PROVIDER => (PluginComponentKind::Provider, self.generator().provider()),
            last => {
                let schema = self.schema.resources.get(last).ok_or_else(unusable)?;
                (PluginComponentKind::Resource(schema.clone()), self.generator().resource(last, &schema.block))
            }
        };
        let node = Node::from_json(&written);
        let mut reader = Reader::new("", format!("component `{name}` of {}", self.plugin), &node, ProblemKind::Module);
        let (mut loader, path) = (FileLoader::new(Origin::Workspace, Path::new("")), Path::new(""));
        let draft = draft::component(&mut reader, &mut loader, path, name, &"".into(), &node);
        if let Some(problem) = reader.problems.into_iter().find(Problem::is_error) {
            return Err(problem);
        }
        let Some(draft::ComponentDraft { mut component, body: BodyDraft::Unit(unit) }) = draft else {
            return Err(unusable());
        };
        component.plugin = Some(self.plugin.to_string());
        component.plugin_kind = Some(card);
        component.definition = Some(link::with_schemas(&unit.definition, library));
        if self.unqualified(name) != PROVIDER {
            component
                .outputs
                .iter_mut()
                .for_each(|(name, output)| output.folded = name != ALL_ATTRIBUTES && name != "id");
        }
        Ok(Arc::new(component))
    }

    /// A summary of a resource type's component, made without parsing its schema.
    fn stub(&self, name: &str) -> Component {
        let (generator, title, description) = (self.generator(), None, None);
        let input = InputSpec { entity: generator.entity(), multiple: false, optional: true, title, description };
        let entity = Library::ANY.to_owned();
        let output = OutputSpec { entity, multiple: false, folded: false, title: None, description: None };
        Component {
            name: name.to_owned(),
            kind: ComponentKind::Unit,
            title: self.unqualified(name).to_owned(),
            description: None,
            category: Some(generator.category()),
            icon: Some(RESOURCE_ICON.to_owned()),
            formerly: Vec::new(),
            standard: false,
            plugin: Some(self.plugin.to_string()),
            stub: true,
            args: IndexMap::new(),
            secrets: IndexMap::new(),
            inputs: [(PROVIDER.to_owned(), input)].into(),
            outputs: [(ALL_ATTRIBUTES.to_owned(), output)].into(),
            actions: IndexMap::new(),
            health: None,
            definition: None,
            plugin_kind: None,
        }
    }
}

impl Library {
    /// A library with nothing but plugins, for modules to be linked into. `file` is where they are pinned.
    pub(super) fn from_plugins(plugins: &[PinnedPlugin], file: &str) -> Library {
        let mut library = Library::default();
        for PinnedPlugin { plugin, version, added } in plugins {
            library.pins.insert(plugin.clone(), version.clone());
            let Some((name, schema)) = added else { continue };
            let entity = Entity {
                name: format!("{name}.{PROVIDER}"),
                title: format!("{name} provider"),
                description: Some(format!("The settings of {plugin}.")),
                color: Some("#8b7cf6".to_owned()),
                extends: Vec::new(),
                schema: None,
            };
            library.entities.insert(entity.name.clone(), entity);
            let catalog =
                schema.as_ref().map(|schema| Arc::new(PluginCatalog::new(name, plugin, schema))).map_err(|cause| {
                    let message = format!("the plugin {plugin} {version} cannot be had: {cause}");
                    Problem::error(ProblemKind::Unreadable, message).at(LineColumn::default().in_file(file))
                });
            library.problems.extend(catalog.as_ref().err().cloned());
            library.catalogs.insert(name.clone(), catalog);
        }
        library
    }

    /// The library with every standard type, and its plugins' types, among `components`. Those of a large plugin are stubs.
    pub fn listed(&self) -> Library {
        let mut listed = self.clone();
        for name in self.lazy.names() {
            match self.find(name) {
                Some(Ok(component)) => drop(listed.components.insert(name.to_owned(), component.clone())),
                broken => listed.problems.extend(broken.and_then(Result::err).cloned()),
            }
        }
        for catalog in self.catalogs.values().flatten() {
            let is_large = catalog.schema.resources.names().len() > MAX_LISTED_WHOLE;
            let is_free = |name: &&str| !self.is_of_a_module(name);
            for name in catalog.names().filter(is_free) {
                let component = match is_large && catalog.unqualified(name) != PROVIDER {
                    true => Some(Arc::new(catalog.stub(name))),
                    false => self.get(name).cloned(),
                };
                listed.components.extend(component.map(|component| (name.to_owned(), component)));
            }
        }
        listed
    }

    #[cfg(test)]
    pub(crate) fn built(&self) -> Vec<&str> {
        let all = self.catalogs.values().flatten().flat_map(|catalog| &catalog.components);
        all.filter(|(_, built)| built.get().is_some()).map(|(name, _)| name.as_str()).collect()
    }
}
