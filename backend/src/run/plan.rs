//! A preview's findings, put together as a plan.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use wirebay_library::{Key, Problem, ProblemKind, ReplaceOrder, ResourceDef};
use wirebay_runner::{End, Mode, Objection, Report, UnitRecord};

use super::{Assignment, Book, Phase, Run, Tally};
use crate::{
    Error, ErrorCode,
    ledger::Ledger,
    planner::Selection,
    text::listed,
    wire::{Action, Reason, ReasonKind, ResourceStep, Step},
};

/// The resources that are deleted, replaced, taken over or (as `Update`) rebooted, by unit.
pub(crate) type Deletes = BTreeMap<Key, BTreeSet<(String, Action)>>;

pub(crate) struct Preview {
    pub steps: Vec<Step>,
    pub notes: Vec<String>,
    pub deletes: Deletes,
    /// See [`super::Clearance::just_read`].
    pub just_read: BTreeSet<Key>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Detail {
    Full,
    /// For a plan that nobody reviews. It finds the same deletes, replacements and duplicates.
    Brief,
}

impl Assignment {
    /// The new units whose values reach no object that is recorded, adopted or has an identity.
    fn harmless(&self, ledger: &Ledger) -> BTreeSet<Key> {
        let (options, order) = (self.request.options, &self.selection.update);
        if options.adopt || options.recover || self.selection.recreation.is_some() {
            return BTreeSet::new();
        }
        let is_anonymous = |it: &ResourceDef| it.provider.is_some() && it.import.is_none() && it.find.is_none();
        let is_plain = |key: &Key| {
            let definition = self.declared.graph.unit(key).map(|unit| &unit.definition);
            definition.is_some_and(|it| it.program().is_none() && it.resources().all(|(_, it)| is_anonymous(it)))
        };
        let mut harmless = vec![false; order.keys.len()];
        for (at, key) in order.keys.iter().enumerate().rev() {
            harmless[at] =
                !ledger.is_deployed(key) && is_plain(key) && order.followers[at].iter().all(|later| harmless[*later]);
        }
        order.keys.iter().zip(harmless).filter(|(_, harmless)| *harmless).map(|(key, _)| key.clone()).collect()
    }

