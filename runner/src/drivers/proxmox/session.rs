//! One resource's use of its cluster: requests, tasks and waits.

use std::{sync::Arc, time::Duration};

use reqwest::Method;
use serde_json::Value as Json;
use tokio::time::{Instant, sleep};
use wirebay_library::Map;

use super::{
    access::ClusterAccess,
    api::{ApiError, ApiResult, Cause, encoded},
    cluster::{Cluster, Clusters, HeavyTaskPermit, Listing, RunCache},
    config::{items, scalar_text},
};
use crate::{
    CallPurpose, Context,
    drivers::common::settings::{Settings, spell_duration},
};

pub(super) const DEFAULT_TIMEOUT: &str = "15m";
/// A task that is given the same timeout needs a moment more to report how it ended.
const TASK_MARGIN: Duration = Duration::from_secs(15);
/// How many polls of a task in a row may go unanswered.
const MAX_MISSED_POLLS: u32 = 5;
/// How many lines of a failed task's log to quote. Its exit status often says no more than that it failed.
const QUOTED_LINES: usize = 5;

pub(super) struct Session<'a> {
    pub cx: &'a Context<'a>,
    pub access: ClusterAccess,
    pub cluster: Arc<Cluster>,
    pub cache: Arc<RunCache>,
    /// Applies to each wait separately.
    pub timeout: Duration,
}

/// Paces a polling loop, with backoff and a timeout.
pub(super) struct Poller<'a> {
    cx: &'a Context<'a>,
    since: Instant,
    limit: Duration,
    /// A wait for a write in flight ends only at the second cancel.
    is_write: bool,
    last_status: String,
}

impl Poller<'_> {
    pub(super) fn elapsed(&self) -> Duration {
        self.since.elapsed()
    }

    /// Sleeps before the next poll. `what` completes "waiting for …".
    pub(super) async fn pause(&mut self, what: &str) -> ApiResult<()> {
        if self.elapsed() >= self.limit {
            return Err(ApiError::refused(format!(
                "gave up after {} of waiting for {what}",
                spell_duration(self.limit)
            )));
        }
        if self.last_status != what {
            (self.cx.status)(&format!("waiting for {what}"));
            what.clone_into(&mut self.last_status);
        }
        let cancelled =
            async { if self.is_write { self.cx.cancel.killed().await } else { self.cx.cancel.requested().await } };
        tokio::select! {
            () = sleep((self.elapsed() / 4).clamp(Duration::from_millis(20), Duration::from_secs(2))) => Ok(()),
            () = cancelled => Err(ApiError::new(Cause::Cancelled, "cancelled")),
        }
    }
}

