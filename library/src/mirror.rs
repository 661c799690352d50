//! A library as it would be with other files, which lie in a temporary folder.
//!
//! The folder holds each file under the absolute path that it would have. So programs and attached files get the roots,
//! and definitions the ids, that they will have once those files are in place.

use std::{
    collections::{BTreeSet, HashSet},
    fs::{self, Permissions},
    io::{self, ErrorKind},
    os::unix::fs::{PermissionsExt, symlink},
    path::{Path, PathBuf},
    sync::Arc,
};

use crate::{
    Library, NamedPath, Sources,
    program::{joined, settled},
};

/// A folder that stands for `/`.
#[derive(Clone, Debug)]
pub struct Mirror {
    root: PathBuf,
}

impl Mirror {
    /// `root` must exist.
    pub fn new(root: &Path) -> Mirror {
        Mirror { root: settled(root) }
    }

    /// Inside the mirror, whatever `path` is.
    fn at(&self, path: &Path) -> PathBuf {
        self.root.join(joined("/".as_ref(), path).components().skip(1).collect::<PathBuf>())
    }

    /// Puts a file in the place of the absolute `path`.
    pub fn write(&self, path: &Path, content: &[u8], executable: bool) -> io::Result<()> {
        self.copy_links(path)?;
        let target = self.at(&settled(path));
        fs::create_dir_all(target.parent().unwrap_or(&self.root))?;
        fs::write(&target, content)?;
        fs::set_permissions(&target, Permissions::from_mode(if executable { 0o700 } else { 0o600 }))
    }

    /// Repeats the symbolic links on the way to `path`. Each leads to a place inside the mirror.
    pub fn copy_links(&self, path: &Path) -> io::Result<()> {
        for link in path.ancestors().filter(|it| it.is_symlink() && it.exists()) {
            let Some((folder, name)) = link.parent().zip(link.file_name()) else { continue };
            let folder = self.at(&settled(folder));
            fs::create_dir_all(&folder)?;
            match symlink(self.at(&settled(link)), folder.join(name)) {
                Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }

    /// Copies the files that the library was loaded from, but for those in `except`, whose paths have no link in them.
    pub fn copy_modules(&self, library: &Library, except: &HashSet<PathBuf>) -> io::Result<()> {
        for path in library.sources.iter().filter(|path| path.is_file() && !except.contains(&settled(path))) {
            self.write(path, &fs::read(path)?, is_executable(path))?;
        }
        for listing in &library.listings {
            self.copy_links(listing.program_folder())?;
            // A program's id has the places of its installed packages, and not their files.
            listing.packages().try_for_each(|folder| self.write(&folder.join("pyvenv.cfg"), b"", false))?;
        }
        Ok(())
    }
}

pub(crate) fn is_executable(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|metadata| metadata.permissions().mode() & 0o100 != 0)
}

/// What the modules in a mirror may read: the mirror, and what the real library reads.
#[derive(Debug)]
pub(crate) struct Confinement {
    mirror: Mirror,
    known: HashSet<PathBuf>,
}

impl Confinement {
    pub(crate) fn check(&self, path: &Path) -> io::Result<()> {
        match self.known.contains(path) || settled(path).starts_with(&self.mirror.root) {
            true => Ok(()),
            false => Err(io::Error::other("it is not among the checkout's files")),
        }
    }

    /// Takes the mirror's own path off a root that lies outside the workspace.
    pub(crate) fn restore_root(&self, sources: &mut Sources) {
        if let Ok(rest) = Path::new(&sources.root).strip_prefix(&self.mirror.root) {
            sources.root = Path::new("/").join(rest).display().to_string();
        }
    }
}

/// The paths that args name, and that are read from a mirror.
#[derive(Debug)]
pub(crate) struct MirroredPaths {
    workspace: PathBuf,
    named: BTreeSet<NamedPath>,
}

impl Library {
    /// The canonical path of the workspace.
    pub fn workspace(&self) -> &Path {
        &self.workspace
    }

    /// The folders that were searched for the workspace's modules.
    pub fn folders(&self) -> &[PathBuf] {
        &self.folders
    }

    /// This library with the modules in `mirror` in place of the workspace's.
    pub fn with_modules_in(&self, mirror: &Mirror) -> Library {
        let known = self.sources.iter().chain(self.listings.iter().map(|listing| &listing.path)).cloned().collect();
        let confinement = Arc::new(Confinement { mirror: mirror.clone(), known });
        let folders: Vec<_> = self.folders.iter().map(|folder| mirror.at(folder)).collect();
        let mut library = self.reload(&mirror.at(&self.workspace), &folders, confinement);
        let (home, variables, private) = (self.home.clone(), self.variables.clone(), self.private.clone());
        (library.home, library.variables, library.private) = (home, variables, private);
        library.workspace.clone_from(&self.workspace);
        library
    }

    /// From now on, an arg that has one of these paths gets the files in `mirror`.
    pub fn read_named_in(&mut self, mirror: &Mirror, named: BTreeSet<NamedPath>) {
        self.mirrored = Some(Arc::new(MirroredPaths { workspace: mirror.at(&self.workspace), named }));
    }

    /// The folder that an arg's path starts at.
    pub(crate) fn start_of(&self, named: &NamedPath) -> &Path {
        self.mirrored.as_ref().filter(|it| it.named.contains(named)).map_or(&self.workspace, |it| &it.workspace)
    }
}
