//! Creating an object: checks that its place is free, and who owns an object that is already there.

use wirebay_library::{Change, Map, ReplaceOrder};

use super::{Resource, Run, Stop, diff::unignored_drift, resource_op::ResourceOp};
use crate::{
    Action, Claim, Identity, Mode, Object, ObjectKind, Objection, Observation, Owner, ResourceRecord,
    contract::provider::HIDDEN_SUFFIX,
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
                self.raise(Objection::Duplicate(message.clone()))?;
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
    /// Creates the object and returns its results. `None` if it took over one that exists, which is then to be updated.
    pub(super) async fn create(&self, op: &mut ResourceOp) -> Result<Option<Map>, Stop> {
        let in_doubt = self.record().is_some();
        if !in_doubt && (self.reuse_retired(op).await? || Box::pin(self.adopt_offered(op)).await?) {
            return Ok(None);
        }
        let diff = self.diff(&op.desired, None).await?;
        let replacing = op.action == Some(Action::Replace);
        if !replacing {
            op.action = Some(Action::Create);
            op.step.changes = diff.changes;
        }
        op.step.notes.extend(diff.notes);
        let claim = self.claim_if_there(op).await?;
        let is_known = !op.desired.has_unknown();
        let exclusive = op.desired.identity.as_ref().map(|identity| identity.exclusive);
        // A preview has not really deleted the old half, and without an identity cannot tell it from another object.
        let deleted = op.step.order == Some(ReplaceOrder::DeleteFirst) && exclusive != Some(true);
        let may_find_old = deleted || op.frees_place || claim == Claim::Vacated || op.step.possible;
        let may_read = match self.run.mode {
            _ if op.collision.is_some() => true,
            _ if self.has_used_import(&claim, op) => false,
            // A command with no `delete` leaves its old object to be found.
            Mode::Apply => !op.frees_place || exclusive == Some(true),
            Mode::Preview | Mode::Preflight => !may_find_old && (exclusive.is_some() || is_known),
        };
        let is_recreated = replacing || {
            let record = &self.run.state.lock().record;
            self.run.rechecks || record.head.applied.is_none() || record.head.missing.contains(&self.slot.name)
        };
        // With no identity, only its mark tells the object that a recreate's preview has not really deleted.
        let is_deleted = self.run.options.is_recreated && exclusive.is_none() && !op.desired.guard.retain;
        if may_read
            && !in_doubt
            && self.provider.nature() != ObjectKind::Recorded
            && let Observation::Found { object, owner, drift } = self.read(&op.desired, None).await?
            && !(is_deleted && owner == Owner::Us)
            && !self.is_leaving(&claim, &object, op).await
        {
            let overwritten = unignored_drift(&op.desired.ignored, &drift).into_iter();
            let overwritten =
                overwritten.map(|Change { path, before, after }| Change { path, before: after, after: before });
            op.step.changes.retain(|_| replacing);
            op.step.changes.extend(overwritten);
            self.adopt(object, owner, claim, op).await?;
            return self.note_created(is_recreated).map(|()| None);
        }
        if let Some(cause) = &op.collision {
            let has_old_half = self.run.state.lock().record.named(&self.slot.name).next().is_some();
            let remedy = match has_old_half && op.order == Some(ReplaceOrder::CreateFirst) {
                true => "if its own old object has the name, it takes `replace: delete-first` or another name",
                false => {
                    "to take it over, it must be found: by `importId` on a card, or by `import` or `find` in a module"
                }
            };
            return Err(self.collide(op, Some(cause), format!("{cause}; it was left untouched, and {remedy}")));
        }
        if let Some(file) = op.desired.overwritten_file()
            && !self.run.engine.is_offline
            && self.run.engine.environment.workspace.join(&file).is_file()
        {
            Box::pin(self.permit_overwrite(&file, op)).await?;
        }
        self.run.check_cancel()?;
        self.note_created(is_recreated)?;
        self.write(op, None, diff.results).await
    }

    /// Has the object's dependents read again.
    /// `is_recreated` is false for a resource that is new to a deployed unit, since nothing can depend on that yet.
    pub(super) fn note_created(&self, is_recreated: bool) -> Result<(), Stop> {
        match self.provider.nature() {
            ObjectKind::External | ObjectKind::Marked if is_recreated => self.run.note_recreated(&self.slot),
            _ => Ok(()),
        }
    }

    /// Whether its import id names the object that is being replaced. Some plugins find an object for any id.
    fn has_used_import(&self, claim: &Claim, op: &ResourceOp) -> bool {
        let Some(id) = op.desired.binding.plugin().map(|it| &it.import).filter(|id| !id.is_null()) else {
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
    pub(super) async fn claim(&self, op: &ResourceOp) -> Result<Claim, Stop> {
        match self.claim_if_there(op).await? {
            Claim::Pending(other) => Err(self.wait_for(&other, op)),
            claim => Ok(claim),
        }
    }

    /// Claims the identity for a create, which has to wait only if it finds the other record's object.
    async fn claim_if_there(&self, op: &ResourceOp) -> Result<Claim, Stop> {
        match self.run.claim(&self.slot.name, op.desired.identity.as_ref()).await? {
            // If the other still declares it at its own turn, that is a duplicate, and the operation is refused.
            Claim::Pending(_) if self.run.mode != Mode::Apply => Ok(Claim::Vacated),
            claim => Ok(claim),
        }
    }

    pub(super) fn wait_for(&self, holder: &str, op: &ResourceOp) -> Stop {
        let subject = subject(op.desired.identity.as_ref());
        self.collide(op, None, format!("{subject} still belongs to {holder}; move that one away first"))
    }

    /// In a preview: whether what was found is held by a record with no identity, and will be out of the way in time.
    async fn is_leaving(&self, claim: &Claim, found: &Object, op: &ResourceOp) -> bool {
        let is_open = self.run.mode != Mode::Apply && *claim == Claim::Free && op.desired.plugin().is_some();
        match found.id().filter(|_| is_open && !self.run.options.adopt) {
            Some(id) => self.run.host.is_leaving(&op.desired, id).await,
            None => false,
        }
    }

    /// Checks that the new object's name is free, so that the old one is not deleted for a create that would fail.
    pub(super) async fn require_free_name(&self, op: &ResourceOp) -> Result<(), Stop> {
        let (options, desired) = (self.run.options, &op.desired);
        let claim = self.claim_if_there(op).await?;
        let is_pending = matches!(claim, Claim::Pending(_));
        let can_tell = is_pending || desired.identity.as_ref().is_some_and(|it| it.exclusive);
        let may_take =
            matches!(claim, Claim::Leaving { .. } | Claim::Vacated) || options.adopt || options.recover || options.ask;
        if can_tell
            && (is_pending || !may_take)
            && let Observation::Found { object, .. } = self.read(desired, None).await?
            && !self.is_leaving(&claim, &object, op).await
        {
            let subject = subject(desired.identity.as_ref());
            let error = format!("{subject} already exists, so nothing was replaced; `adopt` (`--adopt`) takes it over");
            return Err(match (claim, object.id()) {
                (Claim::Pending(other), _) => self.wait_for(&other, op),
                (_, Some(id)) => self.collide(op, Some(id), error),
                (_, None) => Stop::Failed(error),
            });
        }
        Ok(())
    }
}

/// An object's name in a message.
pub(super) fn subject(identity: Option<&Identity>) -> &str {
    let readable = identity.filter(|identity| identity.exclusive && !identity.text.is_secret());
    readable.and_then(|identity| identity.text.as_str()?.split(HIDDEN_SUFFIX).next()).unwrap_or("the object")
}
