//! Configurations and states, as they travel in msgpack.

use std::{
    collections::BTreeMap,
    hash::{DefaultHasher, Hash, Hasher},
};

use rmpv::Value;

use crate::{messages::Packed, schema, store::Object};

/// An attribute that is absent is null.
#[derive(Clone, Default)]
pub(crate) struct Values(BTreeMap<String, Value>);

pub(crate) fn unknown() -> Value {
    Value::Ext(0, vec![0])
}

/// A null state, which stands for no object, is `None`.
pub(crate) fn unpack(packed: Option<Packed>) -> Option<Values> {
    let Value::Map(entries) = rmpv::decode::read_value(&mut &packed?.msgpack[..]).ok()? else { return None };
    let named = |(name, value): (Value, Value)| Some((name.as_str()?.to_owned(), value));
    Some(Values(entries.into_iter().filter_map(named).collect()))
}

/// Packs a resource's state, in which write-only attributes are always null.
pub(crate) fn pack(state: Option<Values>) -> Option<Packed> {
    let value = state.map_or(Value::Nil, |state| {
        let entries = schema::attributes().into_iter().map(|attribute| {
            let value = if attribute.write_only { Value::Nil } else { state.get(&attribute.name).clone() };
            (attribute.name.into(), value)
        });
        Value::Map(entries.collect())
    });
    let mut msgpack = Vec::new();
    rmpv::encode::write_value(&mut msgpack, &value).expect("a vector takes every write");
    Some(Packed { msgpack })
}

/// The private state: digests of `password_wo` and `key_wo`, by which a plan tells that one was rotated.
pub(crate) fn digests(password: Option<&str>, key: Option<&str>) -> [[u8; 8]; 2] {
    [password, key].map(|value| {
        let mut hasher = DefaultHasher::new();
        value.hash(&mut hasher);
        hasher.finish().to_be_bytes()
    })
}

pub(crate) fn private(object: &Object) -> Vec<u8> {
    digests(object.password.as_deref(), object.key.as_deref()).concat()
}

impl Values {
    pub(crate) fn from_json(json: &[u8]) -> Values {
        let stored: BTreeMap<String, serde_json::Value> = serde_json::from_slice(json).expect("a state is an object");
        let convert = |value| match value {
            serde_json::Value::String(text) => text.into(),
            serde_json::Value::Bool(flag) => flag.into(),
            _ => Value::Nil,
        };
        Values(stored.into_iter().map(|(name, value)| (name, convert(value))).collect())
    }

    pub(crate) fn of(object: &Object) -> Values {
        let text = |value: &Option<String>| value.as_deref().map_or(Value::Nil, Value::from);
        Values::default()
            .with("id", object.id.as_str())
            .with("revision", object.revision.to_string())
            .with("name", object.name.as_str())
            .with("parent", text(&object.parent))
            .with("edition", text(&object.edition))
            .with("value", text(&object.value))
            .with("link", text(&object.link))
            .with("must_be_empty", object.must_be_empty.map_or(Value::Nil, Value::from))
    }

    pub(crate) fn get(&self, name: &str) -> &Value {
        self.0.get(name).unwrap_or(&Value::Nil)
    }

    pub(crate) fn text(&self, name: &str) -> Option<String> {
        self.get(name).as_str().map(str::to_owned)
    }

    pub(crate) fn with(mut self, name: &str, value: impl Into<Value>) -> Values {
        self.0.insert(name.to_owned(), value.into());
        self
    }

    pub(crate) fn has_unknown(&self) -> bool {
        self.0.values().any(Value::is_ext)
    }
}
