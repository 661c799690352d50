//! What two sets of rows have in common. It reads no secret and skips damaged rows, so it works on any state.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::Value;

use super::Rows;
use crate::util::text::listed;

/// The ownership marks that projects record.
#[derive(Default)]
pub(super) struct Marks(HashMap<String, String>);

impl Marks {
    /// Adds a project's marks, and describes those that it shares with each project added before.
    pub(super) fn add(&mut self, project: &str, rows: &Rows) -> Vec<String> {
        let mut shared: BTreeMap<String, BTreeSet<&str>> = BTreeMap::new();
        for (id, json) in rows.iter().filter(|(id, _)| id.kind == "resource") {
            let record: Value = serde_json::from_str(json).unwrap_or_default();
            let Some(mark) = record["spec"]["mark"].as_str().filter(|mark| !mark.is_empty()) else { continue };
            let first = self.0.entry(mark.to_owned()).or_insert_with(|| project.to_owned());
            if first != project {
                shared.entry(first.clone()).or_default().insert(&id.key);
            }
        }
        let describe = |(other, units): (String, BTreeSet<&str>)| {
            let units = listed(&Vec::from_iter(units));
            format!("the project {other} already records the objects that {project} has for {units}")
        };
        shared.into_iter().map(describe).collect()
    }
}

/// What to tell someone who puts `new` in the place of `old`.
pub(super) fn replacement_notes(project: &str, old: &Rows, new: &Rows) -> Vec<String> {
    fn units(rows: &Rows) -> BTreeSet<&str> {
        rows.keys().filter(|id| matches!(id.kind.as_str(), "unit" | "resource")).map(|id| id.key.as_str()).collect()
    }
    let (before, after) = (units(old), units(new));
    let mut dropped: Vec<_> = before.difference(&after).map(|key| (*key).to_owned()).collect();
    let parts = old.keys().filter(|id| id.kind == "resource" && after.contains(&*id.key) && !new.contains_key(id));
    dropped.extend(parts.map(|id| format!("{} of {}", id.name.split_once(':').map_or(&*id.name, |it| it.1), id.key)));
    let mut notes = Vec::new();
    if !dropped.is_empty() {
        notes.push(format!("{project} no longer tracks {}. Their objects are left standing.", dropped.join(", ")));
    }
    if !before.is_empty() {
        notes.push(format!("Objects may have changed since the export: run `wirebay refresh {project}`."));
    }
    notes
}
