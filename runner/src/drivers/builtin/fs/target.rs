//! The path that an `fs` resource manages, and the blocking I/O that files and directories have in common.

use std::{
    cell::Cell,
    fs::{self, Metadata},
    io::{self, ErrorKind},
    path::{Path, PathBuf},
};

use rustix::fs::XattrFlags;
use wirebay_library::{Map, Value, joined};

use crate::{
    Context, Log, Owner, ProviderError,
    drivers::common::{
        home,
        settings::{Reading, Settings, failed},
        unstarted::not_started,
    },
    support::open_files::{self, Use},
};

const MARK_XATTR: &str = "user.wirebay.mark";

/// Folds `.`, `..` and doubled slashes, without looking at the disk.
fn normalised(path: &Path) -> PathBuf {
    let folded = joined(Path::new(""), path.strip_prefix(".").unwrap_or(path));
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

pub(super) struct Target {
    pub(super) path: PathBuf,
    shown: String,
    mark: String,
    log: Log,
    /// Whether the disk may have changed. Every change involves a new folder, a mark or a sync, each of which sets
    /// this.
    touched: Cell<bool>,
}

/// Runs `work` off the async threads. A failure reads "cannot {action} {path}: {cause}".
pub(super) async fn run_blocking<T: Send + 'static>(
    cx: &Context<'_>,
    settings: &Map,
    action: &str,
    work: impl FnOnce(&Target) -> io::Result<T> + Send + 'static,
) -> Result<T, ProviderError> {
    let (path, shown) = (locate(cx, settings.need_text("path")?), settings.shown("path"));
    let target = Target { path, shown, mark: cx.mark.to_owned(), log: cx.log.clone(), touched: Cell::new(false) };
    let _files = open_files::reserve(Use::Single).await;
    let done = tokio::task::spawn_blocking(move || work(&target)).await.unwrap_or_else(|error| Err(error.into()));
    done.map_err(|cause| failure(settings, action, cause))
}

/// As [`run_blocking`], but a failure before any change to the disk is reported as not started.
pub(super) async fn run_write(
    cx: &Context<'_>,
    settings: &Map,
    action: &str,
    work: impl FnOnce(&Target) -> io::Result<()> + Send + 'static,
) -> Result<(), ProviderError> {
    let refusal = run_blocking(cx, settings, action, |target| match work(target) {
        Err(cause) if !target.touched.get() => Ok(Some(cause)),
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

impl Target {
    /// The path's metadata, or an error if another kind of thing is there. A symlink is not followed: its target is not
    /// ours.
    pub(super) fn stat(&self, kind: Kind) -> io::Result<Option<Metadata>> {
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
        match rustix::fs::lgetxattr(&self.path, MARK_XATTR, &mut mark[..]) {
            Ok(length) if mark.get(..length) == Some(self.mark.as_bytes()) => Owner::Us,
            Ok(_) | Err(rustix::io::Errno::RANGE) => Owner::Another,
            Err(rustix::io::Errno::NODATA) => Owner::Bare,
            Err(_) => Owner::Unmarked,
        }
    }

    /// Best effort, since not every file system supports extended attributes.
    pub(super) fn set_mark(&self, path: &Path) {
        self.touched.set(true);
        rustix::fs::lsetxattr(path, MARK_XATTR, self.mark.as_bytes(), XattrFlags::empty()).ok();
    }

    /// Whether the path exists and does not bear another resource's mark.
    pub(super) fn is_ours_to_delete(&self, kind: Kind) -> io::Result<bool> {
        let present = self.stat(kind)?.is_some();
        let has_other_owner = present && self.owner() == Owner::Another;
        if has_other_owner {
            self.log.line(&format!("{} now bears another resource's mark, and is left standing", self.shown));
        }
        Ok(present && !has_other_owner)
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
