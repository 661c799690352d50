//! An HTTP client that takes its proxy from the same environment as scripts.

use std::{error::Error, ffi::OsStr, time::Duration};

use reqwest::{Certificate, Client, NoProxy, Proxy, redirect::Policy};
use url::{Host, Url};

use crate::Environment;

/// A client for requests to `url`. If `roots` are given, it trusts them in place of the system's certificates.
pub(crate) async fn client(
    environment: &Environment,
    url: &Url,
    timeout: Duration,
    follows_redirects: bool,
    roots: Option<Vec<Certificate>>,
) -> Result<Client, String> {
    let (proxy, is_plain_http) = (proxy(environment, url)?, url.scheme() == "http");
    let builder = move || {
        let redirects = if follows_redirects { Policy::default() } else { Policy::none() };
        let builder = Client::builder().user_agent("wirebay").redirect(redirects).timeout(timeout).no_proxy();
        proxy.iter().cloned().fold(builder.pool_max_idle_per_host(0), |builder, proxy| builder.proxy(proxy))
    };
    // Building a client reads the system's certificates from disk.
    let built = tokio::task::spawn_blocking(move || {
        #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but rcgen is built on it too")]
        let provider = rustls::crypto::ring::default_provider();
        provider.install_default().ok();
        match roots {
            Some(roots) => builder().tls_certs_only(roots).build(),
            // Plain HTTP must work on a machine that has no certificates.
            None if is_plain_http => builder().build().or_else(|_| builder().tls_certs_only([]).build()),
            None => builder().build(),
        }
    });
    let cannot = |error: &(dyn Error + 'static)| format!("cannot set up HTTP: {}", root_cause(error));
    built.await.map_err(|error| cannot(&error))?.map_err(|error| cannot(&error))
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback() || address.is_unspecified(),
        Some(Host::Ipv6(address)) => address.to_canonical().is_loopback(),
        Some(Host::Domain(name)) => name == "localhost" || name.ends_with(".localhost"),
        None => false,
    }
}

/// The proxy for `url`. It is read from `environment`, and not from this process, so that `.env` counts.
pub(crate) fn proxy(environment: &Environment, url: &Url) -> Result<Option<Proxy>, String> {
    let variable = |name: &str| {
        let spellings = [name.to_owned(), name.to_uppercase()];
        spellings
            .iter()
            .find_map(|name| environment.variables.get(OsStr::new(name))?.to_str().filter(|v| !v.is_empty()))
    };
    let address = variable(&format!("{}_proxy", url.scheme())).or_else(|| variable("all_proxy"));
    let Some(address) = address.filter(|_| !is_loopback(url)) else { return Ok(None) };
    let proxy = Proxy::all(address).map_err(|_| "the proxy in the environment is not a URL")?;
    Ok(Some(proxy.no_proxy(variable("no_proxy").and_then(NoProxy::from_string))))
}

pub(crate) fn root_cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| (*error).source()).last().unwrap_or(error).to_string()
}
