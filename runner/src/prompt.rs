//! What an operation may ask a person.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use wirebay_library::{Schema, Value};

use crate::ProviderError;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum PromptKind {
    Text,
    Secret,
    Select,
    Multiselect,
    Confirm,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Choice {
    pub value: Value,
    pub label: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Prompt {
    /// Its name among a request's `answers`: `args.NAME`, `secrets.NAME`, `adopt.RESOURCE` or a resource's name.
    pub name: String,
    pub kind: PromptKind,
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// What a valid answer is: its type, its pattern, and so on.
    pub schema: Schema,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub default: Option<Value>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub choices: Vec<Choice>,
}

#[async_trait]
pub trait Ask: Send + Sync {
    /// An answer that fits the prompt's schema, or `None` if there is nobody to ask.
    async fn ask(&self, prompt: Prompt) -> Result<Option<Value>, ProviderError>;
}
