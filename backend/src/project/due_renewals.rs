//! Finding the renewals that are due, and the project as a renewal by the server sees it.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use jiff::Timestamp;
use wirebay_library::{Graph, Key, NodeKind};

use super::{
    ProjectOperator,
    snapshot::{MovedSnapshot, ProjectSnapshot},
};
use crate::{
    Error, ErrorCode,
    executor::recorded_graph,
    ledger::Ledger,
    model::{OperationRequest, OperationType},
    planner::{
        Declared, Shared,
        due_renewals::{RenewalNeed, next_renewal, renewal_needs},
        select::add_reachable,
    },
};

/// What a project's records say of its certificates.
#[derive(Default)]
pub(crate) struct RenewalSurvey {
    pub units: BTreeMap<Key, PendingRenewal>,
    /// When the next certificate comes due.
    pub next: Option<Timestamp>,
    /// The projects whose renewals may reach this one.
    pub providers: BTreeSet<String>,
    pub is_locked: bool,
}

pub(crate) struct PendingRenewal {
    pub need: RenewalNeed,
    /// Why it takes an update by a person.
    pub obstacle: Option<&'static str>,
    /// A running operation may be changing it, so its record says nothing final.
    pub is_under_way: bool,
}

impl ProjectSnapshot {
    /// With no graph, and nothing of the blueprint.
    fn without_blueprint(&self) -> Declared {
        Declared {
            library: self.library.clone(),
            // As with a broken blueprint, a unit that the graph lacks does not count as removed.
            fault: Some(Error::new(ErrorCode::Refused, "a renewal that is due does not read the blueprint")),
            secrets: self.secrets.clone().ok(),
            environment: self.environment.clone(),
            shared: self.providers.shared.clone(),
            is_as_applied: true,
            ..Declared::default()
        }
    }

    /// The units of a due renewal and all that they stand on, as they were last applied. No `movedFrom` is followed.
    pub(super) fn as_applied(&self, request: &OperationRequest) -> Result<MovedSnapshot, Error> {
        require_plain_renewal(request)?;
        let mut declared = self.without_blueprint();
        let ledger = declared.shared.with_rechecks(self.stored.ledger.clone());
        let mut keys = declared.due_units(&ledger, &request.instance_ids);
        let upstream = |key: &Key| ledger.record(key).map(|record| record.upstream()).unwrap_or_default();
        add_reachable(&mut keys, upstream, |_, _| {});
        // Today's nodes give only their rollouts, and the types that have taken over the recorded ones.
        let is_applied = |key: &&Key| ledger.record(key).is_some_and(|record| record.head.applied.is_some());
        let today = keys.iter().filter(is_applied).filter_map(|key| self.graph.nodes.get(key));
        let mut graph = Graph::default();
        graph.nodes.extend(today.map(|node| (node.key.clone(), node.clone())));
        declared.graph = Arc::new(graph);
        let mut graph = recorded_graph(&declared, &ledger, &Vec::from_iter(keys))?;
        for node in graph.nodes.values_mut() {
            // Their applied values are used, so none is missing or to be generated.
            if let NodeKind::Unit(unit) = &mut node.kind {
                unit.secrets.clear();
            }
        }
        declared.graph = Arc::new(graph);
        Ok(MovedSnapshot { declared, ledger, secret_changes: Default::default() })
    }
}

fn require_plain_renewal(request: &OperationRequest) -> Result<(), Error> {
    let it = request.options;
    let others = [it.dependents, it.refresh, it.force, it.prune, it.adopt, it.recover, it.ask, it.rollback_on_failure];
    let has_more =
        others.contains(&true) || request.action.is_some() || request.rollback.is_some() || !request.answers.is_empty();
    if request.kind == OperationType::Update && it.renew && it.no_delete && !has_more {
        return Ok(());
    }
    Err(Error::new(ErrorCode::Invalid, "`due` goes only with an update that has `renew`, `noDelete` and nothing else"))
}

impl ProjectOperator {
    /// Unless the project is in memory, has something due or has wires from others, this reads only its records, and
    /// keeps nothing.
    pub(crate) async fn survey_renewals(&self) -> Result<RenewalSurvey, Error> {
        let now = Timestamp::now();
        let is_in_memory = self.live.lock().snapshot.is_some();
        if !is_in_memory {
            let ledger = self.load(None).await?.ledger;
            if ledger.providers().is_empty() && renewal_needs(&Shared::default(), &ledger).is_empty() {
                return Ok(RenewalSurvey { next: next_renewal(&ledger, now), ..RenewalSurvey::default() });
            }
        }
        let snapshot = self.current().await?;
        let (declared, ledger): (_, &Ledger) = (snapshot.without_blueprint(), &snapshot.stored.ledger);
        let pending = |(key, need): (Key, RenewalNeed)| {
            let obstacle = declared.renewal_obstacle(ledger, &key);
            let live = self.live.lock();
            let mut changing = live.projection.running().filter(|it| it.kind.deploys());
            let is_under_way = changing.any(|operation| operation.units.contains_key(&key));
            (key, PendingRenewal { need, obstacle, is_under_way })
        };
        Ok(RenewalSurvey {
            units: renewal_needs(&declared.shared, ledger).into_iter().map(pending).collect(),
            next: next_renewal(ledger, now),
            providers: ledger.providers().clone(),
            is_locked: snapshot.secrets_fault().is_some(),
        })
    }
}
