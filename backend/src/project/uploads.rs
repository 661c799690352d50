//! The files of a checkout that differ from the server's, laid out in a temporary folder for one plan.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    fs, io,
    path::{Component, Path, PathBuf},
    sync::Arc,
};

use base64::{Engine, engine::general_purpose::STANDARD};
use tempfile::TempDir;
use wirebay_library::{FileDigests, Library, Mirror, NamedPath, SourceFile, joined, settled};

use super::checkout::{aligned, module_differences};
use crate::{
    Error, ErrorCode,
    model::{CheckoutFile, CheckoutPlanRequest, FileDifference, NamedCheckoutFiles},
    util::files,
};

/// One content may stand for many files, so the limit on a request's body does not bound what is written.
const MAX_BYTES: usize = 128 << 20;
const MAX_FILES: usize = 50_000;

/// The folder is removed when this is dropped.
pub(super) struct Uploads {
    folder: TempDir,
    modules: Option<Mirror>,
    named: Option<(Mirror, BTreeSet<NamedPath>)>,
    /// The digests of the contents that neither the request nor the server has. With any, the folder is incomplete.
    pub missing: BTreeSet<String>,
    written: usize,
}

impl Uploads {
    pub(super) fn new(checkout: &CheckoutPlanRequest, library: &Library) -> Result<Uploads, Error> {
        let files = checkout.named.iter().map(|it| 1 + it.files.len()).sum::<usize>() + checkout.modules.len();
        if files > MAX_FILES {
            return Err(Error::new(ErrorCode::TooLarge, "the checkout is past the limit of 50,000 files"));
        }
        let folder = TempDir::with_prefix("wirebay-checkout-");
        let folder = folder.map_err(|error| files::unavailable("write", &std::env::temp_dir(), error))?;
        let mut uploads = Uploads { folder, modules: None, named: None, missing: BTreeSet::new(), written: 0 };
        uploads.take_modules(checkout, library)?;
        checkout.named.iter().try_for_each(|named| uploads.take_named(named, checkout, library))?;
        Ok(uploads)
    }

    /// The server's library with these files. It is the very same one if none differs.
    pub(super) fn over(&self, server: &Arc<Library>) -> Arc<Library> {
        let mut library = match (&self.modules, &self.named) {
            (None, None) => return server.clone(),
            (None, Some(_)) => Library::clone(server),
            (Some(mirror), _) => server.with_modules_in(mirror),
        };
        if let Some((mirror, named)) = &self.named {
            library.read_named_in(mirror, named.clone());
        }
        Arc::new(library)
    }

    fn mirror(&self, name: &str) -> Result<Mirror, Error> {
        let root = self.folder.path().join(name);
        fs::create_dir_all(&root).map_err(|error| self.unwritable(error))?;
        Ok(Mirror::new(&root))
    }

    fn unwritable(&self, error: io::Error) -> Error {
        files::unavailable("write", self.folder.path(), error)
    }

    fn take_modules(&mut self, checkout: &CheckoutPlanRequest, library: &Library) -> Result<(), Error> {
        if checkout.modules.is_empty() {
            return Ok(());
        }
        let digests: FileDigests =
            checkout.modules.iter().map(|(name, it)| (name.clone(), it.digest.clone())).collect();
        let paths = aligned(&digests, library.module_paths());
        let own = |name: &String| SourceFile::read(name.clone(), paths.get(name)?).ok();
        let is_own = |name, file: &CheckoutFile| own(name).is_some_and(|own| CheckoutFile::from(&own) == *file);
        let changed: Vec<_> = checkout.modules.iter().filter(|&(name, file)| !is_own(name, file)).collect();
        let differences = module_differences(&digests, library.module_digests());
        let removed = differences.iter().filter(|(_, difference)| **difference == FileDifference::OnlyOnServer);
        let removed: HashSet<_> = removed.filter_map(|(name, _)| paths.get(name)).map(|path| settled(path)).collect();
        if changed.is_empty() && removed.is_empty() {
            return Ok(());
        }
        let mirror = self.mirror("modules")?;
        mirror.copy_modules(library, &removed).map_err(|error| self.unwritable(error))?;
        for (name, file) in changed {
            let path = match paths.get(name) {
                Some(path) => path.clone(),
                None => place(&folder_for(name, &paths, library)?, name)?,
            };
            self.write(&mirror, &path, (name, file), own(name).as_ref(), checkout)?;
        }
        self.modules = Some(mirror);
        Ok(())
    }

