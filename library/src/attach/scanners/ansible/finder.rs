//! Looks paths up by listing their folders. The listings are recorded, so a file that is created later is noticed.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    rc::Rc,
};

use super::references::WILDCARD;
use crate::program::{Kind, Snapshot, joined};

type Entries = Rc<[(PathBuf, Kind)]>;

pub(super) struct Finder<'a> {
    pub(super) snapshot: &'a mut Snapshot,
    /// The workspace and the playbook's folder.
    roots: [PathBuf; 2],
    listed: HashMap<PathBuf, Entries>,
}

impl<'a> Finder<'a> {
    pub(super) fn new(snapshot: &'a mut Snapshot, workspace: &Path) -> Finder<'a> {
        Finder { roots: [workspace.to_owned(), snapshot.dir().to_owned()], snapshot, listed: HashMap::new() }
    }

    pub(super) fn is_in_workspace_or_playbook_dir(&self, path: &Path) -> bool {
        self.roots.iter().any(|top| path.starts_with(top))
    }

    /// A folder's sorted entries. One that cannot be listed is empty, as it is for Ansible.
    pub(super) fn entries(&mut self, folder: &Path) -> Entries {
        if let Some(entries) = self.listed.get(folder) {
            return entries.clone();
        }
        let is_folder = self.kind(folder) == Some(Kind::Folder);
        let entries: Entries =
            if is_folder { self.snapshot.list(folder).unwrap_or_default().into() } else { [].into() };
        self.listed.insert(folder.to_owned(), entries.clone());
        entries
    }

    /// `None` for what is missing or left out.
    pub(super) fn kind(&mut self, path: &Path) -> Option<Kind> {
        if self.roots.iter().any(|top| top.starts_with(path)) {
            return Some(Kind::Folder);
        }
        let parent = path.parent()?;
        if !self.is_in_workspace_or_playbook_dir(parent) && self.roots.iter().any(|top| top.starts_with(parent)) {
            // A folder above the workspace is not listed, since unrelated changes in it would trigger a reload.
            self.snapshot.read.push(path.to_owned());
            return Kind::of(path).filter(|_| !path.ends_with(".git"));
        }
        let entries = self.entries(parent);
        entries.binary_search_by(|(entry, _)| entry.as_path().cmp(path)).ok().map(|index| entries[index].1)
    }

    /// The paths that a name matches, relative to `folder`. If `deep`, a wildcard may span several folders.
    pub(super) fn matches(&mut self, folder: &Path, name: &str, deep: bool) -> Vec<(PathBuf, Kind)> {
        let (mut found, mut pending) = (Vec::new(), vec![(folder.to_owned(), name)]);
        while let Some((folder, name)) = pending.pop() {
            let Some(wild) = name.find(WILDCARD) else {
                let path = joined(&folder, name);
                found.extend(self.kind(&path).map(|kind| (path, kind)));
                continue;
            };
            let (above, name) = name.split_at(name[..wild].rfind('/').map_or(0, |slash| slash + 1));
            let (part, rest) = name.split_once('/').unwrap_or((name, ""));
            for (path, kind) in self.entries(&joined(&folder, above)).iter() {
                if matches_pattern(part, &path.file_name().unwrap_or_default().to_string_lossy()) {
                    pending.push((path.clone(), rest.trim_start_matches('/')));
                }
                if deep && *kind == Kind::Folder && part.starts_with(WILDCARD) && !path.is_symlink() {
                    pending.push((path.clone(), name));
                }
            }
        }
        found
    }
}

/// Whether `name` matches `pattern`, which must contain a wildcard.
fn matches_pattern(pattern: &str, name: &str) -> bool {
    let mut pieces = pattern.split(WILDCARD);
    let (first, last) = (pieces.next().unwrap_or_default(), pieces.next_back().unwrap_or_default());
    let middle = name.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    middle.and_then(|middle| pieces.try_fold(middle, |rest, piece| Some(rest.split_once(piece)?.1))).is_some()
}
