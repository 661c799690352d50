//! Plugin processes, and the calls of protocols 5 and 6.
//!
//! Values here are *protocol values*. They hold no secrecy, may hold unknowns, and have every attribute of an object. Wherever a
//! type is dynamic stands null, an unknown, or the map `{type, value}`, with the type as [`Type::to_json`] spells it: so a
//! known one is also its own JSON state. A number that comes from a plugin has one spelling.
//!
//! [`Type::to_json`]: wirebay_library::Type::to_json

mod cache;
mod codec;
mod connection;
mod messages;
mod pool;
mod process;
mod renewal;
mod schema;
mod socket;
mod stderr;
mod stop;
#[cfg(test)]
mod tests;

use wirebay_library::{Value, ValuePath};

pub(super) use self::{
    connection::Connection,
    pool::{Loaded, Pool},
};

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

/// One object's state. The default stands for no object.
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

fn has_error(diagnostics: &[Diagnostic]) -> bool {
    diagnostics.iter().any(|it| it.is_error)
}

/// Keeps heavy work off the async threads.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, String> {
    tokio::task::spawn_blocking(work).await.map_err(|cause| format!("cannot work on a plugin's schema: {cause}"))
}
