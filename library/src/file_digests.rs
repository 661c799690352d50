//! Digests of the files that a library and a graph are made from, under names that two checkouts share.

use std::{collections::BTreeMap, fs, path::Path};

use crate::{
    Digest, Library, NamedPath,
    attach::Attacher,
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

impl Library {
    /// Digests of the modules, the files that they read and their programs, by the path from their library folder.
    pub fn module_digests(&self) -> FileDigests {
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
        files.filter_map(|path| Some((name(&joined("".as_ref(), path))?, digest(&fs::read(path).ok()?)))).collect()
    }

    /// Digests of the files that an arg's path attaches, by the path from the workspace. Empty if the path cannot be
    /// read.
    pub fn named_digests(&self, named: &NamedPath) -> FileDigests {
        let Ok(sources) = Attacher::new(self).take(named.reads, &named.path) else { return FileDigests::new() };
        let name = |path: &str| joined(sources.root.as_ref(), path).display().to_string();
        sources.files().into_iter().flatten().map(|file| (name(&file.path), digest(&file.content))).collect()
    }
}
