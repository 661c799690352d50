//! Errors as RFC 9457 problem documents.

use axum::{
    Json,
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use wirebay_library::Problem;

use crate::{Error, ErrorCode};

pub(super) const MEDIA_TYPE: &str = "application/problem+json";

/// An RFC 9457 problem document.
#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct ProblemDocument {
    /// Always `about:blank`: tell errors apart by `code`.
    #[serde(rename = "type")]
    kind: String,
    title: String,
    status: u16,
    code: ErrorCode,
    /// What went wrong, for a person.
    detail: String,
    /// Every place that is at fault.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    problems: Vec<Problem>,
}

fn status(code: ErrorCode) -> StatusCode {
    use ErrorCode::*;
    match code {
        BadRequest => StatusCode::BAD_REQUEST,
        Unauthorized => StatusCode::UNAUTHORIZED,
        Forbidden | AccessDenied => StatusCode::FORBIDDEN,
        NotFound => StatusCode::NOT_FOUND,
        MethodNotAllowed => StatusCode::METHOD_NOT_ALLOWED,
        Busy | StalePlan | Deployed | Identity => StatusCode::CONFLICT,
        StaleEdit => StatusCode::PRECONDITION_FAILED,
        TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
        UnsupportedMediaType => StatusCode::UNSUPPORTED_MEDIA_TYPE,
        Invalid | BrokenBlueprint | Refused | Protected => StatusCode::UNPROCESSABLE_ENTITY,
        Locked => StatusCode::LOCKED,
        Settings | Unavailable => StatusCode::SERVICE_UNAVAILABLE,
    }
}

impl From<Error> for ProblemDocument {
    fn from(error: Error) -> ProblemDocument {
        let status = status(error.code);
        ProblemDocument {
            kind: "about:blank".to_owned(),
            title: status.canonical_reason().unwrap_or_default().to_owned(),
            status: status.as_u16(),
            code: error.code,
            detail: error.message,
            problems: error.problems,
        }
    }
}

impl From<ProblemDocument> for Error {
    fn from(document: ProblemDocument) -> Error {
        Error::new(document.code, document.detail).with_problems(document.problems)
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let (code, status) = (self.code, status(self.code));
        let mut response =
            (status, [(header::CONTENT_TYPE, MEDIA_TYPE)], Json(ProblemDocument::from(self))).into_response();
        response.extensions_mut().insert(code);
        if status == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}
