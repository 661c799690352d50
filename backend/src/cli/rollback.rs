//! `rollback`, which is an update with a past deployment for its blueprint.

use clap::Args;

use super::{
    Exit, Session,
    args::{OperationArgs, name},
    client::Route,
    output::line,
    plan_command::as_text,
    signals,
};
use crate::{
    Error,
    model::{OperationType, Plan, Rollback},
};

#[derive(Args)]
pub(super) struct RollbackArgs {
    #[command(flatten)]
    pub(super) operation: OperationArgs,
    /// The operation to go back to; by default the last success before the latest change
    #[arg(long, value_name = "OPERATION", value_parser = name())]
    to: Option<String>,
    /// Only show the plan
    #[arg(long, conflicts_with = "yes")]
    dry_run: bool,
}

impl Session<'_> {
    pub(super) async fn rollback(&mut self, args: RollbackArgs) -> Result<Exit, Error> {
        let RollbackArgs { mut operation, to, dry_run } = args;
        operation.request.rollback = Some(Rollback { to });
        let project = &operation.request.project.project.clone();
        if !dry_run {
            let exit = self.operate(OperationType::Update, operation).await?;
            if !self.uses_own_files() && self.require_project_matches(project).await.is_err() {
                let (side, project) = (self.other_side(), line(project));
                self.out
                    .say(&format!("Only {side} has the edited blueprint. `wirebay pull {project}` brings it here."));
            }
            return Ok(exit);
        }
        let request = self.with_source(project, self.request(OperationType::Update, &operation.request)?).await;
        let plan: Plan = signals::interruptible(self.client.post(Route::of(project, &["plans"]), &request)).await?;
        self.out.result(&plan, || as_text(&plan));
        Ok(if plan.steps.iter().any(|step| step.error.is_some()) { Exit::Failed } else { Exit::Done })
    }
}
