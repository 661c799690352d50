//! What an expression's parts evaluate to.

use std::ops::{BitOr, BitOrAssign};

use super::cel_stdlib;
use crate::{Map, Value};

/// The error is a message, which must hold no secret.
pub(super) type EvalResult<T = Val> = Result<T, String>;

#[derive(Clone)]
pub(super) enum Val {
    Data(Value),
    /// What `a.?b` gives. Null stands for none.
    Optional(Value),
    /// A timestamp, a duration or bytes, which [`Value`] has no room for.
    Cel {
        value: cel::Value,
        secret: bool,
    },
}

impl Val {
    /// Converts to a [`Value`], for an expression's result or an item of a list or a map.
    pub(super) fn into_value(self) -> EvalResult<Value> {
        match self {
            Val::Data(value) | Val::Optional(value) => Ok(value),
            Val::Cel { value, secret } => Ok(cel_stdlib::text_of(value)?.secret_if(secret)),
        }
    }

    pub(super) fn data(&self) -> Option<&Value> {
        match self {
            Val::Data(value) | Val::Optional(value) => Some(value),
            Val::Cel { .. } => None,
        }
    }

    /// The taint of the value itself, ignoring its items and fields.
    pub(super) fn taint(&self) -> Taint {
        match self {
            Val::Data(value) | Val::Optional(value) => Taint::of(value),
            Val::Cel { secret, .. } => Taint { secret: *secret, unknown: false },
        }
    }

    pub(super) fn secret_if(self, more: bool) -> Val {
        match self {
            Val::Data(value) => Val::Data(value.secret_if(more)),
            Val::Optional(value) => Val::Optional(value.secret_if(more)),
            Val::Cel { value, secret } => Val::Cel { value, secret: secret || more },
        }
    }

    pub(super) fn kind(&self) -> &'static str {
        match self {
            Val::Data(value) | Val::Optional(value) => value.kind(),
            Val::Cel { value: cel::Value::Timestamp(_), .. } => "a timestamp",
            Val::Cel { value: cel::Value::Duration(_), .. } => "a duration",
            Val::Cel { .. } => "bytes",
        }
    }
}

/// What a result inherits from the values that it was made of.
#[derive(Clone, Copy, Default)]
pub(super) struct Taint {
    pub(super) secret: bool,
    pub(super) unknown: bool,
}

impl Taint {
    pub(super) fn of(value: &Value) -> Taint {
        Taint { secret: value.is_secret(), unknown: value.is_unknown() }
    }

    pub(super) fn note(&mut self, value: &Value) {
        *self |= Taint::of(value);
    }

    pub(super) fn apply(self, value: Value) -> Value {
        if self.unknown { Value::Unknown } else { value }.secret_if(self.secret)
    }

    /// Does the work only if all that it needs is known.
    pub(super) fn derive(self, work: impl FnOnce() -> EvalResult<Value>) -> EvalResult<Value> {
        Ok(self.apply(if self.unknown { Value::Unknown } else { work()? }))
    }

    /// Another crate's error message, hidden if a secret is involved, since it may quote values.
    pub(super) fn detail(self, detail: impl ToString) -> String {
        if self.secret { "the details are hidden, as a secret is involved".to_owned() } else { detail.to_string() }
    }
}

impl BitOr for Taint {
    type Output = Taint;

    fn bitor(self, other: Taint) -> Taint {
        Taint { secret: self.secret || other.secret, unknown: self.unknown || other.unknown }
    }
}

impl BitOrAssign for Taint {
    fn bitor_assign(&mut self, other: Taint) {
        *self = *self | other;
    }
}

/// Maps that differ only in order are equal, so nothing that is computed from one may depend on its order.
pub(super) fn sorted(map: &Map) -> Vec<(&String, &Value)> {
    let mut entries: Vec<_> = map.iter().collect();
    entries.sort_unstable_by_key(|(name, _)| *name);
    entries
}

/// The error for a function or an operator that was given the wrong kinds of value.
pub(super) fn mismatch<'a>(name: &str, kinds: impl IntoIterator<Item = &'a str>) -> String {
    match kinds.into_iter().collect::<Vec<_>>().split_last() {
        None => format!("`{name}` needs arguments"),
        Some((only, [])) => format!("`{name}` does not work on {only}"),
        Some((last, others)) => format!("`{name}` does not work on {} and {last}", others.join(", ")),
    }
}
