//! Routes for edits that say what they were based on, and for frames and notes.

use axum::{Json, response::IntoResponse};
use utoipa_axum::{router::OpenApiRouter, routes};
use wirebay_library::Annotations;

use super::{
    App,
    extract::{Payload, Project},
    instances::audited,
};
use crate::{
    Error,
    model::{BlueprintContents, EditRequest, EditResult},
    project::Written,
};

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(make_edit)).routes(routes!(get_contents)).routes(routes!(get_annotations))
}

/// Change, rename or undo, and keep what others have changed meanwhile
#[utoipa::path(post, path = "/projects/{project}/edits", request_body = EditRequest, responses(
    (status = 200, description = "What was written.", body = EditResult),
    (status = 412, description = "Someone else has changed the same thing. Nothing was written, and the problems name each clash."),
))]
async fn make_edit(
    Project(project): Project,
    Payload(request): Payload<EditRequest>,
) -> Result<impl IntoResponse, Error> {
    let is_impact_shown = project.has_impact();
    let Written { saved, touched } = project.make_edit(request).await?;
    if is_impact_shown {
        // The canvas asks for it next, and shares this result.
        tokio::spawn(async move { project.impact_at_last_sync(Default::default()).await });
    }
    Ok((audited(&touched), Json(saved)))
}

/// Read a blueprint for editing
#[utoipa::path(get, path = "/projects/{project}/contents", responses(
    (status = 200, description = "Its instances with their identities, and its frames and notes.", body = BlueprintContents),
))]
async fn get_contents(Project(project): Project) -> Result<Json<BlueprintContents>, Error> {
    project.contents().await.map(Json)
}

/// List a blueprint's frames and notes
#[utoipa::path(get, path = "/projects/{project}/annotations", responses(
    (status = 200, description = "By id, in the order written.", body = Annotations),
))]
async fn get_annotations(Project(project): Project) -> Result<Json<Annotations>, Error> {
    project.annotations().await.map(Json)
}
