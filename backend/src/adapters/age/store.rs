//! Decrypts and encrypts the stored documents with the identity. Everything here blocks.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use parking_lot::Mutex;

use super::{
    identity::IdentityFile,
    storage::{Contents, Storage, Writes},
};
use crate::{
    Error, ErrorCode,
    ports::secret::{ProjectSecrets, SecretChanges, data_key_of, document},
    util::encryption::{Keys, OpenError},
};

/// By project, as state keeps them.
pub(super) type DataKeys = BTreeMap<String, String>;

pub(super) struct Store {
    pub storage: Box<dyn Storage>,
    pub identity: IdentityFile,
    pub cache: Mutex<HashMap<String, Cached>>,
}

#[derive(Clone)]
pub(super) struct Cached {
    sealed: blake3::Hash,
    keys: Arc<Keys>,
    secrets: Arc<ProjectSecrets>,
}

impl Store {
    /// Decrypts only what differs from the last time.
    pub(super) fn secrets(&self, project: &str, sealed: Option<&Vec<u8>>) -> Result<Arc<ProjectSecrets>, Error> {
        let Some(sealed) = sealed else {
            self.cache.lock().remove(project);
            return Ok(Arc::default());
        };
        let (hash, cached) = (blake3::hash(sealed), self.cache.lock().get(project).cloned());
        if let Some(cached) = cached.as_ref().filter(|cached| cached.sealed == hash)
            && self.identity.load()?.is_some_and(|keys| Arc::ptr_eq(&keys, &cached.keys))
        {
            return Ok(cached.secrets.clone());
        }
        let what = self.storage.document_name(project);
        let (keys, plain) = self.identity.decrypt(&what, sealed)?;
        let unreadable = |cause| Error::new(ErrorCode::Unavailable, format!("cannot read {what}: {cause}"));
        let secrets = document::parse(&plain).map_err(unreadable)?;
        let secrets = cached.map(|it| it.secrets).filter(|old| **old == secrets).unwrap_or_else(|| Arc::new(secrets));
        self.cache.lock().insert(project.to_owned(), Cached { sealed: hash, keys, secrets: secrets.clone() });
        Ok(secrets)
    }

    /// The keys to encrypt with. They must open all that the project has, or if it has nothing, something of another
    /// project's: otherwise a stray identity would split the workspace into parts that nobody can read together.
    ///
    /// `contents` is read before the identity is looked for, since another process makes the two in the opposite order.
    pub(super) fn keys_for(
        &self,
        project: &str,
        contents: &Contents,
        data_keys: &DataKeys,
    ) -> Result<Arc<Keys>, Error> {
        let documents = contents.documents.iter().map(|(of, bytes)| (self.storage.document_name(of), of, &bytes[..]));
        let data_keys = data_keys.iter().map(|(of, key)| (data_key_of(of), of, key.as_bytes()));
        let (own, others): (Vec<_>, Vec<_>) = documents.chain(data_keys).partition(|(_, owner, _)| *owner == project);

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

    pub(super) fn seal(&self, keys: &Keys, recipients: &str, plain: &[u8]) -> Result<String, Error> {
        keys.seal(recipients, plain).map_err(|cause| {
            Error::new(ErrorCode::Unavailable, format!("cannot encrypt to {}: {cause}", self.storage.recipients_name()))
        })
    }

    pub(super) fn set(
        &self,
        project: &str,
        changes: &SecretChanges,
        contents: &Contents,
        data_keys: &DataKeys,
    ) -> Result<Writes, Error> {
        let mut writes = Writes::default();
        if let Some(secrets) = document::changed(&*self.secrets(project, contents.documents.get(project))?, changes) {
            let keys = self.keys_for(project, contents, data_keys)?;
            let sealed = self.seal(&keys, &contents.recipients, document::print(&secrets).as_bytes())?;
            writes.documents.insert(project.to_owned(), Some(sealed));
        }
        Ok(writes)
    }

    pub(super) fn remove(&self, project: &str, contents: &Contents) -> Result<Writes, Error> {
        // Whoever cannot read them may not destroy them.
        self.secrets(project, contents.documents.get(project))?;
        self.cache.lock().remove(project);
        Ok(Writes { recipients: None, documents: [(project.to_owned(), None)].into() })
    }
}
