//! Settings, from the environment and the workspace's `.env`.

use std::path::{Path, PathBuf};

use crate::Error;

#[derive(Clone)]
pub struct Settings {
    /// Absolute.
    pub workspace: PathBuf,
    /// Absolute. Also holds `server.json`.
    pub state_path: PathBuf,
    /// The server that commands go through.
    pub url: Option<url::Url>,
    pub token: Option<String>,
    pub public_url: Option<url::Url>,
}

impl Settings {
    /// Reads the process's environment, then the workspace's `.env`, and names every setting that is wrong.
    pub fn load(workspace: &Path) -> Result<Settings, Error> {
        Settings::from_variables(workspace, std::env::vars_os())
    }

    /// The same, with `variables` in place of the process's environment.
    pub fn from_variables(
        _workspace: &Path,
        _variables: impl IntoIterator<Item = (std::ffi::OsString, std::ffi::OsString)>,
    ) -> Result<Settings, Error> {
        todo!()
    }

    /// Makes `.wirebay/` if it is missing, with mode 0700 and its own `.gitignore`, and returns its path.
    pub(crate) fn private_dir(&self) -> Result<PathBuf, Error> {
        todo!()
    }
}
