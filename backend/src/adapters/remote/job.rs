//! One job on a remote runner, as the server sees it through any number of connections.

use std::{sync::Arc, time::Duration};

use futures::{FutureExt, StreamExt, future::BoxFuture, stream::FuturesUnordered};
use tokio::{
    sync::mpsc::{UnboundedReceiver, unbounded_channel},
    time::{Instant, sleep_until},
};
use wirebay_runner::{
    Cancel, End, Entry, Host, Job, Mode, PluginSource, Progress, ProviderError, RemoteJob, Report, RunKind, Task,
};

use super::{
    hub::{Hub, JobEvent, Link},
    protocol::{Answer, JobMessage, JobRef, ServerMessage, encode},
};
use crate::{Error, ErrorCode};

/// How long a runner may be away before a job that has no write in flight fails.
const GRACE: Duration = Duration::from_secs(5);

/// Messages that need no answer are acknowledged in batches of this many.
const BATCH: u64 = 64;

struct JobTracker {
    remote_job: RemoteJob,
    kind: RunKind,
    applies: bool,
    host: Arc<dyn Host>,
    start: String,
    /// The connection, or the time since which the runner has been disconnected.
    link: Result<Link, Instant>,
    heard: u64,
    /// The numbers of the last journal entry, and of the last sync that succeeded.
    last_entry: u64,
    last_synced: u64,
    /// The runner has been told that an intent is durable.
    may_write: bool,
    stage: u32,
    killed_at: Option<Instant>,
    calls: FuturesUnordered<BoxFuture<'static, (u64, Answer)>>,
    /// Every answer sent so far, since any may have been lost when a connection broke.
    answers: Vec<String>,
    message: Option<String>,
}

pub(super) async fn run(
    hub: Arc<Hub>,
    remote_job: RemoteJob,
    job: Job,
    host: Arc<dyn Host>,
    cancel: Cancel,
) -> Result<Report, Error> {
    if let Task::Update { recipe, .. } = &job.task {
        for provider in recipe.definition.providers.values() {
            let pinned = hub.store.pin(&provider.plugin, provider.version.as_deref());
            tokio::select! {
                pinned = pinned => pinned.map(drop).map_err(|cause| Error::new(ErrorCode::Unavailable, cause))?,
                () = cancel.requested() => return Ok(Report { end: End::Cancelled, ..Report::default() }),
            }
        }
    }
    let (kind, RemoteJob { runner, id, .. }) = (job.task.kind(), remote_job.clone());
    let ticket = JobRef { id: id.clone(), project: job.owner_scope.project.clone() };
    let mut progression = JobTracker {
        remote_job,
        kind,
        applies: job.mode == Mode::Apply && kind != RunKind::Refresh,
        host,
        start: encode(&ServerMessage::Start { id: id.clone(), job: Box::new(job), pins: hub.store.pins()? }),
        link: Err(Instant::now()),
        heard: 0,
        last_entry: 0,
        last_synced: 0,
        may_write: false,
        stage: 0,
        killed_at: None,
        calls: FuturesUnordered::new(),
        answers: Vec::new(),
        message: None,
    };
    let (sender, events) = unbounded_channel();
    hub.enter(&runner, ticket.clone(), sender);
    let ended = progression.follow(events, &cancel).await;
    // The runner has the only other copy of the results.
    if ended.is_some()
        && progression.may_write
        && progression.last_entry > progression.last_synced
        && let Err(error) = progression.host.sync().await
    {
        hub.leave(&runner, &id, &ServerMessage::Settle(ticket));
        return Err(Error::new(ErrorCode::Unavailable, error.to_string()));
    }
    hub.leave(
        &runner,
        &id,
        &if ended.is_some() { ServerMessage::Forget { id: id.clone() } } else { ServerMessage::Settle(ticket) },
    );
    let ended = ended.unwrap_or_else(|| match (progression.may_write, cancel.is_requested()) {
        (true, _) => Err(format!("the runner `{runner}` went out of touch while it was writing")),
        (false, true) => Ok(Report { end: End::Cancelled, ..Report::default() }),
        (false, false) => Err(format!("the runner `{runner}` is not connected; start `wirebay runner` with its token")),
    });
    ended.map_err(|cause| Error::new(ErrorCode::Unavailable, cause))
}

type Ended = Result<Report, String>;

impl JobTracker {
    /// `None` if the runner's end is not waited for.
    async fn follow(&mut self, mut events: UnboundedReceiver<JobEvent>, cancel: &Cancel) -> Option<Ended> {
        loop {
            let deadline = self.deadline();
            tokio::select! {
                biased;
                () = cancel.requested(), if self.stage == 0 => self.cancel(1),
                () = cancel.killed(), if self.stage == 1 => self.cancel(2),
                Some((number, answer)) = self.calls.next() => self.answer(number, answer),
                events = events.recv() => match events? {
                    JobEvent::Connected { link, knows_job: false } if self.heard > 0 => {
                        if !self.may_write || link.lost.contains(&self.remote_job.id) {
                            return Some(self.lost().await);
                        }
                        self.link = Err(Instant::now());
                        let runner = &self.remote_job.runner;
                        let waiting = format!("waiting for the runner `{runner}`, whose name another has taken");
                        self.host.progress(Progress::Message(Some(waiting)));
                    }
                    JobEvent::Connected { link, knows_job } => self.resume(link, knows_job),
                    JobEvent::Away(since) => {
                        self.link = Err(since);
                        let waiting = format!("waiting for the runner `{}` to connect", self.remote_job.runner);
                        self.host.progress(Progress::Message(Some(waiting)));
                    }
                    JobEvent::Message(number, said) => {
                        if let Some(ended) = self.hear(number, *said) {
                            return Some(ended);
                        }
                    }
                },
                () = sleep_until(deadline.unwrap_or_else(Instant::now)), if deadline.is_some() => return None,
            }
        }
    }

