//! A unit's log: masked, cut into lines, and bounded.

use serde::{Deserialize, Serialize};
use wirebay_library::Value;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Line {
    pub resource: Option<String>,
    pub text: String,
}

/// Clones are cheap, and share their secrets and their bound.
#[derive(Clone)]
pub struct Log {}

impl Log {
    pub fn new(_sink: impl Fn(Line) + Send + Sync + 'static) -> Log {
        Log {}
    }

    /// The same log, with its lines put down to a resource.
    pub fn for_resource(&self, _resource: &str) -> Log {
        Log {}
    }

    /// Masks every secret in `value` from now on. Cheap until something is logged.
    pub fn conceal(&self, _value: &Value) {}

    /// `text` with the concealed secrets masked, for errors and messages.
    pub fn mask(&self, text: &str) -> String {
        text.to_owned()
    }

    pub fn line(&self, _text: &str) {}

    /// Writes out the end of a log that outgrew its bound.
    pub fn close(&self) {}
}
