//! The `health` command, and how health is printed.

use std::fmt::Write;

use clap::Args;
use console::Style;

use super::{
    Exit, Session,
    args::{ProjectArg, name},
    client::Route,
    inspect::local_time,
    output::{block, line, table, word},
    prompt::Terminal,
};
use crate::{
    Error, ErrorCode,
    model::{self, EVERY_PROJECT, HealthReport, HealthRequest, HealthStatus, InstanceHealth, Role},
};

const TIME: &str = "%F %T";

#[derive(Args)]
pub(super) struct HealthArgs {
    #[command(flatten)]
    project: ProjectArg,
    /// Instances, or children as PARENT.CHILD. The whole project by default
    #[arg(value_name = "KEY", value_parser = name())]
    keys: Vec<String>,
    /// Also list each unit's last changes of health
    #[arg(long)]
    history: bool,
}

impl Session<'_> {
    pub(super) async fn health(&self, args: HealthArgs) -> Result<Exit, Error> {
        let project = args.project.project.as_str();
        let model::Session { roles, .. } = self.client.get(Route::new(["session"])).await?;
        let may_check = roles.get(project).max(roles.get(EVERY_PROJECT)) >= Some(&Role::Operator);
        let report = match may_check {
            true => self.check_health(project, args.keys).await?,
            false => self.last_health(project, &args.keys).await?,
        };
        self.out.result(&report, || {
            let note = if may_check { "" } else { "These are the last results: it takes an operator to check now.\n" };
            render(&report, args.history) + note
        });
        let is_unhealthy = report.units.values().any(|unit| unit.health.status == HealthStatus::Unhealthy);
        Ok(if is_unhealthy { Exit::Failed } else { Exit::Done })
    }

    async fn check_health(&self, project: &str, keys: Vec<String>) -> Result<HealthReport, Error> {
        let request = HealthRequest { keys };
        let report: HealthReport = self.client.post(Route::of(project, &["health"]), &request).await?;
        let can_ask = report.locked && !report.units.is_empty() && Terminal::controlling().is_some();
        if can_ask && self.client.unlock(Error::new(ErrorCode::Locked, "the secrets are locked")).await.is_ok() {
            return self.client.post(Route::of(project, &["health"]), &request).await;
        }
        Ok(report)
    }

    async fn last_health(&self, project: &str, keys: &[String]) -> Result<HealthReport, Error> {
        let route = |key: Option<&String>| Route::of(project, &["health"]).with("key", key);
        let mut report: HealthReport = self.client.get(route(keys.first())).await?;
        for key in keys.iter().skip(1) {
            report.units.extend(self.client.get::<HealthReport>(route(Some(key))).await?.units);
        }
        Ok(report)
    }
}

fn health_word(status: HealthStatus) -> String {
    let colour = match status {
        HealthStatus::Healthy => Style::new().green(),
        HealthStatus::Unhealthy => Style::new().red().bold(),
        HealthStatus::Unknown => Style::new().yellow(),
    };
    colour.apply_to(word(status)).to_string()
}

fn first_line(health: &InstanceHealth) -> &str {
    health.message.as_deref().and_then(|message| message.lines().next()).unwrap_or_default()
}

/// For the notes of `status` and `watch`.
pub(super) fn remark(health: &InstanceHealth) -> String {
    match health.status {
        HealthStatus::Healthy => "healthy".to_owned(),
        HealthStatus::Unhealthy => format!("unhealthy: {}", first_line(health)),
        HealthStatus::Unknown => format!("health unknown: {}", first_line(health)),
    }
}

fn render(report: &HealthReport, with_history: bool) -> String {
    if report.units.is_empty() {
        return "There is no result: nothing that was asked for is deployed and checked.\n".to_owned();
    }
    let row = |key: &str, health: &InstanceHealth| {
        let [key, message] = [key, first_line(health)].map(|text| line(text).into_owned());
        [key, health_word(health.status), local_time(health.since, TIME), message]
    };
    let rows = report.units.iter().flat_map(|(key, unit)| {
        let earlier = unit.history.iter().filter(move |change| with_history && **change != unit.health);
        std::iter::once(row(key, &unit.health)).chain(earlier.map(move |change| row("", change)))
    });
    let mut text = table(["KEY", "HEALTH", "SINCE", "MESSAGE"], rows);
    for (key, unit) in &report.units {
        if let Some(message) = unit.health.message.as_ref().filter(|message| message.contains('\n')) {
            _ = writeln!(text, "\n{}: {}", line(key), block(message, 2));
        }
    }
    text
}
