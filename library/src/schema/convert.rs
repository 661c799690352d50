//! Gives a value the types that its schema asks for. What cannot be converted stays, for the check to report.

use serde_json::Value as Json;

use super::Schema;
use crate::{Map, Number, Value, yaml::boolean};

/// References can loop, and choices multiply. Past these, a value stays as it is.
const MAX_DEPTH: usize = 4 * Value::MAX_DEPTH;
const MAX_DETOURS: usize = 200_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Defaults {
    Fill,
    Leave,
}

pub(super) struct Converter<'a> {
    root: &'a Json,
    /// Judges the branches of a choice. Without it, none is taken.
    compiled: Option<&'a Schema>,
    defaults: Defaults,
    depth: usize,
    detours: usize,
}

/// A subschema, and the JSON pointer to it.
struct Part<'a> {
    json: &'a Json,
    pointer: String,
}

impl<'a> Part<'a> {
    fn get(&self, name: &str) -> Option<Part<'a>> {
        let json = self.json.get(name)?;
        Some(Part { json, pointer: format!("{}/{}", self.pointer, name.replace('~', "~0").replace('/', "~1")) })
    }

    fn list(&self, name: &str) -> Vec<Part<'a>> {
        let items = self.json.get(name).and_then(Json::as_array).into_iter().flatten();
        items
            .enumerate()
            .map(|(index, json)| Part { json, pointer: format!("{}/{name}/{index}", self.pointer) })
            .collect()
    }
}

impl<'a> Converter<'a> {
    pub(super) fn new(root: &'a Json, compiled: Option<&'a Schema>, defaults: Defaults) -> Converter<'a> {
        Converter { root, compiled, defaults, depth: 0, detours: 0 }
    }

    pub(super) fn run(mut self, value: &Value) -> Value {
        self.convert(value, &Part { json: self.root, pointer: "#".to_owned() })
    }

    fn convert(&mut self, value: &Value, part: &Part<'a>) -> Value {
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
        converted.secret_if(value.is_secret())
    }

    /// Follows `$ref`, `allOf`, `anyOf` and `oneOf`.
    fn combine(&mut self, mut value: Value, part: &Part<'a>) -> Value {
        let target = part.json.get("$ref").and_then(Json::as_str).and_then(|pointer| {
            Some(Part { json: self.root.pointer(pointer.strip_prefix('#')?)?, pointer: pointer.to_owned() })
        });
        for other in target.into_iter().chain(part.list("allOf")) {
            value = self.detour(&value, &other);
        }
        let Some(compiled) = self.compiled else { return value };
        for keyword in ["anyOf", "oneOf"] {
            // A branch that takes the value as it is comes before one that would change it.
            let mut branches = part.list(keyword);
            branches.sort_by_cached_key(|branch| !compiled.part_accepts(&branch.pointer, &value));
            let chosen = branches.iter().find_map(|branch| {
                Some(self.detour(&value, branch)).filter(|value| compiled.part_accepts(&branch.pointer, value))
            });
            value = chosen.unwrap_or(value);
        }
        value
    }

    fn detour(&mut self, value: &Value, part: &Part<'a>) -> Value {
        self.detours += 1;
        if self.detours > MAX_DETOURS { value.clone() } else { self.convert(value, part) }
    }

    fn list(&mut self, items: &[Value], part: &Part<'a>) -> Value {
        let (prefix, rest) = (part.list("prefixItems"), part.get("items"));
        let convert = |(index, item): (usize, &Value)| match prefix.get(index).or(rest.as_ref()) {
            Some(part) => self.convert(item, part),
            None => item.clone(),
        };
        items.iter().enumerate().map(convert).collect()
    }

    fn map(&mut self, map: &Map, part: &Part<'a>) -> Map {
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
                    converted.insert(name.clone(), self.detour(&default.clone().into(), &own));
                }
            }
        }
        converted
    }
}

fn patterns<'a>(part: &Part<'a>) -> Vec<(regex::Regex, Part<'a>)> {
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

pub(super) fn names_null(schema: &Json) -> bool {
    types(schema).any(|name| name == "null")
        || listed(schema, "enum").any(Json::is_null)
        || listed(schema, "anyOf").chain(listed(schema, "oneOf")).any(names_null)
}

fn refuses_null(schema: &Json) -> bool {
    ["type", "enum", "anyOf", "oneOf"].iter().any(|keyword| schema.get(keyword).is_some()) && !names_null(schema)
}

fn scalar(value: &Value, schema: &Json) -> Value {
    let Some(text) = value.as_text() else { return value.clone() };
    let wants = |wanted| types(schema).any(|name| name == wanted);
    // A word that the schema takes as text is text for every tool.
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
