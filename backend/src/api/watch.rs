//! The WebSocket that carries a project's frames.

use std::{pin::pin, sync::Arc, time::Duration};

use axum::{
    Extension,
    extract::{
        State, WebSocketUpgrade,
        ws::{CloseFrame, Message, WebSocket, close_code, rejection::WebSocketUpgradeRejection},
    },
    response::Response,
};
use futures::{
    SinkExt, StreamExt,
    stream::{BoxStream, SplitSink, SplitStream},
};
use tokio::{
    sync::{Notify, watch::Receiver},
    time::{Instant, interval_at, timeout},
};

use super::{App, extract::Project};
use crate::{Error, ErrorCode, model::Frame, workspace::access::Authenticated};

/// A peer that takes this long to answer a ping, or to take a frame, is dropped.
pub(super) const PEER_TIMEOUT: Duration = Duration::from_secs(60);

/// How long a stopping server waits for the last frames, since events are batched before they are sent.
const FINAL_FRAMES_WAIT: Duration = Duration::from_millis(300);

/// In bytes. Peers send only pings, pongs and a close.
const MAX_INCOMING: usize = 4096;

/// A browser can neither send nor see the protocol's own pings, so a page asks in text whether the server still answers.
const PING: &str = "ping";
const PONG: &str = "pong";

/// Watch a project
///
/// A WebSocket. Each text message is a Frame: first a snapshot, then frames whose `seq` rises by one. It closes with
/// the code 1008 when the token is revoked or the browser signs out. A peer that sends the text `ping` gets the text `pong`.
#[utoipa::path(get, path = "/projects/{project}/watch", responses(
    (status = 101, description = "The socket is open."),
    (status = 400, description = "The request is not a WebSocket handshake."),
))]
pub(super) async fn watch(
    State(app): State<App>,
    Extension(authenticated): Extension<Authenticated>,
    Project(project): Project,
    upgrade: Result<WebSocketUpgrade, WebSocketUpgradeRejection>,
) -> Result<Response, Error> {
    let upgrade = upgrade.map_err(not_a_handshake)?;
    let frames = project.watch().await?;
    let mut closing = app.closing.subscribe();
    let counted = app.manager.monitor().metrics.watcher();
    let upgrade = upgrade.read_buffer_size(MAX_INCOMING).max_frame_size(MAX_INCOMING).max_message_size(MAX_INCOMING);
    Ok(upgrade.on_upgrade(move |socket| async move {
        let _counted = counted;
        let (mut sink, source) = socket.split();
        let pinged = Notify::new();
        let close_frame = tokio::select! {
            () = send_frames(&mut sink, frames, &pinged, &mut closing, &app) => None,
            () = until_gone(source, &pinged, app.ping_every + PEER_TIMEOUT) => None,
            () = authenticated.revoked() => Some(close(close_code::POLICY, "the token was revoked")),
            () = authenticated.signed_out() => Some(close(close_code::POLICY, "the session has ended")),
        };
        let leave = async {
            if let Some(close_frame) = close_frame {
                sink.send(close_frame).await?;
            }
            sink.close().await
        };
        _ = timeout(Duration::from_secs(1), leave).await;
    }))
}

pub(super) fn not_a_handshake(rejection: WebSocketUpgradeRejection) -> Error {
    Error::new(ErrorCode::BadRequest, format!("this route is a WebSocket: {}", rejection.body_text()))
}

pub(super) fn close(code: u16, reason: &str) -> Message {
    Message::Close(Some(CloseFrame { code, reason: reason.into() }))
}

async fn send_frames(
    sink: &mut SplitSink<WebSocket, Message>,
    mut frames: BoxStream<'static, Arc<Frame>>,
    pinged: &Notify,
    closing: &mut Receiver<bool>,
    App { ping_every, frame_texts, .. }: &App,
) {
    let mut pings = interval_at(Instant::now() + *ping_every, *ping_every);
    let mut stopping = pin!(async {
        _ = closing.wait_for(|closing| *closing).await;
        tokio::time::sleep(FINAL_FRAMES_WAIT).await;
    });
    loop {
        let message = tokio::select! {
            // Frames come before the close, so that the end of a cancelled operation is still told.
            biased;
            _ = pings.tick() => Message::Ping(Default::default()),
            frame = frames.next() => match frame.map(|frame| frame_texts.of(&frame)) {
                Some(Ok(json)) => Message::text(json),
                Some(Err(_)) => close(close_code::ERROR, "a frame cannot be written"),
                None => close(close_code::NORMAL, "the project was deleted"),
            },
            () = &mut stopping => close(close_code::AWAY, "the server is stopping"),
            () = pinged.notified() => Message::text(PONG),
        };
        let last = matches!(message, Message::Close(_));
        if !matches!(timeout(PEER_TIMEOUT, sink.send(message)).await, Ok(Ok(()))) || last {
            return;
        }
    }
}

async fn until_gone(mut source: SplitStream<WebSocket>, pinged: &Notify, silence: Duration) {
    while let Ok(Some(Ok(message))) = timeout(silence, source.next()).await {
        match message {
            Message::Close(_) => return,
            Message::Text(text) if text.as_str() == PING => pinged.notify_one(),
            _ => {}
        }
    }
}
