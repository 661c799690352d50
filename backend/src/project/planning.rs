//! From a request to a plan, and the checks that come before an operation's first write.

use std::{collections::BTreeSet, sync::Arc};

use wirebay_library::Key;
use wirebay_runner::{Mode, OwnerScope};

use super::{
    ProjectOperator,
    rollback::{self, PreparedRollback},
    snapshot::{MovedSnapshot, ProjectSnapshot},
    source::{git_source, older_commit},
};
use crate::{
    Error, ErrorCode,
    executor::{OtherProjects, PreflightResult, Preview, RunInput},
    ledger::Ledger,
    model::{Operation, OperationRequest, OperationType, Plan, ReasonKind},
    planner::{Answers, PlanId, select},
    ports::secret::SecretChanges,
    util::files,
};

const STATE_MAY_BE_MISSING: &str = "This workspace has a wirebay.lock and no state, so its state may be missing. If it was \
    deployed from another folder or machine, bring that state here with `wirebay state import`, or take its objects back \
    with `recover` (`--recover`).";
const RECOVERING: &str = "This workspace has a wirebay.lock and no state, so its state may be missing. The objects that bear \
    its mark are taken back.";

const ALLOW_OLDER: &str = "bring the workspace up to date, or set `allowOlder` (`--allow-older`)";

/// A validated request, with its selection and the snapshot that it runs on.
pub(super) struct PreparedRequest {
    pub run_input: RunInput,
    pub ledger: Arc<Ledger>,
    pub snapshot: ProjectSnapshot,
    /// Answers given in advance, which are saved at launch.
    pub advance_answers: Answers,
    pub moved_secrets: SecretChanges,
    /// Notes for the plan that would be stale once the operation has ended.
    pub plan_notes: Vec<String>,
    /// The units that a plan previews without asking their providers.
    pub offline: BTreeSet<Key>,
    pub rollback: Option<PreparedRollback>,
    /// Says that it is from an older commit than the last deployed one, if it is.
    older: Option<String>,
}

impl PreparedRequest {
    pub(super) fn require_current_commit(&self) -> Result<(), Error> {
        match self.older.as_ref().filter(|_| !self.run_input.request.options.allow_older) {
            Some(older) => Err(Error::new(ErrorCode::Refused, format!("{older}; {ALLOW_OLDER}"))),
            None => Ok(()),
        }
    }
}

impl ProjectOperator {
    /// What the request would do. It changes nothing.
    pub async fn plan(self: &Arc<Self>, request: OperationRequest) -> Result<Plan, Error> {
        let request = Arc::new(self.with_source(request).await);
        self.plan_prepared(|| async { self.prepare(self.current().await?, request.clone()).await }).await
    }

    pub(super) async fn plan_prepared<F>(&self, prepare: impl Fn() -> F) -> Result<Plan, Error>
    where
        F: Future<Output = Result<PreparedRequest, Error>>,
    {
        let mut plan = loop {
            let prepared = prepare().await?;
            let plan = self.make_plan(&prepared, self.plan_id(&prepared), Mode::Preview).await?.0;
            // A plugin is pinned when it is first used, and a plan's id holds the pins.
            if self.services.library.load().await?.pins == prepared.run_input.declared.library.pins {
                break plan;
            }
        };
        let is_unfinished =
            |operation: &Operation, key: &Key| operation.units.get(key).is_some_and(|it| it.outcome.is_none());
        if self
            .live
            .lock()
            .projection
            .running()
            .any(|it| it.kind != OperationType::Action && plan.steps.iter().any(|step| is_unfinished(it, &step.key)))
        {
            plan.notes.push("An operation is running, so this plan will not hold for long.".to_owned());
        }
        Ok(plan)
    }

    /// A request that names no commit is from the workspace's. A due renewal is from none.
    pub(super) async fn with_source(&self, request: OperationRequest) -> OperationRequest {
        match request.source {
            _ if request.options.due => OperationRequest { source: None, ..request },
            Some(_) => request,
            None => OperationRequest { source: git_source(&self.services.environment).await, ..request },
        }
    }

