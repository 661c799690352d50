//! Instances as they were when an edit took them out of the blueprint, so that they can be put back.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use wirebay_library::{Instance, Key};

use super::{Ledger, Row};
use crate::backends::project::Hunk;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Removal {
    pub instance: Instance,
    /// Those that had a wire from it, with that wire.
    pub users: Vec<Instance>,
    /// Its lines in the file.
    pub hunks: Vec<Hunk>,
}

impl Ledger {
    pub(crate) fn removals(&self) -> impl Iterator<Item = (&Key, &Arc<Removal>)> {
        self.removals.iter()
    }

    pub(crate) fn keep_removal(&mut self, id: Key, removal: Arc<Removal>) {
        self.removals.insert(id.clone(), removal);
        self.dirty.insert(Row::Removal(id));
    }
}
