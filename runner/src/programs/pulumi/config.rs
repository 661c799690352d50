//! The stack's configuration file, in which no secret is in clear.

use std::{collections::HashMap, fs, io::ErrorKind};

use serde_json::{Value as Json, json};
use wirebay_library::{Map, Value, read_data};

use super::{
    cli::Cli,
    failed,
    service::Service,
    settings::{Project, Settings},
};
use crate::ProviderError;

pub(super) async fn write(
    cli: &Cli<'_>,
    project: &Project,
    settings: &Settings,
    service: Option<&Service>,
) -> Result<(), ProviderError> {
    let save = |file: &Json| {
        let saved = fs::write(cli.config_file(), file.to_string());
        saved.map_err(|cause| failed(format!("cannot write the stack's configuration: {cause}")))
    };
    let mut own = settings.stack.as_ref().map_or(Ok(Map::default()), |stack| own_file(cli, project, stack))?;
    let qualified = |key: &String| if key.contains(':') { key.clone() } else { format!("{}:{key}", project.name) };
    let mut config = serde_json::Map::new();
    for (key, value) in own.shift_remove("config").iter().filter_map(Value::as_map).flatten() {
        config.insert(qualified(key), value.as_text().map_or_else(|| value.shown(), Json::from));
    }
    let mut file = Value::from(own).shown();

    let mut secrets = Vec::new();
    for value in settings.config.values() {
        entry(value, &mut |text| {
            secrets.push(text);
            Json::Null
        });
    }
    let mut sealed = HashMap::new();
    for secret in secrets {
        if sealed.contains_key(&secret) {
            continue;
        }
        let ciphertext = match service {
            Some(service) => json!({"secure": service.handle(&secret)}),
            None => {
                // Only the tool can use the stack's secrets provider, and it may note a new key in the file.
                save(&file)?;
                cli.set_secret("wirebay:secret", &secret).await?;
                let written = fs::read(cli.config_file()).ok().and_then(|it| serde_json::from_slice(&it).ok());
                file = written.filter(Json::is_object).ok_or_else(|| failed("pulumi did not encrypt a secret"))?;
                file["config"]["wirebay:secret"].clone()
            }
        };
        sealed.insert(secret, ciphertext);
    }
    for (key, value) in &settings.config {
        config.insert(qualified(key), entry(value, &mut |text| sealed[&text].clone()));
    }
    file["config"] = config.into();
    save(&file)
}

fn own_file(cli: &Cli<'_>, project: &Project, stack: &str) -> Result<Map, ProviderError> {
    let path = project.stack_file(stack);
    let name = path.to_string_lossy();
    match fs::read(cli.site.dir.join(&path)) {
        Ok(content) => {
            let data = read_data(&name, &content).map_err(|problem| failed(problem.to_string()))?;
            let map = data.as_map().cloned().or(data.is_null().then(Map::default));
            map.ok_or_else(|| failed(format!("{name} must hold a map, and holds {}", data.kind())))
        }
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(Map::default()),
        Err(cause) => Err(failed(format!("cannot read {name}: {cause}"))),
    }
}

/// One key's value. A program gets each as text, and parses a structured one as JSON. So what the file's own structure
/// cannot express goes in as that JSON.
fn entry(value: &Value, seal: &mut dyn FnMut(String) -> Json) -> Json {
    let text = match value.as_text() {
        Some(text) => text.into_owned(),
        None if fits(value, false) => return structure(value, false, seal),
        None => value.revealed().to_string(),
    };
    if value.has_secret() { seal(text) } else { text.into() }
}

/// Only text can be secure, a map's keys cannot, and a map of `secure` alone would be taken for a secret.
fn fits(value: &Value, secret: bool) -> bool {
    let secret = secret || value.is_secret();
    match value.exposed() {
        Value::String(_) => true,
        Value::Map(map) if map.len() == 1 && map.contains_key("secure") => false,
        Value::List(items) if secret => !items.is_empty() && items.iter().all(|item| fits(item, true)),
        _ => !secret && value.children().all(|child| fits(child, false)),
    }
}

fn structure(value: &Value, secret: bool, seal: &mut dyn FnMut(String) -> Json) -> Json {
    let secret = secret || value.is_secret();
    match value.exposed() {
        Value::String(text) if secret => seal(text.to_string()),
        Value::List(items) => items.iter().map(|item| structure(item, secret, seal)).collect(),
        Value::Map(map) => map.iter().map(|(name, item)| (name.as_str(), structure(item, secret, seal))).collect(),
        plain => plain.shown(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_keeps_its_types_and_its_secrecy() {
        let within = |value: Value| Value::from_iter([("a".to_owned(), value), ("b".to_owned(), 1.into())]);
        for (value, expected) in [
            (Value::from(true), json!("true")),
            (Value::secret(5), json!({"secure": "<5>"})),
            (within(Value::secret("x")), json!({"a": {"secure": "<x>"}, "b": 1})),
            (within(Value::secret(5)), json!({"secure": r#"<{"a":5,"b":1}>"#})),
            (Value::secret(json!({"key": "x"})), json!({"secure": r#"<{"key":"x"}>"#})),
            (Value::from(json!({"secure": "no"})), json!(r#"{"secure":"no"}"#)),
        ] {
            assert_eq!(entry(&value, &mut |text| json!({"secure": format!("<{text}>")})), expected);
        }
    }
}
