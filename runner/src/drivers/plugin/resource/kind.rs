//! A resource type or a data source, with the plugin that has it.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use wirebay_library::{TypeSchema, Verb, nearest};

use super::form::Form;
use crate::{Context, Installed, PluginBinding, Plugins, drivers::plugin::host::Loaded};

/// For how long the resources of one run share a pin or a kind, so that not each of them looks at the lock file and the plugin's program.
const SHARED_FOR: Duration = Duration::from_secs(1);

pub(super) struct Kind {
    pub plugin: Loaded,
    pub name: String,
    pub schema: Arc<TypeSchema>,
}

/// What runs have looked up lately.
#[derive(Default)]
pub(in crate::drivers::plugin) struct Kinds {
    pins: Lately<String>,
    kinds: Lately<Arc<Kind>>,
}

struct Lately<T>(Mutex<HashMap<String, (Instant, T)>>);

impl<T> Default for Lately<T> {
    fn default() -> Lately<T> {
        Lately(Mutex::default())
    }
}

impl<T: Clone> Lately<T> {
    /// A failure is not kept.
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
    plugins.kinds.pins.get(&[cx.run, &binding.address.to_string(), constraint.unwrap_or_default()], pin).await
}

impl Kind {
    pub(super) async fn get(
        plugins: &Plugins,
        cx: &Context<'_>,
        binding: &PluginBinding,
        verb: Verb,
        name: &str,
    ) -> Result<Arc<Kind>, String> {
        let (address, version) = (binding.address.to_string(), binding.version.as_deref().unwrap_or_default());
        let key = [cx.run, &address, version, if verb == Verb::Read { "data" } else { "resource" }, name];
        plugins
            .kinds
            .kinds
            .get(&key, || async { Kind::fetch(plugins, cx, binding, verb, name).await.map(Arc::new) })
            .await
    }

    async fn fetch(
        plugins: &Plugins,
        cx: &Context<'_>,
        binding: &PluginBinding,
        verb: Verb,
        name: &str,
    ) -> Result<Kind, String> {
        let address = &binding.address;
        let progress = |done: u64, total: Option<u64>| {
            let of = total.map(|total| format!(" of {}", total >> 20)).unwrap_or_default();
            (cx.status)(&format!("downloading {address}: {}{of} MiB", done >> 20));
        };
        let installed =
            plugins.source.fetch(address, binding.version.as_deref().unwrap_or_default(), &progress).await?;
        let plugin = plugins.pool.load(&installed).await?;
        Ok(Kind { schema: schema_of(&plugin, verb, name)?, plugin, name: name.to_owned() })
    }

    pub(super) fn installed(&self) -> &Installed {
        self.plugin.installed()
    }

    pub(super) fn data_source(&self, name: &str) -> Result<Arc<TypeSchema>, String> {
        schema_of(&self.plugin, Verb::Read, name)
    }

    pub(super) fn form(&self) -> Form<'_> {
        Form::Block(&self.schema.block)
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
