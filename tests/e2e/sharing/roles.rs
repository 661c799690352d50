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
