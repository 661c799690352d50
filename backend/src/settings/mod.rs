//! Settings, from the environment and the workspace's `.env`.

mod dotenv;
mod team;
#[cfg(test)]
mod tests;
mod variables;

use crate::util::state_folder::{STATE_FOLDER, make_private};
use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    fmt, fs, io,
    path::{Path, PathBuf},
};

use self::variables::{PREFIX, RawVariable, Variables};
use crate::{Error, ErrorCode};
use age::secrecy::SecretString;
pub(crate) use team::{Git, Retention, Schedule, StorageType, TeamSettings, Vault, WebhookFormat};
use wirebay_runner::Environment;

#[derive(Clone)]
#[non_exhaustive]
pub struct Settings {
    /// Absolute.
    pub workspace: PathBuf,
    /// Absolute. Also holds `server.json`.
    pub state_path: PathBuf,
    /// The server that commands go through.
    pub url: Option<url::Url>,
    pub token: Option<String>,
    pub public_url: Option<url::Url>,
    pub(crate) module_folders: Vec<PathBuf>,
    pub(crate) blueprints_folder: PathBuf,
    pub(crate) secret_path: PathBuf,
    /// `None` if there is no home to keep it in.
    pub(crate) identity_file: Option<PathBuf>,
    pub(crate) passphrase: Option<SecretString>,
    pub(crate) parallelism: usize,
    /// `None` if there is no home to keep it in.
    pub(crate) plugin_cache: Option<PathBuf>,
    pub(crate) plugin_downloads: bool,
    pub(crate) environment: Environment,
    pub(crate) team: TeamSettings,
}

impl Settings {
    /// Reads the process's environment, then the workspace's `.env`, and names every setting that is wrong.
    pub fn load(workspace: &Path) -> Result<Settings, Error> {
        Settings::from_variables(workspace, std::env::vars_os())
    }

    /// Like [`Settings::load`], with `variables` in place of the process's environment.
    pub fn from_variables(
        workspace: &Path,
        variables: impl IntoIterator<Item = (OsString, OsString)>,
    ) -> Result<Settings, Error> {
        let workspace = find_workspace(workspace)?;
        let process: BTreeMap<OsString, OsString> = variables.into_iter().collect();
        let (entries, mut faults) = dotenv::read(&workspace.join(".env"), &process);

        let mut given = BTreeMap::new();
        let mut inherited = BTreeMap::new();
        let from_file = entries.into_iter().map(|entry| (entry.name.into(), entry.value.into(), Some(entry.line)));
        for (name, value, line) in from_file.chain(process.into_iter().map(|(name, value)| (name, value, None))) {
            let text = name.to_string_lossy().into_owned();
            if !text.starts_with(PREFIX) {
                inherited.insert(name, value);
            } else if !value.is_empty() {
                given.insert(text, RawVariable { value, line });
            } else if line.is_some() {
                given.remove(&text);
            }
        }
        let variables = Variables::check(&given, &mut faults);
        if !faults.is_empty() {
            let lines: Vec<String> = faults.iter().map(Fault::to_string).collect();
            return Err(Error::new(ErrorCode::Settings, lines.join("\n")));
        }
        Ok(Settings::resolve(variables, Environment { workspace, variables: inherited, ..Environment::default() }))
    }

