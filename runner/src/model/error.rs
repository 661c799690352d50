//! Why a call to a provider or a tool failed.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ProviderError {
    /// Names the action, its subject and the cause. The engine adds the resource's name, and masks it.
    #[error("{0}")]
    Failed(String),
    /// A write did nothing, because another object has the name.
    #[error("{0}")]
    Exists(String),
    /// The object with this ownership mark has something that the settings ask for. The resource waits if that one may give
    /// way. A write has changed nothing, or is a create that a later one can finish.
    #[error("{cause}")]
    Held { mark: String, cause: String },
    /// Two resources of the operation ask for what only one can have, so it must not start.
    #[error("{0}")]
    Duplicate(String),
    /// A service could not be asked for a plan, or refused one, though the settings are valid.
    #[error("{0}")]
    Unanswered(String),
    /// A write was never begun, so its object is as it was and nothing is in doubt.
    #[error("{0}")]
    NotStarted(String),
    /// A failure whose kind status shows.
    #[error("{1}")]
    Obstructed(Obstacle, String),
    #[error("cancelled")]
    Cancelled,
}

/// What kept a provider from the service that holds its object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Obstacle {
    Unreachable,
    /// The credentials are wrong, or lack a right.
    NotPermitted,
}

impl From<String> for ProviderError {
    fn from(message: String) -> ProviderError {
        ProviderError::Failed(message)
    }
}
