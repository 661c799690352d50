//! How one ledger differs from the one that it was made from, as after `movedFrom`.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use wirebay_library::{Key, Map};
use wirebay_runner::UnitRecord;

use super::{Ledger, Row};

#[derive(Clone, Default)]
pub(crate) struct Difference {
    units: BTreeMap<Key, Option<Arc<UnitRecord>>>,
    generated: BTreeMap<Key, Option<Map>>,
}

fn changed<T: Clone>(
    before: &BTreeMap<Key, T>,
    after: &BTreeMap<Key, T>,
    is_same: impl Fn(&T, &T) -> bool,
) -> BTreeMap<Key, Option<T>> {
    let new = after.iter().filter(|(key, now)| !before.get(*key).is_some_and(|was| is_same(was, now)));
    let gone = before.keys().filter(|key| !after.contains_key(*key)).map(|key| (key.clone(), None));
    new.map(|(key, now)| (key.clone(), Some(now.clone()))).chain(gone).collect()
}

impl Difference {
    pub(crate) fn between(before: &Ledger, after: &Ledger) -> Difference {
        Difference {
            units: changed(&before.units, &after.units, Arc::ptr_eq),
            generated: changed(&before.generated, &after.generated, Map::eq),
        }
    }

    pub(crate) fn keys(&self) -> BTreeSet<Key> {
        self.units.keys().chain(self.generated.keys()).cloned().collect()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.units.is_empty() && self.generated.is_empty()
    }

    pub(crate) fn apply_to(self, ledger: &mut Ledger) {
        for (key, record) in self.units {
            if record.is_none() {
                ledger.set_recreation(&key, None);
            }
            ledger.replace(&key, record);
        }
        for (key, secrets) in self.generated {
            match secrets {
                Some(secrets) => ledger.generated.insert(key.clone(), secrets),
                None => ledger.generated.remove(&key),
            };
            ledger.dirty.insert(Row::Generated(key));
        }
    }
}
