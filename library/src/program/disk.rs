//! How recorded files compare with the disk.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use super::{Rules, Sources, is_auto_vars, is_configuration, joined, listing::list, relative};
use crate::{Library, attach::is_searched_folder};

/// Whether OpenTofu reads a file of this name unasked, as a part of the module in its folder.
pub fn is_tofu_input(name: &str) -> bool {
    is_configuration(name) || is_auto_vars(name)
}

fn is_input(path: &Path) -> bool {
    path.file_name().and_then(|name| name.to_str()).is_some_and(is_tofu_input)
}

impl Sources {
    /// Whether the disk has each of the files as it is recorded.
    pub fn is_in_place(&self, workspace: &Path) -> bool {
        self.agrees(workspace, |_| true)
    }

    /// Whether OpenTofu would find the recorded configuration on the disk, and no more.
    pub fn is_module_in_place(&self, workspace: &Path) -> bool {
        let recorded: BTreeSet<_> = self.paths(workspace).filter(|path| is_input(path)).collect();
        let folders: BTreeSet<_> = recorded.iter().filter_map(|path| path.parent()).collect();
        let is_whole = |folder: &Path| {
            let entries = list(folder, &Rules::without(folder, Vec::new())).unwrap_or_default();
            entries.iter().all(|(path, _)| !is_input(path) || recorded.contains(path))
        };
        self.agrees(workspace, is_input) && folders.into_iter().all(is_whole)
    }

    fn agrees(&self, workspace: &Path, counts: impl Fn(&Path) -> bool) -> bool {
        let root = joined(workspace, &self.root);
        self.files().is_some_and(|files| {
            let mut counted = files.iter().filter(|file| counts(file.path.as_ref()));
            counted.all(|file| fs::read(root.join(&file.path)).is_ok_and(|content| content == file.content))
        })
    }

    fn paths(&self, workspace: &Path) -> impl Iterator<Item = PathBuf> {
        let root = joined(workspace, &self.root);
        let files = self.files.exposed().as_map().into_iter().flat_map(|files| files.keys());
        files.chain(self.links.keys()).map(move |path| root.join(path))
    }
}

impl Library {
    /// The paths, relative to the workspace, that are not recorded though they share a folder with a recorded file or are
    /// in a folder above one. The search ends at the workspace, or at the root of its git repository.
    pub fn left_out<'a>(&self, sources: impl IntoIterator<Item = &'a Sources>) -> Vec<String> {
        let workspace = self.workspace.as_path();
        let files: BTreeSet<_> = sources.into_iter().flat_map(|it| it.paths(workspace)).collect();
        let top = workspace.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(workspace);
        let folders = files.iter().flat_map(|file| {
            let own = file.parent();
            file.ancestors().skip(1).take_while(move |it| !top.starts_with(it) || *it == top || Some(*it) == own)
        });
        let folders: BTreeSet<_> = folders.collect();
        let entries = |folder: &Path| list(folder, &Rules::without(folder, Vec::new())).unwrap_or_default();
        let around = folders.iter().flat_map(|it| entries(it));
        let absent = around.filter(|(path, _)| !files.contains(path) && !folders.contains(path.as_path()));
        let absent = absent.flat_map(|entry| {
            // A tool may look up any name in such a folder, so its entries are listed too.
            let inside = if is_searched_folder(&entry.0) { entries(&entry.0) } else { Vec::new() };
            [entry].into_iter().chain(inside)
        });
        absent.filter_map(|(path, _)| relative(workspace, &path).to_str().map(str::to_owned)).collect()
    }
}
