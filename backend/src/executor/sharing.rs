//! Keeps an operation from deleting what another project stands on, and from building on what another is deleting.
//!
//! Each project has its own lease, so both sides make an [`Intent`] durable and then read the other's state.

use std::{collections::BTreeSet, sync::Arc};

use wirebay_library::Key;
use wirebay_runner::{Entry, LossKind, SharedUse, Slot, UnitRecord};

use super::{
    OtherProjects, PreflightResult, Run, RunInput,
    secret_rotation::shared_credentials,
    sweep::remaining_users,
    wires::{former_machines, has_lost_guest},
};
use crate::{
    Error, ErrorCode,
    ledger::{DataKey, Intent, Keyless, Ledger},
    model::Outcome,
    planner::{DeclarationStatus, Declared, InUse, Selection, SharedValue, shared_uses},
    util::files::blocking,
};

/// An output of a provider's unit, as a consumer gets it.
pub(crate) fn shared_value(provider: &Declared, ledger: &Ledger, key: &Key, output: &str) -> Option<SharedValue> {
    let (record, value) = (ledger.record(key)?, ledger.output(key, output)?);
    Some(SharedValue {
        remade: ledger.last_remade(key),
        credentials: shared_credentials(provider, ledger, key, &value),
        has_lost_guest: has_lost_guest(ledger, key, &value) == Some(true),
        former_machines: former_machines(ledger, record),
        before_renewals: record.head.before_renewals.iter().filter_map(|it| it.get(output).cloned()).collect(),
        value: ledger.can_be_used(key).then_some(value),
    })
}

/// All that some object of a unit may have been made from.
fn recorded_uses(record: &UnitRecord) -> Vec<SharedUse> {
    let head = &record.head;
    head.applied.iter().chain(&head.attempted).flat_map(shared_uses).chain(head.sharing.formerly.clone()).collect()
}

/// Is told of each entry before it is folded in.
pub(super) fn keep_former_uses(ledger: &mut Ledger, key: &Key, entry: &Entry) {
    let (Entry::Attempting(resolved), Some(record)) = (entry, ledger.record(key)) else { return };
    let (kept, mut left) = (shared_uses(resolved), Vec::new());
    for used in recorded_uses(record) {
        if !kept.contains(&used) && !left.contains(&used) {
            left.push(used);
        }
    }
    ledger.change_sharing(key, |sharing| sharing.formerly = left);
}

/// At the end of an operation: drops its intent, and the former uses that nothing can have any more.
pub(super) fn settle(ledger: &mut Ledger) {
    ledger.set_intent(Intent::default());
    let has_moved_off = |record: &UnitRecord| {
        !record.head.sharing.formerly.is_empty() && record.head.attempted.is_none() && record.retired().next().is_none()
    };
    let keys: Vec<_> =
        ledger.records().filter(|(_, record)| has_moved_off(record)).map(|(key, _)| key.clone()).collect();
    let users = if keys.is_empty() { Default::default() } else { ledger.users() };
    for key in keys {
        let hands_on = ledger.record(&key).is_some_and(|record| record.resources.is_empty());
        if !hands_on || remaining_users(ledger, &users, &key, false).is_empty() {
            ledger.change_sharing(&key, |sharing| sharing.formerly.clear());
        }
    }
}

/// For a record that is in the way of another's replacement. `slot` is where it was at the launch.
pub(super) fn permit_early_delete(in_use: &InUse, key: &Key, slot: &Slot) -> Result<(), Error> {
    let is_free = slot.is_retired() && in_use.users_of_retired(key).is_empty();
    in_use.require_unused((!is_free).then_some(key), "deleted ahead of a replacement")
}

impl OtherProjects {
    /// A project's records, with an intent only if its operation still runs. Without its key, secrets read as unknown.
    async fn ledger(&self, project: &str) -> Result<Ledger, Error> {
        // In this order, so that what an operation did before it ended is in the records.
        let is_running = !self.state.version(project).await?.active.is_empty();
        let (snapshot, name) = (self.state.load(project).await?, project.to_owned());
        let key = match &snapshot.data_key {
            Some(wrapped) => self.secrets.unwrap(project, wrapped).await.ok(),
            None => None,
        };
        let read = move || match key {
            Some(key) => Ledger::from_rows(&name, &snapshot.rows, Arc::new(DataKey::new(key))),
            None => Ledger::from_rows(&name, &snapshot.rows, Arc::new(Keyless)),
        };
        let mut ledger = blocking(read).await?;
        if !is_running {
            ledger.set_intent(Intent::default());
        }
        Ok(ledger)
    }

    /// What other projects have taken from `provider`, or are about to, each with its unit as `PROJECT/KEY`.
    pub(crate) async fn uses_of(&self, provider: &str) -> Result<Vec<(Key, SharedUse)>, Error> {
        let mut uses = Vec::new();
        for project in self.state.projects_with(&Ledger::consumer_row(provider)).await? {
            let ledger = self.ledger(&project).await?;
            let mut own = ledger.intent().takes.clone();
            for (key, record) in ledger.deployed() {
                own.extend(recorded_uses(record).into_iter().map(|used| (key.clone(), used)));
            }
            uses.extend(own.into_iter().map(|(key, used)| (Key::from(format!("{project}/{key}")), used)));
        }
        Ok(uses)
    }

