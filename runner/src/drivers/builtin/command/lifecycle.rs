//! Check, read, diff, reconcile and delete in terms of scripts, shared by `command.local` and `ssh.command`.

use wirebay_library::{Change, Hasher, Map, Value};

use super::script::{Script, Shell};
use crate::{
    Context, Diff, Effect, Failure, Object, Observation, Owner, Prior, ProviderError,
    drivers::{
        common::{
            compare::{self, Coexist, Comparison},
            settings::{Check, Reading, Settings, boolean, duration, keeping_marks, text},
        },
        object,
    },
};

/// A NUL cannot be passed in a process's arguments or environment.
pub(in crate::drivers) fn nul_free_text(value: &Value) -> Reading {
    text(value)
        .ok()
        .filter(|text| text.as_str().is_some_and(|text| !text.contains('\0')))
        .ok_or("text without NUL".into())
}

pub(in crate::drivers) fn variables(value: &Value) -> Reading {
    let entries = value.as_map().ok_or("a map of names to text")?.iter().filter(|(_, value)| !value.is_null());
    let variable = |(name, value): (&String, &Value)| {
        let word = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        if !word || !name.starts_with(|first: char| !first.is_ascii_digit()) {
            return Err("a map whose names are letters, digits and _, with no digit first".to_owned());
        }
        let value = keeping_marks(value, nul_free_text);
        Ok((name.clone(), value.map_err(|must| format!("a map in which {name} is {must} (see toJson)"))?))
    };
    entries.map(variable).collect()
}

fn is_stdout_secret(settings: &Map) -> bool {
    settings.value("secretStdout").as_bool() == Some(true) || settings.value("env").has_secret()
}

pub(in crate::drivers) fn effect(desired: &Map, prior: Prior<'_>) -> Effect {
    let comparison = Comparison { desired, prior };
    if desired.contains_key("update") {
        let changed = comparison.changes_any(&["env", "dir", "sudo", "create", "update"]);
        if changed || prior.unverified || !prior.drift.is_empty() { Effect::Write } else { Effect::Keep }
    } else if prior.drift.is_empty() {
        comparison.replacement(&["env", "dir", "sudo", "create"], Coexist::Cannot).unwrap_or(Effect::Keep)
    } else {
        compare::replacement_because("it changed outside, and has no update script", Coexist::Cannot)
    }
}

/// The recorded stdout. It stays secret for as long as a secret variable may be in it.
fn kept_object(desired: &Map, prior: Prior<'_>) -> Object {
    let secret = is_stdout_secret(desired) || prior.settings.value("env").has_secret();
    let recorded = prior.object.results.value("stdout");
    let opened = prior.settings.value("secretStdout").as_bool() == Some(true) && !secret;
    object([("stdout", if opened { recorded.revealed() } else { recorded.clone().secret_if(secret) })])
}

pub(in crate::drivers) fn check(mut with: Check, dir: impl Fn(&Value) -> Reading) -> Result<Map, ProviderError> {
    for name in ["create", "update", "delete", "read", "dir"] {
        with = with.read(name, nul_free_text)?;
    }
    with = with.read("dir", dir)?;
    let mut settings = with.read("env", variables)?.read("timeout", duration)?.read("secretStdout", boolean)?.done();
    // Empty and default values are dropped, so that writing one out is not a change.
    settings.retain(|name, value| match name.as_str() {
        "env" => !value.as_map().is_some_and(Map::is_empty),
        "dir" => !matches!(value.as_str(), Some("" | "." | "./")),
        _ => value.as_bool() != Some(false),
    });
    Ok(settings)
}

/// A hash that is equal for two commands whose `read` would find the same object on the same `machine`.
pub(in crate::drivers) fn likeness(settings: &Map, machine: Option<Value>) -> Option<String> {
    let parts: Value =
        ["read", "env", "dir"].into_iter().map(|name| settings.value(name).revealed()).chain(machine).collect();
    (settings.contains_key("read") && !parts.has_unknown())
        .then(|| Hasher::default().value(&parts).finish().to_string())
}

pub(in crate::drivers) async fn read(
    shell: &dyn Shell,
    cx: &Context<'_>,
    settings: &Map,
    recorded: Option<&Object>,
) -> Result<Observation, ProviderError> {
    if !settings.contains_key("read") || ["env", "dir"].iter().any(|name| settings.value(name).has_unknown()) {
        return Ok(Observation::CannotLook);
    }
    let before = recorded.map(|object| object.results.value("stdout"));
    let secret = is_stdout_secret(settings) || before.is_some_and(Value::is_secret);
    let Some(stdout) = Script::Read.run(shell, cx, settings, secret).await? else { return Ok(Observation::Gone) };
    let marked = !cx.mark.is_empty() && stdout.as_str().is_some_and(|stdout| stdout.contains(cx.mark));
    let drift = before.filter(|before| before.exposed() != stdout.exposed());
    Ok(Observation::Found {
        drift: drift.map(|before| Change::of("stdout", before.clone(), stdout.clone())).into_iter().collect(),
        object: recorded.cloned().unwrap_or_else(|| object([("stdout", stdout)])),
        owner: if marked { Owner::Us } else { Owner::Unmarked },
    })
}

pub(in crate::drivers) fn diff(effect: Effect, desired: &Map, prior: Option<Prior<'_>>) -> Diff {
    let after = match prior {
        Some(prior) if effect == Effect::Keep => kept_object(desired, prior),
        _ => object([("stdout", Value::Unknown.secret_if(is_stdout_secret(desired)))]),
    };
    compare::diff(effect, desired, prior, after.results)
}

pub(in crate::drivers) async fn reconcile(
    shell: &dyn Shell,
    cx: &Context<'_>,
    desired: &Map,
    prior: Option<Prior<'_>>,
) -> Result<Object, Failure> {
    let script = match prior {
        None => Script::Create,
        Some(_) if desired.contains_key("update") => Script::Update,
        Some(prior) => return Ok(kept_object(desired, prior)),
    };
    let stdout = script.run(shell, cx, desired, is_stdout_secret(desired)).await?;
    Ok(object([("stdout", stdout.unwrap_or_default())]))
}

pub(in crate::drivers) async fn delete(
    shell: &dyn Shell,
    cx: &Context<'_>,
    settings: &Map,
) -> Result<(), ProviderError> {
    if settings.contains_key("delete") {
        Script::Delete.run(shell, cx, settings, is_stdout_secret(settings)).await?;
    }
    Ok(())
}

/// Runs an action's script. Its output goes to the log, with the secrets masked.
pub(in crate::drivers) async fn run_action(
    shell: &dyn Shell,
    cx: &Context<'_>,
    settings: Check,
) -> Result<(), ProviderError> {
    let settings = settings.read("script", nul_free_text)?.read("env", variables)?.done();
    Script::Action.run(shell, cx, &settings, false).await.map(drop)
}
