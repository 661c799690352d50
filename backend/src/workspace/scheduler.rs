//! A server's scheduled work: refreshes, renewals, notices and retention.

use crate::{
    model::{OperationRequest, OperationType, SCHEDULE},
    project::LaunchOrigin,
};
use std::{collections::HashMap, time::Duration};

use tokio::{
    task::JoinSet,
    time::{Instant, sleep, timeout},
};

use super::monitor::{notice::Notice, webhook::Webhook};
use crate::{Error, ErrorCode, OperatorManager, Settings, settings::Schedule};

/// How long a stopping server waits for the webhook.
const WEBHOOK_DRAIN_TIMEOUT: Duration = Duration::from_secs(10);
/// The longest wait after a refresh that could not start.
const RETRY: Duration = Duration::from_secs(60);

pub(crate) struct Scheduler {
    manager: OperatorManager,
    _tasks: JoinSet<()>,
}

impl Scheduler {
    pub(crate) fn start(manager: &OperatorManager, settings: &Settings) -> Result<Scheduler, Error> {
        let (team, mut tasks) = (&settings.team, JoinSet::new());
        if let Some(url) = &team.webhook {
            let webhook = Webhook::new(url, team.webhook_format)?;
            manager.monitor().start_outbox(&manager.services().monitor_store, webhook, &mut tasks);
            tasks.spawn(super::interruptions::report_interruptions(manager.clone()));
        }
        tasks.spawn(release_idle(manager.clone()));
        tasks.spawn(super::health::check_health(manager.clone()));
        tasks.spawn(super::retention::drop_expired(manager.clone(), team.retention));
        tasks.spawn(super::renewals::renew_when_due(manager.clone(), team.renews));
        tasks.spawn(super::scheduled_actions::run_scheduled_actions(manager.clone()));
        if let Some(shortest) = team.refresh.named.values().chain(&team.refresh.others).min() {
            let tick = (*shortest / 10).clamp(Duration::from_millis(50), Duration::from_secs(30));
            tasks.spawn(refresh_on_schedule(manager.clone(), team.refresh.clone(), tick));
        }
        Ok(Scheduler { manager: manager.clone(), _tasks: tasks })
    }

    /// Call it after the manager has shut down.
    pub(crate) async fn finish(self) {
        if timeout(WEBHOOK_DRAIN_TIMEOUT, self.manager.monitor().unfinished.closed()).await.is_err() {
            tracing::warn!("stopped with a notice for the webhook, or a launch, still under way");
        }
    }
}

async fn release_idle(manager: OperatorManager) {
    loop {
        sleep(Duration::from_secs(2)).await;
        manager.release_idle(std::time::Instant::now());
    }
}

#[derive(Default)]
struct RefreshState {
    /// The earliest time at which a refresh can be due. Other operations only postpone it, so history need not be read
    /// before then.
    not_before: Option<Instant>,
    /// Why the last refresh could not start. The same cause is not reported twice.
    refused: Option<ErrorCode>,
}

async fn refresh_on_schedule(manager: OperatorManager, schedule: Schedule, tick: Duration) {
    let services = manager.services();
    if let Ok(known) = services.projects.list().await {
        for project in schedule.named.keys().filter(|name| !known.contains(name)) {
            tracing::warn!(project, "WIREBAY_REFRESH_EVERY names {project}, and there is no such project");
        }
    }
    let (mut turns, mut is_blind) = (HashMap::<String, RefreshState>::new(), false);
    while !manager.is_closing() {
        let projects = services.state.projects().await;
        if let (Err(error), false) = (&projects, std::mem::replace(&mut is_blind, projects.is_err())) {
            tracing::warn!("scheduled refreshes wait until state can be read: {error}");
        }
        for project in projects.unwrap_or_default() {
            if let Some(every) = schedule.named.get(&project).copied().or(schedule.others) {
                take_turn(&manager, &project, every, turns.entry(project.clone()).or_default()).await;
            }
        }
        sleep(tick).await;
    }
}

async fn take_turn(manager: &OperatorManager, project: &str, every: Duration, turn: &mut RefreshState) {
    if manager.is_closing() || turn.not_before.is_some_and(|time| Instant::now() < time) {
        return;
    }
    let monitor = manager.monitor();
    let _unfinished = monitor.unfinished.subscribe();
    let wait = match manager.refresh_if_due(project, every).await {
        Ok(wait) => {
            turn.refused = None;
            wait
        }
        Err(error) if error.code == ErrorCode::Busy || manager.is_closing() => {
            tracing::debug!(project, "the scheduled refresh waits: {error}");
            return;
        }
        Err(error) => {
            if turn.refused.replace(error.code) != Some(error.code) {
                tracing::warn!(project, "the scheduled refresh cannot start: {error}");
                monitor.notify(Notice::refusal(project, error.code));
            }
            every.min(RETRY)
        }
    };
    turn.not_before = Some(Instant::now() + wait);
}

impl OperatorManager {
    /// Returns the time until the next refresh can be due. Fails with `Busy` if the project is, or if another server
    /// came first.
    async fn refresh_if_due(&self, project: &str, every: Duration) -> Result<Duration, Error> {
        self.finish_move_of(project, |_| true).await?;
        let operator = self.operator(project);
        if let Some(wait) = operator.until_refresh(every).await? {
            return Ok(wait);
        }
        if operator.sync().await?.stored.ledger.deployed().next().is_some() {
            let request = OperationRequest::new(OperationType::Refresh);
            operator.launch_for(request, LaunchOrigin { by: Some(SCHEDULE.to_owned()), every: Some(every) }).await?;
        }
        Ok(every)
    }
}
