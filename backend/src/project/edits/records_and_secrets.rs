//! What is kept under an instance's key: its records and its secrets. They follow it to a new key, and no other gets them.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    ops::Bound::{Included, Unbounded},
};

use jiff::Timestamp;
use wirebay_library::{Graph, Instance, Key, MovedFrom};

use super::draft::Draft;
use crate::{
    Error, ErrorCode,
    ledger::{Ledger, Moves},
    ports::secret::{ProjectSecrets, SecretChanges},
};

/// An old key and a new one. All that lies below the one goes below the other.
pub(super) type Move = (Key, Key);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// Records, or a unit of the running operation.
    Deployed,
    Generated,
    /// Secrets that people have set.
    Set,
}

struct Holding {
    kind: Kind,
    /// Where it lies.
    key: Key,
    /// Whose it is, once each `movedFrom` is followed.
    owner: Key,
}

pub(super) struct Holdings<'a> {
    graph: &'a Graph,
    pub ledger: &'a Ledger,
    /// `None` if they cannot be opened.
    pub secrets: Option<&'a ProjectSecrets>,
    all: Vec<Holding>,
    /// By id, the indexes of what lies under it, and of the records that would go back to it.
    by_place: BTreeMap<&'a str, Vec<usize>>,
    /// By id, the indexes of what is that instance's.
    by_owner: HashMap<String, Vec<usize>>,
}

/// Stands between an id and a time in the key of secrets that have been set aside. No id has it.
const ASIDE: char = '~';

/// The id of the blueprint's instance that a key lies in.
pub(super) fn top(key: &str) -> &str {
    key.split('.').next().unwrap_or(key)
}

pub(super) fn moved(key: &Key, (from, to): &Move) -> Option<Key> {
    key.is_within(from).then(|| format!("{to}{}", &key[from.len()..]).into())
}

impl<'a> Holdings<'a> {
    pub(super) fn new(
        graph: &'a Graph,
        ledger: &'a Ledger,
        running: &'a [Key],
        secrets: Option<&'a ProjectSecrets>,
    ) -> Holdings<'a> {
        let deployed = ledger.deployed().map(|(key, _)| key).chain(running).map(|key| (Kind::Deployed, key));
        let generated = ledger.generated_keys().map(|key| (Kind::Generated, key));
        let set = secrets.into_iter().flat_map(|it| it.keys()).map(|key| (Kind::Set, key));
        let (keys, moves): (Vec<_>, _) = (deployed.chain(generated).chain(set).collect(), Moves::of(graph, ledger));
        let (mut all, mut by_place, mut by_owner) =
            (Vec::new(), BTreeMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
        for (at, (kind, key)) in keys.into_iter().enumerate() {
            let applied = ledger.record(key).and_then(|it| it.head.applied.as_ref()).filter(|_| kind == Kind::Deployed);
            let owner = owner(&moves, ledger, kind, key);
            applied
                .map(|it| &it.key)
                .into_iter()
                .chain([key])
                .for_each(|key| by_place.entry(top(key)).or_default().push(at));
            by_owner.entry(top(&owner).to_owned()).or_default().push(at);
            all.push(Holding { kind, key: key.clone(), owner });
        }
        Holdings { graph, ledger, secrets, all, by_place, by_owner }
    }

    fn under(&self, id: &str) -> impl Iterator<Item = &Holding> {
        self.by_place.get(id).into_iter().flatten().map(|at| &self.all[*at])
    }

    fn of(&self, key: &str) -> impl Iterator<Item = &Holding> {
        self.by_owner
            .get(top(key))
            .into_iter()
            .flatten()
            .map(|at| &self.all[*at])
            .filter(move |it| it.owner.is_within(key))
    }

    pub(super) fn lie_under(&self, id: &str) -> bool {
        self.by_place.contains_key(id)
    }

    pub(super) fn belong_to(&self, id: &str) -> bool {
        self.by_owner.contains_key(id)
    }

    /// The id under which an instance's records lie, if it has any.
    pub(super) fn deployed_as<'s>(&'s self, id: &'s str) -> Option<&'s str> {
        self.of(id).find(|it| it.kind == Kind::Deployed).map(|it| top(&it.key))
    }

    /// The instance of the blueprint that has yet to move out of `id`.
    pub(super) fn holder(&self, id: &str) -> Option<&str> {
        self.under(id).map(|it| top(&it.owner)).find(|owner| self.graph.nodes.contains_key(*owner))
    }

    /// Whether `id` has secrets of a removed instance's, which must be set aside before another takes it, by `moves` or with none.
    pub(super) fn has_leftovers(&self, id: &str, moves: &[Move]) -> Result<bool, Error> {
        let is_moved = |it: &&Holding| moves.iter().any(|(from, _)| it.owner.is_within(from));
        let (own, others): (Vec<_>, Vec<_>) = self.under(id).partition(is_moved);
        let is_declared = |it: &Holding| self.graph.nodes.contains_key(top(&it.owner));
        match others.iter().find(|it| it.kind == Kind::Deployed || is_declared(it)) {
            Some(holding) => {
                let holder = if is_declared(holding) { top(&holding.owner) } else { "an orphan" };
                let message = format!("the id `{id}` is taken: {holder} is deployed under it, or has secrets there");
                Err(Error::new(ErrorCode::Invalid, message))
            }
            None => Ok(own.is_empty() && !others.is_empty()),
        }
    }

