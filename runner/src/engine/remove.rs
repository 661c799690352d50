//! Deleting: a whole unit, what it has retired, or what is in the way of a replacement. It needs only the record.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use futures::{StreamExt, stream::FuturesUnordered};
use wirebay_library::{Change, Map};

use super::{PARALLEL_RESOURCES, Resource, Run, Stop};
use crate::{
    Action, Entry, Event, Guard, Mode, ObjectKind, Objection, Phase, Progress, ResourceRecord, ResourceStep, RunKind,
    Slot,
};

/// The records of one declared resource. They go once all that need them have gone.
#[derive(Default)]
struct Group {
    slots: Vec<(Slot, String)>,
    needs: Vec<String>,
    users: usize,
    left: usize,
}

/// Takes groups that nothing needs any more: queues their records, and goes on behind those that have none left.
fn open(groups: &mut BTreeMap<String, Group>, mut names: Vec<String>, queue: &mut VecDeque<(Slot, String)>) {
    while let Some(name) = names.pop() {
        let Some(group) = groups.get_mut(&name) else { continue };
        queue.extend(group.slots.drain(..));
        for need in if group.left == 0 { std::mem::take(&mut group.needs) } else { Vec::new() } {
            let Some(needed) = groups.get_mut(&need) else { continue };
            needed.users -= 1;
            if needed.users == 0 {
                names.push(need);
            }
        }
    }
}

impl Run<'_> {
    pub(super) async fn remove(&self, run: RunKind) -> Result<Option<Entry>, Stop> {
        let is_destroy = run == RunKind::Destroy;
        if is_destroy {
            self.restore_gone().await?;
        }
        // What was left in another place is deleted by a job of its own, whose failure is not the unit's.
        let takes =
            |slot: &Slot, record: &ResourceRecord| is_destroy || (slot.is_retired() && record.left_on().is_none());
        if !self.remove_all(self.groups(takes, false)).await {
            return Ok(None);
        }
        Ok(Some(if is_destroy { Entry::Destroyed } else { Entry::Swept }))
    }

    pub(super) async fn delete(&self, slots: &BTreeSet<Slot>) -> Result<Option<Entry>, Stop> {
        let is_done = self.remove_all(self.groups(|slot, _| slots.contains(slot), true)).await;
        let state = self.state.lock();
        let has_begun = state.record.head.unfinished.as_ref().is_some_and(|it| it.run == RunKind::Sweep);
        Ok((is_done && has_begun).then_some(Entry::Swept))
    }

    /// Returns whether all have gone.
    async fn remove_all(&self, mut groups: BTreeMap<String, Group>) -> bool {
        let (mut done, total) = (0, groups.values().map(|group| group.left).sum());
        let mut queue = VecDeque::new();
        let unused = groups.iter().filter(|(_, group)| group.users == 0).map(|(name, _)| name.clone()).collect();
        open(&mut groups, unused, &mut queue);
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
                    if group.left == 0 {
                        open(&mut groups, vec![slot.declared_name().to_owned()], &mut queue);
                    }
                }
                Some(None) => {}
                None if self.has_stopped() => return false,
                // Records from different definitions can need each other. One of them has to go first.
                None => match groups.values_mut().find(|group| !group.slots.is_empty()) {
                    Some(group) => queue.extend(group.slots.drain(..)),
                    None => break,
                },
            }
        }
        self.order_removals();
        true
    }

    /// `with_others` has the records that stay pass the order on, from those that need them to those that they need.
    fn groups(&self, takes: impl Fn(&Slot, &ResourceRecord) -> bool, with_others: bool) -> BTreeMap<String, Group> {
        let mut groups = BTreeMap::<String, Group>::new();
        let state = self.state.lock();
        let (taken, others): (Vec<_>, Vec<_>) = state.record.resources.iter().partition(|(slot, it)| takes(slot, it));
        for (slot, record) in &taken {
            let group = groups.entry(slot.declared_name().to_owned()).or_default();
            group.slots.push(((*slot).clone(), record.spec.resource_type.clone()));
            group.left += 1;
        }
        let between = others.into_iter().filter(|(slot, _)| with_others && !groups.contains_key(slot.declared_name()));
        for (slot, record) in between.collect::<Vec<_>>().into_iter().chain(taken) {
            let group = groups.entry(slot.declared_name().to_owned()).or_default();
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
        self.refusal(name, guard, action).map_or(Ok(()), |refusal| self.raise(Objection::Protected(refusal)))
    }

    pub(super) fn refusal(&self, name: &str, guard: Guard, action: Action) -> Option<String> {
        let (options, key) = (self.options, self.key);
        let fate = action.past();
        // Deleting the old half is part of a replacement.
        let covers =
            |shown: &BTreeSet<_>| [action, Action::Replace].iter().any(|it| shown.contains(&(name.to_owned(), *it)));
        let objection = if options.protect {
            format!("{key} is protected, and its {name} would be {fate}; turn its protection off first")
        } else if guard.protect {
            format!("{name} of {key} is protected, and would be {fate}; turn its protection off first")
        } else if guard.retain && action == Action::Destroy {
            return None;
        } else if options.no_delete {
            format!("{name} of {key} would be {fate}, which `noDelete` forbids")
        } else if options.reviewed.as_ref().is_some_and(|shown| !covers(shown)) {
            format!("it would be {fate}, which the reviewed plan did not show; plan again")
        } else {
            return None;
        };
        Some(objection)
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
            step.changes = Change::between(&record.spec.settings, &Map::default());
            step.retained = resource.guard(&record).retain;
            step.notes.extend(record.object().filter(|_| !step.retained).and_then(|it| resource.provider.loss(it)));
            resource.permit(Action::Destroy)?;
            match resource.read_and_delete(&record, &mut step).await {
                Err(Stop::Failed(cause) | Stop::Unanswered(cause))
                    if self.tolerates_unreachable
                        && record.left_on().is_some()
                        && resource.record().as_ref() == Some(&record) =>
                {
                    let note = format!("The old {} of {} waits to be deleted", slot.name, self.key);
                    let note = format!("{note} where it was left: {}", self.log.mask(&cause));
                    self.state.lock().report.notes.push(note);
                    return Ok(());
                }
                Err(Stop::Failed(_) | Stop::Unanswered(_))
                    if self.tolerates_unreachable
                        && self.options.moving.contains(&slot)
                        && resource.record().as_ref() == Some(&record) =>
                {
                    return Ok(());
                }
                deleted => deleted?,
            }
            self.step(step);
            Ok(())
        };
        removed.await.map_err(|stop| self.note_stop(Some(&slot.name), stop)).ok().map(|()| slot)
    }
}

