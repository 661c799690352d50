//! A preview's findings, put together as a plan.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use wirebay_library::{Key, MaskedText, Problem, ProblemKind, ResourceDef};
use wirebay_runner::{End, Loss, Mode, Objection, Report, Slot, UnitRecord};

use super::{
    LedgerWriter, PreflightResult, Run, RunInput, Section,
    findings::{Findings, show_early_deletes, show_takeovers},
    sharing::permit_early_delete,
};
use crate::{
    Error, ErrorCode,
    ledger::Ledger,
    model::{Action, Reason, ReasonKind, ResourceStep, Step},
    planner::{InUse, RecordId, Replacements, Selection, renewal, rollout},
    util::text::listed,
};

/// The resources that are deleted, replaced or (as `Update`) rebooted, by unit.
pub(crate) type Deletes = BTreeMap<Key, BTreeSet<(String, Action)>>;

pub(crate) struct Preview {
    pub steps: Vec<Step>,
    pub notes: Vec<String>,
    pub deletes: Deletes,
    /// What each resource that takes an object over has found.
    pub adoptions: Vec<((Key, String), String)>,
    /// For the launch that this preview checks. Its `reviewed` is unset.
    pub preflight: PreflightResult,
}

impl RunInput {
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
        let in_use = Arc::new(self.check_consumers(ledger).await?);
        let preflight = PreflightResult { in_use: in_use.clone(), ..PreflightResult::default() };
        let run = self.clone().start(mode, Arc::new(LedgerWriter::scratch(ledger.clone())));
        let run = Arc::new(Run { unchecked, preflight, ..run });
        run.walk(run.steps()).await;
        let unused = run.unused_answers();
        if !unused.is_empty() {
            return Err(Error::new(ErrorCode::Refused, unused.join("\n")));
        }
        run.note_outdated_users();
        if run.request.options.recover {
            run.note_generated();
        }
        let super::RunState { mut findings, mut notes, .. } = std::mem::take(&mut *run.state.lock());
        let selection = &run.selection;
        let just_read = run.found_as_recorded(ledger, &findings);
        let mut losses = findings.losses(ledger, selection);
        let handed_over = std::mem::take(&mut run.writer.pending().claims.handed_over);
        handed_over.iter().for_each(|(from, to)| findings.follow_handover(&mut losses, ledger, from, to));
        let takers = handed_over.into_iter().map(|((holder, _), (taker, _))| (holder, taker)).collect();
        let mut holders = std::mem::take(&mut run.writer.pending().claims.met);
        holders.extend(run.attempts.lock().values().flat_map(|it| it.holders.iter().cloned()));
        let replacements = Replacements::new(ledger, losses);
        let deletes = findings.deletes();
        let mut steps = findings.listed(selection);
        findings.objections.extend(show_early_deletes(&mut steps, &replacements, ledger));
        refuse_for(findings.objections)?;
        rollout::refuse_wide_deletes(&selection.rollouts, &replacements)?;
        if run.request.options.renew {
            renewal::refuse_destructive_edits(&steps)?;
        }
        notes.extend(selection.rollouts.iter().filter_map(|batches| batches.note(&steps)));
        permit_early_deletes(&in_use, &replacements)?;
        Box::pin(self.check_protected_children(ledger, &replacements, &in_use)).await?;
        show_takeovers(&mut steps, &replacements, ledger);
        steps.extend(deferred_steps(selection));
        if selection.recreation.is_some() {
            refuse_failing_recreate(&steps)?;
        }
        notes[selection.notes.len()..].sort_unstable();
        let preflight = PreflightResult {
            reviewed: None,
            in_use,
            just_read: Arc::new(just_read),
            takers: Arc::new(takers),
            holders: Arc::new(holders),
            renames: Arc::new(findings.renames),
            with_dependents: Arc::new(replacements.with_dependents()),
            replacements: Arc::new(replacements),
        };
        Ok(Preview { steps, notes, deletes, adoptions: findings.adoptions.into_iter().collect(), preflight })
    }

    /// Refuses a replacement that would destroy an object inside it that is protected, or that another project uses. Containment
    /// shows only in a preview where the new parent's values are unknown, so this runs a second one.
    async fn check_protected_children(
        &self,
        ledger: &Ledger,
        replacements: &Replacements,
        in_use: &InUse,
    ) -> Result<(), Error> {
        let is_protected = |key: &Key, slot: &Slot| {
            let unit = ledger.record(key).map(|unit| &**unit);
            let guards = self.declared.graph.unit(key).map(|it| self.owner_scope.guards(key, &it.definition, &it.args));
            self.declared.is_protected(key, unit)
                || !in_use.users(key).is_empty()
                || guards.is_some_and(|it| it.get(slot.declared_name()).is_some_and(|it| it.protect))
        };
        if !replacements.reaches(is_protected) {
            return Ok(());
        }
        let run = self.clone().start(Mode::Preflight, Arc::new(LedgerWriter::scratch(ledger.clone())));
        let run = Arc::new(Run { hides_replaced: true, ..run });
        run.walk(run.steps()).await;
        let losses = run.state.lock().findings.losses(ledger, &self.selection);
        let replacements = Replacements::new(ledger, losses);
        permit_early_deletes(in_use, &replacements)?;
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

fn permit_early_deletes(in_use: &InUse, replacements: &Replacements) -> Result<(), Error> {
    replacements.early().into_iter().try_for_each(|[((key, slot), _), _]| permit_early_delete(in_use, key, slot))
}

fn refuse_for(objections: Vec<Objection>) -> Result<(), Error> {
    let protects = objections.iter().any(|objection| matches!(objection, Objection::Protected(_)));
    let messages: BTreeSet<_> = objections.iter().map(Objection::message).cloned().collect();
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
fn refuse_failing_recreate(steps: &[Step]) -> Result<(), Error> {
    let creates = steps.iter().filter(|step| step.action != Action::Destroy);
    let problem = |step: &Step| {
        let message = format!("{} would fail: {}", step.key, step.error.as_ref()?);
        Some(Problem::error(ProblemKind::Conflict, message).of(step.key.clone()))
    };
    let problems: Vec<_> = creates.filter_map(problem).collect();
    let Some(first) = problems.first() else { return Ok(()) };
    Err(Error::new(ErrorCode::Refused, format!("cannot recreate: {first}")).with_problems(problems))
}

impl Step {
    /// Adds what the unit's sweep deletes. The old half of a replacement is part of that replacement.
    pub(super) fn merge_sweep(&mut self, sweep: Option<Step>) {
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
        () if resources.is_empty() && because(ReasonKind::TypeChanged) => Action::Move,
        () if only(Action::Deferred) => Action::Deferred,
        () if only(Action::Refresh) && reasons.iter().all(|it| it.kind == ReasonKind::DependencyReplaced) => {
            Action::Refresh
        }
        () => Action::Update,
    }
}

impl Run {
    /// After a preview with `refresh`: the units that were found unchanged and current, as was everything upstream of them.
    fn found_as_recorded(&self, before: &Ledger, findings: &Findings) -> BTreeSet<Key> {
        // A recreate's deletes run before any update, and may change objects upstream, so no earlier read can be reused.
        if !self.request.options.refresh || !self.selection.destroy.keys.is_empty() {
            return BTreeSet::new();
        }
        let (order, after) = (&self.selection.update, &self.writer.pending().ledger);
        let is_untouched = |key: &Key| {
            let records = before.record(key).zip(after.record(key));
            // A program's own tool records more in a real refresh than it reports in a preview.
            let is_program =
                |record: &UnitRecord| record.resources.values().any(|it| it.spec.binding.program().is_some());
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
        step.resources.iter_mut().for_each(|resource| resource.masked = MaskedText::by_path(&resource.changes));
        let state = &mut *self.state.lock();
        let findings = &mut state.findings;
        if let Some(earlier) = findings.steps.remove(&(section, key.clone())) {
            step.resources.splice(..0, earlier.resources);
        }
        findings.steps.insert((section, key.clone()), step);
        if section == Section::Update {
            findings.losses.insert(key.clone(), report.losses.clone());
            findings.renames.insert(key.clone(), report.renames.clone());
            findings.pending.extend(report.writes.then(|| key.clone()));
            findings
                .adoptions
                .extend(report.adoptions.iter().map(|(name, it)| ((key.clone(), name.clone()), it.clone())));
            findings.generated.extend(report.generated.iter().map(|name| (key.clone(), name.clone())));
        }
        state.notes.extend(report.notes.iter().cloned());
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
