//! A program's recorded files, among links to all else that is on the disk. So any path reads what it would from the
//! program's own folder, and a new file in that folder lands in the copy.
//!
//! It stays from run to run, since a program may count the files that it writes among its objects.

mod metadata;
mod packages;
mod placeholders;
#[cfg(test)]
mod tests;
mod walks;
mod wrappers;
mod writes;

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    io::{self, ErrorKind},
    os::unix::fs::{PermissionsExt, symlink},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use wirebay_library::{Digest, Sources, is_tofu_input, joined, relative, settled};

use self::{packages::Packages, placeholders::Placeholders, walks::Walks};
use crate::Environment;

/// What the tools keep in a program's folder. Through a link, they would use and change the user's.
const TOOLS_OWN: [&str; 5] = [".terraform", "terraform.tfstate", "errored.tfstate", "zzz_wirebay_", "Pulumi."];

#[derive(Default, PartialEq, Serialize, Deserialize)]
struct Manifest {
    /// Where the workspace was.
    workspace: PathBuf,
    /// Where the program's folder was, from the workspace.
    dir: PathBuf,
    /// By the path from the workspace: the digest of each file or link, and whether it is executable.
    files: BTreeMap<PathBuf, (Digest, bool)>,
}

pub(super) struct WorkingCopy {
    /// It stands for `/`.
    top: PathBuf,
    pub dir: PathBuf,
    workspace: PathBuf,
    origin: PathBuf,
    private: PathBuf,
    /// Any folder in these is linked. A link to one further out would lead a search of the copy through the whole disk.
    near: [PathBuf; 2],
    /// The real folders that hold recorded OpenTofu files. No other such file may show there.
    modules: BTreeSet<PathBuf>,
    /// Entries that are removed when the copy is closed: files that often hold secrets, and links out of the workspace.
    temporary: Vec<PathBuf>,
    /// The real paths of the recorded files, and of what it has a link to.
    recorded: BTreeSet<PathBuf>,
    linked: Vec<PathBuf>,
    /// The real folders that it has a link or a placeholder for, but for hidden ones.
    linked_folders: Vec<PathBuf>,
    packages: Vec<Packages>,
    placeholders: Placeholders,
    walks: Option<Walks>,
}

impl WorkingCopy {
    pub(super) fn fill(
        folder: &Path,
        environment: &Environment,
        sources: &Sources,
        left_out: &[String],
    ) -> io::Result<WorkingCopy> {
        let workspace = settled(&std::path::absolute(&environment.workspace)?);
        let around = |folder: &Path| {
            let above = folder.parent().unwrap_or(folder);
            above.ancestors().find(|it| it.join(".git").exists()).unwrap_or(above).to_owned()
        };
        let mut copy = WorkingCopy {
            near: [around(&workspace), around(&joined(&workspace, &sources.root))],
            top: settled(folder).join("root"),
            dir: PathBuf::new(),
            origin: joined(&joined(&workspace, &sources.root), &sources.dir),
            private: settled(&environment.private),
            workspace,
            modules: BTreeSet::new(),
            temporary: Vec::new(),
            recorded: BTreeSet::new(),
            linked: Vec::new(),
            linked_folders: Vec::new(),
            packages: Vec::new(),
            placeholders: Placeholders::default(),
            walks: None,
        };
        copy.dir = copy.place(&copy.origin);
        copy.packages = copy.find_packages(sources);
        copy.packages.iter().try_for_each(Packages::close)?;
        copy.remove_hard_links()?;
        copy.unlink(Path::new("/"))?;
        copy.write_files(folder, sources)?;
        copy.link(Path::new("/"))?;
        copy.recorded.iter().try_for_each(|real| metadata::mirror(real, &copy.place(real), &copy.top))?;
        copy.packages.iter().try_for_each(Packages::open)?;
        copy.write_wrappers(environment)?;
        for path in left_out {
            let real = joined(&copy.workspace, path);
            let place = copy.place(&real);
            if place.parent().is_some_and(is_folder) && place.symlink_metadata().is_err() && copy.shows(&real) {
                copy.placeholders.put(&place, path)?;
                copy.temporary.push(place);
                copy.linked_folders.push(real);
            }
        }
        Ok(copy)
    }

    fn is_packages(&self, real: &Path) -> bool {
        self.packages.iter().any(|it| it.real == real)
    }

    /// The paths that the program has tried to read and the copy lacks: files that only the server has, and distant folders.
    pub(super) fn missed(&self) -> Vec<String> {
        self.placeholders.followed()
    }

