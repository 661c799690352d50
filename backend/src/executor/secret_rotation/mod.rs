//! What a unit was last made from, with today's secrets: its own, and those of the connections upstream.
//!
//! Only declared secrets are swapped. A secret on a wire may also hold an address or an id, and those must stay as they were.

mod encoded;

use std::collections::{HashMap, HashSet};

use wirebay_library::{Key, Map, Source, Value};
use wirebay_runner::{BUILT_IN, Credential, OwnerScope, Recipe, ResolvedInputs, RotatedInputs, UnitRecord};

use super::Run;
use crate::{
    ledger::Ledger,
    planner::{Declared, Shared, received, resolve},
};

/// The units whose secrets reached `resolved` over a wire.
fn secret_sources(resolved: &ResolvedInputs) -> Vec<Key> {
    let wires = received(resolved).into_iter().filter(|(_, _, value)| value.has_secret());
    wires.flat_map(|(_, source, _)| source.keys()).cloned().collect()
}

/// The declared secrets upstream that are on the wires of `resolved`.
pub(super) fn credentials(ledger: &Ledger, shared: &Shared, resolved: &ResolvedInputs) -> Vec<Credential> {
    let mut credentials = Vec::new();
    for (_, source, value) in received(resolved).into_iter().filter(|(_, _, value)| value.has_secret()) {
        let own = source.keys().into_iter().flat_map(|key| credentials_of(ledger, key));
        let others = shared.behind(source).into_iter().flat_map(|it| &it.credentials).map(|(it, _)| it.clone());
        for credential in own.chain(others) {
            if encoded::carries(value, &credential.value) && !credentials.contains(&credential) {
                credentials.push(credential);
            }
        }
    }
    credentials
}

/// A unit's declared secrets, and those that its wires brought.
fn credentials_of(ledger: &Ledger, key: &Key) -> Vec<Credential> {
    let Some(resolved) = applied(ledger, key) else { return Vec::new() };
    let own = resolved.secrets.iter().filter(|(name, _)| resolved.secret_homes.contains_key(*name));
    let own = own.map(|(name, value)| Credential {
        shared: false,
        key: key.clone(),
        name: name.clone(),
        value: value.clone(),
    });
    own.chain(resolved.credentials.iter().cloned()).collect()
}

/// The credentials inside an output of a provider's unit, as another project records them, each with today's value.
pub(super) fn shared_credentials(
    provider: &Declared,
    ledger: &Ledger,
    key: &Key,
    output: &Value,
) -> Vec<(Credential, Value)> {
    let carried = credentials_of(ledger, key).into_iter().filter(|it| encoded::carries(output, &it.value));
    let with_today = |it: Credential| {
        let today = credential_today(provider, ledger, &it).filter(|today| !today.has_unknown());
        let today = today.unwrap_or_else(|| it.value.clone());
        let key = if it.shared { it.key } else { ledger.record(&it.key)?.head.sharing.id.as_str().into() };
        Some((Credential { shared: true, key, name: it.name, value: it.value }, today))
    };
    carried.filter_map(with_today).collect()
}

/// The secret's current value if it is set, or else the one that the unit was last updated with.
fn secret_today(declared: &Declared, resolved: &ResolvedInputs, name: &str) -> Option<Value> {
    let set = resolved.secret_homes.get(name).and_then(|home| declared.secret_at(home));
    set.or_else(|| resolved.secrets.get(name).cloned())
}

/// Another project's is known only while an output that holds it is shared.
fn credential_today(declared: &Declared, ledger: &Ledger, credential: &Credential) -> Option<Value> {
    let Credential { shared, key, name, .. } = credential;
    if !shared {
        return secret_today(declared, applied(ledger, key)?, name);
    }
    let mut offered = declared.shared.values.values().flat_map(|it| &it.credentials);
    offered.find(|(it, _)| it.key == *key && it.name == *name).map(|(_, today)| today.clone())
}

fn applied<'a>(ledger: &'a Ledger, key: &Key) -> Option<&'a ResolvedInputs> {
    ledger.record(key)?.head.applied.as_ref()
}

