//! What an expression's parts evaluate to.

use std::ops::{BitOr, BitOrAssign};

use super::standard;
use crate::{Map, Value};

/// An error is its cause, in words that hold no secret.
pub(super) type Outcome<T = Val> = Result<T, String>;

#[derive(Clone)]
pub(super) enum Val {
    Data(Value),
    /// What `a.?b` gives. Null stands for none.
    Optional(Value),
    /// A timestamp, a duration or bytes, which [`Value`] has no room for.
    Foreign {
        value: cel::Value,
        secret: bool,
    },
}

impl Val {
    /// As it leaves the expression, or goes into a list or a map.
    pub(super) fn into_value(self) -> Outcome<Value> {
        match self {
            Val::Data(value) | Val::Optional(value) => Ok(value),
            Val::Foreign { value, secret } => Ok(standard::text_of(value)?.secret_if(secret)),
        }
    }

    pub(super) fn data(&self) -> Option<&Value> {
        match self {
            Val::Data(value) | Val::Optional(value) => Some(value),
            Val::Foreign { .. } => None,
        }
    }

    /// Of the value itself, whatever its items or fields are.
    pub(super) fn taint(&self) -> Taint {
        match self {
            Val::Data(value) | Val::Optional(value) => Taint::of(value),
            Val::Foreign { secret, .. } => Taint { secret: *secret, unknown: false },
        }
    }

    pub(super) fn secret_if(self, more: bool) -> Val {
        match self {
            Val::Data(value) => Val::Data(value.secret_if(more)),
            Val::Optional(value) => Val::Optional(value.secret_if(more)),
            Val::Foreign { value, secret } => Val::Foreign { value, secret: secret || more },
        }
    }

    pub(super) fn kind(&self) -> &'static str {
        match self {
            Val::Data(value) | Val::Optional(value) => value.kind(),
            Val::Foreign { value: cel::Value::Timestamp(_), .. } => "a timestamp",
            Val::Foreign { value: cel::Value::Duration(_), .. } => "a duration",
            Val::Foreign { .. } => "bytes",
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
    pub(super) fn derive(self, work: impl FnOnce() -> Outcome<Value>) -> Outcome<Value> {
        Ok(self.apply(if self.unknown { Value::Unknown } else { work()? }))
    }

    /// Another library's account of an error, which may quote the values at fault.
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
