//! The differences between two values, attribute by attribute.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Map, Segment, Value, ValuePath};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Change {
    #[schema(value_type = String)]
    pub path: ValuePath,
    pub before: Value,
    pub after: Value,
}

impl Change {
    pub fn of(attribute: &str, before: impl Into<Value>, after: impl Into<Value>) -> Change {
        Change { path: ValuePath::default().field(attribute), before: before.into(), after: after.into() }
    }

    /// Every leaf that differs, or may differ because it is unknown. An absent attribute is null, and a secret is a leaf.
    pub fn between(before: &Map, after: &Map) -> Vec<Change> {
        let mut changes = Vec::new();
        compare_maps(&ValuePath::default(), before, after, &mut changes);
        changes
    }

    /// Whether the change is to the top-level attribute `name`, or to something inside it.
    pub fn touches(&self, name: &str) -> bool {
        matches!(self.path.segments().first(), Some(Segment::Field(first)) if first == name)
    }
}

fn compare_maps(path: &ValuePath, before: &Map, after: &Map, changes: &mut Vec<Change>) {
    for name in after.keys().chain(before.keys().filter(|name| !after.contains_key(*name))) {
        let [before, after] = [before, after].map(|map| map.get(name).unwrap_or(&Value::Null));
        compare(&|| path.field(name), before, after, changes);
    }
}

fn compare(path: &dyn Fn() -> ValuePath, before: &Value, after: &Value, changes: &mut Vec<Change>) {
    if before == after && !after.has_unknown() {
        return;
    }
    let found = changes.len();
    match (before, after) {
        (Value::Map(before), Value::Map(after)) => compare_maps(&path(), before, after, changes),
        (Value::Null, Value::Map(after)) => compare_maps(&path(), &Map::default(), after, changes),
        (Value::List(before), Value::List(after)) if before.len() == after.len() => {
            let path = path();
            for (index, (before, after)) in before.iter().zip(after.iter()).enumerate() {
                compare(&|| path.then([Segment::Index(index)]), before, after, changes);
            }
        }
        _ => {}
    }
    if changes.len() == found {
        // What becomes a secret, or stops being one, may be the very same text: neither side shows.
        let hidden = before.has_secret() != after.has_secret() && !before.is_null() && !after.is_null();
        let [before, after] = [before, after].map(|value| value.clone().secret_if(hidden));
        changes.push(Change { path: path(), before, after });
    }
}
