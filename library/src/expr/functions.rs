//! The functions that Wirebay adds, and the standard ones that must see secrets, unknowns or exact numbers.

use std::ops::RangeInclusive;

use base64::Engine;
use cel::common::ast::operators as op;
use sha2::{Digest, Sha256};

use super::{
    cel_stdlib::Call,
    codec,
    eval::Evaluator,
    jinja, jinja_secrets, lists,
    operators::{self, is_integer, length},
    overlay::overlay,
    val::{EvalResult, Taint, Val, mismatch, sorted},
};
use crate::{Number, Value};

pub(super) struct Function {
    pub(super) name: &'static str,
    pub(super) usage: &'static str,
    /// A receiver counts as the first argument.
    pub(super) arity: RangeInclusive<usize>,
    inspection: Inspection,
}

/// How much of its arguments a function's result depends on.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Inspection {
    /// Only their kind and size. Items and fields are at most passed through.
    Shallow,
    Deep,
}

const fn function(
    name: &'static str,
    usage: &'static str,
    arity: RangeInclusive<usize>,
    inspection: Inspection,
) -> Function {
    Function { name, usage, arity, inspection }
}

pub(super) static ALL: [Function; 37] = {
    use Inspection::*;
    [
        function(op::LOGICAL_NOT, "!x", 1..=1, Shallow),
        function(op::NEGATE, "-x", 1..=1, Shallow),
        function("base64", "base64(text)", 1..=1, Deep),
        function("cidrHost", "cidrHost(network, number)", 2..=2, Deep),
        function("distinct", "list.distinct()", 1..=1, Deep),
        function("dyn", "dyn(x)", 1..=1, Shallow),
        function("file", "file(path)", 1..=1, Deep),
        function("filesDigest", "filesDigest(path)", 1..=1, Deep),
        function("flatten", "list.flatten(levels)", 1..=2, Shallow),
        function("fromJson", "fromJson(text)", 1..=1, Deep),
        function("fromYaml", "fromYaml(text)", 1..=1, Deep),
        function("fromYamlAll", "fromYamlAll(text)", 1..=1, Deep),
        function("hasValue", "optional.hasValue()", 1..=1, Shallow),
        function("int", "int(x)", 1..=1, Deep),
        function("join", "list.join(separator)", 1..=2, Deep),
        function("keys", "map.keys()", 1..=1, Shallow),
        function("lists.range", "lists.range(count)", 1..=1, Shallow),
        function("matches", "text.matches(pattern)", 2..=2, Deep),
        function("optional.none", "optional.none()", 0..=0, Shallow),
        function("optional.of", "optional.of(x)", 1..=1, Shallow),
        function("overlay", "overlay(value, parts)", 2..=2, Shallow),
        function("reverse", "list.reverse()", 1..=1, Shallow),
        function("secret", "secret(x)", 1..=1, Shallow),
        function("sha256", "sha256(text)", 1..=1, Deep),
        function("size", "size(x)", 1..=1, Shallow),
        function("slice", "list.slice(start, end)", 3..=3, Shallow),
        function("sort", "list.sort()", 1..=1, Shallow),
        function("string", "string(x)", 1..=1, Deep),
        function("template", "template(path, variables)", 1..=2, Deep),
        function("toJson", "toJson(x)", 1..=1, Deep),
        function("toYaml", "toYaml(x)", 1..=1, Deep),
        function("type", "type(x)", 1..=1, Shallow),
        function("urlEncode", "urlEncode(text)", 1..=1, Deep),
        function("value", "optional.value()", 1..=1, Shallow),
        function("values", "map.values()", 1..=1, Shallow),
        function("workspaceFile", "workspaceFile(path)", 1..=1, Deep),
        function("merge", "map.merge(other)", 2..=2, Shallow),
    ]
};

