//! What a unit was last made from, with today's secrets: its own, and those of the connections upstream.

use std::collections::{HashMap, HashSet};

use wirebay_library::{Key, Map, Value};
use wirebay_runner::{Basis, Recipe, UnitRecord};

use super::Run;
use crate::{
    ledger::Ledger,
    planner::{received, resolve},
};

/// The units whose secrets reached `basis` over a wire.
fn secret_sources(basis: &Basis) -> Vec<Key> {
    let wires = received(basis).into_iter().filter(|(_, _, value)| value.has_secret());
    wires.flat_map(|(_, source, _)| source.keys()).cloned().collect()
}

impl Run {
    /// The recipes in which today's secrets make a difference.
    pub(super) fn recall(&self, record: &UnitRecord) -> Vec<Recipe> {
        let has_secret = |basis: &&Basis| {
            [&basis.secrets, &basis.inputs, &basis.wired].into_iter().flat_map(Map::values).any(Value::has_secret)
        };
        let bases: Vec<_> = record.head.attempted.iter().chain(&record.head.applied).filter(has_secret).collect();
        if bases.is_empty() || record.resources.is_empty() {
            return Vec::new();
        }
        let ledger = &self.book.pages().ledger;
        let outputs = &mut *self.recalled.lock();
        self.recall_outputs(ledger, bases.iter().flat_map(|basis| secret_sources(basis)).collect(), outputs);
        bases.into_iter().filter_map(|basis| self.recipe_today(ledger, basis, outputs)).collect()
    }

    /// Works out the outputs of `stack` and of all upstream that hands them secrets, farthest first.
    fn recall_outputs(&self, ledger: &Ledger, mut stack: Vec<Key>, outputs: &mut HashMap<Key, Map>) {
        let mut opened = HashSet::new();
        while let Some(key) = stack.pop() {
            let Some(record) = ledger.record(&key).filter(|_| !outputs.contains_key(&key)) else { continue };
            let Some(basis) = &record.head.applied else { continue };
            if opened.insert(key.clone()) {
                stack.push(key);
                stack.extend(secret_sources(basis).into_iter().filter(|source| !opened.contains(source)));
                continue;
            }
            let today =
                self.recipe_today(ledger, basis, outputs).and_then(|recipe| self.realm.outputs(&recipe, record));
            outputs.insert(key, today.unwrap_or_else(|| record.head.outputs.clone()));
        }
    }

    /// `None` if today's secrets are the recorded ones.
    fn recipe_today(&self, ledger: &Ledger, recorded: &Basis, outputs: &HashMap<Key, Map>) -> Option<Recipe> {
        let on_wire = |source| resolve(source, &|key, name| outputs.get(key)?.get(name).cloned()).unwrap_or_default();
        let mut basis = recorded.clone();
        for (name, source) in &recorded.wiring.inputs {
            basis.inputs.entry(name.clone()).and_modify(|value| *value = value.with_secrets_of(&on_wire(source)));
        }
        let mut args = Value::from(basis.args);
        for (path, source) in &recorded.wiring.args {
            if let Some(value) = path.get(&args) {
                path.set(&mut args, value.with_secrets_of(&on_wire(source)));
            }
        }
        basis.args = args.as_map().cloned().unwrap_or_default();
        for (name, value) in &mut basis.secrets {
            let today = match recorded.wiring.secrets.get(name) {
                Some(source) => Some(on_wire(source)),
                None => recorded.secret_homes.get(name).and_then(|home| self.declared.secret_at(home)),
            };
            *value = value.with_secrets_of(&today.unwrap_or_default());
        }
        let definition = ledger.definition(&basis.definition)?.clone();
        (basis != *recorded).then_some(Recipe { definition, basis })
    }
}
