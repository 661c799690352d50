//! Telling from its metadata whether a file has changed.

use std::{
    fs::{self, Metadata},
    os::unix::fs::MetadataExt,
    path::Path,
    time::{Duration, SystemTime},
};

/// What a file looked like at one moment, for a cache of its content. Take it before reading the file.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stamp {
    version: Option<FileVersion>,
    /// The file was written so lately that a second write might get the same times.
    racy: bool,
}

impl Stamp {
    /// A file that is missing has a stamp too.
    pub(crate) fn of(path: &Path) -> Stamp {
        Stamp::read_since(path, SystemTime::now())
    }

    /// For a file that has been read already, at some time after `start`.
    pub(crate) fn read_since(path: &Path, start: SystemTime) -> Stamp {
        let version = fs::metadata(path).ok().as_ref().map(FileVersion::from);
        Stamp { version, racy: version.is_some_and(|version| version.changed_between(start, SystemTime::now())) }
    }

    /// Whether the file is surely as it was. A stamp that was taken right after a write is never sure, so on `false`
    /// read the file again, and compare its content before you take it for changed.
    pub(crate) fn is_current(&self, path: &Path) -> bool {
        !self.racy && self.version == fs::metadata(path).ok().as_ref().map(FileVersion::from)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct FileVersion {
    inode: (u64, u64),
    size: u64,
    modified: (i64, i64),
    changed: (i64, i64),
}

impl From<&Metadata> for FileVersion {
    fn from(metadata: &Metadata) -> FileVersion {
        FileVersion {
            inode: (metadata.dev(), metadata.ino()),
            size: metadata.size(),
            modified: (metadata.mtime(), metadata.mtime_nsec()),
            changed: (metadata.ctime(), metadata.ctime_nsec()),
        }
    }
}

impl FileVersion {
    fn changed_between(&self, start: SystemTime, end: SystemTime) -> bool {
        let (seconds, nanoseconds) = self.changed;
        // A time in whole seconds means a file system with coarse timestamps. Others follow the kernel's tick, of 10 ms at most.
        let tick = Duration::from_millis(if nanoseconds == 0 { 2_100 } else { 25 });
        let changed = SystemTime::UNIX_EPOCH.checked_add(Duration::new(seconds.max(0) as u64, nanoseconds as u32));
        changed.is_some_and(|changed| (start - tick..end + tick).contains(&changed))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stamp_never_misses_an_edit_of_the_same_size() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("file");
        for round in 0..500 {
            let stamp = Stamp::of(&path);
            fs::write(&path, format!("{round:04}")).unwrap();
            assert!(!stamp.is_current(&path), "round {round}");
        }
    }

    #[test]
    fn the_stamp_of_a_file_at_rest_or_missing_is_current() {
        for path in [Path::new(env!("CARGO_MANIFEST_PATH")), Path::new("/no/such/file")] {
            assert!(Stamp::of(path).is_current(path));
        }
    }
}
