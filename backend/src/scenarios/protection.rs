//! `protect`, `retain` and `noDelete`, which are checked over the whole operation before its first write.

use serde_json::json;

use super::lab::{Lab, assert_has, request};
use crate::{
    ErrorCode,
    model::{
        Outcome::{Changed, Failed},
        Status::NotCreated,
    },
};

#[tokio::test(start_paused = true)]
async fn a_protected_unit_refuses_the_whole_operation() {
    let mut lab = Lab::deployed("a -> b").await;
    lab.set("a", json!({"protect": true}));
    for line in ["recreate a", "destroy a", "destroy --all"] {
        assert_eq!(lab.operate(line).await.refused().code, ErrorCode::Protected);
    }
    assert_eq!(lab.writes(), [""; 0]);

    lab.deploy().await;
    lab.set("a", json!({"protect": false}));
    lab.destroy("a").await.succeeded();
}

#[tokio::test(start_paused = true)]
async fn an_earlier_plan_does_not_stand_in_for_a_launchs_checks() {
    let mut lab = Lab::deployed("a -> b").await;
    lab.operator.plan(request("destroy a")).await.unwrap();
    assert_eq!(lab.destroy("a --no-delete").await.refused().code, ErrorCode::Protected);
    lab.operator.plan(request("destroy a")).await.unwrap();
    lab.set("a", json!({"protect": true}));
    assert_eq!(lab.destroy("a").await.refused().code, ErrorCode::Protected);
    assert_eq!(lab.writes(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn an_orphan_is_protected_by_its_record() {
    let mut lab = Lab::new("a").await;
    lab.set("a", json!({"protect": true}));
    lab.deploy().await;
    lab.drop_instance("a");
    lab.update("--prune").await.refused();
    lab.destroy("a").await.refused();
    assert!(lab.has_object("a"));
}

#[tokio::test(start_paused = true)]
async fn a_composites_protection_covers_all_below_it() {
    let mut lab = Lab::new("").await;
    lab.set("fan", json!({"type": "lab.fan", "args": {"names": ["a", "b"]}}));
    lab.deploy().await;
    lab.set("fan", json!({"protect": true, "args": {"names": ["a"]}}));
    assert_has(&lab.destroy("fan.hub").await.refused().message, &["fan.hub is protected"]);
    assert_has(&lab.update("").await.refused().message, &["fan.blade.b is protected"]);
    assert_eq!(lab.writes(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_protected_resource_or_no_delete_refuses_a_replacement_before_the_first_write() {
    for (protect, options, cause) in [(true, "", "is protected"), (false, "--no-delete", "noDelete")] {
        let mut lab = Lab::new("first").await;
        lab.set("a", json!({"type": "lab.file", "args": {"path": "one"}, "dependsOn": ["first"]}));
        lab.deploy().await;
        lab.set("first", json!({"args": {"text": "new"}}));
        lab.set("a", json!({"args": {"path": "two", "protect": protect}}));
        assert_has(&lab.update(options).await.refused().message, &["file of a", cause]);
        assert_has(&lab.destroy(&format!("a {options}")).await.refused().message, &["file of a", cause]);
        assert_eq!((lab.writes().len(), lab.exists("one")), (0, true));
    }
}

#[tokio::test(start_paused = true)]
async fn a_replacement_that_hangs_on_an_unknown_is_possible_and_checked_at_its_turn() {
    let mut lab = Lab::new("a").await;
    lab.set("b", json!({"type": "lab.file", "protect": true, "argsFrom": {"path": "a.token"}}));
    lab.deploy().await;
    lab.set("a", json!({"args": {"note": "not in its output"}}));
    let file = &lab.plan("").await["steps"][1]["resources"][0];
    assert_eq!((&file["action"], &file["possible"]), (&json!("replace"), &json!(true)));
    assert_has(&file["notes"].to_string(), &["it is protected"]);
    lab.update("").await.succeeded();

    lab.set("a", json!({"args": {"text": "moved"}}));
    assert_eq!(lab.update("").await.failed().outcomes(), [("a", Changed), ("b", Failed)]);
    assert_eq!((lab.exists("a:"), lab.exists("a:moved")), (true, false));
}

#[tokio::test(start_paused = true)]
async fn a_retained_resource_is_forgotten_and_left_standing() {
    let mut lab = Lab::new("").await;
    lab.set("a", json!({"type": "lab.file", "args": {"path": "kept"}}));
    lab.deploy().await;
    lab.set("a", json!({"args": {"path": "kept", "retain": true}}));
    lab.destroy("a --no-delete").await.succeeded();
    assert_eq!((lab.statuses().await, lab.exists("kept")), (vec![("a", NotCreated)], true));
}

#[tokio::test(start_paused = true)]
async fn a_recreate_whose_create_would_fail_destroys_nothing() {
    let mut lab = Lab::new("").await;
    lab.set("a", json!({"type": "lab.file", "args": {"path": "x"}}));
    lab.deploy().await;
    lab.set("a", json!({"args": {"path": "x", "mode": "bogus"}}));
    assert_has(&lab.recreate("a").await.refused().message, &["a would fail", "mode"]);
    assert!(lab.exists("x"));
}
