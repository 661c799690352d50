//! What a unit has to keep of its project's name, so that none of its values changes in another project.

use std::path::Path;

use wirebay_library::Value;

use super::{
    binding::binding,
    evaluate::{Copies, Evaluator},
};
use crate::{Origin, OwnerScope, Providers, Recipe, ResolvedInputs, UnitRecord, support::expression::eval};

type Values = Vec<Result<Value, String>>;

impl OwnerScope {
    /// The origin of a unit of this project once it is in the project `to`. It runs nothing.
    pub fn origin_in(&self, providers: &Providers, to: &str, recipe: &Recipe, record: &UnitRecord) -> Origin {
        let before = &recipe.resolved.origin;
        let [name, marks] = [&before.project, &before.marks].map(|it| it.as_deref().unwrap_or(&self.project));
        let values = |name: &str, marks: &str| {
            let origin = Origin { project: Some(name.to_owned()), marks: Some(marks.to_owned()), keeps_marks: false };
            let resolved = ResolvedInputs { origin, ..recipe.resolved.clone() };
            self.values(providers, &Recipe { definition: recipe.definition.clone(), resolved }, record)
        };
        let here = values(name, marks);
        // An expression that fails over an unfinished record may read the name too.
        let reads_name = here.iter().any(Result::is_err) || here != values(to, marks);
        let keeps_marks = marks != to && (before.keeps_marks || here != values(name, to));
        let has_objects = !(record.resources.is_empty() && record.head.gone.is_empty());
        Origin {
            project: (reads_name && name != to).then(|| name.to_owned()),
            marks: (marks != to && (has_objects || keeps_marks)).then(|| marks.to_owned()),
            keeps_marks,
        }
    }

    /// The value of each of a recipe's expressions over a record. A mark that stands whole in a resource's settings is
    /// left out, since an update rewrites that one in place or keeps it.
    fn values(&self, providers: &Providers, recipe: &Recipe, record: &UnitRecord) -> Values {
        let evaluator = Evaluator::new(self, recipe);
        let results = evaluator.recorded_results(record);
        let mut values = vec![evaluator.outputs(providers, &results).map(|(outputs, _)| outputs.into())];
        if let Some(program) = recipe.definition.program() {
            values.push(evaluator.program_settings(program, &recipe.resolved, Path::new("")).map(Value::from));
        }
        for (name, resource) in recipe.definition.resources() {
            let guard = evaluator.guard(name, resource);
            values.push(guard.map(|it| [it.protect, it.retain].into_iter().map(Value::from).collect()));
            let copies = match evaluator.copies(name, resource, &results) {
                Ok(Copies::One(copy)) => vec![copy],
                Ok(Copies::Keyed(copies)) => copies.into_iter().map(|(_, copy)| copy).collect(),
                Ok(Copies::None | Copies::Unknown(_)) => continue,
                Err(cause) => {
                    values.push(Err(cause));
                    continue;
                }
            };
            for copy in copies {
                let mark = evaluator.mark(&copy.name);
                let without_mark = |value: Value| value.with_text(&|text| text.replace(&mark, ""));
                let provider = binding(recipe, resource, &copy.scope).ok();
                values.push(Ok(copy.name.as_str().into()));
                values.extend(provider.as_ref().and_then(|it| Some(Ok(it.plugin()?.provider.clone()))));
                values.push(eval(&resource.with, &copy.scope, "with").map(without_mark));
                values.extend(resource.replace_on.iter().map(|it| eval(it, &copy.scope, "replaceOn")));
            }
        }
        values
    }
}
