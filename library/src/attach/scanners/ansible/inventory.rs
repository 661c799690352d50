//! Which inventory Ansible would be given with a playbook.

use std::{
    fs,
    path::{Path, PathBuf},
};

use super::{
    config::{self, CONFIG},
    dependencies::is_playbook,
};
use crate::{decode, program::joined};

pub(super) const VARIABLE_FOLDERS: [&str; 2] = ["group_vars", "host_vars"];
pub(super) const USUAL_FOLDERS: [&str; 2] = ["inventory", "inventories"];
const USUAL_FILES: [&str; 2] = ["inventory", "hosts"];
const ENDINGS: [&str; 5] = ["", ".ini", ".yml", ".yaml", ".toml"];

/// A playbook's folder on disk, in the workspace or in a copy of it.
pub struct PlaybookFolder<'a> {
    pub dir: &'a Path,
    pub workspace: &'a Path,
    pub home: Option<&'a Path>,
}

impl PlaybookFolder<'_> {
    pub const INVENTORY_VARIABLE: &'static str = "ANSIBLE_INVENTORY";

    /// From `dir` up to the workspace, or to the first with an `ansible.cfg`.
    pub(super) fn folders(&self) -> Vec<&Path> {
        let mut folders: Vec<_> =
            self.dir.ancestors().take_while(|it| *it == self.dir || it.starts_with(self.workspace)).collect();
        folders.truncate(folders.iter().position(|it| it.join(CONFIG).is_file()).map_or(usize::MAX, |at| at + 1));
        folders
    }

    /// The nearest `ansible.cfg`.
    pub fn config(&self) -> Option<PathBuf> {
        self.folders().pop().map(|folder| folder.join(CONFIG)).filter(|config| config.is_file())
    }

    /// The paths in a list such as `a,~/b`. Ansible takes a comma for the end of a path.
    pub fn listed(&self, from: &Path, list: &str) -> Vec<PathBuf> {
        let place = |path: &str| match path.strip_prefix("~/").or(path.strip_prefix("$HOME/")).zip(self.home) {
            Some((rest, home)) => joined(home, rest),
            None => joined(from, path),
        };
        list.split(',').map(str::trim).filter(|path| !path.is_empty()).map(place).collect()
    }

    /// Those that `config` names, or else the nearest that has a usual name.
    pub fn inventories(&self, config: Option<&Path>) -> Vec<PathBuf> {
        let named = config.and_then(|config| {
            let (text, _) = decode(&fs::read(config).ok()?).ok()?;
            Some(self.listed(config.parent()?, config::inventory(&text)?))
        });
        named.unwrap_or_else(|| self.folders().into_iter().find_map(usual).into_iter().collect())
    }
}

fn usual(folder: &Path) -> Option<PathBuf> {
    usual_file(folder).or_else(|| USUAL_FOLDERS.iter().find_map(|name| sole_inventory(&folder.join(name))))
}

fn usual_file(folder: &Path) -> Option<PathBuf> {
    let mut files = USUAL_FILES.iter().flat_map(|name| ENDINGS.map(|ending| folder.join(format!("{name}{ending}"))));
    files.find(|path| path.is_file() && !is_playbook(path))
}

/// A folder may hold a file or a folder for each environment. Only the user can choose, and they must not be merged.
fn sole_inventory(folder: &Path) -> Option<PathBuf> {
    let entries = fs::read_dir(folder).ok()?.flatten().filter(|it| !it.file_name().to_string_lossy().starts_with('.'));
    let (folders, mut files): (Vec<_>, Vec<_>) = entries.map(|entry| entry.path()).partition(|path| path.is_dir());
    files.retain(|file| file.extension().is_none_or(|end| ENDINGS.contains(&&*format!(".{}", end.display()))));
    usual_file(folder).or_else(|| match (&files[..], &folders[..]) {
        ([only], _) => Some(only.clone()),
        // These count whichever file is chosen. Ansible reads them beside a file that does not exist, too.
        _ if VARIABLE_FOLDERS.iter().any(|name| folder.join(name).is_dir()) => Some(folder.join("hosts")),
        ([], [only]) if !only.is_symlink() => sole_inventory(only),
        _ => None,
    })
}
