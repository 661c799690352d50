//! An instance's working copy of its program, which leaves the program's own folder untouched.
//!
//! It stays from run to run, since a program may write files beside itself and count them among its objects.

use std::{
    collections::BTreeMap,
    fs::{self, File, TryLockError},
    io::{self, ErrorKind},
    os::unix::fs::{DirBuilderExt, PermissionsExt, symlink},
    path::{Path, PathBuf},
    time::Duration,
};

use tempfile::TempDir;
use wirebay_library::{Digest, Sources};

use crate::Environment;

/// Each copied file's digest and whether it is executable.
type Manifest = BTreeMap<String, (Digest, bool)>;

pub(crate) struct Folder {
    path: PathBuf,
    pub dir: PathBuf,
    pub scratch: PathBuf,
    /// The copies of files that often hold secrets. They are there only while the folder is open.
    delicate: Vec<PathBuf>,
    _lock: File,
    _temporary: Option<TempDir>,
}

impl Folder {
    /// Waits until nobody else uses the folder, and brings its sources in line. One with no name goes when it is dropped.
    pub(crate) async fn open(environment: &Environment, name: Option<&str>, sources: &Sources) -> io::Result<Folder> {
        let (path, temporary) = match name {
            Some(name) => (environment.private.join("programs").join(name), None),
            None => {
                let private = fs::Permissions::from_mode(0o700);
                let temporary = tempfile::Builder::new().prefix("wirebay-plan-").permissions(private).tempdir()?;
                (temporary.path().to_owned(), Some(temporary))
            }
        };
        let (copy, scratch) = (path.join("copy"), path.join("tool"));
        fs::DirBuilder::new().recursive(true).mode(0o700).create(&scratch)?;
        let lock = File::create(path.join("lock"))?;
        while let Err(error) = lock.try_lock() {
            let TryLockError::WouldBlock = error else { return Err(error.into()) };
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        let dir = copy.join(&sources.dir).components().collect();
        let mut folder = Folder { dir, path, scratch, delicate: Vec::new(), _lock: lock, _temporary: temporary };
        let (root, sources) = (environment.workspace.join(&sources.root), sources.clone());
        tokio::task::spawn_blocking(move || folder.fill(&copy, &root, &sources).map(|()| folder)).await?
    }

    /// Writes only the files whose source has changed, so what the program has made of the others stays.
    fn fill(&mut self, copy: &Path, root: &Path, sources: &Sources) -> io::Result<()> {
        let files = sources.files().ok_or_else(|| io::Error::other("the recorded files cannot be opened"))?;
        self.delicate = files.iter().filter(|it| is_delicate(&it.path)).map(|it| copy.join(&it.path)).collect();
        let listing = self.path.join("manifest.json");
        let before: Manifest =
            fs::read(&listing).ok().and_then(|it| serde_json::from_slice(&it).ok()).unwrap_or_default();
        let after: Manifest =
            files.iter().map(|it| (it.path.clone(), (Digest::of(&it.content), it.executable))).collect();
        let stale: Vec<_> = before.keys().filter(|path| after.get(*path) != before.get(*path)).collect();
        // An old file goes before the list says so, and a new one is listed before it comes. So a kill leaves none astray.
        stale.into_iter().try_for_each(|path| absent_is_fine(fs::remove_file(copy.join(path))))?;
        if before != after {
            write(&listing, &serde_json::to_vec(&after)?, 0o600)?;
        }
        fs::create_dir_all(&self.dir)?;
        for file in files.iter().filter(|file| !before.contains_key(&file.path) || !copy.join(&file.path).exists()) {
            write(&copy.join(&file.path), &file.content, if file.executable { 0o755 } else { 0o644 })?;
        }
        for packages in &sources.packages {
            let link = copy.join(packages);
            if link.is_symlink() || !link.exists() {
                absent_is_fine(fs::remove_file(&link))?;
                fs::create_dir_all(link.parent().unwrap_or(copy))?;
                symlink(root.join(packages), link)?;
            }
        }
        Ok(())
    }

    pub(crate) fn remove(self) {
        // It holds nothing that is recorded, so what cannot be removed does no harm.
        fs::remove_dir_all(&self.path).ok();
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        self.delicate.iter().for_each(|path| drop(fs::remove_file(path)));
    }
}

fn is_delicate(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    name.starts_with(".env") || [".tfvars", ".tfvars.json", ".tfbackend"].iter().any(|end| name.ends_with(end))
}

fn write(path: &Path, content: &[u8], mode: u32) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    if path.is_dir() {
        fs::remove_dir_all(path)?;
    }
    let mut draft = tempfile::Builder::new().permissions(fs::Permissions::from_mode(mode)).tempfile_in(folder)?;
    io::Write::write_all(&mut draft, content)?;
    draft.persist(path).map(drop).map_err(|error| error.error)
}

fn absent_is_fine(removed: io::Result<()>) -> io::Result<()> {
    removed.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

#[cfg(test)]
mod tests {
    use wirebay_library::SourceFile;

    use super::*;

    fn sources(files: &[(&str, &str)]) -> Sources {
        let file = |(path, text): &(&str, &str)| SourceFile {
            path: (*path).to_owned(),
            content: text.as_bytes().to_vec(),
            executable: path.ends_with(".sh"),
        };
        Sources::new("code".into(), "app".into(), vec!["app/venv".into()], files.iter().map(file))
    }

    #[tokio::test]
    async fn a_copy_follows_its_sources_and_keeps_what_the_program_wrote() {
        let workspace = tempfile::tempdir().unwrap();
        let private = workspace.path().join(".wirebay");
        let environment = Environment { workspace: workspace.path().into(), private, ..Environment::default() };
        let first = sources(&[("app/a", "1"), ("app/b", "1"), ("app/made", "1"), ("lib/run.sh", "1")]);
        let dir = Folder::open(&environment, Some("x"), &first).await.unwrap().dir.clone();
        fs::write(dir.join("made"), "by the program").unwrap();
        fs::write(dir.join("extra"), "by the program").unwrap();

        let second = sources(&[("app/a", "2"), ("app/made", "1"), ("lib/run.sh", "1")]);
        let folder = Folder::open(&environment, Some("x"), &second).await.unwrap();
        let read = |name: &str| fs::read_to_string(dir.join(name)).unwrap_or_default();
        assert_eq!(["a", "b", "made", "extra"].map(read), ["2", "", "by the program", "by the program"]);
        assert_ne!(dir.join("../lib/run.sh").metadata().unwrap().permissions().mode() & 0o100, 0);
        assert_eq!(fs::read_link(dir.join("venv")).unwrap(), workspace.path().join("code/app/venv"));
        folder.remove();
        assert!(!dir.exists());
    }

    #[tokio::test]
    async fn a_file_of_variables_is_in_the_copy_only_while_it_is_open() {
        let workspace = tempfile::tempdir().unwrap();
        let environment = Environment { private: workspace.path().into(), ..Environment::default() };
        let sources = sources(&[("app/main.tf", "1"), ("app/terraform.tfvars", "1"), ("app/.env", "1")]);
        for _ in 0..2 {
            let folder = Folder::open(&environment, Some("x"), &sources).await.unwrap();
            let dir = folder.dir.clone();
            let there = || ["main.tf", "terraform.tfvars", ".env"].map(|name| dir.join(name).exists());
            assert_eq!(there(), [true; 3]);
            drop(folder);
            assert_eq!(there(), [true, false, false]);
        }
    }
}