    fn is_near(&self, real: &Path) -> bool {
        self.near.iter().any(|near| real.starts_with(near))
    }

    /// `real` is absolute, or starts at the workspace.
    fn place(&self, real: &Path) -> PathBuf {
        self.top.join(joined(&self.workspace, real).strip_prefix("/").unwrap_or(real))
    }

    /// Writes only the files whose source has changed, so what the program has made of the others stays.
    fn write_files(&mut self, folder: &Path, sources: &Sources) -> io::Result<()> {
        let files = sources.files().ok_or_else(|| io::Error::other("the recorded files cannot be opened"))?;
        let from_workspace = |path: &str| joined(sources.root.as_ref(), path);
        let entries = files.iter().map(|it| (from_workspace(&it.path), (Digest::of(&it.content), it.executable)));
        let links = sources.links.iter().map(|(path, to)| (from_workspace(path), (Digest::of(to.as_bytes()), false)));
        let (workspace, dir) = (self.workspace.clone(), from_workspace(&sources.dir));
        let after = Manifest { workspace, dir, files: entries.chain(links).collect() };
        let before = self.follow_folder(self.follow_workspace(folder, sources)?, &after.dir)?;
        // Old files are removed before the manifest is written, and new ones after, so a kill leaves no file unlisted.
        for path in before.files.keys().filter(|path| after.files.get(*path) != before.files.get(*path)) {
            let place = self.place(path);
            absent_is_fine(fs::remove_file(&place))?;
            // An empty folder would hide the placeholder that is to take its place.
            _ = place.ancestors().skip(1).try_for_each(fs::remove_dir);
        }
        if before != after {
            write(&folder.join("files.json"), &serde_json::to_vec(&after)?, 0o600)?;
        }
        fs::create_dir_all(&self.dir)?;
        for file in &files {
            let path = from_workspace(&file.path);
            let (place, name) = (self.place(&path), name_of(&path));
            if !before.files.contains_key(&path) || !place.exists() || place.is_symlink() {
                write(&place, &file.content, if file.executable { 0o755 } else { 0o644 })?;
            }
            self.modules.extend(is_tofu_input(name).then(|| joined(&self.workspace, path.with_file_name(""))));
            self.temporary.extend(may_hold_secrets(name).then_some(place));
            self.recorded.insert(joined(&self.workspace, &path));
        }
        for (path, target) in &sources.links {
            let [link, target] = [path, target].map(|it| self.place(&from_workspace(it)));
            let parent = link.parent().unwrap_or(&self.top);
            absent_is_fine(fs::remove_dir_all(&link))?;
            fs::create_dir_all(parent)?;
            symlink(relative(parent, &target), &link)?;
        }
        Ok(())
    }

    /// Moves what the program has written to where the workspace is today. Returns the list of the files that are ours.
    fn follow_workspace(&self, folder: &Path, sources: &Sources) -> io::Result<Manifest> {
        let read = |name: &str| fs::read(folder.join(name)).unwrap_or_default();
        let (transit, mut to) = (folder.join("copy"), self.place(&self.workspace));
        let manifest = serde_json::from_slice::<Manifest>(&read("files.json")).ok();
        let manifest = match manifest {
            Some(manifest) if manifest.workspace == self.workspace => return Ok(manifest),
            Some(manifest) => {
                absent_is_fine(fs::rename(self.place(&manifest.workspace), &transit))?;
                manifest
            }
            // A copy of 0.1.0 starts at the root that its files had then, and is in `copy` already.
            None => {
                let parts: Vec<_> = Path::new(&sources.dir).iter().collect();
                let depth = (0..parts.len()).find(|at| transit.join(PathBuf::from_iter(&parts[*at..])).is_dir());
                let root = joined(sources.root.as_ref(), PathBuf::from_iter(&parts[..depth.unwrap_or(parts.len())]));
                let files: BTreeMap<String, _> = serde_json::from_slice(&read("manifest.json")).unwrap_or_default();
                to = self.place(&root);
                let files = files.into_iter().map(|(path, entry)| (root.join(path), entry)).collect();
                Manifest { files, dir: joined(sources.root.as_ref(), &sources.dir), ..Manifest::default() }
            }
        };
        if transit.exists() {
            fs::create_dir_all(to.parent().unwrap_or(&self.top))?;
            fs::rename(&transit, &to)?;
        }
        Ok(manifest)
    }

