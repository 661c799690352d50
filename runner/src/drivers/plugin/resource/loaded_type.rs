//! Loads the schema of a resource type or a data source, with the plugin that has it.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use wirebay_library::{TypeSchema, Verb, nearest};

use super::value_type::ValueType;
use crate::{Context, Installed, PluginBinding, Plugins, drivers::plugin::host::Loaded};

/// For how long the resources of one run share a pin or a loaded type, so that each need not read the lock file and the plugin's binary.
const SHARED_FOR: Duration = Duration::from_secs(1);

pub(super) struct LoadedType {
    pub plugin: Loaded,
    pub name: String,
    pub schema: Arc<TypeSchema>,
}

/// The pins and types that runs have looked up lately.
#[derive(Default)]
pub(in crate::drivers::plugin) struct TypeCache {
    pins: ExpiringCache<String>,
    types: ExpiringCache<Arc<LoadedType>>,
}

struct ExpiringCache<T>(Mutex<HashMap<String, (Instant, T)>>);

impl<T> Default for ExpiringCache<T> {
    fn default() -> ExpiringCache<T> {
        ExpiringCache(Mutex::default())
    }
}

impl<T: Clone> ExpiringCache<T> {
    /// A failure is not cached.
    async fn get<F>(&self, key: &[&str], look_up: impl FnOnce() -> F) -> Result<T, String>
    where
        F: Future<Output = Result<T, String>>,
    {
        let key = key.join("\n");
        if let Some((_, found)) = self.0.lock().get(&key).filter(|(since, _)| since.elapsed() < SHARED_FOR) {
            return Ok(found.clone());
        }
        let found = Box::pin(look_up()).await?;
        let mut all = self.0.lock();
        all.retain(|_, (since, _)| since.elapsed() < SHARED_FOR);
        all.insert(key, (Instant::now(), found.clone()));
        Ok(found)
    }
}

/// The version that the workspace pins, where the binding holds a constraint.
pub(super) async fn pinned(plugins: &Plugins, cx: &Context<'_>, binding: &PluginBinding) -> Result<String, String> {
    let constraint = binding.version.as_deref();
    let pin = || plugins.source.pin(&binding.address, constraint);
    plugins.type_cache.pins.get(&[cx.run, &binding.address.to_string(), constraint.unwrap_or_default()], pin).await
}

impl LoadedType {
    pub(super) async fn get(
        plugins: &Plugins,
        cx: &Context<'_>,
        binding: &PluginBinding,
        verb: Verb,
        name: &str,
    ) -> Result<Arc<LoadedType>, String> {
        let (address, version) = (binding.address.to_string(), binding.version.as_deref().unwrap_or_default());
        let key = [cx.run, &address, version, if verb == Verb::Read { "data" } else { "resource" }, name];
        plugins
            .type_cache
            .types
            .get(&key, || async { LoadedType::fetch(plugins, cx, binding, verb, name).await.map(Arc::new) })
            .await
    }

    async fn fetch(
        plugins: &Plugins,
        cx: &Context<'_>,
        binding: &PluginBinding,
        verb: Verb,
        name: &str,
    ) -> Result<LoadedType, String> {
        let address = &binding.address;
        let progress = |done: u64, total: Option<u64>| {
            let of = total.map(|total| format!(" of {}", total >> 20)).unwrap_or_default();
            (cx.status)(&format!("downloading {address}: {}{of} MiB", done >> 20));
        };
        let installed =
            plugins.source.fetch(address, binding.version.as_deref().unwrap_or_default(), &progress).await?;
        let plugin = plugins.pool.load(&installed).await?;
        Ok(LoadedType { schema: schema_of(&plugin, verb, name)?, plugin, name: name.to_owned() })
    }

    pub(super) fn installed(&self) -> &Installed {
        self.plugin.installed()
    }

    pub(super) fn data_source(&self, name: &str) -> Result<Arc<TypeSchema>, String> {
        schema_of(&self.plugin, Verb::Read, name)
    }

    pub(super) fn value_type(&self) -> ValueType<'_> {
        ValueType::Block(&self.schema.block)
    }
}

fn schema_of(plugin: &Loaded, verb: Verb, name: &str) -> Result<Arc<TypeSchema>, String> {
    let (schema, installed) = (&plugin.schema, plugin.installed());
    let (types, others, what, hint) = match verb {
        Verb::Manage => {
            (&schema.resources, &schema.data_sources, "resource type", "; it is a data source, so write `data`")
        }
        Verb::Read => {
            (&schema.data_sources, &schema.resources, "data source", "; it is a resource type, so write `type`")
        }
    };
    types.get(name).cloned().ok_or_else(|| {
        let hint = if others.get(name).is_some() { hint.to_owned() } else { nearest(name, types.names()) };
        format!("{} {} has no {what} `{name}`{hint}", installed.plugin, installed.version)
    })
}
