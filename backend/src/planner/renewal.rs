//! Renewals: which units have certificates, and whether a renewal is all that an update comes from.

use std::collections::BTreeSet;

use wirebay_library::{Key, Map, Source, Value};
use wirebay_runner::{Action, BUILT_IN, ResolvedInputs, ResourceRecord, UnitRecord};

use super::{Declared, Shared, received, resolve};
use crate::{
    Error, ErrorCode,
    ledger::Ledger,
    model::{Reason, ReasonKind, Step},
};

pub(crate) fn certificates(record: &UnitRecord) -> impl Iterator<Item = &ResourceRecord> {
    record.current().map(|(_, resource)| resource).filter(|resource| BUILT_IN.is_renewable(&resource.spec))
}

/// The declared units that have certificates, at or below the keys. Each key must have one.
pub(super) fn units_to_renew(declared: &Declared, ledger: &Ledger, keys: &[Key]) -> Result<BTreeSet<Key>, Error> {
    let refused = |message: String| Err(Error::new(ErrorCode::Refused, message));
    if keys.is_empty() {
        return refused("name the instances whose certificates are to be renewed".to_owned());
    }
    let mut units = BTreeSet::new();
    for named in keys {
        let deployed = || ledger.deployed().filter(|(key, _)| key.is_within(named));
        let found =
            deployed().filter(|(key, it)| declared.graph.unit(key).is_some() && certificates(it).next().is_some());
        let found: Vec<_> = found.map(|(key, _)| key.clone()).collect();
        if found.is_empty() {
            let cause = match deployed().next() {
                None => "it is not deployed",
                Some(_) if declared.nearest(named).is_none() => "it is no longer in the blueprint",
                Some(_) => "it has no certificate of its own",
            };
            return refused(format!("{named} has nothing to renew: {cause}"));
        }
        units.extend(found);
    }
    Ok(units)
}

/// Whether the reason is a change to the blueprint, a module or a secret that may change the unit's objects.
fn is_edit(reason: &Reason) -> bool {
    use ReasonKind::*;
    matches!(reason.kind, DefinitionChanged | FileChanged | ArgChanged | SecretChanged | WiringChanged)
        // With no former key, only its marks are to be rewritten.
        || (reason.kind == Moved && reason.from.is_some())
}

/// Whether a unit's update has no cause but a renewal: of its own certificates, or of those behind its wires.
/// `is_requested` says that the operation names the unit to be renewed.
pub(crate) fn is_renewal(
    shared: &Shared,
    ledger: &Ledger,
    desired: &ResolvedInputs,
    reasons: &[Reason],
    is_requested: bool,
) -> bool {
    let Some(record) = ledger.record(&desired.key) else { return false };
    let Some(applied) = record.head.applied.as_ref().filter(|applied| applied.runner == desired.runner) else {
        return false;
    };
    if reasons.iter().any(is_edit) {
        return false;
    }
    let wires = received(applied).into_iter().zip(received(desired));
    let changed: Vec<_> = wires.filter(|((_, _, before), (_, _, after))| before != after).collect();
    let has_cause = is_requested
        || !changed.is_empty()
        || reasons.iter().any(|reason| reason.kind == ReasonKind::RenewalDue)
        // A plugin's certificate that is due reads as drifted.
        || certificates(record).any(|certificate| !certificate.drift().is_empty())
        // A renewal has begun, and has not finished.
        || (record.head.attempted.is_some() && record.head.before_renewals.last() == Some(&record.head.outputs));
    has_cause
        && changed.into_iter().all(|((_, source, before), (_, _, after))| {
            was_before_renewal(shared, ledger, source, before) || wirebay_runner::is_renewal(before, after)
        })
}

/// Whether the wire carried `value` before its source's last renewals. This also follows what was made from a certificate,
/// such as a file's hash.
pub(super) fn was_before_renewal(shared: &Shared, ledger: &Ledger, source: &Source, value: &Value) -> bool {
    if let (Source::Shared { path, .. }, Some(behind)) = (source, shared.behind(source)) {
        return behind.before_renewals.iter().any(|output| path.get(output).as_ref() == Some(value));
    }
    let Source::Output { key, .. } = source else { return false };
    let carried = |outputs: &Map| resolve(source, &|_, name| outputs.get(name).cloned()).as_ref() == Ok(value);
    ledger.record(key).is_some_and(|record| record.head.before_renewals.iter().any(carried))
}

/// Refuses a renewal that would take along an edit, if anything is then deleted or replaced.
pub(crate) fn refuse_destructive_edits(steps: &[Step]) -> Result<(), Error> {
    let edit = steps.iter().find_map(|step| Some((&step.key, step.reasons.iter().find(|reason| is_edit(reason))?)));
    let loss = steps.iter().find_map(|step| {
        let lost = step.resources.iter().find(|it| matches!(it.action, Action::Replace | Action::Destroy))?;
        Some((&step.key, &lost.name))
    });
    let Some(((edited, reason), (key, resource))) = edit.zip(loss) else { return Ok(()) };
    let message = format!(
        "cannot renew: {edited} has an edit that is not deployed ({}), and {resource} of {key} would be deleted or \
         replaced; update first",
        reason.message
    );
    Err(Error::new(ErrorCode::Refused, message))
}
