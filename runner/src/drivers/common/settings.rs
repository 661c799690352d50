//! Validates and normalises a resource's `with`, and gives typed access to the result.

use std::{ops::RangeInclusive, time::Duration};

use wirebay_library::{Attribute, DURATION_SYNTAX, Map, ResourceType, Value, nearest};
pub(crate) use wirebay_library::{parse_duration, spell_duration};

use crate::ProviderError;

pub(crate) const fn required(name: &'static str) -> Attribute {
    Attribute { name, required: true, literal: false }
}

pub(crate) const fn optional(name: &'static str) -> Attribute {
    Attribute { name, required: false, literal: false }
}

pub(crate) const fn script(attribute: Attribute) -> Attribute {
    Attribute { literal: true, ..attribute }
}

pub(crate) fn failed(message: impl Into<String>) -> ProviderError {
    ProviderError::Failed(message.into())
}

/// A normalised value, or else a phrase for what it must be, such as "a whole number".
pub(crate) type Reading = Result<Value, String>;

/// Validates settings one by one, for a provider's `check`.
pub(crate) struct Check(Map);

impl Check {
    /// Drops nulls, and refuses names that are unknown or missing.
    pub(crate) fn new(resource_type: &ResourceType, mut with: Map) -> Result<Check, ProviderError> {
        let names = || resource_type.attributes.iter().map(|attribute| attribute.name);
        if let Some(stray) = with.keys().find(|name| !names().any(|known| known == *name)) {
            let hint = nearest(stray, names());
            return Err(failed(format!("{} has no setting `{stray}`{hint}", resource_type.name)));
        }
        with.retain(|_, value| !value.is_null());
        match resource_type.attributes.iter().find(|known| known.required && !with.contains_key(known.name)) {
            Some(missing) => Err(failed(format!("{} needs `{}`", resource_type.name, missing.name))),
            None => Ok(Check(with)),
        }
    }

    /// For settings whose names need no check.
    pub(crate) fn of(with: Map) -> Check {
        Check(with)
    }

    /// Passes a setting through `reader`, if it is given and known.
    pub(crate) fn read(mut self, name: &str, reader: impl Fn(&Value) -> Reading) -> Result<Check, ProviderError> {
        if let Some(value) = self.0.get_mut(name) {
            *value = keeping_marks(value, &reader).map_err(|must| {
                let given = value.to_string();
                let given = if value.has_secret() || given.len() > 80 { value.kind() } else { &given };
                let hidden = if value.has_secret() { " (not shown, as it is secret)" } else { "" };
                failed(format!("`{name}` must be {must}, but is {given}{hidden}"))
            })?;
        }
        Ok(self)
    }

    pub(crate) fn or(mut self, name: &str, default: impl Into<Value>) -> Check {
        self.0.entry(name.to_owned()).or_insert_with(|| default.into());
        self
    }

    pub(crate) fn settings(&self) -> &Map {
        &self.0
    }

    pub(crate) fn done(self) -> Map {
        self.0
    }
}

/// Applies `reader` to the plain value. An unknown passes unchecked, and a secret stays secret.
pub(crate) fn keeping_marks(value: &Value, reader: impl Fn(&Value) -> Reading) -> Reading {
    if value.is_unknown() { Ok(value.clone()) } else { Ok(value.mark_derived(reader(value.exposed())?)) }
}

pub(crate) fn text(value: &Value) -> Reading {
    match value {
        Value::String(_) => Ok(value.clone()),
        _ => value.as_text().map(|text| text.as_ref().into()).ok_or_else(|| "text".into()),
    }
}

/// Text that is not empty and has no control characters.
pub(crate) fn label(value: &Value) -> Reading {
    let fits = value.as_text().is_some_and(|text| !text.is_empty() && !text.contains(char::is_control));
    if fits { text(value) } else { Err("one line of text".into()) }
}

pub(crate) fn boolean(value: &Value) -> Reading {
    match value.as_text().map(|text| text.to_ascii_lowercase()).as_deref() {
        Some("true" | "yes" | "on") => Ok(true.into()),
        Some("false" | "no" | "off") => Ok(false.into()),
        _ => Err("true or false".into()),
    }
}

pub(crate) fn integer(range: RangeInclusive<i64>) -> impl Fn(&Value) -> Reading {
    move |value| {
        let number = value.as_text().and_then(|text| text.trim().trim_end_matches(".0").parse().ok());
        let number = number.filter(|number: &i64| range.contains(number));
        number.map(Value::from).ok_or_else(|| format!("a whole number from {} to {}", range.start(), range.end()))
    }
}

pub(crate) fn one_of(words: &'static [&'static str]) -> impl Fn(&Value) -> Reading {
    move |value| match value.as_str() {
        Some(word) if words.contains(&word) => Ok(value.clone()),
        _ => Err(format!("one of {}", words.join(", "))),
    }
}

/// A list that is not empty. A single item counts as a list of one.
pub(crate) fn list(item: impl Fn(&Value) -> Reading) -> impl Fn(&Value) -> Reading {
    move |value| match value.as_list().unwrap_or(std::slice::from_ref(value)) {
        [] => Err("a list with something in it".into()),
        items => {
            let items: Reading = items.iter().map(|value| keeping_marks(value, &item)).collect();
            items.map_err(|must| format!("a list in which each is {must}"))
        }
    }
}

pub(crate) fn duration(value: &Value) -> Reading {
    let length = value.as_text().and_then(|text| parse_duration(&text));
    length.map(|length| spell_duration(length).into()).ok_or_else(|| DURATION_SYNTAX.into())
}

/// Typed access to settings that came from `check`, or to results.
pub(crate) trait Settings {
    /// Null if the setting is absent.
    fn value(&self, name: &str) -> &Value;

    /// `None` if the setting is absent or unknown.
    fn text(&self, name: &str) -> Option<&str> {
        self.value(name).as_str()
    }

    fn duration(&self, name: &str) -> Option<Duration> {
        self.text(name).and_then(parse_duration)
    }

    fn need_text(&self, name: &str) -> Result<&str, ProviderError> {
        self.text(name).ok_or_else(|| not_known(name))
    }

    fn need_count(&self, name: &str) -> Result<usize, ProviderError> {
        self.value(name).as_i64().and_then(|count| count.try_into().ok()).ok_or_else(|| not_known(name))
    }

    fn need_duration(&self, name: &str) -> Result<Duration, ProviderError> {
        self.duration(name).ok_or_else(|| not_known(name))
    }

    /// A setting's text for a message, or a placeholder if it is secret.
    fn shown(&self, name: &str) -> String {
        match self.value(name) {
            Value::String(text) => text.to_string(),
            _ => format!("the secret {name}"),
        }
    }
}

impl Settings for Map {
    fn value(&self, name: &str) -> &Value {
        static ABSENT: Value = Value::Null;
        self.get(name).unwrap_or(&ABSENT)
    }
}

fn not_known(name: &str) -> ProviderError {
    failed(format!("`{name}` is not known"))
}

pub(crate) fn map<const N: usize>(entries: [(&str, Value); N]) -> Map {
    entries.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
}
