//! The library: every module's entities and components, in one namespace of type names.

mod actions;
mod component;
mod composite;
mod draft;
mod expressions;
mod find;
mod health;
mod instance_checks;
mod interface;
mod link;
mod loader;
mod plugin_catalog;
mod program;
mod program_checks;
mod resource_types;
mod schedule;
mod script;
mod set_args;
mod standard;
#[cfg(test)]
mod tests;
mod unit;

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    path::{Path, PathBuf},
    sync::Arc,
};

pub use actions::{ActionDef, Trigger};
pub use component::{
    ArgSpec, Attribute, Component, ComponentKind, Entity, Generate, InputSpec, OutputSpec, ResourceType, SecretSpec,
};
pub(crate) use composite::{Child, Composite, CompositeScope, INPUTS, SECRETS, batch_size};
use draft::Module;
pub use health::{HealthDef, HealthMethod};
pub(crate) use instance_checks::{FieldError, Port, WireSources};
use loader::{FileLoader, Origin};
pub use plugin_catalog::PinnedPlugin;
use plugin_catalog::PluginCatalog;
pub use schedule::Cron;
pub use script::{CallDef, ScriptDef};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{
    Digest, Instance, Listing, PluginAddress, Problem, ProblemKind, Severity,
    blueprint::field,
    mirror::{Confinement, MirroredPaths},
    nearest,
    program::settled,
    yaml::LineColumn,
};

#[derive(Clone, Debug, Default, Serialize, ToSchema)]
pub struct Library {
    /// Only in the answer of `GET /library` are all of them here: the standard ones and those of plugins wait until they are wanted.
    pub components: BTreeMap<String, Arc<Component>>,
    pub entities: BTreeMap<String, Entity>,
    /// What is wrong with the modules. Whatever is broken is left out of the two maps.
    pub problems: Vec<Problem>,
    /// Changes whenever a module, a file that one reads, or a pinned plugin does.
    #[serde(skip)]
    pub revision: Digest,
    /// The version of each plugin that the workspace has pinned.
    #[serde(skip)]
    pub pins: BTreeMap<PluginAddress, String>,
    /// Every file on disk that went into it, or would have if it existed.
    #[serde(skip)]
    pub sources: Vec<PathBuf>,
    /// The folders that programs' files were taken from.
    #[serde(skip)]
    pub listings: Vec<Listing>,
    /// What `~` stands for in an arg that names a file.
    #[serde(skip)]
    pub home: Option<PathBuf>,
    /// Those of [`crate::scanned_variables`] that are set.
    #[serde(skip)]
    pub variables: BTreeMap<String, String>,
    /// The files and folders that no such arg may take, beside the workspace's `secrets` and `.env`.
    #[serde(skip)]
    pub private: Vec<PathBuf>,
    /// The canonical path of the workspace, to which such an arg's path is relative.
    #[serde(skip)]
    pub(crate) workspace: PathBuf,
    /// The folders that were searched for the workspace's modules.
    #[serde(skip)]
    pub(crate) folders: Vec<PathBuf>,
    #[serde(skip)]
    pub(crate) mirrored: Option<Arc<MirroredPaths>>,
    #[serde(skip)]
    loaded_with: Option<Arc<LoadInputs>>,
    #[serde(skip)]
    lazy: Arc<standard::LazyComponents>,
    #[serde(skip)]
    composites: HashMap<String, Arc<Composite>>,
    /// Why each component that was left out is broken.
    #[serde(skip)]
    broken: link::RootCauses,
    /// The workspace's types that have an action with `before`, broken ones included.
    #[serde(skip)]
    guarded: HashSet<String>,
    /// By plugin name: its components, or the error from loading its schema.
    #[serde(skip)]
    catalogs: BTreeMap<String, Result<Arc<PluginCatalog>, Problem>>,
}

/// What a library is loaded with, beside its modules.
#[derive(Debug)]
struct LoadInputs {
    resource_types: Vec<ResourceType>,
    plugins: Result<Vec<PinnedPlugin>, String>,
}

impl Library {
    /// The entity that accepts a wire of any type.
    pub const ANY: &str = "any";

    /// The standard modules, and every `module.yaml` below `folders`. Problems name files from `workspace`.
    pub fn load(workspace: &Path, folders: &[PathBuf], resource_types: &[ResourceType]) -> Library {
        Library::load_with_plugins(workspace, folders, resource_types, Ok(&[]))
    }

