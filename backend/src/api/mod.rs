//! The HTTP API, the WebSocket and the canvas, served over an [`OperatorManager`].

mod address;
mod auth;
mod backup;
mod canvas;
mod checkout;
mod connections;
pub(crate) mod document;
mod editor;
mod edits;
mod environments;
mod extract;
mod frame_cache;
mod guard;
mod health;
mod health_and_metrics;
mod instances;
mod library;
mod markdown;
mod moves;
mod operations;
mod plugins;
mod problem;
mod projects;
mod route_rules;
mod runners;
mod sharing;
mod terminal;
mod tokens;
mod watch;

use crate::util::urls::escaped;
use std::{net::SocketAddr, sync::Arc, time::Duration};

pub(crate) use address::Address;
use axum::{
    Extension, Router,
    extract::{OriginalUri, Request},
    http::Method,
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::get,
};
pub(crate) use connections::READ_TIMEOUT;
pub(crate) use document::document;
pub(crate) use extract::MAX_BODY;
pub(crate) use problem::ProblemDocument;
use tokio::{net::TcpListener, task::JoinSet};
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{Error, ErrorCode, OperatorManager, Settings, workspace::access::Authenticated};

pub(crate) const PREFIX: &str = "/api/v1";

/// How long open connections get to finish once the server has been told to stop.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(3);

/// The state that all routes share.
#[derive(Clone)]
struct App {
    manager: OperatorManager,
    /// Each open connection holds a receiver, so the server can both tell them to close and wait until they have.
    closing: tokio::sync::watch::Sender<bool>,
    /// How often an idle WebSocket is pinged.
    ping_every: Duration,
    refresh: Arc<crate::settings::Schedule>,
    frame_texts: Arc<frame_cache::FrameTexts>,
}

impl App {
    fn new(manager: OperatorManager, settings: &Settings) -> App {
        App {
            manager,
            closing: tokio::sync::watch::Sender::new(false),
            ping_every: settings.team.ping_every,
            refresh: Arc::new(settings.team.refresh.clone()),
            frame_texts: Arc::default(),
        }
    }
}

/// A workspace's one server. While it exists, `server.json` leads commands to it.
pub struct Server {
    listener: TcpListener,
    socket: SocketAddr,
    app: App,
    authenticator: Arc<auth::Authenticator>,
    link: String,
    claim: address::ServerLock,
}

impl Server {
    /// Listens on `listen`, such as `127.0.0.1:7310`. Fails if the workspace already has a server.
    pub async fn bind(manager: OperatorManager, settings: &Settings, listen: &str) -> Result<Server, Error> {
        if settings.named_token().is_some() {
            let message = "WIREBAY_TOKEN is a named token, which as the server's own could do everything; unset it";
            return Err(Error::new(ErrorCode::Settings, message));
        }
        let mut claim = address::ServerLock::take(settings)?;
        let cannot_listen = |error: std::io::Error| {
            let advice = match error.kind() {
                std::io::ErrorKind::AddrInUse => "the port is in use; choose another with --listen".to_owned(),
                std::io::ErrorKind::InvalidInput => "an address is HOST:PORT, such as 127.0.0.1:7310".to_owned(),
                _ => error.to_string(),
            };
            Error::new(ErrorCode::Unavailable, format!("cannot listen on {listen}: {advice}"))
        };
        let listener = TcpListener::bind(listen).await.map_err(cannot_listen)?;
        let socket = listener.local_addr().map_err(cannot_listen)?;
        let token = settings.token.clone().map_or_else(|| claim.persistent_token(), Ok)?;
        let url = address::local_url(socket);
        let base = settings.public_url.as_ref().map_or(url.as_str(), url::Url::as_str).trim_end_matches('/');
        let link = format!("{base}/?token={}", escaped(&token));
        let authenticator = Arc::new(auth::Authenticator::new(&token, socket.port(), settings, manager.access()));
        claim.publish(&Address { url, token })?;
        Ok(Server { listener, socket, app: App::new(manager, settings), authenticator, link, claim })
    }

    pub fn local_addr(&self) -> SocketAddr {
        self.socket
    }

