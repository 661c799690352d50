//! The user's downloaded plugins. The folder is laid out like a mirror, and a package appears in it whole or not at all.

use std::{
    fs::{self, File, TryLockError},
    io::{self, BufReader, Read},
    os::unix::fs::{OpenOptionsExt, PermissionsExt},
    path::{Component, Path, PathBuf},
    time::Duration,
};

use semver::Version;
use wirebay_library::PluginAddress;

use super::{InstalledPlugin, mirror};
use crate::util::files;

/// Beside a package's files: the hash of the archive that they came from.
const HASH_FILE: &str = ".wirebay-hash";
const MAX_UNPACKED: u64 = 16 << 30;

/// Where one version of a plugin is kept.
#[derive(Clone)]
pub(super) struct CacheEntry {
    plugin: PluginAddress,
    folder: PathBuf,
}

/// An exclusive lock on a cache entry, across processes, with a scratch folder that is removed with it.
pub(super) struct InstallLock {
    cache_entry: CacheEntry,
    scratch: PathBuf,
    lock: File,
}

impl CacheEntry {
    pub(super) fn new(cache: &Path, plugin: &PluginAddress, version: &Version) -> CacheEntry {
        let home = cache.join(plugin.host()).join(plugin.namespace()).join(plugin.name());
        CacheEntry { plugin: plugin.clone(), folder: home.join(version.to_string()).join(mirror::platform_name()) }
    }

    pub(super) fn find(&self) -> Option<InstalledPlugin> {
        let hash = fs::read_to_string(self.folder.join(HASH_FILE)).ok()?;
        Some(InstalledPlugin { binary: mirror::binary_in(&self.folder, &self.plugin)?, hash: Some(hash) })
    }

    pub(super) async fn claim(&self) -> Result<InstallLock, String> {
        let path = self.folder.with_extension("lock");
        let lock = fs::create_dir_all(files::parent(&path)).and_then(|()| File::create(&path));
        let lock = lock.map_err(|cause| cannot_write(&path, &cause))?;
        // Polled, so that the wait ends when the future is dropped.
        while let Err(error) = lock.try_lock() {
            match error {
                TryLockError::WouldBlock => tokio::time::sleep(Duration::from_millis(50)).await,
                TryLockError::Error(cause) => return Err(format!("cannot lock {}: {cause}", path.display())),
            }
        }
        let scratch = self.folder.with_extension("partial");
        // A process that was killed may have left its scratch folder behind.
        let made = files::optional(fs::remove_dir_all(&scratch)).and_then(|_| fs::create_dir(&scratch));
        made.map_err(|cause| cannot_write(&scratch, &cause))?;
        Ok(InstallLock { cache_entry: self.clone(), scratch, lock })
    }
}

impl InstallLock {
    /// Where to download to.
    pub(super) fn archive(&self) -> PathBuf {
        self.scratch.join("package.zip")
    }

    /// Unpacks the archive, whose hash has been checked, into the cache entry. It blocks.
    pub(super) fn install(self, hash: String) -> Result<InstalledPlugin, String> {
        let (draft, CacheEntry { plugin, folder }) = (self.scratch.join("files"), &self.cache_entry);
        unzip(&self.archive(), &draft)
            .map_err(|cause| format!("its package cannot be unpacked into {}: {cause}", folder.display()))?;
        let binary = mirror::binary_in(&draft, plugin)
            .ok_or_else(|| format!("its package holds no program terraform-provider-{}", plugin.name()))?;
        let place = || {
            fs::set_permissions(&binary, fs::Permissions::from_mode(0o755))?;
            files::write_atomic(&draft.join(HASH_FILE), hash.as_bytes(), files::Mode::Keep)?;
            files::optional(fs::rename(folder, self.scratch.join("former")))?;
            fs::rename(&draft, folder)
        };
        place().map_err(|cause| cannot_write(folder, &cause))?;
        Ok(InstalledPlugin { binary: folder.join(binary.file_name().unwrap_or_default()), hash: Some(hash) })
    }
}

impl Drop for InstallLock {
    fn drop(&mut self) {
        _ = fs::remove_dir_all(&self.scratch);
        // Closing is not enough: a child that is being forked shares the descriptor until it execs.
        _ = self.lock.unlock();
    }
}

pub(super) fn cannot_write(path: &Path, cause: &io::Error) -> String {
    format!("cannot write {}: {cause}", path.display())
}

fn unzip(archive: &Path, into: &Path) -> io::Result<()> {
    let mut archive = zip::ZipArchive::new(BufReader::new(File::open(archive)?))?;
    let mut room = MAX_UNPACKED;
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index)?;
        let name = entry.name()?.into_owned();
        let stays_inside =
            Path::new(&name).components().all(|it| matches!(it, Component::Normal(_) | Component::CurDir));
        if !stays_inside || entry.is_symlink() {
            return Err(io::Error::other(format!("`{name}` is a link, or lies outside the package")));
        }
        if entry.is_dir() {
            continue;
        }
        let path = into.join(name);
        fs::create_dir_all(files::parent(&path))?;
        let mode = if entry.unix_mode().is_some_and(|mode| mode & 0o111 != 0) { 0o755 } else { 0o644 };
        let mut file = File::options().write(true).create_new(true).mode(mode).open(path)?;
        room -= io::copy(&mut entry.by_ref().take(room), &mut file)?;
        if room == 0 {
            return Err(io::Error::other(format!("it holds more than {} GiB", MAX_UNPACKED >> 30)));
        }
        file.sync_all()?;
    }
    Ok(())
}
