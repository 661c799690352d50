//! What providers know of the machine that they run on.

use std::{collections::BTreeMap, ffi::OsString, fmt, path::PathBuf};

#[derive(Clone, Default)]
pub struct Environment {
    /// Where relative paths start, and scripts run.
    pub workspace: PathBuf,
    /// All that a child process inherits: the environment and `.env`, less every `WIREBAY_` variable.
    pub variables: BTreeMap<OsString, OsString>,
    /// A folder that only this user can read, for working copies and caches.
    pub private: PathBuf,
    /// Provider mirrors, looked at before any download.
    pub plugin_dirs: Vec<PathBuf>,
    /// The commands to run in place of the tools that drivers call, by each tool's usual name.
    pub commands: BTreeMap<&'static str, OsString>,
}

impl fmt::Debug for Environment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Environment").field("workspace", &self.workspace).finish_non_exhaustive()
    }
}
