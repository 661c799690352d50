//! `ssh.host`: waits until a machine is ready, and pins its host key.

use std::{future::pending, time::Duration};

use async_trait::async_trait;
use russh::keys::PublicKey;
use tokio::time::{Instant, sleep, timeout_at};
use wirebay_library::{Map, ResourceType, Value};

use super::{
    cloud_init::{self, BootStatus},
    connection::{Connection, SshError, Target},
    host_key::{self, ExpectedKey},
    login, server,
    shell::{RemoteScript, SentFlag, quote},
};
use crate::{
    CheckResult, Context, Diff, Effect, Failure, Object, ObjectKind, Observation, Prior, Provider, ProviderError,
    drivers::{
        common::{
            compare::{self, Comparison},
            settings::{Check, Settings, boolean, duration, failed, map, optional, required, text},
        },
        object,
    },
    support::process::{Ending, Stdout, quoting_stderr},
};

const FIRST_RETRY_DELAY: Duration = Duration::from_millis(100);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(3);
/// How long a host that was ready, and has not been rebooted, may be unreachable.
const READY_HOST_TIMEOUT: Duration = Duration::from_secs(30);
/// A change to one of these calls for a new login.
const LOGIN_SETTINGS: [&str; 6] = ["address", "port", "user", "privateKey", "boot", "wait"];

const INSTALL_KEY: &str = r#"umask 077
file=$HOME/.ssh/authorized_keys
mkdir -p "${file%/*}" && { grep -qsxF "$key" "$file" || printf '\n%s\n' "$key" >>"$file"; }"#;

pub(super) struct Host;

impl Host {
    pub(super) const TYPE: ResourceType = ResourceType {
        name: "ssh.host",
        attributes: &[
            optional("address"),
            optional("port"),
            required("user"),
            optional("privateKey"),
            required("machine"),
            optional("hostKey"),
            optional("cloudInit"),
            optional("boot"),
            optional("wait"),
            optional("installKey"),
            optional("timeout"),
        ],
        results: &["hostKey"],
        verbs: &[],
    };
}

/// Records the host key with the login that verified it. The recorded settings cannot stand in for that login: they are
/// also stored when there was none, and are not stored after a failed wait.
fn object_with_pin(settings: &Map, key: &PublicKey, is_ready: bool) -> Object {
    let mut login = map(["machine", "boot", "privateKey"].map(|name| (name, settings.value(name).clone())));
    login.insert("ready".to_owned(), is_ready.into());
    Object { private: login.into(), ..object([("hostKey", host_key::openssh_line(key).into())]) }
}

fn last_login(prior: Option<Prior<'_>>) -> Map {
    prior.and_then(|prior| prior.object.private.as_map().cloned()).unwrap_or_default()
}

fn is_on(settings: &Map, name: &str) -> bool {
    settings.value(name).as_bool() == Some(true)
}

/// The pinned host key, unless `machine` or `hostKey` has changed so that it no longer applies.
fn pinned_key(desired: &Map, prior: Option<Prior<'_>>) -> Option<PublicKey> {
    let (object, machine, given) = (prior?.object, desired.value("machine"), desired.value("hostKey"));
    let key = PublicKey::from_openssh(object.results.text("hostKey")?).ok()?;
    let allowed =
        given.is_null() || given.as_str().and_then(ExpectedKey::parse).is_some_and(|given| given.accepts(&key));
    (allowed && !machine.is_unknown() && last_login(prior).value("machine").exposed() == machine.exposed())
        .then_some(key)
}

struct ReadinessWait<'a> {
    cx: &'a Context<'a>,
    settings: &'a Map,
    target: Target<'a>,
    is_pinned: bool,
    /// The host was ready before, and has not been booted since.
    was_ready: bool,
    /// The last successful login, if it may be used to install a new key.
    previous_login: Option<&'a Map>,
    awaited: &'static str,
    last_error: SshError,
}

