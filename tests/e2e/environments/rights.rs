//! A token for staging neither reads nor changes production.

use serde_json::{Value, json};

use super::{PROD, SHOP, STAGING, shop, texts};
use crate::support::{Reply, Server, assert_has, wait_for};

/// Sends a method and a path with a new token that has these roles.
fn holder<'a>(server: &'a Server, name: &str, roles: Value) -> impl Fn(&str, Value) -> Reply + use<'a> {
    let token = server.post("/tokens", json!({"name": name, "roles": roles})).json(201);
    move |route: &str, body: Value| {
        let (method, path) = route.split_once(' ').unwrap();
        let request = server.anonymous(method, &format!("/api/v1/projects/{path}"));
        let request = request.bearer_auth(token["secret"].as_str().unwrap());
        server.send(if body.is_null() { request } else { request.json(&body) })
    }
}

#[test]
fn editing_a_base_takes_editor_on_every_project_that_extends_it() {
    let workspace = shop();
    let server = workspace.serve();
    let ask = holder(&server, "staging", json!({"shop": "admin", "staging": "admin"}));
    ask("POST staging/instances/app/args", json!({"set": {"version": "2"}})).json(200);
    let before = texts(&server);
    let revision = server.get("/projects/shop/blueprint").json(200)["revision"].take();
    let attempts = [
        ("PATCH shop/instances/app", json!({"args": {"version": "2"}})),
        ("PUT shop/instances/new", json!({"type": "t.app"})),
        ("DELETE shop/instances/debug", Value::Null),
        ("POST shop/instances/app/args", json!({"set": {"version": "2"}})),
        ("POST shop/instances/app/args", json!({"unset": ["env"]})),
        ("POST shop/edits", json!({"id": "1", "edit": {"rename": {"from": "app", "to": "web"}}})),
        ("PUT shop/blueprint", json!({"text": "instances: {}", "revision": revision})),
        ("PUT shop/inheritance", json!({})),
        ("POST staging/instances/app/move-to-base", json!({})),
    ];
    // A mistake in production's file does not open its base.
    for prod in [format!("{PROD}  [broken"), PROD.to_owned()] {
        workspace.write("projects/prod.yaml", prod);
        for (route, body) in &attempts {
            let refusal = ask(route, body.clone()).problem(403, "forbidden");
            assert!(refusal.contains("every project that extends it") && !refusal.contains("prod"), "{refusal}");
        }
    }
    assert!(!ask("DELETE shop", Value::Null).problem(422, "refused").contains("prod"));
    assert_eq!(texts(&server), before);

    let ask = holder(&server, "all", json!({"shop": "editor", "staging": "editor", "prod": "editor"}));
    ask("PATCH shop/instances/app", json!({"name": "App"})).json(200);
    workspace.write("projects/eu.yaml", "extends: prod\n");
    ask("PATCH shop/instances/app", json!({"name": "Other"})).problem(403, "forbidden");
}

#[test]
fn extending_comparing_and_promoting_take_viewer_on_the_other_project() {
    let workspace = shop();
    workspace.write("projects/eu.yaml", "extends: prod\n");
    let server = workspace.serve();
    let ask = holder(&server, "staging", json!({"staging": "admin", "eu": "viewer"}));
    let revision = server.get("/projects/staging/blueprint").json(200)["revision"].take();
    for other in ["prod", "pord", "eu"] {
        let text = format!("extends: {other}\ninstances: {{apps: null}}\n");
        for (route, body) in [
            ("PUT staging/blueprint", json!({"text": text, "revision": revision})),
            ("PUT staging/inheritance", json!({"extends": other})),
        ] {
            assert_has(&ask(route, body).problem(403, "forbidden"), &["viewer"]);
        }
    }
    for other in ["prod", "pord"] {
        ask(&format!("GET staging/diff/{other}"), Value::Null).problem(403, "forbidden");
        let promote = json!({"promote": {"from": other, "names": ["version"]}});
        ask("POST staging/instances/app/args", promote).problem(403, "forbidden");
    }
    assert_eq!(texts(&server), [SHOP, STAGING, PROD]);
    assert_eq!(server.get("/audit?project=staging").json(200)["entries"][0]["outcome"], "denied");
    assert_eq!(ask("GET eu/inheritance", Value::Null).json(200)["extends"], "prod");

    // The base that it has already takes no role, and shows no value that is overridden.
    let text = "extends: shop\ninstances: {app: {args: {version: '2'}}}\n";
    ask("PUT staging/blueprint", json!({"text": text, "revision": revision})).json(200);
    assert_eq!(
        ask("GET staging/inheritance", Value::Null).json(200)["overrides"],
        json!({"app": [{"path": "args.version"}]})
    );
}

#[test]
fn the_lines_of_an_undo_cannot_add_extends() {
    let workspace = shop();
    workspace.write("projects/staging.yaml", "version: 1\ninstances: {}\n");
    let server = workspace.serve();
    let ask = holder(&server, "staging", json!({"staging": "admin"}));
    let add = json!({"change": {"instances": {"a": {"before": null, "after": {"type": "t.app"}}}}});
    let undo = ask("POST staging/edits", json!({"id": "1", "edit": add})).json(200)["undo"].take();
    let altered = undo.as_str().unwrap().replace("instances: {}", "extends: prod");
    assert_ne!(undo, altered);
    ask("POST staging/edits", json!({"id": "2", "edit": {"undo": altered}})).json(200);
    assert_eq!(ask("GET staging/instances", Value::Null).json(200), json!({}));
}

#[test]
fn an_answer_that_would_be_saved_in_a_base_takes_the_right_to_edit_it() {
    let workspace = shop();
    let base = "instances: {app: {type: t.app}}\n";
    workspace.write("projects/staging.yaml", base);
    workspace.write("projects/prod.yaml", "extends: staging\n");
    let server = workspace.serve();
    let ask = holder(&server, "staging", json!({"staging": "admin"}));
    let answered = json!({"type": "update", "answers": {"app": {"args.version": "2"}}});
    ask("POST staging/operations", answered).problem(403, "forbidden");

    let _watcher = server.watch("staging");
    ask("POST staging/operations", json!({"type": "update", "options": {"ask": true}})).json(202);
    let question =
        wait_for("the question", || server.state("staging")["questions"][0]["id"].as_str().map(str::to_owned));
    ask(&format!("POST staging/questions/{question}"), json!({"value": "2"})).problem(403, "forbidden");
    assert_eq!(workspace.read("projects/staging.yaml"), base);
}
