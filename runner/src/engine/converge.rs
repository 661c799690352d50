//! Bringing one declared resource in line: keep it, change it in place, replace it, or create it.

use wirebay_library::{Map, ResourceDef, Value, Verb};

use super::{
    Resource, Run, Stop,
    binding::{binding, recorded_type},
    diff::{unignored_drift, with_ignored_paths},
    evaluate::ResourceCopy,
    masking::conceal_all,
    replace::Replacement,
    resource_op::ResourceOp,
};
use crate::{
    Action, Binding, Diff, Effect, Event, Guard, Loss, Mode, Object, ObjectKind, Phase, Recipe, Rename, ResourceRecord,
    ResourceStep, Slot, Spec, support::expression::eval,
};

pub(super) struct Declared<'a> {
    pub recipe: &'a Recipe,
    pub resource: &'a ResourceDef,
    pub copy: &'a ResourceCopy,
    pub guard: Guard,
    pub force: bool,
    pub moved_from: Option<&'a str>,
}

/// More passes than any resource needs. It bounds the work with a provider whose answers contradict one another.
const MAX_PASSES: usize = 16;

impl Run<'_> {
    /// Returns the resource's results.
    pub(super) async fn converge(&self, declared: Declared<'_>) -> Result<Value, Stop> {
        let Declared { recipe, resource: definition, copy, guard, force, moved_from } = declared;
        self.check_cancel()?;
        let (binding, resource_type) = (binding(recipe, definition, &copy.scope)?, recorded_type(definition));
        if binding.plugin().is_some_and(|plugin| plugin.provider.has_unknown()) {
            return self.defer(&copy.name, definition, "provider");
        }
        let resource = self.resource(Slot::current(&copy.name), &resource_type, &binding)?;
        let with = eval(&definition.with, &copy.scope, "with")?;
        if with.is_unknown() {
            return self.defer(&copy.name, definition, "with");
        }
        let mark = self.owner_scope.mark(self.key, &copy.name);
        let checked = resource.check(&with, binding, mark).await?;
        let replace_on = definition.replace_on.iter().map(|values| eval(values, &copy.scope, "replaceOn"));
        let desired = Spec {
            resource_type,
            needs: definition.needs.clone(),
            guard,
            ignored: definition.ignore_changes.clone(),
            replace_on: replace_on.collect::<Result<_, _>>()?,
            ..checked
        };
        let mut step = ResourceStep::new(&copy.name, &definition.resource_type, Action::Move);
        step.notes.extend(moved_from.map(|old| format!("moved from {old}")));
        let action = moved_from.map(|_| Action::Move);
        let mut op = ResourceOp { action, force, order: definition.replace, ..ResourceOp::new(desired, step) };
        if definition.verb == Verb::Read {
            return Box::pin(resource.read_data_source(&op)).await;
        }
        let is_pending = resource.is_pending();
        let mut results = match resource.converge(&mut op).await {
            Err(Stop::Unanswered(cause)) if is_pending => return Ok(resource.defer(&op, &cause)),
            results => results,
        };
        if self.options.hides_replaced && op.loss.as_ref().is_some_and(Loss::surely_goes_first) {
            results.iter_mut().flat_map(Map::values_mut).for_each(|it| *it = Value::Unknown.secret_if(it.is_secret()));
        }
        if let Some(action) = op.action {
            if let (Mode::Apply, Ok(_)) = (self.mode, &results) {
                resource.log.line(action.past());
            }
            let state = &mut *self.state.lock();
            if action != Action::Refresh
                && matches!(resource.provider.nature(), ObjectKind::External | ObjectKind::Marked)
            {
                state.pending.insert(resource.slot.declared_name().to_owned());
            }
            state.report.losses.extend(op.loss.filter(|_| results.is_ok()));
            state.report.steps.push(ResourceStep { action, ..op.step });
        }
        let results = results?;
        Ok(if self.engine.is_offline && results.is_empty() { Value::Unknown } else { results.into() })
    }
}

