//! Streams that yield when files change.

mod paths;
mod watchers;

use std::{collections::BTreeSet, path::PathBuf, sync::Arc};

use futures::stream::BoxStream;
use tokio::sync::watch::Receiver;
use wirebay_library::Listing;

pub(crate) use self::paths::folders_of_tree;
use self::{
    paths::WatchedPaths,
    watchers::{Listener, WATCHERS},
};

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

/// Like [`watch`], for targets that come and go. It asks for them again after each event and each of `hints`.
pub(crate) fn watch_changing(
    hints: Receiver<()>,
    targets: impl Fn() -> Vec<Target> + Send + 'static,
) -> BoxStream<'static, ()> {
    Subscription::changing(Box::new(targets), Some(hints)).into_stream()
}

type Targets = Box<dyn Fn() -> Vec<Target> + Send>;

struct Subscription {
    targets: Targets,
    hints: Option<Receiver<()>>,
    listener: Arc<Listener>,
    folders: BTreeSet<PathBuf>,
}

impl Subscription {
    fn new(targets: Vec<Target>) -> Subscription {
        Subscription::changing(Box::new(move || targets.clone()), None)
    }

    fn changing(targets: Targets, hints: Option<Receiver<()>>) -> Subscription {
        let mut subscription =
            Subscription { targets, hints, listener: Listener::register(), folders: BTreeSet::new() };
        subscription.watch(subscription.resolve());
        subscription
    }

    fn resolve(&self) -> WatchedPaths {
        WatchedPaths::of(&(self.targets)())
    }

    fn watch(&mut self, paths: WatchedPaths) {
        self.listener.paths.lock().clone_from(&paths);
        self.set_folders(paths.folders_to_watch());
        // A folder that appeared before its parent was watched has sent no event.
        if self.resolve() != paths {
            self.listener.native_event.notify_one();
        }
    }

    fn set_folders(&mut self, folders: BTreeSet<PathBuf>) {
        let mut watchers = WATCHERS.lock();
        folders.iter().for_each(|folder| watchers.watch(folder));
        std::mem::replace(&mut self.folders, folders).iter().for_each(|folder| watchers.unwatch(folder));
    }

    fn into_stream(self) -> BoxStream<'static, ()> {
        Box::pin(futures::stream::unfold(self, |subscription| async { Some(((), subscription.changed().await?)) }))
    }

    /// `None` if the runtime is shutting down.
    async fn changed(mut self) -> Option<Subscription> {
        loop {
            let has_event = tokio::select! {
                biased;
                () = self.listener.native_event.notified() => true,
                () = self.listener.polled_event.notified() => true,
                Some(()) = async { self.hints.as_mut()?.changed().await.ok() } => false,
            };
            let resolved = tokio::task::spawn_blocking(move || {
                let paths = self.resolve();
                let changed = has_event || paths != *self.listener.paths.lock();
                if changed {
                    self.watch(paths);
                } else {
                    // A program's exclusions may have changed, though it has the same files.
                    *self.listener.paths.lock() = paths;
                }
                (self, changed)
            });
            match resolved.await.ok()? {
                (subscription, true) => return Some(subscription),
                (subscription, false) => self = subscription,
            }
        }
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.set_folders(BTreeSet::new());
    }
}

#[cfg(test)]
mod tests {
    use std::{fs, os::unix::fs::symlink, path::Path, time::Duration};

    use futures::{FutureExt, StreamExt};
    use tokio::time::timeout;

    use super::{watchers::DEBOUNCE, *};
    use crate::util::files::{Mode, write_atomic};

    /// Waits for the system's event itself, so that polling cannot stand in for it.
    async fn after(change: impl FnOnce(), subscription: Subscription) -> Subscription {
        let listener = subscription.listener.clone();
        while timeout(DEBOUNCE * 4, listener.native_event.notified()).await.is_ok() {}
        change();
        timeout(Duration::from_secs(60), listener.native_event.notified()).await.expect("an event");
        listener.native_event.notify_one();
        subscription.changed().await.unwrap()
    }

