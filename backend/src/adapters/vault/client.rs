//! Requests to Vault, with the token, over TLS, and never answered from before the workspace's last write.

use std::{sync::Arc, time::Duration};

use age::secrecy::ExposeSecret;
use reqwest::{Certificate, Method, StatusCode, header::HeaderValue, redirect::Policy};
use serde_json::Value as Json;
use tokio::{
    sync::{Mutex, OnceCell},
    time::{Instant, sleep},
};

use super::{
    last_write::LastWrite,
    renewal::{Renewal, keep_renewing},
};
use crate::{
    Error, ErrorCode,
    settings::Vault,
    util::{
        files,
        urls::{escaped, is_loopback, root_cause},
    },
};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
const PAUSE: Duration = Duration::from_millis(100);
const INDEX: &str = "X-Vault-Index";

pub(super) struct Client {
    settings: Vault,
    http: OnceCell<reqwest::Client>,
    last_write: LastWrite,
    /// Writes take turns, so that the index that is kept last is the newest.
    writing: Mutex<()>,
    pub(super) renewal: Mutex<Option<Renewal>>,
}

pub(super) struct Answer {
    pub status: StatusCode,
    pub body: Json,
    /// A cluster whose standbys serve reads gives one for each write.
    index: Option<String>,
}

impl Answer {
    /// Vault's error messages, on one line.
    pub(super) fn errors(&self) -> String {
        let errors = self.body["errors"].as_array().into_iter().flatten().filter_map(Json::as_str);
        errors.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ")
    }
}

impl Client {
    /// It renews its token for as long as it lives.
    pub(super) fn start(settings: Vault, last_write: LastWrite) -> Arc<Client> {
        let (http, writing, renewal) = Default::default();
        let client = Arc::new(Client { settings, http, last_write, writing, renewal });
        tokio::spawn(keep_renewing(Arc::downgrade(&client)));
        client
    }

    pub(super) async fn send(
        &self,
        method: Method,
        path: &str,
        query: &str,
        body: Option<Json>,
    ) -> Result<Answer, Error> {
        let path = path.split('/').map(|segment| escaped(segment).to_string()).collect::<Vec<_>>().join("/") + query;
        let token = self.token().await?;
        self.renew_if_due(&token).await?;
        let writing = if method == Method::GET { None } else { Some(self.writing.lock().await) };
        let (index, deadline) = (self.last_write.index().await?, Instant::now() + REQUEST_TIMEOUT);
        let mut answer = loop {
            let answer = self.send_once(method.clone(), &path, &token, index.as_deref(), body.as_ref()).await?;
            // From a standby that lacks the index or the token. It has done nothing, so a write may be sent again too.
            match answer.status {
                StatusCode::PRECONDITION_FAILED if Instant::now() < deadline => sleep(PAUSE).await,
                StatusCode::PRECONDITION_FAILED => {
                    return Err(
                        self.unavailable("the node that answers has not caught up with the last write; try again")
                    );
                }
                _ => break answer,
            }
        };
        if let Some(index) = answer.index.take().filter(|_| writing.is_some() && answer.status.is_success()) {
            self.last_write.keep(index).await?;
        }
        Ok(answer)
    }

    /// `path` is escaped, and may end in a query.
    pub(super) async fn send_once(
        &self,
        method: Method,
        path: &str,
        token: &HeaderValue,
        index: Option<&str>,
        body: Option<&Json>,
    ) -> Result<Answer, Error> {
        let url = format!("{}/v1/{path}", self.settings.address.as_str().trim_end_matches('/'));
        let http = self.http.get_or_try_init(|| self.connect()).await?;
        let mut request = http.request(method, url).header("X-Vault-Token", token).header("X-Vault-Request", "true");
        for (name, value) in [("X-Vault-Namespace", self.settings.namespace.as_deref()), (INDEX, index)] {
            if let Some(value) = value {
                request = request.header(name, value);
            }
        }
        if let Some(body) = body {
            request = request.json(body);
        }
        let response = request.send().await.map_err(|error| self.unreachable(&error))?;
        let status = response.status();
        let index = response.headers().get(INDEX).and_then(|it| it.to_str().ok()).map(str::to_owned);
        let bytes = response.bytes().await.map_err(|error| self.unreachable(&error))?;
        Ok(Answer { status, body: serde_json::from_slice(&bytes).unwrap_or_default(), index })
    }

    fn origin(&self) -> String {
        self.settings.address.origin().ascii_serialization()
    }

    pub(super) fn denied(&self, cause: &str) -> Error {
        Error::new(ErrorCode::AccessDenied, format!("access denied by Vault at {}: {cause}", self.origin()))
    }

    pub(super) fn unavailable(&self, cause: &str) -> Error {
        Error::new(ErrorCode::Unavailable, format!("Vault at {} is unavailable: {cause}", self.origin()))
    }

    fn unreachable(&self, error: &(dyn std::error::Error + 'static)) -> Error {
        let cause = root_cause(error);
        let advice = "; check the address, and that WIREBAY_SECRET_VAULT_CA_FILE holds the authority to trust";
        self.unavailable(&format!("{cause}{}", if cause.contains("certificate") { advice } else { "" }))
    }

    /// The file is read each time, since an agent replaces it when it likes.
    pub(super) async fn token(&self) -> Result<HeaderValue, Error> {
        let token = match (&self.settings.token_file, &self.settings.token) {
            (Some(path), _) => {
                let bytes = tokio::fs::read(path).await;
                files::decode_file(path, &bytes.map_err(|it| files::unavailable("read the Vault token in", path, it))?)?
            }
            (None, token) => token.as_ref().map(|token| token.expose_secret().to_owned()).unwrap_or_default(),
        };
        let header = HeaderValue::try_from(token.trim()).ok().filter(|header| !header.is_empty());
        let wrong = "WIREBAY_SECRET_VAULT_TOKEN_FILE must hold a token, on one line, and nothing else";
        let mut header = header.ok_or_else(|| Error::new(ErrorCode::Settings, wrong))?;
        header.set_sensitive(true);
        Ok(header)
    }

    async fn connect(&self) -> Result<reqwest::Client, Error> {
        // It fails only if a provider is installed already.
        #[expect(deprecated, reason = "ring is the provider that this build has")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        // A redirect would take the token to wherever it points.
        let mut http = reqwest::Client::builder().redirect(Policy::none()).timeout(REQUEST_TIMEOUT);
        if is_loopback(&self.settings.address) {
            http = http.no_proxy();
        }
        if let Some(path) = &self.settings.ca_file {
            let wrong = |cause: &str| {
                Error::new(ErrorCode::Settings, format!("WIREBAY_SECRET_VAULT_CA_FILE: {} {cause}", path.display()))
            };
            let bytes = tokio::fs::read(path).await.map_err(|cause| wrong(&format!("cannot be read: {cause}")))?;
            let text =
                files::decode_text(&bytes).map_err(|cause| wrong(&format!("holds no PEM certificate: {cause}")))?;
            let roots = Certificate::from_pem_bundle(text.as_bytes()).unwrap_or_default();
            if roots.is_empty() {
                return Err(wrong("holds no PEM certificate"));
            }
            http = http.tls_certs_only(roots);
        } else if self.settings.address.scheme() == "http" {
            http = http.tls_certs_only([]);
        }
        http.build().map_err(|error| self.unreachable(&error))
    }
}
