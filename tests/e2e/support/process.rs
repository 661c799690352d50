//! A command that is running, or has run.

use std::{
    fs,
    io::Write,
    process::{Child, Command, Stdio},
};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

use super::poll;

/// Gives a command that wraps `inner` its variables and its folder.
pub(crate) fn with_environment_of(inner: &Command, mut outer: Command) -> Command {
    for (name, value) in inner.get_envs() {
        match value {
            Some(value) => outer.env(name, value),
            None => outer.env_remove(name),
        };
    }
    outer.current_dir(inner.get_current_dir().unwrap());
    outer
}

/// Killed when it is dropped. Its output goes to files, so it never waits for a reader.
pub(crate) struct Process {
    child: Child,
    files: TempDir,
    /// How much it had printed at the last reply.
    answered: usize,
}

impl Process {
    pub(crate) fn start(command: Command, input: &str) -> Process {
        let mut process = Process::spawn(command);
        // A command that is refused may end without reading.
        _ = process.child.stdin.take().unwrap().write_all(input.as_bytes());
        process
    }

    /// Runs `command` on a pseudo-terminal, which util-linux's `script` makes. All that it shows is in `stdout`.
    pub(crate) fn on_terminal(command: &Command) -> Process {
        let words = [command.get_program()].into_iter().chain(command.get_args());
        let words: Vec<_> = words.map(|word| format!("'{}'", word.to_str().unwrap().replace('\'', r"'\''"))).collect();
        let mut script = Command::new("script");
        script.args(["--quiet", "--return", "--command", &format!("exec {}", words.join(" ")), "/dev/null"]);
        let mut script = with_environment_of(command, script);
        script.envs([("SHELL", "/bin/sh"), ("TERM", "xterm"), ("NO_COLOR", "1")]);
        Process::spawn(script)
    }

    /// Waits for `prompt` to show after the last reply, then types `keys` on the terminal.
    #[track_caller]
    pub(crate) fn reply(&mut self, prompt: &str, keys: &str) {
        self.wait_to_print_from(self.answered, prompt);
        self.answered = self.stdout().len();
        self.child.stdin.as_mut().unwrap().write_all(keys.as_bytes()).unwrap();
    }

    fn spawn(mut command: Command) -> Process {
        let files = TempDir::new().unwrap();
        let [stdout, stderr] = ["stdout", "stderr"].map(|name| files.path().join(name));
        command.stdin(Stdio::piped());
        command.stdout(fs::File::create(stdout).unwrap()).stderr(fs::File::create(stderr).unwrap());
        Process { child: command.spawn().unwrap(), files, answered: 0 }
    }

    pub(crate) fn stdout(&self) -> String {
        self.output("stdout")
    }

    pub(crate) fn stderr(&self) -> String {
        self.output("stderr")
    }

    fn output(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.files.path().join(name)).unwrap()).into_owned()
    }

    pub(crate) fn id(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    pub(crate) fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill_process(self.id(), signal).unwrap();
    }

    /// Waits until `text` has been printed, on either stream.
    #[track_caller]
    pub(crate) fn wait_to_print(&mut self, text: &str) {
        self.wait_to_print_from(0, text);
    }

    #[track_caller]
    fn wait_to_print_from(&mut self, start: usize, text: &str) {
        let printed = poll(|| {
            let ended = self.child.try_wait().unwrap().is_some();
            let printed =
                self.stdout().get(start..).is_some_and(|it| it.contains(text)) || self.stderr().contains(text);
            (printed || ended).then_some(printed)
        });
        assert_eq!(printed, Some(true), "{text:?} was never printed:\n{}{}", self.stdout(), self.stderr());
    }

    #[track_caller]
    pub(crate) fn wait(&mut self) -> Ran {
        let status = poll(|| self.child.try_wait().unwrap());
        let (stdout, stderr) = (self.stdout(), self.stderr());
        let Some(status) = status else { panic!("the command never ended:\n{stdout}{stderr}") };
        Ran { code: status.code(), stdout, stderr }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
        if std::thread::panicking() {
            eprint!("{}", self.stderr());
        }
    }
}

#[derive(Debug)]
pub(crate) struct Ran {
    /// None if a signal ended it.
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Ran {
    #[track_caller]
    pub(crate) fn ok(self) -> Ran {
        self.exits(0)
    }

    #[track_caller]
    pub(crate) fn exits(self, code: i32) -> Ran {
        assert_eq!(self.code, Some(code), "\n{}{}", self.stdout, self.stderr);
        self
    }

    /// Standard output, which must be one JSON document and nothing else.
    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        let Ok(json) = serde_json::from_str(&self.stdout) else { panic!("not one JSON document: {self:?}") };
        json
    }
}
