//! The route that writes plans as Markdown.

use std::collections::BTreeMap;

use axum::Json;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{App, ProblemDocument, extract::Payload};
use crate::{
    Error,
    model::Plan,
    report::{ByProject, markdown},
    util::files::blocking,
};

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(write_markdown))
}

/// By project, as `wirebay plan --json` prints them.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Plans {
    projects: BTreeMap<String, Plan>,
    #[serde(default)]
    refused: BTreeMap<String, ProblemDocument>,
}

#[derive(Serialize, ToSchema)]
struct Markdown {
    text: String,
}

/// Write plans as a comment for a pull request
#[utoipa::path(post, path = "/plans/markdown", request_body = Plans, responses(
    (status = 200, description = "What `wirebay plan --format markdown` prints for them.", body = Markdown),
))]
async fn write_markdown(Payload(Plans { projects, refused }): Payload<Plans, 10>) -> Result<Json<Markdown>, Error> {
    let plans = projects.into_iter().map(|(name, plan)| (name, Ok(plan)));
    let plans = ByProject(plans.chain(refused.into_iter().map(|(name, it)| (name, Err(it.into())))).collect());
    blocking(move || Ok(Json(Markdown { text: markdown::render(&plans) }))).await
}
