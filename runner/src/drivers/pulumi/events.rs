//! The stream of engine events that `--json` prints.

use std::collections::HashSet;

use serde_json::Value as Json;

use super::{
    state::{Names, is_listed},
    text,
    update::PlanViolation,
};
use crate::{Log, Progress, contract::tool::Site};

pub(super) struct Events<'a> {
    site: &'a Site<'a>,
    /// `None` in a preview, which logs nothing unless it fails: the update says it all again.
    total: Option<usize>,
    names: Names,
    done: HashSet<String>,
    refreshing: HashSet<String>,
    /// Whether refreshes count as progress. Those before an update do not.
    pub counts_refreshes: bool,
    /// The lines that are no events.
    rest: String,
    /// The metadata of each step of a preview, less its refreshes.
    pub steps: Vec<Json>,
    pub drifted: bool,
    /// With the name of the resource, if there is one.
    pub errors: Vec<(Option<String>, String)>,
    /// What the program and its host printed.
    pub printed: Vec<String>,
    /// The errors that come from the update plan, with their URNs.
    pub refusals: Vec<(String, PlanViolation)>,
    pub step_failed: bool,
}

impl<'a> Events<'a> {
    pub(super) fn of_preview(site: &'a Site<'a>, names: Names) -> Events<'a> {
        Events {
            site,
            total: None,
            names,
            done: HashSet::new(),
            refreshing: HashSet::new(),
            counts_refreshes: false,
            rest: String::new(),
            steps: Vec::new(),
            drifted: false,
            errors: Vec::new(),
            printed: Vec::new(),
            refusals: Vec::new(),
            step_failed: false,
        }
    }

    pub(super) fn of_write(site: &'a Site<'a>, names: Names, total: usize) -> Events<'a> {
        (site.progress)(Progress::Count { done: 0, total });
        Events { total: Some(total), ..Events::of_preview(site, names) }
    }

    /// The JSON document that was printed after the events.
    pub(super) fn document(&self) -> Option<Json> {
        let start = if self.rest.starts_with("{\n") { 0 } else { self.rest.find("\n{\n")? };
        serde_json::Deserializer::from_str(&self.rest[start..]).into_iter().next()?.ok()
    }

    pub(super) fn read(&mut self, line: &str) {
        if !line.starts_with("{\"") {
            return self.rest.extend([line, "\n"]);
        }
        let Ok(mut event) = serde_json::from_str::<Json>(line) else { return };
        if let Some(diagnostic) = event.get("diagnosticEvent").or(event.get("policyEvent")) {
            self.diagnostic(diagnostic);
        } else if let Some(step) = event.pointer_mut("/resourcePreEvent/metadata") {
            self.begun(step.take());
        } else if let Some(step) = event.pointer("/resOutputsEvent/metadata") {
            self.ended(step);
        } else {
            self.step_failed |= event.get("resOpFailedEvent").is_some();
        }
    }

    /// Logs what a preview has held back.
    pub(super) fn failed(&self) {
        if self.total.is_none() {
            let errors = self.errors.iter().map(|(_, message)| message);
            self.printed.iter().chain(errors).for_each(|message| log_lines(self.site.log, message));
        }
    }

    pub(super) fn succeeded(&self) {
        // A component need not say that it has ended.
        if let Some(total) = self.total.filter(|total| *total > self.done.len()) {
            (self.site.progress)(Progress::Count { done: total, total });
        }
    }

    fn diagnostic(&mut self, diagnostic: &Json) {
        let (message, urn) = (text(&diagnostic["message"]).trim_end(), text(&diagnostic["urn"]));
        let name = is_listed(urn).then(|| self.names.of(urn));
        let message = match diagnostic["severity"].as_str().or(diagnostic["enforcementLevel"].as_str()) {
            Some("error" | "mandatory") => {
                self.errors.push((name.clone(), message.to_owned()));
                match PlanViolation::of(message) {
                    // The update may yet go on.
                    Some(refusal) => return self.refusals.push((urn.to_owned(), refusal)),
                    None if !self.refusals.is_empty() && message == "update failed" => return,
                    None => message,
                }
            }
            Some("warning") if message.starts_with("using pulumi-") && message.contains("from $PATH") => return,
            Some("warning" | "advisory") => &format!("warning: {message}"),
            Some("info" | "info#err") => message,
            // Debug events hold secrets in clear.
            _ => return,
        };
        if diagnostic["severity"] != "error" {
            self.printed.push(message.to_owned());
        }
        if self.total.is_some() {
            match name {
                Some(name) => log_lines(&self.site.log.for_resource(&name), message),
                None => log_lines(self.site.log, message),
            }
        }
    }

    fn begun(&mut self, step: Json) {
        let urn = text(&step["urn"]);
        if step["op"] == "refresh" {
            self.refreshing.insert(urn.to_owned());
        } else if self.total.is_none() {
            self.steps.push(step);
        } else if let Some([verb, _]) = verbs(&step).filter(|_| is_listed(urn)) {
            let name = self.names.of(urn);
            self.site.log.for_resource(&name).line(verb);
            (self.site.progress)(Progress::Message(Some(format!("{verb} {name}"))));
        }
    }

    fn ended(&mut self, step: &Json) {
        let urn = text(&step["urn"]);
        // The end of a refresh is told as the update or the delete that it found.
        if self.refreshing.remove(urn) {
            let changed = matches!(text(&step["op"]), "update" | "delete");
            self.drifted |= is_listed(urn) && (changed || step["old"]["outputs"] != step["new"]["outputs"]);
            if !self.counts_refreshes {
                return;
            }
        } else if let Some([_, verb]) = verbs(step).filter(|_| is_listed(urn) && self.total.is_some()) {
            self.site.log.for_resource(&self.names.of(urn)).line(verb);
        }
        if let Some(total) = self.total.filter(|_| is_listed(urn))
            && self.done.insert(urn.to_owned())
        {
            (self.site.progress)(Progress::Count { done: self.done.len(), total: total.max(self.done.len()) });
        }
    }
}

fn verbs(step: &Json) -> Option<[&'static str; 2]> {
    match text(&step["op"]) {
        "create" => Some(["creating", "created"]),
        "create-replacement" => Some(["creating its replacement", "created its replacement"]),
        "update" => Some(["updating", "updated"]),
        "delete" | "delete-replaced" if step["old"]["retainOnDelete"] == true => Some(["forgetting", "left standing"]),
        "delete" | "delete-replaced" => Some(["deleting", "deleted"]),
        "import" | "import-replacement" => Some(["importing", "imported"]),
        _ => None,
    }
}

/// Logs a text line by line. It is masked as a whole first, since a secret may span lines.
pub(super) fn log_lines(log: &Log, message: &str) {
    log.mask(message).lines().filter(|line| !line.trim().is_empty()).for_each(|line| log.line(line));
}
