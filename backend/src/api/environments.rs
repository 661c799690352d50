//! Routes for environments: what a project inherits, its overrides, its args, and how it differs from another.

use std::sync::Arc;

use axum::{
    Extension, Json,
    extract::State,
    response::{IntoResponse, Response},
};
use utoipa_axum::{router::OpenApiRouter, routes};
use wirebay_library::ValuePath;

use super::{
    App,
    extract::{Name, Payload, Project},
    guard::Audit,
    instances::audited,
};
use crate::{
    Error, ErrorCode, ProjectOperator,
    model::{
        ArgsChanged, ArgsEdit, BlueprintText, Caller, Inheritance, InheritanceEdit, InstanceDifference, OverrideTarget,
        Permission, Role,
    },
    project::{ArgValue, Written, promotion::deployed_args},
};

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(get_inheritance, put_inheritance))
        .routes(routes!(get_merged_blueprint))
        .routes(routes!(edit_args))
        .routes(routes!(reset_overrides))
        .routes(routes!(move_to_base))
        .routes(routes!(compare_projects))
}

/// A project other than the one that the route's rule has covered.
async fn readable(app: &App, caller: &Caller, project: &str) -> Result<Arc<ProjectOperator>, Error> {
    caller.authorize(Permission::Role { role: Role::Viewer, project })?;
    app.manager.project_among(project, |name| caller.sees(name)).await
}

fn paths<'a>(names: impl IntoIterator<Item = &'a String>) -> Result<Vec<ValuePath>, Error> {
    let paths: Result<Vec<ValuePath>, _> = names.into_iter().map(|name| name.parse()).collect();
    match paths {
        Ok(paths) if paths.is_empty() || paths.iter().any(ValuePath::is_empty) => {
            Err(Error::new(ErrorCode::Invalid, "name an arg, or a path inside one"))
        }
        paths => paths.map_err(|error| Error::new(ErrorCode::Invalid, error.to_string())),
    }
}

fn written(Written { saved, touched }: Written<ArgsChanged>) -> Response {
    (audited(&touched), Json(saved)).into_response()
}

/// Tell what a project inherits and overrides
#[utoipa::path(get, path = "/projects/{project}/inheritance", responses(
    (status = 200, description = "Its base, and what its own file says over that.", body = Inheritance),
))]
async fn get_inheritance(
    Project(project): Project,
    Extension(caller): Extension<Caller>,
) -> Result<Json<Inheritance>, Error> {
    project.inheritance(|base| caller.sees(base)).await.map(Json)
}

/// Set a project's `extends` and `abstract`
#[utoipa::path(put, path = "/projects/{project}/inheritance", request_body = InheritanceEdit, responses(
    (status = 200, description = "As it is now.", body = Inheritance),
))]
async fn put_inheritance(
    Project(project): Project,
    Extension(caller): Extension<Caller>,
    Payload(edit): Payload<InheritanceEdit>,
) -> Result<impl IntoResponse, Error> {
    let has_changed = project.set_inheritance(edit).await?;
    Ok((Audit::only_if(has_changed), Json(project.inheritance(|base| caller.sees(base)).await?)))
}

/// Get a blueprint with its bases merged in
#[utoipa::path(get, path = "/projects/{project}/blueprint/merged", responses(
    (status = 200, description = "The text of a file that extends nothing, and has the same instances.", body = BlueprintText),
))]
async fn get_merged_blueprint(Project(project): Project) -> Result<Json<BlueprintText>, Error> {
    Ok(Json(BlueprintText::new(&project.merged_text().await?)))
}

/// Set, unset or promote args
#[utoipa::path(post, path = "/projects/{project}/instances/{id}/args", request_body = ArgsEdit, responses(
    (status = 200, description = "All of them were written.", body = ArgsChanged),
))]
async fn edit_args(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Project(project): Project,
    Name(id): Name<1>,
    Payload(edit): Payload<ArgsEdit>,
) -> Result<Response, Error> {
    let values = match edit {
        ArgsEdit::Unset(names) => return project.unset_args(&id, paths(&names)?).await.map(written),
        ArgsEdit::Set(texts) => paths(texts.keys())?.into_iter().zip(texts.into_values().map(ArgValue::Text)).collect(),
        ArgsEdit::Promote { from, names } => {
            let (source, paths) = (readable(&app, &caller, &from).await?, paths(&names)?);
            let values = deployed_args(&source, &id, &paths).await?;
            paths.into_iter().zip(values.into_iter().map(ArgValue::Data)).collect()
        }
    };
    project.set_args(&id, values).await.map(written)
}

/// Drop an instance's overrides, or bring back one that was removed
#[utoipa::path(post, path = "/projects/{project}/instances/{id}/reset", request_body = OverrideTarget, responses(
    (status = 200, description = "The base's values count again.", body = ArgsChanged),
))]
async fn reset_overrides(
    Project(project): Project,
    Name(id): Name<1>,
    Payload(target): Payload<OverrideTarget>,
) -> Result<Response, Error> {
    project.reset(&id, &target.path).await.map(written)
}

/// Move an instance's overrides, or an instance of the project's own, into the base
#[utoipa::path(post, path = "/projects/{project}/instances/{id}/move-to-base", request_body = OverrideTarget, responses(
    (status = 200, description = "Every project that extends the base inherits them now.", body = ArgsChanged),
))]
async fn move_to_base(
    Project(project): Project,
    Name(id): Name<1>,
    Payload(target): Payload<OverrideTarget>,
) -> Result<Response, Error> {
    project.move_to_base(&id, &target.path).await.map(written)
}

/// Compare the instances of two projects
#[utoipa::path(get, path = "/projects/{project}/diff/{other}", responses(
    (status = 200, description = "Those that differ in more than their place on the canvas.", body = Vec<InstanceDifference>),
))]
async fn compare_projects(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Project(project): Project,
    Name(other): Name<1>,
) -> Result<Json<Vec<InstanceDifference>>, Error> {
    let other = readable(&app, &caller, &other).await?;
    project.differences_from(&other).await.map(Json)
}
