//! Rewrites the values that an earlier version of a driver stored.

use wirebay_library::{Definition, Map};

use crate::{Providers, UnitRecord};

pub(crate) trait StateUpgrade: Send + Sync {
    /// Whether a project that has this definition may hold records that need the upgrade.
    fn affects(&self, definition: &Definition) -> bool;

    /// Returns whether the record changed.
    fn upgrade_record(&self, record: &mut UnitRecord) -> bool;

    /// A refresh evaluates the stored definition again, which still gives its outputs in the old form.
    fn upgrade_outputs(&self, definition: &Definition, outputs: &mut Map);
}

impl Providers {
    /// The function that upgrades one record of a project with these definitions, and returns whether it changed.
    /// `None` if no record of such a project can need it, which spares most projects a walk over all their values.
    pub fn record_upgrader<'a>(
        &'a self,
        definitions: &[&Definition],
    ) -> Option<impl Fn(&mut UnitRecord) -> bool + use<'a>> {
        let due: Vec<_> =
            self.upgrades.iter().filter(|upgrade| definitions.iter().any(|it| upgrade.affects(it))).collect();
        (!due.is_empty()).then_some(move |record: &mut UnitRecord| {
            let mut changed = false;
            for upgrade in &due {
                changed |= upgrade.upgrade_record(record);
            }
            changed
        })
    }

    pub(crate) fn upgrade_outputs(&self, definition: &Definition, outputs: &mut Map) {
        self.upgrades.iter().for_each(|upgrade| upgrade.upgrade_outputs(definition, outputs));
    }
}
