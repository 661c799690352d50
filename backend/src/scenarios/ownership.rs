//! What is not ours is not touched: adoption, recovery, and two resources that want one object.

use serde_json::{Value, json};

use super::lab::{Lab, assert_has, request};
use crate::{
    ErrorCode,
    model::{
        Outcome::{Blocked, Changed, Failed},
        Status::{Created, NotCreated},
    },
};

fn file(path: &str) -> Value {
    json!({"type": "lab.file", "args": {"path": path, "content": "ours"}})
}

#[tokio::test(start_paused = true)]
async fn an_object_that_is_already_there_is_untouched_until_it_is_adopted() {
    let mut lab = Lab::new("a").await;
    lab.put_object("a", "theirs");
    assert_has(lab.plan("").await["steps"][0]["error"].as_str().unwrap(), &["already exists", "adopt"]);
    assert_has(&lab.update("").await.failed().errors(), &["already exists", "adopt"]);
    lab.update("--recover").await.failed();
    lab.destroy("--all").await.succeeded();
    assert_eq!((lab.writes().len(), lab.object("a").output.as_str()), (0, "theirs"));

    assert_eq!(lab.plan("--adopt").await["steps"][0]["action"], "adopt");
    lab.update("--adopt").await.succeeded();
    lab.destroy("--all").await.succeeded();
    assert_eq!(lab.writes(), ["update a", "delete a"]);
}

#[tokio::test(start_paused = true)]
async fn a_clone_leaves_marked_objects_untouched_and_recover_takes_back_only_those() {
    let mut lab = Lab::new("").await;
    lab.set("marked", file("marked.txt"));
    lab.deploy().await;
    lab.lose_state().await;
    lab.set("marked", json!({"args": {"path": "marked.txt", "content": "newer"}}));
    lab.set("foreign", file("foreign.txt"));
    lab.write("foreign.txt", "theirs");

    let update = lab.update("").await.failed();
    assert_has(update.units["marked"].error.as_ref().unwrap(), &["our mark", "lost state", "recover"]);
    assert_eq!(lab.read("marked.txt"), "ours");

    assert_eq!(lab.update("--recover").await.failed().outcomes(), [("foreign", Failed), ("marked", Changed)]);
    assert_eq!([lab.read("marked.txt"), lab.read("foreign.txt")], ["newer", "theirs"]);
}

#[tokio::test(start_paused = true)]
async fn two_resources_with_one_path_refuse_the_update() {
    let mut lab = Lab::new("").await;
    lab.set("a", file("same.txt"));
    lab.set("b", file("./same.txt"));
    assert_has(&lab.update("").await.refused().message, &["same.txt", "file of a", "file of b"]);
    assert!(!lab.exists("same.txt"));

    lab.update("a").await.succeeded();
    lab.update("--adopt").await.refused();
    lab.update("b --adopt").await.refused();
}

