//! Stopping a process so that the writes in flight can still say what they have made.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use tokio::sync::RwLock;

/// How long the writes in flight have to answer once the plugin is told to stop.
const STOP_GRACE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct Stop {
    requested: AtomicBool,
    /// Each write in flight holds a read lock.
    writes: RwLock<()>,
}

impl Stop {
    pub(super) fn is_requested(&self) -> bool {
        self.requested.load(Ordering::SeqCst)
    }

    /// Runs a write that [`Stop::request`] waits for.
    pub(super) async fn track<T>(&self, write: impl Future<Output = T>) -> T {
        let _in_flight = self.writes.read().await;
        write.await
    }

    /// Ends once no write is in flight, or their time is up. Only the first caller's `tell` runs.
    pub(super) async fn request(&self, tell: impl Future) {
        let is_first = !self.requested.swap(true, Ordering::SeqCst);
        let drained = async {
            if is_first {
                tell.await;
            }
            drop(self.writes.write().await);
        };
        tokio::time::timeout(STOP_GRACE, drained).await.ok();
    }
}