    /// Like [`Library::load`], with the plugins of `wirebay.lock` or the error from reading that file.
    pub fn load_with_plugins(
        workspace: &Path,
        folders: &[PathBuf],
        resource_types: &[ResourceType],
        plugins: Result<&[PinnedPlugin], &str>,
    ) -> Library {
        Library::load_by(FileLoader::new(Origin::Workspace, workspace), workspace, folders, resource_types, plugins)
    }

    /// Loads other folders with the resource types and plugins of this library.
    pub(crate) fn reload(&self, workspace: &Path, folders: &[PathBuf], confinement: Arc<Confinement>) -> Library {
        let loader = FileLoader { confinement: Some(confinement), ..FileLoader::new(Origin::Workspace, workspace) };
        let inputs = self.loaded_with.as_deref();
        let resource_types = inputs.map_or(&[][..], |it| &it.resource_types[..]);
        let plugins = inputs.map_or(Ok(&[][..]), |it| it.plugins.as_deref().map_err(String::as_str));
        Library::load_by(loader, workspace, folders, resource_types, plugins)
    }

    fn load_by(
        mut loader: FileLoader,
        workspace: &Path,
        folders: &[PathBuf],
        resource_types: &[ResourceType],
        plugins: Result<&[PinnedPlugin], &str>,
    ) -> Library {
        let name = |path: &Path| path.strip_prefix(workspace).unwrap_or(path).display().to_string();
        // A folder that already starts at a relative workspace must not be joined to it again.
        let locate =
            |folder: &PathBuf| if folder.starts_with(workspace) { folder.clone() } else { workspace.join(folder) };
        let folders: Vec<_> = folders.iter().map(locate).collect();
        let (paths, unlisted) = loader.modules(&folders);
        let own: Vec<_> = paths.iter().map(|path| Module::read(&mut loader, path, name(path))).collect();
        // A program's folder may contain a `module.yaml` that belongs to another tool.
        let is_foreign = |path: &Path, module: &Module| {
            module.components.is_empty()
                && loader.is_in_program_folder(path, &folders)
                && !loader::looks_like_module(path)
        };
        let own: Vec<_> =
            paths.iter().zip(own).filter(|(path, module)| !is_foreign(path, module)).map(|(_, it)| it).collect();
        let mut base = Library::from_plugins(plugins.unwrap_or_default(), "wirebay.lock");
        base.problems.extend(plugins.err().map(|cause| Problem::error(ProblemKind::Unreadable, cause)));
        for PinnedPlugin { plugin, version, added } in plugins.unwrap_or_default() {
            loader.revision.bytes(plugin.to_string()).bytes(version).bytes(added.as_ref().map_or("", |(name, _)| name));
        }
        for problem in &base.problems {
            loader.revision.bytes(&problem.message);
        }
        let mut library = standard::link(base, &own, resource_types);
        for (folder, error) in unlisted {
            let problem =
                Problem::error(ProblemKind::Syntax, format!("cannot look for modules in this folder: {error}"));
            let problem = problem.at(LineColumn::default().in_file(&name(&folder)));
            loader.revision.bytes(problem.to_string());
            library.problems.push(problem);
        }
        for path in loader.misnamed_modules(&folders) {
            let proper = name(&path.with_extension("").join("module.yaml"));
            let message = format!("this file is not loaded: a module must be NAME/module.yaml, such as {proper}");
            let problem = Problem::error(ProblemKind::Module, message).at(LineColumn::default().in_file(&name(&path)));
            loader.revision.bytes(problem.to_string());
            library.problems.push(Problem { severity: Severity::Warning, ..problem });
        }
        loader.sources.sort();
        loader.sources.dedup();
        let plugins = plugins.map(<[PinnedPlugin]>::to_vec).map_err(str::to_owned);
        Library {
            loaded_with: Some(Arc::new(LoadInputs { resource_types: resource_types.to_vec(), plugins })),
            revision: loader.revision.finish(),
            sources: loader.sources,
            listings: loader.listings,
            workspace: loader.workspace,
            folders,
            ..library
        }
    }

    /// The problems that a module with no resources would have, if `path` held `text`. All paths are absolute.
    pub fn check_module(workspace: &Path, folders: &[PathBuf], path: &Path, text: &str) -> Vec<Problem> {
        let mut loader = FileLoader::new(Origin::Workspace, workspace);
        let name = |path: &Path| path.strip_prefix(workspace).unwrap_or(path).display().to_string();
        let others = loader.modules(folders).0.into_iter().filter(|other| settled(other) != settled(path));
        let mut own: Vec<_> = others.map(|other| Module::read(&mut loader, &other, name(&other))).collect();
        own.push(Module::of(&mut loader, path, name(path), Ok(text.into())));
        let mut problems = standard::link(Library::default(), &own, &[]).problems;
        problems.retain(|problem| problem.place.as_ref().is_some_and(|place| place.file == name(path)));
        problems
    }

