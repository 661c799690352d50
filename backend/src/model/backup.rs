//! Exports of state, and their import.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{LogLine, Operation};
use crate::{Error, ErrorCode};

/// The state, blueprints and secrets of some projects. Secrets in it are encrypted.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Backup {
    /// The version of the export format, which is 1.
    pub version: u32,
    /// The owner id of the workspace that it comes from.
    pub owner: String,
    /// The state of each project that has any.
    pub projects: BTreeMap<String, BackupProject>,
    /// The text of each project's blueprint.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub blueprints: BTreeMap<String, String>,
    /// The secrets that people set, as an armored age file for each project.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub secrets: BTreeMap<String, String>,
    /// The workspace's age recipients. An import gives none of them access.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub recipients: Vec<String>,
    /// What was left out, and why.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub omitted: Vec<String>,
}

impl Backup {
    pub(crate) const VERSION: u32 = 1;

    /// The projects that have state, a blueprint or secrets in the export.
    pub(crate) fn names(&self) -> BTreeSet<String> {
        self.projects.keys().chain(self.blueprints.keys()).chain(self.secrets.keys()).cloned().collect()
    }

    pub(crate) fn require_version(version: u32) -> Result<(), Error> {
        let message = format!("the export has version {version}, and this Wirebay reads version {}", Backup::VERSION);
        if version == Backup::VERSION { Ok(()) } else { Err(Error::new(ErrorCode::Invalid, message)) }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct BackupProject {
    /// Wrapped by the secret backend, or encrypted to the export's recipient.
    pub data_key: Option<String>,
    pub rows: Vec<BackupRow>,
    /// Oldest first.
    pub history: Vec<BackupOperation>,
    /// Past deployments, with the values and definitions that they hold.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub deployments: Vec<BackupRow>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct BackupRow {
    pub kind: String,
    pub key: String,
    pub name: String,
    /// JSON, as state keeps it.
    pub body: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct BackupOperation {
    pub operation: Operation,
    pub logs: Vec<LogLine>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ImportRequest {
    pub backup: Backup,
    /// A new name for the export's one project.
    #[serde(default, rename = "as")]
    pub name: Option<String>,
    /// Imports even into a project that has something deployed.
    #[serde(default)]
    pub replace: bool,
    /// Also put the export's blueprints and secrets in the place of those that differ.
    #[serde(default)]
    pub overwrite: bool,
    pub opened: Option<Opened>,
}

/// What a client has decrypted of an export, for a server whose identity does not open it.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Opened {
    /// In hexadecimal, by project.
    pub data_keys: BTreeMap<String, String>,
    /// What each file decrypts to, by project.
    pub secrets: BTreeMap<String, String>,
}

impl std::fmt::Debug for Opened {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Opened").finish_non_exhaustive()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Imported {
    pub projects: Vec<String>,
    /// What is left to do, or to know.
    pub notes: Vec<String>,
}
