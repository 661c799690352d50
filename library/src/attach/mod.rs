//! Attaches the workspace files that a unit's args name to its definition.

mod scanners;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    fs,
    io::ErrorKind,
    path::{Path, PathBuf},
    sync::Arc,
};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use self::scanners::ScanTarget;
pub use self::scanners::{PlaybookFolder, Reading, scanned_variables};
pub(crate) use self::scanners::{is_searched_folder, yaml_1_1_attribute};
use crate::{
    Definition, Digest, Files, Hasher, Library, Listing, ProblemKind, Segment, Sources, Unit, Value,
    blueprint::{Slot, field},
    module::FieldError,
    program::{Rules, Snapshot, is_within, joined, refusal, relative, settled},
};

/// No arg may name these, since anyone who can edit an arg could then read them through an output.
const PRIVATE: [&str; 2] = ["secrets", ".env"];

/// A path that an arg names, as it is written.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
pub struct NamedPath {
    pub path: String,
    pub reads: Reading,
}

/// The files and folders that were read for a graph's args. The graph stays valid while none of them changes.
#[derive(Debug, Default)]
pub struct Consulted {
    /// Each file that was read, or would have been if it existed.
    pub files: BTreeSet<PathBuf>,
    pub listings: Vec<Listing>,
    pub named: BTreeSet<NamedPath>,
}

impl Sources {
    /// The files that an arg with this path would attach now. `variable` looks up an environment variable.
    pub fn take<'a>(
        workspace: &Path,
        variable: impl Fn(&str) -> Option<&'a str>,
        reading: Reading,
        path: &str,
    ) -> Result<Sources, String> {
        let mut library = Library::default();
        let value = |name: &str| Some((name.to_owned(), variable(name)?.to_owned()));
        library.variables = scanned_variables().filter_map(value).collect();
        (library.workspace, library.home) = (settled(workspace), variable("HOME").map(PathBuf::from));
        Attacher::new(&library).take(reading, path)
    }
}

/// Attaches files during one expansion of a blueprint, and reads each path only once.
pub(crate) struct Attacher<'a> {
    library: &'a Library,
    taken: HashMap<(Reading, String), Result<Sources, String>>,
    definitions: HashMap<Digest, Arc<Definition>>,
    consulted: Consulted,
}

