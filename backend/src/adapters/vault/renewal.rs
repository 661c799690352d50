//! Renewing the token before its lease ends.

use std::{sync::Weak, time::Duration};

use reqwest::{Method, StatusCode, header::HeaderValue};
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::client::Client;
use crate::Error;

/// How often an idle process looks whether a renewal is due, or the token file has a new token.
const CHECK_INTERVAL: Duration = Duration::from_secs(1);
const AFTER_OUTAGE: Duration = Duration::from_secs(2);
/// The token cannot be renewed or may not renew itself, but its policy can change.
const AFTER_REFUSAL: Duration = Duration::from_secs(300);

pub(super) struct Renewal {
    token: HeaderValue,
    due: Instant,
    /// What the last renewal gave.
    lease: Duration,
}

/// Ends when the client is dropped.
pub(super) async fn keep_renewing(client: Weak<Client>) {
    loop {
        sleep(CHECK_INTERVAL).await;
        let Some(client) = client.upgrade() else { return };
        if let Err(error) = async { client.renew_if_due(&client.token().await?).await }.await {
            tracing::debug!("the Vault token cannot be renewed: {error}");
        }
    }
}

impl Client {
    /// Fails only if Vault cannot be reached. A token that is wrong is reported by the request that needs it.
    pub(super) async fn renew_if_due(&self, token: &HeaderValue) -> Result<(), Error> {
        let Ok(mut last) = self.renewal.try_lock() else { return Ok(()) };
        last.take_if(|last| last.token != *token);
        let sent = Instant::now();
        let renewal = last.get_or_insert_with(|| Renewal { token: token.clone(), due: sent, lease: Duration::ZERO });
        if sent < renewal.due {
            return Ok(());
        }
        let answer = self.send_once(Method::POST, "auth/token/renew-self", token, None, Some(&json!({}))).await;
        renewal.due = Instant::now() + AFTER_OUTAGE;
        let answer = answer?;
        match answer.body["auth"]["lease_duration"].as_u64().map(Duration::from_secs) {
            Some(lease) if !lease.is_zero() => {
                if lease < renewal.lease {
                    let left = lease.as_secs();
                    tracing::warn!("the Vault token reaches its maximum TTL in {left} seconds; give Wirebay a new one");
                }
                (renewal.due, renewal.lease) = (sent + lease / 3, lease);
            }
            _ if matches!(answer.status, StatusCode::OK | StatusCode::BAD_REQUEST | StatusCode::FORBIDDEN) => {
                tracing::debug!("Vault does not renew the token: {}", answer.errors());
                renewal.due = sent + AFTER_REFUSAL;
            }
            _ => {}
        }
        Ok(())
    }
}
