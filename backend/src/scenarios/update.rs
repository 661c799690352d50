//! Updates: which units run, in what order, and what a failure blocks.

use serde_json::json;

use super::lab::{Lab, assert_has};
use crate::model::{
    Outcome::{Blocked, Changed, Failed, Unchanged},
    ReasonKind::{ArgChanged, DefinitionChanged, FileChanged, Unfinished},
    Status::{Created, Error, NotCreated},
};

#[tokio::test(start_paused = true)]
async fn a_change_stops_spreading_where_outputs_come_out_the_same() {
    let mut lab = Lab::deployed("a -> b -> c").await;
    lab.set("b", json!({"args": {"note": "not in its output"}}));
    assert_eq!(lab.update("c").await.succeeded().outcomes(), [("a", Unchanged), ("b", Changed), ("c", Unchanged)]);
    assert_eq!(lab.writes(), ["update b"]);

    lab.set("b", json!({"args": {"text": "in its output"}}));
    lab.update("c").await.succeeded();
    assert_eq!(lab.writes(), ["update b", "update c"]);
}

#[tokio::test(start_paused = true)]
async fn what_is_downstream_of_an_update_reads_outdated_and_names_it() {
    let mut lab = Lab::deployed("a -> b -> c").await;
    lab.set("a", json!({"args": {"text": "new"}}));
    assert_eq!(lab.outdated("a").await, [ArgChanged]);
    assert_eq!(lab.update("a").await.succeeded().outcomes(), [("a", Changed)]);
    assert_eq!(lab.writes(), ["update a"]);
    let states = lab.states().await;
    assert_eq!(states["b"]["outdated"][0]["from"], "a");
    assert_eq!((&states["a"]["outdated"], &states["c"]["outdated"]), (&json!([]), &json!([])));
}

#[tokio::test(start_paused = true)]
async fn dependents_adds_all_that_is_downstream() {
    let mut lab = Lab::deployed("a -> b -> c, other").await;
    lab.set("a", json!({"args": {"text": "new"}}));
    assert_eq!(
        lab.update("a --dependents").await.succeeded().outcomes(),
        [("a", Changed), ("b", Changed), ("c", Unchanged)]
    );
    assert_eq!(lab.writes(), ["update a", "update b"]);
}

#[tokio::test(start_paused = true)]
async fn the_sides_of_a_diamond_run_at_the_same_time() {
    let mut lab = Lab::deployed("a -> b -> d, a -> c -> d").await;
    for side in ["b", "c"] {
        lab.set(side, json!({"args": {"text": "new"}}));
        lab.hold(side);
    }
    let update = lab.start("update d").await;
    lab.run_until_idle().await;
    assert_eq!([lab.object("b").output, lab.object("c").output], ["b:new", "c:new"]);
    ["b", "c"].into_iter().for_each(|side| lab.release(side));
    update.wait().await.succeeded();
    assert_eq!(lab.writes().last().unwrap(), "update d");
}

#[tokio::test(start_paused = true)]
async fn a_unit_does_not_wait_for_a_slow_one_in_another_branch() {
    let mut lab = Lab::new("slow, a -> b -> c").await;
    lab.hold("slow");
    let update = lab.start("update").await;
    lab.run_until_idle().await;
    assert!(lab.has_object("c"));
    lab.release("slow");
    update.wait().await.succeeded();
}

#[tokio::test(start_paused = true)]
async fn a_failure_blocks_only_what_needs_it_and_a_second_run_finishes_the_job() {
    let mut lab = Lab::new("a -> b, c").await;
    lab.fail("create", "a");
    assert_eq!(lab.update("").await.failed().outcomes(), [("a", Failed), ("b", Blocked), ("c", Changed)]);
    assert_eq!(lab.statuses().await, [("a", Error), ("b", NotCreated), ("c", Created)]);
    assert_has(lab.states().await["a"]["error"].as_str().unwrap(), &["object", "told to fail"]);
    assert_has(&lab.logs().await, &["a: told to fail"]);

    lab.mend("create", "a");
    lab.writes();
    lab.update("").await.succeeded();
    assert_eq!(lab.writes(), ["create a", "create b"]);
}

#[tokio::test(start_paused = true)]
async fn a_failed_unit_keeps_its_last_good_outputs() {
    let mut lab = Lab::deployed("a").await;
    lab.set("a", json!({"args": {"text": "new"}}));
    lab.fail("update", "a");
    lab.update("").await.failed();
    assert_eq!(lab.outputs("a").await, json!({"token": "a:"}));
    assert_eq!(lab.outdated("a").await, [ArgChanged, Unfinished]);
}

#[tokio::test(start_paused = true)]
async fn a_pruned_orphan_goes_after_its_user_has_moved() {
    let mut lab = Lab::deployed("a -> b").await;
    lab.set("c", json!({}));
    lab.set("b", json!({"inputs": {"after": "c.token"}}));
    lab.drop_instance("a");
    lab.update("--prune").await.succeeded();
    assert_eq!(lab.writes(), ["create c", "update b", "delete a"]);
    assert_eq!(lab.statuses().await, [("b", Created), ("c", Created)]);
}

