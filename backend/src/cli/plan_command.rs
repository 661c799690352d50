//! `plan`, of one project or of all.

use std::collections::BTreeMap;

use clap::{Arg, Args, ValueEnum};

use super::{
    Exit, Session,
    all_projects::Side,
    args::{RequestArgs, operation_type},
    client::Route,
    output::line,
    plan,
};
use crate::{
    Error, ErrorCode,
    model::{EVERY_PROJECT, OperationRequest, OperationType, Plan},
    report::{ByProject, markdown},
};

#[derive(Args)]
#[command(mut_args = with_optional_project)]
pub(super) struct PlanArgs {
    #[command(flatten)]
    request: RequestArgs,
    /// The type of operation
    #[arg(long = "type", value_name = "TYPE", default_value = "update", value_parser = operation_type())]
    kind: OperationType,
    /// Exit with 3 if there is something to do
    #[arg(long)]
    exit_code: bool,
    /// How to show the plan
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    format: PlanFormat,
    /// Have the server plan this checkout's blueprint, modules and files, without pushing them
    #[arg(long)]
    checkout: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum PlanFormat {
    Text,
    Markdown,
}

fn with_optional_project(arg: Arg) -> Arg {
    if arg.get_id() != "project" {
        return arg;
    }
    let arg = arg.required(false).default_value(EVERY_PROJECT).hide_default_value(true);
    arg.help("Every project that is not abstract by default")
}

pub(super) fn as_text(plan: &Plan) -> String {
    match plan.is_empty() {
        true => plan::render(plan),
        false => format!("{}To run only this, pass --plan-id {}", plan::render(plan), line(&plan.id)),
    }
}

impl Session<'_> {
    pub(super) async fn plan(&self, args: PlanArgs) -> Result<Exit, Error> {
        let (named, request) = (&args.request.project.project, self.request(args.kind, &args.request)?);
        let is_of_all = named == EVERY_PROJECT;
        if is_of_all && !(request.instance_ids.is_empty() && request.answers.is_empty() && request.plan_id.is_none()) {
            let message = "keys, --answers and --plan-id are about one project; name it";
            return Err(Error::new(ErrorCode::BadRequest, message));
        }
        let side = if args.checkout && !self.uses_own_files() { Side::Checkout } else { Side::Server };
        let projects = if is_of_all { self.concrete_projects(side).await? } else { [named.clone()].into() };
        let mut plans = ByProject(BTreeMap::new());
        for project in projects {
            let plan = self.plan_project(&project, request.clone(), side).await;
            plans.0.insert(project, plan);
        }
        let is_text = args.format == PlanFormat::Text;
        if !is_text {
            self.out.say(&markdown::render(&plans));
        }
        match plans.0.get(named) {
            Some(Err(error)) => return Err(error.clone()),
            Some(Ok(plan)) => self.out.result(plan, || if is_text { as_text(plan) } else { String::new() }),
            None => self.out.result(&plans.document(), || if is_text { plans.render(as_text) } else { String::new() }),
        }
        let steps: Vec<_> = plans.answers().flat_map(|(_, plan)| &plan.steps).collect();
        let has_refusal = plans.refusals().next().is_some();
        Ok(match () {
            () if has_refusal => Exit::Refused,
            () if steps.iter().any(|step| step.error.is_some()) => Exit::Failed,
            () if args.exit_code && !steps.is_empty() => Exit::SomethingToDo,
            () => Exit::Done,
        })
    }

    async fn plan_project(&self, project: &str, request: OperationRequest, side: Side) -> Result<Plan, Error> {
        let request = self.with_source(project, request).await;
        if side == Side::Checkout {
            return self.plan_checkout(project, request).await;
        }
        self.require_project_matches(project).await?;
        self.client.post(Route::of(project, &["plans"]), &request).await
    }
}
