//! What each unit was deployed from, over time.
//!
//! The ledger notes a deployment as it folds in the unit's success, so the two are in one commit. Once committed, a deployment
//! leaves memory, and is read only by who asks for it.

mod rows;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use wirebay_library::{Definition, Instance, Key};
use wirebay_runner::ResolvedInputs;

pub(crate) use self::rows::{DeploymentStore, StoredDeployment, from_rows, put};
use super::{DataKey, Ledger, Row};
use crate::{
    Error,
    model::{GitSource, Operation, OperationType},
    ports::state::{Batch, RowId},
};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Deployment {
    /// The unit's key at the time.
    pub key: Key,
    /// The start of its operation, or just after the project's deployment before, if a clock says otherwise.
    pub at: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub operation: Option<String>,
    pub event: DeploymentEvent,
    /// The blueprint's instance that the unit is, or lies in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub instance: Option<Instance>,
    /// `None` if the unit is gone from here on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inputs: Option<ResolvedInputs>,
    #[serde(skip)]
    pub definition: Option<Arc<Definition>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum DeploymentEvent {
    /// It was applied before deployments were kept.
    Baseline,
    Created,
    Updated,
    /// It was last deployed under this other key.
    MovedFrom(Key),
    Destroyed,
    Forgotten,
}

/// A point in a project's history.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    pub at: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub operation: Option<String>,
}

/// The one row about deployments that is loaded with a project.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct DeploymentHead {
    /// The baseline. Nothing is known of what was deployed before.
    since: Checkpoint,
    /// What new deployments belong to.
    latest: Checkpoint,
    /// Whether that is an update, which destroys only what its instances no longer declare.
    is_update: bool,
    /// The commit of the last update that had one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    source: Option<GitSource>,
    /// The instances that an update has taken with an edit, and has yet to succeed on.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    edited: BTreeSet<String>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct DeploymentLog {
    /// `None` until the first operation that could deploy something.
    pub head: Option<DeploymentHead>,
    uncommitted: Vec<Deployment>,
    /// The values and definitions that the running operations have written.
    written: HashSet<RowId>,
}

/// One running operation's.
#[derive(Clone, Debug, Default)]
pub(super) struct RunDeployments {
    /// What its deployments belong to, and whether that is an update. Another operation may have begun since.
    own: Option<(Checkpoint, bool)>,
    /// It deploys no instance's edit, even one that an update has taken and not finished.
    is_due_renewal: bool,
    /// What it has destroyed, and may create again.
    destroyed: HashMap<Key, ResolvedInputs>,
    /// The instances that one of its deployments holds.
    noted: HashSet<String>,
}

/// The id of the blueprint's instance that a key lies in.
pub(crate) fn instance_id(key: &str) -> &str {
    key.split_once('.').map_or(key, |(id, _)| id)
}

impl Ledger {
    /// Where the project's deployments start. `None` if none is kept yet.
    pub(crate) fn deployments_since(&self) -> Option<&Checkpoint> {
        self.deployments.head.as_ref().map(|head| &head.since)
    }

    /// What new deployments belong to.
    pub(crate) fn latest_deployments(&self) -> Option<&Checkpoint> {
        self.current_checkpoint().map(|(checkpoint, _)| checkpoint)
    }

    fn current_checkpoint(&self) -> Option<(&Checkpoint, bool)> {
        let own = self.run.deployments.own.as_ref().map(|(checkpoint, is_update)| (checkpoint, *is_update));
        own.or(self.deployments.head.as_ref().map(|head| (&head.latest, head.is_update)))
    }

    pub(crate) fn deployed_source(&self) -> Option<&GitSource> {
        self.deployments.head.as_ref()?.source.as_ref()
    }

    /// What the unit was last made from, even if a recreate has just destroyed it.
    pub(crate) fn last_applied(&self, key: &Key) -> Option<&ResolvedInputs> {
        self.record(key).and_then(|record| record.head.applied.as_ref()).or(self.run.deployments.destroyed.get(key))
    }

    /// Starts to keep deployments, with those of [`DeploymentStore::baseline`].
    pub(crate) fn start_deployments(&mut self, since: Checkpoint, baseline: Vec<Deployment>) {
        self.deployments.head = Some(DeploymentHead {
            latest: since.clone(),
            since,
            is_update: false,
            source: None,
            edited: BTreeSet::new(),
        });
        self.deployments.uncommitted = baseline;
        self.dirty.insert(Row::Deployments);
    }

    /// The deployments from here on are those of `operation`, and come after all so far.
    pub(crate) fn begin_deployments(&mut self, operation: &Operation) {
        self.advance(operation.started_at, Some(operation.id.clone()));
        let Some(head) = &mut self.deployments.head else { return };
        head.is_update = operation.kind == OperationType::Update;
        self.run.deployments.own = Some((head.latest.clone(), head.is_update));
        self.run.deployments.is_due_renewal = operation.options.due;
        if operation.deploys_its_source() {
            head.source = operation.source.clone().or(head.source.take());
        }
    }

    /// The deployments from here on come after those that the running operation has made, and replace none of them.
    pub(crate) fn continue_deployments(&mut self) {
        self.advance(Timestamp::now(), self.latest_deployments().and_then(|latest| latest.operation.clone()));
    }

    /// Frees what only the running operation needed.
    pub(crate) fn end_deployments(&mut self) {
        let run = &mut self.run.deployments;
        (self.deployments.written, run.destroyed, run.noted) = Default::default();
    }

