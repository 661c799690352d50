//! Takes the sensitive attributes out of a field as secrets, and writes the expression that puts them back.

use serde_json::{Map, Value as Json, json};

use super::{
    arg_schema::{self, Cardinality},
    id_for,
};
use crate::{Field, Shape, Type};

/// The expression for a top-level field. Its secrets are added to `secrets`.
pub(super) fn value(name: &str, field: &Field, secrets: &mut Map<String, Json>) -> String {
    let mut collector = SecretCollector { secrets, ancestors: Vec::new(), parts: Vec::new() };
    collector.visit(name, field);
    let arg = format!("args[{}]", json!(id_for(name)));
    if field.is_secret() {
        return collector.parts.into_iter().map(|(_, part)| part).collect();
    }
    if collector.parts.is_empty() {
        return arg;
    }
    let is_implied = field.required && !arg_schema::is_required(field);
    let base = if is_implied { format!("args[?{}].orValue({{}})", json!(id_for(name))) } else { arg };
    let parts: Vec<_> = collector.parts.iter().map(|(path, part)| format!("{}: {part}", json!(path))).collect();
    format!("overlay({base}, {{{}}})", parts.join(", "))
}

struct SecretCollector<'a> {
    secrets: &'a mut Map<String, Json>,
    /// The fields from the top-level one down to the current one.
    ancestors: Vec<(&'a str, &'a Field)>,
    /// Each secret's path within the top-level field, as `overlay` spells it, and its expression.
    parts: Vec<(String, String)>,
}

fn is_collection(field: &Field) -> bool {
    !field.is_secret() && arg_schema::nested(field).is_some_and(|(count, _)| count != Cardinality::One)
}

impl<'a> SecretCollector<'a> {
    fn visit(&mut self, name: &'a str, field: &'a Field) {
        self.ancestors.push((name, field));
        if field.is_secret() {
            self.take(field);
        } else if let Some((_, block)) = arg_schema::nested(field) {
            arg_schema::configurable(block).for_each(|(name, field)| self.visit(name, field));
        }
        self.ancestors.pop();
    }

    fn take(&mut self, field: &Field) {
        let names: Vec<_> = self.ancestors.iter().map(|(name, _)| *name).collect();
        let (name, title) = (names.join("-"), (names.len() > 1).then(|| titled(&names)));
        let several: Vec<_> =
            self.ancestors.iter().filter(|(_, it)| is_collection(it)).map(|(name, _)| *name).collect();
        let is_json = field.shape != Shape::Typed(Type::String);
        let notes = [
            arg_schema::description(&field.description, field.deprecated),
            is_json.then(|| "Give it as JSON.".to_owned()),
            several.last().map(|name| format!("The same for every `{name}`.")),
        ];
        let notes = Some(notes.into_iter().flatten().collect::<Vec<_>>().join(" ")).filter(|text| !text.is_empty());
        let optional = !several.is_empty() || self.ancestors.iter().any(|(_, field)| !field.required);
        self.add(&name, "*", is_json, json!({"title": title, "description": notes, "optional": optional}));
        if !several.is_empty() {
            let description = format!(
                "A value for each `{}`, as JSON: a list in the same order, or a map with the same keys.",
                several.join("`, and within that for each `")
            );
            let title = format!("{}, one each", titled(&names));
            let spec = json!({"title": title, "description": description, "optional": true});
            self.add(&format!("{name}--each"), "#", true, spec);
        }
    }

    fn add(&mut self, name: &str, wildcard: &str, is_json: bool, spec: Json) {
        let steps =
            self.ancestors.iter().flat_map(|(name, field)| [Some(*name), is_collection(field).then_some(wildcard)]);
        let path = steps.flatten().skip(1).collect::<Vec<_>>().join(".");
        let id = id_for(name);
        let part = match is_json {
            true => format!("fromJson(secrets[?{}].orValue('null'))", json!(id)),
            false => format!("secrets[{}]", json!(id)),
        };
        self.parts.push((path, part));
        self.secrets.insert(id, spec);
    }
}

/// `["auth", "api_key"]` as "Auth › api key".
fn titled(names: &[&str]) -> String {
    let words = names.join(" › ").replace('_', " ");
    let mut letters = words.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}
