//! A plugin's schema: its configuration, its resource types and its data sources.

use std::{
    collections::BTreeMap,
    ops::Not,
    sync::{Arc, OnceLock},
};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PluginSchema {
    pub provider: Block,
    pub resources: Types,
    pub data_sources: Types,
    /// The protocol's `get_provider_schema_optional`: a process of the plugin works without being asked for its schema
    /// first.
    pub is_optional: bool,
    /// The protocol's `plan_destroy`: the plugin expects a plan before it applies a delete.
    pub plans_destroy: bool,
}

/// Schemas by type name. Each is parsed when it is first wanted, since a plugin may have thousands.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Types(BTreeMap<String, LazySchema>);

#[derive(Debug, Serialize, Deserialize)]
#[serde(transparent)]
struct LazySchema {
    json: Box<RawValue>,
    #[serde(skip)]
    parsed: OnceLock<Option<Arc<TypeSchema>>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TypeSchema {
    pub version: u64,
    pub block: Block,
    /// The version and the attributes of the identity that the plugin keeps beside each state.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub identity: Option<(u64, Block)>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Block {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub description: String,
    #[serde(skip_serializing_if = "Not::not")]
    pub deprecated: bool,
    /// Attributes and nested blocks alike.
    pub fields: BTreeMap<String, Field>,
}

/// A nested block is `required` if it has a least number of items, and else `optional`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Field {
    pub shape: Shape,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub description: String,
    #[serde(skip_serializing_if = "Not::not")]
    pub required: bool,
    #[serde(skip_serializing_if = "Not::not")]
    pub optional: bool,
    #[serde(skip_serializing_if = "Not::not")]
    pub computed: bool,
    #[serde(skip_serializing_if = "Not::not")]
    pub sensitive: bool,
    #[serde(skip_serializing_if = "Not::not")]
    pub write_only: bool,
    #[serde(skip_serializing_if = "Not::not")]
    pub deprecated: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Shape {
    Typed(Type),
    Nested {
        nesting: Nesting,
        block: Block,
        /// A block, and not an attribute with attributes of its own. An absent list, set or map of blocks is empty, not null.
        is_block: bool,
        /// The most items. 0 for no limit.
        most: u64,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Nesting {
    Single,
    /// Single, and never null.
    Group,
    List,
    Set,
    Map,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Type {
    String,
    Number,
    Bool,
    /// Each value brings its own type.
    Dynamic,
    List(Box<Type>),
    Set(Box<Type>),
    Map(Box<Type>),
    Tuple(Vec<Type>),
    Object(BTreeMap<String, Type>),
}

impl Default for Shape {
    fn default() -> Shape {
        Shape::Typed(Type::String)
    }
}

impl Field {
    pub fn is_configurable(&self) -> bool {
        self.required || self.optional
    }

    pub fn is_secret(&self) -> bool {
        self.sensitive || self.write_only
    }
}

impl Types {
    pub fn get(&self, name: &str) -> Option<&Arc<TypeSchema>> {
        let packed = self.0.get(name)?;
        packed.parsed.get_or_init(|| serde_json::from_str(packed.json.get()).ok()).as_ref()
    }

    /// The type names, sorted.
    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }
}

impl FromIterator<(String, TypeSchema)> for Types {
    fn from_iter<I: IntoIterator<Item = (String, TypeSchema)>>(types: I) -> Types {
        let pack = |(name, schema): (String, TypeSchema)| {
            let json = serde_json::value::to_raw_value(&schema).expect("a schema has only text for keys");
            (name, LazySchema { json, parsed: OnceLock::new() })
        };
        Types(types.into_iter().map(pack).collect())
    }
}

impl Type {
    /// Reads the plugin protocol's spelling, such as `["list", "string"]`.
    pub fn from_json(json: &serde_json::Value) -> Option<Type> {
        if let Some(name) = json.as_str() {
            let plain =
                [("string", Type::String), ("number", Type::Number), ("bool", Type::Bool), ("dynamic", Type::Dynamic)];
            return plain.into_iter().find(|(spelling, _)| *spelling == name).map(|(_, plain)| plain);
        }
        let inner = json.get(1)?;
        Some(match json.get(0)?.as_str()? {
            "list" => Type::List(Type::from_json(inner)?.into()),
            "set" => Type::Set(Type::from_json(inner)?.into()),
            "map" => Type::Map(Type::from_json(inner)?.into()),
            "tuple" => Type::Tuple(inner.as_array()?.iter().map(Type::from_json).collect::<Option<_>>()?),
            "object" => {
                let fields = inner.as_object()?.iter().map(|(name, it)| Some((name.clone(), Type::from_json(it)?)));
                Type::Object(fields.collect::<Option<_>>()?)
            }
            _ => return None,
        })
    }

    pub fn to_json(&self) -> serde_json::Value {
        use serde_json::json;
        match self {
            Type::String => json!("string"),
            Type::Number => json!("number"),
            Type::Bool => json!("bool"),
            Type::Dynamic => json!("dynamic"),
            Type::List(item) => json!(["list", item.to_json()]),
            Type::Set(item) => json!(["set", item.to_json()]),
            Type::Map(item) => json!(["map", item.to_json()]),
            Type::Tuple(items) => json!(["tuple", items.iter().map(Type::to_json).collect::<Vec<_>>()]),
            Type::Object(fields) => {
                json!(["object", fields.iter().map(|(name, it)| (name, it.to_json())).collect::<BTreeMap<_, _>>()])
            }
        }
    }

    pub fn has_dynamic(&self) -> bool {
        match self {
            Type::String | Type::Number | Type::Bool => false,
            Type::Dynamic => true,
            Type::List(item) | Type::Set(item) | Type::Map(item) => item.has_dynamic(),
            Type::Tuple(items) => items.iter().any(Type::has_dynamic),
            Type::Object(fields) => fields.values().any(Type::has_dynamic),
        }
    }
}

impl Block {
    /// The type of its values.
    pub fn implied(&self) -> Type {
        Type::Object(self.fields.iter().map(|(name, field)| (name.clone(), field.shape.implied())).collect())
    }
}

impl Shape {
    pub fn implied(&self) -> Type {
        match self {
            Shape::Typed(typed) => typed.clone(),
            Shape::Nested { nesting, block, is_block, .. } => match (nesting, block.implied()) {
                (Nesting::Single | Nesting::Group, item) => item,
                // Its items may differ in type, which those of a list or a map cannot.
                (Nesting::List | Nesting::Map, item) if *is_block && item.has_dynamic() => Type::Dynamic,
                (Nesting::List, item) => Type::List(item.into()),
                (Nesting::Set, item) => Type::Set(item.into()),
                (Nesting::Map, item) => Type::Map(item.into()),
            },
        }
    }
}
