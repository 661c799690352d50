//! What a plan and an update say, so that nobody takes green for more than it is.

use serde_json::json;

use super::lab::{Lab, assert_has};
use crate::model::Status::NotCreated;

#[tokio::test(start_paused = true)]
async fn an_update_names_the_users_that_it_leaves_with_an_old_value() {
    let mut lab = Lab::new("other").await;
    lab.set("source", json!({"type": "lab.generated"}));
    lab.set("user", json!({"inputs": {"after": "source.password"}}));
    lab.deploy().await;
    lab.operator.rotate_secret("source", "password").await.unwrap();
    for notes in [lab.plan("source").await["notes"].take(), json!(lab.update("source").await.succeeded().notes)] {
        assert_has(&notes.to_string(), &["source leaves user outdated", "--dependents"]);
    }
    lab.operator.rotate_secret("source", "password").await.unwrap();
    assert_eq!(lab.update("source --dependents").await.succeeded().notes, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_read_that_needs_a_change_upstream_is_deferred_and_one_that_does_not_would_fail() {
    let mut lab = Lab::new("a -> b").await;
    lab.fail("read", "b");
    let b = lab.plan("").await["steps"][1].take();
    assert_eq!([&b["error"], &b["resources"][0]["action"]], [&json!(null), &json!("create")]);

    lab.set("b", json!({"inputs": {"after": []}, "dependsOn": ["a"]}));
    let b = lab.plan("").await["steps"][1].take();
    assert_eq!([&b["error"], &b["resources"][0]["action"]], [&json!(null), &json!("deferred")]);
    lab.update("a").await.succeeded();
    assert_has(lab.plan("").await["steps"][0]["error"].as_str().unwrap(), &["told to fail"]);
}

#[tokio::test(start_paused = true)]
async fn a_plan_shows_what_is_not_known_yet_as_unknown_and_writes_nothing() {
    let mut lab = Lab::new("a -> b").await;
    let steps = lab.plan("").await["steps"].take();
    assert_eq!([&steps[0]["action"], &steps[1]["action"]], ["create", "create"]);
    let changes = steps[1]["resources"][0]["changes"].as_array().unwrap();
    assert_eq!(changes.iter().find(|it| it["path"] == "content").unwrap()["after"], json!({"$unknown": true}));
    assert_eq!(lab.writes(), [""; 0]);
    assert_eq!(lab.statuses().await, [("a", NotCreated), ("b", NotCreated)]);
}

#[tokio::test(start_paused = true)]
async fn only_an_update_without_recover_ends_with_the_warning_that_state_may_be_missing() {
    let mut lab = Lab::new("").await;
    lab.set("a", json!({"type": "lab.file", "args": {"path": "x"}}));
    lab.deploy().await;
    lab.lose_state().await;
    assert_has(&lab.update("").await.failed().notes[0], &["state may be missing", "`--recover`"]);

    lab.lose_state().await;
    let planned = lab.plan("--recover").await["notes"].to_string();
    assert!(planned.contains("are taken back") && !planned.contains("`--recover`"), "{planned}");
    assert_eq!(lab.update("--recover").await.succeeded().notes, [""; 0]);
}
