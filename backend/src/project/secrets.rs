//! Setting, listing and rotating an instance's secrets.

use std::{collections::BTreeMap, sync::Arc};

use wirebay_library::{Component, Key, SecretOrigin, Value, nearest};
use wirebay_runner::{SecretHome, random_text};

use super::ProjectOperator;
use crate::{Error, ErrorCode, planner::Declared, ports::secret::SecretChanges};

fn invalid(message: String) -> Error {
    Error::new(ErrorCode::Invalid, message)
}

/// Fails unless the instance has such a secret, and takes it from nowhere else.
fn require_own(declared: &Declared, component: &Component, key: &str, name: &str) -> Result<(), Error> {
    if !component.secrets.contains_key(name) {
        let hint = nearest(name, component.secrets.keys().map(String::as_str));
        return Err(invalid(format!("{key} is a {}, which has no secret `{name}`{hint}", component.name)));
    }
    match declared.graph.unit(key).map(|unit| unit.secrets.get(name)) {
        None => Ok(()),
        Some(Some(SecretOrigin::Instance { key: home, .. })) if home.as_str() == key => Ok(()),
        Some(Some(SecretOrigin::Instance { key: home, name: there, .. })) => {
            Err(invalid(format!("{key} takes its `{name}` from `{there}` of {home}; set that one")))
        }
        Some(_) => Err(invalid(format!("{key} takes its `{name}` from `secretsFrom`; remove that first"))),
    }
}

impl ProjectOperator {
    /// `None` for an instance that is not declared, or whose type is unknown.
    async fn component(&self, key: &str) -> Result<Option<Arc<Component>>, Error> {
        let snapshot = self.sync().await?;
        snapshot.require_secrets()?;
        self.live.lock().require_instance(&self.name, key)?;
        Ok(snapshot.graph.nodes.get(key).and_then(|node| snapshot.library.get(&node.component)).cloned())
    }

    /// The names of the secrets that people have set.
    pub async fn secret_names(&self, key: &str) -> Result<Vec<String>, Error> {
        self.component(key).await?;
        let secrets = self.live.lock().view.declared.secrets.clone().unwrap_or_default();
        Ok(secrets.get(key).into_iter().flat_map(|secrets| secrets.keys().cloned()).collect())
    }

    /// `None` removes one. An orphan's can be set too, since destroying it may need a new credential.
    pub async fn set_secrets(&self, key: &str, changes: BTreeMap<String, Option<String>>) -> Result<(), Error> {
        let component = self.component(key).await?;
        let moved = self.sync().await?.moved();
        for name in changes.iter().filter(|(_, value)| value.is_some()).map(|(name, _)| name) {
            component.iter().try_for_each(|component| require_own(&moved.declared, component, key, name))?;
        }
        // Secrets still stored under a former key are moved now, or one that is removed here would come back with that move.
        let mut all: SecretChanges = moved.secret_changes;
        all.entry(key.into()).or_default().extend(changes);
        self.services.secrets.set(&self.name, all).await?;
        self.sync().await.map(drop)
    }

    /// Gives a generated secret a new value. Reads and deletes keep to the old one until the unit's next successful update.
    pub async fn rotate_secret(&self, key: &str, name: &str) -> Result<(), Error> {
        let component = self.component(key).await?;
        let component =
            component.ok_or_else(|| invalid(format!("{key} is not in the blueprint, or has no known type")))?;
        self.change_instance_records(key, |declared, ledger| {
            require_own(declared, &component, key, name)?;
            let key = Key::from(key);
            let is_set =
                declared.secret_at(&SecretHome::Instance { key: key.clone(), name: name.to_owned() }).is_some();
            match component.secrets.get(name).and_then(|spec| spec.generate) {
                Some(generate) if !is_set => {
                    ledger.set_generated(&key, name, Value::secret(random_text(generate.length)))
                }
                _ => {
                    return Err(invalid(format!(
                        "`{name}` of {key} is set by hand, not generated; set a new value instead"
                    )));
                }
            }
            Ok(())
        })
        .await
    }
}

impl ProjectOperator {
    /// Forgets all that was decrypted: now, and again when the running operations have ended.
    pub(crate) async fn lock(self: Arc<Self>) {
        let ends: Vec<_> = self.live.lock().own.values().map(|own| own.ended.clone().cancelled_owned()).collect();
        self.drop_secrets().await;
        if !ends.is_empty() {
            tokio::spawn(async move {
                futures::future::join_all(ends).await;
                self.drop_secrets().await;
            });
        }
    }

    /// Reads state again without the key that was kept.
    async fn drop_secrets(&self) {
        {
            let _turn = self.syncing.lock().await;
            let stored = self.load(None).await;
            let mut live = self.live.lock();
            live.snapshot = live.snapshot.take().zip(stored.ok()).map(|(mut snapshot, stored)| {
                snapshot.stored = stored;
                snapshot
            });
            live.recompute_all_states();
        }
        if let Err(error) = self.sync().await {
            tracing::warn!(project = self.name, "its state cannot be read after locking: {error}");
        }
    }
}
