//! The standard modules, and those of one commit of a git repository.

mod pin;
mod repository;
mod source;
#[cfg(test)]
mod tests;

use std::{
    fs,
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use async_trait::async_trait;
use futures::{StreamExt, stream::BoxStream};
use tokio::sync::Mutex;
use wirebay_library::{Blueprint, Graph, Library};

use self::{pin::Pins, repository::Repository, source::Source};
use super::{local_library::LocalLibrary, postgres::Database};
use crate::{
    Error, ErrorCode, Settings,
    model::{FetchedLibrary, LibraryPin},
    ports::library::LibraryBackend,
    settings::Git,
    util::{
        files::{self, FolderLock, Mode},
        state_folder::make_private,
    },
};

/// How long a failure of git is cached. Without that, each later load might wait for the whole timeout.
const RETRY_AFTER: Duration = Duration::from_secs(2);

pub(crate) struct GitLibrary {
    repository: Repository,
    pins: Pins,
    state_folder: PathBuf,
    /// Holds `repository/`, the checkout in `files/`, and in `commit` which one that is. The checkout's path is the same
    /// for every commit, or each new pin would count as a move of every program.
    folder: PathBuf,
    /// Reads the checkout.
    local: LocalLibrary,
    /// Held while the checkout is read or replaced.
    last_failure: Mutex<Option<(Instant, Error)>>,
}

impl GitLibrary {
    /// Touches no file. `local` makes the library of some folders.
    pub(crate) fn new(
        settings: &Settings,
        git: &Git,
        database: Option<Arc<Database>>,
        local: impl FnOnce(Vec<PathBuf>) -> LocalLibrary,
    ) -> Result<GitLibrary, Error> {
        let (folder, lock_file) = (settings.state_path.join("library"), settings.workspace.join("library.lock"));
        Ok(GitLibrary {
            repository: Repository::new(Source::new(git)?, folder.join("repository"), &settings.environment),
            pins: match database {
                Some(database) => Pins::Database { database, seed: lock_file },
                None => Pins::File(lock_file),
            },
            state_folder: settings.state_path.clone(),
            local: local(vec![folder.join("files")]),
            folder,
            last_failure: Mutex::default(),
        })
    }

    /// Keeps other processes from the checkout, and tells which commit it holds.
    async fn lock_checkout(&self) -> Result<(FolderLock, Option<String>), Error> {
        let (state_folder, folder) = (self.state_folder.clone(), self.folder.clone());
        files::blocking(move || {
            make_private(&state_folder)?;
            let lock = FolderLock::acquire(&folder).map_err(|error| files::unavailable("lock", &folder, error))?;
            Ok((lock, fs::read_to_string(folder.join("commit")).ok().filter(|_| folder.join("files").is_dir())))
        })
        .await
    }

    /// The lock is moved into each blocking task, since those outlive a caller that gives up.
    async fn check_out(&self, commit: &str, lock: FolderLock) -> Result<FolderLock, Error> {
        let scratch = self.folder.join("scratch");
        let (folder, draft) = (scratch.clone(), scratch.join("new"));
        let lock = files::blocking(move || {
            let cleared = files::optional(fs::remove_dir_all(&folder));
            let made = cleared.and_then(|_| fs::create_dir_all(folder.join("new")));
            made.map(|()| lock).map_err(|error| files::unavailable("write", &folder, error))
        });
        let lock = lock.await?;
        self.repository.export(commit, &draft).await?;
        let (folder, commit) = (self.folder.clone(), commit.to_owned());
        files::blocking(move || {
            let (label, checkout) = (folder.join("commit"), folder.join("files"));
            let replace = || {
                files::remove(&label)?;
                files::optional(fs::rename(&checkout, scratch.join("old")))?;
                fs::rename(draft, &checkout)?;
                files::write_atomic(&label, commit.as_bytes(), Mode::Keep)?;
                fs::remove_dir_all(&scratch)
            };
            replace().map(|()| lock).map_err(|error| files::unavailable("write", &checkout, error))
        })
        .await
    }

    /// Brings the checkout to the pin, which the first use makes, and reads it.
    async fn read(&self) -> Result<(String, Arc<Library>), Error> {
        let source = &self.repository.source;
        let mut last_failure = self.last_failure.lock().await;
        loop {
            let (mut lock, present) = self.lock_checkout().await?;
            let pinned = self.pins.get(source).await?;
            if let Some(commit) = present.filter(|present| Some(present) == pinned.as_ref()) {
                return Ok((commit, self.local.load().await?));
            }
            if let Some((_, error)) = last_failure.as_ref().filter(|(when, _)| when.elapsed() < RETRY_AFTER) {
                return Err(error.clone());
            }
            let mut remember = |error: &Error| *last_failure = Some((Instant::now(), error.clone()));
            let commit = match &pinned {
                Some(commit) => commit.clone(),
                None => self.repository.resolve().await.inspect_err(&mut remember)?,
            };
            lock = self.check_out(&commit, lock).await.inspect_err(&mut remember)?;
            if pinned.is_none() {
                // If another server was first, the next round follows its pin.
                self.pins.replace(None, source.at(&commit)).await?;
            }
            drop(lock);
        }
    }
}

#[async_trait]
impl LibraryBackend for GitLibrary {
    async fn load(&self) -> Result<Arc<Library>, Error> {
        self.read().await.map(|(_, library)| library)
    }

    fn watch(&self) -> BoxStream<'static, ()> {
        futures::stream::select(self.pins.watch(), self.local.watch()).boxed()
    }

    async fn pin(&self) -> Result<LibraryPin, Error> {
        let source = &self.repository.source;
        match self.pins.get(source).await? {
            Some(commit) => Ok(source.at(&commit)),
            None => self.read().await.map(|(commit, _)| source.at(&commit)),
        }
    }

    async fn fetch(&self) -> Result<FetchedLibrary, Error> {
        let source = &self.repository.source;
        let state_folder = self.state_folder.clone();
        files::blocking(move || make_private(&state_folder)).await?;
        // A fetch that another overtook starts again, so that it never moves the pin back.
        loop {
            let from = self.pins.get(source).await?;
            let pin = source.at(&self.repository.resolve().await?);
            let mut last_failure = self.last_failure.lock().await;
            // First, so that no commit is pinned that cannot be checked out.
            let _lock = self.check_out(&pin.commit, self.lock_checkout().await?.0).await?;
            *last_failure = None;
            if from.as_ref() == Some(&pin.commit) || self.pins.replace(from.clone(), pin.clone()).await? {
                return Ok(FetchedLibrary { pin, from });
            }
        }
    }

    async fn add_module(&self, _name: &str, _text: &str) -> Result<String, Error> {
        let message = format!(
            "the library is the git repository {}, which Wirebay does not write to; commit the module there, and run \
             `wirebay library fetch`",
            self.repository.source.url
        );
        Err(Error::new(ErrorCode::Invalid, message))
    }

    fn evaluate(&self, project: &str, blueprint: &Blueprint, library: &Library) -> Graph {
        self.local.evaluate(project, blueprint, library)
    }

    fn is_current(&self, graph: &Graph) -> bool {
        self.local.is_current(graph)
    }
}
