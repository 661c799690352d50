//! State of format 1 keeps a plugin's binding among a resource's settings, under names that start with `$`.
//!
//! `tests/fixtures/format-1` has an export in that format, whose records use every one of those names.
//! `tests/fixtures/card-parallelism` has one in which a provider's card sends `$parallelism` along its wires.

use std::{env, fs};

use serde_json::Value;

use crate::support::{Workspace, each};

fn imported(fixture: &str) -> Workspace {
    let mirrors = format!("mirror,{}", env::var("TEST_PLUGINS").expect("run this test through tests/with-tools"));
    let workspace = Workspace::copy_of(&format!("tests/fixtures/{fixture}/workspace"))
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

/// The text of each row of this kind, in the workspace's one project.
fn rows(workspace: &Workspace, kind: &str) -> Vec<String> {
    let export = workspace.run("state export").ok().json();
    let project = export["projects"].as_object().unwrap().values().next().unwrap();
    let rows = project["rows"].as_array().unwrap().iter().filter(|row| row["kind"] == kind);
    rows.map(|row| row["body"].as_str().unwrap().to_owned()).collect()
}

/// The `parallelism` in each resource's stored binding.
fn limits(workspace: &Workspace) -> Vec<Option<u64>> {
    let limit =
        |row: &String| serde_json::from_str::<Value>(row).unwrap()["spec"]["binding"]["plugin"]["parallelism"].as_u64();
    rows(workspace, "resource").iter().map(limit).collect()
}

#[test]
fn a_binding_of_format_1_equals_the_one_that_its_module_gives() {
    let workspace = imported("format-1");
    let before = rows(&workspace, "resource");
    assert_eq!((before.len(), rows(&workspace, "format")), (4, vec!["1".to_owned()]));
    assert_eq!(each(&workspace.run("status site --json").ok().json()["instances"], "status"), ["objects created"]);
    workspace.run("plan site --refresh --exit-code").ok();

    // A forced update records each resource whose binding or identity differs from the recorded one.
    workspace.run("update site --force --yes").ok();
    assert_eq!(rows(&workspace, "resource"), before);
    assert_eq!(rows(&workspace, "format"), ["3"]);
    assert_eq!(workspace.world().take_writes(), [""; 0]);
}

#[test]
fn a_record_of_format_1_is_rewritten_when_it_changes_and_both_forms_can_be_destroyed() {
    let workspace = imported("format-1");
    workspace.write(
        "library/bound/module.yaml",
        workspace.read("library/bound/module.yaml").replace("parallelism: 2", "parallelism: 3"),
    );
    workspace.run("update site --force --yes").ok();
    assert_eq!(limits(&workspace), [None, Some(3), Some(3), None]);
    assert_eq!(workspace.world().take_writes(), [""; 0]);

    workspace.run("destroy site --all --yes").ok();
    assert_eq!(workspace.world().take_writes(), ["delete part", "delete imported"]);
    assert!(!workspace.path("found.txt").exists());
}

#[test]
fn a_limit_stored_in_a_cards_output_outdates_nothing_and_leaves_the_values() {
    let workspace = imported("card-parallelism");
    let has_key = || rows(&workspace, "unit").iter().filter(|row| row.contains("$parallelism")).count();
    assert_eq!(has_key(), 6);
    let status = workspace.run("status p --json").ok();
    assert!(!status.stdout.contains("$parallelism"), "{}", status.stdout);
    workspace.run("plan p --exit-code").ok();
    workspace.run("plan p --refresh --exit-code").ok();

    // Its users agree with the card whichever of their rows is rewritten first.
    for keys in ["main", "a", ""] {
        workspace.run("refresh p").ok();
        workspace.run(&format!("update p {keys} --force --yes")).ok();
        workspace.run("plan p --exit-code").ok();
    }
    assert_eq!((has_key(), limits(&workspace)), (0, vec![Some(1), Some(1), Some(1), Some(1), None]));
    assert_eq!(workspace.world().take_writes(), [""; 0]);
}

#[test]
fn a_limit_stored_in_a_cards_output_holds_in_a_destroy_and_follows_the_card() {
    let workspace = imported("card-parallelism");
    let world = workspace.world();
    world.fault("slow");
    workspace.run("destroy p a b c --yes").ok();
    assert_eq!((world.take_writes().len(), world.read().most_in_flight), (3, 1));

    for (before, after, limit) in [("parallelism: 1", "parallelism: 2", Some(2)), (", parallelism: 2", "", None)] {
        workspace.write("projects/p.yaml", workspace.read("projects/p.yaml").replace(before, after));
        workspace.run("update p --yes").ok();
        assert_eq!(limits(&workspace), [limit, limit, limit, limit, None]);
        workspace.run("plan p --exit-code").ok();
    }
}
