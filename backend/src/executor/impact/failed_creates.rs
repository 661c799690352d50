//! A create that failed before any object was recorded has left nothing that an update is known to replace.

use std::borrow::Cow;

use wirebay_runner::{Phase, ResourceRecord, UnitRecord};

/// A create that a crash interrupted stays in the record, since it may well have succeeded.
pub(super) fn without_failed_creates(record: &UnitRecord) -> Cow<'_, UnitRecord> {
    let mut record = Cow::Borrowed(record);
    if record.head.unfinished.as_ref().is_some_and(|run| run.error.is_some()) {
        record.to_mut().resources.retain(|slot, resource| slot.is_retired() || !has_made_nothing(resource));
    }
    record
}

fn has_made_nothing(resource: &ResourceRecord) -> bool {
    matches!(resource.phase, Phase::Creating { .. })
        && resource.parts().map_or(resource.object().is_none(), <[_]>::is_empty)
}
