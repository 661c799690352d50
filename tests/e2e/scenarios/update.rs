use serde_json::json;

use crate::support::{Lab, Workspace, assert_has, each, wait_until};

#[test]
fn the_lab_goes_through_all_four_operations() {
    let lab = Workspace::lab();
    let units = ["bottom", "left", "note", "right.blade.green", "right.blade.red", "right.hub", "top"];
    let all = |outcome| units.map(|key| format!("{key} {outcome}"));
    assert_eq!(lab.run("update diamond --yes --json").ok().outcomes(), all("changed"));
    assert_eq!(lab.read("world/right.hub"), "right.hub:\n\nright.blade.green:green,right.blade.red:red\n");
    let note = lab.read("out/note.txt");
    assert!(note.ends_with(" after bottom:"), "{note}");

    assert_eq!(lab.run("refresh diamond --json").ok().outcomes(), all("unchanged"));
    assert_eq!(lab.run("update diamond --yes --json").ok().outcomes(), all("unchanged"));
    assert_eq!(lab.trace().len(), 6);

    assert_eq!(lab.run("recreate diamond --all --yes --json").ok().outcomes(), all("changed"));
    assert_ne!(lab.read("out/note.txt"), note);

    assert_eq!(lab.run("destroy diamond --all --yes --json").ok().outcomes(), all("changed"));
    assert_eq!(std::fs::read_dir(lab.path("world")).unwrap().count(), 0);
    assert!(!lab.exists("out/note.txt"));
}

#[test]
fn a_change_stops_spreading_where_outputs_come_out_the_same() {
    let mut lab = Lab::deployed("a -> b -> c");
    lab.set("b", json!({"args": {"note": "not in its output"}}));
    assert_eq!(lab.operate("update c").ok().outcomes(), ["a unchanged", "b changed", "c unchanged"]);
    assert_eq!(lab.writes(), ["update b"]);

    lab.set("b", json!({"args": {"text": "in its output"}}));
    lab.operate("update c").ok();
    assert_eq!(lab.writes(), ["update b", "update c"]);
}

#[test]
fn what_is_downstream_of_an_update_reads_outdated_and_names_it() {
    let mut lab = Lab::deployed("a -> b -> c");
    lab.set("a", json!({"args": {"text": "new"}}));
    assert_eq!(lab.outdated("a"), ["arg_changed"]);
    assert_eq!(lab.operate("update a").ok().outcomes(), ["a changed"]);
    assert_eq!(lab.writes(), ["update a"]);
    let states = lab.states();
    assert_eq!(states["b"]["outdated"][0]["from"], "a");
    assert_eq!((&states["a"]["outdated"], &states["c"]["outdated"]), (&json!([]), &json!([])));
}

#[test]
fn dependents_adds_all_that_is_downstream() {
    let mut lab = Lab::deployed("a -> b -> c, other");
    lab.set("a", json!({"args": {"text": "new"}}));
    assert_eq!(lab.operate("update a --dependents").ok().outcomes(), ["a changed", "b changed", "c unchanged"]);
    assert_eq!(lab.writes(), ["update a", "update b"]);
}

#[test]
fn the_sides_of_a_diamond_run_at_the_same_time() {
    let mut lab = Lab::deployed("a -> b -> d, a -> c -> d");
    for side in ["b", "c"] {
        // With its object gone the update is a create, which is the verb that the lab can hold.
        lab.set(side, json!({"args": {"text": "new"}}));
        lab.remove(&format!("world/{side}"));
        lab.fault(&format!("hold-{side}"));
    }
    let mut update = lab.start("update p d --yes");
    wait_until("both sides to be under way", || lab.exists("world/b") && lab.exists("world/c"));
    ["hold-b", "hold-c"].into_iter().for_each(|fault| lab.mend(fault));
    update.wait().ok();
    assert_eq!(lab.writes().last().unwrap(), "update d");
}

