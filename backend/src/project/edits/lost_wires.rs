//! Keeps the wires of removed instances true while the instances at their other ends are renamed, removed and restored.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use wirebay_library::{Blueprint, Instance};
use wirebay_runner::random_text;

use super::{
    draft::with_id,
    rules::{unwire, wires},
};
use crate::{
    ledger::{LostWire, Removal},
    ports::project::rename_sources,
};

impl Removal {
    /// The ids at the other ends of its wires.
    pub(super) fn neighbours(&self) -> impl Iterator<Item = &str> {
        wires(&self.instance).map(|it| it.from).chain(self.wires.iter().map(|it| it.user.0.as_str()))
    }

    /// As `id`, with its neighbours under the ids that `now` gives them. It loses its wires with those that get none.
    pub(in crate::project) fn rewired(&self, id: &str, now: impl Fn(&str) -> Option<String>) -> Removal {
        let mut instance = with_id(self.instance.clone(), id);
        unwire(&mut instance, |source| now(source).is_none());
        rename_sources(&mut instance, &now);
        let wires = self.wires.iter().filter_map(|wire| Some(wire.with_ends(id, now(&wire.user.0)?))).collect();
        Removal { instance, wires, ..self.clone() }
    }

    fn with_neighbours(&self, renamed: impl Fn(&str) -> Option<String>) -> Removal {
        self.rewired(&self.instance.id, |id| renamed(id).or(Some(id.to_owned())))
    }

    /// `None` if the rename is not a neighbour's.
    pub(super) fn after_rename(&self, from: &str, to: &str) -> Option<Removal> {
        if self.absent.contains_key(from) || !self.neighbours().any(|id| id == from) {
            return None;
        }
        let mut renames = HashMap::from([(from, to.to_owned())]);
        let mut absent = self.absent.clone();
        if let Some(had) = absent.remove(to) {
            let placeholder = format!("removed-{}", random_text(8));
            renames.insert(to, placeholder.clone());
            absent.insert(placeholder, had);
        }
        Some(Removal { absent, ..self.with_neighbours(|id| renames.get(id).cloned()) })
    }

    /// `returned` has the new id of each instance that is back, by the one that it had. `None` if none is a neighbour.
    pub(super) fn after_return(&self, returned: &HashMap<String, String>) -> Option<Removal> {
        self.absent.values().any(|had| returned.contains_key(had)).then(|| Removal {
            absent: self.absent.clone().into_iter().filter(|(_, had)| !returned.contains_key(had)).collect(),
            ..self.with_neighbours(|id| returned.get(self.absent.get(id)?).cloned())
        })
    }

    /// `None` if no neighbour is among `removed`.
    pub(super) fn after_removal(&self, removed: &BTreeSet<&str>) -> Option<Removal> {
        let gone = self.neighbours().filter(|id| removed.contains(id) && !self.absent.contains_key(*id));
        let gone: Vec<_> = gone.map(|id| (id.to_owned(), id.to_owned())).collect();
        (!gone.is_empty())
            .then(|| Removal { absent: self.absent.clone().into_iter().chain(gone).collect(), ..self.clone() })
    }
}

/// Each of `removed` and the wires from it, with the wires that it has lost to `earlier` removals. Both ends then know
/// of such a wire, so whichever comes back last brings it along.
pub(super) fn with_all_wires(
    old: &Blueprint,
    removed: &BTreeSet<&str>,
    earlier: &[Arc<Removal>],
) -> Vec<(Instance, Vec<LostWire>)> {
    let earlier: Vec<_> = earlier
        .iter()
        .filter(|it| !old.instances.contains_key(&it.instance.id))
        .map(|it| it.rewired(&it.instance.id, |id| (!it.absent.contains_key(id)).then(|| id.to_owned())))
        .collect();
    let users = LostWire::put_back(earlier.iter().flat_map(|it| &it.wires), |id| {
        old.instances.get(id).filter(|_| removed.contains(id)).cloned()
    });
    let mut users: BTreeMap<_, _> = users.into_iter().map(|it| (it.id.clone(), it)).collect();
    let all = old.instances.values().chain(earlier.iter().map(|it| &it.instance));
    let lost = LostWire::between(removed.iter().copied(), all).into_iter();
    lost.map(|(id, wires)| (users.remove(id).unwrap_or_else(|| old.instances[id].clone()), wires)).collect()
}
