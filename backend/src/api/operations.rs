//! Routes for plans, operations, their logs and their questions.

use axum::{Extension, Json, http::StatusCode, response::IntoResponse};
use serde::Deserialize;
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};
use wirebay_library::Value;

use super::{
    App,
    extract::{Name, Params, Payload, Project, validated},
    guard::Audit,
};
use crate::{
    Error,
    model::{Caller, InstanceAction, LogPage, LogQuery, Operation, OperationPage, OperationRequest, PageQuery, Plan},
    project::LaunchOrigin,
};

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(plan))
        .routes(routes!(list_operations, launch_operation))
        .routes(routes!(get_operation))
        .routes(routes!(list_actions))
        .routes(routes!(get_logs))
        .routes(routes!(cancel_operation))
        .routes(routes!(answer_question, dismiss_question))
}

/// Show what an operation would do
#[utoipa::path(post, path = "/projects/{project}/plans", request_body = OperationRequest, responses(
    (status = 200, description = "The plan. Nothing was changed.", body = Plan),
    (status = 422, description = "The request is invalid, or the operation would be refused."),
))]
async fn plan(Project(project): Project, Payload(request): Payload<OperationRequest>) -> Result<Json<Plan>, Error> {
    project.plan(validated(request)?).await.map(Json)
}

/// Launch an operation
#[utoipa::path(post, path = "/projects/{project}/operations", request_body = OperationRequest, responses(
    (status = 202, description = "It has started, or is queued. Only a cancel stops it.", body = Operation),
    (status = 409, description = "Another operation needs one of its units, `planId` is stale, or the identity is wrong."),
    (status = 422, description = "The request is invalid, or the operation is refused. Nothing was changed."),
))]
async fn launch_operation(
    Project(project): Project,
    Extension(caller): Extension<Caller>,
    Payload(request): Payload<OperationRequest>,
) -> Result<impl IntoResponse, Error> {
    let origin = LaunchOrigin { by: Some(project.launcher(&caller).await), every: None };
    let operation = project.launch_for(validated(request)?, origin).await?;
    let edits =
        operation.plan.iter().flat_map(|plan| &plan.rollback).flat_map(|it| it.edits.keys().map(String::as_str));
    let edited = Vec::from_iter(edits).join(", ");
    let mut actions = Vec::from_iter((!edited.is_empty()).then_some(("instance.edit", Some(edited))));
    actions.push(("operation.launch", Some(format!("{} {}", operation.title(), operation.id))));
    Ok((StatusCode::ACCEPTED, Extension(Audit::Actions(actions)), Json(operation)))
}

/// List an instance's actions
///
/// To run one, launch an operation of the type `action`.
#[utoipa::path(get, path = "/projects/{project}/instances/{key}/actions", responses(
    (status = 200, description = "Those of the type that it is deployed as.", body = Vec<InstanceAction>),
    (status = 422, description = "Its type is unknown or broken."),
))]
async fn list_actions(Project(project): Project, Name(key): Name<1>) -> Result<Json<Vec<InstanceAction>>, Error> {
    project.actions(&key).await.map(Json)
}

/// List operations, newest first
#[utoipa::path(get, path = "/projects/{project}/operations", params(PageQuery), responses(
    (status = 200, description = "A page of history.", body = OperationPage),
))]
async fn list_operations(
    Project(project): Project,
    Params(query): Params<PageQuery>,
) -> Result<Json<OperationPage>, Error> {
    project.operations(&query).await.map(Json)
}

/// Get an operation
#[utoipa::path(get, path = "/projects/{project}/operations/{id}", responses(
    (status = 200, description = "The operation.", body = Operation),
))]
async fn get_operation(Project(project): Project, Name(id): Name<1>) -> Result<Json<Operation>, Error> {
    project.operation(&id).await.map(Json)
}

/// Read or follow an operation's log
#[utoipa::path(get, path = "/projects/{project}/operations/{id}/logs", params(LogQuery), responses(
    (status = 200, description = "Lines from the offset on.", body = LogPage),
))]
async fn get_logs(
    Project(project): Project,
    Name(id): Name<1>,
    Params(query): Params<LogQuery>,
) -> Result<Json<LogPage>, Error> {
    project.logs(&id, &query).await.map(Json)
}

/// Cancel an operation
///
/// Writes in flight finish. A second call kills them. It does nothing to an operation that has ended.
#[utoipa::path(post, path = "/projects/{project}/operations/{id}/cancel", responses(
    (status = 200, description = "The operation, which may not have ended yet.", body = Operation),
))]
async fn cancel_operation(Project(project): Project, Name(id): Name<1>) -> Result<impl IntoResponse, Error> {
    let was_running = project.request_cancel(&id).await?;
    Ok((Audit::only_if(was_running), Json(project.operation(&id).await?)))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Answer {
    value: Value,
}

/// Answer a question
#[utoipa::path(post, path = "/projects/{project}/questions/{id}", request_body = Answer, responses(
    (status = 204, description = "The operation goes on."),
    (status = 404, description = "The question is closed."),
    (status = 422, description = "The answer does not fit, and the question stays open."),
))]
async fn answer_question(
    Project(project): Project,
    Name(id): Name<1>,
    Payload(answer): Payload<Answer, 1>,
) -> Result<StatusCode, Error> {
    project.answer(&id, answer.value).await.map(|()| StatusCode::NO_CONTENT)
}

/// Decline to answer a question
#[utoipa::path(delete, path = "/projects/{project}/questions/{id}", responses(
    (status = 204, description = "The operation goes on without an answer."),
    (status = 404, description = "The question is closed."),
))]
async fn dismiss_question(Project(project): Project, Name(id): Name<1>) -> Result<StatusCode, Error> {
    project.dismiss(&id).await.map(|()| StatusCode::NO_CONTENT)
}
