//! A resource type or a data source, with the plugin that has it.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use wirebay_library::{Map, TypeSchema, Verb, nearest};

use super::{
    form::Form,
    settings::{PLUGIN, VERSION, plugin, setting},
};
use crate::{Context, Installed, Plugins, plugins::host::Loaded};

/// For how long the resources of one run share a kind, so that not each of them looks at the lock file and the plugin's program.
const SHARED_FOR: Duration = Duration::from_secs(1);

pub(super) struct Kind {
    pub plugin: Loaded,
    pub name: String,
    pub schema: Arc<TypeSchema>,
}

/// The kinds that were fetched lately, and when.
#[derive(Default)]
pub(in crate::plugins) struct Kinds(Mutex<HashMap<String, (Instant, Arc<Kind>)>>);

impl Kind {
    pub(super) async fn get(
        plugins: &Plugins,
        cx: &Context<'_>,
        settings: &Map,
        verb: Verb,
        name: &str,
    ) -> Result<Arc<Kind>, String> {
        let [plugin, version] = [PLUGIN, VERSION].map(|name| setting(settings, name).as_str().unwrap_or_default());
        let key = [cx.run, plugin, version, if verb == Verb::Read { "data" } else { "resource" }, name].join("\n");
        if let Some((_, kind)) = plugins.kinds.0.lock().get(&key).filter(|(since, _)| since.elapsed() < SHARED_FOR) {
            return Ok(kind.clone());
        }
        let kind = Arc::new(Box::pin(Kind::fetch(plugins, cx, settings, verb, name)).await?);
        let mut kinds = plugins.kinds.0.lock();
        kinds.retain(|_, (since, _)| since.elapsed() < SHARED_FOR);
        kinds.insert(key, (Instant::now(), kind.clone()));
        Ok(kind)
    }

    async fn fetch(
        plugins: &Plugins,
        cx: &Context<'_>,
        settings: &Map,
        verb: Verb,
        name: &str,
    ) -> Result<Kind, String> {
        let address = plugin(settings)?;
        let progress = |done: u64, total: Option<u64>| {
            let of = total.map(|total| format!(" of {}", total >> 20)).unwrap_or_default();
            (cx.status)(&format!("downloading {address}: {}{of} MiB", done >> 20));
        };
        let installed =
            plugins.source.fetch(&address, setting(settings, VERSION).as_str().unwrap_or_default(), &progress).await?;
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
