//! The plugins that a workspace has pinned, and the schemas of those that it has added.

use std::{
    collections::HashMap,
    path::PathBuf,
    sync::{Arc, Weak},
    time::Duration,
};

use async_trait::async_trait;
use futures::{StreamExt, future::join_all, stream::BoxStream};
use parking_lot::Mutex;
use tokio::sync::watch;
use wirebay_library::{PinnedPlugin, PluginAddress, PluginSchema};
use wirebay_runner::Plugins;

use crate::{adapters::registry::Store, util::files};

/// By plugin and version.
type SchemaCache = HashMap<(PluginAddress, String), Arc<Mutex<SchemaResult>>>;

const FIRST_PAUSE: Duration = Duration::from_millis(if cfg!(test) { 1 } else { 5000 });
const LONGEST_PAUSE: Duration = Duration::from_secs(300);

type SchemaResult = Result<Arc<PluginSchema>, String>;

#[async_trait]
pub(super) trait PluginSource: Send + Sync {
    /// Each pinned plugin with its version, and its name if it was added.
    async fn pins(&self) -> Result<Vec<(PluginAddress, String, Option<String>)>, String>;

    async fn schema(&self, plugin: &PluginAddress, version: &str) -> SchemaResult;

    /// Yields when a pin may have moved with no change to the lock file.
    fn moves(&self) -> BoxStream<'static, ()> {
        futures::stream::empty().boxed()
    }
}

#[async_trait]
impl PluginSource for (Arc<Store>, Arc<Plugins>) {
    async fn pins(&self) -> Result<Vec<(PluginAddress, String, Option<String>)>, String> {
        let store = self.0.clone();
        store.refresh_if_possible().await.map_err(|error| error.message)?;
        let pins = files::blocking(move || store.pins()).await.map_err(|error| error.message)?;
        Ok(pins.into_iter().map(|(plugin, pin)| (plugin, pin.version, pin.name)).collect())
    }

    async fn schema(&self, plugin: &PluginAddress, version: &str) -> SchemaResult {
        self.1.schema(plugin, version, &|_, _| {}).await
    }

    fn moves(&self) -> BoxStream<'static, ()> {
        self.0.moves()
    }
}

/// Caches each plugin's schema. A plugin that fails to load is retried in the background, so that it delays only one
/// load.
pub(super) struct PinnedPlugins {
    pub(super) lock_file: PathBuf,
    plugin_source: Arc<dyn PluginSource>,
    answers: Mutex<SchemaCache>,
    recovered: watch::Sender<()>,
}

impl PinnedPlugins {
    pub(super) fn new(lock_file: PathBuf, plugin_source: Arc<dyn PluginSource>) -> PinnedPlugins {
        PinnedPlugins { lock_file, plugin_source, answers: Mutex::default(), recovered: watch::Sender::new(()) }
    }

    pub(super) async fn now(&self) -> Result<Vec<PinnedPlugin>, String> {
        let pins = self.plugin_source.pins().await?;
        self.answers.lock().retain(|key, _| {
            pins.iter().any(|(plugin, version, name)| name.is_some() && (plugin, version) == (&key.0, &key.1))
        });
        let complete = pins.into_iter().map(|(plugin, version, name)| async move {
            let added = match name {
                Some(name) => Some((name, self.schema(&plugin, &version).await)),
                None => None,
            };
            PinnedPlugin { plugin, version, added }
        });
        Ok(join_all(complete).await)
    }

    async fn schema(&self, plugin: &PluginAddress, version: &str) -> SchemaResult {
        let key = (plugin.clone(), version.to_owned());
        if let Some(known) = self.answers.lock().get(&key) {
            return known.lock().clone();
        }
        let answer = self.plugin_source.schema(plugin, version).await;
        let slot = Arc::new(Mutex::new(answer.clone()));
        if answer.is_err() {
            tokio::spawn(retry(self.plugin_source.clone(), key.clone(), Arc::downgrade(&slot), self.recovered.clone()));
        }
        self.answers.lock().insert(key, slot);
        answer
    }

    pub(super) fn moves(&self) -> BoxStream<'static, ()> {
        self.plugin_source.moves()
    }

    /// Yields when a retry has loaded a plugin.
    pub(super) fn recoveries(&self) -> BoxStream<'static, ()> {
        let next = |mut told: watch::Receiver<()>| async { told.changed().await.ok().map(|()| ((), told)) };
        futures::stream::unfold(self.recovered.subscribe(), next).boxed()
    }
}

/// Retries until the plugin loads, or is no longer wanted.
async fn retry(
    plugin_source: Arc<dyn PluginSource>,
    (plugin, version): (PluginAddress, String),
    slot: Weak<Mutex<SchemaResult>>,
    recovered: watch::Sender<()>,
) {
    for pause in std::iter::successors(Some(FIRST_PAUSE), |pause| Some(LONGEST_PAUSE.min(*pause * 2))) {
        tokio::time::sleep(pause).await;
        let Some(slot) = slot.upgrade() else { return };
        if let Ok(schema) = plugin_source.schema(&plugin, &version).await {
            *slot.lock() = Ok(schema);
            return recovered.send_replace(());
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

    use super::*;

    /// Fails twice.
    #[derive(Default)]
    struct Flaky(AtomicUsize);

    #[async_trait]
    impl PluginSource for Flaky {
        async fn pins(&self) -> Result<Vec<(PluginAddress, String, Option<String>)>, String> {
            Ok(vec![("a/b".parse()?, "1.0.0".into(), Some("b".into())), ("a/c".parse()?, "2.0.0".into(), None)])
        }

        async fn schema(&self, _: &PluginAddress, _: &str) -> SchemaResult {
            if self.0.fetch_add(1, SeqCst) < 2 { Err("away".into()) } else { Ok(Arc::default()) }
        }
    }

    #[tokio::test]
    async fn a_plugin_that_cannot_be_had_holds_up_one_load_and_is_announced_when_it_comes() {
        let plugin_source = Arc::new(Flaky::default());
        let pinned = PinnedPlugins::new(PathBuf::new(), plugin_source.clone());
        let mut recoveries = pinned.recoveries();
        let is_there = async || pinned.now().await.unwrap()[0].added.as_ref().unwrap().1.is_ok();
        assert_eq!((is_there().await, is_there().await, plugin_source.0.load(SeqCst)), (false, false, 1));
        recoveries.next().await.unwrap();
        assert_eq!((is_there().await, plugin_source.0.load(SeqCst)), (true, 3));
    }
}
