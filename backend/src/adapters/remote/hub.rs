//! The server's side of its runners' connections.

use crate::ports::remote::RemoteJobLedger;
use std::{
    collections::{BTreeMap, HashMap, HashSet},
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
use wirebay_runner::Entry;

use super::protocol::{Down, Hello, Said, Ticket, Up, decode, encode};
use crate::{adapters::registry::Store, model::Runner, ports::remote::Pipe};

pub(super) const HELLO_WITHIN: Duration = Duration::from_secs(10);

/// How long a connection has to show that it lives, when another process asks for its name.
const PROBE: Duration = Duration::from_secs(3);

/// How often state is searched for jobs that another server has left behind.
const SEARCH_EVERY: Duration = Duration::from_secs(30);

const RETRY_EVERY: Duration = Duration::from_millis(500);

pub(crate) struct Hub {
    pub(super) store: Arc<Store>,
    started: Instant,
    stations: Mutex<BTreeMap<String, Station>>,
}

/// All that is known under one runner's name.
#[derive(Default)]
struct Station {
    link: Option<Link>,
    /// When it last came or went, and its version.
    seen: Option<(Instant, Timestamp, String)>,
    jobs: HashMap<String, UnboundedSender<News>>,
}

#[derive(Clone)]
pub(super) struct Link {
    pub(super) sender: UnboundedSender<String>,
    session: String,
    /// The ids of the jobs that the runner knows to have died with an earlier process.
    pub(super) lost: Arc<HashSet<String>>,
    heard: Arc<Notify>,
    replaced: CancellationToken,
}

/// What a job in progress is told.
pub(super) enum News {
    Connected { link: Link, knows_job: bool },
    Away(Instant),
    Said(u64, Box<Said>),
}

impl Link {
    pub(super) fn send(&self, message: &Down) {
        _ = self.sender.send(encode(message));
    }

    async fn answers(&self) -> bool {
        let heard = self.heard.notified();
        self.send(&Down::Ping);
        timeout(PROBE, heard).await.is_ok()
    }
}

impl Station {
    fn is_on(&self, link: &Link) -> bool {
        self.link.as_ref().is_some_and(|it| it.sender.same_channel(&link.sender))
    }
}

/// Marks a runner as away when its connection ends, however that is.
struct Presence<'a>(&'a Hub, &'a str, Link);

impl Drop for Presence<'_> {
    fn drop(&mut self) {
        let Presence(hub, name, link) = self;
        hub.station(name, |station| {
            if station.is_on(link) {
                station.link = None;
                station.seen = station.seen.take().map(|(.., version)| (Instant::now(), Timestamp::now(), version));
                station.jobs.values().for_each(|job| _ = job.send(News::Away(Instant::now())));
            }
        });
    }
}

impl Hub {
    pub(crate) fn new(store: Arc<Store>) -> Arc<Hub> {
        Arc::new(Hub { store, started: Instant::now(), stations: Mutex::default() })
    }

    /// Those that have connected since this server started.
    pub(crate) fn list(&self) -> Vec<Runner> {
        let describe = |(name, station): (&String, &Station)| {
            let (_, since, version) = station.seen.clone()?;
            let (connected, jobs) = (station.link.is_some(), station.jobs.len());
            Some(Runner { name: name.clone(), connected, since, version, jobs })
        };
        self.stations.lock().iter().filter_map(describe).collect()
    }

    fn station<T>(&self, name: &str, work: impl FnOnce(&mut Station) -> T) -> T {
        work(self.stations.lock().entry(name.to_owned()).or_default())
    }

    /// The first news says whether the runner is there.
    pub(super) fn enter(&self, runner: &str, id: &str, job: UnboundedSender<News>) {
        self.station(runner, |station| {
            _ = job.send(match station.link.clone() {
                Some(link) => News::Connected { link, knows_job: false },
                None => News::Away(station.seen.as_ref().map_or(self.started, |seen| seen.0)),
            });
            station.jobs.insert(id.to_owned(), job);
        });
    }

    /// Takes a job off the list, with a last word to the runner if it is there.
    pub(super) fn leave(&self, runner: &str, id: &str, last: &Down) {
        self.station(runner, |station| {
            station.jobs.remove(id);
            station.link.iter().for_each(|link| link.send(last));
        });
    }

