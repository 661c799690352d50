//! The PostgreSQL database that the state, project and secret backends and the tokens may share.

pub(crate) mod access;
mod cluster;
mod connection;
pub(crate) mod login_probe;
mod mailbox;
mod monitor;
pub(crate) mod notify;
mod projects;
mod roster;
mod state;
mod statements;
#[cfg(test)]
mod tests;

pub(crate) use self::{
    access::PostgresAccess, cluster::PostgresCluster, monitor::PostgresMonitor, projects::PostgresProjects,
    state::PostgresState,
};
use std::{sync::Arc, time::Duration};

use age::secrecy::{ExposeSecret, SecretString};
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, PgConnection, PgPool, postgres::PgConnectOptions};
use tokio::sync::OnceCell;

pub(crate) use self::notify::{Notification, notify};
pub(crate) use self::roster::Roster;
pub(crate) use self::statements::Statement;
use crate::{Error, ErrorCode};

/// The schema's version is the number of these that have run. Add to the end, and never change one.
const MIGRATIONS: &[&str] = &[
    include_str!("migrations/0001_state.sql"),
    include_str!("migrations/0002_projects_and_secrets.sql"),
    include_str!("migrations/0003_access.sql"),
    include_str!("migrations/0004_post.sql"),
    include_str!("migrations/0005_library.sql"),
    include_str!("migrations/0006_agreements.sql"),
    include_str!("migrations/0007_vault_index.sql"),
    include_str!("migrations/0008_sessions_and_runs.sql"),
    include_str!("migrations/0009_deployments.sql"),
    include_str!("migrations/0010_side_by_side.sql"),
    include_str!("migrations/0011_monitor.sql"),
];

/// The id of the advisory lock for migrations: `wirebay` in ASCII.
const MIGRATION_LOCK: i64 = 0x77_6972_6562_6179;
const CONNECTIONS: u32 = 10;
const RESERVE: u32 = 2;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) struct Database {
    options: PgConnectOptions,
    pool: PgPool,
    /// For renewing leases, which must not queue behind other work.
    reserve: PgPool,
    migrated: OnceCell<()>,
    notifications: notify::Listener,
    mailbox: mailbox::Mailbox,
}

impl Database {
    /// Connects on first use.
    pub(crate) fn new(url: &SecretString) -> Result<Arc<Database>, Error> {
        let wrong = || Error::new(ErrorCode::Settings, "WIREBAY_DATABASE_URL is not a valid PostgreSQL URL");
        let options = connection::options(url.expose_secret()).ok_or_else(wrong)?;
        let [pool, reserve] =
            [CONNECTIONS, RESERVE].map(|size| connection::pool(size).connect_lazy_with(options.clone()));
        let notifications = notify::Listener::new(options.clone());
        Ok(Arc::new(Database {
            options,
            pool,
            reserve,
            migrated: OnceCell::new(),
            notifications,
            mailbox: mailbox::Mailbox::new(),
        }))
    }

    /// With the schema up to date. Every table's name starts with `wirebay_`.
    pub(crate) async fn pool(&self) -> Result<&PgPool, Error> {
        self.migrated.get_or_try_init(|| self.migrate()).await?;
        Ok(&self.pool)
    }

    /// `action` completes "cannot …", as in "read the state of prod".
    pub(crate) fn failure(&self, action: &str, error: &sqlx::Error) -> Error {
        let (host, port) = (self.options.get_host(), self.options.get_port());
        let cause = connection::cause(&self.options, error);
        Error::new(ErrorCode::Unavailable, format!("cannot {action} in PostgreSQL at {host}:{port}: {cause}"))
    }

    async fn migrate(&self) -> Result<(), Error> {
        let failed = |error| self.failure("open the database", &error);
        // Connects directly, because the pool would retry until its timeout and then not report the cause.
        let connected = tokio::time::timeout(CONNECT_TIMEOUT, self.options.connect()).await;
        let mut connection = connected.unwrap_or(Err(sqlx::Error::PoolTimedOut)).map_err(failed)?;
        let mut other = self.pool.acquire().await.map_err(failed)?;
        if !connection::keep_sessions([&mut connection, &mut other]).await.map_err(failed)? {
            let message = "WIREBAY_DATABASE_URL leads to a pooler in transaction or statement mode; Wirebay needs session \
                           mode (`pool_mode = session` in PgBouncer), or a direct connection";
            return Err(Error::new(ErrorCode::Settings, message));
        }
        drop(other);
        let version = migrate(&mut connection).await.map_err(failed)?;
        let _ = connection.close().await;
        if version > MIGRATIONS.len() {
            let message = "the PostgreSQL database was written by a newer version of Wirebay; upgrade this one";
            return Err(Error::new(ErrorCode::Unavailable, message));
        }
        Ok(())
    }
}

/// Returns the version that it found.
async fn migrate(connection: &mut PgConnection) -> sqlx::Result<usize> {
    let mut transaction = connection.begin().await?;
    sqlx::query("SELECT pg_advisory_xact_lock($1)").bind(MIGRATION_LOCK).execute(&mut *transaction).await?;
    let is_new =
        sqlx::query_scalar("SELECT to_regclass('wirebay_schema') IS NULL").fetch_one(&mut *transaction).await?;
    if is_new {
        sqlx::query("CREATE TABLE wirebay_schema (version bigint PRIMARY KEY)").execute(&mut *transaction).await?;
    }
    let found: i64 = sqlx::query_scalar("SELECT count(*) FROM wirebay_schema").fetch_one(&mut *transaction).await?;
    for (version, migration) in (1_i64..).zip(MIGRATIONS).skip(found as usize) {
        sqlx::Executor::execute(&mut *transaction, sqlx::raw_sql(AssertSqlSafe(*migration))).await?;
        sqlx::query("INSERT INTO wirebay_schema VALUES ($1)").bind(version).execute(&mut *transaction).await?;
    }
    transaction.commit().await.map(|()| found as usize)
}