    /// Is told of each instance that an update takes, before it is kept.
    pub(super) fn note_edit(&mut self, instance: &Instance) {
        let unplaced = |it: &Instance| Instance { position: None, name: String::new(), ..it.clone() };
        if let Some(head) = &mut self.deployments.head
            && self.instances.get(instance.id.as_str()).is_some_and(|kept| unplaced(kept) != unplaced(instance))
        {
            head.edited.insert(instance.id.clone());
            self.dirty.insert(Row::Deployments);
        }
    }

    /// At the end of an update. An edit that changes no unit, such as a wire that no child of a composite takes, is
    /// deployed too, or a rollback to this point would undo it.
    pub(crate) fn note_settled_edits(&mut self, is_settled: impl Fn(&Key) -> bool) {
        let Some(head) = self.deployments.head.as_mut().filter(|head| !head.edited.is_empty()) else { return };
        // By instance: one of its units, if all of them are settled.
        let mut settled = BTreeMap::<&str, Option<&ResolvedInputs>>::new();
        for (key, record) in self.units.iter().filter(|(key, _)| head.edited.contains(instance_id(key))) {
            let applied = record.head.applied.as_ref().filter(|_| is_settled(key));
            settled.entry(instance_id(key)).and_modify(|unit| *unit = unit.and(applied)).or_insert(applied);
        }
        head.edited.retain(|id| settled.get(id.as_str()).is_some_and(Option::is_none));
        settled.retain(|id, _| !self.run.deployments.noted.contains(*id));
        let unnoted: Vec<ResolvedInputs> = settled.into_values().flatten().cloned().collect();
        for inputs in unnoted {
            self.note(inputs.key.clone(), DeploymentEvent::Updated, Some(inputs));
        }
        self.dirty.insert(Row::Deployments);
    }

    fn advance(&mut self, now: Timestamp, operation: Option<String>) {
        let Some(head) = &mut self.deployments.head else { return };
        let next = head.latest.at.checked_add(SignedDuration::from_nanos(1)).unwrap_or(now);
        (head.latest, head.is_update) = (Checkpoint { at: now.max(next), operation }, false);
        self.run.deployments.own = Some((head.latest.clone(), false));
        self.dirty.insert(Row::Deployments);
    }

    /// Notes that these units are about to be forgotten, so that no rollback takes them for deployed.
    pub(crate) fn note_forgotten(&mut self, keys: &[Key]) {
        self.advance(Timestamp::now(), None);
        for key in keys {
            if let Some(applied) = self.last_applied(key).map(|applied| applied.key.clone()) {
                self.note(applied, DeploymentEvent::Forgotten, None);
            }
        }
    }

    /// Is told of each `Applied` and `Destroyed` that has been folded in, with what was applied until then.
    pub(super) fn note_deployment(&mut self, key: &Key, before: Option<ResolvedInputs>) {
        let Some(applied) = self.record(key).and_then(|record| record.head.applied.as_ref()) else {
            if let Some(before) = before {
                self.note(before.key.clone(), DeploymentEvent::Destroyed, None);
                self.run.deployments.destroyed.insert(key.clone(), before);
            }
            return;
        };
        // An update that only rewrites the marks after a move deploys nothing new.
        let before = before.map(|it| ResolvedInputs { origin: it.origin.for_update(), ..it });
        if before.as_ref() == Some(applied) {
            return;
        }
        let event = match before.as_ref().or(self.run.deployments.destroyed.get(key)) {
            None => DeploymentEvent::Created,
            Some(before) if before.key != applied.key => DeploymentEvent::MovedFrom(before.key.clone()),
            Some(_) => DeploymentEvent::Updated,
        };
        self.note(applied.key.clone(), event, Some(applied.clone()));
    }

    fn note(&mut self, key: Key, event: DeploymentEvent, inputs: Option<ResolvedInputs>) {
        let Some((checkpoint, is_update)) = self.current_checkpoint() else { return };
        let is_edited = self.deployments.head.as_ref().is_some_and(|head| head.edited.contains(instance_id(&key)));
        let has_instance = (inputs.is_some() || is_update) && !(is_edited && self.run.deployments.is_due_renewal);
        let mut deployment = self.deployment(key, checkpoint, event, inputs);
        deployment.instance.take_if(|_| !has_instance);
        self.run.deployments.noted.extend(deployment.instance.as_ref().map(|instance| instance.id.clone()));
        self.deployments.uncommitted.push(deployment);
    }

    fn deployment(
        &self,
        key: Key,
        Checkpoint { at, operation }: &Checkpoint,
        event: DeploymentEvent,
        inputs: Option<ResolvedInputs>,
    ) -> Deployment {
        Deployment {
            at: *at,
            operation: operation.clone(),
            event,
            instance: self.instances.get(instance_id(&key)).map(|instance| Instance::clone(instance)),
            definition: inputs.as_ref().and_then(|inputs| self.definition(&inputs.definition)).cloned(),
            inputs: inputs.map(|inputs| ResolvedInputs { credentials: Vec::new(), ..inputs }),
            key,
        }
    }

    /// Adds the deployments since the last call to `batch`.
    pub(crate) fn take_deployments(&mut self, key: &Arc<DataKey>, batch: &mut Batch) -> Result<(), Error> {
        let DeploymentLog { uncommitted, written, .. } = &mut self.deployments;
        rows::put_new(std::mem::take(uncommitted), key, written, batch)
    }
}
