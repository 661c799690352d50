//! The WebSocket that carries a terminal.

use std::{
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

use axum::{
    Extension, Json,
    extract::{
        State, WebSocketUpgrade,
        ws::{Message, WebSocket, close_code, rejection::WebSocketUpgradeRejection},
    },
    response::Response,
};
use futures::{
    SinkExt, StreamExt,
    stream::{SplitSink, SplitStream},
};
use tokio::{
    sync::mpsc::{UnboundedReceiver, UnboundedSender},
    time::{Instant, interval_at, timeout},
};
use utoipa_axum::{router::OpenApiRouter, routes};
use wirebay_runner::{Terminal, TerminalInput, TerminalOutput};

use super::{
    App, READ_TIMEOUT,
    extract::{Name, Project, parse},
    watch::{PEER_TIMEOUT, close, not_a_handshake},
};
use crate::{
    Error, ErrorCode, ProjectOperator,
    model::{Caller, STDERR, STDOUT, TerminalControl, TerminalEvent},
    workspace::access::Authenticated,
};

/// How long the client has to take the last messages.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);

type Sink = SplitSink<WebSocket, Message>;
type Source = SplitStream<WebSocket>;

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(terminal)).routes(routes!(list_servers))
}

/// List the servers that a terminal on an instance can log in to
#[utoipa::path(get, path = "/projects/{project}/instances/{key}/servers", responses(
    (status = 200, description = "Their names, for `server` in a TerminalRequest.", body = Vec<String>),
    (status = 422, description = "It has no server, or is not deployed."),
))]
async fn list_servers(Project(project): Project, Name(key): Name<1>) -> Result<Json<Vec<String>>, Error> {
    project.server_names(&key).await.map(Json)
}

/// Open a terminal
///
/// A WebSocket. The client sends a TerminalRequest as text, and then TerminalControl as text and standard input as binary.
/// The server sends TerminalEvent as text, and output as binary: the byte 1 for stdout or 2 for stderr, then the data.
/// Each side may have 512 KiB of data that the other has not acknowledged. It closes with the code 1008 when the token
/// is revoked or the browser signs out.
#[utoipa::path(get, path = "/projects/{project}/instances/{key}/terminal", responses(
    (status = 101, description = "The socket is open."),
    (status = 400, description = "The request is not a WebSocket handshake."),
))]
async fn terminal(
    State(app): State<App>,
    Extension(authenticated): Extension<Authenticated>,
    Project(project): Project,
    Name(key): Name<1>,
    upgrade: Result<WebSocketUpgrade, WebSocketUpgradeRejection>,
) -> Result<Response, Error> {
    let upgrade = upgrade.map_err(not_a_handshake)?;
    let mut closing = app.closing.subscribe();
    let upgrade = upgrade.read_buffer_size(Terminal::CHUNK).max_frame_size(Terminal::WINDOW);
    Ok(upgrade.max_message_size(Terminal::WINDOW).on_upgrade(move |socket| async move {
        let (mut sink, mut source) = socket.split();
        let ended = |code, error_code, cause| (code, cause, Err(Error::new(error_code, cause)));
        let (code, reason, result) = tokio::select! {
            result = serve(&app, &authenticated.caller, &project, &key, (&mut sink, &mut source)) => {
                (close_code::NORMAL, "", result)
            }
            () = authenticated.revoked() => ended(close_code::POLICY, ErrorCode::Unauthorized, "the token was revoked"),
            () = authenticated.signed_out() => ended(close_code::POLICY, ErrorCode::Unauthorized, "the session has ended"),
            _ = closing.wait_for(|closing| *closing) => ended(close_code::AWAY, ErrorCode::Unavailable, "the server is stopping"),
        };
        let last = match result {
            Ok(status) => TerminalEvent::Exited { status },
            Err(Error { code, message, .. }) => TerminalEvent::Failed { code, detail: message },
        };
        let leave = async {
            sink.send(text(&last)).await?;
            sink.send(close(code, reason)).await
        };
        // Closing a socket that has unread input resets it, and the client would lose the output that is under way.
        let patience = if matches!(last, TerminalEvent::Exited { .. }) { PEER_TIMEOUT } else { CLOSE_TIMEOUT };
        let drain = async { while let Some(Ok(_)) = source.next().await {} };
        _ = timeout(patience, futures::future::join(leave, drain)).await;
    }))
}

