//! Named tokens, their roles, and the audit log.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use self::Opens::*;
use crate::{
    audit::told,
    servers::Postgres,
    support::{Reply, Server, Watcher, Workspace, assert_has, files},
};

/// Who may use a route. This is written from the manual, apart from the server's own table.
#[derive(Clone, Copy, Debug)]
enum Opens {
    Anyone,
    AnyRole,
    /// To this role or a higher one, on the project.
    Project(&'static str),
    /// The same on `*`.
    Everywhere(&'static str),
    Runner,
}

const ROLES: [&str; 4] = ["viewer", "editor", "operator", "admin"];

/// `P` stands for `/projects/{project}`.
const ROUTES: &[(Opens, &[&str])] = &[
    (Anyone, &["GET /healthz", "GET /openapi.json", "POST /session", "DELETE /session"]),
    (
        AnyRole,
        &[
            "GET /session",
            "GET /audit",
            "GET /projects",
            "GET /problems",
            "GET /workspace",
            "GET /library",
            "GET /library/pin",
            "GET /library/components/{type}",
            "POST /blueprints/parse",
            "POST /plans/markdown",
            "POST /blueprints/annotations",
            "GET /plugins",
            "GET /runners",
        ],
    ),
    (
        Project("viewer"),
        &[
            "GET /audit?project={project}",
            "GET /problems?project={project}",
            "GET P/state",
            "GET P/blueprint",
            "GET P/blueprint/merged",
            "GET P/inheritance",
            "GET P/diff/{other}",
            "GET P/files",
            "POST P/files/compare",
            "GET P/watch",
            "GET P/orphans",
            "GET P/health",
            "GET P/shared",
            "GET P/impact",
            "GET P/annotations",
            "GET P/contents",
            "GET P/instances",
            "GET P/instances/{id}",
            "GET P/instances/{key}/children",
            "GET P/instances/{key}/resources",
            "GET P/instances/{key}/facts",
            "GET P/instances/{key}/actions",
            "GET P/instances/{key}/outputs",
            "GET P/instances/{key}/outputs?showSecrets=false",
            "GET P/instances/{key}/secrets",
            "GET P/operations",
            "GET P/operations/{id}",
            "GET P/operations/{id}/logs",
        ],
    ),
    (
        Project("editor"),
        &[
            "PUT P/blueprint",
            "PUT P/inheritance",
            "POST P/instances/{id}/args",
            "POST P/instances/{id}/reset",
            "POST P/instances/{id}/move-to-base",
            "POST P/edits",
            "POST P/impact/after",
            "PATCH P/instances",
            "PUT P/instances/{id}",
            "PATCH P/instances/{id}",
            "DELETE P/instances/{id}",
            "PUT P/instances/{key}/secrets",
            "POST P/instances/{key}/secrets/{name}/rotate",
        ],
    ),
    (
        Project("operator"),
        &[
            "POST P/health",
            "POST P/plans",
            "POST P/plans/checkout",
            "POST P/operations",
            "POST P/operations/{id}/cancel",
            "POST P/questions/{id}",
            "DELETE P/questions/{id}",
        ],
    ),
    (
        Project("admin"),
        &[
            "GET P/instances/{key}/facts?showSecrets=true",
            "GET P/instances/{key}/outputs?showSecrets=true",
            "POST P/instances/{key}/forget",
            "POST P/instances/{key}/release",
            "GET P/instances/{key}/terminal",
            "GET P/instances/{key}/servers",
            "POST P/move",
            "POST P/rename",
            "DELETE P",
        ],
    ),
    (Everywhere("viewer"), &["GET /metrics"]),
    (Everywhere("editor"), &["PUT P"]),
    (
        Everywhere("admin"),
        &[
            "GET /tokens",
            "POST /tokens",
            "DELETE /tokens/{name}",
            "POST P/components",
            "POST /library/fetch",
            "POST /plugins",
            "DELETE /plugins/{name}",
            "POST /plugins/{name}/install",
            "POST /plugins/{name}/upgrade",
            "GET /state/export",
            "POST /state/import",
            "GET /state/problems",
            "POST /lock",
            "POST /unlock",
            "GET /identity",
            "PUT /identity/passphrase",
            "DELETE /identity/passphrase",
            "POST /identity/rotate",
            "POST /identity/reencrypt",
            "PUT /recipients/{recipient}",
            "DELETE /recipients/{recipient}",
        ],
    ),
    (Runner, &["GET /runners/connect"]),
];

#[derive(Clone, Copy, Debug)]
enum Holder {
    Nobody,
    Runner,
    /// A project or `*`, and the role there.
    Role(&'static str, &'static str),
}

impl Holder {
    /// The status that it is turned away with, on the project `p`.
    fn refusal(self, opens: Opens) -> Option<u16> {
        let rank = |role| ROLES.iter().position(|it| *it == role).unwrap();
        let is_let_in = match (opens, self) {
            (Anyone, _) | (Runner, Holder::Runner) | (AnyRole, Holder::Role(..)) => true,
            (_, Holder::Nobody) => return Some(401),
            (Project(least), Holder::Role("p" | "*", role)) | (Everywhere(least), Holder::Role("*", role)) => {
                rank(role) >= rank(least)
            }
            _ => false,
        };
        (!is_let_in).then_some(403)
    }
}

const KEEPER: &str = "version: 1
entities:
  my.word: {schema: {type: string}}
components:
  my.keeper:
    secrets:
      word: {}
    outputs:
      word:
        entity: my.word
        value: ${{ secrets.word }}
";

/// With the projects `p` and `q`.
fn workspace() -> Workspace {
    let workspace = Workspace::copy_of("tests/workspaces/harmless");
    workspace.write("library/keeper/module.yaml", KEEPER);
    workspace.blueprint("q", &["k: {type: my.keeper}"]);
    workspace
}

#[track_caller]
fn token(server: &Server, name: &str, roles: Value) -> String {
    secret_of(server, json!({"name": name, "roles": roles}))
}

#[track_caller]
fn secret_of(server: &Server, request: Value) -> String {
    server.post("/tokens", request).json(201)["secret"].as_str().unwrap().to_owned()
}

/// `route` is a method and a path. Null is no body.
fn ask(server: &Server, token: &str, route: &str, body: Value) -> Reply {
    let (method, path) = route.split_once(' ').unwrap();
    let request = server.anonymous(method, &format!("/api/v1{path}"));
    let request = if token.is_empty() { request } else { request.bearer_auth(token) };
    server.send(if body.is_null() { request } else { request.json(&body) })
}

fn watch(server: &Server, token: &str) -> Result<Watcher, u16> {
    Watcher::connect(server, "p", &[("authorization", &format!("Bearer {token}"))])
}

#[test]
fn every_route_opens_to_those_that_it_should_and_to_no_other() {
    let workspace = workspace();
    let server = workspace.serve();
    // What is deployed keeps the project from being deleted on the way.
    server.operate("p", json!({"type": "update"}));

    let expected = ROUTES.iter().flat_map(|(opens, routes)| routes.iter().map(move |route| (*opens, route)));
    let expected: Vec<_> =
        expected.map(|(opens, route)| (opens, route.replace(" P", " /projects/{project}"))).collect();
    let known: BTreeSet<_> = expected.iter().map(|(_, route)| route.split('?').next().unwrap().to_owned()).collect();
    let mut served = BTreeSet::new();
    for (path, methods) in server.get("/openapi.json").json(200)["paths"].as_object().unwrap() {
        let path = path.strip_prefix("/api/v1").unwrap();
        served.extend(methods.as_object().unwrap().keys().map(|method| format!("{} {path}", method.to_uppercase())));
    }
    let unmatched: Vec<_> = served.symmetric_difference(&known).collect();
    assert!(unmatched.is_empty(), "in only one of the OpenAPI document and ROUTES: {unmatched:?}");

    let with_roles = ["p", "*"].into_iter().flat_map(|place| ROLES.map(|role| Holder::Role(place, role)));
    let mut wrong = Vec::new();
    for (number, holder) in with_roles.chain([Holder::Role("q", "admin"), Holder::Runner, Holder::Nobody]).enumerate() {
        let name = format!("t{number}");
        let token = match holder {
            Holder::Nobody => String::new(),
            Holder::Runner => secret_of(&server, json!({"name": name, "runner": "edge"})),
            Holder::Role(place, role) => token(&server, &name, json!({place: role})),
        };
        for (opens, route) in &expected {
            let filled = route.replace("{project}", "p").replace("{other}", "p").replace(['{', '}'], "");
            let reply = ask(&server, &token, &filled, Value::Null);
            // With no body, and names that name nothing, most who are let in get an error of the handler's.
            let is_handled = reply.status < 500 && reply.status != 405 && !reply.text.contains("there is no route");
            let refusal = Some(reply.status).filter(|status| matches!(status, 401 | 403));
            if refusal != holder.refusal(*opens) || !is_handled {
                wrong.push(format!("{holder:?} at {route}, for {opens:?}: {} {:.200}", reply.status, reply.text));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_token_is_stored_hashed_and_a_revocation_ends_its_sockets_and_cookies() {
    let workspace = workspace();
    let secret = workspace.run("token create ci --role p=viewer").ok().stdout.trim().to_owned();
    let server = workspace.serve();
    let signed_in = ask(&server, "", "POST /session", json!({"token": secret}));
    let cookie = signed_in.header("set-cookie").split(';').next().unwrap();
    let by_cookie = || server.send(server.anonymous("GET", "/api/v1/session").header("cookie", cookie));
    assert_eq!(by_cookie().json(200), json!({"name": "ci", "roles": {"p": "viewer"}, "owner": false}));

    let mut kept: Vec<u8> = files(&workspace.path("")).into_values().flatten().collect();
    kept.extend(workspace.run("token list --json").ok().stdout.bytes());
    let kept = String::from_utf8_lossy(&kept);
    assert_has(&kept, &[r#""name":"ci""#]);
    assert!(!kept.contains(&secret[4..]) && !kept.contains(cookie.split_once('=').unwrap().1));

    let sockets = [watch(&server, &secret), Watcher::connect(&server, "p", &[("cookie", cookie)])];
    let mut bystander = watch(&server, &token(&server, "other", json!({"p": "viewer"}))).unwrap();
    workspace.run("token revoke ci").ok();
    for socket in sockets {
        assert_eq!(socket.unwrap().until_closed(), "the token was revoked");
    }
    assert_has(&by_cookie().problem(401, "unauthorized"), &["revoked"]);
    assert_eq!(watch(&server, &secret).err(), Some(401));
    assert_eq!(bystander.until_ended(&server.launch("p", json!({"type": "update"})))["status"], "succeeded");
}

#[test]
fn servers_on_one_database_share_tokens_revocations_and_the_audit_log() {
    let database = Postgres::shared().database();
    let shared = || workspace().with_env("WIREBAY_STATE_TYPE", "postgres").with_env("WIREBAY_DATABASE_URL", &database);
    let workspaces = [shared(), shared()];
    let [one, other] = workspaces.each_ref().map(Workspace::serve);
    let secret = token(&one, "ci", json!({"p": "viewer"}));
    let rows = Postgres::shared().sql_in(&database, "select * from wirebay_tokens, wirebay_audit");
    assert!(rows.starts_with("ci|") && !rows.contains(&secret[4..]), "{rows}");

    let sockets = [&one, &other].map(|server| watch(server, &secret).unwrap());
    one.delete("/tokens/ci").json(204);
    for mut socket in sockets {
        assert_eq!(socket.until_closed(), "the token was revoked");
    }
    ask(&other, &secret, "GET /projects", Value::Null).problem(401, "unauthorized");
    let log = told(&other.get("/audit").json(200));
    assert_eq!(log, ["owner done token.create ci (p=viewer)", "owner done token.revoke ci"]);
}

#[test]
fn only_an_admin_sees_a_secret_and_the_log_says_who_did_what() {
    let workspace = workspace();
    let server = workspace.serve();
    let [viewer, editor, operator, admin] = ROLES.map(|role| token(&server, role, json!({"q": role})));
    let set = |token| ask(&server, token, "PUT /projects/q/instances/k/secrets", json!({"word": "hunter2"}));
    assert_has(&set(&viewer).problem(403, "forbidden"), &["needs the role editor on q", "`viewer` is only viewer"]);
    set(&editor).json(200);
    for patch in [json!({"position": {"x": 1, "y": 2}}), json!({"name": "Keeper"}), json!({"nmae": "Keeper"})] {
        ask(&server, &editor, "PATCH /projects/q/instances/k", patch);
    }
    let launched = ask(&server, &operator, "POST /projects/q/operations", json!({"type": "update"})).json(202);
    let id = launched["id"].as_str().unwrap();
    assert_eq!(server.finished("q", id)["status"], "succeeded");

    let read = |token, path| ask(&server, token, &format!("GET /projects/q/{path}"), Value::Null);
    assert_eq!(read(&viewer, "operations").json(200)["operations"][0]["launchedBy"], "operator");
    assert_has(&workspace.run("history q").ok().stdout, &["BY", "operator"]);
    assert_eq!(read(&operator, "instances/k/outputs").json(200), json!({"word": {"$secret": true}}));
    read(&operator, "instances/k/outputs?showSecrets=true").problem(403, "forbidden");
    read(&operator, "instances/k/outputs?show%53ecrets=%74rue").problem(403, "forbidden");
    assert_eq!(read(&admin, "instances/k/outputs?showSecrets=true").json(200), json!({"word": "hunter2"}));

    let log = [
        "viewer denied secret.set q k",
        "editor done secret.set q k word",
        "editor done instance.edit q k",
        "editor failed instance.edit q k",
        &format!("operator done operation.launch q update {id}"),
        "operator denied secret.reveal q k",
        "operator denied secret.reveal q k",
        "admin done secret.reveal q k",
    ];
    assert_eq!(told(&workspace.run("audit q --json").ok().json()), log);
    assert_eq!(told(&ask(&server, &viewer, "GET /audit", Value::Null).json(200)), log);
    let all = workspace.run("audit").ok().stdout;
    assert_has(&all, &["token.create", "admin (q=admin)", "secret.reveal"]);
    assert!(!all.contains("hunter2"));
}

#[test]
fn lists_and_errors_name_only_the_projects_that_a_token_sees() {
    let workspace = workspace();
    workspace.blueprint("payroll", &["x: {type: no.such}"]);
    let server = workspace.serve();
    server.put("/projects/payroll/instances/y", json!({"type": "harmless.id"})).json(200);
    let token = token(&server, "ci", json!({"p": "admin", "payrol": "viewer"}));
    let get = |path: &str| ask(&server, &token, &format!("GET {path}"), Value::Null);
    assert_eq!(get("/projects").json(200), json!([{"name": "p"}]));
    for (path, status) in [("/projects", 200), ("/problems", 200), ("/audit", 200), ("/projects/payrol/state", 404)] {
        assert_has(&server.get(path).text, &["payroll"]);
        assert!(!get(path).json(status).to_string().contains("payroll"), "{path}");
    }
    let refusal = |name| get(&format!("/projects/{name}/state")).problem(403, "forbidden").replace(name, "NAME");
    assert_eq!(refusal("payroll"), refusal("absent"));
}

#[test]
fn a_named_token_limits_a_command_and_never_becomes_a_servers_own() {
    let workspace = workspace();
    let server = workspace.serve();
    let secret = token(&server, "ci", json!({"p": "operator"}));
    let workspace = workspace.with_env("WIREBAY_TOKEN", &secret);
    assert_eq!(workspace.run("update p --yes --json").ok().json()["launchedBy"], "ci");
    assert_has(&workspace.run("token list").exits(2).stderr, &["needs the role admin", "`ci`"]);
    drop(server);
    assert_has(&workspace.run("serve --listen 127.0.0.1:0").exits(2).stderr, &["WIREBAY_TOKEN", "named token"]);
}
