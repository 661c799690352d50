//! The copy that a playbook runs in when the files on disk are not the ones to run.

use std::{
    collections::BTreeSet,
    fs, io,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use wirebay_library::{SourceFile, Sources, joined, relative};

use crate::{
    Environment,
    support::program_folder::{Folder, Placement},
};

pub(super) struct WorkingCopy {
    pub(super) folder: Folder,
    /// What stands for the workspace in it.
    pub(super) workspace: PathBuf,
}

impl WorkingCopy {
    /// The paths of `sources` start at the workspace. `left_out` is what only the server has.
    pub(super) async fn open(
        environment: &Environment,
        name: Option<&str>,
        sources: &Sources,
        left_out: &[String],
    ) -> io::Result<WorkingCopy> {
        // Ansible looks into these for each name, so only a look at what is in them tells that something is missed.
        let listed: BTreeSet<_> = left_out.iter().map(Path::new).collect();
        let searched: BTreeSet<_> =
            listed.iter().filter_map(|it| it.parent()).filter(|it| listed.contains(it)).collect();
        let keep = |folder: &Path| SourceFile {
            path: folder.join(".keep").to_string_lossy().into_owned(),
            content: Vec::new(),
            executable: false,
        };
        let files = sources.files().unwrap_or_default().into_iter().chain(searched.into_iter().map(keep));
        let sources = Sources::new(String::new(), sources.dir.clone(), Vec::new(), files);
        // Ansible walks all of a `library`. What is left out of one is Wirebay's modules.
        let is_module = |path: &&String| Path::new(path).iter().any(|part| part == "library");
        let left_out: Vec<_> = left_out.iter().filter(|path| !is_module(path)).cloned().collect();
        let folder = Folder::open(environment, name, &sources, Placement::Copy(&left_out)).await?;
        let real = super::place::workspace(environment);
        let workspace = joined(&folder.dir, relative(&joined(&real, &sources.dir), &real));
        Ok(WorkingCopy { folder, workspace })
    }

    /// Takes a file of the disk out of sight. Each linked folder on the way becomes a folder of links.
    pub(super) fn hide(&self, path: &Path) -> io::Result<()> {
        let place = joined(&self.workspace, path);
        let folders: Vec<_> = place.ancestors().skip(1).collect();
        for folder in folders.into_iter().rev() {
            let Ok(real) = fs::read_link(folder) else { continue };
            fs::remove_file(folder)?;
            fs::create_dir(folder)?;
            for entry in fs::read_dir(real).into_iter().flatten().flatten() {
                symlink(entry.path(), folder.join(entry.file_name()))?;
            }
        }
        if place.is_symlink() { fs::remove_file(place) } else { Ok(()) }
    }
}
