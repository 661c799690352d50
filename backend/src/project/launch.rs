//! An operation's lifecycle, from taking the project's lease to its last commit.

use super::MonitoredOperation;
use std::{sync::Arc, time::Duration};

use futures::StreamExt;
use jiff::Timestamp;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use wirebay_runner::{Cancel, random_text};

use super::{
    ProjectOperator,
    live::OwnOperation,
    planning::PreparedRequest,
    rollback::PreparedRollback,
    snapshot::{ProjectSnapshot, StoredState},
    source,
};
use crate::{
    Error, ErrorCode,
    executor::{ApplyContext, LedgerWriter, PreflightResult, RunInput, RunState},
    ledger::{DataKey, Ledger, deployments::DeploymentStore},
    model::{Caller, Operation, OperationRequest, OperationStatus, OperationType, Outcome, Rollback, UnitRun},
    ports::state::{Batch, ProjectLease},
};

/// How a launch came about.
#[derive(Default)]
pub(crate) struct LaunchOrigin {
    /// Who history says launched it.
    pub by: Option<String>,
    /// The interval of a scheduled refresh, which starts only if it is still due.
    pub every: Option<Duration>,
}

impl ProjectOperator {
    /// Returns once the operation is recorded, with what its checks found as its `plan`. A caller that goes away during
    /// the checks launches nothing. After them, it goes on whatever becomes of the caller.
    pub async fn launch(self: &Arc<Self>, request: OperationRequest) -> Result<Operation, Error> {
        self.launch_for(request, LaunchOrigin::default()).await
    }

    pub(crate) async fn launch_for(
        self: &Arc<Self>,
        request: OperationRequest,
        origin: LaunchOrigin,
    ) -> Result<Operation, Error> {
        let (request, snapshot) = tokio::join!(self.with_source(request), self.sync());
        let (request, snapshot) = (Arc::new(request), snapshot?);
        self.require_idle()?;
        // An invalid request is refused before the lease is taken, which is the first write to disk.
        let mut prepared = self.prepare(snapshot, request.clone()).await?;
        let lease = self.lease().await?;
        if let Some(every) = origin.every {
            self.require_refresh_due(every).await?;
        }
        let snapshot = self.sync().await?;
        if snapshot.stored.revision != prepared.snapshot.stored.revision {
            prepared = self.prepare(snapshot, request).await?;
        }
        prepared.require_current_commit()?;
        let (plan, preflight) = self.preflight(&prepared).await?;
        if prepared.advance_answers.values().flat_map(|answers| answers.keys()).any(|it| it.starts_with("args.")) {
            super::inheritance::require_editable(&*self.services.projects, &self.name).await?;
        }
        if let Some(rollback) = &prepared.rollback {
            // The lease does not fence the blueprint. An empty commit proves that it still holds.
            self.require_idle()?;
            lease.commit(Batch::default()).await?;
            Box::pin(rollback.restoration.write(self)).await?;
        }
        let crashed = |_| Error::new(ErrorCode::Unavailable, "the launch crashed; this is a fault in Wirebay");
        let operation =
            tokio::spawn(self.clone().start(prepared, lease, preflight, origin.by)).await.map_err(crashed)??;
        Ok(Operation { plan: plan.map(Box::new), ..operation })
    }

    fn require_idle(&self) -> Result<(), Error> {
        if self.closing.is_cancelled() {
            return Err(Error::new(ErrorCode::Unavailable, "the server is shutting down"));
        }
        self.live.lock().projection.operation().map_or(Ok(()), |Operation { kind, id, .. }| {
            let message = format!("{} is busy with the {kind} {id}; wait for its end, or cancel it", self.name);
            Err(Error::new(ErrorCode::Busy, message))
        })
    }

    /// Takes the project's lease. A holder with no running operation is about to release it or to start one, so that case is
    /// retried.
    pub(crate) async fn lease(&self) -> Result<Box<dyn ProjectLease>, Error> {
        let mut tries = 0..40;
        loop {
            match self.services.state.lease(&self.name).await {
                Err(error) if error.code == ErrorCode::Busy && tries.next().is_some() => {
                    self.sync().await?;
                    self.require_idle()?;
                    tokio::time::sleep(Duration::from_millis(25)).await;
                }
                // This process's operation has lost its lease and is still winding down, so `sync` would give stale records.
                Ok(_) if self.live.lock().own.is_some() => {
                    self.sync().await?;
                    self.require_idle()?;
                }
                held => return held,
            }
        }
    }

