//! Deleting: a whole unit in a destroy, or what it has retired in a sweep. It needs only the record.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use futures::{StreamExt, stream::FuturesUnordered};
use wirebay_library::{Change, Map};

use super::{PARALLEL_RESOURCES, Resource, Run, Stop};
use crate::{
    Action, Entry, Event, Guard, Mode, Nature, Objection, Phase, Progress, ResourceRecord, ResourceStep, RunKind, Slot,
};

/// The records of one declared resource. They go once all that need them have gone.
#[derive(Default)]
struct Group {
    slots: Vec<(Slot, String)>,
    needs: Vec<String>,
    users: usize,
    left: usize,
}

impl Run<'_> {
    pub(super) async fn remove(&self, run: RunKind) -> Result<Option<Entry>, Stop> {
        let mut groups = self.groups(run);
        let (mut done, total) = (0, groups.values().map(|group| group.left).sum());
        let mut queue: VecDeque<_> =
            groups.values_mut().filter(|group| group.users == 0).flat_map(|group| group.slots.drain(..)).collect();
        let mut running = FuturesUnordered::new();
        loop {
            self.host.progress(Progress::Count { done, total });
            while running.len() < PARALLEL_RESOURCES
                && let Some((slot, resource_type)) = queue.pop_front()
            {
                running.push(self.remove_one(slot, resource_type));
            }
            match running.next().await {
                Some(Some(slot)) => {
                    done += 1;
                    let Some(group) = groups.get_mut(slot.declared_name()) else { continue };
                    group.left -= 1;
                    for need in if group.left == 0 { std::mem::take(&mut group.needs) } else { Vec::new() } {
                        let Some(needed) = groups.get_mut(&need) else { continue };
                        needed.users -= 1;
                        if needed.users == 0 {
                            queue.extend(needed.slots.drain(..));
                        }
                    }
                }
                Some(None) => {}
                None if self.has_stopped() => return Ok(None),
                // Records from different definitions can need each other. One of them has to go first.
                None => match groups.values_mut().find(|group| !group.slots.is_empty()) {
                    Some(group) => queue.extend(group.slots.drain(..)),
                    None => break,
                },
            }
        }
        self.order_removals();
        Ok(Some(if run == RunKind::Destroy { Entry::Destroyed } else { Entry::Swept }))
    }

    fn groups(&self, run: RunKind) -> BTreeMap<String, Group> {
        let mut groups = BTreeMap::<String, Group>::new();
        let state = self.state.lock();
        for (slot, record) in
            state.record.resources.iter().filter(|(slot, _)| run == RunKind::Destroy || slot.is_retired())
        {
            let group = groups.entry(slot.declared_name().to_owned()).or_default();
            group.slots.push((slot.clone(), record.spec.resource_type.clone()));
            group.left += 1;
            for need in record.spec.needs.iter().filter(|need| *need != slot.declared_name()) {
                if !group.needs.contains(need) {
                    group.needs.push(need.clone());
                }
            }
        }
        let needs: Vec<_> = groups.values().flat_map(|group| group.needs.clone()).collect();
        for need in needs {
            groups.entry(need).and_modify(|group| group.users += 1);
        }
        groups
    }

    /// Checks that a recorded object may be destroyed, or replaced.
    pub(super) fn permit(&self, name: &str, guard: Guard, action: Action) -> Result<(), Stop> {
        let (policy, key) = (self.policy, self.key);
        let fate = action.past();
        // Deleting the old half is part of a replacement.
        let covers =
            |shown: &BTreeSet<_>| [action, Action::Replace].iter().any(|it| shown.contains(&(name.to_owned(), *it)));
        let objection = if policy.protect {
            format!("{key} is protected, and its {name} would be {fate}; turn its protection off first")
        } else if guard.protect {
            format!("{name} of {key} is protected, and would be {fate}; turn its protection off first")
        } else if guard.retain && action == Action::Destroy {
            return Ok(());
        } else if policy.no_delete {
            format!("{name} of {key} would be {fate}, which `noDelete` forbids")
        } else if policy.reviewed.as_ref().is_some_and(|shown| !covers(shown)) {
            format!("it would be {fate}, which the reviewed plan did not show; plan again")
        } else {
            return Ok(());
        };
        self.object(Objection::Protected(objection))
    }

    fn order_removals(&self) {
        self.state.lock().report.steps.sort_by(|a, b| a.name.cmp(&b.name));
    }

    /// Returns the slot if its record has gone.
    async fn remove_one(&self, slot: Slot, resource_type: String) -> Option<Slot> {
        let removed = async {
            self.check_cancel()?;
            if self.is_program(&slot) {
                return Box::pin(self.remove_program(&slot)).await;
            }
            let Some((resource, record)) = self.recorded_resource(&slot)?.zip(self.recorded(&slot)) else {
                return Ok(());
            };
            if record.spec.is_data() {
                return resource.append(Event::Deleted);
            }
            let mut step = ResourceStep::new(&slot.name, &resource_type, Action::Destroy);
            if let Some(holder) = self.policy.shared.get(&slot) {
                let note = format!("it is left standing, since it is the object of {holder} too");
                resource.log.line(&note);
                self.step(ResourceStep { retained: true, ..step.noting(note) });
                return resource.append(Event::Released);
            }
            step.changes = Change::between(&record.spec.attributes(), &Map::default());
            step.retained = resource.guard(&record).retain;
            step.notes.extend(record.object().filter(|_| !step.retained).and_then(|it| resource.provider.loss(it)));
            resource.permit(Action::Destroy)?;
            if !step.retained && (self.mode == Mode::Apply || record.is_in_doubt()) {
                resource.look().await?;
            }
            match resource.record().map(|record| record.phase) {
                None => step.notes.push("it is already gone".to_owned()),
                Some(Phase::Creating { .. } | Phase::Deleting { .. }) => {
                    step.notes
                        .push("a write did not finish, and cannot be looked for: the object may exist".to_owned());
                }
                Some(_) => {}
            }
            resource.delete().await?;
            if self.mode == Mode::Apply {
                resource.log.line(if step.retained { "left standing" } else { Action::Destroy.past() });
            }
            self.step(step);
            Ok(())
        };
        removed.await.map_err(|stop| self.note_stop(Some(&slot.name), stop)).ok().map(|()| slot)
    }
}

