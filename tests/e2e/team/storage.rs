//! A workspace on SQLite or on PostgreSQL, with a way into its database for tests that need time to have passed.

use sqlx::{AssertSqlSafe, ConnectOptions, Connection, sqlite::SqliteConnectOptions};

use crate::{
    servers::Postgres,
    support::{Process, Workspace},
};

pub(super) enum Storage {
    Sqlite,
    /// With the database's URL.
    Postgres(String),
}

impl Storage {
    pub(super) fn postgres() -> Storage {
        Storage::Postgres(Postgres::shared().database())
    }

    pub(super) fn of(&self, workspace: Workspace) -> Workspace {
        match self {
            Storage::Sqlite => workspace,
            Storage::Postgres(url) => {
                workspace.with_env("WIREBAY_STATE_TYPE", "postgres").with_env("WIREBAY_DATABASE_URL", url)
            }
        }
    }

    /// Returns the number that it selects, or 0. `$` stands for the prefix of PostgreSQL's tables.
    pub(super) fn sql(&self, workspace: &Workspace, statement: &str) -> i64 {
        let Storage::Postgres(url) = self else {
            return tokio::runtime::Runtime::new().unwrap().block_on(async {
                let options = SqliteConnectOptions::new().filename(workspace.path(".wirebay/state.db"));
                let mut db = options.connect().await.unwrap();
                let query = sqlx::query_scalar::<_, i64>(AssertSqlSafe(statement.replace('$', "")));
                let numbers = query.fetch_all(&mut db).await.unwrap();
                db.close().await.unwrap();
                numbers.first().copied().unwrap_or(0)
            });
        };
        Postgres::shared().sql_in(url, &statement.replace('$', "wirebay_")).parse().unwrap_or(0)
    }

    /// Makes the unit's certificate due since a century.
    pub(super) fn make_due(&self, workspace: &Workspace, key: &str) {
        let earlier = |body: &str| format!(r#"replace({body}, '"renewAt":"20', '"renewAt":"19')"#);
        let change = match self {
            Storage::Sqlite => format!("{} WHERE key = '{key}'", earlier("body")),
            Storage::Postgres(_) => {
                format!(r#"convert_to({}, 'UTF8') WHERE place LIKE '%"{key}"%'"#, earlier("convert_from(body, 'UTF8')"))
            }
        };
        self.sql(workspace, &format!("UPDATE $records SET body = {change}"));
    }
}

/// Another server on the same PostgreSQL database.
pub(super) fn second_server(workspace: &Workspace) -> Process {
    let mut command = workspace.command("serve --listen 127.0.0.1:0");
    command.env("WIREBAY_STATE_PATH", ".other");
    let mut server = Process::start(command, "");
    server.wait_to_print("Serving ");
    server
}
