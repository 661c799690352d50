//! The bound on what one evaluation may cost, in time and in memory.

use super::val::{EvalResult, Taint};
use crate::Value;

pub(super) const STEPS: usize = 4_000_000;
const BYTES_PER_STEP: usize = 16;

pub(super) fn too_deep() -> String {
    format!("the value nests deeper than the limit of {} levels", Value::MAX_DEPTH)
}

pub(super) struct Budget {
    left: usize,
}

impl Budget {
    pub(super) fn new() -> Budget {
        Budget { left: STEPS }
    }

    pub(super) fn left(&self) -> usize {
        self.left
    }

    /// After one failure every call fails, so an operator that swallows errors, such as `||`, cannot carry on.
    pub(super) fn spend(&mut self, steps: usize) -> EvalResult<()> {
        self.left = self.left.saturating_sub(steps);
        match self.left {
            0 => Err(format!("it costs more than the limit of {STEPS} steps; work on less data, or loop less")),
            _ => Ok(()),
        }
    }

    pub(super) fn spend_bytes(&mut self, bytes: usize) -> EvalResult<()> {
        self.spend(bytes / BYTES_PER_STEP)
    }

    /// Charges for the full size of a value, and returns whether it holds a secret or an unknown.
    ///
    /// Values share their parts, so one that was cheap to build can be huge. Call this before walking any value.
    pub(super) fn inspect(&mut self, value: &Value) -> EvalResult<Taint> {
        self.inspect_at(value, 0)
    }

    /// Like `inspect`, for a value that will be nested `depth` levels deep in another.
    pub(super) fn inspect_at(&mut self, value: &Value, depth: usize) -> EvalResult<Taint> {
        let bytes = match value.exposed() {
            Value::List(_) | Value::Map(_) if depth >= Value::MAX_DEPTH => return Err(too_deep()),
            Value::Map(map) => map.keys().map(String::len).sum(),
            Value::String(text) => text.len(),
            Value::Number(number) => number.as_str().len(),
            _ => 0,
        };
        self.spend(1 + bytes / BYTES_PER_STEP)?;
        value.children().try_fold(Taint::of(value), |taint, child| Ok(taint | self.inspect_at(child, depth + 1)?))
    }
}
