//! The parts of a request, read so that every refusal is a problem document that names the place and the cause.

use std::{sync::Arc, time::Duration};

use axum::{
    body::{BodyDataStream, HttpBody},
    extract::{FromRequest, FromRequestParts, Query, RawPathParams, Request, rejection::RawPathParamsRejection},
    http::{HeaderMap, header, request::Parts},
};
use futures::StreamExt;
use garde::Validate;
use serde::de::DeserializeOwned;
use wirebay_library::Value;

use super::{App, READ_TIMEOUT};
use crate::{Error, ErrorCode, ProjectOperator};

pub(crate) const MAX_BODY: usize = 8 << 20;

/// A JSON body. `AROUND` levels of it wrap the user's values, and do not count towards their limit of nesting.
pub(super) struct Payload<T, const AROUND: usize = 3>(pub(super) T);

impl<T: DeserializeOwned, const AROUND: usize> FromRequest<App> for Payload<T, AROUND> {
    type Rejection = Error;

    async fn from_request(request: Request, _: &App) -> Result<Self, Error> {
        let (parts, body) = request.into_parts();
        let bytes = read_body(body).await?;
        require_json(&parts.headers)?;
        if depth(&bytes) > Value::MAX_DEPTH + AROUND {
            let message = format!("a value in the body nests deeper than the limit of {} levels", Value::MAX_DEPTH);
            return Err(Error::new(ErrorCode::Invalid, message));
        }
        parse(&bytes).map(Payload)
    }
}

fn require_json(headers: &HeaderMap) -> Result<(), Error> {
    let given = headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
    match given.split(';').next().unwrap_or_default().trim().to_ascii_lowercase().as_str() {
        "application/json" | "application/merge-patch+json" => Ok(()),
        _ => Err(Error::new(ErrorCode::UnsupportedMediaType, "send the body with Content-Type: application/json")),
    }
}

async fn read_body(body: axum::body::Body) -> Result<Vec<u8>, Error> {
    let announced = body.size_hint().lower();
    let mut chunks = body.into_data_stream();
    if announced > MAX_BODY as u64 {
        return Err(too_large(chunks));
    }
    let mut bytes = Vec::new();
    let stalled = |_| {
        Error::new(ErrorCode::BadRequest, format!("no more of the body came for {} seconds", READ_TIMEOUT.as_secs()))
    };
    while let Some(chunk) = tokio::time::timeout(READ_TIMEOUT, chunks.next()).await.map_err(stalled)? {
        let chunk =
            chunk.map_err(|error| Error::new(ErrorCode::BadRequest, format!("cannot read the body: {error}")))?;
        if bytes.len() + chunk.len() > MAX_BODY {
            return Err(too_large(chunks));
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes)
}

fn too_large(mut rest: BodyDataStream) -> Error {
    // Closing on a client that is still sending resets the connection, and it never reads the refusal.
    let discard = async move { while let Some(Ok(_)) = rest.next().await {} };
    tokio::spawn(tokio::time::timeout(Duration::from_secs(10), discard));
    Error::new(ErrorCode::TooLarge, format!("the body is larger than the limit of {} MiB", MAX_BODY >> 20))
}

/// The nesting depth of JSON, counted on its text so that nothing recurses before the limit is checked.
fn depth(json: &[u8]) -> usize {
    let (mut depth, mut deepest, mut in_string) = (0_usize, 0, false);
    let mut bytes = json.iter();
    while let Some(byte) = bytes.next() {
        match (byte, in_string) {
            (b'"', _) => in_string = !in_string,
            (b'\\', true) => _ = bytes.next(),
            (b'[' | b'{', false) => depth += 1,
            (b']' | b'}', false) => depth = depth.saturating_sub(1),
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}

pub(super) fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Error> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let json: serde_json::Value = serde_json::from_slice(bytes)
        .map_err(|error| Error::new(ErrorCode::BadRequest, format!("the body is not JSON: {error}")))?;
    // Serde would also fill a struct from a list, by position.
    if !json.is_object() {
        return Err(Error::new(ErrorCode::Invalid, "the body must be a JSON object"));
    }
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(bytes)).map_err(|error| {
        let cause = without_value(&error.inner().to_string());
        let place = match error.path().to_string().as_str() {
            "." => "the body".to_owned(),
            field => format!("`{field}` in the body"),
        };
        Error::new(ErrorCode::Invalid, format!("{place}: {cause}"))
    })
}

/// Serde quotes a value of the wrong type, and that value may be a secret.
fn without_value(cause: &str) -> String {
    match cause.strip_prefix("invalid type: ").and_then(|rest| rest.rsplit_once(", expected ")) {
        Some((found, expected)) => {
            let kind = found.split(['`', '"']).next().unwrap_or_default().trim_end();
            format!("found {kind}, expected {expected}")
        }
        None => cause.to_owned(),
    }
}

pub(super) fn validated<T: Validate<Context = ()>>(value: T) -> Result<T, Error> {
    let Err(report) = value.validate() else { return Ok(value) };
    let causes: Vec<_> = report.iter().map(|(path, cause)| format!("`{}`: {cause}", camel_case(path))).collect();
    Err(Error::new(ErrorCode::Invalid, causes.join("; ")))
}

/// The path as the API spells it. Garde reports a field by its Rust name.
fn camel_case(path: &garde::Path) -> String {
    let mut name = path.to_string();
    while let Some(at) = name.find('_') {
        let initial = name.get(at + 1..at + 2).unwrap_or_default().to_ascii_uppercase();
        name.replace_range(at..=at + initial.len(), &initial);
    }
    name
}

/// The query string.
pub(super) struct Params<T>(pub(super) T);

impl<T: DeserializeOwned + Validate<Context = ()>> FromRequestParts<App> for Params<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &App) -> Result<Self, Error> {
        let Query(query) = Query::try_from_uri(&parts.uri).map_err(|rejection| {
            let cause = std::error::Error::source(&rejection).map_or_else(String::new, ToString::to_string);
            Error::new(ErrorCode::BadRequest, format!("cannot read the query: {cause}"))
        })?;
        validated(query).map(Params)
    }
}

