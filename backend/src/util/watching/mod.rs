//! Streams that yield when files change.
//!
//! The whole process shares one of the system's watchers, since a user gets few. It watches folders and never files,
//! so a save by rename is an event like any other. Polling backs it up: slowly while it seems to work, because shared
//! mounts accept a watch and then stay silent, and quickly where it has failed.

mod survey;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    sync::{Arc, OnceLock, Weak},
    time::{Duration, Instant},
};

use futures::stream::BoxStream;
use notify::{EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use parking_lot::Mutex;
use tokio::{
    sync::{Notify, watch::Receiver},
    time::timeout,
};
use wirebay_library::Listing;

pub(crate) use self::survey::folders_of_tree;
use self::survey::{Interest, Survey};

/// A burst of events has ended after this long without one, or after `MAX_WAITS` such waits.
const QUIET: Duration = Duration::from_millis(25);
const MAX_WAITS: usize = 10;
const SLOW_POLL: Duration = Duration::from_secs(3);
const QUICK_POLL: Duration = Duration::from_millis(250);

/// Until then, subscriptions only poll.
static EVENTS_FROM: OnceLock<Instant> = OnceLock::new();

/// For a process that may end within a second. Linux holds up the exit of one that has used its watcher by 10 ms or more.
pub(crate) fn poll_at_first() {
    EVENTS_FROM.get_or_init(|| Instant::now() + Duration::from_secs(1));
}

/// What to watch, by its absolute path. It need not exist.
#[derive(Clone, Debug)]
pub(crate) enum Target {
    File(PathBuf),
    /// A folder and all below it, less hidden folders and `node_modules`, and those that are a `Program`.
    Tree(PathBuf),
    /// One folder of a program, less the entries that the program leaves out.
    Program(Listing),
}

/// Yields soon after any of the targets may have changed, appeared or gone. It sees all changes from this call on.
pub(crate) fn watch(targets: Vec<Target>) -> BoxStream<'static, ()> {
    Subscription::new(targets).into_stream()
}

/// The same for targets that come and go. It asks for them at each event, each poll and each of `hints`.
pub(crate) fn watch_changing(
    hints: Receiver<()>,
    targets: impl Fn() -> Vec<Target> + Send + 'static,
) -> BoxStream<'static, ()> {
    let mut subscription = Subscription::changing(Box::new(targets), EVENTS_FROM.get().copied());
    subscription.hints = Some(hints);
    subscription.into_stream()
}

/// The system's watcher, and how many subscriptions need each folder.
static SYSTEM: Mutex<(Option<RecommendedWatcher>, BTreeMap<PathBuf, usize>)> = Mutex::new((None, BTreeMap::new()));

/// Has a lock of its own, because calls to the watcher wait for the thread that delivers events.
static LISTENERS: Mutex<Vec<Weak<Listener>>> = Mutex::new(Vec::new());

#[derive(Default)]
struct Listener {
    interest: Mutex<Interest>,
    wake: Notify,
}

fn deliver(event: notify::Result<notify::Event>) {
    let paths = match event {
        Ok(event) if event.kind.is_access() => return,
        Ok(event) if !event.need_rescan() => Some(event.paths),
        _ => None,
    };
    for listener in LISTENERS.lock().iter().filter_map(Weak::upgrade) {
        if paths.as_ref().is_none_or(|paths| paths.iter().any(|path| listener.interest.lock().covers(path))) {
            listener.wake.notify_one();
        }
    }
}

type Targets = Box<dyn Fn() -> Vec<Target> + Send>;

struct Subscription {
    targets: Targets,
    hints: Option<Receiver<()>>,
    listener: Arc<Listener>,
    survey: Survey,
    watched: BTreeSet<PathBuf>,
    poll: Duration,
    /// When to ask the system for events, if that is still to be done.
    events_from: Option<Instant>,
}

impl Subscription {
    fn new(targets: Vec<Target>) -> Subscription {
        Subscription::changing(Box::new(move || targets.clone()), EVENTS_FROM.get().copied())
    }

    fn changing(targets: Targets, events_from: Option<Instant>) -> Subscription {
        let listener = Arc::<Listener>::default();
        LISTENERS.lock().push(Arc::downgrade(&listener));
        let survey = Survey::of(&targets());
        let mut subscription = Subscription {
            targets,
            hints: None,
            listener,
            survey,
            watched: BTreeSet::new(),
            poll: QUICK_POLL,
            events_from,
        };
        subscription.arm();
        subscription
    }

