//! Routes by which a command compares its checkout's files with the server's.

use axum::{Extension, Json};
use utoipa_axum::{router::OpenApiRouter, routes};
use wirebay_library::NamedPath;

use super::{
    App,
    extract::{Name, Payload, Project},
};
use crate::{
    Error,
    model::{Caller, CheckoutFiles, FileDifferences, Role},
};

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(list_named_paths)).routes(routes!(compare_files))
}

/// List the workspace's paths that a project's args name
#[utoipa::path(get, path = "/projects/{project}/files", responses(
    (status = 200, description = "Each path, and how it is read.", body = Vec<NamedPath>),
))]
async fn list_named_paths(Project(project): Project) -> Result<Json<Vec<NamedPath>>, Error> {
    project.named_paths().await.map(Json)
}

/// Compare a checkout's modules and named files with the server's
#[utoipa::path(post, path = "/projects/{project}/files/compare", request_body = CheckoutFiles, responses(
    (status = 200, description = "The files that differ. A viewer is told of none.", body = FileDifferences),
))]
async fn compare_files(
    Project(project): Project,
    Name(name): Name<0>,
    Extension(caller): Extension<Caller>,
    Payload(checkout): Payload<CheckoutFiles>,
) -> Result<Json<FileDifferences>, Error> {
    // The answer lets a guess at a file's content be tested. An editor can read such files through an arg anyway.
    if caller.role(&name) < Some(Role::Editor) {
        return Ok(Json(FileDifferences::default()));
    }
    project.compare_files(checkout).await.map(Json)
}
