//! What is wrong with a file that a user wrote, and where.

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Key;

/// A spot in a file. Lines and columns count from 1; 0 means the file as a whole.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Place {
    /// Relative to the workspace where it lies inside it.
    pub file: String,
    pub line: u32,
    pub column: u32,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            0 => f.write_str(&self.file),
            line => write!(f, "{}:{line}:{}", self.file, self.column),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ProblemKind {
    /// The file cannot be read, is not YAML, or is not shaped like a blueprint or a module.
    Syntax,
    /// A definition in a module is wrong.
    Module,
    /// A workspace's type hides a standard one.
    Hidden,
    UnknownType,
    /// A wire of the wrong type, or from or to nowhere.
    BadWire,
    Cycle,
    BadArg,
    MissingArg,
    MissingInput,
    MissingSecret,
    /// A composite's children cannot be worked out.
    Expansion,
    /// The instance is at odds with what is deployed, or with another instance.
    Conflict,
    Limit,
    /// The blueprint or the secrets cannot be had at all.
    Unreadable,
    /// What state records of the instance cannot be right.
    Record,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Problem {
    pub kind: ProblemKind,
    pub severity: Severity,
    /// Names its subject and the cause, and reads well without the other fields.
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub place: Option<Place>,
    /// The instance that has the problem.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<Key>,
    /// The part of that instance, such as `args.names[0]` or `inputs.authority`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
}

impl Problem {
    pub fn error(kind: ProblemKind, message: impl Into<String>) -> Problem {
        Problem { kind, severity: Severity::Error, message: message.into(), place: None, key: None, field: None }
    }

    pub fn at(self, place: Place) -> Problem {
        Problem { place: Some(place), ..self }
    }

    pub fn of(self, key: Key) -> Problem {
        Problem { key: Some(key), ..self }
    }

    pub fn in_field(self, field: impl Into<String>) -> Problem {
        Problem { field: Some(field.into()), ..self }
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            Some(place) => write!(f, "{place}: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

/// The tail of a message about an unknown name: "; did you mean `x`?", or nothing if no valid name is close.
pub fn nearest<'a>(wrong: &str, valid: impl IntoIterator<Item = &'a str>) -> String {
    let wrong = wrong.to_lowercase();
    valid
        .into_iter()
        .filter(|name| name.len().abs_diff(wrong.len()) <= 8)
        .map(|name| (strsim::damerau_levenshtein(&wrong, &name.to_lowercase()), name))
        .filter(|(distance, name)| *distance <= name.len().div_ceil(3))
        .min()
        .map(|(_, name)| format!("; did you mean `{name}`?"))
        .unwrap_or_default()
}
