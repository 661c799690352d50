//! The states that programs keep of their own. No two instances may hold one, in any two projects.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use tokio::time::{Instant, sleep};
use wirebay_library::{Key, Value};
use wirebay_runner::{BUILT_IN, PROGRAM, ResourceRecord, Slot};

use super::Run;
use crate::{
    Error,
    ledger::{DataKey, Keyless, Ledger},
    ports::{secret::SecretBackend, state::StateBackend},
};

/// How long a project waits for another to take back an intent that both have recorded at once.
const PATIENCE: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_millis(100);

/// The way to other projects' records.
#[derive(Clone)]
pub(crate) struct OtherProjects {
    pub state: Arc<dyn StateBackend>,
    pub secrets: Arc<dyn SecretBackend>,
}

struct Holder {
    project: String,
    key: Key,
    /// Its tool has reported nothing yet, so it may still give way.
    is_intent: bool,
}

impl OtherProjects {
    /// A project's records of programs. Its data key is opened only if the name of a state is secret.
    async fn programs(&self, project: &str) -> Result<Ledger, Error> {
        let mut snapshot = self.state.load(project).await?;
        snapshot.rows.retain(|id, _| Slot::try_from(id.name.clone()).is_ok_and(|slot| slot.name == PROGRAM));
        let ledger = Ledger::from_rows(project, &snapshot.rows, Arc::new(Keyless))?;
        let is_sealed =
            own_states(&ledger).flat_map(|(_, it)| it.spec.state_names()).any(|name| name.as_str().is_none());
        let Some(wrapped) = snapshot.data_key.filter(|_| is_sealed) else { return Ok(ledger) };
        let key = DataKey::new(self.secrets.unwrap(project, &wrapped).await?);
        Ledger::from_rows(project, &snapshot.rows, Arc::new(key))
    }
}

/// Retired records count too: deleting one would empty its state.
fn own_states(ledger: &Ledger) -> impl Iterator<Item = (&Key, &ResourceRecord)> {
    let records = ledger.records().flat_map(|(key, unit)| unit.named(PROGRAM).map(move |(_, record)| (key, record)));
    records.filter(|(_, record)| record.spec.binding.program().is_some() && record.spec.identity.is_some())
}

impl Run {
    /// See [`wirebay_runner::Host::require_unshared`].
    pub(super) async fn require_unshared(&self, key: &Key, names: &[Value]) -> Result<(), String> {
        let has_intent = self.observer.is_some() && self.record(key).resources.contains_key(&Slot::current(PROGRAM));
        let deadline = Instant::now() + PATIENCE;
        loop {
            let holder = self.holder_of_state(key, names).await;
            let holder = holder.map_err(|error| format!("may belong to another project, but {}", error.message))?;
            let Some(Holder { project, key: other, is_intent }) = holder else { return Ok(()) };
            // Of two that see each other's intent, the one whose name sorts first stays, so that not both fail.
            if !(has_intent && is_intent && self.owner_scope.project < project && Instant::now() < deadline) {
                return Err(format!(
                    "belongs to {other} of the project {project}, and two instances cannot share it; give {key} a state \
                     of its own, or let go of one of them with `wirebay forget`"
                ));
            }
            sleep(PAUSE).await;
        }
    }

    async fn holder_of_state(&self, key: &Key, names: &[Value]) -> Result<Option<Holder>, Error> {
        let resolved = |names: &[Value]| -> BTreeSet<_> {
            names
                .iter()
                .filter_map(Value::as_str)
                .map(|it| BUILT_IN.canonical_state_name(&self.declared.environment, it))
                .collect()
        };
        let (identity, wanted) = (names.first().and_then(Value::as_str), resolved(names));
        let holder_in = |project: &str, ledger: &Ledger| {
            let is_own = project == self.owner_scope.project;
            let (other, record) = own_states(ledger).find(|(other, record)| {
                // Within a project, a claim has settled who gets an identity, which may move to another instance.
                let is_settled = is_own && (*other == key || record.identity() == identity);
                !is_settled && !resolved(&record.spec.state_names()).is_disjoint(&wanted)
            })?;
            Some(Holder { project: project.to_owned(), key: other.clone(), is_intent: record.object().is_none() })
        };
        let mut holder = holder_in(&self.owner_scope.project, &self.writer.pending().ledger);
        for project in self.other_projects.state.projects().await? {
            if holder.is_none() && project != self.owner_scope.project {
                holder = holder_in(&project, &self.other_projects.programs(&project).await?);
            }
        }
        Ok(holder)
    }
}
