//! Replacing an object that others live in, or that its replacement lands on.

use serde_json::json;

use crate::support::{Lab, Workspace, assert_has};

const NESTING: &str = r#"
components:
  nesting.box:
    args: {size: {type: string}}
    resources:
      box:
        type: command.local
        with: {env: {SIZE: "${{ args.size }}"}, create: mkdir box && echo box, delete: rm -r box}
    outputs: {dir: {entity: any, value: "${{ resources.box.stdout }}"}}
  nesting.item:
    inputs: {dir: {entity: any}}
    resources:
      item: {type: fs.file, with: {path: "${{ inputs.dir }}/item", content: kept}}
  nesting.seed:
    resources:
      rows: {type: command.local, with: {create: echo box >>runs}}
"#;

fn nesting() -> Lab {
    let lab = Lab::new("");
    lab.write("library/nesting/module.yaml", NESTING);
    lab
}

/// `b` lives in `a`, whose next update replaces it under the same id. `b` takes the `output` of `a` for its parent.
fn parent_to_replace(output: &str, must_be_empty: bool) -> Lab {
    let mut lab = Lab::with_test_provider();
    lab.set_object("a", "world_named", json!({"edition": "1", "must_be_empty": must_be_empty}));
    lab.set_object("b", "world_named", json!({}));
    lab.set("b", json!({"argsFrom": {"parent": format!("a.{output}")}}));
    lab.deploy();
    assert_eq!(lab.world().take_writes(), ["create a", "create b"]);
    lab.set_object("a", "world_named", json!({"edition": "2", "must_be_empty": must_be_empty}));
    lab
}

#[test]
fn a_child_that_vanished_with_its_parent_is_made_again_though_its_wire_is_the_same() {
    let lab = parent_to_replace("name", false);
    lab.operate("update").ok();
    assert_eq!(lab.world().names(), ["a", "b"]);
    assert_eq!(lab.outdated("b"), [""; 0]);
}

#[test]
fn a_child_that_the_replacement_of_its_parent_did_not_take_reads_outdated() {
    let lab = parent_to_replace("name", false);
    lab.operate("update a").ok();
    assert_eq!(lab.world().names(), ["a"]);
    assert_ne!(lab.outdated("b"), [""; 0]);

    lab.operate("update").ok();
    assert_eq!(lab.world().names(), ["a", "b"]);
    assert_eq!(lab.outdated("b"), [""; 0]);
}

#[test]
fn a_dependent_that_outlived_the_replacement_is_kept() {
    let mut lab = parent_to_replace("name", false);
    lab.set_object("c", "world_numbered", json!({}));
    lab.set("c", json!({"argsFrom": {"link": "a.name"}}));
    lab.deploy();
    let before = lab.world().object("c");
    lab.set_object("a", "world_named", json!({"edition": "3"}));
    lab.operate("update").ok();
    assert_eq!(lab.world().object("c"), before);
}

#[test]
fn a_child_in_another_unit_is_deleted_before_its_parent_and_created_after_it() {
    for must_be_empty in [false, true] {
        let lab = parent_to_replace("id", must_be_empty);
        lab.operate("update").ok();
        assert_eq!(lab.world().take_writes(), ["delete b", "delete a", "create a", "create b"]);
        assert_eq!(lab.statuses(), ["a created", "b created", "provider created"]);
    }
}

#[test]
fn a_protected_child_refuses_the_replacement_of_its_parent_before_the_first_write() {
    // The child is replaced for an edit of its own, and then only for its parent's sake.
    for args in [json!({"name": "b", "edition": "2"}), json!({"name": "b"})] {
        let mut lab = parent_to_replace("id", false);
        lab.set("b", json!({"protect": true, "args": args}));
        let ran = lab.operate("update");
        assert_eq!(lab.world().take_writes(), [""; 0], "with {args}");
        assert_eq!(ran.exits(2).json()["code"], "protected");
    }
}

#[test]
fn a_protected_child_refuses_it_too_if_only_a_name_ties_it_to_its_parent_and_a_mere_link_does_not() {
    let mut lab = parent_to_replace("name", false);
    lab.set("b", json!({"protect": true}));
    lab.operate("update").exits(2);
    assert_eq!(lab.world().take_writes(), [""; 0]);

    lab.set("b", json!({"protect": false}));
    lab.set_object("c", "world_named", json!({}));
    lab.set("c", json!({"protect": true, "argsFrom": {"link": "a.name"}}));
    lab.operate("update").ok();
    lab.set_object("a", "world_named", json!({"edition": "3"}));
    lab.operate("update").ok();
}

#[test]
fn a_create_first_replacement_that_lands_on_the_old_object_does_not_delete_it() {
    let workspace = Workspace::empty().with_plugins();
    workspace.blueprint("p", &["a: {type: m.note}"]);
    for mode in ["0644", "0600"] {
        let with = json!({"filename": "note.txt", "content": "hello", "file_permission": mode});
        let file = json!({"provider": "local", "type": "local_file", "replace": "create-first", "with": with});
        let note = json!({"providers": {"local": {"plugin": "hashicorp/local"}}, "resources": {"file": file}});
        workspace.write("library/m/module.yaml", json!({"components": {"m.note": note}}).to_string());
        workspace.run("update p --yes").ok();
        assert_eq!(workspace.read("note.txt"), "hello");
    }
    workspace.run("plan p --refresh --exit-code").ok();
    workspace.run("destroy p --all --yes").ok();
    assert!(!workspace.exists("note.txt"));
}

#[test]
fn a_dependent_that_could_not_be_made_again_is_not_deleted_early() {
    let mut lab = Lab::with_test_provider();
    lab.set("c", json!({"type": "fs.file", "args": {"path": "one.txt", "content": "same"}}));
    lab.set_object("a", "world_named", json!({"edition": "1"}));
    lab.set_object("b", "world_named", json!({}));
    let edition = json!({"instanceId": "c", "output": "file", "path": "sha256"});
    lab.set("b", json!({"argsFrom": {"link": "a.name", "edition": edition}}));
    lab.deploy();
    lab.world().take_writes();
    lab.set_object("a", "world_named", json!({"edition": "2"}));
    lab.write("two.txt", "theirs");
    lab.set("c", json!({"args": {"path": "two.txt", "content": "same"}}));
    lab.operate("update").exits(1);
    assert_eq!(lab.world().take_writes(), ["delete a", "create a"]);
}

#[test]
fn a_file_in_a_folder_that_was_replaced_under_the_same_path_is_made_again() {
    let mut lab = nesting();
    lab.set("box", json!({"type": "nesting.box", "args": {"size": "small"}}));
    lab.set("item", json!({"type": "nesting.item", "inputs": {"dir": "box.dir"}}));
    lab.deploy();
    lab.set("box", json!({"args": {"size": "large"}}));
    lab.operate("update").ok();
    assert_eq!(lab.read("box/item"), "kept");
    assert_eq!(lab.statuses(), ["box created", "item created"]);
}

#[test]
fn a_command_that_cannot_be_read_is_named_when_its_parent_is_replaced_and_is_not_run_again() {
    let mut lab = nesting();
    lab.set("box", json!({"type": "nesting.box", "args": {"size": "1"}}));
    lab.set("seed", json!({"type": "nesting.seed", "dependsOn": ["box"]}));
    lab.deploy();
    lab.set("box", json!({"args": {"size": "2"}}));
    assert_has(&lab.operate("update").ok().stdout, &["rows of seed has no `read`", "recreate seed"]);
    assert_eq!(lab.read("runs"), "box\n");
}
