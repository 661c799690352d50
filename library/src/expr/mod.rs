//! CEL expressions inside `${{ }}`.
//!
//! The `cel` crate parses them and computes its leaf functions. It knows neither secrets nor unknowns, so everything
//! that moves values about is evaluated here, over [`Value`].

mod budget;
mod cel_stdlib;
mod codec;
mod eval;
mod functions;
mod jinja;
mod jinja_secrets;
mod lists;
mod loops;
mod lower;
mod operators;
mod overlay;
mod scan;
#[cfg(test)]
mod tests;
mod tree;
mod val;

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    sync::{Arc, Mutex, PoisonError},
};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub(crate) use self::jinja::check_template;
use self::{eval::Evaluator, scan::Piece, tree::Node};
use crate::{Definition, Files, Segment, Sources, Value, ValuePath, nearest, value::TextBuilder};

/// A value whose strings may hold expressions. It serializes as its source, and is cheap to clone.
#[derive(Clone)]
pub struct Template(Arc<Parsed>);

struct Parsed {
    source: Value,
    root: Part,
    reads: Reads,
}

enum Part {
    Literal(Value),
    Whole(ValuePath, Expression),
    Text(ValuePath, Vec<Span>),
    List(Vec<Part>),
    Map(Vec<(String, Part)>),
}

enum Span {
    Text(String),
    Expression(Expression),
}

struct Expression {
    source: String,
    node: Node,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct TemplateError {
    /// Which string of the source is wrong.
    pub path: ValuePath,
    pub message: String,
}

/// Quotes the expression, and never a secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct EvalError {
    /// Which string of the source failed.
    pub path: ValuePath,
    pub message: String,
}

/// What a template's expressions read, as far as their text tells.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reads {
    /// Each free variable with the constant fields selected from it: `["resources", "id", "hex"]`.
    pub paths: BTreeSet<Vec<String>>,
    /// The constant paths given to `file()` and `template()`.
    pub files: BTreeSet<String>,
    /// Those of `files` that are given to `template()`.
    pub templates: BTreeSet<String>,
    /// Whether some path given to `file()` or `template()` is computed.
    pub computed_files: bool,
}

impl Template {
    pub fn parse(source: Value) -> Result<Template, TemplateError> {
        let mut reads = Reads::default();
        let root = Part::parse(&source, &mut Vec::new(), &mut reads)?;
        Ok(Template(Arc::new(Parsed { source, root, reads })))
    }

    pub fn source(&self) -> &Value {
        &self.0.source
    }

    /// Whether it holds no expression. Its value can still differ from its source, by a `$${{`.
    pub fn is_literal(&self) -> bool {
        matches!(self.0.root, Part::Literal(_))
    }

    pub fn reads(&self) -> Reads {
        self.0.reads.clone()
    }

    pub fn eval(&self, scope: &Scope) -> Result<Value, EvalError> {
        self.0.root.eval(&mut Evaluator::new(scope))
    }
}

impl fmt::Debug for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Template").field(self.source()).finish()
    }
}

impl Serialize for Template {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.source().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Template {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Template, D::Error> {
        Template::parse(Value::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}

impl Part {
    fn parse(source: &Value, at: &mut Vec<Segment>, reads: &mut Reads) -> Result<Part, TemplateError> {
        let path = |at: &[Segment]| ValuePath::default().then(at.iter().cloned());
        if at.len() >= Value::MAX_DEPTH && matches!(source, Value::List(_) | Value::Map(_)) {
            return Err(TemplateError { path: path(at), message: budget::too_deep() });
        }
        let mut child = |segment, value| {
            at.push(segment);
            let part = Part::parse(value, at, reads);
            at.pop();
            part
        };
        match source {
            Value::List(items) => {
                let parts = items.iter().enumerate().map(|(index, item)| child(Segment::Index(index), item));
                let parts = parts.collect::<Result<Vec<_>, _>>()?;
                let literal: Option<Value> = parts.iter().map(Part::literal).collect();
                Ok(literal.map_or(Part::List(parts), Part::Literal))
            }
            Value::Map(map) => {
                let parts =
                    map.iter().map(|(name, item)| Ok((name.clone(), child(Segment::Field(name.clone()), item)?)));
                let parts = parts.collect::<Result<Vec<_>, _>>()?;
                let literal: Option<Value> =
                    parts.iter().map(|(name, part)| Some((name.clone(), part.literal()?))).collect();
                Ok(literal.map_or(Part::Map(parts), Part::Literal))
            }
            Value::String(text) if text.contains(scan::OPEN) => {
                Part::parse_text(text, path(at), reads).map_err(|message| TemplateError { path: path(at), message })
            }
            value => Ok(Part::Literal(value.clone())),
        }
    }