    /// Fails unless each value is still what its unit gives, and that unit is not about to be deleted.
    async fn require_still_given(&self, takes: &[(Key, SharedUse)]) -> Result<(), Error> {
        for project in BTreeSet::from_iter(takes.iter().map(|(_, used)| used.project.clone())) {
            let ledger = self.ledger(&project).await?;
            let keys = ledger.keys_by_id();
            for (user, used) in takes.iter().filter(|(_, used)| used.project == project) {
                let stays =
                    |key: &Key| ledger.givers(key, false).iter().all(|it| !ledger.intent().deletes.contains(*it));
                let is_given = |key: &&Key| ledger.can_be_used(key) && ledger.still_gives(key, used) && stays(key);
                if !keys.get(used.unit.id.as_str()).is_some_and(is_given) {
                    let message = format!(
                        "what {user} takes from {project} has just changed, or is about to be deleted; try again once \
                         the operation on {project} has ended"
                    );
                    return Err(Error::new(ErrorCode::Refused, message));
                }
            }
        }
        Ok(())
    }
}

impl RunInput {
    /// Puts the intent into the commit that starts the operation, so that it costs none of its own.
    pub(crate) fn note_intent(&self, ledger: &mut Ledger, preflight: &PreflightResult) {
        ledger.set_intent(intent(&self.declared, &self.selection, preflight, ledger));
    }

    /// Reads what other projects stand on, and refuses to destroy or prune any of that.
    pub(super) async fn check_consumers(&self, ledger: &Ledger) -> Result<InUse, Error> {
        if !self.request.kind.deploys() || ledger.deployed().next().is_none() {
            return Ok(InUse::default());
        }
        let uses = self.other_projects.uses_of(&self.owner_scope.project).await?;
        let in_use = InUse::new(ledger, &uses);
        in_use.require_unused(&self.selection.destroy.keys, "destroyed")?;
        // A dropped child waits instead, since its users can move off only once this update has made its successor.
        let is_orphan = |key: &&Key| {
            ledger.record(key).is_some_and(|it| self.declared.declaration_status(key, it) == DeclarationStatus::Orphan)
        };
        in_use.require_unused(self.selection.remove.iter().filter(is_orphan), "pruned")?;
        Ok(in_use)
    }
}

fn intent(declared: &Declared, selection: &Selection, preflight: &PreflightResult, ledger: &Ledger) -> Intent {
    let mut intent = Intent::default();
    let losses = preflight.replacements.losses().iter();
    // One that is in use already is refused at its turn.
    let replaced =
        losses.filter(|((key, _), loss)| loss.kind == LossKind::DeleteFirst && preflight.in_use.users(key).is_empty());
    let early = preflight.replacements.early().into_iter().map(|[((key, _), _), _]| key);
    let removed = selection.destroy.keys.iter().chain(&selection.remove);
    let deleted = removed.chain(replaced.map(|((key, _), _)| key)).chain(early);
    intent.deletes = deleted.filter(|key| ledger.is_deployed(key)).cloned().collect();
    for key in selection.update.keys.iter().filter(|_| !declared.graph.providers.is_empty()) {
        let Some(unit) = declared.graph.unit(key) else { continue };
        let staying = ledger.record(key).filter(|it| it.is_deployed() && !intent.deletes.contains(key));
        let held = staying.map(|record| recorded_uses(record)).unwrap_or_default();
        for used in declared.shared.uses(&unit.wiring, ledger) {
            if !held.contains(&used) && intent.takes.iter().all(|(_, other)| *other != used) {
                intent.takes.push((key.clone(), used));
            }
        }
    }
    intent
}

impl Run {
    /// Comes before the first write. False if the operation conflicts with another project's, and so has ended.
    pub(super) async fn announce(&self) -> bool {
        let Err(error) = self.check_intent().await else { return true };
        let keys: Vec<_> = self.state.lock().units.keys().cloned().collect();
        for key in keys.iter().filter(|key| self.outcome(key).is_none()) {
            self.end(key, Outcome::Blocked, Some(error.message.clone()));
        }
        self.state.lock().error = Some(error.message);
        false
    }

    async fn check_intent(&self) -> Result<(), Error> {
        let intent = {
            let ledger = &mut self.writer.pending().ledger;
            let intent = intent(&self.declared, &self.selection, &self.preflight, ledger);
            ledger.set_intent(intent.clone());
            intent
        };
        if intent.is_empty() {
            return Ok(());
        }
        self.writer.sync().await.map_err(|error| Error::new(ErrorCode::Unavailable, error.to_string()))?;
        self.other_projects.require_still_given(&intent.takes).await?;
        if intent.deletes.is_empty() {
            return Ok(());
        }
        let unchecked = |key: &&Key| self.preflight.in_use.users(key).is_empty();
        self.read_in_use().await?.require_unused(intent.deletes.iter().filter(unchecked), "deleted")
    }

    async fn read_in_use(&self) -> Result<InUse, Error> {
        let uses = self.other_projects.uses_of(&self.owner_scope.project).await?;
        Ok(InUse::new(&self.writer.pending().ledger, &uses))
    }

    /// The units of other projects that may still use what the sweep of `key` is to delete.
    pub(super) async fn remaining_consumers(&self, key: &Key, is_removed: bool) -> Result<Vec<Key>, Error> {
        let cell = self.state.lock().in_use.clone();
        let in_use = cell.get_or_init(|| self.read_in_use()).await.as_ref().map_err(Error::clone)?;
        Ok(if is_removed { in_use.users(key) } else { in_use.users_of_retired(key) })
    }
}