    /// The instance with its args read by their schemas. No default is added, and what does not fit stays as it is.
    pub fn typed(&self, instance: &Instance) -> Instance {
        let mut typed = instance.clone();
        let Some(component) = self.get(&instance.component) else { return typed };
        for (name, value) in &mut typed.args {
            if let Some(arg) = component.args.get(name) {
                *value = arg.schema.convert(value);
            }
        }
        typed
    }

    /// Whether a value of the entity `carried` may be wired to where `wanted` is wanted.
    pub fn fits(&self, carried: &str, wanted: &str) -> bool {
        let extends =
            || self.entities.get(carried).is_some_and(|entity| entity.extends.iter().any(|name| name == wanted));
        wanted == Library::ANY || carried == wanted || extends()
    }

    /// A module's component, or else a plugin's.
    pub fn get(&self, name: &str) -> Option<&Arc<Component>> {
        self.find(name)?.ok()
    }

    /// Whether a module, and not a plugin, defines this type.
    pub fn is_of_a_module(&self, name: &str) -> bool {
        self.components.contains_key(name) || self.broken.contains_key(name) || self.lazy.has(name)
    }

    /// Whether the type has an action that runs before a delete, or would have one if its definition were not broken.
    pub fn has_before_actions(&self, name: &str) -> bool {
        self.guarded.contains(name)
    }

    /// A component, or the reason why there is none.
    pub fn require(&self, name: &str) -> Result<&Arc<Component>, String> {
        match self.find(name) {
            Some(Ok(component)) => Ok(component),
            Some(Err(root)) if root.kind == ProblemKind::Unreadable => {
                Err(format!("the type `{name}` cannot be used, because {}", root.message))
            }
            Some(Err(root)) => {
                Err(format!("the type `{name}` cannot be used, because its definition is broken: {root}"))
            }
            None => Err(format!("unknown type `{name}`{}", self.hint(name))),
        }
    }

    fn find(&self, name: &str) -> Option<Result<&Arc<Component>, &Problem>> {
        let library = self.defining_library(name);
        let own = library.components.get(name).map(Ok).or_else(|| library.broken.get(name).map(Err));
        own.or_else(|| match self.catalogs.get(name.split_once('.')?.0)? {
            Ok(catalog) => catalog.get(name, self).map(Result::as_ref),
            Err(problem) => Some(Err(problem)),
        })
    }

    /// Whether an instance that is deployed as `deployed` can go on as `declared`.
    pub fn continues(&self, declared: &str, deployed: &str) -> bool {
        declared == deployed || self.get(declared).is_some_and(|it| it.formerly.iter().any(|former| former == deployed))
    }

    fn hint(&self, name: &str) -> String {
        let successors = self.components.values().filter(|it| it.formerly.iter().any(|former| former == name));
        let successors: Vec<_> = successors.map(|it| format!("`{}`", it.name)).collect();
        if !successors.is_empty() {
            return format!("; change it to {}, which takes over what is deployed", successors.join(" or "));
        }
        let (first, last) = name.split_once('.').unwrap_or(("", name));
        let looks_like_plugin_type = last == "provider" || last.starts_with(&format!("{first}_"));
        if looks_like_plugin_type && !first.is_empty() && !self.catalogs.contains_key(first) {
            return format!("; if it is a plugin's, add that with `wirebay plugin add NAMESPACE/{first}`");
        }
        let generated = || self.catalogs.values().flatten().flat_map(|catalog| catalog.names());
        match generated().find(|whole| whole.split_once('.').is_some_and(|(_, own)| own == name)) {
            Some(whole) => format!("; did you mean `{whole}`?"),
            None => {
                nearest(name, self.components.keys().map(String::as_str).chain(self.lazy.names()).chain(generated()))
            }
        }
    }

    pub(crate) fn component(&self, name: &str) -> Result<&Arc<Component>, FieldError> {
        self.require(name).map_err(|cause| FieldError::new(ProblemKind::UnknownType, field(&["type"]), cause))
    }

    pub(crate) fn composite(&self, name: &str) -> Option<&Composite> {
        self.defining_library(name).composites.get(name).map(Arc::as_ref)
    }
}
