//! State in one SQLite file.

pub(crate) mod access;
mod database;
mod folder_locks;
mod lock;
mod monitor;
mod read;
#[cfg(test)]
mod tests;
mod write;

pub(crate) use self::{access::SqliteAccess, monitor::SqliteMonitor};
use std::{collections::BTreeMap, path::PathBuf, sync::Arc, time::Duration};

use self::{
    database::{Database, Store},
    lock::ProjectLock,
    write::Change,
};
use super::unit_lists;
use crate::{
    Error, ErrorCode,
    model::{LogLine, Operation, OperationPage, OperationStatus},
    ports::state::{Batch, Contents, ProjectLease, RowId, Snapshot, StateBackend, StateVersion},
    util::files,
};
use async_trait::async_trait;
pub(crate) use database::Store as SqliteFile;
use futures::stream::BoxStream;
use tokio::{sync::watch, time::Instant};
use wirebay_library::is_id;

/// How often a watcher looks for what other processes did.
const POLL: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub struct SqliteState {
    store: Arc<Store>,
    /// The last answer of `commits`, and when it was given.
    commits: Arc<tokio::sync::Mutex<Option<(Instant, i64)>>>,
}

impl SqliteState {
    /// Keeps `state.db` and `locks/` in `folder`. They are created with the first lease.
    pub fn new(folder: impl Into<PathBuf>) -> SqliteState {
        SqliteState { store: Arc::new(Store::new(folder.into())), commits: Arc::default() }
    }

    fn is_held(&self, project: &str) -> Result<bool, Error> {
        let folder = self.store.locks();
        ProjectLock::is_held(&folder, project).map_err(|cause| files::unavailable("read the locks in", &folder, cause))
    }

    /// The operations that are recorded as active though nobody holds the project. Ask before reading them: one that
    /// still reads as active afterwards has not merely ended in between.
    async fn abandoned(&self, project: &str) -> Result<Vec<String>, Error> {
        let active = self.store.read(async |db| read::version(db, project).await).await?.active;
        Ok(if active.is_empty() || self.is_held(project)? { Vec::new() } else { active.into_keys().collect() })
    }

    async fn page(
        &self,
        project: &str,
        key: Option<&str>,
        limit: u32,
        before: Option<&str>,
    ) -> Result<OperationPage, Error> {
        let abandoned = self.abandoned(project).await?;
        let page = self.store.read(async |db| read::operations(db, project, key, limit, before).await).await?;
        let mut page = match (page, before) {
            (Some(page), _) => page,
            (None, None) => OperationPage { operations: Vec::new(), next: None },
            (None, Some(id)) => {
                return Err(Error::new(ErrorCode::NotFound, format!("project {project} has no operation {id:?}")));
            }
        };
        page.operations.iter_mut().for_each(|operation| settle(operation, &abandoned));
        unit_lists::unpack(self, project, &mut page.operations).await?;
        Ok(page)
    }

    /// The number of commits in all projects. Watchers share the answer, so a hundred idle ones cost one query.
    async fn commits(&self) -> Option<i64> {
        let mut last = self.commits.lock().await;
        if last.is_none_or(|(time, _)| time.elapsed() >= POLL / 2) {
            *last = self.store.read(read::commits).await.ok().map(|count| (Instant::now(), count));
        }
        last.map(|(_, count)| count)
    }

    async fn follow(self, project: String, versions: watch::Sender<Option<StateVersion>>) {
        // With nothing running, only a commit can change the version.
        let mut idle_at = None;
        while !versions.is_closed() {
            let commits = self.commits().await;
            if commits.is_none() || commits != idle_at {
                let version = self.version(&project).await;
                idle_at = commits.filter(|_| version.as_ref().is_ok_and(|version| version.active.is_empty()));
                versions.send_if_modified(|last| {
                    // State that cannot be read is reported by the calls that need it.
                    let version = version.unwrap_or_else(|_| last.clone().unwrap_or_default());
                    last.replace(version.clone()) != Some(version)
                });
            }
            tokio::time::sleep(POLL).await;
        }
    }
}

fn settle(operation: &mut Operation, abandoned: &[String]) {
    if operation.status.is_active() && abandoned.contains(&operation.id) {
        operation.status = OperationStatus::Interrupted;
    }
}

#[async_trait]
impl StateBackend for SqliteState {
    async fn projects(&self) -> Result<Vec<String>, Error> {
        self.store.read(read::projects).await
    }

    async fn projects_with(&self, row: &RowId) -> Result<Vec<String>, Error> {
        self.store.read(async |db| read::projects_with(db, row).await).await
    }

    async fn data_keys(&self) -> Result<BTreeMap<String, String>, Error> {
        self.store.read(read::data_keys).await
    }

    async fn load(&self, project: &str) -> Result<Snapshot, Error> {
        self.store.read(async |db| read::snapshot(db, project).await).await
    }

    async fn deployment_rows(
        &self,
        project: &str,
        kind: &str,
        keys: Option<&[String]>,
    ) -> Result<BTreeMap<RowId, String>, Error> {
        self.store.read(async |db| read::deployment_rows(db, project, kind, keys).await).await
    }

