use serde_json::json;

use crate::support::{Lab, assert_has};

#[test]
fn a_protected_unit_refuses_the_whole_operation() {
    let mut lab = Lab::deployed("a -> b");
    lab.set("a", json!({"protect": true}));
    for line in ["recreate a", "destroy a", "destroy --all"] {
        assert_eq!(lab.operate(line).exits(2).json()["code"], "protected");
    }
    assert_eq!(lab.writes(), [""; 0]);

    lab.deploy();
    lab.set("a", json!({"protect": false}));
    lab.operate("destroy a").ok();
}

#[test]
fn an_earlier_plan_does_not_stand_in_for_a_launchs_checks() {
    let mut lab = Lab::deployed("a -> b");
    let server = lab.serve();
    let destroy = |options| json!({"type": "destroy", "instanceIds": ["a"], "options": options});
    let plan = || server.post("/projects/p/plans", destroy(json!({}))).json(200);
    plan();
    server.post("/projects/p/operations", destroy(json!({"noDelete": true}))).problem(422, "protected");
    plan();
    lab.set("a", json!({"protect": true}));
    server.post("/projects/p/operations", destroy(json!({}))).problem(422, "protected");
    assert_eq!(lab.writes(), [""; 0]);
}

#[test]
fn an_orphan_is_protected_by_its_record() {
    let mut lab = Lab::new("a");
    lab.set("a", json!({"protect": true}));
    lab.deploy();
    lab.drop_instance("a");
    lab.operate("update --prune").exits(2);
    lab.operate("destroy a").exits(2);
    assert!(lab.exists("world/a"));
}

#[test]
fn a_composites_protection_covers_all_below_it() {
    let mut lab = Lab::new("");
    lab.set("fan", json!({"type": "lab.fan", "args": {"names": ["a", "b"]}}));
    lab.deploy();
    lab.set("fan", json!({"protect": true, "args": {"names": ["a"]}}));
    assert_has(&lab.operate("destroy fan.hub").exits(2).stdout, &["fan.hub is protected"]);
    assert_has(&lab.operate("update").exits(2).stdout, &["fan.blade.b is protected"]);
    assert_eq!(lab.writes(), [""; 0]);
}

#[test]
fn a_protected_resource_or_no_delete_refuses_a_replacement_before_the_first_write() {
    for (protect, options, cause) in [(true, "", "is protected"), (false, "--no-delete", "noDelete")] {
        let mut lab = Lab::new("first");
        lab.set("a", json!({"type": "rig.file", "args": {"path": "one"}, "dependsOn": ["first"]}));
        lab.deploy();
        lab.set("first", json!({"args": {"text": "new"}}));
        lab.set("a", json!({"args": {"path": "two", "protect": protect}}));
        assert_has(&lab.operate(&format!("update {options}")).exits(2).stdout, &["file of a", cause]);
        assert_has(&lab.operate(&format!("destroy a {options}")).exits(2).stdout, &["file of a", cause]);
        assert_eq!((lab.writes().len(), lab.exists("one")), (0, true));
    }
}

#[test]
fn a_replacement_that_hangs_on_an_unknown_is_possible_and_checked_at_its_turn() {
    let mut lab = Lab::new("a");
    lab.set("b", json!({"type": "rig.file", "protect": true, "argsFrom": {"path": "a.token"}}));
    lab.deploy();
    lab.set("a", json!({"args": {"note": "not in its output"}}));
    let file = &lab.plan("")["steps"][1]["resources"][0];
    assert_eq!((&file["action"], &file["possible"]), (&json!("replace"), &json!(true)));
    assert_has(&file["notes"].to_string(), &["it is protected"]);
    lab.operate("update").ok();

    lab.set("a", json!({"args": {"text": "moved"}}));
    assert_eq!(lab.operate("update").exits(1).outcomes(), ["a changed", "b failed"]);
    assert_eq!((lab.exists("a:"), lab.exists("a:moved")), (true, false));
}

#[test]
fn a_retained_resource_is_forgotten_and_left_standing() {
    let mut lab = Lab::new("");
    lab.set("a", json!({"type": "rig.file", "args": {"path": "kept"}}));
    lab.deploy();
    lab.set("a", json!({"args": {"path": "kept", "retain": true}}));
    lab.operate("destroy a --no-delete").ok();
    assert_eq!((lab.statuses(), lab.exists("kept")), (vec!["a not_created".to_owned()], true));
}

#[test]
fn a_recreate_whose_create_would_fail_destroys_nothing() {
    let mut lab = Lab::new("");
    lab.set("a", json!({"type": "rig.file", "args": {"path": "x"}}));
    lab.deploy();
    lab.set("a", json!({"args": {"path": "x", "mode": "bogus"}}));
    assert_has(&lab.operate("recreate a").exits(2).stdout, &["a would fail", "mode"]);
    assert!(lab.exists("x"));
}
