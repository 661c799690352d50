//! Observations and the outbox in `state.db`. A duty is a file lock, so it needs no renewal and ends with its process.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use async_trait::async_trait;
use futures::stream::BoxStream;
use parking_lot::Mutex;
use serde_json::json;
use sqlx::{query, query_as};

use super::{
    SqliteFile, SqliteState,
    database::{FIRST_WITH_MONITOR, schema_version},
    lock::ProjectLock,
};
use crate::{Error, ports::monitor::MonitorStore, util::files};

/// How often a watcher looks for changed rows.
const POLL: Duration = Duration::from_millis(200);

pub(crate) struct SqliteMonitor {
    store: Arc<SqliteFile>,
    duties: Mutex<HashMap<String, ProjectLock>>,
}

impl SqliteMonitor {
    /// Shares the connections of `state`.
    pub(crate) fn new(state: &SqliteState) -> SqliteMonitor {
        SqliteMonitor { store: state.store.clone(), duties: Mutex::default() }
    }
}

/// The number of rows and their highest `seq`. Every write and every delete changes one of the two.
async fn version(store: Arc<SqliteFile>, project: String, kind: String) -> Option<(i64, i64)> {
    let select = query_as("SELECT count(*), coalesce(max(seq), 0) FROM monitor_rows WHERE project = ? AND kind = ?");
    let select = select.bind(project).bind(kind);
    store.read(async |db| select.fetch_one(db).await).await.ok()
}

#[async_trait]
impl MonitorStore for SqliteMonitor {
    async fn claim(&self, duty: &str, _term: Duration) -> Result<bool, Error> {
        let mut duties = self.duties.lock();
        // With no state there is no work to share, and a lock would be the workspace's first file.
        if duties.contains_key(duty) || self.store.is_uncreated() {
            return Ok(true);
        }
        let folder = self.store.locks();
        // No project's name has a dot.
        let lock = ProjectLock::try_take(&folder, &format!("duty.{duty}"))
            .map_err(|cause| files::unavailable("take a lock in", &folder, cause))?;
        Ok(lock.map(|lock| duties.insert(duty.to_owned(), lock)).is_some())
    }

    async fn release(&self, duty: &str) -> Result<(), Error> {
        self.duties.lock().remove(duty);
        Ok(())
    }

    async fn put(&self, project: &str, kind: &str, rows: Vec<(String, Option<String>)>) -> Result<(), Error> {
        let write = "INSERT OR REPLACE INTO monitor_rows (project, kind, key, body)
                     SELECT ?, ?, value ->> 0, value ->> 1 FROM json_each(?)";
        let delete = "DELETE FROM monitor_rows
                      WHERE project = ? AND kind = ? AND key IN (SELECT value ->> 0 FROM json_each(?))";
        let (written, deleted): (Vec<_>, Vec<_>) = rows.into_iter().partition(|(_, body)| body.is_some());
        for (sql, rows) in [(write, written), (delete, deleted)] {
            if !rows.is_empty() {
                self.store.execute(query(sql).bind(project).bind(kind).bind(json!(rows).to_string())).await?;
            }
        }
        Ok(())
    }

    async fn get(&self, project: &str, kind: &str) -> Result<BTreeMap<String, String>, Error> {
        let select =
            query_as("SELECT key, body FROM monitor_rows WHERE project = ? AND kind = ?").bind(project).bind(kind);
        let rows = self.store.read(async |db| match schema_version(db).await? {
            // An older file that cannot be migrated, as on a full disk, has no such table.
            ..FIRST_WITH_MONITOR => Ok(Vec::<(String, String)>::new()),
            _ => select.fetch_all(db).await,
        });
        Ok(rows.await?.into_iter().collect())
    }

    fn watch(&self, project: &str, kind: &str) -> BoxStream<'static, ()> {
        let (store, project, kind) = (self.store.clone(), project.to_owned(), kind.to_owned());
        Box::pin(async_stream::stream! {
            let mut last = None;
            loop {
                // In a task of its own: a stream that is left unpolled halfway through a query would keep its connection.
                let now = tokio::spawn(version(store.clone(), project.clone(), kind.clone())).await.ok().flatten();
                if last.replace(now) != Some(now) {
                    yield;
                }
                tokio::time::sleep(POLL).await;
            }
        })
    }

    async fn remove_project(&self, project: &str) -> Result<(), Error> {
        self.store.execute(query("DELETE FROM monitor_rows WHERE project = ?").bind(project)).await.map(drop)
    }

    async fn rename_project(&self, from: &str, to: &str) -> Result<(), Error> {
        let update = query("UPDATE OR IGNORE monitor_rows SET project = ? WHERE project = ?").bind(to).bind(from);
        self.store.execute(update).await?;
        self.remove_project(from).await
    }

    async fn enqueue(&self, id: &str, body: &str) -> Result<(), Error> {
        let insert = query("INSERT INTO outbox (id, body) VALUES (?, ?) ON CONFLICT DO NOTHING");
        self.store.execute(insert.bind(id).bind(body)).await.map(drop)
    }

    async fn oldest_notice(&self) -> Result<Option<(String, String)>, Error> {
        let select = query_as("SELECT id, body FROM outbox ORDER BY seq LIMIT 1");
        self.store.read(async |db| select.fetch_optional(db).await).await
    }

    async fn dequeue(&self, id: &str) -> Result<(), Error> {
        self.store.execute(query("DELETE FROM outbox WHERE id = ?").bind(id)).await.map(drop)
    }

    async fn trim_outbox(&self, kept: u32) -> Result<u64, Error> {
        let delete =
            query("DELETE FROM outbox WHERE seq <= (SELECT seq FROM outbox ORDER BY seq DESC LIMIT 1 OFFSET ?)");
        self.store.execute(delete.bind(kept)).await
    }

    async fn close(&self) {
        self.duties.lock().clear();
        self.store.close().await;
    }
}