    /// What the program has written beside itself goes along when its folder is moved.
    fn follow_folder(&self, manifest: Manifest, dir: &Path) -> io::Result<Manifest> {
        let old = self.place(&manifest.dir);
        if self.dir.exists() || self.dir.starts_with(&old) || !old.exists() {
            return Ok(manifest);
        }
        fs::create_dir_all(self.dir.parent().unwrap_or(&self.top))?;
        fs::rename(old, &self.dir)?;
        let moved = |path: &PathBuf| path.strip_prefix(&manifest.dir).map_or(path.clone(), |rest| dir.join(rest));
        let files = manifest.files.iter().map(|(path, entry)| (moved(path), entry.clone())).collect();
        Ok(Manifest { files, ..manifest })
    }

    fn shows(&self, real: &Path) -> bool {
        let (name, folder) = (name_of(real), real.parent().unwrap_or(real));
        let is_tools = folder == self.origin && TOOLS_OWN.iter().any(|start| name.starts_with(start));
        let is_code = is_tofu_input(name) && self.modules.contains(folder);
        let holds_copies = real == self.private || real == self.private.join("programs") || self.top.starts_with(real);
        !is_tools && !is_code && !holds_copies && name != "__pycache__"
    }

    fn link(&mut self, folder: &Path) -> io::Result<()> {
        // A folder may be gone, or closed to listing, and the copy's own files are still there.
        let entries = [folder, &self.place(folder)].map(|it| fs::read_dir(it).into_iter().flatten().flatten());
        let names: BTreeSet<_> = entries.into_iter().flatten().map(|entry| entry.file_name()).collect();
        for real in names.into_iter().map(|name| folder.join(name)) {
            let place = self.place(&real);
            match place.symlink_metadata() {
                _ if self.is_packages(&real) => {}
                Ok(there) if there.is_dir() => self.link(&real)?,
                // Like the rest of the program's folder, it takes new files for this instance alone.
                Err(_) if real.starts_with(&self.origin) && self.shows(&real) && has_only_folders(&real) => {
                    fs::create_dir(&place)?;
                    self.link(&real)?;
                }
                Err(_) if self.shows(&real) => self.show(&real, place)?,
                _ => {}
            }
        }
        Ok(())
    }

    fn show(&mut self, real: &Path, place: PathBuf) -> io::Result<()> {
        let name = name_of(real);
        let is_near = self.is_near(real);
        if is_near || name == "node_modules" || !real.is_dir() {
            symlink(real, &place)?;
            self.linked.extend(is_near.then(|| real.to_owned()));
        } else if !name.starts_with('.') {
            self.placeholders.put(&place, &real.to_string_lossy())?;
        }
        self.linked_folders.extend((is_folder(real) && !name.starts_with('.')).then(|| real.to_owned()));
        self.temporary.extend((!real.starts_with(&self.workspace) || may_hold_secrets(name)).then_some(place));
        Ok(())
    }

    /// Removes the links of the run before, and leaves those that the program has made.
    fn unlink(&self, folder: &Path) -> io::Result<()> {
        for entry in fs::read_dir(self.place(folder)).into_iter().flatten() {
            let entry = entry?;
            let (real, kind) = (folder.join(entry.file_name()), entry.file_type()?);
            if walks::is_probe(&entry.file_name()) {
                walks::remove_probe(&entry.path())?;
            } else if kind.is_dir() {
                self.unlink(&real)?;
            } else if kind.is_symlink()
                && fs::read_link(entry.path()).is_ok_and(|to| to == real || Placeholders::owns(&to))
            {
                fs::remove_file(entry.path())?;
            }
        }
        Ok(())
    }
}

impl Drop for WorkingCopy {
    fn drop(&mut self) {
        self.temporary.iter().for_each(|path| drop(fs::remove_file(path)));
        self.packages.iter().for_each(|packages| drop(packages.close()));
    }
}

fn name_of(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

fn is_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|it| it.is_dir())
}

fn has_only_folders(path: &Path) -> bool {
    is_folder(path) && fs::read_dir(path).is_ok_and(|entries| entries.flatten().all(|it| has_only_folders(&it.path())))
}

fn may_hold_secrets(name: &str) -> bool {
    name.starts_with(".env") || [".tfvars", ".tfvars.json", ".tfbackend"].iter().any(|end| name.ends_with(end))
}

fn write(path: &Path, content: &[u8], mode: u32) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    if is_folder(path) {
        fs::remove_dir_all(path)?;
    }
    let mut draft = tempfile::Builder::new().permissions(fs::Permissions::from_mode(mode)).tempfile_in(folder)?;
    io::Write::write_all(&mut draft, content)?;
    draft.persist(path).map(drop).map_err(|error| error.error)
}

fn absent_is_fine(done: io::Result<()>) -> io::Result<()> {
    done.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}
