//! Resolving a write in doubt: one whose intent is in the journal, and whose result is not.

use wirebay_library::ReplaceOrder;

use super::{Resource, Stop, resource_op::Course};
use crate::{Action, Effect, Event, Phase, Prior, ResourceRecord, ServerStatus, Spec};

impl Resource<'_> {
    /// A change that runs nothing, such as a mended `read` or `delete`, counts before the doubt is settled with it.
    /// Returns whether the write in doubt was of the very settings that are wanted.
    async fn reword(&self, record: &ResourceRecord, desired: &Spec) -> Result<bool, Stop> {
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
            self.append(Event::Reworded(desired.settings.clone(), desired.binding.clone()))?;
        }
        Ok(same)
    }

    pub(super) async fn settle_doubt(&self, record: &ResourceRecord, course: &mut Course) -> Result<(), Stop> {
        // The place that the unit has left may be out of reach, and the doubt is settled when the object is deleted there.
        if self.server(&record.spec) == ServerStatus::Left {
            self.permit(Action::Replace)?;
            course.action = Some(Action::Replace);
            return self.run.retire(&self.slot.name, None).map(drop);
        }
        // Nothing has shown that the failed create made anything, so `adopt` takes what is there as it is.
        if self.run.options.adopt && record.spec.tainted && record.object().is_none() {
            return self.append(Event::Gone);
        }
        let same = self.reword(record, &course.desired).await?;
        self.look().await?;
        course.looked = true;
        match self.record().map(|record| record.phase) {
            None => {}
            Some(Phase::Standing { .. }) if self.record().is_some_and(|record| record.spec.tainted) => {}
            Some(Phase::Standing { .. }) => {
                course.step.notes.push("its last write has not finished, and the object is there".to_owned());
                course.action = Some(Action::Update);
            }
            Some(Phase::Deleting { .. }) => {
                course.step.notes.push("a delete did not finish, and the object may still exist".to_owned());
                course.step.order = Some(ReplaceOrder::DeleteFirst);
                course.action = Some(Action::Replace);
                self.permit(Action::Replace)?;
                self.delete_first(course).await?;
            }
            Some(_) => {
                // Deleting what it may have made could hit what was there before, which may be just why it failed.
                let note = match same {
                    true => "a create did not finish, and cannot be looked for: the object may exist",
                    false => "a create with other settings did not finish: its object may exist, and is not deleted",
                };
                self.log.line(note);
                course.step.notes.push(note.to_owned());
            }
        }
        Ok(())
    }
}
