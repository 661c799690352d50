//! Routes for exports of state, and for the identity.

use axum::{Extension, Json, extract::State, http::StatusCode, response::IntoResponse};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::{router::OpenApiRouter, routes};
use wirebay_library::Problem;

use super::{
    App,
    extract::{Name, Params, Payload},
    guard::Audit,
    projects::ProblemQuery,
};
use crate::{
    Error,
    model::{Backup, Identity, IdentityStatus, ImportRequest, Imported},
    ports::secret::AccessChange,
};

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(export_state))
        .routes(routes!(import_state))
        .routes(routes!(check_state))
        .routes(routes!(lock))
        .routes(routes!(get_identity))
        .routes(routes!(set_passphrase, remove_passphrase))
        .routes(routes!(rotate_identity))
        .routes(routes!(reencrypt))
        .routes(routes!(add_recipient, remove_recipient))
}

/// Whether the identity's status satisfies `fits`. False if the status cannot be read.
pub(super) async fn is_identity(app: &App, fits: impl Fn(IdentityStatus) -> bool) -> bool {
    app.manager.identity().await.is_ok_and(|identity| fits(identity.status))
}

#[derive(Deserialize, IntoParams, garde::Validate)]
#[into_params(parameter_in = Query)]
#[garde(allow_unvalidated)]
struct ExportQuery {
    /// Names, with commas between them. Every project by default.
    projects: Option<String>,
    /// An age public key to encrypt the export's secrets to. Without one, those in Vault are left out.
    recipient: Option<String>,
}

/// Export state
#[utoipa::path(get, path = "/state/export", params(ExportQuery), responses(
    (status = 200, description = "Each project as of one moment.", body = Backup),
    (status = 409, description = "An operation keeps changing a project."),
))]
async fn export_state(State(app): State<App>, Params(query): Params<ExportQuery>) -> Result<Json<Backup>, Error> {
    let projects: Vec<_> = query.projects.iter().flat_map(|list| list.split(',')).map(str::to_owned).collect();
    app.manager.export_state(&projects, query.recipient.as_deref()).await.map(Json)
}

/// Import state
#[utoipa::path(post, path = "/state/import", request_body = ImportRequest, responses(
    (status = 200, description = "It is imported.", body = Imported),
    (status = 409, description = "A project is deployed or busy, or the identity does not open the export."),
    (status = 423, description = "The secrets are locked."),
))]
async fn import_state(State(app): State<App>, Payload(body): Payload<ImportRequest>) -> Result<Json<Imported>, Error> {
    app.manager.import_state(body).await.map(Json)
}

/// Check that state can be read, and that its invariants hold
#[utoipa::path(get, path = "/state/problems", params(ProblemQuery), responses(
    (status = 200, description = "Every error and warning.", body = Vec<Problem>),
    (status = 423, description = "The secrets are locked."),
))]
async fn check_state(State(app): State<App>, Params(query): Params<ProblemQuery>) -> Result<Json<Vec<Problem>>, Error> {
    app.manager.check_state(query.project.as_deref()).await.map(Json)
}

/// Forget the identity's passphrase
#[utoipa::path(post, path = "/lock", responses(
    (status = 204, description = "The secrets are locked."),
    (status = 422, description = "The identity has no passphrase."),
))]
async fn lock(State(app): State<App>) -> Result<impl IntoResponse, Error> {
    let was_locked = is_identity(&app, |status| status == IdentityStatus::Locked).await;
    app.manager.lock().await.map(|()| (Audit::only_if(!was_locked), StatusCode::NO_CONTENT))
}

/// Get the identity's public keys, and the recipients
#[utoipa::path(get, path = "/identity", responses(
    (status = 200, description = "The identity.", body = Identity),
    (status = 409, description = "The identity cannot be read."),
))]
async fn get_identity(State(app): State<App>) -> Result<Json<Identity>, Error> {
    app.manager.identity().await.map(Json)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewPassphrase {
    passphrase: String,
}

/// Set or change the identity's passphrase
#[utoipa::path(put, path = "/identity/passphrase", request_body = NewPassphrase, responses(
    (status = 204, description = "It is set."),
    (status = 409, description = "The identity is missing or cannot be read."),
    (status = 423, description = "The secrets are locked."),
))]
async fn set_passphrase(State(app): State<App>, Payload(body): Payload<NewPassphrase>) -> Result<StatusCode, Error> {
    app.manager.set_passphrase(Some(&body.passphrase)).await.map(|()| StatusCode::NO_CONTENT)
}

/// Remove the identity's passphrase
#[utoipa::path(delete, path = "/identity/passphrase", responses(
    (status = 204, description = "It has none now."),
    (status = 409, description = "The identity is missing or cannot be read."),
    (status = 423, description = "The secrets are locked."),
))]
async fn remove_passphrase(State(app): State<App>) -> Result<impl IntoResponse, Error> {
    let had_none = is_identity(&app, |status| status == IdentityStatus::Plain).await;
    app.manager.set_passphrase(None).await.map(|()| (Audit::only_if(!had_none), StatusCode::NO_CONTENT))
}

/// Give the identity a new key, and encrypt everything anew
#[utoipa::path(post, path = "/identity/rotate", responses(
    (status = 200, description = "The identity as it is now.", body = Identity),
    (status = 409, description = "An operation runs, or the identity is missing or wrong."),
    (status = 423, description = "The secrets are locked."),
))]
async fn rotate_identity(State(app): State<App>) -> Result<Json<Identity>, Error> {
    app.manager.change_access(AccessChange::Rotate).await.map(Json)
}

/// Encrypt everything anew, to the identity's newest key and the recipients
#[utoipa::path(post, path = "/identity/reencrypt", responses(
    (status = 200, description = "The identity as it is now.", body = Identity),
    (status = 409, description = "An operation runs, or the identity is missing or wrong."),
    (status = 423, description = "The secrets are locked."),
))]
async fn reencrypt(State(app): State<App>) -> Result<Json<Identity>, Error> {
    app.manager.change_access(AccessChange::Reencrypt).await.map(Json)
}

/// Add a recipient, and encrypt everything anew
#[utoipa::path(put, path = "/recipients/{recipient}", responses(
    (status = 200, description = "The identity as it is now.", body = Identity),
    (status = 409, description = "An operation runs, or the identity is missing or wrong."),
    (status = 423, description = "The secrets are locked."),
))]
async fn add_recipient(State(app): State<App>, Name(key): Name<0>) -> Result<impl IntoResponse, Error> {
    let was_listed = app.manager.identity().await.is_ok_and(|identity| identity.recipients.contains(&key));
    let audit = was_listed.then(|| Extension(Audit::Actions(vec![("identity.reencrypt", None)])));
    app.manager.change_access(AccessChange::Add(key)).await.map(|identity| (audit, Json(identity)))
}

/// Remove a recipient, and encrypt everything anew
#[utoipa::path(delete, path = "/recipients/{recipient}", responses(
    (status = 200, description = "The identity as it is now.", body = Identity),
    (status = 409, description = "An operation runs, or the identity is missing or wrong."),
    (status = 423, description = "The secrets are locked."),
))]
async fn remove_recipient(State(app): State<App>, Name(key): Name<0>) -> Result<Json<Identity>, Error> {
    app.manager.change_access(AccessChange::Remove(key)).await.map(Json)
}
