//! The commit that an operation comes from, who launched it, and `--allow-older`.

use std::process::Command;

use serde_json::json;

use super::*;
use crate::support::{Process, assert_has};

fn git(workspace: &Workspace, day: u8, line: &str) -> String {
    let date = format!("2024-05-{day:02}T12:00:00Z");
    let mut git = Command::new("git");
    git.args(["-c", "user.name=Ada", "-c", "user.email=ada@example.com"]).args(line.split(' '));
    git.envs([("GIT_COMMITTER_DATE", &*date), ("GIT_CONFIG_GLOBAL", "/dev/null")]).current_dir(workspace.path(""));
    Process::start(git, "").wait().ok().stdout.trim().to_owned()
}

/// Commits `app` with this text on that day, and returns the commit.
fn commit(workspace: &Workspace, day: u8, text: &str) -> String {
    declare(workspace, &[step("app", text)]);
    workspace.write(".gitignore", ".wirebay\nwirebay.lock\nworld\nout\ntrace.log\n");
    for line in ["init --quiet", "add --all", "commit --quiet --allow-empty --message release"] {
        git(workspace, day, line);
    }
    git(workspace, day, "rev-parse HEAD")
}

/// Updates with only these variables beside those of the workspace, whatever runs the tests.
fn update_with(workspace: &Workspace, variables: &[(&str, &str)]) -> Value {
    let mut command = workspace.command("update p --yes --json");
    let own: Vec<_> = command.get_envs().filter_map(|(name, it)| Some((name.to_owned(), it?.to_owned()))).collect();
    command.env_clear().envs(own).env("PATH", std::env::var_os("PATH").unwrap()).envs(variables.iter().copied());
    Process::start(command, "").wait().ok().json()
}

#[test]
fn without_a_server_who_is_the_ci_job_the_git_author_or_the_user() {
    let lab = lab();
    declare(&lab, &[step("app", "v1")]);
    let who = |variables: &[(&str, &str)]| update_with(&lab, variables)["launchedBy"].as_str().unwrap().to_owned();
    assert_eq!(who(&[("USER", "grace")]), "grace");
    assert!(!who(&[]).starts_with("uid"));

    commit(&lab, 1, "v1");
    assert_eq!(who(&[("USER", "grace")]), "Ada");
    git(&lab, 1, "config --local user.name Lin");
    assert_eq!(who(&[("USER", "grace")]), "Lin");
    let github = [("GITHUB_ACTIONS", "true"), ("GITHUB_RUN_ID", "7"), ("GITHUB_ACTOR", "ada")];
    assert_eq!(who(&github), "GitHub Actions run 7 (ada)");
    assert_eq!(who(&[&github[..], &[("FORGEJO_ACTIONS", "true")]].concat()), "Forgejo Actions run 7 (ada)");
    assert_eq!(who(&[("GITLAB_CI", "true"), ("CI_JOB_ID", "9")]), "GitLab CI job 9");
}

#[test]
fn an_operation_has_its_commit_if_git_can_tell() {
    let lab = lab();
    declare(&lab, &["app: {type: lab.note}"]);
    assert_eq!(update_with(&lab, &[]).get("source"), None);
    git(&lab, 1, "init --quiet");
    assert_eq!(update_with(&lab, &[]).get("source"), None);

    let first = commit(&lab, 1, "v1");
    lab.operate("destroy --all").ok();
    let source = json!({"commit": first, "dirty": false, "committedAt": "2024-05-01T12:00:00Z"});
    assert_eq!(update_with(&lab, &[])["source"], source);
    assert_eq!(update_with(&lab, &[("PATH", "/nowhere")]).get("source"), None);
    declare(&lab, &[step("app", "v2")]);
    assert_eq!(update_with(&lab, &[])["source"]["dirty"], true);
    for line in ["history p", "history p --diff"] {
        assert_has(&lab.run(line).ok().stdout, &[&format!("{} (dirty)", &first[..8]), "Ada"]);
    }
}