    /// Serves one connection of the runner called `name`, until it ends or is replaced.
    pub(crate) async fn serve(&self, name: &str, pipe: Pipe, job_ledger: Arc<dyn RemoteJobLedger>) {
        let Pipe { sender, mut receiver } = pipe;
        let Ok(Some(hello)) = timeout(HELLO_WITHIN, receiver.recv()).await else { return };
        let link = match self.greet(name, &hello, sender.clone()).await {
            Ok(link) => link,
            Err(cause) => return sender.send(encode(&Down::Refused(cause))).unwrap_or_default(),
        };
        let _presence = Presence(self, name, link.clone());
        let mut chores = JoinSet::from_iter([search(name.to_owned(), link.clone(), job_ledger.clone())]);
        while let Some(Some(text)) = link.replaced.run_until_cancelled(receiver.recv()).await {
            link.heard.notify_waiters();
            while chores.try_join_next().is_some() {}
            match decode(&text) {
                Ok(Up::Ping) => link.send(&Down::Ping),
                Ok(Up::Pong) => {}
                Ok(Up::Said { id, number, said }) => self.station(name, |station| {
                    if let Some(job) = station.jobs.get(&id).filter(|_| station.is_on(&link)) {
                        _ = job.send(News::Said(number, Box::new(said)));
                    }
                }),
                Ok(Up::Late { ticket, entries }) => {
                    chores.spawn(record(name.to_owned(), link.sender.clone(), job_ledger.clone(), ticket, entries));
                }
                Err(cause) => return link.send(&Down::Refused(cause)),
            }
        }
    }

    async fn greet(&self, name: &str, hello: &str, sender: UnboundedSender<String>) -> Result<Link, String> {
        let Hello { version, session, jobs, lost, .. } = Hello::read(hello)?;
        let taken = || format!("another runner is connected as `{name}`");
        let holder = self.station(name, |station| station.link.clone());
        if let Some(holder) = holder.as_ref().filter(|holder| holder.session != session)
            && holder.answers().await
        {
            return Err(taken());
        }
        let ids = Arc::new(lost.iter().map(|ticket| ticket.id.clone()).collect());
        let link = Link { sender, session, lost: ids, heard: Arc::default(), replaced: CancellationToken::new() };
        self.station(name, |station| {
            if station.link.is_some() && !holder.is_some_and(|holder| station.is_on(&holder)) {
                return Err(taken());
            }
            station.link.replace(link.clone()).iter().for_each(|old| old.replaced.cancel());
            station.seen = Some((Instant::now(), Timestamp::now(), version));
            link.send(&Down::Welcome { name: name.to_owned() });
            for (id, job) in &station.jobs {
                _ = job.send(News::Connected { link: link.clone(), knows_job: jobs.iter().any(|it| it.id == *id) });
            }
            let abandoned = jobs.into_iter().chain(lost).filter(|ticket| !station.jobs.contains_key(&ticket.id));
            abandoned.for_each(|ticket| link.send(&Down::Settle(ticket)));
            Ok(link)
        })
    }
}

/// Asks the runner about each of its jobs that state has and no operation waits for.
async fn search(name: String, link: Link, job_ledger: Arc<dyn RemoteJobLedger>) {
    let mut asked = HashSet::new();
    loop {
        match job_ledger.abandoned(&name).await {
            Ok(jobs) => {
                let new = jobs.into_iter().filter(|job| asked.insert(job.clone()));
                new.for_each(|(project, id)| link.send(&Down::Settle(Ticket { id, project })));
            }
            Err(error) => tracing::warn!("cannot look for the open jobs of the runner {name}: {error}"),
        }
        sleep(SEARCH_EVERY).await;
    }
}

/// The runner keeps the results until they are durable here.
pub(super) async fn record(
    name: String,
    runner: UnboundedSender<String>,
    job_ledger: Arc<dyn RemoteJobLedger>,
    ticket: Ticket,
    entries: Vec<Entry>,
) {
    let mut told = false;
    while let Err(error) = job_ledger.record_late(&name, &ticket.project, &ticket.id, &entries).await {
        if !std::mem::replace(&mut told, true) {
            tracing::warn!("results from the runner {name} wait to be recorded in {}: {error}", ticket.project);
        }
        sleep(RETRY_EVERY).await;
    }
    _ = runner.send(encode(&Down::Forget { id: ticket.id }));
}
