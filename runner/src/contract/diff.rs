//! What a provider's `read`, `diff` and `reconcile` take and return.

use std::collections::BTreeMap;

use wirebay_library::{Change, Map, ValuePath};

use crate::{Binding, Impact, Object, ProviderError};

#[derive(Clone, Copy, Debug)]
pub struct Prior<'a> {
    /// The settings that it was last written, or looked for, with.
    pub settings: &'a Map,
    pub binding: &'a Binding,
    pub object: &'a Object,
    /// What the last read found changed outside.
    pub drift: &'a [Change],
    /// The paths under `ignoreChanges`. The settings there are the recorded ones, and reality there is to be left alone.
    pub ignored: &'a [ValuePath],
    /// It is not known to match `settings`: it was adopted, found after a write in doubt, or is being forced. It is
    /// brought in line in place where that can be done, and is never replaced for this alone.
    pub unverified: bool,
}

impl Prior<'_> {
    /// Whether the whole of a top-level attribute is to be left alone.
    pub fn ignores(&self, attribute: &str) -> bool {
        self.ignored.contains(&ValuePath::default().field(attribute))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Observation {
    Found {
        /// Takes the place of the recorded object. A later read must still report the same drift from it.
        object: Object,
        owner: Owner,
        /// How reality (`after`) differs from what was applied, or with no record from the settings (`before`).
        drift: Vec<Change>,
    },
    /// The provider's clear word that there is no such object.
    Gone,
    /// This resource has no way to look.
    CannotLook,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    /// It bears the context's mark.
    Us,
    /// It bears another mark, or none where ours always keep one.
    Another,
    /// It bears none. One that we have just made would, but a recorded one may have lost it since.
    Bare,
    /// Marks cannot settle it.
    Unmarked,
    /// It can bear none, and is a part of an object that its unit holds.
    Parent,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Diff {
    pub effect: Effect,
    /// Each attribute's before and after.
    pub changes: Vec<Change>,
    /// The results afterwards, every one of them, unknown where only doing it can tell. Recorded as they are on `Keep`.
    pub results: Map,
    /// For a machine: what each change does to it, by the change's path.
    pub impacts: BTreeMap<String, Impact>,
    /// Whatever else a reviewer should know.
    pub notes: Vec<String>,
}

impl Diff {
    /// The diff where no provider can be asked: any change may replace the object.
    pub(crate) fn at_worst(binding: &Binding, desired: &Map, prior: Option<Prior<'_>>) -> Diff {
        let Some(prior) = prior else { return Diff { effect: Effect::Write, ..Diff::default() } };
        let mut changes = Change::between(prior.settings, desired);
        changes.extend(Change::between(&prior.binding.shown(), &binding.shown()));
        let Some(Change { path, after, .. }) = changes.first().or(prior.drift.first()) else {
            return Diff { results: prior.object.results.clone(), ..Diff::default() };
        };
        let verb = if after.has_unknown() { "may change" } else { "changes" };
        let because = format!("`{path}` {verb}, and only its provider can tell what that takes");
        Diff { effect: Effect::Replace { because, coexist: false, certain: false }, changes, ..Diff::default() }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Effect {
    /// Nothing runs. The new settings are recorded.
    #[default]
    Keep,
    /// `reconcile` creates it, or changes it in place.
    Write,
    /// A new object takes the place of the old one. The engine then calls `diff` and `reconcile` with no prior.
    Replace {
        /// Completes "replaced because …": `path changes`.
        because: String,
        /// Whether both can exist at once.
        coexist: bool,
        /// False if it depends on a value that is unknown.
        certain: bool,
    },
}

/// A write that did not finish. The object is in doubt.
#[derive(Debug)]
pub struct Failure {
    pub error: ProviderError,
    /// What is known to exist all the same.
    pub partial: Option<Box<Object>>,
}

impl From<ProviderError> for Failure {
    fn from(error: ProviderError) -> Failure {
        Failure { error, partial: None }
    }
}
