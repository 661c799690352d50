//! From a request to a plan, and the checks that come before an operation's first write.

use std::{
    collections::BTreeSet,
    sync::Arc,
    time::{Duration, Instant},
};

use wirebay_library::Key;
use wirebay_runner::{Mode, Realm};

use super::{
    ProjectOperator,
    situation::{Moved, Situation},
    sources::Sources,
};
use crate::{
    Error, ErrorCode,
    backends::secret::SecretChanges,
    files,
    ledger::Ledger,
    planner::{Given, PlanId, select},
    run::{Assignment, Clearance, Detail},
    wire::{OperationRequest, OperationType, Plan, ReasonKind},
};

/// For how long what a plan has read outside may stand in for a launch's own checks.
const FRESH: Duration = Duration::from_secs(5);

/// A request that has been found sound, with all that it works on.
pub(super) struct Prepared {
    pub assignment: Assignment,
    pub ledger: Arc<Ledger>,
    pub situation: Situation,
    /// Answers given in advance, which are saved at launch.
    pub advance: Given,
    pub moved_secrets: SecretChanges,
}

#[derive(Clone)]
pub(super) struct Reviewed {
    inputs: PlanId,
    sources: Sources,
    id: String,
    clearance: Clearance,
    made: Instant,
}

impl ProjectOperator {
    /// What the request would do. It changes nothing.
    pub async fn plan(self: &Arc<Self>, request: OperationRequest) -> Result<Plan, Error> {
        self.plan_in(Detail::Full, request).await
    }

    pub(crate) async fn plan_in(self: &Arc<Self>, detail: Detail, request: OperationRequest) -> Result<Plan, Error> {
        let request = Arc::new(request);
        let mut plan = loop {
            let prepared = self.prepare(self.sync().await?, request.clone()).await?;
            let plan = self.review(&prepared, self.plan_id(&prepared), detail).await?.0;
            // A plugin is pinned when it is first used, and a plan's id holds the pins.
            if self.services.library.load().await?.pins == prepared.assignment.declared.library.pins {
                break plan;
            }
        };
        if self.live.lock().board.operation().is_some() {
            plan.notes.push("An operation is running, so this plan will not hold for long.".to_owned());
        }
        Ok(plan)
    }

    pub(super) async fn prepare(
        &self,
        situation: Situation,
        request: Arc<OperationRequest>,
    ) -> Result<Prepared, Error> {
        self.services.require_kinds().await?;
        situation.require_secrets()?;
        let situation = situation.strict();
        let (answered, advance) = self.with_answers(&situation, &request).await?;
        let Moved { declared, ledger, secret_changes } = answered.moved();
        let selection = Arc::new(select(&declared, &ledger, &request)?);
        let realm = Realm { owner: self.services.owner().await?, project: self.name.clone() };
        let (runner, library) = (self.services.runner.clone(), self.services.library.clone());
        let assignment = Assignment { runner, library, realm, declared, request, selection };
        Ok(Prepared { assignment, ledger, situation, advance, moved_secrets: secret_changes })
    }

    async fn plan_id(&self, prepared: &Prepared) -> Result<PlanId, Error> {
        let owner = &prepared.assignment.realm.owner;
        let key = match &prepared.situation.stored.key {
            Ok(Some(key)) => Some(key.fingerprint_key()),
            _ => self.services.secrets.fingerprint_key().await?,
        };
        let key = key.unwrap_or_else(|| blake3::derive_key("wirebay plan without an identity", owner.as_bytes()));
        let (assignment, ledger) = (prepared.assignment.clone(), prepared.ledger.clone());
        files::blocking(move || {
            let Assignment { realm, declared, request, selection, .. } = &assignment;
            Ok(PlanId::new(realm, key, declared, &ledger, request, selection))
        })
        .await
    }

    async fn review(
        &self,
        prepared: &Prepared,
        inputs: impl Future<Output = Result<PlanId, Error>>,
        detail: Detail,
    ) -> Result<(Plan, Reviewed), Error> {
        let preview = prepared.assignment.clone().preview(&prepared.ledger, Mode::Preview, detail);
        let (inputs, preview) = tokio::join!(inputs, preview);
        let (inputs, preview, sources) = (inputs?, preview?, Sources::of(prepared));
        let reasons = preview.steps.iter().flat_map(|step| step.reasons.iter().map(move |reason| (&step.key, reason)));
        let drift: Vec<_> = reasons.filter(|(_, reason)| reason.kind == ReasonKind::Drifted).collect();
        let id = inputs.with_findings(&(&preview.deletes, drift));
        let clearance = Clearance { reviewed: Some(Arc::new(preview.deletes)), just_read: Arc::new(preview.just_read) };
        let reviewed = Reviewed { inputs, sources, id: id.clone(), clearance, made: Instant::now() };
        *self.last_plan.lock() = Some(reviewed.clone());
        Ok((Plan { id, kind: prepared.assignment.request.kind, steps: preview.steps, notes: preview.notes }, reviewed))
    }

    /// Checks protection, `noDelete` and the plan's id over the whole operation.
    pub(super) async fn preflight(&self, prepared: &Prepared, after: Option<&str>) -> Result<Clearance, Error> {
        let last = self.last_plan.lock().take();
        match &prepared.assignment.request.plan_id {
            Some(id) => self.clear_reviewed(prepared, id, last).await,
            None => Ok(Clearance { reviewed: None, just_read: self.clear_unreviewed(prepared, after, last).await? }),
        }
    }

    /// Returns [`Clearance::just_read`].
    async fn clear_unreviewed(
        &self,
        prepared: &Prepared,
        after: Option<&str>,
        last: Option<Reviewed>,
    ) -> Result<Arc<BTreeSet<Key>>, Error> {
        let request = &prepared.assignment.request;
        if request.kind == OperationType::Refresh {
            return Ok(Arc::default());
        }
        if let Some(last) = last.filter(|last| !request.options.refresh || last.made.elapsed() < FRESH)
            && (last.sources.are_those_of(prepared) || last.inputs == self.plan_id(prepared).await?)
        {
            // Someone else's plan may have read an object before this request was made, and before it drifted.
            return Ok(if after == Some(&last.id) { last.clearance.just_read } else { Arc::default() });
        }
        let reads = request.options.refresh || request.kind == OperationType::Recreate;
        let mode = if reads { Mode::Preview } else { Mode::Estimate };
        Ok(prepared.assignment.clone().preview(&prepared.ledger, mode, Detail::Brief).await?.just_read.into())
    }

    async fn clear_reviewed(&self, prepared: &Prepared, id: &str, last: Option<Reviewed>) -> Result<Clearance, Error> {
        let stale = |cause| Error::new(ErrorCode::StalePlan, format!("the plan {id} is stale: {cause}; plan again"));
        let inputs = self.plan_id(prepared).await?;
        if !inputs.begins(id) {
            return Err(stale(
                "its keys or options were others, or the blueprint, a module, a secret or state has changed since",
            ));
        }
        let reviewed = match last.filter(|last| last.id == id && !prepared.assignment.request.options.refresh) {
            Some(last) => last,
            None => self.review(prepared, async { Ok(inputs) }, Detail::Full).await?.1,
        };
        if reviewed.id == id {
            Ok(reviewed.clearance)
        } else {
            Err(stale("what exists outside has changed since it was made"))
        }
    }
}
