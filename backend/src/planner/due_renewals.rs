//! The renewals that are due, as an update of what was last applied. It takes along no edit that waits.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use wirebay_library::{Key, Map, Segment, Source, Unit, Value};
use wirebay_runner::{ResolvedInputs, RunKind, UnitRecord};

use super::{
    Declared, Shared,
    inputs::{wired_secret, with_wired_args},
    received,
    renewal::{certificates, was_before_renewal},
};
use crate::ledger::{Ledger, Stage};

/// Why a unit needs a renewal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RenewalNeed {
    /// One of its certificates is due, since this time if that is known.
    Due(Option<Timestamp>),
    /// It has yet to take a certificate that was renewed, or to finish doing so.
    Behind,
    /// A wire would bring it a renewed certificate only together with another change.
    BehindAnEdit,
}

fn renewal_times(record: &UnitRecord) -> impl Iterator<Item = Timestamp> {
    record.current().filter_map(|(_, resource)| resource.object()?.renew_at)
}

/// When the next certificate comes due after `now`.
pub(crate) fn next_renewal(ledger: &Ledger, now: Timestamp) -> Option<Timestamp> {
    ledger.records().flat_map(|(_, record)| renewal_times(record)).filter(|time| *time > now).min()
}

pub(crate) fn renewal_needs(shared: &Shared, ledger: &Ledger) -> BTreeMap<Key, RenewalNeed> {
    ledger.deployed().filter_map(|(key, _)| Some((key.clone(), renewal_need(shared, ledger, key)?))).collect()
}

fn renewal_need(shared: &Shared, ledger: &Ledger, key: &Key) -> Option<RenewalNeed> {
    let record = ledger.record(key)?;
    let applied = record.head.applied.as_ref()?;
    let since = renewal_times(record).min().filter(|time| *time <= Timestamp::now());
    // A plugin's certificate that is due reads as drifted.
    if since.is_some() || certificates(record).any(|certificate| !certificate.drift().is_empty()) {
        return Some(RenewalNeed::Due(since));
    }
    let mut need = is_in_mid_renewal(record).then_some(RenewalNeed::Behind);
    for (_, source, value) in received(applied).into_iter().filter(|(_, it, _)| has_been_renewed(shared, ledger, it)) {
        if renewed(shared, ledger, source, value) != *value {
            return Some(RenewalNeed::Behind);
        }
        if shared.resolve(source, ledger).is_ok_and(|today| today != *value && !today.is_unknown()) {
            need = need.or(Some(RenewalNeed::BehindAnEdit));
        }
    }
    need
}

fn has_been_renewed(shared: &Shared, ledger: &Ledger, source: &Source) -> bool {
    match source {
        Source::Output { key, .. } => ledger.record(key).is_some_and(|it| !it.head.before_renewals.is_empty()),
        _ => shared.behind(source).is_some_and(|behind| !behind.before_renewals.is_empty()),
    }
}

/// Whether its unfinished update is a renewal, which can have changed nothing but what wires bring.
fn is_in_mid_renewal(UnitRecord { head, .. }: &UnitRecord) -> bool {
    let Some((applied, attempted)) = head.applied.as_ref().zip(head.attempted.as_ref()) else { return false };
    let is_wired = |name: &String| {
        applied.wiring.args.keys().any(|path| matches!(path.segments().first(), Some(Segment::Field(it)) if it == name))
    };
    head.before_renewals.last() == Some(&head.outputs)
        && (&applied.key, &applied.definition, &applied.runner)
            == (&attempted.key, &attempted.definition, &attempted.runner)
        && applied.wiring == attempted.wiring
        && applied.args.iter().all(|(name, value)| is_wired(name) || attempted.args.get(name) == Some(value))
        && applied.secret_homes.keys().all(|name| applied.secrets.get(name) == attempted.secrets.get(name))
}

/// What a wire brings today if renewals are all that changed it since it brought `applied`, and otherwise `applied`.
fn renewed(shared: &Shared, ledger: &Ledger, source: &Source, applied: &Value) -> Value {
    if let (Source::List(sources), Some(values)) = (source, applied.as_list()) {
        return sources.iter().zip(values).map(|(source, value)| renewed(shared, ledger, source, value)).collect();
    }
    let today = was_before_renewal(shared, ledger, source, applied).then(|| shared.resolve(source, ledger).ok());
    today.flatten().unwrap_or_else(|| applied.clone())
}

impl Declared {
    /// Why the unit cannot be renewed as it was last applied.
    pub(crate) fn renewal_obstacle(&self, ledger: &Ledger, key: &Key) -> Option<&'static str> {
        let record = ledger.record(key)?;
        let is_destroyed = record.head.unfinished.as_ref().is_some_and(|it| it.run == RunKind::Destroy)
            || ledger.recreations().get(key).is_some_and(|it| it.stage != Stage::Done);
        if is_destroyed {
            Some("its destroy or recreate did not finish")
        } else if record.head.attempted.is_some() && !is_in_mid_renewal(record) {
            Some("its last update did not finish")
        } else if self.changed_plugins(record).next().is_some() {
            Some("its plugin has a new version that is not deployed")
        } else if renewal_need(&self.shared, ledger, key) == Some(RenewalNeed::BehindAnEdit) {
            Some("its new certificate comes with a change that is not deployed")
        } else {
            None
        }
    }

    pub(crate) fn is_ready_for_renewal(&self, ledger: &Ledger, key: &Key) -> bool {
        renewal_need(&self.shared, ledger, key).is_some() && self.renewal_obstacle(ledger, key).is_none()
    }

    /// The units that are ready for a renewal, at or below `named` or in the whole project, and all that stands on them.
    pub(crate) fn due_units(&self, ledger: &Ledger, named: &[Key]) -> BTreeSet<Key> {
        let is_named = |key: &&Key| named.is_empty() || named.iter().any(|it| key.is_within(it));
        let candidates = ledger.deployed().map(|(key, _)| key).filter(is_named);
        let mut units = candidates.filter(|key| self.is_ready_for_renewal(ledger, key)).cloned().collect();
        let users = ledger.users();
        super::select::add_reachable(&mut units, |key| users.get(key).into_iter().flatten(), |_, _| {});
        units
    }

    /// What the unit was last made from, with the certificates that have been renewed since.
    pub(super) fn as_applied(
        &self,
        ledger: &Ledger,
        unit: &Unit,
        applied: &ResolvedInputs,
    ) -> Result<ResolvedInputs, String> {
        let mut resolved = applied.clone();
        let renew = |values: &mut Map, name: &str, source: &Source| {
            if let Some(value) = values.get_mut(name) {
                *value = renewed(&self.shared, ledger, source, value);
            }
        };
        applied.wiring.inputs.iter().for_each(|(name, source)| renew(&mut resolved.inputs, name, source));
        applied.wiring.args.iter().for_each(|(path, it)| renew(&mut resolved.wired, &format!("args.{path}"), it));
        if resolved.wired != applied.wired {
            resolved.args = with_wired_args(unit, applied.args.clone(), &resolved.wired)?;
        }
        for (name, source) in &applied.wiring.secrets {
            let field = format!("secrets.{name}");
            renew(&mut resolved.wired, &field, source);
            if let Some(value) = resolved.wired.get(&field) {
                resolved.secrets.insert(name.clone(), wired_secret(name, value, true)?);
            }
        }
        Ok(resolved)
    }
}
