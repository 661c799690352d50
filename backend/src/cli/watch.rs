//! The commands that follow: `watch` and `logs`.

use std::{collections::HashMap, fmt::Write};

use console::style;
use futures::StreamExt;
use jiff::Timestamp;
use wirebay_library::Key;

use super::{
    Exit, Session,
    args::LogArgs,
    client::Route,
    inspect::{local_time, remarks, render_state, status_word},
    output::{Colours, Format, block, line, log_line, problem_line, to_stderr},
    progress::summary,
};
use crate::{
    Error, ErrorCode,
    model::{Event, Frame, InstanceState, LogLine, LogPage, OperationPage, OperationStatus},
};

impl Session<'_> {
    pub(super) async fn watch(&mut self, project: &str) -> Result<Exit, Error> {
        let mut frames = self.client.watch(project).await?;
        let mut told = PrintedStates::default();
        while !self.out.is_closed() {
            match (frames.next().await, self.out.format) {
                (Some(frame), Format::Json) => self.out.json_line(&frame),
                (Some(frame), Format::Text) => self.out.say(&told.news(&frame)),
                (None, _) => frames = self.reconnect(project).await?,
            }
        }
        Ok(Exit::Done)
    }

    pub(super) async fn logs(&self, args: LogArgs) -> Result<Exit, Error> {
        let project = &args.project.project;
        let id = match args.operation {
            Some(id) => id,
            None => self.last_run(project, args.key.as_deref()).await?,
        };
        let mut whole = LogPage { lines: Vec::new(), next: 0, done: false };
        while !whole.done && !self.out.is_closed() {
            let route = Route::of(project, &["operations", &id, "logs"]).with("offset", Some(whole.next));
            let route = route.with("key", args.key.as_ref()).with("follow", Some(args.follow));
            let page: LogPage = self.client.get(route.with("limit", Some(10_000))).await?;
            let caught_up = page.next == whole.next;
            (whole.next, whole.done) = (page.next, page.done);
            match self.out.format {
                Format::Text => self.out.say(&page.lines.iter().map(render_log_line).collect::<String>()),
                Format::Json if args.follow => page.lines.iter().for_each(|line| self.out.json_line(line)),
                Format::Json => whole.lines.extend(page.lines),
            }
            if caught_up && !args.follow {
                break;
            }
        }
        if !args.follow {
            self.out.document(&whole);
        }
        Ok(Exit::Done)
    }

    /// The id of the operation that last ran the instance `key`, or else of the latest.
    async fn last_run(&self, project: &str, key: Option<&str>) -> Result<String, Error> {
        let never_run = || Error::new(ErrorCode::NotFound, format!("no operation has run on {project}"));
        let latest = self.latest_operation(project).await?.ok_or_else(never_run)?;
        let Some(key) = key else { return Ok(latest.id) };
        let route = Route::of(project, &["operations"]).with("key", Some(key)).with("limit", Some(1));
        let runs: OperationPage = self.client.get(route).await?;
        let run = runs.operations.first().unwrap_or(&latest);
        if run.id != latest.id && matches!(self.out.format, Format::Text) {
            // The lines carry no date.
            let started = local_time(run.started_at, "%F %T");
            to_stderr(&format!("{} last ran on {started}, in the {} {}.\n", line(key), run.kind, line(&run.id)));
        }
        Ok(run.id.clone())
    }
}

fn render_log_line(log: &LogLine) -> String {
    let colours = if console::colors_enabled() { Colours::Keep } else { Colours::Drop };
    let source =
        log.resource.as_ref().map_or_else(|| log.key.to_string(), |resource| format!("{}/{resource}", log.key));
    let time = style(local_time(log.time, "%T")).dim();
    format!("{time} {} {}\n", style(format!("{}:", line(&source))).cyan(), log_line(&log.text, colours))
}

/// The last line printed for each instance, so that a change in its progress count alone prints nothing.
#[derive(Default)]
struct PrintedStates(HashMap<Key, String>);

impl PrintedStates {
    fn news(&mut self, frame: &Frame) -> String {
        match frame {
            Frame::Snapshot { state, .. } => {
                self.0 = state.instances.values().map(|state| (state.key.clone(), describe(state))).collect();
                render_state(state)
            }
            Frame::Events { events, .. } => {
                let time = style(local_time(Timestamp::now(), "%T")).dim();
                events.iter().filter_map(|event| self.event(event)).map(|news| format!("{time} {news}\n")).collect()
            }
        }
    }

    fn event(&mut self, event: &Event) -> Option<String> {
        Some(match event {
            Event::Instance { state } => {
                let news = describe(state);
                (self.0.insert(state.key.clone(), news.clone()).as_ref() != Some(&news)).then_some(news)?
            }
            Event::Removed { key } => {
                self.0.remove(key);
                format!("{}: removed", line(key))
            }
            Event::Operation { operation } if operation.status == OperationStatus::Running => {
                format!("The {} {} has started.", operation.kind, line(&operation.id))
            }
            Event::Operation { operation } if operation.status == OperationStatus::Queued => {
                format!("The {} {} is queued.", operation.kind, line(&operation.id))
            }
            Event::Operation { operation } => summary(operation).lines().last()?.to_owned(),
            Event::Blueprint { problems } => {
                problems.iter().fold("The blueprint changed.".to_owned(), |text, problem| {
                    format!("{text}\n  {}", problem_line(problem))
                })
            }
            Event::Cancelling { operation_id } => format!("The operation {} is being cancelled.", line(operation_id)),
            Event::Library => "The library changed.".to_owned(),
            Event::Question { question } => {
                format!("{} asks: {}", line(&question.key), block(&question.prompt.message, 2))
            }
            _ => return None,
        })
    }
}

fn describe(state: &InstanceState) -> String {
    let mut text = format!("{}: {}", line(&state.key), status_word(state.status));
    if let Some(remarks) = Some(remarks(state)).filter(|remarks| !remarks.is_empty()) {
        _ = write!(text, " ({remarks})");
    }
    if let Some(error) = &state.error {
        _ = write!(text, "\n  {}", block(error, 2));
    }
    text
}
