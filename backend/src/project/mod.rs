//! One project's operator: it launches operations, takes edits and answers, and keeps the state that watchers see.

mod actions;
mod answers;
mod canvas;
mod checkout;
mod checkout_plan;
mod comparison;
mod compose;
mod coordinator;
mod due_renewals;
mod edits;
mod event_log;
mod facts;
mod following;
mod forwarding;
mod health;
mod history;
mod impact;
pub(crate) mod inheritance;
mod launch;
mod lifecycle;
mod live;
mod monitor;
mod moved_away;
mod placement;
mod planning;
pub(crate) mod promotion;
mod questions;
mod records;
mod remote_jobs;
mod renamed;
mod rollback;
mod run_observer;
mod runner_grants;
mod scheduled_refresh;
mod secrets;
mod shared_progress;
mod sharing;
mod snapshot;
pub(crate) mod source;
mod status;
mod terminals;
mod unused_answers;
mod uploads;
mod view;

pub(crate) use self::monitor::{MonitoredOperation, OperationMonitor};
use crate::model::InstanceState;
use std::{
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

pub(crate) use checkout_plan::NewCode;
pub(crate) use due_renewals::RenewalSurvey;
pub(crate) use edits::ArgValue;
pub use edits::Written;
use futures::{StreamExt, stream::BoxStream};
pub(crate) use health::{CheckedUnit, PARALLEL_CHECKS};
pub(crate) use launch::LaunchOrigin;
use parking_lot::Mutex;
use tokio::{sync::broadcast::error::RecvError, task::JoinSet};
use tokio_util::sync::CancellationToken;

use crate::{
    Error, Services,
    model::{Frame, OperationType, ProjectState},
};

/// Plans, launches, cancels and streams one project's operations.
pub struct ProjectOperator {
    name: String,
    services: Services,
    monitor: Arc<dyn OperationMonitor>,
    live: Mutex<live::LiveState>,
    /// Held while a launch takes its locks, and while an operation starts or ends. It is taken before `syncing`.
    admitting: tokio::sync::Mutex<()>,
    /// Held while `live` is updated, so that an older snapshot never overwrites a newer one.
    syncing: tokio::sync::Mutex<()>,
    /// Held during an edit of the blueprint.
    editing: tokio::sync::Mutex<()>,
    edit_history: Mutex<edits::EditHistory>,
    /// The stored health that `live` shows. Held while that is read or written.
    health_rows: tokio::sync::Mutex<health::HealthRows>,
    /// The task that follows the backends. Watchers keep it alive.
    follower: Mutex<Weak<JoinSet<()>>>,
    /// The manager keeps this operator in memory until then.
    kept_until: Mutex<Instant>,
    /// The manager is shutting down.
    closing: CancellationToken,
    deleted: CancellationToken,
    is_for_one_command: bool,
}

impl ProjectOperator {
    pub(crate) fn new(
        name: &str,
        services: Services,
        monitor: Arc<dyn OperationMonitor>,
        closing: CancellationToken,
        is_for_one_command: bool,
    ) -> ProjectOperator {
        ProjectOperator {
            name: name.to_owned(),
            services,
            monitor,
            live: Mutex::default(),
            admitting: Default::default(),
            syncing: Default::default(),
            editing: Default::default(),
            edit_history: Mutex::default(),
            health_rows: Default::default(),
            follower: Mutex::default(),
            kept_until: Mutex::new(Instant::now()),
            closing,
            deleted: CancellationToken::new(),
            is_for_one_command,
        }
    }

    pub(crate) fn kept_until(&self) -> Instant {
        *self.kept_until.lock()
    }

    /// Whether an operation has ended on a fault that may have kept the end out of history.
    pub(crate) fn has_unrecorded_end(&self) -> bool {
        !self.live.lock().unrecorded.is_empty()
    }

    /// Ends the streams of its watchers.
    pub(crate) fn note_deleted(&self) {
        self.deleted.cancel();
    }

    pub(crate) async fn for_each_unit(&self, visit: impl FnMut(&InstanceState)) -> Result<(), Error> {
        self.sync_with_health().await?;
        self.live.lock().projection.units().for_each(visit);
        Ok(())
    }

    /// As of the last sync.
    pub(crate) fn running_operation(&self) -> Option<OperationType> {
        self.live.lock().projection.running().next().map(|operation| operation.kind)
    }

    pub(crate) fn keep_until(&self, moment: Instant) {
        let mut kept_until = self.kept_until.lock();
        *kept_until = moment.max(*kept_until);
    }

    pub async fn state(&self) -> Result<ProjectState, Error> {
        self.sync_with_health().await?;
        Ok(self.live.lock().projection.state())
    }

    /// A snapshot, then events. One who falls behind gets a new snapshot. Ends when the project is deleted.
    pub async fn watch(self: &Arc<Self>) -> Result<BoxStream<'static, Arc<Frame>>, Error> {
        let follower = self.follow();
        self.sync_with_health().await?;
        let (snapshot, mut frames) = self.live.lock().projection.subscribe();
        let operator = self.clone();
        let stream = async_stream::stream! {
            let _follower = follower;
            yield snapshot;
            loop {
                match frames.recv().await {
                    Ok(frame) => yield frame,
                    Err(RecvError::Lagged(_)) => {
                        let snapshot;
                        (snapshot, frames) = operator.live.lock().projection.subscribe();
                        yield snapshot;
                    }
                    Err(RecvError::Closed) => break,
                }
            }
        };
        Ok(stream.take_until(self.deleted.clone().cancelled_owned()).boxed())
    }

    /// Keeps the live state up to date with what others do, for as long as the result is kept.
    fn follow(self: &Arc<Self>) -> Arc<JoinSet<()>> {
        /// Renewals come due with no event to announce them, so the state is also polled.
        const TICK: Duration = Duration::from_secs(30);
        const RETRY: Duration = Duration::from_secs(2);
        const LONGEST_REST: Duration = Duration::from_secs(2);
        let mut follower = self.follower.lock();
        if let Some(task) = follower.upgrade() {
            return task;
        }
        let Services { library, projects, state, secrets, cluster, .. } = &self.services;
        let versions = state.watch(&self.name).map(drop).boxed();
        let changes =
            [library.watch(), projects.watch(&self.name), secrets.watch(&self.name), versions, self.watch_health()];
        let changes = changes.into_iter().chain(cluster.iter().map(|cluster| cluster.watch_progress(&self.name)));
        let mut changes = futures::stream::select_all(changes).ready_chunks(1024);
        let operator = self.clone();
        let mut tasks = JoinSet::from_iter([self.clone().report_watchers()]);
        tasks.spawn(async move {
            let mut tick = TICK;
            let mut providers = sharing::ProviderChanges::default();
            loop {
                tokio::select! {
                    change = changes.next() => if change.is_none() { break },
                    () = providers.next() => {}
                    () = tokio::time::sleep(tick) => {}
                }
                let started = Instant::now();
                let synced = operator.sync_with_health().await;
                synced.iter().for_each(|snapshot| providers.follow(&operator.services, &snapshot.providers));
                if let Err(error) = &synced {
                    tracing::warn!(project = operator.name, "its state cannot be brought up to date: {error}");
                }
                tick = if synced.is_ok() { TICK } else { RETRY };
                // Each commit of another process means reading all records again, so let them gather.
                if operator.live.lock().follows_other() || providers.follows_any() {
                    tokio::time::sleep((started.elapsed() * 3).min(LONGEST_REST)).await;
                }
            }
        });
        let task = Arc::new(tasks);
        *follower = Arc::downgrade(&task);
        task
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{OperatorManager, Settings, model::Event};

    #[tokio::test]
    async fn a_watcher_that_falls_behind_gets_a_new_snapshot_and_goes_on_from_it() {
        let folder = tempfile::tempdir().unwrap();
        let manager =
            OperatorManager::new(Services::new(&Settings::from_variables(folder.path(), []).unwrap()).await.unwrap());
        manager.create_project("p").await.unwrap();
        let operator = manager.project("p").await.unwrap();
        let mut frames = operator.watch().await.unwrap();
        let send_frame = || {
            let projection = &operator.live.lock().projection;
            projection.emit(Event::Library);
            projection.subscribe();
        };
        assert!(matches!(*frames.next().await.unwrap(), Frame::Snapshot { seq: 0, .. }));

        (0..1000).for_each(|_| send_frame());
        assert!(matches!(*frames.next().await.unwrap(), Frame::Snapshot { seq: 1000, .. }));
        send_frame();
        assert!(matches!(*frames.next().await.unwrap(), Frame::Events { seq: 1001, .. }));
    }
}
