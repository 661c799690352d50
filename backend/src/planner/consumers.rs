//! Which of a project's units other projects stand on.

use std::collections::{BTreeSet, HashMap};

use wirebay_library::Key;
use wirebay_runner::{Phase, RunKind, SharedUse, UnitRecord};

use crate::{Error, ErrorCode, ledger::Ledger, util::text::listed};

/// By a unit's key: the units of other projects that use it, each as `PROJECT/KEY`.
#[derive(Clone, Debug, Default)]
pub(crate) struct InUse {
    standing: HashMap<Key, BTreeSet<Key>>,
    /// Those that were made from other outputs than it has now, and so may use what it has retired.
    behind: HashMap<Key, BTreeSet<Key>>,
}

fn sorted(users: Option<&BTreeSet<Key>>) -> Vec<Key> {
    users.into_iter().flatten().cloned().collect()
}

impl InUse {
    pub(crate) fn new(ledger: &Ledger, uses: &[(Key, SharedUse)]) -> InUse {
        let mut in_use = InUse::default();
        let keys = if uses.is_empty() { HashMap::new() } else { ledger.keys_by_id() };
        for (user, used) in uses {
            let Some(&key) = keys.get(used.unit.id.as_str()) else { continue };
            let is_behind = !ledger.still_gives(key, used);
            for key in ledger.givers(key, is_behind) {
                in_use.standing.entry(key.clone()).or_default().insert(user.clone());
                // An update that has not succeeded may have retired the very object that the outputs still name.
                if is_behind || ledger.record(key).is_some_and(|record| record.head.attempted.is_some()) {
                    in_use.behind.entry(key.clone()).or_default().insert(user.clone());
                }
            }
        }
        in_use
    }

    pub(crate) fn users(&self, key: &Key) -> Vec<Key> {
        sorted(self.standing.get(key))
    }

    pub(crate) fn users_of_retired(&self, key: &Key) -> Vec<Key> {
        sorted(self.behind.get(key))
    }

    /// Refuses if another project stands on any of `keys`. `fate` is such as "destroyed".
    pub(crate) fn require_unused<'a>(&self, keys: impl IntoIterator<Item = &'a Key>, fate: &str) -> Result<(), Error> {
        let used: Vec<_> = keys.into_iter().filter(|key| self.standing.contains_key(*key)).collect();
        if used.is_empty() {
            return Ok(());
        }
        let users: BTreeSet<_> = used.iter().flat_map(|key| self.users(key)).collect();
        let verb = if used.len() == 1 { "is" } else { "are" };
        let (used, users) = (listed(&used), listed(&Vec::from_iter(users)));
        let message = format!("{used} would be {fate}, and {verb} still used by {users}; destroy or rewire that first");
        Err(Error::new(ErrorCode::Refused, message))
    }
}

impl Ledger {
    pub(crate) fn keys_by_id(&self) -> HashMap<&str, &Key> {
        self.records().map(|(key, record)| (record.head.sharing.id.as_str(), key)).collect()
    }

    pub(crate) fn still_gives(&self, key: &Key, used: &SharedUse) -> bool {
        self.output(key, &used.unit.output).and_then(|output| used.path.get(&output)).as_ref() == Some(&used.value)
    }

    /// Whether a unit has been created, and no unfinished run has taken an object from it since.
    pub(crate) fn can_be_used(&self, key: &Key) -> bool {
        let is_whole = |record: &UnitRecord| {
            let is_deleting = record.current().any(|(_, it)| matches!(it.phase, Phase::Deleting { .. }));
            let unfinished = record.head.unfinished.as_ref();
            unfinished.is_none_or(|it| it.run != RunKind::Destroy && record.head.missing.is_empty() && !is_deleting)
        };
        self.record(key).is_some_and(|record| record.head.applied.is_some() && is_whole(record))
    }

    /// A unit, and those whose values it only hands on. With `formerly`, also those whose values it once did.
    pub(crate) fn givers<'a>(&'a self, key: &'a Key, formerly: bool) -> BTreeSet<&'a Key> {
        let (mut givers, mut stack) = (BTreeSet::new(), vec![key]);
        while let Some(key) = stack.pop() {
            if givers.insert(key)
                && let Some(record) = self.record(key).filter(|record| record.resources.is_empty())
            {
                stack.extend(record.upstream());
                stack.extend(record.head.handed_on.iter().filter(|_| formerly));
            }
        }
        givers
    }
}
