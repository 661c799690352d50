//! The HTTP client for the Proxmox API, and its errors.

use std::time::Duration;

use hyper::ext::ReasonPhrase;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{Client, Method, RequestBuilder, header::HeaderValue, redirect::Policy};
use serde_json::Value as Json;
use url::Url;

use super::{access::ClusterAccess, config::scalar_text, tls};
use crate::{
    Environment, Failure, Obstacle, ProviderError,
    support::{
        http::{proxy, root_cause},
        open_files::{self, Use},
    },
};

/// Above the 30 s after which a node gives up forwarding a request.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(45);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Below the 5 s after which the server closes an idle connection.
const IDLE_TIMEOUT: Duration = Duration::from_secs(2);
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cause {
    /// The request was definitely rejected, by Proxmox or by a check of ours.
    Refused,
    Denied,
    /// The request did not arrive.
    Unreachable,
    /// No answer came, so a write may have happened.
    Unanswered,
    /// A task ended without a result.
    TaskLost,
    Cancelled,
}

#[derive(Clone, Debug)]
pub(super) struct ApiError {
    pub cause: Cause,
    pub text: String,
    /// The end of a failed task's log. It is only shown, and never matched against.
    pub log: String,
}

pub(super) type ApiResult<T> = Result<T, ApiError>;

impl ApiError {
    pub(super) fn new(cause: Cause, text: impl Into<String>) -> ApiError {
        ApiError { cause, text: text.into(), log: String::new() }
    }

    pub(super) fn refused(text: impl Into<String>) -> ApiError {
        ApiError::new(Cause::Refused, text)
    }

    /// Proxmox answers nearly every failure with a 500, so only the message tells them apart.
    pub(super) fn mentions(&self, phrases: &[&str]) -> bool {
        self.cause == Cause::Refused && phrases.iter().any(|phrase| self.text.contains(phrase))
    }

    /// Whether the same request may succeed in a moment.
    pub(super) fn is_busy(&self) -> bool {
        self.mentions(&["can't lock file", "got no worker upid", "is locked (", "got lock request timeout"])
    }

    pub(super) fn is_missing(&self) -> bool {
        self.mentions(&[".conf' does not exist"])
    }

    pub(super) fn is_in_doubt(&self) -> bool {
        matches!(self.cause, Cause::Unanswered | Cause::TaskLost)
    }
}

impl From<ApiError> for ProviderError {
    fn from(ApiError { cause, text, log }: ApiError) -> ProviderError {
        let text = if log.is_empty() { text } else { format!("{text}; its task's log ends: {log}") };
        match cause {
            Cause::Refused | Cause::TaskLost => ProviderError::Failed(text),
            Cause::Denied => ProviderError::Obstructed(Obstacle::NotPermitted, text),
            Cause::Unreachable | Cause::Unanswered => ProviderError::Obstructed(Obstacle::Unreachable, text),
            Cause::Cancelled => ProviderError::Cancelled,
        }
    }
}

impl From<ApiError> for Failure {
    fn from(error: ApiError) -> Failure {
        ProviderError::from(error).into()
    }
}

impl From<ProviderError> for ApiError {
    fn from(error: ProviderError) -> ApiError {
        let cause = if error == ProviderError::Cancelled { Cause::Cancelled } else { Cause::Refused };
        ApiError::new(cause, error.to_string())
    }
}

