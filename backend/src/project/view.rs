//! An instance's state, as it follows from what is declared, recorded and going on.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use serde::{Deserialize, Serialize};
use wirebay_library::{Key, Map, Node, NodeKind};
use wirebay_runner::{ResolvedInputs, RunKind, UnitRecord};

use super::{placement::placement, renamed::RenamedUnits};
use crate::{
    ledger::Ledger,
    model::{InstanceState, Operation, OperationType, Reason, ReasonKind, Status, UnitRun},
    planner::{Answers, DeclarationStatus, Declared, abridge, record_reasons, renewal},
};

#[derive(Default)]
pub(super) struct View {
    pub declared: Declared,
    /// While this process runs operations, its keys are those of their launches. [`View::records`] has today's.
    pub ledger: Arc<Ledger>,
    /// By the keys of the launch.
    pub activities: HashMap<Key, Activity>,
    pub renamed: RenamedUnits,
    pub health: super::health::HealthResults,
}

/// What a unit is doing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Activity {
    pub status: Status,
    pub count: Option<(usize, usize)>,
    pub message: Option<String>,
}

impl Activity {
    pub(super) fn new(status: Status) -> Activity {
        Activity { status, count: None, message: None }
    }

    /// The activity that the operation's type implies.
    pub(super) fn of(operation: &Operation) -> Activity {
        Activity::new(match operation.kind {
            OperationType::Update | OperationType::Recreate => Status::Updating,
            OperationType::Destroy => Status::Destroying,
            OperationType::Refresh => Status::Refreshing,
            OperationType::Action => Status::Created,
        })
    }
}

fn blank(key: &Key, parent: Option<&Key>, component: &str) -> InstanceState {
    InstanceState {
        key: key.clone(),
        parent_key: parent.cloned(),
        name: parent.and_then(|parent| key.get(parent.len() + 1..)).unwrap_or(key).to_owned(),
        component: component.to_owned(),
        status: Status::NotCreated,
        resources: 0,
        total_resources: 0,
        error: None,
        blocked_by: None,
        message: None,
        outdated: Vec::new(),
        may_be_outdated: false,
        queued: false,
        orphaned: false,
        protected: false,
        renewable: false,
        problems: Vec::new(),
        show: Map::default(),
        health: None,
        show_as: BTreeMap::new(),
        placement: None,
    }
}

/// How many of a program's resources in doubt an error names. The plan and the list of resources name all.
const DOUBTS_SHOWN: usize = 10;

/// Why a unit at rest reads `error`.
fn error_of(record: &UnitRecord) -> Option<String> {
    let unfinished = record.head.unfinished.as_ref().map(|unfinished| {
        let run = if unfinished.run == RunKind::Destroy { "destroy" } else { "update" };
        let error =
            unfinished.error.clone().unwrap_or_else(|| format!("its {run} was interrupted; run it again to finish"));
        let parts = record.resources.values().filter_map(|resource| resource.parts()).flatten();
        let doubts = parts.filter_map(|part| Some(format!("\n{}: {}", part.name, part.doubt.as_ref()?)));
        error + &doubts.take(DOUBTS_SHOWN).collect::<String>()
    });
    unfinished.or_else(|| record.head.unread.clone())
}

impl View {
    /// The records under the keys that the blueprint has today.
    pub(super) fn records(&self) -> &Arc<Ledger> {
        self.renamed.ledger.as_ref().unwrap_or(&self.ledger)
    }

