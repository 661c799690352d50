//! The point in history that a rollback goes back to.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use wirebay_library::{Change, Segment};

use super::{Scope, refused, timeline::Timeline};
use crate::{
    Error, ErrorCode,
    ledger::deployments::{Checkpoint, DeploymentEvent},
    model::{Effect, Operation, OperationRequest, Outcome, UnitRun},
    project::ProjectOperator,
};

const PAGE: u32 = 20;

pub(super) struct TargetSearch<'a> {
    pub operator: &'a ProjectOperator,
    pub timeline: &'a Timeline,
    pub request: &'a OperationRequest,
    pub scope: &'a Scope,
    /// The blueprint has args or wires in scope that are not applied.
    pub has_waiting_edit: bool,
}

fn is_settled(run: &UnitRun) -> bool {
    matches!(run.outcome, Some(Outcome::Changed | Outcome::Unchanged)) && run.rollback.is_none()
}

/// A rollback keeps today's protection and a type from `formerly`, and takes what a wire brings today. So none of these is
/// a change to go back from.
fn is_change(run: &UnitRun) -> bool {
    let is_brought = |change: &Change| {
        change.touches("inputs") && change.path.segments().iter().skip(2).any(|it| matches!(it, Segment::Field(_)))
    };
    let is_taken_over = run.changes.iter().any(|change| change.touches("type"));
    let is_kept = |it: &Change| {
        it.touches("protect") || is_brought(it) || (is_taken_over && (it.touches("type") || it.touches("definition")))
    };
    run.effect == Some(Effect::Destroyed) || !run.changes.iter().all(is_kept)
}

impl TargetSearch<'_> {
    pub(super) async fn named(&self, id: &str) -> Result<Checkpoint, Error> {
        let brought = self.timeline.deployments().rfind(|it| it.operation.as_deref() == Some(id)).map(|it| it.at);
        let operation = match (self.operator.operation(id).await, brought) {
            // It ran in the project that an instance has moved from.
            (Err(error), Some(at)) if error.code == ErrorCode::NotFound => {
                return Ok(Checkpoint { at, operation: Some(id.to_owned()) });
            }
            (operation, _) => operation?,
        };
        let (target, since) = (self.timeline.after(&operation), &self.timeline.since);
        match &since.operation {
            Some(first) if target.at < since.at => Err(refused(format!(
                "what {id} deployed was not kept; the deployments of {} start with {first}",
                self.operator.name
            ))),
            _ => Ok(target),
        }
    }

    /// The last success before the latest change. Only the units in scope count for either.
    pub(super) async fn usual(&self) -> Result<Checkpoint, Error> {
        let (name, timeline) = (&self.operator.name, self.timeline);
        let created = timeline.deployments().filter(|it| it.event == DeploymentEvent::Created);
        let created = created.filter(|it| self.scope.has(&timeline.current_id(&it.key, it.at)));
        let creators: HashSet<_> = created.filter_map(|it| it.operation.as_ref()).collect();
        let (mut is_past_change, mut before) = (false, None);
        'history: loop {
            let page = self.operator.services.state.operations(name, PAGE, before.as_deref()).await?;
            let ended = page.operations.iter().filter(|it| !it.status.is_active());
            for operation in ended.filter(|it| it.kind.deploys() && !it.options.renew) {
                let after = timeline.after(operation);
                let in_scope =
                    operation.units.iter().filter(|(key, _)| self.scope.has(&timeline.current_id(key, after.at)));
                let runs: Vec<_> = in_scope.map(|(_, run)| run).collect();
                let has_succeeded = runs.iter().all(|run| is_settled(run));
                let is_failed_release = !has_succeeded && self.has_waiting_edit;
                if after.at <= timeline.since.at {
                    is_past_change |= is_failed_release;
                    break 'history;
                }
                if is_past_change {
                    let has_deployed = timeline.has_deployed(operation);
                    if has_succeeded && runs.iter().any(|run| has_deployed || run.outcome == Some(Outcome::Changed)) {
                        return Ok(after);
                    }
                } else if let Some(to) = self.resumed(operation).filter(|_| !has_succeeded) {
                    return self.named(to).await;
                } else {
                    is_past_change =
                        is_failed_release || creators.contains(&operation.id) || runs.iter().any(|run| is_change(run));
                }
            }
            before = page.next;
            if before.is_none() {
                break;
            }
        }
        if let Some(checkpoint) = self.brought_along().await?.into_iter().rev().nth(usize::from(!is_past_change)) {
            return Ok(checkpoint);
        }
        if is_past_change && timeline.deployments().any(|it| it.event == DeploymentEvent::Baseline) {
            return Ok(timeline.since.clone());
        }
        Err(refused(format!(
            "{name} has no success from before the latest change{}; `wirebay history {name}` lists the operations that \
             `to` (`--to`) takes",
            self.scope.described()
        )))
    }

    /// When the instances in scope were deployed in the projects that they have moved from, oldest first. Empty if any of
    /// them began in this one.
    async fn brought_along(&self) -> Result<Vec<Checkpoint>, Error> {
        let (state, timeline) = (&self.operator.services.state, self.timeline);
        let in_scope = timeline.deployments().filter(|it| self.scope.has(&timeline.current_id(&it.key, it.at)));
        let mut points = BTreeMap::<_, bool>::new();
        for deployment in in_scope {
            let is_start = matches!(deployment.event, DeploymentEvent::Created | DeploymentEvent::Baseline);
            *points.entry((deployment.at, deployment.operation.clone())).or_default() |= is_start;
        }
        let mut brought = Vec::new();
        for ((at, operation), is_start) in points {
            let is_own = match &operation {
                Some(id) => state.operation(&self.operator.name, id).await?.is_some(),
                None => true,
            };
            if is_own && is_start {
                return Ok(Vec::new());
            }
            brought.extend((!is_own).then_some(Checkpoint { at, operation }));
        }
        Ok(brought)
    }

    /// Where `operation` was going, if it is a rollback of the same keys. Running that again has to finish it.
    fn resumed<'o>(&self, operation: &'o Operation) -> Option<&'o str> {
        let is_same = BTreeSet::from_iter(&operation.instance_ids) == BTreeSet::from_iter(&self.request.instance_ids);
        operation.rollback.as_ref().filter(|_| is_same)?.to.as_deref()
    }
}
