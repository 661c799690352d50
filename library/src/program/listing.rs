//! Which entries of a folder belong to a program.

use std::{
    ffi::OsStr,
    fs, io,
    path::{Component, Path, PathBuf},
    sync::Arc,
};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

/// They come before a module's own patterns, so a `!` can take one back.
const DEFAULT_EXCLUDES: [&str; 19] = [
    ".git",
    ".terraform",
    "*.tfstate*",
    ".pulumi",
    ".wirebay",
    "zzz_wirebay_*",
    "__pycache__",
    ".mypy_cache",
    ".pytest_cache",
    ".ruff_cache",
    ".idea",
    ".vscode",
    ".DS_Store",
    "*~",
    ".*.sw[a-px]",
    ".#*",
    "\\#*#",
    "*___jb_tmp___",
    "*___jb_old___",
];

#[derive(Debug)]
pub(crate) struct Rules {
    /// The program's own folder, with no link in its path.
    pub(super) dir: PathBuf,
    /// The same as its module spells it.
    written: PathBuf,
    patterns: Gitignore,
    /// Left out, whatever the patterns say.
    always_excluded: Vec<PathBuf>,
    /// What lies in these is left out by whatever link it is reached, and cannot be asked for by name.
    pub(super) private: Vec<PathBuf>,
}

impl Rules {
    /// Fails with the position of a pattern, and what is wrong with it.
    pub(crate) fn new(dir: &Path, module: &Path, exclude: &[&str]) -> Result<Rules, (usize, String)> {
        let mut builder = GitignoreBuilder::new(".");
        for (index, pattern) in DEFAULT_EXCLUDES.iter().chain(exclude).enumerate() {
            // Git would match nothing with `./a`, which can only mean `/a`.
            let pattern = if pattern.starts_with("./") { &pattern[1..] } else { pattern };
            let fault = |error: ignore::Error| (index.saturating_sub(DEFAULT_EXCLUDES.len()), error.to_string());
            builder.add_line(None, pattern).map_err(fault)?;
        }
        let patterns = builder.build().map_err(|error| (0, error.to_string()))?;
        Ok(Rules {
            dir: settled(dir),
            written: dir.to_owned(),
            patterns,
            always_excluded: vec![settled(module)],
            private: Vec::new(),
        })
    }

    /// With no patterns but the standard ones.
    pub(crate) fn without(dir: &Path, private: Vec<PathBuf>) -> Rules {
        Rules {
            always_excluded: Vec::new(),
            private,
            ..Rules::new(dir, dir, &[]).expect("the standard patterns are valid")
        }
    }

    fn takes(&self, path: &Path, is_folder: bool) -> bool {
        !self.always_excluded.iter().any(|it| it == path)
            && !self.patterns.matched(relative(&self.dir, path), is_folder).is_ignore()
            && !is_within(path, &self.private)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    File,
    Folder,
    Packages,
}

impl Kind {
    /// `None` for a broken link, a pipe or a socket.
    pub(crate) fn of(path: &Path) -> Option<Kind> {
        let metadata = fs::metadata(path).ok()?;
        match metadata.is_dir() {
            true if path.ends_with("node_modules") || path.join("pyvenv.cfg").exists() => Some(Kind::Packages),
            true => Some(Kind::Folder),
            false => metadata.is_file().then_some(Kind::File),
        }
    }
}

/// A folder that a program's files were taken from. A file that comes or goes shows here, unless it is left out.
#[derive(Clone, Debug)]
pub struct Listing {
    pub path: PathBuf,
    rules: Arc<Rules>,
    /// `None` if it could not be listed.
    entries: Option<Vec<(PathBuf, Kind)>>,
}

impl Listing {
    pub(super) fn read(path: &Path, rules: &Arc<Rules>) -> (Listing, io::Result<Vec<(PathBuf, Kind)>>) {
        let entries = list(path, rules);
        (Listing { path: path.to_owned(), rules: rules.clone(), entries: entries.as_ref().ok().cloned() }, entries)
    }

    /// Whether the folder has the same entries as it had.
    pub fn is_current(&self) -> bool {
        let Rules { dir, written, .. } = &*self.rules;
        list(&self.path, &self.rules).ok() == self.entries && (self.path != *dir || settled(written) == *dir)
    }

    /// Whether an entry of this name would be part of the program.
    pub fn takes(&self, name: &OsStr) -> bool {
        let path = self.path.join(name);
        self.rules.takes(&path, path.is_dir())
    }

    /// The folder of the program that it was made for, as its module spells it.
    pub(crate) fn program_folder(&self) -> &Path {
        &self.rules.written
    }

    /// The folders of installed packages.
    pub(crate) fn packages(&self) -> impl Iterator<Item = &PathBuf> {
        self.entries.iter().flatten().filter(|(_, kind)| *kind == Kind::Packages).map(|(path, _)| path)
    }

    /// The files that were taken.
    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.entries.iter().flatten().filter(|(_, kind)| *kind == Kind::File).map(|(path, _)| path)
    }
}

pub(super) fn list(folder: &Path, rules: &Rules) -> io::Result<Vec<(PathBuf, Kind)>> {
    let mut entries = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        let kind = Kind::of(&path).filter(|kind| rules.takes(&path, *kind != Kind::File));
        entries.extend(kind.map(|kind| (path, kind)));
    }
    entries.sort_by(|(one, _), (other, _)| one.cmp(other));
    Ok(entries)
}

/// Joins by spelling alone, so that the result has no `.` or `..` inside.
pub fn joined(folder: &Path, path: impl AsRef<Path>) -> PathBuf {
    let mut whole = PathBuf::new();
    for part in folder.join(path).components() {
        match part {
            Component::ParentDir if whole.file_name().is_some() || whole.has_root() => drop(whole.pop()),
            part => whole.push(part),
        }
    }
    whole
}

/// The path with no link in it, as far as it exists.
pub fn settled(path: &Path) -> PathBuf {
    let real = |above: &Path| Some(joined(&fs::canonicalize(above).ok()?, path.strip_prefix(above).ok()?));
    path.ancestors().find_map(real).unwrap_or_else(|| path.to_owned())
}

/// Whether a path leads to one of `places`, or below it. They have no link in them.
pub(crate) fn is_within(path: &Path, places: &[PathBuf]) -> bool {
    !places.is_empty() && {
        let real = settled(path);
        places.iter().any(|place| real.starts_with(place))
    }
}

pub(crate) fn refusal(name: &str) -> String {
    format!("`{name}` is among Wirebay's own settings, keys, secrets and state, which no arg may name")
}

/// The way from a folder to a path. Both are absolute.
pub fn relative(folder: &Path, path: &Path) -> PathBuf {
    let shared = folder.components().zip(path.components()).take_while(|(one, other)| one == other).count();
    folder.components().skip(shared).map(|_| Component::ParentDir).chain(path.components().skip(shared)).collect()
}