    fn resolve(variables: Variables, environment: Environment) -> Settings {
        let folder = |name: &str| environment.variables.get(OsStr::new(name)).map(Path::new).filter(|it| it.has_root());
        let home = folder("HOME");
        let path = |text: &str| -> PathBuf {
            match text.strip_prefix("~/").zip(home) {
                Some((rest, home)) => home.join(rest),
                None => environment.workspace.join(text).components().collect(),
            }
        };
        let path_or = |text: Option<String>, default: &str| path(text.as_deref().unwrap_or(default));
        let config = folder("XDG_CONFIG_HOME").map(Path::to_owned).or_else(|| Some(home?.join(".config")));
        let cache = folder("XDG_CACHE_HOME").map(Path::to_owned).or_else(|| Some(home?.join(".cache")));
        let team = TeamSettings::new(&variables, path);
        let modules = variables.library_local_modules.unwrap_or_else(|| "library".into());
        let paths = |list: &str| list.split(',').map(str::trim).filter(|it| !it.is_empty()).map(path).collect();
        let command = |name: String| if name.contains('/') { path(&name).into() } else { name.into() };
        let state_path = path_or(variables.state_path, STATE_FOLDER);
        Settings {
            team,
            workspace: environment.workspace.clone(),
            state_path: state_path.clone(),
            url: variables.url.and_then(|url| url.parse().ok()),
            token: variables.token,
            public_url: variables.public_url.and_then(|url| url.parse().ok()),
            module_folders: paths(&modules),
            blueprints_folder: path_or(variables.project_blueprints_dir, "projects"),
            secret_path: path_or(variables.secret_path, "secrets"),
            identity_file: (variables.secret_identity_file.as_deref().map(path))
                .or_else(|| Some(config?.join("wirebay/identity.txt"))),
            passphrase: variables.secret_passphrase.map(SecretString::from),
            parallelism: variables.runner_parallelism.and_then(|count| count.parse().ok()).unwrap_or(32),
            plugin_cache: cache.map(|cache| cache.join("wirebay/plugins")),
            plugin_downloads: variables.plugin_downloads.as_deref() != Some("off"),
            environment: Environment {
                private: state_path,
                plugin_dirs: paths(&variables.plugin_dirs.unwrap_or_default()),
                commands: [("tofu", variables.tofu_bin), ("pulumi", variables.pulumi_bin)]
                    .into_iter()
                    .filter_map(|(tool, named)| Some((tool, command(named?))))
                    .collect(),
                ..environment
            },
        }
    }

    /// `token`, if `wirebay token create` made it.
    pub(crate) fn named_token(&self) -> Option<String> {
        self.token.clone().filter(|token| token.starts_with(crate::model::TOKEN_PREFIX))
    }

    /// Where tokens, keys and secrets are kept. `/proc` shows the process's environment as a file.
    pub(crate) fn private_paths(&self) -> Vec<PathBuf> {
        let token_file = self.team.vault.as_ref().and_then(|vault| vault.token_file.clone());
        let fixed =
            [self.state_path.clone(), self.secret_path.clone(), self.workspace.join(STATE_FOLDER), "/proc".into()];
        fixed.into_iter().chain(self.identity_file.clone()).chain(token_file).collect()
    }

    /// Makes `.wirebay/` if it is missing, with mode 0700 and its own `.gitignore`, and returns its path.
    pub(crate) fn private_dir(&self) -> Result<PathBuf, Error> {
        make_private(&self.state_path).map(|()| self.state_path.clone())
    }
}

fn find_workspace(path: &Path) -> Result<PathBuf, Error> {
    let cause = match fs::canonicalize(path) {
        Ok(folder) if folder.is_dir() => return Ok(folder),
        Ok(_) => "is not a folder".to_owned(),
        Err(error) if error.kind() == io::ErrorKind::NotFound => "does not exist".to_owned(),
        Err(error) => format!("cannot be opened: {error}"),
    };
    Err(Error::new(ErrorCode::Settings, format!("the workspace {} {cause}", path.display())))
}

impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Settings")
            .field("workspace", &self.workspace)
            .field("state_path", &self.state_path)
            .field("module_folders", &self.module_folders)
            .field("blueprints_folder", &self.blueprints_folder)
            .field("secret_path", &self.secret_path)
            .field("identity_file", &self.identity_file)
            .field("parallelism", &self.parallelism)
            .finish_non_exhaustive()
    }
}

/// A wrong setting, on a line of `.env` or else in the environment.
#[derive(Debug)]
struct Fault {
    line: Option<usize>,
    message: String,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            None => write!(f, "in the environment: {}", self.message),
            Some(0) => write!(f, ".env: {}", self.message),
            Some(line) => write!(f, ".env:{line}: {}", self.message),
        }
    }
}
