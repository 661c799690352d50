//! Pulumi's JSON for property values.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::Value as Json;
use wirebay_library::{Map, Value};

/// The key that marks a map as a secret, an asset or a reference.
const SIGNATURE: &str = "4dabf18193072939515e22adb298388d";
const SECRET: &str = "1b47061264138c4ac30d75fd1eb44270";
pub(super) const UNKNOWN: &str = "04da6b54-80e4-46f7-96ec-b56ff0331ba9";
/// What events hold in place of a secret, even inside a longer text.
pub(super) const MASK: &str = "[secret]";

pub(super) fn is_secret(json: &Json) -> bool {
    json[SIGNATURE] == SECRET
}

pub(super) fn decode(json: &Json) -> Value {
    match json {
        Json::String(text) if text == UNKNOWN => Value::Unknown,
        Json::Array(items) => items.iter().map(decode).collect(),
        Json::Object(_) if is_secret(json) => Value::secret(open(json).map_or(MASK.into(), |inner| decode(&inner))),
        Json::Object(_) => decode_map(json).into(),
        other => other.clone().into(),
    }
}

pub(super) fn decode_map(json: &Json) -> Map {
    let members = json.as_object().into_iter().flatten().filter(|(name, _)| *name != SIGNATURE);
    members.map(|(name, value)| (name.clone(), decode(value))).collect()
}

/// A resource's attributes, less those that are Pulumi's own, such as a dynamic provider's code.
pub(super) fn attributes(json: &Json) -> Map {
    let mut map = decode_map(json);
    map.retain(|name, _| !name.starts_with("__"));
    map
}

/// In an event, a text may have had a secret in it.
pub(super) fn masks_as_secrets(value: &Value) -> Value {
    match value {
        Value::Map(map) => map.iter().map(|(name, item)| (name.clone(), masks_as_secrets(item))).collect(),
        Value::List(items) => items.iter().map(masks_as_secrets).collect(),
        _ => value.clone().secret_if(value.as_str().is_some_and(|text| text.contains(MASK))),
    }
}

/// In Wirebay's state a ciphertext is base64, and that of a secret inside another is plain.
fn open(secret: &Json) -> Option<Json> {
    let text = secret["plaintext"].as_str().or(secret["ciphertext"].as_str())?;
    serde_json::from_str(text).ok().or_else(|| serde_json::from_slice(&STANDARD.decode(text).ok()?).ok())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn secrets_and_unknowns_are_kept_at_any_depth() {
        let secret = |key: &str, text: &str| json!({SIGNATURE: SECRET, key: text});
        let inner = json!({"in": secret("ciphertext", "7")}).to_string();
        let value = decode(&json!([
            secret("plaintext", "\"a\""),
            secret("ciphertext", &STANDARD.encode(inner)),
            secret("ciphertext", MASK),
            "user:[secret]",
            {"id": UNKNOWN, "n": 1},
        ]));
        assert_eq!(value.shown()[3], "user:[secret]");
        let value = masks_as_secrets(&value);
        let hidden = json!({"$secret": true});
        assert_eq!(value.shown(), json!([hidden, hidden, hidden, hidden, {"id": {"$unknown": true}, "n": 1}]));
        assert_eq!([&value.revealed().shown()[0], &value.revealed().shown()[1]], [&json!("a"), &json!({"in": 7})]);
    }
}
