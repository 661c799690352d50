//! Reads state in which a provider's card has its `parallelism` inside its output, as `$parallelism`.
//!
//! From there the key has reached the values of the units that are wired to the card. It is taken out at each load, and
//! becomes their `provider_limits`. A row keeps the old form until it next changes.

use std::sync::Arc;

use wirebay_library::{Definition, Map, Source, Template, Value, ValuePath};
use wirebay_runner::ResolvedInputs;

use super::Ledger;

const LIMIT: &str = "$parallelism";
/// The card's output.
const PROVIDER: &str = "provider";

impl Ledger {
    pub(super) fn upgrade_provider_limits(&mut self) {
        let mut inputs = self.units.values().flat_map(|it| it.head.applied.iter().chain(&it.head.attempted));
        // In any other project, a key of that name is the user's own.
        if !self.definitions.values().any(|it| sends_limit(it)) && !inputs.any(has_received_limit) {
            return;
        }
        for card in self.definitions.values_mut().filter(|it| sends_limit(it)) {
            let template = &mut Arc::make_mut(card).outputs[PROVIDER].value;
            *template = Template::parse(without_limits(template.source())).expect("it has been parsed with the key");
        }
        for record in self.units.values_mut() {
            let head = &mut Arc::make_mut(record).head;
            remove_limits(&mut head.outputs);
            for resolved in head.applied.iter_mut().chain(&mut head.attempted) {
                if let Some(definition) = self.definitions.get(&resolved.definition) {
                    note_limits(resolved, definition);
                }
                [&mut resolved.inputs, &mut resolved.args, &mut resolved.wired].into_iter().for_each(remove_limits);
            }
        }
    }
}

fn has_limit(settings: &Value) -> bool {
    settings.as_map().is_some_and(|settings| settings.contains_key(LIMIT))
}

fn sends_limit(definition: &Definition) -> bool {
    definition.options.contains_key("parallelism")
        && definition.outputs.get(PROVIDER).is_some_and(|output| has_limit(output.value.source()))
}

fn has_received_limit(resolved: &ResolvedInputs) -> bool {
    resolved.wiring.inputs.iter().any(|(name, source)| {
        matches!(source, Source::Output { output, .. } if output == PROVIDER)
            && resolved.inputs.get(name).is_some_and(has_limit)
    })
}

/// Gives each provider the lowest limit in the values that its settings read.
fn note_limits(resolved: &mut ResolvedInputs, definition: &Definition) {
    let variables = [("inputs", &resolved.inputs), ("args", &resolved.args)];
    let variables = Value::from(Map::from_iter(variables.map(|(name, map)| (name.to_owned(), map.clone().into()))));
    for (name, provider) in definition.providers.iter().filter(|(_, provider)| provider.parallelism.is_none()) {
        let paths = provider.with.reads().paths.into_iter();
        let paths = paths.map(|path| path.iter().fold(ValuePath::default(), |path, name| path.field(name.as_str())));
        let limit = paths.filter_map(|path| lowest_limit(&path.get(&variables)?)).min();
        resolved.provider_limits.extend(limit.map(|limit| (name.clone(), limit)));
    }
}

fn lowest_limit(value: &Value) -> Option<u32> {
    let own = value.as_map().and_then(|map| map.get(LIMIT)?.as_text()?.parse().ok());
    value.children().filter_map(lowest_limit).chain(own).min()
}

fn remove_limits(values: &mut Map) {
    values.values_mut().for_each(|value| *value = without_limits(value));
}

fn without_limits(value: &Value) -> Value {
    match value {
        Value::Secret(inner) => Value::secret(without_limits(inner)),
        Value::List(items) => items.iter().map(without_limits).collect(),
        Value::Map(map) => {
            let kept = map.iter().filter(|(name, _)| *name != LIMIT);
            Map::from_iter(kept.map(|(name, value)| (name.clone(), without_limits(value)))).into()
        }
        _ => value.clone(),
    }
}
