//! Planning a program's update or destroy, and applying that plan.

use wirebay_library::{Change, ReplaceOrder, Value};

use super::{Program, as_results, own_state::describe_state};
use crate::{
    Action, Event, Guard, Mode, Object, Phase, ResourceRecord, ResourceStep,
    contract::tool::{CheckpointSink, Goal, Planned, RefreshMode, Session},
    engine::Stop,
    support::program_folder::Folder,
};

const HAS_RUN: &str = "The step that did so has run, and an update will not repeat it, so then recreate the unit";

impl Program<'_> {
    /// The tool's plan, with no secret left unmarked in it, and with all that an earlier run left in doubt.
    pub(super) async fn plan(
        &self,
        session: &mut dyn Session,
        goal: Goal,
        refresh_mode: RefreshMode,
    ) -> Result<Planned, Stop> {
        let log = &self.run.log;
        let mut planned = session.plan(goal, refresh_mode).await.map_err(|error| Stop::from(error).unanswered())?;
        log.conceal(&planned.outputs);
        planned.outputs = log.guarded(&planned.outputs);
        for part in &self.object.lock().parts {
            let Some(doubt) = &part.doubt else { continue };
            let at = planned.steps.iter().position(|step| step.name == part.name).unwrap_or_else(|| {
                planned.steps.push(ResourceStep::new(&part.name, &part.part_type, Action::Refresh));
                planned.steps.len() - 1
            });
            planned.steps[at].notes.insert(0, doubt.clone());
        }
        for step in &mut planned.steps {
            step.notes.iter_mut().for_each(|note| *note = log.mask(note));
            for Change { before, after, .. } in &mut step.changes {
                let (old, new) = (log.guarded(before), log.guarded(after));
                // Where one side is a secret, the other is most likely its former or its next value.
                let hidden = old.has_secret() != new.has_secret() && !old.is_null() && !new.is_null();
                (*before, *after) = (old.secret_if(hidden), new.secret_if(hidden));
            }
        }
        Ok(planned)
    }

    pub(super) fn permit(&self, steps: &[ResourceStep]) -> Result<(), Stop> {
        let goes_first =
            |it: &&ResourceStep| it.order == Some(ReplaceOrder::DeleteFirst) && !it.retained && !it.possible;
        steps.iter().filter(goes_first).try_for_each(|it| self.run.permit_delete_first(&it.name))?;
        let mut losses = steps.iter().filter(|it| matches!(it.action, Action::Destroy | Action::Replace));
        losses.try_for_each(|it| self.run.permit(&it.name, Guard { protect: false, retain: it.retained }, it.action))
    }

    pub(super) async fn plan_and_apply(
        &self,
        session: &mut dyn Session,
        goal: Goal,
        checkpoints: &CheckpointSink,
        folder: &Folder,
    ) -> Result<Value, Stop> {
        let run = self.run;
        let is_unsure = |record: &ResourceRecord| run.rechecks || record.is_in_doubt() || !record.drift().is_empty();
        let unsure = self.before.as_ref().is_some_and(is_unsure);
        let Planned { steps, outputs, has_resources, .. } =
            self.plan(session, goal, if unsure { RefreshMode::Reality } else { RefreshMode::Usual }).await?;
        // A destroy deletes what the state has, whatever the program reads.
        let require_complete = || if goal == Goal::Update { folder.require_complete() } else { Ok(()) };
        require_complete()?;
        self.permit(&steps)?;
        if let (None, Some(state_name)) = (&self.before, &self.spec.identity) {
            Box::pin(run.adopt_state(describe_state(Some(state_name)), &steps, has_resources)).await?;
        }
        run.check_cancel()?;
        if steps.iter().any(|it| matches!(it.action, Action::Create | Action::Replace | Action::Destroy)) {
            run.note_recreated(&self.slot)?;
        }
        run.state.lock().report.writes |= !steps.is_empty();
        self.intend(goal)?;
        run.sync().await?;
        // Of two projects that have got this far at once, at least one sees the other's intent now.
        if self.before.is_none()
            && run.mode == Mode::Apply
            && let Err(stop) = self.require_unshared().await
        {
            return self.append(Event::NotStarted(None)).and(Err(stop));
        }
        for step in steps {
            step.notes
                .iter()
                .filter(|_| run.mode == Mode::Apply)
                .for_each(|it| run.log.for_resource(&step.name).line(it));
            run.step(step);
        }
        let outputs = match run.mode {
            Mode::Apply => {
                let in_place = self.spec.binding.program().is_some_and(|program| program.in_place);
                // Checked before the writes are carried over, which reads the copy's links as a walk would.
                let apply = async { Ok((session.apply().await?, require_complete())) };
                let (outputs, complete) = folder.writing(in_place, apply).await?;
                checkpoints.flush().await?;
                complete.map_err(|cause| format!("{cause}. {HAS_RUN}"))?;
                run.log.conceal(&outputs);
                run.log.guarded(&outputs)
            }
            Mode::Preview | Mode::Preflight => outputs,
        };
        let object = Object { results: as_results(&outputs), ..self.object.lock().clone() };
        self.append(if goal == Goal::Update { Event::Written(object) } else { Event::Deleted })?;
        Ok(outputs)
    }

    fn intend(&self, goal: Goal) -> Result<(), Stop> {
        let spec = Box::new(self.spec());
        let Some(record) = &self.before else { return self.append(Event::IntendCreate(spec)) };
        if record.is_in_doubt() {
            // The tool's state says what came of the last write.
            let updated = matches!(record.phase, Phase::Updating { .. });
            self.append(Event::Seen { object: self.object.lock().clone(), drift: Vec::new(), updated })?;
        }
        self.append(if goal == Goal::Update { Event::IntendUpdate(spec) } else { Event::IntendDelete })
    }
}
