//! Finds the config that a Pulumi program's source reads, and what it exports, as far as they are spelled out.

use std::{
    collections::{BTreeSet, HashMap},
    path::Path,
    sync::LazyLock,
};

use regex::{Captures, Regex};
use serde_json::{Value as Json, json};

use crate::{Sources, decode};

#[derive(Clone, Copy)]
pub(super) enum Language {
    Python,
    /// TypeScript or JavaScript.
    Script,
    Go,
}

pub(super) struct ConfigRead {
    /// With its namespace, if the source names one.
    pub(super) key: String,
    pub(super) schema: Json,
    pub(super) secret: bool,
    pub(super) required: bool,
}

const STRING: &str = r#""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'"#;
/// A string literal with no escapes or interpolation.
const LITERAL: &str = r#""[^"\\\n]*"|'[^'\\\n]*'|`[^`$\\\n]*`"#;
/// A call that constructs a config object, with its arguments as the group `of`.
const CONSTRUCTOR: &str = r"\b(?:(?:new\s+)?(?:pulumi\.)?Config|config\.New)\((?<of>(?:[^()]|\(\))*)\)";

pub(super) fn pattern(source: &str) -> Regex {
    let source = source.replace("STRING", STRING).replace("LITERAL", LITERAL).replace("CONSTRUCTOR", CONSTRUCTOR);
    Regex::new(&source).expect("a valid pattern")
}

macro_rules! patterns {
    ($($name:ident = $source:literal;)*) => { $(static $name: LazyLock<Regex> = LazyLock::new(|| pattern($source));)* };
}

patterns! {
    PYTHON_COMMENT = r#"(?s:""".*?"""|'''.*?''')|#.*|(?<kept>STRING)"#;
    SLASH_COMMENT = r"(?s:/\*.*?\*/)|//.*|(?<kept>STRING|`[^`]*`)";
    BINDING = r"(?<name>\w+)\s*(?::\s*[\w.]+\s*|:)?=\s*CONSTRUCTOR(?<chained>\s*\.)?";
    TYPED = r"(?<name>\w+)(?::\s*pulumi\.Config\b|\s+\*config\.Config\b)";
    ASSIGNMENT = r"(?<name>\w+)\s*(?::[^=\n()]*)?=[^=>]";
    NAMESPACE = r"^\s*(?:ctx\w*\s*,\s*)?(?:name\s*=\s*)?(?:(?<literal>LITERAL)|[\w.]*(?:get_project|getProject|Project)\(\))?[\s,]*$";
    READ = r"(?x)(?:CONSTRUCTOR|(?<name>\w+)) \s*\.\s* (?i:(?<verb>require|get|try) (?<secret>_?secret)?
        _?(?<kind>boolean|bool|int|float64|float|number|object)?) (?:<(?<generic>[^()]*)>)?
        \(\s* (?<context>\w+\s*,\s*)? (?:key\s*=\s*)? (?<key>LITERAL) \s*[,)]";
    VARIABLE_READ = r#"\b(?:(?:os\.)?(?:environ(?:\.get)?|[gG]etenv)|process\.env)[.\[(]\s*["'`]?(?<name>\w+)"#;
    MADE_SECRET = r"(?i:secret)\(\s*[\w.]*$";
    CALLED_EXPORT = r"(?:\bpulumi\.export|(?:^|[^.\w])export|\bctx\w*\.Export)\(\s*(?:name\s*=\s*)?(?<name>LITERAL)\s*,";
    NAMED_EXPORT = r"\bexport\s+(?:const|let|var)\s+(?<declared>[\w$]+)|\bexports(?:\.(?<member>[\w$]+)|\[(?<key>LITERAL)\])\s*=[^=]";
    LISTED_EXPORTS = r"\bexport\s*(?:(?:const|let|var)\s*)?\{(?<names>[^}]*)\}";
    WHOLE_EXPORT = r"(?:\bmodule\.exports\s*=|\bexport\s*=|\bexport\s+default\b)\s*(?<object>\{)?";
    RETURN = r"\breturn\s*\{";
    TOKEN = r"STRING|`[^`]*`|[\w$]+|\S";
}

fn unquoted(literal: &str) -> &str {
    literal.strip_prefix(['"', '\'', '`']).and_then(|rest| rest.strip_suffix(['"', '\'', '`'])).unwrap_or(literal)
}

impl Language {
    /// Whether a file is source of the program, and not of its tests.
    pub(super) fn reads(self, path: &Path) -> bool {
        let endings: &[&str] = match self {
            Language::Python => &["py"],
            Language::Script => &["ts", "mts", "cts", "js", "mjs", "cjs"],
            Language::Go => &["go"],
        };
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        path.extension().is_some_and(|own| endings.iter().any(|ending| own == *ending))
            && !stem.starts_with("test_")
            && !["_test", ".test", ".spec", ".d"].iter().any(|ending| stem.ends_with(ending))
            && !path.iter().any(|part| part == "tests" || part == "vendor")
    }

    /// A file's text without its comments.
    pub(super) fn code(self, text: &str) -> String {
        let comments = if matches!(self, Language::Python) { &PYTHON_COMMENT } else { &SLASH_COMMENT };
        comments.replace_all(text, "${kept}").into_owned()
    }

