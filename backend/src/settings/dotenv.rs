//! Reading `.env`.
//!
//! dotenvy alone gives no line numbers, refuses spaces and backslashes without quotes, stops a `$NAME` at its first
//! underscore, and silently drops the end of a password like `pa$word`. So each entry is cut out and expanded here,
//! and handed to it in the one spelling that leaves nothing to guess.

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    fs,
    path::Path,
};

use super::Fault;
use crate::util::files;

pub(super) struct Entry {
    pub(super) name: String,
    pub(super) value: String,
    pub(super) line: usize,
}

/// Never holds any of the file's text, which may be secret.
type Cause = &'static str;
type Lookup<'a> = &'a dyn Fn(&str) -> Option<String>;

const NOT_AN_ENTRY: Cause = "expected NAME=value, where NAME is made of letters, digits and `_`";

/// The entries in the order written. A missing file has none, nor has a folder, such as Python makes under this name.
pub(super) fn read(path: &Path, process: &BTreeMap<OsString, OsString>) -> (Vec<Entry>, Vec<Fault>) {
    match files::optional(fs::read(path)) {
        Ok(bytes) => match files::decode_text(&bytes.unwrap_or_default()) {
            Ok(text) => parse(&text, process),
            Err(files::NotText { line, column, message }) => (
                Vec::new(),
                vec![Fault { line: Some(line as usize), message: format!("at column {column}, {message}") }],
            ),
        },
        Err(_) if path.is_dir() => Default::default(),
        Err(cause) => (Vec::new(), vec![Fault { line: Some(0), message: format!("cannot be read: {cause}") }]),
    }
}

fn parse(text: &str, process: &BTreeMap<OsString, OsString>) -> (Vec<Entry>, Vec<Fault>) {
    let (mut entries, mut faults) = (Vec::<Entry>::new(), Vec::new());
    let (mut rest, mut line) = (text, 1);
    while !rest.is_empty() {
        let lookup = |name: &str| match process.get(OsStr::new(name)) {
            Some(value) => Some(value.to_string_lossy().into_owned()),
            None => entries.iter().rev().find(|entry| entry.name == name).map(|entry| entry.value.clone()),
        };
        let before = rest;
        match next_entry(&mut rest, &lookup) {
            Ok(entry) => entries.extend(entry.map(|(name, value)| Entry { name, value, line })),
            Err(cause) => faults.push(Fault { line: Some(line), message: cause.into() }),
        }
        line += before[..before.len() - rest.len()].matches('\n').count();
    }
    (entries, faults)
}

fn take_line<'a>(rest: &mut &'a str) -> &'a str {
    let (line, after) = rest.split_once('\n').unwrap_or((rest, ""));
    *rest = after;
    line
}

/// Takes one line, or more if a quote spans them.
fn next_entry(rest: &mut &str, lookup: Lookup<'_>) -> Result<Option<(String, String)>, Cause> {
    let start = *rest;
    let line = take_line(rest);
    if line.trim().is_empty() || line.trim_start().starts_with('#') {
        return Ok(None);
    }
    let (head, tail) = line.split_once('=').ok_or(NOT_AN_ENTRY)?;
    let mut value = String::new();
    match tail.trim_start().chars().next() {
        Some(quote @ ('"' | '\'')) => {
            let inside = &start[line.len() - tail.trim_start().len() + 1..];
            let end = closing(inside, quote).ok_or("the quote is never closed")?;
            *rest = &inside[end + 1..];
            let after = take_line(rest).trim();
            if !after.is_empty() && !after.starts_with('#') {
                return Err("only a comment may follow the closing quote");
            }
            match quote {
                '"' => expand(&inside[..end], &['n', '"', '\\', '$'], lookup, &mut value)?,
                _ => escape(&inside[..end], &mut value),
            }
        }
        _ => {
            let comment = tail.match_indices('#').find(|(at, _)| tail[..*at].ends_with(char::is_whitespace));
            expand(tail[..comment.map_or(tail.len(), |(at, _)| at)].trim(), &['$'], lookup, &mut value)?;
        }
    }
    // It comes from a variable that is not UTF-8, or from an editor that has misread the file.
    if value.contains('\u{fffd}') {
        return Err("the value holds U+FFFD, the mark of text that was not UTF-8; type it again");
    }
    let plain = format!("{head}=\"{value}\"");
    dotenvy::from_read_iter(plain.as_bytes()).next().and_then(Result::ok).map(Some).ok_or(NOT_AN_ENTRY)
}

fn closing(inside: &str, quote: char) -> Option<usize> {
    let mut escaped = false;
    inside.find(|next| {
        let closes = next == quote && !escaped;
        escaped = quote == '"' && next == '\\' && !escaped;
        closes
    })
}

/// Appends `text` as it would be written between double quotes.
fn escape(text: &str, out: &mut String) {
    for next in text.chars() {
        match next {
            '\n' => out.push_str("\\n"),
            '"' | '\\' | '$' => out.extend(['\\', next]),
            _ => out.push(next),
        }
    }
}

/// Like [`escape`], with variables filled in. A backslash is itself unless one of `escapes` follows it.
fn expand(mut text: &str, escapes: &[char], lookup: Lookup<'_>, out: &mut String) -> Result<(), Cause> {
    const UNSET: Cause = "the value uses a variable that is not set; if its `$` is plain text, put it in single quotes";
    while let Some(next) = text.chars().next() {
        let (first, after) = text.split_at(next.len_utf8());
        text = after;
        if next == '\\' && after.starts_with(escapes) {
            out.extend([first, &after[..1]]);
            text = &after[1..];
        } else if let ('$', Some(braced)) = (next, after.strip_prefix('{')) {
            let (inside, after) = split_at_closing_brace(braced)?;
            match inside.split_once(":-") {
                Some((name, _)) if name.contains('$') => return Err("a variable's name cannot hold another variable"),
                Some((name, default)) => match lookup(name).filter(|it| !it.is_empty()) {
                    Some(value) => escape(&value, out),
                    None => expand(default, escapes, lookup, out)?,
                },
                None => escape(&lookup(inside).ok_or(UNSET)?, out),
            }
            text = after;
        } else if next == '$' && after.starts_with(|it: char| it.is_ascii_alphabetic() || it == '_') {
            text = after.trim_start_matches(|it: char| it.is_ascii_alphanumeric() || it == '_');
            escape(&lookup(&after[..after.len() - text.len()]).ok_or(UNSET)?, out);
        } else {
            escape(first, out);
        }
        // Lines that each double the one before would fill the memory.
        if out.len() > 1 << 20 {
            return Err("the value is longer than 1 MiB");
        }
    }
    Ok(())
}

/// Takes what follows a `${`, and returns the text on either side of the `}` that closes it.
fn split_at_closing_brace(text: &str) -> Result<(&str, &str), Cause> {
    // `expand` recurses once for each level.
    const MAX_DEPTH: usize = 16;
    let (mut depth, mut chars) = (1, text.char_indices().peekable());
    while let Some((at, next)) = chars.next() {
        match next {
            '\\' => _ = chars.next_if(|(_, it)| matches!(it, '$' | '\\')),
            '$' if text[at..].starts_with("${") => depth += 1,
            '}' if depth == 1 => return Ok((&text[..at], &text[at + 1..])),
            '}' => depth -= 1,
            _ => {}
        }
        if depth > MAX_DEPTH {
            return Err("the `${` are nested more than 16 deep");
        }
    }
    Err("the `${` is never closed")
}
