//! A browser's session ends on the server.

use serde_json::json;

use crate::{
    audit::told,
    servers::Postgres,
    support::{Reply, Server, Watcher, Workspace, assert_has},
};

/// `held` is the cookie that the browser has, or empty. Returns the one that it has afterwards.
fn sign_in(server: &Server, token: &str, held: &str) -> String {
    let reply = server.send(server.anonymous("GET", &format!("/?token={token}")).header("cookie", held));
    assert_eq!(reply.status, 303, "{}", reply.text);
    reply.header("set-cookie").split(';').next().unwrap().to_owned()
}

fn session(server: &Server, method: &str, cookie: &str) -> Reply {
    server.send(server.anonymous(method, "/api/v1/session").header("cookie", cookie))
}

fn watch(server: &Server, cookie: &str) -> Result<Watcher, u16> {
    Watcher::connect(server, "diamond", &[("cookie", cookie)])
}

fn named_token(server: &Server) -> String {
    let created = server.post("/tokens", json!({"name": "ci", "roles": {"*": "viewer"}})).json(201);
    created["secret"].as_str().unwrap().to_owned()
}

/// `one` and `other` may be the same server.
fn assert_signing_out_ends_one_session(one: &Server, other: &Server) {
    let named = named_token(one);
    for (name, token) in [("owner", &one.token), ("ci", &named)] {
        let [cookie, elsewhere] = [(); 2].map(|()| sign_in(one, token, ""));
        let tabs = [one, other].map(|server| watch(server, &cookie).unwrap());
        let mut bystander = watch(other, &elsewhere).unwrap();
        // The link is opened once more, in a third tab.
        let cookie = sign_in(other, token, &cookie);
        for _ in 0..2 {
            assert_has(session(one, "DELETE", &cookie).header("set-cookie"), &["Max-Age=0"]);
        }
        for mut tab in tabs {
            assert_eq!(tab.until_closed(), "the session has ended");
        }
        assert_has(&session(other, "GET", &cookie).problem(401, "unauthorized"), &["session has ended"]);
        assert_eq!(watch(other, &cookie).err(), Some(401));
        let log = told(&other.get("/audit?limit=2").json(200));
        assert_eq!(log, [format!("{name} done session.start"), format!("{name} done session.end")]);

        assert_eq!(session(other, "GET", &elsewhere).json(200)["name"], name);
        assert_eq!(bystander.until_ended(&other.launch("diamond", json!({"type": "update"})))["status"], "succeeded");
    }
}

#[test]
fn signing_out_ends_the_session_and_its_sockets_and_no_other() {
    let lab = Workspace::lab();
    let server = lab.serve();
    assert_signing_out_ends_one_session(&server, &server);
}

#[test]
fn signing_out_counts_on_every_server_and_a_session_ends_with_its_time() {
    let database = Postgres::shared().database();
    let shared = || {
        let lab = Workspace::lab().with_env("WIREBAY_TOKEN", "a-token-that-both-servers-have");
        lab.with_env("WIREBAY_STATE_TYPE", "postgres").with_env("WIREBAY_DATABASE_URL", &database)
    };
    let workspaces = [shared(), shared()];
    let [one, other] = workspaces.each_ref().map(Workspace::serve);
    assert_signing_out_ends_one_session(&one, &other);

    let sql = |statement| Postgres::shared().sql_in(&database, statement);
    let cookie = sign_in(&one, &one.token, "");
    sql("update wirebay_sessions set expires = extract(epoch from now())::bigint + 5");
    // On a slow machine the time may be up before the socket opens.
    let ending = watch(&other, &cookie).map(|mut tab| tab.until_closed());
    assert!(matches!(ending.as_deref(), Ok("the session has ended") | Err(401)), "{ending:?}");
    session(&other, "GET", &cookie).problem(401, "unauthorized");
    assert_ne!(sign_in(&one, &one.token, &cookie), cookie);
    assert_eq!(sql("select count(*) from wirebay_sessions").trim(), "1");
}

#[test]
fn a_session_outlasts_a_restart_and_ends_when_its_browser_signs_in_as_another() {
    let lab = Workspace::lab();
    let server = lab.serve();
    let (address, cookie) = (server.address().to_owned(), sign_in(&server, &server.token, ""));
    drop(server);
    let server = Server::start(&lab, &address);
    let mut tab = watch(&server, &cookie).unwrap();
    let next = sign_in(&server, &named_token(&server), &cookie);
    assert_eq!(tab.until_closed(), "the session has ended");
    assert_eq!([cookie, next].map(|cookie| session(&server, "GET", &cookie).status), [401, 200]);
    assert_eq!(told(&server.get("/audit?limit=2").json(200)), ["owner done session.end", "ci done session.start"]);
}
