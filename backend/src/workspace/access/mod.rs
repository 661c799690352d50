//! Named tokens, browsers' sessions, and the audit log.

mod audit;
mod authenticated;
mod sessions;
#[cfg(test)]
mod suite;
mod tokens;

use std::sync::Arc;

use serde::Serialize;

pub(crate) use self::{
    authenticated::Authenticated,
    sessions::{Cookie, SESSION_SECONDS},
    tokens::TokenDigest,
};
use crate::ports::access::{AccessStore, decode};

/// Tokens, sessions and the audit log, stored beside state. Nothing is cached, so a revocation or a sign-out counts
/// from the next request, on every server.
#[derive(Clone)]
pub(crate) struct Access {
    store: Arc<dyn AccessStore>,
}

impl Access {
    pub(crate) fn new(store: Arc<dyn AccessStore>) -> Access {
        Access { store }
    }
}

fn encode(value: &impl Serialize) -> String {
    serde_json::json!(value).to_string()
}
