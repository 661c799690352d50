//! The result of a playbook's run, built from the events of `wirebay_events.py`.

use std::collections::BTreeMap;

use serde::Deserialize;
use wirebay_library::{Hasher, Value};

use crate::{Context, Obstacle, ProviderError};

const MAX_MESSAGE_LEN: usize = 600;
const MAX_LISTED_FAILURES: usize = 5;

#[derive(Deserialize)]
#[serde(tag = "event", rename_all = "camelCase")]
pub(super) enum Event {
    Unmatched { play: String },
    Started { task: String },
    Changed(Changed),
    Failed(Failed),
    Refused { cause: String },
    Decrypted { values: serde_json::Value },
    Ended { hosts: usize, failed: Vec<String> },
}

#[derive(Deserialize)]
pub(super) struct Changed {
    host: String,
    task: String,
    /// The task's file and line.
    place: String,
}

#[derive(Deserialize)]
pub(super) struct Failed {
    host: String,
    task: String,
    message: String,
    unreachable: bool,
}

/// Secrets are masked in all of its text.
#[derive(Default)]
pub(super) struct Report {
    pub(super) changed: Vec<Changed>,
    unmatched: Vec<String>,
    /// Only each host's last failure, since an earlier one was rescued.
    failures: BTreeMap<String, Failed>,
    /// How many hosts ran a task. `None` if Ansible did not reach its recap.
    hosts: Option<usize>,
    pub(super) task: Option<String>,
    /// The first side effect that `wirebay_guard.py` stopped in check mode. The rest of the report is then meaningless.
    pub(super) guard_refusal: Option<String>,
}

impl Changed {
    pub(super) fn id(&self) -> String {
        Hasher::default().bytes(&self.host).bytes(&self.task).bytes(&self.place).finish().to_string()
    }
}

impl Failed {
    fn describe(&self) -> String {
        let Failed { host, task, message, unreachable } = self;
        if *unreachable && message.contains("Host key verification failed") {
            return format!("{host} showed another host key than the pinned one, so it was not logged in to");
        }
        let message = message.split_whitespace().collect::<Vec<_>>().join(" ");
        let message = &message[..message.floor_char_boundary(MAX_MESSAGE_LEN)];
        match unreachable {
            true => format!("{host} could not be reached for the task `{task}`: {message}"),
            false => format!("the task `{task}` failed on {host}: {message}"),
        }
    }
}

impl Report {
    pub(super) fn record(&mut self, cx: &Context<'_>, event: Event) {
        let mask = |text: String| cx.log.mask(&text);
        match event {
            Event::Unmatched { play } => self.unmatched.push(format!("`{}`", mask(play))),
            Event::Started { task } => (cx.status)(self.task.insert(mask(task))),
            Event::Changed(Changed { host, task, place }) => {
                self.changed.push(Changed { host: mask(host), task: mask(task), place });
            }
            Event::Failed(Failed { host, task, message, unreachable }) => {
                let failure =
                    Failed { host: mask(host.clone()), task: mask(task), message: mask(message), unreachable };
                self.failures.insert(host, failure);
            }
            Event::Refused { cause } => _ = self.guard_refusal.get_or_insert(mask(cause)),
            Event::Decrypted { values } => cx.log.conceal(&Value::secret(values)),
            Event::Ended { hosts, failed } => {
                self.hosts = Some(hosts);
                self.failures.retain(|host, _| failed.contains(host));
            }
        }
    }

    /// The error for the hosts that failed, or `None` if none did.
    pub(super) fn failure(&self) -> Option<ProviderError> {
        self.hosts.filter(|_| !self.failures.is_empty())?;
        let mut messages: Vec<_> = self.failures.values().take(MAX_LISTED_FAILURES).map(Failed::describe).collect();
        if self.failures.len() > MAX_LISTED_FAILURES {
            messages.push(format!("{} more hosts failed", self.failures.len() - MAX_LISTED_FAILURES));
        }
        let (message, mut failures) = (messages.join("; "), self.failures.values());
        Some(match failures.clone().all(|failure| failure.unreachable) {
            false => ProviderError::Failed(message),
            true if failures.all(|failure| failure.message.contains("Permission denied (")) => {
                ProviderError::Obstructed(Obstacle::NotPermitted, message)
            }
            true => ProviderError::Obstructed(Obstacle::Unreachable, message),
        })
    }

    /// Why a run that Ansible calls a success applied nothing.
    pub(super) fn why_nothing_ran(&self) -> Option<String> {
        match self.hosts {
            None => Some("Ansible ended without a report of its tasks".to_owned()),
            Some(0) if self.unmatched.is_empty() => {
                Some("no task ran; look at the playbook, and at `tags` and `skipTags`".to_owned())
            }
            Some(0) => Some(format!(
                "no task ran, and no server matches the `hosts` of the play {}; wire one, or add it to `groups`",
                self.unmatched.join(", ")
            )),
            Some(_) => None,
        }
    }

    pub(super) fn warnings(&self) -> impl Iterator<Item = String> {
        self.unmatched.iter().map(|play| format!("the play {play} matches no server, and is skipped"))
    }

    pub(super) fn summary(&self) -> String {
        let count = |count: usize, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
        let done = format!("{} on {}", count(self.changed.len(), "change"), count(self.hosts.unwrap_or(0), "host"));
        [done].into_iter().chain(self.warnings()).collect::<Vec<_>>().join("; ")
    }

    /// The names of the changed tasks whose id is `wanted`.
    pub(super) fn changes_by_host(&self, wanted: impl Fn(&str) -> bool) -> BTreeMap<&str, Vec<&str>> {
        let mut hosts = BTreeMap::<_, Vec<_>>::new();
        for changed in self.changed.iter().filter(|changed| wanted(&changed.id())) {
            hosts.entry(changed.host.as_str()).or_default().push(changed.task.as_str());
        }
        hosts
    }
}
