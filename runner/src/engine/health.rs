//! A unit's health check: once, or at the end of an update until it passes.

use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};
use wirebay_library::{HealthDef, HealthMethod, Map, Scope, Value, parse_duration, spell_duration};

use super::{Run, Stop, masking::conceal_map};
use crate::{CheckResult, Entry, Progress, RotatedInputs, ScriptPurpose, ScriptTask, Slot};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// A message is stored, and sent to every watcher.
const MAX_MESSAGE_CHARS: usize = 500;

/// A check whose expressions are evaluated.
struct PreparedCheck<'a> {
    health: &'a HealthDef,
    scope: Scope,
    /// A probe's settings. Its `timeout` and `interval` pace an update's wait, as those of `http.check` do.
    with: Map,
}

impl PreparedCheck<'_> {
    fn duration(&self, name: &str) -> Option<Duration> {
        parse_duration(&self.with.get(name)?.as_text()?)
    }
}

impl Run<'_> {
    /// Checks the unit once, and puts the result into the report.
    pub(super) async fn check_health(&self, health: &HealthDef, rotated: &[RotatedInputs]) -> Result<(), Stop> {
        let prepared = self.applied_scope(rotated).map_err(Stop::from).and_then(|it| self.prepare_check(health, it));
        let result = match prepared {
            Ok(Some(check)) => self.attempt_check(&check).await?,
            Ok(None) => CheckResult::Skipped,
            Err(stop) => CheckResult::Unknown(self.check_message(&stop.to_string())),
        };
        self.state.lock().report.health = Some(result);
        Ok(())
    }

    /// The last part of an update, whose objects are all written. It comes before the update is recorded as applied, so
    /// that neither a crash nor a rollback takes a version that never worked for a success.
    pub(super) async fn await_health(&self, health: &HealthDef, scope: Scope) -> Result<(), Stop> {
        let Some((check, wait)) = self.prepare_check(health, scope)?.zip(health.wait) else {
            self.state.lock().report.health = Some(CheckResult::Skipped);
            return Ok(());
        };
        self.append(Entry::Converged)?;
        self.sync().await?;
        let wait = check.duration("timeout").unwrap_or(wait);
        let (deadline, mut pause, mut shown) = (Instant::now() + wait, FIRST_PAUSE, String::new());
        self.host.progress(Progress::Message(Some("waiting until it is healthy".to_owned())));
        loop {
            let result = self.attempt_check(&check).await?;
            self.state.lock().report.health = Some(result.clone());
            let cause = match result {
                CheckResult::Healthy | CheckResult::Skipped => return Ok(()),
                CheckResult::Unknown(cause) => {
                    return Err(Stop::Failed(format!("its health cannot be checked: {cause}")));
                }
                CheckResult::Unhealthy(cause) => cause,
            };
            let left = deadline.saturating_duration_since(Instant::now());
            if left.is_zero() {
                return Err(Stop::Failed(format!("it is not healthy after {}: {cause}", spell_duration(wait))));
            }
            if cause != shown {
                let message = format!("waiting until it is healthy: {cause}");
                self.log.line(&message);
                self.host.progress(Progress::Message(Some(message)));
                shown = cause;
            }
            let rest = sleep(check.duration("interval").unwrap_or(pause).min(left));
            tokio::select! {
                () = self.cancel.requested() => return Err(Stop::Cancelled),
                () = rest => pause = LONGEST_PAUSE.min(pause * 2),
            }
        }
    }

    /// `None` if the check's `if` is false. An expression that fails is an error here, and so never reads as unhealthy.
    fn prepare_check<'h>(&self, health: &'h HealthDef, scope: Scope) -> Result<Option<PreparedCheck<'h>>, Stop> {
        let scope = scope.with_files(health.script.files.clone());
        if let Some(condition) = &health.condition {
            match self.evaluated(condition, &scope, "health.if")?.exposed() {
                Value::Bool(true) => {}
                Value::Bool(false) => return Ok(None),
                other => return Err(Stop::Failed(format!("`health.if` must be true or false, not {}", other.kind()))),
            }
        }
        for (place, template) in [("health.server", &health.script.server), ("health.env", &health.script.env)] {
            template.as_ref().map(|template| self.evaluated(template, &scope, place)).transpose()?;
        }
        let with = match &health.method {
            HealthMethod::Probe { name, with } => {
                let with = self.evaluated(with, &scope, &format!("health.{name}"))?;
                // The parts of a map that is secret as a whole are secret too.
                let part = |(name, value): (&String, &Value)| (name.clone(), value.clone().secret_if(with.is_secret()));
                with.as_map().into_iter().flatten().map(part).collect()
            }
            HealthMethod::Script | HealthMethod::Resources(_) => Map::default(),
        };
        Ok(Some(PreparedCheck { health, scope, with }))
    }

    /// The only error is a cancel.
    async fn attempt_check(&self, check: &PreparedCheck<'_>) -> Result<CheckResult, Stop> {
        let limit = check.health.script.timeout.min(check.duration("timeout").unwrap_or(Duration::MAX));
        let result = tokio::select! {
            biased;
            () = self.cancel.requested() => return Err(Stop::Cancelled),
            result = timeout(limit, self.run_check(check)) => result,
        };
        Ok(match result {
            Ok(CheckResult::Unhealthy(cause)) => CheckResult::Unhealthy(self.check_message(&cause)),
            Ok(CheckResult::Unknown(cause)) => CheckResult::Unknown(self.check_message(&cause)),
            Ok(result) => result,
            Err(_) => CheckResult::Unhealthy(format!("the check timed out after {}", spell_duration(limit))),
        })
    }

    async fn run_check(&self, check: &PreparedCheck<'_>) -> CheckResult {
        match &check.health.method {
            HealthMethod::Probe { name, .. } => match self.engine.providers.probe(name) {
                Some(probe) => probe.probe(&self.engine.environment, &check.with).await,
                None => CheckResult::Unknown(format!("this runner cannot make `{name}` checks")),
            },
            HealthMethod::Script => {
                let (name, script) = ("health".to_owned(), check.health.script.clone());
                let task = ScriptTask { name, script, params: Map::default(), purpose: ScriptPurpose::Read };
                Box::pin(self.run_in_shell(&task, &check.scope)).await.map_err(|stop| stop.to_string()).into()
            }
            HealthMethod::Resources(names) => Box::pin(self.check_resources(names)).await,
        }
    }

    /// The worst of their results. A resource whose `if` is false has no record, and does not count.
    async fn check_resources(&self, names: &[String]) -> CheckResult {
        let is_named = |slot: &Slot| names.iter().any(|name| name == slot.declared_name());
        let mut slots: Vec<Slot> = {
            let record = &self.state.lock().record;
            if let Some(name) = record.head.missing.iter().find(|name| is_named(&Slot::current(*name))) {
                return CheckResult::Unhealthy(format!("{name} is gone"));
            }
            record.current().map(|(slot, _)| slot.clone()).filter(is_named).collect()
        };
        slots.sort_by_key(|slot| names.iter().position(|name| name == slot.declared_name()));
        let mut worst = CheckResult::Skipped;
        for slot in slots {
            worst = worst.max(self.check_resource(&slot).await);
            if matches!(worst, CheckResult::Unhealthy(_)) {
                break;
            }
        }
        worst
    }

    async fn check_resource(&self, slot: &Slot) -> CheckResult {
        let unwritten = || CheckResult::Unknown(format!("{} has no object; update it first", slot.name));
        let (Ok(Some(resource)), Some(record)) = (self.recorded_resource(slot), self.recorded(slot)) else {
            return unwritten();
        };
        let Some(object) = record.object() else { return unwritten() };
        let spec = resource.with_todays_secrets(&record.spec);
        conceal_map(&self.log, &spec.settings);
        let result = resource.provider.health(&resource.context(&spec), &spec.settings, object).await;
        result.unwrap_or_else(|error| CheckResult::Unknown(format!("{}: {error}", slot.name)))
    }

    /// Masked before it is cut, so that no half of a secret is left.
    fn check_message(&self, cause: &str) -> String {
        let masked = self.log.mask_error(cause);
        match masked.char_indices().nth(MAX_MESSAGE_CHARS) {
            Some((end, _)) => format!("{}…", &masked[..end]),
            None => masked,
        }
    }
}
