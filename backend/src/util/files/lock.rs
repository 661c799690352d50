//! An advisory lock on a folder.

use std::{fs::File, io, path::Path};

use super::make_folder;

/// An exclusive lock, across threads and processes, for reading and then rewriting files in a folder. It creates no
/// lock file.
#[derive(Debug)]
#[must_use]
pub(crate) struct FolderLock(File);

impl FolderLock {
    /// Makes the folder if it is missing, and waits for whoever has the lock.
    pub(crate) fn acquire(folder: &Path) -> io::Result<FolderLock> {
        use rustix::io::Errno;
        make_folder(folder)?;
        let file = File::open(folder)?;
        while let Err(error) = file.lock() {
            match Errno::from_io_error(&error) {
                Some(Errno::INTR) => {}
                // NFS locks only what is open for writing, which a folder never is. Writes stay atomic all the same.
                Some(Errno::BADF | Errno::NOLCK | Errno::NOTSUP) => {
                    tracing::warn!("{} cannot be locked against other writers: {error}", folder.display());
                    break;
                }
                _ => return Err(error),
            }
        }
        Ok(FolderLock(file))
    }
}

impl Drop for FolderLock {
    fn drop(&mut self) {
        // Closing is not enough: a child that is being forked shares the descriptor until it execs.
        let _ = self.0.unlock();
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_folder_lock_keeps_writers_from_losing_each_others_work() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("count");
        fs::write(&path, "0").unwrap();
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    for _ in 0..25 {
                        let _lock = FolderLock::acquire(dir.path()).unwrap();
                        let count: u32 = fs::read_to_string(&path).unwrap().parse().unwrap();
                        fs::write(&path, (count + 1).to_string()).unwrap();
                    }
                });
            }
        });
        assert_eq!(fs::read_to_string(&path).unwrap(), "100");
        assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 1);
    }
}
