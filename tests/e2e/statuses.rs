//! What `status` and `history` say is true, and claims no more than is known.

use serde_json::json;

use crate::{
    support::{Lab, assert_has, wait_until},
    vault,
};

#[test]
fn with_secrets_locked_only_a_unit_that_takes_one_may_be_outdated() {
    let lab = vault::workspace().with_env("WIREBAY_SECRET_PASSPHRASE", "open sesame");
    let pair =
        "version: 1\ncomponents:\n  pair.db:\n    instances:\n      db: {type: vault.account, args: {port: 1}}\n";
    lab.write("library/pair/module.yaml", pair);
    let write = |port: u16| {
        let edited = format!("edited: {{type: vault.account, args: {{port: {port}}}}}");
        lab.blueprint("vault", &[&edited, "pair: {type: pair.db}", "plain: {type: lab.step}"]);
    };
    write(1);
    for key in ["edited", "pair.db"] {
        lab.run_with_input(&format!("secret set vault {key} password"), "first").ok();
    }
    lab.run("update vault --yes").ok();
    assert!(!lab.run("status vault").ok().stdout.contains("outdated"));
    lab.run_with_input("secret set vault pair.db password", "second").ok();
    write(2);

    let lab = lab.with_env("WIREBAY_SECRET_PASSPHRASE", "");
    let states = lab.run("status vault --json").ok().json()["instances"].take();
    let unsure = ["edited", "pair", "pair.db", "plain"].map(|key| states[key]["mayBeOutdated"] == true);
    assert_eq!(unsure, [false, true, true, false]);
    assert_eq!(states["edited"]["outdated"][0]["kind"], "arg_changed");
    assert_has(&lab.run("status vault").ok().stdout, &["may be outdated: its secrets cannot be opened"]);
}

#[test]
fn a_composite_names_the_child_that_has_drifted() {
    let mut lab = Lab::new("");
    lab.set("fan", json!({"type": "lab.fan", "args": {"names": ["red"]}}));
    lab.deploy();
    lab.write("world/fan.hub", "tampered\n");
    lab.operate("refresh").ok();
    assert_eq!(lab.outdated("fan"), ["child_outdated", "child_drifted"]);
    assert_has(&lab.run("status p").ok().stdout, &["fan.hub has drifted"]);
    lab.operate("update").ok();
    assert_eq!(lab.outdated("fan"), [""; 0]);
}

#[test]
fn history_tells_drift_and_destroys_from_other_changes() {
    let lab = Lab::deployed("a, b");
    let latest = |line: &str| {
        lab.operate(line).ok();
        let history = lab.run("history p").ok().stdout;
        history.lines().nth(1).unwrap().rsplit("  ").next().unwrap().to_owned()
    };
    let applied = lab.read("world/a");
    lab.write("world/a", "tampered\n");
    assert_eq!(latest("refresh"), "1 drifted, 1 unchanged");
    assert_eq!(latest("refresh"), "1 drifted, 1 unchanged");
    lab.write("world/a", applied);
    assert_eq!(latest("refresh"), "1 refreshed, 1 unchanged");
    assert_eq!(latest("recreate a"), "1 changed");
    lab.blueprint("p", &["a: {type: lab.step, args: {text: new}}"]);
    assert_eq!(latest("update --prune"), "1 destroyed, 1 changed");
    assert_eq!(latest("destroy --all"), "1 destroyed");
}

#[test]
fn an_operation_that_was_asked_to_cancel_no_longer_reads_as_running() {
    let lab = Lab::new("a");
    lab.write("faults/hold-a", "");
    let server = lab.serve();
    let id = server.launch("p", json!({"type": "update"}));
    wait_until("the write to begin", || lab.exists("world/a"));
    assert_has(&lab.run("status p").ok().stdout, &["is running."]);
    server.post(&format!("/projects/p/operations/{id}/cancel"), json!({}));
    for command in ["status p", "history p"] {
        assert_has(&lab.run(command).ok().stdout, &["being cancelled"]);
    }
    lab.remove("faults/hold-a");
    assert_eq!(server.finished("p", &id)["status"], "cancelled");
}

#[test]
fn history_from_before_there_were_effects_still_tells_drift_and_destroys() {
    let lab = Lab::deployed("a");
    lab.write("world/a", "tampered\n");
    lab.operate("refresh").ok();
    lab.operate("destroy --all").ok();
    lab.run("state export -o all.json").ok();
    let export = lab.read("all.json");
    assert_eq!(export.matches("\"effect\"").count(), 2);
    lab.write("all.json", export.replace("\"effect\"", "\"unread\""));
    lab.run("state import all.json --replace").ok();
    assert_has(&lab.run("history p").ok().stdout, &["1 drifted", "1 destroyed"]);
}
