//! A plugin's state, as a record keeps it.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde::{Deserialize, Serialize};
use wirebay_library::Value;

use crate::{Object, drivers::plugin::host::State};

const FORMAT: u32 = 1;

/// An object's private part: one secret, which holds this as JSON.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct StoredState {
    format: u32,
    /// Of the plugin that wrote it.
    pub version: String,
    state: serde_json::Value,
    /// In base64.
    private: String,
    identity: serde_json::Value,
    pub identity_version: u64,
    /// The object differed from its settings when it was read.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub drifted: bool,
}

impl StoredState {
    /// `state` holds no unknown.
    pub(super) fn new(state: &State, version: &str, identity_version: u64) -> StoredState {
        StoredState {
            format: FORMAT,
            version: version.to_owned(),
            state: state.value.shown(),
            private: STANDARD.encode(&state.private),
            identity: state.identity.shown(),
            identity_version,
            drifted: false,
        }
    }

    /// `None` for an object that no plugin has written.
    pub(super) fn of(object: &Object) -> Result<Option<StoredState>, String> {
        if object.private.is_null() {
            return Ok(None);
        }
        match serde_json::from_str::<StoredState>(object.private.as_str().unwrap_or_default()) {
            Ok(stored) if stored.format <= FORMAT => Ok(Some(stored)),
            _ => Err("its recorded state cannot be read; a newer Wirebay may have written it".to_owned()),
        }
    }

    pub(super) fn state(&self) -> State {
        let private = STANDARD.decode(&self.private).unwrap_or_default();
        State { value: self.state.clone().into(), private, identity: self.identity.clone().into() }
    }

    pub(super) fn sealed(&self) -> Value {
        Value::secret(serde_json::to_string(self).expect("JSON has only text for keys"))
    }
}
