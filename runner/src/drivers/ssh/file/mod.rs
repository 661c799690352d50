//! `ssh.file`: a file on a server.

use std::time::Duration;

use async_trait::async_trait;
use sha2::{Digest, Sha256};
use wirebay_library::{Change, Map, ResourceType, Value};

use super::{
    exec::{self, ConnectionMode},
    location::{self, ServerLocation},
    machine_change::{self, MachineChange},
    server::{self, Server},
    shell::{self, RemoteScript, SentFlag, quote, quote_path},
};
use crate::{
    Context, Diff, Effect, Failure, Object, ObjectKind, Observation, Owner, Prior, Provider, ProviderError,
    ServerStatus,
    contract::provider::HIDDEN_SUFFIX,
    drivers::{
        builtin::fs,
        common::{
            compare::{self, Coexist, Comparison},
            settings::{Check, Reading, Settings, boolean, failed, optional, required, spell_duration, text},
            unstarted::not_started,
        },
        object,
    },
    support::process::{Ending, Stdout, quoting_stderr},
};

const FUNCTIONS: &str = include_str!("file.sh");
const TIMEOUT: Duration = Duration::from_secs(600);

pub(super) struct File;

fn file_path(value: &Value) -> Reading {
    let names_file =
        value.as_text().is_some_and(|text| !matches!(text.rsplit('/').next(), Some("" | "." | ".." | "~")));
    if names_file { shell::path(value) } else { Err("the path of a file".into()) }
}

fn owner(value: &Value) -> Reading {
    let given = value.as_text().unwrap_or_default();
    let is_name = |name: &str| server::user(&name.into()) == Ok(name.into());
    if given.splitn(2, ':').all(is_name) { text(value) } else { Err("a user, or user:group".into()) }
}

fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// The bytes from `content` or `source`. `None` while they are unknown.
fn content(cx: &Context<'_>, settings: &Map) -> Result<Option<Vec<u8>>, ProviderError> {
    let Some(digest) = settings.text("source") else { return Ok(settings.text("content").map(Vec::from)) };
    match cx.records.sources(digest).and_then(|sources| sources.files()) {
        Some(mut files) if files.len() == 1 => Ok(files.pop().map(|file| file.content)),
        _ => Err(failed("`source` must be filesDigest(PATH), of an arg with `reads: file`")),
    }
}

fn object_for(settings: &Map, sha256: Value) -> Object {
    let secret = settings.value("content").is_secret();
    object([("path", settings.value("path").clone()), ("sha256", sha256.secret_if(secret))])
}

/// The user whose home a relative path starts at.
fn home(settings: &Map) -> Value {
    match settings.text("path") {
        Some(path) if path.starts_with('/') => "".into(),
        _ => settings.value("server").as_map().map_or(Value::Unknown, |server| server.value("user").revealed()),
    }
}

/// The settings with the current `server`. A path relative to a home keeps its old login, since another user's home
/// holds other files.
fn with_current_server(server: Value, settings: &Map) -> Map {
    let current = location::with_server(server, settings);
    if home(&current) == home(settings) {
        return current;
    }
    let is_login = |name: &str| matches!(name, "user" | "privateKey");
    let parts = |settings: &Map| settings.value("server").as_map().cloned().unwrap_or_default().into_iter();
    let route = parts(&current).filter(|(name, _)| !is_login(name));
    location::with_server(
        route.chain(parts(settings).filter(|(name, _)| is_login(name))).collect::<Map>().into(),
        settings,
    )
}

/// Parses `seen`, the line that `read_file` in `file.sh` printed.
fn observe(settings: &Map, seen: &str, expected: Option<&str>, recorded: Option<&Object>) -> Option<Observation> {
    if seen == "draft" {
        return Some(fs::only_leftover(recorded.cloned(), object_for(settings, sha256("").into())));
    }
    let mut drift = Vec::from_iter(seen.ends_with(":draft").then(fs::leftover_drift));
    let fields: Vec<_> = seen.strip_suffix(":draft").unwrap_or(seen).split(':').collect();
    let [hash, mode, user, uid, group, gid] = fields[..] else { return None };
    if expected != Some(hash) {
        let name = if settings.contains_key("source") { "source" } else { "content" };
        let secret =
            settings.value(name).is_secret() || recorded.is_some_and(|it| it.results.value("sha256").is_secret());
        let real = Value::from(format!("(a file with the SHA-256 {hash})")).secret_if(secret);
        drift.push(Change::of(name, settings.value(name).clone().secret_if(secret), real));
    }
    let mode = format!("{mode:0>4}");
    if settings.text("mode") != Some(mode.as_str()) {
        drift.push(Change::of("mode", settings.value("mode").clone(), Value::from(mode)));
    }
    if let Some(owner) = settings.text("owner")
        && !owner.split(':').zip([[user, uid], [group, gid]]).all(|(wanted, real)| real.contains(&wanted))
    {
        drift.push(Change::of("owner", settings.value("owner").clone(), Value::from(format!("{user}:{group}"))));
    }
    let object = recorded.cloned().unwrap_or_else(|| object_for(settings, hash.into()));
    Some(Observation::Found { object, owner: Owner::Unmarked, drift })
}

