//! `ssh.host`: waits until a machine is ready, and pins its host key.

use std::{future::pending, time::Duration};

use async_trait::async_trait;
use russh::keys::PublicKey;
use tokio::time::{Instant, sleep, timeout_at};
use wirebay_library::{Map, ResourceType, Value};

use super::{
    cloud_init::{self, Boot},
    connection::{Connection, Target, Trouble},
    host_key::{self, Expected},
    login, server,
    shell::{Remote, Sent, quote},
};
use crate::{
    Context, Diff, Effect, Failure, Nature, Object, Observation, Prior, Provider, ProviderError,
    drivers::{
        common::{
            compare::{self, Comparison},
            settings::{Check, Settings, boolean, duration, failed, map, optional, required, text},
        },
        object,
    },
    support::process::{Ending, Stdout, quoting_stderr},
};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(3);
/// How long a machine that has not just booted may be silent.
const SETTLED_PATIENCE: Duration = Duration::from_secs(30);
/// A change to one of these calls for a new login.
const LOGIN: [&str; 6] = ["address", "port", "user", "privateKey", "boot", "wait"];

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
    };
}

/// The pin notes the login that it came from, since settings are recorded without one too, and not after a failed wait.
fn pin(settings: &Map, key: &PublicKey, is_ready: bool) -> Object {
    let mut login = map(["machine", "boot", "privateKey"].map(|name| (name, settings.value(name).clone())));
    login.insert("ready".to_owned(), is_ready.into());
    Object { private: login.into(), ..object([("hostKey", host_key::line(key).into())]) }
}

fn last_login(prior: Option<Prior<'_>>) -> Map {
    prior.and_then(|prior| prior.object.private.as_map().cloned()).unwrap_or_default()
}

fn is_on(settings: &Map, name: &str) -> bool {
    settings.value(name).as_bool() == Some(true)
}

/// The pinned key, if these settings still stand by it.
fn pinned(desired: &Map, prior: Option<Prior<'_>>) -> Option<PublicKey> {
    let (object, machine, given) = (prior?.object, desired.value("machine"), desired.value("hostKey"));
    let key = PublicKey::from_openssh(object.results.text("hostKey")?).ok()?;
    let allowed = given.is_null() || given.as_str().and_then(Expected::parse).is_some_and(|given| given.admits(&key));
    (allowed && !machine.is_unknown() && last_login(prior).value("machine").exposed() == machine.exposed())
        .then_some(key)
}

struct Wait<'a> {
    cx: &'a Context<'a>,
    settings: &'a Map,
    target: Target<'a>,
    is_pinned: bool,
    /// It was ready before, and has not been booted since.
    is_settled: bool,
    /// The last login, while that may serve to install a new key.
    former: Option<&'a Map>,
    awaited: &'static str,
    last: Trouble,
}

