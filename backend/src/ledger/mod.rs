//! A project's records in memory. Each change notes the rows that it touches, so a commit costs what changed and no more.

pub(crate) mod deployments;
mod difference;
mod invariants;
mod lines;
mod move_intent;
mod moves;
pub(crate) mod origins;
mod removals;
mod rows;
mod sharing;
mod stored_limits;
mod transfer;

pub(crate) use self::moves::ancestors;
use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::Arc,
};

pub(crate) use crate::util::data_key::{DataKey, Fingerprints, Keyless};
pub(crate) use difference::Difference;
pub(crate) use lines::LineId;
pub(crate) use move_intent::{MoveIntent, Rewired};
pub(crate) use moves::Moves;
pub(crate) use removals::{LostWire, Removal};
use serde::{Deserialize, Serialize};
pub(crate) use sharing::Intent;
use wirebay_library::{Definition, Digest, Instance, Key, Map, Value};
use wirebay_runner::{BadTransition, Entry, Event, RemoteJob, Slot, UnitRecord};

use crate::{Error, ErrorCode};

#[derive(Clone, Debug, Default)]
pub(crate) struct Ledger {
    units: BTreeMap<Key, Arc<UnitRecord>>,
    /// Generated secrets, by instance and then by name. They outlive a destroy.
    generated: BTreeMap<Key, Map>,
    definitions: HashMap<Digest, Arc<Definition>>,
    recreations: BTreeMap<Key, Recreation>,
    /// The blueprint's instances as they were at their last update, so that an orphan can be put back.
    instances: BTreeMap<Key, Arc<Instance>>,
    /// The instances that an edit has removed since, by the id under which they are deployed.
    removals: BTreeMap<Key, Arc<Removal>>,
    /// The lines of guests' notes that are still to be written, each with the unit that it describes.
    due_lines: BTreeMap<LineId, Key>,
    /// The other projects that its records take values from. Each has a row, by which that project finds its consumers.
    providers: BTreeSet<String>,
    intent: Intent,
    deployments: deployments::DeploymentLog,
    dirty: BTreeSet<Row>,
    run: RunContext,
    /// Other operations are running on it, and may need what no record names yet.
    is_shared: bool,
}

/// What the ledger knows of the operation that is changing it.
#[derive(Clone, Debug, Default)]
pub(crate) struct RunContext {
    deployments: deployments::RunDeployments,
    /// Its part of the project's intent.
    intent: Intent,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Row {
    Format,
    Deployments,
    Head(Key),
    Resource(Key, Slot),
    Generated(Key),
    Definition(Digest),
    Recreation(Key),
    Instance(Key),
    Removal(Key),
    Line(LineId),
    Provider(String),
    Intent,
}

/// How far a unit has come in a recreate that has not finished.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Recreation {
    /// A digest of the keys that the recreate named.
    pub of: Digest,
    pub stage: Stage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Stage {
    ToDestroy,
    ToCreate,
    Done,
}

impl Ledger {
    pub(crate) fn swap_run(&mut self, other: &mut RunContext) {
        std::mem::swap(&mut self.run, other);
    }

    pub(crate) fn set_is_shared(&mut self, is_shared: bool) {
        self.is_shared = is_shared;
    }

    pub(crate) fn is_shared(&self) -> bool {
        self.is_shared
    }

    pub(crate) fn record(&self, key: &str) -> Option<&Arc<UnitRecord>> {
        self.units.get(key)
    }

    pub(crate) fn records(&self) -> impl Iterator<Item = (&Key, &Arc<UnitRecord>)> + Clone {
        self.units.iter()
    }

    pub(crate) fn deployed(&self) -> impl Iterator<Item = (&Key, &Arc<UnitRecord>)> {
        self.records().filter(|(_, record)| record.is_deployed())
    }

    pub(crate) fn is_deployed(&self, key: &str) -> bool {
        self.record(key).is_some_and(|record| record.is_deployed())
    }

    /// For each key, the deployed units that stand on it.
    pub(crate) fn users(&self) -> HashMap<Key, Vec<Key>> {
        let mut users = HashMap::<_, Vec<_>>::new();
        for (key, record) in self.deployed() {
            record
                .upstream()
                .into_iter()
                .for_each(|upstream| users.entry(upstream.clone()).or_default().push(key.clone()));
        }
        users
    }

