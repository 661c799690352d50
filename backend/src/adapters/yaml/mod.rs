//! Blueprints as YAML files in a folder.

pub(crate) mod edit;

use std::{
    collections::{BTreeSet, HashMap},
    fs::{self, File},
    io::{self, BufRead, BufReader, Read},
    path::{Path, PathBuf},
    sync::Arc,
};

use async_trait::async_trait;
use futures::stream::BoxStream;
use parking_lot::Mutex;
use wirebay_library::{Blueprint, Digest, Place, Problem, ProblemKind, decode, is_id};

use self::edit as yaml_edit;
use crate::{
    Error, ErrorCode,
    model::BlueprintText,
    ports::project::{BlueprintChange, ChangedBlueprint, EMPTY, InstanceEdit, ProjectBackend, bad_name, broken},
    util::{
        files::{self, FolderLock, Mode, Stamp, blocking, unavailable},
        watching::{self, Target},
    },
};

const EXTENSIONS: [&str; 2] = ["yaml", "yml"];

/// Keeps the project `NAME` in `NAME.yaml` or `NAME.yml`.
#[derive(Clone)]
pub struct LocalProjects(Arc<Folder>);

struct Folder {
    workspace: PathBuf,
    path: PathBuf,
    /// Each project has its own lock, so that readers wait for one parse and hold up no other project.
    cache: Mutex<HashMap<String, Arc<Mutex<Option<Parsed>>>>>,
}

#[derive(Clone)]
struct Parsed {
    path: PathBuf,
    stamp: Stamp,
    bytes: Arc<Vec<u8>>,
    blueprint: Result<Arc<Blueprint>, Error>,
}

impl LocalProjects {
    /// A relative `folder` starts at the workspace. Touches no file.
    pub fn new(workspace: PathBuf, folder: PathBuf) -> LocalProjects {
        LocalProjects(Arc::new(Folder { path: workspace.join(folder), workspace, cache: Mutex::default() }))
    }

    async fn work<T: Send + 'static>(
        &self,
        project: &str,
        work: impl FnOnce(&Folder, &str) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let (folder, project) = (self.0.clone(), project.to_owned());
        blocking(move || work(&folder, &project)).await
    }
}

#[async_trait]
impl ProjectBackend for LocalProjects {
    async fn list(&self) -> Result<Vec<String>, Error> {
        let folder = self.0.clone();
        blocking(move || folder.list().map_err(|cause| unavailable("list", &folder.path, cause))).await
    }

    async fn create(&self, project: &str) -> Result<bool, Error> {
        self.work(project, |folder, project| folder.create(project, EMPTY)).await
    }

    async fn remove(&self, project: &str) -> Result<(), Error> {
        self.work(project, Folder::remove).await
    }

    async fn blueprint(&self, project: &str) -> Result<Arc<Blueprint>, Error> {
        self.work(project, Folder::blueprint).await
    }

    async fn edit(&self, project: &str, revision: &Digest, edits: &[InstanceEdit]) -> Result<Arc<Blueprint>, Error> {
        Ok(self.change(project, revision, edits.into()).await?.blueprint)
    }

    async fn change(
        &self,
        project: &str,
        revision: &Digest,
        change: BlueprintChange,
    ) -> Result<ChangedBlueprint, Error> {
        let revision = revision.clone();
        self.work(project, move |folder, project| folder.change(project, &revision, &change)).await
    }

    async fn text(&self, project: &str) -> Result<BlueprintText, Error> {
        self.work(project, Folder::text).await
    }

    async fn replace(&self, project: &str, revision: Option<&str>, text: &str) -> Result<BlueprintText, Error> {
        let (revision, new) = (revision.map(str::to_owned), text.to_owned());
        self.work(project, move |folder, project| folder.replace(project, revision.as_deref(), &new)).await?;
        Ok(BlueprintText::new(text))
    }

    fn release(&self, project: &str) {
        self.0.cache.lock().remove(project);
    }

    fn watch(&self, project: &str) -> BoxStream<'static, ()> {
        watching::watch(self.0.candidates(project).map(Target::File).collect())
    }
}

