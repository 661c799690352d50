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
    model::{Operation, OperationType, Outcome, ReasonKind},
    planner::record_reasons,
    util::text::listed,
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Notice {
    /// Stays the same across retries, so that a receiver can drop duplicates.
    id: String,
    pub(super) event: &'static str,
    time: Timestamp,
    pub(super) project: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) operation: Option<String>,
    #[serde(rename = "type")]
    kind: OperationType,
    launched_by: Option<String>,
    units: Vec<Key>,
    text: String,
}

impl Notice {
    pub(super) fn failure(project: &str, operation: &Operation) -> Notice {
        let failed = operation.units.iter().filter(|(_, run)| run.outcome == Some(Outcome::Failed));
        let units: Vec<_> = failed.map(|(key, _)| key.clone()).collect();
        let place = if units.is_empty() { String::new() } else { format!(" at {}", listed(&units)) };
        let text = format!("{project}: the {} {} failed{place}", operation.kind, operation.id);
        Notice::about("failure", project, operation, units, text)
    }

    pub(super) fn drift(project: &str, operation: &Operation, units: Vec<Key>) -> Notice {
        let text = format!("{project}: {} changed outside Wirebay", listed(&units));
        Notice::about("drift", project, operation, units, text)
    }

    pub(crate) fn refusal(project: &str, code: ErrorCode) -> Notice {
        Notice {
            id: random_text(20),
            event: "refused",
            time: Timestamp::now(),
            project: project.to_owned(),
            operation: None,
            kind: OperationType::Refresh,
            launched_by: Some(crate::model::SCHEDULE.to_owned()),
            units: Vec::new(),
            text: format!("{project}: the scheduled refresh cannot start ({}); see the server's log", word(code)),
        }
    }

    pub(crate) fn refused_action(project: &str, key: &Key, name: &str, code: ErrorCode) -> Notice {
        let text = format!(
            "{project}: the scheduled action {name} of {key} cannot start ({}); see the server's log",
            word(code)
        );
        Notice { kind: OperationType::Action, units: vec![key.clone()], text, ..Notice::refusal(project, code) }
    }

    fn about(event: &'static str, project: &str, operation: &Operation, units: Vec<Key>, text: String) -> Notice {
        Notice {
            id: random_text(20),
            event,
            time: Timestamp::now(),
            project: project.to_owned(),
            operation: Some(operation.id.clone()),
            kind: operation.kind,
            launched_by: operation.launched_by.clone(),
            units,
            text,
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
