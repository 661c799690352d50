//! The `notify` watchers that the whole process shares, since Linux gives a user few inotify instances.
//!
//! They watch folders and never files, so a save by rename is an event like any other. Each folder is polled slowly as
//! well, because network mounts accept a watch and then stay silent. One that the system refuses to watch is polled quickly.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::{Arc, Weak},
    time::Duration,
};

use notify::{EventKind, PollWatcher, RecommendedWatcher, RecursiveMode::NonRecursive, Watcher, event::ModifyKind};
use notify_debouncer_mini::{DebounceEventResult, DebouncedEventBatch, DebouncedEventKind, Debouncer, new_debouncer};
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::paths::WatchedPaths;

/// A file is reported once it has had no event for this long.
pub(super) const DEBOUNCE: Duration = Duration::from_millis(25);
const SLOW_POLL: Duration = Duration::from_secs(3);
const QUICK_POLL: Duration = Duration::from_millis(250);

pub(super) static WATCHERS: Mutex<Watchers> =
    Mutex::new(Watchers { native: None, slow: None, quick: None, folders: BTreeMap::new() });

/// Has a lock of its own, because calls to a watcher wait for the thread that delivers its events.
static LISTENERS: Mutex<Vec<Weak<Listener>>> = Mutex::new(Vec::new());

#[derive(Default)]
pub(super) struct Listener {
    pub(super) paths: Mutex<WatchedPaths>,
    pub(super) native_event: Notify,
    pub(super) polled_event: Notify,
}

impl Listener {
    /// The listener gets events until it is dropped.
    pub(super) fn register() -> Arc<Listener> {
        let (listener, mut all) = (Arc::<Listener>::default(), LISTENERS.lock());
        all.retain(|other| other.strong_count() > 0);
        all.push(Arc::downgrade(&listener));
        listener
    }
}

/// Each watcher starts when it is first needed.
pub(super) struct Watchers {
    pub(super) native: Option<Debouncer<RecommendedWatcher>>,
    slow: Option<PollWatcher>,
    quick: Option<PollWatcher>,
    pub(super) folders: BTreeMap<PathBuf, WatchedFolder>,
}

#[derive(Default)]
pub(super) struct WatchedFolder {
    subscribers: usize,
    is_polled_slowly: bool,
    pub(super) is_polled_quickly: bool,
}

impl Watchers {
    pub(super) fn watch(&mut self, path: &Path) {
        if self.native.is_none() {
            self.native = new_debouncer(DEBOUNCE, deliver_native).ok();
        }
        // Asked again for a folder that is watched already, since it may be a new one under an old name.
        let is_native = self.native.as_mut().is_some_and(|it| it.watcher().watch(path, NonRecursive).is_ok());
        let folder = self.folders.entry(path.to_owned()).or_default();
        folder.subscribers += 1;
        // A poller is asked only once, or it would forget the changes since its last scan.
        folder.is_polled_slowly = folder.is_polled_slowly || poll(&mut self.slow, SLOW_POLL, path);
        folder.is_polled_quickly = folder.is_polled_quickly || !is_native && poll(&mut self.quick, QUICK_POLL, path);
    }

    pub(super) fn unwatch(&mut self, path: &Path) {
        let Some(folder) = self.folders.get_mut(path) else { return };
        folder.subscribers -= 1;
        if folder.subscribers == 0 {
            self.folders.remove(path);
            // These fail for a watcher that never had the folder, or whose watch was removed with it.
            _ = self.native.as_mut().map(|native| native.watcher().unwatch(path));
            self.slow.iter_mut().chain(&mut self.quick).for_each(|poller| _ = poller.unwatch(path));
        }
    }
}

/// Returns whether the folder is now polled.
fn poll(poller: &mut Option<PollWatcher>, interval: Duration, folder: &Path) -> bool {
    if poller.is_none() {
        *poller = PollWatcher::new(deliver_polled, notify::Config::default().with_poll_interval(interval)).ok();
    }
    poller.as_mut().is_some_and(|poller| poller.watch(folder, NonRecursive).is_ok())
}

fn deliver_native(batch: DebounceEventResult) {
    let is_affected = |paths: &WatchedPaths| match &batch {
        // A file that is still being written is reported again when that has ended.
        Ok(DebouncedEventBatch::Events(events)) => {
            events.iter().any(|event| event.kind == DebouncedEventKind::Any && paths.covers(&event.path))
        }
        // Events were lost.
        _ => true,
    };
    for listener in LISTENERS.lock().iter().filter_map(Weak::upgrade) {
        if is_affected(&listener.paths.lock()) {
            listener.native_event.notify_one();
        }
    }
}

fn deliver_polled(event: notify::Result<notify::Event>) {
    // A broken link is an error at every scan. A metadata event is a folder's new time, which any of its entries can cause.
    // It counts only for a link, which may now lead to another folder.
    let Ok(event) = event else { return };
    let is_metadata = matches!(event.kind, EventKind::Modify(ModifyKind::Metadata(_)));
    for listener in LISTENERS.lock().iter().filter_map(Weak::upgrade) {
        let paths = listener.paths.lock();
        if event.paths.iter().any(|path| if is_metadata { paths.is_link(path) } else { paths.covers(path) }) {
            listener.polled_event.notify_one();
        }
    }
}
