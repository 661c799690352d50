//! Arithmetic, comparison and membership.

use std::cmp::Ordering;

use cel::common::ast::operators as op;

use super::{
    budget::Budget,
    cel_stdlib::Call,
    val::{EvalResult, Taint, Val, mismatch},
};
use crate::{Number, Value, value::TextBuilder};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
    In,
}

/// In the order of the enum.
const NAMES: [(Operator, &str); 12] = [
    (Operator::Add, op::ADD),
    (Operator::Subtract, op::SUBSTRACT),
    (Operator::Multiply, op::MULTIPLY),
    (Operator::Divide, op::DIVIDE),
    (Operator::Remainder, op::MODULO),
    (Operator::Equal, op::EQUALS),
    (Operator::Unequal, op::NOT_EQUALS),
    (Operator::Less, op::LESS),
    (Operator::AtMost, op::LESS_EQUALS),
    (Operator::Greater, op::GREATER),
    (Operator::AtLeast, op::GREATER_EQUALS),
    (Operator::In, op::IN),
];

/// How an operator is written, from its name in the syntax tree. A function's name stays as it is.
pub(super) fn symbol(name: &str) -> &str {
    name.trim_matches(['_', '@'])
}

impl Operator {
    pub(super) fn named(name: &str) -> Option<Operator> {
        NAMES.iter().find(|(_, own)| *own == name).map(|(operator, _)| *operator)
    }

    fn name(self) -> &'static str {
        NAMES[self as usize].1
    }

    pub(super) fn apply(self, left: Val, right: Val, budget: &mut Budget) -> EvalResult {
        let (Some(a), Some(b)) = (left.data(), right.data()) else {
            return Call::global(self.name(), 2).apply(vec![left, right], budget);
        };
        let value = match self {
            Operator::Equal | Operator::Unequal => {
                let (same, taint) = equality(a, b, budget)?;
                taint.apply((same == (self == Operator::Equal)).into())
            }
            Operator::In => membership(a, b, budget)?,
            Operator::Add if let Some((left, right)) = a.as_str().zip(b.as_str()) => {
                budget.spend_bytes(left.len() + right.len())?;
                TextBuilder::concat([a, b]).expect("both are strings")
            }
            _ => (Taint::of(a) | Taint::of(b)).derive(|| self.compute(a.exposed(), b.exposed(), budget))?,
        };
        Ok(Val::Data(value))
    }

    fn compute(self, a: &Value, b: &Value, budget: &mut Budget) -> EvalResult<Value> {
        use Operator::*;
        budget.spend_bytes([a, b].iter().filter_map(|value| value.as_text()).map(|text| text.len()).sum())?;
        match (self, a, b) {
            (Add, Value::List(a), Value::List(b)) => {
                budget.spend(a.len() + b.len())?;
                Ok(a.iter().chain(b.iter()).cloned().collect())
            }
            (Less, ..) if let Some(order) = compare(a, b) => Ok(order.is_lt().into()),
            (AtMost, ..) if let Some(order) = compare(a, b) => Ok(order.is_le().into()),
            (Greater, ..) if let Some(order) = compare(a, b) => Ok(order.is_gt().into()),
            (AtLeast, ..) if let Some(order) = compare(a, b) => Ok(order.is_ge().into()),
            (_, Value::Number(a), Value::Number(b)) => self.arithmetic(a, b),
            _ => {
                let mixed = self == Add && a.as_text().is_some() && b.as_text().is_some();
                let advice = if mixed { "; `string(x)` makes a text" } else { "" };
                Err(mismatch(symbol(self.name()), [a.kind(), b.kind()]) + advice)
            }
        }
    }

    fn arithmetic(self, a: &Number, b: &Number) -> EvalResult<Value> {
        if matches!(self, Operator::Divide | Operator::Remainder) && float(b) == 0.0 {
            return Err("it divides by zero".to_owned());
        }
        if !is_integer(a) || !is_integer(b) {
            let (a, b) = (float(a), float(b));
            return double(match self {
                Operator::Add => a + b,
                Operator::Subtract => a - b,
                Operator::Multiply => a * b,
                Operator::Divide => a / b,
                _ => a % b,
            });
        }
        let exact = a.as_i128().zip(b.as_i128()).and_then(|(a, b)| match self {
            Operator::Add => a.checked_add(b),
            Operator::Subtract => a.checked_sub(b),
            Operator::Multiply => a.checked_mul(b),
            Operator::Divide => a.checked_div(b),
            _ => a.checked_rem(b),
        });
        exact.and_then(Number::from_i128).map(Value::Number).ok_or_else(|| "an integer overflows 128 bits".to_owned())
    }
}

