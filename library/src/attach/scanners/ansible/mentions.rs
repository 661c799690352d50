//! Finds the names of files and roles in Ansible's YAML and in Jinja.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::scalars::{Scalar, scalars};

/// In a name, these stand for what Jinja fills in.
pub(super) const WILD: char = '\0';
pub(super) const PLAYBOOK_DIR: char = '\u{1}';
pub(super) const ROLE_PATH: char = '\u{2}';

/// What a name stands for, which says where Ansible looks for it and what it may name in turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Usage {
    Playbook,
    Role,
    /// A role's `meta/main.yml`.
    Meta,
    Tasks,
    Vars,
    Template,
    File,
    /// A file, for a purpose that is not known.
    Found,
    /// Any other string. It may well be no file's name.
    Word,
    /// The same, under a key that names a thing on the server. Only a file counts, as in a loop's `{name: a.conf}`.
    Label,
}

pub(super) struct Mention {
    pub(super) usage: Usage,
    pub(super) name: String,
}

const LABELS: [&str; 12] =
    ["name", "hosts", "tags", "dest", "path", "chdir", "owner", "group", "groups", "user", "notify", "listen"];

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

/// `{{ … }}` or `{% … %}`.
static TAG: LazyLock<Regex> = LazyLock::new(|| regex(r#"\{[{%]((?:'[^']*'|"[^"]*"|[^'"])*?)[}%]\}"#));
const TERM: &str = r#"'[^']*'|"[^"]*"|[A-Za-z_][\w.]*(?:\[[^\]]*\][\w.]*)*"#;
static TERMS: LazyLock<Regex> = LazyLock::new(|| regex(TERM));
/// Terms that are joined by `+` or `~`, after the lookup or the statement that they are for.
static CHAIN: LazyLock<Regex> = LazyLock::new(|| {
    let lookup = r#"(?:lookup|query|q)\s*\(\s*['"](?:[\w.]+\.)?(?<lookup>\w+)['"]\s*,\s*"#;
    let statement = r"^[-+]?\s*(?<statement>include|import|from|extends)\s+";
    regex(&format!(r"(?:{lookup}|{statement})?(?<terms>(?:{TERM})(?:\s*[+~]\s*(?:{TERM}))*)"))
});
/// One word of a module's free form, such as `src="a b"`.
static WORD: LazyLock<Regex> = LazyLock::new(|| regex(r#"(?:(\w+)=)?("[^"]*"|'[^']*'|\S+)"#));

/// `file` is what the text itself is.
pub(super) fn in_yaml(text: &str, file: Usage) -> Vec<Mention> {
    let mut found = Vec::new();
    for Scalar { keys, text } in scalars(text) {
        found.extend(in_template(&text));
        let mut keys: Vec<_> = keys.iter().map(|key| short(key)).collect();
        let text = marked(&text);
        let mut text = text.trim();
        if let Some(action @ (&mut "action" | &mut "local_action")) = keys.last_mut()
            && let Some((module, rest)) = text.split_once(' ')
        {
            (*action, text) = (short(module), rest);
        }
        if is_written(&keys) {
            continue;
        }
        let own = usage(&keys, file);
        found.push(Mention { usage: own, name: text.to_owned() });
        for (index, word) in
            WORD.captures_iter(text).enumerate().filter(|(_, word)| word[0].len() < text.len() || word.get(1).is_some())
        {
            let name = word[2].trim_matches(['"', '\'']);
            let usage = match word.get(1) {
                Some(key) if is_written(&[&keys[..], &[key.as_str()]].concat()) => continue,
                Some(key) => usage(&[&keys[..], &[key.as_str()]].concat(), file),
                None if index == 0 && takes_arguments(&keys) => own,
                None if name.starts_with([PLAYBOOK_DIR, ROLE_PATH]) => Usage::Word,
                None => continue,
            };
            found.push(Mention { usage, name: name.to_owned() });
        }
    }
    found
}

pub(super) fn in_template(text: &str) -> Vec<Mention> {
    let mut found = Vec::new();
    for tag in TAG.captures_iter(text) {
        for chain in CHAIN.captures_iter(&tag[1]) {
            let usage = match chain.name("lookup").map(|name| name.as_str()) {
                Some("file" | "fileglob" | "unvault") => Usage::File,
                Some("template") => Usage::Template,
                // A password's file is the playbook's to write.
                Some("env" | "vars" | "password") => continue,
                None if chain.name("statement").is_some() => Usage::Template,
                _ => Usage::Word,
            };
            let name = joined(&chain["terms"]);
            // Lookups such as `ini` and `csvfile` take their file as `file=NAME`.
            let options =
                WORD.captures_iter(&name).filter(|word| word.get(1).is_some_and(|key| key.as_str() == "file"));
            found.extend(options.map(|word| Mention { usage: Usage::File, name: word[2].to_owned() }));
            found.push(Mention { usage, name });
        }
    }
    found
}

fn variable(name: &str) -> char {
    match name {
        "playbook_dir" => PLAYBOOK_DIR,
        "role_path" => ROLE_PATH,
        _ => WILD,
    }
}

/// The text with a mark in place of each Jinja tag. What lies between two statements may or may not be there.
fn marked(text: &str) -> String {
    let mark = |tag: &Captures| variable(tag[1].trim_matches(['-', ' '])).to_string();
    let statements = text.find("{%").zip(text.rfind("%}")).filter(|(start, end)| start < end);
    let text =
        statements.map_or(text.to_owned(), |(start, end)| format!("{}{WILD}{}", &text[..start], &text[end + 2..]));
    TAG.replace_all(&text, mark).into_owned()
}

fn joined(terms: &str) -> String {
    let part = |term: &str| match term.starts_with(['"', '\'']) {
        true => marked(&term[1..term.len() - 1]),
        false => variable(term).to_string(),
    };
    TERMS.find_iter(terms).map(|term| part(term.as_str())).collect()
}

/// A module's name without its collection.
fn short(key: &str) -> &str {
    key.rsplit('.').next().unwrap_or(key)
}

fn takes_arguments(keys: &[&str]) -> bool {
    matches!(
        keys,
        [.., "script", "cmd"] | [.., "script" | "include" | "include_tasks" | "import_tasks" | "import_playbook"]
    )
}

/// What a playbook writes beside itself must not make it outdated.
fn is_written(keys: &[&str]) -> bool {
    matches!(
        keys,
        [.., "copy" | "template" | "fetch" | "get_url" | "assemble" | "lineinfile" | "blockinfile", "dest"]
            | [.., "lineinfile" | "blockinfile" | "replace" | "ini_file" | "file", "path"]
    )
}

fn usage(keys: &[&str], file: Usage) -> Usage {
    match keys {
        ["import_playbook" | "include"] if file == Usage::Playbook => Usage::Playbook,
        ["roles"] | ["roles", "role" | "name"] if file == Usage::Playbook => Usage::Role,
        ["dependencies"] | ["dependencies", "role" | "name"] if file == Usage::Meta => Usage::Role,
        [.., "include_role" | "import_role", "name" | "role"] => Usage::Role,
        [.., "include_tasks" | "import_tasks"] | [.., "include_tasks" | "import_tasks", "file"] => Usage::Tasks,
        [.., "include"] if file == Usage::Tasks || keys.len() == 2 && file == Usage::Playbook => Usage::Tasks,
        [.., "vars_files" | "include_vars"] | [.., "include_vars", "file" | "dir"] => Usage::Vars,
        [.., "template" | "win_template", "src"] | [.., "with_template"] => Usage::Template,
        [.., "copy" | "win_copy" | "unarchive" | "assemble" | "synchronize" | "patch" | "uri", "src"]
        | [.., "script" | "with_file" | "with_fileglob" | "with_filetree"]
        | [.., "script", "cmd"] => Usage::File,
        [.., "with_first_found"] | [.., "with_first_found", "files"] => Usage::Found,
        [.., last] if LABELS.contains(last) => Usage::Label,
        _ => Usage::Word,
    }
}
