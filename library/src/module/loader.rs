//! Finds modules, and reads the files that lie beside them.

use std::{
    collections::HashSet,
    fs::{self, File},
    io::{self, ErrorKind, Read},
    path::{Path, PathBuf},
    sync::Arc,
};

use include_dir::{Dir, DirEntry};

use crate::{Blueprint, Digest, Files, Hasher, Listing, decode, encoding::decode_named, mirror::Confinement, yaml};

/// Limits on the files that a definition embeds when an expression computes a path.
const MAX_FILES: usize = 1000;
const MAX_FOLDER_BYTES: usize = 8 << 20;

/// Where a module's files are.
#[derive(Clone, Copy)]
pub(super) enum Origin {
    /// Embedded in the binary.
    Standard(&'static Dir<'static>),
    Workspace,
}

/// Reads modules and their files, and records each path that it reads, so that a change to one can be noticed.
pub(super) struct FileLoader {
    pub(super) origin: Origin,
    pub(super) sources: Vec<PathBuf>,
    pub(super) revision: Hasher,
    /// The canonical path of the workspace.
    pub(super) workspace: PathBuf,
    /// The canonical path of each program's folder.
    pub(super) programs: Vec<PathBuf>,
    pub(super) listings: Vec<Listing>,
    /// Set for modules that someone has sent, which may not read this machine's files.
    pub(super) confinement: Option<Arc<Confinement>>,
}

fn is_module(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name == "module.yaml" || name == "module.yml")
}

impl FileLoader {
    pub(super) fn new(origin: Origin, workspace: &Path) -> FileLoader {
        let (sources, revision, programs, listings) = Default::default();
        FileLoader { origin, sources, revision, workspace: real_path(workspace), programs, listings, confinement: None }
    }

    /// Whether a file is in a program's folder. A program whose folder contains a library folder does not count.
    pub(super) fn is_in_program_folder(&self, path: &Path, folders: &[PathBuf]) -> bool {
        let holds_library = |dir: &Path| folders.iter().any(|folder| real_path(folder).starts_with(dir));
        self.programs.iter().any(|dir| real_path(path).starts_with(dir) && !holds_library(dir))
    }

    /// The module files below `folders`, each once however many links lead to it, and what could not be listed.
    pub(super) fn modules(&self, folders: &[PathBuf]) -> (Vec<PathBuf>, Vec<(PathBuf, io::Error)>) {
        let (mut files, errors) = self.list(folders);
        let mut seen = HashSet::new();
        files.retain(|path| is_module(path) && seen.insert(real_path(path)));
        (files, errors)
    }

    /// The YAML files below `folders` that look like modules, but that nothing has read.
    pub(super) fn misnamed_modules(&mut self, folders: &[PathBuf]) -> Vec<PathBuf> {
        let read: HashSet<_> = self.sources.iter().collect();
        let (mut files, _) = self.list(folders);
        files.retain(|path| {
            let is_yaml = path.extension().is_some_and(|end| end == "yaml" || end == "yml");
            is_yaml
                && !is_module(path)
                && !read.contains(path)
                && !self.is_in_program_folder(path, folders)
                && looks_like_module(path)
        });
        self.sources.extend(files.iter().cloned());
        files
    }

    fn list(&self, folders: &[PathBuf]) -> (Vec<PathBuf>, Vec<(PathBuf, io::Error)>) {
        let (mut files, mut errors, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
        let mut pending: Vec<_> = folders.iter().rev().cloned().collect();
        while let Some(folder) = pending.pop() {
            let entries = match self.origin {
                Origin::Standard(embedded) => Ok(embedded_entries(embedded, &folder)),
                Origin::Workspace if seen.insert(real_path(&folder)) => disk_entries(&folder),
                Origin::Workspace => continue,
            };
            match entries {
                Ok(mut entries) => {
                    entries.retain(|(path, _)| {
                        path.file_name()
                            .is_some_and(|name| name != "node_modules" && !name.as_encoded_bytes().starts_with(b"."))
                    });
                    entries.sort();
                    pending
                        .extend(entries.iter().rev().filter(|(_, is_folder)| *is_folder).map(|(path, _)| path.clone()));
                    files.extend(entries.into_iter().filter(|(_, is_folder)| !is_folder).map(|(path, _)| path));
                }
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) => errors.push((folder, error)),
            }
        }
        (files, errors)
    }