impl Wait<'_> {
    fn turn_to(&mut self, awaited: &'static str) {
        if std::mem::replace(&mut self.awaited, awaited) != awaited {
            (self.cx.status)(&format!("waiting for {awaited} on {}", self.target));
        }
    }

    async fn until_ready(&mut self) -> Result<PublicKey, ProviderError> {
        let booting = is_on(self.settings, "cloudInit");
        let (mut pause, since) = (FIRST_PAUSE, Instant::now());
        self.turn_to("SSH");
        loop {
            self.last = match self.attempt(booting).await {
                Ok(key) => return Ok(key),
                // Cloud-init installs the key a while after sshd has started.
                Err(Setback::Passing(refused @ Trouble::Refused(_))) if booting && !self.is_settled => {
                    self.turn_to("a login");
                    refused
                }
                Err(Setback::Passing(unreachable @ Trouble::Unreachable(_)))
                    if !self.is_settled || since.elapsed() < SETTLED_PATIENCE =>
                {
                    unreachable
                }
                Err(Setback::Passing(trouble)) => {
                    return Err(trouble.into_error(&format!("cannot log in to {}", self.target)));
                }
                Err(Setback::Final(error)) => return Err(error),
            };
            sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    /// A machine may reboot in the middle of this, so each attempt starts over.
    async fn attempt(&mut self, booting: bool) -> Result<PublicKey, Setback> {
        let mut opened = Connection::open(&self.target, self.cx.environment).await;
        if matches!(opened, Err(Trouble::Refused(_))) && self.install_key().await? {
            opened = Connection::open(&self.target, self.cx.environment).await;
        }
        let connection = opened?;
        let key = connection.host_key.clone();
        // Only a machine that lets us in is pinned: another may answer at a wrong address, or until DHCP has settled.
        if !std::mem::replace(&mut self.is_pinned, true) {
            self.target.expected = Expected::Key(key.clone().into());
            self.cx.records.checkpoint(pin(self.settings, &key, false)).await.map_err(Setback::Final)?;
            self.cx.log.line(&format!("pinned the host key {}", host_key::fingerprint(&key)));
        }
        if booting {
            self.turn_to("cloud-init");
            self.last = Trouble::Unusable("it is still running".to_owned());
            self.await_cloud_init(connection).await?;
        }
        Ok(key)
    }

    /// Lets the new key in by way of the last one. False if there is no such way.
    async fn install_key(&mut self) -> Result<bool, Setback> {
        let Some((former, new)) = self.former.zip(self.target.private_key) else { return Ok(false) };
        let key = login::decode(new).map_err(Trouble::Unusable)?.public_key().clone();
        let (private_key, expected) = (former.text("privateKey"), self.target.expected.clone());
        let connection =
            match Connection::open(&Target { private_key, expected, ..self.target }, self.cx.environment).await {
                Err(Trouble::Refused(_) | Trouble::Unusable(_)) => return Ok(false),
                opened => opened?,
            };
        let (script, log) = (&format!("key={}\n{INSTALL_KEY}", quote(&host_key::line(&key))), self.cx.log);
        let sent = &Sent::default();
        let remote = Remote { script, input: None, sudo: false, timeout: None, log, stdout: Stdout::Secret, sent };
        let finished = remote.run(&connection, pending()).await?;
        if !matches!(finished.ending, Ending::Exited(status) if status.success()) {
            let said = finished.last_stderr_lines.join("\n");
            return Err(Setback::Final(failed(quoting_stderr(
                &format!("cannot install the new key on {}", self.target),
                &said,
            ))));
        }
        log.line(&format!("installed the key {} with the one before it", host_key::fingerprint(&key)));
        self.former = None;
        Ok(true)
    }

    async fn await_cloud_init(&self, connection: Connection) -> Result<(), Setback> {
        let (script, log) = (&format!("{}\n{}", cloud_init::KEEP_HOST_KEYS, cloud_init::WAIT), self.cx.log);
        let sent = &Sent::default();
        let remote = Remote { script, input: None, sudo: false, timeout: None, log, stdout: Stdout::Secret, sent };
        let finished = remote.run(&connection, pending()).await?;
        let code = if let Ending::Exited(status) = finished.ending { status.code() } else { None };
        match Boot::from_status(code, &String::from_utf8_lossy(&finished.stdout)) {
            Boot::Done => {}
            Boot::Degraded(detail) => log.line(&format!("warning: cloud-init is done, but degraded: {detail}")),
            Boot::Running => return Err(Trouble::Unreachable("it is still running".to_owned()).into()),
            Boot::Failed(detail) => {
                let failure = format!("cloud-init failed on {}", self.target);
                return Err(Setback::Final(failed(match detail.is_empty() {
                    true => quoting_stderr(&failure, &finished.last_stderr_lines.join("\n")),
                    false => format!("{failure}: {detail}"),
                })));
            }
        }
        Ok(())
    }
}

enum Setback {
    Passing(Trouble),
    Final(ProviderError),
}

impl From<Trouble> for Setback {
    fn from(trouble: Trouble) -> Setback {
        Setback::Passing(trouble)
    }
}

#[async_trait]
impl Provider for Host {
    fn nature(&self) -> Nature {
        Nature::External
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

    /// A pin lives in the record. Whether the machine is on says nothing of it, and each use checks the key.
    async fn read(&self, _cx: &Context<'_>, _: &Map, _: Option<&Object>) -> Result<Observation, ProviderError> {
        Ok(Observation::CannotLook)
    }

    fn has_pure_diff(&self) -> bool {
        true
    }

    async fn diff(&self, _cx: &Context<'_>, desired: &Map, prior: Option<Prior<'_>>) -> Result<Diff, ProviderError> {
        let key = pinned(desired, prior);
        let changes = |names: &[&str]| prior.is_some_and(|prior| Comparison { desired, prior }.changes_any(names));
        let is_known = !desired.value("machine").is_unknown() && !desired.value("hostKey").is_unknown();
        let rests = desired.value("wait").as_bool() == Some(false) && is_known;
        let keeps = prior.is_some_and(|prior| rests || key.is_some() && !prior.unverified && !changes(&LOGIN));
        let installs = !keeps && key.is_some() && is_on(desired, "installKey") && changes(&["privateKey"]);
        let key = key.map_or(if rests { Value::Null } else { Value::Unknown }, |key| host_key::line(&key).into());
        let effect = if keeps { Effect::Keep } else { Effect::Write };
        let mut diff = compare::diff(effect, desired, prior, map([("hostKey", key)]));
        if installs && desired.contains_key("privateKey") {
            diff.notes.push("the new login key is installed over SSH with the old one, which stays valid".to_owned());
        }
        Ok(diff)
    }

    async fn reconcile(&self, cx: &Context<'_>, desired: &Map, prior: Option<Prior<'_>>) -> Result<Object, Failure> {
        let (key, login) = (pinned(desired, prior), last_login(prior));
        let is_pinned = key.is_some();
        if desired.value("wait").as_bool() == Some(false) {
            let kept = prior.filter(|_| is_pinned).map(|prior| prior.object.clone());
            return Ok(kept.unwrap_or_else(|| object([("hostKey", Value::Null)])));
        }
        cx.log.conceal(login.value("privateKey"));
        let is_same = |name| login.text(name) == desired.text(name);
        let is_settled = is_pinned && is_on(&login, "ready") && is_same("boot");
        let former = (is_pinned && is_on(desired, "installKey") && !is_same("privateKey")).then_some(&login);
        let expected = key.map(|key| Expected::Key(key.into())).or_else(|| Expected::parse(desired.text("hostKey")?));
        let target = Target {
            address: desired.need_text("address")?,
            port: desired.need_count("port")? as u16,
            user: desired.need_text("user")?,
            private_key: desired.text("privateKey"),
            expected: expected.unwrap_or(Expected::Any),
        };
        let last = Trouble::Unreachable("no answer".to_owned());
        let mut wait = Wait { cx, settings: desired, target, is_pinned, is_settled, former, awaited: "", last };
        let deadline = Instant::now() + desired.need_duration("timeout")?;
        let ready = tokio::select! {
            ready = timeout_at(deadline, wait.until_ready()) => ready,
            () = cx.cancel.requested() => return Err(ProviderError::Cancelled.into()),
        };
        let Ok(key) = ready else {
            let limit = desired.shown("timeout");
            let what = format!("gave up after {limit} of waiting for {} on {}", wait.awaited, wait.target);
            return Err(wait.last.into_error(&what).into());
        };
        Ok(pin(desired, &key?, true))
    }

    async fn delete(&self, _cx: &Context<'_>, _: &Map, _: Option<&Object>) -> Result<(), ProviderError> {
        Ok(())
    }
}
