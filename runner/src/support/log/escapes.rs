//! How Python, YAML and shells write the characters of a string that they do not print as they are.

/// A syntax for strings. Each has two variants: one keeps printable Unicode, and one writes only ASCII.
struct Notation {
    /// The characters with a one-letter escape, besides tab, line feed and carriage return.
    letters: &'static [(char, char)],
    is_printable: fn(char) -> bool,
    by_number: fn(char) -> String,
}

const NOTATIONS: [Notation; 5] = [
    // Python's repr and ascii, and its repr of bytes.
    Notation { letters: &[], is_printable, by_number: hexadecimal },
    Notation { letters: &[], is_printable: |_| false, by_number: |it| bytes(it, |byte| format!("\\x{byte:02x}")) },
    // YAML's double quotes. Some writers keep what lies beyond the first plane.
    Notation { letters: YAML, is_printable: |it| is_printable_in_yaml(it) && it <= '\u{ffff}', by_number: upper_case },
    Notation { letters: YAML, is_printable: is_printable_in_yaml, by_number: upper_case },
    // A shell's $'…'.
    Notation {
        letters: SHELL,
        is_printable: |it| !it.is_control(),
        by_number: |it| bytes(it, |it| format!("\\{it:03o}")),
    },
];

const SHELL: &[(char, char)] = &[('\x07', 'a'), ('\x08', 'b'), ('\x0b', 'v'), ('\x0c', 'f'), ('\x1b', 'E')];
const YAML: &[(char, char)] = &[
    ('\0', '0'),
    ('\x07', 'a'),
    ('\x08', 'b'),
    ('\x0b', 'v'),
    ('\x0c', 'f'),
    ('\x1b', 'e'),
    ('\u{85}', 'N'),
    ('\u{a0}', '_'),
    ('\u{2028}', 'L'),
    ('\u{2029}', 'P'),
];

/// `text` in each notation. Quotes and backslashes stay as they are, since the matcher ignores them.
pub(super) fn escaped_forms(text: &str) -> Vec<String> {
    if text.chars().all(is_plain) {
        return Vec::new();
    }
    let mut forms: Vec<_> =
        NOTATIONS.iter().flat_map(|it| [it.write(text, it.is_printable), it.write(text, |_| false)]).collect();
    forms.sort_unstable();
    forms.dedup();
    forms
}

impl Notation {
    fn write(&self, text: &str, keeps: fn(char) -> bool) -> String {
        let letters = || [('\t', 't'), ('\n', 'n'), ('\r', 'r')].iter().chain(self.letters);
        text.chars().fold(String::new(), |mut form, character| {
            if is_plain(character) || keeps(character) {
                form.push(character);
            } else if let Some((_, letter)) = letters().find(|(named, _)| *named == character) {
                form.extend(['\\', *letter]);
            } else {
                form.push_str(&(self.by_number)(character));
            }
            form
        })
    }
}

fn is_plain(character: char) -> bool {
    matches!(character, ' '..='~')
}

/// Rust and Python agree on what is printable. Rust escapes a combining mark only at the start of a text, hence the
/// space.
fn is_printable(character: char) -> bool {
    format!(" {character}").escape_debug().count() == 2
}

fn is_printable_in_yaml(character: char) -> bool {
    !character.is_control() && !matches!(character, '\u{2028}' | '\u{2029}' | '\u{feff}')
}

fn hexadecimal(character: char) -> String {
    match u32::from(character) {
        code @ ..=0xff => format!("\\x{code:02x}"),
        code @ ..=0xffff => format!("\\u{code:04x}"),
        code => format!("\\U{code:08x}"),
    }
}

fn upper_case(character: char) -> String {
    let mut escape = hexadecimal(character);
    escape[2..].make_ascii_uppercase();
    escape
}

fn bytes(character: char, write: fn(u8) -> String) -> String {
    character.to_string().bytes().map(write).collect()
}
