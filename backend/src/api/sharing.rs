//! Routes for the wires between projects.

use axum::{Extension, Json, extract::State};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{App, extract::Project};
use crate::{
    Error,
    model::{Caller, SharedOutput, WorkspaceOverview},
};

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(get_workspace)).routes(routes!(list_shared))
}

/// Get the health of all projects, and the wires between them
#[utoipa::path(get, path = "/workspace", responses(
    (status = 200, description = "Of the projects that the caller may see.", body = WorkspaceOverview),
))]
async fn get_workspace(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
) -> Result<Json<WorkspaceOverview>, Error> {
    app.manager.overview(|name| caller.sees(name)).await.map(Json)
}

/// List what other projects share with this one
#[utoipa::path(get, path = "/projects/{project}/shared", responses(
    (status = 200, description = "The outputs that it may wire to, without their values.", body = Vec<SharedOutput>),
))]
async fn list_shared(Project(project): Project) -> Result<Json<Vec<SharedOutput>>, Error> {
    project.shared().await.map(Json)
}
