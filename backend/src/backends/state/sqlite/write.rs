//! The one writer. Changes that arrive while it waits for the disk share its next transaction.
//!
//! A list of rows goes in as one JSON parameter, so a commit takes the same few statements whatever its size.

use std::{collections::BTreeMap, sync::Arc};

use serde::Serialize;
use sqlx::{Connection, SqliteConnection, query, query_scalar};
use tokio::sync::{mpsc, oneshot};
use wirebay_library::Key;

use super::lock::ProjectLock;
use crate::{
    backends::state::{Batch, Contents, History, RowId},
    wire::{Operation, OperationStatus, UnitRun},
};

pub(super) enum Change {
    Commit(Box<Batch>),
    Erase,
    Replace(Box<Contents>),
    /// Marks the running operation, whose holder has gone.
    Interrupt,
    Cancel {
        id: String,
    },
}

pub(super) struct Job {
    pub(super) project: String,
    pub(super) change: Change,
    pub(super) lock: Option<Arc<ProjectLock>>,
    pub(super) reply: oneshot::Sender<sqlx::Result<u64>>,
}

impl Job {
    fn finish(self, result: sqlx::Result<u64>) {
        // First, so that whoever gets the answer and drops the hold has freed it.
        drop(self.lock);
        let _ = self.reply.send(result);
    }
}

pub(super) async fn serve(mut db: SqliteConnection, mut queue: mpsc::UnboundedReceiver<Job>) {
    let mut jobs = Vec::new();
    while queue.recv_many(&mut jobs, 256).await > 0 {
        match transact(&mut db, &jobs).await {
            Ok(revisions) => jobs.drain(..).zip(revisions).for_each(|(job, revision)| job.finish(Ok(revision))),
            Err(error) if jobs.len() == 1 => jobs.remove(0).finish(Err(error)),
            // One project's failure is not another's.
            Err(_) => {
                for job in jobs.drain(..) {
                    let result = transact(&mut db, std::slice::from_ref(&job)).await;
                    job.finish(result.map(|revisions| revisions[0]));
                }
            }
        }
    }
    let _ = db.close().await;
}

/// In plain statements, because SQLite rolls back by itself on a full disk, which sqlx's transactions lose track of.
async fn transact(db: &mut SqliteConnection, jobs: &[Job]) -> sqlx::Result<Vec<u64>> {
    let result = async {
        query("BEGIN IMMEDIATE").execute(&mut *db).await?;
        let mut revisions = Vec::with_capacity(jobs.len());
        for job in jobs {
            revisions.push(apply(db, &job.project, &job.change).await?);
        }
        query("COMMIT").execute(&mut *db).await.map(|_| revisions)
    }
    .await;
    if result.is_err() {
        let _ = query("ROLLBACK").execute(db).await;
    }
    result
}

/// Returns the new revision, or 0 if the change is no commit.
async fn apply(db: &mut SqliteConnection, project: &str, change: &Change) -> sqlx::Result<u64> {
    match change {
        Change::Commit(batch) => commit(db, project, batch).await,
        Change::Erase => erase(db, project).await,
        Change::Replace(contents) => {
            erase(db, project).await?;
            for news in &contents.history {
                history(db, project, news).await?;
            }
            commit(db, project, &contents.records).await
        }
        Change::Interrupt => interrupt_others(db, project, None).await.map(|()| 0),
        Change::Cancel { id } => {
            let sql = "UPDATE operations SET cancels = cancels + 1 WHERE project = ? AND id = ? AND status = 'running'";
            query(sql).bind(project).bind(id).execute(db).await.map(|_| 0)
        }
    }
}

async fn commit(db: &mut SqliteConnection, project: &str, batch: &Batch) -> sqlx::Result<u64> {
    records(db, project, &batch.rows).await?;
    if let Some(news) = &batch.history {
        history(db, project, news).await?;
    }
    let sql = "INSERT INTO projects VALUES (?1, 1, ?2)
               ON CONFLICT DO UPDATE SET revision = revision + 1, data_key = coalesce(?2, data_key)
               RETURNING revision";
    let revisions = query_scalar(sql).bind(project).bind(&batch.data_key).fetch_all(db).await?;
    revisions.first().copied().ok_or(sqlx::Error::RowNotFound)
}

