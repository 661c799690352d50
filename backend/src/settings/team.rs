//! The settings of shared backends (PostgreSQL, Vault, git, remote runners), and of a long-running server.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use age::secrecy::SecretString;
use url::Url;
use wirebay_library::is_id;

use super::variables::Variables;

#[derive(Clone)]
pub(crate) struct TeamSettings {
    pub database_url: Option<SecretString>,
    pub projects: StorageType,
    pub state: StorageType,
    /// Ignored if `vault` is set.
    pub secrets: StorageType,
    pub vault: Option<Vault>,
    pub git: Option<Git>,
    /// Whether units that name no runner go to a remote one too.
    pub remote_runner: bool,
    /// How long a project's lease in PostgreSQL outlasts its last renewal.
    pub lease: Duration,
    pub json_logs: bool,
    pub retention: Retention,
    /// Whether a server renews the certificates that are due.
    pub renews: bool,
    pub refresh: Schedule,
    pub webhook: Option<Url>,
    pub webhook_format: WebhookFormat,
    pub ping_every: Duration,
}

/// How long a server keeps each kind of record. `None` is for ever.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Retention {
    pub logs: Option<Duration>,
    /// What the schedule launched.
    pub routine: Option<Duration>,
    pub history: Option<Duration>,
    pub audit: Option<Duration>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum WebhookFormat {
    #[default]
    Json,
    Slack,
    Discord,
    Ntfy,
}

impl WebhookFormat {
    pub(super) fn parse(text: &str) -> Option<WebhookFormat> {
        match text {
            "json" => Some(WebhookFormat::Json),
            "slack" => Some(WebhookFormat::Slack),
            "discord" => Some(WebhookFormat::Discord),
            "ntfy" => Some(WebhookFormat::Ntfy),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum StorageType {
    Local,
    Postgres,
}

#[derive(Clone)]
pub(crate) struct Vault {
    pub address: Url,
    pub token: Option<SecretString>,
    pub token_file: Option<PathBuf>,
    pub mount: String,
    pub path: String,
    pub namespace: Option<String>,
    pub ca_file: Option<PathBuf>,
}

#[derive(Clone)]
pub(crate) struct Git {
    /// It may hold a password.
    pub url: SecretString,
    /// `None` is the repository's default branch.
    pub reference: Option<String>,
}

/// How often each project is refreshed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Schedule {
    pub named: BTreeMap<String, Duration>,
    pub others: Option<Duration>,
}

/// A bare number is refused, since `5` may as well mean minutes as seconds.
pub(super) fn parse_duration(text: &str) -> Option<Duration> {
    wirebay_library::parse_duration(text).filter(|_| text.trim_end().ends_with(char::is_alphabetic))
}

impl Schedule {
    pub(super) fn parse(text: &str) -> Option<Schedule> {
        let mut schedule = Schedule::default();
        for part in text.split(',').map(str::trim).filter(|part| !part.is_empty() && *part != "off") {
            match part.split_once('=') {
                Some((project, every)) if is_id(project.trim()) => {
                    schedule.named.insert(project.trim().to_owned(), parse_duration(every)?);
                }
                Some(_) => return None,
                None => schedule.others = Some(parse_duration(part)?),
            }
        }
        Some(schedule)
    }
}

impl TeamSettings {
    pub(super) fn new(given: &Variables, path: impl Fn(&str) -> PathBuf) -> TeamSettings {
        let is = |kind: &Option<String>, name| kind.as_deref() == Some(name);
        let place = |kind| if is(kind, "postgres") { StorageType::Postgres } else { StorageType::Local };
        let time = |text: &Option<String>, default| parse_duration(text.as_deref().unwrap_or(default));
        let folder = |text: &Option<String>, default| text.as_deref().unwrap_or(default).trim_matches('/').to_owned();
        let address = given.secret_vault_addr.as_ref().filter(|_| is(&given.secret_type, "vault"));
        let repository = given.library_git_url.as_deref().filter(|_| is(&given.library_type, "git"));
        TeamSettings {
            database_url: given.database_url.as_deref().map(SecretString::from),
            projects: place(&given.project_type),
            state: place(&given.state_type),
            secrets: place(&given.secret_type),
            vault: address.and_then(|address| address.parse().ok()).map(|address| Vault {
                address,
                token: given.secret_vault_token.as_deref().map(SecretString::from),
                token_file: given.secret_vault_token_file.as_deref().map(&path),
                mount: folder(&given.secret_vault_mount, "secret"),
                path: folder(&given.secret_vault_path, "wirebay"),
                namespace: given.secret_vault_namespace.clone(),
                ca_file: given.secret_vault_ca_file.as_deref().map(&path),
            }),
            git: repository.map(|url| Git { url: url.into(), reference: given.library_git_ref.clone() }),
            remote_runner: is(&given.runner_type, "remote"),
            lease: time(&given.state_lease, "10s").unwrap_or_default(),
            json_logs: is(&given.log_format, "json"),
            retention: Retention {
                logs: time(&given.log_retention, "90d"),
                // An operation takes its log along, so by default none goes before its log does.
                routine: time(&given.routine_retention.clone().or(given.log_retention.clone()), "90d"),
                history: time(&given.history_retention, "off"),
                audit: time(&given.audit_retention, "off"),
            },
            renews: !is(&given.renew, "off"),
            refresh: given.refresh_every.as_deref().and_then(Schedule::parse).unwrap_or_default(),
            webhook: given.webhook_url.as_ref().and_then(|url| url.parse().ok()),
            webhook_format: given.webhook_format.as_deref().and_then(WebhookFormat::parse).unwrap_or_default(),
            ping_every: time(&given.ping_every, "15s").unwrap_or_default(),
        }
    }
}
