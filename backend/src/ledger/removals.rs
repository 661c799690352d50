//! Instances as they were when an edit took them out of the blueprint, so that they can be put back.

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};
use wirebay_library::{Instance, Key, OutputRef, SecretRef, ValuePath, ValueRef, Wires};

use super::{Ledger, Row};
use crate::ports::project::Hunk;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Removal {
    pub instance: Instance,
    /// The wires from it.
    pub wires: Vec<LostWire>,
    /// The removed instances at the other ends of its wires: the id that each had, by the one that the wires give it.
    /// The two differ once another neighbour has taken that id.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub absent: BTreeMap<String, String>,
    /// Its lines in the file.
    pub hunks: Vec<Hunk>,
    /// It had no records and no secrets, so any that lie under its id now are another's.
    pub was_bare: bool,
    /// The name that its edit gave it.
    pub cut: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct LostWire {
    /// The id and the type of the instance that it led into.
    pub user: (String, String),
    /// Its place in a list.
    index: Option<usize>,
    end: End,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum End {
    Input(String, OutputRef),
    Arg(String, ValueRef),
    Secret(String, ValueRef),
    Order(String),
}

impl LostWire {
    /// By source, the wires into `users` from each of `sources`.
    pub(crate) fn between<'a>(
        sources: impl IntoIterator<Item = &'a str>,
        users: impl IntoIterator<Item = &'a Instance>,
    ) -> BTreeMap<&'a str, Vec<LostWire>> {
        let mut lost: BTreeMap<_, _> = sources.into_iter().map(|id| (id, Vec::new())).collect();
        for user in users {
            let mut note = |source: &str, index, end: &dyn Fn() -> End| {
                let wire = || LostWire { user: (user.id.clone(), user.component.clone()), index, end: end() };
                lost.get_mut(source).into_iter().for_each(|wires| wires.push(wire()));
            };
            for (name, wires) in &user.inputs {
                for (at, wire) in wires.as_slice().iter().enumerate().filter(|(_, wire)| wire.project.is_none()) {
                    let index = matches!(wires, Wires::Many(_)).then_some(at);
                    note(&wire.instance_id, index, &|| End::Input(name.clone(), wire.clone()));
                }
            }
            for (path, wire) in user.args_from.iter().filter(|(_, wire)| wire.project.is_none()) {
                note(&wire.instance_id, None, &|| End::Arg(path.clone(), wire.clone()));
            }
            for (name, secret) in &user.secrets_from {
                if let SecretRef::Output(wire @ ValueRef { project: None, .. }) = secret {
                    note(&wire.instance_id, None, &|| End::Secret(name.clone(), wire.clone()));
                }
            }
            for (at, id) in user.depends_on.iter().enumerate() {
                note(id, Some(at), &|| End::Order(id.clone()));
            }
        }
        lost
    }

    /// The same wire between instances of these ids.
    pub(crate) fn with_ends(&self, source: &str, user: String) -> LostWire {
        let mut wire = LostWire { user: (user, self.user.1.clone()), ..self.clone() };
        source.clone_into(match &mut wire.end {
            End::Input(_, from) => &mut from.instance_id,
            End::Arg(_, from) | End::Secret(_, from) => &mut from.instance_id,
            End::Order(from) => from,
        });
        wire
    }

    /// The users that get wires back: each wherever nothing else has taken its place.
    pub(crate) fn put_back<'a>(
        wires: impl IntoIterator<Item = &'a LostWire>,
        current: impl Fn(&str) -> Option<Instance>,
    ) -> Vec<Instance> {
        let mut by_user = BTreeMap::<_, Vec<_>>::new();
        wires.into_iter().for_each(|wire| by_user.entry(&wire.user).or_default().push(wire));
        let rewired = |((id, component), mut wires): (&(String, String), Vec<&LostWire>)| {
            let before = current(id).filter(|it| it.component == *component)?;
            let mut user = before.clone();
            wires.sort_by_key(|wire| wire.index);
            wires.into_iter().for_each(|wire| wire.put_into(&mut user));
            (user != before).then_some(user)
        };
        by_user.into_iter().filter_map(rewired).collect()
    }

    fn put_into(&self, user: &mut Instance) {
        fn insert<T: Clone + PartialEq>(list: &mut Vec<T>, index: Option<usize>, item: &T) {
            if !list.contains(item) {
                list.insert(index.unwrap_or_default().min(list.len()), item.clone());
            }
        }
        match &self.end {
            End::Input(name, wire) => {
                let absent = if self.index.is_some() { Wires::Many(Vec::new()) } else { Wires::One(wire.clone()) };
                if let Wires::Many(wires) = user.inputs.entry(name.clone()).or_insert(absent) {
                    insert(wires, self.index, wire);
                }
            }
            End::Arg(path, wire) => {
                if path
                    .parse::<ValuePath>()
                    .is_ok_and(|path| path.get(&user.args.clone().into()).is_none_or(|it| it.is_null()))
                {
                    user.args_from.entry(path.clone()).or_insert(wire.clone());
                }
            }
            End::Secret(name, wire) => {
                _ = user.secrets_from.entry(name.clone()).or_insert(SecretRef::Output(wire.clone()))
            }
            End::Order(id) => insert(&mut user.depends_on, self.index, id),
        }
    }
}

impl Ledger {
    pub(crate) fn removals(&self) -> impl Iterator<Item = (&Key, &Arc<Removal>)> {
        self.removals.iter()
    }

    /// `None` drops it.
    pub(crate) fn set_removal(&mut self, id: Key, removal: Option<Arc<Removal>>) {
        match removal {
            Some(removal) => self.removals.insert(id.clone(), removal),
            None => self.removals.remove(&id),
        };
        self.dirty.insert(Row::Removal(id));
    }
}
