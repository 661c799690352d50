//! Drives the Proxmox VE simulator. `tests/proxmox/README.md` lists its actions.

use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::support::{DEADLINE, Process, Workspace, wait_for, wait_until};

/// When it is dropped, it fails the test if a request was refused and `refusals` did not take that.
pub(crate) struct Simulator {
    child: Child,
    facts: Value,
}

impl Simulator {
    pub(super) fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub(super) fn start() -> Simulator {
        Simulator::with(&[])
    }

    /// Its guests are real SSH servers.
    pub(crate) fn with_ssh() -> Simulator {
        Simulator::with(&["--ssh"])
    }

    fn with(options: &[&str]) -> Simulator {
        let mut command = Command::new(folder().join("serve"));
        let mut child =
            command.arg("--json").args(options).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut line).unwrap();
        Simulator { child, facts: serde_json::from_str(&line).expect("the simulator did not start") }
    }

    /// One of `url`, `tokenId`, `token`, `caFile`, `fingerprint`, `user` and `sshPort`.
    #[track_caller]
    pub(crate) fn fact(&self, name: &str) -> String {
        match &self.facts[name] {
            Value::Null => panic!("the simulator has no {name}"),
            Value::String(text) => text.clone(),
            other => other.to_string(),
        }
    }

    /// Writes the cluster's CA certificate to a file of the workspace.
    pub(crate) fn write_ca(&self, workspace: &Workspace, relative: &str) {
        workspace.write(relative, fs::read(self.fact("caFile")).unwrap());
    }

    #[track_caller]
    pub(super) fn control(&self, action: &str, arguments: Value) -> Value {
        let url = self.fact("control");
        let (address, secret) = url.trim_start_matches("http://").split_once('/').unwrap();
        let (mut stream, body, mut reply) =
            (TcpStream::connect(address).unwrap(), arguments.to_string(), String::new());
        stream.set_read_timeout(Some(DEADLINE)).unwrap();
        let request = format!("POST /{secret}/{action} HTTP/1.0\r\nContent-Length: {}\r\n\r\n{body}", body.len());
        stream.write_all(request.as_bytes()).unwrap();
        stream.read_to_string(&mut reply).unwrap();
        let (head, answer) = reply.split_once("\r\n\r\n").unwrap();
        assert!(head.starts_with("HTTP/1.0 200"), "{action} {body}: {answer}");
        serde_json::from_str(answer).unwrap()
    }

    #[track_caller]
    pub(super) fn list(&self, action: &str, arguments: Value) -> Vec<Value> {
        serde_json::from_value(self.control(action, arguments)).unwrap()
    }

    /// All but the templates, by vmid.
    pub(super) fn guests(&self) -> Vec<Value> {
        self.list("guests", json!({})).into_iter().filter(|guest| guest["template"] == false).collect()
    }

    /// The only guest of that name.
    #[track_caller]
    pub(super) fn guest(&self, name: &str) -> Value {
        let guests = self.guests();
        let named: Vec<_> = guests.iter().filter(|guest| guest["name"] == name).collect();
        assert_eq!(named.len(), 1, "guests named {name}, among {guests:#?}");
        named[0].clone()
    }

    /// Those since the last call of this or of `writes`.
    pub(super) fn requests(&self) -> Vec<Value> {
        self.list("requests", json!({"clear": true}))
    }

    /// Those of `requests` that are no GET, as in `POST /nodes/pve1/qemu/9000/clone`.
    pub(super) fn writes(&self) -> Vec<String> {
        let line = |it: &Value| format!("{} {}", it["method"].as_str().unwrap(), it["path"].as_str().unwrap());
        self.requests().iter().filter(|request| request["method"] != "GET").map(line).collect()
    }

    /// Takes them, for a test that expects some.
    pub(super) fn refusals(&self) -> Vec<Value> {
        self.list("refusals", json!({"clear": true}))
    }

    /// Waits until a task stands at a `hold`, and gives it.
    #[track_caller]
    pub(super) fn held(&self) -> Value {
        wait_for("a task to be held", || self.list("tasks", json!({})).into_iter().find(|task| task["held"] == true))
    }

    /// Ends every hold, and waits until no task runs.
    #[track_caller]
    pub(super) fn finish_tasks(&self) {
        self.control("release", json!({}));
        wait_until("the tasks to end", || self.list("tasks", json!({})).iter().all(|task| !task["exit"].is_null()));
    }
}

impl Drop for Simulator {
    fn drop(&mut self) {
        let alive = self.child.try_wait().is_ok_and(|status| status.is_none());
        let faults = alive.then(|| [self.refusals(), self.list("crashes", json!({}))].concat());
        _ = self.child.kill();
        _ = self.child.wait();
        match std::thread::panicking() {
            true => eprintln!("the simulator's refusals and crashes: {faults:#?}"),
            false => assert_eq!(faults, Some(Vec::new()), "the simulator refused a request, or crashed"),
        }
    }
}

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/proxmox")
}

#[test]
fn the_simulator_passes_its_own_tests() {
    let mut command = Command::new("python3");
    command.args(["-B", "-m", "unittest"]).current_dir(folder());
    let ran = Process::start(command, "").wait().ok();
    assert!(!ran.stderr.contains("Ran 0 tests"), "{}", ran.stderr);
    if ran.stderr.contains("skipped") {
        eprintln!("PVE_API_SCHEMA is not set, so the simulator's refusals were not tested");
    }
}
