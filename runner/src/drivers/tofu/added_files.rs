//! The files that a session adds to the folder that the tool runs in. None of them stays in the user's own folder.

use std::{
    fs::{self, File},
    io,
    path::PathBuf,
    sync::atomic::{AtomicBool, Ordering},
};

use super::{IMPORTS, LOCK_FILE, OVERRIDE};
use crate::{
    contract::tool::Site,
    support::{process::Memory, program_folder::lock},
};

const ERRORED: &str = "errored.tfstate";

pub(super) struct AddedFiles {
    dir: PathBuf,
    lock_file: LockFile,
    has_applied: AtomicBool,
    /// Instances that run in one folder take turns.
    _turn: Option<File>,
}

enum LockFile {
    InCopy,
    /// What it held. A plan puts that back, and an apply leaves what `init` has added, as the tool would.
    Users(Vec<u8>),
    /// The user's folder has none, so it is kept here between sessions.
    Checkpoint(PathBuf),
}

impl AddedFiles {
    /// Also clears away what a killed session left.
    pub(super) async fn add(site: &Site<'_>) -> io::Result<AddedFiles> {
        let (dir, in_place) = (site.dir, site.is_in_place());
        let turn = if in_place { Some(lock(File::open(dir)?).await?) } else { None };
        // The tool would offer to move a copied state into the backend.
        let stale = [(!in_place).then_some("terraform.tfstate"), dir.join(ERRORED).is_symlink().then_some(ERRORED)];
        for name in [OVERRIDE, IMPORTS].into_iter().chain(stale.into_iter().flatten()) {
            fs::remove_file(dir.join(name)).ok();
        }
        let lock_file = match fs::read(dir.join(LOCK_FILE)) {
            _ if !in_place => LockFile::InCopy,
            Ok(content) => LockFile::Users(content),
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            Err(_) => LockFile::Checkpoint(site.scratch.join(LOCK_FILE)),
        };
        if let LockFile::Checkpoint(kept) = &lock_file
            && kept.exists()
        {
            fs::copy(kept, dir.join(LOCK_FILE))?;
        }
        Ok(AddedFiles { dir: dir.to_owned(), lock_file, has_applied: false.into(), _turn: turn })
    }

    pub(super) fn has_users_lock_file(&self, site: &Site<'_>) -> bool {
        !matches!(self.lock_file, LockFile::Checkpoint(_)) && site.origin.join(LOCK_FILE).exists()
    }

    /// Returns the file into which the tool writes a state that its backend does not take. One of the user's is left alone.
    pub(super) fn begin_apply(&self) -> io::Result<Memory> {
        self.has_applied.store(true, Ordering::Relaxed);
        let errored = self.dir.join(ERRORED);
        let is_users = !matches!(self.lock_file, LockFile::InCopy) && errored.exists();
        if is_users { Memory::new("") } else { Memory::at(errored, "") }
    }

    pub(super) fn write_override(&self, blocks: serde_json::Map<String, serde_json::Value>) -> io::Result<()> {
        let file = self.dir.join(OVERRIDE);
        fs::remove_file(&file).ok();
        if blocks.is_empty() { Ok(()) } else { fs::write(file, serde_json::to_vec(&blocks)?) }
    }
}

impl Drop for AddedFiles {
    fn drop(&mut self) {
        fs::remove_file(self.dir.join(OVERRIDE)).ok();
        let file = self.dir.join(LOCK_FILE);
        match &self.lock_file {
            LockFile::Users(content)
                if !*self.has_applied.get_mut() && fs::read(&file).is_ok_and(|it| it != *content) =>
            {
                fs::write(file, content).ok();
            }
            LockFile::Checkpoint(kept) => drop(fs::copy(&file, kept).and_then(|_| fs::remove_file(file))),
            _ => {}
        }
    }
}
