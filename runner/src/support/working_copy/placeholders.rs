//! Stands in a working copy for something that the copy lacks, and tells whether the program reached for it.
//!
//! A glob or a test for existence hides any error, so the error is not enough. Each placeholder leads to a link to itself,
//! whose time of access the kernel sets when it is followed. Those links are in memory, where no mount turns that off.

use std::{
    io,
    os::unix::fs::{MetadataExt, symlink},
    path::{Path, PathBuf},
};

use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, utimensat};
use tempfile::TempDir;

use crate::support::process::folder_in_memory;

const PREFIX: &str = "wirebay-absent-";

#[derive(Default)]
pub(super) struct Placeholders {
    folder: Option<TempDir>,
    /// Each circular link, with the path that it stands for.
    links: Vec<(PathBuf, String)>,
}

impl Placeholders {
    pub(super) fn owns(target: &Path) -> bool {
        target.parent().and_then(|it| it.file_name()?.to_str()).is_some_and(|it| it.starts_with(PREFIX))
    }

    pub(super) fn put(&mut self, place: &Path, name: &str) -> io::Result<()> {
        let folder = match &self.folder {
            Some(folder) => folder,
            None => self.folder.insert(folder_in_memory(PREFIX)?),
        };
        let link = folder.path().join(self.links.len().to_string());
        symlink(&link, &link)?;
        mark_unfollowed(&link)?;
        symlink(&link, place)?;
        self.links.push((link, name.to_owned()));
        Ok(())
    }

    pub(super) fn followed(&self) -> Vec<String> {
        let followed = self.links.iter().filter(|(link, _)| was_followed(link));
        followed.map(|(_, name)| name.clone()).collect()
    }
}

pub(super) fn mark_unfollowed(link: &Path) -> io::Result<()> {
    let never = Timespec { tv_sec: 0, tv_nsec: 0 };
    Ok(utimensat(CWD, link, &Timestamps { last_access: never, last_modification: never }, AtFlags::SYMLINK_NOFOLLOW)?)
}

/// Since [`mark_unfollowed`].
pub(super) fn was_followed(link: &Path) -> bool {
    link.symlink_metadata().is_ok_and(|it| it.atime() != 0)
}