/// Finds today's values of a project's recorded secrets.
pub(super) struct TodaysSecrets<'a> {
    pub declared: &'a Declared,
    pub owner_scope: &'a OwnerScope,
}

impl Run {
    pub(super) fn todays_secrets(&self) -> TodaysSecrets<'_> {
        TodaysSecrets { declared: &self.declared, owner_scope: &self.owner_scope }
    }

    /// Empty for a unit that has no object to read or delete.
    pub(super) fn rotated_inputs(&self, record: &UnitRecord) -> Vec<RotatedInputs> {
        if record.resources.is_empty() && record.head.gone.is_empty() {
            return Vec::new();
        }
        let ledger = &self.writer.pending().ledger;
        self.todays_secrets().rotated_inputs(ledger, record, &mut self.rotated.lock())
    }
}

impl TodaysSecrets<'_> {
    /// The unit's applied and attempted inputs with today's secrets, where those differ from the recorded ones.
    /// `outputs` caches those of the units upstream.
    pub(super) fn rotated_inputs(
        &self,
        ledger: &Ledger,
        record: &UnitRecord,
        outputs: &mut HashMap<Key, [Map; 2]>,
    ) -> Vec<RotatedInputs> {
        let has_secret = |resolved: &&ResolvedInputs| {
            [&resolved.secrets, &resolved.inputs, &resolved.wired]
                .into_iter()
                .flat_map(Map::values)
                .any(Value::has_secret)
        };
        let recorded_inputs: Vec<_> =
            record.head.attempted.iter().chain(&record.head.applied).filter(has_secret).collect();
        if recorded_inputs.is_empty() {
            return Vec::new();
        }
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
            let today = recipe.and_then(|recipe| self.owner_scope.outputs(&BUILT_IN, &recipe, record));
            outputs.insert(key, [record.head.outputs.clone(), today.unwrap_or_else(|| record.head.outputs.clone())]);
        }
    }

    /// A value from a single wire, with today's secrets in place of those that it was made with.
    pub(super) fn wire_with_todays_secrets(&self, ledger: &Ledger, source: &Source, value: &Value) -> Value {
        if let Source::Output { key, .. } = source {
            return self.with_todays_secrets(ledger, key, value);
        }
        let credentials = self.declared.shared.behind(source).into_iter().flat_map(|it| &it.credentials);
        let swaps = credentials.map(|(old, new)| (old.value.clone(), new.clone())).filter(|(old, new)| old != new);
        encoded::swapped(value, &Value::Null, &swaps.collect::<Vec<_>>())
    }

    /// One of the outputs of `source`, with today's secrets in place of those that it was made with.
    pub(super) fn with_todays_secrets(&self, ledger: &Ledger, source: &Key, output: &Value) -> Value {
        let Some(resolved) = applied(ledger, source).filter(|_| output.has_secret()) else { return output.clone() };
        let own = resolved
            .secrets
            .iter()
            .filter_map(|(name, old)| Some((old.clone(), secret_today(self.declared, resolved, name)?)));
        let swaps: Vec<_> = own.filter(|(old, new)| old != new).chain(self.swaps(ledger, resolved)).collect();
        encoded::swapped(output, &Value::Null, &swaps)
    }

    /// Each credential from upstream that has changed, with today's.
    fn swaps(&self, ledger: &Ledger, recorded: &ResolvedInputs) -> Vec<(Value, Value)> {
        let today = |it: &Credential| Some((it.value.clone(), credential_today(self.declared, ledger, it)?));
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
                // Another project's output is never evaluated again. What it gives now tells how to spell a credential.
                Some(today) if today.is_unknown() => {
                    encoded::swapped(brought, &self.declared.shared.resolve(source, ledger).unwrap_or_default(), &swaps)
                }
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
                None => secret_today(self.declared, recorded, name).unwrap_or_default(),
            };
            *value = value.with_secrets_of(&today);
        }
        let definition = ledger.definition(&resolved.definition)?.clone();
        (resolved != *recorded).then_some(Recipe { definition, resolved })
    }
}
