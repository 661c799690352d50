//! One request, and whether its answer is the one expected.

use std::time::Duration;

use aho_corasick::AhoCorasick;
use reqwest::{Certificate, Client};
use url::Url;
use wirebay_library::Map;

use crate::{
    Environment, ProviderError,
    drivers::common::settings::{Settings, failed},
    support::{
        http::{client, is_loopback, root_cause},
        open_files::{self, Use},
    },
};

const MAX_BODY_BYTES: usize = 8 << 20;

pub(super) struct Probe<'a> {
    url: Url,
    status: usize,
    settings: &'a Map,
}

/// Probes for which this is equal can share a client.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct ClientOptions {
    /// With `is_loopback`, it picks the proxy.
    scheme: String,
    is_loopback: bool,
    follows_redirects: bool,
    ca: Option<String>,
}

impl<'a> Probe<'a> {
    pub(super) fn of(settings: &'a Map) -> Result<Probe<'a>, ProviderError> {
        let url = Url::parse(settings.need_text("url")?).map_err(|_| failed("`url` is not a URL"))?;
        Ok(Probe { url, status: settings.need_count("status")?, settings })
    }

    pub(super) fn client_options(&self) -> ClientOptions {
        ClientOptions {
            scheme: self.url.scheme().to_owned(),
            is_loopback: is_loopback(&self.url),
            follows_redirects: !(300..400).contains(&self.status),
            ca: self.settings.text("ca").map(str::to_owned),
        }
    }

    pub(super) async fn client(&self, environment: &Environment, timeout: Duration) -> Result<Client, ProviderError> {
        let ClientOptions { follows_redirects, ca, .. } = self.client_options();
        let roots = ca.map(|pem| {
            let roots = Certificate::from_pem_bundle(pem.as_bytes()).ok().filter(|roots| !roots.is_empty());
            roots.ok_or_else(|| failed("`ca` must hold certificates in PEM"))
        });
        client(environment, &self.url, timeout, follows_redirects, roots.transpose()?).await.map_err(failed)
    }

    /// Sends the request. The error says what was wrong with the answer.
    pub(super) async fn run(&self, client: &Client) -> Result<(), String> {
        let _files = open_files::reserve(Use::Single).await;
        let mut response = client.get(self.url.clone()).send().await.map_err(|error| self.describe(error))?;
        if usize::from(response.status().as_u16()) != self.status {
            return Err(format!("the status is {}, not {}", response.status().as_u16(), self.settings.value("status")));
        }
        let Some(wanted) = self.settings.text("contains").filter(|text| !text.is_empty()) else { return Ok(()) };
        let finder = AhoCorasick::new([wanted]).map_err(|_| "`contains` is too long")?;
        let (mut window, mut length) = (Vec::new(), 0);
        while length < MAX_BODY_BYTES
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
            // The error's cause may name the host, which is part of the secret.
            if error.is_connect() { "cannot connect" } else { "the request failed" }.into()
        } else {
            root_cause(&error.without_url())
        }
    }
}
