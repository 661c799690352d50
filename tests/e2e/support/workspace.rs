//! A workspace in a temporary folder, with an identity of its own.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use tempfile::TempDir;

use super::{Process, Ran, Server};

pub(crate) struct Workspace {
    home: TempDir,
    variables: Vec<(String, String)>,
}

impl Workspace {
    pub(crate) fn empty() -> Workspace {
        let workspace = Workspace { home: TempDir::new().unwrap(), variables: Vec::new() };
        fs::create_dir(workspace.path("")).unwrap();
        workspace
    }

    /// A copy of `tests/workspaces/lab`, whose one project is `diamond`.
    pub(crate) fn lab() -> Workspace {
        Workspace::copy_of("tests/workspaces/lab")
    }

    /// `folder` starts at the top of the repository.
    pub(crate) fn copy_of(folder: &str) -> Workspace {
        let workspace = Workspace::empty();
        copy(&Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(folder), &workspace.path(""));
        workspace
    }

    /// Gives it the provider plugins that `tests/with-tools` installs.
    pub(crate) fn with_plugins(self) -> Workspace {
        let plugins = std::env::var("TEST_PLUGINS").expect("run this test through tests/run or tests/with-tools");
        self.with_env("WIREBAY_PLUGIN_DIRS", &plugins)
    }

    /// Sets a variable for every command from now on.
    pub(crate) fn with_env(mut self, name: &str, value: &str) -> Workspace {
        self.variables.push((name.to_owned(), value.to_owned()));
        self
    }

    pub(crate) fn path(&self, relative: &str) -> PathBuf {
        self.home.path().join("workspace").join(relative)
    }

    /// `$XDG_CONFIG_HOME`, which holds `wirebay/identity.txt`.
    pub(crate) fn config_home(&self) -> PathBuf {
        self.home.path().join("config")
    }

    /// `$XDG_CACHE_HOME`, which holds `wirebay/plugins`.
    pub(crate) fn cache_home(&self) -> PathBuf {
        self.home.path().join("cache")
    }

    /// Atomically, so that a server never reads half of it.
    pub(crate) fn write(&self, relative: &str, content: impl AsRef<[u8]>) {
        let (draft, path) = (self.home.path().join("draft"), self.path(relative));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&draft, content).unwrap();
        fs::rename(draft, path).unwrap();
    }

    /// Writes a blueprint whose instances are `lines`, such as `a: {type: lab.step}`.
    pub(crate) fn blueprint(&self, project: &str, lines: &[&str]) {
        let instances: String = lines.iter().map(|line| format!("  {line}\n")).collect();
        self.write(&format!("projects/{project}.yaml"), format!("version: 1\ninstances:\n{instances}"));
    }

    #[track_caller]
    pub(crate) fn read(&self, relative: &str) -> String {
        fs::read_to_string(self.path(relative)).expect(relative)
    }

    pub(crate) fn exists(&self, relative: &str) -> bool {
        self.path(relative).exists()
    }

    pub(crate) fn remove(&self, relative: &str) {
        fs::remove_file(self.path(relative)).expect(relative);
    }

    /// The `/proc` folders of those that work in the workspace or below it, as scripts, tools and their descendants do.
    pub(crate) fn processes(&self) -> Vec<PathBuf> {
        let workspace = self.path("").canonicalize().unwrap();
        let all = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
        all.filter(|process| fs::read_link(process.join("cwd")).is_ok_and(|cwd| cwd.starts_with(&workspace))).collect()
    }

    /// The writes that `lab.step` has made, as in `create top`.
    pub(crate) fn trace(&self) -> Vec<String> {
        fs::read_to_string(self.path("trace.log")).unwrap_or_default().lines().map(str::to_owned).collect()
    }

    /// The binary, with the words of `line` as its arguments. It runs outside the workspace, and is led there by `-C`.
    pub(crate) fn command(&self, line: &str) -> Command {
        // A long run can be given a copy, which no rebuild disturbs.
        let binary = std::env::var_os("E2E_BINARY").unwrap_or(env!("CARGO_BIN_EXE_wirebay").into());
        let mut command = Command::new(binary);
        for (name, _) in std::env::vars_os() {
            if ["WIREBAY_", "CLICOLOR", "NO_COLOR"].iter().any(|ours| name.to_string_lossy().starts_with(ours)) {
                command.env_remove(name);
            }
        }
        command.current_dir(self.home.path()).env("XDG_CONFIG_HOME", self.config_home());
        command.env("WIREBAY_PLUGIN_DOWNLOADS", "off").env("XDG_CACHE_HOME", self.cache_home());
        command.envs(self.variables.iter().cloned()).args(["-C", "workspace"]).args(line.split_whitespace());
        command
    }

    /// Runs a command to its end, with no terminal.
    #[track_caller]
    pub(crate) fn run(&self, line: &str) -> Ran {
        self.start(line).wait()
    }

    #[track_caller]
    pub(crate) fn run_with_input(&self, line: &str, input: &str) -> Ran {
        Process::start(self.command(line), input).wait()
    }

    pub(crate) fn start(&self, line: &str) -> Process {
        Process::start(self.command(line), "")
    }

    pub(crate) fn start_on_terminal(&self, line: &str) -> Process {
        Process::on_terminal(&self.command(line))
    }

    /// A server on a free port.
    #[track_caller]
    pub(crate) fn serve(&self) -> Server {
        Server::start(self, "127.0.0.1:0")
    }
}

fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        match entry.file_type().unwrap().is_dir() {
            true => copy(&entry.path(), &to.join(entry.file_name())),
            false => _ = fs::copy(entry.path(), to.join(entry.file_name())).unwrap(),
        }
    }
}

/// Every file below `folder`, with its content.
pub(crate) fn files(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let (mut files, mut paths) = (BTreeMap::new(), vec![folder.to_owned()]);
    while let Some(path) = paths.pop() {
        match fs::read_dir(&path) {
            Ok(_) if path.is_symlink() => {}
            Ok(entries) => paths.extend(entries.map(|entry| entry.unwrap().path())),
            Err(_) => files.extend(fs::read(&path).map(|content| (path, content))),
        }
    }
    files
}
