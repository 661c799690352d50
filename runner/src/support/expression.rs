//! Evaluates a module's expression, with an error that says where it stands.

use wirebay_library::{EvalError, Scope, Template, Value};

pub(crate) fn eval(template: &Template, scope: &Scope, place: &str) -> Result<Value, String> {
    template.eval(scope).map_err(|EvalError { path, message }| match path.is_empty() {
        true => format!("{place}: {message}"),
        false => format!("{place}.{path}: {message}"),
    })
}
