//! Gives a value the types that its schema asks for. What cannot be converted stays, for the check to report.

use serde_json::Value as Json;

use super::Schema;
use crate::{Map, Number, Value, yaml::boolean};

/// A `$ref` can loop and nested `anyOf` multiply, so conversion stops at these limits and leaves the value as it is.
const MAX_DEPTH: usize = 4 * Value::MAX_DEPTH;
const MAX_REVISITS: usize = 200_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Defaults {
    Fill,
    Leave,
}

pub(super) struct Converter<'a> {
    root: &'a Json,
    /// Validates the branches of `anyOf` and `oneOf`. Without it, they are not followed.
    compiled: Option<&'a Schema>,
    defaults: Defaults,
    depth: usize,
    revisits: usize,
}

/// A subschema, and the JSON pointer to it.
struct Subschema<'a> {
    json: &'a Json,
    pointer: String,
}

impl<'a> Subschema<'a> {
    fn get(&self, name: &str) -> Option<Subschema<'a>> {
        let json = self.json.get(name)?;
        Some(Subschema { json, pointer: format!("{}/{}", self.pointer, name.replace('~', "~0").replace('/', "~1")) })
    }

    fn list(&self, name: &str) -> Vec<Subschema<'a>> {
        let items = self.json.get(name).and_then(Json::as_array).into_iter().flatten();
        items
            .enumerate()
            .map(|(index, json)| Subschema { json, pointer: format!("{}/{name}/{index}", self.pointer) })
            .collect()
    }
}

impl<'a> Converter<'a> {
    pub(super) fn new(root: &'a Json, compiled: Option<&'a Schema>, defaults: Defaults) -> Converter<'a> {
        Converter { root, compiled, defaults, depth: 0, revisits: 0 }
    }

    pub(super) fn run(mut self, value: &Value) -> Value {
        self.convert(value, &Subschema { json: self.root, pointer: "#".to_owned() })
    }

    fn convert(&mut self, value: &Value, part: &Subschema<'a>) -> Value {
        if self.depth == MAX_DEPTH {
            return value.clone();
        }
        self.depth += 1;
        let converted = match value.exposed() {
            Value::Map(map) => self.map(map, part).into(),
            Value::List(items) => self.list(items, part),
            other => scalar(other, part.json),
        };
        let converted = self.combine(converted, part);
        self.depth -= 1;
        value.mark_derived(converted)
    }

    /// Follows `$ref`, `allOf`, `anyOf` and `oneOf`.
    fn combine(&mut self, mut value: Value, part: &Subschema<'a>) -> Value {
        let target = part.json.get("$ref").and_then(Json::as_str).and_then(|pointer| {
            Some(Subschema { json: self.root.pointer(pointer.strip_prefix('#')?)?, pointer: pointer.to_owned() })
        });
        for other in target.into_iter().chain(part.list("allOf")) {
            value = self.convert_again(&value, &other);
        }
        let Some(compiled) = self.compiled else { return value };
        for keyword in ["anyOf", "oneOf"] {
            // A branch that takes the value as it is comes before one that would change it.
            let mut branches = part.list(keyword);
            branches.sort_by_cached_key(|branch| !compiled.subschema_accepts(&branch.pointer, &value));
            let chosen = branches.iter().find_map(|branch| {
                Some(self.convert_again(&value, branch))
                    .filter(|value| compiled.subschema_accepts(&branch.pointer, value))
            });
            value = chosen.unwrap_or(value);
        }
        value
    }

    fn convert_again(&mut self, value: &Value, part: &Subschema<'a>) -> Value {
        self.revisits += 1;
        if self.revisits > MAX_REVISITS { value.clone() } else { self.convert(value, part) }
    }

    fn list(&mut self, items: &[Value], part: &Subschema<'a>) -> Value {
        let (prefix, rest) = (part.list("prefixItems"), part.get("items"));
        let convert = |(index, item): (usize, &Value)| match prefix.get(index).or(rest.as_ref()) {
            Some(part) => self.convert(item, part),
            None => item.clone(),
        };
        items.iter().enumerate().map(convert).collect()
    }

    fn map(&mut self, map: &Map, part: &Subschema<'a>) -> Map {
        let (properties, others) = (part.get("properties"), part.get("additionalProperties"));
        let patterns = patterns(part);
        let mut converted = Map::with_capacity_and_hasher(map.len(), Default::default());
        for (name, value) in map {
            let own = properties.as_ref().and_then(|properties| properties.get(name));
            let not_given = value.is_null() && own.as_ref().is_some_and(|own| refuses_null(own.json));
            if not_given && self.defaults == Defaults::Fill {
                continue;
            }
            let matching = || patterns.iter().find(|(pattern, _)| pattern.is_match(name)).map(|(_, part)| part);
            let part = own.as_ref().or_else(matching).or(others.as_ref());
            converted.insert(name.clone(), part.map_or_else(|| value.clone(), |part| self.convert(value, part)));
        }
        if let Some(properties) = properties.filter(|_| self.defaults == Defaults::Fill) {
            for (name, property) in properties.json.as_object().into_iter().flatten() {
                if let Some(default) = property.get("default").filter(|_| !converted.contains_key(name))
                    && let Some(own) = properties.get(name)
                    && !(default.is_null() && refuses_null(property))
                {
                    converted.insert(name.clone(), self.convert_again(&default.clone().into(), &own));
                }
            }
        }
        converted
    }
}

