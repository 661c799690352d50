//! HTTP and WebSocket connections to a server.

use std::{sync::Arc, time::Duration};

use axum::{
    body::Bytes,
    http::{HeaderValue, Method, StatusCode, header},
};
use futures::StreamExt;
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::{self, Message, client::IntoClientRequest, protocol::WebSocketConfig};
use url::Url;

use super::client::{Frames, refusal};
use crate::{
    Error, ErrorCode,
    api::{Address, READ_TIMEOUT},
    util::urls::{is_loopback, root_cause},
};

const CONNECT_WITHIN: Duration = Duration::from_secs(10);

/// The server pings far more often, so a socket that is silent for this long is dead.
pub(super) const SOCKET_TIMEOUT: Duration = Duration::from_secs(60);

pub(super) type Socket = tokio_tungstenite::WebSocketStream<tokio_tungstenite::MaybeTlsStream<tokio::net::TcpStream>>;

pub(super) struct Remote {
    url: Url,
    authorization: HeaderValue,
    http: reqwest::Client,
}

impl Remote {
    pub(super) fn new(address: Address) -> Result<Remote, Error> {
        let wrong = |message: String| Error::new(ErrorCode::Settings, message);
        let url = Url::parse(&address.url).map_err(|error| wrong(format!("the server's URL is wrong: {error}")))?;
        let mut authorization = HeaderValue::try_from(format!("Bearer {}", address.token))
            .map_err(|_| wrong("WIREBAY_TOKEN holds a control character".to_owned()))?;
        authorization.set_sensitive(true);
        // It fails only if a provider is installed already.
        #[expect(deprecated, reason = "ring is the provider that this build has")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let mut http = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
        if is_loopback(&url) || url.domain().is_some_and(|name| name.ends_with(".localhost")) {
            http = http.no_proxy();
        }
        if url.scheme() == "http" {
            // Reading the system's certificates takes longer than most commands, and fails where there are none.
            http = http.tls_certs_only([]);
        }
        // A request on a connection that the server is just closing would fail.
        let http = http.pool_idle_timeout(READ_TIMEOUT / 2);
        let http = http.connect_timeout(CONNECT_WITHIN).build().map_err(|error| unreachable(&url, &error))?;
        Ok(Remote { url, authorization, http })
    }

    fn locate(&self, route: &str) -> String {
        format!("{}{route}", self.url.as_str().trim_end_matches('/'))
    }

    pub(super) async fn send(&self, method: Method, route: &str, body: Bytes) -> Result<(StatusCode, Bytes), Error> {
        let mut request =
            self.http.request(method, self.locate(route)).header(header::AUTHORIZATION, &self.authorization);
        if !body.is_empty() {
            request = request.header(header::CONTENT_TYPE, "application/json").body(body);
        }
        let response = request.send().await.map_err(|error| unreachable(&self.url, &error))?;
        Ok((response.status(), response.bytes().await.map_err(|error| unreachable(&self.url, &error))?))
    }

    pub(super) async fn socket(&self, route: &str) -> Result<Socket, Error> {
        let request = self.locate(route).replacen("http", "ws", 1).into_client_request();
        let mut request = request.map_err(|error| unreachable(&self.url, &error))?;
        request.headers_mut().insert(header::AUTHORIZATION, self.authorization.clone());
        // A snapshot is as large as its project.
        let config = WebSocketConfig::default().max_frame_size(None).max_message_size(None);
        let connecting = tokio_tungstenite::connect_async_with_config(request, Some(config), true);
        match timeout(SOCKET_TIMEOUT, connecting).await.map_err(|error| unreachable(&self.url, &error))? {
            Ok((socket, _)) => Ok(socket),
            Err(tungstenite::Error::Http(response)) => {
                // The handshake keeps only as much of the body as came with the head.
                let (status, answer) = self.send(Method::GET, route, Bytes::new()).await?;
                let answer = if status == response.status() { answer } else { Bytes::new() };
                Err(refusal(response.status(), &answer))
            }
            Err(error) => Err(unreachable(&self.url, &error)),
        }
    }

    pub(super) async fn watch(&self, route: &str) -> Result<Frames, Error> {
        let mut socket = self.socket(route).await?;
        let frames = async_stream::stream! {
            while let Ok(Some(Ok(message))) = timeout(SOCKET_TIMEOUT, socket.next()).await {
                if let Message::Text(text) = message {
                    // After a frame that cannot be read, only a new snapshot gives the true states.
                    let Ok(frame) = serde_json::from_str(&text) else { break };
                    yield Arc::new(frame);
                }
            }
        };
        Ok(frames.boxed())
    }
}

fn unreachable(url: &Url, error: &(dyn std::error::Error + 'static)) -> Error {
    let cause = root_cause(error);
    let server = url.origin().ascii_serialization();
    Error::new(ErrorCode::Unavailable, format!("cannot reach the server at {server}: {cause}"))
}
