//! Keeps a cluster's token off the wire of a `server`.
//!
//! Version 0.1.0 put all of the cluster's access into a server's `guest`. Its records hold that, and its definitions, which
//! a refresh evaluates again, still give it.

use wirebay_library::{Map, Value};

use super::part;
use crate::{Phase, UnitRecord, providers::settings::map};

/// `None` if there is nothing to take out.
fn without_tokens(value: &Value, dropped: &mut Vec<Value>) -> Option<Value> {
    let changed = match value.exposed() {
        Value::Map(entries) => {
            let is_guest = ["kind", "vmid", "machine", "cluster"].iter().all(|name| entries.contains_key(*name));
            let cluster =
                entries.get("cluster").filter(|it| is_guest && it.as_map().is_some_and(|it| it.contains_key("token")));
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
pub(crate) fn drop_cluster_tokens(values: &mut Map) -> Vec<Value> {
    let mut dropped = Vec::new();
    for value in values.values_mut() {
        if let Some(changed) = without_tokens(value, &mut dropped) {
            *value = changed;
        }
    }
    dropped
}

impl UnitRecord {
    /// Takes out each cluster token that came or goes on a server's wire. Returns whether there was one.
    pub fn drop_cluster_tokens(&mut self) -> bool {
        let head = &mut self.head;
        let mut dropped = [&mut head.outputs, &mut head.show].map(drop_cluster_tokens).concat();
        for basis in head.applied.iter_mut().chain(&mut head.attempted) {
            let tokens = [&mut basis.args, &mut basis.inputs, &mut basis.wired].map(drop_cluster_tokens).concat();
            // A unit that is wired to the cluster itself still has its token.
            let is_held = |token: &Value| basis.inputs.values().chain(basis.wired.values()).any(|it| it.carries(token));
            basis.credentials.retain(|it| !tokens.contains(&it.value) || is_held(&it.value));
            dropped.extend(tokens);
        }
        for record in self.resources.values_mut().chain(head.gone.values_mut()) {
            let retired = record.spec.retirement.as_mut().and_then(|it| it.settings.as_mut());
            let next = if let Phase::Updating { to, .. } = &mut record.phase { Some(&mut to.settings) } else { None };
            dropped.extend(
                [Some(&mut record.spec.settings), retired, next].into_iter().flatten().flat_map(drop_cluster_tokens),
            );
        }
        !dropped.is_empty()
    }
}
