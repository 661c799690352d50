//! The one value type that args, wires, expressions, providers and state all share.

mod bare_booleans;
mod change;
mod masked;
mod path;
mod secret;
mod serialize;

use std::{borrow::Cow, fmt, sync::Arc};

pub(crate) use bare_booleans::Booleans;
pub use change::Change;
use indexmap::IndexMap;
pub use masked::MaskedText;
pub use path::{PathError, Segment, ValuePath};
pub use secret::Secret;
pub(crate) use secret::TextBuilder;
/// An exact number. It keeps its spelling, so `1.10` can still become the text "1.10".
pub use serde_json::Number;
pub use serialize::{Seal, sealed};

/// Keeps the order written; equality ignores it.
pub type Map = IndexMap<String, Value, foldhash::fast::RandomState>;

/// JSON's values, plus secrets and values that are not known yet. Cloning one is cheap.
///
/// A secret never prints: `Debug`, `Display` and `Serialize` all give `{"$secret": true}`. The accessors look through
/// secrecy, so whoever derives a value from another keeps it with [`Value::secret_if`].
#[derive(Clone, Default, PartialEq, Eq)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Number(Number),
    String(Arc<str>),
    List(Arc<Vec<Value>>),
    Map(Arc<Map>),
    Secret(Arc<Secret>),
    /// Known only once something has been applied.
    Unknown,
}

impl Value {
    /// How deep lists and maps may nest.
    pub const MAX_DEPTH: usize = 64;

    pub fn secret(value: impl Into<Value>) -> Value {
        value.into().secret_if(true)
    }

    /// With `secret`, all of it is secret from then on, also the plain parts of a text that had secrets in it.
    pub fn secret_if(self, secret: bool) -> Value {
        match &self {
            _ if !secret => self,
            Value::Secret(inner) if inner.hidden().is_empty() => self,
            _ => Value::Secret(Arc::new(Secret::whole(self.exposed().clone()))),
        }
    }

    /// `derived`, as secret as this value. A text that comes out the same keeps the note of its plain parts.
    pub fn mark_derived(&self, derived: Value) -> Value {
        match self {
            Value::Secret(inner) if !inner.hidden().is_empty() && derived == ***inner => self.clone(),
            _ => derived.secret_if(self.is_secret()),
        }
    }

    pub fn is_secret(&self) -> bool {
        matches!(self, Value::Secret(_))
    }

    pub fn is_null(&self) -> bool {
        matches!(self.exposed(), Value::Null)
    }

    pub fn is_unknown(&self) -> bool {
        matches!(self.exposed(), Value::Unknown)
    }

    /// Whether it is a secret or holds one.
    pub fn has_secret(&self) -> bool {
        self.is_secret() || self.children().any(Value::has_secret)
    }

    /// Whether it is unknown or holds an unknown.
    pub fn has_unknown(&self) -> bool {
        self.is_unknown() || self.children().any(Value::has_unknown)
    }

    /// How many levels of lists and maps it has.
    pub fn depth(&self) -> usize {
        match self.exposed() {
            Value::List(_) | Value::Map(_) => 1 + self.children().map(Value::depth).max().unwrap_or(0),
            _ => 0,
        }
    }

    /// The items of a list or the values of a map, secret or not.
    pub fn children(&self) -> impl Iterator<Item = &Value> {
        self.as_list().into_iter().flatten().chain(self.as_map().into_iter().flat_map(Map::values))
    }

    /// The value without its outer `Secret` wrapper. Secrets inside it stay wrapped.
    pub fn exposed(&self) -> &Value {
        match self {
            Value::Secret(inner) => inner.exposed(),
            value => value,
        }
    }

    /// A copy with no secrecy anywhere in it.
    pub fn revealed(&self) -> Value {
        self.exposed().with_children(Value::revealed)
    }

    /// This value, with each secret replaced by the known secret at the same place in `other`.
    pub fn with_secrets_of(&self, other: &Value) -> Value {
        match (self, other) {
            (Value::Secret(_), Value::Secret(_)) if !other.has_unknown() => other.clone(),
            (Value::List(items), Value::List(others)) if items.len() == others.len() => {
                items.iter().zip(others.iter()).map(|(item, other)| item.with_secrets_of(other)).collect()
            }
            (Value::Map(map), Value::Map(others)) => map
                .iter()
                .map(|(name, value)| (name.clone(), value.with_secrets_of(others.get(name).unwrap_or(value))))
                .collect(),
            _ => self.clone(),
        }
    }

    /// Whether the text of `secret` is all of one of its strings, or stands in one exactly once.
    pub fn carries(&self, secret: &Value) -> bool {
        /// A shorter secret could stand inside another text by chance.
        const SHORTEST_INSIDE: usize = 4;
        let stands =
            |(text, it): (&str, &str)| text == it || (it.len() >= SHORTEST_INSIDE && text.matches(it).count() == 1);
        self.as_str().zip(secret.as_str()).is_some_and(stands) || self.children().any(|child| child.carries(secret))
    }

