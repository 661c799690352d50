//! Works out what a step makes of the blueprint as it is now.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use indexmap::{IndexMap, IndexSet};
use serde_json::{Value as Json, json};
use wirebay_library::{
    Annotation, Annotations, Blueprint, ComponentKind, Instance, Library, Position, Problem, ProblemKind, is_id,
};
use wirebay_runner::random_text;

use super::{
    draft::{Draft, with_id},
    identities::IdentityLookup,
    merge::{Merger, alike},
    records_and_secrets::Holdings,
    rules::{self, Change, Request, invalid, unwire},
    step::{Step, fields},
};
use crate::{
    Error, ErrorCode,
    ledger::Removal,
    model::{Added, Delta, OnClash, Rename},
    ports::project::rename_sources,
};

/// How far a card is put from another that was added in its place meanwhile.
const ASIDE: f64 = 48.0;

pub(super) struct Rebase<'a> {
    pub old: &'a Blueprint,
    pub library: &'a Library,
    pub holdings: &'a Holdings<'a>,
    /// The latest changes of id, oldest first.
    pub renames: &'a [Rename],
    /// By the id that each instance had.
    pub removals: &'a HashMap<String, Arc<Removal>>,
    /// The step's instances that are not known to have the ids that it gives them.
    pub displaced: &'a IndexMap<String, IdentityLookup>,
    pub step: &'a Step,
}

pub(super) struct Rebased<'a> {
    pub draft: Draft<'a>,
    pub annotations: Option<Annotations>,
    pub rename: Option<Rename>,
    /// The step's ids that stand for others.
    pub ids: IndexMap<String, String>,
    /// The instances that it adds.
    pub added: Vec<String>,
}

