//! An earlier version's workspace opens whole, and its interrupted operation can be finished.

use std::fs;

use serde_json::{Value, json};

use super::Fixture;
use crate::support::{Workspace, assert_has, each};

fn open(fixture: &Fixture) -> Workspace {
    let workspace = Workspace::copy_of(&format!("tests/fixtures/{}/workspace", fixture.version)).with_plugins();
    let config = workspace.config_home().join("wirebay");
    fs::create_dir_all(&config).unwrap();
    fs::copy(fixture.folder.join("test-identity.txt"), config.join("identity.txt")).unwrap();
    workspace
}

/// A later version may add fields.
fn holds(now: &Value, then: &Value) -> bool {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => {
            then.iter().all(|(name, then)| now.get(name).is_some_and(|now| holds(now, then)))
        }
        (Value::Array(now), Value::Array(then)) => {
            now.len() == then.len() && now.iter().zip(then).all(|(now, then)| holds(now, then))
        }
        _ => now == then,
    }
}

fn assert_program_keeps_its_state(fixture: &Fixture, workspace: &Workspace) {
    let json = |line: &str| workspace.run(&format!("{line} --json")).ok().json();
    assert_eq!(each(&json("status program")["instances"], "status"), ["page created"]);
    workspace.run("plan program --refresh --exit-code").ok();

    // The module's id is random, so it stays only if the tool gets its old state.
    workspace.write("projects/program.yaml", workspace.read("projects/program.yaml").replace("first", "second"));
    assert_eq!(each(&json("update program --yes")["units"], "outcome"), ["page changed"]);
    assert_eq!(json("outputs program page"), fixture.json("program-outputs.json"));
    workspace.run("destroy program --all --yes").ok();
}

/// The recreate of `base` has destroyed it and `top`, and was killed in the create of `base`.
fn assert_recreate_is_finished(workspace: &Workspace) {
    let json = |line: &str| workspace.run(&format!("{line} --json")).ok().json();
    let statuses = || each(&json("status recreated")["instances"], "status");
    assert_eq!(statuses(), ["base error", "seed created", "top not_created"]);

    // Running it again goes on from there, and destroys nothing a second time.
    workspace.run("recreate recreated base --yes").ok();
    assert_eq!(workspace.trace(), ["create top"]);
    assert_eq!(statuses(), ["base created", "seed created", "top created"]);
    workspace.run("destroy recreated --all --yes").ok();
    fs::remove_file(workspace.path("trace.log")).unwrap();
}

fn assert_whole_and_finish(fixture: &Fixture, workspace: &Workspace) {
    let json = |line: &str| workspace.run(&format!("{line} --json")).ok().json();
    assert_eq!(json("validate"), json!([]));
    assert_eq!(json("state check"), json!([]));
    assert_program_keeps_its_state(fixture, workspace);
    assert_recreate_is_finished(workspace);
    assert_eq!(json("secret list site login"), json!(["password"]));
    assert_eq!(json("outputs site login --show-secrets"), fixture.json("outputs.json"));
    let history = json("history site");
    assert!(holds(&history, &fixture.json("history.json")), "{history:#}");
    assert_eq!(history["operations"][0]["status"], "interrupted");
    let earlier = history["operations"][1]["id"].as_str().unwrap();
    assert_has(&workspace.run(&format!("logs site --operation {earlier}")).ok().stdout, &["making pair.half.left"]);
    assert_has(&workspace.run("logs site pair").ok().stdout, &["making pair.half.left"]);
    assert_eq!(
        each(&json("status site")["instances"], "status"),
        [
            "cut error",
            "last not_created",
            "login created",
            "pair created",
            "pair.half.left created",
            "pair.half.right created"
        ]
    );

    // The write in doubt is found and not made twice, and an upgrade outdates nothing.
    assert_eq!(
        each(&json("update site --yes")["units"], "outcome"),
        ["cut changed", "last changed", "login unchanged", "pair.half.left unchanged", "pair.half.right unchanged"]
    );
    assert_eq!(workspace.trace(), ["create last"]);
    workspace.run("plan site --refresh --exit-code").ok();

    // Running it again takes the password from the secrets file, and the salt and the id from state.
    workspace.run("update site login --force --yes").ok();
    assert_eq!(json("outputs site login --show-secrets"), fixture.json("outputs.json"));

    workspace.run("destroy site --all --yes").ok();
    assert_eq!(fs::read_dir(workspace.path("world")).unwrap().count(), 0);

    // Plugins take their recorded states back, and the old half of a replacement is still known.
    let (new, user) = (workspace.read("notes/new"), workspace.read("notes/user"));
    assert!(workspace.path("notes/old").exists());
    assert_eq!(each(&json("update notes --refresh --yes")["units"], "outcome"), ["first changed", "second changed"]);
    assert_eq!((workspace.read("notes/new"), workspace.read("notes/user")), (new, user.replace("old", "new")));
    workspace.run("destroy notes --all --yes").ok();
    assert_eq!(fs::read_dir(workspace.path("notes")).unwrap().count(), 0);
}

#[test]
fn each_version_s_workspace_opens_and_its_interrupted_operation_is_finished() {
    for fixture in Fixture::all() {
        assert_whole_and_finish(&fixture, &open(&fixture));
    }
}

#[test]
fn each_version_s_export_brings_back_the_same() {
    for fixture in Fixture::all() {
        let workspace = open(&fixture);
        for folder in [".wirebay", "projects", "secrets"] {
            fs::remove_dir_all(workspace.path(folder)).unwrap();
        }
        workspace.write("export.json", fs::read(fixture.folder.join("export.json")).unwrap());
        workspace.run("state import export.json").ok();
        assert_whole_and_finish(&fixture, &workspace);
    }
}

#[test]
fn what_each_version_applied_is_the_first_target_of_a_rollback() {
    for fixture in Fixture::all() {
        let workspace = open(&fixture);
        let first = workspace.read("projects/program.yaml");
        assert_has(&workspace.run("rollback program --yes").exits(2).stderr, &["no success from before"]);
        workspace.write("projects/program.yaml", first.replace("first", "second"));
        workspace.run("update program --yes").ok();
        let back = workspace.run("rollback program --yes --json").ok().json();
        assert_eq!(
            back["units"]["page"]["changes"],
            json!([{"path": "args.title", "before": "second", "after": "first"}])
        );
        assert_eq!(workspace.read("projects/program.yaml"), first);

        let history = workspace.run("history site --json").ok().json();
        let early = history["operations"][1]["id"].as_str().unwrap();
        assert_has(&workspace.run(&format!("rollback site --to {early} --yes")).exits(2).stderr, &["was not kept"]);
    }
}
