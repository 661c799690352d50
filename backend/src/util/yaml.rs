//! New values as YAML text, with `\n` for each line break.

use std::fmt::Write;

use serde_saphyr::granit_parser::ScalarKind;
use wirebay_library::Value;

const SHORT_LIST: usize = 72;

/// How text of several lines is written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Blocks {
    Literal,
    /// For where a block scalar would swallow the comments or blank lines that come to stand after it.
    Quoted,
}

/// A member of a map, or with no name an item of a list.
pub(crate) type Member<'a> = (Option<&'a str>, &'a Value);

#[derive(Clone, Copy)]
pub(crate) struct Emitter {
    /// The file's step of indentation.
    pub(crate) step: usize,
    pub(crate) blocks: Blocks,
}

impl Emitter {
    /// A whole entry of a block collection at `column`, from its first character to its last.
    pub(crate) fn entry(self, (name, value): Member, column: usize) -> String {
        name.map_or("-".to_owned(), |name| format!("{}:", key(name))) + &self.value((name, value), column)
    }

    /// What follows the `:` or the `-` of such an entry.
    pub(crate) fn value(self, (name, value): Member, column: usize) -> String {
        let inner = column + if name.is_some() { self.step } else { 2 };
        let indent = " ".repeat(inner);
        if let Some(text) = value.as_str().filter(|text| self.blocks == Blocks::Literal && fits_literal(text)) {
            let header = if text.ends_with('\n') { " |" } else { " |-" };
            let line = |line: &str| if line.is_empty() { "\n".to_owned() } else { format!("\n{indent}{line}") };
            return text.lines().map(line).fold(header.to_owned(), |block, line| block + &line);
        }
        if value.children().next().is_none() {
            return format!(" {}", scalar(value, ScalarKind::Plain, Context::Block));
        }
        if reads_best_inline(name, value) {
            return format!(" {}", flow(value));
        }
        let entries: Vec<_> = members(value).map(|member| self.entry(member, inner)).collect();
        let line = format!("\n{indent}");
        format!("{}{}", if name.is_some() { &line } else { " " }, entries.join(&line))
    }
}

pub(crate) fn members(value: &Value) -> impl Iterator<Item = Member<'_>> {
    let items = value.as_list().into_iter().flatten().map(|item| (None, item));
    items.chain(value.as_map().into_iter().flatten().map(|(name, member)| (Some(name.as_str()), member)))
}

fn reads_best_inline(name: Option<&str>, value: &Value) -> bool {
    let is_word = |child: &Value| child.depth() == 0 && child.as_str().is_none_or(|text| !text.contains('\n'));
    let is_small = || match value.as_map() {
        Some(map) => {
            matches!(name, Some("position" | "size")) || map.contains_key("instanceId") || map.keys().eq(["env"])
        }
        None => flow(value).len() <= SHORT_LIST,
    };
    value.children().all(is_word) && is_small()
}

pub(crate) fn flow(value: &Value) -> String {
    let inside = || members(value).map(flow_entry).collect::<Vec<_>>().join(", ");
    match value {
        Value::List(_) => format!("[{}]", inside()),
        Value::Map(_) => format!("{{{}}}", inside()),
        _ => scalar(value, ScalarKind::Plain, Context::Flow),
    }
}

pub(crate) fn flow_entry((name, value): Member) -> String {
    name.map(|name| format!("{}: ", key(name))).unwrap_or_default() + &flow(value)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Context {
    Block,
    Flow,
}

/// A value on one line. A string is in the style asked for, if that can hold it.
pub(crate) fn scalar(value: &Value, style: ScalarKind, context: Context) -> String {
    match (value, style) {
        (Value::String(text), ScalarKind::SingleQuoted) if !text.contains(needs_escape) => {
            format!("'{}'", text.replace('\'', "''"))
        }
        (Value::String(text), style) if style != ScalarKind::DoubleQuoted && fits_plain(text, context) => {
            text.to_string()
        }
        (Value::String(text), _) => quoted(text),
        (Value::List(_) | Value::Map(_), _) => flow(value),
        _ => value.to_string(),
    }
}

pub(crate) fn key(name: &str) -> String {
    if matches!(name, "y" | "n") || fits_plain(name, Context::Flow) { name.to_owned() } else { quoted(name) }
}

/// Whether every reader of YAML, of any version, takes it for this very string.
fn fits_plain(text: &str, context: Context) -> bool {
    const WORDS: [&str; 9] = ["null", "true", "false", "yes", "no", "on", "off", "y", "n"];
    let is_address = text.matches('.').count() >= 2 && text.starts_with(|first: char| first.is_ascii_digit());
    let marks = if context == Context::Block { " _-./@+=()':,?!&%~" } else { " _-./@+=()" };
    (is_address || text.starts_with(|first: char| first.is_alphabetic() || first == '/'))
        && text.chars().all(|letter| letter.is_alphanumeric() || marks.contains(letter))
        && !text.ends_with([' ', ':'])
        && !text.contains(": ")
        && !WORDS.iter().any(|word| word.eq_ignore_ascii_case(text))
}

pub(crate) fn fits_literal(text: &str) -> bool {
    text.contains('\n')
        && !text.starts_with([' ', '\t', '\n'])
        && !text.ends_with("\n\n")
        && !text.contains(|letter| needs_escape(letter) && !matches!(letter, '\n' | '\t'))
        && text.lines().all(|line| !line.ends_with([' ', '\t']))
}

fn needs_escape(letter: char) -> bool {
    letter.is_control() || matches!(letter, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

fn quoted(text: &str) -> String {
    let mut quoted = String::from('"');
    for letter in text.chars() {
        match letter {
            '"' | '\\' | '\n' | '\r' | '\t' => quoted.extend(letter.escape_default()),
            _ if needs_escape(letter) => drop(write!(quoted, "\\u{:04x}", u32::from(letter))),
            _ => quoted.push(letter),
        }
    }
    quoted + "\""
}

/// A new file that holds the map `value`.
pub(crate) fn to_yaml(value: &Value) -> String {
    let emitter = Emitter { step: 2, blocks: Blocks::Literal };
    members(value).map(|member| emitter.entry(member, 0) + "\n").collect()
}
