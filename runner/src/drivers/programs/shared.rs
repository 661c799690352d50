//! The settings and checks that the Pulumi and OpenTofu drivers share.

use std::{collections::BTreeMap, ffi::OsStr};

use serde_json::Value as Json;
use wirebay_library::{Map, Tool, Value};

use crate::{Environment, Part, ProviderError, contract::tool::NULLS};

/// A null stands for an optional value that is absent, so the program's default counts.
pub(crate) fn given<'a>(settings: &'a Map, name: &str) -> Option<&'a Value> {
    settings.get(name).filter(|value| !value.is_null())
}

/// Without its nulls, but for those among the program's values that are set so. Each entry of a secret map is a secret.
pub(crate) fn given_map(settings: &Map, name: &str) -> Result<Map, String> {
    let Some(value) = given(settings, name) else { return Ok(Map::default()) };
    let map = value.as_map().ok_or_else(|| format!("`{name}` must be a map, not {}", value.kind()))?;
    let entries = map.iter().filter(|(_, entry)| !entry.is_null());
    let entries = entries.map(|(key, it)| (key.clone(), it.clone().secret_if(value.is_secret())));
    let nulls = settings.get(NULLS).filter(|_| [Tool::Pulumi, Tool::Tofu].map(Tool::values_key).contains(&name));
    let nulls = nulls.into_iter().flat_map(Value::children).filter_map(Value::as_str);
    Ok(entries.chain(nulls.map(|key| (key.to_owned(), Value::Null))).collect())
}

/// Text that a process can be given.
pub(crate) fn process_text(name: &str, value: &Value) -> Result<String, String> {
    match value.as_text() {
        Some(text) if text.contains('\0') => Err(format!("`{name}` holds a NUL character")),
        Some(text) => Ok(text.into_owned()),
        None => Err(format!("`{name}` must be text, not {}", value.kind())),
    }
}

/// The body's `env`, with its secrets in clear.
pub(crate) struct Env(pub BTreeMap<String, String>);

impl Env {
    pub(crate) fn read(settings: &Map) -> Result<Env, String> {
        let variable = |(name, value): (&String, &Value)| match name.is_empty() || name.contains(['=', '\0']) {
            true => Err(format!("`env` has {name:?}, which cannot name a variable")),
            false => Ok((name.clone(), process_text(&format!("env.{name}"), value)?)),
        };
        given_map(settings, "env")?.iter().map(variable).collect::<Result<_, _>>().map(Env)
    }

    /// A variable as the tool gets it, from the body or by inheritance. `None` if it is empty.
    pub(crate) fn variable<'a>(&'a self, environment: &'a Environment, name: &str) -> Option<&'a str> {
        let inherited = || environment.variables.get(OsStr::new(name))?.to_str();
        self.0.get(name).map(String::as_str).or_else(inherited).filter(|value| !value.is_empty())
    }
}

pub(crate) fn items(json: &Json) -> &[Json] {
    json.as_array().map_or(&[], Vec::as_slice)
}

/// Compares two lists of resources, ignoring order and secrecy. Someone may have run the tool by hand between two lists.
pub(crate) fn parts_differ(one: &[Part], other: &[Part]) -> bool {
    let bare = |parts: &[Part]| -> BTreeMap<_, _> {
        parts.iter().map(|it| (it.name.clone(), Value::from(it.results.clone()).revealed())).collect()
    };
    bare(one) != bare(other)
}

/// To go on without a program's own state would create its resources twice, or leave them standing unseen.
pub(crate) fn lost_state(state: &str, resources: usize, backup: &str) -> ProviderError {
    let count = if resources == 1 { "1 resource".to_owned() } else { format!("{resources} resources") };
    ProviderError::Failed(format!(
        "{state} is missing or empty, but it had {count}, which may still exist; restore it from {backup}, or let go \
         of the instance with `wirebay forget`"
    ))
}