impl Resource<'_> {
    pub(super) fn guard(&self, record: &ResourceRecord) -> Guard {
        self.run.policy.guards.get(self.slot.declared_name()).copied().unwrap_or(record.spec.guard)
    }

    pub(super) fn permit(&self, action: Action) -> Result<(), Stop> {
        self.record().map_or(Ok(()), |record| self.run.permit(&self.slot.name, self.guard(&record), action))
    }

    pub(super) fn permit_reboot(&self, step: &ResourceStep) -> Result<(), Stop> {
        let covers = |shown: &BTreeSet<_>| {
            [Action::Update, Action::Replace].iter().any(|it| shown.contains(&(self.slot.name.clone(), *it)))
        };
        if step.reboots() && self.run.policy.reviewed.as_ref().is_some_and(|shown| !covers(shown)) {
            return Err(Stop::Failed(
                "it would be rebooted, which the reviewed plan did not show; plan again".to_owned(),
            ));
        }
        Ok(())
    }

    /// Deletes the recorded object, or lets go of it if it is retained.
    pub(super) async fn delete(&self) -> Result<(), Stop> {
        let Some(record) = self.record() else { return Ok(()) };
        if self.guard(&record).retain {
            return self.append(Event::Released);
        }
        match self.provider.nature() {
            Nature::Recorded => return self.append(Event::Deleted),
            Nature::External | Nature::Marked => self.intend(Event::IntendDelete).await?,
        }
        if self.run.mode == Mode::Apply {
            let settings = self.with_todays_secrets(&record.spec);
            self.provider
                .delete(&self.context(&record.spec.mark), &settings, record.object())
                .await
                .map_err(|error| self.stop_for(error))?;
        }
        self.append(Event::Deleted)
    }
}