impl Function {
    pub(super) fn call(&self, args: Vec<Val>, evaluator: &mut Evaluator) -> EvalResult {
        match (self.name, &args[..]) {
            ("secret", [only]) => return Ok(only.clone().secret_if(true)),
            ("dyn", [only]) => return Ok(only.clone()),
            ("optional.none", []) => return Ok(Val::Optional(Value::Null)),
            ("optional.of", [only]) => return only.clone().into_value().map(Val::Optional),
            ("hasValue", [only]) => {
                return operators::Operator::Unequal.apply(only.clone(), Val::Data(Value::Null), &mut evaluator.budget);
            }
            ("base64" | "sha256", [Val::Cel { value: cel::Value::Bytes(bytes), secret }]) => {
                evaluator.budget.spend_bytes(bytes.len())?;
                return Ok(Val::Data(self.digest(bytes).secret_if(*secret)));
            }
            ("int" | "size" | "type" | op::NEGATE, [Val::Cel { .. }]) | ("int", [_]) if !is_whole(&args[0]) => {
                return Call::global(self.name, 1).apply(args, &mut evaluator.budget);
            }
            _ => {}
        }
        let args = args.into_iter().map(Val::into_value).collect::<EvalResult<Vec<_>>>()?;
        let mut taint = Taint::default();
        for arg in &args {
            evaluator.budget.spend_bytes(arg.as_text().map_or(0, |text| text.len()))?;
            taint |= if self.inspection == Inspection::Deep { evaluator.budget.inspect(arg)? } else { Taint::of(arg) };
        }
        // A template counts as read even while its variables are unknown.
        let file = match self.name {
            "file" | "template" if !args[0].is_unknown() => Some(evaluator.scope.file(&args[0])?.clone()),
            _ => None,
        };
        let exposed: Vec<_> = args.iter().map(Value::exposed).collect();
        if taint.unknown {
            return Ok(Val::Data(taint.apply(Value::Unknown)));
        }
        // With a secret list, separator or map of variables, the shape of the text is secret too.
        let has_plain_shape = !args.iter().any(Value::is_secret);
        let result = match (self.name, file, &exposed[..]) {
            ("file", Some(text), _) => Value::String(text),
            (_, Some(source), [Value::String(path), variables @ ..]) => {
                let text = jinja::render(path, &source, variables.first().copied(), taint, &mut evaluator.budget)?;
                let variables = variables.first().filter(|_| taint.secret && has_plain_shape);
                let in_parts = variables.and_then(|variables| jinja_secrets::render_in_parts(path, &source, variables));
                return Ok(Val::Data(
                    in_parts.filter(|it| *it == Value::secret(text.clone())).unwrap_or(taint.apply(text)),
                ));
            }
            ("join", ..) if has_plain_shape => return self.compute(&exposed, taint, evaluator).map(Val::Data),
            _ => self.compute(&exposed, taint, evaluator)?,
        };
        Ok(Val::Data(taint.apply(result)))
    }

