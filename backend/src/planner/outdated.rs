//! Why an update would run a unit.

use std::collections::{BTreeSet, HashSet};

use jiff::Timestamp;
use wirebay_library::{Change, Definition, Digest, Map, Node, Segment, Unit, Value, ValuePath};
use wirebay_runner::{ResolvedInputs, RunKind, Slot, UnitRecord};

use super::{Answers, Declared, received};
use crate::{
    ledger::Ledger,
    model::{Reason, ReasonKind as Kind},
    util::text::listed,
};

/// Whether the reasons call for an update job. A pending delete needs only a sweep.
pub(crate) fn is_runnable(reasons: &[Reason]) -> bool {
    reasons.iter().any(|reason| reason.kind != Kind::PendingDelete)
}

impl Declared {
    /// Why the unit is outdated, and what it would be made from.
    pub(crate) fn check_outdated(
        &self,
        ledger: &Ledger,
        node: &Node,
        unit: &Unit,
        given: &Answers,
    ) -> (Vec<Reason>, Result<ResolvedInputs, String>) {
        let desired = self.resolved(ledger, node, unit, given);
        let record = ledger.record(&node.key);
        let applied = record.and_then(|record| record.head.applied.as_ref());
        let mut reasons = Vec::new();
        match (applied.zip(record), &desired) {
            (None, _) => reasons.push(Reason::new(Kind::NotCreated, "it is not created")),
            (Some(_), Err(cause)) => reasons.push(Reason::new(Kind::InputChanged, cause)),
            (Some((applied, record)), Ok(desired)) => {
                self.compare(applied, desired, &mut reasons);
                self.add_changes(applied, desired, &mut reasons);
                reasons.extend(self.changed_plugins(record));
                reasons.extend(changed_files(record, &unit.definition));
                if let Some(before) = ledger.definition(&applied.definition) {
                    reasons.extend(changed_program(before, &unit.definition));
                    reasons.extend(changed_attachments(before, &unit.definition));
                    let options = unit.definition.changed_options(before);
                    reasons
                        .extend(options.map(|key| Reason::new(Kind::OptionsChanged, format!("its `{key}` changed"))));
                }
            }
        }
        reasons.extend(record.into_iter().flat_map(|record| record_reasons(record)));
        // An update for any other reason reads the objects too.
        if let Some(cause) = record.and_then(|record| record.head.recheck.as_ref()).filter(|_| !is_runnable(&reasons)) {
            let message = format!("{cause} has replaced or deleted an object, so its own have to be read again");
            reasons.push(Reason::new(Kind::DependencyReplaced, message).involving(cause));
        }
        (reasons, desired)
    }

    /// Whether a change to what a unit is made from could be hidden in secrets that cannot be opened.
    pub(crate) fn cannot_compare(&self, resolved: &ResolvedInputs) -> bool {
        let taken = [&resolved.args, &resolved.secrets, &resolved.inputs, &resolved.wired];
        self.secrets.is_none() && taken.into_iter().flat_map(Map::values).any(Value::has_secret)
    }

    pub(crate) fn changed_plugins(&self, record: &UnitRecord) -> impl Iterator<Item = Reason> {
        let used: BTreeSet<_> = record.current().filter_map(|(_, resource)| resource.spec.plugin()).collect();
        used.into_iter().filter_map(|(plugin, applied)| {
            let pinned = self.library.pins.get(plugin).filter(|pinned| *pinned != applied)?;
            Some(Reason::new(Kind::DefinitionChanged, format!("the plugin {plugin} went from {applied} to {pinned}")))
        })
    }

    /// A reason for the unit, and for each composite above it, whose type takes over the deployed one by `formerly`.
    fn former_types(&self, applied: &ResolvedInputs, desired: &ResolvedInputs) -> Vec<Reason> {
        let above = applied.ancestors.iter().zip(&desired.ancestors).filter(|(was, is)| was.key == is.key);
        let above = above.map(|(was, is)| (is.key.as_str(), &was.component, &is.component));
        let types = [("it", &applied.component, &desired.component)].into_iter().chain(above);
        let taken_over = types.filter(|(_, was, is)| was != is && self.library.continues(is, was));
        let message = taken_over.map(|(subject, was, is)| format!("{subject} becomes {is}, which was formerly {was}"));
        message.map(|message| Reason::new(Kind::TypeChanged, message)).collect()
    }

