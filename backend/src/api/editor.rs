//! Routes for an editor: pasted text, a composite's insides, orphans, the impact of edits, and new composites.

use std::collections::BTreeMap;

use axum::{Json, extract::State, http::StatusCode};
use garde::Validate;
use indexmap::IndexMap;
use serde::Deserialize;
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};
use wirebay_library::{Annotations, Instance, Key};

use super::{
    App,
    extract::{Name, Params, Payload, Project},
    instances::InstanceChanges,
};
use crate::{
    Error, ErrorCode,
    model::{Composed, Composition, ImpactQuery, Orphan, UnitImpact},
};

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(parse))
        .routes(routes!(parse_annotations))
        .routes(routes!(list_children))
        .routes(routes!(list_orphans))
        .routes(routes!(get_impact))
        .routes(routes!(foresee_impact))
        .routes(routes!(compose))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct PastedText {
    /// A blueprint, or what stands under its `instances`.
    text: String,
}

/// Read instances from blueprint YAML, and save nothing
#[utoipa::path(post, path = "/blueprints/parse", request_body = PastedText, responses(
    (status = 200, description = "By id, with args read by their schemas.", body = IndexMap<String, Instance>),
))]
async fn parse(
    State(app): State<App>,
    Payload(pasted): Payload<PastedText>,
) -> Result<Json<IndexMap<String, Instance>>, Error> {
    app.manager.parse_instances(pasted.text).await.map(Json)
}

/// Read frames and notes from blueprint YAML, and save nothing
#[utoipa::path(post, path = "/blueprints/annotations", request_body = PastedText, responses(
    (status = 200, description = "Each by its id.", body = Annotations),
))]
async fn parse_annotations(
    State(app): State<App>,
    Payload(pasted): Payload<PastedText>,
) -> Result<Json<Annotations>, Error> {
    app.manager.parse_annotations(pasted.text).await.map(Json)
}

/// List the units below a composite
#[utoipa::path(get, path = "/projects/{project}/instances/{key}/children", responses(
    (status = 200, description = "By key, dependencies first. Their wires name units' keys.", body = IndexMap<String, Instance>),
))]
async fn list_children(Project(project): Project, Name(key): Name<1>) -> Result<Json<IndexMap<Key, Instance>>, Error> {
    project.children(&key).await.map(Json)
}

/// List the orphans, each with the edit that restores it
#[utoipa::path(get, path = "/projects/{project}/orphans", responses(
    (status = 200, description = "By id.", body = BTreeMap<String, Orphan>),
))]
async fn list_orphans(Project(project): Project) -> Result<Json<BTreeMap<Key, Orphan>>, Error> {
    project.orphans().await.map(Json)
}

/// Tell what an update would do to what is deployed, with no provider asked
#[utoipa::path(get, path = "/projects/{project}/impact", params(ImpactQuery), responses(
    (status = 200, description = "By key, the deployed units that it would touch.", body = BTreeMap<String, UnitImpact>),
))]
async fn get_impact(
    Project(project): Project,
    Params(query): Params<ImpactQuery>,
) -> Result<Json<BTreeMap<Key, UnitImpact>>, Error> {
    project.impact(query).await.map(Json)
}

/// Tell what an update would do after a merge patch over the instances, which is not written
#[utoipa::path(post, path = "/projects/{project}/impact/after", request_body = InstanceChanges, responses(
    (status = 200, description = "By key, the deployed units that it would touch.", body = BTreeMap<String, UnitImpact>),
))]
async fn foresee_impact(
    Project(project): Project,
    Payload(InstanceChanges(changes)): Payload<InstanceChanges>,
) -> Result<Json<BTreeMap<Key, UnitImpact>>, Error> {
    project.impact_after(changes).await.map(Json)
}

/// Save instances as a composite in the library, and put one of those in their place
#[utoipa::path(post, path = "/projects/{project}/components", request_body = Composition, responses(
    (status = 201, description = "What is deployed follows at the next update.", body = Composed),
    (status = 412, description = "One of the instances was edited meanwhile, and nothing was changed."),
))]
async fn compose(
    Project(project): Project,
    Payload(request): Payload<Composition>,
) -> Result<(StatusCode, Json<Composed>), Error> {
    request.validate().map_err(|report| Error::new(ErrorCode::Invalid, report.to_string()))?;
    Ok((StatusCode::CREATED, Json(project.compose(request).await?)))
}
