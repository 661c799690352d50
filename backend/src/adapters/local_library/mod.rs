//! The standard modules, and those in folders on this machine.

mod attached;
mod plugins;

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    path::PathBuf,
    sync::Arc,
    time::SystemTime,
};

use async_trait::async_trait;
use futures::{StreamExt, stream::BoxStream};
use wirebay_library::{Blueprint, Graph, Library, Listing, PinnedPlugin, ResourceType};

use self::{attached::AttachedFiles, plugins::PinnedPlugins};
use super::registry::Store;
use crate::{
    Error, ErrorCode,
    ports::library::LibraryBackend,
    util::{
        files::{self, Mode, Stamp},
        watching::{self, Target},
    },
};

pub struct LocalLibrary {
    loader: Arc<Loader>,
    pinned: Option<PinnedPlugins>,
    home: Option<PathBuf>,
    variables: BTreeMap<String, String>,
    private: Vec<PathBuf>,
    attached: Arc<AttachedFiles>,
    /// Held during a load, so that those who ask meanwhile share it.
    loaded: Arc<tokio::sync::Mutex<Option<Loaded>>>,
}

struct Loader {
    workspace: PathBuf,
    folders: Vec<PathBuf>,
    resource_types: Vec<ResourceType>,
    /// What the last load read. A module may name a file or a program that lies outside the folders.
    sources: parking_lot::Mutex<Vec<Target>>,
}

struct Loaded {
    library: Arc<Library>,
    /// The stamps of the sources and of every folder, since a new module changes nothing but its folder's stamp.
    stamps: Vec<(PathBuf, Stamp)>,
    listings: Vec<Listing>,
    plugins: Plugins,
}

type Plugins = Result<Vec<PinnedPlugin>, String>;

/// What two lists of plugins are compared by. Schemas are left out, since a version has only one.
fn cache_key(plugins: &Plugins) -> Result<Vec<impl PartialEq>, &String> {
    let all = plugins.as_ref()?.iter();
    let outlines =
        all.map(|it| (&it.plugin, &it.version, it.added.as_ref().map(|(name, got)| (name, got.as_ref().err()))));
    Ok(outlines.collect())
}

impl Loaded {
    fn is_current(&self) -> bool {
        self.stamps.iter().all(|(path, stamp)| stamp.is_current(path)) && self.listings.iter().all(Listing::is_current)
    }
}

impl LocalLibrary {
    /// All paths are absolute. A folder that is missing has no modules.
    pub fn new(workspace: PathBuf, folders: Vec<PathBuf>, resource_types: Vec<ResourceType>) -> LocalLibrary {
        let loader = Loader { workspace, folders, resource_types, sources: Default::default() };
        LocalLibrary {
            loader: Arc::new(loader),
            pinned: None,
            home: None,
            variables: BTreeMap::new(),
            private: Vec::new(),
            attached: Arc::default(),
            loaded: Arc::default(),
        }
    }

    /// Says what `~` stands for in an arg that names a file.
    pub fn with_home(self, home: Option<PathBuf>) -> LocalLibrary {
        LocalLibrary { home, ..self }
    }

    /// Keeps the environment variables that file scanners read.
    pub fn with_variables(self, all: &BTreeMap<OsString, OsString>) -> LocalLibrary {
        let value = |name: &str| Some((name.to_owned(), all.get(OsStr::new(name))?.to_str()?.to_owned()));
        LocalLibrary { variables: wirebay_library::scanned_variables().filter_map(value).collect(), ..self }
    }

    /// Sets the files and folders that no arg may name.
    pub fn with_private(self, private: Vec<PathBuf>) -> LocalLibrary {
        LocalLibrary { private, ..self }
    }

    /// Adds the workspace's pins, and the components of the plugins that are added there.
    pub(crate) fn with_plugins(self, store: Arc<Store>, plugins: Arc<wirebay_runner::Plugins>) -> LocalLibrary {
        let pinned = PinnedPlugins::new(store.lock_file().to_owned(), Arc::new((store, plugins)));
        LocalLibrary { pinned: Some(pinned), ..self }
    }
}

impl Loader {
    /// New modules go into the first folder.
    fn module_path(&self, name: &str) -> Result<PathBuf, Error> {
        let folder = self.folders.first().ok_or_else(|| Error::new(ErrorCode::Invalid, "the library has no folder"))?;
        Ok(folder.join(name).join("module.yaml"))
    }

    /// `hints` tells the watchers when there may be new sources.
    fn load(
        &self,
        earlier: Option<Loaded>,
        plugins: Plugins,
        hints: &tokio::sync::watch::Sender<()>,
        prepare: impl FnOnce(&mut Library),
    ) -> Loaded {
        let earlier = match earlier {
            Some(loaded) if cache_key(&loaded.plugins) == cache_key(&plugins) && loaded.is_current() => return loaded,
            stale => stale.map(|loaded| loaded.library),
        };
        let start = SystemTime::now();
        let pinned = plugins.as_deref().map_err(String::as_str);
        let mut library = Library::load_with_plugins(&self.workspace, &self.folders, &self.resource_types, pinned);
        prepare(&mut library);
        let below = self.folders.iter().flat_map(|folder| watching::folders_of_tree(folder, &library.listings));
        let folders = self.folders.iter().cloned().chain(below);
        let mut stamps: Vec<_> = folders.map(|folder| (folder.clone(), Stamp::read_since(&folder, start))).collect();
        stamps.extend(library.sources.iter().map(|path| (path.clone(), Stamp::read_since(path, start))));
        let listings = library.listings.clone();
        *self.sources.lock() = attached::targets(&library.sources, &listings);
        hints.send_replace(());
        let same =
            earlier.filter(|earlier| earlier.revision == library.revision && earlier.problems == library.problems);
        Loaded { library: same.unwrap_or_else(|| Arc::new(library)), stamps, listings, plugins }
    }
}

