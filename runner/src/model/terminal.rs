//! What a terminal runs, and the messages that pass between it and its client.
//!
//! Flow control is end to end: each side sends at most [`Terminal::WINDOW`] bytes that the other has not acknowledged.
//! So no hop between them has to stop reading, and none holds more than a window.

use serde::{Deserialize, Serialize};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use utoipa::ToSchema;
use wirebay_library::Value;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TerminalSpec {
    /// `None` runs it on the runner itself.
    pub server: Option<Value>,
    /// A map of variables, or null.
    pub env: Value,
    pub program: TerminalProgram,
    /// `None` connects the program to pipes.
    pub pty: Option<Pty>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TerminalProgram {
    LoginShell,
    /// A line for the account's own shell.
    Command(String),
    /// For `sh`.
    Script(String),
}

/// A pseudo-terminal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Pty {
    /// The value of `TERM`.
    pub term: String,
    pub size: WindowSize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct WindowSize {
    pub cols: u16,
    pub rows: u16,
}

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TerminalInput {
    Stdin(#[serde(with = "as_base64")] Vec<u8>),
    Eof,
    Resize(WindowSize),
    /// This many more bytes of output have been consumed.
    Ack(usize),
}

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TerminalOutput {
    /// The first message, unless that is `Failed`.
    Opened,
    Stdout(#[serde(with = "as_base64")] Vec<u8>),
    Stderr(#[serde(with = "as_base64")] Vec<u8>),
    /// This many more bytes of input have been consumed.
    Ack(usize),
    /// The last message: an exit status, or 128 plus a signal's number.
    Exited(u8),
    /// The last message.
    Failed(String),
}

/// The client's end of a terminal. Dropping `input` ends the terminal, and what it runs.
pub struct Terminal {
    pub input: UnboundedSender<TerminalInput>,
    pub output: UnboundedReceiver<TerminalOutput>,
}

/// The end that the program is on.
pub struct TerminalPeer {
    pub input: UnboundedReceiver<TerminalInput>,
    pub output: UnboundedSender<TerminalOutput>,
}

impl Terminal {
    pub const WINDOW: usize = 512 << 10;
    /// The most bytes in one message.
    pub const CHUNK: usize = 32 << 10;

    pub fn pair() -> (Terminal, TerminalPeer) {
        let (input, output) = (unbounded_channel(), unbounded_channel());
        (Terminal { input: input.0, output: output.1 }, TerminalPeer { input: input.1, output: output.0 })
    }
}

/// Gathers consumed bytes into few acknowledgements, so that a keystroke costs one message each way.
#[derive(Default)]
pub struct Consumed(usize);

impl Consumed {
    /// Returns how many bytes to acknowledge, once that is due.
    pub fn add(&mut self, bytes: usize) -> Option<usize> {
        self.0 += bytes;
        (self.0 >= Terminal::WINDOW / 8).then(|| std::mem::take(&mut self.0))
    }
}

/// The bytes that a sender may still send.
pub struct SendWindow(tokio::sync::Semaphore);

impl Default for SendWindow {
    fn default() -> SendWindow {
        SendWindow(tokio::sync::Semaphore::new(Terminal::WINDOW))
    }
}

impl SendWindow {
    /// Waits for room for one message of at most [`Terminal::CHUNK`] bytes.
    pub async fn reserve(&self, bytes: usize) {
        self.0.acquire_many(bytes as u32).await.expect("the semaphore is never closed").forget();
    }

    /// An acknowledgement of bytes that were never sent counts for nothing.
    pub fn acknowledge(&self, bytes: usize) {
        self.0.add_permits(bytes.min(Terminal::WINDOW.saturating_sub(self.0.available_permits())));
    }
}

mod as_base64 {
    use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub(super) fn serialize<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&STANDARD_NO_PAD.encode(bytes))
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
        STANDARD_NO_PAD.decode(String::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}
