//! Commands such as `find` and `tar` take a link to a folder for the link alone. In a copy, each has a wrapper on the `PATH`.

use std::{
    fs, io,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use super::{WorkingCopy, absent_is_fine, write};
use crate::{Environment, programs::locate};

const COMMANDS: [&str; 7] = ["chgrp", "chown", "cp", "du", "find", "rsync", "tar"];

impl WorkingCopy {
    /// The folder that goes first on the program's `PATH`.
    pub(in crate::programs) fn wrappers(&self) -> PathBuf {
        self.top.with_file_name("wrappers")
    }

    pub(super) fn write_wrappers(&self, environment: &Environment) -> io::Result<()> {
        let folder = self.wrappers();
        absent_is_fine(fs::remove_dir_all(&folder))?;
        write(&folder.join("wrapper.sh"), include_bytes!("wrapper.sh"), 0o700)?;
        symlink(&self.dir, folder.join("own"))?;
        // A script may ask whether a command is installed.
        let mut installed = COMMANDS.iter().filter(|name| locate(environment, name.as_ref()).is_some());
        installed.try_for_each(|name| symlink(Path::new("wrapper.sh"), folder.join(name)))
    }
}
