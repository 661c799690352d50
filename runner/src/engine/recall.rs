//! Reads and deletes use the settings that were applied, with today's secrets.

use std::{borrow::Cow, collections::HashMap};

use wirebay_library::{Map, Value};

use super::Run;
use crate::{
    Recalled, Recipe, Slot,
    evaluate::{Copies, Evaluator, eval},
};

impl Run<'_> {
    pub(super) async fn recall(&self, recalled: &[Recalled]) -> HashMap<String, Vec<(Map, Map)>> {
        let mut pairs = HashMap::<_, Vec<_>>::new();
        for Recalled { recorded, today } in recalled {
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
    async fn settings_by(&self, recipe: &Recipe) -> HashMap<String, Map> {
        let evaluator = Evaluator::new(self.realm, recipe);
        let results = evaluator.recorded_results(&self.state.lock().record);
        let mut all = HashMap::new();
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
                    all.insert(copy.name, settings);
                }
            }
        }
        all
    }

    /// A setting takes today's secrets only from a recipe that, with the recorded ones, gives that very setting. So nothing
    /// but a changed secret can make it differ.
    pub(super) fn with_todays_secrets<'s>(&self, resource: &str, recorded: &'s Map) -> Cow<'s, Map> {
        let Some(pairs) = self.recalled.get(resource) else { return Cow::Borrowed(recorded) };
        let today = |name: &String, value: &Value| {
            let pair = pairs.iter().find(|(before, _)| before.get(name) == Some(value));
            value.with_secrets_of(pair.and_then(|(_, today)| today.get(name)).unwrap_or(value))
        };
        Cow::Owned(recorded.iter().map(|(name, value)| (name.clone(), today(name, value))).collect())
    }
}
