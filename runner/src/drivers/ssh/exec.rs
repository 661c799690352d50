//! Runs a script on the server that a resource's settings name.

use std::time::Duration;

use wirebay_library::Map;

use super::{
    connection::{Connection, SshError, Target},
    host_key::ExpectedKey,
    pool::{self, PoolSlot},
    server::Server,
    shell::RemoteScript,
};
use crate::{
    Context, Environment, ProviderError,
    drivers::common::settings::{Settings, failed},
    support::process::{Ending, Finished},
};

/// A busy sshd drops some connections before their login.
const RETRY_DELAYS: [Duration; 2] = [Duration::from_millis(100), Duration::from_millis(400)];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ConnectionMode {
    /// For a user's script, which must see what earlier ones did to the account.
    Fresh,
    /// For Wirebay's own scripts, which leave nothing running.
    Pooled,
}

/// `action` completes "cannot …", as in "write the file a.txt".
pub(super) async fn run(
    cx: &Context<'_>,
    settings: &Map,
    action: &str,
    mode: ConnectionMode,
    remote: RemoteScript<'_>,
    stop: impl Future<Output = ()>,
) -> Result<Finished, ProviderError> {
    let server = Server::of(settings.value("server"), cx.log).map_err(with_recovery_hint)?;
    let target = target(&server)?;
    let what = format!("cannot {action} on {} ({target})", server.name);
    let open = async {
        let slot = if mode == ConnectionMode::Pooled { Some(PoolSlot::acquire(cx.run, &server).await) } else { None };
        let connection = match slot.as_ref().and_then(PoolSlot::take_idle) {
            Some(idle) if idle.is_alive().await => idle,
            stale => {
                drop(stale);
                connect(cx.environment, &target).await?
            }
        };
        Ok::<_, SshError>((slot, connection))
    };
    let (slot, connection) = tokio::select! {
        opened = open => opened.map_err(|it| with_recovery_hint(it.into_error(&what)))?,
        () = cx.cancel.requested() => return Err(ProviderError::Cancelled),
    };
    let finished = remote.run(&connection, stop).await;
    match (slot, &finished) {
        (Some(slot), Ok(Finished { ending: Ending::Exited(_), .. })) => slot.release(connection),
        (Some(_), _) => {}
        (None, _) => pool::invalidate(&server),
    }
    finished.map_err(|error| error.into_error(&what))
}

pub(super) fn target(server: &Server) -> Result<Target<'_>, ProviderError> {
    let expected = ExpectedKey::parse(&server.host_key)
        .ok_or_else(|| failed(format!("the host key of {} is not a public key", server.name)))?;
    let (address, user, private_key) = (&server.address, &server.user, server.private_key.as_deref());
    Ok(Target { address, port: server.port, user, private_key, expected })
}

pub(super) async fn connect(environment: &Environment, target: &Target<'_>) -> Result<Connection, SshError> {
    for pause in RETRY_DELAYS {
        match Connection::open(target, environment).await {
            Err(SshError::Unreachable(_)) => tokio::time::sleep(pause).await,
            result => return result,
        }
    }
    Connection::open(target, environment).await
}

/// An unreachable server, or one with another host key, may still hold the object, so the user has to decide.
fn with_recovery_hint(error: ProviderError) -> ProviderError {
    const HINT: &str = "If the server has moved or was replaced, update its instance. If it is gone for good, \
                           `wirebay forget` drops what is recorded";
    match error {
        ProviderError::Obstructed(kind, message) => ProviderError::Obstructed(kind, format!("{message}. {HINT}")),
        ProviderError::Failed(message) => failed(format!("{message}. {HINT}")),
        other => other,
    }
}
