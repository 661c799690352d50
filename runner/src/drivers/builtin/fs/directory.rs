//! `fs.directory`: a folder on the runner's machine.

use std::{
    fs::{self, DirBuilder, Permissions},
    io::{self, ErrorKind},
    os::unix::fs::{DirBuilderExt, PermissionsExt},
};

use async_trait::async_trait;
use wirebay_library::{Map, ResourceType};

use super::target::{self, Kind, Target};
use crate::{
    Context, Diff, Failure, Object, ObjectKind, Observation, Owner, Prior, Provider, ProviderError,
    drivers::{
        common::{
            compare,
            settings::{Check, Settings, optional, required},
        },
        object,
    },
};

pub(in crate::drivers) struct Directory;

impl Directory {
    pub(in crate::drivers) const TYPE: ResourceType = ResourceType {
        name: "fs.directory",
        attributes: &[required("path"), optional("mode")],
        results: &["path"],
        verbs: &[],
    };
}

fn object_for(settings: &Map) -> Object {
    object([("path", settings.value("path").clone())])
}

fn make(target: &Target, mode: u32) -> io::Result<()> {
    target.make_parents()?;
    match DirBuilder::new().mode(0o700).create(&target.path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => _ = target.stat(Kind::Directory)?,
        result => result?,
    }
    target.set_mark(&target.path);
    fs::set_permissions(&target.path, Permissions::from_mode(mode))?;
    target.sync_parent()
}

fn remove(target: &Target) -> io::Result<()> {
    if !target.is_ours_to_delete(Kind::Directory)? {
        return Ok(());
    }
    match fs::remove_dir(&target.path) {
        Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty => {
            let entry = fs::read_dir(&target.path).into_iter().flatten().flatten().next();
            let example = entry.map(|entry| format!(" (it holds {})", entry.file_name().display())).unwrap_or_default();
            Err(io::Error::other(format!("it is not empty{example}; empty it and run this again")))
        }
        result => target::if_present(result).and_then(|_| target.sync_parent()),
    }
}

#[async_trait]
impl Provider for Directory {
    fn nature(&self) -> ObjectKind {
        ObjectKind::Marked
    }

    async fn check(&self, cx: &Context<'_>, with: Map) -> Result<Map, ProviderError> {
        let with = Check::new(&Directory::TYPE, with)?.read("path", |path| target::path(cx, path))?;
        Ok(with.or("mode", "0755").read("mode", super::mode)?.done())
    }

    fn identity(&self, cx: &Context<'_>, settings: &Map) -> Option<String> {
        target::identity(cx, settings)
    }

    async fn read(
        &self,
        cx: &Context<'_>,
        settings: &Map,
        recorded: Option<&Object>,
    ) -> Result<Observation, ProviderError> {
        // A folder is made before it is marked, so an empty one with no mark may be ours after a kill.
        let owner = |target: &Target| match target.owner() {
            Owner::Bare if std::fs::read_dir(&target.path).is_ok_and(|mut entries| entries.next().is_none()) => {
                Owner::Unmarked
            }
            owner => owner,
        };
        let stat = move |target: &Target| Ok(target.stat(Kind::Directory)?.map(|metadata| (metadata, owner(target))));
        let Some((metadata, owner)) = target::run_blocking(cx, settings, "read the directory", stat).await? else {
            return Ok(Observation::Gone);
        };
        let drift = recorded.and_then(|_| super::mode_drift(settings, &metadata)).into_iter().collect();
        Ok(Observation::Found { object: object_for(settings), owner, drift })
    }

    fn has_pure_diff(&self) -> bool {
        true
    }

    async fn diff(&self, cx: &Context<'_>, desired: &Map, prior: Option<Prior<'_>>) -> Result<Diff, ProviderError> {
        Ok(compare::diff(super::effect(cx, desired, prior, &["mode"]), desired, prior, object_for(desired).results))
    }

    async fn reconcile(&self, cx: &Context<'_>, desired: &Map, prior: Option<Prior<'_>>) -> Result<Object, Failure> {
        let (mode, keep_mode) = (super::need_mode(desired)?, prior.is_some_and(|prior| prior.ignores("mode")));
        target::run_write(cx, desired, "make the directory", move |target| {
            let found = target.stat(Kind::Directory)?.filter(|_| keep_mode);
            make(target, found.map_or(mode, |found| found.permissions().mode() & 0o7777))
        })
        .await?;
        Ok(object_for(desired))
    }

    async fn delete(&self, cx: &Context<'_>, settings: &Map, _: Option<&Object>) -> Result<(), ProviderError> {
        target::run_write(cx, settings, "delete the directory", remove).await
    }
}
