//! Functions that rearrange lists. An item keeps its own secrecy unless its value decided where items went.

use std::cmp::Ordering;

use super::{
    budget::{Budget, too_deep},
    operators::{compare, equal},
    val::{EvalResult, Taint},
};
use crate::{Value, value::TextBuilder};

/// Sorts `(key, item)` pairs by key, and returns the items.
pub(super) fn sort_by_key(mut keyed: Vec<(Value, Value)>, budget: &mut Budget) -> EvalResult<Value> {
    let taint =
        keyed.iter().try_fold(Taint::default(), |taint, (key, _)| budget.inspect(key).map(|own| taint | own))?;
    taint.derive(|| {
        if let Some((odd, _)) = keyed.iter().find(|(key, _)| compare(key, &keyed[0].0).is_none()) {
            return Err(format!("{} and {} have no order to sort by", keyed[0].0.kind(), odd.kind()));
        }
        budget.spend(keyed.len() * keyed.len().max(1).ilog2() as usize)?;
        keyed.sort_by(|(a, _), (b, _)| compare(a, b).unwrap_or(Ordering::Equal));
        Ok(keyed.into_iter().map(|(_, item)| item).collect())
    })
}

/// The caller must have charged `items` to the budget, and checked that they hold no unknown.
pub(super) fn distinct(items: &[Value], budget: &mut Budget) -> EvalResult<Value> {
    let (mut kept, mut texts, mut others) = (Vec::new(), std::collections::HashSet::new(), Vec::new());
    for item in items {
        if let Some(text) = item.as_str() {
            kept.extend(texts.insert(text).then(|| item.clone()));
            continue;
        }
        let before = budget.left();
        budget.inspect(item)?;
        budget.spend((before - budget.left()).saturating_mul(others.len()))?;
        if !others.iter().any(|other| equal(other, item)) {
            others.push(item.clone());
            kept.push(item.clone());
        }
    }
    Ok(kept.into())
}

pub(super) fn flatten(items: &[Value], levels: usize, budget: &mut Budget) -> EvalResult<Value> {
    let (mut items, mut taint) = (items.to_vec(), Taint::default());
    for level in 0..levels {
        budget.spend(items.len())?;
        taint.unknown |= items.iter().any(Value::is_unknown);
        if items.iter().all(|item| item.as_list().is_none()) {
            break;
        }
        if level == Value::MAX_DEPTH {
            return Err(too_deep());
        }
        let mut flatter = Vec::new();
        for item in &items {
            let Some(inner) = item.as_list() else {
                flatter.push(item.clone());
                continue;
            };
            taint.note(item);
            budget.spend(inner.len())?;
            flatter.extend_from_slice(inner);
        }
        items = flatter;
    }
    budget.spend(items.len())?;
    taint.secret |= taint.unknown && items.iter().any(Value::is_secret);
    Ok(taint.apply(items.into()))
}

pub(super) fn join(items: &[Value], separator: &str, budget: &mut Budget) -> EvalResult<Value> {
    budget.spend_bytes(separator.len().saturating_mul(items.len()))?;
    let mut text = TextBuilder::default();
    for (index, item) in items.iter().enumerate() {
        text.push_plain(if index == 0 { "" } else { separator });
        text.push(item).ok_or_else(|| format!("`join` needs a list of strings, and this one holds {}", item.kind()))?;
    }
    Ok(text.finish())
}