    fn parse_text(text: &str, path: ValuePath, reads: &mut Reads) -> Result<Part, String> {
        let mut spans = Vec::new();
        for piece in scan::pieces(text)? {
            spans.push(match piece {
                Piece::Text(text) => Span::Text(text),
                Piece::Expression(source) => {
                    let node = lower::parse(source, reads).map_err(|cause| with_expression(source, &cause))?;
                    Span::Expression(Expression { source: source.to_owned(), node })
                }
            });
        }
        Ok(match <[Span; 1]>::try_from(spans) {
            Ok([Span::Text(text)]) => Part::Literal(text.into()),
            Ok([Span::Expression(expression)]) => Part::Whole(path, expression),
            Err(spans) => Part::Text(path, spans),
        })
    }

    fn literal(&self) -> Option<Value> {
        if let Part::Literal(value) = self { Some(value.clone()) } else { None }
    }

    fn eval<'a>(&'a self, evaluator: &mut Evaluator<'a>) -> Result<Value, EvalError> {
        let failed = |path: &ValuePath, expression: &Expression, cause: String| EvalError {
            path: path.clone(),
            message: with_expression(&expression.source, &cause),
        };
        match self {
            Part::Literal(value) => Ok(value.clone()),
            Part::List(parts) => parts.iter().map(|part| part.eval(evaluator)).collect(),
            Part::Map(parts) => parts.iter().map(|(name, part)| Ok((name.clone(), part.eval(evaluator)?))).collect(),
            Part::Whole(path, expression) => evaluator
                .result(&expression.node, path.segments().len())
                .map_err(|cause| failed(path, expression, cause)),
            Part::Text(path, spans) => {
                let (mut text, mut taint) = (TextBuilder::default(), val::Taint::default());
                for span in spans {
                    match span {
                        Span::Text(literal) => text.push_plain(literal),
                        Span::Expression(expression) => {
                            let fail = |cause| failed(path, expression, cause);
                            let value = evaluator.result(&expression.node, 0).map_err(fail)?;
                            taint.note(&value);
                            if !value.is_unknown() {
                                text.push(&value).ok_or_else(|| fail(not_text(&value)))?;
                            }
                        }
                    }
                }
                Ok(if taint.unknown { taint.apply(Value::Unknown) } else { text.finish() })
            }
        }
    }
}

fn not_text(value: &Value) -> String {
    let advice = match value.exposed() {
        Value::Null => "give it a fallback, such as `x != null ? x : ''`",
        Value::List(_) => "use `join` or `toJson`",
        _ => "select a field, or use `toJson`",
    };
    format!("the result is {}, which cannot be part of a text; {advice}", value.kind())
}

fn with_expression(source: &str, cause: &str) -> String {
    format!("in `${{{{ {} }}}}`: {cause}", excerpt(source))
}

/// The start of a text, on one line.
fn excerpt(text: &str) -> String {
    const LENGTH: usize = 160;
    let mut line = text.trim().lines().map(str::trim).collect::<Vec<_>>().join(" ");
    if let Some((end, _)) = line.char_indices().nth(LENGTH) {
        line.replace_range(end.., "…");
    }
    line
}

/// The variables and files that expressions see. Clones are cheap, and share one note of the files read.
#[derive(Clone)]
pub struct Scope {
    variables: Vec<(&'static str, Value)>,
    files: Files,
    attached: Option<Arc<BTreeMap<String, Sources>>>,
    read: Arc<Mutex<BTreeSet<String>>>,
}

impl Scope {
    pub fn new(files: Files) -> Scope {
        Scope { variables: Vec::new(), files, attached: None, read: Arc::default() }
    }

    /// With the module's files, and those that the instance's args name.
    pub fn of(definition: &Definition) -> Scope {
        let attached = (!definition.attached.is_empty()).then(|| Arc::new(definition.attached.clone()));
        Scope { attached, ..Scope::new(definition.files.clone()) }
    }

    /// This scope with a variable added or replaced.
    pub fn with(mut self, name: &'static str, value: impl Into<Value>) -> Scope {
        self.variables.retain(|(other, _)| *other != name);
        self.variables.push((name, value.into()));
        self
    }

    /// This scope with other files of the module.
    pub fn with_files(self, files: Files) -> Scope {
        Scope { files, ..self }
    }

    /// The keys of the files that evaluations have read so far.
    pub fn files_read(&self) -> BTreeSet<String> {
        self.read.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn attached(&self, path: &str, taint: val::Taint) -> Result<&Sources, String> {
        self.attached.as_ref().and_then(|all| all.get(path)).ok_or_else(|| {
            format!(
                "the path must be the value of an arg that has `reads`; {}",
                taint.detail(format!("`{}` is not", excerpt(path)))
            )
        })
    }

    fn file(&self, path: &Value) -> Result<&Arc<str>, String> {
        let name = path.as_str().ok_or_else(|| format!("a file's path is a string, and this is {}", path.kind()))?;
        if path.is_secret() {
            // The paths that were read are recorded in the clear.
            return Err("a file's path cannot be secret".to_owned());
        }
        let key = Files::key(name);
        let text = self.files.get(&key).ok_or_else(|| {
            let hint = nearest(&key, self.files.iter().map(|(name, _)| name.as_str()));
            format!("the module's folder has no text file `{}`{hint}", excerpt(name))
        })?;
        self.read.lock().unwrap_or_else(PoisonError::into_inner).insert(key);
        Ok(text)
    }
}
