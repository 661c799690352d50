//! Edits that say what they were based on: clashes, undo, and what follows a card.

mod clashes;
mod following;
mod identities;
mod random;
mod restoring;
mod undoing;

use std::cell::Cell;

use serde_json::{Value, json};

use crate::support::{Reply, Server, Workspace};

const FILE: &str = "projects/p.yaml";

const MODULE: &str = "
entities:
  t.word: {schema: {type: string}}
  t.count: {schema: {type: integer}}
components:
  t.part:
    args:
      k0: {optional: true}
      k1: {optional: true}
      port: {type: integer, optional: true}
    secrets:
      token: {generate: {length: 24}}
    inputs:
      after: {entity: t.word, multiple: true, optional: true}
      one: {entity: t.word, optional: true}
    outputs:
      word: {entity: t.word, value: hello}
      token: {entity: t.word, value: '${{ secrets.token }}'}
  t.other:
    outputs:
      word: {entity: t.count, value: 1}
";

/// The project `p` on a server.
struct Project {
    server: Server,
    workspace: Workspace,
    edits: Cell<u32>,
}

fn wire(id: &str) -> Value {
    json!({"instanceId": id, "output": "word"})
}

impl Project {
    fn new(text: &str) -> Project {
        Project::within(Workspace::empty(), text)
    }

    fn within(workspace: Workspace, text: &str) -> Project {
        workspace.write("library/t/module.yaml", MODULE);
        workspace.write(FILE, text);
        Project { server: workspace.serve(), workspace, edits: Cell::new(0) }
    }

    fn restarted(self) -> Project {
        let Project { server, workspace, edits } = self;
        drop(server);
        Project { server: workspace.serve(), workspace, edits }
    }

    fn text(&self) -> String {
        self.workspace.read(FILE)
    }

    fn instances(&self) -> Value {
        self.server.get("/projects/p/instances").json(200)
    }

    fn send(&self, edit: Value) -> Reply {
        let id = self.edits.replace(self.edits.get() + 1);
        self.server.post("/projects/p/edits", json!({"id": id.to_string(), "edit": edit}))
    }

    fn change(&self, id: &str, before: Value, after: Value) -> Reply {
        self.send(json!({"change": {"instances": {id: {"before": before, "after": after}}}}))
    }

    #[track_caller]
    fn add(&self, id: &str) -> Value {
        self.change(id, Value::Null, json!({"type": "t.part"})).json(200)
    }

    /// As the canvas does it, with the wires from it.
    #[track_caller]
    fn remove(&self, id: &str) -> Value {
        let deltas = json!({id: {"before": self.instances()[id], "after": null}});
        self.send(json!({"change": {"instances": deltas, "onClash": "mine"}})).json(200)
    }

    #[track_caller]
    fn rename(&self, from: &str, to: &str) -> Value {
        self.send(json!({"rename": {"from": from, "to": to}})).json(200)
    }

    #[track_caller]
    fn undo(&self, result: &Value) -> Value {
        self.send(json!({"undo": result["undo"]})).json(200)
    }

    #[track_caller]
    fn set_token(&self, key: &str, token: &str) {
        self.server.put(&format!("/projects/p/instances/{key}/secrets"), json!({"token": token})).json(200);
    }

    /// The token that an instance has after an update that deletes nothing.
    #[track_caller]
    fn deployed_token(&self, key: &str) -> String {
        self.workspace.run("update p --yes --prune --no-delete").ok();
        let outputs = self.server.get(&format!("/projects/p/instances/{key}/outputs?showSecrets=true")).json(200);
        outputs["token"].as_str().unwrap().to_owned()
    }
}
