//! Plugins' schemas, kept in memory and on disk.

use std::{
    collections::HashMap,
    fs,
    hash::{Hash, Hasher},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, MetadataExt},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use futures::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;
use tokio_util::sync::CancellationToken;
use wirebay_library::PluginSchema;

use super::{
    blocking,
    process::{self, Process},
    schema,
};
use crate::{Environment, Installed};

/// Goes up whenever a schema is read or written in another way.
const FORMAT: u32 = 1;

/// How long loading a schema may take. The largest plugin takes seconds.
const LOAD_TIMEOUT: Duration = Duration::from_secs(300);

/// A plugin's file as it is now. One that is rebuilt in place is another.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Binary {
    pub installed: Installed,
    /// Its size and the time of its last change.
    stamp: String,
}

/// The stamp tells files apart well enough, and a path is slow to hash.
impl Hash for Binary {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.stamp.hash(state);
    }
}

impl Binary {
    pub(super) fn of(installed: &Installed) -> Result<Binary, String> {
        let file = fs::metadata(&installed.binary).map_err(|cause| {
            format!("cannot start {} ({}): {cause}", process::name(installed), installed.binary.display())
        })?;
        Ok(Binary {
            installed: installed.clone(),
            stamp: format!("{} {}.{}", file.len(), file.mtime(), file.mtime_nsec()),
        })
    }

    /// A new build of the same version takes the old one's place.
    fn cache_file(&self, private: &Path) -> PathBuf {
        let Installed { plugin, version, .. } = &self.installed;
        let name =
            format!("{plugin}@{version}").replace(|it: char| !it.is_ascii_alphanumeric() && !"@._-".contains(it), "+");
        private.join("plugins/schemas").join(name)
    }

    /// The cache file's first line. Types are parsed only when wanted, so it takes a checksum to find damage now.
    fn heading(&self, json: &[u8]) -> String {
        format!("{FORMAT} {} {}\n", self.stamp, hex::encode(Sha256::digest(json)))
    }
}

type Loading = Shared<BoxFuture<'static, Result<Arc<PluginSchema>, String>>>;

pub(super) struct Cache {
    environment: Arc<Environment>,
    start_patience: Duration,
    schemas: Arc<Mutex<HashMap<Binary, Loading>>>,
    dropped: CancellationToken,
}

impl Cache {
    pub(super) fn new(environment: Arc<Environment>, start_patience: Duration) -> Cache {
        Cache { environment, start_patience, schemas: Arc::default(), dropped: CancellationToken::new() }
    }

    /// It is loaded once however many ask, and to the end even if they all leave. A failure is not cached.
    pub(super) async fn get(&self, binary: &Binary) -> Result<Arc<PluginSchema>, String> {
        let loading = self.schemas.lock().entry(binary.clone()).or_insert_with(|| self.begin(binary.clone())).clone();
        loading.await
    }

    fn begin(&self, binary: Binary) -> Loading {
        let stopped = format!("{} was stopped", process::name(&binary.installed));
        let loading = load(self.environment.clone(), binary.clone(), self.start_patience);
        let (schemas, dropped) = (Arc::downgrade(&self.schemas), self.dropped.clone());
        let task = tokio::spawn(async move {
            let loaded = dropped.run_until_cancelled(loading).await?;
            if loaded.is_err() {
                schemas.upgrade()?.lock().remove(&binary);
            }
            Some(loaded)
        });
        async move { task.await.ok().flatten().unwrap_or(Err(stopped)) }.boxed().shared()
    }
}

impl Drop for Cache {
    fn drop(&mut self) {
        self.dropped.cancel();
    }
}

async fn load(
    environment: Arc<Environment>,
    binary: Binary,
    start_patience: Duration,
) -> Result<Arc<PluginSchema>, String> {
    let (private, wanted) = (environment.private.clone(), binary.clone());
    if let Some(schema) = blocking(move || read(&private, &wanted)).await? {
        return Ok(Arc::new(schema));
    }
    let process = Process::start(&environment, &binary.installed, start_patience).await?;
    let late = |_| format!("{} did not give its schema within {LOAD_TIMEOUT:?}", process.name);
    let schema = tokio::time::timeout(LOAD_TIMEOUT, schema::ask(&process)).await.map_err(late)??;
    drop(process);
    blocking(move || {
        if let Err(cause) = write(&environment.private, &binary, &schema) {
            tracing::warn!(
                "cannot keep a plugin's schema in {}: {cause}",
                binary.cache_file(&environment.private).display()
            );
        }
        Arc::new(schema)
    })
    .await
}

fn read(private: &Path, binary: &Binary) -> Option<PluginSchema> {
    let text = fs::read_to_string(binary.cache_file(private)).ok()?;
    let (heading, json) = text.split_at(text.find('\n')? + 1);
    (heading == binary.heading(json.as_bytes())).then(|| serde_json::from_str(json).ok())?
}

fn write(private: &Path, binary: &Binary, schema: &PluginSchema) -> io::Result<()> {
    let (file, json) = (binary.cache_file(private), serde_json::to_vec(schema)?);
    let make = |folder: &Path| fs::DirBuilder::new().recursive(true).mode(0o700).create(folder);
    fs::create_dir_all(private.parent().ok_or(io::ErrorKind::InvalidInput)?)?;
    make(private)?;
    // The state's folder is hidden from git only while it is empty, and this may be the first thing to go in it.
    if fs::read_dir(private)?.next().is_none() {
        replace(&private.join(".gitignore"), &[b"*\n".as_slice()])?;
    }
    make(file.parent().unwrap_or(private))?;
    replace(&file, &[binary.heading(&json).as_bytes(), json.as_slice()])
}

fn replace(path: &Path, parts: &[&[u8]]) -> io::Result<()> {
    let mut file = NamedTempFile::new_in(path.parent().ok_or(io::ErrorKind::InvalidInput)?)?;
    parts.iter().try_for_each(|part| file.write_all(part))?;
    file.persist(path)?;
    Ok(())
}