pub(super) fn is_integer(number: &Number) -> bool {
    !number.as_str().contains(['.', 'e', 'E'])
}

pub(super) fn float(number: &Number) -> f64 {
    number.as_str().parse().unwrap_or(f64::INFINITY)
}

pub(super) fn double(number: f64) -> EvalResult<Value> {
    Number::from_f64(number).map(Value::Number).ok_or_else(|| "the result is not a finite number".to_owned())
}

/// The order of two numbers, two strings or two booleans.
pub(super) fn compare(a: &Value, b: &Value) -> Option<Ordering> {
    match (a.exposed(), b.exposed()) {
        (Value::String(a), Value::String(b)) => Some(a.cmp(b)),
        (Value::Bool(a), Value::Bool(b)) => Some(a.cmp(b)),
        (Value::Number(a), Value::Number(b)) => match float(a).partial_cmp(&float(b))? {
            // Rounding keeps the order of numbers, but makes large neighbours alike.
            Ordering::Equal if float(a).abs() >= 9e15 => {
                let (negative, a, b) = (float(a) < 0.0, digits(a), digits(b));
                let order = (a.len(), a).cmp(&(b.len(), b));
                Some(if negative { order.reverse() } else { order })
            }
            order => Some(order),
        },
        _ => None,
    }
}

fn digits(whole: &Number) -> String {
    if is_integer(whole) { whole.as_str().to_owned() } else { format!("{:.0}", float(whole)) }
}

/// Deep equality. The caller must have charged both values to the budget, and checked that they hold no unknown.
pub(super) fn equal(a: &Value, b: &Value) -> bool {
    match (a.exposed(), b.exposed()) {
        (Value::Null, Value::Null) => true,
        (Value::List(a), Value::List(b)) => a.len() == b.len() && a.iter().zip(b.iter()).all(|(a, b)| equal(a, b)),
        (Value::Map(a), Value::Map(b)) => {
            a.len() == b.len() && a.iter().all(|(name, a)| b.get(name).is_some_and(|b| equal(a, b)))
        }
        (a, b) => compare(a, b) == Some(Ordering::Equal),
    }
}

fn equality(a: &Value, b: &Value, budget: &mut Budget) -> EvalResult<(bool, Taint)> {
    let outer = Taint::of(a) | Taint::of(b);
    match (a, b) {
        _ if outer.unknown => Ok((false, outer)),
        // Whether a secret is set is not itself secret.
        (Value::Null, other) | (other, Value::Null) if !other.is_null() => Ok((false, Taint::default())),
        _ if a.kind() != b.kind() || length(a) != length(b) => Ok((false, outer)),
        _ => {
            let taint = budget.inspect(a)? | budget.inspect(b)?;
            Ok((equal(a, b), taint))
        }
    }
}

/// How many items or entries a list or a map has.
pub(super) fn length(value: &Value) -> Option<usize> {
    value.as_list().map(<[Value]>::len).or(value.as_map().map(crate::Map::len))
}

fn membership(wanted: &Value, holder: &Value, budget: &mut Budget) -> EvalResult<Value> {
    let mut taint = Taint::of(holder);
    match holder.exposed() {
        Value::List(items) => {
            for item in items.iter() {
                budget.spend(1)?;
                let (same, own) = equality(wanted, item, budget)?;
                taint |= own;
                if same && !own.unknown {
                    return Ok(Value::from(true).secret_if(taint.secret));
                }
            }
            Ok(taint.apply(false.into()))
        }
        Value::Map(_) | Value::Unknown => {
            let found = holder.as_map().zip(wanted.as_text()).is_some_and(|(map, name)| map.contains_key(&*name));
            Ok((taint | budget.inspect(wanted)?).apply(found.into()))
        }
        _ => Err(mismatch("in", [wanted.kind(), holder.kind()])),
    }
}