    fn differs(&self, applied: &Value, desired: &Value) -> bool {
        // While secrets cannot be opened, there is no telling whether one has changed.
        let blind = self.secrets.is_none();
        match (applied, desired) {
            (Value::Secret(_), _) | (_, Value::Secret(_)) if blind => false,
            (Value::Map(applied), Value::Map(desired)) if blind => self.changed(applied, desired).next().is_some(),
            (Value::List(applied), Value::List(desired)) if blind && applied.len() == desired.len() => {
                applied.iter().zip(desired.iter()).any(|(applied, desired)| self.differs(applied, desired))
            }
            _ => applied != desired || desired.has_unknown(),
        }
    }

    fn changed<'a>(&'a self, applied: &'a Map, desired: &'a Map) -> impl Iterator<Item = &'a String> {
        let names = desired.keys().chain(applied.keys().filter(|name| !desired.contains_key(*name)));
        names.filter(move |name| {
            let [applied, desired] = [applied, desired].map(|map| map.get(*name).unwrap_or(&Value::Null));
            self.differs(applied, desired)
        })
    }

    fn compare(&self, applied: &ResolvedInputs, desired: &ResolvedInputs, reasons: &mut Vec<Reason>) {
        if !self.library.continues(&desired.component, &applied.component) {
            let message = format!("its type changed from {} to {}", applied.component, desired.component);
            return reasons.push(Reason::new(Kind::TypeChanged, message));
        }
        reasons.extend(self.former_types(applied, desired));
        if applied.key != desired.key {
            reasons.push(Reason::new(Kind::Moved, format!("it moved from {}", applied.key)).involving(&applied.key));
        }
        if applied.behaviour != desired.behaviour {
            reasons
                .push(Reason::new(Kind::DefinitionChanged, format!("the definition of {} changed", desired.component)));
        }
        if applied.protect != desired.protect {
            let message = format!("its protection was turned {}", if desired.protect { "on" } else { "off" });
            reasons.push(Reason::new(Kind::OptionsChanged, message));
        }
        if applied.runner != desired.runner {
            let [from, to] = [applied, desired].map(|resolved| resolved.runner.as_deref().unwrap_or("none"));
            reasons.push(Reason::new(Kind::OptionsChanged, format!("its runner changed from {from} to {to}")));
        }
        let mut fed = HashSet::new();
        if applied.wiring == desired.wiring {
            if applied.provider_limits != desired.provider_limits {
                reasons.push(Reason::new(Kind::OptionsChanged, "its provider's `parallelism` changed"));
            }
            let mut named = HashSet::new();
            for ((field, source, before), (_, _, after)) in received(applied).into_iter().zip(received(desired)) {
                let Some(key) = &source.origin() else { continue };
                if self.differs(before, after) && named.insert((field.clone(), key.clone())) {
                    let verb = if after.has_unknown() { "may change" } else { "changed" };
                    let reason = Reason::new(Kind::InputChanged, format!("`{field}` from {key} {verb}"));
                    reasons.push(reason.about(&field).involving(key));
                    fed.insert(field);
                }
            }
        } else {
            reasons.push(Reason::new(Kind::WiringChanged, "its wiring changed"));
        }
        let nulls = applied.null_args.symmetric_difference(&desired.null_args);
        let nulls = nulls.filter(|name| applied.args.get(*name) == desired.args.get(*name));
        let args = self.changed(&applied.args, &desired.args).chain(nulls);
        for name in args.filter(|name| !fed.contains(&format!("args.{name}"))) {
            reasons.push(Reason::new(Kind::ArgChanged, format!("the arg `{name}` changed")).about(name));
        }
        let secrets = self.changed(&applied.secrets, &desired.secrets);
        for name in secrets.filter(|name| !fed.contains(&format!("secrets.{name}"))) {
            reasons.push(Reason::new(Kind::SecretChanged, format!("the secret `{name}` changed")).about(name));
        }
    }
}

fn changed_files<'a>(record: &'a UnitRecord, definition: &'a Definition) -> impl Iterator<Item = Reason> {
    let same = record.head.applied.as_ref().is_some_and(|applied| applied.definition == definition.id);
    let changed = record.head.files.iter().filter(move |(path, digest)| {
        !same && definition.files.get(path).is_none_or(|text| Digest::of(text.as_bytes()) != **digest)
    });
    changed.map(|(path, _)| Reason::new(Kind::FileChanged, format!("the file {path} changed")).about(path))
}

fn changed_program(applied: &Definition, desired: &Definition) -> Option<Reason> {
    let (applied, desired) = (&applied.program()?.sources, &desired.program()?.sources);
    let moved = applied.root != desired.root;
    (applied.digest != desired.digest || moved).then(|| match &applied.changes(desired)[..] {
        [] if moved => Reason::new(Kind::FileChanged, format!("its program moved from {}", applied.root)),
        [] => Reason::new(Kind::FileChanged, "its program changed"),
        paths => Reason::new(Kind::FileChanged, format!("its program changed: {}", listed(paths))).about(paths[0]),
    })
}

