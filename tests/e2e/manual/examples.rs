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
use crate::{
    machines::simulator::Simulator,
    servers::Postgres,
    support::{Process, Ran, Workspace},
};

/// How the blocks start that a guide may mark `not run`. Every other block of a guide must run.
const GUIDES_MAY_SKIP: [&str; 4] =
    ["cargo install ", "pveum ", "tests/with-tools tests/proxmox/serve ", "# .github/workflows/"];

/// Their commands build in release, which takes too long. `docs/development.md` says so.
const NOT_FOLLOWED: [&str; 2] = ["docs/installing.md", "docs/performance.md"];

struct Reader {
    server: Option<Process>,
    cluster: Option<Simulator>,
    /// What the `given` marks have put into the environment.
    variables: Vec<(&'static str, String)>,
    workspace: Workspace,
    /// Where the last command left the shell.
    folder: PathBuf,
}

impl Reader {
    fn new() -> Reader {
        let workspace = Workspace::empty().with_plugins();
        Reader { server: None, cluster: None, variables: Vec::new(), folder: workspace.path(""), workspace }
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
        let mark = match mark.strip_prefix("given: ") {
            Some(what) => {
                self.prepare(what);
                ""
            }
            None => mark,
        };
        match (language.as_str(), mark.split_once(": ").unwrap_or((mark, ""))) {
            ("yaml", ("not run", _)) => _ = yaml(text),
            (_, ("not run", _)) => {}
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

    fn prepare(&mut self, what: &str) {
        match what {
            "a Proxmox cluster" => {
                let cluster = Simulator::with_ssh();
                cluster.write_ca(&self.workspace, self.folder.join("pve-root-ca.pem").to_str().unwrap());
                self.variables.push(("PVE_TOKEN", cluster.fact("token")));
                self.cluster = Some(cluster);
            }
            "a PostgreSQL database" => self.variables.push(("DATABASE_URL", Postgres::shared().database())),
            path => self.write(path, ""),
        }
    }

    fn write(&self, relative: &str, text: &str) {
        let text = match &self.cluster {
            Some(cluster) => text
                .replace("https://pve1.example.com:8006", &cluster.fact("url"))
                .replace("sshPort: 22\n", &format!("sshPort: {}\n", cluster.fact("sshPort"))),
            None => text.to_owned(),
        };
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

    /// Its folder and its exported variables carry over to the next script, as in one terminal.
    fn shell(&mut self, script: &str) -> Ran {
        let note = self.home().join("folder");
        let mut bash = self.bash(&format!("trap 'pwd > \"$FOLDER_NOTE\"; export -p > ~/exports' EXIT\n{script}"));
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
        bash.envs(self.variables.iter().cloned());
        // The new home has no git configuration, and a commit needs a name and an address.
        bash.envs([("GIT_AUTHOR_NAME", "test"), ("GIT_COMMITTER_NAME", "test"), ("EMAIL", "test@example.test")]);
        bash.args(["-euo", "pipefail", "-c", &format!("exec 2>&1\n[ ! -e ~/exports ] || . ~/exports\n{script}")]);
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

fn is_guide(page: &Page) -> bool {
    page.name.starts_with("docs/guides/")
}

#[test]
fn every_guide_goes_as_it_is_written() {
    let guides: Vec<_> = Page::all().into_iter().filter(is_guide).collect();
    assert!(!guides.is_empty());
    for page in guides {
        for block in page.blocks.iter().filter(|block| block.mark.starts_with("not run")) {
            let may_skip = GUIDES_MAY_SKIP.iter().any(|start| block.text.starts_with(start));
            assert!(may_skip, "{}: a guide's blocks must run", block.place);
        }
        Reader::new().follow(&page);
    }
}

#[test]
fn every_other_example_works_or_is_marked() {
    for page in Page::all() {
        if is_guide(&page) || NOT_FOLLOWED.contains(&page.name.as_str()) {
            continue;
        }
        let mut reader = Reader::new();
        if page.blocks.iter().any(|block| block.mark.starts_with("run")) {
            reader.shell("wirebay init; wirebay update starter --yes").ok();
        }
        reader.follow(&page);
    }
}
