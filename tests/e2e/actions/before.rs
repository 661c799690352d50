//! Actions that run ahead of a delete.

use super::{MODULE, deployed};
use crate::support::{Workspace, assert_has, each};

/// Runs a command, and returns the lines that it has added to the trace.
#[track_caller]
fn traced(workspace: &Workspace, line: &str, status: i32) -> Vec<String> {
    let earlier = workspace.trace().len();
    workspace.run(line).exits(status);
    workspace.trace().split_off(earlier)
}

#[test]
fn it_runs_before_a_replacement_a_drop_a_recreate_a_prune_and_a_destroy_and_before_nothing_else() {
    let workspace = deployed(&["a: {type: t.store, args: {extra: true}}", "b: {type: t.store}"]);
    let declare = |args: &str| {
        workspace.blueprint("p", &[&format!("a: {{type: t.store, args: {{{args}}}}}"), "b: {type: t.store}"])
    };
    declare("extra: true, note: other");
    assert!(!workspace.run("plan p").ok().stdout.contains("backup"));
    assert_eq!(traced(&workspace, "update p --yes", 0), [""; 0]);

    declare("extra: true, edition: 2");
    let earlier = workspace.trace();
    let plan = workspace.run("plan p").ok().stdout;
    assert_has(&plan, &["The action `backup` of a runs before data of a is replaced."]);
    assert!(!plan.contains("farewell") && workspace.trace() == earlier);
    assert_eq!(traced(&workspace, "update p --yes", 0), ["backup a 1", "delete a", "create a"]);

    declare("edition: 2");
    assert_has(&workspace.run("plan p").ok().stdout, &["`farewell` of a runs before extra of a is destroyed."]);
    assert_eq!(traced(&workspace, "update p --yes", 0), ["backup a 2", "farewell a", "delete extra"]);
    assert_eq!(traced(&workspace, "recreate p a --yes", 0), ["backup a 2", "farewell a", "delete a", "create a"]);

    workspace.blueprint("p", &["b: {type: t.store}"]);
    assert_has(&workspace.run("plan p --prune").ok().stdout, &["`backup` of a runs before a is destroyed."]);
    assert_eq!(traced(&workspace, "update p --prune --yes", 0), ["backup a 2", "farewell a", "delete a"]);
    assert_eq!(traced(&workspace, "destroy p b --yes", 0), ["backup b 1", "farewell b", "delete b"]);
}

#[test]
fn its_failure_stops_the_delete_and_leaves_the_unit_as_it_was_unless_it_is_skipped() {
    let workspace = deployed(&["a: {type: t.store}"]);
    workspace.write("full-a", "");
    let failed = workspace.run("destroy p a --yes").exits(1);
    assert_has(&failed.stdout, &["the action `backup` of a failed", "the disk is full", "--skip-actions"]);
    assert_eq!(traced(&workspace, "recreate p a --yes", 1), [""; 0]);
    workspace.blueprint("p", &["a: {type: t.store, args: {edition: 2}}"]);
    assert_eq!(traced(&workspace, "update p --yes", 1), [""; 0]);
    assert_eq!(workspace.trace(), ["create a"]);
    assert_eq!(each(&workspace.run("status p --json").ok().json()["instances"], "status"), ["a created"]);

    assert_has(&workspace.run("plan p --skip-actions").ok().stdout, &["`backup` of a is skipped"]);
    assert_eq!(traced(&workspace, "update p --yes --skip-actions", 0), ["delete a", "create a"]);
}

#[test]
fn a_broken_module_stops_the_delete_that_its_action_guards_and_no_other() {
    let workspace = deployed(&["a: {type: t.store}", "b: {type: t.steady}"]);
    workspace.write("library/t/module.yaml", format!("{MODULE}  t.new: {{"));
    assert_has(&workspace.run("destroy p a --yes").exits(1).stdout, &["and cannot: the type `t.store` cannot be used"]);
    workspace.write("library/t/module.yaml", MODULE.replace("args.edition", "args.editon"));
    assert_eq!(traced(&workspace, "destroy p a --yes", 1), [""; 0]);
    workspace.run("destroy p b --yes").ok();
    assert_eq!(traced(&workspace, "destroy p a --yes --skip-actions", 0), ["delete a"]);
}

#[test]
fn it_runs_once_before_an_early_delete_whose_failure_keeps_the_object_upstream() {
    let user = "b: {type: t.store, inputs: {after: a.token}}";
    let workspace = deployed(&["a: {type: t.store}", user]);
    workspace.blueprint("p", &["a: {type: t.store, args: {edition: 2}}", user]);
    assert_has(&workspace.run("plan p").ok().stdout, &["`backup` of a runs", "`backup` of b runs"]);
    workspace.write("full-b", "");
    assert_eq!(traced(&workspace, "update p --yes", 1), ["backup a 1"]);
    workspace.remove("full-b");
    let order = ["backup a 1", "backup b 1", "delete b", "delete a", "create a", "create b"];
    assert_eq!(traced(&workspace, "update p --yes", 0), order);
}

#[test]
fn it_does_not_run_for_a_possible_replacement_that_turns_out_to_be_none() {
    let user = "b: {type: t.store, inputs: {after: a.token}}";
    let workspace = deployed(&["a: {type: t.steady}", user]);
    workspace.blueprint(
        "p",
        &["a: {type: t.steady, args: {edition: 2}}", "b: {type: t.store, args: {note: new}, inputs: {after: a.token}}"],
    );
    assert_has(&workspace.run("plan p").ok().stdout, &["before data of b is replaced, if it comes to that."]);
    assert_eq!(traced(&workspace, "update p --yes", 0), [""; 0]);
}
