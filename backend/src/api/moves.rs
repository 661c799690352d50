//! Routes that move instances to another project, and rename a project.

use axum::{
    Extension, Json,
    extract::State,
    response::{IntoResponse, Response},
};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{
    App,
    extract::{Name, Payload},
    guard::Audit,
};
use crate::{
    Error,
    model::{Caller, MoveRequest, Moved, RenameRequest},
};

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(move_instances)).routes(routes!(rename_project))
}

/// A move that succeeds writes its own audit entries, one for each project, whoever finishes it.
fn answer(moved: Moved) -> Response {
    (Extension(Audit::Skip), Json(moved)).into_response()
}

/// Move instances to another project
#[utoipa::path(post, path = "/projects/{project}/move", request_body = MoveRequest, responses(
    (status = 200, description = "What was done, or with `dryRun` what would be.", body = Moved),
    (status = 409, description = "An operation runs in one of the projects."),
))]
async fn move_instances(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Name(project): Name<0>,
    Payload(request): Payload<MoveRequest>,
) -> Result<Response, Error> {
    let moved = app.manager.move_instances(&project, request, &caller).await?;
    Ok(answer(with_schedule_note(&app, moved)))
}

/// Rename a project
#[utoipa::path(post, path = "/projects/{project}/rename", request_body = RenameRequest, responses(
    (status = 200, description = "What was done, or with `dryRun` what would be.", body = Moved),
    (status = 409, description = "An operation runs in one of the projects."),
))]
async fn rename_project(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Name(project): Name<0>,
    Payload(request): Payload<RenameRequest>,
) -> Result<Response, Error> {
    let moved = app.manager.rename_project(&project, request, &caller).await?;
    Ok(answer(with_schedule_note(&app, moved)))
}

/// The schedule of refreshes is a setting, which cannot follow.
fn with_schedule_note(app: &App, mut moved: Moved) -> Moved {
    let (from, to, schedule) = (&moved.from, &moved.to, &app.refresh);
    if schedule.named.get(from) != schedule.named.get(to) {
        let advice = "change that setting on each server, and restart it";
        moved.notes.push(format!("WIREBAY_REFRESH_EVERY does not give {to} the schedule of {from}: {advice}."));
    }
    moved
}
