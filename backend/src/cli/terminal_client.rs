//! Opens a terminal: over a server's WebSocket, or in this process.

use futures::{SinkExt, StreamExt};
use serde_json::json;
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::Message;
use wirebay_runner::{Terminal, TerminalInput, TerminalOutput, TerminalPeer};

use super::{
    client::{Client, Route},
    remote::{SOCKET_TIMEOUT, Socket},
};
use crate::{
    Error, ErrorCode, Settings,
    model::{STDERR, STDOUT, TerminalControl, TerminalEvent, TerminalRequest},
    workspace::access::Authenticated,
};

const LOST: &str = "the connection to the server was lost";

impl Client {
    /// Returns once the program has started. If the secrets are locked, asks for the passphrase and tries again.
    pub(super) async fn terminal(
        &self,
        settings: &Settings,
        project: &str,
        key: &str,
        request: TerminalRequest,
    ) -> Result<Terminal, Error> {
        match self.open_terminal(settings, project, key, request.clone()).await {
            Err(error) if error.code == ErrorCode::Locked => {
                self.unlock(error).await?;
                self.open_terminal(settings, project, key, request).await
            }
            opened => opened,
        }
    }

    async fn open_terminal(
        &self,
        settings: &Settings,
        project: &str,
        key: &str,
        request: TerminalRequest,
    ) -> Result<Terminal, Error> {
        match self {
            Client::Local { manager, .. } => {
                manager.finish_move_of(project, |_| true).await?;
                let (caller, project) = (Authenticated::local_user(settings).caller, manager.project(project).await?);
                let mut terminal = manager.start_terminal(&caller, &project, key, request).await?;
                match terminal.output.recv().await {
                    Some(TerminalOutput::Failed(cause)) => Err(Error::new(ErrorCode::Unavailable, cause)),
                    _ => Ok(terminal),
                }
            }
            Client::Remote(remote) => {
                let mut socket = remote.socket(&Route::of(project, &["instances", key, "terminal"]).0).await?;
                _ = socket.send(Message::text(json!(request).to_string())).await;
                until_opened(&mut socket).await?;
                let (terminal, peer) = Terminal::pair();
                tokio::spawn(carry(socket, peer));
                Ok(terminal)
            }
        }
    }
}

async fn until_opened(socket: &mut Socket) -> Result<(), Error> {
    while let Ok(Some(Ok(message))) = timeout(SOCKET_TIMEOUT, socket.next()).await {
        let Message::Text(text) = message else { continue };
        match serde_json::from_str(&text) {
            Ok(TerminalEvent::Opened) => return Ok(()),
            Ok(TerminalEvent::Failed { code, detail }) => return Err(Error::new(code, detail)),
            _ => break,
        }
    }
    Err(Error::new(ErrorCode::Unavailable, LOST))
}

async fn carry(socket: Socket, TerminalPeer { mut input, output }: TerminalPeer) {
    let (mut sink, mut source) = socket.split();
    let outgoing = async {
        while let Some(input) = input.recv().await {
            // After a failed send, what the server said last can still be read.
            _ = sink.send(encode(input)).await;
        }
    };
    let incoming = async {
        while let Ok(Some(Ok(message))) = timeout(SOCKET_TIMEOUT, source.next()).await {
            decode(message).into_iter().for_each(|message| _ = output.send(message));
        }
        _ = output.send(TerminalOutput::Failed(LOST.to_owned()));
    };
    tokio::select! {
        () = outgoing => {}
        () = incoming => {}
    }
}

fn encode(input: TerminalInput) -> Message {
    let control = match input {
        TerminalInput::Stdin(bytes) => return Message::binary(bytes),
        TerminalInput::Eof => TerminalControl::Eof,
        TerminalInput::Resize(size) => TerminalControl::Resize { size },
        TerminalInput::Ack(bytes) => TerminalControl::Ack { bytes },
    };
    Message::text(json!(control).to_string())
}

fn decode(message: Message) -> Option<TerminalOutput> {
    match message {
        Message::Binary(bytes) => match bytes.split_first()? {
            (&STDOUT, data) => Some(TerminalOutput::Stdout(data.to_vec())),
            (&STDERR, data) => Some(TerminalOutput::Stderr(data.to_vec())),
            _ => None,
        },
        Message::Text(text) => Some(match serde_json::from_str(&text).ok()? {
            TerminalEvent::Opened => TerminalOutput::Opened,
            TerminalEvent::Ack { bytes } => TerminalOutput::Ack(bytes),
            TerminalEvent::Exited { status } => TerminalOutput::Exited(status),
            TerminalEvent::Failed { detail, .. } => TerminalOutput::Failed(detail),
        }),
        _ => None,
    }
}