    /// This value, with each old secret that its secret parts [carry](Value::carries) swapped for the new one.
    pub fn with_swapped_secrets(&self, swaps: &[(Value, Value)]) -> Value {
        let swap = |text: &str| {
            let (whole, mut seen) = (Value::from(text), std::collections::HashSet::new());
            let carried = swaps
                .iter()
                .filter(|(old, _)| whole.carries(old))
                .filter_map(|(old, new)| old.as_str().zip(new.as_str()));
            carried
                .filter(|(old, _)| seen.insert(*old))
                .fold(text.to_owned(), |text, (old, new)| text.replace(old, new))
        };
        match self {
            _ if swaps.is_empty() => self.clone(),
            Value::Secret(_) => self.with_text(&swap),
            _ => self.with_children(|child| child.with_swapped_secrets(swaps)),
        }
    }

    /// This value with each of its strings changed. Secrecy is kept.
    pub fn with_text(&self, change: &impl Fn(&str) -> String) -> Value {
        match self {
            Value::String(text) => change(text).into(),
            Value::Secret(inner) => self.mark_derived(inner.with_text(change)),
            _ => self.with_children(|child| child.with_text(change)),
        }
    }

    /// A recorded value as it is shown. A secret that was read without its key is hidden, and not one that is yet to be known.
    pub fn with_locked_secrets_hidden(&self) -> Value {
        match self {
            Value::Secret(inner) if inner.is_unknown() => Value::secret(Value::Null),
            _ => self.with_children(Value::with_locked_secrets_hidden),
        }
    }

    fn with_children(&self, change: impl Fn(&Value) -> Value) -> Value {
        match self {
            Value::List(items) => items.iter().map(change).collect(),
            Value::Map(map) => map.iter().map(|(name, value)| (name.clone(), change(value))).collect(),
            other => other.clone(),
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Value::String(text) = self.exposed() { Some(text) } else { None }
    }

    /// A string, or the spelling of a number or a boolean.
    pub fn as_text(&self) -> Option<Cow<'_, str>> {
        match self.exposed() {
            Value::String(text) => Some(Cow::Borrowed(text)),
            Value::Number(number) => Some(Cow::Borrowed(number.as_str())),
            Value::Bool(flag) => Some(Cow::Owned(flag.to_string())),
            _ => None,
        }
    }

    pub fn as_bool(&self) -> Option<bool> {
        if let Value::Bool(flag) = self.exposed() { Some(*flag) } else { None }
    }

    pub fn as_i64(&self) -> Option<i64> {
        if let Value::Number(number) = self.exposed() { number.as_i64() } else { None }
    }

    pub fn as_list(&self) -> Option<&[Value]> {
        if let Value::List(items) = self.exposed() { Some(items) } else { None }
    }

    pub fn as_map(&self) -> Option<&Map> {
        if let Value::Map(map) = self.exposed() { Some(map) } else { None }
    }

    /// What it is, for a message: "a list".
    pub fn kind(&self) -> &'static str {
        match self {
            Value::Null => "null",
            Value::Bool(_) => "a boolean",
            Value::Number(_) => "a number",
            Value::String(_) => "a string",
            Value::List(_) => "a list",
            Value::Map(_) => "a map",
            Value::Secret(inner) => inner.kind(),
            Value::Unknown => "not known yet",
        }
    }

    /// JSON as it may be shown: secrets and unknowns appear as their markers.
    pub fn shown(&self) -> serde_json::Value {
        match self {
            Value::Null => serde_json::Value::Null,
            Value::Bool(flag) => (*flag).into(),
            Value::Number(number) => number.clone().into(),
            Value::String(text) => (**text).into(),
            Value::List(items) => items.iter().map(Value::shown).collect(),
            Value::Map(map) => map.iter().map(|(name, value)| (name.as_str(), value.shown())).collect(),
            value if value.is_unknown() => serde_json::json!({ serialize::UNKNOWN: true }),
            _ => serde_json::json!({ serialize::SECRET: true }),
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.shown().fmt(f)
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

macro_rules! value_from {
    ($($source:ty => $variant:ident),*) => {$(
        impl From<$source> for Value {
            fn from(source: $source) -> Value {
                Value::$variant(source.into())
            }
        }
    )*};
}

value_from!(bool => Bool, i64 => Number, Number => Number, &str => String, String => String, Vec<Value> => List, Map => Map);

impl FromIterator<Value> for Value {
    fn from_iter<I: IntoIterator<Item = Value>>(items: I) -> Value {
        Vec::from_iter(items).into()
    }
}

impl FromIterator<(String, Value)> for Value {
    fn from_iter<I: IntoIterator<Item = (String, Value)>>(entries: I) -> Value {
        Map::from_iter(entries).into()
    }
}

/// Plain data: a map that looks like a marker stays a map.
impl From<serde_json::Value> for Value {
    fn from(json: serde_json::Value) -> Value {
        match json {
            serde_json::Value::Null => Value::Null,
            serde_json::Value::Bool(flag) => flag.into(),
            serde_json::Value::Number(number) => number.into(),
            serde_json::Value::String(text) => text.into(),
            serde_json::Value::Array(items) => items.into_iter().map(Value::from).collect(),
            serde_json::Value::Object(map) => map.into_iter().map(|(name, value)| (name, value.into())).collect(),
        }
    }
}

impl utoipa::PartialSchema for Value {
    fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
        utoipa::openapi::ObjectBuilder::new()
            .schema_type(utoipa::openapi::schema::SchemaType::AnyValue)
            .description(Some(r#"Any JSON value. A secret is {"$secret": true} and an unknown is {"$unknown": true}."#))
            .into()
    }
}

impl utoipa::ToSchema for Value {}
