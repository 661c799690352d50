//! Tells which instance an id stood for when a client read it. Ids are changed and reused, so they cannot tell that.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use serde_json::json;
use tokio::sync::MutexGuard;
use wirebay_library::{Annotations, Blueprint, Hasher, Key};
use wirebay_runner::random_text;

use super::records_and_secrets::top;
use crate::{
    Error, ErrorCode,
    model::{BlueprintContents, InstanceIdentity},
    project::ProjectOperator,
    util::files::blocking,
};

/// An instance's serial follows it through renames. One that leaves the blueprint keeps its serial until an edit gives
/// its id to another, since a text editor may put it back.
#[derive(Clone)]
pub(in crate::project) struct Identities {
    epoch: String,
    serials: HashMap<String, u32>,
    last_serial: u32,
}

impl Default for Identities {
    fn default() -> Identities {
        Identities { epoch: random_text(12), serials: HashMap::new(), last_serial: 0 }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum IdentityLookup {
    Renamed(String),
    Removed,
    /// Its identity is of another epoch, and the instance under its id is not as it was then.
    Unknown,
}

impl IdentityLookup {
    pub(super) fn describe(&self, id: &str) -> String {
        match self {
            IdentityLookup::Renamed(now) => format!("{id} has since been renamed to {now}"),
            IdentityLookup::Removed => format!("{id} has since been removed"),
            IdentityLookup::Unknown => format!("{id} has since been changed, and may now be another instance"),
        }
    }
}

impl Identities {
    /// Gives a serial to each instance that has none.
    pub(super) fn cover(&mut self, blueprint: &Blueprint) {
        for instance in blueprint.instances.values() {
            if !self.serials.contains_key(&instance.id) {
                self.last_serial += 1;
                self.serials.insert(instance.id.clone(), self.last_serial);
            }
        }
    }

    pub(super) fn note_rename(&mut self, from: &str, to: &str) {
        match self.serials.remove(from) {
            Some(serial) => self.serials.insert(to.to_owned(), serial),
            None => self.serials.remove(to),
        };
    }

    /// An instance that is added to `old` gets the serial that it `had`, or else a new one from [`Identities::cover`].
    pub(super) fn note_added(&mut self, old: &Blueprint, id: &str, had: Option<&InstanceIdentity>) {
        self.serials.remove(id);
        let Some(serial) = had.filter(|it| it.epoch == self.epoch).map(|it| it.serial) else { return };
        self.serials.retain(|id, it| *it != serial || old.instances.contains_key(id));
        if !self.serials.values().any(|it| *it == serial) {
            self.serials.insert(id.to_owned(), serial);
        }
    }

    /// Those of the blueprint's instances for which `is_wanted` holds.
    pub(super) fn of(
        &self,
        blueprint: &Blueprint,
        is_wanted: impl Fn(&str) -> bool,
    ) -> IndexMap<String, InstanceIdentity> {
        let identity = |(id, version): (&str, String)| {
            let identity = InstanceIdentity { epoch: self.epoch.clone(), serial: *self.serials.get(id)?, version };
            Some((id.to_owned(), identity))
        };
        versions(blueprint, is_wanted).filter_map(identity).collect()
    }

    /// By the id that each had, the instances that are not known to have it still.
    pub(super) fn displaced(
        &self,
        blueprint: &Blueprint,
        seen: &IndexMap<String, InstanceIdentity>,
    ) -> IndexMap<String, IdentityLookup> {
        let declared = self.serials.iter().filter(|(id, _)| blueprint.instances.contains_key(id));
        let ids: HashMap<_, _> = declared.map(|(id, serial)| (*serial, id)).collect();
        let foreign: HashSet<_> = seen.iter().filter(|(_, it)| it.epoch != self.epoch).map(|(id, _)| &**id).collect();
        let versions: HashMap<_, _> = versions(blueprint, |id| foreign.contains(id)).collect();
        let find = |id: &String, identity: &InstanceIdentity| {
            if identity.epoch == self.epoch {
                let Some(now) = ids.get(&identity.serial) else { return Some(IdentityLookup::Removed) };
                return (*now != id).then(|| IdentityLookup::Renamed(String::clone(now)));
            }
            let Some(version) = versions.get(id.as_str()) else { return Some(IdentityLookup::Removed) };
            (*version != identity.version).then_some(IdentityLookup::Unknown)
        };
        seen.iter().filter_map(|(id, identity)| Some((id.clone(), find(id, identity)?))).collect()
    }
}

/// Two instances without a position can be equal but for their ids, so there the one written before counts too.
fn versions(blueprint: &Blueprint, is_wanted: impl Fn(&str) -> bool) -> impl Iterator<Item = (&str, String)> {
    let earlier = [None].into_iter().chain(blueprint.instances.values().map(|it| Some(&it.id)));
    blueprint.instances.values().zip(earlier).filter(move |(it, _)| is_wanted(&it.id)).map(|(instance, earlier)| {
        let content = json!([instance, earlier.filter(|_| instance.position.is_none())]);
        (instance.id.as_str(), Hasher::default().value(&content.into()).finish().to_string())
    })
}

impl ProjectOperator {
    /// All that an editor shows, from one reading.
    pub async fn contents(&self) -> Result<BlueprintContents, Error> {
        let turn = self.editing.lock().await;
        let (blueprint, library) = self.editor().load().await?;
        let identities = self.identities_of(&blueprint);
        drop(turn);
        blocking(move || {
            Ok(BlueprintContents {
                instances: blueprint.instances.iter().map(|(id, it)| (id.clone(), library.typed(it))).collect(),
                annotations: Annotations::clone(&blueprint.annotations),
                identities: identities.of(&blueprint, |_| true),
            })
        })
        .await
    }

    /// The caller holds `editing`.
    pub(super) fn identities_of(&self, blueprint: &Blueprint) -> Identities {
        let identities = &mut self.edit_history.lock().identities;
        identities.cover(blueprint);
        identities.clone()
    }

    /// What `key` is now, given the identity of the instance that it lay in. No edit is made while the guard is held.
    pub(crate) async fn follow_key(
        &self,
        key: &str,
        identity: Option<InstanceIdentity>,
    ) -> Result<(Key, MutexGuard<'_, ()>), Error> {
        let (turn, id) = (self.editing.lock().await, top(key));
        let Some(identity) = identity else { return Ok((key.into(), turn)) };
        let blueprint = self.services.projects.blueprint(&self.name).await?;
        let displaced = self.identities_of(&blueprint).displaced(&blueprint, &[(id.to_owned(), identity)].into());
        match displaced.get(id) {
            None => Ok((key.into(), turn)),
            Some(IdentityLookup::Renamed(now)) => Ok((format!("{now}{}", &key[id.len()..]).into(), turn)),
            Some(lost) => Err(Error::new(ErrorCode::StaleEdit, lost.describe(id))),
        }
    }
}
