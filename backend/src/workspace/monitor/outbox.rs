//! Notices wait in state until the webhook has taken them. One server at a time sends them, oldest first.

use std::{sync::Arc, time::Duration};

use jiff::{SignedDuration, Timestamp};
use tokio::{
    sync::{mpsc, watch},
    task::JoinSet,
    time::{Instant, sleep, timeout},
};

use super::{
    Metrics, Monitor,
    format::StoredNotice,
    notice::Notice,
    webhook::{self, Undelivered, Webhook},
};
use crate::{Error, ports::monitor::MonitorStore};

const MAX_NOTICES: u32 = 1000;
const MAX_AGE: SignedDuration = SignedDuration::from_hours(72);

/// The pauses between tries, in seconds. The last one repeats.
const PAUSES: [u64; 5] = [1, 5, 25, 60, 300];
const MAX_RETRY_AFTER: Duration = Duration::from_secs(3600);

const DUTY: &str = "notices";
/// It outlasts a request, so no other server sends a notice that is on its way.
const TERM: Duration = webhook::TIMEOUT.saturating_mul(2);
/// How often a server looks for notices that another has left, and renews its duty during a pause.
const POLL: Duration = Duration::from_secs(5);
/// A stopping server sits out no longer pause. Its notices wait for the next server.
const SHORT_PAUSE: Duration = Duration::from_secs(1);

/// A stopping server waits until all of these are dropped.
pub(super) type Unfinished = watch::Receiver<()>;

impl Monitor {
    /// From here on, notices are stored and sent.
    pub(crate) fn start_outbox(&self, store: &Arc<dyn MonitorStore>, webhook: Webhook, tasks: &mut JoinSet<()>) {
        let ((notices, unstored), (wake, stored)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        _ = self.notices.set(notices);
        tasks.spawn(store_notices(store.clone(), self.metrics.clone(), unstored, wake));
        let (store, metrics, unfinished) = (store.clone(), self.metrics.clone(), self.unfinished.clone());
        let sender = Sender { store, webhook, metrics, unfinished, settled: None, failures: 0, not_before: None };
        tasks.spawn(sender.run(stored));
    }
}

/// Apart from the sender, so that a slow webhook keeps no notice from being stored.
async fn store_notices(
    store: Arc<dyn MonitorStore>,
    metrics: Metrics,
    mut unstored: mpsc::UnboundedReceiver<(Notice, Unfinished)>,
    wake: mpsc::UnboundedSender<Unfinished>,
) {
    while let Some((notice, unfinished)) = unstored.recv().await {
        let (body, mut has_warned) = (serde_json::json!(notice).to_string(), false);
        while let Err(error) = store.enqueue(&notice.id, &body).await {
            if unstored.len() >= MAX_NOTICES as usize {
                tracing::error!(project = notice.project, event = notice.event, "a notice is lost: {error}");
                metrics.note_delivery(false);
                break;
            }
            if !std::mem::replace(&mut has_warned, true) {
                tracing::warn!(project = notice.project, event = notice.event, "a notice waits to be stored: {error}");
            }
            sleep(SHORT_PAUSE).await;
        }
        if let Ok(dropped @ 1..) = store.trim_outbox(MAX_NOTICES).await {
            tracing::error!(dropped, "the oldest notices are dropped, since more than {MAX_NOTICES} wait");
            (0..dropped).for_each(|_| metrics.note_delivery(false));
        }
        _ = wake.send(unfinished);
    }
}

struct Sender {
    store: Arc<dyn MonitorStore>,
    webhook: Webhook,
    metrics: Metrics,
    unfinished: watch::Sender<()>,
    /// The id of the last notice that was delivered or given up. It is not sent again if it cannot be dequeued.
    settled: Option<String>,
    /// Tries in a row that have failed.
    failures: usize,
    not_before: Option<Instant>,
}

impl Sender {
    async fn run(mut self, mut stored: mpsc::UnboundedReceiver<Unfinished>) {
        let (mut unfinished, mut is_blind) = (Vec::new(), false);
        loop {
            let sent = self.send_all().await;
            if let (Err(error), false) = (&sent, std::mem::replace(&mut is_blind, sent.is_err())) {
                tracing::warn!("notices wait until state can be read: {error}");
            }
            let pause = sent.unwrap_or(POLL);
            if pause > SHORT_PAUSE {
                unfinished.clear();
            }
            if timeout(pause.min(POLL), stored.recv_many(&mut unfinished, MAX_NOTICES as usize)).await == Ok(0) {
                return;
            }
        }
    }

    /// Returns the time until it may have more to do.
    async fn send_all(&mut self) -> Result<Duration, Error> {
        if self.store.oldest_notice().await?.is_none() && self.not_before.take().is_none() {
            return Ok(POLL);
        }
        while self.store.claim(DUTY, TERM).await? {
            // It is read under the duty, since the server that had it may have sent the one before.
            let Some((id, body)) = self.store.oldest_notice().await? else {
                self.store.release(DUTY).await?;
                return Ok(POLL);
            };
            if let Some(pause) = self.not_before.and_then(|time| time.checked_duration_since(Instant::now())) {
                return Ok(pause);
            }
            // A stop between sending and dequeuing would have the next server send it again.
            let _unfinished = self.unfinished.subscribe();
            if self.settled.as_ref() != Some(&id) {
                let Some(is_delivered) = self.send(body).await else { continue };
                self.metrics.note_delivery(is_delivered);
                self.settled = Some(id.clone());
            }
            self.store.dequeue(&id).await?;
        }
        Ok(SHORT_PAUSE)
    }

    /// Whether the webhook took it. `None` if it is to be tried again.
    async fn send(&mut self, body: String) -> Option<bool> {
        let notice = match StoredNotice::parse(body) {
            Ok(notice) => notice,
            Err(error) => {
                tracing::error!("a notice in the database is damaged: {error}");
                return Some(false);
            }
        };
        let (project, operation, event) = (&notice.project, notice.operation.as_deref(), &notice.event);
        let host = self.webhook.host();
        if Timestamp::now().duration_since(notice.time) > MAX_AGE {
            tracing::error!(project, operation, event, "the webhook at {host} was not told: the notice is too old");
            return Some(false);
        }
        let is_delivered = match self.webhook.post(&notice).await {
            Ok(()) => {
                tracing::info!(project, operation, event, "the webhook at {host} was told");
                true
            }
            Err(Undelivered::Refused { cause }) => {
                tracing::error!(project, operation, event, "the webhook at {host} was not told: {cause}");
                false
            }
            Err(Undelivered::Later { cause, retry_after }) => {
                tracing::warn!(project, operation, event, "the webhook at {host} will be tried again: {cause}");
                let pause = Duration::from_secs(PAUSES[self.failures.min(PAUSES.len() - 1)]);
                let asked = retry_after.unwrap_or_default().min(MAX_RETRY_AFTER);
                (self.failures, self.not_before) = (self.failures + 1, Some(Instant::now() + pause.max(asked)));
                return None;
            }
        };
        (self.failures, self.not_before) = (0, None);
        Some(is_delivered)
    }
}
