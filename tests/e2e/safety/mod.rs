//! The safety rules under stress: kills, full disks, careless scripts, stale plans and open questions.

mod disk;
mod fragile;
mod kills;
mod leaks;
mod plans;
mod questions;

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use crate::support::Lab;

/// A lab that also has the `trial` components.
fn lab(graph: &str) -> Lab {
    let lab = Lab::new(graph);
    lab.write("library/trial/module.yaml", include_str!("../../workspaces/trials.yaml"));
    lab
}

/// Every file below `folder`, with its content.
fn files(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let (mut files, mut paths) = (BTreeMap::new(), vec![folder.to_owned()]);
    while let Some(path) = paths.pop() {
        match fs::read_dir(&path) {
            Ok(entries) => paths.extend(entries.map(|entry| entry.unwrap().path())),
            Err(_) => files.extend(fs::read(&path).map(|content| (path, content))),
        }
    }
    files
}
