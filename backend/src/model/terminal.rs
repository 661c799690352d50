//! The text messages on a terminal's WebSocket.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use wirebay_library::Map;
use wirebay_runner::{Pty, WindowSize};

use crate::ErrorCode;

/// The client's first message. With neither `action` nor `command`, it asks for a login shell.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct TerminalRequest {
    /// An action that has `terminal: true`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub action: Option<String>,
    /// The action's args.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    #[schema(value_type = IndexMap<String, Value>)]
    pub args: Map,
    /// A line for the account's shell.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// Which of the instance's servers, if it has several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub server: Option<String>,
    /// Without one, the program is on pipes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pty: Option<Pty>,
}

/// From the client, after its request.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(crate) enum TerminalControl {
    Resize {
        size: WindowSize,
    },
    /// Standard input has ended.
    Eof,
    /// This many more bytes of output have been consumed.
    Ack {
        bytes: usize,
    },
}

/// From the server. `exited` and `failed` are its last message.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(crate) enum TerminalEvent {
    Opened,
    /// This many more bytes of input have been consumed.
    Ack {
        bytes: usize,
    },
    Exited {
        status: u8,
    },
    Failed {
        code: ErrorCode,
        detail: String,
    },
}

/// The first byte of a binary message from the server.
pub(crate) const STDOUT: u8 = 1;
pub(crate) const STDERR: u8 = 2;
