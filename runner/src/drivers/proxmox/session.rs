//! One resource's dealings with its cluster: requests, tasks and waits.

use std::{sync::Arc, time::Duration};

use reqwest::Method;
use serde_json::Value as Json;
use tokio::time::{Instant, sleep};
use wirebay_library::Map;

use super::{
    access::Access,
    api::{Cause, Fault, Outcome, encoded},
    cluster::{Cluster, Clusters, Listing, Run, Turn},
    config::{items, plain},
};
use crate::{
    Context, Occasion,
    drivers::common::settings::{Settings, spell_duration},
};

pub(super) const DEFAULT_TIMEOUT: &str = "15m";
/// A task that is given the timeout as its own needs a moment more to say how it ended.
const TASK_MARGIN: Duration = Duration::from_secs(15);
/// How many polls of a task in a row may go unanswered.
const MISSED_POLLS: u32 = 5;
/// Of a failed task's log. Its exit status often says no more than that it failed.
const QUOTED_LINES: usize = 5;

pub(super) struct Session<'a> {
    pub cx: &'a Context<'a>,
    pub access: Access,
    pub cluster: Arc<Cluster>,
    pub run: Arc<Run>,
    /// For each wait.
    pub timeout: Duration,
}

/// A bounded wait, which polls less often as it goes on.
pub(super) struct Wait<'a> {
    cx: &'a Context<'a>,
    since: Instant,
    limit: Duration,
    /// A write in flight is seen through the first cancel.
    is_write: bool,
    told: String,
}

impl Wait<'_> {
    pub(super) fn elapsed(&self) -> Duration {
        self.since.elapsed()
    }

    /// Pauses before the next look. `what` completes "waiting for …".
    pub(super) async fn pause(&mut self, what: &str) -> Outcome<()> {
        if self.elapsed() >= self.limit {
            return Err(Fault::refused(format!("gave up after {} of waiting for {what}", spell_duration(self.limit))));
        }
        if self.told != what {
            (self.cx.status)(&format!("waiting for {what}"));
            what.clone_into(&mut self.told);
        }
        let cancelled =
            async { if self.is_write { self.cx.cancel.killed().await } else { self.cx.cancel.requested().await } };
        tokio::select! {
            () = sleep((self.elapsed() / 4).clamp(Duration::from_millis(20), Duration::from_secs(2))) => Ok(()),
            () = cancelled => Err(Fault::new(Cause::Cancelled, "cancelled")),
        }
    }
}

