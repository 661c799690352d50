//! Where the pinned commit is kept: in the database that servers share, or else in `library.lock`.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use futures::{StreamExt, stream::BoxStream};
use sqlx::{query, query_scalar};

use super::source::Source;
use crate::{
    Error, ErrorCode,
    adapters::postgres::{Database, notify},
    model::LibraryPin,
    util::{
        files::{self, FolderLock, Mode},
        watching::{self, Target},
    },
};

const TOPIC: &str = "library";

/// A pin counts only for the URL and the ref that it was made for.
pub(super) enum Pins {
    /// A database that has no pin takes the one in the file `seed`.
    Database {
        database: Arc<Database>,
        seed: PathBuf,
    },
    File(PathBuf),
}

impl Source {
    pub(super) fn at(&self, commit: &str) -> LibraryPin {
        LibraryPin { url: self.url.clone(), reference: self.reference.clone(), commit: commit.to_owned() }
    }
}

impl Pins {
    pub(super) async fn get(&self, source: &Source) -> Result<Option<String>, Error> {
        let kept = self.kept(source).await?;
        let (None, Pins::Database { seed, .. }) = (&kept, self) else { return Ok(kept) };
        let Some(commit) = Pins::File(seed.clone()).kept(source).await? else { return Ok(None) };
        // If another server was first, its pin stays.
        self.replace(None, source.at(&commit)).await?;
        self.kept(source).await
    }

    async fn kept(&self, source: &Source) -> Result<Option<String>, Error> {
        match self {
            Pins::Database { database, .. } => {
                let select = query_scalar("SELECT commit_id FROM wirebay_library_pins WHERE url = $1 AND ref = $2");
                let found = select.bind(&source.url).bind(&source.reference).fetch_optional(database.pool().await?);
                let found: Option<String> =
                    found.await.map_err(|it| database.failure("read the library's pin", &it))?;
                match found {
                    Some(commit) if !is_commit(&commit) => {
                        Err(Error::new(ErrorCode::Unavailable, "the library's pin in the database is no commit's id"))
                    }
                    found => Ok(found),
                }
            }
            Pins::File(path) => {
                let (path, like) = (path.clone(), source.at(""));
                files::blocking(move || read(&path, &like)).await
            }
        }
    }

    /// False if the pin is no longer at `from`, and then it stays where it is.
    pub(super) async fn replace(&self, from: Option<String>, to: LibraryPin) -> Result<bool, Error> {
        match self {
            Pins::Database { database, .. } => {
                let failed = |error| database.failure("move the library's pin", &error);
                let mut transaction = database.pool().await?.begin().await.map_err(failed)?;
                let upsert = query(
                    "INSERT INTO wirebay_library_pins AS pin VALUES ($1, $2, $3)
                     ON CONFLICT (url, ref) DO UPDATE SET commit_id = $3 WHERE pin.commit_id = $4",
                );
                let upsert = upsert.bind(&to.url).bind(&to.reference).bind(&to.commit).bind(from);
                let moved = upsert.execute(&mut *transaction).await.map_err(failed)?.rows_affected() == 1;
                notify(&mut transaction, TOPIC, "").await.map_err(failed)?;
                transaction.commit().await.map(|()| moved).map_err(failed)
            }
            Pins::File(path) => {
                let path = path.clone();
                files::blocking(move || {
                    let failed = |error| files::unavailable("write", &path, error);
                    let _lock = FolderLock::acquire(files::parent(&path)).map_err(failed)?;
                    if read(&path, &to)? != from {
                        return Ok(false);
                    }
                    let text = format!("{:#}\n", serde_json::json!(to));
                    files::write_atomic(&path, text.as_bytes(), Mode::Keep).map(|()| true).map_err(failed)
                })
                .await
            }
        }
    }

    /// Yields soon after any process may have moved a pin.
    pub(super) fn watch(&self) -> BoxStream<'static, ()> {
        match self {
            Pins::Database { database, .. } => database.subscribe(TOPIC).map(drop).boxed(),
            Pins::File(path) => watching::watch(vec![Target::File(path.clone())]),
        }
    }
}

fn is_commit(text: &str) -> bool {
    text.len() == 40 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// The file's commit, if its URL and ref are those of `like`.
fn read(path: &Path, like: &LibraryPin) -> Result<Option<String>, Error> {
    let bytes = files::optional(std::fs::read(path)).map_err(|error| files::unavailable("read", path, error))?;
    let Some(bytes) = bytes else { return Ok(None) };
    let broken = |cause: &str| files::unavailable("read", path, format!("{cause}; mend it, or delete it to pin anew"));
    let pin: LibraryPin =
        serde_json::from_str(&files::decode_file(path, &bytes)?).map_err(|it| broken(&it.to_string()))?;
    if !is_commit(&pin.commit) {
        return Err(broken("`commit` is not a commit's full id"));
    }
    Ok((pin.url == like.url && pin.reference == like.reference).then_some(pin.commit))
}
