//! Walks a [`Node`], keeping track of what is secret and what is unknown.

use std::collections::HashMap;

use regex::Regex;

use super::{
    Scope,
    budget::Budget,
    excerpt,
    tree::{Access, Node, Presence},
    val::{EvalResult, Taint, Val},
};
use crate::{Map, Value, nearest};

pub(super) struct Evaluator<'a> {
    pub(super) scope: &'a Scope,
    pub(super) budget: Budget,
    pub(super) locals: Vec<Val>,
    /// So that a loop compiles its pattern once.
    pub(super) patterns: HashMap<String, Regex>,
}

impl<'a> Evaluator<'a> {
    pub(super) fn new(scope: &'a Scope) -> Evaluator<'a> {
        Evaluator { scope, budget: Budget::new(), locals: Vec::new(), patterns: HashMap::new() }
    }

    /// The value of a whole expression, which will lie `depth` levels down in its template's.
    pub(super) fn result(&mut self, node: &Node, depth: usize) -> EvalResult<Value> {
        let value = self.value(node)?;
        self.budget.inspect_at(&value, depth)?;
        Ok(value)
    }

    pub(super) fn value(&mut self, node: &Node) -> EvalResult<Value> {
        self.eval(node)?.into_value()
    }

    pub(super) fn eval(&mut self, node: &Node) -> EvalResult {
        self.budget.spend(1)?;
        match node {
            Node::Constant(constant) => Ok(constant.clone()),
            Node::Variable(name) => self.variable(name),
            Node::Local(slot, _) => Ok(self.locals[*slot].clone()),
            Node::Access { of, key, mode } => self.access(of, key, *mode),
            Node::List(items) => self.list(items),
            Node::Map(entries) => self.map(entries),
            Node::Conditional(parts) => self.conditional(parts),
            Node::Logic { settled_by, operands } => self.logic(*settled_by, operands),
            Node::Operator(operator, operands) => {
                let (left, right) = (self.eval(&operands[0])?, self.eval(&operands[1])?);
                operator.apply(left, right, &mut self.budget)
            }
            Node::Function(function, args) => self.all(args).and_then(|args| function.call(args, self)),
            Node::Standard(call, args) => self.all(args).and_then(|args| call.apply(args, &mut self.budget)),
            Node::Loop(loop_node) => self.run_loop(loop_node).map(Val::Data),
            Node::Bind(parts) => self.bind(parts),
            Node::Fallback(parts) => self.fallback(parts),
        }
    }

    fn all(&mut self, nodes: &[Node]) -> EvalResult<Vec<Val>> {
        nodes.iter().map(|node| self.eval(node)).collect()
    }

    fn variable(&self, name: &str) -> EvalResult {
        let variables = &self.scope.variables;
        match variables.iter().find(|(own, _)| *own == name) {
            Some((_, value)) => Ok(Val::Data(value.clone())),
            None => {
                let hint = nearest(name, variables.iter().map(|(name, _)| *name));
                Err(format!("there is no variable `{}` here{hint}", excerpt(name)))
            }
        }
    }

    fn access(&mut self, of: &Node, key: &Node, mode: Access) -> EvalResult {
        let (holder, key) = (self.eval(of)?, self.value(key)?);
        let optional = mode == Access::Optional || matches!(holder, Val::Optional(_));
        let holder = holder.into_value()?;
        self.budget.spend_bytes(key.as_text().map_or(0, |key| key.len()))?;
        let found = (Taint::of(&holder) | Taint::of(&key)).derive(|| {
            let found = match (holder.exposed(), key.exposed()) {
                (Value::Map(map), _) if let Some(name) = key.as_text() => map.get(&*name),
                (Value::List(items), Value::Number(index)) => {
                    index.as_u64().and_then(|index| items.get(usize::try_from(index).ok()?))
                }
                (Value::Null, _) => None,
                _ => return Err(self.missing(of, &holder, &key)),
            };
            match found {
                _ if mode == Access::Test => Ok(found.is_some().into()),
                Some(value) => Ok(value.clone()),
                None if optional => Ok(Value::Null),
                None => Err(self.missing(of, &holder, &key)),
            }
        })?;
        Ok(if optional && mode != Access::Test { Val::Optional(found) } else { Val::Data(found) })
    }

    fn missing(&mut self, of: &Node, holder: &Value, key: &Value) -> String {
        let subject = of.spelling().map_or("the value".to_owned(), |name| format!("`{name}`"));
        let part = match key {
            Value::String(name) => format!("field `{}`", excerpt(name)),
            Value::Number(index) => format!("item {}", excerpt(index.as_str())),
            Value::Secret(_) => "part under that secret key".to_owned(),
            other => return format!("{subject} cannot be indexed by {}", other.kind()),
        };
        match (holder, key) {
            (Value::Map(map), Value::String(name)) if name.len() <= 64 => {
                // `exists` and `all` can swallow this error on every iteration, so the search for a hint is charged to
                // the budget.
                let hint = self.budget.spend(map.len() * 8).map(|()| nearest(name, map.keys().map(String::as_str)));
                format!("{subject} has no {part}{}", hint.unwrap_or_default())
            }
            (Value::List(items), Value::Number(_)) => format!("{subject} has no {part}: its size is {}", items.len()),
            _ if holder.as_map().is_some() => format!("{subject} has no {part}"),
            _ => format!("{subject} is {}, and has no {part}", holder.kind()),
        }
    }

    /// An item of a literal, or `None` if it is left out. A secret or unknown that decides this taints the whole
    /// literal.
    fn item(&mut self, node: &Node, presence: Presence, whole: &mut Taint) -> EvalResult<Option<Value>> {
        let value = self.value(node)?;
        if presence == Presence::IfSome && (value.is_null() || value.is_unknown()) {
            whole.note(&value);
            return Ok(None);
        }
        Ok(Some(value))
    }

    fn list(&mut self, nodes: &[(Node, Presence)]) -> EvalResult {
        let (mut items, mut taint) = (Vec::with_capacity(nodes.len()), Taint::default());
        for (node, presence) in nodes {
            items.extend(self.item(node, *presence, &mut taint)?);
        }
        Ok(Val::Data(taint.apply(items.into())))
    }

    fn map(&mut self, nodes: &[(Node, Node, Presence)]) -> EvalResult {
        let (mut map, mut taint) = (Map::with_capacity_and_hasher(nodes.len(), Default::default()), Taint::default());
        for (key, value, presence) in nodes {
            let key = self.value(key)?;
            taint.note(&key);
            if let Some(value) = self.item(value, *presence, &mut taint)?
                && !key.is_unknown()
            {
                self.insert_new(&mut map, &key, value)?;
            }
        }
        Ok(Val::Data(taint.apply(map.into())))
    }

    pub(super) fn insert_new(&mut self, map: &mut Map, key: &Value, value: Value) -> EvalResult<()> {
        let name = key.as_text().ok_or_else(|| format!("a map's key cannot be {}", key.kind()))?;
        self.budget.spend_bytes(name.len())?;
        match map.insert(name.into_owned(), value) {
            None => Ok(()),
            Some(_) if key.is_secret() => Err("a secret key is in the map twice".to_owned()),
            Some(_) => Err(format!("the key {} is in the map twice", excerpt(&key.to_string()))),
        }
    }

    /// Evaluates a condition. `None` if it is unknown.
    pub(super) fn test(&mut self, node: &Node, taint: &mut Taint) -> EvalResult<Option<bool>> {
        let value = self.value(node)?;
        taint.note(&value);
        match value.as_bool() {
            None if !value.is_unknown() => {
                let subject = node.spelling().map_or("this one".to_owned(), |name| format!("`{name}`"));
                Err(format!("a condition must be true or false, and {subject} is {}", value.kind()))
            }
            answer => Ok(answer),
        }
    }

    /// Whether a branch that may or may not be taken would give a secret. Its errors wait until that is known.
    pub(super) fn may_be_secret(&mut self, node: &Node) -> bool {
        self.value(node).and_then(|value| self.budget.inspect(&value)).is_ok_and(|taint| taint.secret)
    }

    fn conditional(&mut self, [condition, yes, no]: &[Node; 3]) -> EvalResult {
        let mut taint = Taint::default();
        match self.test(condition, &mut taint)? {
            Some(answer) => Ok(self.eval(if answer { yes } else { no })?.secret_if(taint.secret)),
            None => {
                let secret = taint.secret || self.may_be_secret(yes) || self.may_be_secret(no);
                Ok(Val::Data(Value::Unknown.secret_if(secret)))
            }
        }
    }

    fn logic(&mut self, settled_by: bool, operands: &[Node]) -> EvalResult {
        let mut short_circuit = ShortCircuit::new(settled_by, Taint::default());
        let _ = operands.iter().any(|operand| short_circuit.add_operand(self, operand));
        short_circuit.finish().map(Val::Data)
    }

    fn bind(&mut self, [value, body]: &[Node; 2]) -> EvalResult {
        let value = self.eval(value)?;
        self.locals.push(value);
        let result = self.eval(body);
        self.locals.pop();
        result
    }

    fn fallback(&mut self, [optional, other]: &[Node; 2]) -> EvalResult {
        match self.value(optional)? {
            none if none.is_null() => Ok(self.eval(other)?.secret_if(none.is_secret())),
            unknown if unknown.is_unknown() => Ok(Val::Data(unknown.secret_if(self.may_be_secret(other)))),
            value => Ok(Val::Data(value)),
        }
    }
}

/// The result of `&&`, `||`, `all` or `exists`. One operand can settle it, whatever errors and unknowns the others hold.
pub(super) struct ShortCircuit {
    settled_by: bool,
    settled: bool,
    taint: Taint,
    error: Option<String>,
}

impl ShortCircuit {
    pub(super) fn new(settled_by: bool, taint: Taint) -> ShortCircuit {
        ShortCircuit { settled_by, settled: false, taint, error: None }
    }

    /// Evaluates one more operand, and returns whether evaluation can stop.
    pub(super) fn add_operand(&mut self, evaluator: &mut Evaluator, operand: &Node) -> bool {
        match evaluator.test(operand, &mut self.taint) {
            Ok(answer) => self.settled = answer == Some(self.settled_by),
            Err(error) if evaluator.budget.left() == 0 => self.error = Some(error),
            Err(error) => drop(self.error.get_or_insert(error)),
        }
        self.settled || evaluator.budget.left() == 0
    }

    pub(super) fn finish(self) -> EvalResult<Value> {
        if self.settled {
            return Ok(Value::from(self.settled_by).secret_if(self.taint.secret));
        }
        self.taint.derive(|| self.error.map_or(Ok((!self.settled_by).into()), Err))
    }
}
