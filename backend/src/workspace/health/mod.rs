//! A server's health checks. One server at a time makes them all, and the others read its results from state.

mod checker;

use std::{collections::HashMap, sync::Arc, time::Duration};

use tokio::{
    sync::Notify,
    task::JoinSet,
    time::{Instant, sleep, timeout},
};
use wirebay_library::Digest;

use self::checker::ProjectChecker;
use crate::{Error, OperatorManager};

const DUTY: &str = "health";
/// How long after a server's death another takes its checks over, at the latest.
const TERM: Duration = Duration::from_secs(15);
const RENEW_EVERY: Duration = Duration::from_secs(2);
/// How often the projects are asked whether they have changed: once a second, and less often where there are many.
const SHORTEST_ROUND: Duration = Duration::from_secs(1);
const LONGEST_ROUND: Duration = Duration::from_secs(30);
const ROUND_PER_PROJECT: Duration = Duration::from_millis(50);

pub(super) async fn check_health(manager: OperatorManager) {
    let mut checks = None;
    while !manager.is_closing() {
        if timeout(TERM / 2, claim_duty(&manager)).await.is_ok_and(|claimed| claimed.unwrap_or(false)) {
            checks.get_or_insert_with(|| JoinSet::from_iter([follow_projects(manager.clone())]));
        } else {
            checks = None;
        }
        sleep(RENEW_EVERY).await;
    }
}

/// A server whose secrets are locked leaves the checks to one that can make them.
async fn claim_duty(manager: &OperatorManager) -> Result<bool, Error> {
    let services = manager.services();
    match services.secrets.is_locked().await {
        true => services.monitor_store.release(DUTY).await.map(|()| false),
        false => services.monitor_store.claim(DUTY, TERM).await,
    }
}

#[derive(Default)]
struct FollowedProject {
    /// The revisions of its state and of the library when it was last read.
    read_at: Option<(u64, Digest)>,
    /// Its checker, for as long as it has something to check. Other projects are not kept in memory.
    checker: JoinSet<()>,
    changed: Arc<Notify>,
    /// The same failure is not logged in every round.
    is_unreadable: bool,
}

async fn follow_projects(manager: OperatorManager) {
    let (services, mut followed) = (manager.services(), HashMap::<String, FollowedProject>::new());
    loop {
        let started = Instant::now();
        let Ok(library) = services.library.load().await else {
            // It may be a git repository that refuses the login, which must not be tried every second.
            sleep(LONGEST_ROUND).await;
            continue;
        };
        if let Ok(projects) = services.state.projects().await {
            followed.retain(|name, _| projects.contains(name));
            for name in projects {
                let project = followed.entry(name.clone()).or_default();
                let outcome = project.catch_up(&manager, &name, &library.revision).await;
                if let (Err(error), false) = (&outcome, std::mem::replace(&mut project.is_unreadable, outcome.is_err()))
                {
                    tracing::warn!(project = name, "its health is not checked until it can be read: {error}");
                }
            }
        }
        let round = ROUND_PER_PROJECT.saturating_mul(followed.len().try_into().unwrap_or(u32::MAX));
        // While another process commits to a large project, each round reads all its records again.
        sleep(round.max(started.elapsed() * 4).clamp(SHORTEST_ROUND, LONGEST_ROUND)).await;
    }
}

impl FollowedProject {
    async fn catch_up(&mut self, manager: &OperatorManager, name: &str, library: &Digest) -> Result<(), Error> {
        let revisions = Some((manager.services().state.version(name).await?.revision, library.clone()));
        // A checker that has just ended may have missed the last change.
        if self.checker.try_join_next().is_none() && self.read_at == revisions {
            return Ok(());
        }
        self.read_at = None;
        if self.checker.is_empty() {
            let mut checker = ProjectChecker::open(manager, name).await?;
            checker.catch_up().await?;
            if checker.has_units() {
                self.checker.spawn(checker.run(self.changed.clone()));
            }
        } else {
            self.changed.notify_one();
        }
        self.read_at = revisions;
        Ok(())
    }
}
