//! The library: every module's entities and components under one space of type names.

mod agreement;
mod component;
mod composite;
mod draft;
mod expressions;
mod folder;
mod interface;
mod link;
mod program;
mod resource_types;
#[cfg(test)]
mod tests;
mod unit;
mod usage;

use std::{
    collections::{BTreeMap, HashMap},
    path::{Path, PathBuf},
    sync::{Arc, LazyLock},
};

pub use component::{
    ArgSpec, Attribute, Component, ComponentKind, Entity, Generate, InputSpec, OutputSpec, ResourceType, SecretSpec,
};
pub(crate) use composite::{Child, Composite, INPUTS, SECRETS, Siblings};
use draft::Module;
use folder::{Origin, Shelf};
use serde::Serialize;
pub(crate) use usage::{Fault, Neighbours, Port};
use utoipa::ToSchema;

use crate::{
    Digest, Instance, Listing, PluginAddress, Problem, ProblemKind, Severity, blueprint::field, nearest,
    program::settled, yaml::Spot,
};

/// The standard modules, and a digest of their files.
static STANDARD: LazyLock<(Vec<Module>, Digest)> = LazyLock::new(|| {
    let mut shelf = Shelf::new(Origin::Standard, Path::new(""));
    let (paths, _) = shelf.modules(&[PathBuf::new()]);
    let modules = paths.iter().map(|path| Module::read(&mut shelf, path, format!("std:{}", path.display()))).collect();
    (modules, shelf.revision.finish())
});

#[derive(Clone, Debug, Default, Serialize, ToSchema)]
pub struct Library {
    pub components: BTreeMap<String, Arc<Component>>,
    pub entities: BTreeMap<String, Entity>,
    /// What is wrong with the modules. Whatever is broken is left out of the two maps.
    pub problems: Vec<Problem>,
    /// Changes whenever a module, or a file that one reads, does.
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
    #[serde(skip)]
    composites: HashMap<String, Arc<Composite>>,
    /// Why each component that was left out is broken.
    #[serde(skip)]
    broken: link::Causes,
}

impl Library {
    /// The entity that takes every wire.
    pub const ANY: &str = "any";

    /// The standard modules, and every `module.yaml` below `folders`. Problems name files from `workspace`.
    pub fn load(workspace: &Path, folders: &[PathBuf], resource_types: &[ResourceType]) -> Library {
        let (standard, standard_revision) = &*STANDARD;
        let mut shelf = Shelf::new(Origin::Workspace, workspace);
        let name = |path: &Path| path.strip_prefix(workspace).unwrap_or(path).display().to_string();
        // A folder that already starts at a relative workspace must not be joined to it again.
        let locate =
            |folder: &PathBuf| if folder.starts_with(workspace) { folder.clone() } else { workspace.join(folder) };
        let folders: Vec<_> = folders.iter().map(locate).collect();
        let (paths, unlisted) = shelf.modules(&folders);
        let own: Vec<_> = paths.iter().map(|path| Module::read(&mut shelf, path, name(path))).collect();
        // A program may have a `module.yaml` of its own, which means something else.
        let is_foreign = |path: &Path, module: &Module| {
            module.components.is_empty() && shelf.is_of_a_program(path, &folders) && !folder::seems_a_module(path)
        };
        let own: Vec<_> =
            paths.iter().zip(own).filter(|(path, module)| !is_foreign(path, module)).map(|(_, it)| it).collect();
        let mut library = link::link(standard, &own, resource_types);
        for (folder, error) in unlisted {
            let problem =
                Problem::error(ProblemKind::Syntax, format!("cannot look for modules in this folder: {error}"));
            let problem = problem.at(Spot::default().in_file(&name(&folder)));
            shelf.revision.bytes(problem.to_string());
            library.problems.push(problem);
        }
        for path in shelf.strays(&folders) {
            let proper = name(&path.with_extension("").join("module.yaml"));
            let message = format!("this file is not loaded: a module must be NAME/module.yaml, such as {proper}");
            let problem = Problem::error(ProblemKind::Module, message).at(Spot::default().in_file(&name(&path)));
            shelf.revision.bytes(problem.to_string());
            library.problems.push(Problem { severity: Severity::Warning, ..problem });
        }
        shelf.sources.sort();
        shelf.sources.dedup();
        Library {
            revision: shelf.revision.bytes(standard_revision.as_str()).finish(),
            sources: shelf.sources,
            listings: shelf.listings,
            ..library
        }
    }

    /// The problems that a module with no resources would have, if `path` held `text`. All paths are absolute.
    pub fn check_module(workspace: &Path, folders: &[PathBuf], path: &Path, text: &str) -> Vec<Problem> {
        let mut shelf = Shelf::new(Origin::Workspace, workspace);
        let name = |path: &Path| path.strip_prefix(workspace).unwrap_or(path).display().to_string();
        let others = shelf.modules(folders).0.into_iter().filter(|other| settled(other) != settled(path));
        let mut own: Vec<_> = others.map(|other| Module::read(&mut shelf, &other, name(&other))).collect();
        own.push(Module::of(&mut shelf, path, name(path), Ok(text.into())));
        let mut problems = link::link(&STANDARD.0, &own, &[]).problems;
        problems.retain(|problem| problem.place.as_ref().is_some_and(|place| place.file == name(path)));
        problems
    }

    /// The instance with its args read by their schemas. No default is added, and what does not fit stays as it is.
    pub fn typed(&self, instance: &Instance) -> Instance {
        let mut typed = instance.clone();
        let Some(component) = self.components.get(&instance.component) else { return typed };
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

    pub(crate) fn component(&self, name: &str) -> Result<&Arc<Component>, Fault> {
        self.components.get(name).ok_or_else(|| {
            let cause = match self.broken.get(name) {
                Some(root) => {
                    format!("the type `{name}` cannot be used, because its definition is broken: {root}")
                }
                None => format!("unknown type `{name}`{}", nearest(name, self.components.keys().map(String::as_str))),
            };
            Fault::new(ProblemKind::UnknownType, field(&["type"]), cause)
        })
    }

    pub(crate) fn composite(&self, name: &str) -> Option<&Composite> {
        self.composites.get(name).map(Arc::as_ref)
    }
}
