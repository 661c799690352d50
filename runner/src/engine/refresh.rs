//! Reading reality into the record. A read has three answers: found, gone, and cannot tell.

use std::sync::atomic::Ordering;

use futures::{StreamExt, TryStreamExt};

use super::{
    PARALLEL_RESOURCES, Resource, Run, Stop, diff::unignored_drift, evaluate::Evaluator, masking::conceal_map,
};
use crate::{
    Action, Entry, Event, Object, Observation, Owner, Phase, Progress, Recipe, ResourceRecord, ResourceStep,
    ServerStatus, Slot, Spec,
};

pub(super) const NO_MORE_DRIFT: &str = "it is as it was applied again";

impl Run<'_> {
    pub(super) async fn refresh(&self, applied: Option<&Recipe>) -> Result<Option<Entry>, Stop> {
        let before = self.state.lock().record.clone();
        self.restore_gone().await?;
        let total = before.resources.len();
        self.host.progress(Progress::Count { done: 0, total });
        // The place where an old half was left may be out of reach for long.
        let here = before.resources.iter().filter(|(slot, it)| !slot.is_retired() || it.left_on().is_none());
        let slots: Vec<_> = here.map(|(slot, it)| (slot.clone(), it.spec.resource_type.clone())).collect();
        let reads = slots.into_iter().map(|(slot, resource_type)| self.refresh_one(slot, resource_type));
        let mut reads = futures::stream::iter(reads).buffer_unordered(PARALLEL_RESOURCES).enumerate();
        while let Some((index, ())) = reads.next().await {
            self.host.progress(Progress::Count { done: index + 1, total });
        }
        if self.has_stopped() {
            return Ok(None);
        }
        let state = self.state.lock();
        let (record, head) = (&state.record, &state.record.head);
        // Outputs follow what a server fills in, but not drift or a run that is half done.
        let is_settled = head.attempted.is_none()
            && head.unfinished.is_none()
            && head.missing.is_empty()
            && record.current().all(|(_, resource)| resource.drift().is_empty());
        let outputs = applied.filter(|_| is_settled && record.resources != before.resources).and_then(|recipe| {
            let evaluator = Evaluator::new(self.owner_scope, recipe);
            evaluator.outputs(&self.engine.providers, &evaluator.recorded_results(record)).ok()
        });
        Ok((outputs.is_some() || head.unread.is_some() || !head.obstacles.is_empty())
            .then_some(Entry::Refreshed { outputs }))
    }

    /// Looks again for what an earlier read found gone. What still cannot be found stays gone.
    pub(super) async fn restore_gone(&self) -> Result<(), Stop> {
        let gone = self.state.lock().record.head.gone.clone();
        if gone.is_empty() {
            return Ok(());
        }
        let reads = gone.into_iter().map(|(slot, record)| self.restore_if_found(slot, record));
        Box::pin(futures::stream::iter(reads).buffer_unordered(PARALLEL_RESOURCES).try_collect()).await
    }

    async fn restore_if_found(&self, slot: Slot, gone: ResourceRecord) -> Result<(), Stop> {
        let resource = self.resource(slot.clone(), &gone.spec.resource_type, &gone.spec.binding)?;
        // What a create has made since must not be hidden by this record.
        if resource.record().is_some_and(|it| it.object().is_some() || it.spec.tainted) || !self.is_here(&gone) {
            return Ok(());
        }
        // A create that was cut off finds its own object, if it can be looked for.
        if let Some(intent) = resource.record()
            && !matches!(resource.read(&intent.spec, None).await, Ok(Observation::CannotLook | Observation::Gone))
        {
            return Ok(());
        }
        match resource.read(&gone.spec, gone.object()).await {
            Ok(Observation::Found { owner: Owner::Us | Owner::Unmarked | Owner::Parent, .. }) => {
                self.append(Entry::Returned(slot.clone()))?;
                resource.log.line("it is there again");
                let step = ResourceStep::new(&slot.name, &gone.spec.resource_type, Action::Refresh);
                self.step(step.noting("it was found gone, and is there again".to_owned()));
                resource.read_into_record().await
            }
            Ok(_) | Err(Stop::Unanswered(_)) => Ok(()),
            Err(stop) => Err(stop),
        }
    }

    async fn refresh_one(&self, slot: Slot, resource_type: String) {
        let refreshed = async {
            if self.is_program(&slot) {
                return Box::pin(self.refresh_program(&slot)).await;
            }
            let Some(resource) = self.recorded_resource(&slot)? else { return Ok(()) };
            let before = resource.record();
            resource.read_into_record().await?;
            let after = resource.record();
            // What a plugin's object gains from its neighbours, such as a role's list of its policies, is no drift.
            let is_quiet = |record: &Option<ResourceRecord>| {
                record
                    .as_ref()
                    .is_some_and(|it| it.spec.plugin().is_some() && !it.is_in_doubt() && it.drift().is_empty())
            };
            if after != before && !(is_quiet(&before) && is_quiet(&after)) {
                let mut step = ResourceStep::new(&slot.name, &resource_type, Action::Refresh);
                step.changes = after.as_ref().map(|record| record.drift().to_vec()).unwrap_or_default();
                self.step(step);
            }
            match after {
                None => resource.log.line("it is gone"),
                Some(record) if record.drift().is_empty() && before.is_some_and(|it| !it.drift().is_empty()) => {
                    resource.log.line(NO_MORE_DRIFT)
                }
                Some(record) => {
                    record.drift().iter().for_each(|it| resource.log.line(&format!("{} changed outside", it.path)))
                }
            }
            Ok(())
        };
        if let Err(stop) = refreshed.await {
            self.note_stop(Some(&slot.name), stop);
        }
    }
}

