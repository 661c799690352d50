//! Routes for a git library's pin.

use axum::{Json, extract::State, response::IntoResponse};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{App, guard::Audit};
use crate::{
    Error,
    model::{FetchedLibrary, LibraryPin},
};

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(get_library_pin)).routes(routes!(fetch_library))
}

/// Tell which commit the git library is pinned to
#[utoipa::path(get, path = "/library/pin", responses(
    (status = 200, description = "The pin.", body = LibraryPin),
    (status = 422, description = "The library is not a git repository."),
))]
async fn get_library_pin(State(app): State<App>) -> Result<Json<LibraryPin>, Error> {
    app.manager.services().library.pin().await.map(Json)
}

/// Fetch the git library's ref again, and move the pin to it
#[utoipa::path(post, path = "/library/fetch", responses(
    (status = 200, description = "The new pin, which every server follows.", body = FetchedLibrary),
    (status = 422, description = "The library is not a git repository."),
    (status = 503, description = "The fetch failed, and the pin stays."),
))]
async fn fetch_library(State(app): State<App>) -> Result<impl IntoResponse, Error> {
    let fetched = app.manager.services().library.fetch().await?;
    Ok((Audit::subject(&fetched.pin.commit), Json(fetched)))
}
