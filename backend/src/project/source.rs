//! The commit that an operation comes from, who launches it, and the guard against an older commit.

use std::{process::Stdio, time::Duration};

use jiff::Timestamp;
use tokio::process::Command;
use wirebay_runner::Environment;

use crate::{
    ledger::Ledger,
    model::{Caller, GitSource, OperationRequest, OperationType},
    util::local_user::{ci_job, variable},
};

const TIMEOUT: Duration = Duration::from_secs(10);

/// What git prints in the workspace. `None` if it fails or is not installed, or if no folder from there up has a `.git`.
async fn git(environment: &Environment, args: &[&str]) -> Option<String> {
    let workspace = environment.workspace.canonicalize().ok()?;
    workspace.ancestors().find(|folder| folder.join(".git").exists())?;
    let mut command = Command::new("git");
    command.args(["--no-optional-locks", "-c", "core.fsmonitor=false"]).args(args).current_dir(workspace);
    command.env_clear().envs(&environment.variables).stdin(Stdio::null()).kill_on_drop(true);
    // A git hook that runs Wirebay has these set, relative to another folder.
    command.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE").env_remove("GIT_INDEX_FILE");
    let output = tokio::time::timeout(TIMEOUT, command.output()).await.ok()?.ok()?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    if complaint.contains("safe.directory") {
        tracing::warn!("the workspace's commit is not known: {}", complaint.trim());
    }
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

async fn of_head(environment: &Environment, format: &str) -> Option<String> {
    git(environment, &["log", "-1", "--no-show-signature", &format!("--format={format}"), "HEAD", "--"]).await
}

/// `None` if the workspace is not in git. Only changes inside the workspace make it dirty.
pub(crate) async fn git_source(environment: &Environment) -> Option<GitSource> {
    let status = ["status", "--porcelain", "--untracked-files=normal", "--no-renames", "--", "."];
    let (head, status) = tokio::join!(of_head(environment, "%H %ct"), git(environment, &status));
    let (commit, seconds) = head.as_deref()?.split_once(' ')?;
    let committed_at = Timestamp::from_second(seconds.parse().ok()?).ok()?;
    Some(GitSource { commit: commit.to_owned(), dirty: status.is_none_or(|it| !it.is_empty()), committed_at })
}

/// Who history says launched an operation. Without a server, that is the CI job, the git author, or else the user.
pub(crate) async fn launcher(environment: &Environment, caller: &Caller) -> String {
    if matches!(caller, Caller::LocalUser { .. }) && ci_job(environment).is_none() {
        let (configured, of_commit) =
            tokio::join!(git(environment, &["config", "user.name"]), of_head(environment, "%an"));
        let given = variable(environment, "GIT_AUTHOR_NAME").map(str::to_owned);
        if let Some(author) = [given, configured, of_commit].into_iter().flatten().find(|name| !name.is_empty()) {
            return author;
        }
    }
    caller.name().to_owned()
}

/// Says so if the request would deploy from an older commit than the last deployed one.
pub(super) fn older_commit(project: &str, request: &OperationRequest, ledger: &Ledger) -> Option<String> {
    let (ours, deployed) = (request.source.as_ref()?, ledger.deployed_source()?);
    let deploys = matches!(request.kind, OperationType::Update | OperationType::Recreate);
    deploys.then(|| say_if_older(project, ours, deployed)).flatten()
}

/// Says so if `ours` is older than the commit that the project was last `deployed` from.
pub(crate) fn say_if_older(project: &str, ours: &GitSource, deployed: &GitSource) -> Option<String> {
    let [ours_named, deployed_named] =
        [ours, deployed].map(|it| format!("{} of {}", it.short(), it.committed_at.strftime("%F %T UTC")));
    (ours.committed_at < deployed.committed_at && ours.commit != deployed.commit).then(|| {
        format!("the commit {ours_named} is older than {deployed_named}, which {project} was last deployed from")
    })
}
