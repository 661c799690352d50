//! Deployments are stored once, and go where their project's state goes.

use std::fs;

use super::*;
use crate::support::assert_has;

fn rows(workspace: &Workspace, kind: &str) -> usize {
    let export = workspace.run("state export").ok().json();
    let rows = export["projects"]["p"]["deployments"].as_array().cloned().unwrap_or_default();
    rows.iter().filter(|row| row["kind"] == kind).count()
}

#[test]
fn a_value_and_a_definition_are_stored_once_and_history_lists_skipped_units_once() {
    let lab = lab();
    let long = "x".repeat(200);
    let version = |text: &str| {
        let idle = (0..20).map(|at| format!("idle{at}: {{type: rig.copies, args: {{names: []}}}}"));
        Vec::from_iter(idle.chain([format!("app: {{type: lab.step, args: {{text: {text}, note: {long}}}}}")]))
    };
    for text in ["v1", "v2", "v3", "v3"] {
        release(&lab, &version(text));
    }
    assert_eq!(["deployment", "value", "definition"].map(|kind| rows(&lab, kind)), [23, 1, 2]);
    assert!(operations(&lab).iter().all(|operation| operation["units"].as_object().unwrap().len() == 21));
    assert_has(&lab.run("history p").ok().stdout, &["1 changed, 20 unchanged"]);
}

#[test]
fn deployments_outlast_an_import_and_a_new_key_and_go_with_their_project() {
    let lab = lab();
    let version = |text: &str| [step("app", text), "login: {type: rig.generated}".to_owned()];
    release(&lab, &version("v1"));
    release(&lab, &version("v2"));
    lab.run("identity rotate").ok();
    release(&lab, &version("v3"));
    assert_eq!(rows(&lab, "value"), 1);
    let mut export = lab.run("state export").ok().json();
    lab.write("export.json", export.to_string());
    export["projects"]["p"]["deployments"].as_array_mut().unwrap().retain(|row| row["kind"] != "value");
    lab.write("damaged.json", export.to_string());
    fs::remove_dir_all(lab.path(".wirebay")).unwrap();
    assert_has(&lab.run("state import damaged.json").exits(2).stderr, &["deployments of p", "it is missing"]);
    lab.run("state import export.json").ok();

    let first = id(operations(&lab).last().unwrap());
    assert!(!lab.run(&format!("rollback p --to {first} --yes")).ok().stdout.contains("Secrets are not"));
    assert_eq!(deployed(&lab, "app"), "v1");

    lab.operate("destroy --all").ok();
    lab.serve().delete("/projects/p").json(204);
    release(&lab, &[step("app", "again")]);
    assert_eq!(["deployment", "value"].map(|kind| rows(&lab, kind)), [1, 0]);
}
