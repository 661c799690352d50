//! Two-stage cancellation of an operation.

use tokio_util::sync::CancellationToken;

/// The first request ends waits and reads, and lets nothing new start. The second also kills the writes in flight.
#[derive(Clone, Debug, Default)]
pub struct Cancel {
    stop: CancellationToken,
    kill: CancellationToken,
}

impl Cancel {
    /// Advances to the stage for this number of cancel requests. Idempotent.
    pub fn raise_to(&self, requests: u32) {
        if requests >= 1 {
            self.stop.cancel();
        }
        if requests >= 2 {
            self.kill.cancel();
        }
    }

    pub fn is_requested(&self) -> bool {
        self.stop.is_cancelled()
    }

    /// Resolves at the first request, when waits and reads must stop.
    pub async fn requested(&self) {
        self.stop.cancelled().await;
    }

    /// Resolves at the second request, when writes must stop too.
    pub async fn killed(&self) {
        self.kill.cancelled().await;
    }
}
