//! JSON Schemas of args and entities.

mod convert;
mod explain;
mod normalize;
mod path;
#[cfg(test)]
mod tests;

use std::{
    fmt,
    sync::{Arc, OnceLock},
};

use convert::{Converter, Defaults};
use jsonschema::{ValidationOptions, Validator, ValidatorMap};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value as Json;

use crate::{Value, ValuePath};

/// The most errors that are reported for one value.
const MAX_ERRORS: usize = 20;

/// A compiled JSON Schema. It serializes as its source, and is cheap to clone.
#[derive(Clone, utoipa::ToSchema)]
#[schema(value_type = Object)]
pub struct Schema(Arc<Compiled>);

struct Compiled {
    source: Json,
    validator: Validator,
    /// A validator for each subschema. Only the choice among `anyOf` or `oneOf` needs them.
    parts: OnceLock<Option<ValidatorMap>>,
}

/// The message never quotes a secret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SchemaError {
    pub path: ValuePath,
    pub message: String,
}

impl fmt::Display for SchemaError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.path.is_empty() { f.write_str(&self.message) } else { write!(f, "{}: {}", self.path, self.message) }
    }
}

fn options<'a>() -> ValidationOptions<'a> {
    jsonschema::options().offline().should_validate_formats(true)
}

impl Schema {
    pub fn new(mut source: Json) -> Result<Schema, String> {
        normalize::normalize(&mut source)?;
        let validator = options().build(&source).map_err(|error| match error.instance_path().as_str() {
            "" => format!("this is not a valid JSON Schema: {error}"),
            path => format!("this is not a valid JSON Schema at `{}`: {error}", path[1..].replace('/', ".")),
        })?;
        Ok(Schema(Arc::new(Compiled { source, validator, parts: OnceLock::new() })))
    }

    pub fn source(&self) -> &Json {
        &self.0.source
    }

    /// Checks a value as it is. Unknown parts pass.
    pub fn check(&self, value: &Value) -> Result<(), Vec<SchemaError>> {
        let errors = explain::errors(&self.0.validator, self.source(), value, MAX_ERRORS);
        if errors.is_empty() { Ok(()) } else { Err(errors) }
    }

    /// Reads a value as a person wrote it: converts scalars to the types asked for, fills in defaults, and checks it.
    /// Secrecy and unknowns are kept.
    pub fn read(&self, value: &Value) -> Result<Value, Vec<SchemaError>> {
        let value = Converter::new(self.source(), Some(self), Defaults::Fill).run(value);
        self.check(&value).map(|()| value)
    }

    /// Converts what can be converted, and adds nothing.
    pub(crate) fn convert(&self, value: &Value) -> Value {
        Converter::new(self.source(), Some(self), Defaults::Leave).run(value)
    }

    /// Whether null is a value of its own here. Elsewhere it stands for "not given".
    pub(crate) fn allows_null(&self) -> bool {
        convert::allows_null(self.source())
    }

    fn subschema_accepts(&self, pointer: &str, value: &Value) -> bool {
        let parts = self.0.parts.get_or_init(|| options().build_map(self.source()).ok());
        let part = parts.as_ref().and_then(|parts| parts.get(pointer));
        part.is_some_and(|part| explain::errors(part, self.source(), value, 1).is_empty())
    }
}

impl fmt::Debug for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Schema({})", self.source())
    }
}

impl Serialize for Schema {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.source().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Schema {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Schema, D::Error> {
        Schema::new(Json::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}
