//! Destroys and recreates: their order, what they refuse, and how they resume.

use serde_json::json;

use super::lab::{Lab, assert_has};
use crate::model::{
    Outcome::{Blocked, Changed, Failed},
    Status::{Created, Error, NotCreated},
};

#[tokio::test(start_paused = true)]
async fn a_destroy_takes_what_stands_on_top_first() {
    let mut lab = Lab::deployed("base -> a -> b -> c").await;
    lab.destroy("a").await.succeeded();
    assert_eq!(lab.writes(), ["delete c", "delete b", "delete a"]);
    assert_eq!(lab.statuses().await, [("a", NotCreated), ("b", NotCreated), ("base", Created), ("c", NotCreated)]);
}

#[tokio::test(start_paused = true)]
async fn a_destroy_goes_by_the_wiring_that_was_applied() {
    let mut lab = Lab::deployed("a -> b").await;
    lab.set("b", json!({"inputs": {}}));
    lab.destroy("a").await.succeeded();
    assert_eq!(lab.writes(), ["delete b", "delete a"]);
}

#[tokio::test(start_paused = true)]
async fn a_destroy_goes_by_wiring_that_was_only_attempted_too() {
    let mut lab = Lab::deployed("a, b").await;
    lab.set("b", json!({"inputs": {"after": "a.token"}}));
    lab.fail("update", "b");
    lab.update("").await.failed();
    lab.destroy("a").await.succeeded();
    assert_eq!(lab.writes(), ["update b", "delete b", "delete a"]);
}

#[tokio::test(start_paused = true)]
async fn depends_on_orders_without_a_wire() {
    let mut lab = Lab::new("z").await;
    lab.set("a", json!({"dependsOn": ["z"]}));
    lab.update("a").await.succeeded();
    lab.destroy("z").await.succeeded();
    assert_eq!(lab.writes(), ["create z", "create a", "delete a", "delete z"]);
}

#[tokio::test(start_paused = true)]
async fn a_delete_that_fails_keeps_what_it_stands_on() {
    let mut lab = Lab::deployed("a -> b -> c, d").await;
    lab.fail("delete", "c");
    assert_eq!(
        lab.destroy("--all").await.failed().outcomes(),
        [("a", Blocked), ("b", Blocked), ("c", Failed), ("d", Changed)]
    );
    assert_eq!(lab.statuses().await, [("a", Created), ("b", Created), ("c", Error), ("d", NotCreated)]);
}

#[tokio::test(start_paused = true)]
async fn naming_nothing_or_the_unknown_is_refused() {
    let mut lab = Lab::deployed("alpha").await;
    for (line, cause) in [("destroy", "all"), ("recreate", "all"), ("destroy alpah", "did you mean `alpha`")] {
        assert_has(&lab.operate(line).await.refused().message, &[cause]);
    }
    assert_eq!(lab.writes(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_destroy_needs_neither_the_blueprint_nor_the_library() {
    let mut lab = Lab::deployed("a -> b, c").await;
    lab.remove("library/lab/module.yaml");
    lab.workspace.set_blueprint("instances: [");
    lab.update("").await.refused();
    lab.refresh().await.succeeded();
    lab.destroy("a").await.succeeded();
    lab.workspace.remove_blueprint();
    lab.destroy("--all").await.succeeded();
    assert_eq!(lab.writes(), ["delete b", "delete a", "delete c"]);
}

#[tokio::test(start_paused = true)]
async fn a_recreate_checks_its_second_half_first() {
    let mut lab = Lab::deployed("a -> b").await;
    lab.set("b", json!({"args": {"text": ["not", "text"]}}));
    lab.recreate("a").await.refused();
    assert_eq!(lab.writes(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn repeating_an_unfinished_recreate_resumes_it() {
    let mut lab = Lab::deployed("a -> b -> c").await;
    lab.fail("create", "b");
    lab.recreate("a").await.failed();
    assert_eq!(lab.writes(), ["delete c", "delete b", "delete a", "create a", "create b"]);
    assert_eq!(lab.statuses().await, [("a", Created), ("b", Error), ("c", NotCreated)]);

    lab.mend("create", "b");
    lab.recreate("a").await.succeeded();
    assert_eq!(lab.writes(), ["create b", "create c"]);

    lab.recreate("a").await.succeeded();
    assert_eq!(lab.writes().len(), 6);
}

#[tokio::test(start_paused = true)]
async fn a_recreate_that_failed_in_its_first_half_brings_back_what_it_had_destroyed() {
    let mut lab = Lab::deployed("a -> b -> c").await;
    lab.fail("delete", "b");
    assert_eq!(lab.recreate("a").await.failed().outcomes(), [("a", Blocked), ("b", Failed), ("c", Blocked)]);
    assert_eq!(lab.statuses().await, [("a", Created), ("b", Error), ("c", NotCreated)]);
    lab.mend("delete", "b");
    lab.writes();
    lab.recreate("a").await.succeeded();
    assert_eq!(lab.writes(), ["delete b", "delete a", "create a", "create b", "create c"]);
}
