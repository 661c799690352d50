//! Events, gathered into numbered frames. Sending never waits, so no watcher can slow an operation.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::sync::broadcast::{Receiver, Sender};
use wirebay_library::Key;

use crate::model::{Event, Frame};

/// How long an event waits for others to share its frame.
const GATHER: Duration = Duration::from_millis(15);
/// How many frames a watcher may fall behind before it gets a new snapshot.
const BACKLOG: usize = 256;

#[derive(Default)]
pub(super) struct EventLog(Arc<Mutex<FrameBuffer>>);

struct FrameBuffer {
    seq: u64,
    frames: Sender<Arc<Frame>>,
    events: Vec<Event>,
    /// Where each instance's newest state is among the events.
    newest: HashMap<Key, usize>,
}

impl Default for FrameBuffer {
    fn default() -> FrameBuffer {
        FrameBuffer { seq: 0, frames: Sender::new(BACKLOG), events: Vec::new(), newest: HashMap::new() }
    }
}

impl EventLog {
    /// The number of the last frame, and all that come after it.
    pub(super) fn subscribe(&self) -> (u64, Receiver<Arc<Frame>>) {
        let mut buffer = self.0.lock();
        buffer.send();
        (buffer.seq, buffer.frames.subscribe())
    }

    pub(super) fn flush(&self) {
        self.0.lock().send();
    }

    pub(super) fn is_watched(&self) -> bool {
        self.0.lock().frames.receiver_count() > 0
    }

    pub(super) fn push(&self, event: impl FnOnce() -> Event) {
        let mut buffer = self.0.lock();
        if buffer.frames.receiver_count() == 0 {
            return;
        }
        if buffer.events.is_empty() {
            let event_log = self.0.clone();
            tokio::spawn(async move {
                tokio::time::sleep(GATHER).await;
                event_log.lock().send();
            });
        }
        buffer.add(event());
    }
}

impl FrameBuffer {
    /// An instance's state replaces its previous one in the frame, unless its status or `queued` has changed.
    fn add(&mut self, event: Event) {
        match &event {
            Event::Instance { state } => {
                let at = self.newest.get(&state.key).copied();
                if let Some(Event::Instance { state: before }) = at.and_then(|at| self.events.get_mut(at))
                    && (before.status, before.queued) == (state.status, state.queued)
                {
                    return before.clone_from(state);
                }
                self.newest.insert(state.key.clone(), self.events.len());
            }
            Event::Unit { .. } => {}
            _ => self.newest.clear(),
        }
        self.events.push(event);
    }

    fn send(&mut self) {
        if !self.events.is_empty() {
            self.seq += 1;
            self.newest.clear();
            // An error says only that the last watcher has left.
            let _ =
                self.frames.send(Arc::new(Frame::Events { seq: self.seq, events: std::mem::take(&mut self.events) }));
        }
    }
}
