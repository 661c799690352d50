//! The commands that run and cancel operations, and `forget`.

use std::{pin::pin, time::Duration};

use futures::StreamExt;

use super::{
    Exit, Session, answers,
    args::{OperationArgs, RequestArgs},
    client::{Frames, Route},
    follow::Follower,
    output::{Format, line, warn},
    plan,
    progress::summary,
    prompt::{Consent, Terminal, no_terminal},
    signals::Signals,
};
use crate::{
    Error, ErrorCode,
    model::{Effect, Operation, OperationPage, OperationRequest, OperationStatus, OperationType, Plan, ProjectState},
    ports::project::ProjectBackend,
    project::source::git_source,
    util::text::listed,
};

/// For how long the answer to a launch is waited for after a signal.
const LAUNCH_GRACE: Duration = Duration::from_secs(1);

impl Session<'_> {
    pub(super) fn request(&self, kind: OperationType, args: &RequestArgs) -> Result<OperationRequest, Error> {
        let mut request = OperationRequest::new(kind);
        request.instance_ids = args.keys.clone();
        request.options = args.options();
        request.plan_id = args.plan_id.clone();
        request.rollback = args.rollback.clone();
        if let Some(path) = &args.answers {
            request.answers = answers::read(&self.settings.workspace.join(path))?;
        }
        Ok(request)
    }

    /// Without a URL the operator reads this very workspace. A folder that lacks the blueprint is no checkout of it.
    pub(super) async fn with_source(&self, project: &str, request: OperationRequest) -> OperationRequest {
        if self.settings.url.is_none() || self.checkout().text(project).await.is_err() {
            return request;
        }
        OperationRequest { source: git_source(&self.settings.environment).await, ..request }
    }

    pub(super) async fn operate(&mut self, kind: OperationType, args: OperationArgs) -> Result<Exit, Error> {
        self.operate_exiting(kind, args, Exit::Done).await
    }

    /// `if_drifted` is the status of an operation that succeeds and finds drift.
    pub(super) async fn operate_exiting(
        &mut self,
        kind: OperationType,
        args: OperationArgs,
        if_drifted: Exit,
    ) -> Result<Exit, Error> {
        let project = &args.request.project.project;
        let consent = Consent::from_yes_flag(args.yes);
        let terminal = Terminal::on_stdin().filter(|_| consent == Consent::Ask);
        let mut request = self.with_source(project, self.request(kind, &args.request)?).await;
        request.options.ask = terminal.is_some();

        let mut signals = Signals::listen();
        let frames = signals.guard(self.prepare(project, &mut request, consent)).await?;
        let (mut launched, interrupted) = self.launch(project, &request, &mut signals).await?;
        if let Some(plan) =
            launched.plan.take().filter(|_| consent == Consent::Given && self.out.format != Format::Json)
        {
            self.out.say(&plan::render(&plan));
        }
        let mut follower = Follower::new(self, project, &launched, terminal.as_ref());
        if interrupted {
            follower.cancel().await;
        }
        let operation = match follower.run(frames, &mut signals).await {
            Ok(operation) => operation,
            Err(error) => return Ok(self.lost_sight(&launched.id, &error)),
        };
        if kind == OperationType::Refresh {
            self.show_drift(project, &operation).await;
        }
        self.out.say(&summary(&operation));
        self.out.document(&operation);
        Ok(match () {
            () if operation.status != OperationStatus::Succeeded => Exit::Failed,
            () if operation.units.values().any(|run| run.effect == Some(Effect::Drifted)) => if_drifted,
            () => Exit::Done,
        })
    }

    /// A signal drops a launch that is still in its checks. One that answers soon after may have begun, and is to be cancelled.
    pub(super) async fn launch(
        &self,
        project: &str,
        request: &OperationRequest,
        signals: &mut Signals,
    ) -> Result<(Operation, bool), Error> {
        let mut launch = pin!(self.client.post(Route::of(project, &["operations"]), request));
        tokio::select! {
            launched = &mut launch => return Ok((launched?, false)),
            () = signals.next() => {}
        }
        if let Ok(launched) = tokio::time::timeout(LAUNCH_GRACE, &mut launch).await {
            return Ok((launched?, true));
        }
        // Only the answer tells whether the operation that runs is this one, which would go on with nobody to cancel it.
        match signals.guard(self.latest_operation(project)).await? {
            Some(latest) if latest.status.is_active() => Ok((signals.guard(launch).await?, true)),
            _ => Err(Error::new(ErrorCode::Refused, "interrupted")),
        }
    }

    /// All that comes before the launch: the plan for a person to confirm, and the subscription.
    async fn prepare(&self, project: &str, request: &mut OperationRequest, consent: Consent) -> Result<Frames, Error> {
        if request.kind != OperationType::Refresh && consent == Consent::Ask {
            let plan: Plan = self.client.post(Route::of(project, &["plans"]), request).await?;
            self.out.say(&plan::render(&plan));
            if !request.options.ask {
                return Err(no_terminal());
            }
            // The launch gives the refusal, and there is nothing to ask.
            let is_refused = plan.older_commit && !request.options.allow_older;
            if !plan.is_empty() && !is_refused {
                let kind = plan.rollback.as_ref().map_or_else(|| request.kind.to_string(), |_| "rollback".to_owned());
                consent.require(&format!("Run this {kind} of {}?", line(project))).await?;
            }
            request.plan_id.get_or_insert(plan.id);
        }
        let mut frames = self.client.watch(project).await?;
        match frames.next().await {
            Some(_snapshot) => Ok(frames),
            None => Err(Error::new(ErrorCode::Unavailable, "the project's stream closed before its first frame")),
        }
    }

    async fn show_drift(&self, project: &str, refresh: &Operation) {
        match self.client.get::<ProjectState>(Route::of(project, &["state"])).await {
            Err(error) => warn(&format!("cannot read the drift: {error}")),
            Ok(state) => match plan::render_drift(refresh.units.keys().filter_map(|key| state.instances.get(key))) {
                drift if !drift.is_empty() => {
                    self.out.say(&format!("\nChanged outside; an update repairs it:\n{drift}\n"))
                }
                _ if refresh.status != OperationStatus::Succeeded => {}
                _ if refresh.notes.is_empty() => self.out.say("Nothing has drifted."),
                _ => self.out.say("Nothing that was checked has drifted."),
            },
        }
    }

    pub(super) async fn latest_operation(&self, project: &str) -> Result<Option<Operation>, Error> {
        let page: OperationPage = self.client.get(Route::of(project, &["operations"]).with("limit", Some(1))).await?;
        Ok(page.operations.into_iter().next())
    }

    pub(super) fn lost_sight(&self, id: &str, error: &Error) -> Exit {
        let message = format!("lost sight of operation {id}, which may still be running: {error}");
        self.out.error(Error::new(error.code, message));
        Exit::Failed
    }

    pub(super) async fn request_cancel(&self, project: &str, id: &str) -> Result<Operation, Error> {
        self.client.post(Route::of(project, &["operations", id, "cancel"]), &()).await
    }

    pub(super) async fn cancel(&self, project: &str, id: Option<String>) -> Result<Exit, Error> {
        let id = match id {
            Some(id) => id,
            None => match &self.client.get::<ProjectState>(Route::of(project, &["state"])).await?.operations[..] {
                [operation] => operation.id.clone(),
                [] => {
                    self.out.result(&(), || format!("No operation is running on {}.", line(project)));
                    return Ok(Exit::Done);
                }
                several => {
                    let names: Vec<_> = several.iter().map(|it| format!("{} ({})", it.id, it.title())).collect();
                    let message =
                        format!("several operations of {project} run or wait; name one of {}", listed(&names));
                    return Err(Error::new(ErrorCode::Refused, message));
                }
            },
        };
        let operation = self.request_cancel(project, &id).await?;
        self.out.result(&operation, || match operation.status.is_active() {
            true => format!("Cancelling {} {}. A second cancel kills what still runs.", operation.kind, line(&id)),
            false => summary(&operation),
        });
        Ok(Exit::Done)
    }

    pub(super) async fn forget(&self, project: &str, mut keys: Vec<String>, consent: Consent) -> Result<Exit, Error> {
        let state: ProjectState = self.client.get(Route::of(project, &["state"])).await?;
        // All keys are checked first, so that a typo in the last one forgets nothing.
        if let Some(key) = keys.iter().find(|key| !state.instances.contains_key(key.as_str())) {
            let hint = wirebay_library::nearest(key, state.instances.keys().map(|key| key.as_str()));
            return Err(Error::new(ErrorCode::NotFound, format!("{project} has no instance `{key}`{hint}")));
        }
        // Children go before their parent, which would take them along.
        keys.sort_by(|a, b| b.cmp(a));
        keys.dedup();
        let question = format!("Forget {}? Its objects stay, and Wirebay no longer manages them.", keys.join(", "));
        consent.require(&line(&question)).await?;
        for (done, key) in keys.iter().enumerate() {
            match self.client.post(Route::of(project, &["instances", key, "forget"]), &()).await {
                Ok(()) => self.out.say(&format!("Forgot {}.", line(key))),
                Err(error) if done == 0 => return Err(error),
                Err(error) => {
                    self.out.error(error);
                    return Ok(Exit::Failed);
                }
            }
        }
        self.out.document(&keys);
        Ok(Exit::Done)
    }
}