impl<'a> Session<'a> {
    pub(super) async fn open(clusters: &Clusters, cx: &'a Context<'a>, settings: &Map) -> Outcome<Session<'a>> {
        let access = Access::of(settings.value("cluster"))?;
        let cluster = clusters.get(cx.environment, &access).await?;
        let timeout = settings.duration("timeout").unwrap_or(Duration::from_mins(15));
        Ok(Session { cx, access, run: cluster.run(cx.run), cluster, timeout })
    }

    pub(super) fn wait(&self) -> Wait<'a> {
        Wait { cx: self.cx, since: Instant::now(), limit: self.timeout, is_write: false, told: String::new() }
    }

    pub(super) async fn get(&self, path: &str) -> Outcome<Json> {
        self.cluster.api.get(path).await
    }

    /// A plan or a refresh lists the cluster once. What may lead to a write lists it anew.
    pub(super) async fn listing(&self) -> Outcome<Arc<Listing>> {
        match self.cx.occasion {
            Occasion::Apply => self.cluster.list().await,
            _ => self.run.listing.get_or_init(|| self.cluster.list()).await.clone(),
        }
    }

    pub(super) async fn heavy_turn(&self) -> Outcome<Turn<'_>> {
        let limit = self.access.heavy_tasks;
        (self.cx.status)(&format!("waiting for its turn: the cluster runs {limit} heavy tasks at once"));
        tokio::select! {
            turn = self.cluster.turn(limit) => Ok(turn),
            () = self.cx.cancel.requested() => Err(Fault::new(Cause::Cancelled, "cancelled")),
        }
    }

    /// Sends a write once. Returns its task, if it starts one.
    pub(super) async fn send(&self, method: Method, path: &str, body: &Json) -> Outcome<Option<String>> {
        tokio::select! {
            biased;
            () = self.cx.cancel.killed() => Err(Fault::new(Cause::Cancelled, "cancelled")),
            data = self.cluster.api.send(method, path, body) => Ok(plain(&data?).filter(|it| it.starts_with("UPID:"))),
        }
    }

    /// Sends a write and sees its task through, again for as long as a lock is in its way. `what` names it: "the start".
    pub(super) async fn perform(&self, what: &str, method: Method, path: &str, body: &Json) -> Outcome<()> {
        let mut wait = self.wait();
        loop {
            let done = match self.send(method.clone(), path, body).await {
                Ok(Some(task)) => self.finish(what, &task).await,
                sent => sent.map(drop),
            };
            match done {
                Err(fault) if fault.is_busy() => wait.pause(&format!("a lock ({})", fault.text)).await?,
                done => return done,
            }
        }
    }

    /// Waits for a task to succeed. Its warnings go to the log.
    pub(super) async fn finish(&self, what: &str, task: &str) -> Outcome<()> {
        let status = self.ending(what, task).await?;
        if status == "OK" {
            return Ok(());
        }
        let log = self.get(&format!("{}/log?limit=0", task_path(task))).await.unwrap_or_default();
        let lines = items(&log).iter().filter_map(|line| line["t"].as_str()).map(str::trim);
        let fault = match status.as_str() {
            warned if warned.starts_with("WARNINGS") => {
                lines.filter(|line| line.starts_with("WARN")).for_each(|line| self.cx.log.line(line));
                return Ok(());
            }
            "unexpected status" => Fault::new(Cause::Lost, format!("{what} ended with no result; see {task}")),
            error => Fault::refused(format!("{what} failed: {}", error.trim())),
        };
        let lines: Vec<_> =
            lines.filter(|it| !["", "no content"].contains(it) && !it.starts_with("TASK ERROR")).collect();
        Err(Fault { log: lines[lines.len().saturating_sub(QUOTED_LINES)..].join(" | "), ..fault })
    }

    /// Waits for a task to end, and returns its exit status.
    async fn ending(&self, what: &str, task: &str) -> Outcome<String> {
        let mut wait = Wait { is_write: true, limit: self.timeout + TASK_MARGIN, ..self.wait() };
        let mut missed = 0;
        loop {
            match self.get(&format!("{}/status", task_path(task))).await {
                Ok(status) if status["status"] == "stopped" => {
                    return Ok(plain(&status["exitstatus"]).unwrap_or_else(|| "unexpected status".to_owned()));
                }
                Ok(_) => missed = 0,
                Err(fault) if fault.says(&["no such task"]) => return Ok("unexpected status".to_owned()),
                Err(fault) if missed < MISSED_POLLS && fault.cause != Cause::Denied => missed += 1,
                Err(fault) => return Err(fault),
            }
            wait.pause(what).await?;
        }
    }

    /// Waits for a write whose reply was lost: for `task`, or else for all that our token has running on the node,
    /// about the guest `about` if there is one.
    pub(super) async fn settle(&self, node: &str, about: Option<u64>, task: Option<&str>) -> Outcome<()> {
        const WHAT: &str = "a task that was started earlier";
        if let Some(task) = task {
            return self.ending(WHAT, task).await.map(drop);
        }
        let about = about.map(|vmid| format!("&vmid={vmid}")).unwrap_or_default();
        let active = self.get(&format!("/nodes/{node}/tasks?source=active&limit=1000{about}")).await?;
        let tasks = items(&active).iter().filter_map(|task| task["upid"].as_str());
        let ours: Vec<_> = tasks.filter(|task| task.ends_with(&format!(":{}:", self.access.token_id))).collect();
        for task in ours {
            self.ending(WHAT, task).await?;
        }
        Ok(())
    }
}

/// A task is polled on the node that it names.
fn task_path(task: &str) -> String {
    format!("/nodes/{}/tasks/{}", encoded(task.split(':').nth(1).unwrap_or_default()), encoded(task))
}