/// Compares the paths that both definitions have. Any other path comes from a changed arg, which is reported as such.
fn changed_attachments<'a>(applied: &'a Definition, desired: &'a Definition) -> impl Iterator<Item = Reason> {
    desired.attached.iter().filter_map(|(named, desired)| {
        let applied = applied.attached.get(named).filter(|applied| applied.digest != desired.digest)?;
        let paths = applied.changes_in_place(desired);
        let message = match &paths[..] {
            // What was applied cannot be opened while secrets are locked.
            [] => format!("what is read for {named} changed"),
            [path] => format!("the file {path} changed"),
            paths => format!("files changed: {}", listed(paths)),
        };
        Some(Reason::new(Kind::FileChanged, message).about(paths.first().unwrap_or(named)))
    })
}

/// The paths of a program's drift start at the names of its resources.
fn drifted_parts(drift: &[Change]) -> impl Iterator<Item = Reason> {
    let part = |change: &Change| match change.path.segments().first() {
        Some(Segment::Field(name)) => name.clone(),
        _ => String::new(),
    };
    drift.chunk_by(move |one, other| part(one) == part(other)).map(move |changes| {
        let name = part(&changes[0]);
        let within = |it: &Change| ValuePath::default().then(it.path.segments().iter().skip(1).cloned());
        let attributes = changes.iter().map(|it| Change { path: within(it), ..it.clone() });
        let attributes: Vec<_> = attributes.filter(|it| !it.path.is_empty()).collect();
        let paths: Vec<_> = attributes.iter().map(|it| it.path.to_string()).collect();
        let message = match changes[0].after.as_str() {
            _ if !paths.is_empty() => format!("{name} changed outside: {}", paths.join(", ")),
            Some("gone") => format!("{name} is gone"),
            _ => format!("{name} changed outside"),
        };
        Reason { changes: attributes, ..Reason::new(Kind::Drifted, message).about(&name) }
    })
}

/// The reasons that need no comparison with the blueprint: an unfinished run, drift, renewals and pending deletes.
pub(crate) fn record_reasons(record: &UnitRecord) -> Vec<Reason> {
    let head = &record.head;
    let mut reasons = Vec::new();
    let unfinished = head.unfinished.as_ref().map(|it| it.run).or(head.unread.as_ref().map(|_| RunKind::Refresh));
    // A sweep that has yet to finish needs no update, only the next sweep.
    let is_swept = || {
        record.retired().next().is_some()
            && head.attempted.is_none()
            && !record.current().any(|(_, it)| it.is_in_doubt())
    };
    let unfinished = unfinished.filter(|run| *run != RunKind::Sweep || !is_swept());
    if let Some(run) = unfinished {
        let run = match run {
            RunKind::Update | RunKind::Sweep => "update",
            RunKind::Destroy => "destroy",
            RunKind::Refresh => "refresh",
        };
        reasons.push(Reason::new(Kind::Unfinished, format!("its last {run} did not finish")));
    }
    // An unfinished run may itself have deleted a missing object, so only a read that found it gone counts as drift.
    let missing =
        head.missing.iter().filter(|name| unfinished.is_none() || head.gone.contains_key(&Slot::current(*name)));
    reasons.extend(missing.map(|name| Reason::new(Kind::Drifted, format!("{name} is gone")).about(name)));
    let now = Timestamp::now();
    for (slot, resource) in record.current() {
        let name = &slot.name;
        if resource.parts().is_some() {
            reasons.extend(drifted_parts(resource.drift()));
        } else if !resource.drift().is_empty() {
            let paths: Vec<_> = resource.drift().iter().map(|change| change.path.to_string()).collect();
            let reason = Reason::new(Kind::Drifted, format!("{name} changed outside: {}", paths.join(", ")));
            reasons.push(Reason { changes: resource.drift().to_vec(), ..reason.about(name) });
        }
        if resource.object().and_then(|object| object.renew_at).is_some_and(|at| at <= now) {
            reasons.push(Reason::new(Kind::RenewalDue, format!("{name} is due for renewal")).about(name));
        }
    }
    for (slot, _) in record.retired() {
        let reason = Reason::new(Kind::PendingDelete, format!("an old {} waits to be deleted", slot.name));
        reasons.push(reason.about(&slot.name));
    }
    reasons
}
