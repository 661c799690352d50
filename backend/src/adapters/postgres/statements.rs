//! Runs single statements, and retries them when the connection breaks.

use std::time::Duration;

use sqlx::{
    FromRow, PgPool, Postgres,
    postgres::{PgArguments, PgRow},
    query::QueryAs,
};
use tokio::time::{Instant, sleep, timeout};

use super::{CONNECT_TIMEOUT, Database};
use crate::Error;

const PAUSE: Duration = Duration::from_millis(100);
/// After this long without an answer, a connection counts as broken.
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(300);

pub(crate) type Statement<'q, T> = QueryAs<'q, Postgres, T, PgArguments>;

pub(crate) trait Row: for<'r> FromRow<'r, PgRow> + Send + Unpin + 'static {}

impl<T: for<'r> FromRow<'r, PgRow> + Send + Unpin + 'static> Row for T {}

/// Whether the same statement may succeed on another connection, or a moment later.
fn is_transient(error: &sqlx::Error) -> bool {
    match error {
        // A broken connection, a shutdown or a start, too many connections, a deadlock, a node that is read-only.
        sqlx::Error::Database(error) => error
            .code()
            .is_some_and(|code| ["08", "57P0", "53300", "40", "25006"].iter().any(|class| code.starts_with(class))),
        error => matches!(error, sqlx::Error::Io(_) | sqlx::Error::Tls(_) | sqlx::Error::PoolTimedOut),
    }
}

async fn once<T: Row>(pool: &PgPool, statement: Statement<'_, T>, limit: Duration) -> sqlx::Result<Vec<T>> {
    let mut connection = pool.acquire().await?;
    let answer = timeout(limit, statement.fetch_all(&mut *connection)).await;
    answer.unwrap_or_else(|_| {
        // The pool would wait for the answer before it let go of the connection.
        drop(connection.detach());
        Err(sqlx::Error::PoolTimedOut)
    })
}

impl Database {
    /// For a statement that may run twice. Tries again for a few seconds.
    pub(crate) async fn fetch<'q, T: Row>(
        &self,
        action: &str,
        statement: impl Fn() -> Statement<'q, T>,
    ) -> Result<Vec<T>, Error> {
        let deadline = Instant::now() + CONNECT_TIMEOUT;
        self.fetch_while(action, statement, || Instant::now() < deadline).await
    }

    /// Like `fetch`, but retries for as long as `is_wanted`.
    pub(crate) async fn fetch_while<'q, T: Row>(
        &self,
        action: &str,
        statement: impl Fn() -> Statement<'q, T>,
        is_wanted: impl Fn() -> bool,
    ) -> Result<Vec<T>, Error> {
        let pool = self.pool().await?;
        loop {
            match once(pool, statement(), STATEMENT_TIMEOUT).await {
                Err(error) if is_transient(&error) && is_wanted() => sleep(PAUSE).await,
                answer => return answer.map_err(|error| self.failure(action, &error)),
            }
        }
    }

    /// For a statement that must not run twice.
    pub(crate) async fn fetch_once<T: Row>(&self, action: &str, statement: Statement<'_, T>) -> Result<Vec<T>, Error> {
        once(self.pool().await?, statement, STATEMENT_TIMEOUT).await.map_err(|error| self.failure(action, &error))
    }

    /// One try, on connections that no other work can take up.
    pub(crate) async fn fetch_urgently<T: Row>(
        &self,
        statement: Statement<'_, T>,
        limit: Duration,
    ) -> sqlx::Result<Vec<T>> {
        once(&self.reserve, statement, limit).await
    }
}
