//! A workspace with one project, `p`, where no command may print a secret.

use std::ops::Deref;

use serde_json::{Value, json};

use crate::support::{Ran, Workspace, files};

pub(super) struct Discreet {
    workspace: Workspace,
    pub(super) instances: Value,
    secrets: Vec<String>,
    printed: String,
}

impl Deref for Discreet {
    type Target = Workspace;

    fn deref(&self) -> &Workspace {
        &self.workspace
    }
}

impl Discreet {
    pub(super) fn new(workspace: Workspace, instances: Value) -> Discreet {
        Discreet { workspace: workspace.with_plugins(), instances, secrets: Vec::new(), printed: String::new() }
    }

    /// Saves the instances and runs `line`, a command with the project left out.
    #[track_caller]
    pub(super) fn ask(&mut self, line: &str) -> Ran {
        self.save();
        let (command, rest) = line.split_once(' ').unwrap_or((line, ""));
        let ran = self.run(&format!("{command} p {rest} --json"));
        self.printed.extend([ran.stdout.as_str(), &ran.stderr]);
        ran
    }

    #[track_caller]
    pub(super) fn operate(&mut self, line: &str) -> Ran {
        let ran = self.ask(&format!("{line} --yes"));
        self.ask("logs");
        ran
    }

    /// What an update would do, as in `db role update`, sorted.
    #[track_caller]
    pub(super) fn planned(&mut self, options: &str) -> Vec<String> {
        let plan = self.ask(&format!("plan {options}")).ok().json();
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let mut actions = Vec::new();
        for step in plan["steps"].as_array().unwrap() {
            assert_eq!(step["error"], Value::Null, "{}", step["key"]);
            let writes = step["resources"].as_array().into_iter().flatten().filter(|it| it["action"] != "refresh");
            actions.extend(writes.map(|it| [&step["key"], &it["name"], &it["action"]].map(text).join(" ")));
        }
        actions.sort();
        actions
    }

    #[track_caller]
    pub(super) fn assert_settled(&mut self) {
        assert_eq!(self.planned("--refresh"), [""; 0]);
    }

    #[track_caller]
    pub(super) fn set_secret(&mut self, key: &str, name: &str, value: &str) {
        self.save();
        self.run_with_input(&format!("secret set p {key} {name}"), value).ok();
        self.guard(value);
    }

    #[track_caller]
    pub(super) fn revealed(&self, key: &str) -> Value {
        self.run(&format!("outputs p {key} --show-secrets --json")).ok().json()
    }

    /// Adds a text to those that `assert_nothing_leaked` looks for.
    pub(super) fn guard(&mut self, secret: &str) {
        self.secrets.push(secret.to_owned());
    }

    pub(super) fn lose_state(&self) {
        self.assert_nothing_leaked();
        std::fs::remove_dir_all(self.path(".wirebay")).unwrap();
    }

    /// Of all that has been printed so far, and of the files of state.
    #[track_caller]
    pub(super) fn assert_nothing_leaked(&self) {
        let state = files(&self.path(".wirebay"));
        for secret in &self.secrets {
            let leak = self.printed.lines().find(|line| line.contains(secret.as_str()));
            assert_eq!(leak, None, "{secret:?} was printed");
            for (path, content) in &state {
                assert!(!String::from_utf8_lossy(content).contains(secret.as_str()), "{secret:?} is in {path:?}");
            }
        }
    }

    fn save(&self) {
        self.write("projects/p.yaml", json!({"version": 1, "instances": self.instances}).to_string());
    }
}