pub(super) fn encoded(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

pub(super) struct Api {
    client: Client,
    url: String,
    token_id: String,
    authorization: HeaderValue,
}

impl Api {
    pub(super) async fn new(environment: &Environment, access: &ClusterAccess) -> Result<Api, String> {
        let proxy = proxy(environment, &Url::parse(&access.url).map_err(|error| error.to_string())?)?;
        let (ca, pins) = (access.ca.clone(), access.fingerprints.clone());
        let tls = tokio::task::spawn_blocking(move || tls::config(ca.as_deref(), pins));
        let builder = Client::builder()
            .tls_backend_preconfigured(tls.await.map_err(|error| error.to_string())??)
            .user_agent("wirebay")
            .redirect(Policy::none())
            .timeout(REQUEST_TIMEOUT)
            .connect_timeout(CONNECT_TIMEOUT)
            .pool_idle_timeout(IDLE_TIMEOUT)
            .no_proxy();
        let client = proxy.into_iter().fold(builder, |builder, proxy| builder.proxy(proxy)).build();
        let client = client.map_err(|error| format!("cannot set up HTTP: {}", root_cause(&error)))?;
        let authorization = HeaderValue::from_str(&format!("PVEAPIToken={}={}", access.token_id, access.token));
        let mut authorization = authorization.map_err(|_| "the token has a character that a header cannot carry")?;
        authorization.set_sensitive(true);
        Ok(Api { client, url: access.url.clone(), token_id: access.token_id.clone(), authorization })
    }

    /// `path` includes the query. A read that gets no answer is retried once.
    pub(super) async fn get(&self, path: &str) -> ApiResult<Json> {
        match self.send(Method::GET, path, &Json::Null).await {
            Err(error) if error.cause == Cause::Unanswered => self.send(Method::GET, path, &Json::Null).await,
            outcome => outcome,
        }
    }

    /// Returns the reply's `data`. Only POST and PUT may have a body.
    pub(super) async fn send(&self, method: Method, path: &str, body: &Json) -> ApiResult<Json> {
        self.exchange(method, path, |request| if body.is_null() { request } else { request.json(body) }).await
    }

    /// `fill` gives the request its body.
    pub(super) async fn exchange(
        &self,
        method: Method,
        path: &str,
        fill: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> ApiResult<Json> {
        let (url, call) = (&self.url, format!("{method} {path}"));
        let request = self.client.request(method, format!("{url}/api2/json{path}"));
        let request = fill(request.header("authorization", self.authorization.clone()));
        let broken = |error: reqwest::Error| {
            let cause = root_cause(&error).replace("unexpected error: ", "");
            match error.is_connect() {
                true => ApiError::new(Cause::Unreachable, format!("cannot reach Proxmox at {url}: {cause}")),
                false => ApiError::new(Cause::Unanswered, format!("Proxmox at {url} did not answer {call}: {cause}")),
            }
        };
        let _files = open_files::reserve(Use::Single).await;
        let response = request.send().await.map_err(broken)?;
        let status = response.status();
        let phrase =
            response.extensions().get::<ReasonPhrase>().map(|it| String::from_utf8_lossy(it.as_bytes()).into());
        let bytes = response.bytes().await.map_err(broken)?;
        if status.is_success() {
            let data = serde_json::from_slice::<Json>(&bytes).ok().and_then(|mut it| Some(it.get_mut("data")?.take()));
            let not_proxmox =
                || ApiError::new(Cause::Unanswered, format!("{url} did not answer {call} as Proxmox does"));
            return data.ok_or_else(not_proxmox);
        }
        let words = error_message(phrase, &bytes).unwrap_or_else(|| status.to_string());
        Err(match status.as_u16() {
            401 => {
                ApiError::new(Cause::Denied, format!("Proxmox does not accept the token {}: {words}", self.token_id))
            }
            403 => ApiError::new(Cause::Denied, format!("the token {} may not {call}: {words}", self.token_id)),
            595 | 503 => ApiError::new(Cause::Unreachable, format!("cannot reach the node for {call}: {words}")),
            596..=599 | 502 | 504 => {
                ApiError::new(Cause::Unanswered, format!("the node did not answer {call}: {words}"))
            }
            _ if words.contains("no quorum") => ApiError::new(Cause::Unreachable, format!("cannot {call}: {words}")),
            _ => ApiError::refused(format!("Proxmox refused {call}: {words}")),
        })
    }
}

/// Early releases of Proxmox 8 put the message only in the HTTP status line.
fn error_message(phrase: Option<String>, body: &[u8]) -> Option<String> {
    let json = serde_json::from_slice::<Json>(body).unwrap_or_default();
    let raw = json.is_null().then(|| String::from_utf8_lossy(body).chars().take(200).collect());
    let words =
        [scalar_text(&json["message"]), phrase, raw].into_iter().flatten().filter(|it| !it.trim().is_empty()).take(1);
    let details = json["errors"].as_object().into_iter().flatten();
    let details = details.map(|(name, error)| format!("{name}: {}", scalar_text(error).unwrap_or_default()));
    let parts: Vec<_> = words.chain(details).map(|part| part.trim().replace('\n', "; ")).collect();
    (!parts.is_empty()).then(|| parts.join(" "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_is_told_by_its_message_or_else_its_reason_phrase_or_else_its_body() {
        let phrase = || Some("phrase".to_owned());
        let body = br#"{"data":null,"message":"No.\n","errors":{"vmid":"taken\n"}}"#;
        assert_eq!(error_message(phrase(), body).unwrap(), "No. vmid: taken");
        assert_eq!(error_message(phrase(), br#"{"data":null}"#).unwrap(), "phrase");
        assert_eq!(error_message(None, b"plain text").unwrap(), "plain text");
        assert_eq!(error_message(None, b""), None);
    }
}