    fn covers(subscription: &Subscription, file: &Path) -> bool {
        subscription.listener.paths.lock().covers(&fs::canonicalize(file).unwrap())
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
        assert!(covers(&it, &file) && !covers(&it, &dir.path().join("old/file")));
    }

    #[tokio::test]
    async fn a_tree_is_followed_into_new_folders_and_a_link_to_its_target() {
        let (dir, elsewhere) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let (tree, link, real) = (dir.path().join("tree"), dir.path().join("link"), elsewhere.path().join("real"));
        symlink(&real, &link).unwrap();
        let mut it = Subscription::new(vec![Target::Tree(tree.clone()), Target::File(link)]);
        it = after(|| fs::create_dir_all(tree.join("a/b")).unwrap(), it).await;
        it = after(|| fs::write(tree.join("a/b/file"), "text").unwrap(), it).await;
        it = after(|| fs::write(&real, "text").unwrap(), it).await;
        assert!(covers(&it, &tree.join("a/b/file")) && covers(&it, &real));
    }

    #[tokio::test]
    async fn reading_a_file_or_writing_its_neighbour_wakes_only_the_neighbour_of_three_hundred() {
        let dir = tempfile::tempdir().unwrap();
        let path = |index: usize| dir.path().join(index.to_string());
        fs::write(path(0), "text").unwrap();
        let mut all: Vec<_> = (0..300).map(|index| Subscription::new(vec![Target::File(path(index))])).collect();
        // Events come in order, so after this one none is left of the folder's own making.
        let last = after(|| fs::write(path(299), "one").unwrap(), all.pop().unwrap()).await;
        all.iter().for_each(|it| _ = it.listener.native_event.notified().now_or_never());
        fs::read(path(0)).unwrap();
        after(|| fs::write(path(299), "two").unwrap(), last).await;
        for it in &all {
            assert!(it.folders.iter().all(|folder| !WATCHERS.lock().folders[folder].is_polled_quickly));
            assert!(it.listener.native_event.notified().now_or_never().is_none());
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
        _ = it.listener.native_event.notified().now_or_never();
        after(|| ["library/m/terraform.tfstate", "library/m/out/a", "mark"].into_iter().for_each(write), mark).await;
        assert!(it.listener.native_event.notified().now_or_never().is_none());
        assert!(it.resolve() == *it.listener.paths.lock());

        let it = after(|| write("library/m/main.tf"), it).await;
        assert_eq!(after(|| write("library/m/new.tf"), it).await.listener.paths.lock().stale.len(), 1);
    }

    #[tokio::test]
    async fn polling_finds_a_change_that_the_system_does_not_report() {
        let dir = tempfile::tempdir().unwrap();
        let folder = fs::canonicalize(dir.path()).unwrap().join("a/b");
        fs::create_dir_all(&folder).unwrap();
        let it = Subscription::new(vec![Target::File(folder.join("file"))]);
        WATCHERS.lock().native.as_mut().unwrap().watcher().unwatch(&folder).unwrap();
        fs::write(folder.join("file"), "text").unwrap();
        assert_eq!(timeout(Duration::from_secs(60), it.into_stream().next()).await, Ok(Some(())));
    }

    #[tokio::test]
    async fn a_link_far_above_a_file_is_followed_when_it_is_pointed_elsewhere() {
        let dir = tempfile::tempdir().unwrap();
        let path = |name: &str| dir.path().join(name);
        ["one/a/b/file", "two/a/b/file"].into_iter().for_each(|it| write_atomic(&path(it), b"", Mode::Keep).unwrap());
        symlink("one", path("latest")).and_then(|()| symlink("latest", path("current"))).unwrap();
        let it = Subscription::new(vec![Target::File(path("current/a/b/file"))]);
        let repoint = || symlink("two", path("next")).and_then(|()| fs::rename(path("next"), path("latest"))).unwrap();
        let it = after(repoint, it).await;
        assert!(covers(&it, &path("two/a/b/file")) && !covers(&it, &path("one/a/b/file")));
    }
}
