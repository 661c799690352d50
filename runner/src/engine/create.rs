//! The way to a create: whether its place is free, and whose the object is that stands there.

use wirebay_library::{Change, Map, ReplaceOrder};

use super::{Resource, Run, Stop, diff::watched, resource_op::Course};
use crate::{
    Action, Claim, Identity, Mode, Nature, Object, Objection, Observation, Owner, ResourceRecord,
    contract::provider::UNSPOKEN,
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
        let is_known = !course.desired.has_unknown();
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
        // With no identity, only its mark tells the object that a recreate's preview has not really deleted.
        let is_deleted = self.run.options.is_recreated && exclusive.is_none() && !course.desired.guard.retain;
        if may_look
            && !in_doubt
            && self.provider.nature() != Nature::Recorded
            && let Observation::Found { object, owner, drift } = self.read(&course.desired, None).await?
            && !(is_deleted && owner == Owner::Us)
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
            return Err(self.collide(course, Some(cause), format!("{cause}; it was left untouched, and {remedy}")));
        }
        if let Some(file) = course.desired.overwritten_file()
            && !self.run.engine.is_offline
            && self.run.engine.environment.workspace.join(&file).is_file()
        {
            Box::pin(self.permit_overwrite(&file, course)).await?;
        }
        self.run.check_cancel()?;
        self.announce(is_anew)?;
        self.write(course, None, diff.results).await
    }

    /// `is_anew` is false for a resource that is new to a deployed unit, since nothing can depend on that yet.
    pub(super) fn announce(&self, is_anew: bool) -> Result<(), Stop> {
        match self.provider.nature() {
            Nature::External | Nature::Marked if is_anew => self.run.note_anew(&self.slot),
            _ => Ok(()),
        }
    }

    /// Whether its import id names the object that is being replaced. Some plugins find an object for any id.
    fn has_used_import(&self, claim: &Claim, course: &Course) -> bool {
        let Some(id) = course.desired.binding.plugin().map(|it| &it.import).filter(|id| !id.is_null()) else {
            return false;
        };
        let is_old_half = |old: &ResourceRecord| {
            old.identity().is_none()
                && old.left_on().is_none()
                && old.spec.binding.plugin().is_some_and(|it| it.import == *id)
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

    pub(super) fn wait_for(&self, holder: &str, course: &Course) -> Stop {
        let subject = subject(course.desired.identity.as_ref());
        self.collide(course, None, format!("{subject} still belongs to {holder}; move that one away first"))
    }

    /// In a preview: whether what was found is held by a record with no identity, and will be out of the way in time.
    async fn is_leaving(&self, claim: &Claim, found: &Object, course: &Course) -> bool {
        let is_open = self.run.mode != Mode::Apply && *claim == Claim::Free && course.desired.plugin().is_some();
        match found.id().filter(|_| is_open && !self.run.options.adopt) {
            Some(id) => self.run.host.is_leaving(&course.desired, id).await,
            None => false,
        }
    }

    /// Nothing is deleted for the sake of an object that could not take its place.
    pub(super) async fn require_room(&self, course: &Course) -> Result<(), Stop> {
        let (options, desired) = (self.run.options, &course.desired);
        let claim = self.claim_if_there(course).await?;
        let is_pending = matches!(claim, Claim::Pending(_));
        let can_tell = is_pending || desired.identity.as_ref().is_some_and(|it| it.exclusive);
        let may_take =
            matches!(claim, Claim::Leaving { .. } | Claim::Vacated) || options.adopt || options.recover || options.ask;
        if can_tell
            && (is_pending || !may_take)
            && let Observation::Found { object, .. } = self.read(desired, None).await?
            && !self.is_leaving(&claim, &object, course).await
        {
            let subject = subject(desired.identity.as_ref());
            let error = format!("{subject} already exists, so nothing was replaced; `adopt` (`--adopt`) takes it over");
            return Err(match (claim, object.id()) {
                (Claim::Pending(other), _) => self.wait_for(&other, course),
                (_, Some(id)) => self.collide(course, Some(id), error),
                (_, None) => Stop::Failed(error),
            });
        }
        Ok(())
    }
}

/// How to name an object in a message.
pub(super) fn subject(identity: Option<&Identity>) -> &str {
    let readable = identity.filter(|identity| identity.exclusive && !identity.text.is_secret());
    readable.and_then(|identity| identity.text.as_str()?.split(UNSPOKEN).next()).unwrap_or("the object")
}
