//! An operation that has ended keeps no row for a unit that it skipped. It names the list of all its units by hash
//! instead, so that history grows with what changes, and not with the size of the project.

use std::collections::{BTreeMap, BTreeSet};

use wirebay_library::{Digest, Key};

use crate::{
    Error, ErrorCode,
    model::{Operation, Outcome, UnitRun},
    ports::state::{Batch, History, RowId, StateBackend},
};

pub(super) const KIND: &str = "units";

/// Fewer rows than this cost less than the second query that a list takes.
const FEWEST_SKIPPED: usize = 10;

fn skipped() -> UnitRun {
    UnitRun { outcome: Some(Outcome::Unchanged), ..UnitRun::default() }
}

/// Takes the skipped units out of the operations in `batch` and `earlier`, and adds their lists to `batch`.
pub(super) fn pack(batch: &mut Batch, earlier: &mut [History]) {
    let skipped = skipped();
    for operation in earlier.iter_mut().chain(&mut batch.history).filter_map(|it| it.operation.as_mut()) {
        operation.unit_list = None;
        if operation.units.values().filter(|run| **run == skipped).count() < FEWEST_SKIPPED {
            continue;
        }
        let list = serde_json::json!(Vec::from_iter(operation.units.keys())).to_string();
        let digest = Digest::of(&list).to_string();
        batch.deployments.insert(RowId { kind: KIND.to_owned(), key: digest.clone(), name: String::new() }, Some(list));
        operation.units.retain(|_, run| *run != skipped);
        operation.unit_list = Some(digest);
    }
}

/// Gives the operations their skipped units back.
pub(super) async fn unpack(state: &dyn StateBackend, project: &str, operations: &mut [Operation]) -> Result<(), Error> {
    let digests = BTreeSet::from_iter(operations.iter().filter_map(|it| it.unit_list.clone()));
    if digests.is_empty() {
        return Ok(());
    }
    let mut lists = BTreeMap::new();
    for (id, json) in state.deployment_rows(project, KIND, Some(&Vec::from_iter(digests))).await? {
        let keys: Vec<Key> = serde_json::from_str(&json).map_err(|cause| {
            Error::new(
                ErrorCode::Unavailable,
                format!("the history of {project} cannot be read at `{}`: {cause}", id.key),
            )
        })?;
        lists.insert(id.key, keys);
    }
    for operation in operations {
        for key in operation.unit_list.take().and_then(|digest| lists.get(&digest)).into_iter().flatten() {
            operation.units.entry(key.clone()).or_insert_with(skipped);
        }
    }
    Ok(())
}
