//! What a terminal on one of the project's instances would run, and where. A terminal holds no unit and no lease.

use wirebay_runner::OwnerScope;

use super::ProjectOperator;
use crate::{Error, executor::TerminalTargets, model::TerminalRequest, ports::runner::TerminalJob};

impl ProjectOperator {
    pub(crate) async fn terminal_job(&self, key: &str, request: TerminalRequest) -> Result<TerminalJob, Error> {
        self.with_terminal_targets(key, |targets| targets.job(key, request)).await
    }

    /// The names of the servers that the instance gives, or else takes.
    pub(crate) async fn server_names(&self, key: &str) -> Result<Vec<String>, Error> {
        self.with_terminal_targets(key, |targets| targets.server_names(key)).await
    }

    async fn with_terminal_targets<T>(
        &self,
        key: &str,
        work: impl FnOnce(TerminalTargets<'_>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.sync().await?.require_secrets()?;
        let (declared, ledger) = {
            let live = self.live.lock();
            live.require_instance(&self.name, key)?;
            (live.view.declared.clone(), live.view.records().clone())
        };
        let owner_scope = OwnerScope { owner: self.services.owner().await?, project: self.name.clone() };
        work(TerminalTargets {
            declared: &declared,
            ledger: &ledger,
            owner_scope: &owner_scope,
            runner: &*self.services.runner,
        })
    }
}
