//! Terminals: a shell, a command or a script, with a person or a pipe at its other end.

mod local;
pub(super) mod streams;

use tokio::sync::mpsc::UnboundedSender;
use wirebay_library::Value;

use self::streams::Streams;
use super::{
    builtin::command::lifecycle,
    common::settings::{Settings, failed},
    ssh::{self, shell::quote},
};
use crate::{Environment, ProviderError, Pty, Terminal, TerminalOutput, TerminalProgram, TerminalSpec};

/// Ctrl-C reaches the script's shell as well as its command. The script goes on if the command took it in its stride,
/// as a database's prompt does.
const ON_INTERRUPT: &str = "trap '[ $? = 0 ] || exit 130' INT";

/// What to start, wherever it runs.
pub(super) struct Launch<'a> {
    pub(super) program: &'a TerminalProgram,
    pub(super) env: Vec<(&'a str, &'a str)>,
    pub(super) pty: Option<&'a Pty>,
}

impl Launch<'_> {
    /// The program as a script for `sh`.
    pub(super) fn script(&self) -> String {
        match self.program {
            TerminalProgram::LoginShell => r#"exec "${SHELL:-/bin/sh}" -l"#.to_owned(),
            TerminalProgram::Command(line) => format!(r#"exec "${{SHELL:-/bin/sh}}" -c {}"#, quote(line)),
            TerminalProgram::Script(script) => format!("{ON_INTERRUPT}\neval {}", quote(script)),
        }
    }
}

impl TerminalSpec {
    /// Starts it in a task of its own.
    pub fn open(self, environment: Environment) -> Terminal {
        let (terminal, peer) = Terminal::pair();
        tokio::spawn(async move {
            let output = peer.output.clone();
            let (streams, client_gone) = streams::connect(peer);
            tokio::select! {
                () = client_gone => {}
                ended = self.run(&environment, streams) => finish(&output, ended),
            }
        });
        terminal
    }

    async fn run(&self, environment: &Environment, streams: Streams) -> Result<u8, ProviderError> {
        let given = if self.env.is_null() { Ok(Value::Null) } else { lifecycle::variables(&self.env) };
        let given = given.map_err(|must| failed(format!("`env` must be {must}")))?;
        let mut env = Vec::new();
        if let Some(variables) = given.as_map() {
            for name in variables.keys() {
                env.push((name.as_str(), variables.need_text(name)?));
            }
        }
        let launch = Launch { program: &self.program, env, pty: self.pty.as_ref() };
        match &self.server {
            Some(server) => ssh::terminal::run(server, &launch, environment, streams).await,
            None => {
                let ended = local::run(&launch, environment, streams).await;
                ended.map_err(|error| failed(format!("cannot run a terminal on the runner: {error}")))
            }
        }
    }
}

fn finish(output: &UnboundedSender<TerminalOutput>, ended: Result<u8, ProviderError>) {
    _ = output.send(ended.map_or_else(|error| TerminalOutput::Failed(error.to_string()), TerminalOutput::Exited));
}