    /// Who history says launched an operation of this caller's.
    pub(crate) async fn launcher(&self, caller: &Caller) -> String {
        source::launcher(&self.services.environment, caller).await
    }

    pub(crate) fn deployments(&self) -> DeploymentStore<'_> {
        DeploymentStore { state: &*self.services.state, project: &self.name }
    }

    /// Opens a writer for `ledger`. A project's data key is generated on first use.
    pub(super) async fn open_writer(
        &self,
        lease: Box<dyn ProjectLease>,
        stored: &mut StoredState,
        ledger: Ledger,
    ) -> Result<LedgerWriter, Error> {
        if let Some(key) = stored.key.clone()? {
            return Ok(LedgerWriter::durable(ledger, lease, key, None));
        }
        let key = Arc::new(DataKey::generate());
        stored.wrapped_key = Some(self.services.secrets.wrap(&self.name, key.bytes()).await?);
        stored.key = Ok(Some(key.clone()));
        Ok(LedgerWriter::durable(ledger, lease, key, stored.wrapped_key.clone()))
    }

    async fn start(
        self: Arc<Self>,
        prepared: PreparedRequest,
        lease: Box<dyn ProjectLease>,
        preflight: PreflightResult,
        by: Option<String>,
    ) -> Result<Operation, Error> {
        self.services.record_backend_types(false).await?;
        let PreparedRequest {
            run_input,
            ledger,
            snapshot: ProjectSnapshot { mut stored, .. },
            advance_answers,
            moved_secrets,
            rollback,
            ..
        } = prepared;
        let mut ledger = Ledger::clone(&ledger);
        let deploys = run_input.request.kind != OperationType::Refresh;
        if deploys && ledger.deployments_since().is_none() {
            let (since, baseline) = self.deployments().baseline(&ledger).await?;
            ledger.start_deployments(since, baseline);
        }
        run_input.prepare(&mut ledger);
        run_input.note_intent(&mut ledger, &preflight);
        let shown = Arc::new(ledger.clone());
        let lost = lease.lost();
        if !moved_secrets.is_empty() || !advance_answers.is_empty() {
            // Secrets and args go to backends that the lease does not fence. An empty commit proves that the lease still holds.
            lease.commit(Batch::default()).await?;
        }
        let writer = Arc::new(self.open_writer(lease, &mut stored, ledger).await?);
        if !moved_secrets.is_empty() {
            self.services.secrets.set(&self.name, moved_secrets).await?;
        }
        self.save(advance_answers).await?;

        let (operation, cancel, ended) =
            (new_operation(&run_input, rollback, by), Cancel::default(), CancellationToken::new());
        {
            let _turn = self.syncing.lock().await;
            self.require_idle()?;
            if deploys {
                writer.pending().ledger.begin_deployments(&operation);
            }
            writer.note_operation(&operation);
            writer.commit().await?;
            let mut live = self.live.lock();
            let (id, cancel, ended) = (operation.id.clone(), cancel.clone(), ended.clone());
            live.own = Some(OwnOperation { id, cancel, cancels: [0, 0], ended, questions: Vec::new() });
            live.view.ledger = shown.clone();
            live.begin_own(operation.clone());
        }
        self.services.lock_file.note_operation();
        let monitored = self.monitor.clone().begin(&self.name, &operation, &shown);
        drop(shown);
        if self.closing.is_cancelled() {
            cancel.raise_to(1);
        }
        let apply_context =
            ApplyContext { writer: writer.clone(), cancel: cancel.clone(), preflight, observer: self.clone() };
        let mut last = operation.clone();
        tokio::spawn(async move {
            tokio::spawn(self.clone().share_progress(ended.clone()));
            let _ended = ended.drop_guard();
            let mut listeners = JoinSet::from_iter([self.clone().watch_cancel_requests()]);
            listeners.spawn(kill_once_lost(lost.clone(), cancel.clone()));
            let tally = tokio::spawn(run_input.apply(apply_context)).await;
            set_final_status(&mut last, tally.ok(), &cancel, writer.failure());
            self.finish(last, writer, stored, &lost, monitored).await;
            if !lost.is_cancelled() {
                let operator = self.clone();
                tokio::spawn(async move { operator.write_removals().await });
            } else {
                // Catches up with what the lease's next holder has written. If that fails, the next `sync` reports it.
                tokio::spawn(async move { self.sync().await.map(drop) });
            }
        });
        Ok(operation)
    }

    /// Other processes ask for a cancel through state.
    async fn watch_cancel_requests(self: Arc<Self>) {
        let mut versions = self.services.state.watch(&self.name);
        while let Some(version) = versions.next().await {
            if let Some(id) = &version.running {
                self.live.lock().count_cancels(Some(id), |cancels| cancels[1] = version.cancels);
            }
        }
    }

    /// Cancels this process's operation, if it has this `id`. Returns the token that fires at its end.
    pub(crate) fn cancel_own(&self, id: Option<&str>) -> Option<CancellationToken> {
        self.live.lock().count_cancels(id, |cancels| cancels[0] += 1)
    }

    /// The lease is released before the end is announced, so that the next operation can start at once.
    async fn finish(
        &self,
        mut operation: Operation,
        writer: Arc<LedgerWriter>,
        stored: StoredState,
        lost: &CancellationToken,
        monitored: Box<dyn MonitoredOperation>,
    ) {
        let _turn = self.syncing.lock().await;
        writer.note_operation(&operation);
        let committed = writer.commit().await;
        let ledger = writer.close();
        let stored = match committed {
            Ok(revision) => {
                Ok(StoredState { revision: revision.unwrap_or_default(), ledger: Arc::new(ledger), ..stored })
            }
            Err(error) => {
                operation.status =
                    if lost.is_cancelled() { OperationStatus::Interrupted } else { OperationStatus::Failed };
                operation.error = Some(format!("state cannot be written: {error}"));
                self.load(Some(&stored)).await
            }
        };
        monitored.end(&operation, stored.as_ref().ok().map(|stored| &*stored.ledger));
        let mut live = self.live.lock();
        live.own = None;
        live.unrecorded = operation.error.is_some().then(|| operation.clone());
        if let (Some(snapshot), Ok(stored)) = (&mut live.snapshot, stored) {
            snapshot.stored = stored;
        }
        live.end(operation);
    }
}

