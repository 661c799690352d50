//! Objects that live in memory, the providers over them, and all that can go wrong with a call.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use parking_lot::Mutex;
use wirebay_runner::ProviderError;

use super::{backends::CommitHook, dice::Dice};
use crate::{Error, ErrorCode, ledger::Ledger, model::OperationOptions, ports::state::Snapshot};

pub(super) type Shared = Arc<Mutex<World>>;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Thing {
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
pub(super) enum Trouble {
    FailsBefore,
    FailsAfter,
    DiesBefore,
    DiesAfter,
    Cancelled,
    Killed,
}

impl Trouble {
    pub(super) const ALL: [Trouble; 6] =
        [Self::FailsBefore, Self::FailsAfter, Self::DiesBefore, Self::DiesAfter, Self::Cancelled, Self::Killed];
}

pub(super) struct World {
    dice: Dice,
    pub objects: BTreeMap<String, Thing>,
    pub ids: usize,
    /// The objects that no record stands for: someone else's, or ours from a state that was lost.
    pub strangers: BTreeSet<String>,
    /// The names that any object has had.
    pub used: BTreeSet<String>,
    /// What was deleted by hand and has not been made again, which no operation has to notice.
    pub removed: BTreeSet<String>,
    pub options: OperationOptions,
    /// The rare events that have occurred, so that the test can check that the seeds cover them.
    pub seen: BTreeSet<&'static str>,
    /// The percentage of calls that meet a fault.
    pub trouble: usize,
    pub troubles: BTreeSet<Trouble>,
    /// The process has died: nothing that it still does reaches the world, or state.
    pub dead: bool,
    pub cancel: Option<Box<dyn Fn() + Send>>,
    /// The names of the objects that state holds a record or an intent for.
    pub durable: BTreeSet<String>,
    /// In this operation: each write as `KEY/RESOURCE`, and each delete by its object's name.
    pub written: BTreeSet<String>,
    pub deleted: bool,
    pub deleted_in_use: Vec<String>,
    pub story: Vec<String>,
    pub complaints: Vec<String>,
}

impl World {
    pub(super) fn shared(dice: Dice) -> Shared {
        Arc::new(Mutex::new(World {
            dice,
            objects: BTreeMap::new(),
            ids: 0,
            strangers: BTreeSet::new(),
            used: BTreeSet::new(),
            removed: BTreeSet::new(),
            options: OperationOptions::default(),
            seen: BTreeSet::new(),
            trouble: 0,
            troubles: BTreeSet::new(),
            dead: false,
            cancel: None,
            durable: BTreeSet::new(),
            written: BTreeSet::new(),
            deleted: false,
            deleted_in_use: Vec::new(),
            story: Vec::new(),
            complaints: Vec::new(),
        }))
    }

    pub(super) fn begin(&mut self, what: String) {
        self.story.push(what);
        self.written.clear();
        self.deleted = false;
    }

    pub(super) fn complain(&mut self, what: String) {
        self.story.push(format!("!! {what}"));
        self.complaints.push(what);
    }

    /// Checks the ledger's invariants, and that every object has a record or an intent.
    pub(super) fn audit(&mut self, ledger: &Ledger) {
        if !self.dead {
            ledger.violations().into_iter().for_each(|problem| self.complain(problem.message));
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
        let Some(thing) = self.objects.get(name).filter(|_| self.strangers.contains(name)) else { return };
        match (self.options.recover && thing.mark.as_deref() == Some(mark), self.options.adopt) {
            (true, _) => _ = self.seen.insert("recovered"),
            (_, true) => _ = self.seen.insert("adopted"),
            _ => self.complain(format!("{name} is taken without leave")),
        }
    }

    pub(super) fn ours(&self) -> BTreeMap<String, Thing> {
        self.objects.clone().into_iter().filter(|(name, _)| !self.strangers.contains(name)).collect()
    }

    /// Removes an object with all that is in it, and returns their names.
    pub(super) fn remove(&mut self, name: &str) -> Vec<String> {
        let inside: Vec<_> =
            self.objects.iter().filter(|(_, it)| it.inside == name).map(|(name, _)| name.clone()).collect();
        self.strangers.remove(name);
        let own = self.objects.remove(name).map(|_| name.to_owned());
        own.into_iter().chain(inside.iter().flat_map(|name| self.remove(name))).collect()
    }

    /// Someone else makes an object under a name that is about to be wanted.
    pub(super) fn intrude(&mut self, wanted: BTreeSet<String>) {
        let free = wanted.into_iter().filter(|name| !self.used.contains(name) && !self.durable.contains(name));
        let Some(name) = self.dice.pick(free) else { return };
        self.story.push(format!("a stranger makes {name}"));
        self.ids += 1;
        let (id, shape) = (format!("#{}", self.ids), self.dice.below(3).to_string());
        self.objects.insert(name.clone(), Thing { id, shape, value: "theirs".to_owned(), ..Thing::default() });
        self.used.insert(name.clone());
        self.strangers.insert(name);
    }

    /// Lost state takes with it which object uses which, and which create had failed, so the world forgets both.
    pub(super) fn lose_state(&mut self) {
        self.story.push("the state is lost".to_owned());
        self.objects.retain(|name, _| !name.ends_with("-pin"));
        self.objects.values_mut().for_each(|thing| (thing.uses, thing.is_half_made) = Default::default());
        self.strangers = self.objects.keys().cloned().collect();
        self.durable.clear();
    }

    pub(super) fn require_recorded(&mut self, names: &BTreeSet<String>) {
        if let Some(lost) = self.objects.keys().find(|name| !names.contains(*name) && !self.strangers.contains(*name)) {
            self.complain(format!("{lost} exists, with no record or intent"));
        }
    }

    /// Someone changes or deletes an object by hand.
    pub(super) fn tamper(&mut self) {
        let Some(name) = self.dice.pick(self.objects.keys().cloned()) else { return };
        self.story.push(format!("tamper with {name}"));
        if self.dice.percent(50) {
            self.objects.entry(name).and_modify(|thing| thing.value = "tampered".to_owned());
        } else {
            let removed = self.remove(&name);
            self.removed.extend(removed);
        }
    }

    pub(super) fn dies_now(&mut self) -> bool {
        self.dead |= self.dice.percent(self.trouble) && self.dice.percent(15);
        self.dead
    }
}

/// The process may die at any commit, and each commit that succeeds must hold a record of every object.
impl CommitHook for Mutex<World> {
    fn before_commit(&self) -> Result<(), Error> {
        let world = &mut *self.lock();
        if !world.dies_now() {
            return Ok(());
        }
        world.story.push("  a commit is lost".to_owned());
        Err(Error::new(ErrorCode::Unavailable, "the process has died"))
    }

    fn after_commit(&self, snapshot: &Snapshot) {
        let resources = snapshot.rows.iter().filter(|(id, _)| id.kind == "resource");
        let name = |row: &str| {
            Some(serde_json::from_str::<serde_json::Value>(row).ok()?["spec"]["settings"]["name"].as_str()?.into())
        };
        let durable: BTreeSet<String> = resources.filter_map(|(_, row)| name(row)).collect();
        let world = &mut *self.lock();
        world.strangers.retain(|name| !durable.contains(name));
        world.require_recorded(&durable);
        world.durable = durable;
    }
}

/// One provider call: applies `effect` after a random delay, and may inject a fault before or after it.
pub(super) async fn call<T>(
    world: &Shared,
    what: String,
    effect: impl FnOnce(&mut World, Option<Trouble>) -> T,
) -> Result<T, ProviderError> {
    let delay = world.lock().dice.below(6);
    for _ in 0..delay {
        tokio::task::yield_now().await;
    }
    let world = &mut *world.lock();
    let trouble = world.dice.percent(world.trouble).then(|| Trouble::ALL[world.dice.below(Trouble::ALL.len())]);
    let failed = || ProviderError::Failed("trouble".to_owned());
    if world.dead {
        return Err(failed());
    }
    world.troubles.extend(trouble);
    if trouble.is_some() || !what.starts_with("read") {
        world.story.push(format!("  {what} {}", trouble.map(|it| format!("{it:?}")).unwrap_or_default()));
    }
    let done = (!matches!(trouble, Some(Trouble::FailsBefore | Trouble::DiesBefore))).then(|| effect(world, trouble));
    world.dead = matches!(trouble, Some(Trouble::DiesBefore | Trouble::DiesAfter));
    if matches!(trouble, Some(Trouble::Cancelled | Trouble::Killed)) {
        world.cancel.iter().for_each(|cancel| cancel());
    }
    match trouble {
        None | Some(Trouble::Cancelled) => done.ok_or_else(failed),
        Some(Trouble::Killed) if world.cancel.is_some() => Err(ProviderError::Cancelled),
        Some(_) => Err(failed()),
    }
}