fn effect(desired: &Map, prior: Prior<'_>) -> Effect {
    let comparison = Comparison { desired, prior };
    let (before, after) = (home(prior.settings), home(desired));
    let nested = prior.settings.text("path").zip(desired.text("path")).is_some_and(|(old, new)| {
        std::path::Path::new(old).starts_with(new) || std::path::Path::new(new).starts_with(old)
    });
    if let Some(moved) = comparison.replacement(&["path"], if nested { Coexist::Cannot } else { Coexist::Can }) {
        return moved;
    }
    if before != after && !after.is_unknown() {
        return compare::replacement_because("its path starts at another user's home", Coexist::Can);
    }
    let stale = prior.unverified || !prior.drift.is_empty();
    if stale || comparison.changes_any(&["content", "source", "mode", "owner"]) { Effect::Write } else { Effect::Keep }
}

impl File {
    pub(super) const TYPE: ResourceType = ResourceType {
        name: "ssh.file",
        attributes: &[
            required("server"),
            required("path"),
            optional("content"),
            optional("source"),
            optional("mode"),
            optional("owner"),
            optional("sudo"),
        ],
        results: &["path", "sha256"],
        verbs: &[],
    };

    /// Calls `VERB_file` of `file.sh`, and returns the last line that it printed.
    async fn call(&self, cx: &Context<'_>, settings: &Map, verb: &str, input: &[u8]) -> Result<String, ProviderError> {
        let path = settings.need_text("path")?;
        // The name depends only on the path, so that the next write or delete finds what a killed one left.
        let draft = format!(".wirebay-{}.tmp", &sha256(path.rsplit('/').next().unwrap_or(path))[..16]);
        let [mode, owner] = ["mode", "owner"].map(|name| quote(settings.text(name).unwrap_or_default()));
        let script = &format!(
            "{FUNCTIONS}\npath={}\nfolder=${{path%/*}}\ndraft=$folder/{draft}\nmode={mode} owner={owner} length={}\n{verb}_file",
            quote_path(path),
            input.len(),
        );
        let sudo = settings.value("sudo").as_bool() == Some(true);
        let (timeout, sent) = (Some(TIMEOUT), &SentFlag::default());
        let remote =
            RemoteScript { script, input: Some(input), sudo, timeout, log: cx.log, stdout: Stdout::Secret, sent };
        let action = format!("{verb} the file {}", settings.shown("path"));
        let finished = exec::run(cx, settings, &action, ConnectionMode::Pooled, remote, cx.cancel.killed()).await;
        let finished = finished.map_err(|it| if sent.is_set() || verb == "read" { it } else { not_started(it) })?;
        let cause = match finished.ending {
            Ending::Exited(status) if status.success() => {
                return Ok(String::from_utf8_lossy(&finished.stdout).lines().last().unwrap_or_default().to_owned());
            }
            Ending::Exited(status) if finished.last_stderr_lines.is_empty() => status.to_string(),
            Ending::Exited(_) => finished.last_stderr_lines.join("\n"),
            Ending::TimedOut => format!("it took more than {}", spell_duration(TIMEOUT)),
            Ending::Stopped => return Err(ProviderError::Cancelled),
        };
        Err(failed(quoting_stderr(&format!("cannot {action}"), &cause)))
    }
}

#[async_trait]
impl Provider for File {
    fn nature(&self) -> ObjectKind {
        ObjectKind::External
    }

    async fn check(&self, _cx: &Context<'_>, with: Map) -> Result<Map, ProviderError> {
        let with = Check::new(&File::TYPE, with)?.read("server", Server::check)?.read("path", file_path)?;
        let with = match ["content", "source"].map(|name| with.settings().contains_key(name)) {
            [true, true] => return Err(failed("give `content` or `source`, not both")),
            [_, true] => with.read("source", text)?,
            [_, false] => with.or("content", "").read("content", text)?,
        };
        let content = with.settings().value("content");
        let mode = if content.is_secret() {
            "0600".into()
        } else if content.is_unknown() {
            Value::Unknown
        } else {
            "0644".into()
        };
        Ok(with.or("mode", mode).read("mode", fs::mode)?.read("owner", owner)?.read("sudo", boolean)?.done())
    }

