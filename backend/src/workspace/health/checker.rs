//! The checks of one project: when each is due, when a result counts, and which notices follow.

use std::{
    collections::{BTreeMap, BTreeSet},
    hash::{BuildHasher, RandomState},
    mem::{Discriminant, discriminant},
    sync::Arc,
    time::Duration,
};

use jiff::Timestamp;
use tokio::{
    sync::Notify,
    task::JoinSet,
    time::{Instant, sleep, sleep_until},
};
use wirebay_library::Key;
use wirebay_runner::{CheckResult, UnitRecord};

use crate::{
    Error, OperatorManager, ProjectOperator,
    executor::HealthObservation,
    project::{CheckedUnit, PARALLEL_CHECKS},
    workspace::monitor::notice::Notice,
};

/// The kind of the monitor store's rows that name the units for which `unhealthy` was sent, and `recovered` was not.
const ALARMS: &str = "alarms";
/// This many checks start together, and the groups are spread over the interval.
const GROUP: usize = 16;
/// The pause between the groups' first checks.
const FIRST_GAP: Duration = Duration::from_millis(50);
/// The longest wait for the check that confirms a failure.
const CONFIRM_WITHIN: Duration = Duration::from_secs(10);
/// How old the view of a project may be when a check starts or ends.
const SYNC_EVERY: Duration = Duration::from_secs(2);
/// How long to wait for more results, so that those of a group share a write and a notice.
const GATHER: Duration = Duration::from_millis(50);
const RETRY: Duration = Duration::from_secs(2);

struct ScheduledUnit {
    unit: CheckedUnit,
    /// Where in its interval it is due, from 0 to 1.
    phase: f64,
    /// `None` while its check runs.
    due: Option<Instant>,
    last: Option<Discriminant<CheckResult>>,
}

struct Finished {
    key: Key,
    record: Arc<UnitRecord>,
    /// The result counts as of then, so that a slow check cannot overwrite what a later one has found.
    started: Timestamp,
    result: CheckResult,
}

pub(super) struct ProjectChecker {
    manager: OperatorManager,
    name: String,
    operator: Arc<ProjectOperator>,
    /// The workspace's owner id, read once there is something to check.
    owner: Option<Arc<str>>,
    units: BTreeMap<Key, ScheduledUnit>,
    alarms: BTreeSet<Key>,
    running: JoinSet<Finished>,
    /// Where the phases count from.
    epoch: Instant,
    /// Added to every phase, so that projects do not all check at the same moment.
    offset: f64,
    synced: Instant,
}

fn is_same(one: &Arc<UnitRecord>, other: &Arc<UnitRecord>) -> bool {
    Arc::ptr_eq(one, other) || one == other
}

impl ScheduledUnit {
    /// Sets the next check's time, and tells whether the result counts. A failure does once it has come twice in a row.
    fn finish(&mut self, result: &CheckResult, epoch: Instant) -> bool {
        let repeats = self.last.replace(discriminant(result)) == Some(discriminant(result));
        let counts = repeats || matches!(result, CheckResult::Healthy | CheckResult::Skipped);
        let every = self.unit.check.every;
        let turns = epoch.elapsed().div_duration_f64(every);
        let wait =
            if counts { every.mul_f64(1.0 - (turns - self.phase).rem_euclid(1.0)) } else { every.min(CONFIRM_WITHIN) };
        self.due = Some(Instant::now() + wait);
        counts
    }
}

impl ProjectChecker {
    pub(super) async fn open(manager: &OperatorManager, name: &str) -> Result<ProjectChecker, Error> {
        let alarms = manager.services().monitor_store.get(name, ALARMS).await?;
        Ok(ProjectChecker {
            manager: manager.clone(),
            name: name.to_owned(),
            operator: manager.operator(name),
            owner: None,
            units: BTreeMap::new(),
            alarms: alarms.into_keys().map(Key::from).collect(),
            running: JoinSet::new(),
            epoch: Instant::now(),
            offset: (RandomState::new().hash_one(name) % 1000) as f64 / 1000.0,
            synced: Instant::now(),
        })
    }

    pub(super) fn has_units(&self) -> bool {
        !self.units.is_empty()
    }

    /// Ends when the project has nothing left to check.
    pub(super) async fn run(mut self, changed: Arc<Notify>) {
        let (mut has_changed, mut is_failing) = (false, false);
        while self.has_units() {
            self.start_due();
            let next =
                self.units.values().filter_map(|it| it.due).min().filter(|_| self.running.len() < PARALLEL_CHECKS);
            let mut finished = Vec::new();
            tokio::select! {
                () = changed.notified() => has_changed = true,
                () = sleep_until(next.unwrap_or_else(Instant::now)), if next.is_some() => {}
                Some(first) = self.running.join_next() => {
                    finished.extend(first.ok());
                    sleep(GATHER).await;
                }
            }
            finished.extend(std::iter::from_fn(|| self.running.try_join_next()).flatten());
            let mut outcome = Ok(());
            if has_changed || self.synced.elapsed() >= SYNC_EVERY {
                outcome = self.catch_up().await;
                has_changed = outcome.is_err();
            }
            // A result that cannot be stored is lost, and the unit's next check brings it again.
            let outcome = outcome.and(self.settle(finished).await);
            if let (Err(error), false) = (&outcome, std::mem::replace(&mut is_failing, outcome.is_err())) {
                tracing::warn!(project = self.name, "its health cannot be brought up to date: {error}");
            }
            if is_failing {
                sleep(RETRY).await;
            }
        }
    }

