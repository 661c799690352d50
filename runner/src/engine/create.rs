//! The way to a first create: what is already there is not touched unless it is ours, or someone says so.

use serde_json::json;
use wirebay_library::{Change, Map, ReplaceOrder, Schema, Value};

use super::{
    Resource, Run, Stop,
    converge::{Course, watched},
    subject,
};
use crate::{
    Action, Claim, Effect, Entry, Event, FormerPlace, Identity, Mode, Nature, Object, Objection, Observation, Owner,
    Phase, Prompt, PromptKind, ResourceRecord, Spec, Twin, plugins::settings::IMPORT,
};

impl Run<'_> {
    pub(super) async fn claim(&self, name: &str, identity: Option<&Identity>) -> Result<Claim, Stop> {
        let subject = subject(identity);
        let Some(identity) = identity else { return Ok(Claim::Free) };
        match self.unless_cancelled(async { Ok(self.host.claim(name, identity).await) }).await? {
            Claim::Declared(other) => {
                let mut both = [other, format!("{name} of {}", self.key)];
                both.sort();
                let message = format!("{subject} is declared twice, by {}; change one of them", both.join(" and by "));
                self.object(Objection::Duplicate(message.clone()))?;
                Err(Stop::Failed(message))
            }
            Claim::InUse(other) => {
                Err(Stop::Failed(format!("{subject} still belongs to {other}; move that one away first")))
            }
            claim => Ok(claim),
        }
    }
}

