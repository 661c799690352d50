//! Parses and sanitises the SSH public keys that a guest is given.

/// The lines of an `authorized_keys` file, without blanks and comments.
pub(super) fn key_lines(text: &str) -> Vec<String> {
    let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
    lines.filter(|line| !line.is_empty() && !line.starts_with('#')).map(str::to_owned).collect()
}

/// Splits a line into its key, with any options, and its comment. `None` if it holds no key.
pub(super) fn split_comment(line: &str) -> Option<(&str, &str)> {
    let is_start = |at: &usize| line[..*at].ends_with(char::is_whitespace);
    let start = line.match_indices("AAAA").map(|(at, _)| at).find(is_start)?;
    Some(line.split_at(line[start..].find(char::is_whitespace).map_or(line.len(), |length| start + length)))
}

/// Proxmox writes each key into cloud-init's YAML unquoted, where a colon at the end of a word makes a map of it.
pub(super) fn yaml_safe(line: &str) -> String {
    let Some((key, comment)) = split_comment(line) else { return line.to_owned() };
    let words = comment.split(|c: char| c.is_whitespace() || c.is_control()).map(|word| word.trim_end_matches(':'));
    std::iter::once(key).chain(words.filter(|word| !word.is_empty())).collect::<Vec<_>>().join(" ")
}

/// Whether a key's options would break that YAML too. Unlike a comment, they cannot be reworded.
pub(super) fn has_yaml_unsafe_options(line: &str) -> bool {
    split_comment(line).is_some_and(|(key, _)| key.contains(": ") || key.contains(" #"))
}
