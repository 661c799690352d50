//! Objects that live in memory, the providers over them, and all that can go wrong with a call.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use async_trait::async_trait;
use parking_lot::Mutex;
use wirebay_library::{Attribute, Change, Map, ResourceType, Value};
use wirebay_runner::{
    Context, Diff, Effect, Failure, Nature, Object, Observation, Owner, Prior, Provider, ProviderError, Providers,
};

use super::dice::Dice;
use crate::ledger::Ledger;

pub(super) type Shared = Arc<Mutex<World>>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Thing {
    pub id: String,
    pub value: String,
    /// The tokens that it was last given.
    uses: String,
    mark: Option<String>,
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
    ids: usize,
    /// The chance in a hundred that a call meets trouble.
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
    pub story: Vec<String>,
    pub complaints: Vec<String>,
}

impl World {
    pub(super) fn shared(dice: Dice) -> Shared {
        Arc::new(Mutex::new(World {
            dice,
            objects: BTreeMap::new(),
            ids: 0,
            trouble: 0,
            troubles: BTreeSet::new(),
            dead: false,
            cancel: None,
            durable: BTreeSet::new(),
            written: BTreeSet::new(),
            deleted: false,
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

    /// The records hold to their invariants, and no object is lost to them.
    pub(super) fn audit(&mut self, ledger: &Ledger) {
        if !self.dead {
            ledger.violations().into_iter().for_each(|problem| self.complain(problem.message));
            let resources = ledger.records().flat_map(|(_, record)| record.resources.values());
            self.require_recorded(
                &resources.filter_map(|it| Some(it.spec.settings.get("name")?.as_str()?.into())).collect(),
            );
        }
    }

    pub(super) fn require_recorded(&mut self, names: &BTreeSet<String>) {
        if let Some(lost) = self.objects.keys().find(|name| !names.contains(*name)) {
            self.complain(format!("{lost} exists, with no record or intent"));
        }
    }

    /// Someone changes or deletes an object by hand.
    pub(super) fn tamper(&mut self) {
        let Some(name) = self.dice.pick(self.objects.keys().cloned()) else { return };
        self.story.push(format!("tamper with {name}"));
        if let Some(thing) = self.objects.remove(&name).filter(|_| self.dice.percent(50)) {
            self.objects.insert(name, Thing { value: "tampered".to_owned(), ..thing });
        }
    }

    pub(super) fn dies_now(&mut self) -> bool {
        self.dead |= self.dice.percent(self.trouble) && self.dice.percent(15);
        self.dead
    }
}

/// Does `effect` to the world after a while, unless trouble comes first.
async fn call<T>(world: &Shared, what: String, effect: impl FnOnce(&mut World) -> T) -> Result<T, ProviderError> {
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
    let done = (!matches!(trouble, Some(Trouble::FailsBefore | Trouble::DiesBefore))).then(|| effect(world));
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

pub(super) fn providers(world: &Shared) -> Providers {
    const fn attribute(name: &'static str) -> Attribute {
        Attribute { name, required: false, literal: false }
    }
    const ATTRIBUTES: [Attribute; 3] = [attribute("name"), attribute("value"), attribute("uses")];
    let types = [("sim.marked", Nature::Marked), ("sim.unmarked", Nature::External)];
    types.into_iter().fold(Providers::built_in(), |providers, (name, nature)| {
        providers.with(
            ResourceType { name, attributes: &ATTRIBUTES, results: &["id"] },
            Fake { world: world.clone(), nature },
        )
    })
}

/// The marked kind can stand beside its replacement. The other is deleted first.
struct Fake {
    world: Shared,
    nature: Nature,
}

fn text(settings: &Map, name: &str) -> String {
    settings.get(name).and_then(Value::as_text).unwrap_or_default().into_owned()
}

fn described(thing: &Thing) -> Object {
    let results = Map::from_iter([("id".to_owned(), thing.id.as_str().into())]);
    Object { results, private: Value::secret(thing.value.as_str()), ..Object::default() }
}

impl World {
    fn note_write(&mut self, what: &str, name: &str) {
        self.written.insert(what.to_owned());
        if !self.durable.contains(name) {
            self.complain(format!("{name} is written before its intent is durable"));
        }
    }
}

#[async_trait]
impl Provider for Fake {
    fn nature(&self) -> Nature {
        self.nature
    }

    async fn check(&self, _cx: &Context<'_>, with: Map) -> Result<Map, ProviderError> {
        Ok(with)
    }

    fn identity(&self, _cx: &Context<'_>, settings: &Map) -> Option<String> {
        settings["name"].as_str().map(str::to_owned)
    }

    async fn read(
        &self,
        cx: &Context<'_>,
        settings: &Map,
        recorded: Option<&Object>,
    ) -> Result<Observation, ProviderError> {
        let name = text(settings, "name");
        let Some(thing) = call(&self.world, format!("read {name}"), |world| world.objects.get(&name).cloned()).await?
        else {
            return Ok(Observation::Gone);
        };
        let owner = thing
            .mark
            .as_ref()
            .map_or(Owner::Unmarked, |mark| if mark == cx.mark { Owner::Us } else { Owner::Another });
        let found = described(&thing);
        let drifted = recorded.filter(|recorded| recorded.private != found.private);
        let drift = drifted.map(|recorded| Change::of("value", recorded.private.clone(), found.private.clone()));
        Ok(Observation::Found { object: recorded.cloned().unwrap_or(found), owner, drift: drift.into_iter().collect() })
    }

    async fn diff(&self, _cx: &Context<'_>, desired: &Map, prior: Option<Prior<'_>>) -> Result<Diff, ProviderError> {
        let changes = Change::between(prior.map_or(&Map::default(), |prior| prior.settings), desired);
        let unknown = || Map::from_iter([("id".to_owned(), Value::Unknown)]);
        let (effect, results) = match prior {
            None => (Effect::Write, unknown()),
            Some(_) if changes.iter().any(|change| change.touches("name")) => {
                let coexist = self.nature == Nature::Marked;
                (Effect::Replace { because: "its name changes".to_owned(), coexist, certain: true }, unknown())
            }
            Some(prior) => {
                let in_line = changes.is_empty() && prior.drift.is_empty() && !prior.unverified;
                (if in_line { Effect::Keep } else { Effect::Write }, prior.object.results.clone())
            }
        };
        Ok(Diff { effect, changes, results, ..Diff::default() })
    }

    async fn reconcile(&self, cx: &Context<'_>, desired: &Map, prior: Option<Prior<'_>>) -> Result<Object, Failure> {
        let name = text(desired, "name");
        let write = |world: &mut World| {
            world.note_write(cx.mark.splitn(4, '/').last().unwrap_or_default(), &name);
            if prior.is_some() != world.objects.contains_key(&name) || desired.values().any(Value::has_unknown) {
                world.complain(format!("{name} is made twice, or written without a look or from an unknown"));
            }
            world.ids += 1;
            let id = world.objects.get(&name).map_or_else(|| format!("#{}", world.ids), |thing| thing.id.clone());
            let mark = (self.nature == Nature::Marked).then(|| cx.mark.to_owned());
            // Those who were wired to an object's former holder are not the new one's to wait for.
            if world.objects.get(&name).is_some_and(|before| before.mark != mark) {
                world.objects.values_mut().for_each(|user| user.uses = user.uses.replace(&format!("{id}:"), ""));
            }
            let thing = Thing { id, value: text(desired, "value"), uses: text(desired, "uses"), mark };
            world.objects.insert(name.clone(), thing.clone());
            described(&thing)
        };
        Ok(call(&self.world, format!("write {name}"), write).await?)
    }

    async fn delete(&self, _cx: &Context<'_>, settings: &Map, _recorded: Option<&Object>) -> Result<(), ProviderError> {
        let name = text(settings, "name");
        let delete = |world: &mut World| {
            world.note_write(&name, &name);
            world.deleted = true;
            let Some(gone) = world.objects.remove(&name).filter(|_| self.nature == Nature::Marked) else { return };
            if let Some((user, _)) = world.objects.iter().find(|(_, it)| it.uses.contains(&format!("{}:", gone.id))) {
                world.complain(format!("{name} is deleted while {user} uses it"));
            }
        };
        call(&self.world, format!("delete {name}"), delete).await
    }
}
