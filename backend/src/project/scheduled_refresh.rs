//! Refreshes on a schedule. History is the only clock, so restarts and other servers keep to the same one.

use std::time::Duration;

use jiff::Timestamp;

use super::ProjectOperator;
use crate::{Error, ErrorCode, model::OperationType};

impl ProjectOperator {
    /// Call it with the lease held, so that no other server can start a refresh meanwhile.
    pub(super) async fn require_refresh_due(&self, every: Duration) -> Result<(), Error> {
        let early = |_| Err(Error::new(ErrorCode::Busy, format!("{} has just been refreshed", self.name)));
        self.until_refresh(every).await?.map_or(Ok(()), early)
    }

    /// `None` if one is due: `every` after the last refresh of the whole project, or else after its first operation.
    pub(crate) async fn until_refresh(&self, every: Duration) -> Result<Option<Duration>, Error> {
        let (now, mut before, mut wait) = (Timestamp::now(), None, None);
        loop {
            let page = self.services.state.operations(&self.name, 10, before.as_deref()).await?;
            for operation in page.operations {
                // From its end, so that a refresh that outlasts the interval leaves time for other operations.
                let ended = operation.finished_at.unwrap_or(operation.started_at);
                wait = every.checked_sub(now.duration_since(ended).try_into().unwrap_or_default());
                if wait.is_none() || (operation.kind == OperationType::Refresh && operation.instance_ids.is_empty()) {
                    return Ok(wait);
                }
            }
            before = page.next;
            if before.is_none() {
                return Ok(wait);
            }
        }
    }
}
