//! Posts notices. The URL is often a secret, so only its host is ever named.

use std::time::Duration;

use reqwest::{Client, StatusCode, redirect::Policy};
use url::Url;

use super::notice::Notice;
use crate::{
    Error, ErrorCode,
    util::urls::{host, is_loopback, root_cause},
};

const TIMEOUT: Duration = Duration::from_secs(10);
const RETRY_DELAYS: [Duration; 3] = [Duration::from_secs(1), Duration::from_secs(5), Duration::from_secs(25)];

pub(crate) struct Webhook {
    url: Url,
    client: Client,
}

impl Webhook {
    pub(crate) fn new(url: &Url) -> Result<Webhook, Error> {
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
        Ok(Webhook { url: url.clone(), client })
    }

    /// Returns whether the webhook accepted the notice.
    pub(super) async fn deliver(&self, notice: &Notice) -> bool {
        let (project, operation, event) = (&notice.project, notice.operation.as_deref(), notice.event);
        let (host, mut pauses) = (host(&self.url), RETRY_DELAYS.into_iter());
        loop {
            let (cause, may_pass) = match self.client.post(self.url.clone()).json(notice).send().await {
                Ok(response) if response.status().is_success() => {
                    tracing::info!(project, operation, event, "the webhook at {host} was told");
                    return true;
                }
                Ok(response) => (format!("it answered {}", response.status()), may_pass(response.status())),
                Err(error) if error.is_timeout() => ("it did not answer in time".to_owned(), true),
                Err(error) => (root_cause(&error.without_url()), true),
            };
            let Some(pause) = pauses.next().filter(|_| may_pass) else {
                tracing::error!(project, operation, event, "the webhook at {host} was not told: {cause}");
                return false;
            };
            tracing::warn!(project, operation, event, "the webhook at {host} will be tried again: {cause}");
            tokio::time::sleep(pause).await;
        }
    }
}

fn may_pass(status: StatusCode) -> bool {
    status.is_server_error() || matches!(status, StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS)
}
