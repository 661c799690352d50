//! State of format 1 keeps a plugin's binding among a resource's settings, under names that start with `$`.
//!
//! `tests/fixtures/format-1` has an export in that format, whose records use every one of those names.

use std::{env, fs};

use serde_json::Value;

use crate::support::{Workspace, each};

fn imported() -> Workspace {
    let mirrors = format!("mirror,{}", env::var("TEST_PLUGINS").expect("run this test through tests/with-tools"));
    let workspace = Workspace::copy_of("tests/fixtures/format-1/workspace")
        .with_test_provider()
        .with_env("WIREBAY_PLUGIN_DIRS", &mirrors);
    let config = workspace.config_home().join("wirebay");
    fs::create_dir_all(&config).unwrap();
    let identity = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/fixtures/format-1/test-identity.txt");
    fs::copy(identity, config.join("identity.txt")).unwrap();
    workspace.run("state import export.json").ok();
    workspace.world().take_writes();
    workspace
}

/// The text of each row of this kind.
fn rows(workspace: &Workspace, kind: &str) -> Vec<String> {
    let export = workspace.run("state export").ok().json();
    let rows = export["projects"]["site"]["rows"].as_array().unwrap().iter().filter(|row| row["kind"] == kind);
    rows.map(|row| row["body"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_binding_of_format_1_equals_the_one_that_its_module_gives() {
    let workspace = imported();
    let before = rows(&workspace, "resource");
    assert_eq!((before.len(), rows(&workspace, "format")), (4, vec!["1".to_owned()]));
    assert_eq!(each(&workspace.run("status site --json").ok().json()["instances"], "status"), ["objects created"]);
    workspace.run("plan site --refresh --exit-code").ok();

    // A forced update records each resource whose binding or identity differs from the recorded one.
    workspace.run("update site --force --yes").ok();
    assert_eq!(rows(&workspace, "resource"), before);
    assert_eq!(rows(&workspace, "format"), ["2"]);
    assert_eq!(workspace.world().take_writes(), [""; 0]);
}

#[test]
fn a_record_of_format_1_is_rewritten_when_it_changes_and_both_forms_can_be_destroyed() {
    let workspace = imported();
    workspace.write(
        "library/bound/module.yaml",
        workspace.read("library/bound/module.yaml").replace("parallelism: 2", "parallelism: 3"),
    );
    workspace.run("update site --force --yes").ok();
    let limit =
        |row: &String| serde_json::from_str::<Value>(row).unwrap()["spec"]["binding"]["plugin"]["parallelism"].as_u64();
    assert_eq!(rows(&workspace, "resource").iter().map(limit).collect::<Vec<_>>(), [None, Some(3), Some(3), None]);
    assert_eq!(workspace.world().take_writes(), [""; 0]);

    workspace.run("destroy site --all --yes").ok();
    assert_eq!(workspace.world().take_writes(), ["delete part", "delete imported"]);
    assert!(!workspace.path("found.txt").exists());
}
