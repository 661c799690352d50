//! The commands that only read: `validate`, `status` and `outputs`.

use std::fmt::Write;

use console::{Style, style};
use jiff::{Timestamp, tz::TimeZone};
use wirebay_library::{FactFormat, Map, Problem, Value};

use super::{
    Exit, Session,
    args::InstanceArgs,
    client::Route,
    output::{block, count, inline, line, marker, problem_line, table, word},
    plan::reason_line,
    progress::operation_status,
};
use crate::{
    Error,
    model::{InstanceState, Placement, PlacementKind, ProjectState, ProjectSummary, ReasonKind, Status},
};

impl Session<'_> {
    pub(super) async fn validate(&self, project: Option<String>) -> Result<Exit, Error> {
        let problems: Vec<Problem> = self.client.get(Route::new(["problems"]).with("project", project)).await?;
        let errors = problems.iter().filter(|problem| problem.is_error()).count();
        let is_empty =
            problems.is_empty() && self.client.get::<Vec<ProjectSummary>>(Route::new(["projects"])).await?.is_empty();
        self.out.result(&problems, || {
            let list: String = problems.iter().map(|problem| problem_line(problem) + "\n").collect();
            match problems.len() {
                0 if is_empty => {
                    "This folder has no projects to check. Is it the workspace? `-C` names another.".to_owned()
                }
                0 => "No problems.".to_owned(),
                all => format!("{list}{}, {}.", count(errors, "error"), count(all - errors, "warning")),
            }
        });
        Ok(if errors == 0 { Exit::Done } else { Exit::Refused })
    }

    /// Warns of the errors in the library and the blueprints, after a change that others see at once.
    pub(super) async fn warn_of_errors(&self, project: Option<&str>) {
        let problems = self.client.get::<Vec<Problem>>(Route::new(["problems"]).with("project", project)).await;
        for problem in problems.unwrap_or_default().iter().filter(|problem| problem.is_error()) {
            self.out.say(&problem_line(problem));
        }
    }

    pub(super) async fn status(&self, project: &str) -> Result<Exit, Error> {
        let state: ProjectState = self.client.get(Route::of(project, &["state"])).await?;
        let is_link = |it: &InstanceState, label: &str| it.show_as.get(label) == Some(&FactFormat::Link);
        self.out.result(&state, || render_state(&state) + &super::facts::render_facts(&state, is_link));
        Ok(Exit::Done)
    }

    pub(super) async fn outputs(&self, instance: InstanceArgs, show_secrets: Option<bool>) -> Result<Exit, Error> {
        let route = Route::of(&instance.project.project, &["instances", &instance.key, "outputs"]);
        let outputs: Map = self.client.get(route.with("showSecrets", show_secrets)).await?;
        self.out.result(&outputs, || match outputs.is_empty() {
            true => format!("{} has no outputs: it declares none, or is not created yet.", line(&instance.key)),
            false => render_map(&outputs, 0),
        });
        Ok(Exit::Done)
    }
}

pub(super) fn local_time(time: Timestamp, format: &str) -> String {
    time.to_zoned_datetime(TimeZone::system()).strftime(format).to_string()
}

/// A field a line. Text with several lines starts on a line of its own, so that it can be copied.
pub(super) fn render_map(map: &Map, indent: usize) -> String {
    let mut text = String::new();
    for (name, value) in map {
        _ = write!(text, "{:indent$}{}:", "", style(line(name)).bold());
        let deeper = indent + 2;
        _ = match value {
            Value::Map(map) if !map.is_empty() && marker(value).is_none() => {
                write!(text, "\n{}", render_map(map, deeper))
            }
            Value::String(lines) if lines.contains('\n') => {
                writeln!(text, " |\n{:deeper$}{}", "", block(lines, deeper))
            }
            Value::String(plain) if !plain.is_empty() && plain.trim() == &**plain => writeln!(text, " {}", line(plain)),
            other => writeln!(text, " {}", inline(other)),
        };
    }
    text
}