impl Resource<'_> {
    /// In a preview: whether something that it depends on has yet to be written.
    pub(super) fn is_pending(&self) -> bool {
        let run = self.run;
        run.mode != Mode::Apply
            && (run.options.upstream_pending || run.state.lock().pending.contains(self.slot.declared_name()))
    }

    /// Defers a resource whose provider cannot answer until what it depends on is written.
    pub(super) fn defer(&self, op: &ResourceOp, cause: &str) -> Value {
        let step = ResourceStep::new(&self.slot.name, &op.step.resource_type, Action::Deferred);
        self.run
            .step(step.noting(format!("it is planned once what it needs is done; for now, {}", self.log.mask(cause))));
        Value::Unknown
    }

    /// A spec that has only the checked settings, the checked binding and the mark.
    pub(super) async fn check(&self, with: &Value, binding: Binding, mark: String) -> Result<Spec, Stop> {
        let settings: Map = match with.exposed() {
            Value::Map(map) => {
                map.iter().map(|(name, it)| (name.clone(), it.clone().secret_if(with.is_secret()))).collect()
            }
            Value::Null => Map::default(),
            other => return Err(Stop::Failed(format!("`with` must be a map, not {}", other.kind()))),
        };
        let mut spec = Spec { binding, settings, mark, ..Spec::default() };
        conceal_all(&self.log, spec.values());
        spec.binding = self.run.unless_cancelled(self.provider.check_binding(&self.context(&spec))).await?;
        let with = std::mem::take(&mut spec.settings);
        spec.settings = self.run.unless_cancelled(self.provider.check(&self.context(&spec), with)).await?;
        conceal_all(&self.log, spec.values());
        Ok(spec)
    }

    /// Each pass either finishes the resource, or changes the record so that the next pass knows more.
    async fn converge(&self, op: &mut ResourceOp) -> Result<Map, Stop> {
        let wanted = op.desired.clone();
        self.follow_runner(op)?;
        match self.read_record(|record| record.spec.resource_type == op.desired.resource_type) {
            Some(true) => Box::pin(self.follow_provider(op)).await?,
            Some(false) => drop(self.run.retire(&self.slot.name, None)?),
            None => {}
        }
        if let Some(record) = self.record_if(ResourceRecord::is_in_doubt) {
            self.resolve_pending_write(&record, op).await?;
            // A create in doubt had no object to follow until now.
            Box::pin(self.follow_provider(op)).await?;
        }
        for _ in 0..MAX_PASSES {
            let record = self.record();
            let standing = record.as_ref().filter(|record| !record.is_in_doubt());
            op.desired.mark.clone_from(&wanted.mark);
            op.desired.binding.clone_from(&wanted.binding);
            op.desired.imported = standing.is_some_and(|record| record.spec.imported);
            op.desired.settings = with_ignored_paths(&wanted.ignored, &wanted.settings, standing);
            op.desired.identity = self.identity(&op.desired);
            let results = match standing {
                Some(record) => self.update_existing(record, &wanted, op).await?,
                None => self.create(op).await?,
            };
            if let Some(results) = results {
                return Ok(results);
            }
        }
        Err(Stop::Failed("its provider's answers contradict one another, so it was given up".to_owned()))
    }

    /// Whether an object that it depends on may have been made anew, and have taken this one along.
    fn rechecks(&self) -> bool {
        let is_recreated = || self.run.state.lock().recreated.contains(self.slot.declared_name());
        self.provider.nature() != ObjectKind::Recorded && (self.run.rechecks || is_recreated())
    }

    /// Whether the object must be read before `diff` is trusted.
    fn must_read(&self, record: &ResourceRecord, diff: &Diff, op: &ResourceOp) -> bool {
        if self.provider.nature() == ObjectKind::Recorded || self.has_left(record, &op.desired) {
            return false;
        }
        match self.run.mode {
            // Some plugins report a drift only at every other read.
            Mode::Apply if self.run.options.just_read && !record.drift().is_empty() => self.rechecks(),
            Mode::Apply => diff.effect != Effect::Keep || self.rechecks(),
            // Reading it before the writes upstream would tell nothing of what they do to it.
            _ => {
                (diff.effect != Effect::Keep && self.provider.reads_to_plan())
                    || (self.rechecks() && !self.is_pending())
            }
        }
    }

    async fn update_existing(
        &self,
        record: &ResourceRecord,
        wanted: &Spec,
        op: &mut ResourceOp,
    ) -> Result<Option<Map>, Stop> {
        let diff = self.diff_keeping_mark(record, op).await?;
        if !op.was_read && self.must_read(record, &diff, op) {
            op.was_read = true;
            self.read_into_record().await?;
            return Ok(None);
        }
        if Box::pin(self.is_to_be_renewed(record, &diff, op)).await? {
            op.step.changes = diff.changes;
            return Box::pin(self.renew(record, wanted, op)).await;
        }
        if !matches!(diff.effect, Effect::Replace { .. }) {
            self.claim(op).await?;
        }
        if op.action != Some(Action::Replace) && !op.step.adopted {
            op.step.changes = diff.changes;
        }
        op.step.impacts = diff.impacts;
        op.step.notes.extend(diff.notes);
        match diff.effect {
            Effect::Keep => {
                self.note_recheck(record, op);
                let object = Object { results: diff.results.clone(), ..record.object().cloned().unwrap_or_default() };
                self.record_as(&op.desired, object)?;
                Ok(Some(diff.results))
            }
            Effect::Write => {
                let only_marks = op.step.changes.is_empty() && record.spec.mark != op.desired.mark;
                op.action = match op.action {
                    Some(Action::Move) | None if only_marks => Some(Action::Move),
                    Some(Action::Move) | None => Some(Action::Update),
                    weightier => weightier,
                };
                self.permit_reboot(&op.step)?;
                if self.run.mode != Mode::Apply {
                    self.run.state.lock().report.renames.extend(Rename::of(&self.slot.name, record, &op.desired));
                }
                let drift = unignored_drift(&op.desired.ignored, record.drift());
                let ignored = op.desired.ignored.clone();
                let prior = self.prior(record, &drift, &ignored, op);
                self.write(op, prior, diff.results).await
            }
            Effect::Replace { because, coexist, certain } => {
                let replacement = Replacement { because, coexist, certain: certain || self.run.mode == Mode::Apply };
                Box::pin(self.replace(record, wanted, replacement, op)).await
            }
        }
    }

    /// Says what becomes of a kept object whose parent may have taken it along.
    fn note_recheck(&self, record: &ResourceRecord, op: &mut ResourceOp) {
        let (name, key) = (&self.slot.name, self.run.key);
        if self.provider.is_unreadable(&record.spec.settings) {
            let state = &mut *self.run.state.lock();
            if state.record.head.recheck.is_some() || state.recreated.contains(self.slot.declared_name()) {
                state.report.notes.push(format!(
                    "{name} of {key} has no `read`, so it is kept though something that it depends on is replaced or \
                     deleted. If its work is lost with that, recreate {key}."
                ));
            }
        } else if self.rechecks() && self.is_pending() && op.action.is_none() {
            op.action = Some(Action::Refresh);
            op.step.notes.push("it is read once what it needs is done, and made again if it is gone".to_owned());
        }
    }

    /// Records a spec and an object that needed no write, unless the record has them already.
    pub(super) fn record_as(&self, spec: &Spec, object: Object) -> Result<(), Stop> {
        let phase = Phase::Standing { object: object.clone(), drift: Vec::new(), unverified: false };
        match self.read_record(|record| record.spec == *spec && record.phase == phase) == Some(true) {
            true => Ok(()),
            false => self.append(Event::Recorded(Box::new(spec.clone()), object)),
        }
    }
}
