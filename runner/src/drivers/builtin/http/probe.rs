//! One request, and whether its answer is the one expected.

use std::time::Duration;

use aho_corasick::AhoCorasick;
use reqwest::{Certificate, Client};
use url::Url;
use wirebay_library::Map;

use crate::{
    Context, ProviderError,
    drivers::common::settings::{Settings, failed},
    support::{
        http::{client, root_cause},
        open_files::{self, Use},
    },
};

/// A server that is starting may take a connection and never answer on it.
const MAX_REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_BODY_BYTES: usize = 8 << 20;

pub(super) struct Probe<'a> {
    client: Client,
    url: Url,
    status: usize,
    settings: &'a Map,
}

impl<'a> Probe<'a> {
    pub(super) async fn new(cx: &Context<'_>, settings: &'a Map) -> Result<Probe<'a>, ProviderError> {
        let url = Url::parse(settings.need_text("url")?).map_err(|_| failed("`url` is not a URL"))?;
        let status = settings.need_count("status")?;
        let timeout = settings.need_duration("timeout")?.min(MAX_REQUEST_TIMEOUT);
        let roots = settings.text("ca").map(|pem| {
            let roots = Certificate::from_pem_bundle(pem.as_bytes()).ok().filter(|roots| !roots.is_empty());
            roots.ok_or_else(|| failed("`ca` must hold certificates in PEM"))
        });
        let follows_redirects = !(300..400).contains(&status);
        let client =
            client(cx.environment, &url, timeout, follows_redirects, roots.transpose()?).await.map_err(failed)?;
        Ok(Probe { client, url, status, settings })
    }

    /// Sends the request. The error says what was wrong with the answer.
    pub(super) async fn run(&self) -> Result<(), String> {
        let _files = open_files::reserve(Use::Single).await;
        let mut response = self.client.get(self.url.clone()).send().await.map_err(|error| self.describe(error))?;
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
