//! Renaming objects ahead of their unit's update, for a resource that wants a name and that the unit itself waits for.

use std::collections::BTreeMap;

use super::{Resource, Run, Stop, diff::unignored_drift, masking::conceal_all, resource_op::ResourceOp};
use crate::{Action, Effect, Entry, Renaming, ResourceStep, Slot};

impl Run<'_> {
    /// The unit is left unfinished, so that its update runs even if the edit is taken back.
    pub(super) async fn rename(&self, renames: &BTreeMap<Slot, Renaming>) -> Result<Option<Entry>, Stop> {
        for (slot, changed) in renames {
            if let Some(resource) = self.recorded_resource(slot)?
                && let Err(stop) = resource.rename(changed).await
            {
                self.note_stop(Some(&slot.name), stop);
            }
        }
        Ok(None)
    }
}

impl Resource<'_> {
    /// Does nothing unless the plugin can change these settings alone, and in place.
    async fn rename(&self, changed: &Renaming) -> Result<(), Stop> {
        let found_by = changed.import.iter().chain(changed.find.iter().map(|find| &find.with));
        conceal_all(&self.log, changed.settings.values().chain(found_by));
        self.read_into_record().await?;
        let Some(record) = self.record().filter(|record| !record.is_in_doubt()) else { return Ok(()) };
        let (mut desired, today) = (record.spec.clone(), self.with_todays_secrets(&record.spec));
        if let (Some(plugin), Some(today)) = (desired.binding.plugin_mut(), today.binding.plugin()) {
            plugin.provider = today.provider.clone();
        }
        changed.apply_to(&mut desired);
        desired.identity = self.identity(&desired);
        let step = ResourceStep::new(&self.slot.name, &desired.resource_type, Action::Update);
        let mut op = ResourceOp::new(desired, step);
        let diff = self.diff_from(&record, &op).await?;
        if diff.effect != Effect::Write {
            return Ok(());
        }
        self.claim(&op).await?;
        let drift = unignored_drift(&record.spec.ignored, record.drift());
        let prior = self.prior(&record, &drift, &record.spec.ignored, &op);
        self.write(&mut op, prior, diff.results).await?;
        self.log.line("renamed ahead of its update, since another resource waits for its name");
        Ok(())
    }
}
