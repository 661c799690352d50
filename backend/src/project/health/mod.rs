//! A project's health: running its units' checks, and keeping their results apart from its records.

mod history;
mod shown;

use std::{collections::BTreeMap, sync::Arc};

use futures::{StreamExt, stream::BoxStream};
use wirebay_library::{HealthDef, Key};
use wirebay_runner::{Cancel, CheckResult, End, OwnerScope, Task, UnitRecord};

use self::history::History;
pub(super) use self::shown::{ChildHealth, HealthResults};
use super::{ProjectOperator, live::LiveState};
use crate::{
    Error, ErrorCode,
    executor::{HealthObservation, NoJournal, applied_job},
    model::{HealthReport, Status, UnitHealth},
};

/// The kind of the monitor store's rows. Each holds one unit's [`History`].
const ROWS: &str = "health";
/// How many checks of one project run at once.
pub(crate) const PARALLEL_CHECKS: usize = 64;

pub(super) type HealthRows = BTreeMap<String, String>;

/// A deployed unit whose component has `health`.
#[derive(Clone)]
pub(crate) struct CheckedUnit {
    pub record: Arc<UnitRecord>,
    pub check: Arc<HealthDef>,
}

/// Ends a check that nobody waits for any more, since the runner's job would go on.
struct CancelOnDrop(Cancel);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.raise_to(2);
    }
}

fn is_among(key: &Key, keys: &[String]) -> bool {
    keys.is_empty() || keys.iter().any(|wanted| key.is_within(wanted))
}

impl LiveState {
    fn checked_unit(&self, key: &Key) -> Option<CheckedUnit> {
        let check = self.view.health_check(key)?.clone();
        Some(CheckedUnit { record: self.view.records().record(key)?.clone(), check })
    }
}

impl ProjectOperator {
    /// The last results for these instances and the units below them, or with no keys for all.
    pub async fn health(&self, keys: &[String]) -> Result<HealthReport, Error> {
        self.sync().await?;
        self.read_health().await?;
        let rows = self.health_rows.lock().await;
        let live = self.live.lock();
        keys.iter().try_for_each(|key| live.require_instance(&self.name, key).map(drop))?;
        let units = live.projection.units().filter(|state| is_among(&state.key, keys)).filter_map(|state| {
            let history = History::of(rows.get(state.key.as_str())).0;
            Some((state.key.clone(), UnitHealth { health: state.health.clone()?, history }))
        });
        Ok(HealthReport { units: units.collect(), locked: live.projection.locked })
    }

    /// Like [`ProjectOperator::health`], after checking each unit. One failure counts here, and sends no notice.
    pub async fn check_health(&self, keys: &[String]) -> Result<HealthReport, Error> {
        let last = self.health(keys).await?;
        if let Some((key, cause)) = self.broken_units().into_iter().find(|(key, _)| is_among(key, keys)) {
            return Err(Error::new(ErrorCode::Refused, format!("{key} cannot be checked: {cause}")));
        }
        let wanted: Vec<Key> = self.checked_units().into_keys().filter(|key| is_among(key, keys)).collect();
        if wanted.is_empty() || !self.can_check() {
            return Ok(last);
        }
        let owner = &self.services.owner().await?;
        let checks = wanted.into_iter().map(|key| async move {
            let result = self.run_check(owner, &key).await;
            HealthObservation::now(key, Some(result))
        });
        let observed = futures::stream::iter(checks).buffer_unordered(PARALLEL_CHECKS).collect().await;
        self.record_health(observed).await?;
        self.health(keys).await
    }

    /// A sync that also catches up with health. States are still of use when the last results cannot be read.
    pub(crate) async fn sync_with_health(&self) -> Result<super::snapshot::ProjectSnapshot, Error> {
        let snapshot = self.sync().await?;
        if let Err(error) = self.read_health().await {
            tracing::warn!(project = self.name, "its health cannot be read: {error}");
        }
        Ok(snapshot)
    }