    pub(super) async fn prepare(
        &self,
        snapshot: ProjectSnapshot,
        request: Arc<OperationRequest>,
    ) -> Result<PreparedRequest, Error> {
        self.services.require_backend_types().await?;
        if let Some(blueprint) = snapshot.blueprint.as_ref().ok().filter(|it| it.is_abstract && !request.options.due) {
            let message = format!(
                "{} is abstract, so no operation runs on it; name a project that extends it, or take `abstract` out of {}",
                self.name, blueprint.file
            );
            return Err(Error::new(ErrorCode::Refused, message));
        }
        snapshot.require_secrets()?;
        if request.kind != OperationType::Update && (request.rollback.is_some() || request.options.rollback_on_failure)
        {
            return Err(Error::new(
                ErrorCode::Invalid,
                format!("only an update can roll back, and this is a {}", request.kind),
            ));
        }
        let (snapshot, request, mut rollback) = match request.rollback.clone().filter(|_| !request.options.due) {
            Some(wanted) => {
                let (snapshot, update, prepared) =
                    Box::pin(rollback::prepare(self, snapshot, &request, &wanted)).await?;
                (snapshot, Arc::new(update), Some(prepared))
            }
            None => (snapshot, request, None),
        };
        let snapshot = snapshot.without_stale_graph();
        let (answered, advance_answers) = self.with_answers(&snapshot, &request).await?;
        let MovedSnapshot { declared, ledger, secret_changes } =
            if request.options.due { answered.as_applied(&request)? } else { answered.moved() };
        let mut selection = select(&declared, &ledger, &request)?;
        Box::pin(super::moved_away::require_none(&self.services, &self.name, &selection, &ledger)).await?;
        let owner_scope = OwnerScope { owner: self.services.owner().await?, project: self.name.clone() };
        let mut plan_notes = Vec::new();
        if !selection.update.keys.is_empty() && ledger.records().next().is_none() && self.may_lack_state().await? {
            match request.options.recover {
                true => plan_notes.push(RECOVERING.to_owned()),
                false => selection.notes.push(STATE_MAY_BE_MISSING.to_owned()),
            }
        }
        if let Some(rollback) = &mut rollback {
            rollback.note_others(&selection, &declared, &ledger);
            selection.notes.append(&mut rollback.notes);
        }
        let uses_checkout = rollback.as_ref().is_none_or(PreparedRollback::uses_checkout);
        let older = older_commit(&self.name, &request, &ledger).filter(|_| uses_checkout);
        match (&older, request.options.allow_older) {
            (Some(older), true) => selection.notes.push(format!("This goes back in git: {older}.")),
            (Some(older), false) => plan_notes.push(format!("A launch is refused: {older}; {ALLOW_OLDER}.")),
            (None, _) => {}
        }
        let selection = Arc::new(selection);
        let (runner, library) = (self.services.runner.clone(), self.services.library.clone());
        let other_projects = self.other_projects();
        let run_input = RunInput { runner, library, other_projects, owner_scope, declared, request, selection };
        super::runner_grants::require_runners(&*self.services.access, &run_input, &ledger).await?;
        Ok(PreparedRequest {
            run_input,
            ledger,
            snapshot,
            advance_answers,
            moved_secrets: secret_changes,
            plan_notes,
            rollback,
            older,
            offline: BTreeSet::new(),
        })
    }

    pub(super) fn other_projects(&self) -> OtherProjects {
        OtherProjects { state: self.services.state.clone(), secrets: self.services.secrets.clone() }
    }

    /// Whether the workspace has been used elsewhere, and no project has any state here.
    async fn may_lack_state(&self) -> Result<bool, Error> {
        Ok(!self.services.lock_file.is_new() && self.services.state.projects().await?.is_empty())
    }

