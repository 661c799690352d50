//! What `show -json` prints of a plan and of a state, in Wirebay's terms.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::Value as Json;
use wirebay_library::{Change, Map, ReplaceOrder, Segment, Value, ValuePath};

use crate::{Action, Part, ResourceStep, drivers::programs::shared::items};

/// The names that [`Module::secret_derived`](super::module::Module::tainted) gives.
pub(super) type SecretDerived = BTreeSet<String>;

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Plan {
    resource_changes: Vec<ResourceChange>,
    resource_drift: Vec<ResourceChange>,
    output_changes: serde_json::Map<String, Json>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct ResourceChange {
    pub address: String,
    #[serde(rename = "type")]
    pub resource_type: String,
    previous_address: Option<String>,
    mode: String,
    deposed: Option<String>,
    action_reason: String,
    change: Difference,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Difference {
    actions: Vec<String>,
    before: Json,
    after: Json,
    after_unknown: Json,
    before_sensitive: Json,
    after_sensitive: Json,
    replace_paths: Vec<Vec<Json>>,
    importing: Option<Json>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct State {
    values: Json,
}

impl Plan {
    /// Data sources are left out.
    pub(super) fn changes(&self) -> impl Iterator<Item = &ResourceChange> {
        self.resource_changes.iter().filter(|it| it.mode == "managed")
    }

    pub(super) fn drifted(&self) -> bool {
        self.resource_drift.iter().any(|it| it.mode == "managed" && it.change.before != it.change.after)
    }

    /// The addresses that the state had before anything was read.
    pub(super) fn recorded(&self) -> BTreeSet<&str> {
        let there = self.changes().chain(&self.resource_drift).filter(|it| !it.change.before.is_null());
        there.flat_map(|it| it.previous_address.as_deref().into_iter().chain([it.address.as_str()])).collect()
    }

    pub(super) fn outputs(&self, secret_derived: &SecretDerived) -> Map {
        let staying = self.output_changes.iter().filter(|(_, change)| change["actions"][0] != "delete");
        let output = |(name, it): (&String, &Json)| {
            let value = marked(&it["after"], &it["after_sensitive"], &it["after_unknown"]);
            (name.clone(), hidden(value, secret_derived.contains(&format!("output.{name}"))))
        };
        staying.map(output).collect()
    }
}

impl ResourceChange {
    pub(super) fn does(&self, action: &str) -> bool {
        self.change.actions.iter().any(|it| it == action)
    }

    pub(super) fn imports(&self) -> bool {
        self.change.importing.is_some()
    }

    /// How many calls its provider gets.
    pub(super) fn writes(&self) -> usize {
        ["create", "update", "delete"].into_iter().filter(|action| self.does(action)).count()
    }

    /// The id of the object that is there now: empty if it has none, and `None` if there is no object.
    pub(super) fn old_id(&self) -> Option<String> {
        self.change.before.as_object().map(|_| self.change.before["id"].as_str().unwrap_or_default().to_owned())
    }

    /// Its attributes before and after.
    pub(super) fn sides(&self, secret_derived: &SecretDerived) -> [Map; 2] {
        let it = &self.change;
        [
            marked(&it.before, &it.before_sensitive, &Json::Null),
            marked(&it.after, &it.after_sensitive, &it.after_unknown),
        ]
        .map(|side| attributes(&side, &self.address, secret_derived))
    }

    pub(super) fn step(&self, [before, after]: &[Map; 2]) -> Option<ResourceStep> {
        let actions: Vec<_> = self.change.actions.iter().map(String::as_str).collect();
        let moved_from = self.previous_address.as_ref().filter(|it| **it != self.address);
        let (action, order) = match actions[..] {
            ["no-op"] if self.imports() => (Action::Adopt, None),
            ["no-op"] if moved_from.is_some() => (Action::Move, None),
            [] | ["no-op" | "read"] => return None,
            ["create"] => (Action::Create, None),
            ["update"] => (Action::Update, None),
            // What a later version may add counts as a loss, so that protection holds.
            [_] => (Action::Destroy, None),
            ["create", ..] => (Action::Replace, Some(ReplaceOrder::CreateFirst)),
            _ => (Action::Replace, Some(ReplaceOrder::DeleteFirst)),
        };
        let mut notes = Vec::from_iter(moved_from.map(|it| format!("it was {it}")));
        notes.extend(self.change.replace_paths.iter().map(|it| format!("`{}` cannot change in place", path(it))));
        notes.extend(match self.action_reason.as_str() {
            "replace_because_tainted" => Some("it is tainted: its creation did not finish".to_owned()),
            "replace_by_triggers" => Some("something in its `replace_triggered_by` changes".to_owned()),
            _ => None,
        });
        let retained = self.does("forget");
        let mut changes = Change::between(before, after);
        changes.retain(|_| !(retained && action == Action::Destroy));
        let step = ResourceStep::new(&name(&self.address, self.deposed.as_deref()), &self.resource_type, action);
        Some(ResourceStep { changes, notes, order, retained, adopted: self.imports(), ..step })
    }
}

impl State {
    pub(super) fn parts(&self, secret_derived: &SecretDerived) -> Vec<Part> {
        let (mut modules, mut parts) = (vec![&self.values["root_module"]], Vec::new());
        while let Some(module) = modules.pop() {
            modules.extend(items(&module["child_modules"]).iter().rev());
            for resource in items(&module["resources"]).iter().filter(|it| it["mode"] == "managed") {
                let address = resource["address"].as_str().unwrap_or_default();
                let values = marked(&resource["values"], &resource["sensitive_values"], &Json::Null);
                parts.push(Part {
                    name: name(address, resource["deposed_key"].as_str()),
                    part_type: resource["type"].as_str().unwrap_or_default().to_owned(),
                    results: attributes(&values, address, secret_derived),
                    doubt: None,
                });
            }
        }
        parts
    }

    pub(super) fn outputs(&self, secret_derived: &SecretDerived) -> Map {
        let output = |(name, it): (&String, &Json)| {
            let secret = it["sensitive"] == true || secret_derived.contains(&format!("output.{name}"));
            (name.clone(), hidden(it["value"].clone().into(), secret))
        };
        self.values["outputs"].as_object().into_iter().flatten().map(output).collect()
    }
}

fn name(address: &str, deposed: Option<&str>) -> String {
    deposed.map_or_else(|| address.to_owned(), |key| format!("{address} (deposed {key})"))
}

fn path(steps: &[Json]) -> ValuePath {
    ValuePath::default().then(steps.iter().map(|step| match step.as_u64() {
        Some(index) => Segment::Index(index as usize),
        None => Segment::Field(step.as_str().unwrap_or_default().to_owned()),
    }))
}

fn attributes(object: &Value, address: &str, secret_derived: &SecretDerived) -> Map {
    let resource = address.split('[').next().unwrap_or(address);
    let call = resource.strip_prefix("module.").and_then(|rest| rest.split('.').next());
    let in_tainted_call = call.is_some_and(|call| secret_derived.contains(&format!("module.{call}")));
    let attribute = |(name, value): (&String, &Value)| {
        let value = if in_tainted_call { texts_hidden(value, address) } else { value.clone() };
        (name.clone(), hidden(value, object.is_secret() || secret_derived.contains(&format!("{resource}.{name}"))))
    };
    object.as_map().into_iter().flatten().map(attribute).collect()
}

/// A child module's code is not read, so any text may come from the secret that it was given. What the address shows
/// anyway stays clear, or the address would be masked.
fn texts_hidden(value: &Value, address: &str) -> Value {
    match value {
        Value::String(text) => value.clone().secret_if(!address.contains(&**text)),
        Value::List(list) => list.iter().map(|it| texts_hidden(it, address)).collect(),
        Value::Map(map) => map.iter().map(|(name, it)| (name.clone(), texts_hidden(it, address))).collect(),
        _ => value.clone(),
    }
}

fn hidden(value: Value, secret: bool) -> Value {
    let secret = secret && !value.is_null();
    value.secret_if(secret)
}

/// `sensitive` and `unknown` have the value's shape, with `true` where they hold. An unknown is absent from the value.
fn marked(value: &Json, sensitive: &Json, unknown: &Json) -> Value {
    let plain = match value {
        _ if *unknown == true => Value::Unknown,
        Json::Array(list) => list.iter().enumerate().map(|(at, it)| marked(it, &sensitive[at], &unknown[at])).collect(),
        Json::Object(map) => {
            let absent = unknown.as_object().into_iter().flatten().filter(|(name, _)| !map.contains_key(*name));
            let names = map.keys().chain(absent.map(|(name, _)| name));
            names.map(|name| (name.clone(), marked(&value[name], &sensitive[name], &unknown[name]))).collect()
        }
        plain => plain.clone().into(),
    };
    hidden(plain, *sensitive == true)
}