/// Kills the run when its lease is lost: another server may work on the same objects, and no more results can be recorded.
async fn kill_once_lost(lost: CancellationToken, cancel: Cancel) {
    lost.cancelled().await;
    cancel.raise_to(2);
}

fn new_operation(
    RunInput { request, selection, .. }: &RunInput,
    rollback: Option<PreparedRollback>,
    launched_by: Option<String>,
) -> Operation {
    let started_at = Timestamp::now();
    Operation {
        id: format!("{}-{}", started_at.strftime("%Y%m%d-%H%M%S"), random_text(6).to_lowercase()),
        kind: request.kind,
        instance_ids: rollback.as_ref().map_or(&request.instance_ids, |it| &it.keys).clone(),
        options: request.options,
        launched_by,
        source: request.source.clone(),
        rollback: rollback.map(|it| Rollback { to: it.plan.to }),
        unit_list: None,
        started_at,
        finished_at: None,
        status: OperationStatus::Running,
        cancelling: false,
        units: selection.keys().into_iter().map(|key| (key.clone(), UnitRun::default())).collect(),
        error: None,
        notes: selection.notes.clone(),
        plan: None,
    }
}

fn set_final_status(operation: &mut Operation, tally: Option<RunState>, cancel: &Cancel, unwritten: Option<Error>) {
    if let Some(tally) = tally {
        (operation.units, operation.notes, operation.error) = (tally.units, tally.notes, tally.error);
    }
    let any = |outcome| operation.units.values().any(|run| run.outcome == outcome);
    let crashed = || any(None).then(|| "the operation crashed; this is a fault in Wirebay".to_owned());
    let error =
        unwritten.map(|error| format!("state cannot be written: {error}")).or(operation.error.clone()).or_else(crashed);
    operation.status = match error {
        None if cancel.is_requested() => OperationStatus::Cancelled,
        None if !any(Some(Outcome::Failed)) => OperationStatus::Succeeded,
        _ => OperationStatus::Failed,
    };
    (operation.error, operation.finished_at) = (error, Some(Timestamp::now()));
}
