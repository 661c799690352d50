//! Looks paths up in listings of their folders, so that a file which comes later shows in one of those.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    rc::Rc,
};

use super::mentions::WILD;
use crate::program::{Kind, Snapshot, joined};

type Entries = Rc<[(PathBuf, Kind)]>;

pub(super) struct Finder<'a> {
    pub(super) snapshot: &'a mut Snapshot,
    /// The workspace and the playbook's folder.
    tops: [PathBuf; 2],
    listed: HashMap<PathBuf, Entries>,
}

impl<'a> Finder<'a> {
    pub(super) fn new(snapshot: &'a mut Snapshot, workspace: &Path) -> Finder<'a> {
        Finder { tops: [workspace.to_owned(), snapshot.dir().to_owned()], snapshot, listed: HashMap::new() }
    }

    pub(super) fn is_near(&self, path: &Path) -> bool {
        self.tops.iter().any(|top| path.starts_with(top))
    }

    /// Sorted. Ansible would find nothing in a folder that cannot be listed either.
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
        if self.tops.iter().any(|top| top.starts_with(path)) {
            return Some(Kind::Folder);
        }
        let parent = path.parent()?;
        if !self.is_near(parent) && self.tops.iter().any(|top| top.starts_with(parent)) {
            // A folder above the workspace may be a busy one, so it is not listed.
            self.snapshot.read.push(path.to_owned());
            return Kind::of(path).filter(|_| !path.ends_with(".git"));
        }
        let entries = self.entries(parent);
        entries.binary_search_by(|(entry, _)| entry.as_path().cmp(path)).ok().map(|index| entries[index].1)
    }

    /// What a name matches, from `folder`. If `deep`, a wild part may stand for several folders.
    pub(super) fn matches(&mut self, folder: &Path, name: &str, deep: bool) -> Vec<(PathBuf, Kind)> {
        let (mut found, mut pending) = (Vec::new(), vec![(folder.to_owned(), name)]);
        while let Some((folder, name)) = pending.pop() {
            let Some(wild) = name.find(WILD) else {
                let path = joined(&folder, name);
                found.extend(self.kind(&path).map(|kind| (path, kind)));
                continue;
            };
            let (above, name) = name.split_at(name[..wild].rfind('/').map_or(0, |slash| slash + 1));
            let (part, rest) = name.split_once('/').unwrap_or((name, ""));
            for (path, kind) in self.entries(&joined(&folder, above)).iter() {
                if fits(part, &path.file_name().unwrap_or_default().to_string_lossy()) {
                    pending.push((path.clone(), rest.trim_start_matches('/')));
                }
                if deep && *kind == Kind::Folder && part.starts_with(WILD) && !path.is_symlink() {
                    pending.push((path.clone(), name));
                }
            }
        }
        found
    }
}

/// The pattern has a wild part.
fn fits(pattern: &str, name: &str) -> bool {
    let mut pieces = pattern.split(WILD);
    let (first, last) = (pieces.next().unwrap_or_default(), pieces.next_back().unwrap_or_default());
    let middle = name.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    middle.and_then(|middle| pieces.try_fold(middle, |rest, piece| Some(rest.split_once(piece)?.1))).is_some()
}
