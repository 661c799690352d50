//! Exports of state, and the identity.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{LogLine, Operation};
use crate::{Error, ErrorCode};

/// The state of some projects. Secrets in it are encrypted.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Backup {
    /// Of this format: 1.
    pub version: u32,
    /// The owner id of the workspace that it comes from.
    pub owner: String,
    pub projects: BTreeMap<String, BackupProject>,
}

impl Backup {
    pub(crate) const VERSION: u32 = 1;

    pub(crate) fn require_version(version: u32) -> Result<(), Error> {
        let message = format!("the export has version {version}, and this Wirebay reads version {}", Backup::VERSION);
        if version == Backup::VERSION { Ok(()) } else { Err(Error::new(ErrorCode::Invalid, message)) }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct BackupProject {
    /// Wrapped by the secret backend.
    pub data_key: Option<String>,
    pub rows: Vec<BackupRow>,
    /// Oldest first.
    pub history: Vec<BackupOperation>,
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
    /// Also where something is deployed.
    #[serde(default)]
    pub replace: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Imported {
    pub projects: Vec<String>,
    /// What is left to do, or to know.
    pub notes: Vec<String>,
}

/// The keys that secrets are encrypted to. Nothing in it is secret.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Identity {
    pub path: Option<String>,
    pub status: IdentityStatus,
    /// The first is encrypted to, and the others only open. Empty while it is missing or locked.
    pub public_keys: Vec<String>,
    /// The keys in the workspace's list of recipients.
    pub recipients: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub enum IdentityStatus {
    Missing,
    /// It has no passphrase.
    Plain,
    Locked,
    Unlocked,
}
