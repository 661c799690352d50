//! A change to a long value, as the lines that differ.

use console::{Style, style, truncate_str};
use imara_diff::{Algorithm, Diff, InternedInput};
use wirebay_library::Value;

use super::text::{count, inline, line, marker};

/// On each side of one run of changed lines.
const LINES_SHOWN: usize = 12;
const RUNS_SHOWN: usize = 20;
pub(super) const VALUE_WIDTH: usize = 400;
/// Two values that are longer cannot be compared on one line.
const LONG_VALUE: usize = 200;
/// How much is kept of the start that two long lines have in common.
const CONTEXT_CHARS: usize = 40;

/// A text's lines, a list's items or a map's entries. `None` for any other value.
fn lines_of(value: &Value) -> Option<Vec<String>> {
    match value {
        Value::Null => Some(Vec::new()),
        Value::String(text) => Some(text.split_inclusive('\n').map(str::to_owned).collect()),
        Value::List(items) => Some(items.iter().map(inline).collect()),
        Value::Map(map) if marker(value).is_none() => {
            Some(map.iter().map(|(name, value)| format!("{name}: {}", inline(value))).collect())
        }
        _ => None,
    }
}

/// `None` if the values are better shown side by side.
pub(super) fn diff_lines(before: &Value, after: &Value) -> Option<Vec<String>> {
    let has_lines = |value: &Value| value.as_str().is_some_and(|text| text.split_inclusive('\n').count() > 1);
    let is_long = [before, after].iter().all(|value| inline(value).len() > LONG_VALUE);
    let is_alike = before.is_null() || after.is_null() || before.kind() == after.kind();
    if !(is_alike && (is_long || has_lines(before) || has_lines(after))) {
        return None;
    }
    let (before, after) = (lines_of(before)?, lines_of(after)?);
    let mut input = InternedInput::default();
    input.update_before(before.iter().map(String::as_str));
    input.update_after(after.iter().map(String::as_str));
    let runs: Vec<_> = Diff::compute(Algorithm::Histogram, &input).hunks().collect();
    let remark = |text: String| style(format!("  ({text})")).dim().to_string();
    let same = |lines: usize| (lines > 0).then(|| remark(format!("{} unchanged", count(lines, "line"))));
    let (mut diff, mut done) = (Vec::new(), 0);
    for run in runs.iter().take(RUNS_SHOWN) {
        let old = &before[run.before.start as usize..run.before.end as usize];
        let new = &after[run.after.start as usize..run.after.end as usize];
        diff.extend(same(run.before.start as usize - done));
        diff.extend(side(old, new, '-', Style::new().red()));
        diff.extend(side(new, old, '+', Style::new().green()));
        done = run.before.end as usize;
    }
    diff.extend(match runs.len().saturating_sub(RUNS_SHOWN) {
        0 => same(before.len() - done),
        more => Some(remark(format!("and {}", count(more, "more change")))),
    });
    Some(diff)
}

/// One side of a run. A long line starts shortly before it parts from its counterpart in `other`.
fn side(lines: &[String], other: &[String], sign: char, colour: Style) -> Vec<String> {
    let shown = lines.iter().take(LINES_SHOWN).enumerate().map(|(at, text)| {
        let counterpart = other.get(at).filter(|it| it.len().min(text.len()) > LONG_VALUE).map_or("", String::as_str);
        let shared = text.chars().zip(counterpart.chars()).take_while(|(one, other)| one == other).count();
        let skipped = shared.saturating_sub(CONTEXT_CHARS);
        let rest: String = text.strip_suffix('\n').unwrap_or(text).chars().skip(skipped).collect();
        format!("{sign} {}{}", if skipped > 0 { "…" } else { "" }, truncate_str(&line(&rest), VALUE_WIDTH, "…"))
    });
    let more = lines.len().saturating_sub(LINES_SHOWN);
    let more = (more > 0).then(|| format!("{sign} (and {})", count(more, "more line")));
    shown.chain(more).map(|text| colour.apply_to(text).to_string()).collect()
}
