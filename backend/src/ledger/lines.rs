//! The lines that are still to be written into guests' notes, or taken out.
//!
//! A line falls due in the same commit that changes its record, so a crash cannot lose it.

use std::collections::BTreeMap;

use wirebay_library::Key;
use wirebay_runner::{BUILT_IN, Slot};

use super::{Ledger, Row};

/// The machine of a line's guest, and the line's mark.
pub(crate) type LineId = (String, String);

/// Each line's text, and whether it is retained.
type Lines = BTreeMap<LineId, (String, bool)>;

impl Ledger {
    pub(super) fn lines_at(&self, key: &Key, slots: &[Slot]) -> Lines {
        let records = slots.iter().filter_map(|slot| self.units.get(key)?.resources.get(slot));
        records
            .filter_map(|it| {
                BUILT_IN.note_line(it).map(|line| ((line.machine_id, line.mark), (line.text, it.spec.guard.retain)))
            })
            .collect()
    }

    pub(super) fn note_due_lines(&mut self, key: &Key, slots: &[Slot], old: &Lines) {
        let new = self.lines_at(key, slots);
        let dropped = old.iter().filter(|(id, (_, is_retained))| !is_retained && !new.contains_key(*id));
        let written = new.iter().filter(|(id, (text, _))| old.get(*id).is_none_or(|(old, _)| old != text));
        for (id, _) in dropped.chain(written) {
            self.due_lines.insert(id.clone(), key.clone());
            self.dirty.insert(Row::Line(id.clone()));
        }
    }

    pub(crate) fn due_lines(&self) -> impl Iterator<Item = (&LineId, &Key)> {
        self.due_lines.iter()
    }

    /// `None` if the line is to be taken out.
    pub(crate) fn line(&self, id: &LineId) -> Option<String> {
        // A unit's records in use come before its retired ones.
        let records = self.units.values().flat_map(|unit| unit.resources.values());
        let mut lines = records.filter_map(|it| BUILT_IN.note_line(it));
        lines.find(|line| line.machine_id == id.0 && line.mark == id.1).map(|line| line.text)
    }

    pub(crate) fn settle_line(&mut self, id: &LineId) {
        self.due_lines.remove(id);
        self.dirty.insert(Row::Line(id.clone()));
    }
}
