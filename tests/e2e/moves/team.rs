//! Moves through servers: roles, the audit log, and a kill with a second server on PostgreSQL.

use std::fs::File;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{SHOP, assert_settled, deploy, unsettled, workspace, world};
use crate::{
    audit::told,
    servers::Postgres,
    support::{Process, Reply, Server, Workspace, assert_has, each, wait_until},
};

fn token(server: &Server, name: &str, roles: Value) -> String {
    server.post("/tokens", json!({"name": name, "roles": roles})).json(201)["secret"].as_str().unwrap().to_owned()
}

fn post(server: &Server, token: &str, path: &str, body: Value) -> Reply {
    server.send(server.anonymous("POST", &format!("/api/v1/projects/{path}")).bearer_auth(token).json(&body))
}

#[test]
fn a_move_needs_admin_on_both_projects_and_a_role_on_each_that_follows() {
    let workspace = deploy(workspace());
    workspace.blueprint("prod", &[]);
    let server = workspace.serve();
    let mut count = 0;
    let mut try_as = |roles: Value, from: &str, id: &str, to: &str| {
        count += 1;
        let token = token(&server, &format!("t{count}"), roles);
        post(&server, &token, &format!("{from}/move"), json!({"instanceIds": [id], "to": to}))
    };
    let denied = |reply: Reply| reply.problem(403, "forbidden");
    let [there, absent] = ["prod", "nope"].map(|to| denied(try_as(json!({"shop": "admin"}), "shop", "db", to)));
    assert_eq!(there.replace("prod", "nope").replace("t1", "t2"), absent);
    denied(try_as(json!({"shop": "operator", "prod": "admin"}), "shop", "db", "prod"));
    denied(try_as(json!({"shop": "admin", "*": "operator"}), "shop", "db", "prod"));
    assert_has(&denied(try_as(json!({"shop": "admin", "new": "admin"}), "shop", "fan", "new")), &["editor", "`*`"]);
    let unseen = denied(try_as(json!({"shop": "admin", "prod": "admin"}), "shop", "db", "prod"));
    assert!(!unseen.contains("watch"), "{unseen}");
    let grant =
        denied(try_as(json!({"watch": "admin", "prod": "admin", "shop": "operator"}), "watch", "probe", "prod"));
    assert_has(&grant, &["admin on shop"]);
    assert_eq!(workspace.read("projects/shop.yaml"), SHOP);

    try_as(json!({"shop": "admin", "prod": "admin", "watch": "editor"}), "shop", "db", "prod").json(200);
    let entries = told(&server.get("/audit").json(200));
    for project in ["prod", "shop", "watch"] {
        let entry = format!("t8 done instance.move {project} ");
        assert_eq!(entries.iter().filter(|it| it.starts_with(&entry)).count(), 1, "{entries:#?}");
    }
}

#[test]
fn roles_follow_a_rename_and_nobody_gains_one() {
    let workspace = deploy(workspace()).with_env("WIREBAY_REFRESH_EVERY", "shop=1h");
    let server = workspace.serve();
    let rename = |token: &str| post(&server, token, "shop/rename", json!({"to": "store"}));
    let (own, admin) =
        (token(&server, "own", json!({"shop": "admin"})), token(&server, "a", json!({"shop": "admin", "*": "editor"})));
    rename(&own).problem(403, "forbidden");
    token(&server, "early", json!({"store": "operator"}));
    let refusal = rename(&admin).text;
    assert!(refusal.contains("would gain") && !refusal.contains("early"), "{refusal}");
    assert_has(&rename(&server.token).text, &["early", "would gain"]);
    server.delete("/tokens/early").json(204);
    let runner = |project: &str| server.post("/tokens", json!({"name": "r", "runner": "edge", "projects": [project]}));
    runner("store").json(201);
    assert_has(&rename(&admin).text, &["would gain"]);
    server.delete("/tokens/r").json(204);
    runner("shop").json(201);

    assert_has(&rename(&admin).json(200)["notes"].to_string(), &["WIREBAY_REFRESH_EVERY"]);
    let tokens = server.get("/tokens").json(200);
    let roles: Vec<_> = tokens.as_array().unwrap().iter().map(|it| &it["roles"]).collect();
    assert_eq!(roles, [&json!({"store": "admin", "*": "editor"}), &json!({"store": "admin"}), &json!({})]);
    assert_eq!(tokens[2]["projects"], json!(["store"]));
    post(&server, &own, "store/plans", json!({"type": "update"})).json(200);
    let entries = told(&server.get("/audit").json(200));
    assert!(entries.contains(&"a done project.rename store shop to store".to_owned()), "{entries:#?}");
}

