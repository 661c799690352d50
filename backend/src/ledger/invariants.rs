//! The invariants of a project's records. They hold after every journal entry, since a crash can fall after any.

use std::collections::HashMap;

use wirebay_library::{Key, Map, Problem, ProblemKind, Severity, Value};
use wirebay_runner::UnitRecord;

use super::Ledger;

impl Ledger {
    /// Needs the secrets unlocked, since a locked secret reads as an unknown value.
    pub(crate) fn violations(&self) -> Vec<Problem> {
        let problem =
            |key: &Key, what: String| Problem::error(ProblemKind::Record, format!("{key} {what}")).of(key.clone());
        let mut problems = Vec::new();
        let mut holders = HashMap::new();
        for (key, record) in self.records() {
            problems.extend(self.broken_invariants(record).into_iter().map(|fault| problem(key, fault)));
            for (slot, resource) in &record.resources {
                if resource.spec.identity.as_ref().is_some_and(|identity| identity.exclusive)
                    && let Some((other, name)) = holders.insert(resource.identity(), (key, &slot.name))
                {
                    problems.push(problem(
                        key,
                        format!("records as its {} the object that is {name} of {other}", slot.name),
                    ));
                }
            }
            // Only `forget` can leave a unit whose dependency has no record, so this is a warning.
            for upstream in record.upstream().into_iter().filter(|it| record.is_deployed() && !self.is_deployed(it)) {
                let stranded = problem(key, format!("stands on {upstream}, which has no record"));
                problems.push(Problem { severity: Severity::Warning, ..stranded });
            }
        }
        problems
    }

    fn broken_invariants(&self, record: &UnitRecord) -> Vec<String> {
        let head = &record.head;
        let recorded_inputs = || head.applied.iter().chain(&head.attempted);
        let has_unknown = |map: &Map| map.values().any(Value::has_unknown);
        let rules = [
            (
                !(record.resources.is_empty() && head.gone.is_empty()) && record.resolved().is_none(),
                "has resources, and no word of what made them",
            ),
            (head.attempted.is_some() && head.unfinished.is_none(), "has an attempt that reads as finished"),
            (head.applied.is_none() && !head.outputs.is_empty(), "has outputs, and was never applied"),
            (record.definitions().any(|id| self.definition(id).is_none()), "has lost its definition"),
            (has_unknown(&head.outputs), "has an output that is not known"),
            (
                recorded_inputs()
                    .any(|resolved| [&resolved.args, &resolved.inputs, &resolved.secrets].into_iter().any(has_unknown)),
                "was made from a value that is not known",
            ),
        ];
        let mut faults: Vec<_> = rules.into_iter().filter(|(broken, _)| *broken).map(|(_, it)| it.to_owned()).collect();
        for (slot, resource) in &record.resources {
            if resource.is_in_doubt() && head.unfinished.is_none() {
                faults.push(format!("has its {} in doubt, and does not read `error`", slot.name));
            }
            if has_unknown(&resource.spec.settings) || resource.object().is_some_and(|it| has_unknown(&it.results)) {
                faults.push(format!("has a value that is not known in its {}", slot.name));
            }
        }
        faults
    }
}
