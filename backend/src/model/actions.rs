//! Actions: those that an instance has, and the run of one.

use std::ops::Not;

use indexmap::IndexMap;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use wirebay_library::{Map, Schema, Trigger, Value};

/// What an operation of the type `action` runs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct ActionRun {
    pub name: String,
    /// In an operation, defaults are filled in and secrets are masked.
    #[serde(default)]
    #[schema(value_type = IndexMap<String, Value>)]
    pub args: Map,
    /// Set by the server: the action changes nothing, so the operation holds no unit.
    #[serde(default, skip_serializing_if = "Not::not")]
    #[schema(read_only)]
    pub read_only: bool,
    /// Set by the server: the time on the instance's `schedule` that this run is for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, format = DateTime, read_only)]
    pub scheduled_for: Option<Timestamp>,
}

impl ActionRun {
    pub fn new(name: impl Into<String>, args: Map) -> ActionRun {
        ActionRun { name: name.into(), args, read_only: false, scheduled_for: None }
    }

    /// As history keeps it. `params` are its checked args.
    pub(crate) fn masked(&self, params: &Map) -> ActionRun {
        let given = params.iter().filter(|(_, value)| !value.is_null());
        ActionRun { args: given.map(|(name, it)| (name.clone(), Value::from(it.shown()))).collect(), ..self.clone() }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct InstanceAction {
    pub name: String,
    pub title: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    pub args: IndexMap<String, ActionArg>,
    /// What it runs ahead of.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub before: Vec<Trigger>,
    /// A client asks a person before it launches it.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub confirm: bool,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub read_only: bool,
    /// It runs in a terminal, and not as an operation.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub terminal: bool,
    /// Its cron line on this instance.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub schedule: Option<String>,
    /// The next time on that line, by the server's time zone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, format = DateTime)]
    pub next_run: Option<Timestamp>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct ActionArg {
    /// With its `title`, `description` and `default`.
    pub schema: Schema,
    pub required: bool,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub secret: bool,
}
