//! From a step to all that has to be written for it, with its checks.

use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::json;
use wirebay_library::{Blueprint, Graph, Instance, Key, Problem, ProblemKind, Value, ValuePath};

use super::{
    draft::Draft,
    holdings::top,
    rebase::{Rebase, Rebased, may_have_secrets},
    rules::{self, invalid, merge_patch},
};
use crate::{
    Error,
    backends::{
        project::{BlueprintChange, Hunk},
        secret::SecretChanges,
    },
    ledger::Removal,
    operator::drawing::rewired,
    wire::Added,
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
}

pub(super) struct Resolver<'a> {
    pub rebase: Rebase<'a>,
    pub removals: &'a [(Key, Arc<Removal>)],
    /// Why secrets cannot be opened.
    pub secrets_fault: Option<&'a Error>,
    pub expand: &'a dyn Fn(&Blueprint) -> Graph,
}

impl Resolver<'_> {
    pub(super) fn run(&self) -> Result<Resolved, Error> {
        let Rebase { old, holdings, step, library, .. } = self.rebase;
        let Rebased { mut draft, annotations, rename, mut ids, added } = self.rebase.run()?;
        let hunks = match &step.undoes {
            Some(undone) => undone.hunks.clone(),
            None if step.changes.added == Added::Restored => self.restore(&mut draft, &added)?,
            None => Vec::new(),
        };
        for (_, to) in &step.moves {
            let (id, component) = (top(to), draft.get(top(to)).map_or("", |it| &it.component));
            if let Some(fault) = self.secrets_fault.filter(|_| may_have_secrets(library, component)) {
                return Err(Error::new(fault.code, format!("the secrets of {id} cannot follow it: {}", fault.message)));
            }
            if holdings.has_leftovers(id, &step.moves)? {
                return Ok(Resolved::InTheWay(id.into()));
            }
        }
        for step_move in &step.moves {
            let (id, root) = (top(&step_move.1), holdings.write_moved_from(&mut draft, step_move));
            root.into_iter().chain([id.into()]).for_each(|key| holdings.drop_spent_moves(&mut draft, &key, id));
        }
        added.iter().for_each(|id| holdings.drop_spent_moves(&mut draft, &id.as_str().into(), id));

        // These lead to a blueprint that is no worse than one that there was.
        if rename.is_none() && step.undoes.as_ref().is_none_or(|undone| undone.revision != old.revision) {
            self.check(
                &mut draft,
                if step.changes.added == Added::New || step.undoes.is_some() { &[] } else { &added },
            )?;
        }
        ids.retain(|id, _| step.changes.instances.contains_key(id));
        let edits = draft.edits();
        let secrets = match step.moves.is_empty() {
            true => SecretChanges::new(),
            false => holdings.secrets_to_move(&step.moves, &(self.expand)(&rules::after(old, &edits)?))?,
        };
        let change = BlueprintChange { edits, annotations, renamed: rename.map(|it| (it.from, it.to)), hunks };
        Ok(Resolved::Write(Box::new(Writes { change, secrets, ids })))
    }

    /// Makes each added instance the one that was removed, and gives its users their wires back. Returns its lines.
    fn restore(&self, draft: &mut Draft, added: &[String]) -> Result<Vec<Hunk>, Error> {
        let removal = |id: &String| {
            let asked = draft.get(id)?;
            let is_it = |it: &Instance| it.id == *id && it.component == asked.component;
            Some((self.removals.iter().find(|(_, it)| is_it(&it.instance))?.1.clone(), asked.position))
        };
        let restored: Vec<_> = added.iter().filter_map(removal).collect();
        for (removal, position) in &restored {
            draft.put(Instance { position: position.or(removal.instance.position), ..removal.instance.clone() });
        }
        for (removal, was) in restored.iter().flat_map(|(it, _)| it.users.iter().map(move |user| (it, user))) {
            let Some(user) = draft.get(&was.id) else { continue };
            if let Some(patch) = rewired(user, was, &removal.instance.id) {
                let mut json = json!(user);
                merge_patch(&mut json, &patch);
                draft.put(Instance::from_json(&was.id, &json).map_err(invalid)?);
            }
        }
        Ok(restored.first().map(|(removal, _)| removal.hunks.clone()).unwrap_or_default())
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
