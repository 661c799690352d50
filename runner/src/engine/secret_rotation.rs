//! Reads and deletes use the settings that were applied, with today's secrets.

use std::{collections::HashMap, sync::atomic::Ordering};

use wirebay_library::{Map, Value};

use super::{
    PROGRAM, Resource, Run,
    binding::{binding, recorded_type},
    evaluate::{Copies, Evaluator},
};
use crate::{Recipe, RotatedInputs, Slot, Spec, support::expression::eval};

impl Run<'_> {
    pub(super) async fn recall(&self, rotated: &[RotatedInputs]) -> HashMap<String, Vec<(Map, Map)>> {
        let mut pairs = HashMap::<_, Vec<_>>::new();
        for RotatedInputs { recorded, today, .. } in rotated {
            let mut today = self.settings_by(today).await;
            for (name, recorded) in self.settings_by(recorded).await {
                if let Some(today) = today.remove(&name).filter(|today| *today != recorded) {
                    pairs.entry(name).or_default().push((recorded, today));
                }
            }
        }
        pairs
    }

    /// Each resource's settings as a recipe gives them over the record. What cannot be worked out is left out.
    pub(super) async fn settings_by(&self, recipe: &Recipe) -> HashMap<String, Map> {
        let evaluator = Evaluator::new(self.owner_scope, recipe);
        let results = evaluator.recorded_results(&self.state.lock().record);
        let program = recipe.definition.program().and_then(|program| {
            evaluator.program_settings(program, &recipe.resolved, &self.engine.environment.workspace).ok()
        });
        let mut all = HashMap::from_iter(program.map(|settings| (PROGRAM.to_owned(), settings)));
        for (name, definition) in recipe.definition.resources() {
            let copies = match evaluator.copies(name, definition, &results) {
                Ok(Copies::One(copy)) => vec![copy],
                Ok(Copies::Keyed(copies)) => copies.into_iter().map(|(_, copy)| copy).collect(),
                _ => continue,
            };
            for copy in copies {
                let mark = self.owner_scope.mark(&recipe.resolved.key, &copy.name);
                if let Ok(binding) = binding(&recipe.definition, definition, &copy.scope)
                    && let Ok(resource) = self.resource(Slot::current(&copy.name), &recorded_type(definition), &binding)
                    && let Ok(with) = eval(&definition.with, &copy.scope, "with")
                    && let Ok(settings) = resource.check(&with, binding, &mark).await
                {
                    all.insert(copy.name, settings);
                }
            }
        }
        all
    }

    /// A setting takes today's secrets from a recipe that, with the recorded ones, gives that very setting. Where none does,
    /// the old secrets in it are swapped for the new. So nothing but a changed secret can make it differ.
    pub(super) fn with_todays_secrets(&self, resource: &str, spec: &Spec) -> Map {
        let pairs = self.rotated.get(resource).map_or(&[][..], Vec::as_slice);
        let today =
            |name: &String, value: &Value| match pairs.iter().find(|(before, _)| before.get(name) == Some(value)) {
                Some((_, today)) => value.with_secrets_of(today.get(name).unwrap_or(value)),
                None => value.with_swapped_secrets(&self.swaps),
            };
        let last = spec.retirement.as_ref().and_then(|it| it.settings.as_ref()).unwrap_or(&spec.settings);
        last.iter().map(|(name, value)| (name.clone(), today(name, value))).collect()
    }
}

impl Resource<'_> {
    pub(super) fn with_todays_secrets(&self, spec: &Spec) -> Map {
        match self.named_by_secret.load(Ordering::Relaxed) {
            true => spec.settings.clone(),
            false => self.run.with_todays_secrets(&self.slot.name, spec),
        }
    }
}
