//! The `runner`, `runners` and `release` commands.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use futures::{SinkExt, StreamExt, stream::FuturesUnordered};
use tokio::time::{sleep, timeout};
use tokio_tungstenite::tungstenite::Message;
use wirebay_runner::{Plugins, Providers};

use super::{
    Exit, Session,
    client::Route,
    output::{Output, line, table, warn},
    prompt::Consent,
    remote::{Remote, Socket},
    signals::Signals,
};
use crate::{
    Error, ErrorCode, Settings,
    adapters::{local_runner::LocalRunner, registry::Store, remote::Agent},
    api::{Address, PREFIX},
    model::Runner,
    ports::remote::Pipe,
};

const FIRST_PAUSE: Duration = Duration::from_millis(100);

/// Shorter than the grace that a server gives a runner that is away.
const MAX_RECONNECT_DELAY: Duration = Duration::from_secs(3);

/// How long killed jobs get to report.
const FINAL_REPORT_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) async fn runner(settings: &Settings, out: &Output) -> Result<Exit, Error> {
    let missing = |message| Error::new(ErrorCode::Settings, message);
    let url = settings.url.as_ref().ok_or_else(|| missing("set WIREBAY_URL to the server's URL"))?;
    let token = settings.token.clone().ok_or_else(|| {
        missing("set WIREBAY_TOKEN to a runner's token, which `wirebay token create NAME --runner RUNNER` makes")
    })?;
    let (origin, remote) = (url.origin().ascii_serialization(), Remote::new(Address { url: url.to_string(), token })?);
    let mut signals = Signals::listen();
    let store = Arc::new(Store::new(settings));
    let providers =
        Providers::built_in().with_plugins(Arc::new(Plugins::new(settings.environment.clone(), store.clone())));
    let local = LocalRunner::new(settings.environment.clone(), providers, settings.parallelism);
    let agent = Agent::new(local, store, settings.state_path.join("jobs"), settings.team.ping_every);
    let stop = async {
        signals.next().await;
        agent.cancel();
        out.say("Stopping once the writes in flight are done and reported. Press Ctrl-C again to kill them.");
        tokio::select! {
            () = agent.delivered() => return Exit::Done,
            () = signals.next() => agent.cancel(),
        }
        agent.idle().await;
        _ = timeout(FINAL_REPORT_TIMEOUT, agent.delivered()).await;
        Exit::Failed
    };
    tokio::select! {
        exit = stop => Ok(exit),
        () = serve_all(&agent, &origin, &remote, out) => Ok(Exit::Failed),
    }
}

/// Keeps a connection to each server that the agent knows of.
async fn serve_all(agent: &Agent, origin: &str, remote: &Remote, out: &Output) {
    let (mut servers, mut dialled, mut links) = (agent.servers(), BTreeSet::new(), FuturesUnordered::new());
    loop {
        for server in servers.borrow_and_update().iter().filter(|server| dialled.insert(server.to_string())) {
            let (server, mut servers) = (server.clone(), agent.servers());
            links.push(async move {
                tokio::select! {
                    () = stay_connected(agent, &server, origin, remote, out) => {}
                    _ = servers.wait_for(|servers| !servers.contains(&server)) => {}
                }
                server
            });
        }
        tokio::select! {
            _ = servers.changed() => {}
            Some(gone) = links.next() => dialled.retain(|server| *server != gone),
        }
    }
}

async fn stay_connected(agent: &Agent, server: &str, origin: &str, remote: &Remote, out: &Output) {
    let (route, origin) = match server {
        Agent::ENTRY_SERVER => (format!("{PREFIX}/runners/connect"), origin.to_owned()),
        _ => {
            let query = url::form_urlencoded::Serializer::new(String::new()).append_pair("server", server).finish();
            let short: String = server.chars().skip("age1".len()).take(6).collect();
            (format!("{PREFIX}/runners/connect?{query}"), format!("the server {} at {origin}", line(&short)))
        }
    };
    let (mut pause, mut told) = (FIRST_PAUSE, String::new());
    loop {
        let cause = match remote.socket(&route).await {
            Ok(socket) => {
                let (near, far) = Pipe::pair();
                let accepted = |name: Option<&str>| {
                    (pause, told) = (FIRST_PAUSE, String::new());
                    if let Some(name) = name {
                        out.say(&format!("Connected to {origin} as the runner {}.", line(name)));
                    }
                };
                let mut served = std::pin::pin!(agent.serve(server, near, accepted));
                tokio::select! {
                    cause = &mut served => cause,
                    () = carry(socket, far) => served.await,
                }
            }
            Err(error) => error.message,
        };
        if cause != told {
            warn(&format!("not connected to {origin}, and trying again: {}", line(&cause)));
            told = cause;
        }
        sleep(pause).await;
        pause = MAX_RECONNECT_DELAY.min(pause * 2);
    }
}

async fn carry(socket: Socket, Pipe { sender, mut receiver }: Pipe) {
    let (sink, mut source) = socket.split();
    let texts = futures::stream::poll_fn(|context| receiver.poll_recv(context));
    let incoming = async {
        while let Some(Ok(message)) = source.next().await {
            if let Message::Text(text) = message {
                _ = sender.send(text.to_string());
            }
        }
    };
    tokio::select! {
        () = incoming => {}
        _ = texts.map(|text| Ok(Message::text(text))).forward(sink.sink_map_err(drop)) => {}
    }
}

impl Session<'_> {
    pub(super) async fn runners(&self) -> Result<Exit, Error> {
        let runners: Vec<Runner> = self.client.get(Route::new(["runners"])).await?;
        let row = |it: &Runner| {
            let state = if it.connected { "connected" } else { "away" };
            let projects = it.projects.iter().map(String::as_str).collect::<Vec<_>>().join(", ");
            let projects = if projects.is_empty() { "all".to_owned() } else { projects };
            let [name, version, projects] = [&it.name, &it.version, &projects].map(|text| line(text).into_owned());
            [name, state.to_owned(), format!("{:.0}", it.since), it.jobs.to_string(), version, projects]
        };
        self.out.result(&runners, || {
            table(["RUNNER", "STATE", "SINCE", "JOBS", "VERSION", "PROJECTS"], runners.iter().map(row))
        });
        Ok(Exit::Done)
    }

    pub(super) async fn release(&self, project: &str, key: &str, consent: Consent) -> Result<Exit, Error> {
        let question = format!(
            "Release {key}? If its runner blocks it, that may still be writing, and what it reports will be discarded. \
             Otherwise its old objects on former servers and runners are left standing."
        );
        consent.require(&line(&question)).await?;
        let () = self.client.post(Route::of(project, &["instances", key, "release"]), &()).await?;
        self.out.say(&format!("Released {}.", line(key)));
        self.out.document(&serde_json::json!({"released": key}));
        Ok(Exit::Done)
    }
}