#[test]
fn an_update_from_an_older_commit_needs_leave_and_nothing_else_lowers_the_bar() {
    let lab = lab();
    let old = commit(&lab, 1, "v1");
    lab.operate("update").ok();
    let new = commit(&lab, 2, "v2");
    lab.operate("update").ok();
    git(&lab, 3, &format!("checkout --quiet {old}"));

    let plan = lab.plan("");
    assert_eq!(plan["olderCommit"], true);
    assert_has(&plan["notes"].to_string(), &[&old[..8], &new[..8], "--allow-older"]);
    lab.operate("refresh").ok();
    lab.operate("rollback").ok();
    for line in ["update", "recreate app"] {
        assert_has(&lab.operate(line).exits(2).stderr, &["is older than", "--allow-older"]);
    }
    assert_eq!(operations(&lab).len(), 4);

    // A plan's id holds with the flag and without it.
    let plan = lab.plan("");
    lab.operate(&format!("update --allow-older --plan-id {}", id(&plan))).ok();
    lab.operate("update").ok();
}

#[test]
fn a_rollback_from_an_older_commit_needs_leave_if_it_would_take_modules_from_there() {
    let lab = lab();
    commit(&lab, 2, "v1");
    lab.operate("update").ok();
    release(&lab, &[step("app", "v2")]);
    lab.write("library/lab/module.yaml", lab.read("library/lab/module.yaml").replace("told to fail", "asked to fail"));
    commit(&lab, 1, "v2");
    assert_has(&lab.operate("rollback").exits(2).stderr, &["--allow-older"]);
    assert_has(&blueprint(&lab), &["v2"]);
    lab.operate("rollback --allow-older").ok();
    assert_eq!(deployed(&lab, "app"), "v1");
}

#[test]
fn through_a_server_the_commit_is_the_checkouts_or_else_the_servers() {
    let served = Workspace::lab();
    let servers = commit(&served, 1, "v1");
    let server = served.serve();
    let client = |it: Workspace| it.with_env("WIREBAY_URL", &server.url).with_env("WIREBAY_TOKEN", &server.token);
    let (bare, checkout) = (client(Workspace::empty()), client(Workspace::lab()));
    assert_eq!(bare.run("update p --yes --json").ok().json()["source"]["commit"], servers);
    let newer = commit(&checkout, 2, "v1");
    assert_eq!(checkout.run("update p --yes --json").ok().json()["source"]["commit"], newer);

    let launch = |body| server.post("/projects/p/operations", body);
    assert_has(&launch(json!({"type": "update"})).problem(422, "refused"), &[&servers[..8], &newer[..8], "allowOlder"]);
    let source = json!({"commit": "not a commit", "committedAt": "2030-01-01T00:00:00Z"});
    assert_has(&launch(json!({"type": "update", "source": source})).problem(422, "invalid"), &["commit"]);
    assert_eq!(server.operate("p", json!({"type": "update", "options": {"allowOlder": true}}))["status"], "succeeded");

    for workspace in [&served, &checkout] {
        declare(workspace, &[step("app", "v2")]);
    }
    checkout.run("update p --yes").ok();
    assert_has(&checkout.run("rollback p --yes").ok().stdout, &["`wirebay pull p`"]);
    checkout.run("pull p --yes").ok();
    assert_has(&blueprint(&checkout), &["text: v1"]);
}

#[test]
fn a_push_from_an_older_commit_is_refused_and_leaves_out_what_the_token_cannot_see() {
    let served = Workspace::lab();
    declare(&served, &[step("app", "v1")]);
    let server = served.serve();
    let token = server.post("/tokens", json!({"name": "ci", "roles": {"p": "operator"}})).json(201);
    let client = || {
        Workspace::lab()
            .with_env("WIREBAY_URL", &server.url)
            .with_env("WIREBAY_TOKEN", token["secret"].as_str().unwrap())
    };
    let (new, old) = (client(), client());
    commit(&new, 3, "v3");
    assert_has(&new.run("push --yes").ok().stdout, &["diamond is left out", "Pushed p"]);
    new.run("update p --yes").ok();
    commit(&old, 2, "v2");
    assert_has(&old.run("push --yes").exits(2).stderr, &["is older than", "--allow-older"]);
    assert_has(&blueprint(&served), &["v3"]);
    old.run("push --yes --allow-older").ok();
    assert_has(&blueprint(&served), &["v2"]);
}
