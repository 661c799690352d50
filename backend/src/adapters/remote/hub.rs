//! The server's side of its runners' connections.

use crate::ports::remote::RemoteJobLedger;
use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::{
    sync::{Notify, mpsc::UnboundedSender},
    task::JoinSet,
    time::{Instant, sleep, timeout},
};
use tokio_util::sync::CancellationToken;
use wirebay_runner::{Entry, Terminal};

use super::{
    protocol::{Hello, JobMessage, JobRef, RunnerMessage, ServerMessage, decode, encode},
    terminals::TerminalClients,
};
use crate::{
    Error, ErrorCode,
    adapters::registry::Store,
    model::{Runner, RunnerGrant},
    ports::{remote::Pipe, runner::TerminalJob},
};

pub(super) const HELLO_WITHIN: Duration = Duration::from_secs(10);

/// How long a connection has to show that it lives, when another process asks for its name.
const PROBE_TIMEOUT: Duration = Duration::from_secs(3);

/// How often state is searched for jobs that another server has left behind.
const SEARCH_EVERY: Duration = Duration::from_secs(30);

const RETRY_EVERY: Duration = Duration::from_millis(500);

pub(crate) struct Hub {
    pub(super) store: Arc<Store>,
    started: Instant,
    stations: Mutex<BTreeMap<String, RunnerEntry>>,
}

/// All that is known under one runner's name.
#[derive(Default)]
struct RunnerEntry {
    link: Option<Link>,
    /// When it last came or went, and its version.
    seen: Option<(Instant, Timestamp, String)>,
    /// The projects that its last connection was kept to.
    projects: BTreeSet<String>,
    jobs: HashMap<String, OpenJob>,
}

/// A job that an operation or a plan waits for.
struct OpenJob {
    project: String,
    events: UnboundedSender<JobEvent>,
}

#[derive(Clone)]
pub(super) struct Link {
    pub(super) sender: UnboundedSender<String>,
    /// From the token that opened it. It hears of no job of another project, and is not heard about one.
    grant: Arc<RunnerGrant>,
    session: String,
    /// The ids of the jobs that the runner knows to have died with an earlier process.
    pub(super) lost: Arc<HashSet<String>>,
    heard: Arc<Notify>,
    replaced: CancellationToken,
    terminals: TerminalClients,
}

/// What the hub tells a running job about its runner.
pub(super) enum JobEvent {
    Connected { link: Link, knows_job: bool },
    Away(Instant),
    Message(u64, Box<JobMessage>),
}

impl Link {
    pub(super) fn send(&self, message: &ServerMessage) {
        _ = self.sender.send(encode(message));
    }

    async fn answers(&self) -> bool {
        let heard = self.heard.notified();
        self.send(&ServerMessage::Ping);
        timeout(PROBE_TIMEOUT, heard).await.is_ok()
    }
}

impl RunnerEntry {
    fn is_on(&self, link: &Link) -> bool {
        self.link.as_ref().is_some_and(|it| it.sender.same_channel(&link.sender))
    }
}

/// Marks a runner as away when its connection ends, however that is.
struct ConnectionGuard<'a>(&'a Hub, &'a str, Link);

impl Drop for ConnectionGuard<'_> {
    fn drop(&mut self) {
        let ConnectionGuard(hub, name, link) = self;
        hub.entry(name, |entry| {
            if entry.is_on(link) {
                entry.link = None;
                entry.seen = entry.seen.take().map(|(.., version)| (Instant::now(), Timestamp::now(), version));
                let served = entry.jobs.values().filter(|job| link.grant.serves(&job.project));
                served.for_each(|job| _ = job.events.send(JobEvent::Away(Instant::now())));
            }
        });
        link.terminals.fail_all(&format!("the connection to the runner `{name}` was lost"));
    }
}