impl Resource<'_> {
    pub(super) fn guard(&self, record: &ResourceRecord) -> Guard {
        self.run.options.guards.get(self.slot.declared_name()).copied().unwrap_or(record.spec.guard)
    }

    pub(super) fn permit(&self, action: Action) -> Result<(), Stop> {
        let record = self.record().filter(|_| self.provider.nature() != ObjectKind::Check);
        record.map_or(Ok(()), |record| self.run.permit(&self.slot.name, self.guard(&record), action))
    }

    pub(super) fn permit_reboot(&self, step: &ResourceStep) -> Result<(), Stop> {
        let covers = |shown: &BTreeSet<_>| {
            [Action::Update, Action::Replace].iter().any(|it| shown.contains(&(self.slot.name.clone(), *it)))
        };
        if step.reboots() && self.run.options.reviewed.as_ref().is_some_and(|shown| !covers(shown)) {
            return Err(Stop::Failed(
                "it would be rebooted, which the reviewed plan did not show; plan again".to_owned(),
            ));
        }
        Ok(())
    }

    async fn read_and_delete(&self, record: &ResourceRecord, step: &mut ResourceStep) -> Result<(), Stop> {
        let applies = self.run.mode == Mode::Apply;
        if !step.retained && (applies || record.is_in_doubt()) && self.provider.nature() != ObjectKind::Check {
            self.read_into_record().await?;
        }
        match self.record().map(|record| record.phase) {
            None => step.notes.push("it is already gone".to_owned()),
            Some(Phase::Creating { .. } | Phase::Deleting { .. }) => {
                step.notes.push("a write did not finish, and cannot be looked for: the object may exist".to_owned());
            }
            Some(_) => {}
        }
        if let Some(note) = self.delete().await? {
            (step.retained, step.changes, step.notes) = (true, Vec::new(), vec![note]);
        } else if applies {
            self.log.line(if step.retained { "left standing" } else { Action::Destroy.past() });
        }
        Ok(())
    }
}