impl Resource<'_> {
    pub(super) async fn read(&self, spec: &Spec, recorded: Option<&Object>) -> Result<Observation, Stop> {
        let today = self.with_todays_secrets(spec);
        let context = self.context(&today);
        let observation =
            self.call(self.provider.read(&context, &today.settings, recorded)).await.map_err(Stop::unanswered)?;
        // A secret may name the object rather than open the way to it. Then only the recorded one finds it.
        if observation == Observation::Gone && !today.is_configured_as(spec) {
            match self.run.unless_cancelled(self.provider.read(&self.context(spec), &spec.settings, recorded)).await {
                Ok(found @ Observation::Found { .. }) => {
                    self.named_by_secret.store(true, Ordering::Relaxed);
                    return Ok(found);
                }
                Err(Stop::Cancelled) => return Err(Stop::Cancelled),
                Ok(_) | Err(_) => {}
            }
        }
        Ok(observation)
    }

    /// After a create that failed: whatever it left is to be replaced, unless its provider can verify all of it.
    pub(super) fn taint(&self) -> Result<(), Stop> {
        match self.provider.can_verify() || self.record().is_none_or(|record| record.spec.tainted) {
            true => Ok(()),
            false => self.append(Event::Tainted),
        }
    }

    /// Looks for the recorded object and records what it finds. A write in doubt stays so only if it cannot be looked for.
    pub(super) async fn read_into_record(&self) -> Result<(), Stop> {
        let Some(record) = self.record() else { return Ok(()) };
        // A provider that cannot verify its objects gives a partial one only when its create fails.
        if matches!(record.phase, Phase::Creating { partial: Some(_) }) {
            self.taint()?;
        }
        let ours = |observation: &Observation| match observation {
            Observation::Found { owner, .. } => *owner != Owner::Another,
            Observation::Gone => false,
            Observation::CannotLook => true,
        };
        let mut observation = self.read(&record.spec, record.object()).await;
        let mut updated = false;
        if let Phase::Updating { to, .. } = &record.phase
            && (!observation.as_ref().is_ok_and(ours) || self.server(&record.spec) == ServerStatus::Lost)
        {
            let mut as_updated = self.read(to, record.object()).await?;
            // A plugin reads by the recorded id, which a rename may have changed.
            if as_updated == Observation::Gone
                && to.plugin().is_some()
                && to.identity.is_some()
                && to.identity != record.spec.identity
            {
                as_updated = self.read(to, None).await?;
            }
            if ours(&as_updated) {
                (observation, updated) = (Ok(as_updated), true);
            }
        }
        let event = match observation? {
            Observation::Gone => Event::Gone,
            Observation::Found { owner: Owner::Another, .. } if !record.spec.adopted => Event::Gone,
            Observation::Found { owner: Owner::Bare, .. } if record.object().is_none() => Event::Gone,
            Observation::Found { object, drift, .. } => {
                let drift = unignored_drift(&record.spec.ignored, &drift);
                if !record.is_in_doubt() && record.object() == Some(&object) && record.drift() == drift {
                    return Ok(());
                }
                conceal_map(&self.log, &object.results);
                Event::Seen { object, drift, updated }
            }
            Observation::CannotLook => match record.phase {
                Phase::Updating { object, .. } | Phase::Creating { partial: Some(object) } => {
                    Event::Seen { object, drift: Vec::new(), updated: false }
                }
                _ => return Ok(()),
            },
        };
        self.append(event)
    }
}
