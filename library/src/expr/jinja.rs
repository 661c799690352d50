//! The `template` function.

use std::{sync::LazyLock, thread};

use minijinja::{AutoEscape, Environment, Error, ErrorKind, UndefinedBehavior, syntax::SyntaxConfig, value::ValueKind};

use super::{
    budget::Budget,
    excerpt,
    operators::{float, is_integer},
    val::{EvalResult, Taint, sorted},
};
use crate::Value;

/// About 64 MB of text, or a million instructions.
const FUEL: u64 = 1_000_000;
const MAX_BYTES: usize = 256 << 10;
const STACK_PER_BYTE: usize = 4 << 10;
const AVAILABLE_STACK: usize = 1 << 20;

pub(super) static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut env = Environment::new();
    env.set_syntax(SyntaxConfig::builder().keep_trailing_newline(true).build().expect("the delimiters are standard"));
    env.set_undefined_behavior(UndefinedBehavior::Strict);
    env.set_auto_escape_callback(|_| AutoEscape::None);
    env.set_fuel(Some(FUEL));
    env.set_recursion_limit(100);
    // An error then knows which part of the source failed.
    env.set_debug(true);
    env.set_formatter(|out, state, value| match value.kind() {
        ValueKind::None => Err(Error::new(ErrorKind::InvalidOperation, "null cannot be part of a text")),
        ValueKind::Bool => Ok(out.write_str(if value.is_true() { "true" } else { "false" })?),
        _ => minijinja::escape_formatter(out, state, value),
    });
    env
});

/// Renders a template. The caller must have charged `variables` to the budget, and checked that they hold no unknown.
pub(super) fn render(
    path: &str,
    source: &str,
    variables: Option<&Value>,
    taint: Taint,
    budget: &mut Budget,
) -> EvalResult<Value> {
    if let Some(other) = variables.filter(|variables| variables.as_map().is_none()) {
        return Err(format!("a template's variables are a map, and this is {}", other.kind()));
    }
    budget.spend(source.len().min(MAX_BYTES) / 4)?;
    with_enough_stack(path, source, |source| run(path, source, variables, taint, budget))?
}

/// Compiles a template. The error has the line at fault, or 0.
pub(crate) fn check_template(path: &str, source: &str) -> Result<(), (u32, String)> {
    let compile = |source: &str| {
        let compiled = ENVIRONMENT.template_from_named_str(path, source).map(drop);
        compiled.map_err(|error| (error.line().unwrap_or(0) as u32, explain(&error, path, source, Taint::default())))
    };
    with_enough_stack(path, source, compile).map_err(|cause| (0, cause))?
}

/// Hands `work` the source with LF line ends, on a stack that is deep enough to compile it.
pub(super) fn with_enough_stack<T: Send>(
    path: &str,
    source: &str,
    work: impl FnOnce(&str) -> T + Send,
) -> EvalResult<T> {
    let source = source.replace("\r\n", "\n");
    if source.len() > MAX_BYTES {
        return Err(format!("{path} is longer than the limit of {} KiB for a template", MAX_BYTES >> 10));
    }
    // The compiler recurses along a chain such as `a + b + c` or `elif`, however long it is.
    let stack = source.len() * STACK_PER_BYTE;
    if stack <= AVAILABLE_STACK {
        return Ok(work(&source));
    }
    thread::scope(|scope| {
        let builder = thread::Builder::new().stack_size(AVAILABLE_STACK * 4 + stack);
        let running = builder.spawn_scoped(scope, || work(&source));
        running
            .map_err(|error| format!("cannot render {path}: {error}"))?
            .join()
            .map_err(|_| format!("cannot render {path}"))
    })
}

fn run(path: &str, source: &str, variables: Option<&Value>, taint: Taint, budget: &mut Budget) -> EvalResult<Value> {
    let template = ENVIRONMENT.template_from_named_str(path, source);
    let template = template.map_err(|error| explain(&error, path, source, Taint::default()))?;
    let rendered = template.render_captured(variables.map_or(().into(), convert));
    let spent = rendered.as_ref().ok().and_then(|rendered| rendered.state().fuel_levels());
    budget.spend(spent.map_or(FUEL, |(spent, _)| spent) as usize)?;
    let rendered = rendered.map_err(|error| explain(&error, path, source, taint))?;
    budget.spend_bytes(rendered.output().len())?;
    Ok(rendered.output().into())
}

fn explain(error: &Error, path: &str, source: &str, taint: Taint) -> String {
    let line = error.line().map(|line| format!(":{line}")).unwrap_or_default();
    let cause = match error.kind() {
        ErrorKind::OutOfFuel => format!("it costs more than the limit of {FUEL} steps"),
        kind => kind.to_string(),
    };
    let whole_line = || source.lines().nth(error.line()?.checked_sub(1)?);
    let part = error.range().and_then(|range| source.get(range));
    // The detail may quote a value. The template's own text cannot, so the whole line stands in for the detail.
    let within = whole_line().filter(|line| taint.secret && Some(line.trim()) != part);
    let part = [("at", part), ("in", within)].into_iter();
    let part: String = part.filter_map(|(word, text)| Some(format!(" {word} `{}`", excerpt(text?)))).collect();
    let detail = error.detail().filter(|_| !(taint.secret && error.kind() == ErrorKind::UndefinedError));
    let detail = detail.map(|detail| format!(": {}", taint.detail(excerpt(detail))));
    format!("{path}{line}: {cause}{part}{}", detail.unwrap_or_default())
}

pub(super) fn convert(value: &Value) -> minijinja::Value {
    match value.exposed() {
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) if let Some(int) = number.as_i64() => int.into(),
        Value::Number(number) if is_integer(number) => number.as_i128().map_or(number.as_str().into(), Into::into),
        Value::Number(number) => float(number).into(),
        Value::String(text) => text.clone().into(),
        Value::List(items) => items.iter().map(convert).collect(),
        Value::Map(map) => {
            minijinja::Value::from_pairs(sorted(map).into_iter().map(|(name, item)| (name.as_str(), convert(item))))
        }
        _ => ().into(),
    }
}
