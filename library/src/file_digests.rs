//! Digests of the files that a library and a graph are made from, under names that two checkouts share.

use std::{
    collections::BTreeMap,
    fs, io,
    path::{Path, PathBuf},
};

use crate::{
    Digest, Library, NamedPath, SourceFile,
    attach::Attacher,
    mirror::is_executable,
    program::{joined, relative, settled},
};

pub type FileDigests = BTreeMap<String, String>;

/// Ignores CRLF, which git adds in some checkouts.
fn digest(content: &[u8]) -> String {
    match str::from_utf8(content) {
        Ok(text) if text.contains('\r') => Digest::of(text.replace("\r\n", "\n")),
        _ => Digest::of(content),
    }
    .to_string()
}

impl SourceFile {
    /// What two checkouts compare the file's content by.
    pub fn digest(&self) -> String {
        digest(&self.content)
    }

    /// `path` is what the file is to be called.
    pub fn read(path: String, from: &Path) -> io::Result<SourceFile> {
        Ok(SourceFile { path, content: fs::read(from)?, executable: is_executable(from) })
    }
}

impl Library {
    /// Where the modules, the files that they read and their programs are, by the path from their library folder.
    pub fn module_paths(&self) -> BTreeMap<String, PathBuf> {
        // A program's files are listed with no link in their paths.
        let folders: Vec<_> = self.folders.iter().flat_map(|folder| [folder.clone(), settled(folder)]).collect();
        let name = |path: &Path| {
            let is_near = |folder: &Path| {
                path.starts_with(&self.workspace) || folder.parent().is_some_and(|above| path.starts_with(above))
            };
            let holder = folders.iter().find(|folder| path.starts_with(folder));
            let from = holder.or_else(|| folders.iter().take(2).find(|folder| is_near(folder)))?;
            Some(relative(from, path).display().to_string())
        };
        let files = self.sources.iter().filter(|path| path.is_file());
        files.filter_map(|path| Some((name(&joined("".as_ref(), path))?, path.clone()))).collect()
    }

    /// The digests of the files in [`Library::module_paths`].
    pub fn module_digests(&self) -> FileDigests {
        self.module_paths().into_iter().filter_map(|(name, path)| Some((name, digest(&fs::read(path).ok()?)))).collect()
    }

    /// The files that an arg's path attaches, each with its path from the workspace. Empty if the path cannot be read.
    pub fn named_files(&self, named: &NamedPath) -> Vec<SourceFile> {
        let Ok(sources) = Attacher::new(self).take(named.reads, &named.path) else { return Vec::new() };
        let name = |path: &str| joined(sources.root.as_ref(), path).display().to_string();
        sources.files().into_iter().flatten().map(|file| SourceFile { path: name(&file.path), ..file }).collect()
    }

    /// The digests of [`Library::named_files`].
    pub fn named_digests(&self, named: &NamedPath) -> FileDigests {
        self.named_files(named).into_iter().map(|file| (file.path, digest(&file.content))).collect()
    }
}