    /// Changes nothing. Fails if the operation would have to be refused.
    pub(crate) async fn preview(self, ledger: &Ledger, mode: Mode, detail: Detail) -> Result<Preview, Error> {
        let brief = if detail == Detail::Brief { self.harmless(ledger) } else { BTreeSet::new() };
        let run = Arc::new(Run { brief, ..self.start(mode, Arc::new(Book::scratch(ledger.clone()))) });
        let swept = run.phases().await;
        let mut tally = std::mem::take(&mut *run.tally.lock());
        let just_read = run.found_as_recorded(ledger, &tally);
        refuse_for(tally.objections)?;
        let mut deletes = Deletes::new();
        for step in tally.steps.values() {
            for resource in &step.resources {
                let lost = Some(resource.action).filter(|it| matches!(it, Action::Destroy | Action::Replace));
                for action in lost
                    .into_iter()
                    .chain(resource.reboots().then_some(Action::Update))
                    .chain(resource.adopted.then_some(Action::Adopt))
                {
                    deletes.entry(step.key.clone()).or_default().insert((resource.name.clone(), action));
                }
            }
        }
        let selection = &run.selection;
        let phases = [
            (Phase::Refresh, &selection.refresh),
            (Phase::Destroy, &selection.destroy),
            (Phase::Update, &selection.update),
            (Phase::Sweep, &swept),
        ];
        let mut steps = Vec::new();
        for (phase, key) in phases.into_iter().flat_map(|(phase, order)| order.keys.iter().map(move |key| (phase, key)))
        {
            let Some(mut step) = tally.steps.remove(&(phase, key.clone())) else { continue };
            if phase == Phase::Update {
                step.take_in(tally.steps.remove(&(Phase::Sweep, key.clone())));
            }
            steps.push(step);
        }
        steps.extend(deferred_steps(selection));
        if selection.recreation.is_some() {
            refuse_doomed_recreate(&steps)?;
        }
        name_dependents(&mut steps, ledger);
        tally.notes[selection.notes.len()..].sort_unstable();
        if steps.iter().any(|step| run.brief.contains(&step.key) && !step.resources.is_empty()) {
            let note = "This plan is brief: plugins have not checked all new resources. `wirebay plan` has them do so.";
            tally.notes.push(note.to_owned());
        }
        Ok(Preview { steps, notes: tally.notes, deletes, just_read })
    }
}

fn refuse_for(objections: Vec<Objection>) -> Result<(), Error> {
    let protects = objections.iter().any(|objection| matches!(objection, Objection::Protected(_)));
    let messages: BTreeSet<_> =
        objections.into_iter().map(|(Objection::Protected(it) | Objection::Duplicate(it))| it).collect();
    let Some(first) = messages.first() else { return Ok(()) };
    let message =
        if messages.len() == 1 { first.clone() } else { format!("{first} (and {} more)", messages.len() - 1) };
    let problems = messages.into_iter().map(|message| Problem::error(ProblemKind::Conflict, message)).collect();
    Err(Error::new(if protects { ErrorCode::Protected } else { ErrorCode::Refused }, message).with_problems(problems))
}

fn deferred_steps(selection: &Selection) -> impl Iterator<Item = Step> {
    let lacking = selection.unexpanded.iter().map(|key| (key, "its missing args will be asked for".to_owned()));
    let behind = selection.deferred.iter().map(|key| (key, format!("it waits for {}", listed(&selection.unexpanded))));
    lacking.chain(behind).map(|(key, why)| {
        let reasons = vec![Reason::new(ReasonKind::InputChanged, why)];
        Step { key: key.clone(), action: Action::Deferred, reasons, resources: Vec::new(), error: None }
    })
}

/// Nothing is destroyed if it is already known that it could not be made again.
fn refuse_doomed_recreate(steps: &[Step]) -> Result<(), Error> {
    let creates = steps.iter().filter(|step| step.action != Action::Destroy);
    let problem = |step: &Step| {
        let message = format!("{} would fail: {}", step.key, step.error.as_ref()?);
        Some(Problem::error(ProblemKind::Conflict, message).of(step.key.clone()))
    };
    let problems: Vec<_> = creates.filter_map(problem).collect();
    let Some(first) = problems.first() else { return Ok(()) };
    Err(Error::new(ErrorCode::Refused, format!("cannot recreate: {first}")).with_problems(problems))
}

/// A delete-first replacement cannot wait for its users, so the plan says who they are.
fn name_dependents(steps: &mut [Step], ledger: &Ledger) {
    let mut users = None;
    for Step { key, resources, .. } in steps {
        for resource in resources.iter_mut().filter(|resource| resource.order == Some(ReplaceOrder::DeleteFirst)) {
            if let Some(users) = users.get_or_insert_with(|| ledger.users()).get(key) {
                resource.notes.push(format!("it is deleted first, while still used by {}", listed(users)));
            }
        }
    }
}

impl Step {
    /// Adds what the unit's sweep deletes. The old half of a replacement is part of that replacement.
    fn take_in(&mut self, sweep: Option<Step>) {
        let Some(sweep) = sweep else { return };
        let create_first = |resource: &&ResourceStep| resource.order == Some(ReplaceOrder::CreateFirst);
        let mut replaced: BTreeMap<_, _> =
            self.resources.iter().filter(create_first).map(|it| (&it.name, it)).collect();
        // Older halves of the same name may be waiting too.
        let is_old_half = |old: &ResourceStep, new: &ResourceStep| {
            new.changes.iter().all(|new| old.changes.iter().all(|old| old.path != new.path || old.before == new.before))
        };
        let mut others = sweep.resources;
        others.retain(|old| {
            !replaced.get(&old.name).is_some_and(|new| is_old_half(old, new)) || replaced.remove(&old.name).is_none()
        });
        self.resources.append(&mut others);
        self.error = self.error.take().or(sweep.error);
        self.action = update_action(&self.reasons, &self.resources);
    }
}

fn update_action(reasons: &[Reason], resources: &[ResourceStep]) -> Action {
    let because = |kind| reasons.iter().any(|reason| reason.kind == kind);
    let some = |action| resources.iter().any(|resource| resource.action == action);
    let only = |action| !resources.is_empty() && resources.iter().all(|resource| resource.action == action);
    match () {
        () if some(Action::Replace) => Action::Replace,
        () if some(Action::Adopt) => Action::Adopt,
        () if because(ReasonKind::NotCreated) => Action::Create,
        () if because(ReasonKind::Moved) || only(Action::Move) => Action::Move,
        () if only(Action::Deferred) => Action::Deferred,
        () => Action::Update,
    }
}

impl Run {
    /// After a preview with `refresh`: the units whose reading left nothing to record or to do, and that follow only such units.
    fn found_as_recorded(&self, before: &Ledger, tally: &Tally) -> BTreeSet<Key> {
        // A recreate's deletes come before every unit's turn, and may harm what is upstream of them.
        if !self.request.options.refresh || !self.selection.destroy.keys.is_empty() {
            return BTreeSet::new();
        }
        let (order, after) = (&self.selection.update, &self.book.pages().ledger);
        let is_untouched = |key: &Key| {
            let records = before.record(key).zip(after.record(key));
            // A program's own tool records more in a real refresh than it reports in a preview.
            let is_program = |record: &UnitRecord| record.resources.values().any(|it| it.spec.program.is_some());
            records.is_some_and(|(before, after)| Arc::ptr_eq(before, after) && !is_program(before))
                && !tally.steps.contains_key(&(Phase::Update, key.clone()))
        };
        let mut is_quiet = vec![true; order.keys.len()];
        for (at, key) in order.keys.iter().enumerate() {
            if !(is_quiet[at] && is_untouched(key)) {
                order.followers[at].iter().chain([&at]).for_each(|it| is_quiet[*it] = false);
            }
        }
        order.keys.iter().zip(is_quiet).filter(|(_, is_quiet)| *is_quiet).map(|(key, _)| key.clone()).collect()
    }