#[test]
fn a_unit_does_not_wait_for_a_slow_one_in_another_branch() {
    let lab = Lab::new("slow, a -> b -> c");
    lab.fault("hold-slow");
    let mut update = lab.start("update p --yes");
    wait_until("the other branch to end", || lab.exists("world/c"));
    lab.mend("hold-slow");
    update.wait().ok();
}

#[test]
fn a_failure_blocks_only_what_needs_it_and_a_second_run_finishes_the_job() {
    let mut lab = Lab::new("a -> b, c");
    lab.fault("create-a");
    assert_eq!(lab.operate("update").exits(1).outcomes(), ["a failed", "b blocked", "c changed"]);
    assert_eq!(lab.statuses(), ["a error", "b not_created", "c created"]);
    assert_has(lab.states()["a"]["error"].as_str().unwrap(), &["object", "told to fail"]);
    assert_has(&lab.run("logs p a").ok().stdout, &["told to fail"]);

    lab.mend("create-a");
    lab.writes();
    lab.operate("update").ok();
    assert_eq!(lab.writes(), ["create a", "create b"]);
}

#[test]
fn a_failed_unit_keeps_its_last_good_outputs() {
    let mut lab = Lab::deployed("a");
    lab.set("a", json!({"args": {"text": "new"}}));
    lab.fault("update-a");
    lab.operate("update").exits(1);
    assert_eq!(lab.run("outputs p a --json").ok().json(), json!({"token": "a:"}));
    assert_eq!(lab.outdated("a"), ["arg_changed", "unfinished"]);
}

#[test]
fn a_pruned_orphan_goes_after_its_user_has_moved() {
    let mut lab = Lab::deployed("a -> b");
    lab.set("c", json!({}));
    lab.set("b", json!({"inputs": {"after": "c.token"}}));
    lab.drop_instance("a");
    lab.operate("update --prune").ok();
    assert_eq!(lab.writes(), ["create c", "update b", "delete a"]);
    assert_eq!(lab.statuses(), ["b created", "c created"]);
}

#[test]
fn an_update_leaves_an_orphan_standing_and_says_so() {
    let mut lab = Lab::deployed("a, b");
    lab.drop_instance("a");
    assert_has(lab.operate("update").ok().json()["notes"][0].as_str().unwrap(), &["Orphans", ": a."]);
    assert_eq!(lab.writes(), [""; 0]);
    let orphan = &lab.states()["a"];
    assert_eq!((&orphan["orphaned"], &orphan["status"]), (&json!(true), &json!("created")));
}

#[test]
fn a_new_name_and_position_call_no_provider() {
    let mut lab = Lab::deployed("a");
    lab.set("a", json!({"name": "Another", "position": {"x": 5, "y": 7}}));
    let module = lab.read("library/lab/module.yaml");
    lab.write("library/lab/module.yaml", module.replace("title: Step", "title: Stride # a comment"));
    lab.fault("read-a");
    assert_eq!(lab.operate("update").ok().outcomes(), ["a unchanged"]);
    assert_eq!(lab.writes(), [""; 0]);
}

#[test]
fn only_the_copy_that_left_a_for_each_is_deleted() {
    let mut lab = Lab::new("");
    lab.set("copies", json!({"type": "rig.copies", "args": {"names": ["a", "b", "c"]}}));
    lab.set("fan", json!({"type": "lab.fan", "args": {"names": ["a", "b", "c"]}}));
    lab.deploy();

    lab.set("copies", json!({"args": {"names": ["c", "a"]}}));
    lab.operate("update").ok();
    assert_eq!(lab.writes(), ["delete b"]);

    lab.set("fan", json!({"args": {"names": ["c", "a"]}}));
    lab.operate("update").ok();
    assert_eq!(lab.writes(), ["update fan.hub", "delete fan.blade.b"]);
}