/// Starts `line`, and returns once its intent is recorded and it waits to write a blueprint. The file is the folder's lock.
fn stalled(workspace: &Workspace, line: &str) -> (Process, File) {
    let lock = File::open(workspace.path("projects")).unwrap();
    lock.lock().unwrap();
    let process = workspace.start(line);
    wait_until("the secrets to have moved", || workspace.exists("secrets/data.age"));
    (process, lock)
}

#[test]
fn the_next_command_finishes_a_killed_move_and_keeps_what_an_editor_has_changed() {
    let workspace = deploy(workspace());
    let before = world(&workspace);
    let (process, lock) = stalled(&workspace, "move shop db --to data --yes");
    drop(process);
    lock.unlock().unwrap();

    workspace.write("projects/shop.yaml", format!("{SHOP}  broken: ["));
    assert_has(&workspace.run("update watch --yes").exits(2).stderr, &["cannot be finished yet", "shop.yaml"]);
    workspace.write("projects/shop.yaml", SHOP.replace("gigabytes", "terabytes") + "  late: {type: lab.step}\n");
    assert_settled(&workspace, &["watch"]);
    assert_has(&workspace.read("projects/data.yaml"), &["size: 2 # terabytes"]);
    assert_eq!(unsettled(&workspace, "shop"), ["late not_created not_created"]);
    assert_eq!(unsettled(&workspace, "data"), ["db created moved"]);
    assert_eq!(world(&workspace), before);
}

#[test]
fn a_second_server_on_postgres_finishes_the_move_of_one_that_is_killed() {
    let workspace = workspace().with_env("WIREBAY_STATE_TYPE", "postgres").with_env("WIREBAY_STATE_LEASE", "3s");
    let workspace = deploy(workspace.with_env("WIREBAY_DATABASE_URL", &Postgres::shared().database()));
    let workspace = workspace.with_env("WIREBAY_TOKEN", "a-token-that-both-servers-have-0123456789");
    let (before, one) = (world(&workspace), workspace.serve());
    let mut command = workspace.command("serve --listen 127.0.0.1:0");
    command.env("WIREBAY_STATE_PATH", ".other");
    let mut other = Server::around(&workspace, Process::start(command, ""));
    let address: Value = serde_json::from_str(&workspace.read(".other/server.json")).unwrap();
    other.url = address["url"].as_str().unwrap().to_owned();
    let reader = token(&other, "reader", json!({"shop": "operator"}));
    other.state("shop");

    let (_client, lock) = stalled(&workspace, "move shop db --to data --yes");
    one.process.signal(Signal::KILL);
    lock.unlock().unwrap();
    assert_eq!(other.operate("data", json!({"type": "update"}))["status"], "succeeded");
    assert_eq!(each(&other.state("data")["instances"], "status"), ["db created"]);

    other.post("/projects/shop/rename", json!({"to": "store"})).json(200);
    assert_eq!(
        other.finished(
            "store",
            post(&other, &reader, "store/operations", json!({"type": "update"})).json(202)["id"].as_str().unwrap()
        )["status"],
        "succeeded"
    );
    for project in ["data", "store", "watch"] {
        assert_eq!(
            other.post(&format!("/projects/{project}/plans"), json!({"type": "update"})).json(200)["steps"],
            json!([])
        );
    }
    assert_eq!(other.get("/state/problems").json(200), json!([]));
    assert_eq!(world(&workspace), before);
}
