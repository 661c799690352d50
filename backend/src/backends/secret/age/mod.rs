//! Secrets in age files, one for each project.

mod access;
mod document;
mod identity;
mod keys;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, HashMap},
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use async_trait::async_trait;
use futures::stream::{self, BoxStream};
use identity::IdentityFile;
use keys::{Keys, OpenError};
use parking_lot::Mutex;
use tokio::sync::watch;
use wirebay_library::is_id;

use super::{AccessChange, ProjectSecrets, SecretBackend, SecretChanges};
use crate::{
    Error, ErrorCode, Settings,
    backends::state::StateBackend,
    files::{self, FolderLock, Mode, Stamp},
    watching::{self, Target},
    wire::Identity,
};

pub struct AgeSecrets {
    store: Arc<Store>,
    state: Arc<dyn StateBackend>,
    unlocked: watch::Sender<()>,
}

/// The part that blocks.
struct Store {
    folder: PathBuf,
    identity: IdentityFile,
    cache: Mutex<HashMap<String, Cached>>,
}

#[derive(Clone)]
struct Cached {
    stamp: Stamp,
    keys: Arc<Keys>,
    secrets: Arc<ProjectSecrets>,
}

impl AgeSecrets {
    /// `state` must be the one that keeps the keys that this wraps. While it has any, no new identity is made.
    pub fn new(settings: &Settings, state: Arc<dyn StateBackend>) -> AgeSecrets {
        let identity = IdentityFile::new(settings.identity_file.clone(), settings.passphrase.clone());
        let store = Store { folder: settings.secret_path.clone(), identity, cache: Mutex::default() };
        AgeSecrets { store: Arc::new(store), state, unlocked: watch::Sender::new(()) }
    }

    async fn run<T: Send + 'static>(
        &self,
        project: &str,
        work: impl FnOnce(&Store, &str) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        if !is_id(project) {
            return Err(Error::new(ErrorCode::Invalid, format!("{project:?} is not a valid name for a project")));
        }
        let (store, project) = (self.store.clone(), project.to_owned());
        files::blocking(move || work(&store, &project)).await
    }
}

impl Store {
    fn path(&self, project: &str) -> PathBuf {
        self.folder.join(format!("{project}.age"))
    }

    fn get(&self, project: &str) -> Result<Arc<ProjectSecrets>, Error> {
        let path = self.path(project);
        let cached = self.cache.lock().get(project).cloned();
        if let Some(cached) = cached.as_ref().filter(|cached| cached.stamp.is_current(&path))
            && self.identity.load()?.is_some_and(|keys| Arc::ptr_eq(&keys, &cached.keys))
        {
            return Ok(cached.secrets.clone());
        }
        let stamp = Stamp::of(&path);
        let Some(sealed) = read(&path)? else { return Ok(Arc::default()) };
        let (keys, plain) = self.open(&path.display().to_string(), &sealed)?;
        let secrets = document::parse(&plain).map_err(|cause| files::unavailable("read", &path, cause))?;
        let secrets = cached.map(|it| it.secrets).filter(|old| **old == secrets).unwrap_or_else(|| Arc::new(secrets));
        self.cache.lock().insert(project.to_owned(), Cached { stamp, keys, secrets: secrets.clone() });
        Ok(secrets)
    }

    /// `what` names the encrypted thing in errors.
    fn open(&self, what: &str, sealed: &[u8]) -> Result<(Arc<Keys>, Vec<u8>), Error> {
        let keys = self.identity.load()?.ok_or_else(|| self.identity.missing(what))?;
        match keys.open(sealed) {
            Ok(plain) => Ok((keys, plain)),
            Err(OpenError::NotOurs) => Err(self.identity.wrong(what, &keys)),
            Err(OpenError::Damaged) => {
                let message = format!("cannot decrypt {what}: it is damaged, or was not made by age; restore it");
                Err(Error::new(ErrorCode::Unavailable, message))
            }
        }
    }

    /// The keys to encrypt with. They must open all that the project has, or if it has nothing, something of another
    /// project's: otherwise a stray identity would split the workspace into parts that nobody can read together.
    fn keys_for(&self, project: &str, data_keys: BTreeMap<String, String>) -> Result<Arc<Keys>, Error> {
        // Listed before the identity is looked for, since another process makes the two in the opposite order.
        let mut sealed = self.sealed_files()?;
        let data_keys = data_keys.into_iter();
        sealed.extend(data_keys.map(|(project, key)| (data_key_of(&project), project, key.into_bytes())));
        let (own, others): (Vec<_>, Vec<_>) = sealed.iter().partition(|(_, owner, _)| owner == project);

        let keys = match (self.identity.load()?, own.first().or(others.first())) {
            (Some(keys), _) => keys,
            (None, Some((what, ..))) => return Err(self.identity.missing(what)),
            (None, None) => self.identity.create()?,
        };
        let is_foreign = |bytes: &[u8]| matches!(keys.open(bytes), Err(OpenError::NotOurs));
        let vouched = !own.is_empty() || others.iter().any(|(.., bytes)| keys.open(bytes).is_ok());
        match (if vouched { own } else { others }).iter().find(|(.., bytes)| is_foreign(bytes)) {
            Some((what, ..)) => Err(self.identity.wrong(what, &keys)),
            None => Ok(keys),
        }
    }

