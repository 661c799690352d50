use serde_json::json;

use crate::support::{Lab, assert_has};

/// `a`, of the given type and named `one`, with a step `b` on top.
fn used(component: &str) -> Lab {
    let mut lab = Lab::new("");
    lab.set("a", json!({"type": component, "args": {"name": "one"}}));
    lab.set("b", json!({"inputs": {"after": "a.token"}}));
    lab.deploy();
    lab.set("a", json!({"args": {"name": "two"}}));
    lab
}

#[test]
fn a_delete_first_replacement_cannot_wait_and_its_plan_names_the_dependents() {
    let mut lab = used("rig.named");
    let object = &lab.plan("")["steps"][0]["resources"][0];
    assert_eq!(object["order"], "delete-first");
    assert_has(&object["notes"].to_string(), &["replaced because", "still used by b"]);
    lab.operate("update").ok();
    assert_eq!(lab.writes(), ["delete one", "create two", "update b"]);
}

#[test]
fn the_old_half_of_a_create_first_replacement_goes_after_its_users_have_moved() {
    let mut lab = used("rig.named-first");
    lab.operate("update").ok();
    assert_eq!(lab.writes(), ["create two", "update b", "delete one"]);
}

#[test]
fn the_old_half_waits_for_a_later_operation_if_it_must() {
    let mut lab = used("rig.named-first");
    assert_has(&lab.operate("update a").ok().json()["notes"].to_string(), &["not deleted until b has moved off"]);
    assert_eq!(lab.outdated("a"), ["pending_delete"]);
    lab.fault("update-b");
    lab.operate("update").exits(1);
    assert_eq!(lab.writes(), ["create two", "update b"]);

    lab.mend("update-b");
    lab.operate("update").ok();
    assert_eq!(lab.writes(), ["update b", "delete one"]);
}

#[test]
fn undoing_the_edit_takes_the_old_half_back_and_a_destroy_takes_both() {
    let mut lab = used("rig.named-first");
    lab.operate("update a").ok();
    lab.set("a", json!({"args": {"name": "one"}}));
    lab.operate("update").ok();
    assert_eq!(lab.writes(), ["create two", "delete two"]);

    lab.set("a", json!({"args": {"name": "three"}}));
    lab.operate("update a").ok();
    lab.operate("destroy a").ok();
    assert_eq!(std::fs::read_dir(lab.path("world")).unwrap().count(), 0);
}

#[test]
fn a_pruned_orphan_waits_for_those_who_use_it_through_a_unit_with_no_objects() {
    let mut lab = Lab::new("a, c");
    lab.set("relay", json!({"type": "rig.relay", "inputs": {"after": "a.token"}}));
    lab.set("z", json!({"inputs": {"after": "relay.token"}}));
    lab.deploy();
    lab.set("relay", json!({"inputs": {"after": "c.token"}}));
    lab.drop_instance("a");
    lab.fault("update-z");
    assert_eq!(lab.operate("update --prune").exits(1).outcomes()[0], "a blocked");
    lab.mend("update-z");
    lab.operate("update --prune").ok();
    assert_eq!(lab.writes(), ["update z", "update z", "delete a"]);
}

#[test]
fn replace_on_replaces_what_would_otherwise_be_kept() {
    let mut lab = Lab::new("");
    lab.set("a", json!({"type": "rig.file", "args": {"path": "x"}}));
    lab.deploy();
    lab.set("a", json!({"args": {"path": "x", "edition": 2}}));
    let file = &lab.plan("")["steps"][0]["resources"][0];
    assert_eq!((&file["action"], &file["order"]), (&json!("replace"), &json!("delete-first")));
    assert_eq!(file["changes"], json!([{"path": "replaceOn", "before": 1, "after": 2}]));
    lab.deploy();
    assert!(lab.exists("x"));
}

#[test]
fn what_is_ignored_is_left_alone_by_edits_drift_moves_and_force() {
    let mut lab = Lab::new("");
    lab.set("a", json!({"type": "rig.seed", "args": {"path": "x"}}));
    lab.deploy();
    std::fs::write(lab.path("x"), "the user's").unwrap();
    assert_eq!(lab.operate("refresh").ok().outcomes(), ["a unchanged"]);

    lab.drop_instance("a");
    let args = json!({"path": "x", "content": "another seed", "mode": "0600"});
    lab.set("b", json!({"type": "rig.seed", "movedFrom": "a", "args": args}));
    lab.operate("update").ok();
    lab.operate("update --force").ok();
    assert_eq!(lab.read("x"), "the user's");
}

#[test]
fn old_halves_do_not_wait_for_each_other_when_a_wire_turns_round() {
    let mut lab = Lab::new("");
    let card = |name: &str, on: &[&str]| json!({"type": "rig.named-first", "args": {"name": name}, "dependsOn": on});
    lab.set("a", card("a1", &["b"]));
    lab.set("b", card("b1", &[]));
    lab.deploy();
    lab.set("a", card("a2", &[]));
    lab.set("b", card("b2", &["a"]));
    lab.operate("update").ok();
    assert_eq!(lab.writes(), ["create a2", "create b2", "delete a1", "delete b1"]);
}
