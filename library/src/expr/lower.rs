//! From an expression's text to its [`Node`], by way of the `cel` crate's syntax tree.

use cel::{
    IdedExpr,
    common::ast::{CallExpr, ComprehensionExpr, EntryExpr, Expr, LiteralValue, operators as op},
    parser::{
        PrattParser,
        pratt_parser::{Lexer, TokenKind},
    },
};

use super::{
    Reads, cel_stdlib, excerpt, functions,
    operators::{self, Operator},
    tree::{Access, Fold, Loop, Node, Presence},
    val::{EvalResult, Val},
};
use crate::{Files, Value, nearest};

/// The parser builds a chain such as `a + b + c` without limit, and then clones and drops it recursively.
const MAX_OPERATORS: usize = 500;
const MAX_BRACKETS: u16 = 32;
const MAX_DEPTH: usize = 128;
const MAX_BYTES: usize = 256 << 10;

const NAMESPACES: [&str; 6] = ["base64", "cel", "lists", "math", "optional", "strings"];
const TYPES: [&str; 8] = ["bool", "bytes", "double", "int", "list", "map", "null_type", "string"];
/// The loop macros that the parser does not expand, each with its number of variables.
const LOOPS: [(&str, Fold, usize); 8] = [
    ("all", Fold::All, 2),
    ("exists", Fold::Exists, 2),
    ("existsOne", Fold::ExistsOne, 2),
    ("exists_one", Fold::ExistsOne, 2),
    ("transformList", Fold::List, 2),
    ("transformMap", Fold::Map, 2),
    ("transformMapEntry", Fold::Entries, 2),
    ("sortBy", Fold::SortBy, 1),
];
const OTHER_MACROS: [&str; 6] = ["cel.bind", "filter", "has", "map", "or", "orValue"];

pub(super) fn parse(source: &str, reads: &mut Reads) -> EvalResult<Node> {
    check_size(source)?;
    let parser = PrattParser::new()
        .max_recursion_depth(MAX_BRACKETS)
        .enable_optional_syntax(true)
        .enable_ident_escape_syntax(true)
        .enable_variadic_operator_asts(true);
    let syntax = parser.parse(source).map_err(|errors| match errors.errors.first() {
        Some(error) if error.pos.0 > 1 => format!("{} (line {} of the expression)", excerpt(&error.msg), error.pos.0),
        Some(error) => excerpt(&error.msg),
        None => "this is not an expression".to_owned(),
    })?;
    Lowering { reads, locals: Vec::new(), depth: 0 }.node(&syntax)
}

fn check_size(source: &str) -> EvalResult<()> {
    use TokenKind::*;
    if source.is_empty() {
        return Err("the expression is empty".to_owned());
    }
    if source.len() > MAX_BYTES {
        return Err(format!("the expression is longer than the limit of {} KiB", MAX_BYTES >> 10));
    }
    let (mut lexer, mut operators) = (Lexer::new(source), 0);
    for _ in 0..source.len() {
        match lexer.lex().kind {
            TokEnd => break,
            TokWhitespace | TokComment | TokNull | TokFalse | TokTrue | TokInt | TokUint | TokFloat | TokString
            | TokBytes | TokIdent | TokComma | TokColon | TokRightBracket | TokRightBrace | TokRightParen => {}
            _ => operators += 1,
        }
    }
    match operators {
        0..=MAX_OPERATORS => Ok(()),
        _ => Err(format!("the expression has more than the limit of {MAX_OPERATORS} operators and brackets")),
    }
}

struct Lowering<'a> {
    reads: &'a mut Reads,
    locals: Vec<String>,
    depth: usize,
}

