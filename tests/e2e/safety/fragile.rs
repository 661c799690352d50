//! A project of `fragile.thing` instances, and what must be true of its world.

use std::{fs, ops::Deref};

use serde_json::{Value, json};

use crate::support::{Lab, wait_until};

pub(super) struct Fragile {
    lab: Lab,
    /// The id, name and text of each declared instance.
    declared: Vec<[String; 3]>,
}

impl Deref for Fragile {
    type Target = Lab;

    fn deref(&self) -> &Lab {
        &self.lab
    }
}

impl Fragile {
    pub(super) fn new() -> Fragile {
        let lab = Lab::new("");
        lab.write("library/fragile/module.yaml", include_str!("../../workspaces/fragile.yaml"));
        Fragile { lab, declared: Vec::new() }
    }

    /// An id that starts with `first` is replaced create-first.
    pub(super) fn declare(&mut self, id: &str, name: &str, text: &str, after: &[&str]) {
        let component = if id.starts_with("first") { "fragile.first" } else { "fragile.thing" };
        let after: Vec<_> = after.iter().map(|id| format!("{id}.token")).collect();
        self.lab.set(id, json!({"type": component, "args": {"name": name, "text": text}, "inputs": {"after": after}}));
        self.declared.retain(|[other, ..]| other != id);
        self.declared.push([id, name, text].map(str::to_owned));
    }

    pub(super) fn undeclare(&mut self, id: &str) {
        self.lab.drop_instance(id);
        self.declared.retain(|[other, ..]| other != id);
    }

    /// Hidden files too.
    pub(super) fn list(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).into_iter().flatten();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// Each object's name and content.
    fn contents(&self, folder: &str) -> Vec<String> {
        let describe = |file: &String| {
            let name = file.trim_end_matches(|last: char| last.is_ascii_digit()).trim_end_matches('.');
            format!("{name}={}", self.read(&format!("{folder}/{file}")).trim())
        };
        let mut contents: Vec<_> = self.list(folder).iter().map(describe).collect();
        contents.sort();
        contents
    }

    #[track_caller]
    pub(super) fn assert_as_declared(&self) {
        let mut declared: Vec<_> = self.declared.iter().map(|[_, name, text]| format!("{name}={text}")).collect();
        declared.sort();
        assert_eq!(self.contents("world"), declared, "{:?}", self.trace());
        assert_eq!(self.contents("files"), declared, "{:?}", self.trace());
        self.assert_no_process();
    }

    #[track_caller]
    pub(super) fn assert_settled(&self) {
        self.assert_as_declared();
        assert_eq!(self.plan("--prune --refresh")["steps"], json!([]));
    }

    #[track_caller]
    pub(super) fn assert_nothing_left(&self) {
        assert_eq!([self.list("world"), self.list("files")].concat(), [""; 0], "{:?}", self.trace());
        assert_eq!(self.plan("--type destroy --all")["steps"], json!([]));
        self.assert_no_process();
    }

    #[track_caller]
    pub(super) fn assert_no_process(&self) {
        wait_until("every script's process to be gone", || self.processes().is_empty());
    }

    /// The status of each operation, newest first.
    pub(super) fn history(&self) -> Vec<Value> {
        let page = self.run("history p --limit 200 --json").ok().json();
        page["operations"].as_array().unwrap().iter().map(|operation| operation["status"].clone()).collect()
    }
}
