//! What a unit was last made from, with today's secrets: its own, and those of the connections upstream.
//!
//! Only declared secrets are swapped. A secret on a wire may also hold an address or an id, and those must stay as they were.

mod encoded;

use std::collections::{HashMap, HashSet};

use wirebay_library::{Key, Map, Source, Value};
use wirebay_runner::{Credential, Recipe, ResolvedInputs, RotatedInputs, UnitRecord};

use super::Run;
use crate::{
    ledger::Ledger,
    planner::{received, resolve},
};

/// The units whose secrets reached `resolved` over a wire.
fn secret_sources(resolved: &ResolvedInputs) -> Vec<Key> {
    let wires = received(resolved).into_iter().filter(|(_, _, value)| value.has_secret());
    wires.flat_map(|(_, source, _)| source.keys()).cloned().collect()
}

/// The declared secrets upstream that are on the wires of `resolved`.
pub(super) fn credentials(ledger: &Ledger, resolved: &ResolvedInputs) -> Vec<Credential> {
    let mut credentials = Vec::new();
    for (_, source, value) in received(resolved).into_iter().filter(|(_, _, value)| value.has_secret()) {
        for (key, upstream) in source.keys().into_iter().filter_map(|key| Some((key, applied(ledger, key)?))) {
            let own = upstream.secrets.iter().filter(|(name, _)| upstream.secret_homes.contains_key(*name));
            let own =
                own.map(|(name, value)| Credential { key: key.clone(), name: name.clone(), value: value.clone() });
            for credential in own.chain(upstream.credentials.iter().cloned()) {
                if encoded::carries(value, &credential.value) && !credentials.contains(&credential) {
                    credentials.push(credential);
                }
            }
        }
    }
    credentials
}

fn applied<'a>(ledger: &'a Ledger, key: &Key) -> Option<&'a ResolvedInputs> {
    ledger.record(key)?.head.applied.as_ref()
}

impl Run {
    /// The unit's applied and attempted inputs with today's secrets, where those differ from the recorded ones.
    pub(super) fn rotated_inputs(&self, record: &UnitRecord) -> Vec<RotatedInputs> {
        let has_secret = |resolved: &&ResolvedInputs| {
            [&resolved.secrets, &resolved.inputs, &resolved.wired]
                .into_iter()
                .flat_map(Map::values)
                .any(Value::has_secret)
        };
        let recorded_inputs: Vec<_> =
            record.head.attempted.iter().chain(&record.head.applied).filter(has_secret).collect();
        if recorded_inputs.is_empty() || (record.resources.is_empty() && record.head.gone.is_empty()) {
            return Vec::new();
        }
        let ledger = &self.writer.pending().ledger;
        let outputs = &mut *self.rotated.lock();
        self.rotated_outputs(
            ledger,
            recorded_inputs.iter().flat_map(|resolved| secret_sources(resolved)).collect(),
            outputs,
        );
        let rotate = |resolved: &ResolvedInputs| {
            let today = self.recipe_today(ledger, resolved, outputs)?;
            let own = resolved.secrets.values().cloned().zip(today.resolved.secrets.values().cloned());
            let swaps = own.filter(|(old, new)| old != new).chain(self.swaps(ledger, resolved)).collect();
            Some(RotatedInputs { recorded: Recipe { resolved: resolved.clone(), ..today.clone() }, today, swaps })
        };
        recorded_inputs.into_iter().filter_map(rotate).collect()
    }

