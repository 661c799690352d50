//! An operation from its first commit to its last.

use std::sync::Arc;

use futures::StreamExt;
use jiff::Timestamp;
use tokio_util::sync::CancellationToken;
use wirebay_runner::Cancel;

use super::{
    MonitoredOperation, ProjectOperator,
    coordinator::Task,
    launch::{Admitted, Launch},
    live::OwnOperation,
    run_observer::OperationObserver,
};
use crate::{
    Error,
    executor::{ApplyContext, PendingState, RunState},
    model::{Operation, OperationStatus, Outcome},
};

const GAVE_WAY: &str = "It gave way to a person who needed one of its units.";

impl ProjectOperator {
    /// Records the operation as running, and lets it go on by itself. A failure gives the task back.
    pub(super) async fn start(
        self: Arc<Self>,
        task: Task,
        launch: &Launch,
        admitted: Admitted,
    ) -> Result<Operation, Box<(Task, Error)>> {
        let (run_input, preflight) = (admitted.prepared.run_input.clone(), admitted.preflight.clone());
        let operation = match self.begin(&task, launch, admitted).await {
            Ok(operation) => operation,
            Err(error) => return Err(Box::new((task, error))),
        };
        self.services.lock_file.note_operation();
        let shown = self.live.lock().view.ledger.clone();
        let monitored = self.monitor.clone().begin(&self.name, &operation, &shown);
        let (id, holds_units) = (operation.id.clone(), operation.holds_units());
        let observer = Arc::new(OperationObserver { operator: self.clone(), id, holds_units });
        let context = ApplyContext { writer: task.writer.clone(), cancel: task.cancel.clone(), preflight, observer };
        let mut last = operation.clone();
        tokio::spawn(async move {
            let tally = tokio::spawn(run_input.apply(context)).await;
            set_final_status(&mut last, tally.ok(), &task.cancel, task.writer.failure());
            self.finish(task, last, monitored).await;
        });
        Ok(operation)
    }

    async fn begin(
        self: &Arc<Self>,
        task: &Task,
        launch: &Launch,
        Admitted { mut prepared, difference, preflight, .. }: Admitted,
    ) -> Result<Operation, Error> {
        self.services.record_backend_types(false).await?;
        let (secrets, answers) =
            (std::mem::take(&mut prepared.moved_secrets), std::mem::take(&mut prepared.advance_answers));
        if !secrets.is_empty() || !answers.is_empty() {
            task.coordinator.ledger.require_lease().await?;
        }
        if !secrets.is_empty() {
            self.services.secrets.set(&self.name, secrets).await?;
        }
        self.save(answers).await?;

        let _turn = self.admitting.lock().await;
        self.require_due(launch).await?;
        let deploys = launch.request.kind.deploys();
        let is_first = deploys && task.writer.pending().ledger.deployments_since().is_none();
        let baseline = if is_first { Some(self.deployments().baseline(&prepared.ledger).await?) } else { None };
        let operation = launch.operation(&prepared, OperationStatus::Running);
        let is_changed = !difference.is_empty();
        let prepare = |pending: &mut PendingState| {
            difference.apply_to(&mut pending.ledger);
            if is_changed {
                pending.reindex();
            }
            let ledger = &mut pending.ledger;
            if let Some((since, baseline)) = baseline {
                ledger.start_deployments(since, baseline);
            }
            prepared.run_input.prepare(ledger);
            prepared.run_input.note_intent(ledger, &preflight);
            if deploys {
                ledger.begin_deployments(&operation);
            }
        };
        self.record(task, &operation, prepare).await.map(|()| operation)
    }

    /// Commits an operation that is queued or starts, and shows it. The caller holds `admitting`.
    pub(super) async fn record(
        self: &Arc<Self>,
        task: &Task,
        operation: &Operation,
        prepare: impl FnOnce(&mut PendingState),
    ) -> Result<(), Error> {
        let _syncing = self.syncing.lock().await;
        self.require_open()?;
        task.writer.failure().map_or(Ok(()), Err)?;
        let change = || {
            prepare(&mut task.writer.pending());
            task.writer.note_operation(operation);
        };
        self.commit(task, change).await?;
        let records = task.coordinator.ledger.records();
        let mut live = self.live.lock();
        live.own.entry(operation.id.clone()).or_insert_with(|| {
            let (cancel, ended) = (task.cancel.clone(), CancellationToken::new());
            let heard = self.clone().hear_cancels(operation.id.clone(), task.coordinator.lost.clone(), cancel.clone());
            tokio::spawn(ended.clone().run_until_cancelled_owned(heard));
            OwnOperation { cancel, cancels: [0, 0], ended }
        });
        live.begin_own(operation.clone(), records);
        if self.closing.is_cancelled() {
            task.cancel.raise_to(1);
        }
        Ok(())
    }