impl ReadinessWait<'_> {
    fn report_waiting_for(&mut self, awaited: &'static str) {
        if std::mem::replace(&mut self.awaited, awaited) != awaited {
            (self.cx.status)(&format!("waiting for {awaited} on {}", self.target));
        }
    }

    async fn until_ready(&mut self) -> Result<PublicKey, ProviderError> {
        let booting = is_on(self.settings, "cloudInit");
        let (mut pause, since) = (FIRST_RETRY_DELAY, Instant::now());
        self.report_waiting_for("SSH");
        loop {
            self.last_error = match self.attempt(booting).await {
                Ok(key) => return Ok(key),
                // Cloud-init installs the key a while after sshd has started.
                Err(AttemptError::Ssh(refused @ SshError::Refused(_))) if booting && !self.was_ready => {
                    self.report_waiting_for("a login");
                    refused
                }
                Err(AttemptError::Ssh(unreachable @ SshError::Unreachable(_)))
                    if !self.was_ready || since.elapsed() < READY_HOST_TIMEOUT =>
                {
                    unreachable
                }
                Err(AttemptError::Ssh(error)) => {
                    return Err(error.into_error(&format!("cannot log in to {}", self.target)));
                }
                Err(AttemptError::Fatal(error)) => return Err(error),
            };
            sleep(pause).await;
            pause = MAX_RETRY_DELAY.min(pause * 2);
        }
    }

    /// The machine may reboot during an attempt, so each one opens a new connection.
    async fn attempt(&mut self, booting: bool) -> Result<PublicKey, AttemptError> {
        let mut opened = Connection::open(&self.target, self.cx.environment).await;
        if matches!(opened, Err(SshError::Refused(_))) && self.install_key().await? {
            opened = Connection::open(&self.target, self.cx.environment).await;
        }
        let connection = opened?;
        let key = connection.host_key.clone();
        // Pin only after a login: another machine may answer at a wrong address, or until DHCP has settled.
        if !std::mem::replace(&mut self.is_pinned, true) {
            self.target.expected = ExpectedKey::Key(key.clone().into());
            self.cx
                .records
                .checkpoint(object_with_pin(self.settings, &key, false))
                .await
                .map_err(AttemptError::Fatal)?;
            self.cx.log.line(&format!("pinned the host key {}", host_key::fingerprint(&key)));
        }
        if booting {
            self.report_waiting_for("cloud-init");
            self.last_error = SshError::Permanent("it is still running".to_owned());
            self.await_cloud_init(connection).await?;
        }
        Ok(key)
    }

    /// Logs in with the previous key, and authorises the new one. Returns false if that login is not possible.
    async fn install_key(&mut self) -> Result<bool, AttemptError> {
        let Some((previous_login, new)) = self.previous_login.zip(self.target.private_key) else { return Ok(false) };
        let key = login::decode(new).map_err(SshError::Permanent)?.public_key().clone();
        let (private_key, expected) = (previous_login.text("privateKey"), self.target.expected.clone());
        let connection =
            match Connection::open(&Target { private_key, expected, ..self.target }, self.cx.environment).await {
                Err(SshError::Refused(_) | SshError::Permanent(_)) => return Ok(false),
                opened => opened?,
            };
        let (script, log) = (&format!("key={}\n{INSTALL_KEY}", quote(&host_key::openssh_line(&key))), self.cx.log);
        let sent = &SentFlag::default();
        let remote =
            RemoteScript { script, input: None, sudo: false, timeout: None, log, stdout: Stdout::Secret, sent };
        let finished = remote.run(&connection, pending()).await?;
        if !matches!(finished.ending, Ending::Exited(status) if status.success()) {
            let stderr = finished.last_stderr_lines.join("\n");
            return Err(AttemptError::Fatal(failed(quoting_stderr(
                &format!("cannot install the new key on {}", self.target),
                &stderr,
            ))));
        }
        log.line(&format!("installed the key {} with the one before it", host_key::fingerprint(&key)));
        self.previous_login = None;
        Ok(true)
    }

    async fn await_cloud_init(&self, connection: Connection) -> Result<(), AttemptError> {
        let (script, log) = (&format!("{}\n{}", cloud_init::KEEP_HOST_KEYS, cloud_init::WAIT), self.cx.log);
        let sent = &SentFlag::default();
        let remote =
            RemoteScript { script, input: None, sudo: false, timeout: None, log, stdout: Stdout::Secret, sent };
        let finished = remote.run(&connection, pending()).await?;
        let code = if let Ending::Exited(status) = finished.ending { status.code() } else { None };
        match BootStatus::from_status(code, &String::from_utf8_lossy(&finished.stdout)) {
            BootStatus::Done => {}
            BootStatus::Degraded(detail) => log.line(&format!("warning: cloud-init is done, but degraded: {detail}")),
            BootStatus::Running => return Err(SshError::Unreachable("it is still running".to_owned()).into()),
            BootStatus::Failed(detail) => {
                let failure = format!("cloud-init failed on {}", self.target);
                return Err(AttemptError::Fatal(failed(match detail.is_empty() {
                    true => quoting_stderr(&failure, &finished.last_stderr_lines.join("\n")),
                    false => format!("{failure}: {detail}"),
                })));
            }
        }
        Ok(())
    }
}

enum AttemptError {
    Ssh(SshError),
    Fatal(ProviderError),
}

impl From<SshError> for AttemptError {
    fn from(error: SshError) -> AttemptError {
        AttemptError::Ssh(error)
    }
}

#[async_trait]
impl Provider for Host {
    fn nature(&self) -> ObjectKind {
        ObjectKind::External
    }

