//! The API client: over HTTP to a server, or straight into the same routes in this process.

use std::sync::Arc;

use axum::{
    Router,
    body::{Body, Bytes},
    http::{Method, Request, StatusCode, header},
};
use futures::stream::BoxStream;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::json;
use tower_service::Service;

use super::{output::warn, prompt::Terminal, remote::Remote, signals::interruptible};
use crate::{
    Error, ErrorCode, OperatorManager, Services, Settings,
    api::{self, Address, ProblemDocument},
    model::Frame,
    util::urls::escaped,
};

const PASSPHRASE_TRIES: usize = 3;

/// Ends when the connection is cut, or the project is deleted.
pub(super) type Frames = BoxStream<'static, Arc<Frame>>;

/// A path under the API's prefix, with its query.
pub(super) struct Route(pub(super) String);

impl Route {
    pub(super) fn new<'a>(segments: impl IntoIterator<Item = &'a str>) -> Route {
        Route(segments.into_iter().fold(api::PREFIX.to_owned(), |path, segment| format!("{path}/{}", escaped(segment))))
    }

    pub(super) fn of(project: &str, segments: &[&str]) -> Route {
        Route::new(["projects", project].into_iter().chain(segments.iter().copied()))
    }

    pub(super) fn with(self, name: &str, value: Option<impl ToString>) -> Route {
        let Some(value) = value else { return self };
        let separator = if self.0.contains('?') { '&' } else { '?' };
        Route(format!("{}{separator}{name}={}", self.0, escaped(&value.to_string())))
    }
}

pub(super) enum Client {
    Local { manager: OperatorManager, routes: Router },
    Remote(Remote),
}

impl Client {
    pub(super) async fn open(settings: &Settings) -> Result<Client, Error> {
        let address = match (&settings.url, Address::of_running_server(settings)) {
            (None, None) => {
                let manager = OperatorManager::for_one_command(Services::new(settings).await?);
                return Ok(Client::Local { routes: api::in_process(manager.clone(), settings), manager });
            }
            (None, Some(Address { url, token })) => Address { url, token: settings.named_token().unwrap_or(token) },
            (Some(url), running) => {
                let url = url.as_str().trim_end_matches('/').to_owned();
                let own_token = running.filter(|running| running.url == url).map(|running| running.token);
                let token = settings.token.clone().or(own_token).ok_or_else(|| {
                    Error::new(ErrorCode::Settings, "WIREBAY_URL is set, so set WIREBAY_TOKEN to that server's token")
                })?;
                Address { url, token }
            }
        };
        Remote::new(address).map(Client::Remote)
    }

    /// Lets the work of this process settle before it exits.
    pub(super) async fn close(&self) {
        if let Client::Local { manager, .. } = self {
            manager.shutdown().await;
            manager.services().close().await;
        }
    }

    pub(super) async fn watch(&self, project: &str) -> Result<Frames, Error> {
        match self {
            Client::Local { manager, .. } => {
                manager.finish_move_of(project, |_| true).await?;
                manager.project(project).await?.watch().await
            }
            Client::Remote(remote) => remote.watch(&Route::of(project, &["watch"]).0).await,
        }
    }

    pub(super) async fn get<T: DeserializeOwned>(&self, route: Route) -> Result<T, Error> {
        self.call(Method::GET, route, &()).await
    }

    pub(super) async fn post<T: DeserializeOwned>(&self, route: Route, body: &impl Serialize) -> Result<T, Error> {
        self.call(Method::POST, route, body).await
    }

    /// `()` stands for no body, either way. If the secrets are locked, asks for the passphrase and tries again.
    pub(super) async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        route: Route,
        body: &impl Serialize,
    ) -> Result<T, Error> {
        let body = match serde_json::to_vec(body) {
            Ok(json) if json == b"null" => Bytes::new(),
            Ok(json) => json.into(),
            Err(error) => return Err(Error::new(ErrorCode::Invalid, format!("cannot write the request: {error}"))),
        };
        let answer = match self.send(method.clone(), &route, body.clone()).await {
            Err(error) if error.code == ErrorCode::Locked => {
                interruptible(self.unlock(error)).await?;
                self.send(method, &route, body).await?
            }
            answer => answer?,
        };
        serde_json::from_slice(if answer.is_empty() { b"null" } else { &answer }).map_err(|error| {
            let message = format!("the answer to {} is not what this version of Wirebay expects", route.0);
            Error::new(ErrorCode::Unavailable, format!("{message} (line {}, column {})", error.line(), error.column()))
        })
    }

    pub(super) async fn give_passphrase(&self, passphrase: &str) -> Result<(), Error> {
        let body = json!({"passphrase": passphrase}).to_string().into();
        self.send(Method::POST, &Route::new(["unlock"]), body).await.map(drop)
    }

    pub(super) async fn unlock(&self, mut refusal: Error) -> Result<(), Error> {
        let Some(terminal) = Terminal::controlling() else {
            if matches!(self, Client::Remote(_)) {
                // The server's own advice names a variable that it reads only as it starts.
                refusal.message = "the running server's identity is locked; run `wirebay identity unlock`".to_owned();
            }
            return Err(refusal);
        };
        for attempt in 0..PASSPHRASE_TRIES {
            if attempt > 0 {
                warn(&refusal.message);
            }
            let Some(passphrase) = terminal.hidden("Passphrase for the secrets:").await? else { break };
            match self.give_passphrase(&passphrase).await {
                Ok(()) => return Ok(()),
                Err(error) => refusal = error,
            }
        }
        Err(refusal)
    }

    async fn send(&self, method: Method, route: &Route, body: Bytes) -> Result<Bytes, Error> {
        let (status, answer) = match self {
            Client::Remote(remote) => remote.send(method, &route.0, body).await?,
            Client::Local { routes, .. } => {
                let request = Request::builder().method(method).uri(&route.0);
                let request = request.header(header::CONTENT_TYPE, "application/json").body(Body::from(body));
                let request = request.map_err(|error| Error::new(ErrorCode::BadRequest, error.to_string()))?;
                let Ok(response) = routes.clone().call(request).await;
                let status = response.status();
                let answer = axum::body::to_bytes(response.into_body(), usize::MAX).await;
                (status, answer.map_err(|error| Error::new(ErrorCode::Unavailable, error.to_string()))?)
            }
        };
        if status.is_success() { Ok(answer) } else { Err(refusal(status, &answer)) }
    }
}

/// The error that an answer other than a success stands for.
pub(super) fn refusal(status: StatusCode, answer: &[u8]) -> Error {
    serde_json::from_slice::<ProblemDocument>(answer).map(Error::from).unwrap_or_else(|_| {
        Error::new(ErrorCode::Unavailable, format!("the server answered {status}, and not as Wirebay does"))
    })
}
