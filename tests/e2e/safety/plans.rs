//! A plan changes nothing, and what was reviewed is what runs.

use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::{Value, json};

use super::{files, lab};
use crate::support::{Lab, assert_has};

fn actions(steps: &Value) -> Vec<&str> {
    steps.as_array().unwrap().iter().map(|step| step["action"].as_str().unwrap()).collect()
}

fn reviewed(lab: &Lab, rest: &str) -> String {
    format!("update --plan-id {}", lab.plan(rest)["id"].as_str().unwrap())
}

#[test]
fn a_first_plan_shows_creates_with_unknowns_through_every_wire_and_writes_nothing() {
    let mut lab = lab("a -> b");
    lab.set("relay", json!({"type": "rig.relay", "inputs": {"after": "b.token"}}));
    lab.set("z", json!({"inputs": {"after": "relay.token"}}));
    lab.set("generated", json!({"type": "rig.generated"}));
    let plan = lab.plan("z");
    assert_eq!(actions(&plan["steps"]), ["create"; 4]);
    for step in [1, 3] {
        let changes = plan["steps"][step]["resources"][0]["changes"].as_array().unwrap();
        let after = changes.iter().find(|change| change["path"] == "env.AFTER").unwrap();
        assert_eq!(after["after"], json!({"$unknown": true}));
    }
    assert_has(&lab.run("plan p --exit-code").exits(3).stdout, &["(known after apply)"]);
    assert!(["world", "trace.log", "secrets"].iter().all(|path| !lab.exists(path)));
    assert!(lab.statuses().iter().all(|status| status.ends_with("not_created")));
    assert_eq!(lab.run("history p --json").ok().json()["operations"], json!([]));
}

#[test]
fn a_plan_of_a_deployed_project_changes_no_state_secret_or_object() {
    let mut lab = Lab::deployed("a -> b");
    lab.set("a", json!({"args": {"text": "new"}}));
    lab.set("generated", json!({"type": "rig.generated"}));
    lab.remove("world/b");
    // SQLite may move its log into its main file at any close, so state is compared by what it says.
    let look = || {
        let mut files = files(&lab.path(".."));
        files.retain(|path, _| !path.to_string_lossy().contains("state.db"));
        (files, ["status p --json", "history p --json", "outputs p a --json"].map(|line| lab.run(line).ok().json()))
    };
    let before = look();
    for rest in ["", "--refresh", "--type destroy --all", "--type recreate a", "--type refresh"] {
        lab.plan(rest);
    }
    assert_eq!(look(), before);
}

#[test]
fn what_hangs_on_an_unknown_is_deferred_and_a_reviewed_run_deletes_nothing_of_it() {
    let mut lab = lab("");
    lab.set("a", json!({"args": {"text": "x-y"}}));
    lab.set("b", json!({"type": "trial.hanging", "inputs": {"after": "a.token"}}));
    lab.deploy();
    lab.set("a", json!({"args": {"text": "y"}}));
    assert_eq!(actions(&lab.plan("")["steps"][1]["resources"]), ["deferred"; 2]);

    assert_has(&lab.operate(&reviewed(&lab, "")).exits(1).stdout, &["plan"]);
    assert!(lab.exists("out/x") && lab.exists("out/maybe"));
    assert_eq!(actions(&lab.plan("")["steps"][0]["resources"]), ["destroy"; 2]);
    lab.operate(&reviewed(&lab, "")).ok();
    assert_eq!(["out/x", "out/maybe", "out/y"].map(|path| lab.exists(path)), [false, false, true]);
}

#[test]
fn a_plan_id_holds_in_the_next_process_and_after_a_card_has_moved() {
    let mut lab = lab("a -> b");
    lab.set("generated", json!({"type": "rig.generated"}));
    for text in ["first", "second"] {
        lab.set("a", json!({"args": {"text": text}}));
        let update = reviewed(&lab, "");
        lab.set("a", json!({"name": text, "position": {"x": text.len(), "y": 7}}));
        lab.operate(&update).ok();
    }
    assert_eq!(lab.writes(), ["create a", "create b", "update a", "update b"]);
}

#[test]
fn a_plan_id_is_refused_once_anything_that_it_was_made_from_has_changed() {
    let mut lab = lab("a, other");
    lab.set("source", json!({"type": "trial.source"}));
    lab.run_with_input("secret set p source key", "first").ok();
    lab.deploy();
    lab.set("a", json!({"args": {"text": "reviewed"}}));
    let module = "library/lab/module.yaml";
    let changes: [&dyn Fn(&mut Lab); 4] = [
        &|lab| lab.set("a", json!({"args": {"text": "unreviewed"}})),
        &|lab| _ = lab.run_with_input("secret set p source key", "second").ok(),
        &|lab| lab.write(module, lab.read(module).replace("told to fail", "asked to fail")),
        &|lab| _ = lab.run("forget p other --yes").ok(),
    ];
    for change in changes {
        let update = reviewed(&lab, "");
        change(&mut lab);
        assert_eq!(lab.operate(&update).exits(2).json()["code"], "stale_plan");
    }
    for request in ["a", "--prune", "--adopt", "--force"] {
        assert_eq!(lab.operate(&format!("{} {request}", reviewed(&lab, ""))).exits(2).json()["code"], "stale_plan");
    }
    let destroy = json!({"type": "destroy", "instanceIds": ["a"], "planId": lab.plan("a")["id"]});
    lab.serve().post("/projects/p/operations", destroy).problem(409, "stale_plan");
    assert_eq!(lab.writes(), [""; 0]);
}

#[test]
fn drift_of_a_file_is_shown_field_by_field_and_repaired() {
    let mut lab = lab("");
    lab.set("a", json!({"type": "rig.file", "args": {"path": "file", "content": "ours"}}));
    lab.deploy();
    fs::write(lab.path("file"), "theirs").unwrap();
    fs::set_permissions(lab.path("file"), fs::Permissions::from_mode(0o666)).unwrap();
    assert_has(&lab.run("refresh p").ok().stdout, &["content", "mode", "0644", "0666"]);
    let reason = lab.states()["a"]["outdated"][0].take();
    let changes = reason["changes"].as_array().unwrap();
    assert!(changes.contains(&json!({"path": "mode", "before": "0644", "after": "0666"})), "{reason}");
    assert!(changes.iter().any(|change| change["path"] == "content" && change["before"] == "ours"), "{reason}");
    assert_eq!(lab.read("file"), "theirs");

    lab.operate("update").ok();
    let mode = fs::metadata(lab.path("file")).unwrap().permissions().mode() & 0o777;
    assert_eq!((lab.read("file").as_str(), mode), ("ours", 0o644));
    assert_eq!(lab.plan("--refresh")["steps"], json!([]));
}
