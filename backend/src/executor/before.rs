//! Actions that have `before`. Each runs once in an operation, ahead of the first job that would delete or replace what it
//! guards, and its failure keeps that job from starting.

use std::{collections::HashMap, sync::Arc};

use tokio::sync::OnceCell;
use wirebay_library::{Key, Map, Trigger, Value};
use wirebay_runner::{
    Action, BUILT_IN, End, Line, Loss, Mode, Report, ScriptPurpose, ScriptTask, Slot, Task, UnitRecord, random_text,
};

use super::{NoJournal, Run};
use crate::{
    model::{OperationType, Status},
    planner::received,
};

#[derive(Default)]
pub(super) struct BeforeActions {
    /// Those of all deployed units, by unit. `None` until a job asks.
    guards: Option<Arc<HashMap<Key, Vec<Arc<Guard>>>>>,
}

/// An action with `before`, of one unit.
struct Guard {
    key: Key,
    /// Such as "action `backup` of db".
    subject: String,
    before: Vec<Trigger>,
    /// An error if the module is broken. The action then fails, since a typo must not cost a backup.
    task: Result<ScriptTask, String>,
    /// The machine ids of the guests that the unit's wires brought. Its objects there are lost with them.
    guests: Vec<String>,
    /// How it has ended in this run. In a preview, it is set once the plan names the action.
    end: OnceCell<End>,
}

/// A job that may have to wait for actions.
pub(super) struct WatchedJob {
    key: Key,
    /// As it was before the job.
    record: Arc<UnitRecord>,
    /// The unit's own, and those of the units on its guests.
    guards: Vec<Arc<Guard>>,
    /// `None` for an update, where only a preview tells.
    deletes: Option<Vec<Delete>>,
}

#[derive(Clone)]
struct Delete {
    /// `None` for the whole unit.
    resource: Option<String>,
    trigger: Trigger,
    is_certain: bool,
}

impl Delete {
    fn of_loss(loss: &Loss) -> Option<Delete> {
        let trigger = if loss.successor.is_some() { Trigger::Replace } else { Trigger::Destroy };
        let resource = Some(loss.slot.name.clone());
        (!loss.slot.is_retired()).then_some(Delete { resource, trigger, is_certain: loss.certain })
    }

    fn of_update(report: &Report) -> Vec<Delete> {
        let steps = report.steps.iter().filter(|step| !step.retained).filter_map(|step| {
            let trigger = match step.action {
                Action::Replace => Trigger::Replace,
                Action::Destroy => Trigger::Destroy,
                _ => return None,
            };
            Some(Delete { resource: Some(step.name.clone()), trigger, is_certain: !step.possible })
        });
        steps.chain(report.losses.iter().filter_map(Delete::of_loss)).collect()
    }
}

impl WatchedJob {
    /// The actions that have to run first, each with the words for what it comes before.
    fn due(&self, deletes: &[Delete]) -> Vec<(&Guard, String)> {
        let due = self.guards.iter().filter_map(|guard| {
            let delete = deletes.iter().filter(|it| self.sets_off(guard, it)).min_by_key(|it| !it.is_certain)?;
            let subject = delete.resource.as_ref().map(|name| format!("{name} of ")).unwrap_or_default();
            let fate = if delete.trigger == Trigger::Replace { "replaced" } else { "destroyed" };
            let doubt = if delete.is_certain { "" } else { ", if it comes to that" };
            Some((&**guard, format!("{subject}{} is {fate}{doubt}", self.key)))
        });
        due.collect()
    }

    fn sets_off(&self, guard: &Guard, delete: &Delete) -> bool {
        let record = delete.resource.as_ref().and_then(|name| self.record.resources.get(&Slot::current(name)));
        if guard.key != self.key {
            let guest = record.and_then(|record| BUILT_IN.guest_id(record));
            return guard.before.contains(&Trigger::Replace)
                && guard.guests.iter().any(|id| Some(id.as_str()) == guest);
        }
        // Nothing is lost with a check, or with what a failed create has left.
        let is_worthless = record.is_some_and(|it| it.spec.tainted || !BUILT_IN.stands_for_object(&it.spec));
        guard.before.contains(&delete.trigger) && !is_worthless
    }
}

fn guest_of(server: &Value) -> Option<String> {
    Some(server.as_map()?.get("guest")?.as_map()?.get("machine")?.as_str()?.to_owned())
}

impl Run {
    fn before_guards(&self) -> Arc<HashMap<Key, Vec<Arc<Guard>>>> {
        if let Some(guards) = self.state.lock().before.guards.clone() {
            return guards;
        }
        let mut all = HashMap::<_, Vec<_>>::new();
        for (key, record) in self.writer.pending().ledger.deployed() {
            // Its objects have all been found gone, so there is nothing left to act on.
            let is_gone = record.resources.is_empty() && !record.head.missing.is_empty();
            let Some(applied) = record.head.applied.as_ref().filter(|_| !is_gone) else { continue };
            let mut add = |subject, before, task| {
                let guests = received(applied).into_iter().filter_map(|(_, _, value)| guest_of(value)).collect();
                let guard = Guard { key: key.clone(), subject, before, task, guests, end: OnceCell::new() };
                all.entry(key.clone()).or_default().push(Arc::new(guard));
            };
            match self.declared.component_of(key, Some(record)) {
                Ok(component) => {
                    for (name, action) in component.actions.iter().filter(|(_, action)| !action.before.is_empty()) {
                        let task = action.read_args(name, &Map::default()).map(|params| {
                            let (name, script) = (name.clone(), action.script.clone());
                            ScriptTask { name, script, params, purpose: ScriptPurpose::BeforeDelete }
                        });
                        add(format!("action `{name}` of {key}"), action.before.clone(), task);
                    }
                }
                Err(cause) if self.declared.library.has_before_actions(&applied.component) => {
                    add(format!("action of {key}"), vec![Trigger::Destroy, Trigger::Replace], Err(cause));
                }
                Err(_) => {}
            }
        }
        self.state.lock().before.guards.get_or_insert(Arc::new(all)).clone()
    }

