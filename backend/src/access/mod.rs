//! Named tokens, browsers' sessions, what their holders may do, and the log of what they did.

mod audit;
mod caller;
mod postgres;
mod sessions;
mod sqlite;
#[cfg(test)]
mod suite;
mod tokens;

use std::sync::Arc;

use async_trait::async_trait;
use futures::stream::BoxStream;
use serde::{Serialize, de::DeserializeOwned};

pub(crate) use self::{
    caller::{Caller, EVERY_PROJECT},
    sessions::{Cookie, SESSION_SECONDS},
    tokens::{Proof, TOKEN_PREFIX},
};
use crate::{Error, ErrorCode, Settings, backends::postgres::Database, settings::Place};

/// Kept where state is. Nothing is cached, so a revocation or a sign-out counts from the next request, on every server.
#[derive(Clone)]
pub(crate) struct Access {
    store: Arc<dyn Store>,
}

impl Access {
    pub(crate) fn new(settings: &Settings, database: Option<&Arc<Database>>) -> Access {
        match database.filter(|_| settings.team.state == Place::Postgres) {
            Some(database) => Access { store: Arc::new(postgres::PostgresAccess(database.clone())) },
            None => Access { store: Arc::new(sqlite::SqliteAccess::new(settings.state_path.clone())) },
        }
    }

    pub(crate) async fn close(&self) {
        self.store.close().await;
    }
}

/// Each `body` is JSON: a `Token` or an `AuditEntry`.
#[async_trait]
trait Store: Send + Sync {
    /// False if the name is taken.
    async fn add_token(&self, name: &str, hash: &str, body: &str) -> Result<bool, Error>;

    async fn token(&self, hash: &str) -> Result<Option<String>, Error>;

    async fn tokens(&self) -> Result<Vec<String>, Error>;

    /// False if there is none of that name.
    async fn remove_token(&self, name: &str) -> Result<bool, Error>;

    /// Adds it, or moves its end. Times are in seconds since 1970.
    async fn put_session(&self, hash: &str, expires: i64) -> Result<(), Error>;

    async fn session_expiry(&self, hash: &str) -> Result<Option<i64>, Error>;

    /// False if there is none.
    async fn remove_session(&self, hash: &str) -> Result<bool, Error>;

    async fn remove_expired_sessions(&self, now: i64) -> Result<(), Error>;

    /// Yields at once, and whenever any process may have removed a token or a session. Never ends.
    fn removals(&self) -> BoxStream<'static, ()>;

    /// Whether a write would make the first file.
    fn is_unmade(&self) -> bool;

    /// Durable once it returns.
    async fn append(&self, project: Option<&str>, body: &str) -> Result<(), Error>;

    /// With their numbers, newest first.
    async fn entries(&self, selection: &Selection) -> Result<Vec<(i64, String)>, Error>;

    /// The last call of a process that ends cleanly.
    async fn close(&self) {}
}

/// A page of the audit log.
struct Selection {
    /// `None` is every project.
    projects: Option<Vec<String>>,
    /// Also the entries that belong to no project.
    workspace: bool,
    before: i64,
    limit: i64,
}

fn encode(value: &impl Serialize) -> String {
    serde_json::json!(value).to_string()
}

fn decode<T: DeserializeOwned>(what: &str, body: &str) -> Result<T, Error> {
    serde_json::from_str(body)
        .map_err(|cause| Error::new(ErrorCode::Unavailable, format!("{what} in the database is damaged: {cause}")))
}
