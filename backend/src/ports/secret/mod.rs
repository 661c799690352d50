//! Where the secrets that people set are kept, and what guards the keys of state.

pub(crate) mod document;

use std::{collections::BTreeMap, sync::Arc};

use async_trait::async_trait;
use futures::stream::BoxStream;
use wirebay_library::{Key, Map, is_id};

use crate::{Error, ErrorCode, model::Identity};

/// By instance, then by name. Each value is a secret string.
pub type ProjectSecrets = BTreeMap<Key, Map>;

/// By instance, then by name. `None` removes one.
pub type SecretChanges = BTreeMap<Key, BTreeMap<String, Option<String>>>;

/// A change in who can read a workspace's secrets.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AccessChange {
    /// A recipient's public key.
    Add(String),
    Remove(String),
    /// A new key for the identity. The old ones still open what was encrypted to them.
    Rotate,
    /// No key changes, but everything is encrypted again to the current keys.
    Reencrypt,
}

/// All that a backend keeps under age, still encrypted.
#[derive(Clone, Debug, Default)]
pub struct SealedSecrets {
    /// Armored, by project.
    pub documents: BTreeMap<String, String>,
    pub recipients: Vec<String>,
}

pub(crate) fn require_name(project: &str) -> Result<&str, Error> {
    let invalid = || Error::new(ErrorCode::Invalid, format!("{project:?} is not a valid name for a project"));
    is_id(project).then_some(project).ok_or_else(invalid)
}

pub(crate) fn data_key_of(project: &str) -> String {
    format!("the state of project {project}")
}

pub(crate) fn key_from(what: &str, bytes: Vec<u8>) -> Result<[u8; 32], Error> {
    bytes.try_into().map_err(|_| Error::new(ErrorCode::Unavailable, format!("the key of {what} is not 32 bytes long")))
}

pub(crate) fn moved_by_setting(what: &str, keeper: &str) -> Error {
    let advice = "correct WIREBAY_SECRET_TYPE. Only to move it for everyone, run `wirebay state export` under the \
                  former setting, and `wirebay state import --replace` under this one";
    Error::new(ErrorCode::Identity, format!("{what} is encrypted with {keeper}; {advice}"))
}

pub(crate) fn no_identity() -> Error {
    Error::new(ErrorCode::Refused, "this secret backend has no identity, passphrase or recipients")
}

/// Any call may fail with `Locked`, `Identity` or `AccessDenied`, which never means that there are no secrets.
#[async_trait]
pub trait SecretBackend: Send + Sync {
    /// The project's secrets as they are at this moment. While nothing has changed this is quick. It makes nothing.
    async fn get(&self, project: &str) -> Result<Arc<ProjectSecrets>, Error>;

    /// Makes all the changes in one write, or none.
    async fn set(&self, project: &str, changes: SecretChanges) -> Result<(), Error>;

    /// Drops all of a project's secrets.
    async fn remove(&self, project: &str) -> Result<(), Error>;

    /// The projects that may have secrets, sorted. An export looks at these, beside those with a blueprint or state.
    async fn projects(&self) -> Result<Vec<String>, Error> {
        Ok(Vec::new())
    }

    /// Encrypts a project's data key, for state to keep.
    async fn wrap(&self, project: &str, key: &[u8; 32]) -> Result<String, Error>;

    async fn unwrap(&self, project: &str, wrapped: &str) -> Result<[u8; 32], Error>;

    /// A key for fingerprints that is the same from one process to the next, if there is one. It makes nothing.
    async fn fingerprint_key(&self) -> Result<Option<[u8; 32]>, Error>;

    /// `None` unless the secrets are kept under age. It needs no identity.
    async fn sealed(&self) -> Result<Option<SealedSecrets>, Error> {
        Ok(None)
    }

    /// Opens what an export holds under age. `what` names it in errors.
    async fn decrypt(&self, _what: &str, _sealed: &str) -> Result<Vec<u8>, Error> {
        Err(no_identity())
    }

    /// Whether calls fail until a passphrase is given.
    async fn is_locked(&self) -> bool {
        false
    }

    /// Fails with `Locked` if the passphrase is wrong.
    async fn unlock(&self, _passphrase: &str) -> Result<(), Error> {
        Ok(())
    }

    /// Forgets the passphrase, and all that was opened with it.
    async fn lock(&self) -> Result<(), Error> {
        Err(no_identity())
    }

    async fn identity(&self) -> Result<Identity, Error> {
        Err(no_identity())
    }

    /// `None` removes it.
    async fn set_passphrase(&self, _passphrase: Option<&str>) -> Result<(), Error> {
        Err(no_identity())
    }

    /// Makes the change and encrypts all secrets anew. Keys that were wrapped before must still unwrap: the caller
    /// replaces them afterwards.
    async fn change_access(&self, change: AccessChange) -> Result<(), Error> {
        if change == AccessChange::Reencrypt { Ok(()) } else { Err(no_identity()) }
    }

    /// Yields soon after the project's secrets may have changed, or were locked or unlocked.
    fn watch(&self, project: &str) -> BoxStream<'static, ()>;
}
