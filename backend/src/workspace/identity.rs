//! Who can read the workspace's secrets: locking, and changes of identity and recipients.

use std::sync::Arc;

use wirebay_library::Seal;

use super::{OperatorManager, backup::Rows};
use crate::{
    Error, ErrorCode,
    ledger::{DataKey, Ledger, deployments},
    model::Identity,
    ports::{secret::AccessChange, state::Batch},
    util::files,
};

/// A new data key, and a batch of the rows and the deployments with every secret encrypted with it.
pub(super) async fn with_new_data_key(
    project: &str,
    mut rows: Rows,
    deployed: Rows,
    old: Arc<DataKey>,
) -> Result<(Arc<DataKey>, Batch), Error> {
    let project = project.to_owned();
    files::blocking(move || {
        let new = Arc::new(DataKey::generate());
        // A sealed secret is a JSON string without escapes, and no other text passes the cipher's authentication.
        let reseal = |text: &str| old.open(text).ok().flatten().map_or_else(|| text.to_owned(), |it| new.seal(&it));
        for json in rows.values_mut() {
            *json = json.split('"').map(reseal).collect::<Vec<_>>().join("\"");
        }
        Ledger::from_rows(&project, &rows, new.clone())?;
        let mut batch =
            Batch { rows: rows.into_iter().map(|(id, json)| (id, Some(json))).collect(), ..Batch::default() };
        // The hash of a value with a secret in it changes with the key.
        batch.deployments.extend(deployed.keys().map(|id| (id.clone(), None)));
        deployments::put(deployments::from_rows(&project, &deployed, &old)?, &new, &mut batch)?;
        Ok((new, batch))
    })
    .await
}

impl OperatorManager {
    pub async fn identity(&self) -> Result<Identity, Error> {
        self.services().secrets.identity().await
    }

    /// `None` removes it.
    pub async fn set_passphrase(&self, passphrase: Option<&str>) -> Result<(), Error> {
        self.services().secrets.set_passphrase(passphrase).await
    }

    /// Forgets the passphrase and all that was opened with it. A running operation keeps what it has until it ends.
    pub async fn lock(&self) -> Result<(), Error> {
        self.services().secrets.lock().await?;
        let operators: Vec<_> = self.operators.lock().values().cloned().collect();
        for operator in operators {
            operator.lock().await;
        }
        Ok(())
    }

    /// Makes the change, encrypts every secrets file anew, and gives every project a new data key.
    ///
    /// All is read before anything is written, and after each write this identity still opens everything.
    pub async fn change_access(&self, change: AccessChange) -> Result<Identity, Error> {
        let services = self.services();
        if change == AccessChange::Rotate && services.shares_identity() {
            let message = "with state or secrets in PostgreSQL, a new key on this machine alone would lock out every \
                           other; make an identity with `age-keygen`, run `wirebay recipients add` with its public key, \
                           give it to every server, and run `wirebay recipients remove` with the old key";
            return Err(Error::new(ErrorCode::Refused, message));
        }
        services.require_backend_types().await?;
        let mut writes = Vec::new();
        for name in services.state.data_keys().await?.into_keys() {
            let lease = self.operator(&name).lease().await?;
            let snapshot = services.state.load(&name).await?;
            let old = self.data_key(&name, snapshot.data_key.as_deref()).await?;
            let deployed = self.operator(&name).deployments().rows().await?;
            let (key, batch) = with_new_data_key(&name, snapshot.rows, deployed, old).await?;
            writes.push((name, lease, key, batch));
        }
        services.secrets.change_access(change).await?;
        let unfinished =
            |error: Error| Error::new(error.code, format!("{error}; `wirebay identity reencrypt` finishes the change"));
        for (name, lease, key, batch) in writes {
            let data_key = services.secrets.wrap(&name, key.bytes()).await.map_err(unfinished)?;
            lease.commit(Batch { data_key: Some(data_key), ..batch }).await.map_err(unfinished)?;
        }
        self.identity().await
    }
}