    async fn check(&self, _cx: &Context<'_>, with: Map) -> Result<Map, ProviderError> {
        let settings = Check::new(&Host::TYPE, with)?
            .read("address", server::address)?
            .or("port", 22_i64)
            .read("port", server::port)?
            .read("user", server::user)?
            .read("privateKey", server::private_key)?
            .read("machine", text)?
            .read("hostKey", host_key::check)?
            .or("cloudInit", false)
            .read("cloudInit", boolean)?
            .read("boot", text)?
            .read("wait", boolean)?
            .read("installKey", boolean)?
            .or("timeout", "5m")
            .read("timeout", duration)?
            .done();
        settings.text("privateKey").map(login::decode).transpose().map_err(failed)?;
        if !settings.contains_key("address") && settings.get("wait").is_none_or(|it| it.as_bool() == Some(true)) {
            return Err(failed("it needs an `address`"));
        }
        Ok(settings)
    }

    /// The pin exists only in the record. A machine that is off has not drifted, and each connection verifies the key.
    async fn read(&self, _cx: &Context<'_>, _: &Map, _: Option<&Object>) -> Result<Observation, ProviderError> {
        Ok(Observation::CannotLook)
    }

    fn has_pure_diff(&self) -> bool {
        true
    }

    async fn diff(&self, _cx: &Context<'_>, desired: &Map, prior: Option<Prior<'_>>) -> Result<Diff, ProviderError> {
        let key = pinned_key(desired, prior);
        let changes = |names: &[&str]| prior.is_some_and(|prior| Comparison { desired, prior }.changes_any(names));
        let is_known = !desired.value("machine").is_unknown() && !desired.value("hostKey").is_unknown();
        let skips_wait = desired.value("wait").as_bool() == Some(false) && is_known;
        let keeps =
            prior.is_some_and(|prior| skips_wait || key.is_some() && !prior.unverified && !changes(&LOGIN_SETTINGS));
        let installs = !keeps && key.is_some() && is_on(desired, "installKey") && changes(&["privateKey"]);
        let key = key
            .map_or(if skips_wait { Value::Null } else { Value::Unknown }, |key| host_key::openssh_line(&key).into());
        let effect = if keeps { Effect::Keep } else { Effect::Write };
        let mut diff = compare::diff(effect, desired, prior, map([("hostKey", key)]));
        if installs && desired.contains_key("privateKey") {
            diff.notes.push("the new login key is installed over SSH with the old one, which stays valid".to_owned());
        }
        Ok(diff)
    }

    async fn reconcile(&self, cx: &Context<'_>, desired: &Map, prior: Option<Prior<'_>>) -> Result<Object, Failure> {
        let (key, login) = (pinned_key(desired, prior), last_login(prior));
        let is_pinned = key.is_some();
        if desired.value("wait").as_bool() == Some(false) {
            let kept = prior.filter(|_| is_pinned).map(|prior| prior.object.clone());
            return Ok(kept.unwrap_or_else(|| object([("hostKey", Value::Null)])));
        }
        cx.log.conceal(login.value("privateKey"));
        let is_same = |name| login.text(name) == desired.text(name);
        let was_ready = is_pinned && is_on(&login, "ready") && is_same("boot");
        let previous_login = (is_pinned && is_on(desired, "installKey") && !is_same("privateKey")).then_some(&login);
        let expected =
            key.map(|key| ExpectedKey::Key(key.into())).or_else(|| ExpectedKey::parse(desired.text("hostKey")?));
        let target = Target {
            address: desired.need_text("address")?,
            port: desired.need_count("port")? as u16,
            user: desired.need_text("user")?,
            private_key: desired.text("privateKey"),
            expected: expected.unwrap_or(ExpectedKey::Any),
        };
        let last_error = SshError::Unreachable("no answer".to_owned());
        let mut wait = ReadinessWait {
            cx,
            settings: desired,
            target,
            is_pinned,
            was_ready,
            previous_login,
            awaited: "",
            last_error,
        };
        let deadline = Instant::now() + desired.need_duration("timeout")?;
        let ready = tokio::select! {
            ready = timeout_at(deadline, wait.until_ready()) => ready,
            () = cx.cancel.requested() => return Err(ProviderError::Cancelled.into()),
        };
        let Ok(key) = ready else {
            let limit = desired.shown("timeout");
            let what = format!("gave up after {limit} of waiting for {} on {}", wait.awaited, wait.target);
            return Err(wait.last_error.into_error(&what).into());
        };
        Ok(object_with_pin(desired, &key?, true))
    }

    /// It does not log in: a key that is refused twice a minute would get the runner banned, and an agent may ask a person.
    async fn health(&self, _cx: &Context<'_>, settings: &Map, object: &Object) -> Result<CheckResult, ProviderError> {
        let pinned = object.results.text("hostKey").and_then(ExpectedKey::parse);
        let Some((address, expected)) = settings.text("address").zip(pinned) else { return Ok(CheckResult::Skipped) };
        let (port, user) = (settings.need_count("port")? as u16, settings.need_text("user")?);
        let target = Target { address, port, user, private_key: None, expected };
        let verified = Connection::verify_host(&target).await;
        Ok(verified.map_err(|error| error.into_error(&format!("SSH on {target}")).to_string()).into())
    }

    async fn delete(&self, _cx: &Context<'_>, _: &Map, _: Option<&Object>) -> Result<(), ProviderError> {
        Ok(())
    }
}
