//! `fs.directory`.

use std::{
    fs::{self, DirBuilder, Permissions},
    io::{self, ErrorKind},
    os::unix::fs::{DirBuilderExt, PermissionsExt},
};

use async_trait::async_trait;
use wirebay_library::{Map, ResourceType};

use super::place::{self, Kind, Place};
use crate::{
    Context, Diff, Failure, Nature, Object, Observation, Owner, Prior, Provider, ProviderError,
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
    pub(in crate::drivers) const TYPE: ResourceType =
        ResourceType { name: "fs.directory", attributes: &[required("path"), optional("mode")], results: &["path"] };
}

fn described(settings: &Map) -> Object {
    object([("path", settings.value("path").clone())])
}

fn make(place: &Place, mode: u32) -> io::Result<()> {
    place.make_parents()?;
    match DirBuilder::new().mode(0o700).create(&place.path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => _ = place.look(Kind::Directory)?,
        result => result?,
    }
    place.put_mark(&place.path);
    fs::set_permissions(&place.path, Permissions::from_mode(mode))?;
    place.sync_parent()
}

fn remove(place: &Place) -> io::Result<()> {
    if !place.holds_ours(Kind::Directory)? {
        return Ok(());
    }
    match fs::remove_dir(&place.path) {
        Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty => {
            let entry = fs::read_dir(&place.path).into_iter().flatten().flatten().next();
            let example = entry.map(|entry| format!(" (it holds {})", entry.file_name().display())).unwrap_or_default();
            Err(io::Error::other(format!("it is not empty{example}; empty it and run this again")))
        }
        result => place::if_present(result).and_then(|_| place.sync_parent()),
    }
}

#[async_trait]
impl Provider for Directory {
    fn nature(&self) -> Nature {
        Nature::Marked
    }

    async fn check(&self, cx: &Context<'_>, with: Map) -> Result<Map, ProviderError> {
        let with = Check::new(&Directory::TYPE, with)?.read("path", |path| place::path(cx, path))?;
        Ok(with.or("mode", "0755").read("mode", super::mode)?.done())
    }

    fn identity(&self, cx: &Context<'_>, settings: &Map) -> Option<String> {
        place::identity(cx, settings)
    }

    async fn read(
        &self,
        cx: &Context<'_>,
        settings: &Map,
        recorded: Option<&Object>,
    ) -> Result<Observation, ProviderError> {
        // A folder is made before it is marked, so an empty one with no mark may be ours after a kill.
        let owner = |place: &Place| match place.owner() {
            Owner::Bare if std::fs::read_dir(&place.path).is_ok_and(|mut entries| entries.next().is_none()) => {
                Owner::Unmarked
            }
            owner => owner,
        };
        let look = move |place: &Place| Ok(place.look(Kind::Directory)?.map(|metadata| (metadata, owner(place))));
        let Some((metadata, owner)) = place::at(cx, settings, "read the directory", look).await? else {
            return Ok(Observation::Gone);
        };
        let drift = recorded.and_then(|_| super::mode_drift(settings, &metadata)).into_iter().collect();
        Ok(Observation::Found { object: described(settings), owner, drift })
    }

    fn has_pure_diff(&self) -> bool {
        true
    }

    async fn diff(&self, cx: &Context<'_>, desired: &Map, prior: Option<Prior<'_>>) -> Result<Diff, ProviderError> {
        Ok(compare::diff(super::effect(cx, desired, prior, &["mode"]), desired, prior, described(desired).results))
    }

    async fn reconcile(&self, cx: &Context<'_>, desired: &Map, prior: Option<Prior<'_>>) -> Result<Object, Failure> {
        let (mode, keep_mode) = (super::need_mode(desired)?, prior.is_some_and(|prior| prior.ignores("mode")));
        place::change(cx, desired, "make the directory", move |place| {
            let found = place.look(Kind::Directory)?.filter(|_| keep_mode);
            make(place, found.map_or(mode, |found| found.permissions().mode() & 0o7777))
        })
        .await?;
        Ok(described(desired))
    }

    async fn delete(&self, cx: &Context<'_>, settings: &Map, _: Option<&Object>) -> Result<(), ProviderError> {
        place::change(cx, settings, "delete the directory", remove).await
    }
}
