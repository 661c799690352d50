//! OpenTofu and Terraform provider plugins, hosted directly.

mod host;
mod resource;
mod writes;

use std::{path::PathBuf, sync::Arc};

use async_trait::async_trait;
use wirebay_library::{PluginAddress, PluginSchema};

use self::resource::PluginResource;
use crate::{
    Environment, Provider, Providers,
    contract::plugin::{DataSources, PluginHost, PluginRequest},
};

/// Where plugins come from. Both calls are made for every resource, so they are quick once they have succeeded.
/// Each error is a whole message, which names the plugin and the remedy.
#[async_trait]
pub trait PluginSource: Send + Sync {
    /// The version that the workspace has pinned, which must fit the constraint. With none, the newest that fits is pinned.
    async fn pin(&self, plugin: &PluginAddress, constraint: Option<&str>) -> Result<String, String>;

    /// The pinned version, or `least` if that is newer or nothing is pinned. It is downloaded if need be, once however many
    /// ask. The future may be dropped.
    async fn fetch(&self, plugin: &PluginAddress, least: &str, progress: &OnDownload<'_>) -> Result<Installed, String>;
}

/// Is told how many bytes have come, and of how many if that is known.
pub type OnDownload<'a> = dyn Fn(u64, Option<u64>) + Send + Sync + 'a;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Installed {
    pub plugin: PluginAddress,
    pub version: String,
    pub binary: PathBuf,
}

/// The plugins of one workspace, and their running processes.
pub struct Plugins {
    source: Arc<dyn PluginSource>,
    pool: host::Pool,
    type_cache: resource::TypeCache,
    writes: writes::WriteLimits,
}

impl Plugins {
    pub fn new(environment: Environment, source: Arc<dyn PluginSource>) -> Plugins {
        Plugins {
            source,
            pool: host::Pool::new(environment),
            type_cache: Default::default(),
            writes: Default::default(),
        }
    }

    /// Of the version that [`PluginSource::fetch`] gives. It is cached in memory and on disk.
    pub async fn schema(
        &self,
        plugin: &PluginAddress,
        least: &str,
        progress: &OnDownload<'_>,
    ) -> Result<Arc<PluginSchema>, String> {
        Ok(self.pool.load(&self.source.fetch(plugin, least, progress).await?).await?.schema)
    }
}

impl PluginHost for Plugins {
    fn provider(self: Arc<Self>, request: PluginRequest<'_>, data_sources: DataSources) -> Arc<dyn Provider> {
        Arc::new(PluginResource::new(self, request, data_sources))
    }
}

impl Providers {
    pub fn with_plugins(self, plugins: Arc<Plugins>) -> Providers {
        self.with_plugin_host(plugins)
    }
}