    pub(super) fn watch_health(&self) -> BoxStream<'static, ()> {
        self.services.monitor_store.watch(&self.name, ROWS)
    }

    async fn read_health(&self) -> Result<(), Error> {
        let mut known = self.health_rows.lock().await;
        let rows = self.services.monitor_store.get(&self.name, ROWS).await?;
        self.live.lock().show_health(&mut known, rows);
        Ok(())
    }

    /// Writes what differs from the stored results, and nothing else.
    pub(crate) async fn record_health(&self, observed: Vec<HealthObservation>) -> Result<(), Error> {
        let (store, mut known) = (&self.services.monitor_store, self.health_rows.lock().await);
        let mut rows = store.get(&self.name, ROWS).await?;
        let mut changes = BTreeMap::new();
        for observation in observed {
            let key = observation.key.to_string();
            let row = History::of(rows.get(&key)).after(observation).row();
            if rows.get(&key) != row.as_ref() {
                rows.remove(&key);
                rows.extend(row.clone().map(|row| (key.clone(), row)));
                changes.insert(key, row);
            }
        }
        store.put(&self.name, ROWS, changes.into_iter().collect()).await?;
        self.live.lock().show_health(&mut known, rows);
        Ok(())
    }

    /// For an operation, which does not fail by it.
    pub(super) async fn record_observed_health(&self, observed: Vec<HealthObservation>) {
        if let Err(error) = self.record_health(observed).await {
            tracing::warn!(project = self.name, "its health cannot be stored: {error}");
        }
    }

    /// As of the last sync, as are the methods below.
    pub(crate) fn checked_units(&self) -> BTreeMap<Key, CheckedUnit> {
        let live = self.live.lock();
        live.view.records().records().filter_map(|(key, _)| Some((key.clone(), live.checked_unit(key)?))).collect()
    }

    /// The deployed units whose module is broken, each with the cause.
    pub(crate) fn broken_units(&self) -> BTreeMap<Key, String> {
        let view = &self.live.lock().view;
        view.records().records().filter_map(|(key, _)| Some((key.clone(), view.broken_type(key)?))).collect()
    }

    /// False while the secrets cannot be opened.
    pub(crate) fn can_check(&self) -> bool {
        self.live.lock().can_check()
    }

    /// Whether an operation is writing to the unit or calling a verb such as `reboot`, so that it may be down on purpose.
    /// A script does not count, or a long backup would hide an outage.
    pub(crate) fn is_changing(&self, key: &Key) -> bool {
        let live = self.live.lock();
        let is_call = |name: &String| {
            let component = live.view.declared.component_of(key, live.view.records().record(key).map(|it| &**it));
            component.is_ok_and(|it| it.actions.get(name).is_some_and(|action| action.script.call.is_some()))
        };
        let mut actions =
            live.projection.running().filter(|it| it.units.contains_key(key)).filter_map(|it| it.action.as_ref());
        live.projection.instance(key).is_some_and(|it| matches!(it.status, Status::Updating | Status::Destroying))
            || actions.any(|action| is_call(&action.name))
    }

    /// Whether recording this result would change nothing.
    pub(crate) fn has_health(&self, key: &Key, result: &CheckResult) -> bool {
        let live = self.live.lock();
        live.view.health.latest.get(key).map(|it| (it.status, it.message.as_deref())) == history::parts(result)
    }

    /// The keys that have a result, and are no longer deployed.
    pub(crate) fn stale_health(&self) -> Vec<Key> {
        let view = &self.live.lock().view;
        view.health.latest.keys().filter(|key| !view.records().is_deployed(key)).cloned().collect()
    }

    /// Runs one check on the unit's runner, and records nothing.
    pub(crate) async fn run_check(&self, owner: &str, key: &Key) -> CheckResult {
        let (declared, ledger, check) = {
            let view = &self.live.lock().view;
            (view.declared.clone(), view.records().clone(), view.health_check(key).cloned())
        };
        let Some(check) = check else { return CheckResult::Skipped };
        let (runner, scope) =
            (&self.services.runner, OwnerScope { owner: owner.to_owned(), project: self.name.clone() });
        let mut job = applied_job(&declared, &ledger, &scope, &**runner, key, Task::Check(check));
        // Providers keep a few caches by run. With an id each, checks would push out those of operations.
        ROWS.clone_into(&mut job.run);
        drop((declared, ledger));
        let cancel = CancelOnDrop(Cancel::default());
        match runner.run(job, Arc::new(NoJournal::silent()), cancel.0.clone()).await {
            Err(error) => CheckResult::Unknown(error.message),
            Ok(report) => match (report.health, report.end) {
                (Some(result), _) => result,
                (None, End::Failed(cause)) => CheckResult::Unknown(cause),
                (None, _) => CheckResult::Unknown("the check was cancelled".to_owned()),
            },
        }
    }
}
