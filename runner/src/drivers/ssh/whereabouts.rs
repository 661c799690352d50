//! Where a recorded server is today, by what has become of the unit's wires.

use wirebay_library::{Change, Value};

use super::server::Server;
use crate::{Context, ServerStatus, Since, Wire, drivers::common::settings::Settings};

const WAY_IN: [&str; 5] = ["address", "port", "user", "privateKey", "hostKey"];

#[derive(Debug, PartialEq)]
pub(in crate::drivers) enum Whereabouts {
    /// The recorded server, with today's way in.
    At(Value),
    /// The machine is gone, or another has taken its place.
    Lost,
    /// Only in a plan.
    Unknown,
}

impl Whereabouts {
    pub(in crate::drivers) fn of(cx: &Context<'_>, recorded: &Value) -> Whereabouts {
        Whereabouts::by(cx.records.wires(), recorded)
    }

    fn by(wires: &[Wire], recorded: &Value) -> Whereabouts {
        if recorded.has_unknown() {
            return Whereabouts::Unknown;
        }
        let machine = Server::machine(recorded);
        let is_it = |server: &Value| Server::machine(server).exposed() == machine.exposed();
        let verdict = |Wire { brought, since }: &Wire| match since {
            Since::Gives(today) | Since::Left(today) if is_it(today) => Some(follow(recorded, today)),
            _ if !is_it(brought) => None,
            Since::Left(_) => None,
            Since::Gone => Some(Whereabouts::Lost),
            Since::Gives(today) if Server::machine(today).as_str().is_some() => Some(Whereabouts::Lost),
            Since::Gives(today) => today.has_unknown().then_some(Whereabouts::Unknown),
        };
        wires.iter().find_map(verdict).unwrap_or_else(|| Whereabouts::At(recorded.clone()))
    }
}

pub(in crate::drivers) fn status(cx: &Context<'_>, recorded: &Value) -> ServerStatus {
    let machine = Server::machine(recorded);
    let wire = cx.records.wires().iter().find(|wire| Server::machine(&wire.brought).exposed() == machine.exposed());
    match Whereabouts::of(cx, recorded) {
        Whereabouts::Lost => ServerStatus::Lost,
        _ if wire.is_some_and(|wire| matches!(wire.since, Since::Left(_))) => ServerStatus::Left,
        _ => ServerStatus::InUse,
    }
}

fn follow(recorded: &Value, today: &Value) -> Whereabouts {
    let checked = Server::check(today).unwrap_or_default();
    let mut server = recorded.as_map().cloned().unwrap_or_default();
    // A guest that is no longer contacted over SSH says nothing of the way in.
    if let Some(today) = checked.as_map().filter(|it| it.contains_key("hostKey") && it.contains_key("address")) {
        server.retain(|name, _| !WAY_IN.contains(&name.as_str()));
        server.extend(WAY_IN.iter().filter_map(|name| Some((name.to_string(), today.get(*name)?.clone()))));
    }
    let server = Value::from(server);
    if server.has_unknown() { Whereabouts::Unknown } else { Whereabouts::At(server) }
}

/// The drift of what stood on a lost machine. It makes the unit outdated, and a diff goes by the machines themselves.
pub(in crate::drivers) fn loss(server: &Value) -> Change {
    let name = server.as_map().map(|server| server.value("name").clone());
    Change::of("machine", name.unwrap_or_default(), "(gone or replaced)")
}

pub(in crate::drivers) fn is_loss(drift: &[Change]) -> bool {
    drift.iter().any(|change| change.touches("machine"))
}
