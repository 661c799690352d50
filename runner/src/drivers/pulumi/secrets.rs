//! Keeps the parts of a program's secrets out of its plans, logs, names and outputs.
//!
//! Pulumi follows a secret only while it is an `Output`. A program that reads one with `require`, or prints or names a
//! resource inside `apply`, has plain text, and only that text can tell where it came from.

use std::{collections::BTreeSet, sync::Arc};

use serde_json::Value as Json;
use wirebay_library::{Map, Value};

use super::settings::Settings;
use crate::{Log, contract::tool::Site};

/// How much of a token gives it away.
const SLICE: usize = 8;

#[derive(Clone)]
pub(super) struct Secrets {
    log: Log,
    /// The program's files and its plain settings. A word that stands there tells nothing of a secret.
    public: Arc<str>,
}

/// The text of each secret that the program is given. The variables that are for the tool are not the program's.
pub(super) fn given(settings: &Settings, body: &Map) -> BTreeSet<String> {
    let env = body.get("env");
    let variables = env.and_then(Value::as_map).into_iter().flatten().filter(|(name, _)| !name.starts_with("PULUMI_"));
    let variables = variables.map(|(_, value)| value.clone().secret_if(env.is_some_and(Value::is_secret)));
    let mut texts = BTreeSet::new();
    settings.config.values().cloned().chain(variables).for_each(|value| gather(&value, false, &mut texts));
    texts
}

fn gather(value: &Value, secret: bool, texts: &mut BTreeSet<String>) {
    let secret = secret || value.is_secret();
    texts.extend(value.as_text().filter(|_| secret).map(String::from));
    value.children().for_each(|child| gather(child, secret, texts));
}

impl Secrets {
    /// Conceals `texts` and their parts in the unit's log.
    pub(super) fn conceal(site: &Site<'_>, texts: &BTreeSet<String>) -> Secrets {
        let mut public = format!("{} {} {}", site.project, site.key, Value::from(site.settings.clone()));
        for file in site.sources.files().iter().flatten() {
            public.push_str(&String::from_utf8_lossy(&file.content));
        }
        let secrets = Secrets { log: site.log.clone(), public: public.into() };
        site.log.conceal(&secrets.with_parts(texts, |_| true));
        secrets
    }

    /// Tells whether a text holds one of `texts`, or a part that is too long to be there by chance.
    pub(super) fn detector(&self, texts: &BTreeSet<String>) -> impl Fn(&str) -> bool + use<> {
        let log = Log::new(|_| ());
        // The words of a URL's host and path are often the project's or the stack's name.
        let places = texts.iter().filter_map(|it| it.split_once("://")?.1.split('?').next()?.rsplit('@').next());
        let places: Vec<_> = places.collect();
        let is_place = |part: &str| !part.contains(char::is_numeric) && places.iter().any(|it| it.contains(part));
        log.conceal(&self.with_parts(texts, |part| part.len() >= SLICE && !is_place(part)));
        move |text| log.mask(text) != text
    }

    fn with_parts(&self, texts: &BTreeSet<String>, counts: impl Fn(&str) -> bool) -> Value {
        let mut found = BTreeSet::new();
        texts.iter().for_each(|text| parts(text, &mut found));
        let all = found.iter().filter(|part| counts(part)).chain(texts);
        let hidden = all.filter(|part| !self.public.contains(part.as_str()));
        Value::secret(hidden.map(|it| Value::from(it.as_str())).collect::<Value>())
    }

    #[cfg(test)]
    pub(super) fn of(secret: &str) -> Secrets {
        let log = Log::new(|_| ());
        log.conceal(&Value::secret(secret));
        Secrets { log, public: "".into() }
    }

    /// The name of a resource or an attribute, which cannot be a secret itself.
    pub(super) fn name(&self, name: &str) -> String {
        let masked = self.log.mask(name);
        if masked != name && self.public.contains(name) { name.to_owned() } else { masked }
    }

    /// A resource's attributes, which are only shown, with no secret in a name.
    pub(super) fn attributes(&self, map: Map) -> Map {
        let mut shown = Map::default();
        for (name, value) in &map {
            let masked = self.name(name);
            // Masks can make names alike.
            let (mut name, mut count) = (masked.clone(), 1);
            while shown.contains_key(&name) {
                count += 1;
                name = format!("{masked} ({count})");
            }
            shown.insert(name, self.guard(value));
        }
        shown
    }

    /// The same data, where each map that has a secret in a key is secret. The engine sees to the values.
    pub(super) fn guard(&self, value: &Value) -> Value {
        match value {
            Value::Map(map) if map.keys().any(|key| self.name(key) != *key) => Value::secret(value.clone()),
            Value::Map(map) => map.iter().map(|(name, item)| (name.clone(), self.guard(item))).collect(),
            Value::List(items) => items.iter().map(|item| self.guard(item)).collect(),
            _ => value.clone(),
        }
    }
}

/// What a program gets by parsing, splitting or slicing a secret.
fn parts(text: &str, found: &mut BTreeSet<String>) {
    if let Ok(data @ (Json::Array(_) | Json::Object(_))) = serde_json::from_str(text) {
        let mut leaves = BTreeSet::new();
        gather(&data.into(), true, &mut leaves);
        leaves.iter().for_each(|leaf| parts(leaf, found));
        return found.extend(leaves);
    }
    // A private key has much in common with its public one, and the log knows each of its lines.
    if text.contains("-----BEGIN") {
        return;
    }
    // The words of a document, and a URL's scheme, are everyone's.
    if !text.trim().contains('\n') {
        let is_scheme = |it: &str| it.chars().all(|letter| letter.is_ascii_lowercase() || letter == '+');
        let rest = text.split_once("://").filter(|(scheme, _)| is_scheme(scheme)).map_or(text, |(_, rest)| rest);
        let words = rest.split(|letter: char| !letter.is_alphanumeric() && !"-_.".contains(letter));
        found.extend(words.map(str::to_owned));
    }
    let is_token = |run: &&str| {
        (6..=128).contains(&run.len()) && run.contains(char::is_numeric) && run.contains(char::is_alphabetic)
    };
    for token in text.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(is_token) {
        let length = SLICE.min(token.len());
        found.extend((0..=token.len() - length).map(|start| token[start..start + length].to_owned()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_parts_of_a_secret_are_its_words_its_leaves_and_slices_of_its_tokens() {
        for (secret, expected) in [
            ("https://ann:swordfish@db.example/", "ann db.example swordfish"),
            ("key-a1b2c3d4e", "1b2c3d4e a1b2c3d4 key-a1b2c3d4e"),
            (r#"{"login": ["ann,bob"]}"#, "ann ann,bob bob"),
            ("user: admin\ntoken: hunter2\n", "hunter2"),
            ("-----BEGIN KEY-----\nMIIE0123\n", ""),
        ] {
            let mut found = BTreeSet::new();
            parts(secret, &mut found);
            assert_eq!(Vec::from_iter(found).join(" ").trim(), expected);
        }
    }
}
