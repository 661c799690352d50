//! From a request to a plan, and the checks that come before an operation's first write.

use std::sync::Arc;

use wirebay_runner::{Mode, Realm};

use super::{
    ProjectOperator,
    situation::{Moved, Situation},
};
use crate::{
    Error, ErrorCode,
    backends::secret::SecretChanges,
    files,
    ledger::Ledger,
    planner::{Given, PlanId, select},
    run::{Assignment, Clearance, OtherProjects, Preview},
    wire::{OperationRequest, OperationType, Plan, ReasonKind},
};

const STATE_MAY_BE_MISSING: &str = "This workspace has a wirebay.lock and no state, so its state may be missing. If it was \
    deployed from another folder or machine, bring that state here with `wirebay state import`, or take its objects back \
    with `recover` (`--recover`).";

/// A request that has been found sound, with all that it works on.
pub(super) struct Prepared {
    pub assignment: Assignment,
    pub ledger: Arc<Ledger>,
    pub situation: Situation,
    /// Answers given in advance, which are saved at launch.
    pub advance: Given,
    pub moved_secrets: SecretChanges,
}

impl ProjectOperator {
    /// What the request would do. It changes nothing.
    pub async fn plan(self: &Arc<Self>, request: OperationRequest) -> Result<Plan, Error> {
        let request = Arc::new(request);
        let mut plan = loop {
            let prepared = self.prepare(self.sync().await?, request.clone()).await?;
            let plan = self.review(&prepared, self.plan_id(&prepared), Mode::Preview).await?.0;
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
        let mut selection = select(&declared, &ledger, &request)?;
        let realm = Realm { owner: self.services.owner().await?, project: self.name.clone() };
        if !selection.update.keys.is_empty() && ledger.records().next().is_none() && self.may_lack_state().await? {
            selection.notes.push(STATE_MAY_BE_MISSING.to_owned());
        }
        let selection = Arc::new(selection);
        let (runner, library) = (self.services.runner.clone(), self.services.library.clone());
        let other_projects =
            OtherProjects { state: self.services.state.clone(), secrets: self.services.secrets.clone() };
        let assignment = Assignment { runner, library, other_projects, realm, declared, request, selection };
        Ok(Prepared { assignment, ledger, situation, advance, moved_secrets: secret_changes })
    }

    /// Whether the workspace has been used elsewhere, and no project has any state here.
    async fn may_lack_state(&self) -> Result<bool, Error> {
        Ok(!self.services.store.new_lock().is_noted() && self.services.state.projects().await?.is_empty())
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

    /// Makes a plan, and what a run that is to do no more than that plan needs.
    async fn review(
        &self,
        prepared: &Prepared,
        inputs: impl Future<Output = Result<PlanId, Error>>,
        mode: Mode,
    ) -> Result<(Plan, Clearance), Error> {
        let (inputs, preview) = tokio::join!(inputs, prepared.assignment.clone().preview(&prepared.ledger, mode));
        let (inputs, Preview { steps, notes, deletes, adoptions, clearance }) = (inputs?, preview?);
        let reasons = steps.iter().flat_map(|step| step.reasons.iter().map(move |reason| (&step.key, reason)));
        let drift: Vec<_> = reasons.filter(|(_, reason)| reason.kind == ReasonKind::Drifted).collect();
        let id = inputs.with_findings(&(&deletes, adoptions, drift));
        let clearance = Clearance { reviewed: Some(Arc::new(deletes)), ..clearance };
        Ok((Plan { id, kind: prepared.assignment.request.kind, steps, notes }, clearance))
    }

    /// Checks protection, `noDelete` and the plan's id over the whole operation, as things stand now. A refresh needs none.
    pub(super) async fn preflight(&self, prepared: &Prepared) -> Result<(Option<Plan>, Clearance), Error> {
        let request = &prepared.assignment.request;
        let Some(id) = &request.plan_id else {
            if request.kind == OperationType::Refresh {
                return Ok((None, Clearance::default()));
            }
            let (plan, clearance) = self.review(prepared, self.plan_id(prepared), Mode::Preflight).await?;
            return Ok((Some(plan), Clearance { reviewed: None, ..clearance }));
        };
        let stale = |cause| Error::new(ErrorCode::StalePlan, format!("the plan {id} is stale: {cause}; plan again"));
        let inputs = self.plan_id(prepared).await?;
        if !inputs.begins(id) {
            return Err(stale(
                "its keys or options were others, or the blueprint, a module, a secret or state has changed since",
            ));
        }
        let (plan, clearance) = self.review(prepared, async { Ok(inputs) }, Mode::Preflight).await?;
        if plan.id == *id {
            Ok((Some(plan), clearance))
        } else {
            Err(stale("what exists outside has changed since it was made"))
        }
    }
}
