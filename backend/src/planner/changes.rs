//! What differs between what a unit was made from and what it would be made from, value by value.

use std::collections::{BTreeMap, HashMap};

use wirebay_library::{Change, Key, Map, MaskedText, Segment, Source, Value, ValuePath, Wiring};
use wirebay_runner::ResolvedInputs;

use super::Declared;
use crate::model::{Reason, ReasonKind as Kind};

/// Enough of a digest to tell two definitions apart.
const DIGEST_LENGTH: usize = 12;

/// The changes from `applied` to `desired`. With nothing applied, each value that is set comes from null.
///
/// | Path | Values |
/// |---|---|
/// | `args.NAME…`, `secrets.NAME` | the arg, or a part of it; the secret, which serializes masked |
/// | `inputs.NAME…` | the wire's source, as `KEY.OUTPUT`, if that differs, and else what the wire brings |
/// | `argsFrom.PATH`, `secretsFrom.NAME`, `dependsOn` | the wire's source; the keys |
/// | `type`, `definition`, `protect`, `runner` | only with something applied; a definition is the start of its id |
pub(crate) fn between(applied: Option<&ResolvedInputs>, desired: &ResolvedInputs) -> Vec<Change> {
    let before = applied.map(|applied| compared(applied, Some(&desired.wiring))).unwrap_or_default();
    let mut changes = Change::between(&before, &compared(desired, applied.map(|applied| &applied.wiring)));
    // A group that is empty is not one that has been set.
    changes.retain(|change| !(change.path.segments().len() == 1 && change.after.as_map().is_some()));
    changes
}

/// The fields that [`between`] compares. `other` is the wiring of the other side, if there is one.
fn compared(resolved: &ResolvedInputs, other: Option<&Wiring>) -> Map {
    let wiring = &resolved.wiring;
    let input = |(name, source): (&String, &Source)| {
        let is_rewired = other.is_none_or(|other| other.inputs.get(name) != Some(source));
        let brought = resolved.inputs.get(name).filter(|_| !is_rewired);
        (name.clone(), brought.cloned().unwrap_or_else(|| written(source)))
    };
    let mut args_from = Value::from(Map::default());
    for (path, source) in &wiring.args {
        // A path with an index need not start a list at 0, so such a path is one name.
        let has_index = path.segments().iter().any(|segment| matches!(segment, Segment::Index(_)));
        let at = if has_index { ValuePath::default().field(&path.to_string()) } else { path.clone() };
        at.set(&mut args_from, written(source));
    }
    let secret = |(name, value): (&String, &Value)| (name.clone(), value.clone().secret_if(!value.is_null()));
    let after = wiring.after.iter().map(|key| Value::from(key.as_str()));
    let mut fields: Vec<(&str, Value)> = vec![
        ("args", resolved.args.clone().into()),
        ("inputs", wiring.inputs.iter().map(input).collect()),
        ("argsFrom", args_from),
        ("secretsFrom", wiring.secrets.iter().map(|(name, source)| (name.clone(), written(source))).collect()),
        ("secrets", resolved.secrets.iter().map(secret).collect()),
        ("dependsOn", if wiring.after.is_empty() { Value::Null } else { after.collect() }),
    ];
    if other.is_some() {
        let id = resolved.definition.as_str();
        fields.extend([
            ("type", resolved.component.as_str().into()),
            ("definition", id.get(..DIGEST_LENGTH).unwrap_or(id).into()),
            ("protect", resolved.protect.into()),
            ("runner", resolved.runner.as_deref().map_or(Value::Null, Value::from)),
        ]);
    }
    fields.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
}

/// A wire's source, much as a blueprint spells it.
fn written(source: &Source) -> Value {
    let spelled = |key: &str, output: &str, path: &ValuePath| {
        format!("{key}.{}", ValuePath::default().field(output).then(path.segments().iter().cloned()))
    };
    match source {
        Source::Absent => Value::Null,
        Source::List(sources) if sources.is_empty() => Value::Null,
        Source::List(sources) => sources.iter().map(written).collect(),
        Source::Output { key, output, path } => spelled(key, output, path).into(),
        Source::Shared { project, instance, output, path, .. } => {
            spelled(&format!("{project}/{instance}"), output, path).into()
        }
    }
}

