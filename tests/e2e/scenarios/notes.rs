//! What a plan and an update say, so that nobody takes green for more than it is.

use std::fs;

use serde_json::json;

use crate::support::{Lab, Workspace, assert_has};

#[test]
fn only_a_lock_file_from_elsewhere_says_that_state_may_be_missing_and_recover_lists_what_is_new() {
    let mut lab = Lab::new("");
    lab.set("note", json!({"type": "lab.note"}));
    lab.set("login", json!({"type": "rig.generated"}));
    assert!(lab.plan("")["notes"].is_null());
    assert!(lab.operate("update").ok().json()["notes"].is_null());

    fs::remove_dir_all(lab.path(".wirebay")).unwrap();
    assert_has(&lab.plan("")["notes"].to_string(), &["state may be missing"]);
    let said = lab.run("update p --recover --yes").ok().stdout;
    assert_has(&said, &["state may be missing", "made anew: id of note, the secret `password` of login."]);
    // The plan says it, and the closing notes do not.
    assert!(said.matches("state may be missing").count() == 1 && !said.contains("`--recover`"), "{said}");
}

#[test]
fn settings_that_a_plugin_refuses_would_fail_whatever_comes_before() {
    let lab = Workspace::lab().with_plugins();
    lab.run("plugin add hashicorp/tls").ok();
    lab.blueprint(
        "p",
        &["a: {type: lab.step}", "key: {type: tls.tls_private_key, args: {algorithm: ROT13}, dependsOn: [a]}"],
    );
    assert_has(&lab.run("plan p key").exits(1).stdout, &["would fail", "ROT13"]);
}

#[test]
fn the_plan_of_an_adoption_names_the_object() {
    let mut lab = Lab::with_test_provider();
    lab.set_object("a", "world_numbered", json!({}));
    lab.deploy();
    let id = lab.world().object("a").id;
    lab.run("forget p a --yes").ok();
    lab.set_object("a", "world_numbered", json!({"importId": id}));
    assert_has(&lab.plan("--adopt")["steps"][0]["resources"][0]["notes"].to_string(), &[&id]);

    // The id names that one object, so its successor may stand beside it.
    lab.operate("update --adopt").ok();
    lab.world().take_writes();
    lab.set_object("a", "world_numbered", json!({"importId": id, "edition": "2"}));
    lab.set("a", json!({"replace": "create-first"}));
    lab.operate("update").ok();
    assert_eq!(lab.world().take_writes(), ["create a", "delete a"]);
}
