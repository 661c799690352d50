//! Health in the states that watchers see.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use jiff::Timestamp;
use wirebay_library::{HealthDef, Key};

use super::{HealthRows, history::History};
use crate::{
    model::{HealthStatus, InstanceHealth, InstanceState},
    project::{live::LiveState, view::View},
};

#[derive(Default)]
pub(in crate::project) struct HealthResults {
    pub(super) latest: HashMap<Key, InstanceHealth>,
    /// Set while the secrets cannot be opened. That is not stored, since another process may be able to open them.
    locked_since: Option<Timestamp>,
}

impl View {
    /// Today's check for the type that the unit is deployed as.
    pub(super) fn health_check(&self, key: &Key) -> Option<&Arc<HealthDef>> {
        let (library, recorded) = (&self.declared.library, &self.records().record(key)?.in_effect()?.component);
        let declared = self.declared.graph.nodes.get(key).map(|node| &node.component);
        let name = declared.filter(|declared| library.continues(declared, recorded)).unwrap_or(recorded);
        library.is_of_a_module(name).then(|| library.get(name))??.health.as_ref()
    }

    /// Why the module of a deployed unit gives no check, whether it has one or not.
    pub(super) fn broken_type(&self, key: &Key) -> Option<String> {
        let record = self.records().record(key)?;
        let is_of_a_module = self.declared.library.is_of_a_module(&record.in_effect()?.component);
        is_of_a_module.then(|| self.declared.component_of(key, Some(record)).err())?
    }

    pub(in crate::project) fn health_of(&self, key: &Key) -> Option<InstanceHealth> {
        if let Some(cause) = self.health.latest.get(key).and_then(|_| self.broken_type(key)) {
            return Some(InstanceHealth {
                status: HealthStatus::Unknown,
                message: Some(cause),
                since: Timestamp::now(),
            });
        }
        let locked = self.health.locked_since.map(|since| {
            let message = Some("the secrets are locked, or cannot be opened".to_owned());
            InstanceHealth { status: HealthStatus::Unknown, message, since }
        });
        locked.or_else(|| self.health.latest.get(key).cloned()).filter(|_| self.health_check(key).is_some())
    }
}

impl LiveState {
    pub(super) fn can_check(&self) -> bool {
        !self.projection.locked && self.view.declared.secrets.is_some()
    }

    /// Puts `rows` in the place of `known`, and emits the states that change by it.
    pub(super) fn show_health(&mut self, known: &mut HealthRows, rows: HealthRows) {
        let mut changed = Vec::new();
        if *known != rows {
            let differs = known.keys().chain(rows.keys()).filter(|key| known.get(*key) != rows.get(*key));
            changed.extend(differs.map(|key| Key::from(key.as_str())));
            *known = rows;
        }
        for key in &changed {
            self.view.health.latest.remove(key);
            let latest = History::of(known.get(key.as_str())).0.into_iter().next();
            self.view.health.latest.extend(latest.map(|health| (key.clone(), health)));
        }
        if self.can_check() == self.view.health.locked_since.is_some() {
            self.view.health.locked_since = (!self.can_check()).then(Timestamp::now);
            changed.extend(self.view.records().records().map(|(key, _)| key.clone()));
        }
        // The row of a unit whose key has passed to a composite must not touch that one's sum.
        for key in changed.iter().filter(|key| self.view.records().record(key).is_some()) {
            if let Some(state) = self.projection.instance(key) {
                let state = InstanceState { health: self.view.health_of(key), ..state.clone() };
                self.projection.set(state);
            }
        }
    }
}

/// The health of the units below a composite, from the worst and oldest to the best and newest.
#[derive(Default)]
pub(in crate::project) struct ChildHealth(BTreeMap<(HealthStatus, Timestamp, Key), Option<String>>);

impl ChildHealth {
    pub(in crate::project) fn add(&mut self, unit: &InstanceState) {
        self.0.extend(unit.health.clone().map(|it| ((it.status, it.since, unit.key.clone()), it.message)));
    }

    pub(in crate::project) fn remove(&mut self, unit: &InstanceState) {
        if let Some(health) = &unit.health {
            self.0.remove(&(health.status, health.since, unit.key.clone()));
        }
    }

    /// A composite is as healthy as its worst unit, and has been healthy since the last of them became so.
    pub(in crate::project) fn sum(&self) -> Option<InstanceHealth> {
        let worst = self.0.first_key_value().filter(|((status, ..), _)| *status != HealthStatus::Healthy);
        let ((status, since, key), message) = worst.or(self.0.last_key_value())?;
        let message = message.as_ref().map(|message| format!("{key}: {message}"));
        Some(InstanceHealth { status: *status, message, since: *since })
    }
}
