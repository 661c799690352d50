//! Routes by which a command compares its checkout's files with the server's, and has them planned.

use axum::{Extension, Json, extract::State};
use utoipa_axum::{router::OpenApiRouter, routes};
use wirebay_library::NamedPath;

use super::{
    App,
    extract::{Name, Payload, Project, validated},
};
use crate::{
    Error, ErrorCode,
    model::{
        Caller, CheckoutFiles, CheckoutPlan, CheckoutPlanRequest, EVERY_PROJECT, FileDifferences, Permission, Role,
    },
    project::NewCode,
};

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(list_named_paths)).routes(routes!(compare_files)).routes(routes!(plan_checkout))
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

/// Show what an operation would do with a checkout's blueprint and files
///
/// Nothing is stored. Modules and files that differ from the server's are run only for an admin on `*`.
#[utoipa::path(post, path = "/projects/{project}/plans/checkout", request_body = CheckoutPlanRequest, responses(
    (status = 200, description = "The plan, or the digests of the contents to send.", body = CheckoutPlan),
    (status = 422, description = "The request is invalid, or the operation would be refused."),
))]
async fn plan_checkout(
    State(app): State<App>,
    Name(name): Name<0>,
    Extension(caller): Extension<Caller>,
    Payload(checkout): Payload<CheckoutPlanRequest, 4>,
) -> Result<Json<CheckoutPlan>, Error> {
    let project = match app.manager.project(&name).await {
        Err(error) if error.code == ErrorCode::NotFound && checkout.blueprints.contains_key(&name) => {
            // As creating the project would.
            caller.authorize(Permission::Role { role: Role::Editor, project: EVERY_PROJECT })?;
            app.manager.future_project(&name)?
        }
        project => project?,
    };
    let code = if caller.role(EVERY_PROJECT) == Some(Role::Admin) { NewCode::Run } else { NewCode::PreviewOffline };
    let checkout = CheckoutPlanRequest { request: validated(checkout.request)?, ..checkout };
    project.plan_checkout(checkout, code).await.map(Json)
}
