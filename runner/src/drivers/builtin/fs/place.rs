//! A path on disk, and the blocking work that files and directories have in common.

use std::{
    cell::Cell,
    fs::{self, Metadata},
    io::{self, ErrorKind},
    path::{Component, Path, PathBuf},
};

use rustix::fs::XattrFlags;
use wirebay_library::{Map, Value};

use crate::{
    Context, Log, Owner, ProviderError,
    drivers::common::{
        home,
        settings::{Reading, Settings, failed},
        unstarted::not_started,
    },
    support::open_files::{self, Use},
};

const MARK: &str = "user.wirebay.mark";

/// Folds `.`, `..` and doubled slashes, without looking at the disk.
fn normalised(path: &Path) -> PathBuf {
    let mut folded = PathBuf::new();
    for component in path.components() {
        match (component, folded.components().next_back()) {
            (Component::CurDir, _) | (Component::ParentDir, Some(Component::RootDir)) => {}
            (Component::ParentDir, Some(Component::Normal(_))) => drop(folded.pop()),
            _ => folded.push(component),
        }
    }
    if folded.as_os_str().is_empty() { ".".into() } else { folded }
}

pub(super) fn path(cx: &Context<'_>, value: &Value) -> Reading {
    let text = value.as_text().filter(|text| !text.is_empty() && !text.contains('\0')).ok_or("a path")?;
    let path = normalised(Path::new(&home::expanded(cx, &text)?)).to_string_lossy().into_owned();
    // Without its `./`, whoever is handed this path would take it for the home folder.
    Ok(if path.starts_with('~') { format!("./{path}") } else { path }.into())
}

pub(super) fn locate(cx: &Context<'_>, path: &str) -> PathBuf {
    let path = cx.environment.workspace.join(path);
    normalised(&std::path::absolute(&path).unwrap_or(path))
}

pub(super) fn identity(cx: &Context<'_>, settings: &Map) -> Option<String> {
    let path = locate(cx, settings.text("path")?);
    Some(format!("the path {}", normalised(path.strip_prefix(locate(cx, ".")).unwrap_or(&path)).display()))
}

#[derive(Clone, Copy)]
pub(super) enum Kind {
    File,
    Directory,
}

pub(super) struct Place {
    pub(super) path: PathBuf,
    shown: String,
    mark: String,
    log: Log,
    /// Whether the disk may have been changed. Each change comes with a new folder, a mark or a sync, which set this.
    touched: Cell<bool>,
}

/// Runs `work` off the async threads. A failure reads "cannot {action} {path}: {cause}".
pub(super) async fn at<T: Send + 'static>(
    cx: &Context<'_>,
    settings: &Map,
    action: &str,
    work: impl FnOnce(&Place) -> io::Result<T> + Send + 'static,
) -> Result<T, ProviderError> {
    let (path, shown) = (locate(cx, settings.need_text("path")?), settings.shown("path"));
    let place = Place { path, shown, mark: cx.mark.to_owned(), log: cx.log.clone(), touched: Cell::new(false) };
    let _files = open_files::reserve(Use::Single).await;
    let done = tokio::task::spawn_blocking(move || work(&place)).await.unwrap_or_else(|error| Err(error.into()));
    done.map_err(|cause| failure(settings, action, cause))
}

/// As [`at`], for a write. One that fails before it has changed anything has not started.
pub(super) async fn change(
    cx: &Context<'_>,
    settings: &Map,
    action: &str,
    work: impl FnOnce(&Place) -> io::Result<()> + Send + 'static,
) -> Result<(), ProviderError> {
    let refusal = at(cx, settings, action, |place| match work(place) {
        Err(cause) if !place.touched.get() => Ok(Some(cause)),
        done => done.map(|()| None),
    });
    refusal.await?.map_or(Ok(()), |cause| Err(not_started(failure(settings, action, cause))))
}

fn failure(settings: &Map, action: &str, cause: io::Error) -> ProviderError {
    failed(format!("cannot {action} {}: {cause}", settings.shown("path")))
}

/// `None` where the system says that nothing is at the path.
pub(super) fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        result => result.map(Some),
    }
}

fn sync(folder: &Path) -> io::Result<()> {
    match fs::File::open(folder).and_then(|folder| folder.sync_all()) {
        // A folder may be writable without being readable, and not every file system syncs folders.
        Err(error) if matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::InvalidInput) => Ok(()),
        result => result,
    }
}

impl Place {
    /// What is there, which must be of this kind. Links are not followed: what they lead to is not ours.
    pub(super) fn look(&self, kind: Kind) -> io::Result<Option<Metadata>> {
        let Some(metadata) = if_present(fs::symlink_metadata(&self.path))? else { return Ok(None) };
        let found = match kind {
            Kind::File if metadata.is_file() => return Ok(Some(metadata)),
            Kind::Directory if metadata.is_dir() => return Ok(Some(metadata)),
            _ if metadata.is_dir() => "a directory",
            _ if metadata.is_file() => "a file",
            _ if metadata.is_symlink() => "a symbolic link",
            _ => "a device, pipe or socket",
        };
        Err(io::Error::other(format!("{found} is in its place; move that away, or choose another path")))
    }

    pub(super) fn owner(&self) -> Owner {
        let mut mark = vec![0; self.mark.len()];
        match rustix::fs::lgetxattr(&self.path, MARK, &mut mark[..]) {
            Ok(length) if mark.get(..length) == Some(self.mark.as_bytes()) => Owner::Us,
            Ok(_) | Err(rustix::io::Errno::RANGE) => Owner::Another,
            Err(rustix::io::Errno::NODATA) => Owner::Bare,
            Err(_) => Owner::Unmarked,
        }
    }

    /// Not every file system takes extended attributes, so this may do nothing.
    pub(super) fn put_mark(&self, path: &Path) {
        self.touched.set(true);
        rustix::fs::lsetxattr(path, MARK, self.mark.as_bytes(), XattrFlags::empty()).ok();
    }

    /// Whether there is something of ours to delete.
    pub(super) fn holds_ours(&self, kind: Kind) -> io::Result<bool> {
        let present = self.look(kind)?.is_some();
        let foreign = present && self.owner() == Owner::Another;
        if foreign {
            self.log.line(&format!("{} now bears another resource's mark, and is left standing", self.shown));
        }
        Ok(present && !foreign)
    }

    pub(super) fn make_parents(&self) -> io::Result<()> {
        let missing: Vec<_> = self.path.ancestors().skip(1).take_while(|folder| !folder.is_dir()).collect();
        for folder in missing.into_iter().rev() {
            match fs::create_dir(folder) {
                Err(_) if folder.is_dir() => {}
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                    return Err(io::Error::other("a file is in the place of one of its folders"));
                }
                result => result?,
            }
            self.touched.set(true);
            folder.parent().map_or(Ok(()), sync)?;
        }
        Ok(())
    }

    /// Makes a change to the folder's entries durable.
    pub(super) fn sync_parent(&self) -> io::Result<()> {
        self.touched.set(true);
        self.path.parent().map_or(Ok(()), sync)
    }
}
