//! A preview's findings, put together as a plan.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use wirebay_library::{Key, Problem, ProblemKind, ReplaceOrder, ResourceDef};
use wirebay_runner::{End, Loss, LossKind, Mode, Objection, Report, Slot, UnitRecord};

use super::{Assignment, Book, Clearance, Findings, Run, Section};
use crate::{
    Error, ErrorCode,
    ledger::Ledger,
    planner::{RecordId, Replacements, Selection},
    text::listed,
    wire::{Action, Reason, ReasonKind, ResourceStep, Step},
};

/// The resources that are deleted, replaced or (as `Update`) rebooted, by unit.
pub(crate) type Deletes = BTreeMap<Key, BTreeSet<(String, Action)>>;

pub(crate) struct Preview {
    pub steps: Vec<Step>,
    pub notes: Vec<String>,
    pub deletes: Deletes,
    /// What each resource that takes an object over has found.
    pub adoptions: Vec<((Key, String), String)>,
    /// For a launch whose checks these are. It limits no delete.
    pub clearance: Clearance,
}

impl Assignment {
    /// The new units whose values reach no object that is recorded, adopted or has an identity.
    fn unchecked(&self, ledger: &Ledger) -> BTreeSet<Key> {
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
    pub(crate) async fn preview(self, ledger: &Ledger, mode: Mode) -> Result<Preview, Error> {
        let unchecked = if mode == Mode::Preflight { self.unchecked(ledger) } else { BTreeSet::new() };
        let run = Arc::new(Run { unchecked, ..self.clone().start(mode, Arc::new(Book::scratch(ledger.clone()))) });
        run.walk(run.steps()).await;
        run.note_outdated_users();
        if run.request.options.recover {
            run.note_generated();
        }
        let super::Tally { mut findings, mut notes, .. } = std::mem::take(&mut *run.tally.lock());
        let selection = &run.selection;
        let just_read = run.found_as_recorded(ledger, &findings);
        let mut losses = findings.losses(ledger, selection);
        let handed_over = std::mem::take(&mut run.book.pages().claims.handed_over);
        handed_over.iter().for_each(|(from, to)| findings.follow_handover(&mut losses, ledger, from, to));
        let mut takers = HashMap::<_, Vec<_>>::new();
        handed_over.into_iter().for_each(|((holder, _), (taker, _))| takers.entry(holder).or_default().push(taker));
        let replacements = Replacements::new(ledger, losses);
        let deletes = findings.deletes();
        let mut steps = findings.listed(selection);
        findings.objections.extend(show_early_deletes(&mut steps, &replacements, ledger));
        refuse_for(findings.objections)?;
        Box::pin(self.check_protected_children(ledger, &replacements)).await?;
        show_takeovers(&mut steps, &replacements, ledger);
        steps.extend(deferred_steps(selection));
        if selection.recreation.is_some() {
            refuse_doomed_recreate(&steps)?;
        }
        notes[selection.notes.len()..].sort_unstable();
        let clearance = Clearance {
            reviewed: None,
            just_read: Arc::new(just_read),
            takers: Arc::new(takers),
            with_dependents: Arc::new(replacements.with_dependents()),
            replacements: Arc::new(replacements),
        };
        Ok(Preview { steps, notes, deletes, adoptions: findings.adoptions.into_iter().collect(), clearance })
    }

    /// An object that could not move to another parent in place lives in its parent, and goes with it even under the same name.
    /// Only a preview in which the new parent's name is unknown tells that.
    async fn check_protected_children(&self, ledger: &Ledger, replacements: &Replacements) -> Result<(), Error> {
        let is_protected = |key: &Key, slot: &Slot| {
            let unit = ledger.record(key).map(|unit| &**unit);
            let guards = self.declared.graph.unit(key).map(|it| self.realm.guards(key, &it.definition, &it.args));
            self.declared.is_protected(key, unit)
                || guards.is_some_and(|it| it.get(slot.declared_name()).is_some_and(|it| it.protect))
        };
        if !replacements.reaches(is_protected) {
            return Ok(());
        }
        let run = self.clone().start(Mode::Preflight, Arc::new(Book::scratch(ledger.clone())));
        let run = Arc::new(Run { hides_replaced: true, ..run });
        run.walk(run.steps()).await;
        let losses = run.tally.lock().findings.losses(ledger, &self.selection);
        let replacements = Replacements::new(ledger, losses);
        let children = replacements.early().into_iter().filter(|[(_, child), _]| child.refusal.is_some());
        let objection = |[((key, _), child), ((unit, _), parent)]: [(&RecordId, &Loss); 2]| {
            Objection::Protected(format!(
                "{} of {key} is protected, and would be lost with {} of {unit}, which it is tied to and which would be \
                 replaced; turn its protection off first",
                child.resource, parent.resource
            ))
        };
        refuse_for(children.map(objection).collect())
    }
}

/// A new resource that has the id of a doomed object among its settings will find its name taken, and may take that object over.
fn show_takeovers(steps: &mut [Step], replacements: &Replacements, ledger: &Ledger) {
    let left =
        replacements.losses().iter().filter(|(_, loss)| loss.kind == LossKind::Retired && loss.successor.is_none());
    let records = left.filter_map(|((key, slot), _)| Some((key, slot, ledger.record(key)?.resources.get(slot)?)));
    let holders: HashMap<_, _> =
        records.filter_map(|(key, slot, it)| Some(((it.spec.resource_type.as_str(), it.id()?), (key, slot)))).collect();
    for resource in steps.iter_mut().flat_map(|step| &mut step.resources).filter(|it| it.action == Action::Create) {
        let mut given = resource.changes.iter().filter_map(|change| change.after.as_str());
        if let Some((key, slot)) = given.find_map(|text| holders.get(&(resource.resource_type.as_str(), text))) {
            resource.notes.push(format!(
                "{} of {key} may have its name: if so, and that fits, it is taken over and not deleted",
                slot.name
            ));
        }
    }
}

impl Findings {
    fn deletes(&self) -> Deletes {
        let mut deletes = Deletes::new();
        for step in self.steps.values() {
            for resource in &step.resources {
                let lost = Some(resource.action).filter(|it| matches!(it, Action::Destroy | Action::Replace));
                for action in lost.into_iter().chain(resource.reboots().then_some(Action::Update)) {
                    deletes.entry(step.key.clone()).or_default().insert((resource.name.clone(), action));
                }
            }
        }
        deletes
    }

