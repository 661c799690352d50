//! Serializes each frame to JSON once, however many watchers there are.

use std::sync::{Arc, Weak};

use axum::extract::ws::Utf8Bytes;
use parking_lot::Mutex;

use crate::model::Frame;

/// Oldest first. A text is kept while some watcher has yet to take its frame.
#[derive(Default)]
pub(super) struct FrameTexts(Mutex<Vec<(Weak<Frame>, Utf8Bytes)>>);

impl FrameTexts {
    pub(super) fn of(&self, frame: &Arc<Frame>) -> serde_json::Result<Utf8Bytes> {
        // Each watcher gets a snapshot of its own.
        if matches!(**frame, Frame::Snapshot { .. }) {
            return serde_json::to_string(frame).map(Into::into);
        }
        let mut texts = self.0.lock();
        if let Some((_, text)) = texts.iter().rfind(|(known, _)| known.as_ptr() == Arc::as_ptr(frame)) {
            return Ok(text.clone());
        }
        let text = Utf8Bytes::from(serde_json::to_string(frame)?);
        texts.retain(|(known, _)| known.strong_count() > 0);
        texts.push((Arc::downgrade(frame), text.clone()));
        Ok(text)
    }
}
