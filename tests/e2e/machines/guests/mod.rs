//! VMs and containers on the simulated cluster.

mod actions;
mod addresses;
mod changes;
mod checks;
mod cloud_init;
mod containers;
mod creating;
mod hardware;
mod health;
mod identity;
mod images;
mod impact;
mod isos;
mod kinds;
mod logins;
mod reaching;
mod tasks;
mod wires;

use std::{collections::BTreeMap, fs};

use serde_json::{Value, json};

use super::simulator::Simulator;
use crate::support::{Ran, Workspace, assert_has};

/// A cluster, and the project `p` whose instance `pve` leads to it.
struct Site {
    pve: Simulator,
    workspace: Workspace,
    instances: BTreeMap<String, Value>,
}

impl Site {
    fn new() -> Site {
        Site::on(Simulator::start())
    }

    fn on(pve: Simulator) -> Site {
        let mut site = Site { pve, workspace: Workspace::empty(), instances: BTreeMap::new() };
        site.pve.control("set", json!({"stage_delay": 0.002, "lock_wait": 0.05}));
        site.pve.write_ca(&site.workspace, "ca.pem");
        let (url, id) = (site.pve.fact("url"), site.pve.fact("tokenId"));
        let args = json!({"url": url, "tokenId": id, "caFile": "ca.pem", "storage": "shared"});
        site.instances.insert("pve".to_owned(), json!({"type": "proxmox.cluster", "args": args}));
        site.save();
        site.workspace.run_with_input("secret set p pve token", &site.pve.fact("token")).ok();
        site
    }

    fn save(&self) {
        self.workspace.write("projects/p.yaml", json!({"version": 1, "instances": self.instances}).to_string());
    }

    /// `component` is such as `vm`.
    fn add(&mut self, id: &str, component: &str, args: Value) {
        let inputs = json!({"cluster": "pve.cluster"});
        self.instances.insert(id.to_owned(), json!({"type": format!("proxmox.{component}"), "inputs": inputs}));
        self.edit(id, json!({"timeout": "30s"}));
        self.edit(id, args);
    }

    fn add_clone(&mut self, id: &str, args: Value) {
        self.add(id, "vm", json!({"template": "debian-12"}));
        self.edit(id, args);
    }

    /// Null takes an arg out.
    fn edit(&mut self, id: &str, args: Value) {
        let instance = self.instances.get_mut(id).unwrap();
        let mut all = instance["args"].as_object().cloned().unwrap_or_default();
        all.extend(args.as_object().unwrap().clone());
        all.retain(|_, value| !value.is_null());
        instance["args"] = all.into();
        self.save();
    }

    fn wire(&mut self, id: &str, input: &str, wire: Value) {
        self.instances.get_mut(id).unwrap()["inputs"][input] = wire;
        self.save();
    }

    /// `line` is a command without its project, such as `update --refresh`.
    #[track_caller]
    fn run(&self, line: &str) -> Ran {
        let (command, rest) = line.split_once(' ').unwrap_or((line, ""));
        self.workspace.run(&format!("{command} p {rest} --yes --json"))
    }

    /// Returns what it wrote, each as its last word: `clone`, `config`, `reboot`.
    #[track_caller]
    fn update(&self, rest: &str) -> Vec<String> {
        self.pve.requests();
        self.run(&format!("update {rest}")).ok();
        let last = |write: &String| match write.starts_with("DELETE") {
            true => "delete".to_owned(),
            false => write.rsplit('/').next().unwrap().to_owned(),
        };
        self.pve.writes().iter().map(last).collect()
    }

    #[track_caller]
    fn plan(&self, rest: &str) -> Value {
        self.workspace.run(&format!("plan p {rest} --json")).json()
    }

    /// The plan's step for an instance.
    #[track_caller]
    fn step(&self, id: &str) -> Value {
        let plan = self.plan("");
        let step = plan["steps"].as_array().and_then(|steps| steps.iter().find(|step| step["key"] == id));
        step.unwrap_or_else(|| panic!("no step for {id} in {plan:#}")).clone()
    }

    #[track_caller]
    fn impacts(&self, id: &str) -> Value {
        let step = self.step(id);
        assert!(step["error"].is_null(), "{step:#}");
        step["resources"][0]["impacts"].clone()
    }

    /// The plan says that the instance would fail, in these words, and so does an update, which writes nothing.
    #[track_caller]
    fn assert_refused(&self, id: &str, words: &[&str]) {
        self.pve.requests();
        assert_has(self.step(id)["error"].as_str().unwrap_or("no error"), words);
        self.run(&format!("update {id}")).exits(1);
        assert_eq!(self.pve.writes(), NOTHING);
    }

    /// The instance `note`, which writes its arg `text` into the notes of `web`.
    fn add_note(&mut self) {
        let with = json!({"guest": "${{ inputs.server.guest }}", "name": "site.yml", "text": "${{ args.text }}"});
        let note = json!({
            "args": {"text": {"type": "string"}},
            "inputs": {"server": {"entity": "server"}},
            "resources": {"note": {"type": "proxmox.note", "with": with}},
        });
        self.workspace
            .write("library/t/module.yaml", json!({"version": 1, "components": {"t.note": note}}).to_string());
        self.instances.insert("note".into(), json!({"type": "t.note", "inputs": {"server": "web.server"}}));
    }

    fn lose_state(&self) {
        for file in fs::read_dir(self.workspace.path(".wirebay")).unwrap().map(Result::unwrap) {
            if file.file_name().to_string_lossy().starts_with("state.db") {
                fs::remove_file(file.path()).unwrap();
            }
        }
    }

    fn remove(&mut self, id: &str) {
        self.instances.remove(id);
        self.save();
    }

    /// What a login would find.
    #[track_caller]
    fn inside(&self, name: &str) -> Value {
        self.pve.guest(name)["inside"].take()
    }

    #[track_caller]
    fn placement(&self, id: &str) -> Value {
        self.workspace.run("status p --json").ok().json()["instances"][id]["placement"].take()
    }

    #[track_caller]
    fn server(&self, id: &str) -> Value {
        self.workspace.run(&format!("outputs p {id} --json")).ok().json()["server"].take()
    }

    fn names(&self) -> Vec<String> {
        let mut names: Vec<_> = self.pve.guests().iter().map(|it| it["name"].as_str().unwrap().to_owned()).collect();
        names.sort();
        names
    }

    #[track_caller]
    fn config(&self, name: &str, key: &str) -> String {
        self.pve.guest(name)["config"][key].as_str().unwrap_or_default().to_owned()
    }

    /// A control action on the guest of that name.
    #[track_caller]
    fn by_hand(&self, action: &str, name: &str, mut arguments: Value) {
        arguments["vmid"] = self.pve.guest(name)["vmid"].take();
        self.pve.control(action, arguments);
    }

    #[track_caller]
    fn assert_every_fault_struck(&self) {
        assert_eq!(self.pve.control("armed", json!({})), json!([]));
    }
}

const NOTHING: [&str; 0] = [];
const OS: &str = "local:vztmpl/debian-12-standard_12.7-1_amd64.tar.zst";
const KEY: &str = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl a+b@c";
