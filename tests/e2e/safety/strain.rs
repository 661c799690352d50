//! Few open files, silent clients, and a state folder that is copied, cleaned or damaged.

use std::{
    fs,
    io::{Read, Write},
    net::TcpStream,
    process::Command,
};

use rustix::process::Signal;
use serde_json::json;

use crate::support::{DEADLINE, Lab, Process, Server, Workspace, assert_has, wait_until, with_environment_of};

const MANY: &str = r#"components:
  t.many:
    resources:
      c:
        type: command.local
        forEach: ${{ lists.range(16).map(i, string(i)) }}
        with:
          env: {K: "${{ self.key }}-${{ each.key }}"}
          create: sleep 0.2; echo $K >>made; ulimit -Sn >>limits
          delete: echo $K >>deleted
"#;

/// Starts a command after `ulimit OPTIONS`.
fn start_limited(workspace: &Workspace, options: &str, line: &str) -> Process {
    let plain = workspace.command(line);
    let mut limited = Command::new("sh");
    limited.args(["-c", &format!(r#"ulimit {options} && exec "$0" "$@""#)]).arg(plain.get_program());
    limited.args(plain.get_args());
    Process::start(with_environment_of(&plain, limited), "")
}

fn sorted_lines(workspace: &Workspace, file: &str) -> Vec<String> {
    let mut lines: Vec<_> = workspace.read(file).lines().map(str::to_owned).collect();
    lines.sort();
    lines
}

#[test]
fn every_script_runs_under_a_low_limit_on_open_files_and_gets_that_limit() {
    for (options, limit, units) in [("-Sn 1024", "1024", 32), ("-n 256", "256", 8)] {
        let workspace = Workspace::empty();
        workspace.write("library/m/module.yaml", MANY);
        let instances: Vec<_> = (0..units).map(|unit| format!("u{unit}: {{type: t.many}}")).collect();
        workspace.blueprint("p", &Vec::from_iter(instances.iter().map(String::as_str)));
        start_limited(&workspace, options, "update p --yes").wait().ok();
        assert_eq!(sorted_lines(&workspace, "limits"), vec![limit; units * 16]);
        start_limited(&workspace, options, "destroy p --all --yes").wait().ok();
        assert_eq!(sorted_lines(&workspace, "deleted"), sorted_lines(&workspace, "made"));
    }
}

fn connect(server: &Server, sent: &str) -> TcpStream {
    let mut stream = TcpStream::connect(server.address()).unwrap();
    stream.set_read_timeout(Some(DEADLINE)).unwrap();
    stream.write_all(sent.as_bytes()).unwrap();
    stream
}

#[test]
fn more_silent_connections_than_open_files_stop_neither_an_update_nor_other_clients() {
    let lab = Lab::new("a -> b");
    lab.fault("hold-a");
    let server = Server::around(&lab, start_limited(&lab, "-n 256", "serve --listen 127.0.0.1:0"));
    let mut watcher = server.watch("p");
    let id = server.launch("p", json!({"type": "update"}));
    let _silent: Vec<_> = (0..300).map(|at| connect(&server, ["", "GET /hea"][at % 2])).collect();
    assert_eq!(server.send(server.anonymous("GET", "/healthz")).status, 200);
    lab.mend("hold-a");
    assert_eq!(watcher.until_ended(&id)["status"], "succeeded");
}

#[test]
fn a_request_that_stalls_is_closed_while_a_quiet_socket_and_a_long_poll_last() {
    let lab = Lab::new("a");
    lab.fault("hold-a");
    let server = lab.serve();
    let mut watcher = server.watch("p");
    let id = server.launch("p", json!({"type": "update"}));
    let head = format!("HTTP/1.1\r\nHost: {}\r\nAuthorization: Bearer {}\r\n", server.address(), server.token);
    let follow = format!("GET /api/v1/projects/p/operations/{id}/logs?follow=true&offset=1000");
    let poll = connect(&server, &format!("{follow} {head}Connection: close\r\n\r\n"));
    let half_body = connect(&server, &format!("POST /api/v1/projects/p/plans {head}Content-Length: 9\r\n\r\n{{"));
    let until_closed = |mut stream: TcpStream| {
        let mut answer = String::new();
        stream.read_to_string(&mut answer).unwrap();
        answer
    };
    for stream in ["", "GET /healthz HTTP/1.1\r\n"].map(|sent| connect(&server, sent)) {
        assert_eq!(until_closed(stream), "");
    }
    assert_has(&until_closed(half_body), &["400 Bad Request", "no more of the body"]);
    lab.mend("hold-a");
    assert_has(&until_closed(poll), &["200 OK"]);
    assert_eq!(watcher.until_ended(&id)["status"], "succeeded");
}

#[test]
fn a_clean_exit_leaves_all_of_state_in_one_file() {
    let lab = Lab::new("a, b");
    let assert_whole = |statuses: [&str; 2]| {
        assert!(!lab.exists(".wirebay/state.db-wal"));
        assert_eq!(lab.statuses(), statuses);
        assert!(!lab.exists(".wirebay/state.db-wal"));
    };
    lab.operate("update a").ok();
    assert_whole(["a created", "b not_created"]);

    let mut server = lab.serve();
    let _watcher = server.watch("p");
    server.operate("p", json!({"type": "update"}));
    server.process.signal(Signal::TERM);
    server.process.wait().ok();
    assert_whole(["a created", "b created"]);
}

#[test]
fn removing_the_lock_files_lets_no_second_writer_in() {
    let mut lab = Lab::new("a");
    lab.fault("hold-a");
    let mut first = lab.start("update p --yes");
    wait_until("a to be held", || lab.states()["a"]["status"] == "updating");
    fs::remove_dir_all(lab.path(".wirebay/locks")).unwrap();
    for line in ["update p --yes", "forget p a --yes"] {
        assert_has(&lab.run(line).exits(2).stderr, &["busy"]);
    }
    lab.mend("hold-a");
    first.wait().ok();
    assert_eq!(lab.writes(), ["create a"]);
    lab.operate("destroy a").ok();
}

#[test]
fn damaged_state_says_how_to_restore_a_backup_and_that_works() {
    let lab = Lab::deployed("a");
    lab.run("state export -o backup.json").ok();
    let whole = fs::read(lab.path(".wirebay/state.db")).unwrap();
    let scrambled = [&whole[..4096], &vec![0xff; whole.len() - 4096]].concat();
    for damaged in [&b"no database at all".repeat(100), &whole[..whole.len() / 2], &scrambled] {
        lab.write(".wirebay/state.db", damaged);
        for line in ["status p", "update p --yes"] {
            assert_has(&lab.run(line).exits(2).stderr, &["state.db", "damaged", "wirebay state import"]);
        }
    }
    lab.remove(".wirebay/state.db");
    lab.run("state import backup.json").ok();
    assert_eq!(lab.statuses(), ["a created"]);
}
