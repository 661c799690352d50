//! Upgrades recorded `server` values, so that none holds its cluster's token.
//!
//! Version 0.1.0 put all of the cluster's access into a server's `guest`. Its records hold that, and its definitions, which
//! a refresh evaluates again, still give it.

use wirebay_library::{Definition, Map, Value};

use super::{GUESTS, part};
use crate::{Object, Phase, UnitRecord, contract::upgrade::StateUpgrade, drivers::common::settings::map};

/// `None` if there is nothing to take out.
fn without_tokens(value: &Value, dropped: &mut Vec<Value>) -> Option<Value> {
    let changed = match value.exposed() {
        Value::Map(entries) => {
            let has = |map: &Map, names: &[&str]| names.iter().all(|name| map.contains_key(*name));
            let is_guest = matches!(entries.get("kind").and_then(Value::as_str), Some("qemu" | "lxc"))
                && has(entries, &["vmid", "machine"]);
            let is_access = |it: &Map| has(it, &["url", "tokenId", "token"]);
            let cluster = entries.get("cluster").filter(|it| is_guest && it.as_map().is_some_and(is_access));
            match cluster {
                Some(cluster) => {
                    dropped.push(part(cluster, "token"));
                    let mut guest = Map::clone(entries);
                    guest.insert("cluster".to_owned(), map([("url", part(cluster, "url"))]).into());
                    guest.into()
                }
                None => entries.keys().cloned().zip(children_without_tokens(value, dropped)?).collect(),
            }
        }
        Value::List(_) => children_without_tokens(value, dropped)?.into(),
        _ => return None,
    };
    Some(Value::secret_if(changed, value.is_secret()))
}

fn children_without_tokens(value: &Value, dropped: &mut Vec<Value>) -> Option<Vec<Value>> {
    let mut changed: Option<Vec<_>> = None;
    for (at, child) in value.children().enumerate() {
        if let Some(child) = without_tokens(child, dropped) {
            changed.get_or_insert_with(|| value.children().cloned().collect())[at] = child;
        }
    }
    changed
}

/// Leaves each guest among the values only its cluster's address. Returns the tokens that it took out.
fn drop_cluster_tokens(values: &mut Map) -> Vec<Value> {
    let mut dropped = Vec::new();
    for value in values.values_mut() {
        if let Some(changed) = without_tokens(value, &mut dropped) {
            *value = changed;
        }
    }
    dropped
}

fn makes_guests(definition: &Definition) -> bool {
    definition.resources().any(|(_, it)| GUESTS.contains(&it.resource_type.as_str()))
}

pub(super) struct DropClusterTokens;

impl StateUpgrade for DropClusterTokens {
    fn affects(&self, definition: &Definition) -> bool {
        // A unit that was wired to a guest may outlive it.
        makes_guests(definition) || definition.outputs.values().any(|it| it.entity == "proxmox.access")
    }

    fn upgrade_outputs(&self, definition: &Definition, outputs: &mut Map) {
        if makes_guests(definition) {
            drop_cluster_tokens(outputs);
        }
    }

    /// Removes cluster tokens from the `server` values among the recorded inputs and outputs.
    fn upgrade_record(&self, unit: &mut UnitRecord) -> bool {
        let head = &mut unit.head;
        let mut dropped = [&mut head.outputs, &mut head.show].map(drop_cluster_tokens).concat();
        for resolved in head.applied.iter_mut().chain(&mut head.attempted) {
            let tokens =
                [&mut resolved.args, &mut resolved.inputs, &mut resolved.wired].map(drop_cluster_tokens).concat();
            // A unit that is wired to the cluster itself still has its token.
            let is_held =
                |token: &Value| resolved.inputs.values().chain(resolved.wired.values()).any(|it| it.carries(token));
            resolved.credentials.retain(|it| !tokens.contains(&it.value) || is_held(&it.value));
            dropped.extend(tokens);
        }
        for record in unit.resources.values_mut().chain(head.gone.values_mut()) {
            let retired = record.spec.retirement.as_mut().and_then(|it| it.settings.as_mut());
            let (object, next) = match &mut record.phase {
                Phase::Standing { object, .. } => (Some(object), None),
                Phase::Updating { object, to } => (Some(object), Some(&mut to.settings)),
                Phase::Creating { partial: object } | Phase::Deleting { object } => (object.as_mut(), None),
            };
            let results = object.into_iter().flat_map(|Object { results, parts, .. }| {
                parts.iter_mut().map(|part| &mut part.results).chain([results])
            });
            let settings = [Some(&mut record.spec.settings), retired, next].into_iter().flatten();
            dropped.extend(settings.chain(results).flat_map(drop_cluster_tokens));
        }
        !dropped.is_empty()
    }
}
