//! Choosing a version and getting its program: from a mirror, from the cache, or from its registry.

use std::{
    collections::{BTreeMap, HashMap},
    path::PathBuf,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use semver::Version;
use sha2::{Digest, Sha256};
use tokio::{io::AsyncWriteExt, sync::watch};
use wirebay_library::PluginAddress;

use super::{
    InstalledPlugin,
    cache::{CacheEntry, InstallLock, cannot_write},
    constraint::Constraint,
    mirror,
    protocol::{Listing, Registry, Release, zip_hash},
    retry::{RequestError, retrying},
    web::HttpClient,
};
use crate::{Error, ErrorCode, Settings, ports::plugins::Pin, util::text::listed};

const REPORT_EVERY: Duration = Duration::from_millis(100);

pub(super) type PluginVersion = (PluginAddress, Version);

/// For each running download, the bytes received, and the total if that is known.
pub(super) type Downloads = BTreeMap<PluginVersion, (u64, Option<u64>)>;

pub(super) struct Installer {
    mirrors: Vec<PathBuf>,
    cache: Option<PathBuf>,
    /// `None` if downloads are off.
    web: Option<HttpClient>,
    pub(super) downloads: watch::Sender<Downloads>,
    /// Warnings about a version's signature.
    warnings: Mutex<HashMap<PluginVersion, String>>,
    /// The registry's warning about each plugin that it was asked for.
    registry_warnings: Mutex<HashMap<PluginAddress, Option<String>>>,
}

impl Installer {
    pub(super) fn new(settings: &Settings) -> Installer {
        Installer {
            mirrors: settings.environment.plugin_dirs.clone(),
            cache: settings.plugin_cache.clone(),
            web: settings.plugin_downloads.then(|| HttpClient::new(settings.environment.clone())),
            downloads: watch::Sender::default(),
            warnings: Mutex::default(),
            registry_warnings: Mutex::default(),
        }
    }

    /// The newest version that fits in any mirror, or else in the registry.
    pub(super) async fn choose(&self, plugin: &PluginAddress, constraint: &Constraint) -> Result<Pin, Error> {
        let mirrored = mirror::versions(&self.mirrors, plugin);
        if let Some(version) = constraint.newest(&mirrored) {
            return Ok(Pin::new(&version, Vec::new()));
        }
        let wanted = format!("no version of {plugin}{} for {}", constraint.clause(), mirror::platform_name());
        let only = match Vec::from_iter(mirrored.iter().rev()) {
            none if none.is_empty() => String::new(),
            some => format!(" (only {})", listed(&some)),
        };
        let unavailable = |cause: String| {
            Error::new(ErrorCode::Unavailable, format!("WIREBAY_PLUGIN_DIRS has {wanted}{only}, and {cause}"))
        };
        let invalid = |message: String| Error::new(ErrorCode::Invalid, message);
        let web = self.web().map_err(|cause| invalid(unavailable(cause).message))?;
        let registry = Registry::discover(web, plugin).await.map_err(unavailable)?;
        let host = plugin.host();
        let Listing { versions, warning } = (self.listing(&registry, plugin).await.map_err(unavailable)?)
            .ok_or_else(|| invalid(format!("{host} has no plugin {}/{}", plugin.namespace(), plugin.name())))?;
        let warning = warning.map(|warning| format!("\n{warning}")).unwrap_or_default();
        let version = constraint.newest(&versions).ok_or_else(|| match Vec::from_iter(versions.iter().rev()) {
            none if none.is_empty() => invalid(format!("there is {wanted}{warning}")),
            some => invalid(format!("there is {wanted}; its registry has {}{warning}", listed(&some))),
        })?;
        let plugin_version = (plugin.clone(), version);
        let release =
            self.release(&registry, &plugin_version).await.map_err(|cause| not_installed(&plugin_version, &cause))?;
        Ok(Pin::new(&plugin_version.1, release.hashes))
    }

    /// Looks in the mirrors and the cache. It blocks, briefly.
    pub(super) fn find(&self, (plugin, version): &PluginVersion, hashes: &[String]) -> Option<InstalledPlugin> {
        let mirrored =
            mirror::find(&self.mirrors, plugin, version).map(|binary| InstalledPlugin { binary, hash: None });
        mirrored.or_else(|| CacheEntry::new(self.cache.as_ref()?, plugin, version).find().filter(|it| it.fits(hashes)))
    }

    pub(super) async fn download(
        &self,
        plugin_version: &PluginVersion,
        hashes: &[String],
    ) -> Result<InstalledPlugin, Error> {
        let (plugin, version) = plugin_version;
        let download = async {
            let unmirrored = |cause| format!("WIREBAY_PLUGIN_DIRS does not have it, and {cause}");
            let web = self.web().map_err(unmirrored)?;
            let cache = self.cache.as_ref().ok_or("there is no folder to keep it in; set XDG_CACHE_HOME or HOME")?;
            let meter = DownloadProgress::new(&self.downloads, plugin_version);
            let registry = Registry::discover(web, plugin).await.map_err(unmirrored)?;
            if !self.registry_warnings.lock().contains_key(plugin) {
                // Only its warnings are wanted here, and a pinned version can be had without them.
                self.listing(&registry, plugin).await.ok();
            }
            let release = self.release(&registry, plugin_version).await?;
            if !hashes.is_empty() && !hashes.contains(&release.hash) {
                return Err(format!(
                    "its package has the hash {}, which is not among its `hashes` in wirebay.lock. Either the package or \
                     that file was changed after it was pinned; if you trust the package, delete those `hashes`",
                    release.hash
                ));
            }
            let cache_entry = CacheEntry::new(cache, plugin, version);
            let claim = cache_entry.claim().await?;
            // Another process may have installed it while we waited for the lock.
            if let Some(found) = cache_entry.find().filter(|found| found.hash.as_ref() == Some(&release.hash)) {
                return Ok(found);
            }
            let hash =
                retrying(|| async { save(web, registry.download(&release).await?, &claim, &meter).await }).await?;
            if hash != release.hash {
                return Err(format!("its package does not match its checksum: it is {hash}, and not {}", release.hash));
            }
            tokio::task::spawn_blocking(move || claim.install(hash)).await.map_err(|cause| cause.to_string())?
        };
        download.await.map_err(|cause: String| not_installed(plugin_version, &cause))
    }

    /// The warnings about a version that was chosen or downloaded.
    pub(super) fn warning(&self, plugin_version: &PluginVersion) -> Option<String> {
        let of_plugin = self.registry_warnings.lock().get(&plugin_version.0).cloned().flatten();
        let of_version = self.warnings.lock().get(plugin_version).cloned();
        of_plugin.into_iter().chain(of_version).reduce(|one, other| format!("{one}; {other}"))
    }

    async fn listing(&self, registry: &Registry<'_>, plugin: &PluginAddress) -> Result<Option<Listing>, String> {
        let listing = registry.listing().await?;
        let warning = listing.as_ref().and_then(|it| it.warning.clone());
        let before = self.registry_warnings.lock().insert(plugin.clone(), warning.clone()).flatten();
        if let Some(warning) = warning.filter(|warning| Some(warning) != before.as_ref()) {
            tracing::warn!("{warning}");
        }
        Ok(listing)
    }

    fn web(&self) -> Result<&HttpClient, String> {
        self.web.as_ref().ok_or_else(|| "WIREBAY_PLUGIN_DOWNLOADS is off".to_owned())
    }

    async fn release(&self, registry: &Registry<'_>, plugin_version: &PluginVersion) -> Result<Release, String> {
        let release = registry.release(&plugin_version.1).await?;
        if let Some(warning) = &release.warning
            && self.warnings.lock().insert(plugin_version.clone(), warning.clone()).is_none()
        {
            tracing::warn!("{warning}");
        }
        Ok(release)
    }
}

fn not_installed((plugin, version): &PluginVersion, cause: &str) -> Error {
    Error::new(ErrorCode::Unavailable, format!("cannot install {plugin} {version}: {cause}"))
}

/// Streams a package to disk, and returns its hash.
async fn save(
    web: &HttpClient,
    mut response: reqwest::Response,
    claim: &InstallLock,
    meter: &DownloadProgress<'_>,
) -> Result<String, RequestError> {
    let path = claim.archive();
    let failed = |cause| cannot_write(&path, &cause);
    let mut file = tokio::io::BufWriter::with_capacity(1 << 20, tokio::fs::File::create(&path).await.map_err(failed)?);
    let (total, mut done, mut digest) = (response.content_length(), 0, Sha256::new());
    let mut due = Instant::now();
    while let Some(chunk) = web.chunk(&mut response).await? {
        digest.update(&chunk);
        file.write_all(&chunk).await.map_err(failed)?;
        done += chunk.len() as u64;
        if Instant::now() >= due {
            meter.report(done, total);
            due = Instant::now() + REPORT_EVERY;
        }
    }
    file.flush().await.map_err(failed)?;
    meter.report(done, total);
    Ok(zip_hash(&hex::encode(digest.finalize())))
}

/// Keeps a download's entry in [`Downloads`] until it is dropped.
struct DownloadProgress<'a> {
    downloads: &'a watch::Sender<Downloads>,
    plugin_version: &'a PluginVersion,
}

impl<'a> DownloadProgress<'a> {
    fn new(downloads: &'a watch::Sender<Downloads>, plugin_version: &'a PluginVersion) -> DownloadProgress<'a> {
        let meter = DownloadProgress { downloads, plugin_version };
        meter.report(0, None);
        meter
    }

    fn report(&self, done: u64, total: Option<u64>) {
        self.downloads.send_modify(|all| _ = all.insert(self.plugin_version.clone(), (done, total)));
    }
}

impl Drop for DownloadProgress<'_> {
    fn drop(&mut self) {
        self.downloads.send_modify(|all| _ = all.remove(self.plugin_version));
    }
}
