//! Finds the jobs of a remote runner that no operation waits for, in any project.

use async_trait::async_trait;
use wirebay_runner::Entry;

use super::OperatorManager;
use crate::{Error, ErrorCode, ports::remote::RemoteJobLedger};

#[async_trait]
impl RemoteJobLedger for OperatorManager {
    async fn abandoned(&self, runner: &str) -> Result<Vec<(String, String)>, Error> {
        let mut jobs = Vec::new();
        for project in self.services().state.projects().await? {
            match self.operator(&project).abandoned(runner).await {
                Ok(ids) => jobs.extend(ids.into_iter().map(|id| (project.clone(), id))),
                Err(error) if error.code == ErrorCode::Busy => {}
                Err(error) => tracing::warn!("cannot look for the open jobs of {project}: {error}"),
            }
        }
        Ok(jobs)
    }

    async fn record_late(&self, runner: &str, project: &str, id: &str, entries: &[Entry]) -> Result<(), Error> {
        if !self.services().state.projects().await?.iter().any(|it| it == project) {
            return Ok(());
        }
        self.operator(project).record_late(runner, id, entries).await
    }
}
