//! `history`: a table of operations or, with `--diff`, what each one changed.

use std::fmt::Write;

use clap::Args;
use console::style;

use super::{
    Exit, Session,
    args::{ProjectArg, name},
    client::Route,
    inspect::local_time,
    output::{block, line, table},
    plan::write_changes,
    progress::{operation_status, run_word, tally, time_taken},
};
use crate::{
    Error,
    model::{GitSource, Operation, OperationPage, Outcome},
};

#[derive(Args)]
pub(super) struct HistoryArgs {
    #[command(flatten)]
    project: ProjectArg,
    /// Only the operations that ran this instance, or one below it
    #[arg(value_parser = name())]
    key: Option<String>,
    /// Show the args, wires, secrets and definitions that each one changed
    #[arg(long)]
    diff: bool,
    /// How many to list
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..=200))]
    limit: u32,
    /// Go on from where an earlier list ended
    #[arg(long, value_name = "ID")]
    before: Option<String>,
}

impl Session<'_> {
    pub(super) async fn history(&self, args: HistoryArgs) -> Result<Exit, Error> {
        let HistoryArgs { project: ProjectArg { project }, key, diff, limit, before } = args;
        let route = Route::of(&project, &["operations"]).with("limit", Some(limit)).with("before", before);
        let page: OperationPage = self.client.get(route.with("key", key.as_ref())).await?;
        self.out.result(&page, || {
            let text = match (&page.operations[..], &key) {
                ([], None) => format!("No operation has run on {}.", line(&project)),
                ([], Some(key)) => format!("No operation has run {} in {}.", line(key), line(&project)),
                (operations, _) if diff => {
                    Vec::from_iter(operations.iter().map(|it| render_diff(it, key.as_deref()))).join("\n")
                }
                (operations, _) => render_table(operations),
            };
            let older = page.next.as_ref().map(|next| format!("For older ones, pass --before {}", line(next)));
            text + &older.unwrap_or_default()
        });
        Ok(Exit::Done)
    }
}

fn commit(source: &GitSource) -> String {
    format!("{}{}", line(source.short()), if source.dirty { " (dirty)" } else { "" })
}

fn render_table(operations: &[Operation]) -> String {
    let rows = operations.iter().map(|operation| {
        let started = local_time(operation.started_at, "%F %T");
        let took = time_taken(operation).unwrap_or_default();
        let (id, kind) = (line(&operation.id).into_owned(), operation.title());
        let by = line(operation.launched_by.as_deref().unwrap_or_default()).into_owned();
        let commit = operation.source.as_ref().map(commit).unwrap_or_default();
        [id, kind, operation_status(operation), by, started, took, commit, tally(operation)]
    });
    table(["ID", "TYPE", "STATUS", "BY", "STARTED", "TOOK", "COMMIT", "UNITS"], rows)
}

fn render_diff(operation: &Operation, only: Option<&str>) -> String {
    let to = operation.rollback.as_ref().and_then(|it| it.to.as_deref()).map(|id| format!(" to {}", line(id)));
    let (id, kind) = (style(line(&operation.id)).bold(), operation.title() + &to.unwrap_or_default());
    let mut text = format!("{id} {kind}, {}\n", operation_status(operation));
    let facts = [
        Some(local_time(operation.started_at, "%F %T")),
        operation.launched_by.as_deref().map(|name| format!("by {}", line(name))),
        operation.source.as_ref().map(|source| format!("commit {}", commit(source))),
    ];
    _ = writeln!(text, "  {}", Vec::from_iter(facts.into_iter().flatten()).join(", "));
    // The runs of an instance that has been renamed since are under its former key.
    let only = only.filter(|only| operation.units.keys().any(|key| key.is_within(only)));
    for (key, run) in operation.units.iter().filter(|(key, _)| only.is_none_or(|only| key.is_within(only))) {
        if run.outcome == Some(Outcome::Unchanged) && run.effect.is_none() && run.rollback.is_none() {
            continue;
        }
        _ = writeln!(text, "    {}: {}", line(key), run_word(run));
        write_changes(&mut text, &run.changes, &run.masked);
        if let Some(error) = run.error.as_deref().filter(|_| run.outcome == Some(Outcome::Failed)) {
            _ = writeln!(text, "        {}", style(block(error, 8)).red());
        }
    }
    text
}
