//! The encodings in which a secret may appear in output: JSON, URL, base64 and quoted.

use std::iter;

use base64::{Engine, engine::general_purpose::STANDARD};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::escapes;

/// Masking a shorter secret would hit ordinary words, and their context would give it away.
pub(super) const MIN_SECRET_LEN: usize = 4;

/// The lines of a longer secret are looked for as they are, but not encoded one by one.
const MAX_LEN_TO_ENCODE_LINES: usize = 16 << 10;

const UNRESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// Encoders disagree on what they leave alone: RFC 3986, paths, JavaScript's, and forms.
const URL_SETS: [&AsciiSet; 4] = [
    UNRESERVED,
    &UNRESERVED.remove(b'/'),
    &UNRESERVED.remove(b'!').remove(b'*').remove(b'\'').remove(b'(').remove(b')'),
    &UNRESERVED.remove(b'*').add(b'~'),
];

/// What Python, shells and YAML put in place of a character to quote it.
const REQUOTINGS: [&[(char, &str)]; 8] = [
    &[('\\', r"\\")],
    &[('\\', r"\\"), ('\'', r"\'")],
    &[('\\', r"\\"), ('"', r#"\""#)],
    &[('\\', r"\\"), ('"', r#"\""#), ('$', r"\$"), ('`', r"\`")],
    &[('\\', r"\\"), ('\'', r"\'"), ('"', r#"\""#)],
    &[('\'', r"'\''")],
    &[('\'', r#"'"'"'"#)],
    &[('\'', "''")],
];

#[derive(Default)]
pub(super) struct Encodings {
    pub(super) exact: Vec<String>,
    /// Matched with quotes and backslashes ignored, which covers quoting to any depth.
    pub(super) quoted: Vec<String>,
}

pub(super) fn is_quoting(byte: u8) -> bool {
    matches!(byte, b'\\' | b'\'' | b'"')
}

impl Encodings {
    pub(super) fn add(&mut self, secret: &str) {
        let whole = secret.trim();
        let lines = whole.lines().map(str::trim).filter(|line| line.len() < whole.len());
        for part in iter::once(whole).chain(lines).filter(|part| part.len() >= MIN_SECRET_LEN) {
            self.exact.push(part.to_owned());
            self.quoted.push(part.to_owned());
            if part.len() == whole.len() || whole.len() <= MAX_LEN_TO_ENCODE_LINES {
                let json = json(part);
                for once in escapes::escaped_forms(part).into_iter().chain(json.iter().cloned()) {
                    // An outer notation may escape what the inner one kept.
                    if !once.is_ascii() {
                        self.quoted.extend(escapes::escaped_forms(&once).into_iter().chain(self::json(&once)));
                    }
                    self.quoted.push(once);
                }
                self.exact.extend(json.into_iter().chain(url(part)).chain(base64(part)));
            }
            // Without its quotes the secret is too short to match, so its quoted forms are listed in full.
            if part.bytes().filter(|byte| !is_quoting(*byte) && !byte.is_ascii_whitespace()).count() < MIN_SECRET_LEN {
                self.exact
                    .extend(requoted(part).flat_map(|once| requoted(&once).chain([once.clone()]).collect::<Vec<_>>()));
            }
        }
    }
}

fn requoted(text: &str) -> impl Iterator<Item = String> {
    REQUOTINGS.iter().map(|pairs| pairs.iter().fold(text.to_owned(), |text, (from, to)| text.replace(*from, to)))
}

fn json(text: &str) -> Vec<String> {
    let quoted = serde_json::Value::from(text).to_string();
    let plain = &quoted[1..quoted.len() - 1];
    let escaping = |escaped: fn(char) -> bool| {
        plain.chars().fold(String::new(), |mut form, character| {
            if escaped(character) {
                form.extend(character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
            } else {
                form.push(character);
            }
            form
        })
    };
    let ascii = escaping(|character| !character.is_ascii());
    let python = escaping(|character| character > '~');
    vec![plain.to_owned(), escaping(|character| "<>&".contains(character)), ascii.replace('/', "\\/"), python, ascii]
}

fn url(text: &str) -> Vec<String> {
    let mut encodings = Vec::new();
    for set in URL_SETS {
        let upper: String = utf8_percent_encode(text, set).collect();
        let lower: String = utf8_percent_encode(text, set)
            .map(|piece| if piece.starts_with('%') { piece.to_ascii_lowercase() } else { piece.to_owned() })
            .collect();
        encodings.extend([upper.replace("%20", "+"), lower.replace("%20", "+"), upper, lower]);
    }
    encodings
}

/// Inside a longer text a secret starts at one of three alignments, and shares a character with each neighbour.
fn base64(text: &str) -> Vec<String> {
    let mut encodings = Vec::new();
    for offset in 0..3_usize {
        let shifted = [&[0; 2][..offset], text.as_bytes()].concat();
        let (first, end) = ((offset * 8).div_ceil(6), shifted.len() * 8 / 6);
        let (alone, echoed) = (STANDARD.encode(&shifted), STANDARD.encode([&shifted[..], b"\n"].concat()));
        for form in [&alone[first..end], &alone[first..], &echoed[first..]] {
            encodings.extend([form.to_owned(), form.replace('+', "-").replace('/', "_")]);
        }
    }
    encodings
}
