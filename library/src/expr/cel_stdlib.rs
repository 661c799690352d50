//! The functions that the `cel` crate computes. Their result depends on the whole of every argument.

use std::{
    collections::HashMap,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, LazyLock},
};

use cel::{
    Context, Env, ExecutionError, IdedExpr,
    common::ast::{CallExpr, Expr},
    extensions,
};

use super::{
    budget::Budget,
    excerpt,
    operators::{double, float, symbol},
    val::{EvalResult, Taint, Val, mismatch},
};
use crate::Value;

const GLOBALS: &str = "bool bytes double duration timestamp uint base64.decode base64.encode strings.quote math.abs \
    math.bitAnd math.bitNot math.bitOr math.bitShiftLeft math.bitShiftRight math.bitXor math.ceil math.floor \
    math.greatest math.least math.round math.sign math.sqrt math.trunc quote";
const METHODS: &str = "charAt contains endsWith format indexOf lastIndexOf lowerAscii replace split startsWith \
    substring trim upperAscii getDate getDayOfMonth getDayOfWeek getDayOfYear getFullYear getHours getMilliseconds \
    getMinutes getMonth getSeconds";
/// Setting up a call costs about as much as this many steps of our own.
const STEPS_PER_CALL: usize = 8;

static CONTEXT: LazyLock<Context<'static, 'static>> = LazyLock::new(|| {
    let mut env = Env::stdlib();
    for extension in [extensions::strings, extensions::math, extensions::encoders] {
        env.add_extension(extension).expect("each extension is added once");
    }
    Context::with_env(Arc::new(env))
});

pub(super) fn names() -> impl Iterator<Item = &'static str> {
    GLOBALS.split(' ').chain(METHODS.split(' '))
}

/// A call whose arguments are the variables `a0`, `a1` and so on.
pub(super) struct Call {
    name: &'static str,
    syntax: IdedExpr,
}

impl Call {
    pub(super) fn function(name: &str, arity: usize) -> Option<Call> {
        let method = METHODS.split(' ').find(|own| *own == name).map(|name| Call::new(name, arity, 1));
        method.or_else(|| GLOBALS.split(' ').find(|own| *own == name).map(|name| Call::global(name, arity)))
    }

    pub(super) fn global(name: &'static str, arity: usize) -> Call {
        Call::new(name, arity, 0)
    }

    fn new(name: &'static str, arity: usize, receivers: usize) -> Call {
        let mut args = (0..arity).map(|index| IdedExpr { id: 0, expr: Expr::Ident(format!("a{index}")) });
        let target = args.by_ref().take(receivers).next().map(Box::new);
        let func_name = match name {
            "quote" => "strings.quote",
            "math.greatest" => "math.@max",
            "math.least" => "math.@min",
            name => name,
        };
        let mut args: Vec<_> = args.collect();
        if func_name.starts_with("math.@") && args.len() > 2 {
            args = vec![IdedExpr { id: 0, expr: Expr::List(cel::common::ast::ListExpr::new(args)) }];
        }
        let call = CallExpr { func_name: func_name.to_owned(), target, args };
        Call { name, syntax: IdedExpr { id: 0, expr: Expr::Call(call) } }
    }

    pub(super) fn apply(&self, args: Vec<Val>, budget: &mut Budget) -> EvalResult {
        let mut taint = Taint::default();
        for arg in &args {
            if let Val::Cel { value: cel::Value::Bytes(bytes), .. } = arg {
                budget.spend_bytes(bytes.len())?;
            }
            taint |= arg.data().map_or(Ok(arg.taint()), |value| budget.inspect(value))?;
        }
        if taint.unknown {
            return Ok(Val::Data(taint.apply(Value::Unknown)));
        }
        budget.spend(STEPS_PER_CALL)?;
        budget.spend_bytes(self.extra_bytes(&args))?;
        Ok(from_cel(self.run(&args, taint)?)?.secret_if(taint.secret))
    }