impl Folder {
    /// None for a name that could lead out of the folder.
    fn candidates(&self, project: &str) -> impl Iterator<Item = PathBuf> {
        EXTENSIONS
            .iter()
            .filter(|_| is_id(project))
            .map(move |extension| self.path.join(format!("{project}.{extension}")))
    }

    fn shown(&self, path: &Path) -> String {
        path.strip_prefix(&self.workspace).unwrap_or(path).display().to_string()
    }

    fn find(&self, project: &str) -> Result<PathBuf, Error> {
        let mut found = Vec::new();
        for path in self.candidates(project) {
            let metadata = files::optional(fs::metadata(&path)).map_err(|cause| unavailable("read", &path, cause))?;
            found.extend(metadata.is_some_and(|metadata| metadata.is_file()).then_some(path));
        }
        match &found[..] {
            [] => Err(self.not_found(project)),
            [path] => Ok(path.clone()),
            [first, second, ..] => {
                let message = format!("{} is there too, and a project has one file; remove one", self.shown(second));
                Err(self.faulty(first, ProblemKind::Conflict, message))
            }
        }
    }

    fn not_found(&self, project: &str) -> Error {
        let names = self.list().unwrap_or_default();
        let hint = wirebay_library::nearest(project, names.iter().map(String::as_str));
        Error::new(ErrorCode::NotFound, format!("there is no project `{project}` in {}{hint}", self.shown(&self.path)))
    }

    fn faulty(&self, path: &Path, kind: ProblemKind, message: String) -> Error {
        broken(vec![Problem::error(kind, message).at(Place { file: self.shown(path), ..Place::default() })])
    }

    fn lock(&self) -> Result<FolderLock, Error> {
        FolderLock::acquire(&self.path).map_err(|cause| unavailable("write in", &self.path, cause))
    }

    fn list(&self) -> io::Result<Vec<String>> {
        let mut names = BTreeSet::new();
        for entry in files::optional(fs::read_dir(&self.path))?.into_iter().flatten() {
            let path = entry?.path();
            if let Some((name, extension)) = path.file_name().and_then(|name| name.to_str()?.rsplit_once('.'))
                && is_id(name)
                && EXTENSIONS.contains(&extension)
                && path.is_file()
            {
                names.insert(name.to_owned());
            }
        }
        Ok(names.into_iter().collect())
    }

    fn create(&self, project: &str, text: &str) -> Result<bool, Error> {
        let path = self.candidates(project).next().ok_or_else(|| bad_name(project))?;
        if self.candidates(project).any(|path| path.is_file()) {
            return Ok(false);
        }
        files::create_atomic(&path, text.as_bytes(), Mode::Keep).map_err(|cause| unavailable("write", &path, cause))
    }

    fn remove(&self, project: &str) -> Result<(), Error> {
        let path = self.find(project)?;
        let _lock = self.lock()?;
        self.cache.lock().remove(project);
        files::remove(&path).map_err(|cause| unavailable("remove", &path, cause))
    }

    fn read(&self, project: &str, path: &Path) -> Result<Vec<u8>, Error> {
        let failed = |cause| unavailable("read", path, cause);
        let file = files::optional(File::open(path)).map_err(failed)?.ok_or_else(|| self.not_found(project))?;
        if file.metadata().map_err(failed)?.len() > Blueprint::MAX_BYTES {
            let message = format!("the file is larger than the limit of {} MiB", Blueprint::MAX_BYTES >> 20);
            return Err(self.faulty(path, ProblemKind::Limit, message));
        }
        let mut bytes = Vec::new();
        file.take(Blueprint::MAX_BYTES + 1).read_to_end(&mut bytes).map_err(failed)?;
        Ok(bytes)
    }

    fn text(&self, project: &str) -> Result<BlueprintText, Error> {
        let path = self.find(project)?;
        let bytes = self.read(project, &path)?;
        let (text, _) = decode(&bytes).map_err(|mut problem| {
            problem.place.get_or_insert_default().file = self.shown(&path);
            broken(vec![*problem])
        })?;
        Ok(BlueprintText { text, revision: Digest::of(&bytes).to_string() })
    }

