//! Servers, commands and files, against a real sshd.

mod actions;
mod commands;
mod files;
mod health;
mod hosts;
mod impact;
mod moving;

use std::ops::Deref;

use serde_json::{Map, Value, json};

use super::sshd::Sshd;
use crate::support::{self, Ran, Workspace, assert_has};

/// A project `p`, whose instance `web` stands for the sshd.
struct Site {
    workspace: Workspace,
    sshd: Sshd,
    instances: Map<String, Value>,
}

impl Deref for Site {
    type Target = Workspace;

    fn deref(&self) -> &Workspace {
        &self.workspace
    }
}

impl Site {
    fn new(server_type: &str) -> Site {
        let sshd = Sshd::start();
        sshd.stand_in("sudo", "[ \"$1\" = -n ] && shift && AS_ROOT=yes exec \"$@\"");
        let workspace = Workspace::empty().with_env("SSH_AUTH_SOCK", sshd.own("agent").to_str().unwrap());
        workspace.write("library/test/module.yaml", include_str!("module.yaml"));
        let mut web = json!({"type": server_type, "args": {"port": sshd.port, "user": sshd.user}});
        if server_type == "ssh.server" {
            web["args"]["address"] = "127.0.0.1".into();
        }
        let site = Site { workspace, sshd, instances: Map::from_iter([("web".to_owned(), web)]) };
        site.save();
        site.log_in_with(&site.sshd.private_key());
        site
    }

    fn save(&self) {
        self.write("projects/p.yaml", json!({"version": 1, "instances": self.instances}).to_string());
    }

    fn log_in_with(&self, key: &str) {
        self.run_with_input("secret set p web privateKey", key).ok();
    }

    /// An instance that is wired to `web`.
    fn add(&mut self, id: &str, component: &str, args: Value) {
        self.instances.insert(id.into(), json!({"type": component, "args": args, "inputs": {"server": "web.server"}}));
        self.save();
    }

    fn set(&mut self, id: &str, arg: &str, value: impl Into<Value>) {
        self.instances[id]["args"][arg] = value.into();
        self.save();
    }

    /// Another sshd takes over, with the same host key and a copy of these files. It has another port and login key.
    fn relocate(&mut self, files: &[&str]) {
        let mut other = Sshd::start();
        for name in ["host", "host.pub", "bin/sudo"] {
            std::fs::copy(self.sshd.own(name), other.own(name)).unwrap();
        }
        for name in files {
            std::fs::copy(self.sshd.path(name), other.path(name)).unwrap();
        }
        other.restart(&["host"]);
        self.sshd = other;
        self.set("web", "port", self.sshd.port);
        self.log_in_with(&self.sshd.private_key());
    }

    /// `line` is a command with the project left out.
    fn operate(&self, line: &str) -> Ran {
        let (command, rest) = line.split_once(' ').unwrap_or((line, ""));
        self.run(&format!("{command} p {rest} --yes"))
    }

    #[track_caller]
    fn fails(&self, line: &str, parts: &[&str]) -> String {
        let ran = self.operate(line).exits(1);
        let said = ran.stdout + &ran.stderr;
        assert_has(&said, parts);
        said
    }

    fn logs(&self) -> String {
        self.run("logs p").ok().stdout
    }

    /// Neither the secret nor the login key is in the log, the status, or any file of the workspace.
    #[track_caller]
    fn assert_keeps(&self, secret: &str) {
        let stored = support::files(&self.path("")).into_values().map(|it| String::from_utf8_lossy(&it).into_owned());
        let key = self.sshd.private_key();
        for text in stored.chain([self.logs(), self.run("status p --json").ok().stdout]) {
            assert!(!text.contains(secret) && !text.contains(key.lines().nth(4).unwrap()), "{text}");
        }
    }
}
