//! Renewing a certificate. It is an update, so neither protection nor `noDelete` refuses it, and nothing is deleted first.

use jiff::Timestamp;
use wirebay_library::Map;

use super::{Resource, Stop, resource_op::ResourceOp};
use crate::{Action, Diff, Effect, Event, ObjectKind, Phase, ResourceRecord, Spec};

fn is_due(record: &ResourceRecord) -> bool {
    record.object().and_then(|object| object.renew_at).is_some_and(|at| at <= Timestamp::now())
}

impl Resource<'_> {
    /// Whether the object is to be renewed. It is not if something else calls for its replacement.
    pub(super) async fn is_to_be_renewed(
        &self,
        record: &ResourceRecord,
        diff: &Diff,
        op: &ResourceOp,
    ) -> Result<bool, Stop> {
        let (options, spec) = (&self.run.options, &record.spec);
        if op.has_replaced || spec.tainted || !self.run.engine.providers.is_renewable(spec) {
            return Ok(false);
        }
        let replaces = |diff: &Diff| matches!(diff.effect, Effect::Replace { .. });
        if !replaces(diff) {
            return Ok(options.renew && !options.written.contains(&self.slot.name));
        }
        // A plugin asks for a new certificate both when it is due and when its issuer was renewed.
        if spec.binding.plugin().is_some() {
            let is_unedited = spec.settings == op.desired.settings && spec.replace_on == op.desired.replace_on;
            return Ok(is_unedited || options.is_renewal);
        }
        let mut not_due = record.clone();
        if let Phase::Standing { object, .. } = &mut not_due.phase {
            object.renew_at = None;
        }
        Ok(is_due(record) && !replaces(&self.diff_from(&not_due, op).await?))
    }

    /// Issues a new certificate in the place of the recorded one, and returns its results.
    pub(super) async fn renew(
        &self,
        record: &ResourceRecord,
        wanted: &Spec,
        op: &mut ResourceOp,
    ) -> Result<Option<Map>, Stop> {
        (op.action, op.has_replaced) = (Some(Action::Update), true);
        op.step.notes.push(if is_due(record) { "it is due for renewal" } else { "it is renewed" }.to_owned());
        (op.desired.settings, op.desired.binding) = (wanted.settings.clone(), wanted.binding.clone());
        let results = self.diff(&op.desired, None).await?.results;
        if self.provider.nature() != ObjectKind::Recorded {
            self.run.check_cancel()?;
            self.append(Event::Released)?;
        }
        self.write(op, None, results).await
    }
}
