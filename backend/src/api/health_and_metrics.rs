//! The health check, the metrics route, and a log line for each request.

use std::time::{Duration, Instant};

use axum::{
    Extension, Json,
    extract::{MatchedPath, RawPathParams, Request, State, rejection::RawPathParamsRejection},
    http::{StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Response},
};
use tokio::time::timeout;
use wirebay_library::is_id;

use super::App;
use crate::{Error, ErrorCode, OperatorManager, model::Caller, workspace::monitor::UnitCounts};

/// A probe or a scrape gets its answer even if the database hangs.
const DATABASE_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(serde::Serialize, utoipa::ToSchema)]
pub(super) struct Health {
    status: &'static str,
    version: &'static str,
}

/// Tell whether the server can work
#[utoipa::path(get, path = "/healthz", responses(
    (status = 200, description = "It can.", body = Health),
    (status = 503, description = "It is stopping, or its state cannot be reached."),
))]
pub(super) async fn health(State(app): State<App>) -> Result<Json<Health>, Error> {
    if app.manager.is_closing() {
        return Err(Error::new(ErrorCode::Unavailable, "the server is stopping"));
    }
    // Any project name will do: a state version is the cheapest thing to read.
    let cause = match timeout(DATABASE_TIMEOUT, app.manager.services().state.version("healthz")).await {
        Ok(Ok(_)) => return Ok(Json(Health { status: "ok", version: env!("CARGO_PKG_VERSION") })),
        Ok(Err(error)) => error.message,
        Err(_) => "state does not answer".to_owned(),
    };
    // The cause is only logged: this route needs no sign-in, and the cause names hosts and paths.
    tracing::warn!("unhealthy: {cause}");
    Err(Error::new(ErrorCode::Unavailable, "state cannot be reached; see the server's log"))
}

/// Get the metrics, for Prometheus
#[utoipa::path(get, path = "/metrics", responses(
    (status = 200, description = "This server's.", body = String, content_type = "application/openmetrics-text"),
))]
pub(super) async fn metrics(State(app): State<App>) -> Result<impl IntoResponse, Error> {
    let services = app.manager.services();
    // In a task of its own, so that a slow first reading is finished for the next scrape.
    let counted = timeout(DATABASE_TIMEOUT, tokio::spawn(count_units(app.manager.clone()))).await;
    let (projects, whole) = counted.ok().and_then(Result::ok).unwrap_or_default();
    let runners = services.runner_gateway.list().iter().filter(|runner| runner.connected).count();
    let text = app.manager.monitor().metrics.encode(&projects, whole, runners);
    let text = text.map_err(|_| Error::new(ErrorCode::Unavailable, "the metrics cannot be written"))?;
    Ok(([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text))
}

/// The unit counts of the projects that can be read, and whether all of them can.
async fn count_units(manager: OperatorManager) -> (Vec<(String, UnitCounts)>, bool) {
    let Ok(projects) = manager.projects().await else { return Default::default() };
    let mut counted = Vec::new();
    for project in &projects {
        counted.extend(manager.unit_counts(&project.name).await.map(|unit_counts| (project.name.clone(), unit_counts)));
    }
    let whole = counted.len() == projects.len();
    (counted, whole)
}

pub(super) async fn count(State(app): State<App>, request: Request, next: Next) -> Response {
    let methods = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"];
    let method = methods.into_iter().find(|known| request.method() == *known).unwrap_or("other");
    let (route, start) = (request.extensions().get::<MatchedPath>().cloned(), Instant::now());
    let response = next.run(request).await;
    let route = route.as_ref().map_or("other", MatchedPath::as_str);
    app.manager.monitor().metrics.note_request(method, route, response.status().as_u16(), start.elapsed());
    response
}

/// Logs a request by its route's template, since a path or a query may hold a secret that was pasted into it.
pub(super) async fn log(
    Extension(caller): Extension<Caller>,
    route: MatchedPath,
    parameters: Result<RawPathParams, RawPathParamsRejection>,
    request: Request,
    next: Next,
) -> Response {
    let method = request.method().clone();
    let response = next.run(request).await;
    let status = response.status();
    let named = parameters.iter().flatten().find(|(name, _)| *name == "project").map(|(_, value)| value);
    let project = named.filter(|name| is_id(name) && status != StatusCode::NOT_FOUND);
    let (caller, route, code) = (caller.name(), route.as_str(), status.as_u16());
    if status.is_server_error() {
        tracing::warn!(project, caller, %method, route, status = code, "request");
    } else if method.is_safe() && status != StatusCode::FORBIDDEN {
        tracing::debug!(project, caller, %method, route, status = code, "request");
    } else {
        tracing::info!(project, caller, %method, route, status = code, "request");
    }
    response
}
