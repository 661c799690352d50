//! The runner's side: it takes jobs from its servers, and keeps each until a server has its results.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
    time::Duration,
};
use wirebay_runner::random_text;

use tokio::{
    sync::{mpsc::UnboundedSender, watch},
    task::JoinSet,
    time::{Instant, interval_at},
};
use wirebay_runner::{End, Job, Mode, Report};

use super::{
    protocol::{Hello, JobMessage, JobRef, PROTOCOL, RunnerMessage, ServerMessage, decode, encode},
    receipts::Receipts,
    task::Task,
    terminals::RunningTerminals,
};
use crate::{
    adapters::{local_runner::LocalRunner, postgres::Roster, registry::Store},
    ports::{remote::Pipe, runner::RunnerBackend},
};

/// A connection is dead after this many pings with no message from the server.
const MAX_MISSED_PINGS: u32 = 3;

pub(crate) struct Agent {
    runner: Arc<LocalRunner>,
    store: Arc<Store>,
    receipts: Arc<Receipts>,
    session: String,
    ping_every: Duration,
    tasks: watch::Sender<HashMap<String, Arc<Task>>>,
    servers: watch::Sender<BTreeSet<String>>,
    /// How often the runner itself has been cancelled.
    stage: AtomicU32,
}

impl Agent {
    /// Stands for whichever server answers at the URL. It is the only one, or it lists all the others.
    pub(crate) const ENTRY_SERVER: &str = "";

    /// `folder` is for its receipts.
    pub(crate) fn new(runner: LocalRunner, store: Arc<Store>, folder: PathBuf, ping_every: Duration) -> Agent {
        let (session, tasks) = (random_text(43), watch::Sender::default());
        let servers = watch::Sender::new(BTreeSet::from([Agent::ENTRY_SERVER.to_owned()]));
        let receipts = Arc::new(Receipts::open(folder));
        Agent {
            runner: Arc::new(runner),
            store,
            receipts,
            session,
            ping_every,
            tasks,
            servers,
            stage: AtomicU32::new(0),
        }
    }

    /// The servers to keep a connection to.
    pub(crate) fn servers(&self) -> watch::Receiver<BTreeSet<String>> {
        self.servers.subscribe()
    }

    /// Returns the jobs whose servers are gone.
    fn follow(&self, roster: &Roster) -> Vec<JobRef> {
        self.servers.send_modify(|servers| {
            servers.retain(|server| server == Agent::ENTRY_SERVER || !roster.has_lost(server));
            servers.extend(roster.live.iter().cloned());
        });
        self.tasks_where(|task| roster.has_lost(&task.server)).iter().map(|task| task.ticket.clone()).collect()
    }

    /// Cancels every job, and those still to come. A second call kills their writes.
    pub(crate) fn cancel(&self) {
        let stage = self.stage.fetch_add(1, Ordering::SeqCst) + 1;
        self.tasks.borrow().values().for_each(|task| task.cancel.raise_to(stage));
    }

    /// Ends when the servers have all results.
    pub(crate) async fn delivered(&self) {
        _ = self.tasks.subscribe().wait_for(HashMap::is_empty).await;
    }

    /// Waits until the jobs that are running now have ended.
    pub(crate) async fn idle(&self) {
        for task in self.tasks_where(|_| true) {
            task.ended.cancelled().await;
        }
    }

    fn tasks_where(&self, wanted: impl Fn(&Task) -> bool) -> Vec<Arc<Task>> {
        self.tasks.borrow().values().filter(|task| wanted(task)).cloned().collect()
    }

    fn task(&self, id: &str) -> Option<Arc<Task>> {
        self.tasks.borrow().get(id).cloned()
    }

