//! A webhook's other end, on loopback.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Instant,
};

use axum::{
    Router,
    http::{HeaderMap, StatusCode, Uri},
    routing::post,
};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::{net::TcpListener, runtime::Runtime};

use crate::support::wait_for;

/// The part of the URL that lets a sender in.
pub(super) const SECRET: &str = "hook-secret-0451";

pub(crate) struct Receiver {
    pub(crate) url: String,
    requests: Arc<Mutex<Vec<Request>>>,
    is_down: Arc<AtomicBool>,
    _runtime: Runtime,
}

#[derive(Clone)]
pub(crate) struct Request {
    pub(crate) time: Instant,
    pub(crate) uri: Uri,
    pub(crate) headers: HeaderMap,
    pub(crate) body: String,
}

impl Request {
    pub(crate) fn json(&self) -> Value {
        assert_eq!(self.headers["content-type"], "application/json");
        serde_json::from_str(&self.body).unwrap()
    }
}

impl Receiver {
    /// Answers with each of `statuses` in turn, and from then on with 204. A 429 asks for a pause of two seconds.
    pub(crate) fn start(statuses: &'static [u16]) -> Receiver {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}/{SECRET}", listener.local_addr().unwrap());
        let (requests, is_down) = (Arc::new(Mutex::new(Vec::new())), Arc::new(AtomicBool::new(false)));
        let (kept, refuses) = (requests.clone(), is_down.clone());
        let take = move |uri: Uri, headers: HeaderMap, body: String| async move {
            if refuses.load(Ordering::SeqCst) {
                return (StatusCode::SERVICE_UNAVAILABLE, [("retry-after", "0")]);
            }
            let mut kept = kept.lock();
            kept.push(Request { time: Instant::now(), uri, headers, body });
            let status = *statuses.get(kept.len() - 1).unwrap_or(&204);
            (StatusCode::from_u16(status).unwrap(), [("retry-after", if status == 429 { "2" } else { "0" })])
        };
        runtime.spawn(axum::serve(listener, Router::new().route(&format!("/{SECRET}"), post(take))).into_future());
        Receiver { url, requests, is_down, _runtime: runtime }
    }

    /// While it is down it answers 503, and keeps no request.
    pub(crate) fn set_down(&self, is_down: bool) {
        self.is_down.store(is_down, Ordering::SeqCst);
    }

    pub(crate) fn bodies(&self) -> Vec<Value> {
        self.requests.lock().iter().map(Request::json).collect()
    }

    /// Waits for the request with this number, from 0.
    #[track_caller]
    pub(crate) fn request(&self, number: usize) -> Request {
        wait_for("a notice", || self.requests.lock().get(number).cloned())
    }

    #[track_caller]
    pub(crate) fn nth(&self, number: usize) -> Value {
        self.request(number).json()
    }
}
