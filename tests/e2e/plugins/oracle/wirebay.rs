//! Wirebay's side of a history, through the command line, in a world of its own.

use std::{collections::BTreeMap, path::PathBuf};

use serde_json::json;

use super::{config::Form, history::Step, judge::Outcome, project::Project};
use crate::support::{Workspace, files};

pub(super) struct Wirebay {
    workspace: Workspace,
}

impl Wirebay {
    pub(super) fn new(steps: &[Step]) -> Wirebay {
        let workspace = Workspace::empty().with_test_provider();
        if steps.iter().flat_map(|step| step.config.units.values()).any(|unit| unit.form == Form::Card) {
            workspace.write("projects/p.yaml", "");
            workspace.run("plugin add test/world").ok();
        }
        Wirebay { workspace }
    }

    /// Writes the step's files and prepares its world. Gives a copy of the workspace and the identity as they are then.
    pub(super) fn prepare(&self, step: &Step) -> BTreeMap<PathBuf, Vec<u8>> {
        Project::files(&step.config).iter().for_each(|(path, content)| self.workspace.write(path, content));
        step.prepare(&self.workspace.world());
        let parts = [".env", ".wirebay", "library", "projects", "wirebay.lock", "world"];
        let folders = parts.map(|part| self.workspace.path(part)).into_iter().chain([self.workspace.config_home()]);
        let home = self.workspace.config_home().with_file_name("");
        let all = folders.flat_map(|folder| files(&folder));
        all.map(|(path, content)| (path.strip_prefix(&home).unwrap().to_owned(), content)).collect()
    }

    pub(super) fn apply(&self, step: &Step) -> Outcome {
        let (plan, launch) = commands(step);
        let ran = match plan.map(|plan| self.workspace.run(&plan)) {
            None => self.workspace.run(&launch),
            Some(plan) if plan.code == Some(0) => {
                self.workspace.run(&format!("{launch} --plan-id {}", plan.json()["id"].as_str().unwrap()))
            }
            Some(failed) => failed,
        };
        Outcome { code: ran.code, output: ran.stderr + &ran.stdout, world: self.workspace.world().read() }
    }

    /// The units that do not read as they should after the step has succeeded.
    pub(super) fn unsettled(&self, step: &Step) -> Vec<String> {
        let state = self.workspace.run("status p --json").ok().json();
        let mut units: Vec<_> = state["instances"].as_object().unwrap().iter().collect();
        assert!(units.len() >= step.config.units.len(), "the status lacks units: {state}");
        units.retain(|(_, unit)| match step.destroys {
            true => unit["status"] != "not_created" || unit["resources"] != 0,
            false => unit["status"] != "created" || unit["outdated"] != json!([]) || unit["orphaned"] != false,
        });
        let describe = |(key, unit): (_, &serde_json::Value)| {
            format!("{key} is {}, orphaned {}, outdated {}", unit["status"], unit["orphaned"], unit["outdated"])
        };
        units.into_iter().map(describe).collect()
    }
}

/// The plan, if the step has one, and the launch.
pub(super) fn commands(step: &Step) -> (Option<String>, String) {
    let (operation, flags) = match (step.destroys, step.refreshes) {
        (true, _) => ("destroy", "--all"),
        (false, true) => ("update", "--prune --refresh"),
        (false, false) => ("update", "--prune"),
    };
    let plan = step.plans_first.then(|| format!("plan p --type {operation} {flags} --json"));
    (plan, format!("{operation} p {flags} --yes"))
}
