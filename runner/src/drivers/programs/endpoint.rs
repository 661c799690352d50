//! A server on loopback through which a tool reads and writes its state, so that the state touches no file.

use std::{io, net::Ipv4Addr};

use axum::{
    Router,
    extract::{DefaultBodyLimit, Request},
    http::{StatusCode, header::AUTHORIZATION},
    middleware::{self, Next},
    response::IntoResponse,
    serve::ListenerExt,
};
use subtle::ConstantTimeEq;
use tokio::{net::TcpListener, sync::oneshot};

/// It stops when it is dropped.
pub(crate) struct Endpoint {
    /// `http://127.0.0.1:PORT`
    pub url: String,
    _stop: oneshot::Sender<()>,
}

impl Endpoint {
    /// Answers only requests whose `Authorization` header is one of `authorizations`: anyone here can reach the port.
    pub(crate) async fn serve(routes: Router, authorizations: Vec<String>) -> io::Result<Endpoint> {
        let guard = move |request: Request, next: Next| {
            let given = request.headers().get(AUTHORIZATION).map_or(&[][..], |value| value.as_bytes());
            let allowed = authorizations.iter().any(|it| it.as_bytes().ct_eq(given).into());
            async move { if allowed { next.run(request).await } else { StatusCode::UNAUTHORIZED.into_response() } }
        };
        let routes = routes.layer(DefaultBodyLimit::disable()).layer(middleware::from_fn(guard));
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let url = format!("http://{}", listener.local_addr()?);
        let (stop, stopped) = oneshot::channel();
        let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        tokio::spawn(axum::serve(listener, routes).with_graceful_shutdown(async { drop(stopped.await) }).into_future());
        Ok(Endpoint { url, _stop: stop })
    }
}
