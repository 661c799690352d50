//! The one writer. Changes that arrive while it waits for the disk share its next transaction.
//!
//! A list of rows goes in as one JSON parameter, so a commit takes the same few statements whatever its size.

use std::{collections::BTreeMap, sync::Arc};

use serde::Serialize;
use sqlx::{Arguments, AssertSqlSafe, Connection, SqliteConnection, query, query_scalar_with, sqlite::SqliteArguments};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;
use wirebay_library::Key;

use super::lock::ProjectLock;
use crate::{
    model::{Operation, UnitRun},
    ports::state::{Batch, Contents, History, RowId},
};

pub(super) enum Change {
    Commit(Box<Batch>),
    Erase,
    Replace(Box<Contents>),
    /// Marks the active operations, whose holder has gone.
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
        // The lock is dropped first, so that it is free as soon as the caller gets the answer and drops its lease.
        drop(self.lock);
        let _ = self.reply.send(result);
    }
}

/// Drops `queue` only once the connection is closed.
pub(super) async fn serve(mut db: SqliteConnection, mut queue: mpsc::UnboundedReceiver<Job>, stop: CancellationToken) {
    let mut jobs = Vec::new();
    while stop.run_until_cancelled(queue.recv_many(&mut jobs, 256)).await.is_some_and(|count| count > 0) {
        match transact(&mut db, &jobs).await {
            Ok(revisions) => jobs.drain(..).zip(revisions).for_each(|(job, revision)| job.finish(Ok(revision))),
            Err(error) if jobs.len() == 1 => jobs.remove(0).finish(Err(error)),
            // Each job is retried alone, so that one project's failure does not fail the others.
            Err(_) => {
                for job in jobs.drain(..) {
                    let result = transact(&mut db, std::slice::from_ref(&job)).await;
                    job.finish(result.map(|revisions| revisions[0]));
                }
            }
        }
    }
    if stop.is_cancelled() {
        // Closing empties the log into the database only if no other process has it open.
        let _ = query("PRAGMA wal_checkpoint(PASSIVE)").execute(&mut db).await;
    }
    let _ = db.close().await;
}

/// In plain statements, because SQLite rolls back by itself on a full disk, which sqlx's transactions lose track of.
async fn transact(db: &mut SqliteConnection, jobs: &[Job]) -> sqlx::Result<Vec<u64>> {
    let result = async {
        let mut revisions = Vec::with_capacity(jobs.len());
        for (at, job) in jobs.iter().enumerate() {
            let mut script = Script::new(&job.project);
            if at == 0 {
                script.add("BEGIN IMMEDIATE", [])?;
            }
            script.apply(db, &job.change).await?;
            if at + 1 == jobs.len() {
                script.add("COMMIT", [])?;
            }
            revisions.push(script.run(db).await?);
        }
        Ok(revisions)
    }
    .await;
    if result.is_err() {
        let _ = query("ROLLBACK").execute(db).await;
    }
    result
}

/// The cross join makes SQLite look each row up, instead of scanning the project.
pub(super) const DELETE_RECORDS: &str = "DELETE FROM records WHERE rowid IN (
    SELECT r.rowid FROM jsonb_each(?) AS j CROSS JOIN records AS r
    ON r.project = ? AND r.kind = j.value ->> 0 AND r.key = j.value ->> 1 AND r.name = j.value ->> 2)";

const WRITE_RECORDS: &str = "INSERT INTO records SELECT ?, value ->> 0, value ->> 1, value ->> 2, value ->> 3
    FROM jsonb_each(?) WHERE true ON CONFLICT DO UPDATE SET body = excluded.body";

const DELETE_DEPLOYMENTS: &str = "DELETE FROM deployments WHERE rowid IN (
    SELECT r.rowid FROM jsonb_each(?) AS j CROSS JOIN deployments AS r
    ON r.project = ? AND r.kind = j.value ->> 0 AND r.key = j.value ->> 1 AND r.name = j.value ->> 2)";

const WRITE_DEPLOYMENTS: &str = "INSERT INTO deployments SELECT ?, value ->> 0, value ->> 1, value ->> 2, value ->> 3
    FROM jsonb_each(?) WHERE true ON CONFLICT DO UPDATE SET body = excluded.body WHERE body != excluded.body";

/// Statements about one project that go to the connection's thread together. On a busy machine, each trip there is slow.
struct Script<'a> {
    project: &'a str,
    sql: String,
    arguments: SqliteArguments,
}

