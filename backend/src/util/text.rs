//! Small pieces of messages.

use std::fmt::Display;

/// "a, b and c", cut short if it is long.
pub(crate) fn listed(items: &[impl Display]) -> String {
    const SHOWN: usize = 8;
    let mut names: Vec<_> = items.iter().take(SHOWN).map(ToString::to_string).collect();
    if items.len() > SHOWN {
        names.push(format!("{} more", items.len() - SHOWN));
    }
    match names.pop() {
        Some(last) if !names.is_empty() => format!("{} and {last}", names.join(", ")),
        last => last.unwrap_or_default(),
    }
}
