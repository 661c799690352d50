//! How an operator reports its operations to the workspace's log, metrics and webhook.

use std::sync::Arc;

use crate::{ledger::Ledger, model::Operation};

pub(crate) trait OperationMonitor: Send + Sync {
    fn begin(self: Arc<Self>, project: &str, operation: &Operation, ledger: &Ledger) -> Box<dyn MonitoredOperation>;
}

pub(crate) trait MonitoredOperation: Send {
    /// `ledger` is what state now holds, if that is known.
    fn end(self: Box<Self>, operation: &Operation, ledger: Option<&Ledger>);
}