    pub(crate) fn apply(&mut self, key: &Key, entry: Entry) -> Result<(), BadTransition> {
        let slots = entry.slots().into_iter().map(|slot| Row::Resource(key.clone(), slot.clone()));
        let changes_head = self.units.get(key).is_none_or(|record| entry.changes_head(&record.head));
        self.dirty.extend(slots.chain(changes_head.then(|| Row::Head(key.clone()))));
        let destroyed = entry == Entry::Destroyed;
        let applied = matches!(entry, Entry::Applied { .. });
        let remakes = entry == Entry::Replacing;
        let slots: Vec<_> = entry.slots().into_iter().cloned().collect();
        let lines = self.lines_at(key, &slots);
        let record = Arc::make_mut(self.units.entry(key.clone()).or_default());
        let was_applied = (applied || destroyed).then(|| record.head.applied.clone());
        let outcome = record.apply(entry);
        if record.is_blank() {
            self.units.remove(key);
        }
        outcome?;
        self.note_due_lines(key, &slots, &lines);
        self.note_for_consumers(key, remakes);
        if let Some(before) = was_applied {
            self.note_deployment(key, before);
        }
        // In the same commit as the entry, so that a recreate resumes at the right point after any crash.
        let stage = match self.recreations.get(key).map(|recreation| recreation.stage) {
            Some(Stage::ToDestroy) if destroyed => Stage::ToCreate,
            Some(Stage::ToCreate) if applied => Stage::Done,
            _ => return Ok(()),
        };
        self.set_recreation(key, self.recreations.get(key).map(|it| Recreation { of: it.of.clone(), stage }));
        Ok(())
    }

    /// Releases a record whose object `taker` has adopted. The unit's resources that need that object now depend on `taker`.
    pub(crate) fn hand_over(&mut self, (key, slot): (&Key, Slot), taker: &Key) -> Result<(), BadTransition> {
        let (name, was_in_use) = (slot.declared_name().to_owned(), !slot.is_retired());
        self.apply(key, Entry::Resource(slot, Event::Released))?;
        let Some(record) = self.units.get_mut(key).filter(|_| key != taker).map(Arc::make_mut) else { return Ok(()) };
        // After a successful update, only retired resources can still use a retired object.
        let may_use = |slot: &Slot| was_in_use || slot.is_retired() || record.head.attempted.is_some();
        if record.resources.iter().any(|(slot, it)| may_use(slot) && it.spec.needs.contains(&name)) {
            record.head.formerly.insert(taker.clone());
        } else if record.resources.is_empty() {
            record.head.formerly.remove(taker);
        }
        self.dirty.insert(Row::Head(key.clone()));
        // A unit that takes its own objects back may leave their holder with no record to stand on.
        if !self.is_deployed(key)
            && let Some(record) = self.units.get_mut(taker).filter(|record| record.head.formerly.contains(key))
        {
            Arc::make_mut(record).head.formerly.remove(key);
            self.dirty.insert(Row::Head(taker.clone()));
        }
        Ok(())
    }

    /// Notes the remote job that a unit's record waits for, or that there is none.
    pub(crate) fn set_remote_job(&mut self, key: &Key, remote_job: Option<RemoteJob>) {
        let Some(record) = self.units.get_mut(key).filter(|record| record.head.remote_job != remote_job) else {
            return;
        };
        Arc::make_mut(record).head.remote_job = remote_job;
        if record.is_blank() {
            self.units.remove(key);
        }
        self.dirty.insert(Row::Head(key.clone()));
    }

    /// Marks a unit's objects to be read again because `cause` replaced something. `None` clears the mark.
    pub(crate) fn set_recheck(&mut self, key: &Key, cause: Option<&Key>) {
        if let Some(record) = self.units.get_mut(key).filter(|it| it.head.recheck.is_some() != cause.is_some()) {
            Arc::make_mut(record).head.recheck = cause.cloned();
            self.dirty.insert(Row::Head(key.clone()));
        }
    }

    /// Notes the unit's outputs ahead of a renewal. A user that misses more renewals than are kept sees an ordinary change.
    pub(crate) fn begin_renewal(&mut self, key: &Key) {
        const KEPT: usize = 3;
        let is_new = |head: &wirebay_runner::Head| head.before_renewals.last() != Some(&head.outputs);
        if let Some(record) = self.units.get_mut(key).filter(|it| is_new(&it.head)) {
            let head = &mut Arc::make_mut(record).head;
            head.before_renewals.push(head.outputs.clone());
            head.before_renewals.drain(..head.before_renewals.len().saturating_sub(KEPT));
            self.dirty.insert(Row::Head(key.clone()));
        }
    }

    /// Call it when anything but a renewal has changed the unit's outputs.
    pub(crate) fn forget_renewals(&mut self, key: &Key) {
        if let Some(record) = self.units.get_mut(key).filter(|it| !it.head.before_renewals.is_empty()) {
            Arc::make_mut(record).head.before_renewals.clear();
            self.dirty.insert(Row::Head(key.clone()));
        }
    }

