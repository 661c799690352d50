//! Opening and migrating the database, and its connections.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::{MetadataExt, OpenOptionsExt},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use sqlx::{
    AssertSqlSafe, ConnectOptions, Connection, Sqlite, SqliteConnection, SqlitePool,
    query::Query,
    sqlite::{SqliteArguments, SqliteConnectOptions, SqliteLockingMode, SqlitePoolOptions, SqliteSynchronous},
};
use tokio::sync::{Mutex, mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use super::{
    lock::ProjectLock,
    write::{self, Change, Job},
};
use crate::{
    Error,
    util::{
        files::{self, FolderLock},
        state_folder::make_private,
    },
};

/// The schema's version is the number of these that have run. Add to the end, and never change one.
const MIGRATIONS: &[&str] = &[
    include_str!("migrations/0001_start.sql"),
    include_str!("migrations/0002_access.sql"),
    include_str!("migrations/0003_sessions_and_runs.sql"),
    include_str!("migrations/0004_deployments.sql"),
    include_str!("migrations/0005_side_by_side.sql"),
    include_str!("migrations/0006_monitor.sql"),
];

/// From this version on, records and history can be read on a disk that allows no migration.
const OLDEST_READABLE: usize = 2;
pub(super) const FIRST_WITH_RUNS: usize = 3;
pub(super) const FIRST_WITH_DEPLOYMENTS: usize = 4;
pub(super) const FIRST_WITH_MONITOR: usize = 6;

/// How long a close waits for the queries that still run.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(5);

/// SQLite's result codes `SQLITE_CORRUPT` and `SQLITE_NOTADB`.
const DAMAGED: [u32; 2] = [11, 26];

const HOW_TO_RESTORE: &str = "The file is damaged. Stop every Wirebay that uses it, and move it away with its -wal and -shm \
    files. Then put a copy in its place, or run `wirebay state import BACKUP.json`, and run `wirebay refresh PROJECT`. With \
    no backup, `wirebay update PROJECT --recover` takes back the objects that bear our mark";

/// A database file that may not exist yet.
pub(crate) struct Store {
    folder: PathBuf,
    path: PathBuf,
    open: Mutex<Option<Arc<Database>>>,
}

impl Store {
    pub(crate) fn new(folder: PathBuf) -> Store {
        Store { path: folder.join("state.db"), folder, open: Mutex::default() }
    }

    pub(super) fn locks(&self) -> PathBuf {
        self.folder.join("locks")
    }

    /// Looks at the file each time, since people remove state and restore backups under a running server.
    pub(super) async fn existing(&self) -> Result<Option<Arc<Database>>, Error> {
        let mut open = self.open.lock().await;
        let inode = inode(&self.path).map_err(|cause| files::unavailable("open", &self.path, cause))?;
        if open.as_ref().map(|database| database.inode) != inode {
            *open = None;
            if let Some(inode) = inode {
                // In a task of its own, so that a caller who stops polling does not sit on the folder's lock.
                let opened = tokio::spawn(Database::open(self.path.clone(), inode)).await;
                *open = Some(Arc::new(opened.map_err(|cause| files::unavailable("open", &self.path, cause))??));
            }
        }
        Ok(open.clone())
    }

    pub(super) async fn create(&self) -> Result<Arc<Database>, Error> {
        if let Some(database) = self.existing().await? {
            return Ok(database);
        }
        let (folder, path) = (self.folder.clone(), self.path.clone());
        files::blocking(move || {
            make_private(&folder)?;
            // SQLite would make it readable by all. The lock keeps SQLite out until this descriptor is closed, which
            // would drop every lock that the process has on the file.
            let made = FolderLock::acquire(&folder).and_then(|_lock| match path.exists() {
                true => Ok(()),
                false => File::options().append(true).create(true).mode(0o600).open(&path).map(drop),
            });
            made.map_err(|cause| files::unavailable("make", &path, cause))
        })
        .await?;
        self.existing().await?.ok_or_else(|| files::unavailable("open", &self.path, "it was removed"))
    }

    /// Leaves all commits in `state.db` itself. The last connection to close removes the write-ahead log.
    pub(crate) async fn close(&self) {
        let Some(database) = self.open.lock().await.clone() else { return };
        let pools = async {
            database.readers.close().await;
            database.auxiliary.close().await;
        };
        _ = tokio::time::timeout(CLOSE_TIMEOUT, pools).await;
        database.stop.cancel();
        database.writer.closed().await;
    }

    pub(crate) fn is_uncreated(&self) -> bool {
        matches!(inode(&self.path), Ok(None))
    }

    /// One statement about something other than a project's state, as its own transaction. Counts the rows it changed.
    pub(crate) async fn execute(&self, statement: Query<'_, Sqlite, SqliteArguments>) -> Result<u64, Error> {
        let done = statement.execute(&self.create().await?.auxiliary).await;
        done.map(|done| done.rows_affected()).map_err(|error| failure("write", &self.path, &error))
    }

    /// Without a database, the answer is the empty one.
    pub(crate) async fn read<T: Default>(
        &self,
        query: impl AsyncFnOnce(&mut SqliteConnection) -> sqlx::Result<T>,
    ) -> Result<T, Error> {
        let failed = |error| failure("read", &self.path, &error);
        match self.existing().await {
            Ok(None) => Ok(T::default()),
            Ok(Some(database)) => query(&mut *database.readers.acquire().await.map_err(failed)?).await.map_err(failed),
            Err(error) => {
                let mut connection = self.connect_without_writing().await.ok_or(error)?;
                let answer = query(&mut connection).await;
                let _ = connection.close().await;
                answer.map_err(failed)
            }
        }
    }

    /// Even a reader needs to write the index of the write-ahead log, which a full or read-only disk does not allow.
    /// These two modes do without it.
    async fn connect_without_writing(&self) -> Option<SqliteConnection> {
        let options = options(&self.path).busy_timeout(Duration::from_secs(1));
        let options = match fs::metadata(self.folder.join("state.db-wal")) {
            Ok(log) if log.len() > 0 => options.locking_mode(SqliteLockingMode::Exclusive),
            _ => options.read_only(true).immutable(true),
        };
        let mut connection = options.connect().await.ok()?;
        (OLDEST_READABLE..=MIGRATIONS.len())
            .contains(&schema_version(&mut connection).await.ok()?)
            .then_some(connection)
    }
}

pub(super) struct Database {
    path: PathBuf,
    inode: (u64, u64),
    readers: SqlitePool,
    /// For [`Store::execute`].
    auxiliary: SqlitePool,
    writer: mpsc::UnboundedSender<Job>,
    /// Ends the writer.
    stop: CancellationToken,
}

impl Database {
    async fn open(path: PathBuf, inode: (u64, u64)) -> Result<Database, Error> {
        // SQLite does not wait for others when it turns the write-ahead log on.
        let folder = files::parent(&path).to_owned();
        let lock = move || FolderLock::acquire(&folder).map_err(|cause| files::unavailable("lock", &folder, cause));
        let _lock = files::blocking(lock).await?;

        let failed = |error| failure("open", &path, &error);
        let mut connection = options(&path).connect().await.map_err(failed)?;
        let (found, known) = (schema_version(&mut connection).await.map_err(failed)?, MIGRATIONS.len());
        if found > known {
            let cause =
                format!("its schema has version {found}, and this Wirebay knows up to {known}; upgrade Wirebay");
            return Err(files::unavailable("open", &path, cause));
        }
        migrate(&mut connection, found).await.map_err(failed)?;

        let pool = SqlitePoolOptions::new()
            .test_before_acquire(false)
            .acquire_timeout(Duration::from_secs(300))
            .idle_timeout(None)
            .max_lifetime(None);
        let readers = pool.clone().max_connections(4).connect_lazy_with(options(&path).pragma("query_only", "ON"));
        let auxiliary = pool.max_connections(1).connect_lazy_with(options(&path));
        let (writer, jobs) = mpsc::unbounded_channel();
        let stop = CancellationToken::new();
        tokio::spawn(write::serve(connection, jobs, stop.clone()));
        Ok(Database { path, inode, readers, auxiliary, writer, stop })
    }

    /// Returns the project's revision. `lock` is kept until the write has ended, even if this future is dropped.
    pub(super) async fn write(
        &self,
        project: &str,
        change: Change,
        lock: Option<Arc<ProjectLock>>,
    ) -> Result<u64, Error> {
        let failed = |cause: &str| files::unavailable("write", &self.path, cause);
        // SQLite would go on writing to a file that no longer has a name.
        if inode(&self.path).is_ok_and(|inode| inode != Some(self.inode)) {
            return Err(failed("it was removed or replaced while it was in use"));
        }
        let (reply, answer) = oneshot::channel();
        let _ = self.writer.send(Job { project: project.to_owned(), change, lock, reply });
        answer.await.map_err(|_| failed("its writer has stopped"))?.map_err(|it| failure("write", &self.path, &it))
    }
}

fn options(path: &Path) -> SqliteConnectOptions {
    SqliteConnectOptions::new()
        .filename(path)
        .synchronous(SqliteSynchronous::Full)
        .pragma("fullfsync", "ON")
        .pragma("temp_store", "MEMORY")
        .pragma("journal_size_limit", "16777216")
        .busy_timeout(Duration::from_secs(30))
        .row_buffer_size(1024)
        .disable_statement_logging()
}

pub(super) async fn schema_version(connection: &mut SqliteConnection) -> sqlx::Result<usize> {
    let version: u32 = sqlx::query_scalar("PRAGMA user_version").fetch_one(connection).await?;
    Ok(version as usize)
}

async fn migrate(connection: &mut SqliteConnection, from: usize) -> sqlx::Result<()> {
    sqlx::query("PRAGMA journal_mode = WAL").execute(&mut *connection).await?;
    for (version, steps) in (1..).zip(MIGRATIONS).skip(from) {
        let script = format!("BEGIN IMMEDIATE; {steps} PRAGMA user_version = {version}; COMMIT;");
        sqlx::query(AssertSqlSafe(script)).persistent(false).execute(&mut *connection).await?;
    }
    Ok(())
}

fn inode(path: &Path) -> io::Result<Option<(u64, u64)>> {
    Ok(files::optional(fs::metadata(path))?.map(|metadata| (metadata.dev(), metadata.ino())))
}

fn failure(verb: &str, path: &Path, error: &sqlx::Error) -> Error {
    // An extended result code has the plain one in its low byte.
    let is_damage = |code: &str| code.parse().is_ok_and(|code: u32| DAMAGED.contains(&(code & 0xff)));
    match error.as_database_error() {
        Some(error) if error.code().is_some_and(|code| is_damage(&code)) => {
            files::unavailable(verb, path, format!("{}\n{HOW_TO_RESTORE}", error.message()))
        }
        Some(error) => files::unavailable(verb, path, error.message()),
        None => files::unavailable(verb, path, error),
    }
}
