//! Why a request was refused, or could not be served.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use wirebay_library::Problem;

/// The error that the API and the command line report. Each module's own errors convert into it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct Error {
    pub code: ErrorCode,
    pub message: String,
    /// Every place that is at fault, where there are such.
    pub problems: Vec<Problem>,
}

/// Stable names for what went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorCode {
    /// The request cannot be read.
    BadRequest,
    /// The token is missing or wrong.
    Unauthorized,
    /// The token's roles do not allow it, or the Host or the Origin is not the server's own.
    Forbidden,
    /// The secret backend refuses.
    AccessDenied,
    NotFound,
    MethodNotAllowed,
    /// An operation is running on the project.
    Busy,
    /// The plan no longer describes what would run.
    StalePlan,
    /// The project cannot be deleted while anything in it is deployed.
    Deployed,
    /// `If-Match` names an older version.
    StaleEdit,
    TooLarge,
    /// The body is not sent as JSON.
    UnsupportedMediaType,
    /// The request can be read, but asks for something that makes no sense.
    Invalid,
    /// The blueprint does not parse.
    BrokenBlueprint,
    /// The operation cannot start. Nothing was changed.
    Refused,
    /// The operation would delete what is protected, or anything at all under `noDelete`.
    Protected,
    /// The identity is under a passphrase that has not been given.
    Locked,
    /// The identity is missing, or is not one that the secrets were encrypted to.
    Identity,
    /// A setting is wrong.
    Settings,
    /// A backend or a server cannot be reached, read or written.
    Unavailable,
}

impl Error {
    pub fn new(code: ErrorCode, message: impl Into<String>) -> Error {
        Error { code, message: message.into(), problems: Vec::new() }
    }

    pub fn with_problems(self, problems: Vec<Problem>) -> Error {
        Error { problems, ..self }
    }
}
