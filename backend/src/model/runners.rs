//! Remote runners, as the API shows them.

use std::{collections::BTreeSet, fmt};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Runner {
    pub name: String,
    pub connected: bool,
    /// When it last connected or went away.
    #[schema(value_type = String, format = DateTime)]
    pub since: Timestamp,
    /// The version of Wirebay that it runs.
    pub version: String,
    /// How many of its jobs an operation or a plan is waiting for.
    pub jobs: usize,
    /// Of the projects that it is kept to, those on which the caller has a role. Absent if it serves all.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub projects: BTreeSet<String>,
}

/// What a runner's token allows: to connect under a name, for some projects or for all.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct RunnerGrant {
    pub name: String,
    /// Empty for all.
    pub projects: BTreeSet<String>,
}

impl RunnerGrant {
    pub(crate) fn serves(&self, project: &str) -> bool {
        self.projects.is_empty() || self.projects.contains(project)
    }
}

impl fmt::Display for RunnerGrant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let projects: Vec<_> = self.projects.iter().map(String::as_str).collect();
        write!(f, "runner {}{}{}", self.name, if projects.is_empty() { "" } else { " for " }, projects.join(", "))
    }
}
