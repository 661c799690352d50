//! The config file that the tool is given: the stack's own with our values added, and no secret in clear.

use std::{
    collections::{BTreeSet, HashMap},
    fs,
    io::ErrorKind,
    path::{Path, PathBuf},
};

use serde_json::{Map as Object, Value as Json, json};
use wirebay_library::{Map, Number, Value, decode};

use super::{
    cli::Cli,
    failed,
    service::Service,
    settings::{Project, Settings},
    stack_file::{Edits, Format},
};
use crate::ProviderError;

/// The members of a stack's file that say how its secrets are encrypted.
const SECRETS_FIELDS: [&str; 3] = ["secretsprovider", "encryptedkey", "encryptionsalt"];

/// Returns the file's path. It is never the user's own file, since the tool may write to it.
pub(super) async fn write(
    cli: &Cli<'_>,
    project: &Project,
    settings: &Settings,
    service: Option<&Service>,
) -> Result<Option<PathBuf>, ProviderError> {
    let (site, values) = (cli.site, &settings.config);
    let name = project.stack_file(&cli.stack);
    // A working copy lacks it if the module excludes it.
    let place = Some(site.dir.join(&name)).filter(|it| it.exists()).unwrap_or_else(|| site.origin.join(&name));
    let own = match settings.stack.as_ref().map(|_| fs::read(place)) {
        Some(Err(cause)) if cause.kind() != ErrorKind::NotFound => {
            return Err(failed(format!("cannot read {}: {cause}", name.display())));
        }
        read => read.and_then(Result::ok),
    };
    let format = match own {
        Some(_) if name.extension().is_some_and(|it| it == "json") => Format::Json,
        Some(_) => Format::Yaml,
        None => best_format(values),
    };
    let path = site.scratch.join("config").with_extension(format.extension());
    let content = match own {
        Some(content) if values.is_empty() => return save(&path, content).map(|()| Some(path)),
        // Pulumi Cloud may keep the config, and any file would hide it.
        None if values.values().all(Value::is_null) && settings.is_in_cloud(site, project) => return Ok(None),
        own => own.unwrap_or_else(|| b"{}".to_vec()),
    };
    let unfit = |cause: String| failed(format!("cannot add the unit's `config` to {}: {cause}", name.display()));
    let (text, _) = decode(&content).map_err(|problem| unfit(problem.message))?;

    let mut edits = Edits { fields: format.fields(&text).map_err(unfit)?, ..Edits::default() };
    edits.fields.retain(|field, _| SECRETS_FIELDS.contains(&field.as_str()));
    let mut secrets = BTreeSet::new();
    for value in values.values().filter(|value| !value.is_null()) {
        entry(value, format, &mut |text| {
            secrets.insert(text);
            Json::Null
        });
    }
    let mut sealed = HashMap::new();
    for secret in secrets {
        let ciphertext = match service {
            Some(service) => json!({"secure": service.encrypt(&secret)}),
            None => encrypt(cli, &mut edits.fields, &secret).await?,
        };
        sealed.insert(secret, ciphertext);
    }
    for (key, value) in values {
        let spellings = project.spellings(key).into_iter().enumerate();
        let spellings = spellings.filter(|(index, it)| *index == 0 || text.contains(it.as_str())).map(|(_, it)| it);
        // Only for a key that is absent does each of a program's getters answer null.
        if value.is_null() {
            edits.unset.extend(spellings);
        } else {
            let entry = entry(value, format, &mut |text| sealed[&text].clone());
            edits.set.extend(spellings.map(|key| (key, entry.clone())));
        }
    }
    save(&path, format.edit(&text, &edits).map_err(unfit)?).map(|()| Some(path))
}

fn save(path: &Path, content: impl AsRef<[u8]>) -> Result<(), ProviderError> {
    fs::write(path, content).map_err(|cause| failed(format!("cannot write the stack's configuration: {cause}")))
}

/// Only the tool can use the stack's secrets provider, and it may note a new key among the `fields`.
async fn encrypt(cli: &Cli<'_>, fields: &mut Object<String, Json>, secret: &str) -> Result<Json, ProviderError> {
    const KEY: &str = "wirebay:secret";
    let path = cli.site.scratch.join("secret.json");
    save(&path, json!(fields).to_string())?;
    cli.set_secret(&path, KEY, secret).await?;
    let missing = || failed("pulumi did not encrypt a secret");
    *fields = fs::read(&path).ok().and_then(|it| serde_json::from_slice(&it).ok()).ok_or_else(missing)?;
    fields.shift_remove("config").and_then(|config| config.get(KEY).cloned()).ok_or_else(missing)
}

/// JSON carries every string, and YAML longer integers.
fn best_format(values: &Map) -> Format {
    let needs = |one, other| values.values().any(|value| fits(value, one, false) && !fits(value, other, false));
    if needs(Format::Yaml, Format::Json) && !needs(Format::Json, Format::Yaml) { Format::Yaml } else { Format::Json }
}

/// One key's value. A program gets each as text, and parses a structured one as JSON. So what the file's own structure
/// cannot carry goes in as that JSON. The structure is better where it can: the tool checks it against a declared type.
fn entry(value: &Value, format: Format, seal: &mut dyn FnMut(String) -> Json) -> Json {
    let text = match value.as_text() {
        Some(text) => text.into_owned(),
        None if fits(value, format, false) => return structure(value, false, seal),
        None => value.revealed().to_string(),
    };
    // A ciphertext is the only way through for a text that the format would change.
    if value.has_secret() || !carries_text(format, &text) { seal(text) } else { text.into() }
}

/// Only text can be secure, a map's keys cannot, and a map of `secure` alone would be taken for a secret.
fn fits(value: &Value, format: Format, secret: bool) -> bool {
    let secret = secret || value.is_secret();
    // YAML limits the length of a key, and the tool writes `<<` as a merge.
    let is_key = |key: &String| format == Format::Json || key != "<<" && key.len() < 128 && carries_text(format, key);
    match value.exposed() {
        Value::String(text) => secret || carries_text(format, text),
        Value::List(items) if secret => !items.is_empty() && items.iter().all(|item| fits(item, format, true)),
        _ if secret => false,
        Value::Number(number) => carries_number(format, number),
        Value::Map(map) if map.len() == 1 && map.contains_key("secure") || !map.keys().all(is_key) => false,
        _ => value.children().all(|child| fits(child, format, false)),
    }
}

/// To load a file, the tool writes it out and reads it again. In YAML, lines that start with a blank do not survive that.
fn carries_text(format: Format, text: &str) -> bool {
    format == Format::Json || !(text.contains('\n') && text.starts_with(char::is_whitespace))
}

/// Whether the tool would spell it the same, after it has been a 64-bit float or, from YAML, an integer.
fn carries_number(format: Format, number: &Number) -> bool {
    let spelling = number.as_str();
    match (spelling.parse::<i64>(), spelling.parse::<f64>()) {
        (Ok(whole), _) => spelling != "-0" && (format == Format::Yaml || whole.unsigned_abs() <= 1 << 53),
        (_, Ok(float)) => float.fract() != 0.0 && float.abs() >= 1e-6 && float.to_string() == spelling,
        _ => false,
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
            (Value::from(json!([1.5, null])), json!([1.5, null])),
            (Value::from(json!([1.0])), json!("[1.0]")),
        ] {
            assert_eq!(entry(&value, Format::Json, &mut |text| json!({"secure": format!("<{text}>")})), expected);
        }
    }
}
