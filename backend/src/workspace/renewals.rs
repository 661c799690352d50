//! A server's renewals. It reads a project only when its state has changed or a certificate has come due.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    time::Duration,
};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use tokio::{task::JoinSet, time::sleep};
use wirebay_library::Key;

use super::monitor::notice::Notice;
use crate::{
    Error, ErrorCode, OperatorManager,
    model::{OperationRequest, OperationStatus, OperationType, SCHEDULE},
    planner::due_renewals::RenewalNeed,
    project::{LaunchOrigin, RenewalSurvey},
};

/// How often each project's revision is read. With many projects, `TICK_PER_PROJECT` spaces the rounds out.
const TICK: Duration = Duration::from_secs(2);
const TICK_PER_PROJECT: Duration = Duration::from_millis(100);
/// A changed project is read once its revision has stood for a tick, or after this long.
const MAX_SETTLING: SignedDuration = SignedDuration::from_mins(1);
/// How soon a project is tried again that is busy, or whose secrets are locked.
const SOON: SignedDuration = SignedDuration::from_secs(2);
const AFTER_FAULT: SignedDuration = SignedDuration::from_mins(1);
/// The pauses after a unit's tries, in seconds. The last one repeats.
const PAUSES: [i64; 4] = [5, 60, 600, 3600];
const AFTER_CANCEL: SignedDuration = SignedDuration::from_mins(10);
const REMIND_EVERY: SignedDuration = SignedDuration::from_hours(24);

/// The term of the duty under which a server decides on one project's renewals and notices.
const TERM: Duration = Duration::from_secs(60);
const KIND: &str = "renewals";

/// What the servers have done about a unit that needs a renewal. It is dropped once the unit needs none.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Attempts {
    count: usize,
    not_before: Option<Timestamp>,
    /// When the certificate came due that the notices are about.
    due: Option<Timestamp>,
    /// When `expiring` is to be sent again.
    remind_at: Option<Timestamp>,
    has_sent_refused: bool,
}

impl Attempts {
    fn pause(&mut self) {
        let seconds = PAUSES[self.count.saturating_sub(1).min(PAUSES.len() - 1)];
        self.not_before = Some(Timestamp::now() + SignedDuration::from_secs(seconds));
    }
}

/// When a project has to be read again.
#[derive(Default)]
struct Wakeup {
    at: Option<Timestamp>,
    providers: BTreeSet<String>,
}

#[derive(Default)]
struct Followed {
    wakeup: Wakeup,
    /// Since when it has had a change that has not been read.
    changed: Option<Timestamp>,
    is_busy: bool,
    has_fault: bool,
}

/// With `renews` off, it only sends `expiring`.
pub(super) async fn renew_when_due(manager: OperatorManager, renews: bool) {
    let (mut followed, mut revisions) = (HashMap::<String, Followed>::new(), BTreeMap::new());
    let mut turns = JoinSet::<(String, Result<Wakeup, Error>)>::new();
    while !manager.is_closing() {
        while let Some(ended) = turns.try_join_next() {
            let Ok((project, turn)) = ended else { continue };
            let Some(it) = followed.get_mut(&project) else { continue };
            let had_fault = std::mem::replace(&mut it.has_fault, turn.is_err());
            it.is_busy = false;
            it.wakeup = turn.unwrap_or_else(|error| {
                if !had_fault && !manager.is_closing() {
                    tracing::warn!(project, "its certificates cannot be looked at: {error}");
                }
                Wakeup { at: Some(Timestamp::now() + AFTER_FAULT), ..Wakeup::default() }
            });
        }
        // State that cannot be read is reported by the calls that need it.
        let current = read_revisions(&manager).await.unwrap_or_else(|_| revisions.clone());
        followed.retain(|project, it| it.is_busy || current.contains_key(project));
        let now = Timestamp::now();
        for project in current.keys() {
            let is_new = !followed.contains_key(project);
            let it = followed.entry(project.clone()).or_default();
            let is_changing =
                it.wakeup.providers.iter().chain([project]).any(|it| current.get(it) != revisions.get(it));
            it.changed = it.changed.or(is_changing.then_some(now));
            let has_settled = it.changed.is_some_and(|since| !is_changing || now > since + MAX_SETTLING);
            if !it.is_busy && (is_new || has_settled || it.wakeup.at.is_some_and(|at| at <= now)) {
                (it.is_busy, it.changed) = (true, None);
                // One at a time, so that a server's start does not have every project in memory.
                let survey = survey(&manager, project).await;
                let (manager, project) = (manager.clone(), project.clone());
                turns.spawn(async move {
                    let turn =
                        async { Turn { manager: &manager, project: &project, renews }.take(survey?).await }.await;
                    (project, turn)
                });
            }
        }
        revisions = current;
        sleep(TICK.max(TICK_PER_PROJECT.saturating_mul(revisions.len().try_into().unwrap_or(u32::MAX)))).await;
    }
}

