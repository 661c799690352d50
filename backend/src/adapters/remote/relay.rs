//! Lets a runner that dials a load balancer reach every server behind it. The server that gets a connection relays it
//! through the mailbox. A lost message ends the connection, and the runner reconnects as after any other break.

use std::{collections::HashMap, sync::Arc, time::Duration};
use wirebay_runner::random_text;

use futures::StreamExt;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::{
    sync::{
        mpsc::{UnboundedReceiver, UnboundedSender},
        watch,
    },
    task::JoinSet,
    time::timeout,
};

use super::{
    hub::{HELLO_WITHIN, Hub, record},
    protocol::{Hello, RunnerMessage, ServerMessage, decode, encode},
};
use crate::{
    adapters::postgres::{Database, Roster},
    model::RunnerGrant,
    ports::remote::{Pipe, RemoteJobLedger},
};

const TOPIC: &str = "runner";
const TEXTS_IN_A_LETTER: usize = 256;

pub(crate) struct Relay {
    database: Arc<Database>,
    hub: Arc<Hub>,
    lease: Duration,
    roster: watch::Sender<Roster>,
    lines: Mutex<HashMap<String, RelayReceiver>>,
}

/// The receiving half of a relayed connection.
struct RelayReceiver {
    sender: UnboundedSender<String>,
    heard: u64,
}

#[derive(Serialize, Deserialize)]
struct RelayMessage {
    line: String,
    contents: Contents,
}

#[derive(Serialize, Deserialize)]
enum Contents {
    Open {
        runner: RunnerGrant,
    },
    /// Numbered from 1.
    Texts(u64, Vec<String>),
    Close,
}

/// The sending half of a relayed connection. Dropping it closes the connection at both servers.
struct RelaySender {
    relay: Arc<Relay>,
    server: String,
    line: String,
}

impl RelaySender {
    /// Ends when the texts do, when one cannot be sent, or when the other server is gone.
    async fn forward(self, mut receiver: UnboundedReceiver<String>) {
        let mut roster = self.relay.roster.subscribe();
        let send = async {
            for number in 1.. {
                let mut texts = Vec::new();
                let has_ended = receiver.recv_many(&mut texts, TEXTS_IN_A_LETTER).await == 0;
                if has_ended || !self.relay.post(&self.server, &self.line, Contents::Texts(number, texts)).await {
                    return;
                }
            }
        };
        tokio::select! {
            () = send => {}
            _ = roster.wait_for(|roster| roster.has_lost(&self.server)) => {}
        }
    }
}

impl Drop for RelaySender {
    fn drop(&mut self) {
        self.relay.close(&self.server, &self.line);
    }
}

impl Relay {
    pub(crate) fn new(database: Arc<Database>, hub: Arc<Hub>, lease: Duration) -> Arc<Relay> {
        Arc::new(Relay { database, hub, lease, roster: watch::Sender::default(), lines: Mutex::default() })
    }

    /// Makes this server known, and serves the connections that others pass on to it. Never ends.
    pub(crate) async fn run(self: Arc<Self>, job_ledger: Arc<dyn RemoteJobLedger>) {
        let read = async {
            let (mut messages, mut served) = (self.database.messages(TOPIC), JoinSet::new());
            while let Some(letter) = messages.next().await {
                while served.try_join_next().is_some() {}
                let Ok(RelayMessage { line, contents }) = serde_json::from_slice(&letter.body) else { continue };
                match contents {
                    Contents::Open { runner } => {
                        let ((near, far), hub, job_ledger) = (Pipe::pair(), self.hub.clone(), job_ledger.clone());
                        let outlet = self.open(&letter.from, line, far.sender);
                        served.spawn(async move {
                            tokio::join!(hub.serve(&runner, near, job_ledger), outlet.forward(far.receiver));
                        });
                    }
                    Contents::Texts(number, texts) => self.deliver(&letter.from, &line, number, texts),
                    Contents::Close => drop(self.lines.lock().remove(&line)),
                }
            }
        };
        tokio::join!(self.database.keep_roster(self.lease, &self.roster), read);
    }