async fn erase(db: &mut SqliteConnection, project: &str) -> sqlx::Result<u64> {
    let sql = "DELETE FROM records WHERE project = ?1;
               DELETE FROM operations WHERE project = ?1;
               DELETE FROM operation_units WHERE project = ?1;
               DELETE FROM logs WHERE project = ?1;
               UPDATE projects SET revision = revision + 1, data_key = NULL WHERE name = ?1";
    query(sql).bind(project).execute(db).await.map(|_| 0)
}

async fn records(db: &mut SqliteConnection, project: &str, rows: &BTreeMap<RowId, Option<String>>) -> sqlx::Result<()> {
    let rows = rows.iter().map(|(id, body)| (&id.kind, &id.key, &id.name, body));
    let (written, deleted): (Vec<_>, Vec<_>) = rows.partition(|(.., body)| body.is_some());
    if !written.is_empty() {
        let sql = "INSERT INTO records SELECT ?, value ->> 0, value ->> 1, value ->> 2, value ->> 3 FROM jsonb_each(?)
                   WHERE true ON CONFLICT DO UPDATE SET body = excluded.body";
        query(sql).bind(project).bind(json(&written)?).execute(&mut *db).await?;
    }
    if !deleted.is_empty() {
        query(DELETE_RECORDS).bind(project).bind(json(&deleted)?).execute(db).await?;
    }
    Ok(())
}

/// The cross join makes SQLite look each row up, instead of scanning the project.
pub(super) const DELETE_RECORDS: &str = "DELETE FROM records WHERE rowid IN (
    SELECT r.rowid FROM jsonb_each(?2) AS j CROSS JOIN records AS r
    ON r.project = ?1 AND r.kind = j.value ->> 0 AND r.key = j.value ->> 1 AND r.name = j.value ->> 2)";

async fn history(db: &mut SqliteConnection, project: &str, news: &History) -> sqlx::Result<()> {
    let id = &news.id;
    if let Some(operation) = &news.operation {
        whole_operation(db, project, id, operation).await?;
    }
    units(db, project, id, &news.units).await?;
    if !news.logs.is_empty() {
        let lines: Vec<_> = news.logs.iter().map(|it| (it.offset, it.time, &it.key, &it.resource, &it.text)).collect();
        let sql = "INSERT OR REPLACE INTO logs
                   SELECT ?, ?, value ->> 0, value ->> 1, value ->> 2, value ->> 3, value ->> 4 FROM jsonb_each(?)";
        query(sql).bind(project).bind(id).bind(json(&lines)?).execute(db).await?;
    }
    Ok(())
}

async fn whole_operation(db: &mut SqliteConnection, project: &str, id: &str, whole: &Operation) -> sqlx::Result<()> {
    if whole.status == OperationStatus::Running {
        interrupt_others(db, project, Some(id)).await?;
    }
    let body = json(&Operation { units: BTreeMap::new(), ..whole.clone() })?;
    let sql = "INSERT INTO operations (project, id, status, body) VALUES (?1, ?2, ?3 ->> 'status', ?3)
               ON CONFLICT (project, id) DO UPDATE SET status = excluded.status, body = excluded.body;
               DELETE FROM operation_units WHERE project = ?1 AND operation = ?2";
    query(sql).bind(project).bind(id).bind(body).execute(&mut *db).await?;
    units(db, project, id, &whole.units).await
}

async fn units(db: &mut SqliteConnection, project: &str, id: &str, units: &BTreeMap<Key, UnitRun>) -> sqlx::Result<()> {
    if !units.is_empty() {
        let sql = "INSERT OR REPLACE INTO operation_units SELECT ?, ?, key, value FROM json_each(?)";
        query(sql).bind(project).bind(id).bind(json(units)?).execute(db).await?;
    }
    Ok(())
}

async fn interrupt_others(db: &mut SqliteConnection, project: &str, ours: Option<&str>) -> sqlx::Result<()> {
    let sql = "UPDATE operations SET status = 'interrupted' WHERE project = ? AND status = 'running' AND id IS NOT ?";
    query(sql).bind(project).bind(ours).execute(db).await.map(drop)
}

fn json(value: &impl Serialize) -> sqlx::Result<String> {
    serde_json::to_string(value).map_err(|error| sqlx::Error::Encode(error.into()))
}
