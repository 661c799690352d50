//! Follows each page from top to bottom, in a workspace of its own.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use regex::Regex;
use serde_json::Value;
use wirebay::Settings;

use super::page::{Block, Page};
use crate::support::{Process, Ran, Workspace};

const GETTING_STARTED: &str = "docs/guides/first-deploy.md";

/// Their commands build in release, which takes too long. `docs/development.md` says so.
const NOT_FOLLOWED: [&str; 2] = ["docs/installing.md", "docs/performance.md"];

struct Reader {
    server: Option<Process>,
    workspace: Workspace,
    /// Where the last command left the shell.
    folder: PathBuf,
}

impl Reader {
    fn new() -> Reader {
        let workspace = Workspace::empty().with_plugins();
        Reader { server: None, folder: workspace.path(""), workspace }
    }

    fn follow(&mut self, page: &Page) {
        for block in &page.blocks {
            // A failing test shows this, so the last one names the block at fault.
            println!("{}", block.place);
            self.block(block);
        }
    }

    fn block(&mut self, block: &Block) {
        let Block { place, language, mark, text } = block;
        let file = text.lines().next().and_then(|line| line.strip_prefix("# ")).filter(|it| !it.contains(' '));
        match (language.as_str(), mark.split_once(": ").unwrap_or((mark, ""))) {
            ("yaml", ("not run", _)) => _ = yaml(text),
            (_, ("not run", _)) => {}
            ("yaml", ("given", path)) => {
                self.write(path, "");
                self.validate(file, text);
            }
            ("yaml", ("", _)) => self.validate(file, text),
            ("hcl", ("", _)) if file.is_some() => self.write(file.unwrap(), text),
            ("json", ("", _)) => _ = serde_json::from_str::<Value>(text).unwrap(),
            ("dotenv", ("", _)) => {
                let workspace = Workspace::empty();
                workspace.write(".env", text);
                Settings::from_variables(&workspace.path(""), []).unwrap();
            }
            ("console", ("", _)) => self.session(text),
            ("sh", ("run", "")) => _ = self.shell(text).ok(),
            ("sh", ("run", "beside a server")) => {
                self.serve();
                self.shell(text).ok();
            }
            _ => panic!("{place}: this block is neither checked nor marked `<!-- not run: WHY -->`"),
        }
    }

    fn write(&self, relative: &str, text: &str) {
        self.workspace.write(self.folder.join(relative).to_str().unwrap(), text);
    }

    fn validate(&mut self, file: Option<&str>, text: &str) {
        let document = yaml(text);
        let has = |key| document.get(key).is_some();
        let path = match file {
            Some(path) => path.to_owned(),
            None if has("instances") => "projects/example.yaml".to_owned(),
            None if has("components") => format!("library/{}/module.yaml", blake3::hash(text.as_bytes())),
            None => panic!("this is neither a whole blueprint nor a whole module, and is not marked"),
        };
        self.write(&path, text);
        let problems = self.shell("wirebay validate --json 2>/dev/null").json();
        // No page holds a secret's value.
        assert!(problems.as_array().unwrap().iter().all(|it| it["kind"] == "missing_secret"), "{problems:#}");
    }

    /// Each command must print what follows it, where `…` is any text.
    fn session(&mut self, text: &str) {
        assert!(text.starts_with("$ "), "a console block starts with a command");
        for step in text[2..].split("\n$ ") {
            let (command, shown) = step.split_once('\n').unwrap_or((step, ""));
            let printed = match command {
                "wirebay serve" => self.serve(),
                _ => self.shell(command).exits(if shown.starts_with("error:") { 2 } else { 0 }).stdout,
            };
            let parts: Vec<_> = shown.trim_end().split('…').map(regex::escape).collect();
            let pattern = Regex::new(&format!("(?s)^{}$", parts.join(".*"))).unwrap();
            assert!(pattern.is_match(printed.trim_end()), "`{command}` printed:\n{printed}\nand not:\n{shown}");
        }
    }

    /// On a free port. It runs to the end of the page, as it would in another terminal.
    fn serve(&mut self) -> String {
        let mut process = Process::start(self.bash("exec wirebay serve --listen 127.0.0.1:0"), "");
        process.wait_to_print("?token=");
        self.server.insert(process).stdout()
    }

    fn shell(&mut self, script: &str) -> Ran {
        let note = self.home().join("folder");
        let mut bash = self.bash(&format!("trap 'pwd > \"$FOLDER_NOTE\"' EXIT\n{script}"));
        bash.env("FOLDER_NOTE", &note);
        let ran = Process::start(bash, "").wait();
        self.folder = fs::read_to_string(note).unwrap().trim_end().into();
        ran
    }

    /// With `wirebay` on its `PATH`, a home of its own, and all its output on one stream.
    fn bash(&self, script: &str) -> Command {
        let (wirebay, mut bash) = (self.workspace.command(""), Command::new("bash"));
        for (name, value) in wirebay.get_envs() {
            match value {
                Some(value) => bash.env(name, value),
                None => bash.env_remove(name),
            };
        }
        let binaries = Path::new(env!("CARGO_BIN_EXE_wirebay")).parent().unwrap();
        bash.env("PATH", format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap()));
        bash.env("HOME", self.home()).env("no_proxy", "127.0.0.1").current_dir(&self.folder);
        bash.args(["-euo", "pipefail", "-c", &format!("exec 2>&1\n{script}")]);
        bash
    }

    fn home(&self) -> PathBuf {
        self.workspace.config_home().parent().unwrap().to_owned()
    }
}

#[track_caller]
fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap()
}

#[test]
fn getting_started_goes_as_it_is_written() {
    let page = Page::named(GETTING_STARTED);
    let skipped = page.blocks.iter().filter(|block| !block.mark.is_empty());
    assert!(skipped.clone().all(|block| block.text.starts_with("cargo install ")), "only installing is left out");
    assert!(page.blocks.len() > skipped.count());
    Reader::new().follow(&page);
}

#[test]
fn every_other_example_works_or_is_marked() {
    for page in Page::all() {
        if page.name == GETTING_STARTED || NOT_FOLLOWED.contains(&page.name.as_str()) {
            continue;
        }
        let mut reader = Reader::new();
        if page.blocks.iter().any(|block| block.mark.starts_with("run")) {
            reader.shell("wirebay init; wirebay update starter --yes").ok();
        }
        reader.follow(&page);
    }
}
