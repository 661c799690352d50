//! Reading reality: drift, objects that are gone, and reads that cannot tell.

use serde_json::json;

use super::lab::{Lab, assert_has};
use crate::{
    ErrorCode,
    model::{
        Outcome::{Changed, Failed, Unchanged},
        ReasonKind::{ArgChanged, Drifted},
        Status::Created,
    },
};

#[tokio::test(start_paused = true)]
async fn an_object_deleted_by_hand_is_created_again_after_a_refresh() {
    let mut lab = Lab::deployed("a").await;
    lab.remove_object("a");
    assert_eq!(lab.update("").await.succeeded().outcomes(), [("a", Unchanged)]);
    assert_eq!(lab.refresh().await.succeeded().outcomes(), [("a", Changed)]);
    assert_eq!(lab.outdated("a").await, [Drifted]);
    assert_eq!(lab.writes(), [""; 0]);
    lab.update("").await.succeeded();
    assert_eq!(lab.writes(), ["create a"]);
    assert_eq!(lab.outdated("a").await, []);
}

#[tokio::test(start_paused = true)]
async fn an_update_with_refresh_reads_reality_first() {
    let mut lab = Lab::deployed("a, b").await;
    lab.put_object("a", "tampered");
    assert_eq!(lab.update("--refresh").await.succeeded().outcomes(), [("a", Changed), ("b", Unchanged)]);
    assert_eq!(lab.writes(), ["update a"]);
}

#[tokio::test(start_paused = true)]
async fn a_refresh_says_so_when_drift_has_been_undone_by_hand() {
    let mut lab = Lab::deployed("a").await;
    let applied = lab.object("a").output;
    lab.put_object("a", "tampered");
    lab.refresh().await.succeeded();
    lab.put_object("a", &applied);
    assert_eq!(lab.update("--refresh").await.succeeded().outcomes(), [("a", Changed)]);
    assert_has(&lab.logs().await, &["it is as it was applied again"]);
    assert_eq!((lab.writes(), lab.outdated("a").await), (vec![], vec![]));
}

#[tokio::test(start_paused = true)]
async fn a_refreshing_update_repairs_what_drifted_since_a_plan_that_it_does_not_name() {
    let mut lab = Lab::deployed("a").await;
    assert_eq!(lab.plan("--refresh").await["steps"], json!([]));
    lab.put_object("a", "tampered");
    lab.update("--refresh").await.succeeded();
    assert_eq!(lab.writes(), ["update a"]);
}

#[tokio::test(start_paused = true)]
async fn a_refreshing_recreate_repairs_what_its_own_deletes_harmed() {
    let mut lab = Lab::deployed("a -> b").await;
    lab.wipe_on_delete("b");
    lab.recreate("b --refresh").await.succeeded();
    assert_eq!(lab.writes(), ["delete b", "create a", "create b"]);
}

#[tokio::test(start_paused = true)]
async fn a_read_that_cannot_tell_keeps_the_record_and_the_others_are_refreshed() {
    let mut lab = Lab::deployed("a -> b").await;
    lab.fail("read", "a");
    lab.remove_object("b");
    assert_eq!(lab.refresh().await.failed().outcomes(), [("a", Failed), ("b", Changed)]);
    let a = &lab.states().await["a"];
    assert_eq!((&a["status"], &a["resources"]), (&json!("error"), &json!(1)));
    assert_has(a["error"].as_str().unwrap(), &["told to fail"]);

    lab.mend("read", "a");
    lab.refresh().await.succeeded();
    assert_eq!(lab.statuses().await, [("a", Created), ("b", Created)]);
    assert_eq!(lab.outdated("a").await, []);
}

#[tokio::test(start_paused = true)]
async fn a_refresh_never_makes_an_edit_look_applied() {
    let mut lab = Lab::deployed("a").await;
    lab.set("a", json!({"args": {"text": "new"}}));
    lab.refresh().await.succeeded();
    assert_eq!(lab.outdated("a").await, [ArgChanged]);
}

#[tokio::test(start_paused = true)]
async fn a_reviewed_plan_that_reads_reality_does_not_repair_what_drifted_since() {
    let mut lab = Lab::deployed("a").await;
    let id = lab.plan("--refresh").await["id"].as_str().unwrap().to_owned();
    lab.put_object("a", "a fix by hand");
    assert_eq!(lab.update(&format!("--refresh --plan-id {id}")).await.refused().code, ErrorCode::StalePlan);
}