fn patterns<'a>(part: &Subschema<'a>) -> Vec<(regex::Regex, Subschema<'a>)> {
    let Some(patterns) = part.get("patternProperties") else { return Vec::new() };
    let sources = patterns.json.as_object().into_iter().flatten();
    sources.filter_map(|(source, _)| Some((regex::Regex::new(source).ok()?, patterns.get(source)?))).collect()
}

fn types(schema: &Json) -> impl Iterator<Item = &str> {
    let named = schema.get("type");
    named.into_iter().chain(named.and_then(Json::as_array).into_iter().flatten()).filter_map(Json::as_str)
}

fn listed<'a>(schema: &'a Json, keyword: &str) -> impl Iterator<Item = &'a Json> + use<'a> {
    schema.get(keyword).and_then(Json::as_array).into_iter().flatten()
}

pub(super) fn allows_null(schema: &Json) -> bool {
    types(schema).any(|name| name == "null")
        || listed(schema, "enum").any(Json::is_null)
        || listed(schema, "anyOf").chain(listed(schema, "oneOf")).any(allows_null)
}

fn refuses_null(schema: &Json) -> bool {
    ["type", "enum", "anyOf", "oneOf"].iter().any(|keyword| schema.get(keyword).is_some()) && !allows_null(schema)
}

fn scalar(value: &Value, schema: &Json) -> Value {
    let Some(text) = value.as_text() else { return value.clone() };
    let wants = |wanted| types(schema).any(|name| name == wanted);
    // If the schema wants a string, an unquoted `yes` or `no` must not become a boolean for a tool later.
    let is_decided = value.has_bare_word() && (wants("string") || schema.get("enum").is_some());
    let value = &if is_decided { Value::from(&*text) } else { value.clone() };
    let fits = match value {
        Value::Bool(_) => wants("boolean"),
        Value::Number(_) => wants("number"),
        _ => wants("string"),
    };
    let typed = Some(value.clone())
        .filter(|_| fits)
        .or_else(|| number(&text).filter(|_| wants("number")).map(Value::from))
        .or_else(|| integer(&text).filter(|_| wants("integer")).map(Value::from))
        .or_else(|| boolean(&text).filter(|_| wants("boolean")).map(Value::from))
        .or_else(|| wants("string").then(|| Value::from(&*text)))
        .unwrap_or_else(|| value.clone());
    let options = || listed(schema, "enum").chain(schema.get("const")).cloned().map(Value::from);
    if options().any(|option| option == typed) {
        return typed;
    }
    let spelled_so = |option: &Value| {
        option.as_text().is_some_and(|own| own == text)
            || option.as_bool().is_some_and(|own| boolean(&text) == Some(own))
    };
    options().find(spelled_so).unwrap_or(typed)
}

fn integer(text: &str) -> Option<Number> {
    let number = number(text)?;
    let (whole, fraction) = number.as_str().split_once('.').unwrap_or((number.as_str(), ""));
    if number.as_str().contains(['e', 'E']) {
        let exact = number.as_f64().filter(|float| float.fract() == 0.0 && float.abs() < 1e15)?;
        return Some((exact as i64).into());
    }
    fraction.bytes().all(|digit| digit == b'0').then(|| whole.parse().ok())?
}

/// YAML's spellings beside JSON's: `+1`, `1_000`, `0x10`, `0o17`, `.5`, and `007`, which is decimal.
pub(super) fn number(text: &str) -> Option<Number> {
    let (sign, digits) =
        text.strip_prefix('-').map_or(("", text.strip_prefix('+').unwrap_or(text)), |rest| ("-", rest));
    if !digits.trim_start_matches('.').starts_with(|first: char| first.is_ascii_digit()) {
        return None;
    }
    let digits = digits.replace('_', "");
    for (prefix, radix) in [("0x", 16), ("0o", 8), ("0b", 2)] {
        if let Some(digits) = digits.strip_prefix(prefix) {
            return format!("{sign}{}", u128::from_str_radix(digits, radix).ok()?).parse().ok();
        }
    }
    let digits = digits.trim_start_matches('0');
    let zero = if digits.starts_with(|first: char| first.is_ascii_digit()) { "" } else { "0" };
    format!("{sign}{zero}{digits}").parse().ok()
}
