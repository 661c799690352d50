//! `run`: lists an instance's actions, or runs one with its output live.

use clap::Args;
use wirebay_library::{Map, Value, read_data};

use super::{
    Exit, Session,
    args::{InstanceArgs, name},
    client::Route,
    inspect::local_time,
    output::{Colours, line, log_line, table, to_stderr, warn, word},
    progress::summary,
    prompt::{Consent, Terminal},
    signals::Signals,
};
use crate::{
    Error, ErrorCode,
    model::{
        ActionRun, InstanceAction, LogPage, Operation, OperationRequest, OperationStatus, OperationType,
        TerminalRequest,
    },
};

#[derive(Args)]
pub(super) struct RunArgs {
    #[command(flatten)]
    pub(super) instance: InstanceArgs,
    /// With none, the actions are listed
    #[arg(value_parser = name())]
    action: Option<String>,
    /// The action's args. A list or a map is JSON or YAML
    #[arg(value_name = "NAME=VALUE")]
    values: Vec<String>,
    /// Do not ask before an action that has `confirm`
    #[arg(short, long)]
    yes: bool,
    /// Wait for its turn if another operation needs the unit
    #[arg(long)]
    wait: bool,
}

impl Session<'_> {
    pub(super) async fn run_action(&self, args: RunArgs) -> Result<Exit, Error> {
        let RunArgs { instance, action, values, yes, wait } = args;
        let (project, key, mut signals) = (&instance.project.project, &instance.key, Signals::listen());
        let listed = self.client.get(Route::of(project, &["instances", key, "actions"]));
        let actions: Vec<InstanceAction> = signals.guard(listed).await?;
        let Some(name) = action else {
            self.out.result(&actions, || render_actions(key, &actions));
            return Ok(Exit::Done);
        };
        // The server refuses an unknown name, and says which ones there are.
        let action = actions.iter().find(|action| action.name == name);
        let mut args = read_args(action, &values)?;
        if let Some(action) = action {
            signals.guard(ask_for_secrets(action, &mut args)).await?;
            let consent = Consent::from_yes_flag(yes || !action.confirm);
            signals.guard(consent.require(&line(&format!("Run `{name}` on {key}?")))).await?;
        }
        if action.is_some_and(|action| action.terminal) {
            let request = TerminalRequest { action: Some(name), args, ..TerminalRequest::default() };
            return Ok(if self.terminal(project, key, request).await? == 0 { Exit::Done } else { Exit::Failed });
        }
        let mut request = OperationRequest::new(OperationType::Action);
        (request.instance_ids, request.action) = (vec![key.as_str().into()], Some(ActionRun::new(name, args)));
        request.options.queue = wait;
        let request = self.with_source(project, request).await;
        let (launched, interrupted) = self.launch(project, &request, &mut signals).await?;
        if interrupted {
            self.cancel_action(project, &launched.id).await;
        } else if launched.status == OperationStatus::Queued {
            to_stderr(&format!("The {} is queued: another operation needs the unit.\n", launched.title()));
        }
        let is_read_only = !launched.holds_units();
        let operation = match self.follow_output(project, &launched.id, is_read_only, &mut signals).await {
            Ok(operation) => operation,
            Err(error) => return Ok(self.lost_sight(&launched.id, &error)),
        };
        to_stderr(&summary(&operation));
        self.out.document(&operation);
        Ok(if operation.status == OperationStatus::Succeeded { Exit::Done } else { Exit::Failed })
    }

    /// Prints the action's lines as they are, until it ends. One that only reads is cancelled once nobody reads them.
    async fn follow_output(
        &self,
        project: &str,
        id: &str,
        is_read_only: bool,
        signals: &mut Signals,
    ) -> Result<Operation, Error> {
        let colours = if console::colors_enabled() { Colours::Keep } else { Colours::Drop };
        let mut offset = 0;
        loop {
            let route = Route::of(project, &["operations", id, "logs"]).with("offset", Some(offset));
            let page: LogPage = tokio::select! {
                page = self.client.get(route.with("follow", Some(true))) => page?,
                () = signals.next() => {
                    self.cancel_action(project, id).await;
                    if !is_read_only {
                        to_stderr("Cancelling: the action may finish. Press Ctrl-C again to kill it.\n");
                    }
                    continue;
                }
            };
            self.out.say(&page.lines.iter().map(|it| log_line(&it.text, colours) + "\n").collect::<String>());
            if page.done {
                return self.client.get(Route::of(project, &["operations", id])).await;
            }
            if is_read_only && self.out.is_closed() {
                self.cancel_action(project, id).await;
            }
            offset = page.next;
        }
    }

    async fn cancel_action(&self, project: &str, id: &str) {
        if let Err(error) = self.request_cancel(project, id).await {
            warn(&format!("cannot cancel: {error}"));
        }
    }
}

/// A value stays text, which the server converts by the arg's schema, unless that schema wants a list or a map.
fn read_args(action: Option<&InstanceAction>, values: &[String]) -> Result<Map, Error> {
    let invalid = |message| Error::new(ErrorCode::Invalid, message);
    let mut args = Map::default();
    for text in values {
        let (name, text) =
            text.split_once('=').ok_or_else(|| invalid(format!("`{text}` has no value; write NAME=VALUE")))?;
        let kind = action.and_then(|action| action.args.get(name)?.schema.source()["type"].as_str());
        let value = match kind {
            Some("array" | "object") => read_data(name, text.as_bytes())
                .map_err(|_| invalid(format!("the arg `{name}` must be written as JSON or YAML")))?,
            _ => Value::from(text),
        };
        if args.insert(name.to_owned(), value).is_some() {
            return Err(invalid(format!("the arg `{name}` is given twice")));
        }
    }
    Ok(args)
}

/// On a terminal, so that a secret need not be among the command's arguments.
async fn ask_for_secrets(action: &InstanceAction, args: &mut Map) -> Result<(), Error> {
    let Some(terminal) = Terminal::on_stdin() else { return Ok(()) };
    for (name, _) in action.args.iter().filter(|(_, arg)| arg.secret && arg.required) {
        if !args.contains_key(name) {
            let typed = terminal.hidden(&format!("{name}:")).await?;
            args.extend(typed.map(|text| (name.clone(), Value::from(text.as_str()))));
        }
    }
    Ok(())
}

fn render_actions(key: &str, actions: &[InstanceAction]) -> String {
    if actions.is_empty() {
        return format!("{} has no actions.", line(key));
    }
    let rows = actions.iter().map(|action| {
        let args = action.args.iter().map(|(name, arg)| if arg.required { name.clone() } else { format!("[{name}]") });
        let flags = [(action.confirm, "asks first"), (action.read_only, "read-only"), (action.terminal, "terminal")];
        let mut notes: Vec<_> =
            flags.into_iter().filter(|(is_set, _)| *is_set).map(|(_, word)| word.to_owned()).collect();
        notes.extend(action.before.iter().map(|trigger| format!("before {}", word(*trigger))));
        notes.extend(action.schedule.iter().map(|cron| format!("on `{}`", line(cron))));
        notes.extend((action.schedule.is_some() && action.next_run.is_none()).then(|| "which is wrong".to_owned()));
        notes.extend(action.next_run.map(|time| format!("next {}", local_time(time, "%F %T"))));
        [action.name.clone(), line(&action.title).into_owned(), Vec::from_iter(args).join(" "), notes.join(", ")]
    });
    table(["ACTION", "TITLE", "ARGS", "NOTES"], rows)
}
