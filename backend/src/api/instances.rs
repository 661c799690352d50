//! Routes for instances: their place in the blueprint, their secrets, and what is recorded of them.

use std::collections::BTreeMap;

use axum::{
    Extension, Json,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use indexmap::IndexMap;
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::{router::OpenApiRouter, routes};
use wirebay_library::{Instance, Map, Value};

use super::{
    App,
    extract::{IfMatch, Name, Params, Payload, Project},
    guard::Audit,
};
use crate::{
    Error, ErrorCode, ProjectOperator,
    model::{Fact, InstanceIdentity, ResourceState},
    project::Written,
};

const SET_SECRET: &str = "secret.set";
const REMOVE_SECRET: &str = "secret.remove";

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(list_instances, patch_instances))
        .routes(routes!(get_instance, put_instance, patch_instance, delete_instance))
        .routes(routes!(list_secrets, set_secrets))
        .routes(routes!(rotate_secret))
        .routes(routes!(get_outputs))
        .routes(routes!(get_facts))
        .routes(routes!(list_resources))
        .routes(routes!(forget_instance))
        .merge(super::editor::routes())
        .merge(super::edits::routes())
        .merge(super::environments::routes())
}

/// The fields of an Instance, written as in a blueprint. In a patch, null removes a field.
#[derive(Deserialize, ToSchema)]
#[serde(transparent)]
#[schema(value_type = IndexMap<String, Value>)]
struct InstanceFields(serde_json::Value);

/// A merge patch for each instance, by id. Null deletes the instance.
#[derive(Deserialize, ToSchema)]
#[serde(transparent)]
#[schema(value_type = IndexMap<String, InstancePatch>)]
pub(super) struct InstanceChanges(pub IndexMap<String, Option<serde_json::Value>>);

/// Only the document knows this: it cannot put an optional reference in a map.
#[derive(ToSchema)]
#[schema(value_type = Option<InstanceFields>, description = "A merge patch, or null.")]
struct InstancePatch(());

/// New values by name. Null removes a secret.
#[derive(Deserialize, ToSchema)]
#[serde(transparent)]
struct SecretChanges(BTreeMap<String, Option<String>>);

fn tagged((instance, version): (Instance, String)) -> Response {
    ([(header::ETAG, format!("\"{version}\""))], Json(instance)).into_response()
}

pub(super) fn audited(ids: &[String]) -> Extension<Audit> {
    Extension(if ids.is_empty() { Audit::Skip } else { Audit::Subject(ids.join(", ")) })
}

fn written(Written { saved, touched }: Written<(Instance, String)>) -> Response {
    (audited(&touched), tagged(saved)).into_response()
}

fn only_moves(patch: &serde_json::Value) -> bool {
    patch.as_object().is_some_and(|fields| fields.keys().all(|field| field == "position"))
}

/// List a blueprint's instances
#[utoipa::path(get, path = "/projects/{project}/instances", responses(
    (status = 200, description = "By id, in the order written.", body = IndexMap<String, Instance>),
))]
async fn list_instances(Project(project): Project) -> Result<Json<IndexMap<String, Instance>>, Error> {
    project.instances().await.map(Json)
}

/// Add, change and delete several instances in one write
#[utoipa::path(patch, path = "/projects/{project}/instances",
    request_body(content((InstanceChanges = "application/json"), (InstanceChanges = "application/merge-patch+json"))),
    responses((status = 200, description = "Those that are new or changed.", body = IndexMap<String, Instance>)),
)]
async fn patch_instances(
    Project(project): Project,
    Payload(InstanceChanges(changes)): Payload<InstanceChanges>,
) -> Response {
    let asked = changes.iter().filter(|(_, patch)| !patch.as_ref().is_some_and(only_moves));
    let asked: Vec<_> = asked.map(|(id, _)| id.clone()).collect();
    match project.edit_instances(changes).await {
        Ok(Written { saved, touched }) => (audited(&touched), Json(saved)).into_response(),
        Err(error) => (audited(&asked), error).into_response(),
    }
}

/// Get an instance
#[utoipa::path(get, path = "/projects/{project}/instances/{id}", responses(
    (status = 200, description = "The instance.", body = Instance, headers(("ETag" = String))),
))]
async fn get_instance(Project(project): Project, Name(id): Name<1>) -> Result<Response, Error> {
    project.instance(&id).await.map(tagged)
}

