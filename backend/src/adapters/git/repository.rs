//! The bare repository that caches what has been fetched, and the `git` program that works on it.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    io::ErrorKind,
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use age::secrecy::ExposeSecret;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::Command;
use wirebay_runner::Environment;

use super::source::Source;
use crate::{
    Error, ErrorCode,
    util::files::{self, FolderLock},
};

const TIMEOUT: Duration = Duration::from_secs(120);

const FETCHED: &str = "refs/wirebay/fetched";

/// Removed from git's environment, because a git hook that runs Wirebay has them set to its own repository.
const REPOSITORY_VARIABLES: [&str; 8] = [
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_QUARANTINE_PATH",
    "GIT_NAMESPACE",
    "GIT_SHALLOW_FILE",
];

/// Every machine gets the same bytes, no hook runs, and no commit that is pinned is ever pruned.
const CONFIG: [&str; 7] = [
    "core.autocrlf=false",
    "core.eol=lf",
    "core.sparseCheckout=false",
    "core.fsmonitor=false",
    "core.hooksPath=/dev/null",
    "gc.auto=0",
    "maintenance.auto=false",
];

/// A credential helper that reads the environment, so that the credentials are in no command line and no file.
const HELPER: &str = r#"!f() { printf 'username=%s\npassword=%s\n' "$WIREBAY_GIT_USER" "$WIREBAY_GIT_PASSWORD"; }; f"#;

pub(super) struct Repository {
    pub(super) source: Source,
    folder: PathBuf,
    workspace: PathBuf,
    variables: BTreeMap<OsString, OsString>,
    pub(super) timeout: Duration,
}

impl Repository {
    pub(super) fn new(source: Source, folder: PathBuf, environment: &Environment) -> Repository {
        let (workspace, variables) = (environment.workspace.clone(), environment.variables.clone());
        Repository { source, folder, workspace, variables, timeout: TIMEOUT }
    }

    /// Fetches the ref, and returns its commit.
    pub(super) async fn resolve(&self) -> Result<String, Error> {
        let reference = &self.source.reference;
        let _lock = self.lock().await?;
        let is_short_id = reference.len() < 40 && reference.bytes().all(|byte| byte.is_ascii_hexdigit());
        let hint = if is_short_id { "; if it is a commit, give its full id" } else { "" };
        let failed = |cause| self.failure(&format!("fetch `{reference}`"), &format!("{cause}{hint}"));
        self.fetch(reference).await.map_err(failed)?;
        self.run(self.git().args(["rev-parse", "--verify", &format!("{FETCHED}^{{commit}}")])).await.map_err(failed)
    }

    /// Writes a commit's files into an empty folder. Fetches only if the cache lacks any of them.
    pub(super) async fn export(&self, commit: &str, into: &Path) -> Result<(), Error> {
        if !self.has(commit).await {
            let _lock = self.lock().await?;
            if let Err(cause) = self.fetch(commit).await {
                // Some servers let only refs be fetched, and not commits by their id.
                _ = self.fetch(&self.source.reference).await;
                if !self.has(commit).await {
                    let cause = format!("{cause}; if the commit is gone, `wirebay library fetch` moves the pin");
                    return Err(self.failure(&format!("fetch the pinned commit {commit:.12}"), &cause));
                }
            }
        }
        let mut git = self.git();
        git.env("GIT_WORK_TREE", into).env("GIT_INDEX_FILE", into.with_extension("index"));
        let done = self.run(git.args(["read-tree", "--reset", "-u", commit])).await;
        done.map(drop).map_err(|cause| self.failure(&format!("check out {commit:.12}"), &cause))
    }

    async fn has(&self, commit: &str) -> bool {
        self.run(self.git().args(["rev-list", "--objects", "--quiet", "--no-walk", commit, "--"])).await.is_ok()
    }

