//! Refuses to create an instance that has moved to another project, in a workspace that has yet to hear of the move.

use std::collections::BTreeSet;

use crate::{
    Error, ErrorCode, Services,
    ledger::{Ledger, deployments::instance_id, origins},
    planner::Selection,
};

/// A workspace that has the instance in its new project is up to date, so the one here is another of that id.
pub(super) async fn require_none(
    services: &Services,
    project: &str,
    selection: &Selection,
    ledger: &Ledger,
) -> Result<(), Error> {
    let new: BTreeSet<_> =
        selection.update.keys.iter().filter(|key| !ledger.is_deployed(key)).map(|key| instance_id(key)).collect();
    if new.is_empty() {
        return Ok(());
    }
    for target in services.state.projects_with(&origins::row(project)).await?.iter().filter(|it| *it != project) {
        let arrived = origins::arrived_from(project, &services.state.load(target).await?.rows);
        let declared = match services.projects.blueprint(target).await {
            Err(error) if error.code != ErrorCode::NotFound => continue,
            blueprint => blueprint.unwrap_or_default(),
        };
        if let Some(id) = arrived.iter().find(|id| new.contains(id.as_str()) && !declared.instances.contains_key(id)) {
            let message = format!(
                "{id} has moved from {project} to another project, where it is deployed and this workspace does not \
                 declare it; bring the workspace up to date, or give this instance another id"
            );
            return Err(Error::new(ErrorCode::Refused, message));
        }
    }
    Ok(())
}