    pub(super) fn exports(self, code: &str) -> Vec<String> {
        if !matches!(self, Language::Script) {
            return CALLED_EXPORT.captures_iter(code).map(|found| unquoted(&found["name"]).to_owned()).collect();
        }
        let mut names: Vec<_> = NAMED_EXPORT
            .captures_iter(code)
            .filter_map(|it| Some(it.iter().skip(1).flatten().next()?.as_str()))
            .collect();
        for list in LISTED_EXPORTS.captures_iter(code).filter_map(|found| found.name("names")) {
            let items = list.as_str().split(',').filter(|item| !item.trim_start().starts_with("type "));
            names.extend(items.filter_map(|item| item.split('=').next()?.trim().rsplit([' ', ':', '.']).next()));
        }
        if let Some(whole) = WHOLE_EXPORT.captures(code) {
            let rest = &code[whole.get(0).map_or(0, |found| found.end())..];
            // Otherwise it is a function, which returns the outputs at its end.
            let start = whole.name("object").map(|_| 0).or_else(|| Some(RETURN.find_iter(rest).last()?.end()));
            names.extend(start.into_iter().flat_map(|start| keys(&rest[start..])));
        }
        let names = names.into_iter().map(unquoted).filter(|name| !matches!(*name, "" | "default" | "__esModule"));
        names.map(str::to_owned).collect()
    }
}

/// The keys of an object, whose text starts after its `{`.
fn keys(object: &str) -> Vec<&str> {
    let (mut keys, mut depth, mut is_key) = (Vec::new(), 0, true);
    for token in TOKEN.find_iter(object).map(|found| found.as_str()) {
        match token {
            "}" | ")" | "]" if depth == 0 => break,
            "}" | ")" | "]" => depth -= 1,
            "{" | "(" | "[" => depth += 1,
            _ if is_key && token != "." => keys.push(token),
            _ => {}
        }
        is_key = depth == 0 && token == ",";
    }
    keys
}

/// The prefix of a config object's keys. `None` if its namespace is computed.
fn prefix(constructor: &Captures) -> Option<String> {
    let found = NAMESPACE.captures(constructor.name("of")?.as_str())?;
    let namespace = found.name("literal").map_or("", |literal| unquoted(literal.as_str()));
    Some(if namespace.is_empty() { String::new() } else { format!("{namespace}:") })
}

/// The variables that hold a config object, with its prefix.
fn bindings(code: &str) -> HashMap<String, Option<String>> {
    let typed = TYPED.captures_iter(code).map(|found| (found["name"].to_owned(), Some(String::new())));
    let made = BINDING.captures_iter(code).filter(|found| found.name("chained").is_none());
    typed.chain(made.map(|found| (found["name"].to_owned(), prefix(&found)))).collect()
}

pub(super) fn config_reads<'a>(files: impl Iterator<Item = &'a str> + Clone) -> Vec<ConfigRead> {
    let everywhere: HashMap<_, _> = files.clone().flat_map(bindings).collect();
    let mut reads = Vec::new();
    for code in files {
        // A name that this file never assigns is assumed to be imported from another.
        let mut known = everywhere.clone();
        ASSIGNMENT.captures_iter(code).for_each(|found| drop(known.remove(&found["name"])));
        known.extend(bindings(code));
        reads.extend(READ.captures_iter(code).filter_map(|found| {
            let prefix = match (found.name("name").map(|name| name.as_str()), found.name("context")) {
                (None, None) => prefix(&found)?,
                (Some(name), None) => known.get(name)?.clone()?,
                // Go's functions, which take a whole key.
                (Some("config"), Some(_)) if found["verb"].starts_with(char::is_uppercase) => String::new(),
                (_, Some(_)) => return None,
            };
            Some(ConfigRead {
                key: format!("{prefix}{}", unquoted(&found["key"])),
                schema: schema(&found),
                secret: found.name("secret").is_some() || is_made_secret(code, &found),
                required: found["verb"].eq_ignore_ascii_case("require"),
            })
        }));
    }
    reads
}

/// Whether what was found stands right inside `Output.secret(…)` or the like.
fn is_made_secret(code: &str, found: &Captures) -> bool {
    let before = &code[..found.get(0).map_or(0, |it| it.start())];
    MADE_SECRET.is_match(&before[before.floor_char_boundary(before.len().saturating_sub(80))..])
}

impl Sources {
    /// The config keys that a Pulumi program reads as plain text, and as `$NAME` the variables.
    pub fn plain_reads(&self) -> BTreeSet<String> {
        let (files, mut keys) = (self.files().unwrap_or_default(), BTreeSet::new());
        for language in [Language::Python, Language::Script, Language::Go] {
            let own = files.iter().filter(|file| language.reads(file.path.as_ref()));
            let code: Vec<_> = own.filter_map(|file| Some(language.code(&decode(&file.content).ok()?.0))).collect();
            keys.extend(
                config_reads(code.iter().map(String::as_str)).into_iter().filter(|it| !it.secret).map(|it| it.key),
            );
            for code in &code {
                let plain = VARIABLE_READ.captures_iter(code).filter(|found| !is_made_secret(code, found));
                keys.extend(plain.map(|found| format!("${}", &found["name"])));
            }
        }
        keys
    }
}

fn schema(read: &Captures) -> Json {
    let part = |name| read.name(name).map_or(String::new(), |found| found.as_str().trim().to_lowercase());
    match (part("kind").as_str(), part("generic").as_str()) {
        ("", _) => json!({"type": "string"}),
        ("bool" | "boolean", _) => json!({"type": "boolean"}),
        ("int", _) => json!({"type": "integer"}),
        ("object", "string[]") => json!({"type": "array", "items": {"type": "string"}}),
        ("object", generic) if generic.ends_with("[]") => json!({"type": "array"}),
        ("object", _) => json!({}),
        _ => json!({"type": "number"}),
    }
}