pub(super) fn status_word(status: Status) -> String {
    let colour = match status {
        Status::Created => Style::new().green(),
        Status::Error => Style::new().red().bold(),
        Status::NotCreated => Style::new().dim(),
        Status::Updating | Status::Destroying | Status::Refreshing => Style::new().cyan(),
    };
    colour.apply_to(word(status)).to_string()
}

fn whereabouts(Placement { kind, node, number }: &Placement) -> String {
    let number = number.map(|number| format!(" as {number}")).unwrap_or_default();
    let place = node.as_ref().map(|node| format!("on node {node}{number}"));
    let last = place.as_ref().map(|place| format!(", last seen {place}")).unwrap_or_default();
    match kind {
        PlacementKind::OnNode => place.unwrap_or_default(),
        PlacementKind::NotCreated => "not yet created".to_owned(),
        PlacementKind::Absent => "absent from its cluster".to_owned(),
        PlacementKind::Unreachable => format!("cluster unreachable{last}"),
        PlacementKind::NotPermitted => format!("not permitted{last}"),
        PlacementKind::NotAGuest => "an existing server".to_owned(),
    }
}

/// All that is worth knowing beside the status, on one line.
pub(super) fn remarks(state: &InstanceState) -> String {
    let reasons = state.outdated.iter().filter(|reason| reason.kind != ReasonKind::NotCreated);
    let reasons: Vec<_> = reasons.map(reason_line).collect();
    let remarks = [
        state.health.as_ref().map(super::health::remark),
        state.placement.as_ref().map(whereabouts),
        state.orphaned.then(|| "orphan".to_owned()),
        state.protected.then(|| "protected".to_owned()),
        state.queued.then(|| "queued".to_owned()),
        state.blocked_by.as_ref().map(|runner| format!("blocked by the runner {runner}")),
        state.message.clone(),
        state.may_be_outdated.then(|| "may be outdated: its secrets cannot be opened".to_owned()),
        (!reasons.is_empty()).then(|| format!("outdated: {}", reasons.join("; "))),
        (!state.problems.is_empty()).then(|| count(state.problems.len(), "problem")),
    ];
    line(&remarks.into_iter().flatten().collect::<Vec<_>>().join("; ")).into_owned()
}

pub(super) fn render_state(state: &ProjectState) -> String {
    let rows = state.instances.values().map(|instance| {
        let resources = format!("{}/{}", instance.resources, instance.total_resources);
        let [key, component] = [&*instance.key, &instance.component].map(|text| line(text).into_owned());
        [key, component, status_word(instance.status), resources, remarks(instance)]
    });
    let heading = ["KEY", "TYPE", "STATUS", "RESOURCES", "NOTES"];
    let mut text =
        if state.instances.is_empty() { "There are no instances.\n".to_owned() } else { table(heading, rows) };
    let mut below = String::new();
    for instance in state.instances.values() {
        if let Some(error) = &instance.error {
            _ = writeln!(below, "{} {}", style(format!("{}:", line(&instance.key))).red().bold(), block(error, 2));
        }
    }
    for problem in state.problems.iter().chain(state.instances.values().flat_map(|instance| &instance.problems)) {
        _ = writeln!(below, "{}", problem_line(problem));
    }
    if state.instances.values().any(|instance| instance.orphaned) {
        below += "An orphan is deployed and no longer in the blueprint. `update --prune` destroys it.\n";
    }
    for operation in &state.operations {
        _ = writeln!(below, "The {} {} is {}.", operation.kind, line(&operation.id), operation_status(operation));
    }
    for question in &state.questions {
        _ = writeln!(below, "{} asks: {}", line(&question.key), block(&question.prompt.message, 2));
    }
    if state.locked {
        below += "The secrets are locked.\n";
    }
    if !below.is_empty() {
        _ = write!(text, "\n{below}");
    }
    text
}
