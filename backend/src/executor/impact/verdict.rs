//! What the steps of an offline preview mean for a unit.

use wirebay_library::{Key, ReplaceOrder};
use wirebay_runner::{Action, BUILT_IN, End, Objection, Report, ResourceRecord, ResourceStep, Slot, UnitRecord};

use crate::model::{Consequence, UnitImpact};

/// A `forEach` may have thousands of copies.
const MOST_NOTES: usize = 8;

impl Consequence {
    /// What a replacement or a delete comes to for this object.
    fn of_object(self, record: &ResourceRecord) -> Consequence {
        match self {
            _ if !BUILT_IN.holds_data(record) => self,
            Consequence::MayBeReplaced => Consequence::MayLoseData,
            _ => Consequence::LosesData,
        }
    }
}

impl UnitImpact {
    pub(super) fn loses_data(&self) -> bool {
        self.consequence >= Consequence::MayLoseData
    }

    /// The gravest note comes first.
    pub(super) fn add(&mut self, consequence: Consequence, note: String) {
        self.notes.insert(if consequence > self.consequence { 0 } else { self.notes.len() }, note);
        self.notes.truncate(MOST_NOTES);
        self.consequence = self.consequence.max(consequence);
    }

    /// For all the unit's objects outside, where nothing can be told of each.
    pub(super) fn add_all(&mut self, record: &UnitRecord, consequence: Consequence, fate: &str) {
        for (slot, it) in record
            .resources
            .iter()
            .filter(|(_, it)| BUILT_IN.stands_for_object(&it.spec) && BUILT_IN.is_outside(&it.spec))
        {
            self.add(consequence.of_object(it), format!("`{}` {fate}", slot.name));
        }
    }

    /// For a unit downstream of an object that is deleted or made anew. `losing` is the unit that loses data by that.
    pub(super) fn add_recheck(&mut self, record: &UnitRecord, losing: Option<&Key>) {
        // A built-in type's data is on its cluster, and not inside anything upstream.
        let may_be_inside =
            |it: &ResourceRecord| BUILT_IN.holds_data(it) && (it.spec.plugin().is_some() || it.parts().is_some());
        match losing.zip(record.current().find(|(_, it)| may_be_inside(it))) {
            Some((losing, (slot, _))) => {
                self.add(Consequence::MayLoseData, format!("`{}` may be inside what {losing} loses", slot.name));
            }
            None if self.notes.is_empty() => {
                let note = "something that it stands on may be made anew, so it is made again if it has gone with that";
                self.add(Consequence::MayRun, note.to_owned());
            }
            None => {}
        }
    }

    /// `record` is the one that the job began with.
    pub(super) fn add_report(&mut self, record: &UnitRecord, report: &Report) {
        for step in &report.steps {
            self.add_step(record, step);
        }
        let objection = report.objections.first().map(Objection::message);
        let failure = if let End::Failed(error) = &report.end { Some(error) } else { None };
        self.error = self.error.take().or_else(|| objection.or(failure).cloned());
    }

    /// The old half of a replacement is no news, so this takes only what has no successor or is from an earlier update.
    pub(super) fn add_sweep(&mut self, before: &UnitRecord, updated: &UnitRecord, mut report: Report) {
        report.steps.retain(|step| {
            let successor = updated.resources.get(&Slot::current(&step.name));
            successor.is_none_or(|it| it.spec.resource_type != step.resource_type)
                || before.named(&step.name).any(|(slot, _)| slot.is_retired())
        });
        self.add_report(updated, &report);
    }

    fn add_step(&mut self, record: &UnitRecord, step: &ResourceStep) {
        let (name, why) = (&step.name, step.notes.iter().find(|note| note.contains("replaced because")));
        let (consequence, mut fate) = match step.action {
            Action::Replace if step.possible => (Consequence::MayBeReplaced, why.cloned()),
            Action::Replace => (Consequence::Replaced, why.map(|why| format!("is {why}"))),
            Action::Destroy if step.retained => {
                return self.add(Consequence::Runs, format!("`{name}` is left standing, with no record"));
            }
            Action::Destroy => (Consequence::Deleted, Some("is deleted".to_owned())),
            Action::Deferred => {
                (Consequence::MayBeReplaced, step.notes.first().map(|why| format!("may be replaced or deleted: {why}")))
            }
            _ if step.reboots() => return self.add(self.consequence, format!("`{name}` is rebooted or shut down")),
            _ => return,
        };
        let fate = fate.get_or_insert_with(|| "is replaced".to_owned());
        match step.order {
            _ if step.retained => fate.push_str("; the old one is left standing"),
            Some(ReplaceOrder::DeleteFirst) if !step.possible => fate.push_str("; the old one is deleted first"),
            _ => {}
        }
        let objects: Vec<_> = match step.action {
            // It stands for all the copies of a `forEach`.
            Action::Deferred => {
                record.current().filter(|(it, _)| it.name == *name || it.declared_name() == name).collect()
            }
            // It is recorded under the name that its `movedFrom` gives.
            _ if record.named(name).next().is_none() => {
                record.current().filter(|(_, it)| it.spec.resource_type == step.resource_type).collect()
            }
            _ => record.named(name).collect(),
        };
        let objects = objects.into_iter().map(|(_, it)| it).filter(|it| BUILT_IN.stands_for_object(&it.spec));
        let gravest = objects.map(|it| if step.retained { consequence } else { consequence.of_object(it) }).max();
        if let Some(consequence) = gravest {
            self.add(consequence, format!("`{name}` {fate}"));
        }
    }
}
