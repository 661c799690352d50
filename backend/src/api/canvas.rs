//! The canvas's files, the sign-in link, and the headers that every answer carries.

use std::sync::Arc;

use axum::{
    Extension,
    extract::OriginalUri,
    http::{HeaderMap, HeaderValue, Method, StatusCode, Uri, header},
    response::{IntoResponse, Redirect, Response},
};
use url::form_urlencoded;

use super::{auth::Authenticator, no_route, wrong_method};
use crate::{Error, ErrorCode};

/// The canvas places its cards with style attributes, and its dialogs add style elements.
const POLICY: &str = "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; object-src 'none'; \
                      base-uri 'none'; form-action 'self'; frame-ancestors 'none'";

pub(super) async fn protect(mut response: Response) -> Response {
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::X_FRAME_OPTIONS, "DENY"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

/// Answers every path that is not the API's.
pub(super) async fn serve(
    Extension(authenticator): Extension<Arc<Authenticator>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
) -> Result<Response, Error> {
    let path = uri.path().trim_start_matches(['/', '\\']);
    if path == "api" || path.starts_with("api/") {
        return Err(no_route(OriginalUri(uri)).await);
    }
    if path == "metrics" {
        return Err(Error::new(ErrorCode::NotFound, "the metrics are at /api/v1/metrics"));
    }
    if method != Method::GET && method != Method::HEAD {
        return Ok(([(header::ALLOW, "GET,HEAD")], wrong_method(method, OriginalUri(uri)).await).into_response());
    }
    let query = || form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
    let Some((_, token)) = query().find(|(name, _)| name == "token") else { return file(path) };
    let wants_page = headers.get(header::ACCEPT).is_some_and(|accept| accept.as_bytes().starts_with(b"text/html"));
    match authenticator.cookie_for(&token, &headers).await {
        Ok(cookie) => {
            let rest = query().filter(|(name, _)| name != "token");
            let rest = form_urlencoded::Serializer::new(String::new()).extend_pairs(rest).finish();
            let target = if rest.is_empty() { format!("/{path}") } else { format!("/{path}?{rest}") };
            Ok(([(header::SET_COOKIE, cookie)], Redirect::to(&target)).into_response())
        }
        // The page sees the token in its address, takes it out, and says that the link is bad.
        Err(error) if wants_page && error.code != ErrorCode::Unavailable => {
            Ok((StatusCode::UNAUTHORIZED, file("")?).into_response())
        }
        Err(error) => Err(error),
    }
}

fn file(path: &str) -> Result<Response, Error> {
    let (asset, caching) = if path.starts_with("assets/") {
        (wirebay_web::asset(path), "public, max-age=31536000, immutable")
    } else {
        // The canvas has routes of its own.
        (wirebay_web::asset(path).or_else(|| wirebay_web::asset("index.html")), "no-cache")
    };
    let asset = asset.ok_or_else(|| Error::new(ErrorCode::NotFound, format!("the canvas has no file /{path}")))?;
    Ok(([(header::CONTENT_TYPE, asset.content_type), (header::CACHE_CONTROL, caching)], asset.bytes).into_response())
}
