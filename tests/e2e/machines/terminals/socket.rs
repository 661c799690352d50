//! The route: who may open it, what ends it, and clients that break its rules.

use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::Message;

use super::{Client, LINGER, Site, WINDOW, pty, until_gone};
use crate::{
    audit::told,
    support::{Server, Workspace, assert_has},
};

fn token(server: &Server, name: &str, role: &str) -> String {
    let created = server.post("/tokens", json!({"name": name, "roles": {"p": role}})).json(201);
    created["secret"].as_str().unwrap().to_owned()
}

#[test]
fn it_is_for_admins_is_audited_and_ends_with_its_token_or_session() {
    let site = Site::new();
    let server = site.here.serve();
    let bearer = |token: &str| Client::connect(&server, "web", &[("authorization", &format!("Bearer {token}"))]);
    assert_eq!(Client::connect(&server, "web", &[]).err(), Some(401));
    assert_eq!(bearer(&token(&server, "ops", "operator")).err(), Some(403));

    let (ada, bob) = (token(&server, "ada", "admin"), token(&server, "bob", "admin"));
    let signed_in = server.send(server.anonymous("GET", &format!("/?token={bob}")));
    let cookie = signed_in.header("set-cookie").split(';').next().unwrap();
    let from = |origin: &str| Client::connect(&server, "web", &[("cookie", cookie), ("origin", origin)]);
    assert_eq!(from("http://127.0.0.1:1").err(), Some(403));

    let mut left = Vec::new();
    let [mut by_token, mut by_cookie] = [bearer(&ada), from(&server.url)].map(|client| {
        let mut client = client.unwrap();
        client.send(json!({"command": LINGER}));
        left.extend(site.until_lingering());
        client
    });
    let log = told(&server.get("/audit?project=p").json(200));
    let opened: Vec<_> = log.iter().filter(|entry| entry.contains("terminal")).collect();
    assert_eq!(
        opened,
        ["ops denied terminal.open p web", "ada done terminal.open p web", "bob done terminal.open p web"]
    );

    server.delete("/tokens/ada").json(204);
    assert_eq!(by_token.failure("unauthorized"), "the token was revoked");
    assert_eq!(by_token.end(), json!({"closed": 1008}));
    server.send(server.anonymous("DELETE", "/api/v1/session").header("cookie", cookie)).json(204);
    assert_eq!(by_cookie.failure("unauthorized"), "the session has ended");
    until_gone(&left);
}

#[test]
fn none_opens_while_the_secrets_are_locked() {
    let mut site = Site::undeployed(Workspace::empty().with_env("WIREBAY_SECRET_PASSPHRASE", "open sesame"), "");
    site.update();
    site.here = site.here.with_env("WIREBAY_SECRET_PASSPHRASE", "");
    let server = site.here.serve();
    Client::request(&server, "web", json!({})).failure("locked");
    let mut ssh = site.here.start_on_terminal("ssh p web -- expr 40 + 2");
    ssh.reply("Passphrase", "open sesame\n");
    assert_has(&ssh.wait().ok().stdout, &["42"]);
}

#[test]
fn a_wrong_request_is_named_and_a_client_cannot_overrun_its_window() {
    let site = Site::new();
    let server = site.here.serve();
    let refusal = |request: Value, code| Client::request(&server, "app", request).failure(code);
    for (request, cause) in [
        (json!({"comand": "x"}), "unknown field `comand`"),
        (json!({"command": "a\0b"}), "NUL"),
        (json!({"pty": {"term": "xterm", "size": {"cols": 70000, "rows": 1}}}), "pty.size.cols"),
        (json!({"args": {"a": 1}}), "`args` are for an `action`"),
        (json!({"action": "shell", "command": "id"}), "does not go with `command`"),
        (json!({"action": "promt"}), "prompt"),
        (json!({"action": "plain"}), "`plain` opens no terminal"),
        (json!({"action": "prompt", "args": {"limit": "many"}}), "the arg `limit` of `prompt`"),
    ] {
        assert_has(&refusal(request, "invalid"), &[cause]);
    }
    assert!(!server.get("/audit").text.contains("terminal.open"));

    let mut flood = Client::request(&server, "web", json!({"command": "sleep 600"}));
    for _ in 0..12 {
        flood.socket.send(Message::binary(vec![0; WINDOW])).unwrap();
    }
    assert_has(&flood.failure("too_large"), &["with no `ack`"]);

    // An acknowledgement in advance opens no window, and the output stops at one.
    let mut greedy =
        Client::request(&server, "web", json!({"command": "read _; yes | tee written", "pty": pty(24, 80)}));
    greedy.send(json!({"type": "ack", "bytes": 1_u64 << 40}));
    greedy.type_in("\r");
    super::settled(|| std::fs::metadata(site.sshd.path("written")).map_or(0, |it| it.len() as usize));
    greedy.send(json!({"type": "nonsense"}));
    assert_has(&greedy.failure("invalid"), &["nonsense"]);
    assert!((WINDOW / 2..=WINDOW).contains(&greedy.output.len()), "{}", greedy.output.len());
}
