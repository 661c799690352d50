//! Replacements, and how long their old halves wait for their users.

use serde_json::json;

use super::lab::{Lab, assert_has};
use crate::model::{
    Outcome::{Blocked, Unchanged},
    ReasonKind::PendingDelete,
    Status::{Error, NotCreated},
};

/// `a`, of the given type and named `one`, with a step `b` on top.
async fn used(component: &str) -> Lab {
    let mut lab = Lab::new("").await;
    lab.set("a", json!({"type": component, "args": {"name": "one"}}));
    lab.set("b", json!({"inputs": {"after": "a.token"}}));
    lab.deploy().await;
    lab.set("a", json!({"args": {"name": "two"}}));
    lab
}

#[tokio::test(start_paused = true)]
async fn a_delete_first_replacement_cannot_wait_and_its_plan_names_the_dependents() {
    let mut lab = used("lab.named").await;
    let object = &lab.plan("").await["steps"][0]["resources"][0];
    assert_eq!(object["order"], "delete-first");
    assert_has(&object["notes"].to_string(), &["replaced because", "still used by b"]);
    lab.update("").await.succeeded();
    assert_eq!(lab.writes(), ["delete one", "create two", "update b"]);
}

#[tokio::test(start_paused = true)]
async fn the_old_half_of_a_create_first_replacement_goes_after_its_users_have_moved() {
    let mut lab = used("lab.named-first").await;
    lab.update("").await.succeeded();
    assert_eq!(lab.writes(), ["create two", "update b", "delete one"]);
}

#[tokio::test(start_paused = true)]
async fn the_old_half_waits_for_a_later_operation_if_it_must() {
    let mut lab = used("lab.named-first").await;
    assert_has(&lab.update("a").await.succeeded().notes.concat(), &["not deleted until b has moved off"]);
    assert_eq!(lab.outdated("a").await, [PendingDelete]);
    lab.fail("update", "b");
    lab.update("").await.failed();
    assert_eq!(lab.writes(), ["create two", "update b"]);

    lab.mend("update", "b");
    lab.update("").await.succeeded();
    assert_eq!(lab.writes(), ["update b", "delete one"]);
}

#[tokio::test(start_paused = true)]
async fn undoing_the_edit_takes_the_old_half_back_and_a_destroy_takes_both() {
    let mut lab = used("lab.named-first").await;
    lab.update("a").await.succeeded();
    lab.set("a", json!({"args": {"name": "one"}}));
    lab.update("").await.succeeded();
    assert_eq!(lab.writes(), ["create two", "delete two"]);

    lab.set("a", json!({"args": {"name": "three"}}));
    lab.update("a").await.succeeded();
    lab.destroy("a").await.succeeded();
    assert_eq!(lab.objects(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_pruned_orphan_waits_for_those_who_use_it_through_a_unit_with_no_objects() {
    let mut lab = Lab::new("a, c").await;
    lab.set("relay", json!({"type": "lab.relay", "inputs": {"after": "a.token"}}));
    lab.set("z", json!({"inputs": {"after": "relay.token"}}));
    lab.deploy().await;
    lab.set("relay", json!({"inputs": {"after": "c.token"}}));
    lab.drop_instance("a");
    lab.fail("update", "z");
    assert_eq!(lab.update("--prune").await.failed().outcomes()[0], ("a", Blocked));
    lab.mend("update", "z");
    lab.update("--prune").await.succeeded();
    assert_eq!(lab.writes(), ["update z", "update z", "delete a"]);
}

#[tokio::test(start_paused = true)]
async fn replace_on_replaces_what_would_otherwise_be_kept() {
    let mut lab = Lab::new("").await;
    lab.set("a", json!({"type": "lab.file", "args": {"path": "x"}}));
    lab.deploy().await;
    lab.set("a", json!({"args": {"path": "x", "edition": 2}}));
    let file = &lab.plan("").await["steps"][0]["resources"][0];
    assert_eq!((&file["action"], &file["order"]), (&json!("replace"), &json!("delete-first")));
    assert_eq!(file["changes"], json!([{"path": "replaceOn", "before": 1, "after": 2}]));
    lab.deploy().await;
    assert!(lab.exists("x"));
}

#[tokio::test(start_paused = true)]
async fn what_is_ignored_is_left_alone_by_edits_drift_moves_and_force() {
    let mut lab = Lab::new("").await;
    lab.set("a", json!({"type": "lab.seed", "args": {"path": "x"}}));
    lab.deploy().await;
    std::fs::write(lab.path("x"), "the user's").unwrap();
    assert_eq!(lab.refresh().await.succeeded().outcomes(), [("a", Unchanged)]);

    lab.drop_instance("a");
    let args = json!({"path": "x", "content": "another seed", "mode": "0600"});
    lab.set("b", json!({"type": "lab.seed", "movedFrom": "a", "args": args}));
    lab.update("").await.succeeded();
    lab.update("--force").await.succeeded();
    assert_eq!(lab.read("x"), "the user's");
}

#[tokio::test(start_paused = true)]
async fn old_halves_do_not_wait_for_each_other_when_a_wire_turns_round() {
    let mut lab = Lab::new("").await;
    let card = |name: &str, on: &[&str]| json!({"type": "lab.named-first", "args": {"name": name}, "dependsOn": on});
    lab.set("a", card("a1", &["b"]));
    lab.set("b", card("b1", &[]));
    lab.deploy().await;
    lab.set("a", card("a2", &[]));
    lab.set("b", card("b2", &["a"]));
    lab.update("").await.succeeded();
    assert_eq!(lab.writes(), ["create a2", "create b2", "delete a1", "delete b1"]);
}

#[tokio::test(start_paused = true)]
async fn what_a_failed_create_left_is_replaced_and_its_dependents_wait_for_that() {
    let mut lab = Lab::new("a -> b").await;
    lab.fail("finish", "a");
    for _ in 0..2 {
        lab.update("").await.failed();
        assert_eq!(lab.statuses().await, [("a", Error), ("b", NotCreated)]);
        assert_eq!(lab.objects(), ["a"]);
    }
    lab.mend("finish", "a");
    lab.writes();
    lab.update("").await.succeeded();
    assert_eq!(lab.writes(), ["delete a", "create a", "create b"]);
}