    fn take_named(
        &mut self,
        NamedCheckoutFiles { named, files }: &NamedCheckoutFiles,
        checkout: &CheckoutPlanRequest,
        library: &Library,
    ) -> Result<(), Error> {
        let start = place(library.workspace(), &named.path)?;
        let own: BTreeMap<_, _> = library.named_files(named).into_iter().map(|it| (it.path.clone(), it)).collect();
        let own_files: BTreeMap<_, _> = own.iter().map(|(name, it)| (name.clone(), CheckoutFile::from(it))).collect();
        if own_files == *files {
            return Ok(());
        }
        let mirror = self.mirror("named")?;
        mirror.copy_links(&start).map_err(|error| self.unwritable(error))?;
        for (name, file) in files {
            self.write(&mirror, &place(library.workspace(), name)?, (name, file), own.get(name), checkout)?;
        }
        self.named.get_or_insert_with(|| (mirror, BTreeSet::new())).1.insert(named.clone());
        Ok(())
    }

    /// `own` is the server's file of that name.
    fn write(
        &mut self,
        mirror: &Mirror,
        path: &Path,
        (name, file): (&String, &CheckoutFile),
        own: Option<&SourceFile>,
        checkout: &CheckoutPlanRequest,
    ) -> Result<(), Error> {
        let content = match (own.filter(|own| own.digest() == file.digest), checkout.contents.get(&file.digest)) {
            (Some(own), _) => own.content.clone(),
            (None, Some(sent)) => {
                STANDARD.decode(sent).map_err(|_| invalid(name, "has a content that is not base64"))?
            }
            (None, None) => {
                self.missing.insert(file.digest.clone());
                return Ok(());
            }
        };
        self.written += content.len();
        if self.written > MAX_BYTES {
            return Err(Error::new(ErrorCode::TooLarge, "the checkout's files are past the limit of 128 MiB"));
        }
        let written = mirror.write(path, &content, file.executable);
        written.map_err(|error| invalid(name, &format!("cannot be written: {error}")))
    }
}

fn invalid(name: &str, cause: &str) -> Error {
    Error::new(ErrorCode::Invalid, format!("the checkout's `{name}` {cause}"))
}

/// The path that a checkout's file would have on the server.
fn place(folder: &Path, name: &str) -> Result<PathBuf, Error> {
    let ups = joined("".as_ref(), name).components().take_while(|part| *part == Component::ParentDir).count();
    if name.is_empty() || name.starts_with(['/', '~']) || ups >= folder.components().count() {
        return Err(invalid(name, "is not a relative path within the checkout"));
    }
    Ok(joined(folder, name))
}

/// The library folder for a file that the server lacks: that of the module with the most of its path in common.
fn folder_for(name: &str, known: &BTreeMap<String, PathBuf>, library: &Library) -> Result<PathBuf, Error> {
    let shared = |other: &str| name.split('/').zip(other.split('/')).take_while(|(one, other)| one == other).count();
    let folders = known
        .iter()
        .filter(|(other, path)| path.ends_with(other))
        .rev()
        .map(|(other, path)| (shared(other), path.ancestors().nth(Path::new(other).components().count())));
    let nearest = folders.max_by_key(|(shared, _)| *shared).and_then(|(_, folder)| folder);
    let folder = nearest.or(library.folders().first().map(PathBuf::as_path));
    folder.map(Path::to_owned).ok_or_else(|| invalid(name, "has no place, since the server's library has no folder"))
}
