//! What a unit would be made from now: its args, its secrets, and the values on its wires.

use std::collections::BTreeMap;

use crate::ledger::ancestors;
use wirebay_library::{Blueprint, Key, Map, Node, ProblemKind, SecretOrigin, Segment, Source, Unit, Value};
use wirebay_runner::ResolvedInputs;

use super::{Declared, declared::secret_home};
use crate::ledger::Ledger;

/// Args and secrets that were given in answer to questions, by instance and then by `args.NAME` or `secrets.NAME`.
pub(crate) type Answers = BTreeMap<Key, Map>;

/// The names of the required args that an instance lacks.
pub(crate) fn missing_args(node: &Node) -> impl Iterator<Item = &str> {
    let missing = node.problems.iter().filter(|problem| problem.kind == ProblemKind::MissingArg);
    missing.filter_map(|problem| problem.field.as_ref()?.strip_prefix("args."))
}

/// The blueprint as it will be once the args among the answers are saved.
pub(crate) fn with_args(blueprint: &Blueprint, given: &Answers) -> Blueprint {
    let mut blueprint = blueprint.clone();
    for (key, answers) in given {
        let args =
            answers.iter().filter_map(|(field, value)| Some((field.strip_prefix("args.")?.to_owned(), value.clone())));
        if let Some(instance) = blueprint.instances.get_mut(key.as_str()) {
            instance.args.extend(args);
        }
    }
    blueprint
}

/// The value on a wire. An output that is not there yet is unknown, and so is another project's: see
/// [`super::Shared::resolve`].
pub(crate) fn resolve(source: &Source, output: &impl Fn(&Key, &str) -> Option<Value>) -> Result<Value, String> {
    match source {
        Source::Absent => Ok(Value::Null),
        Source::Shared { .. } => Ok(Value::Unknown),
        Source::List(sources) => sources.iter().map(|source| resolve(source, output)).collect(),
        Source::Output { key, output: name, path } => {
            let value = output(key, name).unwrap_or(Value::Unknown);
            path.get(&value).ok_or_else(|| format!("the output `{name}` of {key} has nothing at `{path}`"))
        }
    }
}

/// Each wire of a unit: the field that it feeds, its source, and the value that it delivered.
pub(crate) fn received(resolved: &ResolvedInputs) -> Vec<(String, &Source, &Value)> {
    fn flatten<'a>(field: &str, source: &'a Source, value: &'a Value, into: &mut Vec<(String, &'a Source, &'a Value)>) {
        match (source, value.as_list()) {
            (Source::List(sources), Some(values)) => {
                sources.iter().zip(values).for_each(|(source, value)| flatten(field, source, value, into));
            }
            _ => into.push((field.to_owned(), source, value)),
        }
    }
    let wiring = &resolved.wiring;
    let mut wires = Vec::new();
    for (name, source) in &wiring.inputs {
        flatten(name, source, resolved.inputs.get(name).unwrap_or(&Value::Null), &mut wires);
    }
    let args = wiring.args.iter().map(|(path, source)| (format!("args.{path}"), source));
    for (field, source) in args.chain(wiring.secrets.iter().map(|(name, source)| (format!("secrets.{name}"), source))) {
        flatten(&field, source, resolved.wired.get(&field).unwrap_or(&Value::Null), &mut wires);
    }
    wires
}

impl Ledger {
    pub(crate) fn output(&self, key: &Key, name: &str) -> Option<Value> {
        self.record(key)?.head.outputs.get(name).cloned()
    }
}

