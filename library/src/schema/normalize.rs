//! Gives a schema's own keywords their types, since YAML leaves `0644` or `no` as text and makes `1.10` a number.

use serde_json::Value as Json;

use super::convert::{Converter, Defaults, number};
use crate::{Value, nearest, yaml::boolean};

const TEXTS: &str = "title description pattern patternMessage format required";
const FLAGS: &str = "uniqueItems deprecated readOnly writeOnly";
const NUMBERS: &str = "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength minItems \
                       maxItems minContains maxContains minProperties maxProperties";
const SUBSCHEMAS: &str = "items prefixItems additionalItems additionalProperties unevaluatedItems \
                          unevaluatedProperties contains propertyNames not if then else allOf anyOf oneOf";
const SCHEMA_MAPS: &str = "properties patternProperties dependentSchemas $defs definitions";
const OTHERS: &str = "type enum const default examples optional dependentRequired dependencies contentEncoding \
                      contentMediaType contentSchema $ref $id $schema $anchor $comment $dynamicRef $dynamicAnchor";
const TYPES: [&str; 7] = ["string", "integer", "number", "boolean", "array", "object", "null"];

pub(super) fn normalize(schema: &mut Json) -> Result<(), String> {
    to_flag(schema);
    let Json::Object(keywords) = schema else { return Ok(()) };
    for (keyword, value) in keywords.iter_mut() {
        let among = |group: &str| group.split(' ').any(|name| name == keyword);
        if keyword == "type" {
            each(value).iter_mut().try_for_each(to_type)?;
        } else if keyword == "required" && value.is_boolean() {
            return Err("`required` lists an object's properties; an arg is required unless it has `default` or \
                        `optional: true`"
                .to_owned());
        } else if among(TEXTS) {
            each(value).iter_mut().for_each(to_text);
        } else if among(FLAGS) {
            to_flag(value);
        } else if among(NUMBERS) {
            *value = value.as_str().and_then(number).map_or_else(|| value.clone(), Json::from);
        } else if among(SUBSCHEMAS) {
            each(value).iter_mut().try_for_each(normalize)?;
        } else if among(SCHEMA_MAPS) {
            value.as_object_mut().into_iter().flatten().try_for_each(|(_, schema)| normalize(schema))?;
        } else if !among(OTHERS) && !keyword.starts_with("x-") {
            // JSON Schema lets anyone add a keyword, so only a near miss is taken for a mistake.
            let known = [TEXTS, FLAGS, NUMBERS, SUBSCHEMAS, SCHEMA_MAPS, OTHERS].into_iter();
            let hint = nearest(keyword, known.flat_map(|group| group.split(' ')));
            if !hint.is_empty() {
                return Err(format!("unknown key `{keyword}`{hint}"));
            }
        }
    }
    for keyword in ["enum", "const", "examples", "default"] {
        let Some(mut values) = schema.get(keyword).cloned() else { continue };
        let listed = matches!(keyword, "enum" | "examples");
        // `enum` and `const` are converted by `type` alone. Against the whole schema, each would match itself and stay
        // unconverted.
        let by_type = serde_json::json!({ "type": schema.get("type") });
        let guide = if matches!(keyword, "enum" | "const") { &by_type } else { &*schema };
        for value in if listed { each(&mut values) } else { std::slice::from_mut(&mut values) } {
            *value = Converter::new(guide, None, Defaults::Leave).run(&value.clone().into()).shown();
        }
        schema[keyword] = values;
    }
    Ok(())
}

/// The items of a list, or the value alone.
fn each(value: &mut Json) -> &mut [Json] {
    match value {
        Json::Array(items) => items,
        value => std::slice::from_mut(value),
    }
}

fn to_flag(value: &mut Json) {
    if let Some(flag) = value.as_str().and_then(boolean) {
        *value = flag.into();
    }
}

fn to_text(value: &mut Json) {
    if let Some(text) = Value::from(value.clone()).as_text() {
        *value = text.into();
    }
}

fn to_type(value: &mut Json) -> Result<(), String> {
    if value.is_null() {
        *value = "null".into();
    }
    match value.as_str() {
        Some(name) if !TYPES.contains(&name) => {
            Err(format!("unknown type `{name}`; the types are {}{}", TYPES.join(", "), nearest(name, TYPES)))
        }
        _ => Ok(()),
    }
}