    /// Asks again for folders that are watched already, since a folder may be a new one under an old name.
    fn arm(&mut self) {
        self.events_from.take_if(|from| *from <= Instant::now());
        if self.events_from.is_some() {
            return;
        }
        self.listener.interest.lock().clone_from(&self.survey.interest);
        self.poll = if self.watch_only(self.survey.interest.folders_to_watch()) { SLOW_POLL } else { QUICK_POLL };
        // A folder that came between the survey and the watch has sent no event.
        if Survey::of(&(self.targets)()).interest != self.survey.interest {
            self.listener.wake.notify_one();
        }
    }

    /// Returns whether the system watches them all.
    fn watch_only(&mut self, folders: BTreeSet<PathBuf>) -> bool {
        let (watcher, users) = &mut *SYSTEM.lock();
        if watcher.is_none() && !folders.is_empty() {
            let config = notify::Config::default().with_event_kinds(EventKindMask::CORE);
            *watcher = RecommendedWatcher::new(deliver, config).ok();
        }
        let mut complete = true;
        for folder in &folders {
            *users.entry(folder.clone()).or_default() += 1;
            complete &= watcher.as_mut().is_some_and(|it| it.watch(folder, RecursiveMode::NonRecursive).is_ok());
        }
        for folder in std::mem::replace(&mut self.watched, folders) {
            let count = users.entry(folder.clone()).or_insert(1);
            *count -= 1;
            if *count == 0 {
                users.remove(&folder);
                // This fails for a folder that is gone, whose watch went with it.
                let _ = watcher.as_mut().map(|watcher| watcher.unwatch(&folder));
            }
        }
        complete
    }

