//! Secrets that are set on different git branches.

use std::{fs, path::PathBuf, process::Command};

use serde_json::{Value, json};

use crate::support::{Workspace, assert_has, files, wait_until};

const MODULE: &str = "components:
  my.keys:
    secrets: {x: {optional: true}, y: {optional: true}, z: {optional: true}}
    outputs: {all: {entity: any, value: '${{ [secrets.x, secrets.y, secrets.z] }}'}}
";

fn workspace() -> Workspace {
    let workspace = Workspace::empty();
    workspace.write("library/my/module.yaml", MODULE);
    workspace.write(".gitignore", ".wirebay/\nwirebay.lock\n");
    for project in ["p", "q"] {
        workspace.blueprint(project, &["a: {type: my.keys}", "b: {type: my.keys}"]);
    }
    workspace
}

/// Whether git succeeded.
fn git(workspace: &Workspace, line: &str) -> bool {
    let mut git = Command::new("git");
    git.args(["-c", "user.name=Test", "-c", "user.email=test@example.test"]).args(line.split(' '));
    git.envs([("GIT_CONFIG_GLOBAL", "/dev/null"), ("GIT_CONFIG_NOSYSTEM", "1")]).current_dir(workspace.path(""));
    git.output().unwrap().status.success()
}

fn commit(workspace: &Workspace) {
    assert!(git(workspace, "add -A") && git(workspace, "commit --allow-empty -m change"));
}

fn init(workspace: &Workspace) {
    assert!(git(workspace, "init -b main"));
    commit(workspace);
}

/// Each change is `PROJECT KEY NAME=VALUE`, with no value to unset it.
fn change(workspace: &Workspace, changes: &[&str]) {
    for (secret, value) in changes.iter().map(|change| change.split_once('=').unwrap()) {
        let verb = if value.is_empty() { "unset" } else { "set" };
        workspace.run_with_input(&format!("secret {verb} {secret}"), value).ok();
    }
}

/// Makes the changes on two branches, and returns whether they merge.
fn merges(workspace: &Workspace, ours: &[&str], theirs: &[&str]) -> bool {
    assert!(git(workspace, "checkout -B other"));
    change(workspace, theirs);
    commit(workspace);
    assert!(git(workspace, "checkout main"));
    change(workspace, ours);
    commit(workspace);
    git(workspace, "merge --no-edit other")
}

fn values(workspace: &Workspace, project: &str, key: &str) -> Value {
    workspace.run(&format!("update {project} --yes")).ok();
    workspace.run(&format!("outputs {project} {key} --show-secrets --json")).ok().json()["all"].take()
}

fn file_of(workspace: &Workspace, secret: &str) -> PathBuf {
    let is_it = |path: &PathBuf| path.file_name().unwrap().to_str().unwrap().starts_with(&format!("{secret}-"));
    files(&workspace.path("secrets/p")).into_keys().find(is_it).unwrap()
}

#[test]
fn first_secrets_neighbours_and_removals_merge_and_one_secret_set_twice_conflicts() {
    let workspace = workspace();
    init(&workspace);
    assert!(merges(&workspace, &["p a x=one"], &["p a y=two"]));
    assert!(merges(&workspace, &["p b x=three", "p a x=four"], &["p b y=five", "p a y=", "p a z=six"]));
    assert_eq!(values(&workspace, "p", "a"), json!(["four", null, "six"]));
    assert_eq!(values(&workspace, "p", "b"), json!(["three", "five", null]));
    assert!(!merges(&workspace, &["p a x=ours"], &["p a x=theirs"]));
    assert_has(&workspace.run("update p --yes").exits(2).stderr, &["secrets/p/a.x-", "damaged"]);
}

