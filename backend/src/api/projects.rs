//! Routes for the workspace and its projects.

use axum::{
    Extension, Json,
    extract::State,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::{router::OpenApiRouter, routes};
use wirebay_library::{Component, Library, Problem};

use super::{
    App,
    backup::is_identity,
    extract::{Name, Params, Payload, Project},
    guard::Audit,
};
use crate::{
    Error, ErrorCode,
    model::{BlueprintEdit, BlueprintText, Caller, IdentityStatus, ProjectState, ProjectSummary},
    util::files,
};

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(get_library))
        .routes(routes!(get_component))
        .routes(routes!(list_problems))
        .routes(routes!(unlock))
        .routes(routes!(list_projects))
        .routes(routes!(create_project, delete_project))
        .routes(routes!(get_blueprint, put_blueprint))
        .routes(routes!(get_state))
}

/// Get the components and entities
#[utoipa::path(get, path = "/library", responses((status = 200, description = "The library.", body = Library)))]
async fn get_library(State(app): State<App>) -> Result<Response, Error> {
    let library = app.manager.library().await?;
    files::blocking(move || Ok(Json(library.listed()).into_response())).await
}

/// Get one component, whole
#[utoipa::path(get, path = "/library/components/{type}", responses(
    (status = 200, description = "The component, which is never a stub.", body = Component),
    (status = 404, description = "The type is unknown or broken."),
))]
async fn get_component(State(app): State<App>, Name(name): Name<0>) -> Result<Response, Error> {
    let library = app.manager.library().await?;
    files::blocking(move || match library.require(&name) {
        Ok(component) => Ok(Json(component).into_response()),
        Err(cause) => Err(Error::new(ErrorCode::NotFound, cause)),
    })
    .await
}

#[derive(Deserialize, IntoParams, garde::Validate)]
#[into_params(parameter_in = Query)]
#[garde(allow_unvalidated)]
pub(super) struct ProblemQuery {
    /// Every project by default.
    pub(super) project: Option<String>,
}

/// List the problems of the library and of projects
#[utoipa::path(get, path = "/problems", params(ProblemQuery), responses(
    (status = 200, description = "Every error and warning.", body = Vec<Problem>),
))]
async fn list_problems(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Params(query): Params<ProblemQuery>,
) -> Result<Json<Vec<Problem>>, Error> {
    app.manager.validate_among(query.project.as_deref(), |name| caller.sees(name)).await.map(Json)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Unlock {
    passphrase: String,
}

/// Give the identity's passphrase
#[utoipa::path(post, path = "/unlock", request_body = Unlock, responses(
    (status = 204, description = "The secrets are unlocked until the server stops or is locked."),
    (status = 409, description = "The identity is missing or cannot be read."),
    (status = 423, description = "The passphrase is wrong, and the secrets stay locked."),
))]
async fn unlock(State(app): State<App>, Payload(body): Payload<Unlock>) -> Result<impl IntoResponse, Error> {
    let was_open = is_identity(&app, |status| status != IdentityStatus::Locked).await;
    app.manager.unlock(&body.passphrase).await.map(|()| (Audit::only_if(!was_open), StatusCode::NO_CONTENT))
}

/// List the projects
#[utoipa::path(get, path = "/projects", responses(
    (status = 200, description = "Those with a blueprint, and those only in state.", body = Vec<ProjectSummary>),
))]
async fn list_projects(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
) -> Result<Json<Vec<ProjectSummary>>, Error> {
    Ok(Json(app.manager.projects().await?.into_iter().filter(|project| caller.sees(&project.name)).collect()))
}

/// Create an empty project
#[utoipa::path(put, path = "/projects/{project}", responses(
    (status = 200, description = "It was there already, and is untouched.", body = ProjectSummary),
    (status = 201, description = "It was created.", body = ProjectSummary),
))]
async fn create_project(State(app): State<App>, Name(name): Name<0>) -> Result<Response, Error> {
    let status = if app.manager.create_project(&name).await? { StatusCode::CREATED } else { StatusCode::OK };
    let summary = crate::project::inheritance::summary(&*app.manager.services().projects, &name).await?;
    Ok((status, Audit::only_if(status == StatusCode::CREATED), Json(summary)).into_response())
}

/// Delete a project
#[utoipa::path(delete, path = "/projects/{project}", responses(
    (status = 204, description = "It is gone."),
    (status = 409, description = "Something in it is deployed, or an operation runs."),
))]
async fn delete_project(State(app): State<App>, Name(name): Name<0>) -> Result<StatusCode, Error> {
    app.manager.delete_project(&name).await.map(|()| StatusCode::NO_CONTENT)
}

/// Get a blueprint as it is written
#[utoipa::path(get, path = "/projects/{project}/blueprint", responses(
    (status = 200, description = "Its text, whether or not that parses.", body = BlueprintText),
))]
async fn get_blueprint(Project(project): Project) -> Result<Json<BlueprintText>, Error> {
    project.text().await.map(Json)
}

/// Replace a blueprint's text
#[utoipa::path(put, path = "/projects/{project}/blueprint", request_body = BlueprintEdit, responses(
    (status = 200, description = "The text as saved.", body = BlueprintText),
    (status = 412, description = "The blueprint has changed since `revision` was read."),
))]
async fn put_blueprint(
    Project(project): Project,
    Payload(edit): Payload<BlueprintEdit>,
) -> Result<impl IntoResponse, Error> {
    let former = edit.revision.clone();
    let saved = project.replace_text(edit).await?;
    Ok((Audit::only_if(former.as_ref() != Some(&saved.revision)), Json(saved)))
}

/// Get the state of every instance
#[utoipa::path(get, path = "/projects/{project}/state", responses(
    (status = 200, description = "The project's state.", body = ProjectState),
))]
async fn get_state(Project(project): Project) -> Result<Json<ProjectState>, Error> {
    project.state().await.map(Json)
}