impl Lowering<'_> {
    fn node(&mut self, syntax: &IdedExpr) -> EvalResult<Node> {
        let node = self.node_without_path(syntax)?;
        self.reads.paths.extend(path_of(&node));
        Ok(node)
    }

    /// Lowers a node without recording the path that it reads, since the caller may extend that path.
    fn node_without_path(&mut self, syntax: &IdedExpr) -> EvalResult<Node> {
        if self.depth >= MAX_DEPTH {
            return Err(format!("the expression nests deeper than the limit of {MAX_DEPTH} operations"));
        }
        self.depth += 1;
        let node = match &syntax.expr {
            Expr::Literal(literal) => constant(literal).map(Node::Constant),
            Expr::Ident(name) => Ok(self.name(name)),
            Expr::Select(select) => {
                let mode = if select.test { Access::Test } else { Access::Required };
                self.access(&select.operand, text(&select.field), mode)
            }
            Expr::Call(call) => self.call(call),
            Expr::Comprehension(comprehension) => self.comprehension(comprehension),
            other => self.collection(other),
        };
        self.depth -= 1;
        node
    }

    fn nodes<'s>(&mut self, syntax: impl IntoIterator<Item = &'s IdedExpr>) -> EvalResult<Vec<Node>> {
        syntax.into_iter().map(|syntax| self.node(syntax)).collect()
    }

    fn boxed<const N: usize>(&mut self, syntax: [&IdedExpr; N]) -> EvalResult<Box<[Node; N]>> {
        self.nodes(syntax)?.try_into().map_err(|_| unsupported())
    }

    fn name(&self, name: &str) -> Node {
        match self.locals.iter().rposition(|local| local == name) {
            Some(slot) => Node::Local(slot, name.to_owned()),
            None if TYPES.contains(&name) => text(name),
            None => Node::Variable(name.to_owned()),
        }
    }

    fn collection(&mut self, syntax: &Expr) -> EvalResult<Node> {
        let presence = |optional| if optional { Presence::IfSome } else { Presence::Always };
        match syntax {
            Expr::List(list) => {
                let optional = |index| list.optional_indices.binary_search(&index).is_ok();
                let items = self.nodes(&list.elements)?.into_iter().enumerate();
                Ok(Node::List(items.map(|(index, item)| (item, presence(optional(index)))).collect()))
            }
            Expr::Map(map) => {
                let entries = map.entries.iter().map(|entry| match &entry.expr {
                    EntryExpr::MapEntry(entry) => {
                        Ok((self.node(&entry.key)?, self.node(&entry.value)?, presence(entry.optional)))
                    }
                    EntryExpr::StructField(_) => Err(unsupported()),
                });
                entries.collect::<EvalResult<_>>().map(Node::Map)
            }
            _ => Err(unsupported()),
        }
    }

    fn access(&mut self, of: &IdedExpr, key: Node, mode: Access) -> EvalResult<Node> {
        let goes_on = key.constant().is_some_and(|key| key.as_str().is_some());
        let of = if goes_on { self.node_without_path(of)? } else { self.node(of)? };
        Ok(Node::Access { of: Box::new(of), key: Box::new(key), mode })
    }

    fn call(&mut self, call: &CallExpr) -> EvalResult<Node> {
        match (call.func_name.as_str(), call.target.as_deref(), &call.args[..]) {
            (op::CONDITIONAL, None, [condition, yes, no]) => self.boxed([condition, yes, no]).map(Node::Conditional),
            (name @ (op::LOGICAL_AND | op::LOGICAL_OR), None, operands) => {
                Ok(Node::Logic { settled_by: name == op::LOGICAL_OR, operands: self.nodes(operands)? })
            }
            (name @ (op::INDEX | op::OPT_INDEX | op::OPT_SELECT), None, [of, key]) => {
                let key = self.node(key)?;
                self.access(of, key, if name == op::INDEX { Access::Required } else { Access::Optional })
            }
            (name, None, [left, right]) if let Some(operator) = Operator::named(name) => {
                Ok(Node::Operator(operator, self.boxed([left, right])?))
            }
            ("or" | "orValue", Some(optional), [other]) => self.boxed([optional, other]).map(Node::Fallback),
            (name, Some(IdedExpr { expr: Expr::Ident(space), .. }), args)
                if NAMESPACES.contains(&space.as_str()) && !self.locals.contains(space) =>
            {
                self.function(&format!("{space}.{name}"), None, args)
            }
            (name, Some(range), args) if let Some((_, fold, count)) = LOOPS.iter().find(|(own, ..)| *own == name) => {
                let filters = matches!(fold, Fold::List | Fold::Map | Fold::Entries);
                let (variables, filter, body) = match args.split_at_checked(*count) {
                    Some((variables, [body])) => (variables, None, body),
                    Some((variables, [filter, body])) if filters => (variables, Some(filter), body),
                    _ => return Err(format!("`{name}` takes the names of its variables, and then an expression")),
                };
                let variables = variables.iter().map(variable).collect::<EvalResult<Vec<_>>>()?;
                self.loop_node(*fold, range, &variables, filter, body)
            }
            (name, target, args) => self.function(name, target, args),
        }
    }

    fn function(&mut self, name: &str, target: Option<&IdedExpr>, args: &[IdedExpr]) -> EvalResult<Node> {
        if let ("cel.bind", [local, value, body]) = (name, args) {
            let value = self.node(value)?;
            self.locals.push(variable(local)?.to_owned());
            let body = self.node(body)?;
            self.locals.pop();
            return Ok(Node::Bind(Box::new([value, body])));
        }
        let args = self.nodes(target.into_iter().chain(args))?;
        if let Some(function) = functions::ALL.iter().find(|function| function.name == name) {
            if !function.arity.contains(&args.len()) {
                return Err(format!("`{name}` is written `{}`", function.usage));
            }
            if matches!(name, "file" | "template") {
                match args[0].constant().and_then(Value::as_str) {
                    Some(path) => {
                        self.reads.files.insert(Files::key(path));
                        self.reads.templates.extend((name == "template").then(|| Files::key(path)));
                    }
                    None => self.reads.computed_files = true,
                }
            }
            return Ok(Node::Function(function, args));
        }
        if let Some(call) = cel_stdlib::Call::function(name, args.len()) {
            return Ok(Node::Standard(Box::new(call), args));
        }
        let macros = || LOOPS.iter().map(|(name, ..)| *name).chain(OTHER_MACROS);
        if macros().any(|own| own == name) {
            return Err(format!("`{name}` does not take these arguments"));
        }
        let known = functions::ALL.iter().map(|function| function.name).chain(cel_stdlib::names()).chain(macros());
        Err(format!("there is no function `{}`{}", excerpt(name), nearest(name, known)))
    }

    /// The parser expands the standard macros into folds over an accumulator. This tells which macro each one was.
    fn comprehension(&mut self, syntax: &ComprehensionExpr) -> EvalResult<Node> {
        fn operands(syntax: &IdedExpr) -> &[IdedExpr] {
            if let Expr::Call(call) = &syntax.expr { &call.args } else { &[] }
        }
        fn appended(syntax: &IdedExpr) -> EvalResult<&IdedExpr> {
            match operands(syntax) {
                [_, IdedExpr { expr: Expr::List(list), .. }] => list.elements.first().ok_or_else(unsupported),
                _ => Err(unsupported()),
            }
        }
        let (fold, filter, body) = match (&syntax.accu_init.expr, operands(&syntax.loop_step)) {
            (Expr::Literal(LiteralValue::Boolean(start)), [_, test]) => {
                (if *start.inner() { Fold::All } else { Fold::Exists }, None, test)
            }
            (Expr::Literal(LiteralValue::Int(_)), [test, _, _]) => (Fold::ExistsOne, None, test),
            (Expr::List(_), [filter, step, _]) => (Fold::List, Some(filter), appended(step)?),
            _ => (Fold::List, None, appended(&syntax.loop_step)?),
        };
        self.loop_node(fold, &syntax.iter_range, &[&syntax.iter_var], filter, body)
    }

    fn loop_node(
        &mut self,
        fold: Fold,
        range: &IdedExpr,
        variables: &[&str],
        filter: Option<&IdedExpr>,
        body: &IdedExpr,
    ) -> EvalResult<Node> {
        let (range, outer) = (self.node(range)?, self.locals.len());
        self.locals.extend(variables.iter().map(|name| (*name).to_owned()));
        let filter = filter.map(|filter| self.node(filter)).transpose()?;
        let body = self.node(body)?;
        self.locals.truncate(outer);
        Ok(Node::Loop(Box::new(Loop { fold, range, variables: variables.len(), filter, body })))
    }
}

