//! Refuses an answer that was given in advance for an `ask` resource which would not ask. Only a run can tell that.

use wirebay_library::{Key, Value};
use wirebay_runner::{Slot, is_same_answer};

use super::{Run, Section};
use crate::{ledger::Ledger, model::Action};

pub(crate) const ASK: &str = "ask";

/// Why an answer is refused, if its question has another one on record.
pub(crate) fn unused_answer(ledger: &Ledger, key: &Key, field: &str, answer: &Value) -> Option<String> {
    let asked = ledger.record(key)?.resources.get(&Slot::current(field)).filter(|it| it.spec.resource_type == ASK)?;
    let recorded = asked.object().filter(|it| !it.results.values().any(Value::has_unknown))?;
    (!is_same_answer(&asked.spec.settings, recorded, answer)).then(|| {
        format!(
            "the answer for `{field}` of {key} would be ignored: the question has another answer; to be asked again, \
             recreate {key}, or take the answer out"
        )
    })
}

impl Run {
    /// Why one of a unit's answers went unused. Call it after the unit's update step.
    pub(super) fn unused_answer_of(&self, key: &Key) -> Option<String> {
        let answers = self.request.answers.get(key.as_str())?;
        let is_deferred = |field: &str| {
            let state = self.state.lock();
            let steps = state.findings.steps.get(&(Section::Update, key.clone())).map(|it| &it.resources);
            let name = Slot::current(field);
            steps.into_iter().flatten().any(|it| it.action == Action::Deferred && it.name == name.declared_name())
        };
        let mut decided = answers.iter().filter(|(field, _)| !is_deferred(field));
        decided.find_map(|(field, answer)| unused_answer(&self.writer.pending().ledger, key, field, answer))
    }

    /// Why answers went unused, in all units. Call it at the end of a preview.
    pub(super) fn unused_answers(&self) -> Vec<String> {
        let keys = self.request.answers.keys().map(|key| Key::from(key.as_str()));
        let is_open = |key: &Key| self.has_stopped(key) || self.selection.deferred.contains(key);
        keys.filter(|key| !is_open(key)).filter_map(|key| self.unused_answer_of(&key)).collect()
    }
}