    fn identity(&self, _cx: &Context<'_>, settings: &Map) -> Option<String> {
        let (machine, home) = (Server::machine(settings.value("server")), home(settings));
        let (path, machine, home) = (settings.text("path")?, machine.as_str()?, home.as_str()?);
        Some(format!("the file {path} on its server{HIDDEN_SUFFIX}{machine}{HIDDEN_SUFFIX}{home}"))
    }

    fn server(&self, cx: &Context<'_>, settings: &Map) -> ServerStatus {
        location::status(cx, settings.value("server"))
    }

    async fn read(
        &self,
        cx: &Context<'_>,
        settings: &Map,
        recorded: Option<&Object>,
    ) -> Result<Observation, ProviderError> {
        let settings = &match (ServerLocation::of_settings(cx, settings), recorded) {
            (ServerLocation::At(server), _) => with_current_server(server, settings),
            (ServerLocation::Unknown, _) => return Ok(Observation::CannotLook),
            // The record is kept, so that the path is still ours on a new machine that already has such a file.
            (ServerLocation::Lost, Some(object)) => {
                let drift = vec![location::lost_machine_drift(settings.value("server"))];
                return Ok(Observation::Found { object: object.clone(), owner: Owner::Unmarked, drift });
            }
            (ServerLocation::Lost, _) => return Ok(Observation::Gone),
        };
        if ["path", "sudo"].iter().any(|name| settings.value(name).is_unknown()) {
            return Ok(Observation::CannotLook);
        }
        let expected = match recorded {
            Some(object) => object.results.text("sha256").map(str::to_owned),
            // The source of a create that was cut off may have changed since.
            None => content(cx, settings).ok().flatten().map(sha256),
        };
        match self.call(cx, settings, "read", b"").await? {
            seen if seen == "gone" => Ok(Observation::Gone),
            seen => observe(settings, &seen, expected.as_deref(), recorded).ok_or_else(|| {
                failed(format!("cannot read the file {}: the server answered {seen:?}", settings.shown("path")))
            }),
        }
    }

    fn has_pure_diff(&self) -> bool {
        true
    }

    async fn diff(&self, cx: &Context<'_>, desired: &Map, prior: Option<Prior<'_>>) -> Result<Diff, ProviderError> {
        let prior = prior.map(machine_change::without_lost_machine_drift);
        let machine = MachineChange::of(cx, desired, prior);
        let effect = match prior.map_or(Effect::Write, |prior| effect(desired, prior)) {
            // The new path is not ours yet on any machine, so this stays a replacement.
            moved @ Effect::Replace { .. } if !matches!(machine, MachineChange::Moved { .. }) => {
                MachineChange::Same.adjust_effect(cx, desired, moved)?
            }
            effect => machine.adjust_effect(cx, desired, effect)?,
        };
        let hash = match prior.filter(|prior| prior.ignores("content") || prior.ignores("source")) {
            Some(prior) => prior.object.results.value("sha256").clone(),
            None => content(cx, desired)?.map_or(Value::Unknown, |content| sha256(content).into()),
        };
        let diff = compare::diff(effect, desired, prior, object_for(desired, hash).results);
        Ok(Diff { notes: machine.note().into_iter().collect(), ..diff })
    }

    async fn reconcile(&self, cx: &Context<'_>, desired: &Map, prior: Option<Prior<'_>>) -> Result<Object, Failure> {
        // If changes to the content are ignored, a new mode or owner must not rewrite it.
        if let Some(prior) = prior.filter(|prior| prior.ignores("content") || prior.ignores("source"))
            && MachineChange::of(cx, desired, Some(prior)) == MachineChange::Same
        {
            self.call(cx, desired, "stamp", b"").await?;
            return Ok(prior.object.clone());
        }
        let content = content(cx, desired)?.unwrap_or_default();
        self.call(cx, desired, "write", &content).await?;
        Ok(object_for(desired, sha256(content).into()))
    }

    async fn delete(&self, cx: &Context<'_>, settings: &Map, _: Option<&Object>) -> Result<(), ProviderError> {
        let ServerLocation::At(server) = ServerLocation::of_settings(cx, settings) else { return Ok(()) };
        self.call(cx, &with_current_server(server, settings), "delete", b"").await.map(drop)
    }
}
