//! What a unit was last applied with, as the expressions of its actions and checks see it.

use std::sync::Arc;

use wirebay_library::{Definition, Scope};

use super::{Run, evaluate::Evaluator};
use crate::{Job, OwnerScope, Recipe, RotatedInputs, UnitRecord};

/// The applied `args`, `inputs`, `secrets`, `resources` and `self`, with today's secrets. An action adds its own files
/// and its `params`.
fn applied_scope(
    owner_scope: &OwnerScope,
    record: &UnitRecord,
    definitions: &[Arc<Definition>],
    rotated: &[RotatedInputs],
) -> Result<Scope, String> {
    let applied = record.in_effect().ok_or("it is not deployed; update it first")?;
    let recipe = match rotated.iter().find(|rotated| rotated.recorded.resolved == *applied) {
        Some(rotated) => rotated.today.clone(),
        None => {
            let definition = definitions.iter().find(|it| it.id == applied.definition);
            Recipe { definition: definition.ok_or("state lacks its definition")?.clone(), resolved: applied.clone() }
        }
    };
    let evaluator = Evaluator::new(owner_scope, &recipe);
    Ok(evaluator.scope_over(&evaluator.recorded_results(record)))
}

impl Job {
    /// What the unit was last applied with, and today's secrets. The applied definition must be among the job's.
    pub fn applied_scope(&self) -> Result<Scope, String> {
        applied_scope(&self.owner_scope, &self.record, &self.definitions, &self.rotated)
    }
}

impl Run<'_> {
    pub(super) fn applied_scope(&self, rotated: &[RotatedInputs]) -> Result<Scope, String> {
        applied_scope(self.owner_scope, &self.state.lock().record, self.definitions, rotated)
    }
}
