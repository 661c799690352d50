//! The providers over the simulated world.

use async_trait::async_trait;
use wirebay_library::{Attribute, Change, Map, ResourceType, Value};
use wirebay_runner::{
    Call, Context, Diff, Effect, Failure, Object, ObjectKind, Observation, Owner, Prior, Provider, ProviderError,
    Providers,
};

use super::world::{FakeObject, Fault, SharedWorld, World, call};

pub(super) fn providers(world: &SharedWorld) -> Providers {
    const fn attribute(name: &'static str) -> Attribute {
        Attribute { name, required: false, literal: false }
    }
    const ATTRIBUTES: [Attribute; 5] =
        [attribute("name"), attribute("value"), attribute("uses"), attribute("shape"), attribute("inside")];
    let types =
        [("sim.marked", ObjectKind::Marked), ("sim.unmarked", ObjectKind::External), ("sim.box", ObjectKind::External)];
    types.into_iter().fold(Providers::built_in(), |providers, (name, nature)| {
        providers.with(
            ResourceType { name, attributes: &ATTRIBUTES, results: &["id"], verbs: &["poke"] },
            FakeProvider { world: world.clone(), nature, is_box: name == "sim.box" },
        )
    })
}

/// The marked kind can stand beside its replacement. The others are deleted first.
struct FakeProvider {
    world: SharedWorld,
    nature: ObjectKind,
    is_box: bool,
}

fn text(settings: &Map, name: &str) -> String {
    settings.get(name).and_then(Value::as_text).unwrap_or_default().into_owned()
}

fn described(object: &FakeObject) -> Object {
    let results = [("id", &object.id), ("shape", &object.shape), ("inside", &object.inside)];
    let results = results.into_iter().map(|(name, text)| (name.to_owned(), text.as_str().into())).collect();
    Object { results, private: Value::secret(object.value.as_str()), ..Object::default() }
}

impl World {
    fn note_write(&mut self, what: &str, name: &str) {
        self.written.insert(what.to_owned());
        if !self.durable.contains(name) || self.foreign.contains(name) {
            self.report_violation(format!("{name} is written before its intent is durable"));
        }
    }
}

#[async_trait]
impl Provider for FakeProvider {
    fn nature(&self) -> ObjectKind {
        self.nature
    }

    fn can_verify(&self) -> bool {
        !self.is_box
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
        let Some(object) =
            call(&self.world, format!("read {name}"), |world, _| world.objects.get(&name).cloned()).await?
        else {
            return Ok(Observation::Gone);
        };
        let owner = object
            .mark
            .as_ref()
            .map_or(Owner::Unmarked, |mark| if mark == cx.mark { Owner::Us } else { Owner::Another });
        let found = described(&object);
        let drifted = recorded.filter(|recorded| recorded.private != found.private);
        let drift = drifted.map(|recorded| Change::of("value", recorded.private.clone(), found.private.clone()));
        Ok(Observation::Found { object: recorded.cloned().unwrap_or(found), owner, drift: drift.into_iter().collect() })
    }

    async fn diff(&self, _cx: &Context<'_>, desired: &Map, prior: Option<Prior<'_>>) -> Result<Diff, ProviderError> {
        let changes = Change::between(prior.map_or(&Map::default(), |prior| prior.settings), desired);
        let unknown = || Map::from_iter([("id".to_owned(), Value::Unknown)]);
        // An object that was taken over is what its read says, whatever its settings are.
        let differs = |name: &&str| {
            prior.is_some_and(|prior| {
                prior.object.results.get(*name).or(prior.settings.get(*name)) != desired.get(*name)
            })
        };
        let fixed: Vec<_> = ["shape", "inside"].into_iter().filter(|name| self.is_box && differs(name)).collect();
        let (effect, results) = match prior {
            None => (Effect::Write, unknown()),
            Some(_) if changes.iter().any(|change| change.touches("name")) => {
                let coexist = self.nature == ObjectKind::Marked;
                (Effect::Replace { because: "its name changes".to_owned(), coexist, certain: true }, unknown())
            }
            Some(_) if !fixed.is_empty() => {
                let certain = fixed.iter().any(|name| !desired[*name].is_unknown());
                (
                    Effect::Replace { because: "its shape or place changes".to_owned(), coexist: false, certain },
                    unknown(),
                )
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
        let [value, uses, shape, inside] = ["value", "uses", "shape", "inside"].map(|name| text(desired, name));
        let write = |world: &mut World, fault| {
            if !inside.is_empty() && !world.objects.contains_key(&inside) {
                return Err(ProviderError::Failed(format!("there is no {inside}")));
            }
            world.note_write(cx.mark.splitn(4, '/').last().unwrap_or_default(), &name);
            if prior.is_some() != world.objects.contains_key(&name) || desired.values().any(Value::has_unknown) {
                world.report_violation(format!("{name} is made twice, or written without a look or from an unknown"));
            }
            world.ids += 1;
            let id = world.objects.get(&name).map_or_else(|| format!("#{}", world.ids), |object| object.id.clone());
            let mark = (self.nature == ObjectKind::Marked).then(|| cx.mark.to_owned());
            // Users of an adopted object were wired to its former unit, so its new unit's delete need not wait for them.
            if world.objects.get(&name).is_some_and(|before| before.mark != mark) {
                world.objects.values_mut().for_each(|user| user.uses = user.uses.replace(&format!("{id}:"), ""));
            }
            let is_half_made = match world.objects.get(&name) {
                Some(before) => before.is_half_made,
                None => self.is_box && fault == Some(Fault::FailsAfter),
            };
            let object = FakeObject { id, value, uses, mark, shape, inside, is_half_made };
            world.objects.insert(name.clone(), object.clone());
            world.used.insert(name.clone());
            world.removed.remove(&name);
            Ok(described(&object))
        };
        Ok(call(&self.world, format!("write {name}"), write).await??)
    }

    async fn call(&self, _cx: &Context<'_>, asked: Call<'_>) -> Result<(), ProviderError> {
        let name = text(asked.settings, "name");
        let exists = call(&self.world, format!("poke {name}"), |world, _| world.objects.contains_key(&name)).await?;
        if exists { Ok(()) } else { Err(ProviderError::Failed(format!("there is no {name}"))) }
    }

    async fn delete(&self, _cx: &Context<'_>, settings: &Map, _recorded: Option<&Object>) -> Result<(), ProviderError> {
        let name = text(settings, "name");
        let delete = |world: &mut World, _| {
            world.note_write(&name, &name);
            world.deleted = true;
            let pin = name.strip_suffix("-box").map(|place| format!("{place}-pin"));
            if pin.and_then(|pin| world.objects.get(&pin)).is_some_and(|pin| pin.inside == name) {
                return Err(ProviderError::Failed(format!("{name} is not empty")));
            }
            let Some(gone) = world.objects.get(&name).cloned() else { return Ok(()) };
            let taken_along = world.remove(&name).len() > 1;
            world.seen.extend(taken_along.then_some("vanished"));
            if self.nature == ObjectKind::Marked
                && world.objects.values().any(|it| it.uses.contains(&format!("{}:", gone.id)))
            {
                world.deleted_in_use.push(name.clone());
            }
            Ok(())
        };
        call(&self.world, format!("delete {name}"), delete).await?
    }
}