    /// Works out the outputs of `stack` and of all upstream that hands them secrets, farthest first.
    fn rotated_outputs(&self, ledger: &Ledger, mut stack: Vec<Key>, outputs: &mut HashMap<Key, [Map; 2]>) {
        let mut opened = HashSet::new();
        while let Some(key) = stack.pop() {
            let Some(record) = ledger.record(&key).filter(|_| !outputs.contains_key(&key)) else { continue };
            let Some(resolved) = &record.head.applied else { continue };
            if opened.insert(key.clone()) {
                stack.push(key);
                stack.extend(secret_sources(resolved).into_iter().filter(|source| !opened.contains(source)));
                continue;
            }
            let recipe = self.recipe_today(ledger, resolved, outputs).filter(|_| record.head.attempted.is_none());
            let today = recipe.and_then(|recipe| self.owner_scope.outputs(&recipe, record));
            outputs.insert(key, [record.head.outputs.clone(), today.unwrap_or_else(|| record.head.outputs.clone())]);
        }
    }

    /// The secret's current value if it is set, or else the one that the unit was last updated with.
    fn secret_today(&self, resolved: &ResolvedInputs, name: &str) -> Option<Value> {
        let set = resolved.secret_homes.get(name).and_then(|home| self.declared.secret_at(home));
        set.or_else(|| resolved.secrets.get(name).cloned())
    }

    /// One of the outputs of `source`, with today's secrets in place of those that it was made with.
    pub(super) fn with_todays_secrets(&self, ledger: &Ledger, source: &Key, output: &Value) -> Value {
        let Some(resolved) = applied(ledger, source).filter(|_| output.has_secret()) else { return output.clone() };
        let own =
            resolved.secrets.iter().filter_map(|(name, old)| Some((old.clone(), self.secret_today(resolved, name)?)));
        let swaps: Vec<_> = own.filter(|(old, new)| old != new).chain(self.swaps(ledger, resolved)).collect();
        encoded::swapped(output, &Value::Null, &swaps)
    }

    /// Each credential from upstream that has changed, with today's.
    fn swaps(&self, ledger: &Ledger, recorded: &ResolvedInputs) -> Vec<(Value, Value)> {
        let today = |it: &Credential| Some((it.value.clone(), self.secret_today(applied(ledger, &it.key)?, &it.name)?));
        recorded.credentials.iter().filter_map(today).filter(|(old, new)| old != new).collect()
    }

    /// `None` if today's secrets are the recorded ones.
    fn recipe_today(
        &self,
        ledger: &Ledger,
        recorded: &ResolvedInputs,
        outputs: &HashMap<Key, [Map; 2]>,
    ) -> Option<Recipe> {
        let swaps = self.swaps(ledger, recorded);
        // If the upstream output is still what the wire delivered, it is re-evaluated with today's secrets. Otherwise the
        // credential is swapped inside the old value.
        let on_wire = |source: &Source, brought: &Value| {
            let given = |at: usize| resolve(source, &|key, name| outputs.get(key)?[at].get(name).cloned()).ok();
            match given(1) {
                Some(today) if today != *brought && given(0).as_ref() == Some(brought) => today,
                today => encoded::swapped(brought, &today.unwrap_or_default(), &swaps),
            }
        };
        let wired = |field: String, source| on_wire(source, recorded.wired.get(&field).unwrap_or(&Value::Null));
        let mut resolved = recorded.clone();
        for (name, source) in &recorded.wiring.inputs {
            resolved
                .inputs
                .entry(name.clone())
                .and_modify(|value| *value = value.with_secrets_of(&on_wire(source, value)));
        }
        let mut args = Value::from(resolved.args);
        for (path, source) in &recorded.wiring.args {
            if let Some(value) = path.get(&args) {
                path.set(&mut args, value.with_secrets_of(&wired(format!("args.{path}"), source)));
            }
        }
        resolved.args = args.as_map().cloned().unwrap_or_default();
        for (name, value) in &mut resolved.secrets {
            let today = match recorded.wiring.secrets.get(name) {
                Some(source) => wired(format!("secrets.{name}"), source),
                None => self.secret_today(recorded, name).unwrap_or_default(),
            };
            *value = value.with_secrets_of(&today);
        }
        let definition = ledger.definition(&resolved.definition)?.clone();
        (resolved != *recorded).then_some(Recipe { definition, resolved })
    }
}
