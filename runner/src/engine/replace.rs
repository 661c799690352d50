//! Replacing an object: in which order, and what has to go before it.

use wirebay_library::{Map, ReplaceOrder};

use super::{Resource, Run, Stop, resource_op::ResourceOp};
use crate::{
    Action, Entry, Event, FormerPlace, Loss, LossKind, Mode, ObjectKind, Objection, ResourceRecord, ServerStatus, Slot,
    Spec, Wait, model::matching::is_imported_by_chosen_id,
};

/// As in [`crate::Effect::Replace`].
pub(super) struct Replacement {
    pub because: String,
    pub coexist: bool,
    pub certain: bool,
}

impl Run<'_> {
    /// Says that the objects which depend on this resource are to be read before they are kept.
    pub(super) fn note_recreated(&self, slot: &Slot) -> Result<(), Stop> {
        self.state.lock().recreated.insert(slot.declared_name().to_owned());
        self.append(Entry::Replacing)
    }

    /// Checks that no other project stands on an object that is to be deleted ahead of its replacement.
    pub(super) fn permit_delete_first(&self, name: &str) -> Result<(), Stop> {
        let Some(users) = &self.options.used_by else { return Ok(()) };
        self.raise(Objection::InUse(format!(
            "{name} of {} would be deleted before it is replaced, and is still used by {users}; destroy or rewire that \
             first",
            self.key
        )))
    }

    /// At the end of a preview: each record that is retired by now is a loss too.
    pub(super) fn note_retired_losses(&self) {
        let state = &mut *self.state.lock();
        let retired = state.record.retired().filter(|_| self.mode != Mode::Apply);
        let loss = |(slot, record): (&Slot, &ResourceRecord)| {
            let guard = self.options.guards.get(slot.declared_name()).unwrap_or(&record.spec.guard);
            self.engine.providers.sweep_loss(&state.record, (slot, record), state.origin(slot)?, *guard)
        };
        let losses: Vec<_> = retired.filter_map(loss).collect();
        state.report.losses.extend(losses);
    }
}

