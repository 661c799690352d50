//! Runs the actions on instances' schedules. As with cron, a time that passes while no server runs is not made up for.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use futures::{StreamExt, stream::BoxStream};
use indexmap::IndexMap;
use jiff::{SignedDuration, Timestamp};
use tokio::{
    task::JoinSet,
    time::{Instant, sleep},
};
use wirebay_library::{Cron, Key, Map};

use super::monitor::notice::Notice;
use crate::{
    Error, ErrorCode, OperatorManager,
    model::{ActionRun, AuditEntry, AuditOutcome, OperationRequest, OperationType, SCHEDULE},
    project::LaunchOrigin,
};

/// How often new and changed blueprints are read for their schedules.
const RESCAN: Duration = Duration::from_secs(2);
const RESCAN_AFTER_ERROR: Duration = Duration::from_secs(20);
/// The pause before a run that has to wait is tried again. It doubles from the first to the last.
const FIRST_PAUSE: SignedDuration = SignedDuration::from_millis(250);
const LAST_PAUSE: SignedDuration = SignedDuration::from_secs(8);

/// Notes that a backend's watch has yielded, for as long as it lives.
struct Watch {
    has_changed: Arc<AtomicBool>,
    _task: JoinSet<()>,
}

impl Watch {
    fn of(changes: BoxStream<'static, ()>) -> Watch {
        let has_changed = Arc::new(AtomicBool::new(false));
        let flag = has_changed.clone();
        let task = changes.for_each(move |()| {
            flag.store(true, Ordering::SeqCst);
            std::future::ready(())
        });
        Watch { has_changed, _task: JoinSet::from_iter([task]) }
    }

    fn take_change(&self) -> bool {
        self.has_changed.swap(false, Ordering::SeqCst)
    }
}

struct ProjectSchedule {
    blueprint: Watch,
    is_stale: bool,
    /// By unit and action.
    entries: BTreeMap<(Key, String), Entry>,
    /// Those whose line is wrong, and has been reported.
    wrong: BTreeSet<(Key, String)>,
}

struct Entry {
    line: String,
    cron: Cron,
    /// It lies in the past while the run waits for a busy unit.
    next: Option<Timestamp>,
    /// While the run waits: when it is tried again, and after what pause.
    retry: Option<(Timestamp, SignedDuration)>,
    /// Why the last run could not start. The same cause is not reported twice.
    refused: Option<ErrorCode>,
}

impl Entry {
    fn next_try(&self) -> Option<Timestamp> {
        self.retry.map(|(time, _)| time).or(self.next)
    }
}

pub(super) async fn run_scheduled_actions(manager: OperatorManager) {
    let (mut projects, mut next_scan) = (BTreeMap::<String, ProjectSchedule>::new(), Instant::now());
    let library = Watch::of(manager.services().library.watch());
    while !manager.is_closing() {
        if Instant::now() >= next_scan {
            let scanned = rescan(&manager, &library, &mut projects).await;
            let scanned =
                scanned.inspect_err(|error| tracing::debug!("the schedules of actions stay as they were: {error}"));
            next_scan = Instant::now() + if scanned.is_ok() { RESCAN } else { RESCAN_AFTER_ERROR };
        }
        for (project, schedule) in &mut projects {
            for ((key, name), entry) in &mut schedule.entries {
                take_turn(&manager, project, key, name, entry).await;
            }
        }
        let soonest = projects.values().flat_map(|it| it.entries.values()).filter_map(Entry::next_try).min();
        let wait = soonest.map_or(RESCAN, |time| time.duration_since(Timestamp::now()).try_into().unwrap_or_default());
        sleep(wait.min(next_scan.saturating_duration_since(Instant::now()))).await;
    }
}

/// Reads only the projects that are new or may have changed, so that an idle one stays out of memory.
async fn rescan(
    manager: &OperatorManager,
    library: &Watch,
    projects: &mut BTreeMap<String, ProjectSchedule>,
) -> Result<(), Error> {
    let names = manager.services().projects.list().await?;
    projects.retain(|name, _| names.contains(name));
    let has_new_library = library.take_change();
    for name in names {
        let schedule = projects.entry(name).or_insert_with_key(|name| {
            let blueprint = Watch::of(manager.services().projects.watch(name));
            ProjectSchedule { blueprint, is_stale: true, entries: BTreeMap::new(), wrong: BTreeSet::new() }
        });
        schedule.is_stale |= schedule.blueprint.take_change() || has_new_library;
    }
    for (project, schedule) in projects.iter_mut().filter(|(_, schedule)| schedule.is_stale) {
        let library = manager.library().await?;
        match manager.operator(project).schedules(library).await {
            Ok(lines) => {
                for (key, name) in schedule.follow(lines) {
                    tracing::warn!(project, "the cron line of the action `{name}` of {key} is wrong");
                    manager.monitor().notify(Notice::refused_action(project, &key, &name, ErrorCode::Invalid));
                }
            }
            Err(error) if error.code == ErrorCode::Unavailable => continue,
            // A broken blueprint keeps its schedule, so that a typo stops no backup.
            Err(_) => {}
        }
        schedule.is_stale = false;
    }
    Ok(())
}