#[async_trait]
impl LibraryBackend for LocalLibrary {
    async fn load(&self) -> Result<Arc<Library>, Error> {
        let mut slot = self.loaded.clone().lock_owned().await;
        let (loader, given) = (self.loader.clone(), (self.home.clone(), self.variables.clone(), self.private.clone()));
        let plugins = match &self.pinned {
            Some(pinned) => pinned.now().await,
            None => Ok(Vec::new()),
        };
        let hints = self.attached.hints.clone();
        files::blocking(move || {
            let loaded = loader.load(slot.take(), plugins, &hints, |it| (it.home, it.variables, it.private) = given);
            Ok(slot.insert(loaded).library.clone())
        })
        .await
    }

    async fn add_module(&self, name: &str, text: &str) -> Result<String, Error> {
        let (path, text) = (self.loader.module_path(name)?, text.to_owned());
        let file = path.strip_prefix(&self.loader.workspace).unwrap_or(&path).display().to_string();
        files::blocking(move || {
            let is_free = !path.with_extension("yml").exists();
            match is_free.then(|| files::create_atomic(&path, text.as_bytes(), Mode::Keep)) {
                Some(Ok(true)) => Ok(file),
                Some(Err(error)) => Err(files::unavailable("write", &path, error)),
                _ => Err(Error::new(ErrorCode::Invalid, format!("{file} is there already; choose another name"))),
            }
        })
        .await
    }

    async fn remove_module(&self, name: &str) -> Result<(), Error> {
        let path = self.loader.module_path(name)?;
        files::blocking(move || {
            files::remove(&path).map_err(|error| files::unavailable("remove", &path, error))?;
            // A folder that holds anything else stays.
            _ = std::fs::remove_dir(files::parent(&path));
            Ok(())
        })
        .await
    }

    fn evaluate(&self, project: &str, blueprint: &Blueprint, library: &Library) -> Graph {
        let start = SystemTime::now();
        let graph = Graph::expand(project, blueprint, library);
        graph.consulted.iter().for_each(|consulted| self.attached.follow(consulted, start));
        graph
    }

    fn is_current(&self, graph: &Graph) -> bool {
        graph.consulted.as_ref().is_none_or(|consulted| self.attached.is_current(consulted))
    }

    fn watch(&self) -> BoxStream<'static, ()> {
        let (loader, attached) = (self.loader.clone(), self.attached.clone());
        let lock_file = self.pinned.as_ref().map(|pinned| Target::File(pinned.lock_file.clone()));
        let files = watching::watch_changing(attached.hints.subscribe(), move || {
            let mut sources = loader.sources.lock().clone();
            sources.extend(attached.targets());
            loader.folders.iter().cloned().map(Target::Tree).chain(sources).chain(lock_file.clone()).collect()
        });
        futures::stream::select_all(self.pinned.iter().flat_map(|it| [it.recoveries(), it.moves()]).chain([files]))
            .boxed()
    }
}

#[cfg(test)]
mod tests {
    use std::{fs, time::Duration};

    use wirebay_runner::Providers;

    use super::*;
    use crate::adapters::suites::library::{library_suite, module};

    fn storage() -> (tempfile::TempDir, LocalLibrary, impl Fn(&str, Option<&str>)) {
        let dir = tempfile::tempdir().unwrap();
        let folder = dir.path().join("library");
        let backend =
            LocalLibrary::new(dir.path().into(), vec![folder.clone()], Providers::built_in().resource_types());
        let publish = move |path: &str, text: Option<&str>| {
            let path = folder.join(path);
            fs::create_dir_all(files::parent(&path)).unwrap();
            text.map_or_else(|| fs::remove_file(&path), |text| fs::write(&path, text)).unwrap();
        };
        (dir, backend, publish)
    }

    library_suite!(storage());

    #[tokio::test]
    async fn a_file_that_a_module_reads_is_followed_even_in_a_hidden_folder() {
        let (_dir, backend, publish) = storage();
        publish("m/module.yaml", Some(&module("t.a", r#"${{ file(".data/text") }}"#)));
        publish("m/.data/text", Some("one"));
        let before = backend.load().await.unwrap();
        assert_eq!(before.problems, []);
        let mut changes = backend.watch();
        publish("m/.data/text", Some("two"));
        assert_eq!(tokio::time::timeout(Duration::from_secs(60), changes.next()).await, Ok(Some(())));
        assert_ne!(backend.load().await.unwrap().revision, before.revision);
    }
}
