//! Adding, listing, installing, upgrading and removing a workspace's plugins. A pin is written last, once its plugin is here.

use crate::ports::plugins::{PluginStore, PluginUsage};
use async_trait::async_trait;
use std::{collections::BTreeMap, sync::Arc};
use wirebay_library::{PluginAddress, nearest};
use wirebay_runner::Plugins;

use super::{
    Store,
    constraint::Constraint,
    edit_pins,
    lock_file::{Pins, check_name},
    require_fit,
};
use crate::{
    Error, ErrorCode,
    model::{AddedPlugin, Plugin, PluginDownload, PluginList, PluginRequest, UpgradedPlugin},
    ports::plugins::Pin,
    util::text::listed,
};

pub(crate) struct PluginManager {
    pub store: Arc<Store>,
    /// Starts a plugin to read its schema.
    pub host: Arc<Plugins>,
}

#[async_trait]
impl PluginStore for PluginManager {
    async fn refresh(&self) -> Result<(), Error> {
        self.store.refresh().await
    }

    fn pins(&self) -> Result<BTreeMap<PluginAddress, Pin>, Error> {
        self.store.pins()
    }

    fn list(&self) -> Result<PluginList, Error> {
        let store = &self.store;
        let plugins = store.pins()?.iter().map(|(plugin, pin)| store.entry(plugin, pin)).collect();
        let downloads = store.installer.downloads.borrow();
        let downloads = downloads.iter().map(|((plugin, _), &(done, total))| PluginDownload {
            plugin: plugin.to_string(),
            done,
            total,
        });
        Ok(PluginList { plugins, downloads: downloads.collect() })
    }

    async fn add(&self, request: PluginRequest, usage: &dyn PluginUsage) -> Result<AddedPlugin, Error> {
        let store = &self.store;
        let plugin: PluginAddress = request.plugin.parse().map_err(invalid)?;
        let constraint = constraint(request.version.as_deref())?;
        store.refresh().await?;
        let pins = store.current()?;
        let former = pins.get(&plugin).and_then(|pin| pin.name.as_deref());
        let name = request.name.unwrap_or_else(|| former.unwrap_or(plugin.name()).to_owned());
        check_name(&pins, &plugin, &name).map_err(invalid)?;
        if let Some(former) = former.filter(|former| *former != name) {
            let uses = usage.plugin_uses(&plugin, Some(former)).await?;
            require_unused(&format!("{plugin} keeps the name `{former}`"), uses.direct)?;
        }
        let pin = match pins.get(&plugin) {
            Some(pin) => require_fit(&plugin, pin, &constraint).map(|()| pin.clone())?,
            None => store.installer.choose(&plugin, &constraint).await?,
        };
        store.install(&plugin, &pin).await?;
        let schema = self.host.schema(&plugin, &pin.version, &|_, _| {}).await;
        let types = schema.map_err(|cause| Error::new(ErrorCode::Unavailable, cause))?.resources.names().len();
        let entry = store.edit(plugin, move |pins, plugin| {
            check_name(pins, plugin, &name).map_err(invalid)?;
            let pin = pins.entry(plugin.clone()).or_insert(pin);
            pin.name = Some(name);
            require_fit(plugin, pin, &constraint).map(|()| pin.clone())
        });
        Ok(AddedPlugin { entry: entry.await?, types })
    }

    async fn install(&self, which: &str) -> Result<Plugin, Error> {
        let store = &self.store;
        let (plugin, pin) = store.resolve(which).await?;
        store.install(&plugin, &pin).await.map(|()| store.entry(&plugin, &pin))
    }

    async fn upgrade(
        &self,
        which: &str,
        version: Option<&str>,
        usage: &dyn PluginUsage,
    ) -> Result<UpgradedPlugin, Error> {
        let store = &self.store;
        let (plugin, old) = store.resolve(which).await?;
        let mut wanted = constraint(version)?;
        let mut may_stay = false;
        if version.is_none() {
            for text in usage.plugin_uses(&plugin, old.name.as_deref()).await?.constraints {
                wanted = wanted.and(constraint(Some(&text))?);
            }
            may_stay = wanted.holds(&old.number());
            if may_stay && old.number().pre.is_empty() {
                // Without this bound, a mirror that has only older versions would hide the registry's.
                wanted = wanted.and(constraint(Some(&format!(">= {}", old.version)))?);
            }
        }
        let chosen = store.installer.choose(&plugin, &wanted).await?;
        // The same version keeps its hashes, so that an upgrade never accepts a changed package.
        let stays = if chosen.version == old.version {
            !old.hashes.is_empty()
        } else {
            may_stay && chosen.number() < old.number()
        };
        let new = if stays { old.clone() } else { chosen };
        store.install(&plugin, &new).await?;
        let entry = store.edit(plugin, move |pins, plugin| {
            let pin = pins.entry(plugin.clone()).or_insert_with(|| new.clone());
            (pin.version, pin.hashes) = (new.version, new.hashes);
            Ok(pin.clone())
        });
        Ok(UpgradedPlugin { entry: entry.await?, from: old.version })
    }

