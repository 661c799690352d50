//! Commands such as `find`, `tar` and `git` take a link to a folder for the link alone. In a copy, each has a wrapper on the `PATH`.

use std::{
    fs, io,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use super::{WorkingCopy, absent_is_fine, write};
use crate::{Environment, support::process::locate};

const COMMANDS: [&str; 11] = ["chgrp", "chmod", "chown", "cp", "du", "find", "git", "grep", "rsync", "tar", "zip"];

impl WorkingCopy {
    /// The folder that goes first on the program's `PATH`.
    pub(crate) fn wrappers(&self) -> PathBuf {
        self.top.with_file_name("wrappers")
    }

    /// Fails if a wrapper has refused a command, which a pipeline may have hidden from the program.
    pub(crate) fn require_no_refusal(&self) -> Result<(), String> {
        let refused = fs::read_to_string(self.wrappers().join("refused")).unwrap_or_default();
        refused.lines().next().map_or(Ok(()), |command| {
            Err(format!(
                "it runs `{command}`, which would not find in its working copy what it finds in the real folder; give the \
                 program paths that start at `self.workspace`, or a state of its own"
            ))
        })
    }

    pub(super) fn write_wrappers(&self, environment: &Environment) -> io::Result<()> {
        let folder = self.wrappers();
        absent_is_fine(fs::remove_dir_all(&folder))?;
        // Dash drops the variables whose names it cannot spell, and with them a caller's exported functions.
        let bash = locate(environment, "bash".as_ref()).map(|it| format!("#!{} --posix\n", it.display()));
        write(&folder.join("wrapper.sh"), (bash.unwrap_or_default() + include_str!("wrapper.sh")).as_bytes(), 0o700)?;
        let recorded = self.recorded.iter().flat_map(|path| [path.as_os_str().as_encoded_bytes(), b"\n"]);
        write(&folder.join("recorded"), &recorded.collect::<Vec<_>>().concat(), 0o600)?;
        // A script may ask whether a command is installed.
        let mut installed = COMMANDS.iter().filter(|name| locate(environment, name.as_ref()).is_some());
        installed.try_for_each(|name| symlink(Path::new("wrapper.sh"), folder.join(name)))
    }
}
