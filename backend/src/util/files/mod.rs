//! Writing, stamping and locking files that editors and other processes use too. Everything here blocks.

mod lock;
mod stamp;

use std::{
    fs::{self, File, Permissions},
    io::{self, ErrorKind, Write},
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
};

pub(crate) use self::{lock::FolderLock, stamp::Stamp};
use crate::{Error, ErrorCode};

/// The permissions of a file that is written.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Mode {
    /// The file keeps its permissions. A new file gets what the umask allows.
    Keep,
    Exactly(u32),
}

/// Replaces a file durably and all at once. Makes missing folders, and writes through a symbolic link.
pub(crate) fn write_atomic(path: &Path, bytes: &[u8], mode: Mode) -> io::Result<()> {
    write_atomic_if(path, bytes, mode, || Ok(true)).map(drop)
}

/// Like [`write_atomic`], but asks `may_replace` just before the rename, and returns its answer.
pub(crate) fn write_atomic_if(
    path: &Path,
    bytes: &[u8],
    mode: Mode,
    may_replace: impl FnOnce() -> io::Result<bool>,
) -> io::Result<bool> {
    let path = follow_links(path)?;
    let draft = draft(&path, bytes, mode)?;
    if !may_replace()? {
        return Ok(false);
    }
    draft.persist(&path).map_err(|failure| failure.error)?;
    sync_folder(parent(&path)).map(|()| true)
}

/// Like [`write_atomic`], for a file that must be new. False if there is one already, which is left as it is.
pub(crate) fn create_atomic(path: &Path, bytes: &[u8], mode: Mode) -> io::Result<bool> {
    let path = follow_links(path)?;
    let created = match draft(&path, bytes, mode)?.persist_noclobber(&path) {
        Ok(_) => true,
        Err(failure) if failure.error.kind() == ErrorKind::AlreadyExists => false,
        Err(failure) => return Err(failure.error),
    };
    sync_folder(parent(&path)).map(|()| created)
}

fn draft(path: &Path, bytes: &[u8], mode: Mode) -> io::Result<tempfile::NamedTempFile> {
    let folder = parent(path);
    make_folder(folder)?;
    let old = optional(fs::metadata(path))?;
    let mode = match mode {
        Mode::Exactly(mode) => Some(mode),
        Mode::Keep => old.as_ref().map(|old| old.mode() & 0o7777),
    };
    let mut draft = tempfile::Builder::new()
        .prefix(".wirebay-")
        .suffix(".tmp")
        .permissions(Permissions::from_mode(mode.unwrap_or(0o666)))
        .tempfile_in(folder)
        .map_err(|error| io::Error::from(error.kind()))?;
    if let Some(old) = &old {
        // Under sudo this keeps the file its owner's. Anyone else may not give a file away, and need not.
        let _ = std::os::unix::fs::fchown(draft.as_file(), Some(old.uid()), Some(old.gid()));
    }
    if let Some(mode) = mode {
        draft.as_file().set_permissions(Permissions::from_mode(mode))?;
    }
    draft.as_file_mut().write_all(bytes)?;
    draft.as_file().sync_all()?;
    Ok(draft)
}

/// Bytes that are not text. The message says what to do, and quotes nothing of the file, which may be secret.
#[derive(Debug, thiserror::Error)]
#[error("at line {line}, column {column}, {message}")]
pub(crate) struct NotText {
    pub(crate) line: u32,
    pub(crate) column: u32,
    pub(crate) message: String,
}