    async fn lock(&self) -> Result<FolderLock, Error> {
        let folder = self.folder.clone();
        files::blocking(move || FolderLock::acquire(&folder).map_err(|it| files::unavailable("lock", &folder, it)))
            .await
    }

    async fn fetch(&self, wanted: &str) -> Result<(), String> {
        self.run(self.git().args(["init", "--bare", "--quiet", "--template="])).await?;
        // We hold the folder's lock, so this file can only be left over from a git that was killed.
        _ = tokio::fs::remove_file(self.folder.join(format!("{FETCHED}.lock"))).await;
        let mut git = self.git();
        if let Some(login) = &self.source.login {
            // For this origin alone, so that no redirect takes the credentials along.
            let helper = format!("credential.{}.helper=", login.origin);
            git.env("WIREBAY_GIT_USER", login.user.expose_secret());
            if let Some(password) = &login.password {
                // The empty value turns the user's own helpers off, which would store the password.
                git.args(["-c", &helper]).env("WIREBAY_GIT_PASSWORD", password.expose_secret());
            }
            git.args(["-c", &format!("{helper}{HELPER}")]);
        }
        git.args(["fetch", "--quiet", "--force", "--no-tags", "--no-prune", "--no-recurse-submodules", "--"]);
        self.run(git.args([&self.source.url, &format!("{wanted}:{FETCHED}")])).await.map(drop)
    }

    fn git(&self) -> Command {
        let mut git = Command::new("git");
        git.env_clear()
            .envs(self.variables.iter().filter(|(name, _)| !REPOSITORY_VARIABLES.iter().any(|it| name == it)));
        git.env("GIT_DIR", &self.folder).envs([
            ("GIT_ALLOW_PROTOCOL", "file:git:http:https:ssh"),
            ("GIT_TERMINAL_PROMPT", "0"),
            ("GIT_ASKPASS", ""),
            ("GCM_INTERACTIVE", "never"),
            // However ssh is configured, it puts its questions to a program that declines, and not to the terminal.
            ("SSH_ASKPASS", "false"),
            ("SSH_ASKPASS_REQUIRE", "force"),
            ("LC_ALL", "C"),
        ]);
        git.args(CONFIG.iter().flat_map(|setting| ["-c", setting])).current_dir(&self.workspace);
        git.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
        git
    }

    /// Gives its standard output, or why it failed.
    async fn run(&self, git: &mut Command) -> Result<String, String> {
        let child = git.spawn().map_err(|error| match error.kind() {
            ErrorKind::NotFound => "the program `git` is not on PATH; install it".to_owned(),
            _ => format!("cannot start git: {error}"),
        })?;
        let mut group = ProcessGroupGuard(child.id().and_then(|id| Pid::from_raw(id as i32)));
        let output = tokio::time::timeout(self.timeout, child.wait_with_output()).await;
        let output = output.map_err(|_| format!("git did not finish within {:?}", self.timeout))?;
        group.0 = None;
        let output = output.map_err(|error| format!("cannot read what git says: {error}"))?;
        if output.status.success() {
            return Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned());
        }
        let stderr = self.source.masked(&String::from_utf8_lossy(&output.stderr));
        // After a blank line comes git's stock advice.
        let lines = stderr.trim().lines().take_while(|line| !line.is_empty()).take(10);
        let lines: Vec<_> = lines.map(|line| line.trim_start_matches("fatal: ").trim_end_matches(['.', ' '])).collect();
        Err(if lines.is_empty() { format!("git ended with {}", output.status) } else { lines.join("; ") })
    }

    fn failure(&self, action: &str, cause: &str) -> Error {
        Error::new(ErrorCode::Unavailable, format!("cannot {action} from the library at {}: {cause}", self.source.url))
    }
}

/// Kills git's process group when it is dropped.
struct ProcessGroupGuard(Option<Pid>);

impl Drop for ProcessGroupGuard {
    fn drop(&mut self) {
        if let Some(leader) = self.0 {
            _ = kill_process_group(leader, Signal::KILL);
        }
    }
}
