//! The files that a session adds to the folder that the tool runs in. None of them stays in the user's own folder.

use std::{
    fs::{self, File},
    io,
    path::PathBuf,
};

use super::{IMPORTS, LOCK_FILE, OVERRIDE};
use crate::{
    process::Memory,
    programs::{Site, folder::lock},
};

pub(super) struct AddedFiles {
    /// Where the tool writes a state that its backend did not take.
    pub errored: Memory,
    /// The user's own lock file is there, and is only to be read.
    pub keeps_lock_file: bool,
    overriding: PathBuf,
    /// A lock file that the user's folder lacks: where the tool needs it, and where it is kept between sessions.
    borrowed: Option<[PathBuf; 2]>,
    /// Instances that run in one folder take turns.
    _turn: Option<File>,
}

impl AddedFiles {
    /// Also clears away what a killed session left.
    pub(super) async fn add(site: &Site<'_>) -> io::Result<AddedFiles> {
        let (dir, in_place) = (site.dir, site.is_in_place());
        let turn = if in_place { Some(lock(File::open(dir)?).await?) } else { None };
        // The tool would offer to move a copied state into the backend.
        for name in [OVERRIDE, IMPORTS].into_iter().chain((!in_place).then_some("terraform.tfstate")) {
            fs::remove_file(dir.join(name)).ok();
        }
        let errored = dir.join("errored.tfstate");
        let is_users = in_place && errored.symlink_metadata().is_ok_and(|it| it.is_file());
        let errored = if is_users { Memory::new("")? } else { Memory::at(errored, "")? };
        let keeps_lock_file = in_place && dir.join(LOCK_FILE).exists();
        let borrowed = (in_place && !keeps_lock_file).then(|| [dir, site.scratch].map(|it| it.join(LOCK_FILE)));
        let added = AddedFiles { errored, keeps_lock_file, overriding: dir.join(OVERRIDE), borrowed, _turn: turn };
        if let Some([needed, kept]) = added.borrowed.as_ref().filter(|[_, kept]| kept.exists()) {
            fs::copy(kept, needed)?;
        }
        Ok(added)
    }

    pub(super) fn write_override(&self, blocks: serde_json::Map<String, serde_json::Value>) -> io::Result<()> {
        fs::remove_file(&self.overriding).ok();
        if blocks.is_empty() { Ok(()) } else { fs::write(&self.overriding, serde_json::to_vec(&blocks)?) }
    }
}

impl Drop for AddedFiles {
    fn drop(&mut self) {
        fs::remove_file(&self.overriding).ok();
        if let Some([needed, kept]) = &self.borrowed {
            fs::copy(needed, kept).ok();
            fs::remove_file(needed).ok();
        }
    }
}
