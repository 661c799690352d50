//! Child processes that never outlive the operation that started them.

mod memory_file;
mod output;
mod pty;
#[cfg(test)]
mod tests;
mod tree;

use std::{
    ffi::OsStr,
    io,
    path::Path,
    process::{ExitStatus, Stdio},
    time::Duration,
};
use std::{os::unix::fs::PermissionsExt, path::PathBuf};

use tokio::{
    io::AsyncWriteExt,
    process::{Child, ChildStderr, ChildStdin, ChildStdout, Command},
    time,
};

use self::output::Pipe;
pub(crate) use self::{
    memory_file::{Memory, folder_in_memory},
    output::STDOUT_LIMIT,
    pty::start_on_pty,
    tree::Family,
};
use crate::{Environment, Log};

pub(crate) const SHELL: &str = "/bin/sh";

/// Delays the program until the watchdog knows of it. If Wirebay dies first, the pipe closes and the program never
/// starts.
const START_GATE: &str = r#"read -r _ && exec "$@""#;

/// How long to read output after the program has exited, since a process that it left running may hold the pipes open.
const DRAIN_TIMEOUT: Duration = Duration::from_millis(200);

pub(crate) struct Process<'a> {
    /// The program and its arguments.
    pub(crate) command: &'a [&'a OsStr],
    pub(crate) environment: &'a Environment,
    /// Added to the environment's variables.
    pub(crate) env: &'a [(&'a str, &'a str)],
    pub(crate) dir: &'a Path,
    pub(crate) timeout: Option<Duration>,
    pub(crate) log: &'a Log,
    pub(crate) stdout: Stdout,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stdout {
    Logged,
    Secret,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    Exited(ExitStatus),
    TimedOut,
    Stopped,
}

#[derive(Debug)]
pub(crate) struct Finished {
    pub(crate) ending: Ending,
    /// The first [`STDOUT_LIMIT`] bytes.
    pub(crate) stdout: Vec<u8>,
    pub(crate) stdout_length: usize,
    /// With secrets masked.
    pub(crate) last_stderr_lines: Vec<String>,
}

/// An error message with a script's stderr. The last line comes first: it usually names the cause, and a card shows
/// little more.
pub(crate) fn quoting_stderr(failure: &str, stderr: &str) -> String {
    let lead = stderr.rsplit_once('\n').map(|(_, last)| format!("{}\n", last.trim())).unwrap_or_default();
    format!("{lead}{failure}{}{stderr}", if stderr.is_empty() { "" } else { ": " })
}

/// A program in a process group of its own, so a terminal's Ctrl-C does not reach it.
pub(crate) struct Spawned {
    pub(crate) child: Child,
    pub(crate) family: Family,
    pub(crate) stdin: ChildStdin,
    pub(crate) stdout: ChildStdout,
    pub(crate) stderr: ChildStderr,
}

impl Spawned {
    /// The program inherits no environment other than `variables`.
    pub(crate) async fn start(
        command: &[&OsStr],
        variables: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>,
        dir: &Path,
    ) -> io::Result<Spawned> {
        let mut child = Command::new(SHELL)
            .args(["-c", START_GATE, "sh"])
            .args(command)
            .env_clear()
            .envs(variables)
            .current_dir(dir)
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        let (Some(id), Some(mut stdin), Some(stdout), Some(stderr)) =
            (child.id(), child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(io::Error::other("the process has no pipes"));
        };
        let family = Family::watch(id)?;
        stdin.write_all(b"\n").await?;
        Ok(Spawned { child, family, stdin, stdout, stderr })
    }
}

impl Process<'_> {
    /// Kills the program and its descendants at the timeout, when `stop` resolves, when this future is dropped, and
    /// when Wirebay dies. If the program exits by itself, what it left running, such as a server, goes on.
    pub(crate) async fn run(self, stop: impl Future<Output = ()>) -> io::Result<Finished> {
        let spawned = self.start().await?;
        self.follow(spawned, stop).await
    }

    /// The first half of [`Process::run`]. After an error, the program has not run.
    pub(crate) async fn start(&self) -> io::Result<Spawned> {
        let inherited = self.environment.variables.iter().map(|(name, value)| (name.as_os_str(), value.as_os_str()));
        let variables = inherited.chain(self.env.iter().map(|(name, value)| (name.as_ref(), value.as_ref())));
        Spawned::start(self.command, variables, self.dir).await
    }

    pub(crate) async fn follow(self, spawned: Spawned, stop: impl Future<Output = ()>) -> io::Result<Finished> {
        let Spawned { mut child, family, stdin, stdout, stderr } = spawned;
        drop(stdin);

        let mut stdout = Pipe::new(stdout, (self.stdout == Stdout::Logged).then(|| self.log.stream()), STDOUT_LIMIT);
        let mut stderr = Pipe::new(stderr, Some(self.log.stream()), 0);
        let ending = {
            let pump = async {
                tokio::join!(stdout.pump(), stderr.pump());
                std::future::pending().await
            };
            tokio::select! {
                biased;
                status = child.wait() => Ending::Exited(status?),
                () = stop => Ending::Stopped,
                () = time::sleep(self.timeout.unwrap_or(Duration::MAX)) => Ending::TimedOut,
                never = pump => never,
            }
        };
        if matches!(ending, Ending::Exited(_)) {
            family.release();
        } else {
            drop(family);
        }
        let rest = async { tokio::join!(stdout.pump(), stderr.pump(), child.wait()) };
        time::timeout(DRAIN_TIMEOUT, rest).await.ok();
        let (stdout, stderr) = (stdout.close(), stderr.close());
        Ok(Finished { ending, stdout: stdout.kept, stdout_length: stdout.length, last_stderr_lines: stderr.last_lines })
    }
}

/// The executable that `name` stands for: a path from the workspace, or a name on the `PATH` that children get.
pub(crate) fn locate(environment: &Environment, name: &OsStr) -> Option<PathBuf> {
    let runs = |path: &PathBuf| path.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0);
    if name.as_encoded_bytes().contains(&b'/') {
        return Some(environment.workspace.join(name)).filter(runs);
    }
    let folders = std::env::split_paths(environment.variables.get(OsStr::new("PATH"))?);
    folders.map(|folder| environment.workspace.join(folder).join(name)).find(runs)
}