    /// `None` if no action can have to run before the job.
    pub(super) fn watched_job(&self, key: &Key, task: &Task) -> Option<WatchedJob> {
        if !matches!(task, Task::Update { .. } | Task::Delete(_) | Task::Destroy) {
            return None;
        }
        let all = Some(self.before_guards()).filter(|all| !all.is_empty())?;
        let record = self.record(key);
        let guests: Vec<_> = record.current().filter_map(|(_, it)| BUILT_IN.guest_id(it)).collect();
        let others = all.iter().filter(|(other, _)| *other != key).take(if guests.is_empty() { 0 } else { usize::MAX });
        let mut on_guests: Vec<_> = others.flat_map(|(_, guards)| guards).collect();
        on_guests.retain(|guard| guard.guests.iter().any(|id| guests.contains(&id.as_str())));
        on_guests.sort_by_key(|guard| &guard.key);
        let guards: Vec<_> = on_guests.into_iter().chain(all.get(key).into_iter().flatten()).cloned().collect();
        if guards.is_empty() || record.head.applied.is_none() {
            return None;
        }
        let whole = |trigger| Delete { resource: None, trigger, is_certain: true };
        let deletes = match task {
            Task::Destroy
                if self.request.kind == OperationType::Recreate && self.declared.graph.unit(key).is_some() =>
            {
                Some(vec![whole(Trigger::Destroy), whole(Trigger::Replace)])
            }
            Task::Destroy => Some(vec![whole(Trigger::Destroy)]),
            Task::Delete(slots) => {
                let pending = self.writer.pending();
                let ids = slots.iter().filter_map(|slot| pending.planned_deletes.id(key, slot));
                let losses = ids.filter_map(|id| self.preflight.replacements.losses().get(&id));
                Some(losses.filter_map(Delete::of_loss).map(|it| Delete { is_certain: true, ..it }).collect())
            }
            _ => None,
        };
        Some(WatchedJob { key: key.clone(), record, guards, deletes })
    }

    /// In a preview: says in the plan which actions would run ahead of the job that gave `report`.
    pub(super) fn plan_before_actions(&self, job: &WatchedJob, report: &Report) {
        if self.mode == Mode::Apply {
            return;
        }
        for (guard, delete) in job.due(&job.deletes.clone().unwrap_or_else(|| Delete::of_update(report))) {
            if guard.end.set(End::Done).is_ok() {
                let note = match (&guard.task, self.request.options.skip_actions) {
                    (_, true) => format!("The {} is skipped, and does not run before {delete}.", guard.subject),
                    (Ok(_), false) => format!("The {} runs before {delete}.", guard.subject),
                    (Err(cause), false) => {
                        format!("The {} has to run before {delete}, and cannot: {cause}", guard.subject)
                    }
                };
                self.state.lock().notes.push(note);
            }
        }
    }

    /// An error is how the job ends without having started. It leaves the unit's record as it is.
    pub(super) async fn run_before_actions(self: &Arc<Self>, job: &WatchedJob, task: &Task) -> Result<(), End> {
        let have_all_run = job.guards.iter().all(|guard| guard.end.get() == Some(&End::Done));
        if self.mode != Mode::Apply || self.request.options.skip_actions || have_all_run {
            return Ok(());
        }
        let deletes = match &job.deletes {
            Some(deletes) => deletes.clone(),
            None => self.deletes_of_update(&job.key, task).await,
        };
        for (guard, _) in job.due(&deletes) {
            let Guard { key, subject, end, .. } = guard;
            let run = async {
                self.begin(&job.key, if matches!(task, Task::Destroy) { Status::Destroying } else { Status::Updating });
                match guard.task.clone() {
                    Ok(script) => self.run_script(key, &job.key, script).await,
                    Err(cause) => End::Failed(cause),
                }
            };
            match end.get_or_init(|| run).await {
                End::Done | End::Waiting => {}
                End::Cancelled => return Err(End::Cancelled),
                End::Failed(cause) => {
                    let error = format!(
                        "the {subject} failed, so the delete did not start; `skipActions` \
                         (`--skip-actions`) goes on without it\n{cause}"
                    );
                    self.writer.log(&job.key, Line { resource: None, text: format!("error: the {subject} failed") });
                    return Err(End::Failed(error));
                }
            }
        }
        Ok(())
    }

    /// Previews the update now that its inputs are known. If that fails, what the preflight found counts too.
    async fn deletes_of_update(&self, key: &Key, task: &Task) -> Vec<Delete> {
        let mut job = self.job(key, task.clone(), self.runner_of(key, task));
        (job.mode, job.run) = (Mode::Preflight, random_text(16));
        (job.options.reviewed, job.options.reserve_writes) = (None, false);
        let report = self.runner.run(job, Arc::new(NoJournal::silent()), self.cancel.clone()).await.ok();
        let mut deletes = report.as_ref().map(Delete::of_update).unwrap_or_default();
        if report.is_none_or(|report| report.end != End::Done) {
            let losses = self.preflight.replacements.losses().iter().filter(|((unit, _), _)| unit == key);
            deletes.extend(losses.filter_map(|(_, loss)| Delete::of_loss(loss)));
        }
        deletes
    }
}
