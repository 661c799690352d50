//! The `WIREBAY_` variables, and what each may hold.

use std::{collections::BTreeMap, ffi::OsString};

use garde::Validate;

use super::{Fault, Schedule, WebhookFormat, team::parse_duration};

pub(super) const PREFIX: &str = "WIREBAY_";
const MAX_PARALLELISM: usize = 10_000;

pub(super) struct RawVariable {
    pub(super) value: OsString,
    /// Its line in `.env`. `None` if it comes from the environment.
    pub(super) line: Option<usize>,
}

/// Each field is named like its variable. A message may repeat a value only if that cannot be a secret.
#[derive(Validate)]
#[garde(allow_unvalidated)]
pub(super) struct Variables {
    #[garde(inner(custom(local_or(&["git"]))))]
    pub(super) library_type: Option<String>,
    pub(super) library_local_modules: Option<String>,
    #[garde(inner(custom(local_or(&["postgres"]))))]
    pub(super) project_type: Option<String>,
    pub(super) project_blueprints_dir: Option<String>,
    #[garde(inner(custom(local_or(&["postgres"]))))]
    pub(super) state_type: Option<String>,
    pub(super) state_path: Option<String>,
    #[garde(inner(custom(local_or(&["postgres", "vault"]))))]
    pub(super) secret_type: Option<String>,
    pub(super) secret_path: Option<String>,
    pub(super) secret_identity_file: Option<String>,
    pub(super) secret_passphrase: Option<String>,
    #[garde(inner(custom(local_or(&["remote"]))))]
    pub(super) runner_type: Option<String>,
    #[garde(inner(custom(parallelism)))]
    pub(super) runner_parallelism: Option<String>,
    pub(super) plugin_dirs: Option<String>,
    #[garde(inner(custom(on_or_off)))]
    pub(super) plugin_downloads: Option<String>,
    pub(super) tofu_bin: Option<String>,
    pub(super) pulumi_bin: Option<String>,
    #[garde(inner(custom(postgres_url)))]
    pub(super) database_url: Option<String>,
    #[garde(inner(custom(server_url)))]
    pub(super) url: Option<String>,
    #[garde(inner(custom(fits_a_header)))]
    pub(super) token: Option<String>,
    #[garde(inner(custom(web_url)))]
    pub(super) public_url: Option<String>,
    pub(super) library_git_url: Option<String>,
    pub(super) library_git_ref: Option<String>,
    #[garde(inner(custom(time)))]
    pub(super) state_lease: Option<String>,
    #[garde(inner(custom(web_url)))]
    pub(super) secret_vault_addr: Option<String>,
    #[garde(inner(custom(fits_a_header)))]
    pub(super) secret_vault_token: Option<String>,
    pub(super) secret_vault_token_file: Option<String>,
    pub(super) secret_vault_mount: Option<String>,
    pub(super) secret_vault_path: Option<String>,
    #[garde(inner(custom(fits_a_header)))]
    pub(super) secret_vault_namespace: Option<String>,
    pub(super) secret_vault_ca_file: Option<String>,
    #[garde(inner(custom(text_or_json)))]
    pub(super) log_format: Option<String>,
    #[garde(inner(custom(time_or_off)))]
    pub(super) log_retention: Option<String>,
    #[garde(inner(custom(time_or_off)))]
    pub(super) routine_retention: Option<String>,
    #[garde(inner(custom(time_or_off)))]
    pub(super) history_retention: Option<String>,
    #[garde(inner(custom(time_or_off)))]
    pub(super) audit_retention: Option<String>,
    #[garde(inner(custom(on_or_off)))]
    pub(super) renew: Option<String>,
    #[garde(inner(custom(schedule)))]
    pub(super) refresh_every: Option<String>,
    #[garde(inner(custom(web_url)))]
    pub(super) webhook_url: Option<String>,
    #[garde(inner(custom(known_format)))]
    pub(super) webhook_format: Option<String>,
    #[garde(inner(custom(time)))]
    pub(super) ping_every: Option<String>,
}

