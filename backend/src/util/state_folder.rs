//! The folder that holds local state, which only its owner can read and git ignores.

use std::{
    fs, io,
    os::unix::fs::{DirBuilderExt, PermissionsExt},
    path::{Path, PathBuf},
};

use super::files::{self, Mode};
use crate::Error;

pub(crate) const STATE_FOLDER: &str = ".wirebay";

/// Makes the folder if it is missing, with mode 0700 and a `.gitignore`.
pub(crate) fn make_private(folder: &Path) -> Result<(), Error> {
    let make = || -> io::Result<()> {
        let ignore = folder.join(".gitignore");
        if ignore.exists() {
            return Ok(());
        }
        fs::create_dir_all(files::parent(folder))?;
        fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        // A folder that holds other things is the user's, who would not want all of it hidden from git.
        if folder.ends_with(STATE_FOLDER) || fs::read_dir(folder)?.next().is_none() {
            // A mounted volume may belong to someone else. The files in it are private all the same.
            let _ = fs::set_permissions(folder, fs::Permissions::from_mode(0o700));
            files::create_atomic(&ignore, b"*\n", Mode::Exactly(0o600))?;
        }
        Ok(())
    };
    make().map_err(|cause| files::unavailable("make the state folder", folder, cause))
}

/// Keeps a blueprint's text that is about to be overwritten, and returns where.
pub(crate) fn keep_replaced(state_folder: &Path, project: &str, text: &str) -> Result<PathBuf, Error> {
    make_private(state_folder)?;
    let path = state_folder.join(format!("replaced/{project}.{}.yaml", jiff::Timestamp::now().as_millisecond()));
    files::write_atomic(&path, text.as_bytes(), Mode::Keep)
        .map_err(|cause| files::unavailable("write", &path, cause))?;
    Ok(path)
}
