//! How a recorded command or file is reached, when its server may have moved or been replaced since.

use std::time::Duration;

use wirebay_library::{Map, Value};

use super::{
    connection::{Connection, Target, Trouble},
    host_key::Expected,
    pool::{self, Slot},
    server::Server,
    shell::Remote,
    whereabouts::{self, Whereabouts},
};
use crate::{
    Context, Effect, Prior, ProviderError, ServerStatus,
    drivers::common::settings::{Settings, failed},
    support::process::{Ending, Finished},
};

/// A busy sshd drops some connections before their login.
const PAUSES: [Duration; 2] = [Duration::from_millis(100), Duration::from_millis(400)];

/// What becomes of the machine that an object is on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Machine {
    Same,
    /// It is gone, or a new one has taken its place.
    New,
    /// The object moves to another server. With the same host key, that may be this machine under another name.
    Other {
        /// `None` in a plan that does not know the new key.
        same_key: Option<bool>,
    },
    Unknown,
}

impl Machine {
    pub(super) fn of(cx: &Context<'_>, desired: &Map, prior: Option<Prior<'_>>) -> Machine {
        let Some(prior) = prior else { return Machine::Same };
        let (before, after) = (prior.settings.value("server"), desired.value("server"));
        let (old, new) = (Server::machine(before), Server::machine(after));
        let key = |server: &Value| server.as_map().map(|it| it.value("hostKey").revealed());
        match whereabouts::status(cx, before) {
            _ if !new.is_unknown() && old.exposed() == new.exposed() => Machine::Same,
            ServerStatus::Left => {
                let new_key = key(after).filter(|key| !key.is_unknown());
                Machine::Other { same_key: new_key.map(|new| key(before) == Some(new)) }
            }
            _ if old.is_unknown() || new.is_unknown() => Machine::Unknown,
            _ => Machine::New,
        }
    }

    /// A new machine is no replacement, since it lost nothing of ours. A write that cannot log in is refused beforehand.
    pub(super) fn bearing_on(self, cx: &Context<'_>, desired: &Map, effect: Effect) -> Result<Effect, ProviderError> {
        let server = desired.value("server");
        let effect = match (self, effect) {
            (Machine::New, _) | (Machine::Unknown, Effect::Keep) => Effect::Write,
            (Machine::Other { same_key }, _) => Effect::Replace {
                because: "its server changes".to_owned(),
                coexist: same_key != Some(true),
                certain: true,
            },
            (_, effect) => effect,
        };
        if effect != Effect::Keep && !server.has_unknown() {
            Server::of(server, cx.log)?;
        }
        Ok(effect)
    }

    pub(super) fn note(self) -> Option<String> {
        let when = match self {
            Machine::Other { same_key: None } => {
                let note = "if the new server turns out to have the same host key, the old object is deleted first";
                return Some(note.to_owned());
            }
            Machine::Same | Machine::Other { .. } => return None,
            Machine::New => "as its server is a new machine",
            Machine::Unknown => "if its server turns out to be a new machine",
        };
        Some(format!("it is created again {when}; nothing is deleted on the old one"))
    }
}

/// A lost machine is no change to the object: `Machine` says what follows from it.
pub(super) fn without_loss(prior: Prior<'_>) -> Prior<'_> {
    Prior { drift: if whereabouts::is_loss(prior.drift) { &[] } else { prior.drift }, ..prior }
}

pub(super) fn whereabouts(cx: &Context<'_>, settings: &Map) -> Whereabouts {
    Whereabouts::of(cx, settings.value("server"))
}

/// The settings, with this as their server.
pub(super) fn through(server: Value, settings: &Map) -> Map {
    let mut settings = settings.clone();
    settings.insert("server".to_owned(), server);
    settings
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Session {
    /// For a user's script, which must see what earlier ones did to the account.
    Fresh,
    /// For a script of ours, which leaves nothing running.
    Pooled,
}

/// `action` completes "cannot …", as in "write the file a.txt".
pub(super) async fn run(
    cx: &Context<'_>,
    settings: &Map,
    action: &str,
    session: Session,
    remote: Remote<'_>,
    stop: impl Future<Output = ()>,
) -> Result<Finished, ProviderError> {
    let server = Server::of(settings.value("server"), cx.log).map_err(with_way_out)?;
    let expected = Expected::parse(&server.host_key)
        .ok_or_else(|| failed(format!("the host key of {} is not a public key", server.name)))?;
    let (address, user, private_key) = (&server.address, &server.user, server.private_key.as_deref());
    let target = Target { address, port: server.port, user, private_key, expected };
    let what = format!("cannot {action} on {} ({target})", server.name);
    let open = async {
        let slot = if session == Session::Pooled { Some(Slot::take(cx.run, &server).await) } else { None };
        let connection = match slot.as_ref().and_then(Slot::idle) {
            Some(idle) if idle.answers().await => idle,
            stale => {
                drop(stale);
                connect(cx, &target).await?
            }
        };
        Ok::<_, Trouble>((slot, connection))
    };
    let (slot, connection) = tokio::select! {
        opened = open => opened.map_err(|it| with_way_out(it.into_error(&what)))?,
        () = cx.cancel.requested() => return Err(ProviderError::Cancelled),
    };
    let finished = remote.run(&connection, stop).await;
    match (slot, &finished) {
        (Some(slot), Ok(Finished { ending: Ending::Exited(_), .. })) => slot.give_back(connection),
        (Some(_), _) => {}
        (None, _) => pool::log_in_anew(&server),
    }
    finished.map_err(|trouble| trouble.into_error(&what))
}

async fn connect(cx: &Context<'_>, target: &Target<'_>) -> Result<Connection, Trouble> {
    for pause in PAUSES {
        match Connection::open(target, cx.environment).await {
            Err(Trouble::Unreachable(_)) => tokio::time::sleep(pause).await,
            settled => return settled,
        }
    }
    Connection::open(target, cx.environment).await
}

/// A server that does not answer, or not as itself, may still hold the object.
fn with_way_out(error: ProviderError) -> ProviderError {
    const WAY_OUT: &str = "If the server has moved or was replaced, update its instance. If it is gone for good, \
                           `wirebay forget` drops what is recorded";
    match error {
        ProviderError::Obstructed(kind, message) => ProviderError::Obstructed(kind, format!("{message}. {WAY_OUT}")),
        ProviderError::Failed(message) => failed(format!("{message}. {WAY_OUT}")),
        other => other,
    }
}