#[tokio::test(start_paused = true)]
async fn adopting_what_another_record_holds_moves_that_record() {
    let fake = |component| json!({"type": component, "args": {"name": "x"}});
    let exists = |lab: &Lab| lab.exists("x") || lab.has_object("x");
    for instance in [file("x"), fake("lab.named"), fake("lab.marked")] {
        for options in ["--adopt", "--adopt --prune"] {
            let mut lab = Lab::new("").await;
            lab.set("old", instance.clone());
            lab.deploy().await;
            lab.drop_instance("old");
            lab.set("new", instance.clone());
            assert_has(&lab.update("").await.failed().errors(), &["of old", "adopt"]);

            lab.update(options).await.succeeded();
            lab.update("--prune").await.succeeded();
            assert!(exists(&lab), "{instance} {options}");
            lab.destroy("new").await.succeeded();
            assert!(!exists(&lab));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_adoption_takes_nothing_from_a_protected_unit() {
    let mut lab = Lab::new("").await;
    lab.set("a", file("x"));
    lab.deploy().await;
    lab.set("a", json!({"protect": true}));
    lab.set("b", file("x"));
    assert_has(&lab.update("b --adopt").await.failed().errors(), &["protected"]);
    lab.destroy("b").await.succeeded();
    assert!(lab.exists("x"));
}

#[tokio::test(start_paused = true)]
async fn two_units_can_swap_their_paths() {
    let mut lab = Lab::new("").await;
    let at = |path: &str, content: &str| json!({"type": "lab.file", "args": {"path": path, "content": content}});
    lab.set("a", at("one", "a"));
    lab.set("b", at("two", "b"));
    lab.deploy().await;
    lab.set("a", at("two", "a"));
    lab.set("b", at("one", "b"));
    lab.update("").await.succeeded();
    assert_eq!([lab.read("one"), lab.read("two")], ["b", "a"]);
}

#[tokio::test(start_paused = true)]
async fn a_file_that_another_workspace_has_taken_is_not_deleted() {
    let (mut ours, mut theirs) = (Lab::new("").await, Lab::new("").await);
    let shared = file(ours.path("shared.txt").to_str().unwrap());
    ours.set("a", shared.clone());
    ours.deploy().await;
    theirs.set("a", shared);
    theirs.update("--recover").await.failed();
    theirs.update("--adopt").await.succeeded();
    ours.destroy("a").await.succeeded();
    assert!(ours.exists("shared.txt"));
}

#[tokio::test(start_paused = true)]
async fn forget_drops_the_record_and_leaves_the_object() {
    let mut lab = Lab::deployed("a -> b").await;
    lab.operator.forget("b").await.unwrap();
    assert_eq!(lab.statuses().await, [("a", Created), ("b", NotCreated)]);
    lab.destroy("--all").await.succeeded();
    assert_eq!(lab.writes(), ["delete a"]);
    assert!(lab.has_object("b"));
}

#[tokio::test(start_paused = true)]
async fn a_create_in_doubt_does_not_take_a_file_that_lacks_our_mark() {
    let mut lab = Lab::new("").await;
    lab.set("a", file("folder/x"));
    // A folder where the temporary file goes makes the write fail after its intent.
    let name = "folder/.wirebay-2d711642b726b044.tmp";
    std::fs::create_dir_all(lab.path(name)).unwrap();
    lab.update("").await.failed();
    std::fs::remove_dir(lab.path(name)).unwrap();
    lab.write("folder/x", "theirs");
    assert_has(&lab.update("").await.failed().errors(), &["not ours"]);
    lab.destroy("a").await.succeeded();
    assert_eq!(lab.read("folder/x"), "theirs");
}

#[tokio::test(start_paused = true)]
async fn two_resources_for_one_object_make_it_once_and_protection_keeps_it() {
    let mut lab = Lab::new("").await;
    for id in ["a", "b"] {
        lab.set(id, json!({"type": "lab.named", "args": {"name": "x"}, "protect": true}));
    }
    lab.update("").await.failed();
    assert_has(&lab.update("--adopt").await.failed().errors(), &["protected"]);
    assert_eq!(lab.writes(), ["create x"]);
}

#[tokio::test(start_paused = true)]
async fn a_replacement_or_a_recreate_sees_beforehand_that_the_new_place_is_taken() {
    let mut lab = Lab::new("").await;
    lab.set("a", file("old"));
    lab.deploy().await;
    lab.set("a", file("new"));
    let id = lab.plan("--adopt").await["id"].as_str().unwrap().to_owned();
    lab.write("new", "theirs");
    assert_has(lab.plan("").await["steps"][0]["error"].as_str().unwrap(), &["already exists"]);
    lab.recreate("a").await.refused();
    assert_eq!(lab.update(&format!("--adopt --plan-id {id}")).await.refused().code, ErrorCode::StalePlan);
    assert_eq!([lab.read("old"), lab.read("new")], ["ours", "theirs"]);
}

#[tokio::test(start_paused = true)]
async fn a_protected_file_is_not_taken_over_from_an_orphan_that_is_pruned() {
    let mut lab = Lab::new("").await;
    lab.set("a", json!({"type": "lab.file", "args": {"path": "x", "content": "kept", "protect": true}}));
    lab.deploy().await;
    lab.drop_instance("a");
    lab.set("b", file("x"));
    lab.update("--prune").await.refused();
    assert_eq!(lab.read("x"), "kept");
}

#[tokio::test(start_paused = true)]
async fn the_plan_of_an_adoption_shows_what_it_overwrites() {
    let mut lab = Lab::new("").await;
    lab.set("a", file("x"));
    lab.write("x", "precious");
    let changes = &lab.plan("--adopt").await["steps"][0]["resources"][0]["changes"];
    assert_eq!(changes[0], json!({"path": "content", "before": "precious", "after": "ours"}));

    let mut update = request("update");
    update.answers = serde_json::from_value(json!({"a": {"adopt.fiel": true}})).unwrap();
    assert_has(&lab.run(update).await.refused().message, &["did you mean `adopt.file`"]);
}

#[tokio::test(start_paused = true)]
async fn an_orphan_is_not_pruned_while_the_unit_that_was_to_take_its_object_is_blocked() {
    let mut lab = Lab::new("").await;
    let file = json!({"type": "lab.file", "args": {"path": "x"}});
    lab.set("old", file.clone());
    lab.deploy().await;
    lab.drop_instance("old");
    lab.set("first", json!({}));
    lab.set("new", file);
    lab.set("new", json!({"dependsOn": ["first"]}));
    lab.fail("create", "first");
    assert_eq!(
        lab.update("--prune").await.failed().outcomes(),
        [("first", Failed), ("new", Blocked), ("old", Blocked)]
    );
    assert!(lab.exists("x"));
}

#[tokio::test(start_paused = true)]
async fn what_someone_makes_after_a_create_that_made_nothing_is_not_replaced() {
    let mut lab = Lab::new("a").await;
    lab.fail("create", "a");
    lab.update("").await.failed();
    lab.mend("create", "a");
    lab.put_object("a", "theirs");
    lab.update("").await.failed();
    lab.update("--adopt").await.succeeded();
    assert_eq!(lab.writes(), ["create a", "update a"]);
}

/// Plans a recreate, lets a stranger take the new path, and launches the line that `launch` makes of the plan's id.
async fn launch_after_a_stranger_came(launch: impl FnOnce(&str) -> String) -> ErrorCode {
    let mut lab = Lab::new("").await;
    lab.set("a", file("old.txt"));
    lab.deploy().await;
    lab.set("a", file("new.txt"));
    let plan = lab.operator.plan(request("recreate a")).await.unwrap();

    lab.write("new.txt", "theirs");
    let refusal = lab.operate(&launch(&plan.id)).await.refused();
    assert_eq!([lab.read("old.txt"), lab.read("new.txt")], ["ours", "theirs"]);
    assert_eq!(lab.statuses().await, [("a", Created)]);
    refusal.code
}

#[tokio::test(start_paused = true)]
async fn a_planned_recreate_is_refused_once_a_stranger_has_the_new_place() {
    assert_eq!(launch_after_a_stranger_came(|_| "recreate a".to_owned()).await, ErrorCode::Refused);
}

#[tokio::test(start_paused = true)]
async fn a_plans_id_does_not_launch_a_recreate_once_a_stranger_has_the_new_place() {
    assert_eq!(launch_after_a_stranger_came(|id| format!("recreate a --plan-id {id}")).await, ErrorCode::Refused);
}
