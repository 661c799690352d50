//! The identity file, which lies outside the workspace and may be under a passphrase.

use std::{
    fs, io,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use age::{
    pq,
    secrecy::{ExposeSecret, SecretString},
    x25519,
};
use parking_lot::Mutex;

use super::layers::{self, EXPORTED_LAYER};
use crate::{
    Error, ErrorCode, Settings,
    ports::secret::{ProjectSecrets, document},
    util::{
        encryption as keys,
        encryption::{Keys, OpenError},
        files::{self, FolderLock, Mode},
    },
};

const NO_HOME: &str = "there is no place for the age identity, since neither HOME nor XDG_CONFIG_HOME is set; \
                       set WIREBAY_SECRET_IDENTITY_FILE";

pub(crate) struct IdentityFile {
    path: Option<PathBuf>,
    cache: Mutex<IdentityCache>,
}

struct IdentityCache {
    passphrase: Option<SecretString>,
    /// The hash of the file as last read, and what came of it. A failure is kept too: a passphrase takes a second to try.
    last: Option<(blake3::Hash, Result<Arc<Keys>, Error>)>,
}

/// A new key as `age-keygen` writes it, of the same kind as the public key `follows`, because age does not mix kinds.
fn new_key(follows: Option<&str>) -> String {
    let (public, private) = if follows.is_some_and(|key| key.parse::<pq::Recipient>().is_ok()) {
        let identity = pq::Identity::generate();
        (identity.to_public().to_string(), identity.to_string())
    } else {
        #[expect(deprecated, reason = "the age tool in many distributions cannot read post-quantum keys")]
        let identity = x25519::Identity::generate();
        (identity.to_public().to_string(), identity.to_string())
    };
    format!("# created: {:.0}\n# public key: {public}\n{}\n", jiff::Timestamp::now(), private.expose_secret())
}

impl IdentityFile {
    pub(crate) fn new(settings: &Settings) -> IdentityFile {
        let (path, passphrase) = (settings.identity_file.clone(), settings.passphrase.clone());
        IdentityFile { path, cache: Mutex::new(IdentityCache { passphrase, last: None }) }
    }

    pub(crate) fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// `None` if there is no file. Gives the same `Arc` while the file is the same.
    pub(super) fn load(&self) -> Result<Option<Arc<Keys>>, Error> {
        let Some(bytes) = self.read()? else { return Ok(None) };
        let hash = blake3::hash(&bytes);
        let mut cache = self.cache.lock();
        let known = cache.last.take().filter(|(last, _)| *last == hash);
        let last = known.unwrap_or_else(|| (hash, self.open(&bytes, cache.passphrase.as_ref())));
        cache.last.insert(last).1.clone().map(Some)
    }

    /// Does nothing unless the file is under a passphrase. A wrong one does not lock what is unlocked.
    pub(crate) fn unlock(&self, passphrase: SecretString) -> Result<(), Error> {
        let Some(bytes) = self.read()?.filter(|bytes| keys::is_encrypted(bytes)) else { return Ok(()) };
        // The lock is held throughout, since each try of a passphrase takes 256 MiB.
        let mut cache = self.cache.lock();
        let keys = self.open(&bytes, Some(&passphrase))?;
        *cache = IdentityCache { passphrase: Some(passphrase), last: Some((blake3::hash(&bytes), Ok(keys))) };
        Ok(())
    }

    /// If another process makes one at the same time, both end up with the first.
    pub(super) fn create(&self) -> Result<Arc<Keys>, Error> {
        let path = self.path().ok_or_else(|| Error::new(ErrorCode::Identity, NO_HOME))?;
        let text = new_key(None);
        let write = || -> io::Result<bool> {
            let content = match &self.cache.lock().passphrase {
                Some(passphrase) => keys::seal_under(passphrase, text.as_bytes())?,
                None => text,
            };
            fs::DirBuilder::new().recursive(true).mode(0o700).create(files::parent(path))?;
            files::create_atomic(path, content.as_bytes(), Mode::Exactly(0o600))
        };
        if write().map_err(|cause| self.error(ErrorCode::Identity, format!("cannot be made: {cause}")))? {
            tracing::info!("made the age identity {}; keep a copy, since secrets are lost with it", path.display());
        }
        self.load()?.ok_or_else(|| self.error(ErrorCode::Identity, "was removed as soon as it was made"))
    }

    /// `what` names the encrypted thing in errors.
    pub(super) fn decrypt(&self, what: &str, sealed: &[u8]) -> Result<(Arc<Keys>, Vec<u8>), Error> {
        let keys = self.load()?.ok_or_else(|| self.missing(what))?;
        match keys.open(sealed) {
            Ok(plain) => Ok((keys, plain)),
            Err(OpenError::NotOurs) => Err(self.wrong(what, &keys)),
            Err(OpenError::Damaged) => {
                let message = format!("cannot decrypt {what}: it is damaged, or was not made by age; restore it");
                Err(Error::new(ErrorCode::Unavailable, message))
            }
        }
    }

    /// Decrypts a data key, or the export of a project's secrets. The layers of an export come out as one document.
    pub(crate) fn plain(&self, what: &str, sealed: &str) -> Result<Vec<u8>, Error> {
        let open = |sealed: &str| self.decrypt(what, sealed.as_bytes()).map(|(_, plain)| plain);
        let Some(exported) = sealed.strip_prefix(EXPORTED_LAYER) else { return open(sealed) };
        let mut secrets = ProjectSecrets::new();
        for layer in exported.split(EXPORTED_LAYER) {
            let unreadable = |cause| Error::new(ErrorCode::Invalid, format!("cannot read {what}: {cause}"));
            layers::apply(&mut secrets, &document::parse_changes(&open(layer)?).map_err(unreadable)?);
        }
        Ok(document::print(&secrets).into_bytes())
    }

    pub(super) fn require(&self) -> Result<Arc<Keys>, Error> {
        let absent = "is missing; copy it there, or set a first secret to have one made";
        self.load()?.ok_or_else(|| self.error(ErrorCode::Identity, absent))
    }

    pub(super) fn has_passphrase(&self) -> Result<bool, Error> {
        Ok(self.read()?.is_some_and(|bytes| keys::is_encrypted(&bytes)))
    }

    pub(super) fn lock(&self) -> Result<(), Error> {
        if !self.has_passphrase()? {
            return Err(self.error(ErrorCode::Refused, "has no passphrase; `wirebay identity passphrase` sets one"));
        }
        *self.cache.lock() = IdentityCache { passphrase: None, last: None };
        Ok(())
    }

    pub(super) fn set_passphrase(&self, passphrase: Option<SecretString>) -> Result<(), Error> {
        self.rewrite(|text, _| (text, passphrase)).map(drop)
    }

    /// Puts a new key ahead of the others.
    pub(super) fn rotate(&self) -> Result<Arc<Keys>, Error> {
        let key = new_key(Some(self.require()?.public()));
        self.rewrite(|text, passphrase| (format!("{key}\n{text}"), passphrase))
    }

    /// `change` takes and gives the file's text and its passphrase.
    fn rewrite(
        &self,
        change: impl FnOnce(String, Option<SecretString>) -> (String, Option<SecretString>),
    ) -> Result<Arc<Keys>, Error> {
        self.require()?;
        let path = self.path().ok_or_else(|| Error::new(ErrorCode::Identity, NO_HOME))?;
        let failed = |cause: io::Error| files::unavailable("rewrite", path, cause);
        // Workspaces share the file, and a lost write would be a lost key.
        let _lock = FolderLock::acquire(files::parent(&files::follow_links(path).map_err(failed)?)).map_err(failed)?;
        let bytes = fs::read(path).map_err(failed)?;
        let mut cache = self.cache.lock();
        let passphrase = cache.passphrase.clone().filter(|_| keys::is_encrypted(&bytes));
        let plain = match &passphrase {
            Some(passphrase) => keys::open_under(passphrase, &bytes).ok(),
            None => Some(bytes),
        };
        let changed = || self.error(ErrorCode::Identity, "has changed meanwhile; try again");
        let (text, passphrase) = change(files::decode_file(path, &plain.ok_or_else(changed)?)?, passphrase);
        let keys = Arc::new(Keys::parse(text.as_bytes()).map_err(|_| changed())?);
        let content = match &passphrase {
            Some(passphrase) => keys::seal_under(passphrase, text.as_bytes()).map_err(failed)?,
            None => text,
        };
        files::write_atomic(path, content.as_bytes(), Mode::Exactly(0o600)).map_err(failed)?;
        *cache = IdentityCache { passphrase, last: Some((blake3::hash(content.as_bytes()), Ok(keys.clone()))) };
        Ok(keys)
    }

    pub(super) fn missing(&self, what: &str) -> Error {
        let advice = "if you have one, copy it there or name it in WIREBAY_SECRET_IDENTITY_FILE. If you are new here, \
                      make your own there with `age-keygen -o`, and have a teammate run `wirebay recipients add` \
                      with its public key";
        self.error(ErrorCode::Identity, format!("is missing, and {what} is encrypted; {advice}"))
    }

    pub(super) fn wrong(&self, what: &str, keys: &Keys) -> Error {
        let advice = "put the identity that it was encrypted to there, or name it in WIREBAY_SECRET_IDENTITY_FILE";
        self.error(ErrorCode::Identity, format!("({:.62}) does not open {what}; {advice}", keys.public()))
    }

    fn read(&self) -> Result<Option<Vec<u8>>, Error> {
        let Some(path) = self.path() else { return Ok(None) };
        files::optional(fs::read(path)).map_err(|it| self.error(ErrorCode::Identity, format!("cannot be read: {it}")))
    }

    fn open(&self, bytes: &[u8], passphrase: Option<&SecretString>) -> Result<Arc<Keys>, Error> {
        let keys = if keys::is_encrypted(bytes) {
            let ask = "is locked; give its passphrase when asked, or in WIREBAY_SECRET_PASSPHRASE";
            match keys::open_under(passphrase.ok_or_else(|| self.error(ErrorCode::Locked, ask))?, bytes) {
                Ok(plain) => Keys::parse(&plain),
                Err(OpenError::NotOurs) => return Err(self.error(ErrorCode::Locked, "is locked: wrong passphrase")),
                Err(OpenError::Damaged) => Err("it is damaged".into()),
            }
        } else {
            Keys::parse(bytes)
        };
        keys.map(Arc::new).map_err(|cause| self.error(ErrorCode::Identity, format!("cannot be used: {cause}")))
    }

    fn error(&self, code: ErrorCode, predicate: impl std::fmt::Display) -> Error {
        match self.path() {
            Some(path) => Error::new(code, format!("the age identity {} {predicate}", path.display())),
            None => Error::new(code, NO_HOME),
        }
    }
}
