//! Plugin processes, and the calls of protocols 5 and 6.
//!
//! Values here are *wire values*. They hold no secrecy, may hold unknowns, and have every attribute of an object. Wherever a
//! type is dynamic stands null, an unknown, or the map `{type, value}`, with the type as [`Type::to_json`] spells it: so a
//! known one is also its own JSON state. A number that comes from a plugin has one spelling.
//!
//! [`Type::to_json`]: wirebay_library::Type::to_json

use std::sync::Arc;

use wirebay_library::{PluginSchema, Value, ValuePath, Verb};

use super::Installed;
use crate::Environment;

/// The error says that the plugin could not be asked, or crashed. It is not masked.
pub(super) type Reply<T> = Result<Answer<T>, String>;

#[derive(Debug)]
pub(super) struct Answer<T> {
    pub value: T,
    pub diagnostics: Vec<Diagnostic>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Diagnostic {
    pub is_error: bool,
    pub summary: String,
    pub detail: String,
    /// Empty if it is about no attribute.
    pub path: ValuePath,
}

/// Of one object. The default is that of none.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct State {
    pub value: Value,
    pub private: Vec<u8>,
    /// Null if there is none.
    pub identity: Value,
}

#[derive(Clone, Debug)]
pub(super) struct Plan {
    pub state: State,
    /// As the plugin gave them, changed or not.
    pub requires_replace: Vec<ValuePath>,
}

pub(super) struct Pool;

/// A configured process, which is not reaped while this is held.
pub(super) struct Connection;

#[allow(unused_variables)]
impl Pool {
    pub(super) fn new(environment: Environment) -> Pool {
        Pool
    }

    pub(super) async fn schema(&self, installed: &Installed) -> Result<Arc<PluginSchema>, String> {
        unimplemented!()
    }

    /// The project's process with this configuration, which is started, validated and configured if there is none alive.
    /// With no connection, the diagnostics say why. Only the caller that started the process gets its warnings.
    pub(super) async fn connect(
        &self,
        project: &str,
        installed: &Installed,
        config: &Value,
    ) -> Reply<Option<Connection>> {
        unimplemented!()
    }
}

/// Any of these futures may be dropped. A type's name is one that the schema has.
#[allow(unused_variables)]
impl Connection {
    pub(super) async fn validate(&self, verb: Verb, name: &str, config: &Value) -> Reply<()> {
        unimplemented!()
    }

    /// Brings a state that another version of the plugin wrote to today's schemas, given the versions of its value and of its
    /// identity. One from a newer schema is refused.
    pub(super) async fn upgrade(&self, name: &str, state: &State, version: u64, identity_version: u64) -> Reply<State> {
        unimplemented!()
    }

    pub(super) async fn read(&self, name: &str, state: &State) -> Reply<State> {
        unimplemented!()
    }

    pub(super) async fn plan(&self, name: &str, prior: &State, proposed: &Value, config: &Value) -> Reply<Plan> {
        unimplemented!()
    }

    /// The private bytes and the identity are the plan's. An error may come with a partial state.
    pub(super) async fn apply(&self, name: &str, prior: &State, planned: &State, config: &Value) -> Reply<State> {
        unimplemented!()
    }

    /// The stubs of this very type, each still to be read.
    pub(super) async fn import(&self, name: &str, id: &str) -> Reply<Vec<State>> {
        unimplemented!()
    }

    pub(super) async fn read_data(&self, name: &str, config: &Value) -> Reply<Value> {
        unimplemented!()
    }

    /// Ends the process at once, and so every call in flight.
    pub(super) fn kill(&self) {
        unimplemented!()
    }
}
