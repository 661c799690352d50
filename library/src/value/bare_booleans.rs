//! Words that YAML may take for booleans, written with no quotes. They are text, until they go to a tool that reads them so.
//!
//! Each such word is interned, and its address distinguishes it from the same text in quotes. So it is a plain string
//! to all other code, and stays recognizable through expressions and composites. Stored values are already converted.

use std::sync::{Arc, LazyLock};

use super::Value;
use crate::yaml::boolean;

static WORDS: LazyLock<Vec<Arc<str>>> = LazyLock::new(|| {
    "True TRUE False FALSE yes Yes YES no No NO on On ON off Off OFF".split(' ').map(Arc::from).collect()
});

/// Which words a tool's own YAML reader takes for booleans.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Booleans {
    /// `True` and `False`, as in YAML 1.2.
    Yaml12,
    /// Also `yes`, `no`, `on` and `off`, as in YAML 1.1.
    Yaml11,
}

impl Value {
    /// Text that was written with no quotes.
    pub(crate) fn bare(text: &str) -> Value {
        let word = (text.len() <= 5).then(|| WORDS.iter().find(|word| ***word == *text)).flatten();
        word.map_or_else(|| text.into(), |word| Value::String(word.clone()))
    }

    pub(crate) fn has_bare_word(&self) -> bool {
        match self.exposed() {
            Value::String(text) => text.len() <= 5 && WORDS.iter().any(|word| Arc::ptr_eq(word, text)),
            _ => self.children().any(Value::has_bare_word),
        }
    }

    pub(crate) fn with_booleans(&self, booleans: Booleans) -> Value {
        match self {
            Value::String(text) if self.has_bare_word() && (booleans == Booleans::Yaml11 || text.len() > 3) => {
                boolean(text).map_or_else(|| self.clone(), Value::from)
            }
            _ => self.with_children(|child| child.with_booleans(booleans)),
        }
    }
}
