//! The macros that go over a list or a map: `all`, `exists`, `map`, `filter` and their kin.

use super::{
    eval::{Evaluator, ShortCircuit},
    lists,
    tree::{Fold, Loop},
    val::{EvalResult, Taint, Val, sorted},
};
use crate::{Map, Value};

/// The index or the key, and the value.
type Entry = (Value, Value);

impl Evaluator<'_> {
    pub(super) fn run_loop(&mut self, loop_node: &Loop) -> EvalResult<Value> {
        let range = self.value(&loop_node.range)?;
        let outer = self.locals.len();
        let result = self.fold(loop_node, &range);
        self.locals.truncate(outer);
        result
    }

    fn fold(&mut self, loop_node: &Loop, range: &Value) -> EvalResult<Value> {
        let (outer, mut taint) = (self.locals.len(), Taint::of(range));
        let enter = |evaluator: &mut Self, (key, value): &Entry| {
            evaluator.locals.truncate(outer);
            evaluator.locals.push(Val::Data(key.clone()));
            if loop_node.variables == 2 {
                evaluator.locals.push(Val::Data(value.clone()));
            } else if range.as_map().is_none() {
                evaluator.locals[outer] = Val::Data(value.clone());
            }
        };
        if taint.unknown {
            enter(self, &(range.clone(), range.clone()));
            let secret = loop_node.filter.iter().chain([&loop_node.body]).any(|node| self.may_be_secret(node));
            return Ok(range.clone().secret_if(secret));
        }
        let entries = self.entries(loop_node, range)?;
        if let Fold::All | Fold::Exists = loop_node.fold {
            let mut short_circuit = ShortCircuit::new(loop_node.fold == Fold::Exists, taint);
            let _ = entries.iter().any(|entry| {
                enter(self, entry);
                short_circuit.add_operand(self, &loop_node.body)
            });
            return short_circuit.finish();
        }
        let mut results = Vec::new();
        for entry in entries {
            enter(self, &entry);
            let kept = match (&loop_node.filter, loop_node.fold) {
                (Some(filter), _) => self.test(filter, &mut taint)?,
                (None, Fold::ExistsOne) => self.test(&loop_node.body, &mut taint)?,
                (None, _) => Some(true),
            };
            match kept {
                Some(true) if loop_node.fold == Fold::ExistsOne => results.push((entry, Value::Null)),
                Some(true) => results.push((entry, self.value(&loop_node.body)?)),
                Some(false) => {}
                None => taint.secret |= self.may_be_secret(&loop_node.body),
            }
        }
        taint.derive(|| self.gather(loop_node.fold, results))
    }

    fn entries(&mut self, loop_node: &Loop, range: &Value) -> EvalResult<Vec<Entry>> {
        let entry =
            |key: Value, value: &Value| (key.secret_if(range.is_secret()), value.clone().secret_if(range.is_secret()));
        match range.exposed() {
            Value::List(items) => {
                self.budget.spend(items.len())?;
                Ok((0_i64..).zip(items.iter()).map(|(index, item)| entry(index.into(), item)).collect())
            }
            Value::Map(map) if loop_node.fold != Fold::SortBy => {
                self.budget.spend(map.len())?;
                self.budget.spend_bytes(map.keys().map(String::len).sum())?;
                Ok(sorted(map).into_iter().map(|(name, value)| entry(name.as_str().into(), value)).collect())
            }
            other => {
                let subject = loop_node.range.spelling().map_or("the value".to_owned(), |name| format!("`{name}`"));
                Err(format!("{subject} is {}, which this loop cannot go over", other.kind()))
            }
        }
    }

    fn gather(&mut self, fold: Fold, results: Vec<(Entry, Value)>) -> EvalResult<Value> {
        let (mut map, mut taint) = (Map::default(), Taint::default());
        match fold {
            Fold::All | Fold::Exists | Fold::ExistsOne => return Ok((results.len() == 1).into()),
            Fold::List => return Ok(results.into_iter().map(|(_, result)| result).collect()),
            Fold::SortBy => {
                let keyed = results.into_iter().map(|((_, item), key)| (key, item)).collect();
                return lists::sort_by_key(keyed, &mut self.budget);
            }
            Fold::Map => {
                for ((key, _), result) in results {
                    self.insert_new(&mut map, &key, result)?;
                }
            }
            Fold::Entries => {
                for (_, result) in results {
                    taint.note(&result);
                    if result.as_map().is_none() && !result.is_unknown() {
                        return Err(format!("`transformMapEntry` needs a map for each entry, not {}", result.kind()));
                    }
                    for (name, value) in result.as_map().into_iter().flatten() {
                        self.budget.spend(1)?;
                        let key = Value::from(name.as_str()).secret_if(result.is_secret());
                        self.insert_new(&mut map, &key, value.clone())?;
                    }
                }
            }
        }
        Ok(taint.apply(map.into()))
    }
}
