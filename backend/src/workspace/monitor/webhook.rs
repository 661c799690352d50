//! Posts a notice. The URL is often a secret, so only its host is ever named.

use std::time::Duration;

use reqwest::{Client, Response, StatusCode, header::RETRY_AFTER, redirect::Policy};
use url::Url;

use super::format::StoredNotice;
use crate::{
    Error, ErrorCode,
    settings::WebhookFormat,
    util::urls::{host, is_loopback, root_cause},
};

pub(super) const TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) struct Webhook {
    url: Url,
    format: WebhookFormat,
    client: Client,
}

pub(super) enum Undelivered {
    /// The same request would be refused again.
    Refused { cause: String },
    Later {
        cause: String,
        /// How long the webhook asks to be left alone.
        retry_after: Option<Duration>,
    },
}

impl Webhook {
    pub(crate) fn new(url: &Url, format: WebhookFormat) -> Result<Webhook, Error> {
        // It fails only if a provider is installed already.
        #[expect(deprecated, reason = "ring is the provider that this build has")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let mut client = Client::builder().redirect(Policy::none()).timeout(TIMEOUT);
        if url.scheme() == "http" {
            client = client.tls_certs_only([]);
        }
        if is_loopback(url) {
            client = client.no_proxy();
        }
        let client = client.user_agent(concat!("wirebay/", env!("CARGO_PKG_VERSION"))).build().map_err(|error| {
            Error::new(ErrorCode::Settings, format!("WIREBAY_WEBHOOK_URL cannot be used: {}", root_cause(&error)))
        })?;
        Ok(Webhook { url: url.clone(), format, client })
    }

    pub(super) fn host(&self) -> &str {
        host(&self.url)
    }

    pub(super) async fn post(&self, notice: &StoredNotice) -> Result<(), Undelivered> {
        let later = |cause| Undelivered::Later { cause, retry_after: None };
        let response = match notice.request(&self.client, &self.url, self.format).send().await {
            Ok(response) if response.status().is_success() => return Ok(()),
            Ok(response) => response,
            Err(error) if error.is_timeout() => return Err(later("it did not answer in time".to_owned())),
            Err(error) => return Err(later(root_cause(&error.without_url()))),
        };
        let cause = format!("it answered {}", response.status());
        Err(match may_pass(response.status()) {
            true => Undelivered::Later { cause, retry_after: retry_after(&response) },
            false => Undelivered::Refused { cause },
        })
    }
}

fn may_pass(status: StatusCode) -> bool {
    status.is_server_error() || matches!(status, StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS)
}

/// In seconds, as Slack and Discord give it.
fn retry_after(response: &Response) -> Option<Duration> {
    Duration::try_from_secs_f64(response.headers().get(RETRY_AFTER)?.to_str().ok()?.parse().ok()?).ok()
}
