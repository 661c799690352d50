//! Reports operations to the server's log, its metrics and a webhook.

mod format;
mod metrics;
pub(crate) mod notice;
mod outbox;
pub(crate) mod webhook;

use crate::project::{MonitoredOperation, OperationMonitor};
use std::sync::{Arc, OnceLock};

use self::notice::{Drift, Notice};
use crate::{
    ledger::Ledger,
    model::{Operation, OperationStatus, OperationType},
};
pub(crate) use metrics::{Metrics, UnitCounts};
use tokio::sync::{mpsc, watch};

#[derive(Default)]
pub(crate) struct Monitor {
    pub(crate) metrics: Metrics,
    /// The way into the outbox. Only a server with a webhook has one.
    notices: OnceLock<mpsc::UnboundedSender<(Notice, outbox::Unfinished)>>,
    /// Work that a stopping server waits for holds a receiver.
    pub(super) unfinished: watch::Sender<()>,
}

/// An operation that this process runs.
struct RunningOperation {
    monitor: Arc<Monitor>,
    project: String,
    /// The drift at the operation's start, so that the webhook is told only of new drift. `None` without a webhook.
    drift: Option<Drift>,
    _running: metrics::GaugeGuard,
    _unfinished: watch::Receiver<()>,
}

impl OperationMonitor for Monitor {
    fn begin(self: Arc<Self>, project: &str, operation: &Operation, ledger: &Ledger) -> Box<dyn MonitoredOperation> {
        let (id, kind, caller) = (operation.id.as_str(), operation.kind, operation.launched_by.as_deref());
        tracing::info!(project, operation = id, caller, "type" = %kind, "operation started");
        Box::new(RunningOperation {
            monitor: self.clone(),
            project: project.to_owned(),
            drift: self.notices.get().map(|_| Drift::of(ledger)),
            _running: self.metrics.operation(),
            _unfinished: self.unfinished.subscribe(),
        })
    }
}

impl Monitor {
    pub(super) fn notify(&self, notice: Notice) {
        if let Some(notices) = self.notices.get() {
            _ = notices.send((notice, self.unfinished.subscribe()));
        }
    }
}

impl MonitoredOperation for RunningOperation {
    fn end(self: Box<Self>, operation: &Operation, ledger: Option<&Ledger>) {
        let RunningOperation { monitor, project, .. } = &*self;
        let (id, kind, caller) = (operation.id.as_str(), operation.kind, operation.launched_by.as_deref());
        let took = operation.finished_at.map(|end| end.duration_since(operation.started_at));
        let (seconds, outcome) = (took.unwrap_or_default().as_secs_f64().max(0.0), word(operation.status));
        monitor.metrics.note_operation(kind, &outcome, seconds);
        if matches!(operation.status, OperationStatus::Failed | OperationStatus::Interrupted) {
            tracing::warn!(project, operation = id, caller, "type" = %kind, outcome, seconds, "operation ended");
        } else {
            tracing::info!(project, operation = id, caller, "type" = %kind, outcome, seconds, "operation ended");
        }
        // One that was interrupted is reported from history, by whichever server finds it.
        if operation.status == OperationStatus::Failed {
            monitor.notify(Notice::failure(project, operation));
        }
        let drifted = self.drift.as_ref().zip(ledger).map(|(before, ledger)| Drift::of(ledger).units_beyond(before));
        let mut units = drifted.unwrap_or_default();
        // Drift in other units is told by the operation that has found it.
        units.retain(|key| kind != OperationType::Action && operation.units.contains_key(key));
        if !units.is_empty() {
            monitor.notify(Notice::drift(project, operation, units));
        }
    }
}

/// A variant, as the API spells it.
fn word(variant: impl serde::Serialize) -> String {
    serde_json::json!(variant).as_str().unwrap_or_default().to_owned()
}
