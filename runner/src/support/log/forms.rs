//! The spellings in which a secret may turn up.

use std::iter;

use base64::{Engine, engine::general_purpose::STANDARD};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::escapes;

/// Masking fewer characters would riddle a log, and give the secret away by where the holes fall.
pub(super) const SHORTEST: usize = 4;

/// The lines of a longer secret are looked for as they are, but not encoded one by one.
const LINES_ENCODED_UP_TO: usize = 16 << 10;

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
pub(super) struct Forms {
    pub(super) exact: Vec<String>,
    /// To be found whatever quotes and backslashes are put into them. That covers quoting to any depth.
    pub(super) quoted: Vec<String>,
}

pub(super) fn is_quoting(byte: u8) -> bool {
    matches!(byte, b'\\' | b'\'' | b'"')
}

impl Forms {
    pub(super) fn add(&mut self, secret: &str) {
        let whole = secret.trim();
        let lines = whole.lines().map(str::trim).filter(|line| line.len() < whole.len());
        for part in iter::once(whole).chain(lines).filter(|part| part.len() >= SHORTEST) {
            self.exact.push(part.to_owned());
            self.quoted.push(part.to_owned());
            if part.len() == whole.len() || whole.len() <= LINES_ENCODED_UP_TO {
                let json = json(part);
                for once in escapes::of(part).into_iter().chain(json.iter().cloned()) {
                    // What one notation keeps, another around it may escape.
                    if !once.is_ascii() {
                        self.quoted.extend(escapes::of(&once).into_iter().chain(self::json(&once)));
                    }
                    self.quoted.push(once);
                }
                self.exact.extend(json.into_iter().chain(url(part)).chain(base64(part)));
            }
            // Without its quotes, too little of it is left to look for.
            if part.bytes().filter(|byte| !is_quoting(*byte) && !byte.is_ascii_whitespace()).count() < SHORTEST {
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
    let mut forms = Vec::new();
    for set in URL_SETS {
        let upper: String = utf8_percent_encode(text, set).collect();
        let lower: String = utf8_percent_encode(text, set)
            .map(|piece| if piece.starts_with('%') { piece.to_ascii_lowercase() } else { piece.to_owned() })
            .collect();
        forms.extend([upper.replace("%20", "+"), lower.replace("%20", "+"), upper, lower]);
    }
    forms
}

/// Inside a longer text a secret starts at one of three alignments, and shares a character with each neighbour.
fn base64(text: &str) -> Vec<String> {
    let mut forms = Vec::new();
    for offset in 0..3_usize {
        let shifted = [&[0; 2][..offset], text.as_bytes()].concat();
        let (first, end) = ((offset * 8).div_ceil(6), shifted.len() * 8 / 6);
        let (alone, echoed) = (STANDARD.encode(&shifted), STANDARD.encode([&shifted[..], b"\n"].concat()));
        for form in [&alone[first..end], &alone[first..], &echoed[first..]] {
            forms.extend([form.to_owned(), form.replace('+', "-").replace('/', "_")]);
        }
    }
    forms
}
