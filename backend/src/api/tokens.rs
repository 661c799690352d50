//! Routes for tokens and the audit log.

use axum::{Extension, Json, extract::State, http::StatusCode, response::IntoResponse};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{
    App,
    extract::{Name, Params, Payload},
    guard::Audit,
};
use crate::{
    Error,
    model::{AuditPage, AuditQuery, Caller, CreatedToken, Session, Token, TokenRequest},
};

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(get_session))
        .routes(routes!(list_tokens, create_token))
        .routes(routes!(revoke_token))
        .routes(routes!(list_audit))
}

/// Tell who is signed in
#[utoipa::path(get, path = "/session", responses((status = 200, description = "The caller.", body = Session)))]
async fn get_session(Extension(caller): Extension<Caller>) -> Json<Session> {
    Json(caller.session())
}

/// List the named tokens
#[utoipa::path(get, path = "/tokens", responses(
    (status = 200, description = "By name, without their secrets.", body = Vec<Token>),
))]
async fn list_tokens(State(app): State<App>) -> Result<Json<Vec<Token>>, Error> {
    app.manager.access().tokens().await.map(Json)
}

/// Create a token
#[utoipa::path(post, path = "/tokens", request_body = TokenRequest, responses(
    (status = 201, description = "The token, and this once its secret.", body = CreatedToken),
    (status = 422, description = "The request is invalid, or the name is taken."),
))]
async fn create_token(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Payload(request): Payload<TokenRequest>,
) -> Result<impl IntoResponse, Error> {
    let created = app.manager.access().create_token(request, &caller).await?;
    let subject = format!("{} ({})", created.token.name, created.token.grants());
    Ok((StatusCode::CREATED, Audit::subject(subject), Json(created)))
}

/// Revoke a token
#[utoipa::path(delete, path = "/tokens/{name}", responses(
    (status = 204, description = "It and its cookies open nothing any more, and its sockets close."),
))]
async fn revoke_token(State(app): State<App>, Name(name): Name<0>) -> Result<StatusCode, Error> {
    app.manager.access().revoke_token(&name).await.map(|()| StatusCode::NO_CONTENT)
}

/// Read the audit log, newest first
#[utoipa::path(get, path = "/audit", params(AuditQuery), responses(
    (status = 200, description = "A page of the entries that the caller may see.", body = AuditPage),
))]
async fn list_audit(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Params(query): Params<AuditQuery>,
) -> Result<Json<AuditPage>, Error> {
    app.manager.access().audit(&query, &caller).await.map(Json)
}
