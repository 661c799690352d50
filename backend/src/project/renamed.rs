//! Instances that get a new id while an operation runs. The operation goes on under the keys that it was launched with, and
//! watchers see its units under today's.

use std::{collections::HashMap, sync::Arc};

use wirebay_library::{Graph, Key};

use crate::{
    ledger::{Ledger, Moves},
    model::Operation,
};

#[derive(Default)]
pub(super) struct RenamedUnits {
    current_keys: HashMap<Key, Key>,
    launch_keys: HashMap<Key, Key>,
    /// The operation's records under today's keys. `None` if no record has to move.
    pub ledger: Option<Arc<Ledger>>,
}

impl RenamedUnits {
    pub(super) fn new(graph: &Graph, ledger: &Ledger, running: &[&Operation]) -> RenamedUnits {
        let moves = Moves::of(graph, ledger);
        // A `movedFrom` moves nothing onto a key that has a unit of its own.
        let is_taken = |old: &Key, new: &Key| {
            running.iter().any(|it| it.units.contains_key(new)) || (ledger.is_deployed(old) && ledger.is_deployed(new))
        };
        let rename = |old: &Key| moves.target(old).filter(|new| !is_taken(old, new)).map(|new| (old.clone(), new));
        let current_keys: HashMap<_, _> = running.iter().flat_map(|it| it.units.keys()).filter_map(rename).collect();
        let launch_keys = current_keys.iter().map(|(old, new)| (new.clone(), old.clone())).collect();
        RenamedUnits { current_keys, launch_keys, ledger: moves.ledger(ledger).map(Arc::new) }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.current_keys.is_empty() && self.ledger.is_none()
    }

    pub(super) fn current_key<'a>(&'a self, launch_key: &'a Key) -> &'a Key {
        self.current_keys.get(launch_key).unwrap_or(launch_key)
    }

    pub(super) fn launch_key<'a>(&'a self, current_key: &'a Key) -> &'a Key {
        self.launch_keys.get(current_key).unwrap_or(current_key)
    }
}
