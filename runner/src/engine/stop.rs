//! Why the work on a resource, or a whole job, ends early.

use crate::{ProviderError, Wait};

/// Why a resource, or a run, went no further.
#[derive(Debug, thiserror::Error)]
pub(super) enum Stop {
    #[error("{0}")]
    Failed(String),
    /// A provider could not say how things stand or what a write would do.
    #[error("{0}")]
    Unanswered(String),
    #[error("cancelled")]
    Cancelled,
    #[error("it waits for other steps")]
    Waiting(Wait),
}

impl From<ProviderError> for Stop {
    fn from(error: ProviderError) -> Stop {
        match error {
            ProviderError::Cancelled => Stop::Cancelled,
            ProviderError::Unanswered(cause) | ProviderError::Obstructed(_, cause) => Stop::Unanswered(cause),
            error => Stop::Failed(error.to_string()),
        }
    }
}

impl Stop {
    /// For the failure of a read.
    pub(super) fn unanswered(self) -> Stop {
        if let Stop::Failed(cause) = self { Stop::Unanswered(cause) } else { self }
    }
}

impl From<String> for Stop {
    fn from(message: String) -> Stop {
        Stop::Failed(message)
    }
}
