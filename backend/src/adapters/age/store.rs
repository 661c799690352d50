//! Decrypts and encrypts the stored documents with the identity. Everything here blocks.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use parking_lot::Mutex;

use super::{
    identity::IdentityFile,
    layers::{Layer, LayerWrites, Layers, differing, value_of},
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
    pub(super) fn secrets(&self, project: &str, layers: &Layers) -> Result<Arc<ProjectSecrets>, Error> {
        if layers.is_empty() {
            self.cache.lock().remove(project);
            return Ok(Arc::default());
        }
        let mut hasher = blake3::Hasher::new();
        for (layer, sealed) in layers {
            hasher.update(layer.file_name().unwrap_or_default().as_bytes()).update(blake3::hash(sealed).as_bytes());
        }
        let (hash, cached) = (hasher.finalize(), self.cache.lock().get(project).cloned());
        if let Some(cached) = cached.as_ref().filter(|cached| cached.sealed == hash)
            && self.identity.load()?.is_some_and(|keys| Arc::ptr_eq(&keys, &cached.keys))
        {
            return Ok(cached.secrets.clone());
        }
        let (secrets, keys) = (self.open(project, layers, |_| true)?, self.identity.require()?);
        let secrets = cached.map(|it| it.secrets).filter(|old| **old == secrets).unwrap_or_else(|| Arc::new(secrets));
        self.cache.lock().insert(project.to_owned(), Cached { sealed: hash, keys, secrets: secrets.clone() });
        Ok(secrets)
    }

    /// The secrets that the layers which `picks` accepts come to.
    pub(super) fn open(
        &self,
        project: &str,
        layers: &Layers,
        picks: fn(&Layer) -> bool,
    ) -> Result<ProjectSecrets, Error> {
        let mut secrets = ProjectSecrets::new();
        for (layer, sealed) in layers.iter().filter(|(layer, _)| picks(layer)) {
            let what = self.storage.document_name(project, layer);
            let (_, plain) = self.identity.decrypt(&what, sealed)?;
            let unreadable = |cause| Error::new(ErrorCode::Unavailable, format!("cannot read {what}: {cause}"));
            layer.lay_over(&mut secrets, &plain).map_err(unreadable)?;
        }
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
        let documents = contents.documents.iter().flat_map(|(of, layers)| {
            layers.iter().map(move |(layer, bytes)| (self.storage.document_name(of, layer), of, &bytes[..]))
        });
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
        let none = Layers::new();
        let layers = contents.documents.get(project).unwrap_or(&none);
        let Some(secrets) = document::changed(&*self.secrets(project, layers)?, changes) else {
            return Ok(Writes::default());
        };
        let keys = self.keys_for(project, contents, data_keys)?;
        let seal = |plain: String| self.seal(&keys, &contents.recipients, plain.as_bytes()).map(String::into_bytes);
        let has_folder = layers.keys().any(|layer| *layer != Layer::Whole);
        let files = match has_folder || contents.is_in_git {
            true => self.layered(project, layers, &secrets, &seal)?,
            false => vec![(Layer::Whole, Some(seal(document::print(&secrets))?))],
        };
        Ok(Writes::of(project, files))
    }

    /// The writes that make the project's folder hold `wanted`. No value is removed before the new ones are written.
    fn layered(
        &self,
        project: &str,
        layers: &Layers,
        wanted: &ProjectSecrets,
        seal: &impl Fn(String) -> Result<Vec<u8>, Error>,
    ) -> Result<LayerWrites, Error> {
        let (mut folder, mut files, mut removals) = (layers.clone(), Vec::new(), Vec::new());
        let whole = folder.remove(&Layer::Whole);
        if let Some(whole) = whole.as_ref().filter(|_| folder.is_empty()) {
            folder.insert(Layer::Base, whole.clone());
            files.push((Layer::Base, Some(whole.clone())));
        }
        let base = self.open(project, &folder, |layer| *layer == Layer::Base)?;
        let held = self.open(project, &folder, |_| true)?;
        for (key, name) in differing(&held, wanted) {
            let value = value_of(wanted, key, name);
            let needs_file = value.is_some() || value_of(&base, key, name).is_some();
            let sealed = needs_file.then(|| seal(document::print_change(key, name, value))).transpose()?;
            let queue = if value.is_some() { &mut files } else { &mut removals };
            queue.push((Layer::of_secret(key, name), sealed));
        }
        Ok(files.into_iter().chain(removals).chain(whole.map(|_| (Layer::Whole, None))).collect())
    }

    pub(super) fn remove(&self, project: &str, contents: &Contents) -> Result<Writes, Error> {
        let Some(layers) = contents.documents.get(project) else { return Ok(Writes::default()) };
        // Whoever cannot read them may not destroy them.
        self.secrets(project, layers)?;
        self.cache.lock().remove(project);
        Ok(Writes::of(project, layers.keys().map(|layer| (layer.clone(), None)).collect()))
    }
}