impl<'a> Rebase<'a> {
    pub(super) fn run(&self) -> Result<Rebased<'a>, Error> {
        let changes = &self.step.changes;
        let (mut draft, mut merger) = (Draft::of(self.old), Merger::new(changes.on_clash));
        // The ids that records move between are ones that a person has chosen.
        if let Some((id, now)) = self.displaced.first().filter(|_| !self.step.moves.is_empty()) {
            return Err(Error::new(ErrorCode::StaleEdit, now.describe(id)));
        }
        let rename = self.step.rename.as_ref().map(|it| self.rename(it, &mut draft)).transpose()?;
        let (ids, mut added, mut removed) = (self.ids(), Vec::new(), HashSet::new());
        let mut lost = IndexSet::new();
        for (said, delta) in &changes.instances {
            if let Some(now) = self.lost(said) {
                lost.extend((delta.after.is_some() || *now == IdentityLookup::Unknown).then(|| said.clone()));
                continue;
            }
            let id = ids.get(said).unwrap_or(said);
            let current = draft.get(id).map(|it| self.shown(it));
            let drawn = self.drawn_from_lost(said, delta, current.as_ref());
            let read = |json: &Json| {
                let mut instance = with_id(Instance::from_json(said, json).map_err(invalid)?, id);
                unwire(&mut instance, |it| drawn.contains(it) || self.lost(it) == Some(&IdentityLookup::Removed));
                rename_sources(&mut instance, |it| ids.get(it).cloned());
                Ok::<_, Error>(self.shown(&instance))
            };
            if changes.added == Added::New || self.step.undoes.is_some() {
                lost.extend(drawn.iter().cloned());
            }
            match (self.merged(&mut merger, id, delta, current.as_ref(), read)?, &current) {
                (None, Some(_)) => _ = removed.insert(id.as_str()),
                (Some(json), None) => {
                    draft.put(self.placed(self.written(id, json)?, said));
                    added.push(id.clone());
                }
                (Some(json), Some(_)) => draft.put(self.written(id, json)?),
                (None, None) => {}
            }
        }
        self.remove(&mut draft, &mut merger, removed);
        let annotations = self.annotations(&mut merger)?;
        // A clash has the key that the sender knows.
        for clash in &mut merger.clashes {
            let said = ids.iter().find(|(_, id)| clash.key.as_ref().is_some_and(|key| key.as_str() == id.as_str()));
            clash.key = said.map(|(said, _)| said.as_str().into()).or(clash.key.take());
        }
        merger.clashes.extend(lost.iter().filter_map(|id| self.clash_over_lost(id)));
        match merger.clashes.first() {
            Some(first) => Err(Error::new(ErrorCode::StaleEdit, &first.message).with_problems(merger.clashes)),
            None => Ok(Rebased { draft, annotations, rename, ids, added }),
        }
    }

    /// What is known of an instance that the step names, if it cannot be found.
    fn lost(&self, id: &str) -> Option<&'a IdentityLookup> {
        self.displaced.get(id).filter(|it| !matches!(it, IdentityLookup::Renamed(_)))
    }

    /// The sources that cannot be found, of the wires that a delta draws.
    fn drawn_from_lost(&self, id: &str, delta: &Delta, current: Option<&Instance>) -> BTreeSet<String> {
        if self.displaced.is_empty() {
            return BTreeSet::new();
        }
        let sides = current.map_or_else(|| [Json::Null, json!(delta.after)], |it| delta.sides(it));
        let [base, mine] = sides.map(|json| Instance::from_json(id, &json).unwrap_or_default());
        let had: HashSet<_> = rules::wires(&base).collect();
        let drawn = rules::wires(&mine).filter(|wire| !had.contains(wire) && self.lost(wire.from).is_some());
        drawn.map(|wire| wire.from.to_owned()).collect()
    }

    /// `onClash: mine` does not settle whether the instance under an id is the one that was meant.
    fn clash_over_lost(&self, id: &str) -> Option<Problem> {
        let now = self.lost(id)?;
        let is_unknown = *now == IdentityLookup::Unknown;
        let on_clash = self.step.changes.on_clash;
        (on_clash == OnClash::Refuse || is_unknown && on_clash == OnClash::Mine).then(|| Problem {
            field: is_unknown.then(|| "id".to_owned()),
            ..Problem::error(ProblemKind::Conflict, now.describe(id)).of(id.into())
        })
    }

    /// In the form that the step's values have.
    fn shown(&self, instance: &Instance) -> Instance {
        if self.step.undoes.is_some() { instance.clone() } else { self.library.typed(instance) }
    }

    fn written(&self, id: &str, json: Json) -> Result<Instance, Error> {
        if self.step.undoes.is_some() {
            return Instance::from_json(id, &json).map_err(invalid);
        }
        let request = Request { id: id.to_owned(), change: Change::Put(json), if_match: None };
        Ok(rules::requested(self.old, self.library, &request)?.unwrap_or_default())
    }

    /// The id that an instance has now, if someone has just changed it.
    fn current_id(&self, id: &str) -> Option<&'a str> {
        let next = |at: Option<&'a str>, it: &'a Rename| if at.unwrap_or(id) == it.from { Some(&*it.to) } else { at };
        let current = self.renames.iter().fold(None, next);
        current.filter(|current| self.old.instances.contains_key(current) && !self.old.instances.contains_key(id))
    }

    fn rename(&self, Rename { from, to }: &Rename, draft: &mut Draft) -> Result<Rename, Error> {
        if !is_id(to) {
            return Err(Error::new(ErrorCode::Invalid, format!("`{to}` is no id; use 1 to 64 of A-Z a-z 0-9 _ -")));
        }
        let cause = match (draft.get(from), self.current_id(from)) {
            _ if draft.get(to).is_some() => format!("the id `{to}` is taken"),
            (None, Some(current)) => IdentityLookup::Renamed(current.to_owned()).describe(from),
            (None, None) => IdentityLookup::Removed.describe(from),
            (Some(_), _) => {
                draft.rename(from, to);
                return Ok(Rename { from: from.clone(), to: to.clone() });
            }
        };
        Err(Error::new(ErrorCode::StaleEdit, cause))
    }

    /// Those that others have renamed, and those of added instances that are not free.
    fn ids(&self) -> IndexMap<String, String> {
        let (changes, mut ids) = (&self.step.changes, IndexMap::new());
        for (said, now) in self.displaced {
            if let IdentityLookup::Renamed(id) = now {
                ids.insert(said.clone(), id.clone());
            }
        }
        // An id that records move to is one that a person has chosen.
        if self.step.undoes.is_some() || !self.step.moves.is_empty() {
            return ids;
        }
        let is_added = |id: &str| self.step.adds(id);
        let is_by_id = |id: &str| !is_added(id) && !self.step.identities.contains_key(id);
        for Rename { from, .. } in self.renames.iter().filter(|it| is_by_id(&it.from)) {
            ids.extend(self.current_id(from).map(|current| (from.clone(), current.to_owned())));
        }
        let mut given = HashSet::new();
        for (id, after) in changes
            .instances
            .iter()
            .filter(|(id, _)| is_added(id))
            .filter_map(|(id, it)| Some((id, it.after.as_ref()?)))
        {
            let is_new = changes.added != Added::Restored || !self.may_come_back(id);
            let is_taken = |id: &str| self.old.instances.contains_key(id) || is_new && self.holdings.lie_under(id);
            let stem =
                id.rsplit_once('-').filter(|(_, end)| end.parse::<u16>().is_ok()).map_or(&**id, |(stem, _)| stem);
            let stem: String = stem.chars().take(56).collect();
            let component = after.get("type").and_then(Json::as_str).unwrap_or_default();
            // Locked secrets cannot tell which ids they have.
            let free = if is_new && self.holdings.secrets.is_none() && may_have_secrets(self.library, component) {
                Some(format!("{stem}-{}", random_text(4).to_lowercase()))
            } else {
                let is_free = |id: &String| !is_taken(id) && !given.contains(id) && !changes.instances.contains_key(id);
                is_taken(id).then(|| (2..).map(|number| format!("{stem}-{number}")).find(is_free)).flatten()
            };
            given.extend(free.clone());
            ids.extend(free.map(|free| (id.clone(), free)));
        }
        ids
    }

    /// Whether a removed instance is what lies under its id.
    pub(super) fn may_come_back(&self, id: &str) -> bool {
        let (removal, cut) = (self.removals.get(id), &self.step.changes.cut);
        let was_bare = match &self.step.undoes {
            Some(undone) => undone.bare.contains(id),
            None if cut.is_some() && removal.is_none_or(|it| it.cut != *cut) => return false,
            None => removal.is_some_and(|it| it.was_bare),
        };
        !self.old.instances.contains_key(id)
            && self.holdings.holder(id).is_none()
            && !(was_bare && self.holdings.lie_under(id))
    }

    /// Two cards that were added under one id were most likely put in one place too, with one name.
    fn placed(&self, mut instance: Instance, said: &str) -> Instance {
        let Some(rival) = self.old.instances.get(said) else { return instance };
        if instance.position == rival.position {
            instance.position = instance.position.map(|Position { x, y }| Position { x: x + ASIDE, y: y + ASIDE });
        }
        if let Some((_, number)) = instance.id.rsplit_once('-').filter(|_| instance.name == rival.name) {
            instance.name =
                format!("{} {number}", instance.name.trim_end_matches(|it: char| it.is_ascii_digit()).trim_end());
        }
        instance
    }

    /// What becomes of an instance, a frame or a note. `read` checks it, and gives it the form that `current` has.
    fn merged<T: serde::Serialize>(
        &self,
        merger: &mut Merger,
        id: &str,
        delta: &Delta,
        current: Option<&T>,
        read: impl Fn(&Json) -> Result<T, Error>,
    ) -> Result<Option<Json>, Error> {
        let whole = |json: &Json| read(json).map(|it| Json::from(fields(&it)));
        let Some(current) = current else {
            if delta.before.is_some() && delta.after.is_some() {
                merger.clash(id, None, IdentityLookup::Removed.describe(id));
            }
            return delta.after.as_ref().filter(|_| delta.before.is_none()).map(|it| whole(&json!(it))).transpose();
        };
        let ([mut base, mine], theirs) = (delta.sides(current), Json::from(fields(current)));
        // The `movedFrom` that a move needs is worked out afterwards, so whatever it has become is no clash.
        if let Some(base) = base.as_object_mut().filter(|_| self.step.moves.iter().any(|(_, to)| to.is_within(id))) {
            base.shift_remove("movedFrom");
            base.extend(theirs.get("movedFrom").map(|now| ("movedFrom".to_owned(), now.clone())));
        }
        Ok(match (&delta.before, &delta.after) {
            (Some(_), Some(_)) => Some(merger.entry(id, [&whole(&base)?, &whole(&mine)?, &theirs])),
            (Some(_), None) => {
                // Where a card stands or came from is no reason to keep it.
                let [base, now] = [whole(&base)?, theirs.clone()].map(|mut it| {
                    (it["position"], it["movedFrom"]) = (Json::Null, Json::Null);
                    it
                });
                let message = || format!("{id} has since been changed, and this edit removes it");
                (!alike(Some(&base), Some(&now)) && !merger.clash(id, None, message())).then_some(theirs)
            }
            (None, Some(after)) if merger.clash(id, None, format!("the id `{id}` has since been taken")) => {
                Some(whole(&json!(after))?)
            }
            (None, _) => Some(theirs),
        })
    }

    /// The step has cut the wires from them that its sender saw, so any that is left has been drawn since.
    fn remove(&self, draft: &mut Draft, merger: &mut Merger, mut removed: HashSet<&str>) {
        if removed.is_empty() {
            return;
        }
        let users = draft.users(|id| removed.contains(id));
        let users: Vec<_> = users.into_iter().filter(|user| !removed.contains(user.id.as_str())).collect();
        for user in &users {
            for wire in rules::wires(user) {
                let message =
                    || format!("{} has since been wired to {}, and this edit removes that", user.id, wire.from);
                if removed.contains(wire.from) && !merger.clash(wire.from, None, message()) {
                    removed.remove(wire.from);
                }
            }
        }
        for mut user in users {
            unwire(&mut user, |id| removed.contains(id));
            draft.put(user);
        }
        removed.into_iter().for_each(|id| draft.remove(id));
    }

    fn annotations(&self, merger: &mut Merger) -> Result<Option<Annotations>, Error> {
        let changes = &self.step.changes;
        if changes.frames.is_empty() && changes.notes.is_empty() {
            return Ok(None);
        }
        let mut all = Annotations::clone(&self.old.annotations);
        for (section, deltas) in [(&mut all.frames, &changes.frames), (&mut all.notes, &changes.notes)] {
            for (id, delta) in deltas {
                let read = |json: &Json| Annotation::from_json(id, json).map_err(invalid);
                match self.merged(merger, id, delta, section.get(id), read)? {
                    Some(json) => _ = section.insert(id.clone(), read(&json)?),
                    None => _ = section.shift_remove(id),
                }
            }
        }
        Ok(Some(all).filter(|all| *all != *self.old.annotations))
    }
}

pub(super) fn may_have_secrets(library: &Library, component: &str) -> bool {
    library.get(component).is_none_or(|it| !it.secrets.is_empty() || it.kind == ComponentKind::Composite)
}
