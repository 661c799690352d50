//! CEL expressions inside `${{ }}`.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::{Files, Value, ValuePath};

/// A value whose strings may hold expressions. It serializes as its source, and is cheap to clone.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Template(Value);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct TemplateError {
    /// Which string of the source is wrong.
    pub path: ValuePath,
    pub message: String,
}

/// Quotes the expression, and never a secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct EvalError {
    /// Which string of the source failed.
    pub path: ValuePath,
    pub message: String,
}

/// What a template's expressions read, as far as their text tells.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reads {
    /// Each free variable with the constant fields selected from it: `["resources", "id", "hex"]`.
    pub paths: BTreeSet<Vec<String>>,
    /// The constant paths given to `file()` and `template()`.
    pub files: BTreeSet<String>,
    /// Whether some path given to those two is computed.
    pub computed_files: bool,
}

impl Template {
    pub fn parse(_source: Value) -> Result<Template, TemplateError> {
        todo!()
    }

    pub fn source(&self) -> &Value {
        &self.0
    }

    /// Whether it holds no expression.
    pub fn is_literal(&self) -> bool {
        todo!()
    }

    pub fn reads(&self) -> Reads {
        todo!()
    }

    pub fn eval(&self, _scope: &Scope) -> Result<Value, EvalError> {
        todo!()
    }
}

/// The variables and files that expressions see. Clones are cheap, and share one note of the files read.
#[derive(Clone)]
pub struct Scope {}

impl Scope {
    pub fn new(_files: Files) -> Scope {
        todo!()
    }

    /// This scope with a variable added or replaced.
    pub fn with(self, _name: &'static str, _value: impl Into<Value>) -> Scope {
        todo!()
    }

    /// The keys of the files that evaluations have read so far.
    pub fn files_read(&self) -> BTreeSet<String> {
        todo!()
    }
}