    /// Each file's name in errors, its project and its content.
    fn sealed_files(&self) -> Result<Vec<(String, String, Vec<u8>)>, Error> {
        let failed = |cause| files::unavailable("read", &self.folder, cause);
        let mut found = Vec::new();
        for entry in files::optional(fs::read_dir(&self.folder)).map_err(failed)?.into_iter().flatten() {
            let entry = entry.map_err(failed)?;
            let name = entry.file_name().to_string_lossy().into_owned();
            if let Some(project) = name.strip_suffix(".age").filter(|project| is_id(project))
                && let Some(bytes) = read(&entry.path())?
            {
                found.push((entry.path().display().to_string(), project.to_owned(), bytes));
            }
        }
        found.sort();
        Ok(found)
    }

    fn seal(&self, keys: &Keys, plain: &[u8]) -> Result<String, Error> {
        let (path, recipients) = self.recipients()?;
        keys.seal(&recipients, plain).map_err(|cause| files::unavailable("encrypt to", &path, cause))
    }

    fn lock(&self) -> Result<FolderLock, Error> {
        FolderLock::acquire(&self.folder).map_err(|cause| files::unavailable("lock", &self.folder, cause))
    }

    fn set(&self, project: &str, changes: &SecretChanges, data_keys: BTreeMap<String, String>) -> Result<(), Error> {
        if document::changed(&*self.get(project)?, changes).is_none() {
            return Ok(());
        }
        let keys = self.keys_for(project, data_keys)?;
        let _lock = self.lock()?;
        // The file is read afresh: a shared mount's stamps may lag.
        self.cache.lock().remove(project);
        let Some(secrets) = document::changed(&*self.get(project)?, changes) else { return Ok(()) };
        let (path, sealed) = (self.path(project), self.seal(&keys, document::print(&secrets).as_bytes())?);
        files::write_atomic(&path, sealed.as_bytes(), Mode::Keep).map_err(|it| files::unavailable("write", &path, it))
    }

    fn remove(&self, project: &str) -> Result<(), Error> {
        let path = self.path(project);
        if path.exists() {
            let _lock = self.lock()?;
            // Whoever cannot read them may not destroy them.
            self.get(project)?;
            files::remove(&path).map_err(|cause| files::unavailable("remove", &path, cause))?;
        }
        self.cache.lock().remove(project);
        Ok(())
    }
}

fn read(path: &Path) -> Result<Option<Vec<u8>>, Error> {
    files::optional(fs::read(path)).map_err(|cause| files::unavailable("read", path, cause))
}

fn data_key_of(project: &str) -> String {
    format!("the state of project {project}")
}

#[async_trait]
impl SecretBackend for AgeSecrets {
    async fn get(&self, project: &str) -> Result<Arc<ProjectSecrets>, Error> {
        self.run(project, Store::get).await
    }

    async fn set(&self, project: &str, changes: SecretChanges) -> Result<(), Error> {
        let data_keys = self.state.data_keys().await?;
        self.run(project, move |store, project| store.set(project, &changes, data_keys)).await
    }

    async fn remove(&self, project: &str) -> Result<(), Error> {
        self.run(project, Store::remove).await
    }

    async fn wrap(&self, project: &str, key: &[u8; 32]) -> Result<String, Error> {
        let (key, data_keys) = (*key, self.state.data_keys().await?);
        self.run(project, move |store, project| store.seal(&*store.keys_for(project, data_keys)?, &key)).await
    }

    async fn unwrap(&self, project: &str, wrapped: &str) -> Result<[u8; 32], Error> {
        let (what, wrapped) = (data_key_of(project), wrapped.to_owned());
        self.run(project, move |store, _| {
            let key = store.open(&what, wrapped.as_bytes())?.1.try_into();
            key.map_err(|_| Error::new(ErrorCode::Unavailable, format!("the key of {what} is not 32 bytes long")))
        })
        .await
    }

    async fn fingerprint_key(&self) -> Result<Option<[u8; 32]>, Error> {
        let store = self.store.clone();
        files::blocking(move || Ok(store.identity.load()?.map(|keys| keys.fingerprint_key()))).await
    }

    async fn is_locked(&self) -> bool {
        self.fingerprint_key().await.is_err_and(|error| error.code == ErrorCode::Locked)
    }

    async fn unlock(&self, passphrase: &str) -> Result<(), Error> {
        let (store, passphrase) = (self.store.clone(), passphrase.into());
        files::blocking(move || store.identity.unlock(passphrase)).await?;
        self.unlocked.send_replace(());
        Ok(())
    }

    async fn lock(&self) -> Result<(), Error> {
        let store = self.store.clone();
        files::blocking(move || store.identity.lock()).await?;
        self.store.cache.lock().clear();
        self.unlocked.send_replace(());
        Ok(())
    }

    async fn identity(&self) -> Result<Identity, Error> {
        let store = self.store.clone();
        files::blocking(move || store.describe()).await
    }

    async fn set_passphrase(&self, passphrase: Option<&str>) -> Result<(), Error> {
        if passphrase == Some("") {
            return Err(Error::new(ErrorCode::Invalid, "a passphrase cannot be empty"));
        }
        let (store, passphrase) = (self.store.clone(), passphrase.map(Into::into));
        files::blocking(move || store.identity.set_passphrase(passphrase)).await
    }

    async fn change_access(&self, change: AccessChange) -> Result<(), Error> {
        let store = self.store.clone();
        files::blocking(move || store.change_access(&change)).await
    }

    fn watch(&self, project: &str) -> BoxStream<'static, ()> {
        let secrets = is_id(project).then(|| self.store.path(project));
        let paths = secrets.into_iter().chain(self.store.identity.path().map(Path::to_owned));
        let unlocks = stream::unfold(self.unlocked.subscribe(), |mut unlocked| async {
            unlocked.changed().await.ok().map(|()| ((), unlocked))
        });
        Box::pin(stream::select(watching::watch(paths.map(Target::File).collect()), unlocks))
    }
}
