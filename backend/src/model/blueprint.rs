//! A blueprint as text.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// A blueprint as it is written.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct BlueprintText {
    /// YAML, with its comments and line ends.
    pub text: String,
    /// Changes when the text does.
    pub revision: String,
}

impl BlueprintText {
    /// The revision is the digest of the text's UTF-8 bytes.
    pub fn new(text: &str) -> BlueprintText {
        BlueprintText { text: text.to_owned(), revision: wirebay_library::Digest::of(text).to_string() }
    }
}

/// A new text for a blueprint.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct BlueprintEdit {
    pub text: String,
    /// The revision of the text that it replaces. Absent only if the project has state and no blueprint.
    pub revision: Option<String>,
}