#[test]
fn a_composite_that_cannot_be_expanded_keeps_its_children() {
    let mut lab = Lab::new("other");
    lab.set("fan", json!({"type": "lab.fan", "args": {"names": ["a"]}}));
    lab.deploy();
    lab.set("fan", json!({"args": {"names": 7}}));
    lab.operate("update --prune").exits(2);
    lab.operate("update other --prune").ok();
    assert_eq!(lab.writes(), [""; 0]);
    assert_eq!(lab.states()["fan.blade.a"]["orphaned"], false);
}

#[test]
fn a_changed_type_is_refused_until_it_is_recreated() {
    let mut lab = Lab::deployed("a");
    lab.set("a", json!({"type": "lab.note"}));
    assert_has(&lab.operate("update").exits(2).stdout, &["lab.step", "recreate"]);
    lab.operate("recreate a").ok();
    assert_eq!(lab.writes(), ["delete a"]);
    assert!(lab.exists("out/a.txt"));
}

#[test]
fn force_runs_the_named_units_and_no_others() {
    let mut lab = Lab::deployed("a -> b");
    lab.operate("update b --force").ok();
    assert_eq!(lab.writes(), ["update b"]);
}

#[test]
fn a_changed_definition_or_file_makes_a_unit_outdated() {
    let mut lab = Lab::new("");
    let module = "version: 1\ncomponents:\n  my.page:\n    resources:\n      file:\n        type: fs.file\n        \
                  with: {path: out/page, content: '${{ file(\"page.txt\") }}'}\n";
    lab.write("library/my/module.yaml", module);
    lab.write("library/my/page.txt", "one");
    lab.set("page", json!({"type": "my.page"}));
    lab.deploy();

    lab.write("library/my/page.txt", "two");
    assert_eq!(lab.outdated("page"), ["file_changed"]);
    lab.deploy();
    assert_eq!(lab.read("out/page"), "two");

    lab.write("library/my/module.yaml", module.replace("out/page", "out/moved"));
    assert_eq!(lab.outdated("page"), ["definition_changed"]);
    lab.deploy();
    assert_eq!((lab.exists("out/page"), lab.exists("out/moved")), (false, true));
}

#[test]
fn an_operation_works_on_the_blueprint_as_it_was_at_launch() {
    let mut lab = Lab::new("a -> b");
    lab.fault("hold-a");
    let mut update = lab.start("update p --yes");
    wait_until("a to be under way", || lab.exists("world/a"));
    lab.set("b", json!({"args": {"text": "too late"}}));
    lab.mend("hold-a");
    update.wait().ok();
    assert!(lab.read("world/b").starts_with("b:\n"));
    assert_eq!(lab.outdated("b"), ["arg_changed"]);
}

#[test]
fn a_project_runs_one_operation_at_a_time_and_projects_run_side_by_side() {
    let lab = Lab::new("a");
    lab.fault("hold-a");
    let mut update = lab.start("update p --yes");
    wait_until("another process to see it running", || lab.statuses() == ["a updating"]);
    assert_eq!(lab.operate("refresh").exits(2).json()["code"], "busy");
    lab.run("update diamond --yes").ok();
    lab.mend("hold-a");
    update.wait().ok();
    assert_eq!(each(&lab.states(), "status"), ["a created"]);
}

#[test]
fn a_thousand_notes_are_all_made() {
    let lab = Workspace::lab();
    let chain = |at: usize| format!("n{at}: {{type: lab.note, inputs: {{after: n{}.token}}}}", at / 2);
    let lines: Vec<_> = ["n0: {type: lab.note}".to_owned()].into_iter().chain((1..1000).map(chain)).collect();
    lab.blueprint("notes", &lines.iter().map(String::as_str).collect::<Vec<_>>());
    assert_eq!(lab.run("update notes --yes --json").ok().outcomes().len(), 1000);
    assert!(lab.read("out/n999.txt").ends_with(&lab.read("out/n499.txt")[..16]));
    lab.run("plan notes --exit-code").ok();
}
