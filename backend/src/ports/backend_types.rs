//! Checks that all processes which share state use the same project backend and secret backend.

use super::Services;
use crate::{Error, ErrorCode};

const SETTINGS: [&str; 2] = ["WIREBAY_PROJECT_TYPE", "WIREBAY_SECRET_TYPE"];

impl Services {
    /// Whether other machines may need the identity that this one has on its disk.
    pub(crate) fn shares_identity(&self) -> bool {
        let [_, secrets] = self.backend_types;
        secrets == "postgres" || (secrets == "local" && self.cluster.is_some())
    }

    /// Refuses a process that would take its own empty folders for "no secrets" or "all orphaned".
    pub(crate) async fn require_backend_types(&self) -> Result<(), Error> {
        let Some(cluster) = &self.cluster else { return Ok(()) };
        let Some(recorded) = cluster.backend_types().await? else { return Ok(()) };
        let differing = SETTINGS.iter().zip(self.backend_types).zip(recorded).filter(|((_, own), kept)| own != kept);
        let faults: Vec<_> = differing
            .map(|((name, own), kept)| format!("the state in PostgreSQL goes with {name}={kept}, and here it is {own}"))
            .collect();
        if faults.is_empty() {
            return Ok(());
        }
        let advice = "correct the settings, or move the workspace with `wirebay state export` under the old ones and \
                      `wirebay state import --replace` under the new";
        Err(Error::new(ErrorCode::Settings, format!("{}; {advice}", faults.join("; "))))
    }

    /// Records this process's kinds if none are recorded, or `overwrite`, and then requires them.
    pub(crate) async fn record_backend_types(&self, overwrite: bool) -> Result<(), Error> {
        let Some(cluster) = &self.cluster else { return Ok(()) };
        // The types are stored in the owner id's row, which must exist first.
        self.owner().await?;
        cluster.record_backend_types(self.backend_types, overwrite).await?;
        self.require_backend_types().await
    }
}
