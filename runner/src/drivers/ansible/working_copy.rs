//! A working copy of a playbook's recorded files, for when the workspace does not match them.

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
    /// The folder in the copy that corresponds to the workspace.
    pub(super) workspace: PathBuf,
}

impl WorkingCopy {
    /// The paths of `sources` are relative to the workspace. `left_out` lists files that were not sent to this runner.
    pub(super) async fn open(
        environment: &Environment,
        name: Option<&str>,
        sources: &Sources,
        left_out: &[String],
    ) -> io::Result<WorkingCopy> {
        // Ansible searches these folders on every run, so they must exist. Only opening a file in one means that
        // something is missing.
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
        // Ansible walks every `library` folder, and all that is left out of one is Wirebay's own modules.
        let is_module = |path: &&String| Path::new(path).iter().any(|part| part == "library");
        let left_out: Vec<_> = left_out.iter().filter(|path| !is_module(path)).cloned().collect();
        let folder = Folder::open(environment, name, &sources, Placement::Copy(&left_out)).await?;
        let real = super::work_dir::workspace(environment);
        let workspace = joined(&folder.dir, relative(&joined(&real, &sources.dir), &real));
        Ok(WorkingCopy { folder, workspace })
    }

    /// Removes a workspace file from the copy. Each symlinked folder above it becomes a real folder of symlinks.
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
