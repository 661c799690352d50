//! The `ssh` command, and terminal actions: this process's standard streams, connected to a terminal.

use std::io::{self, IsTerminal};

use clap::Args;
use rustix::termios::{self, OptionalActions, Termios};
use serde_json::json;
use tokio::{
    io::{AsyncReadExt, AsyncWrite, AsyncWriteExt},
    signal::unix::{SignalKind, signal},
    sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel},
};
use wirebay_runner::{Consumed, Pty, SendWindow, Terminal, TerminalInput, TerminalOutput, WindowSize};

use super::{Exit, Session, args::InstanceArgs, output::Format, signals::Signals};
use crate::{Error, ErrorCode, model::TerminalRequest};

/// The exit statuses of a terminal that ends before its command, as a shell and OpenSSH give them.
const INTERRUPTED: u8 = 130;
const BROKEN_PIPE: u8 = 141;
const CUT_OFF: u8 = 255;

#[derive(Args)]
pub(super) struct SshArgs {
    #[command(flatten)]
    instance: InstanceArgs,
    /// Which server, if the instance has several
    #[arg(long, value_name = "NAME")]
    server: Option<String>,
    /// A program and its arguments, or one line for the server's shell; a login shell by default
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<String>,
}

impl Session<'_> {
    pub(super) async fn ssh(&self, SshArgs { instance, server, command }: SshArgs) -> Result<Exit, Error> {
        let command = match &command[..] {
            [] => None,
            [line] => Some(line.clone()),
            words => Some(words.iter().map(|word| wirebay_runner::quote(word)).collect::<Vec<_>>().join(" ")),
        };
        let request = TerminalRequest { command, server, ..TerminalRequest::default() };
        self.terminal(&instance.project.project, &instance.key, request).await.map(Exit::Status)
    }

    /// Returns the exit status. An error means that nothing was started.
    pub(super) async fn terminal(&self, project: &str, key: &str, request: TerminalRequest) -> Result<u8, Error> {
        let is_interactive = io::stdin().is_terminal() && io::stdout().is_terminal() && self.out.format == Format::Text;
        let term = std::env::var("TERM").ok().filter(|term| !term.is_empty()).unwrap_or_else(|| "xterm".to_owned());
        let request = TerminalRequest { pty: is_interactive.then(|| Pty { term, size: window_size() }), ..request };
        let mut signals = Signals::listen();
        let terminal = signals.guard(self.client.terminal(&self.settings, project, key, request)).await?;
        let raw_mode = is_interactive.then(RawMode::enter);
        let ended = tokio::select! {
            () = signals.next() => Ok(INTERRUPTED),
            ended = attach(terminal, is_interactive, self.out.format) => ended,
        };
        drop(raw_mode);
        Ok(match ended {
            Ok(status) => {
                self.out.document(&json!({"status": status}));
                status
            }
            Err(cause) => {
                self.out.error(Error::new(ErrorCode::Unavailable, cause));
                CUT_OFF
            }
        })
    }
}

async fn attach(Terminal { input, mut output }: Terminal, is_interactive: bool, format: Format) -> Result<u8, String> {
    let (window, (printer, to_print)) = (SendWindow::default(), unbounded_channel());
    // Input goes on while the reader of the output is slow, and the other way round.
    let sort = async {
        while let Some(message) = output.recv().await {
            match message {
                TerminalOutput::Ack(bytes) => window.acknowledge(bytes),
                other => _ = printer.send(other),
            }
        }
        drop(printer);
    };
    let chores = async {
        tokio::join!(sort, send_stdin(&input, &window), async {
            if is_interactive {
                send_window_sizes(&input).await;
            }
        });
        std::future::pending().await
    };
    tokio::select! {
        ended = print(to_print, &input, format) => ended,
        never = chores => never,
    }
}

async fn send_stdin(input: &UnboundedSender<TerminalInput>, window: &SendWindow) {
    let (mut stdin, mut buffer) = (tokio::io::stdin(), vec![0; Terminal::CHUNK]);
    while let Ok(length @ 1..) = stdin.read(&mut buffer).await {
        window.reserve(length).await;
        _ = input.send(TerminalInput::Stdin(buffer[..length].to_vec()));
    }
    _ = input.send(TerminalInput::Eof);
}

async fn send_window_sizes(input: &UnboundedSender<TerminalInput>) {
    let Ok(mut changes) = signal(SignalKind::window_change()) else { return };
    // The first is for a change during the login.
    while input.send(TerminalInput::Resize(window_size())).is_ok() && changes.recv().await.is_some() {}
}

async fn print(
    mut output: UnboundedReceiver<TerminalOutput>,
    input: &UnboundedSender<TerminalInput>,
    format: Format,
) -> Result<u8, String> {
    let (mut stdout, mut stderr, mut consumed) = (tokio::io::stdout(), tokio::io::stderr(), Consumed::default());
    loop {
        let (stream, bytes): (&mut (dyn AsyncWrite + Unpin), _) = match output.recv().await {
            Some(TerminalOutput::Stdout(bytes)) if format == Format::Text => (&mut stdout, bytes),
            Some(TerminalOutput::Stdout(bytes) | TerminalOutput::Stderr(bytes)) => (&mut stderr, bytes),
            Some(TerminalOutput::Opened | TerminalOutput::Ack(_)) => continue,
            Some(TerminalOutput::Exited(status)) => return Ok(status),
            Some(TerminalOutput::Failed(cause)) => return Err(cause),
            None => return Err("the terminal has ended with no exit status".to_owned()),
        };
        let written = async {
            stream.write_all(&bytes).await?;
            stream.flush().await
        };
        match written.await {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => return Ok(BROKEN_PIPE),
            Err(error) => return Err(format!("cannot write the output: {error}")),
            Ok(()) => {}
        }
        if let Some(due) = consumed.add(bytes.len()) {
            _ = input.send(TerminalInput::Ack(due));
        }
    }
}

fn window_size() -> WindowSize {
    let size = termios::tcgetwinsize(io::stdin()).ok().filter(|size| size.ws_col > 0 && size.ws_row > 0);
    size.map_or(WindowSize { cols: 80, rows: 24 }, |size| WindowSize { cols: size.ws_col, rows: size.ws_row })
}

/// Passes every key on, Ctrl-C too, until it is dropped.
struct RawMode(Termios);

impl RawMode {
    fn enter() -> Option<RawMode> {
        let before = termios::tcgetattr(io::stdin()).ok()?;
        let mut raw = before.clone();
        raw.make_raw();
        termios::tcsetattr(io::stdin(), OptionalActions::Now, &raw).ok()?;
        Some(RawMode(before))
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        _ = termios::tcsetattr(io::stdin(), OptionalActions::Now, &self.0);
    }
}