    /// Follows the project's records and the library. A unit that is new, or whose record or check has changed, is due at once.
    pub(super) async fn catch_up(&mut self) -> Result<(), Error> {
        let snapshot = self.operator.sync_with_health().await?;
        self.synced = Instant::now();
        let (units, mut known) = (self.operator.checked_units(), std::mem::take(&mut self.units));
        let (groups, mut fresh) = (units.len().div_ceil(GROUP), 0);
        for (at, (key, unit)) in units.into_iter().enumerate() {
            let before = known.remove(&key);
            let last = before.as_ref().filter(|it| is_same(&it.unit.record, &unit.record));
            let due = match (&before, last) {
                (Some(ScheduledUnit { due: None, .. }), _) => None,
                (_, Some(last)) if Arc::ptr_eq(&last.unit.check, &unit.check) => last.due,
                _ => {
                    fresh += 1;
                    Some(self.synced + FIRST_GAP * (fresh / GROUP as u32))
                }
            };
            let phase = self.offset + (at / GROUP) as f64 / groups as f64;
            self.units.insert(key, ScheduledUnit { unit, phase, due, last: last.and_then(|it| it.last) });
        }
        if !known.is_empty() {
            let broken: Vec<_> = self.operator.broken_units().into_keys().filter(|it| known.contains_key(it)).collect();
            if !broken.is_empty() {
                let notice = Notice::refused_checks(&self.name, broken);
                tracing::warn!(project = self.name, "{}", notice.text());
                self.manager.monitor().notify(notice);
            }
        }
        if self.owner.is_none() && self.has_units() {
            self.owner = Some(self.manager.services().owner().await?.into());
        }
        let stale = self.operator.stale_health();
        if !stale.is_empty() {
            let dropped = stale.into_iter().map(|key| HealthObservation::now(key, Some(CheckResult::Skipped)));
            self.operator.record_health(dropped.collect()).await?;
        }
        let is_gone = |key: &&Key| !self.units.contains_key(*key) && !snapshot.stored.ledger.is_deployed(key);
        let gone: Vec<_> = self.alarms.iter().filter(is_gone).cloned().collect();
        self.store_alarms(Vec::new(), gone).await
    }

    fn start_due(&mut self) {
        let now = Instant::now();
        let mut due: Vec<_> = self.units.iter_mut().filter(|(_, it)| it.due.is_some_and(|due| due <= now)).collect();
        // When checks hang and slots are short, those that have waited longest go first.
        due.sort_by_key(|(_, it)| it.due);
        for (key, scheduled) in due.into_iter().take(PARALLEL_CHECKS.saturating_sub(self.running.len())) {
            let owner = self.owner.clone().filter(|_| self.operator.can_check() && !self.operator.is_changing(key));
            let Some(owner) = owner else {
                scheduled.due = Some(now + scheduled.unit.check.every.min(RETRY));
                continue;
            };
            scheduled.due = None;
            let (operator, key, record) = (self.operator.clone(), key.clone(), scheduled.unit.record.clone());
            self.running.spawn(async move {
                let started = Timestamp::now();
                let result = operator.run_check(&owner, &key).await;
                Finished { key, record, started, result }
            });
        }
    }

    async fn settle(&mut self, finished: Vec<Finished>) -> Result<(), Error> {
        let (mut observed, mut unhealthy, mut recovered, mut unchecked) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for Finished { key, record, started, result } in finished {
            let Some(scheduled) = self.units.get_mut(&key) else { continue };
            if !is_same(&record, &scheduled.unit.record) || self.operator.is_changing(&key) {
                scheduled.due = Some(Instant::now());
                continue;
            }
            if !scheduled.finish(&result, self.epoch) {
                continue;
            }
            match (&result, self.alarms.contains(&key)) {
                (CheckResult::Unhealthy(_), false) => unhealthy.push(key.clone()),
                (CheckResult::Healthy, true) => recovered.push(key.clone()),
                (CheckResult::Skipped, true) => unchecked.push(key.clone()),
                _ => {}
            }
            if !self.operator.has_health(&key, &result) {
                observed.push(HealthObservation { key, at: started, result: Some(result) });
            }
        }
        if !observed.is_empty() {
            self.operator.record_health(observed).await?;
        }
        self.store_alarms(unhealthy.clone(), [recovered.clone(), unchecked].concat()).await?;
        let (project, monitor) = (self.name.as_str(), self.manager.monitor());
        if !unhealthy.is_empty() {
            tracing::warn!(project, units = ?unhealthy.iter().map(Key::as_str).collect::<Vec<_>>(), "unhealthy");
            monitor.notify(Notice::unhealthy(project, unhealthy));
        }
        if !recovered.is_empty() {
            tracing::info!(project, units = ?recovered.iter().map(Key::as_str).collect::<Vec<_>>(), "recovered");
            monitor.notify(Notice::recovered(project, recovered));
        }
        Ok(())
    }

    /// They are in state, so that neither a restart nor another server sends a notice again.
    async fn store_alarms(&mut self, raised: Vec<Key>, cleared: Vec<Key>) -> Result<(), Error> {
        let rows = raised.iter().map(|key| (key.to_string(), Some(String::new())));
        let rows: Vec<_> = rows.chain(cleared.iter().map(|key| (key.to_string(), None))).collect();
        self.manager.services().monitor_store.put(&self.name, ALARMS, rows).await?;
        self.alarms.extend(raised);
        cleared.iter().for_each(|key| _ = self.alarms.remove(key));
        Ok(())
    }
}
