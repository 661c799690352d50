//! The JSON Schema of an attribute or a block.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value as Json, json};

use crate::{Block, Field, Nesting, Shape, Type};

/// An arg's schema goes as deep as it can within both limits, and takes any JSON below. Some blocks nest in themselves,
/// and have tens of thousands of fields.
const MAX_LEVELS: usize = 6;
const MAX_FIELDS: usize = 250;

/// How many values a nested field holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Cardinality {
    One,
    List,
    Map,
}

pub(super) fn nested(field: &Field) -> Option<(Cardinality, &Block)> {
    let Shape::Nested { nesting, block, is_block, most } = &field.shape else { return None };
    let count = match nesting {
        Nesting::Single | Nesting::Group => Cardinality::One,
        Nesting::List | Nesting::Set if *is_block && *most == 1 => Cardinality::One,
        Nesting::List | Nesting::Set => Cardinality::List,
        Nesting::Map => Cardinality::Map,
    };
    Some((count, block))
}

/// The fields that can be set, with the required ones first.
pub(super) fn configurable(block: &Block) -> impl Iterator<Item = (&String, &Field)> {
    let fields = || block.fields.iter().filter(|(_, field)| field.is_configurable());
    fields().filter(|(_, field)| field.required).chain(fields().filter(|(_, field)| !field.required))
}

fn plain(block: &Block) -> impl Iterator<Item = (&String, &Field)> {
    configurable(block).filter(|(_, field)| !field.is_secret())
}

fn holds_secret(block: &Block) -> bool {
    configurable(block).any(|(_, field)| field.is_secret() || nested(field).is_some_and(|(_, it)| holds_secret(it)))
}

/// Whether the arg is required. A block whose only required fields are secrets is not, since setting those creates it.
pub(super) fn is_required(field: &Field) -> bool {
    field.required
        && match nested(field) {
            Some((Cardinality::One, block)) if holds_secret(block) => plain(block).any(|(_, field)| is_required(field)),
            _ => true,
        }
}

/// A provider writes Markdown for its registry's pages. A form shows plain text and `code`.
pub(super) fn description(text: &str, deprecated: bool) -> Option<String> {
    static MARKUP: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\[([^\]]*)\]\([^)]*\)|\*\*|(?m:^[-~!]> )").expect("a valid pattern"));
    let (asides, main): (Vec<_>, Vec<_>) =
        text.trim().split("\n\n").partition(|it| ["->", "~>", "!>"].iter().any(|sign| it.starts_with(sign)));
    let text = MARKUP.replace_all(&[main, asides].concat().join("\n\n"), "$1").into_owned();
    let lead = if deprecated && !text.to_lowercase().contains("deprecated") { "Deprecated. " } else { "" };
    Some(format!("{lead}{text}").trim_end().to_owned()).filter(|text| !text.is_empty())
}

pub(super) fn schema(field: &Field) -> Json {
    let levels = (2..=MAX_LEVELS).take_while(|levels| size(field, *levels) <= MAX_FIELDS).last();
    schema_within(field, levels.unwrap_or(1))
}

fn size(field: &Field, levels: usize) -> usize {
    let below = nested(field).filter(|_| levels > 0).into_iter().flat_map(|(_, block)| plain(block));
    1 + below.map(|(_, field)| size(field, levels - 1)).sum::<usize>()
}

fn schema_within(field: &Field, levels: usize) -> Json {
    let mut schema = match (&field.shape, nested(field)) {
        (Shape::Typed(typed), _) => of_type(typed),
        // Cutting a block off above a secret would let that secret be written as an arg.
        (Shape::Nested { most, .. }, Some((count, block))) if levels > 0 || holds_secret(block) => {
            let item = of_block(block, levels.saturating_sub(1));
            match count {
                Cardinality::One => item,
                Cardinality::List if *most > 0 => json!({"type": "array", "items": item, "maxItems": most}),
                Cardinality::List => json!({"type": "array", "items": item}),
                Cardinality::Map => json!({"type": "object", "additionalProperties": item}),
            }
        }
        _ => json!({}),
    };
    let block = nested(field).map(|(_, block)| block);
    let text = block.filter(|_| field.description.is_empty()).map_or(&field.description, |block| &block.description);
    let deprecated = field.deprecated || block.is_some_and(|block| block.deprecated);
    if let Some(text) = description(text, deprecated) {
        schema["description"] = text.into();
    }
    if deprecated {
        schema["deprecated"] = true.into();
    }
    schema
}

fn of_block(block: &Block, levels: usize) -> Json {
    let mut schema = object(plain(block).map(|(name, field)| (name.clone(), schema_within(field, levels))).collect());
    let required: Vec<_> = plain(block).filter(|(_, field)| is_required(field)).map(|(name, _)| name).collect();
    if !required.is_empty() {
        schema["required"] = json!(required);
    }
    schema
}

/// Lets an arg's schema do without any of its fields, at every level.
pub(super) fn make_all_optional(schema: &mut Json) {
    let Some(keywords) = schema.as_object_mut() else { return };
    keywords.shift_remove("required");
    for (keyword, inner) in keywords {
        match (keyword.as_str(), inner) {
            ("properties", Json::Object(fields)) => fields.values_mut().for_each(make_all_optional),
            ("items" | "additionalProperties", item) => make_all_optional(item),
            _ => {}
        }
    }
}

fn object(properties: Map<String, Json>) -> Json {
    json!({"type": "object", "properties": properties, "additionalProperties": false})
}

fn of_type(typed: &Type) -> Json {
    match typed {
        Type::String => json!({"type": "string"}),
        Type::Number => json!({"type": "number"}),
        Type::Bool => json!({"type": "boolean"}),
        Type::Dynamic => json!({}),
        Type::List(item) | Type::Set(item) => json!({"type": "array", "items": of_type(item)}),
        Type::Map(item) => json!({"type": "object", "additionalProperties": of_type(item)}),
        Type::Tuple(items) if items.is_empty() => json!({"type": "array", "maxItems": 0}),
        Type::Tuple(items) => {
            let types: Vec<_> = items.iter().map(of_type).collect();
            json!({"type": "array", "prefixItems": types, "minItems": items.len(), "maxItems": items.len()})
        }
        Type::Object(fields) => object(fields.iter().map(|(name, typed)| (name.clone(), of_type(typed))).collect()),
    }
}
