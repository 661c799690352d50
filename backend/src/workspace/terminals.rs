//! Opens terminals, each once the audit log has it.

use wirebay_runner::Terminal;

use super::OperatorManager;
use crate::{
    Error, ErrorCode, ProjectOperator,
    model::{AuditEntry, AuditOutcome, Caller, TerminalRequest},
};

/// Its name in the audit log.
pub(crate) const OPEN_TERMINAL: &str = "terminal.open";

impl OperatorManager {
    /// The caller must be an admin of the project. The first output says whether the terminal could be opened.
    pub(crate) async fn start_terminal(
        &self,
        caller: &Caller,
        project: &ProjectOperator,
        key: &str,
        request: TerminalRequest,
    ) -> Result<Terminal, Error> {
        // A command and args stay out of the log, which viewers read.
        let subject = match (&request.action, &request.server) {
            (Some(action), _) => format!("{key} {action}"),
            (None, Some(server)) => format!("{key} on {server}"),
            (None, None) => key.to_owned(),
        };
        let job = project.terminal_job(key, request).await?;
        let entry = caller.audit_entry(OPEN_TERMINAL, AuditOutcome::Done);
        let entry = AuditEntry { project: Some(job.project.clone()), subject: Some(subject), ..entry };
        self.access().record(&entry).await.map_err(|error| {
            Error::new(ErrorCode::Unavailable, format!("no terminal opens that the audit log cannot record: {error}"))
        })?;
        self.services().runner.terminal(job)
    }
}
