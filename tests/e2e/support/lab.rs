//! A graph of `lab.step` instances, written as in the tables of the manual, and driven through the command line.

use std::{collections::BTreeMap, ops::Deref};

use serde_json::{Value, json};

use super::{Ran, Workspace, each};

/// Its one project is `p`.
pub(crate) struct Lab {
    workspace: Workspace,
    instances: BTreeMap<String, Value>,
    /// How much of the trace has been looked at.
    traced: usize,
}

impl Deref for Lab {
    type Target = Workspace;

    fn deref(&self) -> &Workspace {
        &self.workspace
    }
}

impl Lab {
    /// `graph` is chains such as `a -> b -> c, d`, where `b` takes the output of `a`.
    pub(crate) fn new(graph: &str) -> Lab {
        let mut lab = Lab { workspace: Workspace::lab(), instances: BTreeMap::new(), traced: 0 };
        lab.write("library/rig/module.yaml", include_str!("../../workspaces/rig.yaml"));
        for chain in graph.split(',').filter(|chain| !chain.is_empty()) {
            let mut before = None;
            for id in chain.split("->").map(str::trim) {
                let instance = lab.instances.entry(id.to_owned());
                let instance = instance.or_insert_with(|| json!({"type": "lab.step", "inputs": {"after": []}}));
                let wires = instance["inputs"]["after"].as_array_mut().unwrap();
                wires.extend(before.replace(id).map(|before| json!(format!("{before}.token"))));
            }
        }
        lab.save();
        lab
    }

    pub(crate) fn deployed(graph: &str) -> Lab {
        let mut lab = Lab::new(graph);
        lab.deploy();
        lab
    }

    /// An empty lab with the cards of the plugin `test/world`, and its provider as the instance `provider`.
    pub(crate) fn with_test_provider() -> Lab {
        let mut lab = Lab::new("");
        lab.workspace = lab.workspace.with_test_provider();
        lab.run("plugin add test/world").ok();
        lab.set("provider", json!({"type": "world.provider", "args": {"folder": "world"}}));
        lab
    }

    /// Sets a card of the test provider, such as `world_named`, whose object has the instance's id for its name.
    pub(crate) fn set_object(&mut self, id: &str, type_name: &str, mut args: Value) {
        args["name"] = json!(id);
        let inputs = json!({"provider": "provider.provider"});
        self.set(id, json!({"type": format!("world.{type_name}"), "args": args, "inputs": inputs}));
    }

    /// Updates everything, and leaves those writes out of `writes`.
    #[track_caller]
    pub(crate) fn deploy(&mut self) {
        self.operate("update").ok();
        self.writes();
    }

    fn save(&self) {
        self.write("projects/p.yaml", json!({"version": 1, "instances": self.instances}).to_string());
    }

    /// Sets the fields of an instance, which is made if it is new.
    pub(crate) fn set(&mut self, id: &str, fields: Value) {
        let instance = self.instances.entry(id.to_owned()).or_insert_with(|| json!({"type": "lab.step"}));
        instance.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        self.save();
    }

    pub(crate) fn drop_instance(&mut self, id: &str) -> Value {
        let instance = self.instances.remove(id).unwrap();
        self.save();
        instance
    }

    /// `fault` is such as `delete-c` or `hold-a`.
    pub(crate) fn fault(&self, fault: &str) {
        self.write(&format!("faults/{fault}"), "");
    }

    pub(crate) fn mend(&self, fault: &str) {
        self.remove(&format!("faults/{fault}"));
    }

    /// `line` is a command with the project left out, such as `destroy a`. Its output is the operation, in JSON.
    #[track_caller]
    pub(crate) fn operate(&self, line: &str) -> Ran {
        let (command, rest) = line.split_once(' ').unwrap_or((line, ""));
        self.run(&format!("{command} p {rest} --yes --json"))
    }

    #[track_caller]
    pub(crate) fn plan(&self, rest: &str) -> Value {
        let ran = self.run(&format!("plan p {rest} --json"));
        let plan = ran.json();
        let would_fail = plan["steps"].as_array().is_some_and(|steps| steps.iter().any(|it| it["error"].is_string()));
        ran.exits(would_fail.into());
        plan
    }

    #[track_caller]
    pub(crate) fn states(&self) -> Value {
        self.run("status p --json").ok().json()["instances"].take()
    }

    #[track_caller]
    pub(crate) fn statuses(&self) -> Vec<String> {
        each(&self.states(), "status")
    }

    /// The kind of each reason why `key` is outdated.
    #[track_caller]
    pub(crate) fn outdated(&self, key: &str) -> Vec<String> {
        let kind = |reason: &Value| reason["kind"].as_str().unwrap().to_owned();
        self.states()[key]["outdated"].as_array().unwrap().iter().map(kind).collect()
    }

    /// The writes since the last call, in order.
    pub(crate) fn writes(&mut self) -> Vec<String> {
        let writes = self.trace().split_off(self.traced);
        self.traced += writes.len();
        writes
    }
}

impl Ran {
    /// Of the operation that it printed.
    #[track_caller]
    pub(crate) fn outcomes(&self) -> Vec<String> {
        each(&self.json()["units"], "outcome")
    }
}
