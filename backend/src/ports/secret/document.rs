//! A project's secrets, as age encrypts them and as Vault keeps them: `{"version": 1, "instances": {KEY: {NAME: value}}}`.

use serde_json::{Value as Json, json};
use wirebay_library::{Map, Value};

use super::{ProjectSecrets, SecretChanges};
use crate::util::files;

const SHAPE: &str = r#"it must hold {"version": 1, "instances": {KEY: {NAME: "value"}}}"#;

pub(crate) fn parse(bytes: &[u8]) -> Result<ProjectSecrets, String> {
    from_json(&json_of(bytes)?)
}

fn json_of(bytes: &[u8]) -> Result<Json, String> {
    let text = files::decode_text(bytes).map_err(|cause| cause.to_string())?;
    let json = serde_json::from_str::<Json>(&text);
    json.map_err(|it| format!("it is not JSON at line {}, column {}; {SHAPE}", it.line(), it.column()))
}

/// A document that overrides another, in which null removes a secret.
pub(crate) fn parse_changes(bytes: &[u8]) -> Result<SecretChanges, String> {
    let mut changes = SecretChanges::new();
    for (key, name, value) in entries(&json_of(bytes)?)? {
        let value = if value.is_null() { None } else { Some(text(key, name, value)?.to_owned()) };
        changes.entry(key.into()).or_default().insert(name.to_owned(), value);
    }
    Ok(changes)
}

pub(crate) fn print_change(key: &str, name: &str, value: Option<&str>) -> String {
    format!("{:#}\n", json!({"version": 1, "instances": {key: {name: value}}}))
}

pub(crate) fn from_json(json: &Json) -> Result<ProjectSecrets, String> {
    let mut secrets = ProjectSecrets::new();
    for (key, name, value) in entries(json)? {
        secrets.entry(key.into()).or_default().insert(name.to_owned(), Value::secret(text(key, name, value)?));
    }
    Ok(secrets)
}

fn text<'a>(key: &str, name: &str, value: &'a Json) -> Result<&'a str, String> {
    value.as_str().ok_or_else(|| format!("secret {name:?} of {key:?} is not a string; {SHAPE}"))
}

/// Each key, name and value. The shape is checked by hand, because serde's errors quote the value that does not fit.
fn entries(json: &Json) -> Result<Vec<(&str, &str, &Json)>, String> {
    let instances = match (json["version"].as_u64(), json["instances"].as_object()) {
        (Some(version @ 2..), _) => {
            return Err(format!("it has version {version}, and this Wirebay reads version 1; upgrade Wirebay"));
        }
        // A third key would be lost at the next write.
        (Some(1), Some(instances)) if json.as_object().is_some_and(|keys| keys.len() == 2) => instances,
        _ => return Err(SHAPE.into()),
    };
    let mut entries = Vec::new();
    for (key, named) in instances {
        let named = named.as_object().ok_or_else(|| format!("instance {key:?} is not a map; {SHAPE}"))?;
        entries.extend(named.iter().map(|(name, value)| (key.as_str(), name.as_str(), value)));
    }
    Ok(entries)
}

pub(crate) fn print(secrets: &ProjectSecrets) -> String {
    format!("{:#}\n", to_json(secrets))
}

pub(crate) fn to_json(secrets: &ProjectSecrets) -> Json {
    let named = |named: &Map| -> Json { named.iter().map(|(name, value)| (name, value.exposed().as_str())).collect() };
    let instances: Json = secrets.iter().map(|(key, secrets)| (key.as_str(), named(secrets))).collect();
    json!({"version": 1, "instances": instances})
}

/// `None` if the changes change nothing.
pub(crate) fn changed(before: &ProjectSecrets, changes: &SecretChanges) -> Option<ProjectSecrets> {
    let mut after = before.clone();
    for (key, changes) in changes {
        let named = after.entry(key.clone()).or_default();
        for (name, value) in changes {
            match value {
                Some(value) => named.insert(name.clone(), Value::secret(value.as_str())),
                None => named.shift_remove(name),
            };
        }
    }
    after.retain(|_, named| !named.is_empty());
    (after != *before).then_some(after)
}
