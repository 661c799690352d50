//! What a rollback tells its reviewer: its edits, and what it cannot bring back.

use std::collections::BTreeMap;

use wirebay_library::{Blueprint, Change, Instance, Library, Map, Value};

use super::instances::{Past, differing_args};
use crate::{
    ledger::Ledger,
    planner::{Answers, Declared},
    ports::project::InstanceEdit,
    util::text::listed,
};

const DATA_STAYS: &str = "Data is not brought back: a rollback restores only args and wires.";

/// By instance, each field that the edits write.
pub(super) fn changes(
    edits: &[InstanceEdit],
    blueprint: &Blueprint,
    library: &Library,
) -> BTreeMap<String, Vec<Change>> {
    let fields = |instance: Option<&Instance>| -> Map {
        let json = instance.map(|it| Value::from(serde_json::json!(library.typed(it)))).unwrap_or_default();
        let mut fields = json.as_map().cloned().unwrap_or_default();
        fields.retain(|name, value| {
            !matches!(name.as_str(), "id" | "name" | "position") && !value.as_map().is_some_and(Map::is_empty)
        });
        fields
    };
    let of_edit = |edit: &InstanceEdit| {
        let (id, after) = match edit {
            InstanceEdit::Add(after) => (&after.id, Some(after)),
            InstanceEdit::Change { after, .. } => (&after.id, Some(&**after)),
            InstanceEdit::Remove { id } => (id, None),
        };
        let (before, mut after) = (fields(blueprint.instances.get(id)), fields(after));
        // So that the last arg to go is named, and not the map as a whole.
        for (name, _) in before.iter().filter(|(_, value)| value.as_map().is_some()) {
            after.entry(name.clone()).or_insert_with(|| Map::default().into());
        }
        (id.clone(), Change::between(&before, &after))
    };
    edits.iter().map(of_edit).collect()
}

/// Where the units that the restored blueprint gives differ from those of then.
#[derive(Default)]
pub(super) struct Differences {
    secrets: Vec<String>,
    modules: Vec<String>,
    values: Vec<String>,
    destroyed: Vec<String>,
}

impl Differences {
    pub(super) fn of(past: &Past, declared: &Declared, ledger: &Ledger) -> Differences {
        let mut found = Differences::default();
        for (key, then) in past.instances.values().flat_map(|instance| &instance.units) {
            let Some((node, unit)) = declared.graph.nodes.get(key).and_then(|node| Some((node, node.unit()?))) else {
                found.modules.push(key.to_string());
                continue;
            };
            found.modules.extend((unit.definition.id != then.definition).then(|| key.to_string()));
            found.destroyed.extend((!ledger.is_deployed(key)).then(|| key.to_string()));
            found.values.extend(differing_args(then, unit).keys().map(|name| format!("the arg `{name}` of {key}")));
            found.values.extend((unit.wiring != then.wiring).then(|| format!("the wiring of {key}")));
            if let Ok(today) = declared.resolved(ledger, node, unit, &Answers::new()) {
                let changed =
                    today.secret_homes.keys().filter(|name| today.secrets.get(*name) != then.secrets.get(*name));
                found.secrets.extend(changed.map(|name| format!("`{name}` of {key}")));
            }
        }
        found
    }

    /// Whether anything that the units are made from comes from today's files, and not from state.
    pub(super) fn uses_checkout(&self) -> bool {
        !self.modules.is_empty() || !self.values.is_empty()
    }

    pub(super) fn notes(&self) -> impl Iterator<Item = String> {
        let notes = [
            (&self.secrets, "Secrets are not brought back. These have changed since, and stay as they are"),
            (&self.modules, "Modules and files are not brought back. Those of these units have changed since"),
            (&self.values, "The blueprint cannot be made to give these as they were then"),
            (&self.destroyed, "These have been destroyed since, and are created anew, without their data"),
        ];
        let notes = notes.into_iter().filter(|(items, _)| !items.is_empty());
        notes.map(|(items, text)| format!("{text}: {}.", listed(items))).chain([DATA_STAYS.to_owned()])
    }
}
