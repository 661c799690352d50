//! How a workspace gets its provider plugins: pinned in `wirebay.lock`, and taken from a mirror or a registry.

mod cache;
mod constraint;
mod installer;
mod lock_file;
mod manage;
mod mirror;
mod new_lock;
mod protocol;
mod retry;
mod shared;
mod signature;
#[cfg(test)]
mod tests;
mod web;

pub(crate) use self::manage::PluginManager;
use crate::ports::plugins::LockFile;
use crate::ports::plugins::Pin;
use std::{
    collections::{BTreeMap, HashMap},
    path::{Path, PathBuf},
    sync::Arc,
};

use self::{
    constraint::Constraint,
    installer::{Installer, PluginVersion},
    lock_file::Pins,
    new_lock::NewLock,
    shared::SharedPins,
};
use super::postgres::Database;
use crate::{
    Error, ErrorCode, Settings,
    util::{
        files::{self, Stamp},
        single_flight::SingleFlight,
    },
};
use async_trait::async_trait;
use futures::{StreamExt, stream::BoxStream};
use parking_lot::Mutex;
use semver::Version;
use wirebay_library::PluginAddress;
use wirebay_runner::{Installed, OnDownload, PluginSource};

pub(crate) struct Store {
    lock_file: PathBuf,
    new_lock: NewLock,
    /// As they were last read.
    pins: Mutex<Option<(Stamp, Arc<Pins>)>>,
    /// On a remote runner, the server's pins, which stand in for the file.
    followed: Mutex<Option<Arc<Pins>>>,
    /// With state in PostgreSQL, the database's pins, which stand in for the file.
    shared: Option<Arc<SharedPins>>,
    found: Mutex<HashMap<PluginVersion, InstalledPlugin>>,
    installer: Arc<Installer>,
    pinning: SingleFlight<(PluginAddress, Constraint), Result<Pin, Error>>,
    fetching: SingleFlight<(PluginVersion, Vec<String>), Result<InstalledPlugin, Error>>,
}

/// A plugin's program on this machine.
#[derive(Clone, Debug)]
struct InstalledPlugin {
    binary: PathBuf,
    /// The hash of the package that it came from. A mirror's plugin has none, and is trusted.
    hash: Option<String>,
}

impl InstalledPlugin {
    fn fits(&self, hashes: &[String]) -> bool {
        hashes.is_empty() || self.hash.as_ref().is_none_or(|hash| hashes.contains(hash))
    }
}

impl Store {
    /// Touches no file.
    pub(crate) fn new(settings: &Settings) -> Store {
        Store {
            lock_file: settings.workspace.join("wirebay.lock"),
            new_lock: NewLock::new(settings),
            pins: Mutex::default(),
            followed: Mutex::default(),
            shared: None,
            found: Mutex::default(),
            installer: Arc::new(Installer::new(settings)),
            pinning: SingleFlight::new(),
            fetching: SingleFlight::new(),
        }
    }

    pub(crate) fn shared_in(self, database: Option<Arc<Database>>) -> Store {
        let shared = database.map(|database| Arc::new(SharedPins::new(database, self.lock_file.clone())));
        Store { shared, ..self }
    }

    /// Catches up with what other servers have pinned.
    pub(crate) async fn refresh(&self) -> Result<(), Error> {
        match &self.shared {
            Some(shared) => shared.refresh().await,
            None => Ok(()),
        }
    }

    /// Like `refresh`, but keeps the pins that were read before if the database is down.
    pub(crate) async fn refresh_if_possible(&self) -> Result<(), Error> {
        self.refresh().await.or_else(|error| self.shared.as_ref().and_then(|it| it.known()).map(drop).ok_or(error))
    }

