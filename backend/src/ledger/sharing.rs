//! What a ledger keeps so that other projects can tell what it gives them, and what it takes from them.

use std::{collections::BTreeSet, sync::Arc};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use wirebay_library::{Key, SharedUnit, Source};
use wirebay_runner::{SharedUse, Sharing, UnitRecord, random_text};

use super::{Ledger, Row};
use crate::ports::state::RowId;

/// What a running operation is about to do that concerns other projects. It is durable before the operation looks at theirs,
/// so of two that conflict, at least one sees the other.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Intent {
    /// The shared values that its units are to take.
    pub takes: Vec<(Key, SharedUse)>,
    /// The units that are to be deleted, or to lose an object ahead of its replacement.
    pub deletes: BTreeSet<Key>,
}

impl Intent {
    pub(crate) fn is_empty(&self) -> bool {
        self.takes.is_empty() && self.deletes.is_empty()
    }
}

fn providers_of(record: &UnitRecord) -> impl Iterator<Item = &String> {
    let head = &record.head;
    let sources = head.applied.iter().chain(&head.attempted).flat_map(|resolved| resolved.wiring.shared());
    let wired = sources.filter_map(|it| if let Source::Shared { project, .. } = it { Some(project) } else { None });
    wired.chain(head.sharing.formerly.iter().map(|used| &used.project))
}

impl Ledger {
    /// The row that a project has while it takes anything from `provider`.
    pub(crate) fn consumer_row(provider: &str) -> RowId {
        Row::Provider(provider.to_owned()).id()
    }

    pub(crate) fn providers(&self) -> &BTreeSet<String> {
        &self.providers
    }

    /// What other projects know an output by. `None` if the unit has not given it.
    pub(crate) fn shared_unit(&self, key: &Key, output: &str) -> Option<SharedUnit> {
        let head = &self.record(key)?.head;
        head.outputs.contains_key(output).then(|| SharedUnit { id: head.sharing.id.clone(), output: output.to_owned() })
    }

    /// When the unit, or one that it stands on, last deleted an object or made one anew.
    pub(crate) fn last_remade(&self, key: &Key) -> Option<Timestamp> {
        let (mut remade, mut seen, mut stack) = (None, BTreeSet::new(), vec![key]);
        while let Some(key) = stack.pop() {
            if let Some(record) = self.record(key).filter(|_| seen.insert(key)) {
                let sharing = &record.head.sharing;
                remade = remade.max(sharing.remade).max(sharing.seen.values().max().copied());
                stack.extend(record.upstream());
            }
        }
        remade
    }

    pub(crate) fn intent(&self) -> &Intent {
        &self.intent
    }

    /// Sets this operation's part of the intent.
    pub(crate) fn set_intent(&mut self, own: Intent) {
        let (former, mut intent) = (std::mem::replace(&mut self.run.intent, own.clone()), own);
        if self.is_shared {
            intent.takes.extend(self.intent.takes.iter().filter(|it| !former.takes.contains(it)).cloned());
            intent.deletes.extend(self.intent.deletes.difference(&former.deletes).cloned());
        }
        if self.intent != intent {
            self.intent = intent;
            self.dirty.insert(Row::Intent);
        }
    }

    /// Does nothing to a unit that no update has begun on.
    pub(crate) fn change_sharing(&mut self, key: &Key, change: impl FnOnce(&mut Sharing)) {
        let Some(record) = self.units.get_mut(key).filter(|record| record.resolved().is_some()) else { return };
        let mut sharing = record.head.sharing.clone();
        change(&mut sharing);
        if sharing != record.head.sharing {
            Arc::make_mut(record).head.sharing = sharing;
            self.dirty.insert(Row::Head(key.clone()));
        }
    }

    /// After each entry: gives a new record its id, and notes when an object is deleted or made anew.
    pub(super) fn note_for_consumers(&mut self, key: &Key, remakes: bool) {
        if self.units.get(key).is_some_and(|record| record.head.sharing.id.is_empty()) {
            self.change_sharing(key, |sharing| sharing.id = random_text(20));
        }
        if remakes {
            // It rises even if the clock has been set back.
            let after = |last: Timestamp| last + SignedDuration::from_millis(1);
            self.change_sharing(key, |sharing| sharing.remade = sharing.remade.map(after).max(Some(Timestamp::now())));
        }
    }

    /// A record from before format 3 is known by the key that it has there. Any later write of its head stores that id.
    pub(super) fn identify_older_records(&mut self, project: &str) {
        let lacks_id = |record: &UnitRecord| record.head.sharing.id.is_empty() && record.resolved().is_some();
        for (key, record) in self.units.iter_mut().filter(|(_, record)| lacks_id(record)) {
            Arc::make_mut(record).head.sharing.id = format!("{project}/{key}");
        }
    }

    /// Before a commit, so that a provider's row is durable together with the first record that names it.
    pub(super) fn note_new_providers(&mut self) {
        let heads =
            self.dirty.iter().filter_map(|row| if let Row::Head(key) = row { self.units.get(key) } else { None });
        let intended = self.intent.takes.iter().map(|(_, used)| &used.project);
        let named = heads.flat_map(|record| providers_of(record)).chain(intended);
        let new: BTreeSet<_> = named.filter(|project| !self.providers.contains(*project)).cloned().collect();
        self.dirty.extend(new.iter().cloned().map(Row::Provider));
        self.providers.extend(new);
    }

    pub(super) fn drop_unused_providers(&mut self) {
        if self.providers.is_empty() {
            return;
        }
        let used: BTreeSet<_> = self.units.values().flat_map(|record| providers_of(record)).collect();
        self.dirty.extend(self.providers.extract_if(.., |project| !used.contains(project)).map(Row::Provider));
    }
}