impl Resource<'_> {
    /// Creates the object and returns its results. `None` if it took over one that exists, which is then to be revised.
    pub(super) async fn create(&self, course: &mut Course) -> Result<Option<Map>, Stop> {
        let in_doubt = self.record().is_some();
        if !in_doubt && (self.take_back_retired(course).await? || Box::pin(self.take_offered(course)).await?) {
            return Ok(None);
        }
        let diff = self.diff(&course.desired, None).await?;
        let replacing = course.action == Some(Action::Replace);
        if !replacing {
            course.action = Some(Action::Create);
            course.step.changes = diff.changes;
        }
        course.step.notes.extend(diff.notes);
        let claim = self.claim_if_there(course).await?;
        let is_known = !course.desired.settings.values().any(Value::has_unknown);
        let exclusive = course.desired.identity.as_ref().map(|identity| identity.exclusive);
        // A preview has not really deleted the old half, and without an identity cannot tell it from another object.
        let deleted = course.step.order == Some(ReplaceOrder::DeleteFirst) && exclusive != Some(true);
        let may_find_old = deleted || course.vacates || claim == Claim::Vacated || course.step.possible;
        let may_look = match self.run.mode {
            _ if course.collision.is_some() => true,
            _ if self.has_used_import(&claim, course) => false,
            // A command with no `delete` leaves its old object to be found.
            Mode::Apply => !course.vacates || exclusive == Some(true),
            Mode::Preview | Mode::Preflight => !may_find_old && (exclusive.is_some() || is_known),
        };
        let is_anew = replacing || {
            let record = &self.run.state.lock().record;
            self.run.rechecks || record.head.applied.is_none() || record.head.missing.contains(&self.slot.name)
        };
        if may_look
            && !in_doubt
            && self.provider.nature() != Nature::Recorded
            && let Observation::Found { object, owner, drift } = self.read(&course.desired, None).await?
            && !self.is_leaving(&claim, &object, course).await
        {
            let overwritten = watched(&course.desired.ignored, &drift).into_iter();
            let overwritten =
                overwritten.map(|Change { path, before, after }| Change { path, before: after, after: before });
            course.step.changes.retain(|_| replacing);
            course.step.changes.extend(overwritten);
            self.take_over(object, owner, claim, course).await?;
            return self.announce(is_anew).map(|()| None);
        }
        if let Some(cause) = &course.collision {
            let has_old_half = self.run.state.lock().record.named(&self.slot.name).next().is_some();
            let remedy = match has_old_half && course.order == Some(ReplaceOrder::CreateFirst) {
                true => "if its own old object has the name, it takes `replace: delete-first` or another name",
                false => {
                    "to take it over, it must be found: by `importId` on a card, or by `import` or `find` in a module"
                }
            };
            return Err(self.collide(course, cause, format!("{cause}; it was left untouched, and {remedy}")));
        }
        self.run.check_cancel()?;
        self.announce(is_anew)?;
        self.write(course, None, diff.results).await
    }

    /// `is_anew` is false for a resource that is new to a deployed unit, since nothing can depend on that yet.
    fn announce(&self, is_anew: bool) -> Result<(), Stop> {
        match self.provider.nature() {
            Nature::External | Nature::Marked if is_anew => self.run.note_anew(&self.slot),
            _ => Ok(()),
        }
    }

    /// Whether its import id names the object that is being replaced. Some plugins find an object for any id.
    fn has_used_import(&self, claim: &Claim, course: &Course) -> bool {
        let Some(id) = course.desired.settings.get(IMPORT) else { return false };
        let is_old_half = |old: &ResourceRecord| {
            old.identity().is_none() && old.left_on().is_none() && old.spec.settings.get(IMPORT) == Some(id)
        };
        *claim == Claim::Vacated || self.run.state.lock().record.named(&self.slot.name).any(|(_, it)| is_old_half(it))
    }

    /// Waits if a record has the identity that the operation has yet to update.
    pub(super) async fn claim(&self, course: &Course) -> Result<Claim, Stop> {
        match self.claim_if_there(course).await? {
            Claim::Pending(other) => Err(self.wait_for(&other, course)),
            claim => Ok(claim),
        }
    }

    /// For a create, which has to wait only if it finds that record's object.
    async fn claim_if_there(&self, course: &Course) -> Result<Claim, Stop> {
        match self.run.claim(&self.slot.name, course.desired.identity.as_ref()).await? {
            // If the other still declares it at its own turn, that is a duplicate, and the operation is refused.
            Claim::Pending(_) if self.run.mode != Mode::Apply => Ok(Claim::Vacated),
            claim => Ok(claim),
        }
    }

    fn wait_for(&self, holder: &str, course: &Course) -> Stop {
        let subject = subject(course.desired.identity.as_ref());
        self.collide(course, "", format!("{subject} still belongs to {holder}; move that one away first"))
    }

    /// In a preview: whether what was found is held by a record with no identity, and will be out of the way in time.
    async fn is_leaving(&self, claim: &Claim, found: &Object, course: &Course) -> bool {
        let is_open = self.run.mode != Mode::Apply && *claim == Claim::Free && course.desired.plugin().is_some();
        match found.id().filter(|_| is_open && !self.run.policy.adopt) {
            Some(id) => self.run.host.is_leaving(&course.desired, id).await,
            None => false,
        }
    }

    /// Takes over the object that has the wanted name and is about to be deleted, if it can be changed in place.
    async fn take_offered(&self, course: &mut Course) -> Result<bool, Stop> {
        let offered = self.run.policy.offered.get(&self.slot.name);
        let is_fit = |it: &&Twin| !it.record.is_in_doubt() && !self.has_left(&it.record, &course.desired);
        let Some(Twin { key, slot, record }) = offered.filter(is_fit).filter(|_| !course.step.adopted) else {
            return Ok(false);
        };
        let Observation::Found { object, drift, .. } = self.read(&record.spec, record.object()).await? else {
            return Ok(false);
        };
        let phase = Phase::Standing { object: object.clone(), drift, unverified: true };
        let diff = self.diff_from(&ResourceRecord { phase, spec: record.spec.clone() }, course).await?;
        if matches!(diff.effect, Effect::Replace { .. }) {
            return Ok(false);
        }
        self.log.line(&format!("it takes the object over from {} of {key}, which was to be deleted", slot.name));
        (course.action, course.step.adopted, course.looked) = (Some(Action::Adopt), true, true);
        let spec = Spec { needs: course.desired.needs.clone(), retirement: None, ..record.spec.clone() };
        // The operator releases another unit's record in the same commit.
        if key.as_str() == self.run.key && self.run.recorded(slot).is_some() {
            self.run.append(Entry::Resource(slot.clone(), Event::Released))?;
        }
        self.append(Event::Taken(Box::new(spec), object))?;
        self.announce(true).map(|()| true)
    }

    /// Nothing is deleted for the sake of an object that could not take its place.
    pub(super) async fn require_room(&self, course: &Course) -> Result<(), Stop> {
        let (policy, desired) = (self.run.policy, &course.desired);
        let claim = self.claim_if_there(course).await?;
        let is_pending = matches!(claim, Claim::Pending(_));
        let can_tell = is_pending || desired.identity.as_ref().is_some_and(|it| it.exclusive);
        let may_take =
            matches!(claim, Claim::Leaving { .. } | Claim::Vacated) || policy.adopt || policy.recover || policy.ask;
        if can_tell
            && (is_pending || !may_take)
            && let Observation::Found { object, .. } = self.read(desired, None).await?
            && !self.is_leaving(&claim, &object, course).await
        {
            let subject = subject(desired.identity.as_ref());
            let error = format!("{subject} already exists, so nothing was replaced; `adopt` (`--adopt`) takes it over");
            return Err(match (claim, object.id()) {
                (Claim::Pending(other), _) => self.wait_for(&other, course),
                (_, Some(id)) => self.collide(course, id, error),
                (_, None) => Stop::Failed(error),
            });
        }
        Ok(())
    }

    /// Puts a retired object of this unit back into use, if it is the one that is wanted.
    async fn take_back_retired(&self, course: &mut Course) -> Result<bool, Stop> {
        let desired = &course.desired;
        let candidates: Vec<_> = {
            let state = self.run.state.lock();
            let alike =
                desired.identity.iter().filter_map(|identity| state.retired.get(identity.text.as_str()?)).flatten();
            let alike = alike.filter_map(|slot| state.record.resources.get_key_value(slot));
            let namesakes = state.record.named(&self.slot.name).filter(|(slot, _)| slot.is_retired());
            let fits = |old: &ResourceRecord| {
                let is_back = matches!(old.left_on(), Some(FormerPlace::Runner { .. }));
                old.spec.resource_type == desired.resource_type
                    && self.run.is_here(old)
                    && (is_back || old.spec.identity == desired.identity)
                    && !(old.left_on().is_some() && self.has_left(old, desired))
            };
            alike.chain(namesakes).filter(|(_, old)| fits(old)).map(|(slot, _)| slot.clone()).collect()
        };
        for slot in candidates {
            let Some(old) = self.run.recorded_resource(&slot)? else { continue };
            if old.record().is_some_and(|record| record.is_in_doubt()) {
                old.look().await?;
            }
            let Some(record) = old.record().filter(|record| !record.is_in_doubt()) else { continue };
            // One that stands in the very place that is wanted comes back even if only to be replaced.
            if record.identity().is_some()
                || !matches!(old.diff_from(&record, course).await?.effect, Effect::Replace { .. })
            {
                if slot.name != self.slot.name {
                    course.step.notes.push(format!("it takes the object over from {}", slot.name));
                }
                course.action.get_or_insert(Action::Move);
                course.looked = false;
                self.run.append(Entry::Moved { from: slot, to: self.slot.clone() })?;
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn take_over(&self, object: Object, owner: Owner, claim: Claim, course: &mut Course) -> Result<(), Stop> {
        const OVERWRITE: &str = "`adopt` (`--adopt`) takes it over and brings it in line";
        let policy = self.run.policy;
        let subject = named(subject(course.desired.identity.as_ref()), &object);
        let is_tainted = matches!(claim, Claim::Leaving { tainted: true, .. } | Claim::Held { tainted: true, .. });
        let needs_leave = !matches!(claim, Claim::Leaving { .. }) && owner != Owner::Parent;
        let (allowed, found, remedy) = match (claim, owner) {
            (Claim::Pending(other), _) => return Err(self.wait_for(&other, course)),
            (Claim::Leaving { holder: other, .. }, _) => {
                (true, format!("{subject} belongs to {other}, which is going"), "")
            }
            (Claim::Held { holder: other, .. }, _) => {
                (policy.adopt, format!("{subject} belongs to {other}"), "`adopt` (`--adopt`) moves it here")
            }
            (_, Owner::Parent) => {
                (true, format!("{subject} is there already, as a part of what this instance holds"), "")
            }
            // A service that is slow to show a new object, or a plugin that tries twice.
            (_, Owner::Us) if course.collision.is_some() => (true, format!("{subject} was made by an earlier try"), ""),
            (_, Owner::Us) => (
                policy.recover || policy.adopt,
                format!(
                    "{subject} bears our mark and has no record, as after a lost state, in a fresh clone, or once retained"
                ),
                "`recover` (`--recover`) takes it back, with new keys and generated secrets; `state import` of a backup keeps those",
            ),
            (_, Owner::Another) => (
                policy.adopt,
                format!("{subject} already exists, and belongs to another project or instance"),
                OVERWRITE,
            ),
            (_, Owner::Bare | Owner::Unmarked) => {
                (policy.adopt, format!("{subject} already exists and is not ours"), OVERWRITE)
            }
        };
        if !allowed {
            match self.ask_to_adopt(&found).await? {
                Some(true) => {}
                None if policy.ask && self.run.mode != Mode::Apply => {
                    course.step.possible = true;
                    course.step.notes.push("you will be asked first".to_owned());
                }
                None if course.desired.plugin().is_some() => {
                    let id = object.id().unwrap_or_default();
                    let error = format!("{found}; it was left untouched, and an update with {remedy}");
                    return Err(self.collide(course, id, error));
                }
                _ => return Err(Stop::Failed(format!("{found}; it was left untouched, and an update with {remedy}"))),
            }
        }
        if needs_leave {
            self.run.state.lock().report.adoptions.insert(self.slot.name.clone(), self.log.mask(&subject));
        }
        course.step.notes.push(self.log.mask(&found));
        // A part may come into being with its parent, where no plan can have seen it.
        course.step.adopted = owner != Owner::Parent;
        if course.action != Some(Action::Replace) {
            course.action = Some(Action::Adopt);
        }
        course.looked = true;
        self.append(Event::Taken(Box::new(course.desired.clone()), object))?;
        if is_tainted { self.taint() } else { Ok(()) }
    }

    async fn ask_to_adopt(&self, found: &str) -> Result<Option<bool>, Stop> {
        let prompt = Prompt {
            name: format!("adopt.{}", self.slot.name),
            kind: PromptKind::Confirm,
            message: format!("Take over {} of {}?", self.slot.name, self.run.key),
            description: Some(format!(
                "Found: {found}. It would be overwritten where it differs, and deleted by a destroy."
            )),
            schema: Schema::new(json!({"type": "boolean"}))?,
            default: Some(false.into()),
            choices: Vec::new(),
        };
        Ok(self.run.host.ask(prompt).await?.and_then(|answer| answer.as_bool()))
    }
}

/// The subject, with the id or the one result of the object that was found, unless that is secret or said already.
pub(super) fn named(subject: &str, object: &Object) -> String {
    const LONGEST: usize = 200;
    let only = object.results.values().next().filter(|_| object.results.len() == 1);
    let name = object.results.get("id").or(only).filter(|it| !it.is_secret()).and_then(Value::as_str);
    match name.and_then(|name| name.lines().next()).filter(|name| name.len() <= LONGEST && !subject.contains(name)) {
        Some(name) => format!("{subject} ({name})"),
        None => subject.to_owned(),
    }
}