/// The path's parameter number `N`, from 0.
pub(super) struct Name<const N: usize>(pub(super) String);

impl<const N: usize> FromRequestParts<App> for Name<N> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, Error> {
        let parameters = RawPathParams::from_request_parts(parts, app).await.map_err(unreadable_path)?;
        Ok(Name(parameters.iter().nth(N).map_or("", |(_, value)| value).to_owned()))
    }
}

pub(super) fn unreadable_path(rejection: RawPathParamsRejection) -> Error {
    Error::new(ErrorCode::BadRequest, format!("cannot read the path: {}", rejection.body_text()))
}

/// The operator of the project that the path names first.
pub(super) struct Project(pub(super) Arc<ProjectOperator>);

impl FromRequestParts<App> for Project {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, Error> {
        let Name(name) = Name::<0>::from_request_parts(parts, app).await?;
        app.manager.project(&name).await.map(Project)
    }
}

/// The version that `If-Match` names, without its quotes.
pub(super) struct IfMatch(pub(super) Option<String>);

impl FromRequestParts<App> for IfMatch {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &App) -> Result<Self, Error> {
        Ok(IfMatch(parts.headers.get(header::IF_MATCH).map(|value| {
            // A proxy that compresses answers marks their tags as weak.
            String::from_utf8_lossy(value.as_bytes()).trim().trim_start_matches("W/").trim_matches('"').to_owned()
        })))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn brackets_inside_strings_are_no_nesting() {
        assert_eq!(depth(br#"{"a": ["[[[\"{{{", "\\", {}]}"#), 3);
    }

    #[test]
    fn a_value_of_the_wrong_type_is_placed_and_never_quoted() {
        for body in [r#"{"password": 271828}"#, r#"{"password": "271828, expected more"}"#] {
            let error = parse::<BTreeMap<String, bool>>(body.as_bytes()).unwrap_err();
            assert!(error.message.starts_with("`password` in the body: found "), "{error}");
            assert!(error.message.contains("expected a boolean") && !error.message.contains("271828"), "{error}");
        }
    }
}
