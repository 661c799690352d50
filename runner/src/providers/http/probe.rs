//! One request, and whether its answer is the one expected.

use std::{error::Error, ffi::OsStr, time::Duration};

use aho_corasick::AhoCorasick;
use reqwest::{Certificate, Client, NoProxy, Proxy, redirect::Policy};
use url::{Host, Url};
use wirebay_library::Map;

use crate::{
    Context, Environment, ProviderError,
    providers::settings::{Settings, failed},
};

/// A server that is starting may take a connection and never answer on it.
const LONGEST_REQUEST: Duration = Duration::from_secs(30);
const LARGEST_BODY: usize = 8 << 20;

pub(super) struct Probe<'a> {
    client: Client,
    url: Url,
    status: usize,
    settings: &'a Map,
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback() || address.is_unspecified(),
        Some(Host::Ipv6(address)) => address.to_canonical().is_loopback(),
        Some(Host::Domain(name)) => name == "localhost" || name.ends_with(".localhost"),
        None => false,
    }
}

/// From the variables that scripts get, so that `.env` counts.
fn proxy(environment: &Environment, url: &Url) -> Result<Option<Proxy>, ProviderError> {
    let variable = |name: &str| {
        let spellings = [name.to_owned(), name.to_uppercase()];
        spellings
            .iter()
            .find_map(|name| environment.variables.get(OsStr::new(name))?.to_str().filter(|v| !v.is_empty()))
    };
    let address = variable(&format!("{}_proxy", url.scheme())).or_else(|| variable("all_proxy"));
    let Some(address) = address.filter(|_| !is_loopback(url)) else { return Ok(None) };
    let proxy = Proxy::all(address).map_err(|_| failed("the proxy in the environment is not a URL"))?;
    Ok(Some(proxy.no_proxy(variable("no_proxy").and_then(NoProxy::from_string))))
}

fn root_cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| (*error).source()).last().unwrap_or(error).to_string()
}

impl<'a> Probe<'a> {
    pub(super) async fn new(cx: &Context<'_>, settings: &'a Map) -> Result<Probe<'a>, ProviderError> {
        let url = Url::parse(settings.need_text("url")?).map_err(|_| failed("`url` is not a URL"))?;
        let status = settings.need_count("status")?;
        let timeout = settings.need_duration("timeout")?.min(LONGEST_REQUEST);
        let proxy = proxy(cx.environment, &url)?;
        let roots = settings.text("ca").map(|pem| {
            let roots = Certificate::from_pem_bundle(pem.as_bytes()).ok().filter(|roots| !roots.is_empty());
            roots.ok_or_else(|| failed("`ca` must hold certificates in PEM"))
        });
        let (roots, plain) = (roots.transpose()?, url.scheme() == "http");
        let builder = move || {
            let redirects = if (300..400).contains(&status) { Policy::none() } else { Policy::default() };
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
                // Plain HTTP must work on a machine that has none.
                None if plain => builder().build().or_else(|_| builder().tls_certs_only([]).build()),
                None => builder().build(),
            }
        });
        let cannot = |error: &(dyn Error + 'static)| failed(format!("cannot set up HTTP: {}", root_cause(error)));
        let client = built.await.map_err(|error| cannot(&error))?.map_err(|error| cannot(&error))?;
        Ok(Probe { client, url, status, settings })
    }

    /// Says what was wrong with the answer.
    pub(super) async fn run(&self) -> Result<(), String> {
        let mut response = self.client.get(self.url.clone()).send().await.map_err(|error| self.describe(error))?;
        if usize::from(response.status().as_u16()) != self.status {
            return Err(format!("the status is {}, not {}", response.status().as_u16(), self.settings.value("status")));
        }
        let Some(wanted) = self.settings.text("contains").filter(|text| !text.is_empty()) else { return Ok(()) };
        let finder = AhoCorasick::new([wanted]).map_err(|_| "`contains` is too long")?;
        let (mut window, mut length) = (Vec::new(), 0);
        while length < LARGEST_BODY
            && let Some(chunk) = response.chunk().await.map_err(|error| self.describe(error))?
        {
            length += chunk.len();
            window.drain(..window.len().saturating_sub(wanted.len()));
            window.extend_from_slice(&chunk);
            if finder.is_match(&window) {
                return Ok(());
            }
        }
        Err(format!("the body does not contain {}", self.settings.value("contains")))
    }

    fn describe(&self, error: reqwest::Error) -> String {
        if error.is_timeout() {
            "no answer".into()
        } else if self.settings.value("url").is_secret() {
            // A cause may name the host.
            if error.is_connect() { "cannot connect" } else { "the request failed" }.into()
        } else {
            root_cause(&error.without_url())
        }
    }
}