impl Hub {
    pub(crate) fn new(store: Arc<Store>) -> Arc<Hub> {
        Arc::new(Hub { store, started: Instant::now(), stations: Mutex::default() })
    }

    /// Those that have connected since this server started.
    pub(crate) fn list(&self) -> Vec<Runner> {
        let describe = |(name, entry): (&String, &RunnerEntry)| {
            let (_, since, version) = entry.seen.clone()?;
            let (connected, jobs) = (entry.link.is_some(), entry.jobs.len());
            Some(Runner { name: name.clone(), connected, since, version, jobs, projects: entry.projects.clone() })
        };
        self.stations.lock().iter().filter_map(describe).collect()
    }

    fn entry<T>(&self, name: &str, work: impl FnOnce(&mut RunnerEntry) -> T) -> T {
        work(self.stations.lock().entry(name.to_owned()).or_default())
    }

    /// Registers a job. Its first event says whether the runner is connected.
    pub(super) fn enter(&self, runner: &str, JobRef { id, project }: JobRef, events: UnboundedSender<JobEvent>) {
        self.entry(runner, |entry| {
            _ = events.send(match entry.link.clone().filter(|link| link.grant.serves(&project)) {
                Some(link) => JobEvent::Connected { link, knows_job: false },
                None => JobEvent::Away(entry.seen.as_ref().map_or(self.started, |seen| seen.0)),
            });
            entry.jobs.insert(id, OpenJob { project, events });
        });
    }

    /// Unregisters a job, and sends `last` to the runner if it is connected.
    pub(super) fn leave(&self, runner: &str, id: &str, last: &ServerMessage) {
        self.entry(runner, |entry| {
            if let Some((job, link)) = entry.jobs.remove(id).zip(entry.link.as_ref())
                && link.grant.serves(&job.project)
            {
                link.send(last);
            }
        });
    }

    /// Opens a terminal on the runner's present connection.
    pub(super) fn terminal(&self, runner: &str, job: TerminalJob) -> Result<Terminal, Error> {
        let TerminalJob { project, key, spec, .. } = job;
        self.entry(runner, |entry| match &entry.link {
            Some(link) if link.grant.serves(&project) => Ok(link.terminals.open(link.sender.clone(), spec)),
            Some(_) => {
                let message = format!("{key} needs the runner `{runner}`, which does not serve {project}");
                Err(Error::new(ErrorCode::Refused, message))
            }
            None => {
                let message = format!("the runner `{runner}` is not connected; start `wirebay runner` with its token");
                Err(Error::new(ErrorCode::Unavailable, message))
            }
        })
    }

    /// Serves one connection of a runner, until it ends or is replaced.
    pub(crate) async fn serve(&self, grant: &RunnerGrant, pipe: Pipe, job_ledger: Arc<dyn RemoteJobLedger>) {
        let name = grant.name.as_str();
        let Pipe { sender, mut receiver } = pipe;
        let Ok(Some(hello)) = timeout(HELLO_WITHIN, receiver.recv()).await else { return };
        let link = match self.greet(grant, &hello, sender.clone()).await {
            Ok(link) => link,
            Err(cause) => return sender.send(encode(&ServerMessage::Refused(cause))).unwrap_or_default(),
        };
        let _presence = ConnectionGuard(self, name, link.clone());
        let mut chores = JoinSet::from_iter([search(link.clone(), job_ledger.clone())]);
        while let Some(Some(text)) = link.replaced.run_until_cancelled(receiver.recv()).await {
            link.heard.notify_waiters();
            while chores.try_join_next().is_some() {}
            match decode(&text) {
                Ok(RunnerMessage::Ping) => link.send(&ServerMessage::Ping),
                Ok(RunnerMessage::Pong) => {}
                Ok(RunnerMessage::Said { id, number, said }) => self.entry(name, |entry| {
                    if let Some(job) =
                        entry.jobs.get(&id).filter(|job| entry.is_on(&link) && grant.serves(&job.project))
                    {
                        _ = job.events.send(JobEvent::Message(number, Box::new(said)));
                    }
                }),
                Ok(RunnerMessage::Late { ticket, entries }) => {
                    chores.spawn(record(grant.clone(), link.sender.clone(), job_ledger.clone(), ticket, entries));
                }
                Ok(RunnerMessage::Terminal { id, output }) => link.terminals.deliver(&id, output),
                Err(cause) => return link.send(&ServerMessage::Refused(cause)),
            }
        }
    }

