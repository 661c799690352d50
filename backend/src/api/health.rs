//! Routes for the health of a project's units.

use axum::Json;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{
    App,
    extract::{Params, Payload, Project},
};
use crate::{
    Error,
    model::{HealthQuery, HealthReport, HealthRequest},
};

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(get_health, check_health))
}

/// Get the last results of the units' health checks
#[utoipa::path(get, path = "/projects/{project}/health", params(HealthQuery), responses(
    (status = 200, description = "Each with its history.", body = HealthReport),
))]
async fn get_health(
    Project(project): Project,
    Params(query): Params<HealthQuery>,
) -> Result<Json<HealthReport>, Error> {
    project.health(query.key.as_slice()).await.map(Json)
}

/// Check the units' health now
#[utoipa::path(post, path = "/projects/{project}/health", request_body = HealthRequest, responses(
    (status = 200, description = "Once every check has ended, with any result.", body = HealthReport),
))]
async fn check_health(
    Project(project): Project,
    Payload(request): Payload<HealthRequest>,
) -> Result<Json<HealthReport>, Error> {
    project.check_health(&request.keys).await.map(Json)
}
