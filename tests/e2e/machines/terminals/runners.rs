//! Terminals through a remote runner.

use serde_json::{Value, json};

use super::{Client, LINGER, Site, assert_carries_any_bytes, assert_slows_the_sender, pty, until_gone};
use crate::{
    servers::Postgres,
    support::{Process, Server, Workspace, assert_has, files, wait_until},
    team::runners::{proxy::Proxy, start_runner},
};

fn runner(server: &Server, url: &str, projects: Value) -> (Process, Workspace) {
    let token = server.post("/tokens", json!({"name": "edge", "runner": "edge", "projects": projects})).json(201);
    let there = Workspace::empty().with_env("WIREBAY_URL", url).with_env("WIREBAY_RUNNER_PARALLELISM", "1");
    let there = there.with_env("WIREBAY_TOKEN", token["secret"].as_str().unwrap());
    (start_runner(&there), there)
}

/// The runner's other jobs go on beside a terminal that nobody reads.
fn assert_works_through(site: &Site, server: &Server, there: &Workspace) {
    site.update();
    assert_carries_any_bytes(site);
    assert_slows_the_sender(site, || {
        let forced = json!({"type": "update", "instanceIds": ["web"], "options": {"force": true}});
        assert_eq!(server.operate("p", forced)["status"], "succeeded");
    });
    let mut idle = Client::request(server, "app", json!({"action": "idle", "pty": pty(24, 80)}));
    idle.until_printed("idling");
    assert!(there.processes().len() >= 2 && site.here.processes().is_empty());
    drop(idle);
    wait_until("its processes to end", || there.processes().is_empty());
}

#[test]
fn a_terminal_goes_through_its_units_runner_ends_with_its_connection_and_keeps_to_its_projects() {
    let site = Site::undeployed(Workspace::empty(), "runner: edge");
    let server = site.here.serve();
    let proxy = Proxy::to(server.address());
    let (_first, there) = runner(&server, &proxy.url, json!(["p"]));
    assert_works_through(&site, &server, &there);
    let key = site.sshd.private_key();
    let secret_line = key.lines().nth(3).unwrap();
    assert!(!files(&there.path("..")).values().any(|bytes| String::from_utf8_lossy(bytes).contains(secret_line)));

    let mut client = Client::request(&server, "web", json!({"command": LINGER}));
    let left = site.until_lingering();
    proxy.cut();
    assert_has(&client.failure("unavailable"), &["the connection to the runner `edge` was lost"]);
    let refusal = Client::request(&server, "web", json!({})).failure("unavailable");
    assert_has(&refusal, &["the runner `edge` is not connected"]);

    server.delete("/tokens/edge").json(204);
    let _second = runner(&server, &server.url, json!(["other"]));
    assert_has(&Client::request(&server, "web", json!({})).failure("refused"), &["does not serve p"]);
    until_gone(&left);
}

#[test]
fn a_terminal_reaches_a_runner_that_has_dialled_the_other_server() {
    let here = Workspace::empty()
        .with_env("WIREBAY_STATE_TYPE", "postgres")
        .with_env("WIREBAY_DATABASE_URL", &Postgres::shared().database())
        .with_env("WIREBAY_TOKEN", "a-token-that-both-servers-have-0123456789");
    let site = Site::undeployed(here, "runner: edge");
    let server = site.here.serve();
    let mut serve = site.here.command("serve --listen 127.0.0.1:0");
    serve.env("WIREBAY_STATE_PATH", ".dialled");
    let mut dialled = Process::start(serve, "");
    dialled.wait_to_print("Serving ");
    let address: Value = serde_json::from_str(&site.here.read(".dialled/server.json")).unwrap();
    let (_runner, there) = runner(&server, address["url"].as_str().unwrap(), json!([]));
    wait_until("the runner", || server.get("/runners").json(200)[0]["connected"] == true);
    assert_works_through(&site, &server, &there);
}