    /// Yields soon after another server may have moved a pin.
    pub(crate) fn moves(&self) -> BoxStream<'static, ()> {
        self.shared.as_ref().map_or_else(|| futures::stream::empty().boxed(), |shared| shared.changes())
    }

    pub(crate) fn lock_file(&self) -> &Path {
        &self.lock_file
    }

    /// Call it before anything that may create the lock file.
    fn note_new_lock(&self) {
        if !self.lock_file.exists() {
            self.new_lock.note();
        }
    }

    /// As they are at this moment or, if they are shared, at the last `refresh`. It blocks, and makes no file.
    pub(crate) fn pins(&self) -> Result<BTreeMap<PluginAddress, Pin>, Error> {
        self.current().map(Arc::unwrap_or_clone)
    }

    pub(crate) fn follow(&self, pins: BTreeMap<PluginAddress, Pin>) {
        *self.followed.lock() = Some(Arc::new(pins));
    }

    /// While the file is as it was, this costs one `stat`.
    fn current(&self) -> Result<Arc<Pins>, Error> {
        if let Some(pins) = self.followed.lock().clone().or_else(|| self.shared.as_ref()?.known()) {
            return Ok(pins);
        }
        let known = self.pins.lock().clone();
        if let Some((_, pins)) = known.filter(|(stamp, _)| stamp.is_current(&self.lock_file)) {
            return Ok(pins);
        }
        let stamp = Stamp::of(&self.lock_file);
        let pins = Arc::new(lock_file::pins(&self.lock_file)?);
        *self.pins.lock() = Some((stamp, pins.clone()));
        Ok(pins)
    }

    async fn pin_fitting(&self, plugin: &PluginAddress, constraint: Constraint) -> Result<String, Error> {
        if let Some(pin) = self.current()?.get(plugin) {
            return require_fit(plugin, pin, &constraint).map(|()| pin.version.clone());
        }
        if self.followed.lock().is_some() {
            let message = format!("the server has no pin for {plugin}; run `wirebay plugin add {plugin}` there");
            return Err(Error::new(ErrorCode::Invalid, message));
        }
        let key = (plugin.clone(), constraint.clone());
        let (installer, path, (address, wanted)) = (self.installer.clone(), self.lock_file.clone(), key.clone());
        let shared = self.shared.clone();
        self.note_new_lock();
        let first_use = async move {
            let chosen = installer.choose(&address, &wanted).await?;
            // A pin that another process has written meanwhile wins.
            edit_pins(shared, path, move |pins| Ok(pins.entry(address).or_insert(chosen).clone())).await
        };
        let pin = self.pinning.join(key, first_use).await?;
        require_fit(plugin, &pin, &constraint).map(|()| pin.version)
    }

    /// Downloads it if need be. With `hashes`, its package must have one of them.
    async fn obtain(
        &self,
        plugin_version: &PluginVersion,
        hashes: &[String],
        progress: &OnDownload<'_>,
    ) -> Result<PathBuf, Error> {
        let known = self.found.lock().get(plugin_version).cloned();
        if let Some(found) = known.filter(|found| found.fits(hashes) && found.binary.exists()) {
            return Ok(found.binary);
        }
        let found = match self.installer.find(plugin_version, hashes) {
            Some(found) => found,
            None => self.download(plugin_version, hashes, progress).await?,
        };
        self.found.lock().insert(plugin_version.clone(), found.clone());
        Ok(found.binary)
    }

    async fn download(
        &self,
        plugin_version: &PluginVersion,
        hashes: &[String],
        progress: &OnDownload<'_>,
    ) -> Result<InstalledPlugin, Error> {
        let key = (plugin_version.clone(), hashes.to_vec());
        let (installer, wanted, mut downloads) =
            (self.installer.clone(), key.clone(), self.installer.downloads.subscribe());
        let mut flight = self.fetching.join(key, async move { installer.download(&wanted.0, &wanted.1).await });
        loop {
            tokio::select! {
                found = &mut flight => return found,
                Ok(()) = downloads.changed() => {
                    let now = downloads.borrow_and_update().get(plugin_version).copied();
                    if let Some((done, total)) = now {
                        progress(done, total);
                    }
                }
            }
        }
    }
}

#[async_trait]
impl PluginSource for Store {
    async fn pin(&self, plugin: &PluginAddress, constraint: Option<&str>) -> Result<String, String> {
        let constraint = constraint.unwrap_or_default().parse().map_err(|cause| format!("{plugin}: {cause}"))?;
        self.pin_fitting(plugin, constraint).await.map_err(|error| error.message)
    }

    async fn fetch(&self, plugin: &PluginAddress, least: &str, progress: &OnDownload<'_>) -> Result<Installed, String> {
        let pins = self.current().map_err(|error| error.message)?;
        let least = least.parse::<Version>().map_err(|_| format!("`{least}` is not a version of {plugin}"));
        let (version, hashes) = match pins.get(plugin) {
            Some(pin) if !least.as_ref().is_ok_and(|least| *least > pin.number()) => (pin.number(), &pin.hashes[..]),
            _ => (least?, &[][..]),
        };
        let plugin_version = (plugin.clone(), version);
        let binary = self.obtain(&plugin_version, hashes, progress).await.map_err(|error| error.message)?;
        Ok(Installed { version: plugin_version.1.to_string(), plugin: plugin_version.0, binary })
    }
}

/// Changes the pins where they are kept, with no other writer in between.
async fn edit_pins(
    shared: Option<Arc<SharedPins>>,
    path: PathBuf,
    change: impl FnOnce(&mut Pins) -> Result<Pin, Error> + Send + 'static,
) -> Result<Pin, Error> {
    match shared {
        Some(shared) => shared.edit(change).await,
        None => files::blocking(move || lock_file::edit(&path, change)).await,
    }
}

fn require_fit(plugin: &PluginAddress, pin: &Pin, constraint: &Constraint) -> Result<(), Error> {
    if constraint.holds(&pin.number()) {
        return Ok(());
    }
    let message = format!(
        "wirebay.lock pins {plugin} at {}, which does not fit `{constraint}`; \
         run `wirebay plugin upgrade {plugin} --version '{constraint}'`",
        pin.version
    );
    Err(Error::new(ErrorCode::Invalid, message))
}

#[async_trait]
impl LockFile for Store {
    async fn owner(&self) -> Result<String, Error> {
        self.note_new_lock();
        let path = self.lock_file().to_owned();
        files::blocking(move || lock_file::owner(&path)).await
    }

    fn is_new(&self) -> bool {
        self.new_lock.is_noted()
    }

    fn note_operation(&self) {
        self.new_lock.clear();
    }
}
