//! Resolving a write in doubt: one whose intent is in the journal, and whose result is not.

use wirebay_library::ReplaceOrder;

use super::{Resource, Stop, resource_op::ResourceOp};
use crate::{Action, Effect, Event, Phase, Prior, ResourceRecord, ServerStatus, Spec};

impl Resource<'_> {
    /// A change that runs nothing, such as a mended `read` or `delete`, counts before the doubt is settled with it.
    /// Returns whether the write in doubt was of the very settings that are wanted.
    async fn correct_settings(&self, record: &ResourceRecord, desired: &Spec) -> Result<bool, Stop> {
        let written = if let Phase::Updating { to, .. } = &record.phase { to } else { &record.spec };
        if written.is_configured_as(desired) {
            return Ok(true);
        }
        let object = record.object().cloned().unwrap_or_default();
        let Spec { settings, binding, .. } = written;
        let prior =
            Prior { settings, binding, object: &object, drift: &[], ignored: &desired.ignored, unverified: false };
        let same = self.diff(desired, Some(prior)).await?.effect == Effect::Keep;
        if same {
            self.append(Event::SettingsCorrected(desired.settings.clone(), desired.binding.clone()))?;
        }
        Ok(same)
    }

    pub(super) async fn resolve_pending_write(&self, record: &ResourceRecord, op: &mut ResourceOp) -> Result<(), Stop> {
        // The place that the unit has left may be out of reach, and the doubt is settled when the object is deleted there.
        if self.server(&record.spec) == ServerStatus::Left {
            self.permit(Action::Replace)?;
            op.action = Some(Action::Replace);
            return self.run.retire(&self.slot.name, None).map(drop);
        }
        // Nothing has shown that the failed create made anything, so `adopt` takes what is there as it is.
        if self.run.options.adopt && record.spec.tainted && record.object().is_none() {
            return self.append(Event::Gone);
        }
        let same = self.correct_settings(record, &op.desired).await?;
        self.read_into_record().await?;
        op.was_read = true;
        match self.record().map(|record| record.phase) {
            None => {}
            Some(Phase::Standing { .. }) if self.record().is_some_and(|record| record.spec.tainted) => {}
            Some(Phase::Standing { .. }) => {
                op.step.notes.push("its last write has not finished, and the object is there".to_owned());
                op.action = Some(Action::Update);
            }
            Some(Phase::Deleting { .. }) => {
                op.step.notes.push("a delete did not finish, and the object may still exist".to_owned());
                op.step.order = Some(ReplaceOrder::DeleteFirst);
                op.action = Some(Action::Replace);
                self.permit(Action::Replace)?;
                self.delete_first(op).await?;
            }
            Some(_) => {
                // Deleting what it may have made could hit what was there before, which may be just why it failed.
                let note = match same {
                    true => "a create did not finish, and cannot be looked for: the object may exist",
                    false => "a create with other settings did not finish: its object may exist, and is not deleted",
                };
                self.log.line(note);
                op.step.notes.push(note.to_owned());
            }
        }
        Ok(())
    }
}