impl<'a> Script<'a> {
    fn new(project: &'a str) -> Script<'a> {
        Script { project, sql: String::new(), arguments: SqliteArguments::default() }
    }

    /// One argument for each `?`. Parameters cannot be numbered, since the numbers would count through the whole script.
    fn add<const N: usize>(&mut self, sql: &'static str, arguments: [&str; N]) -> sqlx::Result<()> {
        self.sql.extend([sql, ";"]);
        arguments.into_iter().try_for_each(|it| self.arguments.add(it)).map_err(sqlx::Error::Encode)
    }

    /// Stops at the first error. Returns the new revision, or 0 if the change is no commit.
    async fn run(&mut self, db: &mut SqliteConnection) -> sqlx::Result<u64> {
        let Script { sql, arguments, .. } = std::mem::replace(self, Script::new(self.project));
        let revisions = query_scalar_with(AssertSqlSafe(sql), arguments).fetch_all(db).await?;
        Ok(revisions.first().copied().unwrap_or(0))
    }

    async fn apply(&mut self, db: &mut SqliteConnection, change: &Change) -> sqlx::Result<()> {
        match change {
            Change::Commit(batch) => self.commit(batch),
            Change::Erase => self.erase(),
            Change::Replace(contents) => {
                self.erase()?;
                for history_update in &contents.history {
                    // One at a time, or each statement of a long history would be prepared anew.
                    self.history(history_update)?;
                    self.run(db).await?;
                }
                self.commit(&contents.records)
            }
            Change::Interrupt => {
                let sql = "UPDATE operations SET status = 'interrupted' WHERE project = ? AND status = 'running'";
                self.add(sql, [self.project])
            }
            Change::Cancel { id } => {
                let sql =
                    "UPDATE operations SET cancels = cancels + 1 WHERE project = ? AND id = ? AND status = 'running'";
                self.add(sql, [self.project, id])
            }
        }
    }

    fn commit(&mut self, batch: &Batch) -> sqlx::Result<()> {
        self.rows(&batch.rows, [WRITE_RECORDS, DELETE_RECORDS])?;
        self.rows(&batch.deployments, [WRITE_DEPLOYMENTS, DELETE_DEPLOYMENTS])?;
        batch.history.iter().try_for_each(|history_update| self.history(history_update))?;
        let sql = "INSERT INTO projects VALUES (?, 1, NULL) ON CONFLICT DO UPDATE SET revision = revision + 1 RETURNING revision";
        self.add(sql, [self.project])?;
        let sql = "UPDATE projects SET data_key = ? WHERE name = ?";
        batch.data_key.iter().try_for_each(|key| self.add(sql, [key, self.project]))
    }

    fn erase(&mut self) -> sqlx::Result<()> {
        let sql = "DELETE FROM records WHERE project = ?;
                   DELETE FROM deployments WHERE project = ?;
                   DELETE FROM operations WHERE project = ?;
                   DELETE FROM operation_units WHERE project = ?;
                   DELETE FROM logs WHERE project = ?;
                   UPDATE projects SET revision = revision + 1, data_key = NULL WHERE name = ?";
        self.add(sql, [self.project; 6])
    }

    fn rows(&mut self, rows: &BTreeMap<RowId, Option<String>>, [write, delete]: [&'static str; 2]) -> sqlx::Result<()> {
        let rows = rows.iter().map(|(id, body)| (&id.kind, &id.key, &id.name, body));
        let (written, deleted): (Vec<_>, Vec<_>) = rows.partition(|(.., body)| body.is_some());
        if !written.is_empty() {
            self.add(write, [self.project, &json(&written)?])?;
        }
        if !deleted.is_empty() {
            self.add(delete, [&json(&deleted)?, self.project])?;
        }
        Ok(())
    }

    fn history(&mut self, history_update: &History) -> sqlx::Result<()> {
        let id = &history_update.id;
        if let Some(operation) = &history_update.operation {
            self.whole_operation(id, operation)?;
        }
        self.units(id, &history_update.units)?;
        if !history_update.logs.is_empty() {
            let lines: Vec<_> =
                history_update.logs.iter().map(|it| (it.offset, it.time, &it.key, &it.resource, &it.text)).collect();
            let sql = "INSERT OR REPLACE INTO logs
                       SELECT ?, ?, value ->> 0, value ->> 1, value ->> 2, value ->> 3, value ->> 4 FROM jsonb_each(?)";
            self.add(sql, [self.project, id, &json(&lines)?])?;
        }
        Ok(())
    }

    fn whole_operation(&mut self, id: &str, whole: &Operation) -> sqlx::Result<()> {
        let body = json(&Operation { units: BTreeMap::new(), ..whole.clone() })?;
        // One that leaves the queue takes its place in history only now.
        let sql = "UPDATE operations SET seq = (SELECT max(seq) + 1 FROM operations)
                   WHERE project = ? AND id = ? AND status = 'running' AND body ->> 'status' = 'queued'";
        self.add(sql, [self.project, id])?;
        let sql = "INSERT INTO operations (project, id, status, body) VALUES (?, ?, replace(? ->> 'status', 'queued', 'running'), ?)
                   ON CONFLICT (project, id) DO UPDATE SET status = excluded.status, body = excluded.body";
        self.add(sql, [self.project, id, &body, &body])?;
        self.add("DELETE FROM operation_units WHERE project = ? AND operation = ?", [self.project, id])?;
        self.units(id, &whole.units)
    }

    fn units(&mut self, id: &str, units: &BTreeMap<Key, UnitRun>) -> sqlx::Result<()> {
        if units.is_empty() {
            return Ok(());
        }
        let sql = "INSERT OR REPLACE INTO operation_units SELECT ?, ?, key, value FROM json_each(?)";
        self.add(sql, [self.project, id, &json(units)?])
    }
}

fn json(value: &impl Serialize) -> sqlx::Result<String> {
    serde_json::to_string(value).map_err(|error| sqlx::Error::Encode(error.into()))
}