impl Variables {
    /// Adds a fault for each variable that is wrong or misspelled.
    pub(super) fn check(given: &BTreeMap<String, RawVariable>, faults: &mut Vec<Fault>) -> Variables {
        // This one is read by the build.
        let mut known = vec!["WEB_DIST"];
        let mut get = |name: &'static str| {
            known.push(name);
            let RawVariable { value, line } = given.get(&format!("{PREFIX}{name}"))?;
            if value.to_str().is_none() {
                faults.push(Fault { line: *line, message: format!("{PREFIX}{name} must be UTF-8 text") });
            }
            value.to_str().map(str::to_owned)
        };
        let variables = Variables {
            library_type: get("LIBRARY_TYPE"),
            library_local_modules: get("LIBRARY_LOCAL_MODULES"),
            project_type: get("PROJECT_TYPE"),
            project_blueprints_dir: get("PROJECT_BLUEPRINTS_DIR"),
            state_type: get("STATE_TYPE"),
            state_path: get("STATE_PATH"),
            secret_type: get("SECRET_TYPE"),
            secret_path: get("SECRET_PATH"),
            secret_identity_file: get("SECRET_IDENTITY_FILE"),
            secret_passphrase: get("SECRET_PASSPHRASE"),
            runner_type: get("RUNNER_TYPE"),
            runner_parallelism: get("RUNNER_PARALLELISM"),
            plugin_dirs: get("PLUGIN_DIRS"),
            plugin_downloads: get("PLUGIN_DOWNLOADS"),
            tofu_bin: get("TOFU_BIN"),
            pulumi_bin: get("PULUMI_BIN"),
            database_url: get("DATABASE_URL"),
            url: get("URL"),
            token: get("TOKEN"),
            public_url: get("PUBLIC_URL"),
            library_git_url: get("LIBRARY_GIT_URL"),
            library_git_ref: get("LIBRARY_GIT_REF"),
            state_lease: get("STATE_LEASE"),
            secret_vault_addr: get("SECRET_VAULT_ADDR"),
            secret_vault_token: get("SECRET_VAULT_TOKEN"),
            secret_vault_token_file: get("SECRET_VAULT_TOKEN_FILE"),
            secret_vault_mount: get("SECRET_VAULT_MOUNT"),
            secret_vault_path: get("SECRET_VAULT_PATH"),
            secret_vault_namespace: get("SECRET_VAULT_NAMESPACE"),
            secret_vault_ca_file: get("SECRET_VAULT_CA_FILE"),
            log_format: get("LOG_FORMAT"),
            log_retention: get("LOG_RETENTION"),
            routine_retention: get("ROUTINE_RETENTION"),
            history_retention: get("HISTORY_RETENTION"),
            audit_retention: get("AUDIT_RETENTION"),
            renew: get("RENEW"),
            refresh_every: get("REFRESH_EVERY"),
            webhook_url: get("WEBHOOK_URL"),
            webhook_format: get("WEBHOOK_FORMAT"),
            ping_every: get("PING_EVERY"),
        };
        for (field, error) in variables.validate().err().iter().flat_map(garde::Report::iter) {
            let name = format!("{PREFIX}{field}").to_uppercase();
            faults.push(Fault { line: given.get(&name).and_then(|it| it.line), message: format!("{name} {error}") });
        }
        for (name, needed) in variables.missing_settings() {
            let (name, kind) = (format!("{PREFIX}{name}"), needed.0);
            let message = format!("{name} is `{kind}`, so set {}", needed.1);
            faults.push(Fault { line: given.get(&name).and_then(|it| it.line), message });
        }
        for (name, RawVariable { line, .. }) in given {
            if let Some(meant) = near_miss(&name[PREFIX.len()..], &known) {
                let message = format!("{name} is not a setting; did you mean {PREFIX}{meant}?");
                faults.push(Fault { line: *line, message });
            }
        }
        faults.sort_by_key(|fault| fault.line);
        variables
    }

    /// Each backend that is chosen without a setting that it needs.
    fn missing_settings(&self) -> impl Iterator<Item = (&'static str, (&'static str, &'static str))> {
        let database = (self.database_url.is_some(), ("postgres", "WIREBAY_DATABASE_URL"));
        let has_token = self.secret_vault_token.is_some() || self.secret_vault_token_file.is_some();
        let token = (has_token, ("vault", "WIREBAY_SECRET_VAULT_TOKEN or WIREBAY_SECRET_VAULT_TOKEN_FILE"));
        let needs = [
            ("LIBRARY_TYPE", &self.library_type, (self.library_git_url.is_some(), ("git", "WIREBAY_LIBRARY_GIT_URL"))),
            ("PROJECT_TYPE", &self.project_type, database),
            ("STATE_TYPE", &self.state_type, database),
            ("SECRET_TYPE", &self.secret_type, database),
            (
                "SECRET_TYPE",
                &self.secret_type,
                (self.secret_vault_addr.is_some(), ("vault", "WIREBAY_SECRET_VAULT_ADDR")),
            ),
            ("SECRET_TYPE", &self.secret_type, token),
        ];
        let missing_settings =
            needs.into_iter().filter(|(_, kind, (is_set, needed))| kind.as_deref() == Some(needed.0) && !is_set);
        missing_settings.map(|(name, _, (_, needed))| (name, needed))
    }
}