    pub(super) fn follow_renames<'a>(&mut self, running: impl Iterator<Item = &'a Operation>) {
        self.renamed = match Vec::from_iter(running) {
            running if running.is_empty() => RenamedUnits::default(),
            running => RenamedUnits::new(&self.declared.graph, &self.ledger, &running),
        };
    }

    /// Sets the activities from the history of another process's operations.
    pub(super) fn follow(&mut self, operations: &[Operation]) {
        let mut known = std::mem::take(&mut self.activities);
        for operation in operations.iter().filter(|it| it.holds_units()) {
            let running = operation.units.iter().filter(|(_, run)| run.is_under_way());
            self.activities
                .extend(running.map(|(key, _)| (key.clone(), known.remove(key).unwrap_or(Activity::of(operation)))));
        }
    }

    pub(super) fn destroyed(state: &InstanceState) -> InstanceState {
        InstanceState { orphaned: state.orphaned, ..blank(&state.key, state.parent_key.as_ref(), &state.component) }
    }

    fn declared_state(&self, node: &Node) -> InstanceState {
        InstanceState {
            name: node.name.clone(),
            protected: node.protect,
            problems: self.declared.problems(node),
            ..blank(&node.key, node.parent.as_ref(), &node.component)
        }
    }

    /// The state of a key that is a unit today or in the records. `None` if it is neither, or is not worth showing.
    pub(super) fn unit(&self, key: &Key, run: Option<&UnitRun>) -> Option<InstanceState> {
        let (node, record) = (self.declared.graph.nodes.get(key), self.records().record(key));
        let mut state = match (node, record.and_then(|record| record.resolved())) {
            (Some(node), _) if node.unit().is_some() || record.is_some() => self.declared_state(node),
            (None, Some(resolved)) if self.records().is_deployed(key) => self.recorded_state(key, resolved),
            _ => return None,
        };
        if let Some((node, unit)) = node.and_then(|node| Some((node, node.unit()?))) {
            let (mut reasons, desired) = self.declared.check_outdated(self.records(), node, unit, &Answers::new());
            abridge(&mut reasons);
            let mut compared = desired.iter().chain(record.and_then(|record| record.head.applied.as_ref()));
            state.may_be_outdated =
                reasons.is_empty() && compared.any(|resolved| self.declared.cannot_compare(resolved));
            state.outdated = reasons;
            state.total_resources = unit.definition.resources().count();
        }
        if let Some(record) = record {
            self.add_record(&mut state, record);
        }
        let applied = record.and_then(|record| self.records().definition(&record.resolved()?.definition));
        let definition = applied.or_else(|| Some(&node?.unit()?.definition));
        state.placement = definition.and_then(|definition| placement(definition, record.map(|record| &**record)));
        match self.activities.get(self.renamed.launch_key(key)) {
            Some(activity) => activity.show_in(&mut state),
            None => state.queued = run.is_some_and(|run| run.outcome.is_none()),
        }
        Some(state)
    }

    fn recorded_state(&self, key: &Key, resolved: &ResolvedInputs) -> InstanceState {
        InstanceState {
            protected: self.declared.is_protected(key, self.records().record(key).map(|record| &**record)),
            ..blank(key, resolved.ancestors.first().map(|parent| &parent.key), &resolved.component)
        }
    }

    fn add_record(&self, state: &mut InstanceState, record: &UnitRecord) {
        let blocked = self.records().require_unblocked(&state.key).err();
        state.error = blocked.map(|error| error.message).or_else(|| error_of(record));
        state.blocked_by = record.blocked_by().map(|remote_job| remote_job.runner.clone());
        state.status = match (&state.error, &record.head.applied) {
            (Some(_), _) => Status::Error,
            (None, Some(_)) => Status::Created,
            (None, None) => Status::NotCreated,
        };
        let mut recorded = record.head.missing.len();
        for (_, resource) in record.current() {
            let (settled, all) = match resource.parts() {
                Some(parts) => (parts.iter().filter(|part| part.doubt.is_none()).count(), parts.len()),
                None => (usize::from(!resource.is_in_doubt()), 1),
            };
            state.resources += settled;
            recorded += all;
        }
        let settled = record.head.applied.is_some() && record.head.unfinished.is_none();
        state.total_resources = if settled { recorded } else { recorded.max(state.total_resources) };
        state.health = self.health_of(&state.key);
        state.show = super::records::shown(&record.head.show);
        state.show_as = super::facts::formats(&self.declared.library, &state.component, &state.show);
        state.renewable = renewal::certificates(record).next().is_some();
        match self.declared.declaration_status(&state.key, record) {
            DeclarationStatus::Declared => {}
            DeclarationStatus::Retyped { key, .. } if key == state.key => {}
            DeclarationStatus::Retyped { .. } | DeclarationStatus::Unknown => state.outdated = record_reasons(record),
            DeclarationStatus::Dropped => {
                state.orphaned = true;
                state.outdated = vec![Reason::new(ReasonKind::Removed, "its composite no longer has it")];
            }
            DeclarationStatus::Orphan => state.orphaned = true,
        }
    }

    /// The composites, with nothing of their children summed up in them yet, and the units.
    pub(super) fn all(&self, running: &[&Operation]) -> (BTreeMap<Key, InstanceState>, Vec<InstanceState>) {
        let nodes = &self.declared.graph.nodes;
        let recorded = self.records().records().map(|(key, _)| key).filter(|key| !nodes.contains_key(*key));
        let run = |key| {
            let runs = running.iter().filter_map(|operation| operation.units.get(self.renamed.launch_key(key)));
            runs.min_by_key(|run| run.outcome.is_some())
        };
        let mut units: Vec<_> = nodes.keys().chain(recorded).filter_map(|key| self.unit(key, run(key))).collect();
        let is_composite =
            |node: &&Node| !matches!(node.kind, NodeKind::Unit(_)) && self.records().record(&node.key).is_none();
        let mut composites: BTreeMap<_, _> =
            nodes.values().filter(is_composite).map(|node| (node.key.clone(), self.declared_state(node))).collect();
        // A type that has changed shows in the records below the instance as well as in its own.
        let retyped: HashMap<_, _> = self.declared.retyped(self.records().deployed()).collect();
        for state in units.iter_mut().chain(composites.values_mut()) {
            state.problems.extend(retyped.get(&state.key).cloned());
        }
        // What stood above an orphan is known only from the orphan's record.
        for unit in units.iter().filter(|unit| !nodes.contains_key(&unit.key)) {
            let ancestors =
                self.records().record(&unit.key).and_then(|it| it.resolved()).map_or(&[][..], |it| &it.ancestors);
            for (at, ancestor) in ancestors.iter().enumerate().filter(|(_, it)| !nodes.contains_key(&it.key)) {
                let state = || blank(&ancestor.key, ancestors.get(at + 1).map(|it| &it.key), &ancestor.component);
                composites.entry(ancestor.key.clone()).or_insert_with(state).orphaned = unit.orphaned;
            }
        }
        (composites, units)
    }
}

impl Activity {
    pub(super) fn show_in(&self, state: &mut InstanceState) {
        // An action leaves the unit's status and error as they are.
        if self.status == Status::Created {
            (state.message, state.queued) = (self.message.clone(), false);
            return;
        }
        state.status = self.status;
        (state.resources, state.total_resources) = self.count.unwrap_or((0, state.total_resources));
        (state.error, state.blocked_by, state.queued) = (None, None, false);
        state.message.clone_from(&self.message);
        // A run is recorded as unfinished from its start, in case of a crash.
        if self.status != Status::Refreshing {
            state.outdated.retain(|reason| reason.kind != ReasonKind::Unfinished);
        }
    }
}
