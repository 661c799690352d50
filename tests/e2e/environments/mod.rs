//! Projects that extend others.

mod bases;
mod editing;
mod reading;
mod rights;
mod setting;
mod transfer;

use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::{Value, json};

use crate::support::{Reply, Server, Workspace};

const MODULE: &str = r#"
entities:
  t.word: {schema: {type: string}}
components:
  t.app:
    args:
      version: {type: string}
      replicas: {type: integer, default: 1}
      env: {type: object, additionalProperties: {type: string}, default: {}}
      names: {type: array, items: {type: string}, default: []}
    secrets:
      token: {optional: true}
    inputs:
      after: {entity: t.word, multiple: true, optional: true}
    resources:
      check: {type: command.local, with: {env: {V: '${{ args.version }}'}, create: 'test "$V" != bad', update: 'test "$V" != bad'}}
    outputs:
      word: {entity: t.word, value: '${{ args.version }}'}
      token: {entity: any, value: '${{ secrets.token }}'}
  t.pair:
    args:
      version: {type: string}
    instances:
      one: {type: t.app, args: {version: '${{ args.version }}'}}
  t.locked:
    secrets:
      password: {}
"#;

const SHOP: &str = "abstract: true
instances:
  app:
    type: t.app
    position: {x: 0, y: 0}
    args: {version: '1.0', env: {MODE: test, TZ: UTC}}
  debug: {type: t.app, args: {version: '1'}, inputs: {after: app.word}}
notes:
  hello: {text: Hello}
";

const STAGING: &str = "extends: shop\n";

const PROD: &str = "# Production
extends: shop
instances:
  # The real thing
  app:
    args:
      env: {MODE: live}  # never test
  debug: null
";

/// `shop`, and `staging` and `prod`, which extend it.
fn shop() -> Workspace {
    with_shop(Workspace::empty())
}

fn with_shop(workspace: Workspace) -> Workspace {
    workspace.write("library/t/module.yaml", MODULE);
    for (project, text) in [("shop", SHOP), ("staging", STAGING), ("prod", PROD)] {
        workspace.write(&format!("projects/{project}.yaml"), text);
    }
    workspace
}

#[track_caller]
fn texts(server: &Server) -> [String; 3] {
    ["shop", "staging", "prod"].map(|project| text(server, project))
}

#[track_caller]
fn text(server: &Server, project: &str) -> String {
    server.get(&format!("/projects/{project}/blueprint")).json(200)["text"].as_str().unwrap().to_owned()
}

#[track_caller]
fn instances(server: &Server, project: &str) -> Value {
    server.get(&format!("/projects/{project}/instances")).json(200)
}

fn edit(server: &Server, project: &str, edit: Value) -> Reply {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    let id = COUNT.fetch_add(1, Ordering::Relaxed).to_string();
    server.post(&format!("/projects/{project}/edits"), json!({"id": id, "edit": edit}))
}

fn change(server: &Server, project: &str, id: &str, before: Value, after: Value) -> Reply {
    edit(server, project, json!({"change": {"instances": {id: {"before": before, "after": after}}, "onClash": "mine"}}))
}

#[track_caller]
fn undo(server: &Server, project: &str, result: &Value) -> Value {
    edit(server, project, json!({"undo": result["undo"]})).json(200)
}