    /// What the updates would delete, and what the sweeps that nothing holds back would.
    fn losses(&mut self, ledger: &Ledger, selection: &Selection) -> BTreeMap<RecordId, Loss> {
        for key in &self.swept {
            let Some(unit) = ledger.record(key) else { continue };
            let gone = unit.resources.iter().filter(|(slot, _)| slot.is_retired() || selection.remove.contains(key));
            let losses = gone.filter_map(|(slot, it)| Loss::of_sweep(unit, (slot, it), slot.clone(), it.spec.guard));
            self.losses.entry(key.clone()).or_insert_with(|| losses.collect());
        }
        let losses = self.losses.drain().flat_map(|(key, losses)| losses.into_iter().map(move |it| (key.clone(), it)));
        let goes =
            |(key, loss): &(Key, Loss)| loss.kind == LossKind::DeleteFirst || !loss.certain || self.swept.contains(key);
        // A unit that would not get its turn could not make again what is deleted early.
        let can_follow = |(key, loss): &(Key, Loss)| !self.blocked.contains(key) || loss.refusal.is_some();
        losses.filter(goes).filter(can_follow).map(|(key, loss)| ((key, loss.slot.clone()), loss)).collect()
    }

    /// A record that another resource takes over is lost only if that one replaces it.
    fn follow_handover(
        &self,
        losses: &mut BTreeMap<RecordId, Loss>,
        ledger: &Ledger,
        (holder, identity): &(Key, String),
        (taker, name): &(Key, String),
    ) {
        let mut records = ledger.record(holder).into_iter().flat_map(|record| &record.resources);
        let Some((slot, _)) = records.find(|(_, it)| it.identity() == Some(identity)) else { return };
        let id = (holder.clone(), slot.clone());
        losses.remove(&id);
        let mut steps = self.steps.get(&(Section::Update, taker.clone())).into_iter().flat_map(|step| &step.resources);
        if let Some(step) = steps.find(|it| it.name == *name && it.action == Action::Replace && !it.retained) {
            let kind =
                if step.order == Some(ReplaceOrder::DeleteFirst) { LossKind::DeleteFirst } else { LossKind::Retired };
            let (slot, resource) = (slot.clone(), slot.name.clone());
            losses.insert(id, Loss { slot, resource, kind, certain: !step.possible, refusal: None, successor: None });
        }
    }

