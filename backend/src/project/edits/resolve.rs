//! From a step to all that has to be written for it, with its checks.

use std::collections::{BTreeSet, HashMap};

use indexmap::IndexMap;
use serde_json::json;
use wirebay_library::{Blueprint, Graph, Instance, Key, Problem, ProblemKind, Value, ValuePath};

use super::{
    draft::Draft,
    merge::alike,
    rebase::{Rebase, Rebased, may_have_secrets},
    records_and_secrets::top,
    rules,
};
use crate::{
    Error,
    ledger::{LostWire, Removal},
    model::Added,
    ports::{
        project::{BlueprintChange, Hunk},
        secret::SecretChanges,
    },
};

pub(super) enum Resolved {
    /// The secrets that a removed instance has left under this id must be set aside first.
    InTheWay(Key),
    Write(Box<Writes>),
}

pub(super) struct Writes {
    pub change: BlueprintChange,
    pub secrets: SecretChanges,
    pub ids: IndexMap<String, String>,
    /// The id of each removed instance that comes back, by the one that it had.
    pub returned: HashMap<String, String>,
    /// Those of `returned` that had secrets, which may have been set aside.
    pub restored: Vec<(String, String)>,
}

pub(super) struct Resolver<'a> {
    pub rebase: Rebase<'a>,
    /// Why secrets cannot be opened.
    pub secrets_fault: Option<&'a Error>,
    pub expand: &'a dyn Fn(&Blueprint) -> Graph,
}

