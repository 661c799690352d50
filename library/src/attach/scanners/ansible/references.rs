//! Finds the names of files and roles in Ansible's YAML and in Jinja.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::scalars::{Scalar, scalars};

/// Placeholders in a name for what Jinja fills in: any text, `playbook_dir` and `role_path`.
pub(super) const WILDCARD: char = '\0';
pub(super) const PLAYBOOK_DIR: char = '\u{1}';
pub(super) const ROLE_PATH: char = '\u{2}';

/// What a name refers to. That decides where Ansible looks for it, and what it may refer to in turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum ReferenceKind {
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
    /// Any other string, which may or may not be a file's name.
    Word,
    /// A string under a key that names something on the server. It matches only a file, as in a loop's `{name:
    /// a.conf}`.
    Label,
}

pub(super) struct Reference {
    pub(super) usage: ReferenceKind,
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

/// The references in a YAML file, whose own kind is `file`.
pub(super) fn in_yaml(text: &str, file: ReferenceKind) -> Vec<Reference> {
    let mut found = Vec::new();
    for Scalar { keys, text } in scalars(text) {
        found.extend(in_template(&text));
        let mut keys: Vec<_> = keys.iter().map(|key| short(key)).collect();
        let text = with_placeholders(&text);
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
        found.push(Reference { usage: own, name: text.to_owned() });
        for (index, word) in
            WORD.captures_iter(text).enumerate().filter(|(_, word)| word[0].len() < text.len() || word.get(1).is_some())
        {
            let name = word[2].trim_matches(['"', '\'']);
            let usage = match word.get(1) {
                Some(key) if is_written(&[&keys[..], &[key.as_str()]].concat()) => continue,
                Some(key) => usage(&[&keys[..], &[key.as_str()]].concat(), file),
                None if index == 0 && takes_arguments(&keys) => own,
                None if name.starts_with([PLAYBOOK_DIR, ROLE_PATH]) => ReferenceKind::Word,
                None => continue,
            };
            found.push(Reference { usage, name: name.to_owned() });
        }
    }
    found
}

pub(super) fn in_template(text: &str) -> Vec<Reference> {
    let mut found = Vec::new();
    for tag in TAG.captures_iter(text) {
        for chain in CHAIN.captures_iter(&tag[1]) {
            let usage = match chain.name("lookup").map(|name| name.as_str()) {
                Some("file" | "fileglob" | "unvault") => ReferenceKind::File,
                Some("template") => ReferenceKind::Template,
                // These read no input file: the `password` lookup writes its own.
                Some("env" | "vars" | "password") => continue,
                None if chain.name("statement").is_some() => ReferenceKind::Template,
                _ => ReferenceKind::Word,
            };
            let name = joined(&chain["terms"]);
            // Lookups such as `ini` and `csvfile` take their file as `file=NAME`.
            let options =
                WORD.captures_iter(&name).filter(|word| word.get(1).is_some_and(|key| key.as_str() == "file"));
            found.extend(options.map(|word| Reference { usage: ReferenceKind::File, name: word[2].to_owned() }));
            found.push(Reference { usage, name });
        }
    }
    found
}

fn variable(name: &str) -> char {
    match name {
        "playbook_dir" => PLAYBOOK_DIR,
        "role_path" => ROLE_PATH,
        _ => WILDCARD,
    }
}

/// The text with a placeholder for each Jinja tag. Text between two statements is conditional, so it becomes a
/// wildcard.
fn with_placeholders(text: &str) -> String {
    let mark = |tag: &Captures| variable(tag[1].trim_matches(['-', ' '])).to_string();
    let statements = text.find("{%").zip(text.rfind("%}")).filter(|(start, end)| start < end);
    let text =
        statements.map_or(text.to_owned(), |(start, end)| format!("{}{WILDCARD}{}", &text[..start], &text[end + 2..]));
    TAG.replace_all(&text, mark).into_owned()
}

fn joined(terms: &str) -> String {
    let part = |term: &str| match term.starts_with(['"', '\'']) {
        true => with_placeholders(&term[1..term.len() - 1]),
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

/// Whether the key names a file that a task writes. Such a file must not make the playbook outdated.
fn is_written(keys: &[&str]) -> bool {
    matches!(
        keys,
        [.., "copy" | "template" | "fetch" | "get_url" | "assemble" | "lineinfile" | "blockinfile", "dest"]
            | [.., "lineinfile" | "blockinfile" | "replace" | "ini_file" | "file", "path"]
    )
}

fn usage(keys: &[&str], file: ReferenceKind) -> ReferenceKind {
    match keys {
        ["import_playbook" | "include"] if file == ReferenceKind::Playbook => ReferenceKind::Playbook,
        ["roles"] | ["roles", "role" | "name"] if file == ReferenceKind::Playbook => ReferenceKind::Role,
        ["dependencies"] | ["dependencies", "role" | "name"] if file == ReferenceKind::Meta => ReferenceKind::Role,
        [.., "include_role" | "import_role", "name" | "role"] => ReferenceKind::Role,
        [.., "include_tasks" | "import_tasks"] | [.., "include_tasks" | "import_tasks", "file"] => ReferenceKind::Tasks,
        [.., "include"] if file == ReferenceKind::Tasks || keys.len() == 2 && file == ReferenceKind::Playbook => {
            ReferenceKind::Tasks
        }
        [.., "vars_files" | "include_vars"] | [.., "include_vars", "file" | "dir"] => ReferenceKind::Vars,
        [.., "template" | "win_template", "src"] | [.., "with_template"] => ReferenceKind::Template,
        [.., "copy" | "win_copy" | "unarchive" | "assemble" | "synchronize" | "patch" | "uri", "src"]
        | [.., "script" | "with_file" | "with_fileglob" | "with_filetree"]
        | [.., "script", "cmd"] => ReferenceKind::File,
        [.., "with_first_found"] | [.., "with_first_found", "files"] => ReferenceKind::Found,
        [.., last] if LABELS.contains(last) => ReferenceKind::Label,
        _ => ReferenceKind::Word,
    }
}
