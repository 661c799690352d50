//! Follows the files that the args of evaluated blueprints name.

use std::{
    collections::HashSet,
    path::PathBuf,
    sync::{Arc, Weak},
    time::SystemTime,
};

use parking_lot::Mutex;
use tokio::sync::watch;
use wirebay_library::{Consulted, Listing};

use crate::util::{files::Stamp, watching::Target};

/// A graph's files are followed for as long as someone holds the graph.
#[derive(Default)]
pub(super) struct AttachedFiles {
    followed: Mutex<Vec<FollowedFiles>>,
    /// Tells watchers that there may be new targets.
    pub(super) hints: watch::Sender<()>,
}

struct FollowedFiles {
    consulted: Weak<Consulted>,
    /// In the order of its files.
    stamps: Arc<[Stamp]>,
}

impl AttachedFiles {
    /// The files were read at some time after `start`.
    pub(super) fn follow(&self, consulted: &Arc<Consulted>, start: SystemTime) {
        let stamps = consulted.files.iter().map(|path| Stamp::read_since(path, start)).collect();
        let mut all = self.followed.lock();
        all.retain(|it| it.consulted.strong_count() > 0);
        all.push(FollowedFiles { consulted: Arc::downgrade(consulted), stamps });
        self.hints.send_replace(());
    }

    pub(super) fn is_current(&self, consulted: &Arc<Consulted>) -> bool {
        let is_own = |it: &&FollowedFiles| it.consulted.as_ptr() == Arc::as_ptr(consulted);
        let Some(stamps) = self.followed.lock().iter().find(is_own).map(|it| it.stamps.clone()) else { return false };
        consulted.files.iter().zip(&*stamps).all(|(path, stamp)| stamp.is_current(path))
            && consulted.listings.iter().all(Listing::is_current)
    }

    pub(super) fn targets(&self) -> Vec<Target> {
        let held: Vec<_> = self.followed.lock().iter().filter_map(|it| it.consulted.upgrade()).collect();
        held.iter().flat_map(|it| targets(&it.files, &it.listings)).collect()
    }
}

/// What to watch. A file that is in a listing needs no target of its own.
pub(super) fn targets<'a>(files: impl IntoIterator<Item = &'a PathBuf>, listings: &[Listing]) -> Vec<Target> {
    let listed: HashSet<_> = listings.iter().flat_map(Listing::files).collect();
    let files = files.into_iter().filter(|path| !listed.contains(path)).cloned().map(Target::File);
    files.chain(listings.iter().cloned().map(Target::Program)).collect()
}
