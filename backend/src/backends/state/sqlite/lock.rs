//! Holds, as file locks, which the kernel frees when their process dies.
//!
//! A project has two. Holders alone compete for `NAME.hold`. The winner also locks `NAME.live`, which is the one that
//! others probe, so a probe can delay a holder for an instant but never turn it away. The files are never removed:
//! two processes could then lock two files of one name.

use std::{
    fs::{self, File, TryLockError},
    io,
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::Path,
    time::Duration,
};

use crate::files;

pub(super) struct ProjectLock {
    hold: File,
    live: File,
}

impl ProjectLock {
    /// `None` if someone has it.
    pub(super) fn try_take(folder: &Path, project: &str) -> io::Result<Option<ProjectLock>> {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let open = |suffix: &str| {
            File::options().append(true).create(true).mode(0o600).open(folder.join(format!("{project}.{suffix}")))
        };
        let (hold, live) = (open("hold")?, open("live")?);
        Ok(taken(hold.try_lock())?.then(|| ProjectLock { hold, live }))
    }

    pub(super) async fn show_live(&self) -> io::Result<()> {
        while !taken(self.live.try_lock())? {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        Ok(())
    }

    pub(super) fn is_held(folder: &Path, project: &str) -> io::Result<bool> {
        let Some(live) = files::optional(File::open(folder.join(format!("{project}.live"))))? else { return Ok(false) };
        let free = taken(live.try_lock_shared())?;
        live.unlock().map(|()| !free)
    }
}

fn taken(attempt: Result<(), TryLockError>) -> io::Result<bool> {
    match attempt {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

impl Drop for ProjectLock {
    fn drop(&mut self) {
        // Closing is not enough: a child that is being forked shares the descriptors until it execs.
        let _ = self.live.unlock();
        let _ = self.hold.unlock();
    }
}
