//! JSON Schemas of args and entities.

use serde::{Deserialize, Serialize};

use crate::{Value, ValuePath};

/// A compiled JSON Schema. It serializes as its source, and is cheap to clone.
#[derive(Clone, Debug, Serialize, Deserialize, utoipa::ToSchema)]
#[schema(value_type = Object)]
pub struct Schema(serde_json::Value);

/// The message never quotes a secret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SchemaError {
    pub path: ValuePath,
    pub message: String,
}

impl std::fmt::Display for SchemaError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.path.is_empty() { f.write_str(&self.message) } else { write!(f, "{}: {}", self.path, self.message) }
    }
}

impl Schema {
    pub fn new(_source: serde_json::Value) -> Result<Schema, String> {
        todo!()
    }

    pub fn source(&self) -> &serde_json::Value {
        &self.0
    }

    /// Checks a value as it is. Unknown parts pass.
    pub fn check(&self, _value: &Value) -> Result<(), Vec<SchemaError>> {
        todo!()
    }

    /// Reads a value as a person wrote it: converts scalars to the types asked for, fills in defaults, and checks it.
    /// Secrecy and unknowns are kept.
    pub fn read(&self, _value: &Value) -> Result<Value, Vec<SchemaError>> {
        todo!()
    }
}