impl<'a> Session<'a> {
    pub(super) async fn open(clusters: &Clusters, cx: &'a Context<'a>, settings: &Map) -> ApiResult<Session<'a>> {
        let access = ClusterAccess::of(settings.value("cluster"))?;
        let cluster = clusters.get(cx.environment, &access).await?;
        let timeout = settings.duration("timeout").unwrap_or(Duration::from_mins(15));
        Ok(Session { cx, access, cache: cluster.run_cache(cx.run), cluster, timeout })
    }

    pub(super) fn wait(&self) -> Poller<'a> {
        Poller { cx: self.cx, since: Instant::now(), limit: self.timeout, is_write: false, last_status: String::new() }
    }

    pub(super) async fn get(&self, path: &str) -> ApiResult<Json> {
        self.cluster.api.get(path).await
    }

    /// A plan or a refresh uses the cached listing. An apply lists the cluster each time, since it may write.
    pub(super) async fn listing(&self) -> ApiResult<Arc<Listing>> {
        match self.cx.purpose {
            CallPurpose::Apply => self.cluster.list().await,
            _ => self.cache.listing.get_or_init(|| self.cluster.list()).await.clone(),
        }
    }

    pub(super) async fn heavy_task_permit(&self) -> ApiResult<HeavyTaskPermit<'_>> {
        let limit = self.access.heavy_tasks;
        (self.cx.status)(&format!("waiting for its turn: the cluster runs {limit} heavy tasks at once"));
        tokio::select! {
            turn = self.cluster.acquire_permit(limit) => Ok(turn),
            () = self.cx.cancel.requested() => Err(ApiError::new(Cause::Cancelled, "cancelled")),
        }
    }

    /// Sends a write once. Returns its task, if it starts one.
    pub(super) async fn send(&self, method: Method, path: &str, body: &Json) -> ApiResult<Option<String>> {
        tokio::select! {
            biased;
            () = self.cx.cancel.killed() => Err(ApiError::new(Cause::Cancelled, "cancelled")),
            data = self.cluster.api.send(method, path, body) => Ok(scalar_text(&data?).filter(|it| it.starts_with("UPID:"))),
        }
    }

    /// Sends a write and waits for its task, retrying while a lock is in the way. `what` names it, as in "the start".
    pub(super) async fn run_task(&self, what: &str, method: Method, path: &str, body: &Json) -> ApiResult<()> {
        let mut wait = self.wait();
        loop {
            let done = match self.send(method.clone(), path, body).await {
                Ok(Some(task)) => self.await_success(what, &task).await,
                sent => sent.map(drop),
            };
            match done {
                Err(error) if error.is_busy() => wait.pause(&format!("a lock ({})", error.text)).await?,
                done => return done,
            }
        }
    }

    /// Waits for a task to succeed. Its warnings go to the log.
    pub(super) async fn await_success(&self, what: &str, task: &str) -> ApiResult<()> {
        let status = self.await_exit_status(what, task).await?;
        if status == "OK" {
            return Ok(());
        }
        let log = self.get(&format!("{}/log?limit=0", task_path(task))).await.unwrap_or_default();
        let lines = items(&log).iter().filter_map(|line| line["t"].as_str()).map(str::trim);
        let error = match status.as_str() {
            warned if warned.starts_with("WARNINGS") => {
                lines.filter(|line| line.starts_with("WARN")).for_each(|line| self.cx.log.line(line));
                return Ok(());
            }
            "unexpected status" => ApiError::new(Cause::TaskLost, format!("{what} ended with no result; see {task}")),
            error => ApiError::refused(format!("{what} failed: {}", error.trim())),
        };
        let lines: Vec<_> =
            lines.filter(|it| !["", "no content"].contains(it) && !it.starts_with("TASK ERROR")).collect();
        Err(ApiError { log: lines[lines.len().saturating_sub(QUOTED_LINES)..].join(" | "), ..error })
    }

    /// Waits for a task to end, and returns its exit status.
    async fn await_exit_status(&self, what: &str, task: &str) -> ApiResult<String> {
        let mut wait = Poller { is_write: true, limit: self.timeout + TASK_MARGIN, ..self.wait() };
        let mut missed = 0;
        loop {
            match self.get(&format!("{}/status", task_path(task))).await {
                Ok(status) if status["status"] == "stopped" => {
                    return Ok(scalar_text(&status["exitstatus"]).unwrap_or_else(|| "unexpected status".to_owned()));
                }
                Ok(_) => missed = 0,
                Err(error) if error.mentions(&["no such task"]) => return Ok("unexpected status".to_owned()),
                Err(error) if missed < MAX_MISSED_POLLS && error.cause != Cause::Denied => missed += 1,
                Err(error) => return Err(error),
            }
            wait.pause(what).await?;
        }
    }

    /// Waits for a write whose reply was lost: for `task`, or else for all of our token's active tasks on the node,
    /// narrowed to `task_vmid` if that is given.
    pub(super) async fn await_earlier_tasks(
        &self,
        node: &str,
        task_vmid: Option<u64>,
        task: Option<&str>,
    ) -> ApiResult<()> {
        const WHAT: &str = "a task that was started earlier";
        if let Some(task) = task {
            return self.await_exit_status(WHAT, task).await.map(drop);
        }
        let task_vmid = task_vmid.map(|vmid| format!("&vmid={vmid}")).unwrap_or_default();
        let active = self.get(&format!("/nodes/{node}/tasks?source=active&limit=1000{task_vmid}")).await?;
        let tasks = items(&active).iter().filter_map(|task| task["upid"].as_str());
        let ours: Vec<_> = tasks.filter(|task| task.ends_with(&format!(":{}:", self.access.token_id))).collect();
        for task in ours {
            self.await_exit_status(WHAT, task).await?;
        }
        Ok(())
    }
}

/// A task is polled on the node that it names.
fn task_path(task: &str) -> String {
    format!("/nodes/{}/tasks/{}", encoded(task.split(':').nth(1).unwrap_or_default()), encoded(task))
}
