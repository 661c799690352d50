//! What was deployed, by whom and from which commit, and the ways back.

mod history;
mod on_failure;
mod rollback;
mod source;
mod storage;

use serde_json::Value;

use crate::support::{Lab, Workspace};

/// The lab and the rig, with an empty project `p`.
fn lab() -> Lab {
    Lab::new("")
}

fn step(id: &str, text: &str) -> String {
    format!("{id}: {{type: lab.step, args: {{text: {text}}}}}")
}

fn step_after(id: &str, text: &str, source: &str) -> String {
    format!("{id}: {{type: lab.step, args: {{text: {text}}}, inputs: {{after: [{source}.token]}}}}")
}

fn declare(workspace: &Workspace, lines: &[impl AsRef<str>]) {
    workspace.blueprint("p", &Vec::from_iter(lines.iter().map(AsRef::as_ref)));
}

/// Deploys these instances, and returns the operation's id.
#[track_caller]
fn release(workspace: &Workspace, lines: &[impl AsRef<str>]) -> String {
    declare(workspace, lines);
    id(&workspace.run("update p --prune --yes --json").ok().json())
}

fn id(operation: &Value) -> String {
    operation["id"].as_str().unwrap().to_owned()
}

/// The text in the object of the `lab.step` with this key.
#[track_caller]
fn deployed(workspace: &Workspace, key: &str) -> String {
    workspace.read(&format!("world/{key}")).lines().next().unwrap().split_once(':').unwrap().1.to_owned()
}

fn blueprint(workspace: &Workspace) -> String {
    workspace.read("projects/p.yaml")
}

/// Newest first.
#[track_caller]
fn operations(workspace: &Workspace) -> Vec<Value> {
    workspace.run("history p --json").ok().json()["operations"].as_array().unwrap().clone()
}