    async fn plan_id(&self, prepared: &PreparedRequest) -> Result<PlanId, Error> {
        let owner = &prepared.run_input.owner_scope.owner;
        let key = match &prepared.snapshot.stored.key {
            Ok(Some(key)) => Some(key.fingerprint_key()),
            _ => self.services.secrets.fingerprint_key().await?,
        };
        let key = key.unwrap_or_else(|| blake3::derive_key("wirebay plan without an identity", owner.as_bytes()));
        let (run_input, ledger) = (prepared.run_input.clone(), prepared.ledger.clone());
        let rollback = prepared.rollback.as_ref().map(|it| it.plan.clone());
        files::blocking(move || {
            let RunInput { owner_scope, declared, request, selection, .. } = &run_input;
            let id = PlanId::new(owner_scope, key, declared, &ledger, request, selection);
            Ok(rollback.iter().fold(id, |id, plan| id.covering(plan)))
        })
        .await
    }

    /// Makes a plan, and the preflight result that limits a run to that plan's deletes.
    async fn make_plan(
        &self,
        prepared: &PreparedRequest,
        inputs: impl Future<Output = Result<PlanId, Error>>,
        mode: Mode,
    ) -> Result<(Plan, PreflightResult), Error> {
        let (inputs, preview) = tokio::join!(inputs, prepared.run_input.clone().preview(&prepared.ledger, mode));
        let (inputs, Preview { steps, notes, mut deletes, adoptions, preflight }) = (inputs?, preview?);
        // Offline, any change to a plugin's object is a possible replacement. The id allows none of those.
        for step in steps.iter().filter(|step| prepared.offline.contains(&step.key)) {
            let is_possible = |name: &str| step.resources.iter().any(|it| it.possible && it.name == name);
            deletes.entry(step.key.clone()).or_default().retain(|(name, _)| !is_possible(name));
        }
        deletes.retain(|_, resources| !resources.is_empty());
        let reasons = steps.iter().flat_map(|step| step.reasons.iter().map(move |reason| (&step.key, reason)));
        let drift: Vec<_> = reasons.filter(|(_, reason)| reason.kind == ReasonKind::Drifted).collect();
        let id = inputs.with_findings(&(&deletes, adoptions, drift));
        let preflight = PreflightResult { reviewed: Some(Arc::new(deletes)), ..preflight };
        let notes = prepared.plan_notes.iter().cloned().chain(notes).collect();
        let (rollback, older_commit) = (prepared.rollback.as_ref().map(|it| it.plan.clone()), prepared.older.is_some());
        Ok((Plan { id, kind: prepared.run_input.request.kind, steps, notes, rollback, older_commit }, preflight))
    }

    /// Checks protection, `noDelete` and the plan's id over the whole operation, as things stand now. A refresh or an action needs none.
    pub(super) async fn preflight(&self, prepared: &PreparedRequest) -> Result<(Option<Plan>, PreflightResult), Error> {
        let request = &prepared.run_input.request;
        let Some(id) = &request.plan_id else {
            if !request.kind.deploys() {
                return Ok((None, PreflightResult::default()));
            }
            let (plan, preflight) = self.make_plan(prepared, self.plan_id(prepared), Mode::Preflight).await?;
            return Ok((Some(plan), PreflightResult { reviewed: None, ..preflight }));
        };
        let stale = |cause| Error::new(ErrorCode::StalePlan, format!("the plan {id} is stale: {cause}; plan again"));
        let inputs = self.plan_id(prepared).await?;
        if !inputs.is_prefix_of(id) {
            return Err(stale(
                "its keys or options were others, or the blueprint, a module, a secret or state has changed since",
            ));
        }
        let (plan, preflight) = self.make_plan(prepared, async { Ok(inputs) }, Mode::Preflight).await?;
        if plan.id == *id {
            Ok((Some(plan), preflight))
        } else {
            Err(stale("what exists outside has changed since it was made"))
        }
    }
}