    /// The steps, in the order that a plan lists them.
    fn listed(&mut self, selection: &Selection) -> Vec<Step> {
        let sections = [
            (Section::Refresh, &selection.refresh.keys),
            (Section::Destroy, &selection.destroy.keys),
            (Section::Update, &selection.update.keys),
            (Section::Sweep, &self.sweep_order),
        ];
        let mut steps = Vec::new();
        for (section, key) in
            sections.into_iter().flat_map(|(section, keys)| keys.iter().map(move |key| (section, key)))
        {
            let Some(mut step) = self.steps.remove(&(section, key.clone())) else { continue };
            if matches!(section, Section::Update | Section::Destroy) {
                step.take_in(self.steps.remove(&(Section::Sweep, key.clone())));
            }
            steps.push(step);
        }
        steps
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

/// Says which dependents go before a delete-first replacement, and who is left using it. A replacement that was only possible
/// is certain then, so this returns the objections to those.
fn show_early_deletes(steps: &mut [Step], replacements: &Replacements, ledger: &Ledger) -> Vec<Objection> {
    let early = replacements.early();
    let roots: HashMap<_, _> = early.iter().map(|[(id, loss), root]| ((&id.0, &loss.resource), *root)).collect();
    let (goes_early, mut users): (HashSet<_>, _) = (roots.keys().map(|(key, _)| *key).collect(), None);
    for Step { key, resources, .. } in steps {
        for resource in resources.iter_mut().filter(|it| matches!(it.action, Action::Replace | Action::Destroy)) {
            if let Some(((unit, _), root)) = roots.get(&(&*key, &resource.name)) {
                if resource.action == Action::Replace {
                    (resource.possible, resource.order) = (false, Some(ReplaceOrder::DeleteFirst));
                    resource.notes.iter_mut().for_each(|note| *note = note.replacen("may be replaced", "replaced", 1));
                }
                resource.notes.push(format!("it is deleted before {} of {unit}, which it depends on", root.resource));
            }
            if resource.order == Some(ReplaceOrder::DeleteFirst) {
                let users = users.get_or_insert_with(|| ledger.users()).get(key).into_iter().flatten();
                let users: Vec<_> = users.filter(|user| !goes_early.contains(user)).collect();
                if !users.is_empty() {
                    resource.notes.push(format!("it is deleted first, while still used by {}", listed(&users)));
                }
            }
        }
    }
    early.into_iter().filter_map(|[(_, loss), _]| loss.refusal.clone()).map(Objection::Protected).collect()
}

impl Step {
    /// Adds what the unit's sweep deletes. The old half of a replacement is part of that replacement.
    fn take_in(&mut self, sweep: Option<Step>) {
        let Some(sweep) = sweep else { return };
        let is_replaced = |resource: &&ResourceStep| resource.order.is_some() && !resource.possible;
        let mut replaced: BTreeMap<_, _> = self.resources.iter().filter(is_replaced).map(|it| (&it.name, it)).collect();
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
        if self.action != Action::Destroy {
            self.action = update_action(&self.reasons, &self.resources);
        }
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
        () if only(Action::Refresh) && reasons.iter().all(|it| it.kind == ReasonKind::DependencyReplaced) => {
            Action::Refresh
        }
        () => Action::Update,
    }
}

impl Run {
    /// After a preview with `refresh`: the units whose reading left nothing to record or to do, and that follow only such units.
    fn found_as_recorded(&self, before: &Ledger, findings: &Findings) -> BTreeSet<Key> {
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
                && !findings.steps.contains_key(&(Section::Update, key.clone()))
        };
        let mut is_quiet = vec![true; order.keys.len()];
        for (at, key) in order.keys.iter().enumerate() {
            if !(is_quiet[at] && is_untouched(key)) {
                order.followers[at].iter().chain([&at]).for_each(|it| is_quiet[*it] = false);
            }
        }
        order.keys.iter().zip(is_quiet).filter(|(_, is_quiet)| *is_quiet).map(|(key, _)| key.clone()).collect()
    }

    pub(super) fn plan_step(&self, section: Section, key: &Key, reasons: Vec<Reason>, report: &Report) {
        if self.mode == Mode::Apply {
            return;
        }
        let action = match section {
            Section::Refresh => Action::Refresh,
            Section::Destroy => Action::Destroy,
            Section::Sweep if self.selection.remove.contains(key) => Action::Destroy,
            Section::Update | Section::Sweep => update_action(&reasons, &report.steps),
        };
        let error = if let End::Failed(error) = &report.end { Some(error.clone()) } else { None };
        let mut step = Step { key: key.clone(), action, reasons, resources: report.steps.clone(), error };
        let tally = &mut *self.tally.lock();
        let findings = &mut tally.findings;
        if let Some(earlier) = findings.steps.remove(&(section, key.clone())) {
            step.resources.splice(..0, earlier.resources);
        }
        findings.steps.insert((section, key.clone()), step);
        if section == Section::Update {
            findings.losses.insert(key.clone(), report.losses.clone());
            findings.pending.extend(report.writes.then(|| key.clone()));
            findings
                .adoptions
                .extend(report.adoptions.iter().map(|(name, it)| ((key.clone(), name.clone()), it.clone())));
            findings.generated.extend(report.generated.iter().map(|name| (key.clone(), name.clone())));
        }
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
            self.plan_step(Section::Refresh, key, reasons, &Report { steps: steps.collect(), ..Report::default() });
        }
    }
}
