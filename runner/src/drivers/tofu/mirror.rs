//! The plugin folders as one mirror, which has each provider under both public registries' names.

use std::{
    collections::BTreeMap,
    fs, io,
    os::unix::fs::{DirBuilderExt, symlink},
    path::{Path, PathBuf},
};

use wirebay_library::Hasher;

use crate::Environment;

const REGISTRIES: [&str; 2] = ["registry.opentofu.org", "registry.terraform.io"];

/// By `HOST/NAMESPACE/NAME/VERSION/OS_ARCH`, or `HOST/NAMESPACE/NAME/FILE.zip`: where that package really is.
pub(super) struct Mirror(BTreeMap<PathBuf, PathBuf>);

impl Mirror {
    pub(super) fn list(environment: &Environment) -> Mirror {
        let mut packages = BTreeMap::new();
        for folder in environment.plugin_dirs.iter().map(|folder| environment.workspace.join(folder)) {
            let versions = (0..4).fold(vec![folder.clone()], |level, _| level.iter().flat_map(entries).collect());
            let zipped = versions.iter().filter(|path| path.extension().is_some_and(|it| it == "zip")).cloned();
            for package in zipped.chain(versions.iter().flat_map(entries)) {
                packages.entry(package.strip_prefix(&folder).unwrap_or(&package).to_owned()).or_insert(package);
            }
        }
        for (name, package) in packages.clone() {
            if let Some(rest) = REGISTRIES.iter().find_map(|host| name.strip_prefix(host).ok()) {
                for host in REGISTRIES {
                    packages.entry(Path::new(host).join(rest)).or_insert_with(|| package.clone());
                }
            }
        }
        Mirror(packages)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Drops every version of these providers, each given as `NAMESPACE/NAME`.
    pub(super) fn without(mut self, providers: &[String]) -> Mirror {
        let is_of = |name: &Path, provider| name.iter().skip(1).collect::<PathBuf>().starts_with(provider);
        self.0.retain(|name, _| !providers.iter().any(|provider| is_of(name, provider)));
        self
    }

    /// Lays the mirror out as links, once for all instances. It is named for its content and never changes, so it needs no lock.
    pub(super) fn place(&self, environment: &Environment) -> io::Result<PathBuf> {
        let mut links = Vec::new();
        for (name, package) in &self.0 {
            // The tools follow a link to a file, but none to a package's folder.
            match package.is_dir() {
                true => links.extend(entries(package).filter_map(|file| Some((name.join(file.file_name()?), file)))),
                false => links.push((name.clone(), package.clone())),
            }
        }
        links.sort();
        let digest = Hasher::default().bytes(format!("{links:?}")).finish();
        let shared = shared(environment)?;
        let place = shared.join(format!("mirror-{}", digest.as_str()));
        if !place.exists() {
            let draft = tempfile::tempdir_in(&shared)?;
            for (name, file) in links {
                let link = draft.path().join(name);
                fs::create_dir_all(link.parent().unwrap_or(&link))?;
                symlink(file, link)?;
            }
            fs::rename(draft.path(), &place).or_else(|error| if place.exists() { Ok(()) } else { Err(error) })?;
        }
        Ok(place)
    }
}

/// The folder for what all instances share.
pub(super) fn shared(environment: &Environment) -> io::Result<PathBuf> {
    let folder = environment.private.join("tofu");
    fs::DirBuilder::new().recursive(true).mode(0o700).create(&folder).map(|()| folder)
}

fn entries<P: AsRef<Path>>(folder: P) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}
