//! Taking a record out of use. It keeps what a later sweep needs to delete its object.

use super::{Run, Stop};
use crate::{Entry, Event, FormerPlace, Phase, Retirement, ServerStatus, Slot};

impl Run<'_> {
    /// Takes a resource out of use. It stays recorded until a sweep.
    pub(super) fn retire(&self, name: &str, left_on: Option<FormerPlace>) -> Result<Slot, Stop> {
        let mut to = Slot { generation: 1, name: name.to_owned() };
        {
            let record = &self.state.lock().record;
            while record.resources.contains_key(&to) || record.head.gone.contains_key(&to) {
                to.generation += 1;
            }
        }
        self.append(Entry::Moved { from: Slot::current(name), to: to.clone() })?;
        self.note_retirement(to.clone(), left_on).map(|()| to)
    }

    /// Notes on a retired record what the unit's own will no longer tell, once this update has succeeded.
    pub(super) fn note_retirement(&self, slot: Slot, left_on: Option<FormerPlace>) -> Result<(), Stop> {
        let Some(spec) = self.state.lock().record.resources.get(&slot).map(|record| record.spec.clone()) else {
            return Ok(());
        };
        let mut left_on = left_on.or_else(|| spec.retirement.as_ref()?.left_on.clone());
        // The sweep will know only the wires of this update.
        if let Ok(Some(old)) = self.recorded_resource(&slot) {
            match old.server(&spec) {
                ServerStatus::Lost if old.record().is_some_and(|it| !matches!(it.phase, Phase::Updating { .. })) => {
                    old.log.line("nothing is deleted on its former machine");
                    return old.append(Event::Released);
                }
                ServerStatus::Left => drop(left_on.get_or_insert(FormerPlace::Server)),
                ServerStatus::Lost | ServerStatus::InUse => {}
            }
        }
        let today = Some(self.with_todays_secrets(&slot.name, &spec)).filter(|today| !today.is_configured_as(&spec));
        let retirement = Retirement {
            stood_on: spec.retirement.as_ref().map_or(&self.stood_on, |it| &it.stood_on).clone(),
            plugin: today.as_ref().and_then(|it| it.binding.plugin()).cloned().map(Box::new),
            settings: today.map(|it| it.settings),
            left_on,
        };
        match spec.retirement.as_ref() == Some(&retirement) {
            true => Ok(()),
            false => self.append(Entry::Resource(slot, Event::Retired(retirement))),
        }
    }
}
