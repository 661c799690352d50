//! Finds a recorded server's current address and login through the unit's wires, as it may have moved or been replaced.

use wirebay_library::{Change, Map, Value};

use super::server::Server;
use crate::{Context, ServerStatus, Since, Wire, drivers::common::settings::Settings};

const CONNECTION_FIELDS: [&str; 5] = ["address", "port", "user", "privateKey", "hostKey"];

#[derive(Debug, PartialEq)]
pub(in crate::drivers) enum ServerLocation {
    /// The recorded server, with its current connection fields.
    At(Value),
    /// The machine is gone, or another has taken its place.
    Lost,
    /// The wired server is not known yet, which happens only in a plan.
    Unknown,
}

impl ServerLocation {
    pub(in crate::drivers) fn of(cx: &Context<'_>, recorded: &Value) -> ServerLocation {
        ServerLocation::from_wires(cx.records.wires(), recorded)
    }

    /// The location of the `server` in a resource's settings.
    pub(super) fn of_settings(cx: &Context<'_>, settings: &Map) -> ServerLocation {
        ServerLocation::of(cx, settings.value("server"))
    }

    fn from_wires(wires: &[Wire], recorded: &Value) -> ServerLocation {
        if recorded.has_unknown() {
            return ServerLocation::Unknown;
        }
        let machine = Server::machine(recorded);
        let is_same_machine = |server: &Value| Server::machine(server).exposed() == machine.exposed();
        let verdict = |Wire { brought, since }: &Wire| match since {
            Since::Gives(current) | Since::Left(current) if is_same_machine(current) => {
                Some(with_current_connection(recorded, current))
            }
            _ if !is_same_machine(brought) => None,
            Since::Left(_) => None,
            Since::Gone => Some(ServerLocation::Lost),
            Since::Gives(current) if Server::machine(current).as_str().is_some() => Some(ServerLocation::Lost),
            Since::Gives(current) => current.has_unknown().then_some(ServerLocation::Unknown),
        };
        wires.iter().find_map(verdict).unwrap_or_else(|| ServerLocation::At(recorded.clone()))
    }
}

/// A recorded server, as `wires` say that it is reached today. `None` if it is gone, or another has taken its place.
pub fn current_server(wires: &[Wire], recorded: &Value) -> Option<Value> {
    match ServerLocation::from_wires(wires, recorded) {
        ServerLocation::At(server) => Some(server),
        ServerLocation::Lost | ServerLocation::Unknown => None,
    }
}

pub(in crate::drivers) fn status(cx: &Context<'_>, recorded: &Value) -> ServerStatus {
    let machine = Server::machine(recorded);
    let wire = cx.records.wires().iter().find(|wire| Server::machine(&wire.brought).exposed() == machine.exposed());
    match ServerLocation::of(cx, recorded) {
        ServerLocation::Lost => ServerStatus::Lost,
        _ if wire.is_some_and(|wire| matches!(wire.since, Since::Left(_))) => ServerStatus::Left,
        _ => ServerStatus::InUse,
    }
}

fn with_current_connection(recorded: &Value, current: &Value) -> ServerLocation {
    let checked = Server::check(current).unwrap_or_default();
    let mut server = recorded.as_map().cloned().unwrap_or_default();
    // A guest that is no longer contacted over SSH has no connection fields, so the recorded ones stay.
    if let Some(current) = checked.as_map().filter(|it| it.contains_key("hostKey") && it.contains_key("address")) {
        server.retain(|name, _| !CONNECTION_FIELDS.contains(&name.as_str()));
        server
            .extend(CONNECTION_FIELDS.iter().filter_map(|name| Some((name.to_string(), current.get(*name)?.clone()))));
    }
    let server = Value::from(server);
    if server.has_unknown() { ServerLocation::Unknown } else { ServerLocation::At(server) }
}

/// The drift of an object whose machine is lost. It only makes the unit outdated: a diff compares the machines' ids.
pub(in crate::drivers) fn lost_machine_drift(server: &Value) -> Change {
    let name = server.as_map().map(|server| server.value("name").clone());
    Change::of("machine", name.unwrap_or_default(), "(gone or replaced)")
}

pub(in crate::drivers) fn is_lost_machine_drift(drift: &[Change]) -> bool {
    drift.iter().any(|change| change.touches("machine"))
}

/// A copy of `settings` with another `server`.
pub(super) fn with_server(server: Value, settings: &Map) -> Map {
    let mut settings = settings.clone();
    settings.insert("server".to_owned(), server);
    settings
}