    /// Fails if a runner may still be writing to the unit's objects.
    pub(crate) fn require_unblocked(&self, key: &Key) -> Result<(), Error> {
        let Some(RemoteJob { runner, .. }) = self.record(key).and_then(|record| record.blocked_by()) else {
            return Ok(());
        };
        let message = format!(
            "{key} is blocked: the runner `{runner}` began a write and has not reported how it ended; \
             bring the runner back, or have an admin run `wirebay release`"
        );
        Err(Error::new(ErrorCode::Refused, message))
    }

    /// Puts a whole record in the place of a unit's, or drops it. Returns the old one.
    pub(crate) fn replace(&mut self, key: &Key, record: Option<Arc<UnitRecord>>) -> Option<Arc<UnitRecord>> {
        let old = match record.clone() {
            Some(record) => self.units.insert(key.clone(), record),
            None => self.units.remove(key),
        };
        for record in old.iter().chain(&record) {
            self.dirty.insert(Row::Head(key.clone()));
            self.dirty.extend(record.resources.keys().map(|slot| Row::Resource(key.clone(), slot.clone())));
        }
        old
    }

    /// Copies a unit's record and generated secrets from `other`, for display. No row is marked dirty.
    pub(crate) fn copy_unit_from(&mut self, other: &Ledger, key: &Key) {
        match other.units.get(key) {
            Some(record) => self.units.insert(key.clone(), record.clone()),
            None => self.units.remove(key),
        };
        let generated = key.lineage().filter_map(|key| other.generated.get_key_value(key));
        self.generated.extend(generated.map(|(key, secrets)| (key.clone(), secrets.clone())));
    }

    pub(crate) fn generated(&self, key: &str, name: &str) -> Option<&Value> {
        self.generated.get(key)?.get(name)
    }

    pub(crate) fn set_generated(&mut self, key: &Key, name: &str, secret: Value) {
        self.generated.entry(key.clone()).or_default().insert(name.to_owned(), secret);
        self.dirty.insert(Row::Generated(key.clone()));
    }

    /// The instances that have generated secrets.
    pub(crate) fn generated_keys(&self) -> impl Iterator<Item = &Key> {
        self.generated.keys()
    }

    pub(crate) fn move_generated(&mut self, old: Key, new: Key) {
        let secrets = self.generated.remove(&old).unwrap_or_default();
        self.generated.insert(new.clone(), secrets);
        self.dirty.extend([Row::Generated(old), Row::Generated(new)]);
    }

    pub(crate) fn definition(&self, id: &Digest) -> Option<&Arc<Definition>> {
        self.definitions.get(id)
    }

    pub(crate) fn keep_definition(&mut self, definition: &Arc<Definition>) {
        if self.definitions.insert(definition.id.clone(), definition.clone()).is_none() {
            self.dirty.insert(Row::Definition(definition.id.clone()));
        }
    }

    pub(crate) fn instances(&self) -> impl Iterator<Item = (&Key, &Instance)> {
        self.instances.iter().map(|(id, instance)| (id, &**instance))
    }

    pub(crate) fn keep_instance(&mut self, instance: &Instance) {
        self.dirty.extend(self.removals.remove_entry(instance.id.as_str()).map(|(id, _)| Row::Removal(id)));
        if self.instances.get(instance.id.as_str()).is_none_or(|kept| **kept != *instance) {
            self.note_edit(instance);
            let id = Key::from(instance.id.as_str());
            self.instances.insert(id.clone(), Arc::new(instance.clone()));
            self.dirty.insert(Row::Instance(id));
        }
    }

    /// Drops the definitions, instances and providers that no record needs. Of several operations, the last does that.
    pub(crate) fn drop_unused(&mut self) {
        if self.is_shared {
            return;
        }
        self.drop_unused_providers();
        let ids: HashSet<_> = self.units.keys().filter_map(|key| key.lineage().last()).collect();
        self.dirty
            .extend(self.instances.extract_if(.., |id, _| !ids.contains(id.as_str())).map(|(id, _)| Row::Instance(id)));
        self.dirty
            .extend(self.removals.extract_if(.., |id, _| !ids.contains(id.as_str())).map(|(id, _)| Row::Removal(id)));
        let used: HashSet<_> = self.units.values().flat_map(|record| record.definitions()).collect();
        self.dirty.extend(self.definitions.extract_if(|id, _| !used.contains(id)).map(|(id, _)| Row::Definition(id)));
    }

    pub(crate) fn recreations(&self) -> &BTreeMap<Key, Recreation> {
        &self.recreations
    }

    pub(crate) fn set_recreation(&mut self, key: &Key, recreation: Option<Recreation>) {
        if self.recreations.get(key) != recreation.as_ref() {
            self.dirty.insert(Row::Recreation(key.clone()));
            match recreation {
                Some(recreation) => self.recreations.insert(key.clone(), recreation),
                None => self.recreations.remove(key),
            };
        }
    }
}
