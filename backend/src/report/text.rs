//! Values and messages as text. A user's text cannot drive the terminal.

use std::{borrow::Cow, fmt::Display};

use serde::Serialize;
use wirebay_library::{Problem, Value};

/// `text` as one line, with control characters, and those that reorder text, spelled out.
pub(crate) fn line(text: &str) -> Cow<'_, str> {
    let drives =
        |c: char| (c.is_control() && c != '\t') || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(drives) {
        return text.into();
    }
    let mut safe = String::new();
    for c in text.chars() {
        if drives(c) { safe.extend(c.escape_default()) } else { safe.push(c) }
    }
    safe.into()
}

/// Text that may have several lines, with all but the first indented.
pub(crate) fn block(text: &str, indent: usize) -> String {
    text.trim_end().lines().map(line).collect::<Vec<_>>().join(&format!("\n{:indent$}", ""))
}

pub(crate) fn problem_line(problem: &Problem) -> String {
    let place = problem.place.as_ref().map(|place| format!("{}: ", line(&place.to_string()))).unwrap_or_default();
    let severity = if problem.is_error() { "" } else { "warning: " };
    format!("{place}{severity}{}", block(&problem.message, 4))
}

/// What stands in for a value that cannot be shown, if `value` is the API's marker for one.
pub(crate) fn marker(value: &Value) -> Option<&'static str> {
    match value.as_map().filter(|map| map.len() == 1)?.first()? {
        (name, Value::Bool(true)) if name == "$secret" => Some("(secret)"),
        (name, Value::Bool(true)) if name == "$unknown" => Some("(known after apply)"),
        _ => None,
    }
}

/// A value on one line: JSON, but for its secrets and unknowns.
pub(crate) fn inline(value: &Value) -> String {
    match value {
        _ if let Some(marker) = marker(value) => marker.to_owned(),
        Value::List(items) => format!("[{}]", items.iter().map(inline).collect::<Vec<_>>().join(", ")),
        Value::Map(map) => {
            let entries: Vec<_> =
                map.iter().map(|(name, value)| format!("{}: {}", line(name), inline(value))).collect();
            format!("{{{}}}", entries.join(", "))
        }
        scalar => line(&scalar.to_string()).into_owned(),
    }
}

/// A variant's name in the API, for a person: `not created`.
pub(crate) fn word(variant: impl Serialize) -> String {
    serde_json::json!(variant).as_str().unwrap_or_default().replace('_', " ")
}

/// `1 unit`, `2 units`.
pub(crate) fn count(number: usize, noun: impl Display) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn control_characters_are_spelled_out() {
        assert_eq!(line("a\x1b[2J\r\u{9b}\u{202e}é\t"), "a\\u{1b}[2J\\r\\u{9b}\\u{202e}é\t");
        assert_eq!(block("one\r\ntwo\x07\n", 2), "one\n  two\\u{7}");
    }

    #[test]
    fn markers_read_as_words_at_any_depth() {
        let value = Value::from(json!({"host": "db", "password": {"$secret": true}, "ids": [{"$unknown": true}, 1]}));
        assert_eq!(inline(&value), r#"{host: "db", password: (secret), ids: [(known after apply), 1]}"#);
    }
}