impl Resolver<'_> {
    pub(super) fn run(&self) -> Result<Resolved, Error> {
        let Rebase { old, holdings, step, library, .. } = self.rebase;
        let Rebased { mut draft, annotations, rename, mut ids, added } = self.rebase.run()?;
        let targets: BTreeSet<_> = step.moves.iter().map(|(_, to)| top(to)).collect();
        let is_restored = |id: &&String| {
            step.changes.added == Added::Restored
                && step.changes.instances.contains_key(*id)
                && !targets.contains(id.as_str())
        };
        let (in_place, displaced): (Vec<_>, Vec<_>) =
            added.iter().filter(is_restored).cloned().partition(|id| self.rebase.may_come_back(id));
        let mut restored: Vec<_> = in_place.into_iter().map(|id| (id.clone(), id)).collect();
        // One that was cut moves to another id if its own is taken.
        let was_cut = |id: &str| {
            step.changes.added == Added::Restored
                && step.changes.cut.is_some()
                && self.rebase.removals.get(id).is_some_and(|it| it.cut == step.changes.cut)
        };
        let moved = ids.iter().filter(|(said, _)| step.adds(said) && was_cut(said));
        restored.extend(moved.map(|(said, id)| (said.clone(), id.clone())));
        let mut returned: HashMap<_, _> = restored.iter().cloned().collect();
        let hunks = match &step.undoes {
            Some(undone) => {
                returned.extend(displaced.iter().map(|id| (id.clone(), id.clone())));
                undone.hunks.clone()
            }
            None => self.restore(&mut draft, &restored, &ids),
        };
        restored.retain(|(id, _)| match &step.undoes {
            Some(undone) => !undone.bare.contains(id),
            None => self.rebase.removals.get(id).is_none_or(|it| !it.was_bare),
        });
        for id in targets.iter().copied().chain(displaced.iter().map(String::as_str)) {
            let component = draft.get(id).map_or("", |it| &it.component);
            if let Some(fault) = self.secrets_fault.filter(|_| may_have_secrets(library, component)) {
                return Err(Error::new(fault.code, format!("the secrets of {id} cannot follow it: {}", fault.message)));
            }
            if holdings.has_leftovers(id, &step.moves)? {
                return Ok(Resolved::InTheWay(id.into()));
            }
        }
        let taken = added.iter().map(String::as_str).chain(targets);
        let mut claims: HashMap<Key, &str> = taken.map(|id| (id.into(), id)).collect();
        for step_move in &step.moves {
            claims.extend(holdings.write_moved_from(&mut draft, step_move).map(|root| (root, top(&step_move.1))));
        }
        // What a removed instance leaves behind must not fall to one that once had its id.
        let left = step.changes.instances.iter().filter(|(_, it)| it.after.is_none());
        let left = left.map(|(said, _)| ids.get(said).unwrap_or(said)).filter(|id| holdings.belong_to(id));
        left.for_each(|id| _ = claims.entry(id.as_str().into()).or_insert(id));
        holdings.drop_spent_moves(&mut draft, &claims);

        // These lead to a blueprint that is no worse than one that there was.
        if rename.is_none() && step.undoes.as_ref().is_none_or(|undone| undone.revision != old.revision) {
            self.check(
                &mut draft,
                if step.changes.added == Added::New || step.undoes.is_some() { &[] } else { &added },
            )?;
        }
        ids.retain(|id, _| step.changes.instances.contains_key(id) || step.identities.contains_key(id));
        let edits = draft.edits();
        let secrets = match step.moves.is_empty() {
            true => SecretChanges::new(),
            false => holdings.secrets_to_move(&step.moves, &(self.expand)(&rules::after(old, &edits)?))?,
        };
        let renamed = rename.map(|it| (it.from, it.to));
        let mut change = BlueprintChange { edits, annotations, renamed, hunks, ..BlueprintChange::default() };
        if change.renamed.is_none() && step.undoes.is_none() && (step.changes.cut.is_some() || !step.moves.is_empty()) {
            change.carried_off = super::apply::removed(&change).collect();
        }
        for (project, hunks) in step.undoes.iter().flat_map(|undone| &undone.environments) {
            change.environments.entry(project.clone()).or_default().hunks.clone_from(hunks);
        }
        Ok(Resolved::Write(Box::new(Writes { change, secrets, ids, returned, restored })))
    }

    /// Gives instances back what their request cannot have: their `movedFrom`, their spelling and their users. Returns their lines.
    fn restore(&self, draft: &mut Draft, restored: &[(String, String)], ids: &IndexMap<String, String>) -> Vec<Hunk> {
        let Rebase { removals, library, step, .. } = self.rebase;
        let (mut wires, mut hunks) = (Vec::new(), Vec::new());
        for (said, id) in restored {
            let Some((removal, mut asked)) = removals.get(said).zip(draft.get(id).cloned()) else { continue };
            if removal.instance.component != asked.component {
                continue;
            }
            let now = |other: &str| match removal.absent.get(other) {
                Some(had) => step.adds(had).then(|| ids.get(had).unwrap_or(had).clone()),
                None => draft.get(other).map(|it| it.id.clone()),
            };
            let Removal { instance: was, wires: from_it, hunks: lines, .. } = removal.rewired(id, now);
            // A clipboard has the ids of the time of the cut.
            if step.changes.cut.is_some() {
                (asked.inputs, asked.args_from) = (was.inputs.clone(), was.args_from.clone());
                (asked.secrets_from, asked.depends_on) = (was.secrets_from.clone(), was.depends_on.clone());
            }
            let is_same = alike(Some(&json!(library.typed(&was).args)), Some(&json!(asked.args)));
            let args = if is_same { was.args } else { asked.args };
            draft.put(Instance {
                args,
                moved_from: was.moved_from,
                position: asked.position.or(was.position),
                ..asked
            });
            wires.extend(from_it);
            if hunks.is_empty() {
                hunks = lines;
            }
        }
        let users = LostWire::put_back(&wires, |id| draft.get(id).cloned());
        users.into_iter().for_each(|user| draft.put(user));
        for (said, id) in ids.iter().filter(|(said, _)| step.adds(said)) {
            hunks.iter_mut().for_each(|hunk| hunk.rename_key(said, id));
        }
        hunks
    }

    /// The instances that are `lenient` lose each wire that does not fit.
    fn check(&self, draft: &mut Draft, lenient: &[String]) -> Result<(), Error> {
        loop {
            let Err(refusal) = rules::check(self.rebase.old, &draft.edits(), self.expand) else { return Ok(()) };
            let mut has_cut = false;
            // From the last, so that an index in a list still holds.
            for problem in refusal.problems.iter().rev() {
                let id = problem.key.as_ref().filter(|key| lenient.iter().any(|it| it == key.as_str()));
                if let Some(cut) = id.and_then(|id| without_wire(draft.get(id)?, problem)) {
                    draft.put(cut);
                    has_cut = true;
                }
            }
            if !has_cut {
                return Err(refusal);
            }
        }
    }
}

/// `None` unless the problem is one of its wires.
fn without_wire(instance: &Instance, problem: &Problem) -> Option<Instance> {
    let path: ValuePath = problem.field.as_ref().filter(|_| problem.kind == ProblemKind::BadWire)?.parse().ok()?;
    let (wire, mut fields) = (path.segments().last()?, Value::from(json!(instance)));
    match wire {
        wirebay_library::Segment::Index(index) => {
            let list = ValuePath::default().then(path.segments().iter().rev().skip(1).rev().cloned());
            let wires = list.get(&fields)?;
            let rest: Value =
                wires.children().enumerate().filter(|(at, _)| at != index).map(|(_, it)| it.clone()).collect();
            if rest.children().next().is_some() { _ = list.set(&mut fields, rest) } else { list.remove(&mut fields) }
        }
        _ => path.remove(&mut fields),
    }
    Instance::from_json(&instance.id, &fields.shown()).ok().filter(|cut| cut != instance)
}
