//! Wires between projects. `shared` provides, and `prod` and `staging` take from it.

mod bad_input;
mod deletes;
mod edits;
mod roles;
mod values;

use serde_json::Value;

use crate::support::{Lab, Workspace};

const BASE: &str = "base: {type: lab.step, args: {text: one}, share: {token: [prod, staging]}}";
const APP: &str = "app: {type: lab.step, inputs: {after: shared/base.token}}";

fn lab(shared: &[&str], prod: &[&str]) -> Lab {
    let lab = Lab::new("");
    lab.remove("projects/p.yaml");
    lab.remove("projects/diamond.yaml");
    lab.blueprint("shared", shared);
    lab.blueprint("prod", prod);
    lab
}

#[track_caller]
fn deployed(shared: &[&str], prod: &[&str]) -> Lab {
    let mut lab = lab(shared, prod);
    lab.run("update shared --yes").ok();
    lab.run("update prod --yes").ok();
    lab.writes();
    lab
}

#[track_caller]
fn state(workspace: &Workspace, project: &str, key: &str) -> Value {
    workspace.run(&format!("status {project} --json")).ok().json()["instances"][key].take()
}

/// The message of each reason why a unit of `prod` is outdated.
#[track_caller]
fn reasons(workspace: &Workspace, key: &str) -> Vec<String> {
    let state = state(workspace, "prod", key);
    state["outdated"].as_array().unwrap().iter().map(|it| it["message"].as_str().unwrap().to_owned()).collect()
}

/// What a command that is refused says.
#[track_caller]
fn refusal(workspace: &Workspace, line: &str) -> String {
    let (before, ran) = (workspace.trace(), workspace.run(line));
    assert!(
        ran.code != Some(0) && workspace.trace() == before,
        "`{line}` was not refused: {}{}",
        ran.stdout,
        ran.stderr
    );
    ran.stdout + &ran.stderr
}
