//! Tracks what is recorded for an instance: its state file, and the creates that a killed run may have left out of it.

use std::{collections::BTreeMap, sync::Arc};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use wirebay_library::{Map, Value};

use super::{lock::Attempt, state_file::outline};
use crate::{
    Log, Part,
    contract::tool::{Checkpoint, CheckpointSink, Site},
};

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct TofuRecord {
    /// The state file, where it is Wirebay's to keep.
    pub state: Option<Arc<str>>,
    /// A state file that the module's own backend did not take.
    pub unsaved: Option<String>,
    /// The creates that the state does not show yet, by address.
    pub pending: BTreeMap<String, PendingCreate>,
    /// The runs that may have left the module's own backend locked.
    pub attempts: Vec<Attempt>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct PendingCreate {
    pub resource_type: String,
    /// The id of the object that it replaces.
    pub replaces: Option<String>,
    pub created: bool,
    pub id: Option<String>,
}

pub(super) struct StateTracker {
    pub record: TofuRecord,
    /// The resources, as the state has them.
    pub parts: Vec<Part>,
    checkpoints: CheckpointSink,
    log: Log,
}

pub(super) type Shared = Arc<Mutex<StateTracker>>;

impl PendingCreate {
    fn doubt(&self) -> String {
        let what = if self.replaces.is_some() { "its replacement" } else { "it" };
        match (&self.id, self.created) {
            (Some(id), _) => format!("{what} may exist, with the id {id}: it was created, and the state was not saved"),
            (None, true) => format!("{what} may exist: it was created, and the state was not saved"),
            (None, false) => format!("{what} may exist: the run that was to create it was cut short"),
        }
    }
}

impl StateTracker {
    pub(super) fn open(site: &Site, Checkpoint { state, mut parts }: Checkpoint) -> Result<StateTracker, String> {
        let record: TofuRecord = match state {
            Value::Null => TofuRecord::default(),
            Value::Map(_) if let Ok(record) = serde_json::from_value(state.shown()) => record,
            _ => return Err("the module's recorded state cannot be read; `wirebay state check` tells more".into()),
        };
        parts.iter().flat_map(|part| part.results.values()).for_each(|value| site.log.conceal(value));
        let replaced = |name: &str| record.pending.get(name).is_some_and(|it| it.replaces.is_some());
        parts.retain_mut(|part| part.doubt.take().is_none() || replaced(&part.name));
        Ok(StateTracker { record, parts, checkpoints: site.checkpoints.clone(), log: site.log.clone() })
    }

    /// The resources, with the secrets in their addresses masked.
    pub(super) fn shown_parts(&self) -> Vec<Part> {
        self.parts.iter().map(|part| Part { name: shown(&self.log, &part.name), ..part.clone() }).collect()
    }

    /// Saves a checkpoint. The future ends once that is durable.
    pub(super) fn checkpoint(&self) -> impl Future<Output = Result<(), String>> + use<> {
        let mut parts = self.shown_parts();
        let places: BTreeMap<_, _> = parts.iter().enumerate().map(|(at, part)| (part.name.clone(), at)).collect();
        for (address, pending) in &self.record.pending {
            let (name, doubt) = (shown(&self.log, address), Some(pending.doubt()));
            match places.get(&name) {
                Some(at) => parts[*at].doubt = doubt,
                None => {
                    let results = pending.id.iter().map(|id| ("id".to_owned(), id.as_str().into())).collect();
                    parts.push(Part { name, part_type: pending.resource_type.clone(), results, doubt });
                }
            }
        }
        let state = serde_json::to_value(&self.record).expect("it has only text for keys").into();
        self.checkpoints.save(Checkpoint { state, parts })
    }

    /// Takes the state's resources, and drops the doubts that they settle.
    pub(super) fn list(&mut self, parts: Vec<Part>) {
        for part in &parts {
            let id = part.results.get("id").and_then(Value::as_str).unwrap_or_default();
            if self.record.pending.get(&part.name).is_some_and(|it| it.replaces.as_deref() != Some(id)) {
                self.record.pending.remove(&part.name);
            }
        }
        self.parts = parts;
    }

    /// Takes a state file. It does not mark every secret, so of a new resource only the id is listed for now.
    pub(super) fn store(&mut self, text: &str) {
        self.record.state = Some(text.into());
        // One that the module encrypts lists nothing.
        let Some(mut parts) = outline(text) else { return };
        let mut known: BTreeMap<_, _> = self.parts.drain(..).map(|part| (part.name, part.results)).collect();
        for part in &mut parts {
            let id = |results: &Map| results.get("id").map(Value::revealed);
            if let Some(results) = known.remove(&part.name).filter(|results| id(results) == id(&part.results)) {
                part.results = results;
            }
        }
        self.list(parts);
    }
}

/// An address as people may see it: a key of `for_each` can come from a secret.
pub(super) fn shown(log: &Log, address: &str) -> String {
    address.split_once('[').map_or_else(|| address.to_owned(), |(head, keys)| format!("{head}[{}", log.mask(keys)))
}
