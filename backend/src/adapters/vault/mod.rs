//! Secrets in Vault: one entry for each project, and one for the key that wraps the data keys of state.

mod client;
mod kv;
mod last_write;
mod renewal;
#[cfg(test)]
mod tests;

use std::{collections::HashMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use futures::stream::BoxStream;
use parking_lot::Mutex;
use serde_json::json;
use wirebay_library::{Seal, is_id};

use self::{kv::Kv, last_write::LastWrite};
use super::{age::IdentityFile, postgres::Database};
use crate::{
    Error, ErrorCode, Settings,
    ports::{
        secret::{
            AccessChange, ProjectSecrets, SecretBackend, SecretChanges, data_key_of, document, key_from,
            moved_by_setting, no_identity, require_name,
        },
        state::StateBackend,
    },
    settings::Vault,
    util::{data_key::DataKey, encryption::is_encrypted, files},
};

const KEY: &str = "key";
const PROJECTS: &str = "projects";
const WRAPPED: &str = "vault:1:";
const POLL: Duration = Duration::from_secs(10);
/// The most tries of a check-and-set. Each failed one means that another writer has succeeded.
const TRIES: usize = 100;

pub(crate) struct VaultSecrets {
    kv: Arc<Kv>,
    state: Arc<dyn StateBackend>,
    cache: Mutex<HashMap<String, Arc<ProjectSecrets>>>,
    /// Only for opening exports.
    identity: Arc<IdentityFile>,
    poll: Duration,
}

pub(super) fn has_wrapped(data_key: &str) -> bool {
    data_key.starts_with(WRAPPED)
}

fn entry_of(project: &str) -> Result<String, Error> {
    Ok(format!("{PROJECTS}/{}", require_name(project)?))
}

fn opened(key: &DataKey, wrapped: &str) -> Option<Vec<u8>> {
    key.open(wrapped.strip_prefix(WRAPPED)?).ok().flatten()
}

impl VaultSecrets {
    /// `state` must be the one that keeps the keys that this wraps. While it has any, no new key is made. `shared` is the
    /// database that holds it, if one does.
    pub(crate) fn new(
        settings: &Settings,
        vault: &Vault,
        state: Arc<dyn StateBackend>,
        shared: Option<Arc<Database>>,
    ) -> VaultSecrets {
        let last_write =
            shared.map_or_else(|| LastWrite::StateFolder(settings.state_path.clone()), LastWrite::Database);
        let (kv, identity) = (Arc::new(Kv::new(vault.clone(), last_write)), Arc::new(IdentityFile::new(settings)));
        VaultSecrets { kv, state, cache: Mutex::default(), identity, poll: POLL }
    }

    /// Returns the project's secrets, and their entry's version for check-and-set.
    async fn read(&self, project: &str) -> Result<(ProjectSecrets, u64), Error> {
        let name = entry_of(project)?;
        let entry = self.kv.read(&name).await?;
        let secrets = entry.data.as_ref().map(document::from_json).transpose().map_err(|cause| {
            Error::new(ErrorCode::Unavailable, format!("cannot read {} in Vault: {cause}", self.kv.shown(&name)))
        })?;
        Ok((secrets.unwrap_or_default(), entry.version))
    }

    fn key_fault(&self, predicate: &str) -> Error {
        Error::new(ErrorCode::Identity, format!("the key {} in Vault {predicate}", self.kv.shown(KEY)))
    }

    fn missing(&self, what: &str) -> Error {
        let advice = "check WIREBAY_SECRET_VAULT_PATH, or restore the key";
        self.key_fault(&format!("is missing, and {what} is encrypted; {advice}"))
    }

    fn wrong(&self, what: &str) -> Error {
        let advice = "check WIREBAY_SECRET_VAULT_PATH, or if it was overwritten, run `vault kv rollback`";
        self.key_fault(&format!("does not open {what}; {advice}"))
    }

    /// `None` if there has never been one.
    async fn key(&self) -> Result<Option<DataKey>, Error> {
        let entry = self.kv.read(KEY).await?;
        let data = match (entry.version, entry.data) {
            (0, _) => return Ok(None),
            (version, None) => {
                return Err(self.key_fault(&format!("is deleted; `vault kv undelete -versions={version}` restores it")));
            }
            (_, Some(data)) => data,
        };
        let bytes = data["key"].as_str().and_then(|text| hex::decode(text).ok()?.try_into().ok());
        let bytes = bytes.ok_or_else(|| self.key_fault("is not as Wirebay wrote it; run `vault kv rollback`"))?;
        Ok(Some(DataKey::new(bytes)))
    }

    /// The key to wrap with. It must open what state has, or the workspace would split into parts under two keys.
    async fn key_for_wrapping(&self) -> Result<DataKey, Error> {
        // Read before the key is looked for, since another process makes the two in the opposite order.
        let mut kept = self.state.data_keys().await?;
        kept.retain(|_, wrapped| has_wrapped(wrapped));
        match (self.key().await?, kept.keys().next().map(|project| data_key_of(project))) {
            (Some(key), Some(what)) if kept.values().all(|it| opened(&key, it).is_none()) => Err(self.wrong(&what)),
            (Some(key), _) => Ok(key),
            (None, Some(what)) => Err(self.missing(&what)),
            (None, None) => {
                // If processes race to create the key, all use the first one stored.
                self.kv.write(KEY, 0, json!({"key": hex::encode(DataKey::generate().bytes())})).await?;
                self.key().await?.ok_or_else(|| self.key_fault("was removed as soon as it was made"))
            }
        }
    }
}

#[async_trait]
impl SecretBackend for VaultSecrets {
    async fn get(&self, project: &str) -> Result<Arc<ProjectSecrets>, Error> {
        let (secrets, _) = self.read(project).await?;
        let mut cache = self.cache.lock();
        let known = cache.entry(project.to_owned()).or_default();
        if **known != secrets {
            *known = Arc::new(secrets);
        }
        Ok(known.clone())
    }

    async fn set(&self, project: &str, changes: SecretChanges) -> Result<(), Error> {
        for _ in 0..TRIES {
            let (before, version) = self.read(project).await?;
            let Some(after) = document::changed(&before, &changes) else { return Ok(()) };
            // So that plans have a fingerprint key from the first secret on, as they have under age.
            self.key_for_wrapping().await?;
            if self.kv.write(&entry_of(project)?, version, document::to_json(&after)).await? {
                return Ok(());
            }
        }
        let message = format!("the secrets of {project} keep changing in Vault, and were not set; try again");
        Err(Error::new(ErrorCode::Unavailable, message))
    }

    async fn remove(&self, project: &str) -> Result<(), Error> {
        // Whoever cannot read them may not destroy them.
        if self.read(project).await?.1 > 0 {
            self.kv.destroy(&entry_of(project)?).await?;
        }
        self.cache.lock().remove(project);
        Ok(())
    }

    async fn projects(&self) -> Result<Vec<String>, Error> {
        Ok(self.kv.list(PROJECTS).await?.into_iter().filter(|name| is_id(name)).collect())
    }

    async fn wrap(&self, _project: &str, key: &[u8; 32]) -> Result<String, Error> {
        Ok(format!("{WRAPPED}{}", self.key_for_wrapping().await?.seal(key)))
    }

    async fn unwrap(&self, project: &str, wrapped: &str) -> Result<[u8; 32], Error> {
        let what = data_key_of(project);
        if is_encrypted(wrapped.as_bytes()) {
            return Err(moved_by_setting(&what, "age"));
        }
        let key = self.key().await?.ok_or_else(|| self.missing(&what))?;
        key_from(&what, opened(&key, wrapped).ok_or_else(|| self.wrong(&what))?)
    }

    async fn fingerprint_key(&self) -> Result<Option<[u8; 32]>, Error> {
        Ok(self.key().await?.map(|key| key.fingerprint_key()))
    }

    async fn decrypt(&self, what: &str, sealed: &str) -> Result<Vec<u8>, Error> {
        let (identity, what, sealed) = (self.identity.clone(), what.to_owned(), sealed.to_owned());
        files::blocking(move || identity.plain(&what, &sealed)).await
    }

    async fn unlock(&self, passphrase: &str) -> Result<(), Error> {
        let (identity, passphrase) = (self.identity.clone(), passphrase.into());
        files::blocking(move || identity.unlock(passphrase)).await
    }

    async fn change_access(&self, _change: AccessChange) -> Result<(), Error> {
        Err(no_identity())
    }

    fn watch(&self, project: &str) -> BoxStream<'static, ()> {
        let (kv, name, poll) = (self.kv.clone(), entry_of(project), self.poll);
        Box::pin(async_stream::stream! {
            let Ok(name) = name else { return };
            let mut seen = None;
            loop {
                let now = Some(kv.read(&name).await.map(|entry| entry.data).map_err(|error| error.code));
                if now != seen {
                    seen = now;
                    yield;
                }
                tokio::time::sleep(poll).await;
            }
        })
    }
}
