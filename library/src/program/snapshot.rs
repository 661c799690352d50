//! Takes a program's files from the disk.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsStr,
    fs::{self, File},
    io::{self, Read},
    os::unix::{ffi::OsStrExt, fs::PermissionsExt},
    path::{Path, PathBuf},
    sync::{Arc, LazyLock},
};

use regex::bytes::Regex;

use super::{
    Listing, SourceFile, Sources, Tool,
    hcl::{Declarations, is_configuration},
    listing::{Kind, Rules, is_within, joined, refusal, relative, settled},
};
use crate::mirror::Confinement;

const MAX_FILES: usize = 10_000;
const MAX_BYTES: u64 = 64 << 20;

const CODE: [&str; 7] = ["tf", "tofu", "sh", "py", "ts", "js", "go"];

/// A command's first path, if that leads out of the program's folder.
static OUTSIDE_PATH: LazyLock<Regex> = LazyLock::new(|| {
    let command = r"\b(?:find|tar|du|rsync|cp -\w*[rRa]\w*)\s+(?:-?[a-zA-Z]*\s+|--[\w=-]+\s+|\S+\.t[\w.]+\s+)*";
    Regex::new(&format!(r#"{command}[\\"']*(?:\$\{{path\.\w+\}}/)?((?:\.\./)+[\w./-]+)"#)).expect("a valid pattern")
});

pub(crate) const PULUMI_PROJECTS: [&str; 3] = ["Pulumi.yaml", "Pulumi.yml", "Pulumi.json"];

/// Each error is a sentence that names paths from the program's folder.
pub(crate) struct Snapshot {
    rules: Arc<Rules>,
    /// With whether each is executable.
    files: BTreeMap<PathBuf, (Vec<u8>, bool)>,
    folders: BTreeSet<PathBuf>,
    packages: BTreeSet<PathBuf>,
    /// See [`Sources::links`].
    links: BTreeMap<PathBuf, PathBuf>,
    bytes: u64,
    /// Whether the files are those of an arg, which has no `exclude` to advise.
    is_of_arg: bool,
    /// Each file that was read, or would have been if it existed.
    pub(crate) read: Vec<PathBuf>,
    pub(crate) listings: Vec<Listing>,
    pub(crate) confinement: Option<Arc<Confinement>>,
}

impl Snapshot {
    pub(crate) fn new(rules: Rules) -> Snapshot {
        let (files, folders, packages, links, read, listings, confinement) = Default::default();
        Snapshot {
            rules: Arc::new(rules),
            files,
            folders,
            packages,
            links,
            bytes: 0,
            is_of_arg: false,
            read,
            listings,
            confinement,
        }
    }

    pub(crate) fn of_arg(rules: Rules) -> Snapshot {
        Snapshot { is_of_arg: true, ..Snapshot::new(rules) }
    }

    /// The program's own folder, and its child modules.
    pub(crate) fn take_program(&mut self, tool: Tool) -> Result<(), String> {
        let dir = self.rules.dir.clone();
        // A look at the top comes first, so that a wrong folder is called wrong and not too large.
        let entries = self.list(&dir)?;
        let names = || entries.iter().filter_map(|(path, _)| path.file_name()?.to_str());
        let holds = |tool| match tool {
            Tool::Pulumi => names().any(|name| PULUMI_PROJECTS.contains(&name)),
            Tool::Tofu => names().any(is_configuration),
        };
        let (wanted, other) = match tool {
            Tool::Pulumi => ("Pulumi.yaml", Tool::Tofu),
            Tool::Tofu => ("*.tf, *.tofu or *.tf.json file", Tool::Pulumi),
        };
        if !holds(tool) {
            let way_out = match holds(other) {
                true => format!("it holds a program for `{}`, so name the body that", other.name()),
                false => "`dir` must name the folder that has one, and `exclude` must not match it".to_owned(),
            };
            return Err(format!("{} has no {wanted}; {way_out}", dir.display()));
        }
        self.walk(&dir, &mut Vec::new())?;
        if tool == Tool::Tofu {
            self.take_children()?;
        }
        self.take_outside_folders()
    }

    /// The folders outside its own that a command of the program goes through. Such commands do not follow a link.
    fn take_outside_folders(&mut self) -> Result<(), String> {
        let is_code = |path: &Path| path.extension().is_some_and(|it| CODE.iter().any(|code| it == *code));
        let texts = self.files.iter().filter(|(path, _)| is_code(path)).map(|(_, (content, _))| content);
        let named = texts
            .flat_map(|text| OUTSIDE_PATH.captures_iter(text))
            .map(|it| joined(self.dir(), OsStr::from_bytes(&it[1])));
        let folders: BTreeSet<_> = named.filter(|it| it.is_dir() && !self.dir().starts_with(it)).collect();
        folders.iter().try_for_each(|folder| self.walk(folder, &mut Vec::new()))
    }

    /// A file or a folder that is asked for by name, and so is taken whatever the patterns say of it.
    pub(crate) fn include(&mut self, path: impl AsRef<Path>) -> Result<(), String> {
        let path = joined(&self.rules.dir, path);
        if is_within(&path, &self.rules.private) {
            let cause = refusal(&self.name(&path));
            self.read.push(path);
            return Err(cause);
        }
        let Some(kind) = Kind::of(&path) else {
            let cause = format!("there is no file or folder {}; `include` starts at `dir`", path.display());
            self.read.push(path);
            return Err(cause);
        };
        self.take(&path, kind, &mut Vec::new())
    }

    pub(crate) fn dir(&self) -> &Path {
        &self.rules.dir
    }

    pub(crate) fn file(&self, path: &Path) -> Option<&[u8]> {
        self.files.get(path).map(|(content, _)| content.as_slice())
    }

    pub(crate) fn files_below<'a>(&'a self, folder: &'a Path) -> impl Iterator<Item = (&'a Path, &'a [u8])> {
        let below = self.files.range(folder.to_owned()..).take_while(move |(path, _)| path.starts_with(folder));
        below.map(|(path, (content, _))| (path.as_path(), content.as_slice()))
    }

    /// The name and content of each file right in a folder.
    pub(crate) fn files_in<'a>(&'a self, folder: &'a Path) -> impl Iterator<Item = (&'a str, &'a [u8])> {
        let own = self.files_below(folder).filter(move |(path, _)| path.parent() == Some(folder));
        own.filter_map(|(path, content)| Some((path.file_name()?.to_str()?, content)))
    }

    /// A file that does not parse is left for the tool to complain of.
    fn take_children(&mut self) -> Result<(), String> {
        let (mut pending, mut seen) = (vec![self.rules.dir.clone()], BTreeSet::new());
        while let Some(parent) = pending.pop() {
            for (name, source) in Declarations::read(self.files_in(&parent)).local_modules() {
                let child = joined(&parent, &source);
                if !child.is_dir() {
                    let (parent, missing) = (parent.display(), child.display().to_string());
                    self.read.push(child);
                    return Err(format!(
                        "the module `{name}` in {parent} has the source `{source}`, but there is no folder {missing}; \
                         put it there, or correct the source"
                    ));
                }
                let child = self.resolve(&child);
                if seen.insert(child.clone()) {
                    self.walk(&child, &mut Vec::new())?;
                    pending.push(child);
                }
            }
        }
        Ok(())
    }

    /// A child module's own `..` starts where its folder really is. So the links on the way stay links.
    fn resolve(&mut self, path: &Path) -> PathBuf {
        let mut real = PathBuf::new();
        for part in path.components() {
            real.push(part);
            if real.is_symlink() {
                self.files.retain(|file, _| !file.starts_with(&real));
                self.folders.retain(|folder| !folder.starts_with(&real));
                let target = settled(&real);
                self.links.insert(std::mem::replace(&mut real, target.clone()), target);
            }
        }
        real
    }

    pub(crate) fn list(&mut self, folder: &Path) -> Result<Vec<(PathBuf, Kind)>, String> {
        self.require_within_reach(folder)?;
        let (listing, entries) = Listing::read(folder, &self.rules);
        self.listings.push(listing);
        entries.map_err(|error| self.unreadable(folder, &error))
    }

    /// `above` has the real paths of the folders on the way here. A link back to one of them is left out.
    fn walk(&mut self, folder: &Path, above: &mut Vec<PathBuf>) -> Result<(), String> {
        let real = fs::canonicalize(folder).map_err(|error| self.unreadable(folder, &error))?;
        if above.contains(&real) || self.links.contains_key(folder) || !self.folders.insert(folder.to_owned()) {
            return Ok(());
        }
        if self.folders.len() > MAX_FILES {
            return Err(self.limit_error("10,000 folders", folder, |_| 1));
        }
        above.push(real);
        self.list(folder)?.into_iter().try_for_each(|(path, kind)| self.take(&path, kind, above))?;
        above.pop();
        Ok(())
    }

    fn take(&mut self, path: &Path, kind: Kind, above: &mut Vec<PathBuf>) -> Result<(), String> {
        if relative(&self.rules.dir, path).to_str().is_none() {
            let way_out = if self.is_of_arg { "" } else { ", or list it under `exclude`" };
            return Err(format!("the name of `{}` is not UTF-8; rename it{way_out}", self.name(path)));
        }
        match kind {
            Kind::Folder => return self.walk(path, above),
            Kind::Packages => drop(self.packages.insert(path.to_owned())),
            Kind::File if self.files.contains_key(path) => {}
            Kind::File => {
                self.require_within_reach(path)?;
                self.read.push(path.to_owned());
                let file = read(path, MAX_BYTES - self.bytes + 1).map_err(|error| self.unreadable(path, &error))?;
                self.bytes += file.0.len() as u64;
                self.files.insert(path.to_owned(), file);
                if self.files.len() > MAX_FILES {
                    return Err(self.limit_error("10,000 files", path, |_| 1));
                } else if self.bytes > MAX_BYTES {
                    return Err(self.limit_error("64 MiB", path, <[u8]>::len));
                }
            }
        }
        Ok(())
    }

    fn require_within_reach(&self, path: &Path) -> Result<(), String> {
        self.confinement.as_ref().map_or(Ok(()), |it| it.check(path)).map_err(|error| self.unreadable(path, &error))
    }

    fn name(&self, path: &Path) -> String {
        let way = relative(&self.rules.dir, path);
        if way.as_os_str().is_empty() { path.display().to_string() } else { way.display().to_string() }
    }

    fn unreadable(&self, path: &Path, error: &io::Error) -> String {
        let way_out = if self.is_of_arg { "" } else { "; if the program does not need it, list it under `exclude`" };
        format!("cannot read `{}`: {error}{way_out}", self.name(path))
    }

    /// Names the entry of the program's folder, or beside it, that weighs most.
    fn limit_error(&self, limit: &str, last: &Path, weight: fn(&[u8]) -> usize) -> String {
        let mut weights = BTreeMap::<PathBuf, usize>::new();
        for (path, (content, _)) in &self.files {
            let way = relative(&self.rules.dir, path);
            let steps = 1 + way.iter().take_while(|part| *part == "..").count();
            *weights.entry(way.iter().take(steps).collect()).or_default() += weight(content);
        }
        let heaviest = weights.into_iter().filter(|(_, weight)| *weight > 1).max_by_key(|(_, weight)| *weight);
        let example = heaviest.map_or_else(|| self.name(last), |(path, _)| path.display().to_string());
        if self.is_of_arg {
            return format!("the files are past the limit of {limit}; `{example}` weighs most");
        }
        format!(
            "the program is past the limit of {limit}; list what it does not need under `exclude`, such as `{example}`"
        )
    }

    /// `workspace` has no link in its path.
    pub(crate) fn finish(self, workspace: &Path) -> Sources {
        let mut root = self.rules.dir.clone();
        for path in self.files.keys().chain(&self.folders).chain(&self.packages).chain(self.links.keys()) {
            while !path.starts_with(&root) && root.pop() {}
        }
        let within = |path: &Path| relative(&root, path).to_string_lossy().into_owned();
        // A file asked for by name may lie among packages, which are there as a whole.
        let files = self.files.into_iter().filter(|(path, _)| !self.packages.iter().any(|it| path.starts_with(it)));
        Sources::new(
            root.strip_prefix(workspace).unwrap_or(&root).to_string_lossy().into_owned(),
            within(&self.rules.dir),
            self.packages.iter().map(|path| within(path)).collect(),
            files.map(|(path, (content, executable))| SourceFile { path: within(&path), content, executable }),
        )
        .with_links(self.links.iter().map(|(path, target)| (within(path), within(target))).collect())
    }
}

fn read(path: &Path, at_most: u64) -> io::Result<(Vec<u8>, bool)> {
    let (file, mut content) = (File::open(path)?, Vec::new());
    let executable = file.metadata()?.permissions().mode() & 0o100 != 0;
    file.take(at_most).read_to_end(&mut content)?;
    Ok((content, executable))
}