fn text(event: &TerminalEvent) -> Message {
    Message::text(serde_json::json!(event).to_string())
}

fn client_gone() -> Error {
    Error::new(ErrorCode::Unavailable, "the client has gone")
}

/// Returns the exit status.
async fn serve(
    app: &App,
    caller: &Caller,
    project: &ProjectOperator,
    key: &str,
    (sink, source): (&mut Sink, &mut Source),
) -> Result<u8, Error> {
    let Ok(Some(Ok(Message::Text(request)))) = timeout(READ_TIMEOUT, source.next()).await else {
        return Err(Error::new(ErrorCode::BadRequest, "the first message must be a TerminalRequest, as text"));
    };
    let Terminal { input, output } =
        app.manager.start_terminal(caller, project, key, parse(request.as_bytes())?).await?;
    let unacknowledged = Unacknowledged::default();
    tokio::select! {
        error = receive(source, input, &unacknowledged, app.ping_every + PEER_TIMEOUT) => Err(error),
        ended = send(sink, output, &unacknowledged, app.ping_every) => ended,
    }
}

/// In bytes. A client that ignores the window must not make the server or a runner hold more than one.
#[derive(Default)]
struct Unacknowledged {
    input: AtomicUsize,
    output: AtomicUsize,
}

async fn receive(
    source: &mut Source,
    input: UnboundedSender<TerminalInput>,
    unacknowledged: &Unacknowledged,
    silence: Duration,
) -> Error {
    let mut has_ended = false;
    while let Ok(Some(Ok(message))) = timeout(silence, source.next()).await {
        let message = match message {
            Message::Binary(bytes) if !bytes.is_empty() => {
                if unacknowledged.input.fetch_add(bytes.len(), Relaxed) + bytes.len() > Terminal::WINDOW {
                    let cause = format!("more than {} bytes of input were sent with no `ack`", Terminal::WINDOW);
                    return Error::new(ErrorCode::TooLarge, cause);
                }
                TerminalInput::Stdin(bytes.into())
            }
            Message::Text(control) => match parse(control.as_bytes()) {
                Ok(TerminalControl::Resize { size }) => TerminalInput::Resize(size),
                Ok(TerminalControl::Eof) if std::mem::replace(&mut has_ended, true) => continue,
                Ok(TerminalControl::Eof) => TerminalInput::Eof,
                Ok(TerminalControl::Ack { bytes }) => {
                    let bytes = bytes.min(unacknowledged.output.load(Relaxed));
                    unacknowledged.output.fetch_sub(bytes, Relaxed);
                    TerminalInput::Ack(bytes)
                }
                Err(error) => return error,
            },
            Message::Close(_) => break,
            _ => continue,
        };
        _ = input.send(message);
    }
    client_gone()
}

async fn send(
    sink: &mut Sink,
    mut output: UnboundedReceiver<TerminalOutput>,
    unacknowledged: &Unacknowledged,
    ping_every: Duration,
) -> Result<u8, Error> {
    let mut pings = interval_at(Instant::now() + ping_every, ping_every);
    let data = |stream: u8, bytes: Vec<u8>| {
        unacknowledged.output.fetch_add(bytes.len(), Relaxed);
        Message::binary([&[stream], &bytes[..]].concat())
    };
    loop {
        let message = tokio::select! {
            _ = pings.tick() => Message::Ping(Default::default()),
            next = output.recv() => match next {
                Some(TerminalOutput::Opened) => text(&TerminalEvent::Opened),
                Some(TerminalOutput::Stdout(bytes)) => data(STDOUT, bytes),
                Some(TerminalOutput::Stderr(bytes)) => data(STDERR, bytes),
                Some(TerminalOutput::Ack(bytes)) => {
                    unacknowledged.input.fetch_sub(bytes, Relaxed);
                    text(&TerminalEvent::Ack { bytes })
                }
                Some(TerminalOutput::Exited(status)) => return Ok(status),
                Some(TerminalOutput::Failed(cause)) => return Err(Error::new(ErrorCode::Unavailable, cause)),
                None => return Err(Error::new(ErrorCode::Unavailable, "the terminal's runner has gone")),
            },
        };
        if !matches!(timeout(PEER_TIMEOUT, sink.send(message)).await, Ok(Ok(()))) {
            return Err(client_gone());
        }
    }
}
