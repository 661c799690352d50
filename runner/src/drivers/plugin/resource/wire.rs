//! Between plain values, as modules see them, and the host's wire values.

use wirebay_library::{Block, Field, Map, Segment, Shape, Type, Value};

use super::form::{Form, Item, absent, travels_as_dynamic};
use crate::model::matching::member;

/// Leaves out what the form does not have, and all secrecy.
pub(super) fn to_wire(form: Form<'_>, plain: &Value) -> Value {
    match (form, plain.exposed()) {
        (_, bare @ (Value::Null | Value::Unknown)) => bare.clone(),
        (Form::Dynamic, value) => dynamic(&value.revealed()),
        (Form::List(item), Value::List(items)) => items.iter().map(|it| to_wire(item.form(), it)).collect(),
        (Form::Set(item), Value::List(items)) => {
            let mut distinct = Vec::new();
            for wire in items.iter().map(|it| to_wire(item.form(), it)) {
                if wire.has_unknown() || !distinct.contains(&wire) {
                    distinct.push(wire);
                }
            }
            distinct.into()
        }
        (Form::Map(item), Value::Map(map)) => {
            map.iter().map(|(key, it)| (key.clone(), to_wire(item.form(), it))).collect()
        }
        (Form::Tuple(types), Value::List(items)) => {
            types.iter().zip(items.iter()).map(|(typed, it)| to_wire(Form::of_type(typed), it)).collect()
        }
        (Form::Object(fields), Value::Map(_)) => fields
            .iter()
            .map(|(name, typed)| (name.clone(), to_wire(Form::of_type(typed), member(plain, name))))
            .collect(),
        (Form::Block(block), Value::Map(_)) => {
            block.fields.iter().map(|(name, field)| (name.clone(), field_to_wire(field, member(plain, name)))).collect()
        }
        (_, value) => value.revealed(),
    }
}

fn field_to_wire(field: &Field, plain: &Value) -> Value {
    let (form, plain) = (Form::of(field), if plain.is_null() { &absent(field) } else { plain });
    let wire = to_wire(form, plain);
    if travels_as_dynamic(field) { to_wire(Form::Dynamic, &to_plain(form, &wire)) } else { wire }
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
pub(super) fn to_plain(form: Form<'_>, wire: &Value) -> Value {
    match (form, wire) {
        (Form::Dynamic, Value::Map(_)) => match Type::from_json(&member(wire, "type").shown()) {
            Some(typed) => to_plain(Form::of_type(&typed), member(wire, "value")),
            None => wire.clone(),
        },
        (Form::List(item), Value::List(items)) => items.iter().map(|it| to_plain(item.form(), it)).collect(),
        (Form::Set(item), Value::List(items)) => {
            let mut items: Vec<_> = items.iter().map(|it| to_plain(item.form(), it)).collect();
            items.sort_by_cached_key(|it| it.as_str().map_or_else(|| it.to_string(), str::to_owned));
            items.into()
        }
        (Form::Map(item), Value::Map(map)) => {
            let mut map: Map = map.iter().map(|(key, it)| (key.clone(), to_plain(item.form(), it))).collect();
            map.sort_unstable_keys();
            map.into()
        }
        (Form::Tuple(types), Value::List(items)) => {
            types.iter().zip(items.iter()).map(|(typed, it)| to_plain(Form::of_type(typed), it)).collect()
        }
        (Form::Object(fields), Value::Map(_)) => fields
            .iter()
            .map(|(name, typed)| (name.clone(), to_plain(Form::of_type(typed), member(wire, name))))
            .collect(),
        (Form::Block(block), Value::Map(_)) => {
            block.fields.iter().map(|(name, field)| (name.clone(), field_to_plain(field, member(wire, name)))).collect()
        }
        _ => wire.clone(),
    }
}

fn field_to_plain(field: &Field, wire: &Value) -> Value {
    let is_wrapped = matches!(field.shape, Shape::Nested { .. })
        && member(wire, "type").as_list().is_some()
        && travels_as_dynamic(field);
    match wire {
        // The legacy SDK leaves blocks null.
        Value::Null => to_plain(Form::of(field), &absent(field)),
        _ if is_wrapped => to_plain(Form::Dynamic, wire),
        _ => to_plain(Form::of(field), wire),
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
    match (Form::of(field), config) {
        (_, Value::Null) if field.computed && !(field.optional && was_configured(Form::of(field), prior)) => {
            prior.clone()
        }
        _ if travels_as_dynamic(field) => config.clone(),
        (Form::Block(block), _) => proposed(block, prior, config),
        (Form::List(Item::Block(block)), Value::List(items)) => {
            let prior = |index| prior.as_list().and_then(|items| items.get(index)).unwrap_or(&Value::Null);
            items.iter().enumerate().map(|(index, it)| proposed(block, prior(index), it)).collect()
        }
        (Form::Map(Item::Block(block)), Value::Map(map)) => {
            map.iter().map(|(key, it)| (key.clone(), proposed(block, member(prior, key), it))).collect()
        }
        (Form::Set(Item::Block(block)), Value::List(items)) => {
            let mut unused: Vec<_> = prior.children().collect();
            let plain = |wire: &Value| to_plain(Form::Block(block), wire);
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
fn was_configured(form: Form<'_>, prior: &Value) -> bool {
    match form {
        Form::Block(block) => block.fields.iter().any(|(name, field)| {
            let value = member(prior, name);
            !value.is_null() && (!field.computed || was_configured(Form::of(field), value))
        }),
        Form::List(item) | Form::Set(item) | Form::Map(item) => {
            prior.children().any(|it| was_configured(item.form(), it))
        }
        _ => false,
    }
}

fn is_dynamic(field: &Field) -> bool {
    matches!(Form::of(field), Form::Dynamic)
}

/// Makes secret what the schema calls sensitive, and whatever stands where one of `given` has a secret.
pub(super) fn with_secrecy(form: Form<'_>, plain: &Value, given: &[&Value]) -> Value {
    if plain.is_null() || given.iter().any(|it| it.is_secret()) {
        return plain.clone().secret_if(!plain.is_null());
    }
    let below = |segment: Segment, value: &Value, given: Vec<&Value>| {
        let given: Vec<_> = given.into_iter().filter(|it| it.has_secret()).collect();
        with_secrecy(form.at(&segment).unwrap_or(Form::Dynamic), value, &given)
    };
    match plain {
        Value::Map(map) => {
            let entry = |(name, value): (&String, &Value)| {
                let sensitive =
                    matches!(form, Form::Block(block) if block.fields.get(name).is_some_and(Field::is_secret));
                // A dynamic result may echo a dynamic setting, as a Kubernetes object does its manifest.
                let sources = match form {
                    Form::Block(block) if block.fields.get(name).is_some_and(|it| it.computed && is_dynamic(it)) => {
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