fn path_of(node: &Node) -> Option<Vec<String>> {
    match node {
        Node::Variable(name) => Some(vec![name.clone()]),
        Node::Access { of, key, .. } => {
            let (field, mut path) = (key.constant()?.as_str()?, path_of(of)?);
            path.push(field.to_owned());
            Some(path)
        }
        _ => None,
    }
}

fn variable(syntax: &IdedExpr) -> EvalResult<&str> {
    if let Expr::Ident(name) = &syntax.expr { Ok(name) } else { Err("a variable must be a simple name".to_owned()) }
}

fn text(text: &str) -> Node {
    Node::Constant(Val::Data(text.into()))
}

fn constant(literal: &LiteralValue) -> EvalResult {
    Ok(Val::Data(match literal {
        LiteralValue::Null => Value::Null,
        LiteralValue::Boolean(flag) => (*flag.inner()).into(),
        LiteralValue::Int(number) => (*number.inner()).into(),
        LiteralValue::UInt(number) => Value::Number((*number.inner()).into()),
        LiteralValue::Double(number) => operators::double(*number.inner())?,
        LiteralValue::String(text) => text.inner().into(),
        LiteralValue::Bytes(bytes) => return Ok(Val::Cel { value: bytes.inner().to_vec().into(), secret: false }),
    }))
}

fn unsupported() -> String {
    "this syntax is not supported; a map is written `{'name': value}`".to_owned()
}