    /// Serves one connection of a runner, which is meant for `server`.
    pub(crate) async fn serve(
        self: &Arc<Self>,
        grant: &RunnerGrant,
        server: Option<&str>,
        pipe: Pipe,
        job_ledger: Arc<dyn RemoteJobLedger>,
    ) {
        match server {
            None => self.direct(grant, pipe, job_ledger).await,
            Some(server) if server == self.database.address() => self.hub.serve(grant, pipe, job_ledger).await,
            Some(server) if self.roster.borrow().live.contains(server) => {
                let (line, Pipe { sender, receiver }) = (random_text(43), pipe);
                let outlet = self.open(server, line, sender);
                if self.post(server, &outlet.line, Contents::Open { runner: grant.clone() }).await {
                    outlet.forward(receiver).await;
                }
            }
            Some(_) => {}
        }
    }

    /// Tells the runner which servers there are, and takes the results that it has for those that are gone.
    async fn direct(
        &self,
        grant: &RunnerGrant,
        Pipe { sender, mut receiver }: Pipe,
        job_ledger: Arc<dyn RemoteJobLedger>,
    ) {
        let send = |message: ServerMessage| _ = sender.send(encode(&message));
        let Ok(Some(hello)) = timeout(HELLO_WITHIN, receiver.recv()).await else { return };
        if let Err(cause) = Hello::read(&hello) {
            return send(ServerMessage::Refused(cause));
        }
        let (mut roster, mut chores) = (self.roster.subscribe(), JoinSet::new());
        roster.mark_changed();
        loop {
            tokio::select! {
                _ = roster.changed() => send(ServerMessage::Servers(roster.borrow_and_update().clone())),
                Some(_) = chores.join_next() => {}
                text = receiver.recv() => match text.as_deref().map(decode) {
                    None => return,
                    Some(Err(cause)) => return send(ServerMessage::Refused(cause)),
                    Some(Ok(RunnerMessage::Ping)) => send(ServerMessage::Ping),
                    Some(Ok(RunnerMessage::Late { ticket, entries })) => {
                        chores.spawn(record(grant.clone(), sender.clone(), job_ledger.clone(), ticket, entries));
                    }
                    Some(Ok(RunnerMessage::Pong | RunnerMessage::Said { .. } | RunnerMessage::Terminal { .. })) => {}
                },
            }
        }
    }

    fn open(self: &Arc<Self>, server: &str, line: String, sender: UnboundedSender<String>) -> RelaySender {
        self.lines.lock().insert(line.clone(), RelayReceiver { sender, heard: 0 });
        RelaySender { relay: self.clone(), server: server.to_owned(), line }
    }

    fn deliver(self: &Arc<Self>, server: &str, line: &str, number: u64, texts: Vec<String>) {
        if let Some(inlet) = self.lines.lock().get_mut(line).filter(|inlet| inlet.heard + 1 == number) {
            inlet.heard = number;
            return texts.into_iter().for_each(|text| _ = inlet.sender.send(text));
        }
        self.close(server, line);
    }

    fn close(self: &Arc<Self>, server: &str, line: &str) {
        self.lines.lock().remove(line);
        let (relay, server, line) = (self.clone(), server.to_owned(), line.to_owned());
        tokio::spawn(async move { relay.post(&server, &line, Contents::Close).await });
    }

    async fn post(&self, server: &str, line: &str, contents: Contents) -> bool {
        let parcel = serde_json::to_vec(&RelayMessage { line: line.to_owned(), contents }).expect("it has a JSON form");
        let sent = self.database.send(server, TOPIC, &parcel).await;
        sent.inspect_err(|error| tracing::warn!("a runner's connection ends: {error}")).is_ok()
    }
}
