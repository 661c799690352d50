//! Storage for the encrypted documents and the list of recipients. It knows nothing of age.

use std::{
    collections::BTreeMap,
    fs,
    io::ErrorKind,
    path::{Path, PathBuf},
};

use async_trait::async_trait;
use futures::stream::BoxStream;
use wirebay_library::is_id;

use super::layers::{Layer, LayerWrites, Layers};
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
    /// By project. Each has at least one layer.
    pub documents: BTreeMap<String, Layers>,
    /// Whether they lie in a git work tree, where each secret gets a file of its own.
    pub is_in_git: bool,
}

#[derive(Default)]
pub(super) struct Writes {
    /// Written first.
    pub recipients: Option<String>,
    /// Each with its project, in the order in which they are written. `None` removes one.
    pub documents: Vec<(String, Layer, Option<Vec<u8>>)>,
}

impl Writes {
    pub(super) fn of(project: &str, files: LayerWrites) -> Writes {
        let documents = files.into_iter().map(|(layer, sealed)| (project.to_owned(), layer, sealed));
        Writes { recipients: None, documents: documents.collect() }
    }
}

/// It may block.
pub(super) type Change = Box<dyn FnOnce(&Contents) -> Result<Writes, Error> + Send>;

#[async_trait]
pub(super) trait Storage: Send + Sync {
    /// What errors call a layer of a project's secrets.
    fn document_name(&self, project: &str, layer: &Layer) -> String;

    fn recipients_name(&self) -> String;

    async fn read(&self, project: &str) -> Result<Layers, Error>;

    async fn contents(&self) -> Result<Contents, Error>;

    /// Reads and then writes, with no other writer in between.
    async fn change(&self, change: Change) -> Result<(), Error>;

    fn watch(&self, project: &str) -> BoxStream<'static, ()>;
}

/// `PROJECT.age`, `PROJECT/` and `recipients.txt` in a folder.
#[derive(Clone)]
pub(super) struct FolderStorage(pub PathBuf);

fn read(path: &Path) -> Result<Option<Vec<u8>>, Error> {
    files::optional(fs::read(path)).map_err(|cause| files::unavailable("read", path, cause))
}

fn write(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    files::write_atomic(path, bytes, Mode::Keep).map_err(|cause| files::unavailable("write", path, cause))
}

/// The names in a folder. There are none if `folder` is missing, or is a file.
fn names_in(folder: &Path) -> Result<Vec<String>, Error> {
    let failed = |cause| files::unavailable("read", folder, cause);
    let entries = match fs::read_dir(folder) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => return Ok(Vec::new()),
        entries => entries.map_err(failed)?,
    };
    entries.map(|entry| Ok(entry.map_err(failed)?.file_name().to_string_lossy().into_owned())).collect()
}

impl FolderStorage {
    fn document(&self, project: &str, layer: &Layer) -> PathBuf {
        layer.file_name().map_or_else(|| self.0.join(format!("{project}.age")), |name| self.0.join(project).join(name))
    }

    /// The whole document is read first, since a writer removes it last.
    fn layers(&self, project: &str) -> Result<Layers, Error> {
        let whole = read(&self.document(project, &Layer::Whole))?;
        let mut layers = Layers::from_iter(whole.map(|bytes| (Layer::Whole, bytes)));
        for layer in names_in(&self.0.join(project))?.into_iter().filter_map(Layer::of_file) {
            layers.extend(read(&self.document(project, &layer))?.map(|bytes| (layer, bytes)));
        }
        Ok(layers)
    }

    fn recipients(&self) -> PathBuf {
        self.0.join("recipients.txt")
    }

    fn read_all(&self) -> Result<Contents, Error> {
        let mut documents = BTreeMap::new();
        for name in names_in(&self.0)? {
            let project = name.strip_suffix(".age").unwrap_or(&name);
            if is_id(project) && !documents.contains_key(project) {
                documents.insert(project.to_owned(), self.layers(project)?);
            }
        }
        documents.retain(|_, layers| !layers.is_empty());
        let folder = std::path::absolute(&self.0).map_err(|cause| files::unavailable("read", &self.0, cause))?;
        let existing = folder.ancestors().find_map(|above| above.canonicalize().ok());
        let is_in_git = existing.is_some_and(|it| it.ancestors().any(|above| above.join(".git").exists()));
        let recipients = files::decode_file(&self.recipients(), &read(&self.recipients())?.unwrap_or_default())?;
        Ok(Contents { recipients, documents, is_in_git })
    }

    fn rewrite(&self, change: Change) -> Result<(), Error> {
        let _lock = FolderLock::acquire(&self.0).map_err(|cause| files::unavailable("lock", &self.0, cause))?;
        let writes = change(&self.read_all()?)?;
        writes.recipients.iter().try_for_each(|list| write(&self.recipients(), list.as_bytes()))?;
        writes.documents.iter().try_for_each(|(project, layer, sealed)| {
            let path = self.document(project, layer);
            match sealed {
                Some(sealed) => write(&path, sealed),
                None => files::remove(&path).map_err(|cause| files::unavailable("remove", &path, cause)),
            }
        })
    }
}

#[async_trait]
impl Storage for FolderStorage {
    fn document_name(&self, project: &str, layer: &Layer) -> String {
        self.document(project, layer).display().to_string()
    }

    fn recipients_name(&self) -> String {
        self.recipients().display().to_string()
    }

    async fn read(&self, project: &str) -> Result<Layers, Error> {
        let (folder, project) = (self.clone(), project.to_owned());
        files::blocking(move || folder.layers(&project)).await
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
        let targets = [Target::File(self.document(project, &Layer::Whole)), Target::Tree(self.0.join(project))];
        watching::watch(targets.into_iter().filter(|_| is_id(project)).collect())
    }
}
