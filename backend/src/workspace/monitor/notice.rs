//! What a webhook is told. It holds names alone: no value, and no error's text, which may quote one.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::Serialize;
use wirebay_library::Key;
use wirebay_runner::random_text;

use super::word;
use crate::{
    ErrorCode,
    ledger::Ledger,
    model::{Operation, OperationStatus, OperationType, Outcome, ReasonKind},
    planner::record_reasons,
    util::text::listed,
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Notice {
    /// Stays the same across retries, so that a receiver can drop duplicates.
    pub(super) id: String,
    pub(super) event: &'static str,
    time: Timestamp,
    pub(super) project: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    operation: Option<String>,
    /// Absent from a notice of health, which is about no operation.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    kind: Option<OperationType>,
    launched_by: Option<String>,
    units: Vec<Key>,
    text: String,
}

impl Notice {
    pub(crate) fn failure(project: &str, operation: &Operation) -> Notice {
        let failed = operation.units.iter().filter(|(_, run)| run.outcome == Some(Outcome::Failed));
        let units: Vec<_> = failed.map(|(key, _)| key.clone()).collect();
        let place = if units.is_empty() { String::new() } else { format!(" at {}", listed(&units)) };
        let kind = if operation.options.renew { "renewal".to_owned() } else { operation.kind.to_string() };
        let fate = if operation.status == OperationStatus::Interrupted { "was interrupted" } else { "failed" };
        let (text, units) = match operation.action {
            Some(_) => (format!("{project}: the {} {fate}", operation.title()), operation.instance_ids.clone()),
            None => (format!("{project}: the {kind} {} {fate}{place}", operation.id), units),
        };
        Notice::about("failure", project, operation, units, text)
    }

    pub(super) fn drift(project: &str, operation: &Operation, units: Vec<Key>) -> Notice {
        let text = format!("{project}: {} changed outside Wirebay", listed(&units));
        Notice::about("drift", project, operation, units, text)
    }

    pub(crate) fn refusal(project: &str, code: ErrorCode) -> Notice {
        let text = format!("{project}: the scheduled refresh cannot start ({}); see the server's log", word(code));
        Notice { kind: Some(OperationType::Refresh), ..Notice::of_schedule("refused", project, Vec::new(), text) }
    }

    pub(crate) fn refused_action(project: &str, key: &Key, name: &str, code: ErrorCode) -> Notice {
        let text = format!(
            "{project}: the scheduled action {name} of {key} cannot start ({}); see the server's log",
            word(code)
        );
        Notice { kind: Some(OperationType::Action), ..Notice::of_schedule("refused", project, vec![key.clone()], text) }
    }

    pub(crate) fn refused_renewal(project: &str, units: Vec<Key>, code: ErrorCode) -> Notice {
        let (names, code) = (listed(&units), word(code));
        let text = format!("{project}: the renewal of {names} cannot start ({code}); see the server's log");
        Notice::of_schedule("refused", project, units, text)
    }

    /// `cause` says why the server does not renew them.
    pub(crate) fn expiring(project: &str, units: Vec<Key>, cause: &str) -> Notice {
        let text =
            format!("{project}: the renewal of {} is due, and the server cannot run it: {cause}", listed(&units));
        Notice::of_schedule("expiring", project, units, text)
    }

    pub(crate) fn unhealthy(project: &str, units: Vec<Key>) -> Notice {
        let text = format!("{project}: {} became unhealthy", listed(&units));
        Notice { kind: None, ..Notice::of_schedule("unhealthy", project, units, text) }
    }

    pub(crate) fn refused_checks(project: &str, units: Vec<Key>) -> Notice {
        let text = format!("{project}: the health of {} is not checked while a module is broken", listed(&units));
        Notice { kind: None, ..Notice::of_schedule("refused", project, units, text) }
    }

    pub(crate) fn recovered(project: &str, units: Vec<Key>) -> Notice {
        let text = format!("{project}: {} recovered", listed(&units));
        Notice { kind: None, ..Notice::of_schedule("recovered", project, units, text) }
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    fn of_schedule(event: &'static str, project: &str, units: Vec<Key>, text: String) -> Notice {
        Notice {
            id: random_text(20),
            event,
            time: Timestamp::now(),
            project: project.to_owned(),
            operation: None,
            kind: Some(OperationType::Update),
            launched_by: Some(crate::model::SCHEDULE.to_owned()),
            units,
            text,
        }
    }

    fn about(event: &'static str, project: &str, operation: &Operation, units: Vec<Key>, text: String) -> Notice {
        Notice {
            operation: Some(operation.id.clone()),
            kind: Some(operation.kind),
            launched_by: operation.launched_by.clone(),
            ..Notice::of_schedule(event, project, units, text)
        }
    }
}

/// Each unit that has drifted, with where. State keeps it, so every server agrees on which drift is new.
pub(super) struct Drift(BTreeSet<(Key, String)>);

impl Drift {
    pub(super) fn of(ledger: &Ledger) -> Drift {
        let reasons = ledger.deployed().flat_map(|(key, it)| record_reasons(it).into_iter().map(move |it| (key, it)));
        let drift = reasons.filter(|(_, reason)| reason.kind == ReasonKind::Drifted);
        Drift(drift.map(|(key, reason)| (key.clone(), reason.message)).collect())
    }

    pub(super) fn units_beyond(&self, before: &Drift) -> Vec<Key> {
        let mut units: Vec<_> = self.0.difference(&before.0).map(|(key, _)| key.clone()).collect();
        units.dedup();
        units
    }
}