/// Names that are far from every setting pass, since scripts and newer versions have variables of their own.
fn near_miss<'a>(name: &str, known: &[&'a str]) -> Option<&'a str> {
    if known.contains(&name) {
        return None;
    }
    let name = name.to_uppercase();
    let distances = known.iter().map(|known| (strsim::damerau_levenshtein(&name, known), *known));
    let mistyped = distances.filter(|(distance, known)| *distance <= (known.len() / 4).clamp(1, 2)).min();
    let shortened = || known.iter().copied().find(|known| name.len() >= 7 && known.ends_with(&format!("_{name}")));
    mistyped.map(|(_, known)| known).or_else(shortened)
}

fn require(holds: bool, message: impl Into<String>) -> garde::Result {
    if holds { Ok(()) } else { Err(garde::Error::new(message.into())) }
}

/// The value for a message, unless it could be a secret, such as a connection string pasted into the wrong variable.
fn quoted(value: &str) -> String {
    let harmless = value.len() <= 20 && !value.contains([':', '@', '=']);
    if harmless { format!("is `{}`", value.escape_debug()) } else { "is wrong".into() }
}

fn local_or(others: &'static [&'static str]) -> impl Fn(&str, &()) -> garde::Result {
    move |value, ()| {
        let valid = value == "local" || others.contains(&value);
        require(valid, format!("{}; it must be `local` or `{}`", quoted(value), others.join("` or `")))
    }
}

fn text_or_json(value: &str, (): &()) -> garde::Result {
    require(matches!(value, "text" | "json"), format!("{}; it must be `text` or `json`", quoted(value)))
}

fn known_format(value: &str, (): &()) -> garde::Result {
    let message = format!("{}; it must be `json`, `slack`, `discord` or `ntfy`", quoted(value));
    require(WebhookFormat::parse(value).is_some(), message)
}

const A_TIME: &str = "a time above zero, such as 500ms, 30s, 5m, 12h or 90d";

fn time(value: &str, (): &()) -> garde::Result {
    require(parse_duration(value).is_some(), format!("{}; it must be {A_TIME}", quoted(value)))
}

fn time_or_off(value: &str, (): &()) -> garde::Result {
    require(
        value == "off" || parse_duration(value).is_some(),
        format!("{}; it must be `off`, or {A_TIME}", quoted(value)),
    )
}

fn schedule(value: &str, (): &()) -> garde::Result {
    let message = "must be a time such as 1h, or times by project such as prod=15m,lab=1d";
    require(Schedule::parse(value).is_some(), message)
}

fn parallelism(value: &str, (): &()) -> garde::Result {
    let valid = value.parse().is_ok_and(|count| (1..=MAX_PARALLELISM).contains(&count));
    require(valid, format!("{}; it must be a whole number from 1 to {MAX_PARALLELISM}", quoted(value)))
}

fn on_or_off(value: &str, (): &()) -> garde::Result {
    require(matches!(value, "on" | "off"), format!("{}; it must be `on` or `off`", quoted(value)))
}

fn web_url(value: &str, (): &()) -> garde::Result {
    let valid = url::Url::parse(value).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
    require(valid, "must be a URL that starts with http:// or https://, such as http://127.0.0.1:7310")
}

fn server_url(value: &str, (): &()) -> garde::Result {
    web_url(value, &())?;
    let is_bare = !value.contains(['?', '#']) && !value.trim_end_matches('/').ends_with("/api/v1");
    require(
        is_bare,
        "must be the server's address alone, with no `/api/v1` or `?token=`; the token goes in WIREBAY_TOKEN",
    )
}

fn postgres_url(value: &str, (): &()) -> garde::Result {
    let valid = value.starts_with("postgres://") || value.starts_with("postgresql://");
    require(valid, "must be a URL that starts with postgres:// or postgresql://")
}

fn fits_a_header(value: &str, (): &()) -> garde::Result {
    require(value.bytes().all(|byte| byte.is_ascii_graphic()), "may hold only ASCII letters, digits and punctuation")
}
