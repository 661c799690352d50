//! Loads the standard modules lazily, since parsing them all would take most of a short command's time.
//!
//! `build.rs` indexes them. Every library gets all their entities from the index. A module's file is parsed when one of
//! its components is first looked up, and is then linked with the standard modules that it uses.

#[cfg(test)]
mod indexer;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    path::Path,
    sync::{Arc, LazyLock, OnceLock},
};

use include_dir::{Dir, include_dir};

use super::{
    Library, ResourceType,
    draft::Module,
    link,
    loader::{FileLoader, Origin},
};

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/std");
static INDEX: &[IndexEntry] = include!(concat!(env!("OUT_DIR"), "/standard_index.rs"));
static MODULES: LazyLock<Vec<StandardModule>> =
    LazyLock::new(|| INDEX.iter().map(|entry| StandardModule::new(&FILES, entry)).collect());

/// What is known of a standard module without parsing its file.
struct IndexEntry {
    path: &'static str,
    /// A YAML module that has only this module's entities.
    entities: &'static str,
    components: &'static [&'static str],
    /// The types of its composites' children.
    child_types: &'static [&'static str],
}

struct StandardModule {
    files: &'static Dir<'static>,
    index: &'static IndexEntry,
    entities_only: Module,
    parsed: OnceLock<Module>,
}

impl StandardModule {
    fn new(files: &'static Dir<'static>, index: &'static IndexEntry) -> StandardModule {
        let (mut loader, path) = (FileLoader::new(Origin::Standard(files), Path::new("")), Path::new(index.path));
        let entities_only = Module::of(&mut loader, path, format!("std:{}", index.path), Ok(index.entities.into()));
        StandardModule { files, index, entities_only, parsed: OnceLock::new() }
    }

    fn parsed(&self) -> &Module {
        self.parsed.get_or_init(|| {
            let mut loader = FileLoader::new(Origin::Standard(self.files), Path::new(""));
            Module::read(&mut loader, Path::new(self.index.path), self.entities_only.file.clone())
        })
    }
}

/// The positions of `roots`, and of every module whose components they use, directly or not.
fn with_dependencies(modules: &[StandardModule], roots: impl IntoIterator<Item = usize>) -> BTreeSet<usize> {
    let (mut found, mut pending) = (BTreeSet::new(), Vec::from_iter(roots));
    while let Some(position) = pending.pop() {
        if found.insert(position) {
            let definer = |name: &&str| modules.iter().position(|module| module.index.components.contains(name));
            pending.extend(modules[position].index.child_types.iter().filter_map(definer));
        }
    }
    found
}

/// The positions of the standard modules that must be linked together with the workspace's: those that it uses, and
/// those whose meaning it changes by hiding a type.
fn needed_by(modules: &[StandardModule], own: &[Module]) -> BTreeSet<usize> {
    let entities: HashSet<_> = own.iter().flat_map(|module| &module.entities).map(|draft| &draft.name).collect();
    // Any component may have a port of a hidden entity, and a module that does not parse may hide anything.
    if own.iter().any(|module| !module.guessed_types.is_empty())
        || modules.iter().flat_map(|it| &it.entities_only.entities).any(|draft| entities.contains(&draft.name))
    {
        return (0..modules.len()).collect();
    }
    let drafts = own.iter().flat_map(|module| &module.components);
    let defined: HashSet<_> = drafts.clone().map(|draft| draft.name.as_str()).collect();
    let children = drafts.filter_map(|draft| draft.content.as_ref()).flat_map(link::child_types);
    let used: HashSet<_> = children.map(String::as_str).collect();
    let has_any =
        |position: usize, names: &HashSet<&str>| modules[position].index.components.iter().any(|it| names.contains(it));
    let is_needed = |position: &usize| {
        has_any(*position, &used)
            || with_dependencies(modules, [*position]).into_iter().any(|other| has_any(other, &defined))
    };
    with_dependencies(modules, (0..modules.len()).filter(is_needed))
}

/// The standard components that a library links only when they are looked up.
#[derive(Default)]
pub(super) struct LazyComponents {
    modules: &'static [StandardModule],
    /// For each component, the position of its module.
    positions: BTreeMap<&'static str, usize>,
    /// For each module, a library of it and the modules that it uses.
    linked: Vec<OnceLock<Library>>,
    types: Vec<ResourceType>,
}

impl LazyComponents {
    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.positions.keys().copied()
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.positions.contains_key(name)
    }
}

impl std::fmt::Debug for LazyComponents {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_set().entries(self.names()).finish()
    }
}

/// Links the workspace's modules with the standard ones that they need. The others are linked on first use.
pub(super) fn link(base: Library, own: &[Module], types: &[ResourceType]) -> Library {
    link_with(&MODULES, base, own, types)
}

fn link_with(modules: &'static [StandardModule], base: Library, own: &[Module], types: &[ResourceType]) -> Library {
    let needed = needed_by(modules, own);
    let mut lazy = LazyComponents { modules, types: types.to_vec(), ..LazyComponents::default() };
    let mut standard = Vec::new();
    for (position, module) in modules.iter().enumerate() {
        lazy.linked.push(OnceLock::new());
        if needed.contains(&position) {
            standard.push(module.parsed());
        } else {
            standard.push(&module.entities_only);
            lazy.positions.extend(module.index.components.iter().map(|name| (*name, position)));
        }
    }
    link::link_into(Library { lazy: Arc::new(lazy), ..base }, &standard, own, types)
}

impl Library {
    /// The library in which the component `name` is linked: this one, unless it is a lazy standard component.
    pub(super) fn defining_library(&self, name: &str) -> &Library {
        let LazyComponents { modules, positions, linked, types } = &*self.lazy;
        let Some(&position) = positions.get(name) else { return self };
        linked[position].get_or_init(|| {
            let needed = with_dependencies(modules, [position]).into_iter().map(|other| modules[other].parsed());
            let base = Library { entities: self.entities.clone(), ..Library::default() };
            link::link_into(base, &needed.collect::<Vec<_>>(), &[], types)
        })
    }
}
