//! Installed packages are packed and copied with the code beside them, by tools that skip a link to a folder. So while the
//! copy is open, each folder of them is a tree of hard links. In between, that tree waits outside the copy, so that only
//! its changes cost time.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    fs, io,
    os::unix::fs::{DirEntryExt, symlink},
    path::{Path, PathBuf},
};

use wirebay_library::{Digest, Hasher, Sources, joined};

use super::{WorkingCopy, absent_is_fine, is_folder};

pub(super) struct Packages {
    pub real: PathBuf,
    place: PathBuf,
    stored: PathBuf,
}

impl WorkingCopy {
    pub(super) fn find_packages(&self, sources: &Sources) -> Vec<Packages> {
        let real = sources.packages.iter().map(|path| joined(&joined(&self.workspace, &sources.root), path));
        let packages = real.filter(|it| is_folder(it)).map(|real| {
            let name = Digest::of(real.strip_prefix(&self.workspace).unwrap_or(&real).as_os_str().as_encoded_bytes());
            Packages { place: self.place(&real), stored: self.top.with_file_name("packages").join(name.as_str()), real }
        });
        packages.collect()
    }
}

impl Packages {
    pub(super) fn open(&self) -> io::Result<()> {
        // The file may be on another file system, or be someone else's.
        synchronize(&self.real, &self.stored, &|from, to| symlink(from, to))?;
        absent_is_fine(fs::remove_file(&self.place))?;
        fs::create_dir_all(self.place.parent().unwrap_or(&self.place))?;
        fs::rename(&self.stored, &self.place)
    }

    /// Leaves a link, since an output may name a path among the packages.
    pub(super) fn close(&self) -> io::Result<()> {
        if !is_folder(&self.place) {
            return Ok(());
        }
        absent_is_fine(fs::remove_dir_all(&self.stored))?;
        fs::create_dir_all(self.stored.parent().unwrap_or(&self.stored))?;
        fs::rename(&self.place, &self.stored)?;
        symlink(&self.real, &self.place)
    }

    /// It changes when the program adds, removes or replaces a file.
    pub(super) fn fingerprint(&self) -> Digest {
        let (mut hasher, mut pending) = (Hasher::default(), vec![self.place.clone()]);
        while let Some(folder) = pending.pop() {
            for (name, entry) in entries(&folder) {
                hasher.bytes(name.as_encoded_bytes()).bytes(entry.inode.to_le_bytes());
                pending.extend(entry.is_folder.then(|| folder.join(name)));
            }
        }
        hasher.finish()
    }

    /// Makes the real packages what the program has made of the copy's, as by `npm ci`.
    pub(super) fn carry_over(&self) -> io::Result<()> {
        let copy = |from: &Path, to: &Path| match fs::read_link(from) {
            Ok(target) => symlink(target, to),
            Err(_) => fs::copy(from, to).map(drop),
        };
        if is_folder(&self.place) { synchronize(&self.place, &self.real, &copy) } else { Ok(()) }
    }
}

struct Entry {
    is_folder: bool,
    inode: u64,
}

fn entries(folder: &Path) -> BTreeMap<OsString, Entry> {
    let entry = |it: fs::DirEntry| {
        (it.file_name(), Entry { is_folder: it.file_type().is_ok_and(|kind| kind.is_dir()), inode: it.ino() })
    };
    fs::read_dir(folder).into_iter().flatten().flatten().map(entry).collect()
}

/// Gives `to` the entries of `from`. `fallback` stands in where a hard link cannot be made.
fn synchronize(from: &Path, to: &Path, fallback: &dyn Fn(&Path, &Path) -> io::Result<()>) -> io::Result<()> {
    fs::create_dir_all(to)?;
    let (wanted, mut present) = (entries(from), entries(to));
    let leads = |link: &Path, target: &Path| fs::read_link(link).is_ok_and(|it| it == target);
    let remove =
        |path: &Path, entry: &Entry| if entry.is_folder { fs::remove_dir_all(path) } else { fs::remove_file(path) };
    for (name, entry) in wanted {
        let (from, to) = (from.join(&name), to.join(&name));
        match present.remove(&name) {
            Some(there) if entry.is_folder && there.is_folder => {}
            Some(there) if entry.inode == there.inode || leads(&to, &from) || leads(&from, &to) => continue,
            Some(there) => remove(&to, &there)?,
            None => {}
        }
        if entry.is_folder {
            synchronize(&from, &to, fallback)?;
        } else {
            fs::hard_link(&from, &to).or_else(|_| fallback(&from, &to))?;
        }
    }
    present.iter().try_for_each(|(name, entry)| remove(&to.join(name), entry))
}
