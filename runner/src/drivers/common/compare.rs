//! Compares the desired settings with an object's prior state.

use wirebay_library::{Change, Map, Value};

use super::settings::Settings;
use crate::{Diff, Effect, Prior};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Coexist {
    Can,
    Cannot,
}

#[derive(Clone, Copy)]
pub(crate) struct Comparison<'a> {
    pub(crate) desired: &'a Map,
    pub(crate) prior: Prior<'a>,
}

impl Comparison<'_> {
    /// Whether any of these settings changes, or may. Becoming a secret is no change to the object.
    pub(crate) fn changes_any(&self, names: &[&str]) -> bool {
        names.iter().any(|name| !self.changes_to(name).is_empty())
    }

    /// The replacement that a change to any of these settings calls for.
    pub(crate) fn replacement(&self, names: &[&str], coexist: Coexist) -> Option<Effect> {
        let changes = names.iter().flat_map(|name| self.changes_to(name).into_iter().map(move |change| (name, change)));
        let (name, certain) = changes
            .map(|(name, change)| (name, !change.before.is_unknown() && !change.after.is_unknown()))
            .min_by_key(|(_, certain)| !certain)?;
        let because = format!("{name} {}", if certain { "changes" } else { "may change" });
        Some(Effect::Replace { because, coexist: coexist == Coexist::Can, certain })
    }

    fn changes_to(&self, name: &str) -> Vec<Change> {
        let (before, after) = (self.prior.settings.value(name), self.desired.value(name));
        if before == after && !after.has_unknown() {
            return Vec::new();
        }
        let [before, after] = [before, after].map(|value| Map::from_iter([(name.to_owned(), value.revealed())]));
        Change::between(&before, &after)
    }
}

pub(crate) fn replacement_because(because: &str, coexist: Coexist) -> Effect {
    Effect::Replace { because: because.to_owned(), coexist: coexist == Coexist::Can, certain: true }
}

/// A diff from the real object (the prior settings with their drift) to the desired settings.
pub(crate) fn diff(effect: Effect, desired: &Map, prior: Option<Prior<'_>>, results: Map) -> Diff {
    let mut changes = Change::between(prior.map_or(&Map::default(), |prior| prior.settings), desired);
    for drift in prior.map_or(&[][..], |prior| prior.drift) {
        let real: Value = drift.after.clone();
        match changes.iter_mut().find(|change| change.path == drift.path) {
            Some(change) => change.before = real.secret_if(change.before.is_secret()),
            None => changes.push(Change { path: drift.path.clone(), before: real, after: drift.before.clone() }),
        }
    }
    Diff { effect, changes, results, ..Diff::default() }
}
