//! Tokens, sessions and the audit log in `state.db`.

use std::{path::PathBuf, time::Duration};

use async_trait::async_trait;
use futures::stream::BoxStream;
use sqlx::{query, query_as, query_scalar};

use super::SqliteFile;
use crate::{
    Error,
    model::SCHEDULE,
    ports::access::{AccessStore, AuditScope, AuditSelection},
};

/// How often an open socket's token or session is looked up.
const POLL: Duration = Duration::from_millis(250);

pub(crate) struct SqliteAccess(SqliteFile);

impl SqliteAccess {
    pub(crate) fn new(folder: PathBuf) -> SqliteAccess {
        SqliteAccess(SqliteFile::new(folder))
    }
}

#[async_trait]
impl AccessStore for SqliteAccess {
    async fn add_token(&self, name: &str, hash: &str, body: &str) -> Result<bool, Error> {
        let insert = query("INSERT INTO tokens VALUES (?, ?, ?) ON CONFLICT (name) DO NOTHING");
        Ok(self.0.execute(insert.bind(name).bind(hash).bind(body)).await? == 1)
    }

    async fn token(&self, hash: &str) -> Result<Option<String>, Error> {
        let select = query_scalar("SELECT body FROM tokens WHERE hash = ?").bind(hash);
        self.0.read(async |db| select.fetch_optional(db).await).await
    }

    async fn tokens(&self) -> Result<Vec<String>, Error> {
        self.0.read(async |db| query_scalar("SELECT body FROM tokens").fetch_all(db).await).await
    }

    async fn change_token(&self, old: &str, new: &str) -> Result<(), Error> {
        self.0.execute(query("UPDATE tokens SET body = ? WHERE body = ?").bind(new).bind(old)).await.map(drop)
    }

    async fn remove_token(&self, name: &str) -> Result<bool, Error> {
        Ok(!self.is_uncreated() && self.0.execute(query("DELETE FROM tokens WHERE name = ?").bind(name)).await? == 1)
    }

    async fn put_session(&self, hash: &str, expires: i64) -> Result<(), Error> {
        self.0.execute(query("INSERT OR REPLACE INTO sessions VALUES (?, ?)").bind(hash).bind(expires)).await.map(drop)
    }

    async fn session_expiry(&self, hash: &str) -> Result<Option<i64>, Error> {
        let select = query_scalar("SELECT expires FROM sessions WHERE hash = ?").bind(hash);
        self.0.read(async |db| select.fetch_optional(db).await).await
    }

    async fn remove_session(&self, hash: &str) -> Result<bool, Error> {
        Ok(self.0.execute(query("DELETE FROM sessions WHERE hash = ?").bind(hash)).await? == 1)
    }

    async fn remove_expired_sessions(&self, now: i64) -> Result<(), Error> {
        self.0.execute(query("DELETE FROM sessions WHERE expires <= ?").bind(now)).await.map(drop)
    }

    fn removals(&self) -> BoxStream<'static, ()> {
        Box::pin(async_stream::stream! {
            loop {
                yield;
                tokio::time::sleep(POLL).await;
            }
        })
    }

    fn is_uncreated(&self) -> bool {
        self.0.is_uncreated()
    }

    async fn close(&self) {
        self.0.close().await;
    }

    async fn append(&self, project: Option<&str>, body: &str) -> Result<(), Error> {
        self.0
            .execute(query("INSERT INTO audit (project, body) VALUES (?, ?)").bind(project).bind(body))
            .await
            .map(drop)
    }

    async fn drop_entries(&self, before: jiff::Timestamp, scope: AuditScope) -> Result<u64, Error> {
        let find = "SELECT seq FROM audit
            WHERE julianday(body ->> 'time') < julianday(?1) AND (?2 OR body ->> 'name' = ?3)";
        let find = query_scalar(find).bind(before.to_string()).bind(scope == AuditScope::All).bind(SCHEDULE);
        let expired: Vec<i64> = self.0.read(async |db| find.fetch_all(db).await).await?;
        // In batches, so that no commit waits long.
        for batch in expired.chunks(10_000) {
            let delete = query("DELETE FROM audit WHERE seq IN (SELECT value FROM json_each(?))");
            self.0.execute(delete.bind(serde_json::json!(batch).to_string())).await?;
        }
        Ok(expired.len() as u64)
    }

    async fn entries(
        &self,
        AuditSelection { projects, workspace, before, limit }: &AuditSelection,
    ) -> Result<Vec<(i64, String)>, Error> {
        let select = query_as(
            "SELECT seq, body FROM audit WHERE seq < ?1 AND CASE WHEN project IS NULL THEN ?2
                 ELSE ?3 IS NULL OR project IN (SELECT value FROM json_each(?3)) END
             ORDER BY seq DESC LIMIT ?4",
        );
        let projects = projects.as_ref().map(|names| serde_json::json!(names).to_string());
        let select = select.bind(before).bind(workspace).bind(projects).bind(limit);
        self.0.read(async |db| select.fetch_all(db).await).await
    }
}
