//! Duties, observations and the outbox in PostgreSQL, where every server finds them.

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
    time::Duration,
};

use async_trait::async_trait;
use futures::{StreamExt, stream::BoxStream};
use sqlx::query_as;
use wirebay_runner::random_text;

use super::Database;
use crate::{Error, ports::monitor::MonitorStore};

/// A stopping server does not wait longer for the database. Its duties then end with their terms.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) struct PostgresMonitor {
    database: Arc<Database>,
    /// This process's name among the holders of duties. It is made with the first claim.
    holder: OnceLock<String>,
}

impl PostgresMonitor {
    pub(crate) fn new(database: Arc<Database>) -> PostgresMonitor {
        PostgresMonitor { database, holder: OnceLock::new() }
    }

    /// `None` is every duty.
    async fn release_duties(&self, duty: Option<&str>) -> Result<(), Error> {
        let Some(holder) = self.holder.get() else { return Ok(()) };
        let sql = "DELETE FROM wirebay_duties WHERE holder = $1 AND duty = coalesce($2, duty)";
        self.database.fetch("release a duty", || query_as::<_, ()>(sql).bind(holder).bind(duty)).await.map(drop)
    }
}

#[async_trait]
impl MonitorStore for PostgresMonitor {
    async fn claim(&self, duty: &str, term: Duration) -> Result<bool, Error> {
        let sql = "INSERT INTO wirebay_duties AS d VALUES ($1, $2, clock_timestamp() + make_interval(secs => $3))
                   ON CONFLICT (duty) DO UPDATE SET holder = excluded.holder, expires = excluded.expires
                   WHERE d.holder = excluded.holder OR d.expires <= clock_timestamp() RETURNING true";
        let holder = self.holder.get_or_init(|| random_text(20));
        let claim = || query_as::<_, (bool,)>(sql).bind(duty).bind(holder).bind(term.as_secs_f64());
        Ok(!self.database.fetch("claim a duty", claim).await?.is_empty())
    }

    async fn release(&self, duty: &str) -> Result<(), Error> {
        self.release_duties(Some(duty)).await
    }

    async fn put(&self, project: &str, kind: &str, rows: Vec<(String, Option<String>)>) -> Result<(), Error> {
        if rows.is_empty() {
            return Ok(());
        }
        let sql = "WITH given AS (SELECT * FROM unnest($3::text[], $4::text[]) AS given (key, body)),
                   deleted AS (
                       DELETE FROM wirebay_monitor_rows
                       WHERE project = $1 AND kind = $2 AND key IN (SELECT key FROM given WHERE body IS NULL)
                   ), written AS (
                       INSERT INTO wirebay_monitor_rows SELECT $1, $2, key, body FROM given WHERE body IS NOT NULL
                       ON CONFLICT (project, kind, key) DO UPDATE SET body = excluded.body
                   ) SELECT wirebay_announce('monitor/' || $2, $1)";
        let (keys, bodies): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
        let write = || query_as::<_, (bool,)>(sql).bind(project).bind(kind).bind(&keys).bind(&bodies);
        self.database.fetch(&format!("store the {kind} of {project}"), write).await.map(drop)
    }

    async fn get(&self, project: &str, kind: &str) -> Result<BTreeMap<String, String>, Error> {
        let sql = "SELECT key, body FROM wirebay_monitor_rows WHERE project = $1 AND kind = $2";
        let select = || query_as::<_, (String, String)>(sql).bind(project).bind(kind);
        Ok(self.database.fetch(&format!("read the {kind} of {project}"), select).await?.into_iter().collect())
    }

    fn watch(&self, project: &str, kind: &str) -> BoxStream<'static, ()> {
        self.database.subscribe(&format!("monitor/{kind}/{project}")).map(drop).boxed()
    }

    async fn remove_project(&self, project: &str) -> Result<(), Error> {
        let delete = || query_as::<_, ()>("DELETE FROM wirebay_monitor_rows WHERE project = $1").bind(project);
        self.database.fetch(&format!("drop what was observed of {project}"), delete).await.map(drop)
    }

    async fn rename_project(&self, from: &str, to: &str) -> Result<(), Error> {
        let sql = "WITH moved AS (DELETE FROM wirebay_monitor_rows WHERE project = $1 RETURNING kind, key, body)
                   INSERT INTO wirebay_monitor_rows SELECT $2, kind, key, body FROM moved ON CONFLICT DO NOTHING";
        let rename = || query_as::<_, ()>(sql).bind(from).bind(to);
        self.database.fetch(&format!("move what was observed of {from}"), rename).await.map(drop)
    }

    async fn enqueue(&self, id: &str, body: &str) -> Result<(), Error> {
        let sql = "INSERT INTO wirebay_outbox (id, body) VALUES ($1, $2) ON CONFLICT DO NOTHING";
        self.database.fetch("store a notice", || query_as::<_, ()>(sql).bind(id).bind(body)).await.map(drop)
    }

    async fn oldest_notice(&self) -> Result<Option<(String, String)>, Error> {
        let select = || query_as::<_, (String, String)>("SELECT id, body FROM wirebay_outbox ORDER BY seq LIMIT 1");
        Ok(self.database.fetch("read the notices", select).await?.pop())
    }

    async fn dequeue(&self, id: &str) -> Result<(), Error> {
        let delete = || query_as::<_, ()>("DELETE FROM wirebay_outbox WHERE id = $1").bind(id);
        self.database.fetch("drop a notice", delete).await.map(drop)
    }

    async fn trim_outbox(&self, kept: u32) -> Result<u64, Error> {
        let sql = "DELETE FROM wirebay_outbox
                   WHERE seq <= (SELECT seq FROM wirebay_outbox ORDER BY seq DESC LIMIT 1 OFFSET $1) RETURNING true";
        let delete = || query_as::<_, (bool,)>(sql).bind(i64::from(kept));
        Ok(self.database.fetch("drop old notices", delete).await?.len() as u64)
    }

    async fn close(&self) {
        _ = tokio::time::timeout(CLOSE_TIMEOUT, self.release_duties(None)).await;
    }
}