impl Resource<'_> {
    /// Whether the recorded object is on another server than the one that is wanted.
    pub(super) fn has_left(&self, record: &ResourceRecord, desired: &Spec) -> bool {
        !record.spec.binding.shares_provider_with(&desired.binding) || self.server(&record.spec) == ServerStatus::Left
    }

    /// Returns the results if that is all there is to do. Otherwise the old object is out of the way of a create.
    pub(super) async fn replace(
        &self,
        record: &ResourceRecord,
        wanted: &Spec,
        Replacement { because, coexist, certain }: Replacement,
        op: &mut ResourceOp,
    ) -> Result<Option<Map>, Stop> {
        if std::mem::replace(&mut op.has_replaced, true) {
            return Err(Stop::Failed(format!("the object that was to replace it does not fit either: {because}")));
        }
        let outside = self.provider.nature() != ObjectKind::Recorded;
        // A new object takes nothing over from the old one, not even what was left alone in it.
        (op.desired.settings, op.desired.binding) = (wanted.settings.clone(), wanted.binding.clone());
        op.desired.identity = self.identity(&op.desired);
        (op.action, op.step.possible) = (Some(Action::Replace), !certain);
        let verb = if certain { "replaced" } else { "may be replaced" };
        op.step.notes.push(format!("{verb} because {because}"));
        if certain {
            self.permit(Action::Replace)?;
        } else if self.run.options.protect || self.guard(record).protect {
            op.step.notes.push("it is protected, so the unit would then fail".to_owned());
        }
        if !outside {
            let results = self.diff(&op.desired, None).await?.results;
            return self.write(op, None, results).await;
        }
        self.clear_old_half(record, coexist, op).await.map(|()| None)
    }

    /// Deletes or retires the old half of a replacement.
    async fn clear_old_half(&self, old: &ResourceRecord, coexist: bool, op: &mut ResourceOp) -> Result<(), Stop> {
        // The record may have taken new credentials since its identity was noted.
        let mut today = old.spec.clone();
        if let (Some(plugin), Some(wanted)) = (today.binding.plugin_mut(), op.desired.binding.plugin())
            && !wanted.located_by.is_empty()
        {
            plugin.located_by.clone_from(&wanted.located_by);
        }
        let one_identity =
            old.identity().is_some() && [&old.spec.identity, &self.identity(&today)].contains(&&op.desired.identity);
        let one_place = one_identity && !is_imported_by_chosen_id(old);
        let has_left = self.has_left(old, &op.desired);
        let order = match op.order {
            _ if one_place || (has_left && !coexist) => ReplaceOrder::DeleteFirst,
            Some(order) => order,
            None if coexist => ReplaceOrder::CreateFirst,
            None => ReplaceOrder::DeleteFirst,
        };
        op.replaced = Some(old.spec.clone());
        op.step.order = Some(order);
        op.step.retained = self.guard(old).retain;
        // Nothing stands on a check, nor on what a failed create has left.
        let may_be_used = self.provider.nature() != ObjectKind::Check && !old.spec.tainted;
        if order == ReplaceOrder::DeleteFirst && may_be_used && !op.step.retained {
            if !op.step.possible {
                self.run.permit_delete_first(&self.slot.name)?;
            } else if let Some(users) = &self.run.options.used_by {
                op.step.notes.push(format!("it is used by {users}, so the unit would then fail"));
            }
        }
        if op.step.possible {
            // Only a preview is unsure. Protection is checked at the unit's turn, so no sweep is to see this one.
            self.note_loss(order, op);
            self.run.note_recreated(&self.slot)?;
            return self.append(Event::Released);
        }
        if has_left && order == ReplaceOrder::DeleteFirst {
            self.await_dependents()?;
            self.note_loss(order, op);
        } else if self.server(&old.spec) == ServerStatus::Left && op.desired.has_unknown() {
            // The new server may turn out to be the old one under another name.
            self.note_loss(ReplaceOrder::DeleteFirst, op);
            op.loss.iter_mut().for_each(|loss| loss.certain = false);
        }
        if order == ReplaceOrder::CreateFirst || has_left {
            if one_identity {
                self.append(Event::Superseded)?;
            }
            let old_half = self.run.retire(&self.slot.name, has_left.then_some(FormerPlace::Server))?;
            op.frees_place = order == ReplaceOrder::DeleteFirst;
            return match op.frees_place && self.run.mode == Mode::Apply {
                true => Err(Stop::Waiting(Wait::OldHalf(old_half))),
                false => Ok(()),
            };
        }
        // Nothing is deleted for the sake of a create that cannot even be planned.
        self.diff(&op.desired, None).await?;
        op.frees_place = one_identity && !op.step.retained;
        if !one_identity {
            self.require_free_name(op).await?;
        }
        self.delete_first(op).await
    }

    /// Deletes the recorded object to make way for a new one, after the dependents that are replaced with it.
    pub(super) async fn delete_first(&self, op: &mut ResourceOp) -> Result<(), Stop> {
        self.await_dependents()?;
        self.note_loss(ReplaceOrder::DeleteFirst, op);
        op.step.notes.extend(self.delete().await?);
        Ok(())
    }

    fn await_dependents(&self) -> Result<(), Stop> {
        let origin = self.run.state.lock().origin(&self.slot);
        // The operator has yet to say what depends on an object that this job has taken over.
        match origin.map_or(self.run.mode == Mode::Apply, |slot| self.run.options.has_dependents.contains(&slot)) {
            true => Err(Stop::Waiting(Wait::Dependents(self.slot.clone()))),
            false => Ok(()),
        }
    }

    fn note_loss(&self, order: ReplaceOrder, op: &mut ResourceOp) {
        let Some(record) = self.record().filter(|record| !self.guard(record).retain) else { return };
        let origin = self.run.state.lock().origin(&self.slot);
        op.loss = origin.filter(|_| self.run.mode != Mode::Apply).map(|slot| Loss {
            slot,
            resource: self.slot.name.clone(),
            kind: if order == ReplaceOrder::DeleteFirst { LossKind::DeleteFirst } else { LossKind::Retired },
            certain: !op.step.possible,
            refusal: self.run.refusal(&self.slot.name, self.guard(&record), Action::Replace),
            is_move: self.has_left(&record, &op.desired),
            successor: Some(Box::new(op.desired.clone())),
        });
    }
}