    /// Opens the canvas, signed in. It holds the token.
    pub fn sign_in_link(&self) -> &str {
        &self.link
    }

    /// Serves until `stop` ends. Await [`OperatorManager::shutdown`] inside it, so that watchers see operations end.
    pub async fn run(self, stop: impl Future<Output = ()>) {
        let closing = self.app.closing.clone();
        let (gateway, job_ledger) =
            (self.app.manager.services().runner_gateway.clone(), Arc::new(self.app.manager.clone()));
        let _forwarded = JoinSet::from_iter([async move { gateway.serve_forwarded(job_ledger).await }]);
        tokio::spawn(connections::serve(self.listener, router(self.app, self.authenticator), closing.subscribe()));
        stop.await;
        drop(self.claim);
        closing.send_replace(true);
        _ = tokio::time::timeout(SHUTDOWN_GRACE, closing.closed()).await;
    }
}

/// The routes that need no sign-in.
fn open_routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(health_and_metrics::health))
        .routes(routes!(document::openapi))
        .routes(routes!(auth::sign_in, auth::sign_out))
}

fn guarded_routes() -> OpenApiRouter<App> {
    projects::routes()
        .merge(instances::routes())
        .merge(health::routes())
        .merge(moves::routes())
        .merge(operations::routes())
        .merge(checkout::routes())
        .merge(markdown::routes())
        .merge(backup::routes())
        .merge(library::routes())
        .merge(plugins::routes())
        .merge(terminal::routes())
        .merge(tokens::routes())
        .merge(runners::routes())
        .merge(sharing::routes())
        .routes(routes!(health_and_metrics::metrics))
        .routes(routes!(watch::watch))
}

/// The API's routes with no sign-in and no socket, for a command that does the work itself.
pub(crate) fn in_process(manager: OperatorManager, settings: &Settings) -> Router {
    let app = App::new(manager, settings);
    let user = Authenticated::local_user(settings);
    let routes = authorized_routes(&app).layer(Extension(user.caller.clone())).layer(Extension(user));
    Router::new().nest(PREFIX, routes).fallback(no_route).with_state(app)
}

/// These routes need a `Caller` and an [`Authenticated`] in the request's extensions.
fn authorized_routes(app: &App) -> Router<App> {
    Router::from(guarded_routes()).route_layer(middleware::from_fn_with_state(app.clone(), guard::authorize))
}

fn router(app: App, authenticator: Arc<auth::Authenticator>) -> Router {
    let guarded = authorized_routes(&app)
        .route_layer(middleware::from_fn(health_and_metrics::log))
        .method_not_allowed_fallback(wrong_method)
        .fallback(no_route)
        .layer(middleware::from_fn(auth::require_sign_in));
    Router::new()
        .nest(PREFIX, guarded.merge(open_routes()))
        .route("/healthz", get(health_and_metrics::health))
        .method_not_allowed_fallback(wrong_method)
        .fallback(canvas::serve)
        .layer(middleware::from_fn(finish_writes))
        .layer(middleware::from_fn(auth::check_host))
        .layer(Extension(authenticator))
        .layer(middleware::map_response(canvas::protect))
        .layer(middleware::from_fn_with_state(app.clone(), health_and_metrics::count))
        .with_state(app)
}

/// A client that hangs up drops its handler. A write runs in a task of its own, so that it is never left half done.
async fn finish_writes(request: Request, next: Next) -> Response {
    if request.method().is_safe() {
        return next.run(request).await;
    }
    tokio::spawn(next.run(request)).await.unwrap_or_else(|_| {
        Error::new(ErrorCode::Unavailable, "the server could not finish the request; see its output").into_response()
    })
}

async fn no_route(OriginalUri(uri): OriginalUri) -> Error {
    Error::new(ErrorCode::NotFound, format!("there is no route {}; {PREFIX}/openapi.json lists them", uri.path()))
}

async fn wrong_method(method: Method, OriginalUri(uri): OriginalUri) -> Error {
    Error::new(ErrorCode::MethodNotAllowed, format!("{} does not take {method}", uri.path()))
}
