//! Refuses each answer that an operation would not use, unless it says what holds already.

use wirebay_library::{Key, Node, SecretOrigin, Segment, Value, nearest};
use wirebay_runner::SecretHome;

use crate::{
    Error, ErrorCode,
    executor::{ASK, unused_answer},
    ledger::Ledger,
    model::{OperationRequest, OperationType},
    planner::{Answers, Declared, missing_args},
};

pub(super) struct AnswerCheck<'a> {
    pub declared: &'a Declared,
    pub ledger: &'a Ledger,
    pub request: &'a OperationRequest,
    /// The answers that fill in a missing value.
    pub taken: &'a Answers,
}

/// Why an answer would be ignored, and what to do instead. It shows no value, which may be secret.
type Objection = Option<String>;

impl AnswerCheck<'_> {
    pub(super) fn run(&self) -> Result<(), Error> {
        let (graph, mut refusals) = (&self.declared.graph, Vec::new());
        for (key, answers) in &self.request.answers {
            match self.declared.nearest(&key.as_str().into()) {
                Some(node) if node.key.as_str() == key => {
                    refusals.extend(answers.iter().filter_map(|(field, answer)| self.refusal(node, field, answer)));
                }
                Some(node) if node.is_unexpanded() => {}
                _ => {
                    let hint = nearest(key, graph.nodes.keys().map(Key::as_str));
                    refusals.push(format!("the answers name `{key}`, which the project does not have{hint}"));
                }
            }
        }
        if refusals.is_empty() { Ok(()) } else { Err(Error::new(ErrorCode::Refused, refusals.join("\n"))) }
    }

    fn refusal(&self, node: &Node, field: &str, answer: &Value) -> Option<String> {
        let (key, component) = (&node.key, self.declared.library.get(&node.component)?);
        if self.taken.get(key).is_some_and(|taken| taken.contains_key(field)) {
            return None;
        }
        let mut known: Vec<_> = component.args.keys().map(|name| format!("args.{name}")).collect();
        known.extend(component.secrets.keys().map(|name| format!("secrets.{name}")));
        known.extend(component.definition.as_ref().and_then(|it| it.program()).map(|_| "adopt.program".to_owned()));
        let mut is_known = known.iter().any(|name| name == field);
        for (name, resource) in component.definition.iter().flat_map(|it| it.resources()) {
            let question = (resource.resource_type == ASK).then(|| name.clone());
            for name in question.into_iter().chain([format!("adopt.{name}")]) {
                is_known |= field.split('[').next() == Some(&name);
                known.push(name);
            }
        }
        if !is_known {
            let hint = nearest(field, known.iter().map(String::as_str));
            return Some(format!("{key} asks nothing called `{field}`{hint}"));
        }
        let objection = match field.split_once('.') {
            Some(("args", name)) => self.to_arg(node, name, answer),
            Some(("secrets", name)) => self.to_secret(node, name, answer),
            Some(("adopt", _)) => (self.request.options.adopt && answer.as_bool() == Some(false))
                .then(|| "`adopt` (`--adopt`) takes over without asking; leave that option out".to_owned()),
            // A destroy leaves no record for its preview to compare with.
            _ if self.request.kind == OperationType::Destroy => {
                return unused_answer(self.ledger, key, field, answer);
            }
            _ => None,
        };
        objection
            .map(|why| format!("the answer for `{field}` of {key} would be ignored: {why}, or take the answer out"))
    }

    fn to_arg(&self, node: &Node, name: &str, answer: &Value) -> Objection {
        let spec = self.declared.library.get(&node.component)?.args.get(name)?;
        let is_answer = |value: &Value| {
            let read = |value: &Value| spec.schema.read(value).unwrap_or_else(|_| value.clone()).revealed();
            read(value) == read(answer)
        };
        let own = Segment::Field(name.to_owned());
        if node.unit().is_some_and(|unit| unit.wiring.args.keys().any(|path| path.segments().first() == Some(&own))) {
            return Some("a wire gives the arg its value; change `argsFrom`".to_owned());
        }
        if let Some(parent) = &node.parent {
            let is_same = node.unit().and_then(|unit| unit.args.get(name)).is_some_and(is_answer);
            return (!is_same).then(|| format!("the composite {parent} sets the arg; change the args of {parent}"));
        }
        let written = self.declared.blueprint.instances.get(node.key.as_str())?.args.get(name);
        let why = match written.filter(|value| !value.is_null()) {
            Some(value) if is_answer(value) => return None,
            Some(_) => "the blueprint has another value; change it there".to_owned(),
            None if missing_args(node).any(|missing| missing == name) => {
                format!("a {} asks for nothing; set the arg in the blueprint", self.request.kind)
            }
            None if is_answer(spec.default.as_ref().unwrap_or(&Value::Null)) => return None,
            None => "the arg is not required, so it is never asked for; set it in the blueprint".to_owned(),
        };
        Some(why)
    }

    fn to_secret(&self, node: &Node, name: &str, answer: &Value) -> Objection {
        let (key, name) = match node.unit().map(|unit| unit.secrets.get(name)) {
            None => (&node.key, name),
            Some(Some(SecretOrigin::Instance { key, name, .. })) => (key, name.as_str()),
            Some(Some(SecretOrigin::Env { name, .. })) => {
                let set = self.declared.secret_at(&SecretHome::Env(name.clone()));
                let is_same = set.is_some_and(|set| set.as_text() == answer.as_text());
                return (!is_same).then(|| format!("the secret comes from the variable {name}; set that"));
            }
            Some(None) => return Some("a wire gives the secret its value; change `secretsFrom`".to_owned()),
        };
        let set = self.declared.secret_at(&SecretHome::Instance { key: key.clone(), name: name.to_owned() });
        let why = match set.or_else(|| self.ledger.generated(key, name).cloned()) {
            Some(value) if value.as_text() == answer.as_text() => return None,
            Some(_) => "the secret has another value".to_owned(),
            None if *key != node.key => format!("the secret is `{name}` of {key}"),
            None if matches!(self.request.kind, OperationType::Destroy | OperationType::Refresh) => {
                format!("a {} asks for nothing", self.request.kind)
            }
            // Its children ask for it, once its args have been answered.
            None if node.is_unexpanded() => return None,
            None => "the secret is optional or generated, so it is never asked for".to_owned(),
        };
        Some(format!("{why}; set it with `wirebay secret set PROJECT {key} {name}`"))
    }
}