    fn into_stream(self) -> BoxStream<'static, ()> {
        Box::pin(futures::stream::unfold(self, |subscription| async { Some(((), subscription.changed().await?)) }))
    }

    /// `None` if the runtime is shutting down.
    async fn changed(mut self) -> Option<Subscription> {
        loop {
            let woken = tokio::select! {
                biased;
                event = timeout(self.poll, self.listener.wake.notified()) => event.is_ok(),
                Some(()) = async { self.hints.as_mut()?.changed().await.ok() } => false,
            };
            for _ in 0..MAX_WAITS {
                if !woken || timeout(QUIET, self.listener.wake.notified()).await.is_err() {
                    break;
                }
            }
            let look = tokio::task::spawn_blocking(move || {
                let survey = Survey::of(&(self.targets)());
                let changed = woken || survey != self.survey;
                if changed || self.events_from.is_some() {
                    self.survey = survey;
                    self.arm();
                }
                (self, changed)
            });
            match look.await.ok()? {
                (subscription, true) => return Some(subscription),
                (subscription, false) => self = subscription,
            }
        }
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.watch_only(BTreeSet::new());
        LISTENERS.lock().retain(|listener| listener.as_ptr() != Arc::as_ptr(&self.listener));
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use futures::{FutureExt, StreamExt};

    use super::*;
    use crate::util::files::{Mode, write_atomic};

    /// Waits for the system's event itself, so that polling cannot stand in for it.
    async fn after(change: impl FnOnce(), subscription: Subscription) -> Subscription {
        let listener = subscription.listener.clone();
        while timeout(QUIET * 2, listener.wake.notified()).await.is_ok() {}
        change();
        timeout(Duration::from_secs(60), listener.wake.notified()).await.expect("an event");
        listener.wake.notify_one();
        subscription.changed().await.unwrap()
    }

    #[tokio::test]
    async fn a_file_is_followed_as_its_folder_appears_and_is_replaced_and_through_saves_by_rename() {
        let dir = tempfile::tempdir().unwrap();
        let (folder, file) = (dir.path().join("a/b"), dir.path().join("a/b/file"));
        let mut it = Subscription::new(vec![Target::File(file.clone())]);
        it = after(|| fs::create_dir_all(&folder).unwrap(), it).await;
        for _ in 0..2 {
            it = after(|| write_atomic(&file, b"saved", Mode::Keep).unwrap(), it).await;
        }
        let swap = || fs::rename(&folder, dir.path().join("old")).and_then(|()| fs::create_dir(&folder)).unwrap();
        it = after(swap, it).await;
        it = after(|| fs::write(&file, "new").unwrap(), it).await;
        it = after(|| fs::remove_dir_all(&folder).and_then(|()| fs::create_dir(&folder)).unwrap(), it).await;
        it = after(|| fs::write(&file, "newer").unwrap(), it).await;
        assert_eq!(it.survey.files.keys().collect::<Vec<_>>(), [&file]);
    }

    #[tokio::test]
    async fn a_tree_is_followed_into_new_folders_and_a_link_to_its_target() {
        let (dir, elsewhere) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let (tree, link, real) = (dir.path().join("tree"), dir.path().join("link"), elsewhere.path().join("real"));
        std::os::unix::fs::symlink(&real, &link).unwrap();
        let mut it = Subscription::new(vec![Target::Tree(tree.clone()), Target::File(link)]);
        it = after(|| fs::create_dir_all(tree.join("a/b")).unwrap(), it).await;
        it = after(|| fs::write(tree.join("a/b/file"), "text").unwrap(), it).await;
        it = after(|| fs::write(&real, "text").unwrap(), it).await;
        assert_eq!(it.survey.files.len(), 2);
    }

    #[tokio::test]
    async fn reading_a_file_or_writing_its_neighbour_wakes_only_the_neighbour_of_three_hundred() {
        let dir = tempfile::tempdir().unwrap();
        let path = |index: usize| dir.path().join(index.to_string());
        fs::write(path(0), "text").unwrap();
        let mut all: Vec<_> = (0..300).map(|index| Subscription::new(vec![Target::File(path(index))])).collect();
        // Events come in order, so after this one none is left of the folder's own making.
        let last = after(|| fs::write(path(299), "one").unwrap(), all.pop().unwrap()).await;
        all.iter().for_each(|it| _ = it.listener.wake.notified().now_or_never());
        fs::read(path(0)).unwrap();
        after(|| fs::write(path(299), "two").unwrap(), last).await;
        for it in &all {
            assert_eq!(it.poll, SLOW_POLL);
            assert!(it.listener.wake.notified().now_or_never().is_none());
        }
    }

    #[tokio::test]
    async fn a_program_in_a_tree_is_woken_by_its_sources_and_not_by_its_state() {
        let dir = tempfile::tempdir().unwrap();
        let put = |name: &str, text: &str| write_atomic(&dir.path().join(name), text.as_bytes(), Mode::Keep).unwrap();
        put("library/m/module.yaml", "components: {t.a: {tofu: {dir: ., exclude: out}}}");
        ["library/m/main.tf", "library/m/out/a", "mark"].into_iter().for_each(|name| put(name, ""));
        let listings = wirebay_library::Library::load(dir.path(), &["library".into()], &[]).listings;
        let programs = listings.into_iter().map(Target::Program);
        let it = Subscription::new([Target::Tree(dir.path().join("library"))].into_iter().chain(programs).collect());
        let write = |name: &str| fs::write(dir.path().join(name), "text").unwrap();
        // Events come in order, so the mark's comes after those of all that was written before it.
        let mark = after(|| write("mark"), Subscription::new(vec![Target::File(dir.path().join("mark"))])).await;
        _ = it.listener.wake.notified().now_or_never();
        after(|| ["library/m/terraform.tfstate", "library/m/out/a", "mark"].into_iter().for_each(write), mark).await;
        assert!(it.listener.wake.notified().now_or_never().is_none());
        assert!(Survey::of(&(it.targets)()) == it.survey);

        let it = after(|| write("library/m/main.tf"), it).await;
        assert_eq!(after(|| write("library/m/new.tf"), it).await.survey.stale.len(), 1);
    }

    #[tokio::test]
    async fn an_early_subscription_polls_and_turns_to_events_when_their_time_comes() {
        let dir = tempfile::tempdir().unwrap();
        let file = dir.path().join("file");
        let (target, later) = (Target::File(file.clone()), Instant::now() + Duration::from_secs(3600));
        let it = Subscription::changing(Box::new(move || vec![target.clone()]), Some(later));
        fs::write(&file, "text").unwrap();
        let mut it = timeout(Duration::from_secs(60), it.changed()).await.unwrap().unwrap();
        assert!(it.watched.is_empty());

        it.events_from = Some(Instant::now());
        let listener = it.listener.clone();
        let changed = tokio::spawn(it.changed());
        let armed = async {
            while !listener.interest.lock().covers(&fs::canonicalize(&file).unwrap()) {
                tokio::time::sleep(QUIET).await;
            }
        };
        timeout(Duration::from_secs(60), armed).await.expect("events, though nothing has changed");
        fs::write(&file, "longer text").unwrap();
        assert_eq!(timeout(Duration::from_secs(60), changed).await.unwrap().unwrap().unwrap().poll, SLOW_POLL);
    }

    #[tokio::test]
    async fn polling_finds_a_change_that_the_system_does_not_report() {
        let dir = tempfile::tempdir().unwrap();
        let mut it = Subscription::new(vec![Target::File(dir.path().join("file"))]);
        it.watch_only(BTreeSet::new());
        it.poll = QUICK_POLL;
        fs::write(dir.path().join("file"), "text").unwrap();
        assert_eq!(timeout(Duration::from_secs(60), it.into_stream().next()).await, Ok(Some(())));
    }
}
