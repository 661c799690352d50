//! Secrets under age: one document for each project, in a folder or in PostgreSQL. In git, one file for each secret.

mod access;
mod identity;
mod layers;
mod postgres;
mod storage;
mod store;
#[cfg(test)]
mod tests;

use crate::util::encryption;
use std::sync::Arc;

use async_trait::async_trait;
use futures::stream::{self, BoxStream};
use parking_lot::Mutex;
use tokio::sync::watch;

pub(crate) use self::identity::IdentityFile;
use self::{
    storage::{Contents, Storage, Writes},
    store::{DataKeys, Store},
};
use super::{postgres::Database, vault};
use crate::{
    Error, ErrorCode, Settings,
    model::Identity,
    ports::{
        secret::{
            AccessChange, ProjectSecrets, SealedSecrets, SecretBackend, SecretChanges, data_key_of, key_from,
            moved_by_setting, require_name,
        },
        state::StateBackend,
    },
    util::{
        files,
        watching::{self, Target},
    },
};

pub struct AgeSecrets {
    store: Arc<Store>,
    state: Arc<dyn StateBackend>,
    unlocked: watch::Sender<()>,
}

impl AgeSecrets {
    /// Keeps secrets in files. `state` must be the backend that stores the data keys which this wraps. While it has
    /// any, no new identity is made.
    pub fn new(settings: &Settings, state: Arc<dyn StateBackend>) -> AgeSecrets {
        AgeSecrets::on(Box::new(storage::FolderStorage(settings.secret_path.clone())), settings, state)
    }

    pub(crate) fn in_postgres(
        settings: &Settings,
        database: Arc<Database>,
        state: Arc<dyn StateBackend>,
    ) -> AgeSecrets {
        AgeSecrets::on(Box::new(postgres::PostgresStorage(database)), settings, state)
    }

    fn on(storage: Box<dyn Storage>, settings: &Settings, state: Arc<dyn StateBackend>) -> AgeSecrets {
        let store = Store { storage, identity: IdentityFile::new(settings), cache: Mutex::default() };
        AgeSecrets { store: Arc::new(store), state, unlocked: watch::Sender::new(()) }
    }

    /// Makes the identity if there is none, and nothing is encrypted yet.
    pub(crate) async fn public_key(&self) -> Result<String, Error> {
        let data_keys = self.data_keys().await?;
        self.with_contents(move |store, contents| Ok(store.keys_for("", contents, &data_keys)?.public().to_owned()))
            .await
    }

    async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Store) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let store = self.store.clone();
        files::blocking(move || work(&store)).await
    }

    async fn with_contents<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Store, &Contents) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let contents = self.store.storage.contents().await?;
        self.run(move |store| work(store, &contents)).await
    }

    /// Does a dry run first, so that a change that fails or changes nothing takes no lock and makes no folder.
    async fn change(
        &self,
        work: impl Fn(&Store, &Contents) -> Result<Writes, Error> + Clone + Send + 'static,
    ) -> Result<(), Error> {
        let rehearsed = self.with_contents(work.clone()).await?;
        if rehearsed.recipients.is_none() && rehearsed.documents.is_empty() {
            return Ok(());
        }
        let store = self.store.clone();
        self.store.storage.change(Box::new(move |contents| work(&store, contents))).await
    }

    /// The data keys in state, except those wrapped by Vault, which an import is about to replace, and which say
    /// nothing of the identity.
    async fn data_keys(&self) -> Result<DataKeys, Error> {
        Ok(self.state.data_keys().await?.into_iter().filter(|(_, key)| !vault::has_wrapped(key)).collect())
    }
}

#[async_trait]
impl SecretBackend for AgeSecrets {
    async fn get(&self, project: &str) -> Result<Arc<ProjectSecrets>, Error> {
        let project = require_name(project)?.to_owned();
        match self.store.storage.read(&project).await? {
            layers if layers.is_empty() => self.store.secrets(&project, &layers),
            layers => self.run(move |store| store.secrets(&project, &layers)).await,
        }
    }

    async fn set(&self, project: &str, changes: SecretChanges) -> Result<(), Error> {
        let (project, data_keys) = (require_name(project)?.to_owned(), self.data_keys().await?);
        self.change(move |store, contents| store.set(&project, &changes, contents, &data_keys)).await
    }

