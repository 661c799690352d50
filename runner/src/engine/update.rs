//! An update of one unit: each resource starts the moment that those it needs are done.

use std::collections::{HashMap, HashSet, VecDeque};

use futures::{StreamExt, stream::FuturesUnordered};
use wirebay_library::{Definition, Digest, Map, ResourceDef, Value};

use super::{
    PARALLEL_RESOURCES, PROGRAM, Run, Stop,
    converge::Declared,
    evaluate::{Copies, Evaluator, ResourceCopy, Results},
};
use crate::{Action, Entry, Mode, Progress, Recipe, ResourceStep, Slot};

/// The declared resources, on their way from waiting to done.
struct Schedule<'a> {
    /// How many of its needs each still waits for.
    waiting: HashMap<&'a str, usize>,
    users: HashMap<&'a str, Vec<(&'a str, &'a ResourceDef)>>,
    ready: VecDeque<(&'a str, &'a ResourceDef)>,
    /// For each `forEach` under way: how many copies are left, and the results of the others.
    gathering: HashMap<&'a str, (usize, Map)>,
    results: Results,
    done: usize,
    total: usize,
}

impl<'a> Schedule<'a> {
    fn new(definition: &'a Definition) -> Schedule<'a> {
        let (mut waiting, mut users, mut ready) = (HashMap::new(), HashMap::<_, Vec<_>>::new(), VecDeque::new());
        for (name, resource) in definition.resources() {
            waiting.insert(name.as_str(), resource.needs.len());
            resource
                .needs
                .iter()
                .for_each(|need| users.entry(need.as_str()).or_default().push((name.as_str(), resource)));
            if resource.needs.is_empty() {
                ready.push_back((name.as_str(), resource));
            }
        }
        let total = waiting.len();
        Schedule { waiting, users, ready, gathering: HashMap::new(), results: Results::new(), done: 0, total }
    }

    fn resolve(&mut self, name: &str, value: Value) {
        self.results.insert(name.to_owned(), value);
        for (user, resource) in self.users.remove(name).unwrap_or_default() {
            let left = self.waiting.entry(user).and_modify(|left| *left -= 1).or_default();
            if *left == 0 {
                self.ready.push_back((user, resource));
            }
        }
    }

    fn finish_copy(&mut self, name: &'a str, key: Option<String>, value: Value) {
        self.done += 1;
        let (Some(key), Some((left, copies))) = (key, self.gathering.get_mut(name)) else {
            return self.resolve(name, value);
        };
        copies.insert(key, value);
        *left -= 1;
        if *left == 0 {
            copies.sort_unstable_keys();
            let copies = std::mem::take(copies);
            self.resolve(name, copies.into());
        }
    }
}

impl Run<'_> {
    pub(super) async fn update(&self, recipe: &Recipe, force: bool) -> Result<Option<Entry>, Stop> {
        let definition = &*recipe.definition;
        let evaluator = Evaluator::new(self.owner_scope, recipe);
        self.restore_gone().await?;
        Box::pin(self.leave_former_runner()).await?;
        let retired: Vec<_> = self.state.lock().record.retired().map(|(slot, _)| slot.clone()).collect();
        retired.into_iter().try_for_each(|slot| self.note_retirement(slot, None))?;
        let moved = self.follow_renames(definition)?;
        let mut recorded = self.retire_undeclared(definition)?;
        let mut schedule = Schedule::new(definition);
        if let Some(program) = definition.program() {
            let outputs = Box::pin(self.update_program(recipe, program, &evaluator)).await?;
            schedule.results.insert(PROGRAM.to_owned(), outputs);
        }
        let (mut queue, mut running) = (VecDeque::new(), FuturesUnordered::new());
        loop {
            while let Some((name, resource)) = schedule.ready.pop_front() {
                self.inherit(name, resource);
                let recorded = recorded.remove(name).unwrap_or_default();
                match self.expand(&evaluator, name, resource, recorded, &mut schedule) {
                    Ok(copies) => queue.extend(copies.into_iter().map(|(key, copy)| (name, resource, key, copy))),
                    Err(stop) => self.note_stop(Some(name), stop),
                }
            }
            if definition.program().is_none() {
                self.host.progress(Progress::Count { done: schedule.done, total: schedule.total });
            }
            while running.len() < PARALLEL_RESOURCES
                && let Some((name, resource, key, copy)) = queue.pop_front()
            {
                let (evaluator, moved_from) = (&evaluator, moved.get(&copy.name).map(String::as_str));
                running.push(async move {
                    let converged = async {
                        let guard = evaluator.guard(name, resource)?;
                        let force = force && !self.options.written.contains(&copy.name);
                        let mark = evaluator.mark(&copy.name);
                        self.converge(Declared { recipe, resource, copy: &copy, mark, guard, force, moved_from }).await
                    };
                    (name, key, converged.await.map_err(|stop| self.note_stop(Some(&copy.name), stop)))
                });
            }
            match running.next().await {
                Some((name, key, Ok(value))) => schedule.finish_copy(name, key, value),
                Some(_) => {}
                None => break,
            }
        }
        self.order_steps(definition);
        if self.has_stopped() {
            return Ok(None);
        }
        self.note_retired_losses();
        let (outputs, show) = evaluator.outputs(&self.engine.providers, &schedule.results)?;
        let digest = |path: String| Some((Digest::of(definition.files.get(&path)?.as_bytes()), path));
        let files = evaluator.files_read().filter_map(digest).map(|(digest, path)| (path, digest)).collect();
        if let Some(health) = &self.options.health {
            Box::pin(self.await_health(health, evaluator.scope_over(&schedule.results))).await?;
        }
        Ok(Some(Entry::Applied { outputs, show, files }))
    }

