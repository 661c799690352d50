//! Runners that are kept to some projects.

use serde_json::{Value, json};

use super::{proxy::Proxy, start_runner};
use crate::{
    servers::Postgres,
    support::{Process, Server, Workspace, assert_has, wait_until},
};

fn with_projects(here: Workspace) -> Workspace {
    here.blueprint("staging", &["a: {type: lab.step, runner: edge}"]);
    here.blueprint("prod", &["a: {type: lab.step, runner: edge, args: {text: only-of-prod}}", "b: {type: lab.step}"]);
    here
}

fn runner_with(token: &str, url: &str) -> (Process, Workspace) {
    let there = Workspace::empty().with_env("WIREBAY_URL", url).with_env("WIREBAY_TOKEN", token);
    (start_runner(&there), there)
}

/// The runners that a token with a role on `project` alone is shown.
fn listed_to(server: &Server, project: &str) -> Value {
    let token = server.post("/tokens", json!({"name": project, "roles": {project: "admin"}})).json(201);
    server.send(server.anonymous("GET", "/api/v1/runners").bearer_auth(token["secret"].as_str().unwrap())).json(200)
}

/// The runner dials `dialled`, and the operations run on `server`.
fn assert_kept_to_staging(dialled: &Server, server: &Server, token: &str) {
    let proxy = Proxy::to(dialled.address());
    let (_runner, there) = runner_with(token, &proxy.url);
    wait_until("the runner to reach it", || server.get("/runners").json(200)[0]["connected"] == true);
    assert_eq!(server.operate("staging", json!({"type": "update"}))["status"], "succeeded");
    for route in ["plans", "operations"] {
        let refused =
            server.post(&format!("/projects/prod/{route}"), json!({"type": "update"})).problem(422, "refused");
        assert_has(&refused, &["a needs the runner `edge`, which does not serve prod"]);
        assert!(!refused.contains("staging"), "{refused}");
    }
    assert_eq!(server.operate("prod", json!({"type": "update", "instanceIds": ["b"]}))["status"], "succeeded");
    assert_eq!(there.trace(), ["create a"]);
    assert!(!proxy.sent_by_server().contains("only-of-prod"));
    assert_eq!(listed_to(server, "prod"), json!([]));
    assert_eq!(listed_to(server, "staging")[0]["projects"], json!(["staging"]));
    for path in ["projects", "projects/prod/state", "projects/staging/state", "runners", "library"] {
        server.send(server.anonymous("GET", &format!("/api/v1/{path}")).bearer_auth(token)).problem(403, "forbidden");
    }
    for projects in [json!(["prod"]), json!([])] {
        let second = server.post("/tokens", json!({"name": "second", "runner": "edge", "projects": projects}));
        assert_has(&second.text, &["all tokens of one runner must be for the same"]);
    }
    server.post("/tokens", json!({"name": "second", "runner": "edge", "projects": ["qa", "staging"]})).json(201);
}

#[test]
fn a_runner_serves_only_its_projects_and_is_listed_only_there() {
    let here = with_projects(Workspace::lab());
    let server = here.serve();
    let token = here.run("token create edge --runner edge --project staging qa").ok().stdout;
    assert_has(&here.run("token list").ok().stdout, &["runner edge for qa, staging"]);
    assert_kept_to_staging(&server, &server, token.trim());
    assert_has(&here.run("token create x --runner x --project *").exits(2).stderr, &["not a project's name"]);
    here.run("token create x --role viewer --project prod").exits(2);
    let with_roles = server.post("/tokens", json!({"name": "x", "roles": {"*": "viewer"}, "projects": ["prod"]}));
    assert_has(&with_roles.text, &["only a runner's token has projects"]);
}

#[test]
fn a_runner_is_kept_to_its_projects_on_the_server_that_it_did_not_dial() {
    let here = with_projects(Workspace::lab())
        .with_env("WIREBAY_STATE_TYPE", "postgres")
        .with_env("WIREBAY_DATABASE_URL", &Postgres::shared().database())
        .with_env("WIREBAY_TOKEN", "a-token-that-both-servers-have-0123456789");
    let near = here.serve();
    let mut serve = here.command("serve --listen 127.0.0.1:0");
    serve.env("WIREBAY_STATE_PATH", ".far");
    let mut far = Server::around(&here, Process::start(serve, ""));
    let address: Value = serde_json::from_str(&here.read(".far/server.json")).unwrap();
    far.url = address["url"].as_str().unwrap().to_owned();
    let token =
        near.post("/tokens", json!({"name": "edge", "runner": "edge", "projects": ["staging", "qa"]})).json(201);
    assert_kept_to_staging(&near, &far, token["secret"].as_str().unwrap());
}