    pub(super) fn plan_step(&self, phase: Phase, key: &Key, reasons: Vec<Reason>, report: &Report) {
        if self.mode == Mode::Apply {
            return;
        }
        let action = match phase {
            Phase::Refresh => Action::Refresh,
            Phase::Destroy => Action::Destroy,
            Phase::Sweep if self.selection.remove.contains(key) => Action::Destroy,
            Phase::Update | Phase::Sweep => update_action(&reasons, &report.steps),
        };
        let error = if let End::Failed(error) = &report.end { Some(error.clone()) } else { None };
        let step = Step { key: key.clone(), action, reasons, resources: report.steps.clone(), error };
        let mut tally = self.tally.lock();
        tally.steps.insert((phase, key.clone()), step);
        tally.notes.extend(report.notes.iter().cloned());
    }

    /// A refresh would read every object, and planning one reads none.
    pub(super) fn plan_refresh(&self, key: &Key) {
        let record = self.record(key);
        if record.is_deployed() {
            let resources = record.resources.iter();
            let steps =
                resources.map(|(slot, it)| ResourceStep::new(&slot.name, &it.spec.resource_type, Action::Refresh));
            let reasons = vec![Reason::new(ReasonKind::Requested, "the refresh takes it")];
            self.plan_step(Phase::Refresh, key, reasons, &Report { steps: steps.collect(), ..Report::default() });
        }
    }
}