async fn read_revisions(manager: &OperatorManager) -> Result<BTreeMap<String, u64>, Error> {
    let (state, mut revisions) = (&manager.services().state, BTreeMap::new());
    for project in state.projects().await? {
        let revision = state.version(&project).await?.revision;
        revisions.insert(project, revision);
    }
    Ok(revisions)
}

async fn survey(manager: &OperatorManager, project: &str) -> Result<RenewalSurvey, Error> {
    manager.operator(project).survey_renewals().await
}

/// An operation's id, and its units.
type Launched = (String, BTreeSet<Key>);

/// One look at a project, and the renewal that follows from it.
struct Turn<'a> {
    manager: &'a OperatorManager,
    project: &'a str,
    renews: bool,
}

impl Turn<'_> {
    async fn take(self, survey: RenewalSurvey) -> Result<Wakeup, Error> {
        let store = &self.manager.services().monitor_store;
        let wakeup = |at: Option<Timestamp>| Wakeup {
            at: at.into_iter().chain(survey.next).min(),
            providers: survey.providers.clone(),
        };
        if survey.units.is_empty() && store.get(self.project, KIND).await?.is_empty() {
            return Ok(wakeup(None));
        }
        let duty = format!("renewals.{}", self.project);
        if !store.claim(&duty, TERM).await? {
            return Ok(wakeup(Some(Timestamp::now() + SOON)));
        }
        let unfinished = self.manager.monitor().unfinished.subscribe();
        let decided = self.decide().await;
        store.release(&duty).await?;
        drop(unfinished);
        let (again, launched) = decided?;
        let Some((operation, keys)) = launched else { return Ok(wakeup(again)) };
        // The pause counts from the end, however long the renewal has taken.
        let ended = self.manager.operator(self.project).wait(&operation).await?;
        let mut attempts = self.attempts().await?;
        attempts.retain(|key, _| keys.contains(key));
        for own in attempts.values_mut() {
            own.pause();
            if ended.status == OperationStatus::Cancelled {
                own.count = own.count.saturating_sub(1);
                own.not_before = own.not_before.max(Some(Timestamp::now() + AFTER_CANCEL));
            }
        }
        self.store(&BTreeMap::new(), &attempts).await?;
        Ok(wakeup(Some(Timestamp::now())))
    }

    /// Sends the notices, and launches a renewal. Also returns when to look again.
    async fn decide(&self) -> Result<(Option<Timestamp>, Option<Launched>), Error> {
        // Read again under the duty, since another server may have just renewed.
        let (survey, stored) = (survey(self.manager, self.project).await?, self.attempts().await?);
        let (mut attempts, mut ready, mut expiring) = (BTreeMap::new(), Vec::new(), BTreeMap::<_, Vec<_>>::new());
        let hindrance = match () {
            () if !self.renews => Some("WIREBAY_RENEW is off"),
            () if survey.is_locked => Some("the secrets cannot be opened"),
            () => None,
        };
        for (key, pending) in &survey.units {
            let mut own: Attempts = stored.get(key).cloned().unwrap_or_default();
            if let RenewalNeed::Due(due) = pending.need
                && std::mem::replace(&mut own.due, due) != due
            {
                (own.remind_at, own.has_sent_refused) = (None, false);
            }
            let (obstacle, now) = (pending.obstacle.or(hindrance), Timestamp::now());
            let has_failed = own.count >= 2 && !own.has_sent_refused;
            let cause = obstacle.or(has_failed.then_some("it or a unit ahead of it keeps failing"));
            if let Some(cause) = cause.filter(|_| !pending.is_under_way && own.remind_at <= Some(now)) {
                own.remind_at = Some(now + REMIND_EVERY);
                expiring.entry(cause).or_default().push(key.clone());
            }
            if obstacle.is_none() && !pending.is_under_way && own.not_before <= Some(now) {
                ready.push(key.clone());
            }
            attempts.insert(key.clone(), own);
        }
        for (cause, units) in expiring {
            let notice = Notice::expiring(self.project, units, cause);
            tracing::warn!(project = self.project, "{}", notice.text());
            self.manager.monitor().notify(notice);
        }
        let (launched, mut again) = match self.launch_any(&ready, &mut attempts).await {
            Ok(launched) => (launched, None),
            Err(busy) => {
                tracing::debug!(project = self.project, "the renewal waits: {busy}");
                (None, Some(Timestamp::now() + SOON))
            }
        };
        if survey.units.values().any(|it| it.is_under_way || (self.renews && survey.is_locked)) {
            again = Some(Timestamp::now() + SOON);
        }
        self.store(&stored, &attempts).await?;
        let can_be_tried =
            |key: &&Key| hindrance.is_none() && survey.units.get(*key).is_some_and(|it| it.obstacle.is_none());
        let pauses = attempts.iter().filter(|(key, _)| can_be_tried(key)).filter_map(|(_, it)| it.not_before);
        let reminders = attempts.values().filter_map(|it| it.remind_at).filter(|time| *time > Timestamp::now());
        Ok((pauses.chain(reminders).chain(again).min(), launched))
    }

    /// Launches the renewal of all of `ready`. If that is refused, it tries each alone, so that one unit does not hold
    /// up the others. Fails only if the project is busy.
    async fn launch_any(
        &self,
        ready: &[Key],
        attempts: &mut BTreeMap<Key, Attempts>,
    ) -> Result<Option<Launched>, Error> {
        let mut refused = BTreeMap::<_, (ErrorCode, Vec<Key>)>::new();
        let mut launched: Result<_, Error> = Ok(None);
        for keys in (ready.len() > 1).then_some(ready).into_iter().chain(ready.chunks(1)) {
            match self.launch(keys).await {
                Ok((operation, taken)) => {
                    // Its users count too, or one that fails would be tried again at once.
                    for key in &taken {
                        let own = attempts.entry(key.clone()).or_default();
                        own.count += 1;
                        own.pause();
                    }
                    launched = Ok(Some((operation, taken)));
                    break;
                }
                Err(error) if error.code == ErrorCode::Busy || self.manager.is_closing() => {
                    launched = Err(error);
                    break;
                }
                Err(error) => {
                    let [key] = keys else { continue };
                    let own = attempts.entry(key.clone()).or_default();
                    own.count += 1;
                    own.pause();
                    if !std::mem::replace(&mut own.has_sent_refused, true) {
                        refused.entry(error.message).or_insert((error.code, Vec::new())).1.push(key.clone());
                    }
                }
            }
        }
        for (message, (code, units)) in refused {
            tracing::warn!(project = self.project, "the renewal cannot start: {message}");
            self.manager.monitor().notify(Notice::refused_renewal(self.project, units, code));
        }
        launched
    }

    async fn launch(&self, keys: &[Key]) -> Result<Launched, Error> {
        self.manager.finish_move_of(self.project, |_| true).await?;
        let mut request = OperationRequest::new(OperationType::Update);
        request.instance_ids = keys.to_vec();
        (request.options.renew, request.options.due, request.options.no_delete) = (true, true, true);
        let origin = LaunchOrigin { by: Some(SCHEDULE.to_owned()), ..LaunchOrigin::default() };
        let operation = Box::pin(self.manager.operator(self.project).launch_for(request, origin)).await?;
        Ok((operation.id, operation.units.into_keys().collect()))
    }

    async fn attempts(&self) -> Result<BTreeMap<Key, Attempts>, Error> {
        let rows = self.manager.services().monitor_store.get(self.project, KIND).await?;
        Ok(rows.into_iter().map(|(key, json)| (key.into(), serde_json::from_str(&json).unwrap_or_default())).collect())
    }

    /// Writes what differs.
    async fn store(&self, before: &BTreeMap<Key, Attempts>, after: &BTreeMap<Key, Attempts>) -> Result<(), Error> {
        let keys: BTreeSet<_> =
            before.keys().chain(after.keys()).filter(|it| before.get(*it) != after.get(*it)).collect();
        let row = |key: &Key| (key.to_string(), after.get(key).map(|it| serde_json::json!(it).to_string()));
        self.manager.services().monitor_store.put(self.project, KIND, keys.into_iter().map(row).collect()).await
    }
}