#[test]
fn a_job_that_waits_is_not_given_to_a_runner_of_other_projects_that_takes_the_name() {
    let here = with_projects(Workspace::lab());
    here.blueprint("prod", &["b: {type: lab.step}", "a: {type: lab.step, runner: edge, inputs: {after: b.token}}"]);
    let server = here.serve();
    let create = |flags: &str| here.run(&format!("token create edge --runner edge {flags}")).ok().stdout;
    let (_first, _there) = runner_with(create("").trim(), &server.url);
    assert_eq!(server.operate("prod", json!({"type": "update"}))["status"], "succeeded");
    here.run("destroy prod b --yes").ok();
    here.write("faults/hold-b", "");
    let id = server.launch("prod", json!({"type": "update"}));

    here.run("token revoke edge").ok();
    wait_until("the first to be shut out", || server.get("/runners").json(200)[0]["connected"] == false);
    let (_second, there) = runner_with(create("--project staging").trim(), &server.url);
    here.remove("faults/hold-b");
    assert_has(server.finished("prod", &id)["units"]["a"]["error"].as_str().unwrap(), &["is not connected"]);
    assert!(there.trace().is_empty());
}

#[test]
fn what_was_deployed_through_a_runner_is_neither_read_nor_deleted_by_it_once_it_is_kept_to_others() {
    let here = with_projects(Workspace::lab());
    let server = here.serve();
    let token = here.run("token create edge --runner edge").ok().stdout;
    let _runner = runner_with(token.trim(), &server.url);
    here.run("update prod --yes").ok();
    here.run("token revoke edge").ok();
    here.run("token create edge --runner edge --project staging").ok();
    for line in ["refresh prod", "destroy prod a --yes", "plan prod --refresh"] {
        assert_has(&here.run(line).exits(2).stderr, &["does not serve prod"]);
    }
}

#[test]
fn with_no_unit_on_the_server_a_token_for_staging_reaches_nothing_of_production() {
    let here = Workspace::lab().with_env("WIREBAY_RUNNER_TYPE", "remote");
    here.write("projects/shop.yaml", "abstract: true\ninstances:\n  app: {type: lab.step, runner: edge}\n");
    here.write("projects/staging.yaml", "extends: shop\n");
    here.write("projects/prod.yaml", "extends: shop\ninstances:\n  app: {runner: vault, args: {text: only-of-prod}}\n");
    let server = here.serve();
    let token = |line: &str| here.run(&format!("token create {line}")).ok().stdout.trim().to_owned();
    let (_edge, of_staging) = runner_with(&token("edge --runner edge --project staging"), &server.url);
    let of_prod = Workspace::empty().with_env("WIREBAY_URL", &server.url);
    let of_prod = of_prod.with_env("WIREBAY_TOKEN", &token("vault --runner vault --project prod"));
    let mut vault = of_prod.start("runner");
    vault.wait_to_print("as the runner vault");
    here.run("update prod --yes").ok();
    let files = || ["shop", "prod"].map(|name| here.read(&format!("projects/{name}.yaml")));
    let before = files();

    let ci = Workspace::empty().with_env("WIREBAY_URL", &server.url);
    let ci = ci.with_env("WIREBAY_TOKEN", &token("ci --role staging=admin"));
    for line in [
        "status prod",
        "update prod --yes",
        "set shop app text=x",
        "set staging app text --from prod",
        "diff staging prod",
        "move staging app --to prod --yes",
        "move prod app --to staging --yes",
    ] {
        let refused = ci.run(line).exits(2);
        assert!(!refused.stderr.contains("only-of-prod"), "{line}: {}", refused.stderr);
    }
    let peek = |fields: &str| {
        let text =
            format!("extends: shop\ninstances:\n  peek: {{type: command.run, args: {{script: 'ls >seen'}}{fields}}}\n");
        here.write("projects/staging.yaml", text);
        ci.run("update staging peek --yes")
    };
    assert_has(&peek("").exits(1).stdout, &["`default` is not connected"]);
    assert_has(&peek(", runner: vault").exits(2).stderr, &["does not serve staging"]);
    assert_has(&peek(", runner: edge, argsFrom: {undo: prod/app.token}").exits(2).stderr, &["not shared"]);
    peek(", runner: edge").ok();
    assert!(of_staging.exists("seen") && !here.exists("seen") && !of_prod.exists("seen"));
    assert_eq!((files(), of_prod.trace()), (before, vec!["create app".to_owned()]));
}
