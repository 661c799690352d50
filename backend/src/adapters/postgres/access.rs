//! Tokens, sessions and the audit log in PostgreSQL, where every server finds them.

use std::sync::Arc;

use async_trait::async_trait;
use futures::{StreamExt, stream::BoxStream};
use sqlx::{query, query_as, query_scalar};

use super::{Database, notify};
use crate::{
    Error,
    model::SCHEDULE,
    ports::access::{AccessStore, AuditScope, AuditSelection},
};

const REVOKED: &str = "revoked";

pub(crate) struct PostgresAccess(pub(crate) Arc<Database>);

impl PostgresAccess {
    /// Deletes one row, and tells every server to check the credentials of its open sockets.
    async fn remove(&self, action: &str, delete: &'static str, which: &str) -> Result<bool, Error> {
        let failed = |error| self.0.failure(action, &error);
        let mut transaction = self.0.pool().await?.begin().await.map_err(failed)?;
        let removed = query(delete).bind(which).execute(&mut *transaction).await.map_err(failed)?.rows_affected() == 1;
        notify(&mut transaction, REVOKED, "").await.map_err(failed)?;
        transaction.commit().await.map(|()| removed).map_err(failed)
    }
}

#[async_trait]
impl AccessStore for PostgresAccess {
    async fn add_token(&self, name: &str, hash: &str, body: &str) -> Result<bool, Error> {
        let insert = query("INSERT INTO wirebay_tokens VALUES ($1, $2, $3) ON CONFLICT (name) DO NOTHING");
        let done = insert.bind(name).bind(hash).bind(body).execute(self.0.pool().await?).await;
        Ok(done.map_err(|error| self.0.failure("store the token", &error))?.rows_affected() == 1)
    }

    async fn token(&self, hash: &str) -> Result<Option<String>, Error> {
        let select = query_scalar("SELECT body FROM wirebay_tokens WHERE hash = $1").bind(hash);
        select.fetch_optional(self.0.pool().await?).await.map_err(|error| self.0.failure("check the token", &error))
    }

    async fn tokens(&self) -> Result<Vec<String>, Error> {
        let select = query_scalar("SELECT body FROM wirebay_tokens");
        select.fetch_all(self.0.pool().await?).await.map_err(|error| self.0.failure("list the tokens", &error))
    }

    async fn change_token(&self, old: &str, new: &str) -> Result<(), Error> {
        let update = query("UPDATE wirebay_tokens SET body = $2 WHERE body = $1").bind(old).bind(new);
        update.execute(self.0.pool().await?).await.map(drop).map_err(|error| self.0.failure("change the token", &error))
    }

    async fn remove_token(&self, name: &str) -> Result<bool, Error> {
        self.remove("revoke the token", "DELETE FROM wirebay_tokens WHERE name = $1", name).await
    }

    async fn put_session(&self, hash: &str, expires: i64) -> Result<(), Error> {
        let insert =
            query("INSERT INTO wirebay_sessions VALUES ($1, $2) ON CONFLICT (hash) DO UPDATE SET expires = $2");
        let done = insert.bind(hash).bind(expires).execute(self.0.pool().await?).await;
        done.map(drop).map_err(|error| self.0.failure("store the session", &error))
    }

    async fn session_expiry(&self, hash: &str) -> Result<Option<i64>, Error> {
        let select = query_scalar("SELECT expires FROM wirebay_sessions WHERE hash = $1").bind(hash);
        select.fetch_optional(self.0.pool().await?).await.map_err(|error| self.0.failure("check the session", &error))
    }

    async fn remove_session(&self, hash: &str) -> Result<bool, Error> {
        self.remove("end the session", "DELETE FROM wirebay_sessions WHERE hash = $1", hash).await
    }

    async fn remove_expired_sessions(&self, now: i64) -> Result<(), Error> {
        let delete = query("DELETE FROM wirebay_sessions WHERE expires <= $1").bind(now);
        delete
            .execute(self.0.pool().await?)
            .await
            .map(drop)
            .map_err(|error| self.0.failure("drop old sessions", &error))
    }

    fn removals(&self) -> BoxStream<'static, ()> {
        self.0.subscribe(REVOKED).map(drop).boxed()
    }

    fn is_uncreated(&self) -> bool {
        false
    }

    async fn append(&self, project: Option<&str>, body: &str) -> Result<(), Error> {
        let insert = query("INSERT INTO wirebay_audit (project, body) VALUES ($1, $2)").bind(project).bind(body);
        let done = insert.execute(self.0.pool().await?).await;
        done.map(drop).map_err(|error| self.0.failure("write the audit log", &error))
    }

    async fn drop_entries(&self, before: jiff::Timestamp, scope: AuditScope) -> Result<u64, Error> {
        // Fields are found by pattern, because PostgreSQL's JSON operators refuse a body that holds \u0000.
        let sql = r#"WITH dropped AS (
                DELETE FROM wirebay_audit WHERE substring(body FROM '"time":"([^"]+)')::timestamptz < to_timestamp($1)
                AND ($2 OR strpos(body, '"name":' || to_json($3::text)::text) > 0) RETURNING 1
            ) SELECT count(*) FROM dropped"#;
        let seconds = before.as_duration().as_secs_f64();
        let delete = || query_as::<_, (i64,)>(sql).bind(seconds).bind(scope == AuditScope::All).bind(SCHEDULE);
        Ok(self.0.fetch("drop old audit entries", delete).await?.pop().map_or(0, |(count,)| count.unsigned_abs()))
    }

    async fn entries(&self, selection: &AuditSelection) -> Result<Vec<(i64, String)>, Error> {
        let select = query_as(
            "SELECT seq, body FROM wirebay_audit
             WHERE seq < $1 AND CASE WHEN project IS NULL THEN $2 ELSE $3::text[] IS NULL OR project = ANY($3) END
             ORDER BY seq DESC LIMIT $4",
        );
        let select = select.bind(selection.before).bind(selection.workspace).bind(&selection.projects);
        let rows = select.bind(selection.limit).fetch_all(self.0.pool().await?).await;
        rows.map_err(|error| self.0.failure("read the audit log", &error))
    }
}