#[tokio::test(start_paused = true)]
async fn an_update_leaves_an_orphan_standing_and_says_so() {
    let mut lab = Lab::deployed("a, b").await;
    lab.drop_instance("a");
    assert_has(&lab.update("").await.succeeded().notes[0], &["Orphans", ": a."]);
    assert_eq!(lab.writes(), [""; 0]);
    let orphan = &lab.states().await["a"];
    assert_eq!((&orphan["orphaned"], &orphan["status"]), (&json!(true), &json!("created")));
}

#[tokio::test(start_paused = true)]
async fn a_new_name_and_position_call_no_provider() {
    let mut lab = Lab::deployed("a").await;
    lab.set("a", json!({"name": "Another", "position": {"x": 5, "y": 7}}));
    let module = lab.read("library/lab/module.yaml");
    lab.write("library/lab/module.yaml", module.replace("title: Step", "title: Stride # a comment"));
    lab.fail("read", "a");
    assert_eq!(lab.update("").await.succeeded().outcomes(), [("a", Unchanged)]);
    assert_eq!(lab.writes(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn only_the_copy_that_left_a_for_each_is_deleted() {
    let mut lab = Lab::new("").await;
    lab.set("copies", json!({"type": "lab.copies", "args": {"names": ["a", "b", "c"]}}));
    lab.set("fan", json!({"type": "lab.fan", "args": {"names": ["a", "b", "c"]}}));
    lab.deploy().await;

    lab.set("copies", json!({"args": {"names": ["c", "a"]}}));
    lab.update("").await.succeeded();
    assert_eq!(lab.writes(), ["delete b"]);

    lab.set("fan", json!({"args": {"names": ["c", "a"]}}));
    lab.update("").await.succeeded();
    assert_eq!(lab.writes(), ["update fan.hub", "delete fan.blade.b"]);
}

#[tokio::test(start_paused = true)]
async fn a_composite_that_cannot_be_expanded_keeps_its_children() {
    let mut lab = Lab::new("other").await;
    lab.set("fan", json!({"type": "lab.fan", "args": {"names": ["a"]}}));
    lab.deploy().await;
    lab.set("fan", json!({"args": {"names": 7}}));
    lab.update("--prune").await.refused();
    lab.update("other --prune").await.succeeded();
    assert_eq!(lab.writes(), [""; 0]);
    assert_eq!(lab.states().await["fan.blade.a"]["orphaned"], false);
}

#[tokio::test(start_paused = true)]
async fn a_changed_type_is_refused_until_it_is_recreated() {
    let mut lab = Lab::deployed("a").await;
    lab.set("a", json!({"type": "lab.note"}));
    assert_has(&lab.update("").await.refused().message, &["lab.step", "recreate"]);
    lab.recreate("a").await.succeeded();
    assert_eq!(lab.writes(), ["delete a"]);
    assert!(lab.exists("out/a.txt"));
}

#[tokio::test(start_paused = true)]
async fn force_runs_the_named_units_and_no_others() {
    let mut lab = Lab::deployed("a -> b").await;
    lab.update("b --force").await.succeeded();
    assert_eq!(lab.writes(), ["update b"]);
}

#[tokio::test(start_paused = true)]
async fn a_changed_definition_or_file_makes_a_unit_outdated() {
    let mut lab = Lab::new("").await;
    let module = "version: 1\ncomponents:\n  my.page:\n    resources:\n      file:\n        type: fs.file\n        \
                  with: {path: out/page, content: '${{ file(\"page.txt\") }}'}\n";
    lab.write("library/my/page.txt", "one");
    lab.write("library/my/module.yaml", module);
    lab.set("page", json!({"type": "my.page"}));
    lab.deploy().await;

    lab.write("library/my/page.txt", "two");
    assert_eq!(lab.outdated("page").await, [FileChanged]);
    lab.deploy().await;
    assert_eq!(lab.read("out/page"), "two");

    lab.write("library/my/module.yaml", module.replace("out/page", "out/moved"));
    assert_eq!(lab.outdated("page").await, [DefinitionChanged]);
    lab.deploy().await;
    assert_eq!((lab.exists("out/page"), lab.exists("out/moved")), (false, true));
}

#[tokio::test(start_paused = true)]
async fn an_operation_works_on_the_blueprint_as_it_was_at_launch() {
    let mut lab = Lab::new("a -> b").await;
    lab.hold("a");
    let update = lab.start("update").await;
    lab.run_until_idle().await;
    assert!(lab.has_object("a"));
    lab.set("b", json!({"args": {"text": "too late"}}));
    lab.release("a");
    update.wait().await.succeeded();
    assert_eq!(lab.object("b").output, "b:");
    assert_eq!(lab.outdated("b").await, [ArgChanged]);
}