/// A file's text, as [`wirebay_library::decode`] reads it, with every line ending turned into LF.
pub(crate) fn decode_text(bytes: &[u8]) -> Result<String, NotText> {
    let (text, _) = wirebay_library::decode(bytes).map_err(|problem| {
        let place = problem.place.unwrap_or_default();
        NotText { line: place.line, column: place.column, message: problem.message }
    })?;
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// Like [`decode_text`], with an error that names the file at `path`.
pub(crate) fn decode_file(path: &Path, bytes: &[u8]) -> Result<String, Error> {
    decode_text(bytes).map_err(|cause| unavailable("read", path, cause))
}

/// Removes a file durably. One that is not there counts as removed.
pub(crate) fn remove(path: &Path) -> io::Result<()> {
    optional(fs::remove_file(path))?.map_or(Ok(()), |()| sync_folder(parent(path)))
}

/// Turns "there is no such file" into `None`.
pub(crate) fn optional<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// "cannot `verb` `path`: `cause`".
pub(crate) fn unavailable(verb: &str, path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorCode::Unavailable, format!("cannot {verb} {}: {cause}", path.display()))
}

/// Runs file work off the async threads. It runs to its end even if the future is dropped.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    match tokio::task::spawn_blocking(work).await {
        Ok(done) => done,
        // Only a runtime that shuts down cancels it, and that drops the caller too. An error would be logged at a clean exit.
        Err(cause) if cause.is_cancelled() => std::future::pending().await,
        Err(cause) => Err(Error::new(ErrorCode::Unavailable, format!("the work on a file was cut off: {cause}"))),
    }
}

/// Unlike `canonicalize`, this also follows a link to a file that does not exist yet.
pub(crate) fn follow_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..40 {
        match fs::read_link(&path) {
            Ok(target) => path = parent(&path).join(target),
            Err(_) => return Ok(path),
        }
    }
    Err(rustix::io::Errno::LOOP.into())
}

pub(crate) fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn make_folder(folder: &Path) -> io::Result<()> {
    if folder.is_dir() {
        return Ok(());
    }
    fs::create_dir_all(folder)?;
    sync_folder(parent(folder))
}

fn sync_folder(folder: &Path) -> io::Result<()> {
    match File::open(folder)?.sync_all() {
        // Some shared file systems cannot sync a folder.
        Err(error) if matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::Unsupported) => Ok(()),
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mode(path: &Path) -> u32 {
        fs::metadata(path).unwrap().mode() & 0o777
    }

    #[test]
    fn a_write_makes_folders_sets_or_keeps_the_mode_and_leaves_no_litter() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("a/b/file");
        write_atomic(&path, b"one", Mode::Exactly(0o660)).unwrap();
        assert_eq!(mode(&path), 0o660);
        write_atomic(&path, b"two", Mode::Keep).unwrap();
        assert_eq!((mode(&path), fs::read(&path).unwrap()), (0o660, b"two".to_vec()));
        assert_eq!(fs::read_dir(parent(&path)).unwrap().count(), 1);
    }

    #[test]
    fn a_write_goes_through_a_link_even_to_a_file_that_is_not_there_yet() {
        let dir = tempfile::tempdir().unwrap();
        let link = dir.path().join("link");
        std::os::unix::fs::symlink("real", &link).unwrap();
        for text in ["one", "two"] {
            write_atomic(&link, text.as_bytes(), Mode::Keep).unwrap();
            assert!(link.is_symlink());
            assert_eq!(fs::read_to_string(dir.path().join("real")).unwrap(), text);
        }
    }

    #[test]
    fn creating_leaves_a_file_that_is_there_as_it_is() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("file");
        assert!(create_atomic(&path, b"one", Mode::Keep).unwrap());
        assert!(!create_atomic(&path, b"two", Mode::Keep).unwrap());
        assert_eq!(fs::read(&path).unwrap(), b"one");
        assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 1);
    }

    #[test]
    fn a_loop_of_links_is_an_error() {
        let dir = tempfile::tempdir().unwrap();
        let link = dir.path().join("link");
        std::os::unix::fs::symlink("link", &link).unwrap();
        assert!(write_atomic(&link, b"", Mode::Keep).is_err());
    }

    #[test]
    fn file_work_that_a_shutdown_cancels_is_no_error() {
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let handle = runtime.handle().clone();
        drop(runtime);
        let _entered = handle.enter();
        assert!(futures::FutureExt::now_or_never(blocking(|| Ok(()))).is_none());
    }
}