/// Add or replace an instance
#[utoipa::path(put, path = "/projects/{project}/instances/{id}", request_body = InstanceFields,
    params(("If-Match" = Option<String>, Header, nullable = false, description = "An ETag, or `*`.")),
    responses(
        (status = 200, description = "The instance as saved.", body = Instance, headers(("ETag" = String))),
        (status = 412, description = "The instance has changed since `If-Match` was read."),
    ),
)]
async fn put_instance(
    Project(project): Project,
    Name(id): Name<1>,
    IfMatch(version): IfMatch,
    Payload(InstanceFields(instance)): Payload<InstanceFields, 2>,
) -> Result<Response, Error> {
    project.put_instance(&id, instance, version.as_deref()).await.map(written)
}

/// Change an instance with a JSON merge patch
#[utoipa::path(patch, path = "/projects/{project}/instances/{id}",
    request_body(content((InstanceFields = "application/json"), (InstanceFields = "application/merge-patch+json"))),
    params(("If-Match" = Option<String>, Header, nullable = false, description = "An ETag, or `*`.")),
    responses(
        (status = 200, description = "The instance as saved.", body = Instance, headers(("ETag" = String))),
        (status = 412, description = "The instance has changed since `If-Match` was read."),
    ),
)]
async fn patch_instance(
    Project(project): Project,
    Name(id): Name<1>,
    IfMatch(version): IfMatch,
    Payload(InstanceFields(patch)): Payload<InstanceFields, 2>,
) -> impl IntoResponse {
    let if_failed = Audit::only_if(!only_moves(&patch));
    project.patch_instance(&id, patch, version.as_deref()).await.map(written).map_err(|error| (if_failed, error))
}

/// Remove an instance, and the wires from it
#[utoipa::path(delete, path = "/projects/{project}/instances/{id}",
    params(("If-Match" = Option<String>, Header, nullable = false, description = "An ETag, or `*`.")),
    responses(
        (status = 204, description = "It has left the blueprint. If it is deployed, it is now an orphan."),
        (status = 412, description = "The instance has changed since `If-Match` was read."),
    ),
)]
async fn delete_instance(
    Project(project): Project,
    Name(id): Name<1>,
    IfMatch(version): IfMatch,
) -> Result<StatusCode, Error> {
    project.delete_instance(&id, version.as_deref()).await.map(|()| StatusCode::NO_CONTENT)
}

/// List the secrets that are set
#[utoipa::path(get, path = "/projects/{project}/instances/{key}/secrets", responses(
    (status = 200, description = "Their names.", body = Vec<String>),
))]
async fn list_secrets(Project(project): Project, Name(key): Name<1>) -> Result<Json<Vec<String>>, Error> {
    project.secret_names(&key).await.map(Json)
}

/// The identity of the instance that the key lies in. With it, a request follows that instance to another id.
#[derive(Deserialize, IntoParams, garde::Validate)]
#[into_params(parameter_in = Query)]
#[garde(allow_unvalidated)]
struct IdentityQuery {
    /// Of the instance's identity.
    epoch: Option<String>,
    /// Of the instance's identity.
    serial: Option<u32>,
    /// Of the instance's identity.
    version: Option<String>,
}

impl IdentityQuery {
    fn identity(self) -> Result<Option<InstanceIdentity>, Error> {
        match (self.epoch, self.serial, self.version) {
            (Some(epoch), Some(serial), Some(version)) => Ok(Some(InstanceIdentity { epoch, serial, version })),
            (None, None, None) => Ok(None),
            _ => Err(Error::new(ErrorCode::BadRequest, "give all of `epoch`, `serial` and `version`, or none")),
        }
    }
}

/// Set and remove secrets
#[utoipa::path(put, path = "/projects/{project}/instances/{key}/secrets", params(IdentityQuery), request_body = SecretChanges, responses(
    (status = 200, description = "The names of those that are set now.", body = Vec<String>),
    (status = 412, description = "The instance of that identity is gone, or cannot be recognised."),
))]
async fn set_secrets(
    Project(project): Project,
    Name(key): Name<1>,
    Params(query): Params<IdentityQuery>,
    Payload(SecretChanges(changes)): Payload<SecretChanges>,
) -> Response {
    let only_removes = !changes.is_empty() && changes.values().all(Option::is_none);
    let if_failed = Audit::Actions(vec![(if only_removes { REMOVE_SECRET } else { SET_SECRET }, Some(key.clone()))]);
    let answer = async {
        let (key, _turn) = project.follow_key(&key, query.identity()?).await?;
        let done = change_secrets(&project, &key, changes).await?;
        Ok::<_, Error>((Extension(done), project.secret_names(&key).await.map(Json)).into_response())
    };
    answer.await.unwrap_or_else(|error| (Extension(if_failed), error).into_response())
}

