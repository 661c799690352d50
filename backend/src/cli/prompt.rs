//! Asking the person at the terminal.
//!
//! A question may be answered elsewhere, or cancelled, while its prompt is open. So a prompt is a future that can be
//! dropped, which the blocking prompt libraries do not offer. The terminal's own line editing does the rest.

use std::{
    fs::File,
    io::{self, IsTerminal},
    os::fd::{AsFd, OwnedFd},
};

use console::style;
use rustix::termios::{self, LocalModes, OptionalActions, QueueSelector, Termios};
use tokio::net::unix::pipe;

use super::output::to_stderr;
use crate::{Error, ErrorCode};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Consent {
    Given,
    Ask,
}

impl Consent {
    pub(super) fn from_yes_flag(yes: bool) -> Consent {
        if yes { Consent::Given } else { Consent::Ask }
    }

    /// Fails unless `--yes` was given or the person says yes.
    pub(super) async fn require(self, question: &str) -> Result<(), Error> {
        if self == Consent::Given {
            return Ok(());
        }
        let terminal = Terminal::on_stdin().ok_or_else(no_terminal)?;
        match terminal.visible(&format!("{question} [y/N]")).await?.as_deref().and_then(yes_or_no) {
            Some(true) => Ok(()),
            _ => Err(Error::new(ErrorCode::Refused, "not confirmed; nothing was changed")),
        }
    }
}

pub(super) fn no_terminal() -> Error {
    Error::new(ErrorCode::Refused, "there is no terminal to ask on; pass --yes to go ahead without being asked")
}

pub(super) fn yes_or_no(text: &str) -> Option<bool> {
    match text.trim().to_lowercase().as_str() {
        "y" | "yes" => Some(true),
        "n" | "no" => Some(false),
        _ => None,
    }
}

pub(super) struct Terminal(OwnedFd);

impl Terminal {
    pub(super) fn on_stdin() -> Option<Terminal> {
        let stdin = io::stdin();
        stdin.is_terminal().then(|| stdin.as_fd().try_clone_to_owned().ok().map(Terminal))?
    }

    /// The terminal, even if standard input is a pipe that carries data.
    pub(super) fn controlling() -> Option<Terminal> {
        let controlling = || File::open("/dev/tty").ok().map(|file| Terminal(file.into()));
        Terminal::on_stdin().or_else(|| io::stderr().is_terminal().then(controlling)?)
    }

    /// Whether this process is the terminal's foreground job.
    fn is_ours(&self) -> bool {
        termios::tcgetpgrp(&self.0) == Ok(rustix::process::getpgrp())
    }

    /// A line, or `None` at Ctrl-D.
    pub(super) async fn visible(&self, prompt: &str) -> Result<Option<String>, Error> {
        self.read(prompt, LocalModes::empty()).await.map_err(cannot_read)
    }

    pub(super) async fn hidden(&self, prompt: &str) -> Result<Option<String>, Error> {
        self.read(prompt, LocalModes::ECHO).await.map_err(cannot_read)
    }

    /// Throws away what was typed and not read, so that neither the shell nor the next prompt takes it. True if there
    /// was any.
    pub(super) fn discard_input(&self) -> bool {
        let Ok(before) = termios::tcgetattr(&self.0) else { return false };
        // With line editing on, the last line of a paste would not count until it is ended.
        let mut modes = before.clone();
        modes.local_modes -= LocalModes::ICANON;
        _ = termios::tcsetattr(&self.0, OptionalActions::Now, &modes);
        let pending = rustix::io::ioctl_fionread(&self.0).is_ok_and(|bytes| bytes > 0);
        _ = termios::tcflush(&self.0, QueueSelector::IFlush);
        _ = termios::tcsetattr(&self.0, OptionalActions::Now, &before);
        pending
    }

    async fn read(&self, prompt: &str, without: LocalModes) -> io::Result<Option<String>> {
        let mut open = OpenPrompt { terminal: self, modes: termios::tcgetattr(&self.0)?, ended: false };
        let mut modes = open.modes.clone();
        modes.local_modes = (modes.local_modes | LocalModes::ICANON | LocalModes::ECHONL) - without;
        termios::tcsetattr(&self.0, OptionalActions::Now, &modes)?;
        to_stderr(&format!("{} ", style(prompt).bold().for_stderr()));
        let mut line = Vec::new();
        while line.last() != Some(&b'\n') {
            // The terminal is readable only once a line is whole, so the read does not block.
            pipe::Receiver::from_owned_fd_unchecked(self.0.try_clone()?)?.readable().await?;
            let mut buffer = [0; 4096];
            match rustix::io::read(&self.0, &mut buffer)? {
                0 => return Ok(None),
                length if length == buffer.len() => {
                    open.ended = true;
                    return Err(io::Error::other("the line is too long for a terminal; give it in a file or a pipe"));
                }
                length => line.extend_from_slice(&buffer[..length]),
            }
        }
        open.ended = true;
        line.pop();
        String::from_utf8(line).map(Some).map_err(|_| io::Error::other("the line is not UTF-8"))
    }
}

/// Turns the terminal's echo off until it is dropped. An echoed `^C` or newline would shift the live rows.
pub(super) struct EchoGuard(Terminal, Termios);

impl EchoGuard {
    pub(super) fn new() -> Option<EchoGuard> {
        // A job in the background is stopped if it touches the terminal's modes.
        let terminal = Terminal::on_stdin().filter(Terminal::is_ours)?;
        let before = termios::tcgetattr(&terminal.0).ok()?;
        let mut modes = before.clone();
        modes.local_modes -= LocalModes::ECHO;
        termios::tcsetattr(&terminal.0, OptionalActions::Now, &modes).ok()?;
        Some(EchoGuard(terminal, before))
    }
}

impl Drop for EchoGuard {
    fn drop(&mut self) {
        let EchoGuard(terminal, before) = self;
        if terminal.is_ours() {
            _ = termios::tcsetattr(&terminal.0, OptionalActions::Now, before);
        }
    }
}

/// Puts the terminal back, however the prompt ends.
struct OpenPrompt<'a> {
    terminal: &'a Terminal,
    modes: Termios,
    ended: bool,
}

impl Drop for OpenPrompt<'_> {
    fn drop(&mut self) {
        if !self.ended {
            self.terminal.discard_input();
            to_stderr("\n");
        }
        _ = termios::tcsetattr(&self.terminal.0, OptionalActions::Now, &self.modes);
    }
}

fn cannot_read(error: io::Error) -> Error {
    Error::new(ErrorCode::Invalid, format!("cannot read the answer: {error}"))
}