    async fn lease(&self, project: &str) -> Result<Box<dyn ProjectLease>, Error> {
        if !is_id(project) {
            return Err(Error::new(ErrorCode::Invalid, format!("{project:?} is not a valid name for a project")));
        }
        let database = self.store.create().await?;
        let folder = self.store.locks();
        let failed = |cause| files::unavailable("take a lock in", &folder, cause);
        let lock = ProjectLock::try_take(&folder, project).map_err(failed)?.map(Arc::new).ok_or_else(|| {
            Error::new(ErrorCode::Busy, format!("project {project} is busy: another operation is running on it"))
        })?;
        // Before the lock shows as live, or a dead holder's operation would pass for ours.
        if !self.store.read(async |db| read::version(db, project).await).await?.active.is_empty() {
            database.write(project, Change::Interrupt, Some(lock.clone())).await?;
        }
        lock.show_live().await.map_err(failed)?;
        Ok(Box::new(SqliteLease { database, project: project.to_owned(), lock }))
    }

    async fn operations(&self, project: &str, limit: u32, before: Option<&str>) -> Result<OperationPage, Error> {
        self.page(project, None, limit, before).await
    }

    async fn runs(&self, project: &str, key: &str, limit: u32, before: Option<&str>) -> Result<OperationPage, Error> {
        self.page(project, Some(key), limit, before).await
    }

    async fn operation(&self, project: &str, id: &str) -> Result<Option<Operation>, Error> {
        let abandoned = self.abandoned(project).await?;
        let mut operation = self.store.read(async |db| read::operation(db, project, id).await).await?;
        operation.iter_mut().for_each(|operation| settle(operation, &abandoned));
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
        self.store.read(async |db| read::logs(db, project, id, key, offset, limit).await).await
    }

    async fn drop_logs(&self, before: jiff::Timestamp) -> Result<u64, Error> {
        // Deletes in batches, so that no commit waits long.
        let sql = "DELETE FROM logs WHERE rowid IN (SELECT rowid FROM logs
            WHERE project = ? AND operation = ? AND key IN (SELECT value FROM json_each(?)) LIMIT 10000)";
        let mut dropped = 0;
        for (project, id, keys) in &self.store.read(async |db| read::expired_logs(db, before).await).await? {
            while let lines @ 1.. = self.store.execute(sqlx::query(sql).bind(project).bind(id).bind(keys)).await? {
                dropped += lines;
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
        self.store.read(async |db| read::old_operations(db, project, before, launched_by).await).await
    }

    async fn drop_operations(&self, project: &str, ids: &[String]) -> Result<(), Error> {
        // The operations go last, so that the next call finishes one that was cut short.
        for sql in [
            "DELETE FROM logs WHERE project = ? AND operation IN (SELECT value FROM json_each(?))",
            "DELETE FROM operation_units WHERE project = ? AND operation IN (SELECT value FROM json_each(?))",
            "DELETE FROM operations WHERE project = ? AND id IN (SELECT value FROM json_each(?))",
        ] {
            self.store.execute(sqlx::query(sql).bind(project).bind(serde_json::json!(ids).to_string())).await?;
        }
        Ok(())
    }

    async fn drop_unit_lists(&self, project: &str) -> Result<(), Error> {
        let sql = "DELETE FROM deployments WHERE project = ?1 AND kind = ?2 AND key NOT IN (
            SELECT body ->> 'unitList' FROM operations WHERE project = ?1 AND body ->> 'unitList' IS NOT NULL)";
        self.store.execute(sqlx::query(sql).bind(project).bind(unit_lists::KIND)).await.map(drop)
    }

    async fn request_cancel(&self, project: &str, id: &str) -> Result<(), Error> {
        if let Some(database) = self.store.existing().await? {
            database.write(project, Change::Cancel { id: id.to_owned() }, None).await?;
        }
        Ok(())
    }

    async fn version(&self, project: &str) -> Result<StateVersion, Error> {
        let version = self.store.read(async |db| read::version(db, project).await).await?;
        if version.active.is_empty() || self.is_held(project)? {
            return Ok(version);
        }
        // The holder may have made its last commit since.
        let later = self.store.read(async |db| read::version(db, project).await).await?;
        Ok(if later.active.keys().eq(version.active.keys()) {
            StateVersion { revision: later.revision, ..StateVersion::default() }
        } else {
            later
        })
    }

    async fn close(&self) {
        self.store.close().await;
    }

    fn watch(&self, project: &str) -> BoxStream<'static, StateVersion> {
        let (state, project) = (self.clone(), project.to_owned());
        Box::pin(async_stream::stream! {
            // In a task of its own: a stream that is left unpolled halfway through a query would keep its connection.
            let (sender, mut versions) = watch::channel(None);
            tokio::spawn(state.follow(project, sender));
            while versions.changed().await.is_ok() {
                let version = versions.borrow_and_update().clone();
                yield version.unwrap_or_default();
            }
        })
    }
}

struct SqliteLease {
    database: Arc<Database>,
    project: String,
    lock: Arc<ProjectLock>,
}

#[async_trait]
impl ProjectLease for SqliteLease {
    async fn commit(&self, mut batch: Batch) -> Result<u64, Error> {
        unit_lists::pack(&mut batch, &mut []);
        self.database.write(&self.project, Change::Commit(Box::new(batch)), Some(self.lock.clone())).await
    }

    async fn replace(&self, mut contents: Contents) -> Result<(), Error> {
        unit_lists::pack(&mut contents.records, &mut contents.history);
        self.database.write(&self.project, Change::Replace(Box::new(contents)), Some(self.lock.clone())).await.map(drop)
    }

    async fn erase(&self) -> Result<(), Error> {
        self.database.write(&self.project, Change::Erase, Some(self.lock.clone())).await.map(drop)
    }
}