    /// A resource counts as recreated, or as pending, if one that it needs does.
    fn inherit(&self, name: &str, resource: &ResourceDef) {
        let state = &mut *self.state.lock();
        for names in [&mut state.recreated, &mut state.pending] {
            if resource.needs.iter().any(|need| names.contains(need)) {
                names.insert(name.to_owned());
            }
        }
    }

    /// Works out a resource's copies, and retires the recorded ones that are not among them.
    fn expand<'d>(
        &self,
        evaluator: &Evaluator<'_>,
        name: &'d str,
        resource: &ResourceDef,
        recorded: Vec<String>,
        schedule: &mut Schedule<'d>,
    ) -> Result<Vec<(Option<String>, ResourceCopy)>, Stop> {
        self.check_cancel()?;
        let copies: Vec<_> = match evaluator.copies(name, resource, &schedule.results)? {
            Copies::Unknown(option) => {
                schedule.resolve(name, self.defer(name, resource, option)?);
                return Ok(Vec::new());
            }
            Copies::None => {
                schedule.resolve(name, Value::Null);
                Vec::new()
            }
            Copies::One(copy) => vec![(None, copy)],
            Copies::Keyed(copies) if copies.is_empty() => {
                schedule.resolve(name, Map::default().into());
                Vec::new()
            }
            Copies::Keyed(copies) => {
                schedule.gathering.insert(name, (copies.len(), Map::default()));
                copies.into_iter().map(|(key, copy)| (Some(key), copy)).collect()
            }
        };
        schedule.total = schedule.total + copies.len() - 1;
        let wanted: HashSet<_> = copies.iter().map(|(_, copy)| &copy.name).collect();
        recorded.iter().filter(|name| !wanted.contains(name)).try_for_each(|name| self.retire(name, None).map(drop))?;
        Ok(copies)
    }

    /// Plans nothing for a resource, not even a delete, until `option` is known.
    pub(super) fn defer(&self, name: &str, resource: &ResourceDef, option: &str) -> Result<Value, Stop> {
        if self.mode == Mode::Apply {
            return Err(Stop::Failed(format!("its `{option}` is not known")));
        }
        let step = ResourceStep::new(name, &resource.resource_type, Action::Deferred);
        self.step(step.noting(format!("its `{option}` is not known yet")));
        Ok(Value::Unknown)
    }

    /// Moves the records that `movedFrom` names. Returns each new name with its old one.
    fn follow_renames(&self, definition: &Definition) -> Result<HashMap<String, String>, Stop> {
        let mut moved = HashMap::new();
        for (name, old) in definition.resources().filter_map(|(name, it)| Some((name, it.moved_from.as_ref()?))) {
            if definition.resources().any(|(declared, _)| declared == old) {
                continue;
            }
            let renames: Vec<_> = {
                let record = &self.state.lock().record;
                let slots = record.current().map(|(slot, _)| slot).filter(|slot| slot.declared_name() == old);
                let renames = slots.map(|from| (from.clone(), Slot::current(from.name.replacen(old, name, 1))));
                renames.filter(|(_, to)| !record.resources.contains_key(to)).collect()
            };
            for (from, to) in renames {
                moved.insert(to.name.clone(), from.name.clone());
                self.append(Entry::Moved { from, to })?;
            }
        }
        Ok(moved)
    }

    /// Retires what the definition no longer names. Returns the other records' names, by declared name.
    fn retire_undeclared<'d>(&self, definition: &'d Definition) -> Result<HashMap<&'d str, Vec<String>>, Stop> {
        let names = definition.resources().map(|(name, _)| name.as_str()).chain(definition.program().map(|_| PROGRAM));
        let mut recorded: HashMap<_, _> = names.map(|name| (name, Vec::new())).collect();
        let slots: Vec<_> = self.state.lock().record.current().map(|(slot, _)| slot.clone()).collect();
        for slot in slots {
            match recorded.get_mut(slot.declared_name()) {
                Some(names) => names.push(slot.name),
                None => drop(self.retire(&slot.name, None)?),
            }
        }
        Ok(recorded)
    }

    /// Resources finish in any order, and a plan must read the same each time.
    fn order_steps(&self, definition: &Definition) {
        let places: HashMap<_, _> =
            definition.resources().zip(0..).map(|((name, _), at)| (name.as_str(), at)).collect();
        self.state.lock().report.steps.sort_by_cached_key(|step| {
            (places.get(Slot::current(&step.name).declared_name()).copied().unwrap_or(usize::MAX), step.name.clone())
        });
    }
}
