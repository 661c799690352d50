//! The age identity that opens a workspace's secrets.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// The keys that secrets are encrypted to. Nothing in it is secret.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Identity {
    pub path: Option<String>,
    pub status: IdentityStatus,
    /// New secrets are encrypted to the first key, and the others only decrypt. Empty while the identity is missing or locked.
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
