//! Which projects a project's instances have moved from. A checkout from before the move still declares them there, and
//! would create their objects again.
//!
//! The rows are the target's, since a rename leaves the source no state.

use std::collections::{BTreeMap, BTreeSet};

use crate::ports::state::RowId;

pub(super) const KIND: &str = "origin";

/// It lists the ids of the instances that were once in `project`.
pub(crate) fn row(project: &str) -> RowId {
    RowId { kind: KIND.to_owned(), key: project.to_owned(), name: String::new() }
}

fn ids_in(rows: &BTreeMap<RowId, String>, row: &RowId) -> BTreeSet<String> {
    rows.get(row).and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
}

/// The ids of the instances that have a unit's row.
pub(crate) fn recorded_ids(rows: &BTreeMap<RowId, String>) -> BTreeSet<&str> {
    rows.keys().filter(|row| row.kind == "unit").map(|row| super::deployments::instance_id(&row.key)).collect()
}

/// The instances that have come from `project`, and are still recorded.
pub(crate) fn arrived_from(project: &str, rows: &BTreeMap<RowId, String>) -> BTreeSet<String> {
    let recorded = recorded_ids(rows);
    ids_in(rows, &row(project)).into_iter().filter(|id| recorded.contains(id.as_str())).collect()
}

/// The target's rows once `moved` have come from the project `from`. They bring their earlier origins along.
pub(crate) fn after_move(
    from: &str,
    moved: &BTreeSet<String>,
    [source, target]: [&BTreeMap<RowId, String>; 2],
) -> BTreeMap<RowId, Option<String>> {
    let earlier = source.keys().filter(|row| row.kind == KIND).map(|row| (row.clone(), &ids_in(source, row) & moved));
    let merged = |(row, ids): (RowId, BTreeSet<String>)| {
        let all = &ids_in(target, &row) | &ids;
        (row, Some(serde_json::json!(all).to_string()))
    };
    earlier.chain([(row(from), moved.clone())]).filter(|(_, ids)| !ids.is_empty()).map(merged).collect()
}
