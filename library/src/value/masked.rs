//! The two sides of a change to partly secret text, with only the secrets masked.

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Change, Value};

const MASK: &str = "(secret)";
const CHANGED_MASK: &str = "(changed secret)";

/// A shorter secret could stand inside plain text by chance.
const SHORTEST_INSIDE: usize = 4;

/// Texts to show for a change whose values are secret. Each secret in them reads `(secret)`, or `(changed secret)`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct MaskedText {
    /// Absent where the change's own value is all that there is to show.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<String>,
}

/// A text cut at its secrets.
#[derive(Default)]
struct Parts<'a> {
    /// Each secret, behind the plain text that leads up to it.
    secrets: Vec<(&'a str, &'a str)>,
    rest: &'a str,
}

impl<'a> Parts<'a> {
    /// `None` unless the value is secret text that has plain parts.
    fn of(value: &'a Value) -> Option<Parts<'a>> {
        let Value::Secret(secret) = value else { return None };
        let text = secret.as_str().filter(|_| !secret.hidden().is_empty())?;
        let (mut secrets, mut start) = (Vec::new(), 0);
        for range in secret.hidden() {
            secrets.push((&text[start..range.start], &text[range.clone()]));
            start = range.end;
        }
        Some(Parts { secrets, rest: &text[start..] })
    }

    /// Each secret with the plain text before it on its line, such as `password = `.
    fn labelled(&self) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.secrets.iter().map(|&(plain, secret)| (plain.rsplit('\n').next().unwrap_or(plain), secret))
    }

    fn plain(&self) -> impl Iterator<Item = &'a str> {
        self.secrets.iter().map(|(plain, _)| *plain).chain([self.rest])
    }

    fn hidden(&self) -> impl Iterator<Item = &'a str> {
        self.secrets.iter().map(|(_, secret)| *secret)
    }

    /// For each secret, whether it takes the place of another one in `before`.
    fn changed_since(&self, before: &Parts<'a>) -> Vec<bool> {
        if self.plain().eq(before.plain()) {
            return self.hidden().zip(before.hidden()).map(|(new, old)| new != old).collect();
        }
        let pairs: HashSet<_> = before.labelled().collect();
        let (labels, old): (HashSet<_>, HashSet<_>) = before.labelled().unzip();
        let has_lost_one = !old.is_subset(&self.hidden().collect());
        let is_changed = |(label, secret): (&'a str, &'a str)| match old.contains(secret) {
            true => labels.contains(label) && !pairs.contains(&(label, secret)),
            false => has_lost_one,
        };
        self.labelled().map(is_changed).collect()
    }

    fn render(&self, changed: &[bool]) -> String {
        let mask = |at: usize| if changed.get(at) == Some(&true) { CHANGED_MASK } else { MASK };
        self.secrets.iter().enumerate().flat_map(|(at, (plain, _))| [*plain, mask(at)]).chain([self.rest]).collect()
    }
}

impl MaskedText {
    /// `None` if the change has no plain part that may be shown.
    pub fn of(change: &Change) -> Option<MaskedText> {
        let (before, after) = (Parts::of(&change.before), Parts::of(&change.after));
        // A text that is now secret throughout may be the very same one.
        let is_hidden_now = after.is_none() && change.after.has_secret() && !change.after.is_unknown();
        if is_hidden_now || (before.is_none() && after.is_none()) {
            return None;
        }
        // So may a part that becomes a secret, or stops being one.
        let sides = || before.iter().chain(&after);
        let plain: String = sides().flat_map(Parts::plain).collect();
        let whole = change.before.as_str().filter(|_| before.is_none());
        let secrets: HashSet<_> = sides().flat_map(Parts::hidden).chain(whole).collect();
        if secrets.into_iter().any(|secret| secret.len() >= SHORTEST_INSIDE && plain.contains(secret)) {
            return None;
        }
        let changed = after.as_ref().zip(before.as_ref()).map(|(after, before)| after.changed_since(before));
        Some(MaskedText {
            before: before.map(|parts| parts.render(&[])),
            after: after.map(|parts| parts.render(&changed.unwrap_or_default())),
        })
    }

    /// For those of the changes that have one, by the change's path.
    pub fn by_path(changes: &[Change]) -> BTreeMap<String, MaskedText> {
        changes.iter().filter_map(|change| MaskedText::of(change).map(|it| (change.path.to_string(), it))).collect()
    }
}
