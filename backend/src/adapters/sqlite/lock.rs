//! Project leases as file locks, which the kernel frees when their process dies.
//!
//! A project has two. Holders alone compete for `NAME.lease`. The winner also locks `NAME.live`, which is the one that
//! others probe, so a probe can delay a holder for an instant but never turn it away. Were the files removed, two
//! processes could lock two files of one name, so a holder also leaves marks of the same names on the state folder.

use std::{
    fs::{self, File, TryLockError},
    io,
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::Path,
    time::Duration,
};

use super::folder_locks::FolderMarks;
use crate::util::files;

pub(super) struct ProjectLock {
    lease: File,
    live: File,
    marks: FolderMarks,
    project: String,
}

impl ProjectLock {
    /// `None` if someone has it.
    pub(super) fn try_take(folder: &Path, project: &str) -> io::Result<Option<ProjectLock>> {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let open = |suffix: &str| {
            File::options().append(true).create(true).mode(0o600).open(folder.join(format!("{project}.{suffix}")))
        };
        let (lease, live) = (open("hold")?, open("live")?);
        let marks = FolderMarks::open(files::parent(folder))?;
        if !taken(lease.try_lock())? {
            return Ok(None);
        }
        let (lock, mark) = (ProjectLock { lease, live, marks, project: project.to_owned() }, format!("{project}.hold"));
        lock.marks.set(&mark);
        Ok((!lock.marks.is_set_by_another(&mark)).then_some(lock))
    }

    pub(super) async fn show_live(&self) -> io::Result<()> {
        while !taken(self.live.try_lock())? {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        self.marks.set(&format!("{}.live", self.project));
        Ok(())
    }

    pub(super) fn is_held(folder: &Path, project: &str) -> io::Result<bool> {
        let name = format!("{project}.live");
        if files::optional(FolderMarks::open(files::parent(folder)))?.is_some_and(|it| it.is_set_by_another(&name)) {
            return Ok(true);
        }
        let Some(live) = files::optional(File::open(folder.join(name)))? else { return Ok(false) };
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
        // The marks go first, or they would turn away whoever wins the file next.
        self.marks.clear();
        // Closing is not enough: a child that is being forked shares the descriptors until it execs.
        let _ = self.live.unlock();
        let _ = self.lease.unlock();
    }
}
