//! `overlay`, which puts parts into a value at their paths.

use super::{
    budget::{Budget, too_deep},
    excerpt,
    val::{EvalResult, sorted},
};
use crate::{Map, Value};

/// Paths are taken from the last to the first, so that a `#` has the last word over a `*`.
pub(super) fn overlay(value: &Value, parts: &Map, budget: &mut Budget) -> EvalResult<Value> {
    sorted(parts).into_iter().rev().try_fold(value.clone(), |value, (path, part)| {
        let steps: Vec<_> = path.split('.').collect();
        if steps.len() > Value::MAX_DEPTH {
            return Err(too_deep());
        }
        put(&value, &steps, part, true, budget).map_err(|cause| format!("at `{}`: {cause}", excerpt(path)))
    })
}

fn put(value: &Value, steps: &[&str], part: &Value, may_add: bool, budget: &mut Budget) -> EvalResult<Value> {
    budget.spend(1 + value.children().count())?;
    if part.is_null() {
        return Ok(value.clone());
    }
    let Some((step, rest)) = steps.split_first() else { return Ok(part.clone()) };
    let is_wild = |step: &&str| matches!(*step, "*" | "#");
    let mut item = |item: &Value, own: Option<&Value>| match *step {
        "*" => put(item, rest, part, false, budget),
        _ if part.is_unknown() => put(item, rest, part, true, budget),
        _ => put(item, rest, &own.cloned().unwrap_or_default().secret_if(part.is_secret()), true, budget),
    };
    let fits = |same_kind: bool| *step == "*" || same_kind || part.is_unknown();
    let changed = match value.exposed() {
        Value::Unknown => return Ok(value.clone().secret_if(part.is_secret())),
        Value::Null if !may_add || steps.iter().any(is_wild) => return Ok(value.clone()),
        Value::List(items) if is_wild(step) && fits(part.as_list().is_some()) => {
            let own = |index| part.as_list().and_then(|parts| parts.get(index));
            items.iter().enumerate().map(|(index, it)| item(it, own(index))).collect::<EvalResult<Value>>()?
        }
        Value::Map(map) if is_wild(step) && fits(part.as_map().is_some()) => {
            let own = |key| part.as_map().and_then(|parts| parts.get(key));
            map.iter().map(|(key, it)| Ok((key.clone(), item(it, own(key))?))).collect::<EvalResult<Value>>()?
        }
        Value::List(_) | Value::Map(_) if is_wild(step) => {
            return Err(format!("the parts must be {} like the items, not {}", value.kind(), part.kind()));
        }
        Value::Map(_) | Value::Null => {
            let mut map = value.as_map().cloned().unwrap_or_default();
            let below = put(&map.get(*step).cloned().unwrap_or_default(), rest, part, may_add, budget)?;
            if !below.is_null() {
                map.insert((*step).to_owned(), below);
            }
            map.into()
        }
        other => return Err(format!("{} has no part `{}`", other.kind(), excerpt(step))),
    };
    Ok(changed.secret_if(value.is_secret()))
}
