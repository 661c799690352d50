//! Routes for remote runners.

use std::{sync::Arc, time::Duration};

use axum::{
    Extension, Json,
    extract::{
        State, WebSocketUpgrade,
        ws::{Message, WebSocket, rejection::WebSocketUpgradeRejection},
    },
    http::StatusCode,
    response::Response,
};
use futures::{SinkExt, StreamExt};
use serde::Deserialize;
use tokio::time::{interval, timeout};
use utoipa::IntoParams;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{
    App,
    extract::{Name, Params, Project},
};
use crate::{
    Error, ErrorCode,
    model::{Caller, Runner},
    ports::remote::Pipe,
    workspace::access::Authenticated,
};

/// A runner that does not answer a ping within this time is disconnected.
const PONG_TIMEOUT: Duration = Duration::from_secs(30);

/// A journal entry may hold a program's whole state.
const MAX_MESSAGE: usize = 1 << 30;

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(list_runners)).routes(routes!(connect_runner)).routes(routes!(release_instance))
}

/// List the runners that have connected to this server since it started
///
/// One that is kept to some projects is listed only to those who have a role on one of them.
#[utoipa::path(get, path = "/runners", responses((status = 200, description = "By name.", body = Vec<Runner>)))]
async fn list_runners(State(app): State<App>, Extension(caller): Extension<Caller>) -> Json<Vec<Runner>> {
    let mut runners = app.manager.services().runner_gateway.list();
    runners.retain(|runner| runner.projects.is_empty() || runner.projects.iter().any(|project| caller.sees(project)));
    runners.iter_mut().for_each(|runner| runner.projects.retain(|project| caller.sees(project)));
    Json(runners)
}

/// Stop waiting for the runner that blocks an instance
///
/// If none does, it gives up the old objects that wait to be deleted on its former servers and runners.
#[utoipa::path(post, path = "/projects/{project}/instances/{key}/release", responses(
    (status = 204, description = "Its open writes are in doubt, and a later report of them is discarded."),
    (status = 409, description = "An operation is running."),
    (status = 422, description = "No runner blocks it, and it has left nothing elsewhere."),
))]
async fn release_instance(Project(project): Project, Name(key): Name<1>) -> Result<StatusCode, Error> {
    project.release(&key).await.map(|()| StatusCode::NO_CONTENT)
}

#[derive(Deserialize, IntoParams, garde::Validate)]
#[into_params(parameter_in = Query)]
struct ConnectQuery {
    /// Which of several servers on one database the connection is for. The one that answers passes it on.
    #[garde(length(max = 100))]
    server: Option<String>,
}

/// Connect a runner
///
/// A WebSocket for `wirebay runner`, which a runner's token opens.
#[utoipa::path(get, path = "/runners/connect", params(ConnectQuery), responses(
    (status = 101, description = "The socket is open."),
    (status = 400, description = "The request is not a WebSocket handshake."),
))]
async fn connect_runner(
    State(app): State<App>,
    Extension(authenticated): Extension<Authenticated>,
    Params(query): Params<ConnectQuery>,
    upgrade: Result<WebSocketUpgrade, WebSocketUpgradeRejection>,
) -> Result<Response, Error> {
    let no_runner = || Error::new(ErrorCode::Forbidden, "only a runner's token opens this route");
    let grant = authenticated.caller.runner().ok_or_else(no_runner)?.clone();
    let upgrade = upgrade.map_err(|rejection| Error::new(ErrorCode::BadRequest, rejection.body_text()))?;
    let mut closing = app.closing.subscribe();
    Ok(upgrade.max_frame_size(MAX_MESSAGE).max_message_size(MAX_MESSAGE).on_upgrade(move |socket| async move {
        let (near, far) = Pipe::pair();
        let (services, job_ledger) = (app.manager.services(), Arc::new(app.manager.clone()));
        let served = services.runner_gateway.serve(&grant, query.server.as_deref(), near, job_ledger);
        tokio::select! {
            _ = futures::future::join(served, carry(socket, far, app.ping_every)) => {}
            () = authenticated.revoked() => {}
            _ = closing.wait_for(|closing| *closing) => {}
        }
    }))
}

async fn carry(socket: WebSocket, Pipe { sender, mut receiver }: Pipe, ping_every: Duration) {
    let (mut sink, mut source) = socket.split();
    let incoming = async {
        while let Ok(Some(Ok(message))) = timeout(ping_every + PONG_TIMEOUT, source.next()).await {
            if let Message::Text(text) = message {
                _ = sender.send(text.to_string());
            }
        }
    };
    let outgoing = async {
        let mut pings = interval(ping_every);
        loop {
            let message = tokio::select! {
                text = receiver.recv() => text.map(Message::text),
                _ = pings.tick() => Some(Message::Ping(Default::default())),
            };
            let Some(message) = message else { break };
            if sink.send(message).await.is_err() {
                return;
            }
        }
        _ = sink.close().await;
    };
    tokio::select! {
        () = incoming => {}
        () = outgoing => {}
    }
}
