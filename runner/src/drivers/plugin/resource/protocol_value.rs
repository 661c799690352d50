//! Converts between plain values, as modules see them, and the protocol values that the host sends.

use wirebay_library::{Block, Field, Map, Segment, Shape, Type, Value};

use super::value_type::{ElementType, ValueType, absent, travels_as_dynamic};
use crate::model::matching::member;

/// Leaves out what the type does not have, and all secrecy.
pub(super) fn to_protocol(value_type: ValueType<'_>, plain: &Value) -> Value {
    match (value_type, plain.exposed()) {
        (_, bare @ (Value::Null | Value::Unknown)) => bare.clone(),
        (ValueType::Dynamic, value) => dynamic(&value.revealed()),
        (ValueType::List(item), Value::List(items)) => {
            items.iter().map(|it| to_protocol(item.value_type(), it)).collect()
        }
        (ValueType::Set(item), Value::List(items)) => {
            let mut distinct = Vec::new();
            for encoded in items.iter().map(|it| to_protocol(item.value_type(), it)) {
                if encoded.has_unknown() || !distinct.contains(&encoded) {
                    distinct.push(encoded);
                }
            }
            distinct.into()
        }
        (ValueType::Map(item), Value::Map(map)) => {
            map.iter().map(|(key, it)| (key.clone(), to_protocol(item.value_type(), it))).collect()
        }
        (ValueType::Tuple(types), Value::List(items)) => {
            types.iter().zip(items.iter()).map(|(typed, it)| to_protocol(ValueType::of_type(typed), it)).collect()
        }
        (ValueType::Object(fields), Value::Map(_)) => fields
            .iter()
            .map(|(name, typed)| (name.clone(), to_protocol(ValueType::of_type(typed), member(plain, name))))
            .collect(),
        (ValueType::Block(block), Value::Map(_)) => block
            .fields
            .iter()
            .map(|(name, field)| (name.clone(), field_to_protocol(field, member(plain, name))))
            .collect(),
        (_, value) => value.revealed(),
    }
}

fn field_to_protocol(field: &Field, plain: &Value) -> Value {
    let (value_type, plain) = (ValueType::of(field), if plain.is_null() { &absent(field) } else { plain });
    let encoded = to_protocol(value_type, plain);
    if travels_as_dynamic(field) { to_protocol(ValueType::Dynamic, &to_plain(value_type, &encoded)) } else { encoded }
}

/// Types a value as HCL types a literal.
fn dynamic(value: &Value) -> Value {
    fn type_of(value: &Value) -> Type {
        match value {
            Value::Bool(_) => Type::Bool,
            Value::Number(_) => Type::Number,
            Value::String(_) => Type::String,
            Value::List(items) => Type::Tuple(items.iter().map(type_of).collect()),
            Value::Map(map) => Type::Object(map.iter().map(|(name, it)| (name.clone(), type_of(it))).collect()),
            _ => Type::Dynamic,
        }
    }
    Map::from_iter([("type".to_owned(), type_of(value).to_json().into()), ("value".to_owned(), value.clone())]).into()
}

/// Sets come sorted, so that equal values compare equal.
pub(super) fn to_plain(value_type: ValueType<'_>, encoded: &Value) -> Value {
    match (value_type, encoded) {
        (ValueType::Dynamic, Value::Map(_)) => match Type::from_json(&member(encoded, "type").shown()) {
            Some(typed) => to_plain(ValueType::of_type(&typed), member(encoded, "value")),
            None => encoded.clone(),
        },
        (ValueType::List(item), Value::List(items)) => items.iter().map(|it| to_plain(item.value_type(), it)).collect(),
        (ValueType::Set(item), Value::List(items)) => {
            let mut items: Vec<_> = items.iter().map(|it| to_plain(item.value_type(), it)).collect();
            items.sort_by_cached_key(|it| it.as_str().map_or_else(|| it.to_string(), str::to_owned));
            items.into()
        }
        (ValueType::Map(item), Value::Map(map)) => {
            let mut map: Map = map.iter().map(|(key, it)| (key.clone(), to_plain(item.value_type(), it))).collect();
            map.sort_unstable_keys();
            map.into()
        }
        (ValueType::Tuple(types), Value::List(items)) => {
            types.iter().zip(items.iter()).map(|(typed, it)| to_plain(ValueType::of_type(typed), it)).collect()
        }
        (ValueType::Object(fields), Value::Map(_)) => fields
            .iter()
            .map(|(name, typed)| (name.clone(), to_plain(ValueType::of_type(typed), member(encoded, name))))
            .collect(),
        (ValueType::Block(block), Value::Map(_)) => block
            .fields
            .iter()
            .map(|(name, field)| (name.clone(), field_to_plain(field, member(encoded, name))))
            .collect(),
        _ => encoded.clone(),
    }
}