    async fn remove(&self, which: &str, usage: &dyn PluginUsage) -> Result<(), Error> {
        let store = &self.store;
        let (plugin, pin) = store.resolve(which).await?;
        let uses = usage.plugin_uses(&plugin, pin.name.as_deref()).await?;
        let keeps_pin = !uses.through_modules.is_empty();
        let users = if pin.name.is_some() { uses.direct } else { uses.through_modules };
        require_unused(&format!("{plugin} cannot be removed"), users)?;
        let removal = store.edit(plugin, move |pins, plugin| {
            match pins.get_mut(plugin) {
                Some(pin) if keeps_pin => pin.name = None,
                _ => _ = pins.remove(plugin),
            }
            Ok(pin)
        });
        removal.await.map(drop)
    }
}

impl Store {
    fn entry(&self, plugin: &PluginAddress, pin: &Pin) -> Plugin {
        let plugin_version = (plugin.clone(), pin.number());
        Plugin {
            plugin: plugin.to_string(),
            version: pin.version.clone(),
            name: pin.name.clone(),
            installed: self.installer.find(&plugin_version, &pin.hashes).is_some(),
            warning: self.installer.warning(&plugin_version),
        }
    }

    async fn resolve(&self, which: &str) -> Result<(PluginAddress, Pin), Error> {
        self.refresh().await?;
        let pins = self.current()?;
        let by_name = || pins.iter().find(|(_, pin)| pin.name.as_deref() == Some(which));
        let by_address = || pins.get_key_value(&which.parse().ok()?);
        let by_last_part = || match Vec::from_iter(pins.iter().filter(|(plugin, _)| plugin.name() == which))[..] {
            [only] => Some(only),
            _ => None,
        };
        if let Some((plugin, pin)) = by_name().or_else(by_address).or_else(by_last_part) {
            return Ok((plugin.clone(), pin.clone()));
        }
        let known: Vec<_> = pins.iter().map(|(it, pin)| pin.name.clone().unwrap_or_else(|| it.to_string())).collect();
        let hint = match nearest(which, known.iter().map(String::as_str)) {
            _ if known.is_empty() => "; `wirebay plugin add` adds one".to_owned(),
            hint if hint.is_empty() => format!("; it has {}", listed(&known)),
            hint => hint,
        };
        Err(Error::new(ErrorCode::NotFound, format!("wirebay.lock has no plugin `{which}`{hint}")))
    }

    async fn install(&self, plugin: &PluginAddress, pin: &Pin) -> Result<(), Error> {
        self.obtain(&(plugin.clone(), pin.number()), &pin.hashes, &|_, _| {}).await.map(drop)
    }

    async fn edit(
        &self,
        plugin: PluginAddress,
        change: impl FnOnce(&mut Pins, &PluginAddress) -> Result<Pin, Error> + Send + 'static,
    ) -> Result<Plugin, Error> {
        let (path, address) = (self.lock_file.clone(), plugin.clone());
        self.note_new_lock();
        let pin = edit_pins(self.shared.clone(), path, move |pins| change(pins, &address)).await?;
        Ok(self.entry(&plugin, &pin))
    }
}

fn invalid(message: String) -> Error {
    Error::new(ErrorCode::Invalid, message)
}

fn constraint(text: Option<&str>) -> Result<Constraint, Error> {
    text.unwrap_or_default().parse().map_err(invalid)
}

fn require_unused(refusal: &str, users: impl IntoIterator<Item = String>) -> Result<(), Error> {
    match Vec::from_iter(users) {
        none if none.is_empty() => Ok(()),
        users => {
            let advice = "destroy those instances and take them out of their blueprints first";
            Err(Error::new(ErrorCode::Deployed, format!("{refusal} while it is used by {}; {advice}", listed(&users))))
        }
    }
}
