//! `movedFrom`: records, secrets and marks follow an instance to its new key.

use serde_json::json;

use super::lab::{Lab, PASSWORD_FILE};
use crate::model::{Outcome::Unchanged, ReasonKind::Moved, Status::Created};

#[tokio::test(start_paused = true)]
async fn a_moved_instance_keeps_its_objects_its_secrets_and_its_users() {
    let mut lab = Lab::new("").await;
    lab.set("a", json!({"type": "lab.generated"}));
    lab.set("set", json!({"type": "lab.connection", "args": {"host": "h"}}));
    lab.set("user", json!({"inputs": {"after": "a.password"}}));
    lab.set_secret("set", "password", "by hand").await;
    lab.deploy().await;
    let password = lab.read(PASSWORD_FILE);

    lab.rename("a", "b");
    lab.rename("set", "kept");
    lab.set("user", json!({"inputs": {"after": "b.password"}}));
    let steps = lab.plan("").await["steps"].as_array().unwrap().clone();
    assert_eq!(steps.iter().map(|step| step["action"].as_str().unwrap()).collect::<Vec<_>>(), ["move", "move"]);
    lab.update("--prune --no-delete").await.succeeded();
    assert_eq!((lab.writes().len(), lab.read(PASSWORD_FILE)), (0, password));

    for id in ["b", "kept"] {
        lab.set(id, json!({"movedFrom": null}));
    }
    assert_eq!(lab.plan("--refresh").await["steps"], json!([]));
    assert_eq!(lab.revealed_outputs("kept").await["login"]["password"], "by hand");

    // The mark has followed too.
    lab.lose_state().await;
    lab.update("b --recover").await.succeeded();
}

#[tokio::test(start_paused = true)]
async fn a_composite_moves_with_its_children_and_units_move_into_one() {
    let mut lab = Lab::new("").await;
    let module = "version: 1\ncomponents:\n  my.pair:\n    instances:\n      \
                  left: {type: lab.named, args: {name: l}}\n      right: {type: lab.named, args: {name: r}}\n";
    lab.write("library/my/module.yaml", module);
    lab.set("l", json!({"type": "lab.named", "args": {"name": "l"}}));
    lab.set("r", json!({"type": "lab.named", "args": {"name": "r"}}));
    lab.deploy().await;

    ["l", "r"].into_iter().for_each(|id| drop(lab.drop_instance(id)));
    lab.set("pair", json!({"type": "my.pair", "movedFrom": {"left": "l", "right": "r"}}));
    lab.update("--prune").await.succeeded();
    lab.rename("pair", "both");
    lab.update("--prune").await.succeeded();
    assert_eq!(lab.writes(), [""; 0]);
    assert_eq!(lab.statuses().await, [("both", Created), ("both.left", Created), ("both.right", Created)]);
}

#[tokio::test(start_paused = true)]
async fn a_move_can_be_taken_back_until_an_update_has_made_it() {
    let mut lab = Lab::deployed("a").await;
    lab.rename("a", "b");
    lab.refresh().await.succeeded();
    assert_eq!(lab.outdated("b").await, [Moved]);
    lab.drop_instance("b");
    lab.set("a", json!({}));
    assert_eq!(lab.statuses().await, [("a", Created)]);
    assert_eq!(lab.update("--prune").await.succeeded().outcomes(), [("a", Unchanged)]);
}

#[tokio::test(start_paused = true)]
async fn a_resource_moves_within_its_unit() {
    let mut lab = Lab::new("").await;
    let module = "version: 1\ncomponents:\n  my.id:\n    resources:\n      old: {type: random.id}\n    \
                  outputs:\n      token:\n        entity: lab.token\n        value: ${{ resources.old.hex }}\n";
    lab.write("library/my/module.yaml", module);
    lab.set("a", json!({"type": "my.id"}));
    lab.deploy().await;
    let before = lab.outputs("a").await;
    lab.write("library/my/module.yaml", module.replace("old", "new").replace("random.id", "random.id, movedFrom: old"));
    assert_eq!(lab.plan("").await["steps"][0]["resources"][0]["action"], "move");
    lab.deploy().await;
    assert_eq!(lab.outputs("a").await, before);
}

#[tokio::test(start_paused = true)]
async fn a_second_rename_before_any_update_still_finds_the_records() {
    let mut lab = Lab::deployed("a").await;
    lab.rename("a", "b");
    lab.refresh().await.succeeded();
    lab.rename("b", "c");
    lab.set("c", json!({"movedFrom": "a"}));
    assert_eq!(lab.statuses().await, [("c", Created)]);
}

#[tokio::test(start_paused = true)]
async fn a_marked_object_that_cannot_be_updated_moves_without_being_replaced() {
    let mut lab = Lab::new("").await;
    lab.set("a", json!({"type": "lab.marked", "args": {"name": "x"}}));
    lab.deploy().await;
    lab.rename("a", "b");
    lab.update("").await.succeeded();
    lab.update("--refresh --force").await.succeeded();
    lab.destroy("b").await.succeeded();
    assert_eq!(lab.writes(), ["delete x"]);
}