    /// Serves one connection to a server, and says why it ended. `accepted` is told the runner's name, by a server that
    /// may give it jobs.
    pub(crate) async fn serve(&self, server: &str, pipe: Pipe, mut accepted: impl FnMut(Option<&str>)) -> String {
        let Pipe { sender, mut receiver } = pipe;
        let own = self.tasks_where(|task| task.server == server);
        _ = sender.send(encode(&Hello {
            protocol: PROTOCOL,
            version: env!("CARGO_PKG_VERSION").to_owned(),
            session: self.session.clone(),
            jobs: own.iter().map(|task| task.ticket.clone()).collect(),
            lost: self.receipts.lost.clone(),
        }));
        let mut pings = interval_at(Instant::now() + self.ping_every, self.ping_every);
        let (mut settling, mut settled) = (JoinSet::new(), HashSet::new());
        let (mut unanswered, mut terminals) = (0, RunningTerminals::default());
        loop {
            let text = tokio::select! {
                text = receiver.recv() => text,
                Some(_) = settling.join_next() => continue,
                _ = pings.tick() => {
                    unanswered += 1;
                    if unanswered > MAX_MISSED_PINGS {
                        return "the server does not answer".to_owned();
                    }
                    _ = sender.send(encode(&RunnerMessage::Ping));
                    continue;
                }
            };
            let Some(text) = text else { return "the connection was closed".to_owned() };
            unanswered = 0;
            let mut abandoned = Vec::new();
            match decode(&text) {
                Err(cause) | Ok(ServerMessage::Refused(cause)) => return cause,
                Ok(ServerMessage::Welcome { name }) => {
                    own.iter().for_each(|task| task.resume(&sender));
                    if server == Agent::ENTRY_SERVER {
                        abandoned = self.follow(&Roster { live: [server.to_owned()].into(), complete: true });
                    }
                    accepted(Some(&name));
                }
                Ok(ServerMessage::Servers(roster)) => {
                    abandoned = self.follow(&roster);
                    abandoned.retain(|ticket| settled.insert(ticket.id.clone()));
                    accepted(None);
                }
                Ok(ServerMessage::Ping) => _ = sender.send(encode(&RunnerMessage::Pong)),
                Ok(ServerMessage::Start { id, job, pins }) => {
                    self.store.follow(pins);
                    self.start(server, id, *job, &sender);
                }
                Ok(ServerMessage::Heard { id, number }) => {
                    self.task(&id).iter().for_each(|task| task.heard(number, None))
                }
                Ok(ServerMessage::Answer { id, number, answer }) => {
                    _ = self.task(&id).map(|it| it.heard(number, Some(answer)))
                }
                Ok(ServerMessage::Cancel { id, stage }) => {
                    self.task(&id).iter().for_each(|task| task.cancel.raise_to(stage))
                }
                Ok(ServerMessage::Forget { id }) => {
                    self.receipts.remove(&id);
                    self.tasks.send_modify(|tasks| _ = tasks.remove(&id));
                }
                Ok(ServerMessage::Settle(ticket)) => abandoned.push(ticket),
                Ok(ServerMessage::OpenTerminal { id, spec }) => {
                    terminals.add(id, self.runner.open(*spec), sender.clone())
                }
                Ok(ServerMessage::Terminal { id, input }) => terminals.deliver(&id, input),
                Ok(ServerMessage::CloseTerminal { id }) => terminals.close(&id),
            }
            for ticket in abandoned {
                let (task, sender) = (self.task(&ticket.id), sender.clone());
                if task.is_none() && !self.receipts.lost.iter().any(|lost| lost.id == ticket.id) {
                    continue;
                }
                settling.spawn(async move {
                    let entries = if let Some(task) = task { task.settle().await } else { Vec::new() };
                    _ = sender.send(encode(&RunnerMessage::Late { ticket, entries }));
                });
            }
        }
    }

    fn start(&self, server: &str, id: String, job: Job, sender: &UnboundedSender<String>) {
        let ticket = JobRef { id: id.clone(), project: job.owner_scope.project.clone() };
        let unit = (job.mode == Mode::Apply && !job.task.runs_beside()).then(|| job.key.clone());
        let task = Arc::new(Task::new(ticket, server.to_owned(), unit));
        // After a release, the unit's next job can come while the released one still writes.
        let same_unit =
            |it: &Task| it.unit.is_some() && it.unit == task.unit && it.ticket.project == job.owner_scope.project;
        let busy = !self.tasks_where(|other| same_unit(other) && !other.ended.is_cancelled()).is_empty();
        task.resume(sender);
        self.tasks.send_modify(|tasks| _ = tasks.insert(id, task.clone()));
        task.cancel.raise_to(self.stage.load(Ordering::SeqCst));
        let (runner, receipts) = (self.runner.clone(), self.receipts.clone());
        tokio::spawn(async move {
            let admission = tokio::select! {
                biased;
                () = task.cancel.requested() => None,
                () = std::future::ready(()), if job.task.runs_beside() => Some(None),
                admission = runner.admit(&job.key, job.mode) => Some(Some(admission)),
            };
            if task.unit.is_some() {
                match receipts.write(&task.ticket) {
                    Ok(receipt) => _ = task.receipt.set(receipt),
                    Err(error) => {
                        tracing::warn!("cannot note the job of {}, so a crash would block it: {error}", job.key)
                    }
                }
            }
            let ended = match &admission {
                _ if busy => Err(format!("its runner is still at an earlier job of {}; try again later", job.key)),
                None => Ok(Report { end: End::Cancelled, ..Report::default() }),
                Some(_) => runner.run(job, task.clone(), task.cancel.clone()).await.map_err(|error| error.message),
            };
            task.ended.cancel();
            task.say(JobMessage::End(Box::new(ended)), None);
        });
    }
}
