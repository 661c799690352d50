//! Finds and swaps a credential in a value that holds it as it is, or through `urlEncode`, `toJson` or `base64`.
//!
//! Only the credential's own characters change, so an address that is encoded along with it stays as it was.

use base64::{Engine, engine::general_purpose::STANDARD};
use wirebay_library::Value;

use crate::util::urls::escaped;

/// The credential as it is, in a URL, and inside a JSON string.
fn spellings(credential: &Value) -> [Value; 3] {
    let text = credential.as_str().unwrap_or_default();
    let json = serde_json::Value::from(text).to_string();
    [credential.clone(), escaped(text).to_string().into(), json[1..json.len() - 1].into()]
}

/// Each word of `text` that is base64, with the text that it stands for.
fn base64_words(text: &str) -> Vec<(&str, String)> {
    let mut words = Vec::new();
    let mut rest = text;
    let is_digit = |c: char| c.is_ascii_alphanumeric() || c == '+' || c == '/';
    while let Some(start) = rest.find(is_digit) {
        let from = &rest[start..];
        rest = from.trim_start_matches(is_digit).trim_start_matches('=');
        let word = &from[..from.len() - rest.len()];
        words.extend(STANDARD.decode(word).ok().and_then(|it| String::from_utf8(it).ok()).map(|it| (word, it)));
    }
    words
}

/// Whether `value` [carries](Value::carries) this very spelling, at any depth of base64.
fn holds(value: &Value, spelling: &Value) -> bool {
    match value.as_str() {
        Some(text) => {
            value.carries(spelling) || base64_words(text).into_iter().any(|(_, inner)| holds(&inner.into(), spelling))
        }
        None => value.children().any(|child| holds(child, spelling)),
    }
}

pub(super) fn carries(value: &Value, credential: &Value) -> bool {
    credential.as_str().is_some() && spellings(credential).iter().any(|spelling| holds(value, spelling))
}

/// `brought`, with each old credential in its secret parts swapped for the new one. `today` is what its wire gives now: it
/// tells how to spell a new credential where the old one was the same in every spelling.
pub(super) fn swapped(brought: &Value, today: &Value, swaps: &[(Value, Value)]) -> Value {
    if swaps.is_empty() { brought.clone() } else { swap_in(brought, today, swaps, false) }
}

fn swap_in(value: &Value, today: &Value, swaps: &[(Value, Value)], is_secret: bool) -> Value {
    let swap = |child, today: Option<&Value>| swap_in(child, today.unwrap_or(&Value::Null), swaps, is_secret);
    match value {
        Value::Secret(inner) => Value::secret(swap_in(inner, today, swaps, true)),
        Value::List(items) => {
            items.iter().enumerate().map(|(at, item)| swap(item, today.as_list().and_then(|it| it.get(at)))).collect()
        }
        Value::Map(map) => {
            map.iter().map(|(name, it)| (name.clone(), swap(it, today.as_map().and_then(|it| it.get(name))))).collect()
        }
        Value::String(text) if is_secret => swap_text(text, today, swaps).into(),
        _ => value.clone(),
    }
}

fn swap_text(text: &str, today: &Value, swaps: &[(Value, Value)]) -> String {
    let whole = Value::secret(text);
    let spelled = swaps.iter().filter_map(|(old, new)| {
        let fitting = || spellings(old).into_iter().zip(spellings(new)).filter(|(old, _)| whole.carries(old));
        fitting().find(|(_, new)| holds(today, new)).or_else(|| fitting().next())
    });
    let plain = whole.with_swapped_secrets(&spelled.collect::<Vec<_>>());
    base64_words(text).into_iter().fold(plain.as_str().unwrap_or(text).to_owned(), |all, (word, inner)| {
        let new = swap_text(&inner, today, swaps);
        if new == inner { all } else { all.replace(word, &STANDARD.encode(new)) }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_credential_is_swapped_in_its_own_encoding_and_the_address_stays() {
        let forms: [fn(&str, &str) -> String; 5] = [
            |host, password| format!("{host}:{password}"),
            |host, password| format!("postgres://ann:{}@{host}/db", escaped(password)),
            |host, password| serde_json::json!({"host": host, "password": password}).to_string(),
            |host, password| format!("Basic {}", STANDARD.encode(format!("{host}:{password}"))),
            |host, password| {
                STANDARD
                    .encode(serde_json::json!({host: {"auth": STANDARD.encode(format!("a:{password}"))}}).to_string())
            },
        ];
        for form in forms {
            for (old, new) in [("first", "p@ss \"2\""), ("p@ss \"1\"", "second")] {
                let (brought, today) = (Value::secret(form("old", old)), Value::secret(form("new", new)));
                assert!(carries(&brought, &Value::secret(old)) && !carries(&brought, &Value::secret(new)));
                let swaps = [(Value::secret(old), Value::secret(new))];
                assert_eq!(swapped(&brought, &today, &swaps).as_str(), Some(&*form("old", new)));
                assert_eq!(swapped(&brought.revealed(), &today, &swaps), brought.revealed());
            }
        }
    }
}
