//! Objects that live in memory, the providers over them, and all that can go wrong with a call.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use parking_lot::Mutex;
use wirebay_runner::ProviderError;

use super::rng::SeededRng;
use crate::{Error, ErrorCode, ledger::Ledger, model::OperationOptions, ports::state::RowId};

pub(super) type SharedWorld = Arc<Mutex<World>>;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct FakeObject {
    pub id: String,
    pub value: String,
    /// The tokens that it was last given.
    pub uses: String,
    pub mark: Option<String>,
    /// For a box: what cannot change in place, and the name of the box that it is in.
    pub shape: String,
    pub inside: String,
    /// Its create failed, which no read shows.
    pub is_half_made: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fault {
    FailsBefore,
    FailsAfter,
    DiesBefore,
    DiesAfter,
    Cancelled,
    Killed,
}

impl Fault {
    pub(super) const ALL: [Fault; 6] =
        [Self::FailsBefore, Self::FailsAfter, Self::DiesBefore, Self::DiesAfter, Self::Cancelled, Self::Killed];
}

pub(super) struct World {
    rng: SeededRng,
    pub objects: BTreeMap<String, FakeObject>,
    pub ids: usize,
    /// By id, the name of each object that has stood at a commit.
    pub past_names: BTreeMap<String, String>,
    /// The objects that no record stands for: someone else's, or ours from a state that was lost.
    pub foreign: BTreeSet<String>,
    /// The names that any object has had.
    pub used: BTreeSet<String>,
    /// What was deleted by hand and has not been made again, which no operation has to notice.
    pub removed: BTreeSet<String>,
    pub options: OperationOptions,
    /// The rare events that have occurred, so that the test can check that the seeds cover them.
    pub seen: BTreeSet<&'static str>,
    /// The percentage of calls that meet a fault.
    pub fault_percent: usize,
    pub faults_seen: BTreeSet<Fault>,
    /// The process has died: nothing that it still does reaches the world, or state.
    pub dead: bool,
    pub cancel: Option<Box<dyn Fn() + Send>>,
    /// The names of the objects that state holds a record or an intent for.
    pub durable: BTreeSet<String>,
    /// In this operation: each write as `KEY/RESOURCE`, and each delete by its object's name.
    pub written: BTreeSet<String>,
    pub deleted: bool,
    pub deleted_in_use: Vec<String>,
    pub trace: Vec<String>,
    pub violations: Vec<String>,
}

impl World {
    pub(super) fn shared(rng: SeededRng) -> SharedWorld {
        Arc::new(Mutex::new(World {
            rng,
            objects: BTreeMap::new(),
            ids: 0,
            past_names: BTreeMap::new(),
            foreign: BTreeSet::new(),
            used: BTreeSet::new(),
            removed: BTreeSet::new(),
            options: OperationOptions::default(),
            seen: BTreeSet::new(),
            fault_percent: 0,
            faults_seen: BTreeSet::new(),
            dead: false,
            cancel: None,
            durable: BTreeSet::new(),
            written: BTreeSet::new(),
            deleted: false,
            deleted_in_use: Vec::new(),
            trace: Vec::new(),
            violations: Vec::new(),
        }))
    }

    pub(super) fn begin(&mut self, what: String) {
        self.trace.push(what);
        self.written.clear();
        self.deleted = false;
    }

    pub(super) fn report_violation(&mut self, what: String) {
        self.trace.push(format!("!! {what}"));
        self.violations.push(what);
    }

    /// Checks the ledger's invariants, and that every object has a record or an intent.
    pub(super) fn check_invariants(&mut self, ledger: &Ledger) {
        if !self.dead {
            ledger.violations().into_iter().for_each(|problem| self.report_violation(problem.message));
            let resources = ledger.records().flat_map(|(_, record)| record.resources.values());
            for spec in resources.clone().filter(|it| it.object().is_some()).map(|it| &it.spec) {
                if let Some(name) = spec.settings.get("name").and_then(|name| name.as_str()) {
                    self.note_recorded(name, &spec.mark);
                }
            }
            self.require_recorded(
                &resources.filter_map(|it| Some(it.spec.settings.get("name")?.as_str()?.into())).collect(),
            );
        }
    }

    /// A foreign object may be recorded only with `adopt`, or with `recover` if it bears the record's mark.
    fn note_recorded(&mut self, name: &str, mark: &str) {
        let Some(object) = self.objects.get(name).filter(|_| self.foreign.contains(name)) else { return };
        match (self.options.recover && object.mark.as_deref() == Some(mark), self.options.adopt) {
            (true, _) => _ = self.seen.insert("recovered"),
            (_, true) => _ = self.seen.insert("adopted"),
            _ => self.report_violation(format!("{name} is taken without leave")),
        }
    }

    pub(super) fn ours(&self) -> BTreeMap<String, FakeObject> {
        self.objects.clone().into_iter().filter(|(name, _)| !self.foreign.contains(name)).collect()
    }

    /// Removes an object with all that is in it, and returns their names.
    pub(super) fn remove(&mut self, name: &str) -> Vec<String> {
        let inside: Vec<_> =
            self.objects.iter().filter(|(_, it)| it.inside == name).map(|(name, _)| name.clone()).collect();
        self.foreign.remove(name);
        let own = self.objects.remove(name).map(|_| name.to_owned());
        own.into_iter().chain(inside.iter().flat_map(|name| self.remove(name))).collect()
    }

    /// Someone else makes an object under a name that is about to be wanted.
    pub(super) fn create_foreign_object(&mut self, wanted: BTreeSet<String>) {
        let free = wanted.into_iter().filter(|name| !self.used.contains(name) && !self.durable.contains(name));
        let Some(name) = self.rng.pick(free) else { return };
        self.trace.push(format!("a stranger makes {name}"));
        self.ids += 1;
        let (id, shape) = (format!("#{}", self.ids), self.rng.below(3).to_string());
        self.objects
            .insert(name.clone(), FakeObject { id, shape, value: "theirs".to_owned(), ..FakeObject::default() });
        self.used.insert(name.clone());
        self.foreign.insert(name);
    }

    /// Lost state takes with it which object uses which, and which create had failed, so the world forgets both.
    pub(super) fn lose_state(&mut self) {
        self.trace.push("the state is lost".to_owned());
        self.objects.retain(|name, _| !name.ends_with("-pin"));
        self.objects.values_mut().for_each(|object| (object.uses, object.is_half_made) = Default::default());
        self.foreign = self.objects.keys().cloned().collect();
        self.durable.clear();
    }

    pub(super) fn require_recorded(&mut self, names: &BTreeSet<String>) {
        if let Some(lost) = self.objects.keys().find(|name| !names.contains(*name) && !self.foreign.contains(*name)) {
            self.report_violation(format!("{lost} exists, with no record or intent"));
        }
    }

    /// Someone changes or deletes an object by hand.
    pub(super) fn tamper(&mut self) {
        let Some(name) = self.rng.pick(self.objects.keys().cloned()) else { return };
        self.trace.push(format!("tamper with {name}"));
        if self.rng.percent(50) {
            self.objects.entry(name).and_modify(|object| object.value = "tampered".to_owned());
        } else {
            let removed = self.remove(&name);
            self.removed.extend(removed);
        }
    }

    pub(super) fn dies_now(&mut self) -> bool {
        self.dead |= self.rng.percent(self.fault_percent) && self.rng.percent(15);
        self.dead
    }

    /// The process may die at any commit.
    pub(super) fn before_commit(&mut self) -> Result<(), Error> {
        if !self.dies_now() {
            return Ok(());
        }
        self.trace.push("  a commit is lost".to_owned());
        Err(Error::new(ErrorCode::Unavailable, "the process has died"))
    }

    /// Each commit that succeeds must leave a record of every object. `rows` are those of all projects.
    pub(super) fn after_commit(&mut self, rows: &[(RowId, String)]) {
        let resources = rows.iter().filter(|(id, _)| id.kind == "resource");
        let name = |row: &str| {
            Some(serde_json::from_str::<serde_json::Value>(row).ok()?["spec"]["settings"]["name"].as_str()?.into())
        };
        let durable: BTreeSet<String> = resources.filter_map(|(_, row)| name(row)).collect();
        self.foreign.retain(|name| !durable.contains(name));
        self.require_recorded(&durable);
        self.durable = durable;
        self.past_names.extend(self.objects.iter().map(|(name, object)| (object.id.clone(), name.clone())));
    }
}

/// One provider call: applies `effect` after a random delay, and may inject a fault before or after it.
pub(super) async fn call<T>(
    world: &SharedWorld,
    what: String,
    effect: impl FnOnce(&mut World, Option<Fault>) -> T,
) -> Result<T, ProviderError> {
    let delay = world.lock().rng.below(6);
    for _ in 0..delay {
        tokio::task::yield_now().await;
    }
    let world = &mut *world.lock();
    let fault = world.rng.percent(world.fault_percent).then(|| Fault::ALL[world.rng.below(Fault::ALL.len())]);
    let failed = || ProviderError::Failed("an injected fault".to_owned());
    if world.dead {
        return Err(failed());
    }
    world.faults_seen.extend(fault);
    if fault.is_some() || !what.starts_with("read") {
        world.trace.push(format!("  {what} {}", fault.map(|it| format!("{it:?}")).unwrap_or_default()));
    }
    let done = (!matches!(fault, Some(Fault::FailsBefore | Fault::DiesBefore))).then(|| effect(world, fault));
    world.dead = matches!(fault, Some(Fault::DiesBefore | Fault::DiesAfter));
    if matches!(fault, Some(Fault::Cancelled | Fault::Killed)) {
        world.cancel.iter().for_each(|cancel| cancel());
    }
    match fault {
        None | Some(Fault::Cancelled) => done.ok_or_else(failed),
        Some(Fault::Killed) if world.cancel.is_some() => Err(ProviderError::Cancelled),
        Some(_) => Err(failed()),
    }
}
