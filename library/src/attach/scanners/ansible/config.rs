//! The paths in an `ansible.cfg`.

use std::path::{Path, PathBuf};

use crate::program::joined;

pub(super) const CONFIG: &str = "ansible.cfg";

/// Absolute paths, and those from the home folder, are the machine's own, and are left out.
#[derive(Default)]
pub(super) struct Config {
    pub(super) roles: Vec<PathBuf>,
    /// Modules, plugins, collections and the like, which any playbook may use.
    pub(super) others: Vec<PathBuf>,
}

impl Config {
    pub(super) fn read(folder: &Path, text: &str) -> Config {
        let mut config = Config::default();
        for (key, value) in entries(text) {
            let list = match key.as_str() {
                "roles_path" => &mut config.roles,
                "library" | "module_utils" | "collections_path" | "collections_paths" | "vault_password_file" => {
                    &mut config.others
                }
                key if key.ends_with("_plugins") => &mut config.others,
                _ => continue,
            };
            let paths = value.split(':').map(str::trim);
            let own = paths.filter(|path| !path.is_empty() && !path.starts_with(['/', '~', '$']));
            list.extend(own.map(|path| joined(folder, path)));
        }
        config
    }
}

pub(super) fn inventory(text: &str) -> Option<&str> {
    entries(text).find_map(|(key, value)| (key == "inventory").then_some(value))
}

fn entries(text: &str) -> impl Iterator<Item = (String, &str)> {
    let lines = text.split(['\n', '\r']).filter(|line| !line.trim_start().starts_with(['#', ';']));
    let pairs = lines.filter_map(|line| line.split_once(['=', ':']));
    pairs.map(|(key, value)| (key.trim().to_lowercase(), value.split(" ;").next().unwrap_or_default()))
}