    fn compute(&self, args: &[&Value], taint: Taint, evaluator: &mut Evaluator) -> EvalResult<Value> {
        use Value::{Bool, List, Map, Null, Number as Num, String as Text};
        let budget = &mut evaluator.budget;
        let count = |number: &Number| {
            let count = number.as_u64().and_then(|count| usize::try_from(count).ok());
            count.ok_or_else(|| format!("`{}` needs a whole number that is not negative", self.name))
        };
        if matches!(self.name, "keys" | "values" | "merge" | "reverse" | "slice" | "sort") {
            budget.spend(args.iter().filter_map(|arg| length(arg)).sum())?;
            budget.spend_bytes(args.iter().filter_map(|arg| arg.as_map()).flatten().map(|(key, _)| key.len()).sum())?;
        }
        Ok(match (self.name, args) {
            (op::LOGICAL_NOT, [Bool(flag)]) => (!flag).into(),
            (op::NEGATE, [Num(number)]) => negated(number),
            ("base64" | "sha256", [Text(text)]) => self.digest(text.as_bytes()),
            ("cidrHost", [Text(network), Num(host)]) => codec::cidr_host(network, host, taint)?,
            ("distinct", [List(items)]) => lists::distinct(items, budget)?,
            ("filesDigest", [Text(path)]) => evaluator.scope.attached(path, taint)?.digest.as_str().into(),
            ("flatten", [List(items)]) => lists::flatten(items, 1, budget)?,
            ("flatten", [List(items), Num(levels)]) => lists::flatten(items, count(levels)?, budget)?,
            ("fromJson", [Text(text)]) => codec::from_json(text, taint, budget)?,
            ("fromYaml", [Text(text)]) => codec::from_yaml(text, taint, budget)?,
            ("fromYamlAll", [Text(text)]) => codec::from_yaml_all(text, taint, budget)?,
            ("int", [whole]) => (*whole).clone(),
            ("join", [List(items)]) => lists::join(items, "", budget)?,
            ("join", [List(items), Text(separator)]) => lists::join(items, separator, budget)?,
            ("keys", [Map(map)]) => sorted(map).into_iter().map(|(name, _)| Value::from(name.as_str())).collect(),
            ("lists.range", [Num(end)]) => {
                budget.spend(count(end)?.saturating_mul(2))?;
                (0_i64..).take(count(end)?).map(Value::from).collect()
            }
            ("matches", [Text(text), Text(pattern)]) => evaluator.matches(text, pattern, taint)?.into(),
            ("merge", [Map(a), Map(b)]) => a.iter().chain(b.iter()).map(|(k, v)| (k.clone(), v.clone())).collect(),
            ("overlay", [value, Map(parts)]) => overlay(value, parts, budget)?,
            ("reverse", [List(items)]) => items.iter().rev().cloned().collect(),
            ("reverse", [Text(text)]) => text.chars().rev().collect::<String>().into(),
            ("size", [Text(text)]) => Num(text.chars().count().into()),
            ("size", [holder]) if let Some(size) = length(holder) => Num(size.into()),
            ("slice", [List(items), Num(start), Num(end)]) => {
                items.get(count(start)?..count(end)?).ok_or("the slice does not lie within the list")?.to_vec().into()
            }
            ("sort", [List(items)]) => {
                lists::sort_by_key(items.iter().map(|item| (item.clone(), item.clone())).collect(), budget)?
            }
            ("string", [scalar]) if let Some(text) = scalar.as_text() => (*text).into(),
            ("toJson", [value]) => codec::to_json(value, budget)?,
            ("toYaml", [value]) => codec::to_yaml(value, taint, budget)?,
            ("type", [value]) => type_name(value).into(),
            ("urlEncode", [Text(text)]) => codec::url_encode(text, budget)?,
            ("value", [Null]) => return Err("the optional has no value".to_owned()),
            ("value", [value]) => (*value).clone(),
            ("values", [Map(map)]) => sorted(map).into_iter().map(|(_, value)| value.clone()).collect(),
            ("workspaceFile", [Text(path)]) => {
                let text = evaluator.scope.attached(path, taint)?.text(path);
                let text = text.ok_or("the path names no text file; its arg must have `reads: text`")?;
                budget.spend_bytes(text.len())?;
                text.into()
            }
            _ => {
                let cause = mismatch(operators::symbol(self.name), args.iter().map(|arg| arg.kind()));
                return Err(format!("{cause}; it is written `{}`", self.usage));
            }
        })
    }

    fn digest(&self, bytes: &[u8]) -> Value {
        match self.name {
            "sha256" => hex::encode(Sha256::digest(bytes)).into(),
            _ => base64::engine::general_purpose::STANDARD.encode(bytes).into(),
        }
    }
}

impl Evaluator<'_> {
    fn matches(&mut self, text: &str, pattern: &str, taint: Taint) -> EvalResult<bool> {
        const STEPS_TO_COMPILE: usize = 20_000;
        self.budget.spend_bytes(text.len().saturating_mul(pattern.len()) / 8)?;
        if !self.patterns.contains_key(pattern) {
            self.budget.spend(STEPS_TO_COMPILE + pattern.len() * 8)?;
            let compiled = regex::Regex::new(pattern).map_err(|error| {
                let detail = error.to_string();
                let cause = detail.lines().last().unwrap_or_default().trim_start_matches("error: ");
                format!("the pattern is not a regular expression: {}", taint.detail(cause))
            })?;
            self.patterns.insert(pattern.to_owned(), compiled);
        }
        Ok(self.patterns[pattern].is_match(text))
    }
}

fn is_whole(arg: &Val) -> bool {
    matches!(arg.data().map(Value::exposed), Some(Value::Number(number)) if is_integer(number))
}

fn negated(number: &Number) -> Value {
    let text = match number.as_str().strip_prefix('-') {
        Some(positive) => positive.to_owned(),
        None if number.as_str() == "0" => "0".to_owned(),
        None => format!("-{number}"),
    };
    Value::Number(text.parse().unwrap_or_else(|_| number.clone()))
}

fn type_name(value: &Value) -> &'static str {
    match value {
        Value::Bool(_) => "bool",
        Value::Number(number) if is_integer(number) => "int",
        Value::Number(_) => "double",
        Value::String(_) => "string",
        Value::List(_) => "list",
        Value::Map(_) => "map",
        _ => "null_type",
    }
}
