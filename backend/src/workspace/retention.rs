//! Drops old logs, operations and audit entries, so that a server that works all year does not grow without end.

use std::{collections::HashSet, time::Duration};

use jiff::Timestamp;
use tokio::time::sleep;

use crate::{
    Error, OperatorManager,
    model::{Operation, SCHEDULE},
    ports::access::AuditScope,
    settings::Retention,
};

/// How many operations are dropped at once, so that no commit waits long.
const BATCH: usize = 100;

pub(super) async fn drop_expired(manager: OperatorManager, retention: Retention) {
    let Retention { logs, routine, history, audit } = retention;
    let Some(shortest) = [logs, routine, history, audit].into_iter().flatten().min() else { return };
    let services = manager.services();
    loop {
        let now = Timestamp::now();
        let [logs, routine, history, audit] = [logs, routine, history, audit].map(|age| now.checked_sub(age?).ok());
        if let Some(before) = logs {
            match services.state.drop_logs(before).await {
                Ok(0) => {}
                Ok(lines) => tracing::info!(lines, "dropped the logs of operations that ended before {before:.0}"),
                Err(error) => tracing::warn!("old logs cannot be dropped: {error}"),
            }
        }
        match drop_operations(&manager, routine, history).await {
            Ok(0) => {}
            Ok(operations) => tracing::info!(operations, "dropped old operations from history"),
            Err(error) => tracing::warn!("old operations cannot be dropped: {error}"),
        }
        for (before, scope) in [(routine, AuditScope::Routine), (audit, AuditScope::All)] {
            let Some(before) = before else { continue };
            match services.access.drop_entries(before, scope).await {
                Ok(0) => {}
                Ok(entries) => tracing::info!(entries, "dropped entries of the audit log from before {before:.0}"),
                Err(error) => tracing::warn!("old entries of the audit log cannot be dropped: {error}"),
            }
        }
        sleep(shortest.clamp(Duration::from_secs(1), Duration::from_secs(3600))).await;
    }
}

/// `routine` is the limit for what the schedule launched, and `all` for every operation.
async fn drop_operations(
    manager: &OperatorManager,
    routine: Option<Timestamp>,
    all: Option<Timestamp>,
) -> Result<usize, Error> {
    let (state, mut dropped) = (&manager.services().state, 0);
    for project in state.projects().await? {
        for (before, launched_by) in [(routine, Some(SCHEDULE)), (all, None)] {
            let Some(before) = before else { continue };
            let mut expired = without_clocks(state.old_operations(&project, before, launched_by).await?);
            if expired.iter().any(|operation| operation.kind.deploys()) {
                let deployments = manager.operator(&project).deployments().list(None).await?;
                let named: HashSet<_> = deployments.into_iter().filter_map(|it| it.deployment.operation).collect();
                expired.retain(|operation| !named.contains(&operation.id));
            }
            for batch in expired.chunks(BATCH) {
                state.drop_operations(&project, &Vec::from_iter(batch.iter().map(|it| it.id.clone()))).await?;
            }
            if !expired.is_empty() {
                state.drop_unit_lists(&project).await?;
            }
            dropped += expired.len();
        }
    }
    Ok(dropped)
}

/// Leaves out those that a schedule may count from: the oldest, the newest, and the newest of each recurring job.
fn without_clocks(newest_first: Vec<Operation>) -> Vec<Operation> {
    let (count, mut jobs) = (newest_first.len(), HashSet::new());
    let mut is_clock = |at: usize, operation: &Operation| {
        let is_scheduled = operation.launched_by.as_deref() == Some(SCHEDULE);
        let job = (operation.title(), operation.instance_ids.clone(), is_scheduled);
        (!operation.kind.deploys() && jobs.insert(job)) || at == 0 || at + 1 == count
    };
    newest_first.into_iter().enumerate().filter(|(at, it)| !is_clock(*at, it)).map(|(_, it)| it).collect()
}
