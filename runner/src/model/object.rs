//! What a provider reports about an object that exists, as a record stores it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use wirebay_library::{Map, Value};

/// What a provider knows of an object that exists.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Object {
    /// What expressions see as `resources.NAME`.
    pub results: Map,
    /// The provider's own notes, handed back untouched. Bytes go in as base64.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub private: Value,
    /// The version of the provider's schema that `results` and `private` are written in.
    pub schema_version: u64,
    /// From then on the unit is outdated, and `diff` asks for a new object.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub renew_at: Option<Timestamp>,
    /// For a program: the resources that its tool manages.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<Part>,
}

impl Object {
    /// The `id` among its results.
    pub fn id(&self) -> Option<&str> {
        self.results.get("id")?.as_str()
    }
}

/// One of a program's resources.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Part {
    /// As the tool's users know it, and unique in the program.
    pub name: String,
    #[serde(rename = "type")]
    pub part_type: String,
    /// Its attributes, with their secrecy.
    pub results: Map,
    /// Why the tool's state may not tell the truth about it, as a clause for people.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub doubt: Option<String>,
}