    async fn remove(&self, project: &str) -> Result<(), Error> {
        let project = require_name(project)?.to_owned();
        if self.store.storage.read(&project).await?.is_empty() {
            return Ok(());
        }
        self.change(move |store, contents| store.remove(&project, contents)).await
    }

    async fn projects(&self) -> Result<Vec<String>, Error> {
        Ok(self.store.storage.contents().await?.documents.into_keys().collect())
    }

    async fn wrap(&self, project: &str, key: &[u8; 32]) -> Result<String, Error> {
        let (project, key, data_keys) = (require_name(project)?.to_owned(), *key, self.data_keys().await?);
        self.with_contents(move |store, contents| {
            store.seal(&*store.keys_for(&project, contents, &data_keys)?, &contents.recipients, &key)
        })
        .await
    }

    async fn unwrap(&self, project: &str, wrapped: &str) -> Result<[u8; 32], Error> {
        let what = data_key_of(require_name(project)?);
        if vault::has_wrapped(wrapped) {
            return Err(moved_by_setting(&what, "a key in Vault"));
        }
        key_from(&what, self.decrypt(&what, wrapped).await?)
    }

    async fn fingerprint_key(&self) -> Result<Option<[u8; 32]>, Error> {
        self.run(|store| Ok(store.identity.load()?.map(|keys| keys.fingerprint_key()))).await
    }

    async fn sealed(&self) -> Result<Option<SealedSecrets>, Error> {
        let contents = self.store.storage.contents().await?;
        let documents = contents.documents.iter().map(|(project, sealed)| {
            let damaged =
                |cause| Error::new(ErrorCode::Unavailable, format!("cannot read the secrets of {project}: {cause}"));
            layers::exported(sealed).map(|text| (project.clone(), text)).map_err(damaged)
        });
        Ok(Some(SealedSecrets {
            documents: documents.collect::<Result<_, _>>()?,
            recipients: encryption::listed(&contents.recipients),
        }))
    }

    async fn decrypt(&self, what: &str, sealed: &str) -> Result<Vec<u8>, Error> {
        let (what, sealed) = (what.to_owned(), sealed.to_owned());
        self.run(move |store| store.identity.plain(&what, &sealed)).await
    }

    async fn is_locked(&self) -> bool {
        self.fingerprint_key().await.is_err_and(|error| error.code == ErrorCode::Locked)
    }

    async fn unlock(&self, passphrase: &str) -> Result<(), Error> {
        let passphrase = passphrase.into();
        self.run(move |store| store.identity.unlock(passphrase)).await?;
        self.unlocked.send_replace(());
        Ok(())
    }

    async fn lock(&self) -> Result<(), Error> {
        self.run(|store| store.identity.lock()).await?;
        self.store.cache.lock().clear();
        self.unlocked.send_replace(());
        Ok(())
    }

    async fn identity(&self) -> Result<Identity, Error> {
        self.with_contents(Store::describe).await
    }

    async fn set_passphrase(&self, passphrase: Option<&str>) -> Result<(), Error> {
        if passphrase == Some("") {
            return Err(Error::new(ErrorCode::Invalid, "a passphrase cannot be empty"));
        }
        let passphrase = passphrase.map(Into::into);
        self.run(move |store| store.identity.set_passphrase(passphrase)).await
    }

    /// The identity is written first, then the list, then the documents: wherever it stops, the identity opens them all.
    async fn change_access(&self, change: AccessChange) -> Result<(), Error> {
        if change == AccessChange::Rotate {
            self.with_contents(|store, contents| {
                store.change_access(&AccessChange::Rotate, contents)?;
                store.identity.rotate()
            })
            .await?;
        }
        self.change(move |store, contents| store.change_access(&change, contents)).await
    }

    fn watch(&self, project: &str) -> BoxStream<'static, ()> {
        let identity = self.store.identity.path().map(|path| Target::File(path.to_owned()));
        let unlocks = stream::unfold(self.unlocked.subscribe(), |mut unlocked| async {
            unlocked.changed().await.ok().map(|()| ((), unlocked))
        });
        let stored = stream::select(self.store.storage.watch(project), watching::watch(identity.into_iter().collect()));
        Box::pin(stream::select(stored, unlocks))
    }
}
