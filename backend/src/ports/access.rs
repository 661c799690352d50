//! Where tokens, sessions and the audit log are kept.

use async_trait::async_trait;
use futures::stream::BoxStream;
use jiff::Timestamp;
use serde::de::DeserializeOwned;

use crate::{Error, ErrorCode, model::Token};

/// Each `body` is JSON: a `Token` or an `AuditEntry`.
#[async_trait]
pub(crate) trait AccessStore: Send + Sync {
    /// False if the name is taken.
    async fn add_token(&self, name: &str, hash: &str, body: &str) -> Result<bool, Error>;

    async fn token(&self, hash: &str) -> Result<Option<String>, Error>;

    async fn tokens(&self) -> Result<Vec<String>, Error>;

    /// The tokens, decoded and by name.
    async fn all_tokens(&self) -> Result<Vec<Token>, Error> {
        let bodies = self.tokens().await?;
        let mut tokens = bodies.iter().map(|body| decode("a token", body)).collect::<Result<Vec<Token>, _>>()?;
        tokens.sort_by(|one, other| one.name.cmp(&other.name));
        Ok(tokens)
    }

    /// Gives the token whose body is `old` another one. Does nothing if it has been revoked since.
    async fn change_token(&self, old: &str, new: &str) -> Result<(), Error>;

    /// False if there is none of that name.
    async fn remove_token(&self, name: &str) -> Result<bool, Error>;

    /// Adds a session, or changes when it expires. Times are in seconds since 1970.
    async fn put_session(&self, hash: &str, expires: i64) -> Result<(), Error>;

    async fn session_expiry(&self, hash: &str) -> Result<Option<i64>, Error>;

    /// False if there is none.
    async fn remove_session(&self, hash: &str) -> Result<bool, Error>;

    async fn remove_expired_sessions(&self, now: i64) -> Result<(), Error>;

    /// Yields at once, and whenever any process may have removed a token or a session. Never ends.
    fn removals(&self) -> BoxStream<'static, ()>;

    /// Whether the store's file does not exist yet, so that a write would create it.
    fn is_uncreated(&self) -> bool;

    /// Adds an audit entry, which is durable once this returns.
    async fn append(&self, project: Option<&str>, body: &str) -> Result<(), Error>;

    /// Audit entries with their sequence numbers, newest first.
    async fn entries(&self, selection: &AuditSelection) -> Result<Vec<(i64, String)>, Error>;

    /// Drops audit entries from before that time, and counts them.
    async fn drop_entries(&self, before: Timestamp, scope: AuditScope) -> Result<u64, Error>;

    /// The last call of a process that ends cleanly.
    async fn close(&self) {}
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum AuditScope {
    /// The schedule's entries.
    Routine,
    All,
}

/// A page of the audit log.
pub(crate) struct AuditSelection {
    /// `None` is every project.
    pub projects: Option<Vec<String>>,
    /// Also the entries that belong to no project.
    pub workspace: bool,
    pub before: i64,
    pub limit: i64,
}

pub(crate) fn decode<T: DeserializeOwned>(what: &str, body: &str) -> Result<T, Error> {
    serde_json::from_str(body)
        .map_err(|cause| Error::new(ErrorCode::Unavailable, format!("{what} in the database is damaged: {cause}")))
}
