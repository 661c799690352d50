//! Sends `failure` for the operations that a crash or a lost lease has cut off, since their own process cannot.

use std::{collections::HashMap, time::Duration};

use jiff::{SignedDuration, Timestamp};
use tokio::time::sleep;

use super::monitor::notice::Notice;
use crate::{Error, OperatorManager, model::OperationStatus, ports::state::StateVersion};

const TICK: Duration = Duration::from_secs(5);
/// The name of the duty, and the kind of the rows that hold the ids of the operations that were reported.
const KIND: &str = "interruptions";
/// How many of a project's newest operations are looked at, and how long ago they may have started.
const NEWEST: u32 = 20;
const MAX_AGE: SignedDuration = SignedDuration::from_hours(72);

pub(super) async fn report_interruptions(manager: OperatorManager) {
    let mut seen = HashMap::new();
    while !manager.is_closing() {
        if let Err(error) = report_changed(&manager, &mut seen).await {
            tracing::debug!("interrupted operations cannot be looked for: {error}");
        }
        sleep(TICK).await;
    }
}

async fn report_changed(manager: &OperatorManager, seen: &mut HashMap<String, StateVersion>) -> Result<(), Error> {
    let services = manager.services();
    if !services.monitor_store.claim(KIND, TICK * 4).await? {
        return Ok(());
    }
    for project in services.state.projects().await? {
        let version = services.state.version(&project).await?;
        if seen.get(&project) != Some(&version) {
            report(manager, &project).await?;
            seen.insert(project, version);
        }
    }
    Ok(())
}

async fn report(manager: &OperatorManager, project: &str) -> Result<(), Error> {
    let (services, since) = (manager.services(), Timestamp::now() - MAX_AGE);
    let mut operations = services.state.operations(project, NEWEST, None).await?.operations;
    operations.retain(|it| it.status == OperationStatus::Interrupted && it.started_at > since);
    if operations.is_empty() {
        return Ok(());
    }
    let (mut reported, mut rows) = (services.monitor_store.get(project, KIND).await?, Vec::new());
    for operation in operations.iter().filter(|it| reported.remove(&it.id).is_none()) {
        manager.monitor().notify(Notice::failure(project, operation));
        rows.push((operation.id.clone(), Some(String::new())));
    }
    rows.extend(reported.into_keys().map(|id| (id, None)));
    services.monitor_store.put(project, KIND, rows).await
}