    /// The cost of the functions that can take or make much more than their arguments, paid before they run.
    fn extra_bytes(&self, args: &[Val]) -> usize {
        let texts: Vec<_> = args.iter().filter_map(|arg| arg.data()?.as_str()).collect();
        match (self.name, &texts[..]) {
            ("replace", [text, old, new]) => text.matches(old).count().saturating_mul(new.len()),
            ("split", [text, separator]) => text.matches(separator).count() * 64,
            ("format", [text]) => text.matches('%').count() * 512,
            ("indexOf" | "lastIndexOf", [text, needle]) => text.len().saturating_mul(needle.len()) / 16,
            _ => 0,
        }
    }

    fn run(&self, args: &[Val], taint: Taint) -> EvalResult<cel::Value> {
        let mut context = CONTEXT.new_inner_scope();
        for (index, arg) in args.iter().enumerate() {
            let value = match arg {
                Val::Data(value) | Val::Optional(value) => to_cel(value),
                Val::Cel { value, .. } => value.clone(),
            };
            context.add_variable_from_value(format!("a{index}"), value);
        }
        let name = symbol(self.name);
        // The date and duration arithmetic underneath panics at the ends of its ranges.
        let result = catch_unwind(AssertUnwindSafe(|| context.resolve(&self.syntax)));
        result.map_err(|_| format!("`{name}` failed: a value is out of range"))?.map_err(|error| match error {
            ExecutionError::NoSuchOverload(_)
            | ExecutionError::UndeclaredReference(_)
            | ExecutionError::UnsupportedBinaryOperator(..)
            | ExecutionError::ValuesNotComparable(..) => mismatch(name, args.iter().map(Val::kind)),
            ExecutionError::FunctionError { message, .. } => {
                format!("`{name}` failed: {}", taint.detail(excerpt(&message)))
            }
            other => format!("`{name}` failed: {}", taint.detail(excerpt(&other.to_string()))),
        })
    }
}

/// A timestamp, a duration or bytes as a string.
pub(super) fn text_of(value: cel::Value) -> EvalResult<Value> {
    if let cel::Value::Bytes(bytes) = &value {
        let text = str::from_utf8(bytes).map_err(|_| "the bytes are not UTF-8 text; `base64` makes them so")?;
        return Ok(text.into());
    }
    let hidden = Taint { secret: true, unknown: false };
    from_cel(Call::global("string", 1).run(&[Val::Cel { value, secret: false }], hidden)?)?.into_value()
}

fn to_cel(value: &Value) -> cel::Value {
    match value.exposed() {
        Value::Bool(flag) => cel::Value::Bool(*flag),
        Value::Number(number) if let Some(int) = number.as_i64() => cel::Value::Int(int),
        Value::Number(number) => number.as_u64().map_or_else(|| cel::Value::Float(float(number)), cel::Value::UInt),
        Value::String(text) => (**text).into(),
        Value::List(items) => items.iter().map(to_cel).collect::<Vec<_>>().into(),
        Value::Map(map) => map.iter().map(|(key, item)| (key.clone(), to_cel(item))).collect::<HashMap<_, _>>().into(),
        _ => cel::Value::Null,
    }
}

fn from_cel(value: cel::Value) -> EvalResult {
    Ok(Val::Data(match value {
        cel::Value::Null => Value::Null,
        cel::Value::Bool(flag) => flag.into(),
        cel::Value::Int(number) => number.into(),
        cel::Value::UInt(number) => Value::Number(number.into()),
        cel::Value::Float(number) => double(number)?,
        cel::Value::String(text) => text.as_str().into(),
        cel::Value::List(items) => {
            items.iter().map(|item| from_cel(item.clone())?.into_value()).collect::<EvalResult<_>>()?
        }
        value => return Ok(Val::Cel { value, secret: false }),
    }))
}
