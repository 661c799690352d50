//! Gives args, or paths inside them, the values that someone names on a command line.

use super::{Component, FieldError, Library};
use crate::{Instance, Problem, ProblemKind, Value, ValuePath, blueprint::field, read_data};

fn path_in_instance(path: &ValuePath) -> ValuePath {
    field(&["args"]).then(path.segments().to_vec())
}

fn is_within(path: &ValuePath, above: &ValuePath) -> bool {
    path.segments().starts_with(above.segments())
}

fn bad_args(component: &Component, instance: &Instance) -> Vec<FieldError> {
    let mut faults = Vec::new();
    component.read_args(&instance.args, instance, &mut faults);
    faults.retain(|fault| fault.kind == ProblemKind::BadArg);
    faults
}

/// The number, boolean, list or map that `text` would be in a file.
fn as_data(text: &str) -> Option<Value> {
    let items = read_data("", format!("[{text}\n]").as_bytes()).ok()?;
    let [value] = items.as_list()? else { return None };
    match value {
        Value::Number(_) | Value::Bool(_) => value.as_text()? == text,
        Value::List(_) | Value::Map(_) => text.starts_with(['[', '{']),
        _ => false,
    }
    .then(|| value.clone())
}

impl Library {
    /// What `text` stands for at `path` in the instance's args: data if the schema takes that there, and otherwise text.
    pub fn read_arg(&self, instance: &Instance, path: &ValuePath, text: &str) -> Value {
        let fits = |value: &Value| self.with_args(instance, &[(path.clone(), value.clone())]).is_ok();
        let literal = Value::from(text);
        as_data(text).filter(|data| fits(data) || !fits(&literal)).unwrap_or(literal)
    }

    /// The instance with these values in its args, each in the type that its schema asks for. What was wrong elsewhere
    /// in its args is no reason to fail.
    pub fn with_args(&self, instance: &Instance, values: &[(ValuePath, Value)]) -> Result<Instance, Vec<Problem>> {
        let problem = |FieldError { kind, field, cause }| {
            let message = format!("instance `{}`, `{field}`: {cause}", instance.id);
            Problem::error(kind, message).of(instance.id.as_str().into()).in_field(field.to_string())
        };
        let component = self.component(&instance.component).map_err(|fault| vec![problem(fault)])?;
        let with = |args: &Value| Instance { args: args.as_map().cloned().unwrap_or_default(), ..instance.clone() };
        let mut args = Value::from(instance.args.clone());
        for (path, value) in values {
            if path.is_empty() || !path.set(&mut args, value.clone()) {
                let cause = "the arg's value has no such place";
                return Err(vec![problem(FieldError::new(ProblemKind::BadArg, path_in_instance(path), cause))]);
            }
        }
        let typed = Value::from(self.typed(&with(&args)).args);
        for (path, _) in values {
            path.set(&mut args, path.get(&typed).unwrap_or_default());
        }
        let (changed, known) = (with(&args), bad_args(component, instance));
        let set: Vec<_> = values.iter().map(|(path, _)| path_in_instance(path)).collect();
        let counts = |fault: &FieldError| {
            set.iter().any(|path| is_within(&fault.field, path))
                || !known.iter().any(|it| it.field == fault.field && it.cause == fault.cause)
        };
        let problems: Vec<_> = bad_args(component, &changed).into_iter().filter(counts).map(problem).collect();
        if problems.is_empty() { Ok(changed) } else { Err(problems) }
    }
}
