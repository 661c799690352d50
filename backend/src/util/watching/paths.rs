//! Resolves the targets of a watch to the folders to watch, and the paths in them whose events matter.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use wirebay_library::Listing;

use super::Target;
use crate::util::files;

/// The folders that make up a [`Target::Tree`].
pub(crate) fn folders_of_tree(root: &Path, programs: &[Listing]) -> BTreeSet<PathBuf> {
    let mut paths = WatchedPaths::default();
    programs.iter().for_each(|listing| paths.add_program_folder(listing));
    paths.add_tree(root);
    paths.folders
}

/// The paths whose events matter. Their folders are canonical, as they are in events.
#[derive(Clone, Default, PartialEq)]
pub(super) struct WatchedPaths {
    entries: BTreeSet<PathBuf>,
    /// Those of `entries` that are symbolic links.
    links: BTreeSet<PathBuf>,
    /// Folders in which every entry matters.
    folders: BTreeSet<PathBuf>,
    /// Folders in which only the entries matter that one of their programs takes.
    programs: BTreeMap<PathBuf, Vec<ProgramFolder>>,
    /// The programs' folders whose entries are no longer those that were listed.
    pub(super) stale: BTreeSet<PathBuf>,
}

#[derive(Clone)]
struct ProgramFolder(Listing);

impl PartialEq for ProgramFolder {
    fn eq(&self, other: &ProgramFolder) -> bool {
        self.0.files().eq(other.0.files())
    }
}

impl WatchedPaths {
    pub(super) fn of(targets: &[Target]) -> WatchedPaths {
        let mut paths = WatchedPaths::default();
        // Programs come first, because a tree leaves their folders out.
        for target in targets {
            if let Target::Program(listing) = target {
                paths.add_entry(&listing.path);
                paths.add_program_folder(listing);
                paths.stale.extend((!listing.is_current()).then(|| listing.path.clone()));
                listing.files().filter(|file| file.is_symlink()).for_each(|link| paths.add_entry(link));
            }
        }
        for target in targets {
            let (Target::File(path) | Target::Tree(path)) = target else { continue };
            paths.add_entry(path);
            // Its folder may be moved away and another put in its place.
            paths.add_entry(files::parent(path));
            if let Target::Tree(_) = target {
                paths.add_tree(path);
            }
        }
        paths
    }

    pub(super) fn covers(&self, path: &Path) -> bool {
        let is_taken = |(parent, name)| {
            self.folders.contains::<Path>(parent)
                || self.programs.get(parent).is_some_and(|all| all.iter().any(|program| program.0.takes(name)))
        };
        self.entries.contains(path) || path.parent().zip(path.file_name()).is_some_and(is_taken)
    }

    pub(super) fn folders_to_watch(&self) -> BTreeSet<PathBuf> {
        let parents = self.entries.iter().filter_map(|entry| entry.parent().map(Path::to_owned));
        parents.chain(self.folders.iter().chain(self.programs.keys()).cloned()).collect()
    }

    pub(super) fn is_link(&self, path: &Path) -> bool {
        self.links.contains(path)
    }

    fn add_program_folder(&mut self, listing: &Listing) {
        if let Ok(folder) = fs::canonicalize(&listing.path) {
            self.programs.entry(folder).or_default().push(ProgramFolder(listing.clone()));
        }
    }

    /// Adds the path, or the first folder on the way to it that is missing, and each symbolic link on the way.
    fn add_entry(&mut self, path: &Path) {
        self.entries.extend(path.ancestors().find_map(in_canonical_folder));
        for link in path.ancestors().filter(|step| step.is_symlink()).filter_map(in_canonical_folder) {
            let Ok(target) = fs::read_link(&link) else { continue };
            // Each link is followed once, which also ends a loop of links.
            if self.links.insert(link.clone()) {
                self.add_entry(&files::parent(&link).join(target));
            }
            self.entries.insert(link);
        }
    }

    fn add_tree(&mut self, root: &Path) {
        let mut pending = vec![root.to_owned()];
        while let Some(folder) = pending.pop() {
            let is_root = folder == root;
            let Ok(folder) = fs::canonicalize(folder) else { continue };
            if (!is_root && self.programs.contains_key(&folder)) || !self.folders.insert(folder.clone()) {
                continue;
            }
            for entry in fs::read_dir(&folder).into_iter().flatten().flatten() {
                let may_be_folder = entry.file_type().is_ok_and(|kind| !kind.is_file());
                if may_be_folder && !is_skipped(&entry.file_name().to_string_lossy()) && entry.path().is_dir() {
                    pending.push(entry.path());
                }
            }
        }
    }
}

/// `path` with the links above its last component resolved. `None` if its folder does not exist.
fn in_canonical_folder(path: &Path) -> Option<PathBuf> {
    let folder = fs::canonicalize(path.parent()?).ok().filter(|folder| folder.is_dir())?;
    Some(folder.join(path.file_name()?))
}

/// The folders that the library skips too when it looks for modules.
fn is_skipped(folder: &str) -> bool {
    folder.starts_with('.') || folder == "node_modules"
}
