//! Replacing an object that others live in.

use serde_json::json;

use super::lab::{Lab, assert_has};
use crate::{
    ErrorCode,
    model::{Outcome::Changed, ReasonKind::DependencyReplaced, Status::Created},
};

const NESTING: &str = r#"
components:
  nesting.box:
    args: {size: {type: string}}
    resources:
      box: {type: fake.object, with: {name: box, content: "${{ args.size }}"}}
    outputs: &dir {dir: {entity: any, value: "${{ resources.box.output }}"}}
  nesting.shared-box:
    description: Both halves of its replacement hold the same children.
    args: {size: {type: string}}
    resources:
      box: {type: fake.object, replace: create-first, with: {name: "${{ args.size }}", output: box, readable: true}}
    outputs: *dir
  nesting.item:
    args: {content: {type: string, default: kept}}
    inputs: {dir: {entity: any}}
    resources:
      item:
        type: fake.object
        with: {name: item, parent: "${{ inputs.dir }}", content: "${{ args.content }}", readable: true, updatable: true}
  nesting.fixture:
    description: An item that cannot be updated.
    args: {content: {type: string}}
    inputs: {dir: {entity: any}}
    resources:
      item:
        type: fake.object
        with: {name: item, parent: "${{ inputs.dir }}", content: "${{ args.content }}", readable: true}
  nesting.seed:
    resources:
      rows: {type: fake.object, with: {name: rows}}
  nesting.shelf:
    args: {item: {type: boolean}}
    resources:
      shelf: {type: fake.object, with: {name: shelf, readable: true, mustBeEmpty: true}}
      item: {if: "${{ args.item }}", type: fake.object, with: {name: item, parent: "${{ resources.shelf.output }}"}}
  nesting.nest:
    args: {name: {type: string}}
    resources:
      outer: {type: fake.object, with: {name: "${{ args.name }}", mustBeEmpty: true}}
      inner: {type: fake.object, with: {name: "${{ resources.outer.output }}/f", parent: "${{ resources.outer.output }}"}}
"#;

async fn nesting() -> Lab {
    let lab = Lab::new("").await;
    lab.write("library/nesting/module.yaml", NESTING);
    lab
}

#[tokio::test(start_paused = true)]
async fn a_child_of_a_parent_that_was_replaced_under_the_same_name_is_made_again() {
    let mut lab = parent_to_replace("nesting.item").await;
    lab.update("").await.succeeded();
    assert_eq!(lab.object("item").content, "kept");
    assert_eq!(lab.statuses().await, [("box", Created), ("item", Created)]);
}

#[tokio::test(start_paused = true)]
async fn a_child_in_the_same_unit_goes_before_a_parent_that_must_be_empty() {
    let mut lab = nesting().await;
    lab.set("a", json!({"type": "nesting.nest", "args": {"name": "one"}}));
    lab.deploy().await;
    lab.set("a", json!({"args": {"name": "two"}}));
    lab.update("").await.succeeded();
    assert_eq!(lab.objects(), ["two", "two/f"]);
}

#[tokio::test(start_paused = true)]
async fn a_new_child_that_the_delete_of_an_old_half_takes_along_is_made_again() {
    let mut lab = nesting().await;
    lab.set("box", json!({"type": "nesting.shared-box", "args": {"size": "small"}}));
    lab.deploy().await;
    lab.set("box", json!({"args": {"size": "large"}}));
    lab.set("item", json!({"type": "nesting.item", "inputs": {"dir": "box.dir"}}));
    lab.update("").await.succeeded();
    assert_eq!(lab.object("item").content, "kept");
}

#[tokio::test(start_paused = true)]
async fn what_an_orphan_has_left_in_an_object_that_was_taken_over_is_deleted_before_that_object() {
    let mut lab = nesting().await;
    lab.set("old", json!({"type": "nesting.shelf", "args": {"item": true}}));
    lab.deploy().await;
    lab.drop_instance("old");
    lab.set("new", json!({"type": "nesting.shelf", "args": {"item": false}}));
    lab.update("--adopt").await.succeeded();
    assert_eq!(lab.destroy("new").await.succeeded().outcomes(), [("new", Changed), ("old", Changed)]);
    assert!(!lab.has_object("shelf"));
}

#[tokio::test(start_paused = true)]
async fn an_object_that_cannot_be_read_is_named_when_its_parent_is_replaced_and_is_not_made_again() {
    let mut lab = nesting().await;
    lab.set("box", json!({"type": "nesting.box", "args": {"size": "1"}}));
    lab.set("seed", json!({"type": "nesting.seed", "dependsOn": ["box"]}));
    lab.deploy().await;
    lab.set("box", json!({"args": {"size": "2"}}));
    assert_has(&lab.update("").await.succeeded().notes.concat(), &["rows of seed has no `read`", "recreate seed"]);
    assert_eq!(lab.writes(), ["delete box", "create box"]);
}

/// `item` lives in `box`, whose next update replaces it under the same name.
async fn parent_to_replace(child_type: &str) -> Lab {
    let mut lab = nesting().await;
    lab.set("box", json!({"type": "nesting.box", "args": {"size": "small"}}));
    lab.set("item", json!({"type": child_type, "args": {"content": "kept"}, "inputs": {"dir": "box.dir"}}));
    lab.deploy().await;
    lab.set("box", json!({"args": {"size": "large"}}));
    lab
}

#[tokio::test(start_paused = true)]
async fn a_child_that_the_replacement_of_its_parent_did_not_take_reads_outdated() {
    let mut lab = parent_to_replace("nesting.item").await;
    lab.update("box").await.succeeded();
    assert_eq!(lab.objects(), ["box"]);
    assert_eq!(lab.outdated("item").await, [DependencyReplaced]);

    lab.update("").await.succeeded();
    assert_eq!(lab.objects(), ["box", "item"]);
    assert_eq!(lab.outdated("item").await, []);
}

#[tokio::test(start_paused = true)]
async fn a_child_that_is_replaced_too_is_deleted_before_its_parent_and_created_after_it() {
    let mut lab = parent_to_replace("nesting.fixture").await;
    lab.set("item", json!({"args": {"content": "new"}}));
    lab.update("").await.succeeded();
    assert_eq!(lab.writes(), ["delete item", "delete box", "create box", "create item"]);
}

#[tokio::test(start_paused = true)]
async fn a_protected_child_refuses_the_replacement_of_its_parent_before_the_first_write() {
    // The child is replaced for an edit of its own, and then only for its parent's sake.
    for content in ["new", "kept"] {
        let mut lab = parent_to_replace("nesting.fixture").await;
        lab.set("item", json!({"protect": true, "args": {"content": content}}));
        assert_eq!(lab.update("").await.refused().code, ErrorCode::Protected);
        assert_eq!(lab.writes(), [""; 0]);
    }
}