impl ProjectSchedule {
    /// An entry whose line is the same or wrong keeps its times. Returns those that have become wrong.
    fn follow(&mut self, lines: BTreeMap<Key, IndexMap<String, String>>) -> Vec<(Key, String)> {
        let (mut earlier, reported) = (std::mem::take(&mut self.entries), std::mem::take(&mut self.wrong));
        for (key, lines) in lines {
            for (name, line) in lines {
                let id = (key.clone(), name);
                let entry = match (line.parse::<Cron>(), earlier.remove(&id)) {
                    (Ok(_), Some(kept)) if kept.line == line => Some(kept),
                    (Ok(cron), _) => {
                        Some(Entry { next: cron.next_after(Timestamp::now()), line, cron, retry: None, refused: None })
                    }
                    (Err(_), kept) => {
                        self.wrong.insert(id.clone());
                        kept
                    }
                };
                self.entries.extend(entry.map(|entry| (id, entry)));
            }
        }
        self.wrong.difference(&reported).cloned().collect()
    }
}

async fn take_turn(manager: &OperatorManager, project: &str, key: &Key, name: &str, entry: &mut Entry) {
    let now = Timestamp::now();
    if manager.is_closing() || entry.next_try().is_none_or(|time| time > now) {
        return;
    }
    // Times that have passed meanwhile make one run, for the latest of them.
    let times = std::iter::successors(entry.next, |time| entry.cron.next_after(*time).filter(|later| *later <= now));
    let Some(time) = times.last() else { return };
    let _unfinished = manager.monitor().unfinished.subscribe();
    let mut request = OperationRequest::new(OperationType::Action);
    request.instance_ids = vec![key.clone()];
    request.action = Some(ActionRun { scheduled_for: Some(time), ..ActionRun::new(name, Map::default()) });
    match launch_if_due(manager, project, key, request).await {
        Ok(()) => entry.refused = None,
        Err(error) if matches!(error.code, ErrorCode::Busy | ErrorCode::Unavailable) || manager.is_closing() => {
            tracing::debug!(project, "the scheduled action `{name}` of {key} waits: {error}");
            let pause = entry.retry.map_or(FIRST_PAUSE, |(_, last)| LAST_PAUSE.min(last * 2));
            (entry.next, entry.retry) = (Some(time), Some((Timestamp::now() + pause, pause)));
            return;
        }
        Err(error) => {
            if entry.refused.replace(error.code) != Some(error.code) {
                tracing::warn!(project, "the scheduled action `{name}` of {key} cannot start: {error}");
                manager.monitor().notify(Notice::refused_action(project, key, name, error.code));
            }
        }
    }
    (entry.next, entry.retry) = (entry.cron.next_after(Timestamp::now().max(time)), None);
}

/// Fails with `Busy` if the unit is, or if another server came first.
async fn launch_if_due(
    manager: &OperatorManager,
    project: &str,
    key: &Key,
    request: OperationRequest,
) -> Result<(), Error> {
    manager.finish_move_of(project, |_| true).await?;
    let operator = manager.operator(project);
    if operator.has_scheduled_run(&request).await? || !operator.is_applied(key).await? {
        return Ok(());
    }
    let origin = LaunchOrigin { by: Some(SCHEDULE.to_owned()), ..LaunchOrigin::default() };
    let operation = operator.launch_for(request, origin).await?;
    let entry = AuditEntry {
        time: operation.started_at,
        name: SCHEDULE.to_owned(),
        action: "operation.launch".to_owned(),
        project: Some(project.to_owned()),
        subject: Some(format!("{} {}", operation.title(), operation.id)),
        outcome: AuditOutcome::Done,
    };
    manager.access().record_or_warn(&entry).await;
    Ok(())
}
