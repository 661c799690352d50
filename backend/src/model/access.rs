//! Tokens, their roles, and the audit log.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::RunnerGrant;

/// Each role can do all that those before it can.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Viewer,
    Editor,
    Operator,
    Admin,
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Who is signed in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Session {
    pub name: String,
    /// By project, or `*` for every project. Where both apply, the higher counts.
    pub roles: BTreeMap<String, Role>,
    /// It is the server's own token, which is admin of `*` and cannot be revoked.
    pub owner: bool,
}

/// Give either `roles` or `runner`.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TokenRequest {
    pub name: String,
    /// By project, or `*` for every project.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub roles: BTreeMap<String, Role>,
    /// The name of the runner that is to connect with the token.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub runner: Option<String>,
    /// The projects that the runner is kept to. With none, it serves all.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub projects: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Token {
    pub name: String,
    /// By project, or `*` for every project. A runner's token has none.
    pub roles: BTreeMap<String, Role>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub runner: Option<String>,
    /// The projects that its runner is kept to. With none, that serves all.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub projects: BTreeSet<String>,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Timestamp,
    pub created_by: String,
}

impl Token {
    /// The token's roles as text: `*=viewer, lab=admin`, or `runner edge for lab`.
    pub(crate) fn grants(&self) -> String {
        let roles = self.roles.iter().map(|(project, role)| format!("{project}={role}"));
        roles.chain(self.runner_grant().map(|grant| grant.to_string())).collect::<Vec<_>>().join(", ")
    }

    pub(crate) fn runner_grant(&self) -> Option<RunnerGrant> {
        Some(RunnerGrant { name: self.runner.clone()?, projects: self.projects.clone() })
    }
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct CreatedToken {
    #[serde(flatten)]
    pub token: Token,
    /// What to send as the bearer token. It is not stored, and never shown again.
    pub secret: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum AuditOutcome {
    Done,
    /// It was allowed, and answered with an error.
    Failed,
    /// The token's roles do not allow it.
    Denied,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct AuditEntry {
    #[schema(value_type = String, format = DateTime)]
    pub time: Timestamp,
    /// A token's name, `owner`, or the user who ran a command without a server.
    pub name: String,
    /// Such as `instance.edit` or `operation.launch`.
    pub action: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub project: Option<String>,
    /// What it was done to, such as an instance's key or a token's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    pub outcome: AuditOutcome,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams, garde::Validate)]
#[into_params(parameter_in = Query)]
#[garde(allow_unvalidated)]
pub struct AuditQuery {
    /// By default, all that the caller may see.
    pub project: Option<String>,
    /// 50 by default.
    #[garde(range(min = 1, max = 1000))]
    #[param(minimum = 1, maximum = 1000)]
    pub limit: Option<u32>,
    /// The `next` of the page before.
    pub before: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct AuditPage {
    /// Newest first.
    pub entries: Vec<AuditEntry>,
    /// Present if there are older ones.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
}

/// The prefix by which people and secret scanners recognise a token.
pub(crate) const TOKEN_PREFIX: &str = "wbt_";

/// The `launchedBy` of a scheduled refresh. No token may have this name.
pub(crate) const SCHEDULE: &str = "schedule";
