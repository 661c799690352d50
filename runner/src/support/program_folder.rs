//! Where an instance's program runs: in its own folder, or in a working copy.

use std::{
    fs::{self, File, TryLockError},
    io,
    os::unix::fs::{DirBuilderExt, PermissionsExt},
    path::PathBuf,
    time::Duration,
};

use tempfile::TempDir;
use wirebay_library::Sources;

use super::working_copy::WorkingCopy;
use crate::{Environment, ProviderError};

#[derive(Clone, Copy)]
pub(crate) enum Placement<'a> {
    InPlace,
    /// With [`crate::JobOptions::left_out`].
    Copy(&'a [String]),
}

pub(crate) struct Folder {
    path: PathBuf,
    pub dir: PathBuf,
    pub scratch: PathBuf,
    copy: Option<WorkingCopy>,
    _lock: File,
    _temporary: Option<TempDir>,
}

impl Folder {
    /// Waits until nobody else uses the folder, and brings its copy in line. One with no name goes when it is dropped.
    pub(crate) async fn open(
        environment: &Environment,
        name: Option<&str>,
        sources: &Sources,
        placement: Placement<'_>,
    ) -> io::Result<Folder> {
        let (path, temporary) = match name {
            Some(name) => (environment.private.join("programs").join(name), None),
            None => {
                let private = fs::Permissions::from_mode(0o700);
                let temporary = tempfile::Builder::new().prefix("wirebay-plan-").permissions(private).tempdir()?;
                (temporary.path().to_owned(), Some(temporary))
            }
        };
        let scratch = path.join("tool");
        fs::DirBuilder::new().recursive(true).mode(0o700).create(&scratch)?;
        let lock = lock(File::create(path.join("lock"))?).await?;
        let dir = origin(environment, sources);
        let folder = Folder { dir, path, scratch, copy: None, _lock: lock, _temporary: temporary };
        let Placement::Copy(left_out) = placement else { return Ok(folder) };
        let (environment, sources, left_out) = (environment.clone(), sources.clone(), left_out.to_vec());
        let fill = move || {
            let copy = WorkingCopy::fill(&folder.path, &environment, &sources, &left_out)?;
            Ok(Folder { dir: copy.dir.clone(), copy: Some(copy), ..folder })
        };
        tokio::task::spawn_blocking(fill).await?
    }

    /// Makes [`Folder::require_complete`] fail after a walk that has gone past the copy's links.
    pub(crate) fn notice_walks(mut self) -> io::Result<Folder> {
        self.copy.as_mut().map(WorkingCopy::notice_walks).transpose()?;
        Ok(self)
    }

    /// What goes first on the program's `PATH`.
    pub(crate) fn wrappers(&self) -> Option<PathBuf> {
        self.copy.as_ref().map(WorkingCopy::wrappers)
    }

    /// Fails if the program has reached for something that exists, and that its copy lacks.
    pub(crate) fn require_complete(&self) -> Result<(), String> {
        let Some(copy) = &self.copy else { return Ok(()) };
        let missed = copy.missed();
        if !missed.is_empty() {
            return Err(format!(
                "it reads `{}`, which is not among the files that it has here; list that under `include`",
                missed.join("`, `")
            ));
        }
        copy.require_no_refusal().and_then(|()| copy.require_no_skip())
    }

    pub(crate) fn skipped_exclusions(&self) -> Option<String> {
        self.copy.as_ref()?.skipped_exclusions()
    }

    /// Runs an apply. `is_own_real` is for a program that otherwise runs in its own folder.
    pub(crate) async fn writing<T>(
        &self,
        is_own_real: bool,
        apply: impl Future<Output = Result<T, ProviderError>>,
    ) -> Result<T, ProviderError> {
        let writes = self.copy.as_ref().map(|copy| copy.begin_writes(is_own_real)).transpose();
        let writes = writes.map_err(|cause| format!("cannot link the files around the program: {cause}"))?;
        let applied = apply.await;
        let finished = writes.map_or(Ok(()), |writes| writes.finish());
        applied.and_then(|outputs| Ok(finished.map(|()| outputs)?))
    }

    /// Returns the program's folder in the copy if that stays, since the program has left files in it.
    pub(crate) fn remove(self) -> Option<PathBuf> {
        if self.copy.as_ref().is_some_and(WorkingCopy::has_written) {
            return Some(self.dir);
        }
        // It holds nothing that is recorded, so what cannot be removed does no harm.
        fs::remove_dir_all(&self.path).ok();
        None
    }
}

/// Waits for the file's lock, which lasts while it is open.
pub(crate) async fn lock(file: File) -> io::Result<File> {
    while let Err(error) = file.try_lock() {
        let TryLockError::WouldBlock = error else { return Err(error.into()) };
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    Ok(file)
}

/// The folder that a program was read from.
pub(crate) fn origin(environment: &Environment, sources: &Sources) -> PathBuf {
    environment.workspace.join(&sources.root).join(&sources.dir).components().collect()
}
