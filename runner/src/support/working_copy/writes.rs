//! Makes what an apply does around the program happen to the real files.
//!
//! A command would move, copy or pack a symbolic link and not its file. So for the length of an apply, each linked file is
//! a hard link. Afterwards, what has become of it is done to the real one.

use std::{
    collections::BTreeSet,
    fs, io,
    os::unix::fs::{MetadataExt, symlink},
    path::{Path, PathBuf},
};

use wirebay_library::Digest;

use super::{Packages, WorkingCopy, absent_is_fine, is_folder, write};

/// The hard links with their inodes, for the session after a kill.
const HARD_LINKS: &str = "../hard-links.json";

pub(crate) struct Writes<'a> {
    copy: &'a WorkingCopy,
    /// Each real path that has a link, with the inode of a hard one.
    links: Vec<(&'a PathBuf, Option<u64>)>,
    /// The real folders in which a new entry is meant for the disk, each with the entries that the copy had.
    folders: Vec<(PathBuf, BTreeSet<PathBuf>)>,
    /// The fingerprint of each of the copy's packages.
    packages: Vec<Digest>,
}

impl WorkingCopy {
    /// `is_own_real` is for a program that otherwise runs in its own folder.
    pub(crate) fn begin_writes(&self, is_own_real: bool) -> io::Result<Writes<'_>> {
        let around = self.origin.parent().unwrap_or(&self.origin);
        // Each fetch replaces the checkout of a git library.
        let is_lasting = |real: &Path| !real.starts_with(&self.private);
        let inode = |real: &Path| {
            let is_ours = (real.starts_with(&self.workspace) || real.starts_with(around)) && is_lasting(real);
            real.symlink_metadata().ok().filter(|it| it.is_file() && is_ours).map(|it| it.ino())
        };
        let mut links: Vec<_> = self.linked.iter().map(|real| (real, inode(real))).collect();
        write(&self.top.join(HARD_LINKS), &serde_json::to_vec(&links)?, 0o600)?;
        for (real, inode) in links.iter_mut().filter(|(_, inode)| inode.is_some()) {
            let place = self.place(real);
            absent_is_fine(fs::remove_file(&place))?;
            // The file may be on another file system, or be someone else's.
            if fs::hard_link(&real, &place).is_err() {
                *inode = None;
                symlink(&real, &place)?;
            }
        }
        let above = self.origin.ancestors().skip(1).filter(|it| self.is_near(it) && !self.modules.contains(*it));
        let own = self.recorded.iter().flat_map(|file| file.ancestors().skip(1));
        let own = own.filter(|folder| is_own_real && folder.starts_with(&self.origin));
        let folders = BTreeSet::from_iter(above.chain(own).filter(|it| is_lasting(it)))
            .into_iter()
            .map(|it| (it.to_owned(), self.entries(it)));
        let packages = self.packages.iter().map(Packages::fingerprint).collect();
        Ok(Writes { copy: self, links, folders: folders.collect(), packages })
    }

    pub(super) fn remove_hard_links(&self) -> io::Result<()> {
        let list = fs::read(self.top.join(HARD_LINKS)).unwrap_or_default();
        for (real, inode) in serde_json::from_slice::<Vec<(PathBuf, Option<u64>)>>(&list).unwrap_or_default() {
            if self.place(&real).symlink_metadata().is_ok_and(|it| Some(it.ino()) == inode) {
                fs::remove_file(self.place(&real))?;
            }
        }
        absent_is_fine(fs::remove_file(self.top.join(HARD_LINKS)))
    }

    /// What the copy has in a folder, by real paths.
    fn entries(&self, folder: &Path) -> BTreeSet<PathBuf> {
        fs::read_dir(self.place(folder)).into_iter().flatten().flatten().map(|it| folder.join(it.file_name())).collect()
    }

    /// Whether the program has left a file of its own in the copy.
    pub(crate) fn has_written(&self) -> bool {
        let mut pending = vec![PathBuf::from("/")];
        while let Some(real) = pending.pop() {
            match self.place(&real).symlink_metadata() {
                _ if self.is_packages(&real) => {}
                Ok(it) if it.is_dir() && !real.ends_with("__pycache__") => pending.extend(self.entries(&real)),
                Ok(it) if it.is_file() && !self.recorded.contains(&real) && self.shows(&real) => return true,
                _ => {}
            }
        }
        false
    }
}

impl Writes<'_> {
    pub(crate) fn finish(self) -> Result<(), String> {
        let copy = self.copy;
        let is_lost = |(real, inode): &&(&PathBuf, Option<u64>)| {
            inode.is_none() && fs::read_link(copy.place(real)).ok().as_ref() != Some(real)
        };
        // The link may have gone anywhere, and its target may be all that there is of the data.
        let lost = self.links.iter().find(is_lost).map(|(real, _)| {
            format!(
                "it has moved, removed or replaced `{}`, which its working copy only links to. The real one is as it \
                 was; give the program a path that starts at `self.workspace`",
                real.display()
            )
        });
        let carried = if lost.is_none() { self.carry_over() } else { Ok(()) };
        let kept = self
            .links
            .iter()
            .filter(|(real, inode)| copy.place(real).symlink_metadata().is_ok_and(|it| Some(it.ino()) == *inode));
        let kept: Vec<_> = kept.map(|(real, _)| real).collect();
        let relinked =
            copy.remove_hard_links().and_then(|()| kept.iter().try_for_each(|it| symlink(it, copy.place(it))));
        carried.and(relinked).map_err(|cause| format!("cannot carry its changes over to the real files: {cause}"))?;
        lost.map_or(Ok(()), Err)
    }

    /// New entries go first, since one may be the new name of a file that is removed.
    fn carry_over(&self) -> io::Result<()> {
        let copy = self.copy;
        let bring = |real: &Path| {
            fs::create_dir_all(real.parent().unwrap_or(real))?;
            let named = |cause: io::Error| io::Error::new(cause.kind(), format!("{}: {cause}", real.display()));
            fs::rename(copy.place(real), real).map_err(named)?;
            symlink(real, copy.place(real))
        };
        for (folder, before) in &self.folders {
            copy.entries(folder).difference(before).filter(|real| copy.shows(real)).try_for_each(|it| bring(it))?;
        }
        for (real, inode) in self.links.iter().filter_map(|(real, inode)| Some((real, (*inode)?))) {
            let place = copy.place(real);
            match place.symlink_metadata() {
                Ok(there) if there.ino() != inode => bring(real)?,
                // With its folder gone too, it is the copy that someone has cleared away.
                Err(_) if place.parent().is_some_and(is_folder) => absent_is_fine(fs::remove_file(real))?,
                _ => {}
            }
        }
        let mut changed = copy.packages.iter().zip(&self.packages).filter(|(it, before)| it.fingerprint() != **before);
        changed.try_for_each(|(packages, _)| packages.carry_over())
    }
}
