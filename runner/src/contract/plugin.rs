//! Resource types that come from plugins, and so are not known until a module names them.

use std::{collections::BTreeMap, sync::Arc};

use async_trait::async_trait;
use wirebay_library::Value;

use crate::{Environment, Provider};

/// Runs plugins, and puts each of their resource types behind [`Provider`].
pub(crate) trait PluginHost: Send + Sync {
    /// The provider serves one resource for one job.
    fn provider(self: Arc<Self>, request: PluginRequest<'_>, data_sources: DataSources) -> Arc<dyn Provider>;
}

pub(crate) struct PluginRequest<'a> {
    pub project: &'a str,
    /// As a record has it.
    pub resource_type: &'a str,
    /// See [`crate::JobOptions::skip_create_plans`].
    pub skip_create_plans: bool,
}

/// A data source that a plugin lacks, and that a module's `find` can name as if the plugin had it.
#[async_trait]
pub(crate) trait DataSource: Send + Sync {
    /// `config` is the configuration of the resource's provider. `with` has not been checked against any schema.
    async fn read(&self, environment: &Environment, config: &Value, with: &Value) -> Result<Value, String>;
}

/// By name.
pub(crate) type DataSources = Arc<BTreeMap<&'static str, Arc<dyn DataSource>>>;