    /// The move that sets aside the secrets under `id`.
    pub(super) fn set_aside(id: &Key) -> Move {
        (id.clone(), format!("{id}{ASIDE}{}", Timestamp::now().as_microsecond()).into())
    }

    /// The move that brings back those that were last set aside from `id`, to `to` if nothing else lies there.
    pub(super) fn bring_back(&self, id: &str, to: &str) -> Option<Move> {
        let start = format!("{id}{ASIDE}");
        let aside = self.by_place.range::<str, _>((Included(&*start), Unbounded)).map(|(key, _)| *key);
        let last = aside.take_while(|key| key.starts_with(&start)).last().filter(|_| !self.lie_under(to))?;
        Some((last.into(), to.into()))
    }

    /// Writes the `movedFrom` that records and generated secrets need to follow a move, and none where there are none.
    pub(super) fn write_moved_from(&self, draft: &mut Draft, (from, to): &Move) -> Option<Key> {
        let mut instance = draft.get(top(to))?.clone();
        let held = self.of(from).filter(|it| it.kind != Kind::Set);
        let roots: BTreeSet<_> = held.map(|it| it.key.strip_suffix(&it.owner[from.len()..])).collect();
        let root = roots.first().copied().flatten().filter(|root| roots.len() == 1 && *root != to.as_str());
        let child = to.split_once('.').map(|(_, child)| child);
        instance.moved_from = match (instance.moved_from, root, child) {
            (Some(MovedFrom::Children(mut children)), Some(root), Some(child)) => {
                children.insert(child.to_owned(), root.to_owned());
                Some(MovedFrom::Children(children))
            }
            (_, Some(root), Some(child)) => Some(MovedFrom::Children([(child.to_owned(), root.to_owned())].into())),
            // Its children have yet to move into it.
            (children @ Some(MovedFrom::Children(_)), Some(root), None) if root != from.as_str() => children,
            (_, Some(root), None) => Some(MovedFrom::Key(root.to_owned())),
            (Some(MovedFrom::Key(old)), None, None) if old == to.as_str() => None,
            (written, None, _) => written,
        };
        draft.put(instance);
        root.map(Key::from)
    }

    /// Takes each key of `claims` out of the `movedFrom` that has nothing left to bring from there, but for that of its claimant.
    pub(super) fn drop_spent_moves(&self, draft: &mut Draft, claims: &HashMap<Key, &str>) {
        let is_spent = |instance: &Instance, old: &str| {
            let is_claimed = Key::from(old).lineage().any(|key| claims.contains_key(key));
            is_claimed && !self.of(&instance.id).any(|it| it.key.is_within(old))
        };
        // One that has just come back is not known to own anything yet.
        let claimants: HashSet<_> = claims.values().copied().collect();
        let rivals = draft.all().filter(|it| it.moved_from.is_some() && !claimants.contains(it.id.as_str()));
        let rivals: Vec<_> = rivals.filter_map(|it| without_moves(it, |_, old| is_spent(it, old))).collect();
        rivals.into_iter().for_each(|instance| draft.put(instance));
    }

    /// The changes that bring set secrets along where no `movedFrom` in `graph` does. Fails if a record would go astray.
    pub(super) fn secrets_to_move(&self, moves: &[Move], graph: &Graph) -> Result<SecretChanges, Error> {
        let (after, mut changes) = (Moves::of(graph, self.ledger), SecretChanges::new());
        // What is set under its owner's key counts before what is on its way there.
        let (at_home, on_way): (Vec<_>, Vec<_>) = self.all.iter().partition(|it| it.key == it.owner);
        for Holding { kind, key, owner: old } in on_way.into_iter().chain(at_home) {
            let Some(new) = moves.iter().find_map(|it| moved(old, it)) else { continue };
            if owner(&after, self.ledger, *kind, key) == new {
                continue;
            }
            let Some(secrets) = self.secrets.and_then(|it| it.get(key)).filter(|_| *kind == Kind::Set) else {
                let message = format!("what is deployed as {key} could not follow to {new}; update the project first");
                return Err(Error::new(ErrorCode::Invalid, message));
            };
            for (name, value) in secrets {
                changes.entry(key.clone()).or_default().entry(name.clone()).or_default();
                changes.entry(new.clone()).or_default().insert(name.clone(), value.as_str().map(str::to_owned));
            }
        }
        Ok(changes)
    }
}

/// Records do not move onto others.
fn owner(moves: &Moves, ledger: &Ledger, kind: Kind, key: &Key) -> Key {
    moves.target(key).filter(|new| kind != Kind::Deployed || !ledger.is_deployed(new)).unwrap_or(key.clone())
}

/// The instance less the moves for which `is_spent` holds, given the key that each leads to and the old one. `None` if there is none.
pub(in crate::project) fn without_moves(
    instance: &Instance,
    is_spent: impl Fn(&str, &str) -> bool,
) -> Option<Instance> {
    let moved_from = match instance.moved_from.clone()? {
        MovedFrom::Key(old) => (!is_spent(&instance.id, &old)).then_some(MovedFrom::Key(old)),
        MovedFrom::Children(mut children) => {
            children.retain(|child, old| !is_spent(&format!("{}.{child}", instance.id), old));
            (!children.is_empty()).then_some(MovedFrom::Children(children))
        }
    };
    (moved_from != instance.moved_from).then(|| Instance { moved_from, ..instance.clone() })
}