    fn replace(&self, project: &str, revision: Option<&str>, text: &str) -> Result<(), Error> {
        let Some(revision) = revision else {
            return if self.create(project, text)? { Ok(()) } else { Err(self.stale(&self.find(project)?)) };
        };
        let path = self.find(project)?;
        let _lock = self.lock()?;
        if Digest::of(self.read(project, &path)?).as_str() != revision {
            return Err(self.stale(&path));
        }
        files::write_atomic(&path, text.as_bytes(), Mode::Keep).map_err(|cause| unavailable("write", &path, cause))
    }

    fn stale(&self, path: &Path) -> Error {
        Error::new(ErrorCode::StaleEdit, format!("{} has changed since it was read", self.shown(path)))
    }

    fn slot(&self, project: &str) -> Arc<Mutex<Option<Parsed>>> {
        self.cache.lock().entry(project.to_owned()).or_default().clone()
    }

    fn blueprint(&self, project: &str) -> Result<Arc<Blueprint>, Error> {
        let (path, slot) = (self.find(project)?, self.slot(project));
        let mut slot = slot.lock();
        match &*slot {
            Some(parsed) if parsed.path == path && parsed.stamp.is_current(&path) => parsed.blueprint.clone(),
            _ => self.reread(project, &path, &mut slot)?.blueprint,
        }
    }

    /// Parses only what differs from the last time.
    fn reread(&self, project: &str, path: &Path, slot: &mut Option<Parsed>) -> Result<Parsed, Error> {
        let stamp = Stamp::of(path);
        let parsed = match slot.take() {
            Some(parsed) if parsed.path == path && holds(path, &parsed.bytes).unwrap_or(false) => {
                Parsed { stamp, ..parsed }
            }
            _ => {
                let bytes = Arc::new(self.read(project, path)?);
                let blueprint = Blueprint::parse(&self.shown(path), &bytes).map(Arc::new).map_err(broken);
                Parsed { path: path.to_owned(), stamp, bytes, blueprint }
            }
        };
        Ok(slot.insert(parsed).clone())
    }

    fn change(&self, project: &str, revision: &Digest, change: &BlueprintChange) -> Result<ChangedBlueprint, Error> {
        let (path, slot) = (self.find(project)?, self.slot(project));
        let _lock = self.lock()?;
        let Parsed { bytes, blueprint, .. } = self.reread(project, &path, &mut slot.lock())?;
        let old = blueprint?;
        if old.revision != *revision {
            return Err(self.stale(&path));
        }
        let Some((new, edited)) = yaml_edit::apply(&bytes, &old, change)? else { return Ok(old.into()) };
        let (mut slot, stamp) = (slot.lock(), Stamp::of(&path));
        // An editor takes no lock, and rewriting and syncing a large file take a while.
        let written = files::write_atomic_if(&path, &edited, Mode::Keep, || holds(&path, &bytes));
        if !written.map_err(|cause| unavailable("write", &path, cause))? {
            return Err(self.stale(&path));
        }
        // The stamp is the old file's, so the next reader compares the content, and then finds it parsed.
        let (blueprint, edited) = (Arc::new(new), Arc::new(edited));
        *slot = Some(Parsed { path, stamp, bytes: edited.clone(), blueprint: Ok(blueprint.clone()) });
        Ok(ChangedBlueprint { files: Some([bytes, edited]), ..blueprint.into() })
    }
}

/// Whether the file is there with exactly these bytes.
fn holds(path: &Path, mut bytes: &[u8]) -> io::Result<bool> {
    let Some(file) = files::optional(File::open(path))? else { return Ok(false) };
    let mut file = BufReader::with_capacity(64 << 10, file);
    loop {
        let read = file.fill_buf()?;
        let (count, rest) = (read.len(), bytes.strip_prefix(read));
        match rest {
            Some(rest) if count > 0 => bytes = rest,
            _ => return Ok(count == 0 && bytes.is_empty()),
        }
        file.consume(count);
    }
}
