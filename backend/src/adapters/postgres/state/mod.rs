//! State in PostgreSQL, which several servers may share.

mod lease;
mod read;
mod retention;
#[cfg(test)]
mod tests;
mod write;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use self::{lease::LeaseGuard, write::PostgresLease};
use super::Database;
use crate::{
    Error, ErrorCode,
    adapters::unit_lists,
    model::{LogLine, Operation, OperationPage},
    ports::state::{ProjectLease, RowId, Snapshot, StateBackend, StateVersion},
};
use async_trait::async_trait;
use futures::{StreamExt, stream::BoxStream};
use serde::Serialize;
use sqlx::query_as;
use tokio::{sync::watch, task::JoinSet};
use wirebay_library::is_id;

/// The least time between two readings for one watcher, however fast commits come.
const MIN_READ_INTERVAL: Duration = Duration::from_millis(25);
const RETRY: Duration = Duration::from_millis(250);

#[derive(Clone)]
pub(crate) struct PostgresState {
    database: Arc<Database>,
    lease: Duration,
}

/// For a look-up. PostgreSQL refuses a NUL in text, so no name that it keeps has one.
fn text(name: &str) -> String {
    name.replace('\0', "\u{fffd}")
}

fn json(value: &impl Serialize) -> Result<String, Error> {
    serde_json::to_string(value).map_err(|error| Error::new(ErrorCode::Invalid, format!("cannot write state: {error}")))
}

/// The digest by which a row is found, and the text that it is a digest of.
fn place(row: &RowId) -> Result<(Vec<u8>, String), Error> {
    let place = json(&[&row.kind, &row.key, &row.name])?;
    Ok((blake3::hash(place.as_bytes()).as_bytes().to_vec(), place))
}

impl PostgresState {
    pub(crate) fn new(database: Arc<Database>, lease: Duration) -> PostgresState {
        PostgresState { database, lease }
    }

    async fn follow(self, project: String, versions: watch::Sender<Option<StateVersion>>) {
        let mut notifications =
            self.database.subscribe(&format!("state/{project}")).ready_chunks(usize::from(u16::MAX));
        // No notification is sent when a lease expires, so the version is read again at that time.
        let mut again = None;
        loop {
            let _ = tokio::time::timeout(again.unwrap_or(Duration::MAX), notifications.next()).await;
            let read = self.read_version(&project).await;
            again = read.as_ref().map_or(Some(RETRY), |(_, left)| *left);
            versions.send_if_modified(|last| {
                // State that cannot be read is reported by the calls that need it.
                let version = read.map_or_else(|_| last.clone().unwrap_or_default(), |(version, _)| version);
                last.replace(version.clone()) != Some(version)
            });
            tokio::time::sleep(MIN_READ_INTERVAL).await;
        }
    }
}

#[async_trait]
impl StateBackend for PostgresState {
    async fn projects(&self) -> Result<Vec<String>, Error> {
        let sql = r#"SELECT project FROM wirebay_states AS s
                     WHERE (SELECT true FROM wirebay_records WHERE project = s.project LIMIT 1)
                     ORDER BY project COLLATE "C""#;
        let projects: Vec<(String,)> = self.database.fetch("list the projects", || query_as(sql)).await?;
        Ok(projects.into_iter().map(|(name,)| name).collect())
    }

    async fn projects_with(&self, row: &RowId) -> Result<Vec<String>, Error> {
        let sql = r#"SELECT project FROM wirebay_states AS s
                     WHERE (SELECT true FROM wirebay_records WHERE project = s.project AND digest = $1)
                     ORDER BY project COLLATE "C""#;
        let (digest, _) = place(row)?;
        let projects: Vec<(String,)> =
            self.database.fetch("list the projects", || query_as(sql).bind(digest.clone())).await?;
        Ok(projects.into_iter().map(|(name,)| name).collect())
    }

    async fn data_keys(&self) -> Result<BTreeMap<String, String>, Error> {
        let sql = "SELECT project, data_key FROM wirebay_states WHERE data_key IS NOT NULL";
        let keys: Vec<(String, String)> = self.database.fetch("read the data keys", || query_as(sql)).await?;
        Ok(keys.into_iter().collect())
    }

    async fn load(&self, project: &str) -> Result<Snapshot, Error> {
        self.read_snapshot(project).await
    }

    async fn deployment_rows(
        &self,
        project: &str,
        kind: &str,
        keys: Option<&[String]>,
    ) -> Result<BTreeMap<RowId, String>, Error> {
        self.read_deployment_rows(project, kind, keys).await
    }

    async fn lease(&self, project: &str) -> Result<Box<dyn ProjectLease>, Error> {
        if !is_id(project) {
            return Err(Error::new(ErrorCode::Invalid, format!("{project:?} is not a valid name for a project")));
        }
        // In a task of its own, so that a lease is released even if its caller has left.
        let taken = tokio::spawn(LeaseGuard::take(self.database.clone(), project.to_owned(), self.lease)).await;
        let guard = taken.map_err(|_| Error::new(ErrorCode::Unavailable, "the server is shutting down"))??;
        Ok(Box::new(PostgresLease::new(guard)))
    }

