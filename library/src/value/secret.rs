//! The inside of a secret value, and text that is put together from plain parts and secrets.

use std::{
    ops::{Deref, Range},
    sync::Arc,
};

use super::Value;

/// What [`Value::Secret`] holds. Equality goes by the value alone.
#[derive(Clone)]
pub struct Secret {
    value: Value,
    /// For text that has plain parts: the bytes that came from secrets, in order. Empty if all of the value is secret.
    hidden: Vec<Range<usize>>,
}

impl Secret {
    pub(super) fn whole(value: Value) -> Secret {
        Secret { value, hidden: Vec::new() }
    }

    /// Ranges that do not fit the value leave all of it secret.
    pub(super) fn in_parts(value: Value, hidden: Vec<Range<usize>>) -> Secret {
        let fits = |text: &str| {
            hidden.iter().all(|range| text.get(range.clone()).is_some())
                && hidden.is_sorted_by(|one, next| one.end < next.start)
                && hidden.first() != Some(&(0..text.len()))
        };
        if matches!(&value, Value::String(text) if fits(text)) {
            Secret { value, hidden }
        } else {
            Secret::whole(value)
        }
    }

    pub(super) fn hidden(&self) -> &[Range<usize>] {
        &self.hidden
    }

    pub(super) fn value_mut(&mut self) -> &mut Value {
        self.hidden.clear();
        &mut self.value
    }
}

impl Deref for Secret {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.value
    }
}

impl PartialEq for Secret {
    fn eq(&self, other: &Secret) -> bool {
        self.value == other.value
    }
}

impl Eq for Secret {}

/// Joins texts, and notes where the secrets among them went.
#[derive(Default)]
pub(crate) struct TextBuilder {
    text: String,
    hidden: Vec<Range<usize>>,
}

impl TextBuilder {
    pub(crate) fn push_plain(&mut self, text: &str) {
        self.text.push_str(text);
    }

    /// `None` if the value has no spelling as text.
    pub(crate) fn push(&mut self, value: &Value) -> Option<()> {
        let start = self.text.len();
        self.text.push_str(&value.as_text()?);
        match value {
            Value::Secret(secret) if secret.hidden.is_empty() => self.hide(start..self.text.len()),
            Value::Secret(secret) => secret.hidden.iter().for_each(|it| self.hide(start + it.start..start + it.end)),
            _ => {}
        }
        Some(())
    }

    /// Neighbours merge, so there are never more ranges than plain characters and one.
    fn hide(&mut self, range: Range<usize>) {
        match self.hidden.last_mut() {
            Some(last) if last.end == range.start => last.end = range.end,
            _ => self.hidden.push(range),
        }
    }

    /// Secret as a whole if any part is.
    pub(crate) fn finish(self) -> Value {
        let text = Value::from(self.text);
        if self.hidden.is_empty() { text } else { Value::Secret(Arc::new(Secret::in_parts(text, self.hidden))) }
    }

    /// `None` if one of the values has no spelling as text.
    pub(crate) fn concat<'a>(parts: impl IntoIterator<Item = &'a Value>) -> Option<Value> {
        let mut text = TextBuilder::default();
        parts.into_iter().try_for_each(|part| text.push(part))?;
        Some(text.finish())
    }
}
