//! Runs the actions on instances' schedules. As with cron, a time that passes while no server runs is not made up for.

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;
use tokio::time::{Instant, sleep};
use wirebay_library::{Cron, Digest, Key, Map};

use crate::{
    Error, ErrorCode, OperatorManager,
    model::{ActionRun, AuditEntry, AuditOutcome, OperationRequest, OperationType, SCHEDULE},
    project::LaunchOrigin,
};

/// How often the blueprints are looked at for changed schedules.
const RESCAN: Duration = Duration::from_secs(2);
/// How soon a run is tried again that has found its unit busy.
const RETRY: Duration = Duration::from_millis(250);

#[derive(Default)]
struct ProjectSchedule {
    /// Of the blueprint and the library that it was read from.
    revisions: Option<(Digest, Digest)>,
    /// By unit and action.
    entries: BTreeMap<(Key, String), Entry>,
}

struct Entry {
    line: String,
    cron: Cron,
    /// It lies in the past while the run waits for a busy unit.
    next: Option<Timestamp>,
    /// Why the last run could not start. The same cause is not reported twice.
    refused: Option<ErrorCode>,
}

pub(super) async fn run_scheduled_actions(manager: OperatorManager) {
    let (mut projects, mut next_scan) = (BTreeMap::<String, ProjectSchedule>::new(), Instant::now());
    while !manager.is_closing() {
        if Instant::now() >= next_scan {
            if let Err(error) = rescan(&manager, &mut projects).await {
                tracing::debug!("the schedules of actions stay as they were: {error}");
            }
            next_scan = Instant::now() + RESCAN;
        }
        for (project, schedule) in &mut projects {
            for ((key, name), entry) in &mut schedule.entries {
                take_turn(&manager, project, key, name, entry).await;
            }
        }
        let soonest = projects.values().flat_map(|it| it.entries.values()).filter_map(|entry| entry.next).min();
        let wait = soonest.map_or(RESCAN, |time| time.duration_since(Timestamp::now()).try_into().unwrap_or(RETRY));
        sleep(wait.min(next_scan.saturating_duration_since(Instant::now()))).await;
    }
}

/// A blueprint that cannot be read keeps its schedule, so that a typo stops no backup.
async fn rescan(manager: &OperatorManager, projects: &mut BTreeMap<String, ProjectSchedule>) -> Result<(), Error> {
    let names = manager.services().projects.list().await?;
    projects.retain(|name, _| names.contains(name));
    let library = manager.library().await?;
    for project in names {
        let Ok(blueprint) = manager.services().projects.blueprint(&project).await else { continue };
        let revisions = Some((blueprint.revision.clone(), library.revision.clone()));
        let schedule = projects.entry(project.clone()).or_default();
        if schedule.revisions == revisions {
            continue;
        }
        let Ok(lines) = manager.operator(&project).schedules(blueprint, library.clone()).await else { continue };
        let mut earlier = std::mem::take(&mut schedule.entries);
        for (key, lines) in lines {
            for (name, line) in lines {
                let (id, Ok(cron)) = ((key.clone(), name), line.parse::<Cron>()) else { continue };
                let kept = earlier.remove(&id).filter(|entry| entry.line == line);
                let new = || Entry { next: cron.next_after(Timestamp::now()), line, cron, refused: None };
                schedule.entries.insert(id, kept.unwrap_or_else(new));
            }
        }
        schedule.revisions = revisions;
    }
    Ok(())
}

async fn take_turn(manager: &OperatorManager, project: &str, key: &Key, name: &str, entry: &mut Entry) {
    let Some(time) = entry.next.filter(|time| *time <= Timestamp::now() && !manager.is_closing()) else { return };
    let _unfinished = manager.monitor().unfinished.subscribe();
    let mut request = OperationRequest::new(OperationType::Action);
    request.instance_ids = vec![key.clone()];
    request.action = Some(ActionRun { scheduled_for: Some(time), ..ActionRun::new(name, Map::default()) });
    match launch_if_due(manager, project, key, request).await {
        Ok(()) => entry.refused = None,
        Err(error) if error.code == ErrorCode::Busy || manager.is_closing() => {
            tracing::debug!(project, "the scheduled action `{name}` of {key} waits: {error}");
            // Times that pass meanwhile make one run, for the latest of them.
            entry.next = entry.cron.next_after(time).filter(|later| *later <= Timestamp::now()).or(entry.next);
            return;
        }
        Err(error) => {
            if entry.refused.replace(error.code) != Some(error.code) {
                tracing::warn!(project, "the scheduled action `{name}` of {key} cannot start: {error}");
            }
        }
    }
    entry.next = entry.cron.next_after(Timestamp::now().max(time));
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