    /// Only a cancel ends the wait for a runner that may be writing.
    fn deadline(&self) -> Option<Instant> {
        match (&self.link, self.killed_at) {
            (Ok(_), killed) => killed.map(|at| at + GRACE),
            (Err(_), Some(killed)) => Some(killed),
            (Err(_), None) if self.may_write && self.stage == 0 => None,
            (Err(since), None) => Some(*since + GRACE),
        }
    }

    fn send(&self, text: String) {
        if let Ok(link) = &self.link {
            _ = link.sender.send(text);
        }
    }

    fn cancel(&mut self, stage: u32) {
        (self.stage, self.killed_at) = (stage, (stage == 2).then(Instant::now));
        self.send(encode(&ServerMessage::Cancel { id: self.remote_job.id.clone(), stage }));
    }

    fn answer(&mut self, number: u64, answer: Answer) {
        if matches!(answer, Answer::Synced(Ok(()))) {
            (self.may_write, self.last_synced) = (self.applies, self.last_synced.max(number));
        }
        let text = encode(&ServerMessage::Answer { id: self.remote_job.id.clone(), number, answer });
        self.send(text.clone());
        self.answers.push(text);
    }

    fn resume(&mut self, link: Link, knows_job: bool) {
        self.link = Ok(link);
        self.host.progress(Progress::Message(self.message.clone()));
        if !knows_job {
            self.send(self.start.clone());
        }
        if self.stage > 0 {
            self.send(encode(&ServerMessage::Cancel { id: self.remote_job.id.clone(), stage: self.stage }));
        }
        self.answers.iter().for_each(|answer| self.send(answer.clone()));
    }

    /// The runner is back and knows nothing of the job, so whatever it was writing is simply in doubt.
    async fn lost(&mut self) -> Ended {
        let error = format!("the runner `{}` was restarted before it finished; run it again", self.remote_job.runner);
        self.host.append(Entry::Failed { run: self.kind, error: error.clone(), obstacles: Default::default() });
        self.host.sync().await.map_err(|error| error.to_string())?;
        Ok(Report { end: End::Failed(error), ..Report::default() })
    }

    fn hear(&mut self, number: u64, said: JobMessage) -> Option<Ended> {
        if number != self.heard + 1 {
            return None;
        }
        self.heard = number;
        if number.is_multiple_of(BATCH) {
            self.send(encode(&ServerMessage::Heard { id: self.remote_job.id.clone(), number }));
        }
        match said {
            JobMessage::Entry(entry) => {
                self.last_entry = number;
                self.host.append(entry);
            }
            JobMessage::Log(line) => self.host.log(line),
            JobMessage::Progress(progress) => {
                if let Progress::Message(message) = &progress {
                    self.message.clone_from(message);
                }
                self.host.progress(progress);
            }
            JobMessage::Sync => self.call(number, |host| async move { Answer::Synced(host.sync().await) }),
            JobMessage::Claim(resource, identity) => {
                self.call(number, |host| async move { Answer::Claimed(host.claim(&resource, &identity).await) });
            }
            JobMessage::RequireUnshared(names) => {
                self.call(number, |host| async move { Answer::Unshared(host.require_unshared(&names).await) });
            }
            JobMessage::Holder(mark) => {
                self.call(number, |host| async move { Answer::Holder(host.holder(&mark).await) });
            }
            JobMessage::IsLeaving(wanted, id) => {
                self.call(number, |host| async move { Answer::Leaving(host.is_leaving(&wanted, &id).await) });
            }
            JobMessage::Reserve(reservation) => {
                self.call(number, |host| async move { Answer::Reserved(host.reserve(*reservation).await) });
            }
            JobMessage::Unreserve(slot, lost) => self.host.unreserve(slot, lost),
            JobMessage::Ask(prompt) => self.call(number, |host| async move {
                match host.ask(*prompt).await {
                    Ok(value) => Answer::Given(value),
                    Err(ProviderError::Cancelled) => Answer::Cancelled,
                    Err(error) => Answer::Failed(error.to_string()),
                }
            }),
            JobMessage::End(ended) => return Some(*ended),
        }
        None
    }

    fn call<F>(&self, number: u64, call: impl FnOnce(Arc<dyn Host>) -> F)
    where
        F: Future<Output = Answer> + Send + 'static,
    {
        self.calls.push(call(self.host.clone()).map(move |answer| (number, answer)).boxed());
    }
}