/// A secret that is given the value that it had counts as set, or the log would tell whether a guess was right.
async fn change_secrets(
    project: &ProjectOperator,
    key: &str,
    changes: BTreeMap<String, Option<String>>,
) -> Result<Audit, Error> {
    let had = project.secret_names(key).await?;
    let effective = changes.iter().filter(|(name, value)| value.is_some() || had.contains(name));
    let (set, removed): (Vec<_>, Vec<_>) = effective.partition(|(_, value)| value.is_some());
    let actions = [(SET_SECRET, set), (REMOVE_SECRET, removed)].into_iter().filter(|(_, secrets)| !secrets.is_empty());
    let actions = actions.map(|(action, secrets)| {
        let names: Vec<_> = secrets.iter().map(|(name, _)| name.as_str()).collect();
        (action, Some(format!("{key} {}", names.join(", "))))
    });
    let audit = Audit::Actions(actions.collect());
    project.set_secrets(key, changes).await.map(|()| audit)
}

/// Give a generated secret a new value
#[utoipa::path(post, path = "/projects/{project}/instances/{key}/secrets/{name}/rotate", params(IdentityQuery), responses(
    (status = 204, description = "The new value counts from the unit's next successful update."),
    (status = 412, description = "The instance of that identity is gone, or cannot be recognised."),
))]
async fn rotate_secret(
    Project(project): Project,
    Name(key): Name<1>,
    Name(name): Name<2>,
    Params(query): Params<IdentityQuery>,
) -> Result<StatusCode, Error> {
    let (key, _turn) = project.follow_key(&key, query.identity()?).await?;
    project.rotate_secret(&key, &name).await.map(|()| StatusCode::NO_CONTENT)
}

#[derive(Deserialize, IntoParams, garde::Validate)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
#[garde(allow_unvalidated)]
struct OutputQuery {
    /// Gives secrets in the clear.
    show_secrets: Option<bool>,
}

/// Get an instance's outputs
#[utoipa::path(get, path = "/projects/{project}/instances/{key}/outputs", params(OutputQuery), responses(
    (status = 200, description = "By name.", body = IndexMap<String, Value>),
))]
async fn get_outputs(
    Project(project): Project,
    Name(key): Name<1>,
    Params(query): Params<OutputQuery>,
) -> Result<impl IntoResponse, Error> {
    if query.show_secrets != Some(true) {
        return Ok((None, Json(project.outputs(&key).await?)));
    }
    let outputs = project.outputs_to_reveal(&key).await?;
    let revealed: Map = outputs.iter().map(|(name, value)| (name.clone(), Value::revealed(value))).collect();
    Ok((Audit::only_if(outputs.values().any(Value::has_secret)), Json(revealed)))
}

/// Get a unit's facts
#[utoipa::path(get, path = "/projects/{project}/instances/{key}/facts", params(OutputQuery), responses(
    (status = 200, description = "By label.", body = IndexMap<String, Fact>),
))]
async fn get_facts(
    Project(project): Project,
    Name(key): Name<1>,
    Params(query): Params<OutputQuery>,
) -> Result<impl IntoResponse, Error> {
    if query.show_secrets != Some(true) {
        return Ok((None, Json(project.facts(&key).await?)));
    }
    let mut facts = project.facts_to_reveal(&key).await?;
    let audit = Audit::only_if(facts.values().any(|fact| fact.value.has_secret()));
    facts.values_mut().for_each(|fact| fact.value = fact.value.revealed());
    Ok((audit, Json(facts)))
}

/// List a unit's recorded resources
#[utoipa::path(get, path = "/projects/{project}/instances/{key}/resources", responses(
    (status = 200, description = "With secrets masked.", body = Vec<ResourceState>),
))]
async fn list_resources(Project(project): Project, Name(key): Name<1>) -> Result<Json<Vec<ResourceState>>, Error> {
    project.resources(&key).await.map(Json)
}

/// Drop an instance's state, and leave its objects standing
#[utoipa::path(post, path = "/projects/{project}/instances/{key}/forget", responses(
    (status = 204, description = "Nothing is recorded of it, or of what is below it."),
))]
async fn forget_instance(Project(project): Project, Name(key): Name<1>) -> Result<impl IntoResponse, Error> {
    project.forget(&key).await.map(|had_state| (Audit::only_if(had_state), StatusCode::NO_CONTENT))
}
