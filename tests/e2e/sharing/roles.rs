//! What a token for one project learns of the others.

use serde_json::{Value, json};

use super::{APP, BASE, deployed};
use crate::support::{Lab, Reply, Server};

fn token(lab: &Lab, name: &str, role: &str) -> String {
    lab.run(&format!("token create {name} --role {role} --json")).ok().json()["secret"].as_str().unwrap().to_owned()
}

fn call(server: &Server, token: &str, method: &str, path: &str, body: Option<Value>) -> Reply {
    let request = server.anonymous(method, &format!("/api/v1{path}")).bearer_auth(token);
    server.send(match body {
        Some(body) => request.json(&body),
        None => request,
    })
}

#[test]
fn a_token_for_staging_sees_only_what_is_shared_with_staging() {
    let lab = deployed(&[BASE, "vault: {type: rig.generated, share: {login: prod}}"], &[APP]);
    lab.blueprint("staging", &[APP]);
    let (staging, server) = (token(&lab, "ci", "staging=admin"), lab.serve());
    let get = |path: &str| call(&server, &staging, "GET", path, None);
    let base = json!({
        "project": "shared", "instanceId": "base", "output": "token", "entity": "lab.token", "multiple": false, "hasValue": true,
    });
    assert_eq!(get("/projects/staging/shared").json(200), json!([base]));
    get("/projects/prod/shared").problem(403, "forbidden");
    let units = json!({"notCreated": 1, "busy": 0, "created": 0, "error": 0, "outdated": 0});
    let own = json!({"projects": [{"name": "staging", "units": units, "problems": 0}], "wires": []});
    assert_eq!(get("/workspace").json(200), own);

    let all = server.get("/workspace").json(200);
    let wire = |consumer: &str| json!({"provider": "shared", "instanceId": "base", "output": "token", "consumer": consumer, "users": ["app"]});
    assert_eq!(all["wires"], json!([wire("prod"), wire("staging")]));
    assert_eq!(all["projects"][1]["units"]["created"], 2);

    let refusal = |from: &str| {
        let patch = Some(json!({"argsFrom": {"text": from}}));
        call(&server, &staging, "PATCH", "/projects/staging/instances/app", patch)
            .problem(422, "invalid")
            .replace(from, "")
    };
    assert_eq!(refusal("prod/app.token"), refusal("nowhere/app.token"));
    assert_eq!(refusal("shared/vault.login"), refusal("shared/valt.login"));
}

#[test]
fn changing_a_share_takes_admin_however_it_is_written() {
    let lab = super::lab(&[BASE, "hidden: {type: lab.step}"], &[]);
    lab.write("projects/open.yaml", "instances:\n  hidden: {type: lab.step, share: {token: '*'}}\n");
    let (operator, admin) = (token(&lab, "operator", "*=operator"), token(&lab, "admin", "shared=admin"));
    let (server, before) = (lab.serve(), lab.read("projects/shared.yaml"));
    let revision = server.get("/projects/shared/blueprint").json(200)["revision"].take();
    let push = |text: String| Some(json!({"text": text, "revision": revision}));
    let share = || Some(json!({"share": {"token": "prod"}}));
    for (method, path, body) in [
        ("PATCH", "instances/hidden", share()),
        ("PUT", "instances/new", Some(json!({"type": "lab.step", "share": {"token": "*"}}))),
        ("PATCH", "instances", Some(json!({"base": {"share": null}}))),
        ("DELETE", "instances/base", None),
        ("PUT", "blueprint", push(before.replace("staging", "other"))),
        ("PUT", "blueprint", push(format!("abstract: true\n{before}"))),
        ("PUT", "blueprint", push(format!("extends: open\n{before}"))),
    ] {
        let refusal =
            call(&server, &operator, method, &format!("/projects/shared/{path}"), body).problem(403, "forbidden");
        assert!(refusal.contains("`share`") && refusal.contains("admin on shared"), "{refusal}");
        assert_eq!(lab.read("projects/shared.yaml"), before, "{method} {path}");
    }
    let args = Some(json!({"args": {"text": "two"}}));
    call(&server, &operator, "PATCH", "/projects/shared/instances/base", args).json(200);
    call(&server, &admin, "PATCH", "/projects/shared/instances/hidden", share()).json(200);
    assert_eq!(server.get("/projects/prod/shared").json(200).as_array().unwrap().len(), 3);
}

#[test]
fn an_environment_inherits_shares_and_shared_wires_and_an_abstract_base_shares_nothing() {
    let lab = super::lab(&[], &[]);
    let long = "app: {type: lab.step, argsFrom: {text: {project: shared, instanceId: base, output: token}}}";
    lab.write("projects/common.yaml", format!("abstract: true\ninstances:\n  {BASE}\n"));
    lab.write("projects/shop.yaml", format!("abstract: true\ninstances:\n  {long}\n  base: {{type: lab.step}}\n"));
    lab.write("projects/shared.yaml", "extends: common\n");
    lab.write("projects/prod.yaml", "extends: shop\n");
    lab.run("validate").ok();
    lab.run("update shared --yes").ok();
    lab.run("update prod app --yes").ok();
    assert_eq!(lab.read("world/app"), "app:base:one\n\n\n");

    let operator = token(&lab, "ci", "common=admin --role shared=operator");
    let server = lab.serve();
    assert_eq!(server.get("/projects/prod/shared").json(200).as_array().unwrap().len(), 1);
    let wider = Some(json!({"share": {"token": "*"}}));
    let refusal = call(&server, &operator, "PATCH", "/projects/common/instances/base", wider).problem(403, "forbidden");
    assert!(refusal.contains("admin on shared"), "{refusal}");
    let local = server.patch("/projects/prod/instances/app", json!({"argsFrom": {"text": "base.token"}})).json(200);
    assert_eq!(local["argsFrom"]["text"], json!({"instanceId": "base", "output": "token"}));
}