impl<'a> Attacher<'a> {
    pub(crate) fn new(library: &'a Library) -> Attacher<'a> {
        Attacher { library, taken: HashMap::new(), definitions: HashMap::new(), consulted: Consulted::default() }
    }

    /// Gives the unit a definition of its own, if its args name files.
    pub(crate) fn attach(&mut self, unit: &mut Unit) -> Vec<FieldError> {
        let (mut wanted, mut faults) = (Vec::new(), Vec::new());
        for (name, reading) in unit.component.args.iter().filter_map(|(name, arg)| Some((name, arg.reads?))) {
            let own = Segment::Field(name.clone());
            for path in unit.wiring.args.keys().filter(|path| path.segments().first() == Some(&own)) {
                let cause = format!(
                    "`{name}` names a file, which is read before anything runs, so it cannot take a wire; \
                     write the path under `args`"
                );
                faults.push(FieldError::new(ProblemKind::BadWire, Slot::Arg(&path.to_string()).field(), cause));
            }
            let (Some(value), at) = (unit.args.get(name), field(&["args", name])) else { continue };
            match value.as_list() {
                _ if value.is_secret() => wanted.push((reading, at, value)),
                Some(items) => wanted.extend(
                    items.iter().enumerate().map(|(index, item)| (reading, at.then([Segment::Index(index)]), item)),
                ),
                None => wanted.push((reading, at, value)),
            }
        }
        wanted.sort_by_key(|(reading, ..)| *reading);
        let mut attached = BTreeMap::new();
        for (reading, at, value) in wanted {
            match self.sources(reading, value) {
                Ok(found) => attached.extend(found),
                Err(cause) => faults.push(FieldError::new(ProblemKind::BadArg, at, cause)),
            }
        }
        if !attached.is_empty() {
            unit.definition = self.definition(&unit.definition, attached);
        }
        faults
    }

    /// `None` if no arg names a file.
    pub(crate) fn finish(self) -> Option<Arc<Consulted>> {
        (!self.taken.is_empty()).then(|| Arc::new(self.consulted))
    }

    fn definition(&mut self, shared: &Definition, attached: BTreeMap<String, Sources>) -> Arc<Definition> {
        let mut hasher = Hasher::default();
        hasher.bytes(shared.id.as_str());
        for (path, sources) in &attached {
            hasher.bytes(path).bytes(sources.id().as_str());
        }
        let own = |id: &Digest| Arc::new(Definition { id: id.clone(), attached, ..shared.clone() });
        self.definitions.entry(hasher.finish()).or_insert_with_key(own).clone()
    }

    /// `None` for a value that is not a string: it is null, or the arg's schema has already refused it.
    fn sources(&mut self, reading: Reading, value: &Value) -> Result<Option<(String, Sources)>, String> {
        if value.is_secret() {
            return Err("a file's path cannot be secret".to_owned());
        }
        let Some(path) = value.as_str() else { return Ok(None) };
        let key = (reading, path.to_owned());
        if !self.taken.contains_key(&key) {
            let taken = self.take(reading, path);
            self.taken.insert(key.clone(), taken);
            self.consulted.named.insert(NamedPath { path: path.to_owned(), reads: reading });
        }
        Ok(Some((path.to_owned(), self.taken[&key].clone()?)))
    }

    fn locate(&self, workspace: &Path, written: &str) -> Result<PathBuf, String> {
        match written.strip_prefix('~') {
            None if written.trim().is_empty() => Err("the path is empty".to_owned()),
            None => Ok(joined(workspace, written)),
            Some(rest) if rest.is_empty() || rest.starts_with('/') => {
                let home = self.library.home.as_ref().filter(|home| home.is_absolute());
                let home = home.ok_or("`~` stands for HOME, which is not set to an absolute path")?;
                Ok(joined(home, rest.trim_start_matches('/')))
            }
            Some(_) => Err("`~/` is the home folder, but `~user` is not supported; write the path in full".to_owned()),
        }
    }

    pub(crate) fn take(&mut self, reading: Reading, written: &str) -> Result<Sources, String> {
        let workspace = self.library.start_of(&NamedPath { path: written.to_owned(), reads: reading });
        let (scanner, path) = (reading.scanner(), self.locate(workspace, written)?);
        let is_from_workspace = !written.starts_with(['/', '~']);
        self.consulted.files.insert(path.clone());
        let own = [workspace, self.library.workspace()].map(|start| PRIVATE.map(|name| start.join(name)));
        let private: Vec<_> = own.iter().flatten().chain(&self.library.private).map(|it| settled(it)).collect();
        if is_within(&path, &private) {
            return Err(refusal(written));
        }
        let metadata = fs::metadata(&path).map_err(|error| match error.kind() {
            ErrorKind::NotFound | ErrorKind::NotADirectory => {
                let what = if scanner.accepts_folders() { "file or folder" } else { "file" };
                let hint = if is_from_workspace { "; a path starts at the workspace" } else { "" };
                format!("there is no {what} `{written}`{hint}")
            }
            _ => format!("cannot read `{written}`: {error}"),
        })?;
        let (dir, name) = match path.parent().zip(path.file_name()) {
            Some((dir, name)) if metadata.is_file() => (dir, Path::new(name)),
            _ if !metadata.is_dir() => return Err(format!("`{written}` is not a regular file")),
            _ if scanner.accepts_folders() => (path.as_path(), Path::new("")),
            _ => return Err(format!("`{written}` is a folder, and this arg names a file")),
        };
        let mut snapshot = Snapshot::of_arg(Rules::without(dir, private));
        let path = joined(&settled(dir), name);
        let target = ScanTarget { path: &path, written, workspace, variables: &self.library.variables };
        let taken = scanner.scan(&target, &mut snapshot);
        self.consulted.files.extend(snapshot.read.drain(..));
        self.consulted.listings.append(&mut snapshot.listings);
        taken?;
        let mut sources = snapshot.finish(workspace);
        if is_from_workspace {
            sources.root = relative(workspace, &workspace.join(&sources.root)).to_string_lossy().into_owned();
        }
        // Providers look files up by this digest, so identical files at two paths need different ones.
        sources.digest = Hasher::default().bytes(sources.digest.as_str()).bytes(Files::key(written)).finish();
        Ok(sources)
    }
}
