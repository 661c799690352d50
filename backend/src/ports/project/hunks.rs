//! The lines that an edit has changed, which let an undo restore the text byte for byte.

use imara_diff::{Algorithm, Diff, InternedInput};
use serde::{Deserialize, Serialize};

/// Lines on either side that place a hunk once the text has changed.
const CONTEXT: usize = 3;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hunk {
    /// Where `old` begins, counted from 0.
    line: usize,
    above: String,
    old: String,
    new: String,
    below: String,
}

fn lines(text: &str) -> Vec<&str> {
    text.split_inclusive('\n').collect()
}

/// The hunks that turn `from` into `to`.
pub(crate) fn between(from: &str, to: &str) -> Vec<Hunk> {
    let mut input = InternedInput::default();
    let (from, to) = (lines(from), lines(to));
    input.update_before(from.iter().copied());
    input.update_after(to.iter().copied());
    let diff = Diff::compute(Algorithm::Histogram, &input);
    let hunk = |hunk: imara_diff::Hunk| {
        let (start, end) = (hunk.before.start as usize, hunk.before.end as usize);
        Hunk {
            line: start,
            above: from[start.saturating_sub(CONTEXT)..start].concat(),
            old: from[start..end].concat(),
            new: to[hunk.after.start as usize..hunk.after.end as usize].concat(),
            below: from[end..from.len().min(end + CONTEXT)].concat(),
        }
    };
    diff.hunks().map(hunk).collect()
}

/// Applies the hunks, and skips each one that no longer matches the text.
pub(crate) fn apply(text: &str, hunks: &[Hunk]) -> String {
    let (lines, mut edited) = (lines(text), String::with_capacity(text.len()));
    let (mut next, mut shift) = (0, 0);
    for hunk in hunks {
        let Some(at) = hunk.place(&lines, next, hunk.line.saturating_add_signed(shift)) else { continue };
        edited.extend(lines[next..at].iter().copied().chain([hunk.new.as_str()]));
        (next, shift) = (at + hunk.old.split_inclusive('\n').count(), at.wrapping_sub(hunk.line).cast_signed());
    }
    edited + &lines[next..].concat()
}

impl Hunk {
    /// Renames the outermost key `from` among the lines that it writes.
    pub(crate) fn rename_key(&mut self, from: &str, to: &str) {
        let (key, mut lines) = (format!("{from}:"), lines(&self.new));
        let keyed = lines.iter().enumerate().filter(|(_, line)| line.trim_start().starts_with(&key));
        let Some((at, line)) = keyed.min_by_key(|(_, line)| line.find(&key)) else { return };
        let renamed = line.replacen(from, to, 1);
        lines[at] = &renamed;
        self.new = lines.concat();
    }

    /// From `first` on, the line at which most of its surroundings are as they were, and then the nearest to `expected`.
    fn place(&self, text: &[&str], first: usize, expected: usize) -> Option<usize> {
        let [above, old, below] = [&self.above, &self.old, &self.below].map(|part| lines(part));
        let fit = |at: usize| {
            let rest = text.get(at..)?.strip_prefix(&old[..])?;
            let before = text[..at].iter().rev().zip(above.iter().rev()).take_while(|(one, other)| one == other);
            Some(before.count() + rest.iter().zip(&below).take_while(|(one, other)| one == other).count())
        };
        if expected >= first && fit(expected) == Some(above.len() + below.len()) {
            return Some(expected);
        }
        let places = (first..=text.len()).filter_map(|at| Some((fit(at).filter(|fit| *fit > 0)?, at)));
        places.max_by_key(|(fit, at)| (*fit, std::cmp::Reverse(at.abs_diff(expected)))).map(|(_, at)| at)
    }
}
