//! The `http` of a component's `health`.

use std::{collections::HashMap, time::Duration};

use async_trait::async_trait;
use reqwest::Client;
use tokio::sync::Mutex;
use wirebay_library::Map;

use super::{
    checked,
    probe::{ClientOptions, Probe},
};
use crate::{CheckResult, Environment, HealthProbe, ProviderError};

/// Each `ca` has a client of its own, and a renewed authority leaves the old one unused.
const MAX_CLIENTS: usize = 256;
/// Checks with different timeouts share a client, so it is the engine that ends each request.
const CLIENT_TIMEOUT: Duration = Duration::from_hours(24);

/// Keeps its clients, since making one reads the system's certificates. It keeps no connection, so each check also
/// shows that the server accepts new ones.
#[derive(Default)]
pub(in crate::drivers::builtin) struct HttpProbe {
    clients: Mutex<HashMap<ClientOptions, Client>>,
}

impl HttpProbe {
    async fn request(&self, environment: &Environment, with: &Map) -> Result<CheckResult, ProviderError> {
        let settings = checked(with.clone())?;
        let probe = Probe::of(&settings)?;
        let client = {
            let (options, mut clients) = (probe.client_options(), self.clients.lock().await);
            if clients.len() > MAX_CLIENTS {
                clients.clear();
            }
            match clients.get(&options) {
                Some(client) => client.clone(),
                None => {
                    let client = probe.client(environment, CLIENT_TIMEOUT).await?;
                    clients.insert(options, client.clone());
                    client
                }
            }
        };
        Ok(probe.run(&client).await.into())
    }
}

#[async_trait]
impl HealthProbe for HttpProbe {
    async fn probe(&self, environment: &Environment, with: &Map) -> CheckResult {
        self.request(environment, with).await.unwrap_or_else(|error| CheckResult::Unknown(error.to_string()))
    }
}
