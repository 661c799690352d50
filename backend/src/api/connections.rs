//! Accepts a server's connections, so that those which send nothing cannot use up its open files.

use std::{
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use axum::{Router, serve::Listener};
use hyper::{
    server::conn::http1,
    service::{Service, service_fn},
};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::{Notify, OwnedSemaphorePermit, Semaphore, watch},
    time::{sleep, timeout},
};
use tokio_util::io::InspectReader;

/// How long a client has to send a request's head, or the next piece of its body.
pub(crate) const READ_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a new connection is safe from being closed to make room.
const GRACE: Duration = Duration::from_millis(250);
/// While the server is full, how often another connection is asked to close.
const EVICT_EVERY: Duration = Duration::from_millis(10);

/// Serves until `closing` turns true. Each connection holds a copy of it until its last answer is sent.
pub(super) async fn serve(mut listener: TcpListener, router: Router, closing: watch::Receiver<bool>) {
    let slots = Arc::new(Semaphore::new(wirebay_runner::max_client_connections()));
    let evict = Arc::new(Notify::new());
    let accept = async {
        loop {
            let (stream, _) = Listener::accept(&mut listener).await;
            let mut slot = slots.clone().try_acquire_owned().ok();
            while slot.is_none() {
                evict.notify_one();
                slot = timeout(EVICT_EVERY, slots.clone().acquire_owned()).await.ok().and_then(Result::ok);
            }
            tokio::spawn(answer(stream, slot, router.clone(), evict.clone(), closing.clone()));
        }
    };
    let mut told = closing.clone();
    tokio::select! {
        () = accept => {}
        _ = told.wait_for(|closing| *closing) => {}
    }
}

async fn answer(
    stream: TcpStream,
    slot: Option<OwnedSemaphorePermit>,
    router: Router,
    evict: Arc<Notify>,
    mut closing: watch::Receiver<bool>,
) {
    // Frames are small and latency matters. If the option cannot be set, they are only slower.
    _ = stream.set_nodelay(true);
    // The socket owns its slot, since an upgrade to a WebSocket takes the socket out of this task.
    let stream = InspectReader::new(stream, move |_: &[u8]| {
        let _held = &slot;
    });
    let (router, has_asked) = (TowerToHyperService::new(router), AtomicBool::new(false));
    let service = service_fn(|request| {
        has_asked.store(true, Ordering::Relaxed);
        router.call(request)
    });
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(READ_TIMEOUT);
    let mut connection = pin!(http.serve_connection(TokioIo::new(stream), service).with_upgrades());
    let evicted = async {
        sleep(GRACE).await;
        evict.notified().await;
    };
    tokio::select! {
        biased;
        _ = &mut connection => return,
        () = evicted => {}
        _ = closing.wait_for(|closing| *closing) => {}
    }
    if has_asked.load(Ordering::Relaxed) {
        connection.as_mut().graceful_shutdown();
        _ = connection.await;
    }
}
