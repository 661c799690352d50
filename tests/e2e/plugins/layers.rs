//! The benchmark's workspace, through its whole life.

use serde_json::json;

use crate::support::{Workspace, assert_has, each, files};

#[test]
fn a_plan_that_nobody_reviews_asks_plugins_only_where_a_record_depends_on_it() {
    let workspace = Workspace::copy_of("tests/workspaces/layers").with_plugins();
    let blueprint = |after: &str, more: &str| {
        let user = format!("{{type: layers.node, inputs: {{after: [{after}]}}}}");
        workspace.write("projects/p.yaml", format!("version: 1\ninstances:\n  user: {user}\n{more}"));
        workspace.run("update p --yes").ok().stdout
    };
    // Only the plugin knows of this default.
    let shown = blueprint("", "");
    assert_has(&shown, &["filename", "out/user.txt"]);
    assert!(!shown.contains("file_permission"), "{shown}");

    let shown = blueprint("used.id", "  used: {type: layers.node}\n  alone: {type: layers.node}\n");
    assert_has(&shown, &["out/used.txt", "out/alone.txt"]);
    assert_eq!(shown.matches("file_permission").count(), 1, "{shown}");
    workspace.run("plan p --refresh --exit-code").ok();
}

#[test]
fn a_duplicate_that_only_a_plugins_plan_reveals_is_refused_even_unreviewed() {
    let workspace = Workspace::empty().with_plugins();
    let module = json!({"version": 1, "components": {"t.named": {
        "providers": {"random": {"plugin": "hashicorp/random"}},
        "resources": {
            "pet": {"provider": "random", "type": "random_pet", "with": {}},
            "file": {"type": "fs.file", "with": {"path": "out/a${{ resources.pet.separator }}b", "content": "text"}},
        },
    }}});
    workspace.write("library/t/module.yaml", module.to_string());
    workspace.write("projects/p.yaml", "version: 1\ninstances: {a: {type: t.named}, b: {type: t.named}}\n");
    assert_has(&workspace.run("update p --yes").exits(2).stderr, &["out/a-b is declared twice"]);
    assert!(!workspace.exists("out"));
}

#[test]
fn the_layers_are_planned_made_changed_repaired_and_destroyed() {
    let workspace = Workspace::copy_of("tests/workspaces/layers").with_plugins();
    let plan = workspace.run("plan small --json").ok().json();
    let steps = plan["steps"].as_array().unwrap();
    assert_eq!(steps.len(), 10);
    let changes = steps[9]["resources"][1]["changes"].as_array().unwrap();
    assert!(changes.contains(&json!({"path": "content", "before": null, "after": {"$unknown": true}})), "{changes:?}");
    assert!(!workspace.exists("out"));

    workspace.run(&format!("update small --yes --plan-id {}", plan["id"].as_str().unwrap())).ok();
    assert_has(&workspace.read("wirebay.lock"), &["hashicorp/random", "3.9.0", "hashicorp/local"]);
    let id = |key: &str| {
        workspace.run(&format!("outputs small {key} --json")).ok().json()["id"].as_str().unwrap().to_owned()
    };
    assert!(workspace.read("out/u4_0.txt").ends_with(&format!(" {}-{} rev0", id("u3_0"), id("u3_1"))));
    let made = files(&workspace.path("out"));
    workspace.run("refresh small").ok();
    workspace.run("plan small --exit-code").ok();

    workspace.remove("out/u2_0.txt");
    assert_has(&workspace.run("refresh small").ok().stdout, &["u2_0", "file is gone"]);
    workspace.run("update small --yes").ok();
    assert_eq!(files(&workspace.path("out")), made);

    let path = "projects/small.yaml";
    workspace.write(path, workspace.read(path).replace("  u3_0:\n", "  u3_0:\n    args: {revision: 1}\n"));
    let update = workspace.run("update small --yes --json").ok().json();
    let changed: Vec<_> = each(&update["units"], "outcome").into_iter().filter(|it| it.ends_with(" changed")).collect();
    assert_eq!(changed, ["u3_0 changed", "u4_0 changed", "u4_1 changed"]);

    workspace.run("destroy small --all --yes").ok();
    assert_eq!(files(&workspace.path("out")).len(), 0);
    workspace.run("state check").ok();
}