    pub(super) fn read(&mut self, path: &Path) -> io::Result<Vec<u8>> {
        let bytes = match self.origin {
            Origin::Standard(embedded) => {
                embedded.get_file(path).map(|file| file.contents().to_vec()).ok_or(ErrorKind::NotFound.into())
            }
            Origin::Workspace => {
                self.sources.push(path.to_owned());
                self.confinement.as_ref().map_or(Ok(()), |it| it.check(path)).and_then(|()| read_disk(path))
            }
        };
        self.revision.bytes(path.as_os_str().as_encoded_bytes());
        self.revision.bytes(bytes.as_ref().map_or_else(|error| Digest::of(error.to_string()), Digest::of).as_str());
        bytes
    }

    /// The text of a file that an expression names.
    pub(super) fn text(&mut self, folder: &Path, path: &str) -> Result<Arc<str>, String> {
        match self.read(&folder.join(Files::key(path))) {
            Ok(bytes) => decode_named(path, &bytes).map(Arc::from),
            Err(error) if error.kind() == ErrorKind::NotFound => {
                Err(format!("there is no file `{path}` in the module's folder"))
            }
            Err(error) => Err(format!("cannot read the file `{path}`: {error}")),
        }
    }

    /// Every text file below `folder`, for a path that is known only when its expression runs.
    pub(super) fn all_texts(&mut self, folder: &Path) -> Result<Vec<(String, Arc<str>)>, String> {
        let (mut texts, mut bytes) = (Vec::new(), 0);
        for (count, path) in self.list(&[folder.to_owned()]).0.iter().filter(|path| !is_module(path)).enumerate() {
            let Some(name) = path.strip_prefix(folder).ok().and_then(Path::to_str) else { continue };
            if let Ok(text) = self.text(folder, name) {
                bytes += text.len();
                texts.push((name.to_owned(), text));
            }
            if count == MAX_FILES || bytes > MAX_FOLDER_BYTES {
                return Err("a computed path takes along every text file in the module's folder, and those are past \
                            the limit of 1,000 files or 8 MiB"
                    .to_owned());
            }
        }
        Ok(texts)
    }
}

pub(super) fn looks_like_module(path: &Path) -> bool {
    let text = read_disk(path).ok().and_then(|bytes| decode(&bytes).ok());
    let defines = |line: &str| line.starts_with("components:") || line.starts_with("entities:");
    text.is_some_and(|(text, _)| text.lines().any(defines))
}

fn real_path(path: &Path) -> PathBuf {
    fs::canonicalize(path).unwrap_or_else(|_| path.to_owned())
}

/// Each path in a folder, and whether it is a folder too.
fn disk_entries(folder: &Path) -> io::Result<Vec<(PathBuf, bool)>> {
    fs::read_dir(folder)?.map(|entry| entry.map(|entry| (entry.path(), entry.path().is_dir()))).collect()
}

fn embedded_entries(embedded: &Dir, folder: &Path) -> Vec<(PathBuf, bool)> {
    let entries = embedded.get_dir(folder).unwrap_or(embedded).entries().iter();
    entries.map(|entry| (entry.path().to_owned(), matches!(entry, DirEntry::Dir(_)))).collect()
}

fn read_disk(path: &Path) -> io::Result<Vec<u8>> {
    // Opening a named pipe would block forever.
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    if metadata.len() > Blueprint::MAX_BYTES {
        return Err(io::Error::new(ErrorKind::FileTooLarge, yaml::too_large()));
    }
    let mut bytes = Vec::new();
    File::open(path)?.take(Blueprint::MAX_BYTES + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}
