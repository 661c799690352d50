//! The operator of each project, and the manager that holds them.

mod access;
mod answers;
mod audience;
mod backup;
mod belongings;
mod board;
mod checkout;
mod compose;
mod drawing;
mod edits;
mod errands;
mod feed;
mod history;
mod impact;
mod launch;
mod live;
mod manager;
mod overlap;
mod periodic;
mod placement;
mod planning;
mod plugin_uses;
mod questions;
mod records;
mod scene;
mod secrets;
mod situation;
mod unused_answers;
mod view;

use std::{
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

pub use edits::Written;
use futures::{StreamExt, stream::BoxStream};
pub(crate) use launch::Origin;
pub use manager::OperatorManager;
use parking_lot::Mutex;
pub(crate) use periodic::SCHEDULE;
use tokio::{sync::broadcast::error::RecvError, task::JoinSet};
use tokio_util::sync::CancellationToken;

use crate::{
    Error, Services,
    wire::{Frame, ProjectState},
};

/// Plans, launches, cancels and streams one project's operations.
pub struct ProjectOperator {
    name: String,
    services: Services,
    live: Mutex<live::Live>,
    /// Held while `live` is brought up to date, so that an older reading never lands on a newer one.
    syncing: tokio::sync::Mutex<()>,
    /// Edits to the blueprint take turns.
    editing: tokio::sync::Mutex<()>,
    edit_history: Mutex<edits::EditHistory>,
    /// The task that follows the backends. Watchers keep it alive.
    follower: Mutex<Weak<JoinSet<()>>>,
    /// The manager does not drop it before this.
    kept_until: Mutex<Instant>,
    /// The manager is shutting down.
    closing: CancellationToken,
    deleted: CancellationToken,
}

impl ProjectOperator {
    fn new(name: &str, services: Services, closing: CancellationToken) -> ProjectOperator {
        ProjectOperator {
            name: name.to_owned(),
            services,
            live: Mutex::default(),
            syncing: Default::default(),
            editing: Default::default(),
            edit_history: Mutex::default(),
            follower: Mutex::default(),
            kept_until: Mutex::new(Instant::now()),
            closing,
            deleted: CancellationToken::new(),
        }
    }

    fn keep_until(&self, moment: Instant) {
        let mut kept_until = self.kept_until.lock();
        *kept_until = moment.max(*kept_until);
    }

    pub async fn state(&self) -> Result<ProjectState, Error> {
        self.sync().await?;
        Ok(self.live.lock().board.state())
    }

    /// A snapshot, then events. One who falls behind gets a new snapshot. Ends when the project is deleted.
    pub async fn watch(self: &Arc<Self>) -> Result<BoxStream<'static, Arc<Frame>>, Error> {
        let follower = self.follow();
        self.sync().await?;
        let (snapshot, mut frames) = self.live.lock().board.subscribe();
        let operator = self.clone();
        let stream = async_stream::stream! {
            let _follower = follower;
            yield snapshot;
            loop {
                match frames.recv().await {
                    Ok(frame) => yield frame,
                    Err(RecvError::Lagged(_)) => {
                        let snapshot;
                        (snapshot, frames) = operator.live.lock().board.subscribe();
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
        /// Certificates come due by the clock alone.
        const TICK: Duration = Duration::from_secs(30);
        const RETRY: Duration = Duration::from_secs(2);
        const LONGEST_REST: Duration = Duration::from_secs(2);
        let mut follower = self.follower.lock();
        if let Some(task) = follower.upgrade() {
            return task;
        }
        let Services { library, projects, state, secrets, shared, .. } = &self.services;
        let pulses = state.watch(&self.name).map(drop).boxed();
        let changes = [library.watch(), projects.watch(&self.name), secrets.watch(&self.name), pulses];
        let changes = changes.into_iter().chain(shared.iter().map(|shared| shared.scene_changes(&self.name)));
        let mut changes = futures::stream::select_all(changes).ready_chunks(1024);
        let operator = self.clone();
        let mut tasks = JoinSet::from_iter([self.clone().attend()]);
        tasks.spawn(async move {
            let mut tick = TICK;
            while !matches!(tokio::time::timeout(tick, changes.next()).await, Ok(None)) {
                let started = Instant::now();
                let synced = operator.sync().await;
                if let Err(error) = &synced {
                    tracing::warn!(project = operator.name, "its state cannot be brought up to date: {error}");
                }
                tick = if synced.is_ok() { TICK } else { RETRY };
                // Each commit of another process means reading all records again, so let them gather.
                if operator.live.lock().follows_other() {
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
    use crate::{Settings, wire::Event};

    #[tokio::test]
    async fn an_operator_is_released_only_once_nobody_has_used_it_for_a_while() {
        let folder = tempfile::tempdir().unwrap();
        let manager =
            OperatorManager::new(Services::new(&Settings::from_variables(folder.path(), []).unwrap()).await.unwrap());
        manager.create_project("p").await.unwrap();
        let operator = manager.project("p").await.unwrap();
        let blueprint = Arc::downgrade(&manager.services().projects.blueprint("p").await.unwrap());
        let (weak, frames) = (Arc::downgrade(&operator), operator.watch().await.unwrap());
        drop(operator);
        let later = |minutes| Instant::now() + Duration::from_mins(minutes);
        manager.release_idle(later(1));
        drop(frames);
        while weak.strong_count() > 1 {
            tokio::task::yield_now().await;
        }
        manager.release_idle(later(1));
        assert_eq!(weak.strong_count(), 1);
        manager.release_idle(later(2));
        assert_eq!((weak.strong_count(), blueprint.strong_count()), (0, 0));
        assert!(manager.project("p").await.unwrap().state().await.unwrap().instances.is_empty());

        manager.census("p").await.unwrap();
        manager.release_idle(later(2));
        assert_eq!(manager.operators.lock().len(), 1, "the next scrape would have to read it again");
        manager.release_idle(later(11));
        assert_eq!(manager.operators.lock().len(), 0);
    }

    #[tokio::test]
    async fn a_watcher_that_falls_behind_gets_a_new_snapshot_and_goes_on_from_it() {
        let folder = tempfile::tempdir().unwrap();
        let manager =
            OperatorManager::new(Services::new(&Settings::from_variables(folder.path(), []).unwrap()).await.unwrap());
        manager.create_project("p").await.unwrap();
        let operator = manager.project("p").await.unwrap();
        let mut frames = operator.watch().await.unwrap();
        let send_frame = || {
            let board = &operator.live.lock().board;
            board.tell(Event::Library);
            board.subscribe();
        };
        assert!(matches!(*frames.next().await.unwrap(), Frame::Snapshot { seq: 0, .. }));

        (0..1000).for_each(|_| send_frame());
        assert!(matches!(*frames.next().await.unwrap(), Frame::Snapshot { seq: 1000, .. }));
        send_frame();
        assert!(matches!(*frames.next().await.unwrap(), Frame::Events { seq: 1001, .. }));
    }
}
