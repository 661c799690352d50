//! Reads and deletes use the settings that were applied, with today's secrets.

use std::collections::HashMap;

use wirebay_library::{Map, Value};

use super::{Resource, Run};
use crate::{
    Recipe, Slot,
    evaluate::{Copies, Evaluator, eval},
};

impl Run<'_> {
    /// Each resource's settings as the recipes give them. What cannot be worked out is left to the record.
    pub(super) async fn recall(&self, recipes: &[Recipe]) -> HashMap<String, Vec<Map>> {
        let mut recalled = HashMap::<_, Vec<_>>::new();
        for recipe in recipes {
            let evaluator = Evaluator::new(self.realm, recipe);
            let results = evaluator.recorded_results(&self.state.lock().record);
            for (name, definition) in recipe.definition.resources() {
                let copies = match evaluator.copies(name, definition, &results) {
                    Ok(Copies::One(copy)) => vec![copy],
                    Ok(Copies::Keyed(copies)) => copies.into_iter().map(|(_, copy)| copy).collect(),
                    _ => continue,
                };
                for copy in copies {
                    let mark = self.realm.mark(&recipe.basis.key, &copy.name);
                    if let Ok(resource) = self.resource(Slot::current(&copy.name), &definition.resource_type)
                        && let Ok(with) = eval(&definition.with, &copy.scope, "with")
                        && let Ok(settings) = resource.check(&with, &mark).await
                    {
                        recalled.entry(copy.name).or_default().push(settings);
                    }
                }
            }
        }
        recalled
    }
}

impl Resource<'_> {
    /// Of the recalled settings, those that differ from `recorded` in their secrets alone.
    pub(super) fn with_todays_secrets<'s>(&'s self, recorded: &'s Map) -> &'s Map {
        let mut recalled = self.run.recalled.get(&self.slot.name).into_iter().flatten();
        let agrees = |today: &&Map| {
            let (recorded, today) = (Value::from(recorded.clone()), Value::from((*today).clone()));
            !today.has_unknown() && recorded.with_secrets_of(&today) == today
        };
        recalled.find(agrees).unwrap_or(recorded)
    }
}
