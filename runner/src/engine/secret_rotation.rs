//! Reads and deletes use the settings that were applied, with today's secrets.

use std::{collections::HashMap, sync::atomic::Ordering};

use wirebay_library::Value;

use super::{
    PROGRAM, Resource, Run,
    binding::{binding, recorded_type},
    evaluate::{Copies, Evaluator},
};
use crate::{Binding, Recipe, Retirement, RotatedInputs, Slot, Spec, support::expression::eval};

impl Run<'_> {
    /// See [`Run::rotated`].
    pub(super) async fn rotated_specs(&self, rotated: &[RotatedInputs]) -> HashMap<String, Vec<(Spec, Spec)>> {
        let mut pairs = HashMap::<_, Vec<_>>::new();
        for RotatedInputs { recorded, today, .. } in rotated {
            let mut today = self.specs_by(today).await;
            for (name, recorded) in self.specs_by(recorded).await {
                if let Some(today) = today.remove(&name).filter(|today| !today.is_configured_as(&recorded)) {
                    pairs.entry(name).or_default().push((recorded, today));
                }
            }
        }
        pairs
    }

    /// Each resource's settings and binding as a recipe gives them over the record. What cannot be worked out is left out.
    pub(super) async fn specs_by(&self, recipe: &Recipe) -> HashMap<String, Spec> {
        let evaluator = Evaluator::new(self.owner_scope, recipe);
        let results = evaluator.recorded_results(&self.state.lock().record);
        let program = recipe.definition.program().and_then(|program| {
            evaluator.program_settings(program, &recipe.resolved, &self.engine.environment.workspace).ok()
        });
        let mut all =
            HashMap::from_iter(program.map(|settings| (PROGRAM.to_owned(), Spec { settings, ..Spec::default() })));
        for (name, definition) in recipe.definition.resources() {
            let copies = match evaluator.copies(name, definition, &results) {
                Ok(Copies::One(copy)) => vec![copy],
                Ok(Copies::Keyed(copies)) => copies.into_iter().map(|(_, copy)| copy).collect(),
                _ => continue,
            };
            for copy in copies {
                let mark = evaluator.mark(&copy.name);
                if let Ok(binding) = binding(recipe, definition, &copy.scope)
                    && let Ok(resource) = self.resource(Slot::current(&copy.name), &recorded_type(definition), &binding)
                    && let Ok(with) = eval(&definition.with, &copy.scope, "with")
                    && let Ok(spec) = resource.check(&with, binding, mark).await
                {
                    all.insert(copy.name, spec);
                }
            }
        }
        all
    }

    /// A setting takes today's secrets from a recipe that, with the recorded ones, gives that very setting. Where none does,
    /// the old secrets in it are swapped for the new. So nothing but a changed secret can make it differ.
    pub(super) fn with_todays_secrets(&self, resource: &str, spec: &Spec) -> Spec {
        let mut spec = spec.clone();
        if let Some(Retirement { settings: Some(settings), plugin, .. }) = spec.retirement.clone() {
            spec.settings = settings;
            spec.binding = plugin.map_or(spec.binding, Binding::Plugin);
        }
        for (name, value) in &mut spec.settings {
            self.rotate(resource, value, |it| it.settings.get(name));
        }
        if let Some(plugin) = spec.binding.plugin_mut() {
            self.rotate(resource, &mut plugin.provider, |it| Some(&it.binding.plugin()?.provider));
            self.rotate(resource, &mut plugin.import, |it| Some(&it.binding.plugin()?.import));
            if let Some(find) = &mut plugin.find {
                self.rotate(resource, &mut find.with, |it| Some(it.binding.plugin()?.find_with()));
            }
        }
        spec
    }

    /// Gives one value today's secrets. `pick` finds the same value in another spec of the resource.
    fn rotate(&self, resource: &str, value: &mut Value, pick: impl Fn(&Spec) -> Option<&Value>) {
        let mut pairs = self.rotated.get(resource).into_iter().flatten();
        *value = match pairs.find(|(recorded, _)| pick(recorded) == Some(value)) {
            Some((_, today)) => value.with_secrets_of(pick(today).unwrap_or(value)),
            None => value.with_swapped_secrets(&self.swaps),
        };
    }
}

impl Resource<'_> {
    pub(super) fn with_todays_secrets(&self, spec: &Spec) -> Spec {
        match self.named_by_secret.load(Ordering::Relaxed) {
            true => spec.clone(),
            false => self.run.with_todays_secrets(&self.slot.name, spec),
        }
    }
}
