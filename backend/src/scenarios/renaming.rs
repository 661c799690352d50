//! An instance that gets a new id while an operation has it.

use serde_json::json;

use super::lab::Lab;
use crate::model::Status::{Created, NotCreated, Updating};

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
async fn a_question_and_its_answer_follow_the_instance_to_its_new_id() {
    let mut lab = Lab::new("").await;
    lab.set("login", json!({"type": "lab.connection", "args": {"host": "h"}}));
    let _watcher = lab.operator.watch().await.unwrap();
    let update = lab.start("update --ask").await;
    lab.run_until_idle().await;
    lab.rename("login", "nas");
    assert_eq!(lab.statuses().await, [("nas", Updating)]);
    let question = lab.state().await.questions.remove(0);
    assert_eq!([question.key.as_str(), question.prompt.message.as_str()], ["nas", "password for nas"]);

    lab.operator.answer(&question.id, "answered".into()).await.unwrap();
    update.wait().await.succeeded();
    assert_eq!(lab.operator.secret_names("nas").await.unwrap(), ["password"]);
    assert_eq!(lab.revealed_outputs("nas").await["login"]["password"], "answered");
}