impl Declared {
    /// Resolves a unit's args, secrets and wires. A value that is missing, or has yet to be generated or created, is unknown.
    pub(crate) fn resolved(
        &self,
        ledger: &Ledger,
        node: &Node,
        unit: &Unit,
        given: &Answers,
    ) -> Result<ResolvedInputs, String> {
        if let Some(applied) = ledger.last_applied(&node.key).filter(|_| self.is_as_applied) {
            return self.as_applied(ledger, unit, applied);
        }
        let on_wire = |source| self.shared.resolve(source, ledger);
        let answer = |key: &Key, field: &str| given.get(key).and_then(|answers| answers.get(field)).cloned();
        let inputs = unit.wiring.inputs.iter().map(|(name, source)| Ok((name.clone(), on_wire(source)?)));
        let inputs = inputs.collect::<Result<Map, String>>()?;

        let mut args = unit.args.clone();
        for name in missing_args(node) {
            let given = answer(&node.key, &format!("args.{name}"));
            args.entry(name.to_owned()).and_modify(|arg| *arg = given.unwrap_or(Value::Unknown));
        }
        let mut wired = Map::default();
        for (path, source) in &unit.wiring.args {
            wired.insert(format!("args.{path}"), on_wire(source)?);
        }
        let args = if wired.is_empty() { args } else { with_wired_args(unit, args, &wired)? };

        let mut secrets = Map::default();
        for (name, source) in &unit.wiring.secrets {
            let value = on_wire(source)?;
            let optional = unit.component.secrets.get(name).is_some_and(|spec| spec.optional);
            secrets.insert(name.clone(), wired_secret(name, &value, optional)?);
            wired.insert(format!("secrets.{name}"), value);
        }
        for (name, origin) in &unit.secrets {
            let (fallback, optional) = match origin {
                SecretOrigin::Instance { key, name, spec } if spec.generate.is_some() => {
                    (ledger.generated(key, name).cloned(), false)
                }
                SecretOrigin::Instance { key, name, spec } => (answer(key, &format!("secrets.{name}")), spec.optional),
                SecretOrigin::Env { optional, .. } => (None, *optional),
            };
            let absent = if optional { Value::Null } else { Value::secret(Value::Unknown) };
            secrets.insert(name.clone(), self.secret_at(&secret_home(origin)).or(fallback).unwrap_or(absent));
        }
        let recorded = ledger.record(&node.key).and_then(|record| record.resolved());
        Ok(ResolvedInputs {
            key: node.key.clone(),
            component: node.component.clone(),
            ancestors: ancestors(&self.graph, &node.key),
            definition: unit.definition.id.clone(),
            behaviour: unit.definition.digest.clone(),
            args,
            null_args: unit.null_args.clone(),
            inputs,
            secrets,
            secret_homes: unit.secrets.iter().map(|(name, origin)| (name.clone(), secret_home(origin))).collect(),
            credentials: Vec::new(),
            wiring: unit.wiring.clone(),
            wired,
            provider_limits: self.graph.provider_limits(unit),
            protect: node.protect,
            runner: node.runner.clone(),
            origin: recorded.map(|it| it.origin.for_update()).unwrap_or_default(),
        })
    }
}

pub(super) fn wired_secret(name: &str, value: &Value, optional: bool) -> Result<Value, String> {
    match value.as_text() {
        Some(text) => Ok(Value::secret(&*text)),
        None if value.is_unknown() => Ok(Value::secret(Value::Unknown)),
        None if value.is_null() && optional => Ok(Value::Null),
        None => Err(format!("the secret `{name}` must be text, and its wire brings {}", value.kind())),
    }
}

/// Puts the values from `argsFrom` in, and reads each arg that they feed by its schema.
pub(super) fn with_wired_args(unit: &Unit, args: Map, wired: &Map) -> Result<Map, String> {
    let mut all = Value::from(args);
    for (path, value) in unit.wiring.args.keys().zip(wired.values()) {
        if !path.set(&mut all, value.clone()) {
            return Err(format!("`argsFrom` cannot put a value at `{path}`"));
        }
    }
    let mut args = all.as_map().cloned().unwrap_or_default();
    for (name, spec) in &unit.component.args {
        let field = Segment::Field(name.clone());
        if !unit.wiring.args.keys().any(|path| path.segments().first() == Some(&field)) {
            continue;
        }
        let arg = args.entry(name.clone()).or_default();
        if arg.is_null() && !spec.required {
            *arg = spec.default.clone().unwrap_or_default();
            continue;
        }
        *arg = spec.schema.read(arg).map_err(|errors| {
            let causes: Vec<_> = errors.iter().map(ToString::to_string).collect();
            format!("the value wired into the arg `{name}` does not fit: {}", causes.join("; "))
        })?;
    }
    Ok(args)
}
