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

impl Prompt {
    /// Reads an answer by the schema, or says why it does not fit. The answer to a secret prompt is a secret.
    pub fn read(&self, answer: &Value) -> Result<Value, String> {
        let secret = self.kind == PromptKind::Secret;
        let answer = self.default.as_ref().filter(|_| answer.is_null()).unwrap_or(answer).clone().secret_if(secret);
        let causes = |errors: Vec<_>| errors.iter().map(ToString::to_string).collect::<Vec<_>>().join("; ");
        self.schema.read(&answer).map(|answer| answer.secret_if(secret)).map_err(causes)
    }
}

#[async_trait]
pub trait Ask: Send + Sync {
    /// An answer that fits the prompt's schema, or `None` if there is nobody to ask.
    async fn ask(&self, prompt: Prompt) -> Result<Option<Value>, ProviderError>;
}