#[test]
fn two_branches_that_both_leave_the_single_file_merge_and_lose_nothing() {
    let workspace = workspace();
    change(&workspace, &["p a x=old-x", "p a y=old-y", "p a z=old-z"]);
    let whole = workspace.read("secrets/p.age");
    init(&workspace);
    assert!(merges(&workspace, &["p a x=new-x"], &["p a y=", "q a x=of-q"]));
    assert_eq!((workspace.exists("secrets/p.age"), workspace.read("secrets/p/base.age")), (false, whole));
    let expected = json!(["new-x", null, "old-z"]);
    assert_eq!((values(&workspace, "p", "a"), &values(&workspace, "q", "a")[0]), (expected.clone(), &json!("of-q")));

    workspace.run("state export p -o export.json").ok();
    workspace.run("state import export.json --as copy").ok();
    assert_eq!(workspace.run("secret list copy a --json").ok().json(), json!(["x", "z"]));
    assert_eq!(values(&workspace, "copy", "a"), expected);

    let identity = workspace.config_home().join("wirebay/identity.txt");
    fs::copy(&identity, workspace.path("old.txt")).unwrap();
    workspace.run("identity rotate").ok();
    assert_eq!((values(&workspace, "p", "a"), files(&workspace.path("secrets/p")).len()), (expected, 2));
    let open = |identity: PathBuf| {
        Command::new("age").args(["-d", "-i"]).arg(identity).arg(file_of(&workspace, "a.z")).output().unwrap().stdout
    };
    let document: Value = serde_json::from_slice(&open(identity)).unwrap();
    assert_eq!(document, json!({"version": 1, "instances": {"a": {"z": "old-z"}}}));
    assert!(open(workspace.path("old.txt")).is_empty());
}

#[test]
fn a_secrets_file_of_the_first_release_opens_whole_after_a_change_in_git() {
    let identity = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/fixtures/0.1.0/test-identity.txt");
    let workspace =
        Workspace::copy_of("tests/fixtures/0.1.0/workspace").with_env("WIREBAY_SECRET_IDENTITY_FILE", identity);
    let state = || workspace.run("status site --json").ok().json()["instances"]["login"].take();
    let before = state();
    workspace.write("library/my/module.yaml", MODULE);
    let blueprint = workspace.read("projects/site.yaml");
    workspace.write("projects/site.yaml", blueprint.replacen("instances:\n", "instances:\n  a: {type: my.keys}\n", 1));
    assert!(git(&workspace, "init -b main"));
    change(&workspace, &["site a x=new"]);
    assert!(workspace.exists("secrets/site/base.age"));
    assert_eq!(workspace.run("secret list site login --json").ok().json(), json!(["password"]));
    assert_eq!(state(), before);
}

#[test]
fn a_file_that_is_damaged_or_stands_in_for_another_is_an_error_and_is_not_overwritten() {
    let workspace = workspace();
    init(&workspace);
    change(&workspace, &["p a x=value-of-x", "p a y=value-of-y"]);
    let (x, y) = (file_of(&workspace, "a.x"), fs::read(file_of(&workspace, "a.y")).unwrap());
    for (content, cause) in [(&y[..], "the one secret that it is named for"), (&y[..y.len() / 2], "damaged")] {
        fs::write(&x, content).unwrap();
        let before = files(&workspace.path("secrets"));
        let refused = workspace.run_with_input("secret set p a x", "new").exits(2).stderr;
        assert_has(&refused, &["secrets/p/a.x-", cause]);
        assert!(!refused.contains("value-of") && files(&workspace.path("secrets")) == before);
    }
}

#[test]
fn a_server_follows_a_merge_and_deletes_every_file_with_the_project() {
    let workspace = workspace();
    init(&workspace);
    assert!(git(&workspace, "checkout -b other"));
    change(&workspace, &["p a x=one"]);
    commit(&workspace);
    assert!(git(&workspace, "checkout main"));
    workspace.run("update p --yes").ok();
    let server = workspace.serve();
    let outdated = || server.state("p")["instances"]["a"]["outdated"].take();
    assert_eq!(outdated(), json!([]));
    assert!(git(&workspace, "merge other"));
    wait_until("the merged secret", || outdated()[0]["kind"] == "secret_changed");
    workspace.run("destroy p --all --yes").ok();
    server.delete("/projects/p").json(204);
    assert!(files(&workspace.path("secrets")).is_empty());
}
