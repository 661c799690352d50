//! How to connect, and which connections are fit for use.

use std::io::ErrorKind;

use sqlx::{
    ConnectOptions, Executor, PgConnection, Row,
    postgres::{PgConnectOptions, PgPoolOptions, PgSslMode},
};
use url::Url;

use super::CONNECT_TIMEOUT;
use crate::util::urls::is_loopback_host;

/// `None` if the URL is not valid.
pub(super) fn options(url: &str) -> Option<PgConnectOptions> {
    let url: Url = url.parse().ok()?;
    let given = |names: &[&str]| url.query_pairs().filter(|(name, _)| names.contains(&&**name)).last();
    let options = PgConnectOptions::from_url(&url).ok()?;
    let address = given(&["hostaddr"]).map(|(_, it)| it.into_owned()).or_else(|| std::env::var("PGHOSTADDR").ok());
    let is_socket = options.get_socket().is_some() || options.get_host().starts_with('/');
    let is_local =
        is_socket || (is_loopback_host(options.get_host()) && address.is_none_or(|it| is_loopback_host(&it)));
    let has_mode = given(&["sslmode", "ssl-mode"]).is_some();
    let options = if is_local || has_mode { options } else { options.ssl_mode(PgSslMode::VerifyFull) };
    // PgBouncer refuses `extra_float_digits`, and numbers travel in binary anyway.
    Some(options.extra_float_digits(None).application_name("wirebay").disable_statement_logging())
}

/// A failover leaves connections open on a node that has become read-only, while new ones reach the new primary. So each is
/// asked before it is used again, in place of the usual ping.
pub(super) fn pool(connections: u32) -> PgPoolOptions {
    let pool =
        PgPoolOptions::new().max_connections(connections).acquire_timeout(CONNECT_TIMEOUT).test_before_acquire(false);
    pool.before_acquire(|connection, _| Box::pin(async { Ok(is_writable(connection).await.unwrap_or(false)) }))
}

pub(super) async fn is_writable<'c>(connection: impl Executor<'c, Database = sqlx::Postgres>) -> sqlx::Result<bool> {
    Ok(text(connection, "SHOW transaction_read_only").await? == "off")
}

/// Whether each of two connections has a session of its own. A pooler in transaction mode lends one to both, or several
/// to one in turn, and prepared statements and `LISTEN` do not survive that.
pub(super) async fn keep_sessions(connections: [&mut PgConnection; 2]) -> sqlx::Result<bool> {
    let mut sessions = [None, None];
    for turn in [0, 0, 1, 1, 0, 1] {
        let sql = "SELECT concat(pg_backend_pid(), ' ', pg_postmaster_start_time())";
        let session = text(&mut *connections[turn], sql).await?;
        if *sessions[turn].get_or_insert_with(|| session.clone()) != session || sessions[0] == sessions[1] {
            return Ok(false);
        }
    }
    Ok(true)
}

/// As a simple query, which leaves no prepared statement in the session.
async fn text<'c>(connection: impl Executor<'c, Database = sqlx::Postgres>, sql: &'static str) -> sqlx::Result<String> {
    connection.fetch_one(sql).await?.try_get(0)
}

/// Why a call failed, and what to do if TLS is the reason.
pub(super) fn cause(options: &PgConnectOptions, error: &sqlx::Error) -> String {
    const ADVICE: &str = "in WIREBAY_DATABASE_URL, `sslrootcert=FILE` names an authority to trust, and `sslmode` can ask \
                          for less than `verify-full`";
    let is_tcp = options.get_socket().is_none() && !options.get_host().starts_with('/');
    match error {
        sqlx::Error::Database(error) => error.message().to_owned(),
        sqlx::Error::Tls(error) => format!("{error}; {ADVICE}"),
        sqlx::Error::Io(error) if error.get_ref().is_some_and(|it| it.is::<rustls::Error>()) => {
            format!("{error}; {ADVICE}")
        }
        sqlx::Error::Io(error) if is_tcp && error.kind() == ErrorKind::NotFound => {
            "a file that `sslrootcert`, `sslcert` or `sslkey` names does not exist".to_owned()
        }
        sqlx::Error::Io(error) => error.to_string(),
        sqlx::Error::PoolTimedOut => "it does not answer".to_owned(),
        error => error.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_a_socket_or_a_mode_in_the_url_goes_without_verification() {
        let is_verified =
            |rest| matches!(options(&format!("postgres://{rest}")).unwrap().get_ssl_mode(), PgSslMode::VerifyFull);
        for rest in [
            "db.example.test/w",
            "192.0.2.1/w?sslrootcert=ca.pem",
            "[2001:db8::1]/w",
            "localhost.example.test/w",
            "localhost/w?host=db.example.test",
            "localhost/w?hostaddr=192.0.2.1",
            "me:sslmode=disable@db.example.test/w",
            "localhost/w?sslmode=verify-full",
        ] {
            assert!(is_verified(rest), "{rest}");
        }
        for rest in [
            "LocalHost/w",
            "127.0.0.2:6432/w",
            "[::1]/w",
            "%2Frun%2Fpostgresql/w",
            "/w?host=/run/postgresql",
            "db.example.test/w?sslmode=prefer",
            "db.example.test/w?ssl-mode=disable",
        ] {
            assert!(!is_verified(rest), "{rest}");
        }
        assert!(options("postgres://db.example.test/w?sslmode=strict").is_none());
    }
}
