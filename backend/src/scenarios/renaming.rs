//! An instance that gets a new id while an operation has it.

use serde_json::json;

use super::lab::Lab;
use crate::{
    model::Status::{Created, NotCreated, Updating},
    ports::secret::SecretBackend,
    simulation::backends::PROJECT,
};

#[tokio::test(start_paused = true)]
async fn a_renamed_instance_stays_updating_or_queued_and_is_created_when_its_step_ends() {
    let mut lab = Lab::new("a -> b -> c").await;
    lab.hold("a");
    lab.hold("b");
    let update = lab.start("update").await;
    lab.run_until_idle().await;
    lab.rename("a", "x");
    lab.rename("b", "y");
    lab.set("y", json!({"inputs": {"after": ["x.token"]}}));
    lab.set("c", json!({"inputs": {"after": ["y.token"]}}));
    assert_eq!(lab.statuses().await, [("c", NotCreated), ("x", Updating), ("y", NotCreated)]);
    assert!(lab.state().await.instances["y"].queued);

    lab.release("a");
    lab.run_until_idle().await;
    lab.run_until_idle().await;
    assert_eq!(lab.statuses().await, [("c", NotCreated), ("x", Created), ("y", Updating)]);
    assert_eq!(lab.outputs("x").await, json!({"token": "a:"}));

    lab.release("b");
    update.wait().await.succeeded();
    assert_eq!(lab.statuses().await, [("c", Created), ("x", Created), ("y", Created)]);
}

#[tokio::test(start_paused = true)]
async fn a_deployed_instance_that_is_renamed_while_it_is_queued_leaves_no_orphan() {
    let mut lab = Lab::deployed("a -> b").await;
    lab.set("a", json!({"args": {"text": "new"}}));
    lab.hold("a");
    let update = lab.start("update").await;
    lab.run_until_idle().await;
    lab.rename("b", "y");
    assert_eq!(lab.statuses().await, [("a", Updating), ("y", Created)]);
    assert!(lab.state().await.instances["y"].queued);
    lab.release("a");
    update.wait().await.succeeded();
}

#[tokio::test(start_paused = true)]
async fn a_deployed_instance_that_is_renamed_while_another_is_updated_stays_created() {
    let mut lab = Lab::deployed("a").await;
    lab.set("b", json!({}));
    lab.hold("b");
    let update = lab.start("update b").await;
    lab.run_until_idle().await;
    lab.rename("a", "x");
    assert_eq!(lab.statuses().await, [("b", Updating), ("x", Created)]);
    lab.release("b");
    update.wait().await.succeeded();
}

#[tokio::test(start_paused = true)]
async fn an_instance_that_is_renamed_while_it_asks_stays_updating_and_gets_the_answer() {
    let mut lab = Lab::new("").await;
    lab.set("login", json!({"type": "lab.connection", "args": {"host": "h"}}));
    let _watcher = lab.operator.watch().await.unwrap();
    let update = lab.start("update --ask").await;
    lab.run_until_idle().await;
    lab.rename("login", "nas");
    assert_eq!(lab.statuses().await, [("nas", Updating)]);

    let question = lab.state().await.questions.remove(0);
    lab.operator.answer(&question.id, "answered".into()).await.unwrap();
    update.wait().await.succeeded();
    let stored = lab.workspace.get(PROJECT).await.unwrap();
    assert_eq!(Vec::from_iter(stored.keys().map(|key| key.as_str())), ["nas"]);
    assert_eq!(lab.revealed_outputs("nas").await["login"]["password"], "answered");
}
