//! A server's start and end, and how commands find it.

use std::{fs, io::ErrorKind, net::TcpListener, os::unix::fs::PermissionsExt};

use rustix::process::Signal;
use serde_json::json;

use crate::support::{Server, Workspace, assert_has, each, wait_until};

#[test]
fn the_address_file_is_private_and_goes_with_the_server_and_the_token_stays() {
    let lab = Workspace::lab();
    let mut server = lab.serve();
    assert_eq!(fs::metadata(lab.path(".wirebay/server.json")).unwrap().permissions().mode() & 0o777, 0o600);
    server.process.signal(Signal::TERM);
    server.process.wait().ok();
    assert!(!lab.exists(".wirebay/server.json"));
    assert_eq!(lab.serve().token, server.token);
}

#[test]
fn a_second_server_a_busy_port_and_a_wrong_address_are_refused() {
    let (lab, other) = (Workspace::lab(), Workspace::empty());
    let server = lab.serve();
    assert_has(&lab.run("serve --listen 127.0.0.1:0").exits(2).stderr, &["already has a server", &server.url]);
    assert_has(&lab.read(".wirebay/server.json"), &[&server.url]);
    let busy = other.run(&format!("serve --listen {}", server.address())).exits(2);
    assert_has(&busy.stderr, &[server.address(), "in use", "--listen"]);
    assert_has(&other.run("serve --listen 7310").exits(2).stderr, &["HOST:PORT"]);
}

#[test]
fn a_dead_servers_token_is_never_sent_to_what_has_its_port_now() {
    let lab = Workspace::lab();
    drop(lab.serve());
    let stranger = TcpListener::bind("127.0.0.1:0").unwrap();
    stranger.set_nonblocking(true).unwrap();
    let left = lab.read(".wirebay/server.json");
    let mut address: serde_json::Value = serde_json::from_str(&left).unwrap();
    address["url"] = format!("http://{}", stranger.local_addr().unwrap()).into();
    fs::write(lab.path(".wirebay/server.json"), address.to_string()).unwrap();

    lab.run("update diamond top --yes").ok();
    assert_eq!(stranger.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    assert_eq!(lab.serve().state("diamond")["instances"]["top"]["status"], "created");
}

#[test]
fn a_signal_cancels_operations_and_a_second_kills_them() {
    let lab = Workspace::lab();
    lab.write("faults/hold-top", "");
    let mut server = lab.serve();
    let mut watcher = server.watch("diamond");
    let id = server.launch("diamond", json!({"type": "update"}));
    wait_until("the create to start", || lab.exists("world/top"));
    server.process.signal(Signal::TERM);
    server.process.wait_to_print("Stopping");
    assert_eq!(server.state("diamond")["instances"]["top"]["status"], "updating");
    server.process.signal(Signal::INT);
    assert_eq!(watcher.until_ended(&id)["status"], "cancelled");
    assert_eq!(watcher.until_closed(), "the server is stopping");
    server.process.wait().ok();
}

#[test]
fn a_command_goes_to_the_server_that_the_settings_name() {
    let lab = Workspace::lab();
    let server = lab.serve();
    let elsewhere = Workspace::empty().with_env("WIREBAY_URL", &server.url);
    assert_has(&elsewhere.run("status diamond").exits(2).stderr, &["WIREBAY_TOKEN"]);
    let elsewhere = elsewhere.with_env("WIREBAY_TOKEN", "not-the-right-token");
    for command in ["status diamond", "watch diamond", "update diamond --yes --json"] {
        assert_has(&elsewhere.run(command).exits(2).stderr, &["token is wrong"]);
    }
    let elsewhere = elsewhere.with_env("WIREBAY_TOKEN", &server.token);
    elsewhere.run("update diamond top --yes").ok();
    assert_eq!(lab.trace(), ["create top"]);
    assert_eq!(fs::read_dir(elsewhere.path("")).unwrap().count(), 0);
}

#[test]
fn a_command_whose_server_dies_reports_the_operation_as_interrupted() {
    let lab = Workspace::lab();
    lab.write("faults/hold-top", "");
    let server = lab.serve();
    let mut update = lab.start("update diamond --yes --json");
    update.wait_to_print("top: updating");
    drop(server);
    assert_eq!(update.wait().exits(1).json()["status"], "interrupted");
}

#[test]
fn a_watch_goes_on_when_its_server_is_back() {
    let lab = Workspace::lab();
    let first = lab.serve();
    let elsewhere = Workspace::empty().with_env("WIREBAY_URL", &first.url).with_env("WIREBAY_TOKEN", &first.token);
    let mut watch = elsewhere.start("watch diamond");
    watch.wait_to_print("not created");
    let address = first.address().to_owned();
    drop(first);
    watch.wait_to_print("trying again");
    let second = Server::start(&lab, &address);
    let update = second.operate("diamond", json!({"type": "update", "instanceIds": ["top"]}));
    assert_eq!(each(&update["units"], "outcome"), ["top changed"]);
    second.patch("/projects/diamond/instances/top", json!({"args": {"text": "new"}})).json(200);
    watch.wait_to_print("outdated");
}
