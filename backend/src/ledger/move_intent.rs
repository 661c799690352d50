//! The durable intent of a move or a rename: one row in the source project's state.
//!
//! It is written before the first change and removed with the last. While it exists, no project that it names can be leased
//! except to finish it, so every step may be done again from the source's records.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use wirebay_library::{Key, Wiring};

use super::deployments::instance_id;
use crate::{
    Error, ErrorCode,
    model::ShareGrant,
    ports::state::{RowId, StateBackend},
};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct MoveIntent {
    pub from: String,
    pub to: String,
    /// Empty for a rename.
    pub ids: BTreeSet<String>,
    /// The other projects that change. One that is extended comes before those that extend it.
    pub followers: Vec<String>,
    /// The caller's name, for the audit log.
    pub by: String,
    /// The source's blueprint. Between their removal there and their arrival, the instances are written nowhere else.
    pub text: Option<String>,
    pub shared: Vec<ShareGrant>,
    pub unshared: Vec<ShareGrant>,
    /// The ids by which other projects know the units that move.
    pub unit_ids: BTreeSet<String>,
    /// Each unit with a wire that starts or stops crossing, by the project that it ends up in.
    pub rewired: BTreeMap<String, BTreeMap<Key, Rewired>>,
    /// How far down the cards go, to stay clear of the target's.
    pub shift: f64,
}

/// What a unit's record says of its wires after the move.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Rewired {
    pub before: Wiring,
    pub after: Wiring,
    /// See [`wirebay_runner::Sharing::seen`].
    pub seen: BTreeMap<String, Timestamp>,
}

impl MoveIntent {
    pub(super) const KIND: &str = "move";

    pub(crate) fn row() -> RowId {
        RowId { kind: MoveIntent::KIND.to_owned(), key: String::new(), name: String::new() }
    }

    /// The moves that have begun and not ended.
    pub(crate) async fn pending(state: &dyn StateBackend) -> Result<Vec<MoveIntent>, Error> {
        let (row, mut pending) = (MoveIntent::row(), Vec::new());
        for project in state.projects_with(&row).await? {
            let Some(json) = state.load(&project).await?.rows.remove(&row) else { continue };
            let damaged = |cause| Error::new(ErrorCode::Unavailable, format!("an unfinished move is damaged: {cause}"));
            pending.push(serde_json::from_str(&json).map_err(damaged)?);
        }
        Ok(pending)
    }

    /// Fails if the project is half moved. The answer holds for as long as the caller has the project's lease.
    pub(crate) async fn require_none(state: &dyn StateBackend, project: &str) -> Result<(), Error> {
        if MoveIntent::pending(state).await?.iter().any(|intent| intent.projects().contains(project)) {
            let message = format!("{project} is part of an unfinished move; `wirebay status {project}` finishes it");
            return Err(Error::new(ErrorCode::Busy, message));
        }
        Ok(())
    }

    pub(crate) fn is_rename(&self) -> bool {
        self.ids.is_empty()
    }

    /// Sorted, which is the order in which their leases are taken.
    pub(crate) fn projects(&self) -> BTreeSet<&str> {
        [&self.from, &self.to].into_iter().chain(&self.followers).map(String::as_str).collect()
    }

    /// Whether the source's instance `key`, at any level, goes.
    pub(crate) fn takes(&self, key: &str) -> bool {
        self.is_rename() || self.ids.contains(instance_id(key))
    }

    /// The project that the instance `key` of `project` ends up in.
    pub(crate) fn home<'a>(&'a self, project: &'a str, key: &str) -> &'a str {
        if project == self.from && self.takes(key) { &self.to } else { project }
    }
}