    async fn operations(&self, project: &str, limit: u32, before: Option<&str>) -> Result<OperationPage, Error> {
        self.read_page(project, None, limit, before).await
    }

    async fn runs(&self, project: &str, key: &str, limit: u32, before: Option<&str>) -> Result<OperationPage, Error> {
        self.read_page(project, Some(key), limit, before).await
    }

    async fn operation(&self, project: &str, id: &str) -> Result<Option<Operation>, Error> {
        let mut operation = self.read_operation(project, id).await?;
        unit_lists::unpack(self, project, operation.as_mut_slice()).await?;
        Ok(operation)
    }

    async fn logs(
        &self,
        project: &str,
        id: &str,
        key: Option<&str>,
        offset: u64,
        limit: u32,
    ) -> Result<Vec<LogLine>, Error> {
        self.read_logs(project, id, key, offset, limit).await
    }

    async fn drop_logs(&self, before: jiff::Timestamp) -> Result<u64, Error> {
        // The times are found by pattern, because PostgreSQL's JSON operators refuse a body that holds \u0000.
        let expired = concat!(
            r#"WITH ended AS MATERIALIZED (
                SELECT project, id, seq FROM wirebay_operations AS o WHERE status <> 'running'
                AND EXISTS (SELECT FROM wirebay_logs WHERE project = o.project AND operation = o.id)
                AND coalesce(substring(body FROM '"finishedAt":"([^"]+)'), substring(body FROM '"startedAt":"([^"]+)'))
                    ::timestamptz < to_timestamp($1)
            ), old AS MATERIALIZED (
                SELECT DISTINCT l.project, id, seq, key
                FROM ended JOIN wirebay_logs AS l ON l.project = ended.project AND l.operation = id
            ) SELECT old.project, id, array_agg(key) FROM old
            LEFT JOIN wirebay_records AS r ON r.project = old.project AND r.place = '["unit",' || to_json(key) || ',""]'
            WHERE r.place IS NULL OR seq IS DISTINCT FROM (
                SELECT max(o.seq) FROM wirebay_operation_units AS u
                JOIN wirebay_operations AS o ON o.project = u.project AND o.id = u.operation
                WHERE u.project = old.project AND u.key = old.key AND "#,
            read::is_kept_run!(),
            ") GROUP BY old.project, id"
        );
        // Deletes in batches, and skips the lines that another server is deleting.
        let delete = "WITH dropped AS (
            DELETE FROM wirebay_logs WHERE ctid = ANY (ARRAY(
                SELECT ctid FROM wirebay_logs WHERE project = $1 AND operation = $2 AND key = ANY ($3)
                LIMIT 10000 FOR UPDATE SKIP LOCKED)) RETURNING 1
        ) SELECT count(*) FROM dropped";
        let find = || query_as::<_, (String, String, Vec<String>)>(expired).bind(before.as_duration().as_secs_f64());
        let mut dropped = 0;
        for (project, id, keys) in &self.database.fetch("find old logs", find).await? {
            let part = || query_as::<_, (i64,)>(delete).bind(project).bind(id).bind(keys);
            while let Some((lines @ 1..,)) = self.database.fetch("drop old logs", part).await?.pop() {
                dropped += lines.unsigned_abs();
            }
        }
        Ok(dropped)
    }

    async fn old_operations(
        &self,
        project: &str,
        before: jiff::Timestamp,
        launched_by: Option<&str>,
    ) -> Result<Vec<Operation>, Error> {
        self.read_old_operations(project, before, launched_by).await
    }

    async fn drop_operations(&self, project: &str, ids: &[String]) -> Result<(), Error> {
        self.delete_operations(project, ids).await
    }

    async fn drop_unit_lists(&self, project: &str) -> Result<(), Error> {
        let call = || query_as::<_, (bool,)>("SELECT wirebay_drop_unit_lists($1)").bind(project);
        self.database.fetch("drop old lists of units", call).await.map(drop)
    }

    /// Never retried, because a second cancel kills the operation's writes.
    async fn request_cancel(&self, project: &str, id: &str) -> Result<(), Error> {
        let sql = "UPDATE wirebay_operations SET cancels = cancels + 1
                   WHERE project = $1 AND id = $2 AND status = 'running' RETURNING wirebay_announce('state', project)";
        let cancel = query_as::<_, (bool,)>(sql).bind(text(project)).bind(text(id));
        self.database.fetch_once(&format!("cancel the operation on {project}"), cancel).await.map(drop)
    }

    async fn version(&self, project: &str) -> Result<StateVersion, Error> {
        self.read_version(project).await.map(|(version, _)| version)
    }

    fn watch(&self, project: &str) -> BoxStream<'static, StateVersion> {
        let (state, project) = (self.clone(), project.to_owned());
        Box::pin(async_stream::stream! {
            // In a task of its own: a stream that is left unpolled halfway through a query would keep its connection.
            let (sender, mut versions) = watch::channel(None);
            let _follower = JoinSet::from_iter([state.follow(project, sender)]);
            while versions.changed().await.is_ok() {
                let version = versions.borrow_and_update().clone();
                yield version.unwrap_or_default();
            }
        })
    }
}
