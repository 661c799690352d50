//! The `serve` command.

use console::style;
use futures::FutureExt;
use serde_json::json;

use super::{
    Exit,
    output::{Output, line, warn},
    signals::Signals,
};
use crate::{Error, OperatorManager, Services, Settings, api::Server};

pub(super) async fn serve(settings: &Settings, listen: &str, out: &Output) -> Result<Exit, Error> {
    let mut signals = Signals::listen();
    let manager = OperatorManager::new(Services::new(settings).await?);
    let server = Server::bind(manager.clone(), settings, listen).await?;
    let (address, link) = (server.local_addr(), server.sign_in_link());
    if !address.ip().is_loopback() {
        warn(&format!(
            "{address} can be reached from other machines, over plain HTTP. Whoever has the token can run commands \
             here: put a proxy with TLS in front, and set WIREBAY_PUBLIC_URL"
        ));
    }
    let workspace = settings.workspace.to_string_lossy();
    out.say(&format!("Serving {} on {address}. Open the canvas:\n\n  {}\n\n", line(&workspace), style(link).cyan()));
    out.document(&json!({"address": address, "link": link}));
    let stop = async {
        signals.next().await;
        out.say("Stopping. Operations are cancelled; press Ctrl-C again to kill what they still run.");
        // Each further call is a further cancel, and any of them ends once the operations have.
        while signals.guard(manager.shutdown().map(Ok)).await.is_err() {}
    };
    server.run(stop).await;
    Ok(Exit::Done)
}