/// Finds the reason that a change belongs to.
struct ReasonIndex<'a> {
    applied: &'a Wiring,
    desired: &'a Wiring,
    reasons: &'a [Reason],
    /// The position of each reason that has a name, by that name, and then by the instance that it involves.
    named: HashMap<&'a str, BTreeMap<Option<Key>, Vec<usize>>>,
}

impl<'a> ReasonIndex<'a> {
    fn new(applied: &'a Wiring, desired: &'a Wiring, reasons: &'a [Reason]) -> ReasonIndex<'a> {
        let mut named = HashMap::<_, BTreeMap<_, Vec<_>>>::new();
        for (at, reason) in reasons.iter().enumerate() {
            if let Some(name) = reason.name.as_deref() {
                named.entry(name).or_default().entry(reason.from.clone()).or_default().push(at);
            }
        }
        ReasonIndex { applied, desired, reasons, named }
    }

    fn first(&self, kind: Kind) -> Option<usize> {
        self.reasons.iter().position(|reason| reason.kind == kind)
    }

    /// With no `from`, the first of that kind and name.
    fn about(&self, kind: Kind, name: &str, from: Option<Key>) -> Option<usize> {
        let by_source = self.named.get(name)?;
        let is_of_kind = |at: &&usize| self.reasons[**at].kind == kind;
        match from {
            Some(_) => by_source.get(&from)?.iter().find(is_of_kind).copied(),
            None => by_source.values().flatten().find(is_of_kind).copied(),
        }
    }

    fn owner(&self, change: &Change) -> Option<usize> {
        let [Segment::Field(group), path @ ..] = change.path.segments() else { return None };
        match (group.as_str(), path) {
            ("args", [Segment::Field(name), ..]) => {
                let wire = self.desired.args.keys().find(|wired| path.starts_with(wired.segments()));
                let fed = wire.and_then(|wired| self.about(Kind::InputChanged, &format!("args.{wired}"), None));
                fed.or_else(|| self.about(Kind::ArgChanged, name, None))
            }
            ("secrets", [Segment::Field(name)]) => self
                .about(Kind::SecretChanged, name, None)
                .or_else(|| self.about(Kind::InputChanged, &format!("secrets.{name}"), None)),
            ("inputs", [Segment::Field(name), rest @ ..]) if self.applied != self.desired || rest.is_empty() => {
                self.first(Kind::WiringChanged).or_else(|| self.about(Kind::InputChanged, name, None))
            }
            ("inputs", [Segment::Field(name), within, ..]) => {
                let from = match (self.desired.inputs.get(name)?, within) {
                    (Source::List(sources), Segment::Index(index)) => sources.get(*index)?.origin(),
                    _ => None,
                };
                self.about(Kind::InputChanged, name, from)
            }
            ("inputs" | "argsFrom" | "secretsFrom" | "dependsOn", _) => self.first(Kind::WiringChanged),
            ("definition", _) => self.first(Kind::DefinitionChanged),
            _ => None,
        }
    }
}

impl Declared {
    /// Gives each of the reasons that a comparison found its share of the changes.
    pub(super) fn add_changes(&self, applied: &ResolvedInputs, desired: &ResolvedInputs, reasons: &mut [Reason]) {
        if reasons.is_empty() {
            return;
        }
        let mut changes = between(Some(applied), desired);
        if self.secrets.is_none() {
            // Secrets that cannot be opened all read as unknown, whether they have changed or not.
            changes.retain(|change| !change.before.is_secret() && !change.after.is_secret());
            for change in &mut changes {
                (change.before, change.after) =
                    (change.before.with_locked_secrets_hidden(), change.after.with_locked_secrets_hidden());
            }
        }
        let index = ReasonIndex::new(&applied.wiring, &desired.wiring, reasons);
        let owned: Vec<_> = changes.into_iter().filter_map(|change| Some((index.owner(&change)?, change))).collect();
        for (at, change) in owned {
            reasons[at].changes.push(change);
        }
        reasons.iter_mut().for_each(|reason| reason.masked = MaskedText::by_path(&reason.changes));
    }
}
