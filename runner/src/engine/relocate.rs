//! A unit that has moved to another runner keeps the objects that it finds from there, and replaces the others.

use futures::{StreamExt, TryStreamExt};
use wirebay_library::ReplaceOrder;

use super::{PARALLEL_RESOURCES, Resource, Run, Stop, resource_op::ResourceOp};
use crate::{Action, Entry, Event, FormerPlace, Mode, ObjectKind, Observation, Owner, ResourceRecord, Slot, Wait};

/// An object that stays on the former runner until it is deleted there.
#[derive(Clone)]
pub(super) struct Relocated {
    old_half: Slot,
    /// It cannot be looked for, so both runners may reach one and the same object.
    order: ReplaceOrder,
}

impl Run<'_> {
    /// Whether this job's runner is the one to read and delete a record's object.
    pub(super) fn is_here(&self, record: &ResourceRecord) -> bool {
        !matches!(record.left_on(), Some(FormerPlace::Runner { name }) if *name != self.options.runner)
    }

    /// Every object is looked for before any record changes, so that a failure leaves the unit on its former runner.
    pub(super) async fn leave_former_runner(&self) -> Result<(), Stop> {
        let Some(former) = &self.options.former_runner else { return Ok(()) };
        let slots: Vec<_> = {
            let resources = self.state.lock().record.resources.clone().into_iter();
            let on_former = |it: &ResourceRecord| !matches!(it.left_on(), Some(FormerPlace::Runner { .. }));
            resources.filter(|(_, it)| it.spec.binding.program().is_none() && on_former(it)).collect()
        };
        let reads = slots.into_iter().map(|(slot, record)| self.order_of_move(slot, record));
        let left: Vec<_> = futures::stream::iter(reads).buffered(PARALLEL_RESOURCES).try_collect().await?;
        let left: Vec<_> = left.into_iter().flatten().collect();
        for (slot, order) in left.iter().filter(|(slot, _)| !slot.is_retired()) {
            self.recorded_resource(slot)?.map_or(Ok(()), |resource| resource.permit(Action::Replace))?;
            if *order == ReplaceOrder::DeleteFirst {
                self.permit_delete_first(&slot.name)?;
            }
        }
        for (slot, order) in left {
            // The same path on another machine is another object.
            self.append(Entry::Resource(slot.clone(), Event::Superseded))?;
            if slot.is_retired() {
                self.note_retirement(slot, Some(former.clone()))?;
            } else {
                let old_half = self.retire(&slot.name, Some(former.clone()))?;
                self.state.lock().relocated.insert(slot.name, Relocated { old_half, order });
            }
        }
        Ok(())
    }

    /// `None` if the record holds from this runner too.
    async fn order_of_move(&self, slot: Slot, record: ResourceRecord) -> Result<Option<(Slot, ReplaceOrder)>, Stop> {
        let resource = self.resource(slot.clone(), &record.spec.resource_type, &record.spec.binding)?;
        if matches!(resource.provider.nature(), ObjectKind::Recorded | ObjectKind::Check) {
            return Ok(None);
        }
        // What a read would find is the old half that the unit once left here.
        let is_left_here =
            |it: &ResourceRecord| matches!(it.left_on(), Some(FormerPlace::Runner { .. })) && self.is_here(it);
        if self.state.lock().record.named(&slot.name).any(|(_, it)| is_left_here(it)) {
            return Ok(Some((slot, ReplaceOrder::CreateFirst)));
        }
        let order = match resource.read(&record.spec, record.object()).await {
            Ok(Observation::Gone | Observation::Found { owner: Owner::Another | Owner::Bare, .. }) => {
                Some(ReplaceOrder::CreateFirst)
            }
            Ok(Observation::Found { .. }) => None,
            Ok(Observation::CannotLook) => resource.provider.is_local().then_some(ReplaceOrder::DeleteFirst),
            Err(Stop::Unanswered(cause)) => return Err(Stop::Failed(format!("{}: {cause}", slot.name))),
            Err(stop) => return Err(stop),
        };
        Ok(order.map(|order| (slot, order)))
    }
}

impl Resource<'_> {
    /// Makes the create of what was left on the former runner a replacement.
    pub(super) fn follow_runner(&self, op: &mut ResourceOp) -> Result<(), Stop> {
        let relocated = self.run.state.lock().relocated.get(&self.slot.name).cloned();
        let Some(Relocated { old_half, order }) = relocated else { return Ok(()) };
        (op.action, op.step.order) = (Some(Action::Replace), Some(order));
        op.step.notes.push("replaced because its runner changes".to_owned());
        match (order, self.run.mode) {
            (ReplaceOrder::DeleteFirst, Mode::Apply) => Err(Stop::Waiting(Wait::OldHalf(old_half))),
            _ => Ok(()),
        }
    }
}
