//! Routes for the workspace's provider plugins.

use axum::{Extension, Json, extract::State, http::StatusCode, response::IntoResponse};
use serde::Serialize;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{
    App,
    extract::{Name, Payload},
    guard::Audit,
};
use crate::{
    Error,
    model::{AddedPlugin, Plugin, PluginList, PluginRequest, PluginUpgrade, UpgradedPlugin},
    util::files,
};

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(list_plugins, add_plugin))
        .routes(routes!(remove_plugin))
        .routes(routes!(install_plugin))
        .routes(routes!(upgrade_plugin))
}

async fn listed(app: &App) -> Result<PluginList, Error> {
    let manager = app.manager.clone();
    manager.services().plugins.refresh().await?;
    files::blocking(move || manager.plugins()).await
}

/// Makes the change, and audits it unless the plugin was already pinned and installed like that.
async fn audited<T: Serialize>(
    app: &App,
    subject: String,
    change: impl Future<Output = Result<T, Error>>,
    entry_of: fn(&T) -> &Plugin,
) -> Result<(Extension<Audit>, Json<T>), Error> {
    let store = &app.manager.services().plugins;
    let (before, pins) = (listed(app).await?.plugins, store.pins()?);
    let answer = change.await?;
    let entry = entry_of(&answer);
    let is_same = |old: &Plugin| {
        old.plugin == entry.plugin && old.installed && old.version == entry.version && old.name == entry.name
    };
    let is_unchanged = before.iter().any(is_same) && store.pins().is_ok_and(|now| now == pins);
    Ok((Extension(if is_unchanged { Audit::Skip } else { Audit::Subject(subject) }), Json(answer)))
}

/// List the pinned plugins, and the downloads that are under way
#[utoipa::path(get, path = "/plugins", responses((status = 200, description = "The plugins.", body = PluginList)))]
async fn list_plugins(State(app): State<App>) -> Result<Json<PluginList>, Error> {
    listed(&app).await.map(Json)
}

/// Pin and install a plugin, and make its resource types components
#[utoipa::path(post, path = "/plugins", request_body = PluginRequest, responses(
    (status = 200, description = "It is added.", body = AddedPlugin),
    (status = 409, description = "It has another name, which is in use."),
    (status = 503, description = "It cannot be downloaded, verified or started. Nothing was pinned."),
))]
async fn add_plugin(State(app): State<App>, Payload(body): Payload<PluginRequest>) -> Result<impl IntoResponse, Error> {
    audited(&app, body.plugin.clone(), app.manager.add_plugin(body), |added| &added.entry).await
}

/// Remove a plugin, by its name or its address
#[utoipa::path(delete, path = "/plugins/{name}", responses(
    (status = 204, description = "Its components are gone, and so is its pin unless modules use it."),
    (status = 409, description = "A blueprint or a deployed unit uses it."),
))]
async fn remove_plugin(State(app): State<App>, Name(name): Name<0>) -> Result<StatusCode, Error> {
    app.manager.remove_plugin(&name).await.map(|()| StatusCode::NO_CONTENT)
}

/// Install a plugin's pinned version
#[utoipa::path(post, path = "/plugins/{name}/install", responses(
    (status = 200, description = "It is installed.", body = Plugin),
))]
async fn install_plugin(State(app): State<App>, Name(name): Name<0>) -> Result<impl IntoResponse, Error> {
    audited(&app, name.clone(), app.manager.install_plugin(&name), |entry| entry).await
}

/// Install and pin the newest version that fits
#[utoipa::path(post, path = "/plugins/{name}/upgrade", request_body = PluginUpgrade, responses(
    (status = 200, description = "The plugin as it is pinned now.", body = UpgradedPlugin),
))]
async fn upgrade_plugin(
    State(app): State<App>,
    Name(name): Name<0>,
    Payload(body): Payload<PluginUpgrade>,
) -> Result<impl IntoResponse, Error> {
    let upgrade = app.manager.upgrade_plugin(&name, body.version.as_deref());
    audited(&app, name.clone(), upgrade, |upgraded| &upgraded.entry).await
}
