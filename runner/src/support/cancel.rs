//! The two stages of a cancel.

use tokio_util::sync::CancellationToken;

/// The first request starts nothing new and ends waits. The second kills the writes in flight.
#[derive(Clone, Debug, Default)]
pub struct Cancel {
    stop: CancellationToken,
    kill: CancellationToken,
}

impl Cancel {
    /// Brings the cancel to the stage that `requests` requests reach.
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

    /// Ends when waits and reads must.
    pub async fn requested(&self) {
        self.stop.cancelled().await;
    }

    /// Ends when writes must.
    pub async fn killed(&self) {
        self.kill.cancelled().await;
    }
}
