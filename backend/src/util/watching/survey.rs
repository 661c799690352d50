//! What the targets of a watch are at one moment, and which events can change that.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use wirebay_library::Listing;

use super::Target;
use crate::util::files::{self, Facts};

/// The folders that make up a [`Target::Tree`].
pub(crate) fn folders_of_tree(root: &Path, programs: &[Listing]) -> BTreeSet<PathBuf> {
    let mut survey = Survey::default();
    programs.iter().for_each(|listing| survey.interest.add_program(listing));
    survey.walk(root);
    survey.interest.folders
}

/// The paths whose events matter, spelled without links, as events spell them.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Interest {
    entries: BTreeSet<PathBuf>,
    /// Every entry of these matters.
    folders: BTreeSet<PathBuf>,
    /// Of these, the entries that one of their programs takes.
    programs: BTreeMap<PathBuf, Programs>,
}

/// Equal to any other, since the same folders are watched whatever their programs take.
#[derive(Clone, Default)]
struct Programs(Vec<Listing>);

impl PartialEq for Programs {
    fn eq(&self, _: &Programs) -> bool {
        true
    }
}

impl Interest {
    pub(super) fn covers(&self, path: &Path) -> bool {
        let is_taken = |(parent, name)| {
            self.folders.contains::<Path>(parent)
                || self.programs.get(parent).is_some_and(|all| all.0.iter().any(|listing| listing.takes(name)))
        };
        self.entries.contains(path) || path.parent().zip(path.file_name()).is_some_and(is_taken)
    }

    fn add_program(&mut self, listing: &Listing) {
        if let Ok(folder) = fs::canonicalize(&listing.path) {
            self.programs.entry(folder).or_default().0.push(listing.clone());
        }
    }

    /// Adds the path, or the first folder on the way to it that is missing, and the same for where it links to.
    fn add(&mut self, path: &Path) {
        for path in [path.to_owned()].into_iter().chain(files::follow_links(path)) {
            let nearest = path.ancestors().find_map(|step| {
                let folder = fs::canonicalize(step.parent()?).ok().filter(|folder| folder.is_dir())?;
                Some(folder.join(step.file_name()?))
            });
            self.entries.extend(nearest);
        }
    }

    pub(super) fn folders_to_watch(&self) -> BTreeSet<PathBuf> {
        let parents = self.entries.iter().filter_map(|entry| entry.parent().map(Path::to_owned));
        parents.chain(self.folders.iter().chain(self.programs.keys()).cloned()).collect()
    }
}

/// The targets as they are at one moment.
#[derive(Default, PartialEq)]
pub(super) struct Survey {
    pub(super) interest: Interest,
    pub(super) files: BTreeMap<PathBuf, Facts>,
    /// The programs' folders whose entries are no longer those that were listed.
    pub(super) stale: BTreeSet<PathBuf>,
}

impl Survey {
    pub(super) fn of(targets: &[Target]) -> Survey {
        let mut survey = Survey::default();
        for target in targets {
            if let Target::Program(listing) = target {
                survey.look_at_program(listing);
            }
        }
        for target in targets {
            let (Target::File(path) | Target::Tree(path)) = target else { continue };
            survey.interest.add(path);
            // Its folder may be moved away and another put in its place.
            survey.interest.add(files::parent(path));
            match target {
                Target::Tree(_) => survey.walk(path),
                _ => survey.look_at(path),
            }
        }
        survey
    }

    fn look_at(&mut self, file: &Path) {
        self.files.extend(fs::metadata(file).map(|it| (file.to_owned(), Facts::from(&it))));
    }

    fn look_at_program(&mut self, listing: &Listing) {
        self.interest.add(&listing.path);
        self.interest.add_program(listing);
        self.stale.extend((!listing.is_current()).then(|| listing.path.clone()));
        for file in listing.files() {
            self.look_at(file);
            if file.is_symlink() {
                self.interest.add(file);
            }
        }
    }

    fn walk(&mut self, root: &Path) {
        let mut pending = vec![root.to_owned()];
        while let Some(folder) = pending.pop() {
            let is_root = folder == root;
            let Ok(folder) = fs::canonicalize(folder) else { continue };
            if (!is_root && self.interest.programs.contains_key(&folder))
                || !self.interest.folders.insert(folder.clone())
            {
                continue;
            }
            for entry in fs::read_dir(&folder).into_iter().flatten().flatten() {
                let path = entry.path();
                match fs::metadata(&path) {
                    Ok(metadata) if !metadata.is_dir() => drop(self.files.insert(path, Facts::from(&metadata))),
                    Ok(_) if !is_skipped(&entry.file_name().to_string_lossy()) => pending.push(path),
                    _ => {}
                }
            }
        }
    }
}

/// The same that the library passes over when it looks for modules.
fn is_skipped(folder: &str) -> bool {
    folder.starts_with('.') || folder == "node_modules"
}