    async fn greet(&self, grant: &RunnerGrant, hello: &str, sender: UnboundedSender<String>) -> Result<Link, String> {
        let name = grant.name.as_str();
        let Hello { version, session, jobs, lost, .. } = Hello::read(hello)?;
        let taken = || format!("another runner is connected as `{name}`");
        let holder = self.entry(name, |entry| entry.link.clone());
        if let Some(holder) = holder.as_ref().filter(|holder| holder.session != session)
            && holder.answers().await
        {
            return Err(taken());
        }
        let ids = Arc::new(lost.iter().map(|ticket| ticket.id.clone()).collect());
        let link = Link {
            sender,
            grant: Arc::new(grant.clone()),
            session,
            lost: ids,
            heard: Arc::default(),
            replaced: CancellationToken::new(),
            terminals: TerminalClients::default(),
        };
        self.entry(name, |entry| {
            if entry.link.is_some() && !holder.is_some_and(|holder| entry.is_on(&holder)) {
                return Err(taken());
            }
            entry.link.replace(link.clone()).iter().for_each(|old| old.replaced.cancel());
            entry.seen = Some((Instant::now(), Timestamp::now(), version));
            entry.projects.clone_from(&grant.projects);
            link.send(&ServerMessage::Welcome { name: name.to_owned() });
            for (id, job) in &entry.jobs {
                _ = job.events.send(match grant.serves(&job.project) {
                    true => JobEvent::Connected { link: link.clone(), knows_job: jobs.iter().any(|it| it.id == *id) },
                    false => JobEvent::Away(self.started),
                });
            }
            let abandoned = jobs.into_iter().chain(lost).filter(|ticket| !entry.jobs.contains_key(&ticket.id));
            abandoned.for_each(|ticket| link.send(&ServerMessage::Settle(ticket)));
            Ok(link)
        })
    }
}

/// Asks the runner about each of its jobs that state has and no operation waits for.
async fn search(link: Link, job_ledger: Arc<dyn RemoteJobLedger>) {
    let name = &link.grant.name;
    let mut asked = HashSet::new();
    loop {
        match job_ledger.abandoned(name).await {
            Ok(jobs) => {
                let new = jobs.into_iter().filter(|job| link.grant.serves(&job.0) && asked.insert(job.clone()));
                new.for_each(|(project, id)| link.send(&ServerMessage::Settle(JobRef { id, project })));
            }
            Err(error) => tracing::warn!("cannot look for the open jobs of the runner {name}: {error}"),
        }
        sleep(SEARCH_EVERY).await;
    }
}

/// The runner keeps the results until they are durable here. Those for a project that it does not serve are dropped.
pub(super) async fn record(
    grant: RunnerGrant,
    runner: UnboundedSender<String>,
    job_ledger: Arc<dyn RemoteJobLedger>,
    ticket: JobRef,
    entries: Vec<Entry>,
) {
    let (name, mut told) = (&grant.name, false);
    while grant.serves(&ticket.project)
        && let Err(error) = job_ledger.record_late(name, &ticket.project, &ticket.id, &entries).await
    {
        if !std::mem::replace(&mut told, true) {
            tracing::warn!("results from the runner {name} wait to be recorded in {}: {error}", ticket.project);
        }
        sleep(RETRY_EVERY).await;
    }
    _ = runner.send(encode(&ServerMessage::Forget { id: ticket.id }));
}
