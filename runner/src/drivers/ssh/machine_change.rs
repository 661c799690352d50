//! What becomes of a command or a file when its server has moved or been replaced.

use wirebay_library::{Map, Value};

use super::{location, server::Server};
use crate::{Context, Effect, Prior, ProviderError, ServerStatus, drivers::common::settings::Settings};

/// Whether an object stays on the same machine.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum MachineChange {
    Same,
    /// The machine is gone, or a new one has taken its place.
    Replaced,
    /// The object moves to another server. With the same host key, that may be this machine under another name.
    Moved {
        /// `None` in a plan that does not know the new key.
        same_key: Option<bool>,
    },
    Unknown,
}

impl MachineChange {
    pub(super) fn of(cx: &Context<'_>, desired: &Map, prior: Option<Prior<'_>>) -> MachineChange {
        let Some(prior) = prior else { return MachineChange::Same };
        let (before, after) = (prior.settings.value("server"), desired.value("server"));
        let (old, new) = (Server::machine(before), Server::machine(after));
        let key = |server: &Value| server.as_map().map(|it| it.value("hostKey").revealed());
        match location::status(cx, before) {
            _ if !new.is_unknown() && old.exposed() == new.exposed() => MachineChange::Same,
            ServerStatus::Left => {
                let new_key = key(after).filter(|key| !key.is_unknown());
                MachineChange::Moved { same_key: new_key.map(|new| key(before) == Some(new)) }
            }
            _ if old.is_unknown() || new.is_unknown() => MachineChange::Unknown,
            _ => MachineChange::Replaced,
        }
    }

    /// A replaced machine needs only a write, as nothing is left to delete. Fails early if a write could not log in.
    pub(super) fn adjust_effect(
        self,
        cx: &Context<'_>,
        desired: &Map,
        effect: Effect,
    ) -> Result<Effect, ProviderError> {
        let server = desired.value("server");
        let effect = match (self, effect) {
            (MachineChange::Replaced, _) | (MachineChange::Unknown, Effect::Keep) => Effect::Write,
            (MachineChange::Moved { same_key }, _) => Effect::Replace {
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
            MachineChange::Moved { same_key: None } => {
                let note = "if the new server turns out to have the same host key, the old object is deleted first";
                return Some(note.to_owned());
            }
            MachineChange::Same | MachineChange::Moved { .. } => return None,
            MachineChange::Replaced => "as its server is a new machine",
            MachineChange::Unknown => "if its server turns out to be a new machine",
        };
        Some(format!("it is created again {when}; nothing is deleted on the old one"))
    }
}

/// A lost machine is not a change to the object itself: [`MachineChange`] decides what follows from it.
pub(super) fn without_lost_machine_drift(prior: Prior<'_>) -> Prior<'_> {
    Prior { drift: if location::is_lost_machine_drift(prior.drift) { &[] } else { prior.drift }, ..prior }
}
