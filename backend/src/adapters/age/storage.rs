//! Storage for the encrypted documents and the list of recipients. It knows nothing of age.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use async_trait::async_trait;
use futures::stream::BoxStream;
use wirebay_library::is_id;

use crate::{
    Error,
    util::{
        files::{self, FolderLock, Mode},
        watching::{self, Target},
    },
};

#[derive(Default)]
pub(super) struct Contents {
    /// The text of the list of recipients.
    pub recipients: String,
    /// By project.
    pub documents: BTreeMap<String, Vec<u8>>,
}

#[derive(Default)]
pub(super) struct Writes {
    /// Written first.
    pub recipients: Option<String>,
    /// By project. `None` removes one.
    pub documents: BTreeMap<String, Option<String>>,
}

/// It may block.
pub(super) type Change = Box<dyn FnOnce(&Contents) -> Result<Writes, Error> + Send>;

#[async_trait]
pub(super) trait Storage: Send + Sync {
    /// What errors call a project's document.
    fn document_name(&self, project: &str) -> String;

    fn recipients_name(&self) -> String;

    async fn read(&self, project: &str) -> Result<Option<Vec<u8>>, Error>;

    async fn contents(&self) -> Result<Contents, Error>;

    /// Reads and then writes, with no other writer in between.
    async fn change(&self, change: Change) -> Result<(), Error>;

    fn watch(&self, project: &str) -> BoxStream<'static, ()>;
}

/// `PROJECT.age` and `recipients.txt` in a folder.
#[derive(Clone)]
pub(super) struct FolderStorage(pub PathBuf);

fn read(path: &Path) -> Result<Option<Vec<u8>>, Error> {
    files::optional(fs::read(path)).map_err(|cause| files::unavailable("read", path, cause))
}

fn write(path: &Path, text: &str) -> Result<(), Error> {
    files::write_atomic(path, text.as_bytes(), Mode::Keep).map_err(|cause| files::unavailable("write", path, cause))
}

impl FolderStorage {
    fn document(&self, project: &str) -> PathBuf {
        self.0.join(format!("{project}.age"))
    }

    fn recipients(&self) -> PathBuf {
        self.0.join("recipients.txt")
    }

    fn read_all(&self) -> Result<Contents, Error> {
        let failed = |cause| files::unavailable("read", &self.0, cause);
        let mut documents = BTreeMap::new();
        for entry in files::optional(fs::read_dir(&self.0)).map_err(failed)?.into_iter().flatten() {
            let entry = entry.map_err(failed)?;
            let name = entry.file_name().to_string_lossy().into_owned();
            if let Some(project) = name.strip_suffix(".age").filter(|project| is_id(project))
                && let Some(bytes) = read(&entry.path())?
            {
                documents.insert(project.to_owned(), bytes);
            }
        }
        let recipients = files::decode_file(&self.recipients(), &read(&self.recipients())?.unwrap_or_default())?;
        Ok(Contents { recipients, documents })
    }

    fn rewrite(&self, change: Change) -> Result<(), Error> {
        let _lock = FolderLock::acquire(&self.0).map_err(|cause| files::unavailable("lock", &self.0, cause))?;
        let writes = change(&self.read_all()?)?;
        writes.recipients.iter().try_for_each(|list| write(&self.recipients(), list))?;
        writes.documents.iter().try_for_each(|(project, sealed)| {
            let path = self.document(project);
            match sealed {
                Some(sealed) => write(&path, sealed),
                None => files::remove(&path).map_err(|cause| files::unavailable("remove", &path, cause)),
            }
        })
    }
}

#[async_trait]
impl Storage for FolderStorage {
    fn document_name(&self, project: &str) -> String {
        self.document(project).display().to_string()
    }

    fn recipients_name(&self) -> String {
        self.recipients().display().to_string()
    }

    async fn read(&self, project: &str) -> Result<Option<Vec<u8>>, Error> {
        let path = self.document(project);
        files::blocking(move || read(&path)).await
    }

    async fn contents(&self) -> Result<Contents, Error> {
        let folder = self.clone();
        files::blocking(move || folder.read_all()).await
    }

    async fn change(&self, change: Change) -> Result<(), Error> {
        let folder = self.clone();
        files::blocking(move || folder.rewrite(change)).await
    }

    fn watch(&self, project: &str) -> BoxStream<'static, ()> {
        watching::watch(is_id(project).then(|| Target::File(self.document(project))).into_iter().collect())
    }
}
