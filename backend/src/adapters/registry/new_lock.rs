//! Tells a `wirebay.lock` that was made here from one that came with a clone, whose state is then somewhere else.

use std::{fs, path::PathBuf};

use crate::{Settings, util::state_folder::make_private};

const FILE: &str = "new-lock";

/// A file in the state folder, from the making of the lock file until the first operation.
pub(crate) struct NewLock {
    folder: PathBuf,
}

impl NewLock {
    pub(super) fn new(settings: &Settings) -> NewLock {
        NewLock { folder: settings.state_path.clone() }
    }

    /// A failure is ignored: it only makes the first update print a needless note.
    pub(super) fn note(&self) {
        if make_private(&self.folder).is_ok() {
            _ = fs::write(self.folder.join(FILE), "");
        }
    }

    pub(crate) fn is_noted(&self) -> bool {
        self.folder.join(FILE).exists()
    }

    pub(crate) fn clear(&self) {
        _ = fs::remove_file(self.folder.join(FILE));
    }
}
