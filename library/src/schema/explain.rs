//! Turns the validator's errors into messages. Unknown values pass, and secrets are never quoted.

use std::collections::HashSet;

use jsonschema::{
    JsonType, ValidationError, Validator,
    error::{TypeKind, ValidationErrorKind as Kind},
};
use serde_json::Value as Json;

use super::SchemaError;
use crate::{Segment, Value, ValuePath, nearest};

pub(super) fn errors(validator: &Validator, source: &Json, value: &Value, most: usize) -> Vec<SchemaError> {
    let json = value.revealed().shown();
    if validator.is_valid(&json) {
        return Vec::new();
    }
    let partly_unknown = value.has_unknown();
    let conditional =
        |error: &ValidationError| error.schema_path().as_str().split('/').any(|step| step == "then" || step == "else");
    let certain = validator.iter_errors(&json).filter(|error| !(partly_unknown && conditional(error)));
    certain.filter_map(|error| explain(&error, source, value)).take(most).collect()
}

fn explain(error: &ValidationError, source: &Json, whole: &Value) -> Option<SchemaError> {
    let (path, value) = locate(error.instance_path().as_str(), whole)?;
    let about_shape = matches!(
        error.kind(),
        Kind::Type { .. }
            | Kind::Required { .. }
            | Kind::AdditionalProperties { .. }
            | Kind::MinItems { .. }
            | Kind::MaxItems { .. }
    );
    if value.is_unknown() || (value.has_unknown() && !about_shape) {
        return None;
    }
    let found = describe(&value);
    let message = match error.kind() {
        Kind::Type { kind: TypeKind::Single(wanted) } => format!("must be {}, not {found}", type_name(*wanted)),
        Kind::Type { kind: TypeKind::Multiple(wanted) } => {
            format!("must be {}, not {found}", wanted.iter().map(type_name).collect::<Vec<_>>().join(" or "))
        }
        Kind::Enum { options } => {
            let options = options.as_array().map_or(&[][..], Vec::as_slice);
            let text = value.as_text().filter(|_| !value.is_secret());
            let hint = text.map(|text| nearest(&text, options.iter().filter_map(Json::as_str))).unwrap_or_default();
            let options: Vec<_> = options.iter().map(Json::to_string).collect();
            format!("must be one of {}, not {found}{hint}", options.join(", "))
        }
        Kind::Required { property } => format!("the property `{}` is missing", property.as_str().unwrap_or_default()),
        Kind::AdditionalProperties { unexpected } | Kind::UnevaluatedProperties { unexpected }
            if !value.is_secret() =>
        {
            let owner = owner(error, source);
            let known = || owner.and_then(|owner| owner.get("properties")?.as_object()).into_iter().flatten();
            let name = unexpected.first()?;
            format!("unknown property `{name}`{}", nearest(name, known().map(|(name, _)| name.as_str())))
        }
        Kind::AnyOf { .. } | Kind::OneOfNotValid { .. } => format!("{found} has none of the forms that are allowed"),
        Kind::Minimum { limit } => format!("must be at least {limit}, not {found}"),
        Kind::Maximum { limit } => format!("must be at most {limit}, not {found}"),
        Kind::Pattern { pattern } => unmatched(error, source, pattern, &found),
        Kind::PropertyNames { error }
            if !value.is_secret()
                && let Kind::Pattern { pattern } = error.kind() =>
        {
            let name = describe(&Value::from(Json::clone(error.instance())));
            format!("a key {}", unmatched(error, source, pattern, &name))
        }
        Kind::UniqueItems if let Some(item) = repeated(&value) => format!("has {} more than once", describe(&item)),
        kind if value.has_secret() => format!("{found} does not meet the schema's `{}`", kind.keyword()),
        _ => error.masked_with(found).to_string(),
    };
    Some(SchemaError { path, message })
}

/// The schema that has the keyword at fault.
fn owner<'a>(error: &ValidationError, source: &'a Json) -> Option<&'a Json> {
    source.pointer(error.schema_path().as_str().rsplit_once('/')?.0)
}

fn unmatched(error: &ValidationError, source: &Json, pattern: &str, found: &str) -> String {
    let keyword = |name| owner(error, source)?.get(name);
    let examples = keyword("examples").and_then(Json::as_array).into_iter().flatten();
    let examples: Vec<_> = examples.take(3).map(Json::to_string).collect();
    match keyword("patternMessage").and_then(Json::as_str) {
        Some(words) => format!("must be {words}, not {found}"),
        None if examples.is_empty() => format!("must match the pattern `{pattern}`, and {found} does not"),
        None => format!("must be like {}, not {found}", examples.join(" or ")),
    }
}

/// An item that a list has twice. It is secret if the list, or any of its items, holds a secret.
fn repeated(list: &Value) -> Option<Value> {
    let Value::List(items) = list.exposed() else { return None };
    let mut seen = HashSet::new();
    let item = items.iter().find(|item| !seen.insert(item.revealed().shown().to_string()))?;
    Some(item.clone().secret_if(list.has_secret()))
}

/// Follows a JSON pointer. The path stops at a secret, whose keys are secret too.
fn locate(pointer: &str, whole: &Value) -> Option<(ValuePath, Value)> {
    let (mut segments, mut here, mut secret) = (Vec::new(), whole, false);
    for step in pointer.split('/').skip(1) {
        secret |= here.is_secret();
        let name = step.replace("~1", "/").replace("~0", "~");
        let (segment, below) = match (here.exposed(), step.parse()) {
            (Value::Unknown, _) => return None,
            (Value::List(items), Ok(index)) => (Segment::Index(index), items.get(index)),
            (other, _) => (Segment::Field(name.clone()), other.as_map().and_then(|map| map.get(&name))),
        };
        let Some(below) = below else { break };
        segments.extend((!secret).then_some(segment));
        here = below;
    }
    Some((ValuePath::default().then(segments), here.clone().secret_if(secret)))
}

fn describe(value: &Value) -> String {
    match value.as_text() {
        _ if value.is_secret() => "the secret value".to_owned(),
        Some(text) if text.len() <= 80 => value.to_string(),
        _ => value.kind().to_owned(),
    }
}

fn type_name(wanted: JsonType) -> &'static str {
    match wanted {
        JsonType::Array => "a list",
        JsonType::Boolean => "a boolean",
        JsonType::Integer => "an integer",
        JsonType::Null => "null",
        JsonType::Number => "a number",
        JsonType::Object => "a map",
        JsonType::String => "a string",
    }
}