    /// Other processes ask for a cancel through state. A lost lease kills the run: another server may work on the same objects,
    /// and no more results can be recorded.
    async fn hear_cancels(self: Arc<Self>, id: String, lost: CancellationToken, cancel: Cancel) {
        let mut versions = self.services.state.watch(&self.name);
        while let Some(Some(version)) = lost.run_until_cancelled(versions.next()).await {
            if let Some(count) = version.active.get(&id) {
                self.live.lock().count_cancels(&id, |cancels| cancels[1] = *count);
            }
        }
        lost.cancelled().await;
        cancel.raise_to(2);
    }

    /// Cancels this process's operation with this `id`, or all of them. Returns the tokens that fire at their ends.
    pub(crate) fn cancel_own(&self, id: Option<&str>) -> Vec<CancellationToken> {
        let mut live = self.live.lock();
        let ids: Vec<_> = live.own.keys().filter(|own| id.is_none_or(|id| id == *own)).cloned().collect();
        ids.iter().filter_map(|id| live.count_cancels(id, |cancels| cancels[0] += 1)).collect()
    }

    /// The locks, and with the last task the lease, are released before the end is announced, so that the next operation can
    /// start at once.
    pub(super) async fn finish(
        self: &Arc<Self>,
        task: Task,
        mut operation: Operation,
        monitored: Box<dyn MonitoredOperation>,
    ) {
        let (_turn, _syncing) = (self.admitting.lock().await, self.syncing.lock().await);
        let lost = task.coordinator.lost.clone();
        let (is_last, was_asked, stored) = {
            let live = self.live.lock();
            let was_asked = live.own.get(&operation.id).is_some_and(|own| own.cancels != [0, 0]);
            (live.own.len() == 1, was_asked, live.snapshot.as_ref().map(|it| it.stored.clone()))
        };
        if operation.status == OperationStatus::Cancelled
            && !(was_asked || lost.is_cancelled() || self.closing.is_cancelled())
        {
            operation.notes.push(GAVE_WAY.to_owned());
        }
        task.writer.note_operation(&operation);
        let committed = task.writer.commit().await.map(|revision| (revision, task.coordinator.ledger.records()));
        drop(task);
        let mut reloaded = None;
        if let Err(error) = &committed {
            operation.status = if lost.is_cancelled() { OperationStatus::Interrupted } else { OperationStatus::Failed };
            operation.error = Some(format!("state cannot be written: {error}"));
            reloaded = if is_last { self.load(stored.as_ref()).await.ok() } else { None };
        }
        let records = committed.as_ref().ok().map(|(_, records)| records);
        monitored.end(&operation, records.or(reloaded.as_ref().map(|stored| &*stored.ledger)));
        let mut live = self.live.lock();
        let _ended = live.own.remove(&operation.id).map(|own| own.ended.drop_guard());
        match committed {
            Ok((revision, records)) => {
                live.unrecorded.clear();
                live.keep_records(revision, records);
            }
            Err(_) => {
                live.unrecorded.push(operation.clone());
                live.snapshot.iter_mut().zip(reloaded).for_each(|(snapshot, stored)| snapshot.stored = stored);
            }
        }
        if live.projection.operation(&operation.id).is_some_and(|it| it.status == OperationStatus::Queued) {
            live.newest = Some(operation.id.clone());
        }
        live.end(vec![operation]);
        let operator = self.clone();
        match lost.is_cancelled() {
            false => drop(tokio::spawn(async move { operator.write_removals().await })),
            // Catches up with what the lease's next holder has written. If that fails, the next `sync` reports it.
            true => drop(tokio::spawn(async move { operator.sync().await.map(drop) })),
        }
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
    // A first cancel lets an action finish, and its backup is then as good as any.
    let has_acted = operation.action.is_some() && any(Some(Outcome::Changed));
    operation.status = match error {
        None if cancel.is_requested() && !has_acted => OperationStatus::Cancelled,
        None if !any(Some(Outcome::Failed)) => OperationStatus::Succeeded,
        _ => OperationStatus::Failed,
    };
    (operation.error, operation.finished_at) = (error, Some(Timestamp::now()));
}