fn field_to_plain(field: &Field, encoded: &Value) -> Value {
    let is_wrapped = matches!(field.shape, Shape::Nested { .. })
        && member(encoded, "type").as_list().is_some()
        && travels_as_dynamic(field);
    match encoded {
        // The legacy SDK leaves blocks null.
        Value::Null => to_plain(ValueType::of(field), &absent(field)),
        _ if is_wrapped => to_plain(ValueType::Dynamic, encoded),
        _ => to_plain(ValueType::of(field), encoded),
    }
}

/// The state that a configuration asks for: itself, with the prior value wherever it leaves a computed attribute null.
/// Write-only values stay in it, since a plugin may tell from them that it needs a new object.
pub(super) fn proposed(block: &Block, prior: &Value, config: &Value) -> Value {
    if config.as_map().is_none() {
        return config.clone();
    }
    let field = |(name, field): (&String, &Field)| {
        (name.clone(), proposed_field(field, member(prior, name), member(config, name)))
    };
    block.fields.iter().map(field).collect()
}

fn proposed_field(field: &Field, prior: &Value, config: &Value) -> Value {
    match (ValueType::of(field), config) {
        (_, Value::Null) if field.computed && !(field.optional && was_configured(ValueType::of(field), prior)) => {
            prior.clone()
        }
        _ if travels_as_dynamic(field) => config.clone(),
        (ValueType::Block(block), _) => proposed(block, prior, config),
        (ValueType::List(ElementType::Block(block)), Value::List(items)) => {
            let prior = |index| prior.as_list().and_then(|items| items.get(index)).unwrap_or(&Value::Null);
            items.iter().enumerate().map(|(index, it)| proposed(block, prior(index), it)).collect()
        }
        (ValueType::Map(ElementType::Block(block)), Value::Map(map)) => {
            map.iter().map(|(key, it)| (key.clone(), proposed(block, member(prior, key), it))).collect()
        }
        (ValueType::Set(ElementType::Block(block)), Value::List(items)) => {
            let mut unused: Vec<_> = prior.children().collect();
            let plain = |encoded: &Value| to_plain(ValueType::Block(block), encoded);
            let matched = |config: &Value| {
                let gave = unused.iter().position(|old| plain(&proposed(block, old, config)) == plain(old));
                proposed(block, gave.map_or(&Value::Null, |at| unused.remove(at)), config)
            };
            items.iter().map(matched).collect()
        }
        _ => config.clone(),
    }
}

/// Whether nested attributes hold a value that only a configuration can have given.
fn was_configured(value_type: ValueType<'_>, prior: &Value) -> bool {
    match value_type {
        ValueType::Block(block) => block.fields.iter().any(|(name, field)| {
            let value = member(prior, name);
            !value.is_null() && (!field.computed || was_configured(ValueType::of(field), value))
        }),
        ValueType::List(item) | ValueType::Set(item) | ValueType::Map(item) => {
            prior.children().any(|it| was_configured(item.value_type(), it))
        }
        _ => false,
    }
}

fn is_dynamic(field: &Field) -> bool {
    matches!(ValueType::of(field), ValueType::Dynamic)
}

/// Makes secret what the schema calls sensitive, and whatever stands where one of `given` has a secret.
pub(super) fn with_secrecy(value_type: ValueType<'_>, plain: &Value, given: &[&Value]) -> Value {
    if plain.is_null() || given.iter().any(|it| it.is_secret()) {
        return plain.clone().secret_if(!plain.is_null());
    }
    let below = |segment: Segment, value: &Value, given: Vec<&Value>| {
        let given: Vec<_> = given.into_iter().filter(|it| it.has_secret()).collect();
        with_secrecy(value_type.at(&segment).unwrap_or(ValueType::Dynamic), value, &given)
    };
    match plain {
        Value::Map(map) => {
            let entry = |(name, value): (&String, &Value)| {
                let sensitive = matches!(value_type, ValueType::Block(block) if block.fields.get(name).is_some_and(Field::is_secret));
                // A dynamic result may echo a dynamic setting, as a Kubernetes object does its manifest.
                let sources = match value_type {
                    ValueType::Block(block)
                        if block.fields.get(name).is_some_and(|it| it.computed && is_dynamic(it)) =>
                    {
                        block.fields.iter().filter(|(_, field)| is_dynamic(field)).map(|(name, _)| name).collect()
                    }
                    _ => vec![name],
                };
                let given = given.iter().flat_map(|it| sources.iter().map(|name| member(it, name))).collect();
                let value = below(Segment::Field(name.clone()), value, given);
                (name.clone(), value.clone().secret_if(sensitive && !value.is_null()))
            };
            map.iter().map(entry).collect()
        }
        Value::List(items) => {
            // A plugin may reorder items, so any of them may be the one that was given.
            let given: Vec<_> = given.iter().flat_map(|it| it.children()).collect();
            items.iter().enumerate().map(|(index, it)| below(Segment::Index(index), it, given.clone())).collect()
        }
        _ => plain.clone(),
    }
}
