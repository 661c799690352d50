use serde_json::json;

use crate::support::{Lab, assert_has};

#[test]
fn an_object_deleted_by_hand_is_created_again_after_a_refresh() {
    let mut lab = Lab::deployed("a");
    lab.remove("world/a");
    assert_eq!(lab.operate("update").ok().outcomes(), ["a unchanged"]);
    assert_eq!(lab.operate("refresh").ok().outcomes(), ["a changed"]);
    assert_eq!(lab.outdated("a"), ["drifted"]);
    assert_eq!(lab.writes(), [""; 0]);
    lab.operate("update").ok();
    assert_eq!(lab.writes(), ["create a"]);
    assert_eq!(lab.outdated("a"), [""; 0]);
}

#[test]
fn an_update_with_refresh_reads_reality_first() {
    let mut lab = Lab::deployed("a, b");
    lab.write("world/a", "tampered\n");
    assert_eq!(lab.operate("update --refresh").ok().outcomes(), ["a changed", "b unchanged"]);
    assert_eq!(lab.writes(), ["update a"]);
}

#[test]
fn a_read_that_cannot_tell_keeps_the_record_and_the_others_are_refreshed() {
    let lab = Lab::deployed("a -> b");
    lab.fault("read-a");
    lab.remove("world/b");
    assert_eq!(lab.operate("refresh").exits(1).outcomes(), ["a failed", "b changed"]);
    let a = &lab.states()["a"];
    assert_eq!((&a["status"], &a["resources"]), (&json!("error"), &json!(1)));
    assert_has(a["error"].as_str().unwrap(), &["told to fail"]);

    lab.mend("read-a");
    lab.operate("refresh").ok();
    assert_eq!(lab.statuses(), ["a created", "b created"]);
    assert_eq!(lab.outdated("a"), [""; 0]);
}

#[test]
fn a_refresh_never_makes_an_edit_look_applied() {
    let mut lab = Lab::deployed("a");
    lab.set("a", json!({"args": {"text": "new"}}));
    lab.operate("refresh").ok();
    assert_eq!(lab.outdated("a"), ["arg_changed"]);
}

#[test]
fn a_reviewed_plan_that_reads_reality_does_not_repair_what_drifted_since() {
    let lab = Lab::deployed("a");
    let id = lab.plan("--refresh")["id"].as_str().unwrap().to_owned();
    lab.write("world/a", "a fix by hand\n");
    assert_eq!(lab.operate(&format!("update --refresh --plan-id {id}")).exits(2).json()["code"], "stale_plan");
}
