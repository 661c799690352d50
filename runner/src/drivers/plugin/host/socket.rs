//! The folder in which a plugin listens.
//!
//! A plugin serves whoever reaches its socket, with the credentials that it was given. So the folder is private, and it goes
//! as soon as our one connection stands.

use std::{
    env, fs, io,
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
    sync::Once,
    time::Duration,
};

use tempfile::TempDir;

const PREFIX: &str = "wirebay-plugin-";

/// A socket's path has about 100 bytes, of which our folder and the plugin's file take 40.
const LONGEST_BASE: usize = 60;

/// Far longer than a start may take.
const STALE: Duration = Duration::from_secs(600);

pub(super) fn folder() -> io::Result<TempDir> {
    static SWEPT: Once = Once::new();
    let base = base(env::temp_dir());
    SWEPT.call_once(|| {
        let base = base.clone();
        tokio::task::spawn_blocking(move || sweep(&base));
    });
    tempfile::Builder::new().prefix(PREFIX).permissions(fs::Permissions::from_mode(0o700)).tempdir_in(base)
}

fn base(usual: PathBuf) -> PathBuf {
    // The path comes back in a line of text that `|` divides.
    let fits = usual.to_str().is_some_and(|it| it.len() <= LONGEST_BASE && !it.contains(['|', '\n']));
    if fits && usual.is_absolute() && usual.is_dir() { usual } else { PathBuf::from("/tmp") }
}

/// Removes the folders that a kill in the middle of a start has left.
fn sweep(base: &Path) {
    let is_stale = |it: fs::Metadata| {
        let age = it.modified().ok().and_then(|time| time.elapsed().ok());
        it.is_dir() && it.uid() == rustix::process::geteuid().as_raw() && age.is_some_and(|age| age > STALE)
    };
    for entry in fs::read_dir(base).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(PREFIX) && entry.metadata().is_ok_and(is_stale) {
            fs::remove_dir_all(entry.path()).ok();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;

    #[test]
    fn only_our_old_folders_are_swept() {
        let base = tempfile::tempdir().unwrap();
        let made = [("wirebay-plugin-old", 2), ("wirebay-plugin-new", 0), ("other", 2)].map(|(name, age)| {
            let path = base.path().join(name);
            fs::create_dir(&path).unwrap();
            fs::write(path.join("plugin1"), "").unwrap();
            fs::File::open(&path).unwrap().set_modified(SystemTime::now() - STALE * age).unwrap();
            path
        });
        sweep(base.path());
        assert_eq!(made.map(|path| path.exists()), [false, true, true]);
    }

    #[test]
    fn a_temporary_folder_too_long_for_a_socket_is_passed_over() {
        let long = tempfile::Builder::new().prefix(&"x".repeat(LONGEST_BASE)).tempdir().unwrap();
        assert_eq!(base(long.path().to_owned()), Path::new("/tmp"));
        assert_eq!(base("/var".into()), Path::new("/var"));
    }
}
