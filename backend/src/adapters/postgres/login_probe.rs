//! The `postgres` of a component's `health`: a login, which needs no client program on the runner.

use async_trait::async_trait;
use sqlx::{
    ConnectOptions, Connection,
    postgres::{PgConnectOptions, PgSslMode},
};
use wirebay_library::Map;
use wirebay_runner::{CheckResult, Environment, HealthProbe};

pub(crate) struct LoginProbe;

/// The errors quote no value, since any may be secret.
fn options(environment: &Environment, with: &Map) -> Result<PgConnectOptions, String> {
    let text = |name: &str| with.get(name).filter(|value| !value.is_null()).and_then(|value| value.as_text());
    let required = |name: &str| text(name).ok_or_else(|| format!("`{name}` must be text"));
    let port = text("port").map_or(Ok(5432), |port| port.parse::<u16>());
    let ssl_mode = text("sslMode").map_or(Ok(PgSslMode::VerifyFull), |mode| mode.parse());
    let options = PgConnectOptions::new_without_pgpass()
        .host(&required("host")?)
        .port(port.map_err(|_| "`port` must be a whole number up to 65535")?)
        .database(&required("database")?)
        .username(&required("user")?)
        .password(&text("password").unwrap_or_default())
        .ssl_mode(ssl_mode.map_err(|_| "`sslMode` must be one of verify-full, verify-ca, require, disable")?)
        .extra_float_digits(None)
        .application_name("wirebay health check")
        .disable_statement_logging();
    Ok(match text("rootCertificate") {
        Some(path) => options.ssl_root_cert(environment.workspace.join(&*path)),
        None => options,
    })
}

#[async_trait]
impl HealthProbe for LoginProbe {
    async fn probe(&self, environment: &Environment, with: &Map) -> CheckResult {
        let options = match options(environment, with) {
            Ok(options) => options,
            Err(cause) => return CheckResult::Unknown(cause),
        };
        match options.connect().await {
            Ok(connection) => {
                _ = connection.close().await;
                CheckResult::Healthy
            }
            Err(sqlx::Error::Database(error)) => CheckResult::Unhealthy(format!("cannot log in: {}", error.message())),
            Err(error) => CheckResult::Unhealthy(format!("cannot log in: {error}")),
        }
    }
}
