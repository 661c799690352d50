//! The `serve` command.

use console::style;
use futures::FutureExt;
use serde_json::json;

use super::{
    Exit,
    output::{Output, line, warn},
    signals::Signals,
};
use crate::{Error, OperatorManager, Services, Settings, api::Server, settings::StorageType, workspace::Scheduler};

pub(super) async fn serve(settings: &Settings, listen: &str, out: &Output) -> Result<Exit, Error> {
    match run(settings, listen, out).await {
        Err(error) if settings.team.json_logs => {
            tracing::error!("{error}");
            out.problem_document(error);
            Ok(Exit::Refused)
        }
        result => result.map(|()| Exit::Done),
    }
}

async fn run(settings: &Settings, listen: &str, out: &Output) -> Result<(), Error> {
    let mut signals = Signals::listen();
    let manager = OperatorManager::new(Services::new(settings).await?);
    let server = Server::bind(manager.clone(), settings, listen).await?;
    let scheduler = Scheduler::start(&manager, settings)?;
    announce(&server, settings, out);
    let stop = async {
        signals.next().await;
        match settings.team.json_logs {
            true => tracing::info!("Stopping. Operations are cancelled; another signal kills what they still run"),
            false => out.say("Stopping. Operations are cancelled; press Ctrl-C again to kill what they still run."),
        }
        // Each further call is a further cancel, and any of them ends once the operations have.
        while signals.guard(manager.shutdown().map(Ok)).await.is_err() {}
    };
    server.run(stop).await;
    _ = signals.guard(scheduler.finish().map(Ok)).await;
    manager.services().close().await;
    Ok(())
}

fn announce(server: &Server, settings: &Settings, out: &Output) {
    let (address, json_logs) = (server.local_addr(), settings.team.json_logs);
    let warn = |warning: &str| if json_logs { tracing::warn!("{warning}") } else { warn(warning) };
    if settings.team.projects == StorageType::Postgres && settings.team.state == StorageType::Local {
        warn("blueprints are in PostgreSQL and state is in this folder; to share it, set WIREBAY_STATE_TYPE=postgres");
    }
    if !address.ip().is_loopback() {
        warn(&format!(
            "{address} can be reached from other machines, over plain HTTP. Whoever has the token can run commands \
             here: put a proxy with TLS in front, and set WIREBAY_PUBLIC_URL"
        ));
    }
    // Output that is likely to be kept gets no token.
    let (link, hint) = match server.sign_in_link().split_once('?') {
        Some((page, _)) if json_logs || settings.token.is_some() => (page, ", and sign in with a token"),
        _ => (server.sign_in_link(), ""),
    };
    let serving = format!("Serving {} on {address}", line(&settings.workspace.to_string_lossy()));
    match json_logs {
        true => tracing::info!(%address, version = env!("CARGO_PKG_VERSION"), "{serving}"),
        false => out.say(&format!("{serving}. Open the canvas{hint}:\n\n  {}\n\n", style(link).cyan())),
    }
    out.document(&json!({"address": address, "link": link}));
}
