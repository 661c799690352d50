//! Ctrl-C and SIGTERM, which mean the same, and SIGXFSZ.

use futures::future::select_all;
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::{Error, ErrorCode};

/// Remembers a signal from the moment that it is made. From then on, none ends the process by itself.
pub(super) struct Signals(Vec<Signal>);

impl Signals {
    pub(super) fn listen() -> Signals {
        // One that cannot be listened for keeps its usual effect.
        Signals([SignalKind::interrupt(), SignalKind::terminate()].into_iter().flat_map(signal).collect())
    }

    pub(super) async fn next(&mut self) {
        if self.0.is_empty() {
            return std::future::pending().await;
        }
        select_all(self.0.iter_mut().map(|signal| Box::pin(signal.recv()))).await;
    }

    /// Drops `work` at a signal, so that a prompt gives the terminal back as it found it.
    pub(super) async fn guard<T>(&mut self, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        tokio::select! {
            biased;
            () = self.next() => Err(Error::new(ErrorCode::Refused, "interrupted")),
            result = work => result,
        }
    }
}

/// Makes a write past `ulimit -f` fail as on a full disk, where it would kill us. Scripts do not inherit a handler.
pub(super) fn ignore_file_size_signal() {
    // The handler stays when its listener is dropped.
    _ = signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw()));
}

/// Runs `work`, and fails if a signal interrupts it.
pub(super) async fn interruptible<T>(work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    Signals::listen().guard(work).await
}

/// Runs `work` until it ends or a signal comes, which is no error.
pub(super) async fn until_interrupted<T>(work: impl Future<Output = T>) -> Option<T> {
    interruptible(async { Ok(work.await) }).await.ok()
}
