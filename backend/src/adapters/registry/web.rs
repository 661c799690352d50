//! Requests to a registry, and to the hosts that it points at.

use crate::util::urls::{host, is_loopback, root_cause};
use std::{
    collections::HashMap,
    ffi::OsStr,
    sync::OnceLock,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use reqwest::{Client, NoProxy, Proxy, Response, StatusCode, header};
use url::Url;
use wirebay_runner::Environment;

use super::retry::{RequestError, retrying};

const CONNECT_WITHIN: Duration = Duration::from_secs(15);
const READ_TIMEOUT: Duration = Duration::from_secs(60);
/// A host that timed out is not asked again for this long, or each resource of an operation would wait in its turn.
const TIMEOUT_COOLDOWN: Duration = Duration::from_secs(10);
const MAX_REDIRECTS: usize = 10;
const MAX_DOCUMENT: usize = 32 << 20;

pub(super) struct HttpClient {
    environment: Environment,
    /// For plain loopback, loopback with TLS, and the rest. Each is made when it is first wanted.
    clients: [OnceLock<Result<Client, String>>; 3],
    timed_out: Mutex<HashMap<String, Instant>>,
}

/// A response's body, with the base URL for its relative links.
pub(super) struct Page {
    pub(super) url: Url,
    pub(super) body: Vec<u8>,
}

impl HttpClient {
    pub(super) fn new(environment: Environment) -> HttpClient {
        HttpClient { environment, clients: Default::default(), timed_out: Mutex::default() }
    }

    pub(super) fn variable(&self, name: &str) -> Option<&str> {
        self.environment.variables.get(OsStr::new(name))?.to_str().filter(|value| !value.is_empty())
    }

    /// Follows redirects itself, so that the rules for the scheme, the token and the proxy hold at every hop.
    pub(super) async fn get(&self, registry: &Url, url: &Url) -> Result<Response, RequestError> {
        let mut url = url.clone();
        for _ in 0..=MAX_REDIRECTS {
            check_scheme(registry, &url)?;
            if self.timed_out.lock().get(host(&url)).is_some_and(|at| at.elapsed() < TIMEOUT_COOLDOWN) {
                return Err(format!("{} did not answer in time", host(&url)).into());
            }
            let mut request = self.client(&url)?.get(url.clone());
            if let Some(token) = self.token(registry).filter(|_| url.origin() == registry.origin()) {
                request = request.bearer_auth(token);
            }
            let response = request.send().await.map_err(|error| self.failure("cannot reach", &url, &error))?;
            let location = response.headers().get(header::LOCATION).and_then(|it| url.join(it.to_str().ok()?).ok());
            match location.filter(|_| response.status().is_redirection()) {
                Some(next) => url = next,
                None => return Ok(response),
            }
        }
        Err(format!("{} redirects more than {MAX_REDIRECTS} times", host(&url)).into())
    }

    /// Turns a response that is not a success into an error.
    pub(super) fn require_success(&self, registry: &Url, response: Response) -> Result<Response, RequestError> {
        let (status, url) = (response.status(), response.url());
        if status.is_success() {
            return Ok(response);
        }
        let advice = if matches!(status.as_u16(), 401 | 403) && url.origin() == registry.origin() {
            let verb = if self.token(registry).is_some() { "check the" } else { "put a" };
            let name = registry.host_str().unwrap_or_default().replace('-', "__").replace('.', "_");
            format!("; {verb} token in TF_TOKEN_{name}")
        } else {
            String::new()
        };
        // The query is left out, since a signed link has its secret there.
        Err(RequestError::of_status(format!("{} answered {status} for {}{advice}", host(url), url.path()), &response))
    }

    pub(super) async fn chunk(&self, response: &mut Response) -> Result<Option<axum::body::Bytes>, RequestError> {
        let chunk = response.chunk().await;
        chunk.map_err(|error| self.failure("the download was cut off by", response.url(), &error))
    }

    /// `None` if there is no such page.
    pub(super) async fn page_if_any(&self, registry: &Url, url: &Url) -> Result<Option<Page>, String> {
        retrying(|| async {
            match self.get(registry, url).await? {
                response if response.status() == StatusCode::NOT_FOUND => Ok(None),
                response => self.read(registry, response).await.map(Some),
            }
        })
        .await
    }

    pub(super) async fn page(&self, registry: &Url, url: &Url) -> Result<Page, String> {
        retrying(|| async { self.read(registry, self.get(registry, url).await?).await }).await
    }

    async fn read(&self, registry: &Url, response: Response) -> Result<Page, RequestError> {
        let (mut response, mut body) = (self.require_success(registry, response)?, Vec::new());
        while let Some(chunk) = self.chunk(&mut response).await? {
            body.extend_from_slice(&chunk);
            if body.len() > MAX_DOCUMENT {
                let url = response.url();
                return Err(
                    format!("{} sent more than {} MiB for {}", host(url), MAX_DOCUMENT >> 20, url.path()).into()
                );
            }
        }
        Ok(Page { url: response.url().clone(), body })
    }

    /// A timeout is not tried again, since it has taken long enough.
    fn failure(&self, what: &str, url: &Url, error: &reqwest::Error) -> RequestError {
        if error.is_timeout() {
            self.timed_out.lock().insert(host(url).to_owned(), Instant::now());
            return format!("{} did not answer in time", host(url)).into();
        }
        RequestError::transient(format!("{what} {}: {}", host(url), root_cause(error)))
    }

    /// In `TF_TOKEN_host`, a dot is `_`, and a dash is itself or `__`. A shell cannot spell a port, so it may be left out.
    fn token(&self, registry: &Url) -> Option<&str> {
        let of = |host: &str| {
            self.environment.variables.iter().find_map(|(name, value)| {
                let named = name.to_str()?.strip_prefix("TF_TOKEN_")?.replace("__", "-").replace('_', ".");
                value.to_str().map(str::trim).filter(|token| named.eq_ignore_ascii_case(host) && !token.is_empty())
            })
        };
        of(host(registry)).or_else(|| of(registry.host_str()?))
    }

    fn client(&self, url: &Url) -> Result<Client, String> {
        let (is_plain, is_near) = (url.scheme() == "http", is_loopback(url));
        let make = || {
            // It fails only if a provider is installed already.
            #[expect(deprecated, reason = "ring is the provider that this build has")]
            let _ = rustls::crypto::ring::default_provider().install_default();
            let mut client = Client::builder().redirect(reqwest::redirect::Policy::none()).no_proxy();
            if is_plain {
                client = client.tls_certs_only([]);
            }
            // Read here and not by the client, so that `.env` counts.
            let first = |names: &[&'static str]| names.iter().find_map(|name| Some((*name, self.variable(name)?)));
            let proxy = first(&["HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy"]).filter(|_| !is_near);
            if let Some((name, proxy)) = proxy {
                let proxy = Proxy::all(proxy).map_err(|_| format!("{name} is not the URL of a proxy"))?;
                let except = first(&["NO_PROXY", "no_proxy"]).and_then(|(_, list)| NoProxy::from_string(list));
                client = client.proxy(proxy.no_proxy(except));
            }
            let client = client.user_agent(concat!("wirebay/", env!("CARGO_PKG_VERSION")));
            let client = client.connect_timeout(CONNECT_WITHIN).read_timeout(READ_TIMEOUT).build();
            client.map_err(|error| format!("cannot make requests: {}", root_cause(&error)))
        };
        self.clients[usize::from(!is_plain) + usize::from(!is_near)].get_or_init(make).clone()
    }
}

/// Only a registry on this machine may point at plain HTTP on loopback.
fn check_scheme(registry: &Url, url: &Url) -> Result<(), String> {
    match url.scheme() {
        "https" => Ok(()),
        "http" if is_loopback(url) && is_loopback(registry) => Ok(()),
        scheme => Err(format!("{} points at {scheme}://{}, and only https is followed", host(registry), host(url))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_http_is_only_for_a_registry_on_loopback_and_stays_there() {
        let passes =
            |registry: &str, url: &str| check_scheme(&registry.parse().unwrap(), &url.parse().unwrap()).is_ok();
        assert!(passes("https://a.test", "https://b.test/x") && passes("http://localhost:1", "http://127.0.0.1:2/x"));
        assert!(!passes("https://a.test", "http://a.test/x") && !passes("https://a.test", "http://127.0.0.1/x"));
        assert!(!passes("http://127.0.0.1:1", "http://a.test/x") && !passes("http://127.0.0.1:1", "file:///x"));
    }

    #[test]
    fn a_token_is_found_by_any_spelling_of_its_host() {
        let variables = [("TF_TOKEN_my__own_Example_test", "a"), ("TF_TOKEN_b-c_test", "b\n"), ("TF_TOKEN_d_test", "")];
        let variables = variables.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
        let web = HttpClient::new(Environment { variables, ..Environment::default() });
        let hosts = ["my-own.example.test", "b-c.test:8443", "d.test", "example.test"];
        let tokens = hosts.map(|host| web.token(&format!("https://{host}").parse().unwrap()));
        assert_eq!(tokens, [Some("a"), Some("b"), None, None]);
    }
}
